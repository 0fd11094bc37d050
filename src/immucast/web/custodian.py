"""The one holder of the full store. It hands out the public view, and scores that are due."""

import logging
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Lock, Thread
from typing import Any, NamedTuple

import duckdb
import pandas as pd
import sqlalchemy as sa

from immucast.challenge.answers import compute_answers, controls
from immucast.challenge.definition import Challenge
from immucast.challenge.scoring import Scores, score
from immucast.errors import DataError, ImmucastError, a_few
from immucast.store.manifest import MANIFEST
from immucast.store.store import Store
from immucast.web.bulk import BulkFiles
from immucast.web.publication import Publication
from immucast.web.state.contests import Contest, read_contests, read_published, still_testing
from immucast.web.state.entries import read_submission, scored_numbers
from immucast.web.state.study import follow_store

OUTAGES = (sa.exc.OperationalError, duckdb.IOException, OSError)
WATCH_SECONDS = 1


class ScoresHiddenError(ImmucastError):
    """There is no leaderboard yet."""


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


@dataclass(frozen=True)
class Results:
    scores: Scores
    notes: tuple[str, ...]
    board: list[dict[str, Any]]
    cells: list[dict[str, Any]]

    @cached_property
    def heatmap(self) -> str:
        from immucast.report.fonts import font_faces
        from immucast.report.heatmap import draw_heatmap
        from immucast.report.style import save_figure

        svg = str(save_figure(draw_heatmap(self.scores), None, "heatmap", "Scores").svg)
        return svg.replace(">", f"><style>{font_faces(svg)}</style>", 1)


class Version(NamedTuple):
    """What the public view depends on. `declared` are the subject columns that challenges show."""

    loaded: int
    published: frozenset[str]
    declared: dict[str, set[str]]


class Showing(NamedTuple):
    """What visitors are shown at one moment."""

    publication: Publication
    contests: dict[str, Contest]

    @property
    def matrix_sets(self) -> list[Challenge | None]:
        """The challenges that have harmonised files. Without any, all cohorts have one set."""
        return [contest.challenge for contest in self.contests.values()] or [None]


class Custodian:
    """Follows the store and the database, so a load or a release needs no restart."""

    def __init__(self, root: Path, engine: sa.Engine) -> None:
        self._root, self._engine = root, engine
        self._scratch = TemporaryDirectory(prefix="immucast-downloads-")
        self._opening, self._scoring = Lock(), Lock()
        self._results: dict[str, tuple[Hashable, Results]] = {}
        self._logged, self._closed = "", Event()
        self.watcher = Thread(target=self._keep_ready, daemon=True)
        self._version = self._version_of(*self._read_terms())
        self._publication = self._publish(self._version)

    def _read_terms(self) -> tuple[dict[str, Contest], frozenset[str]]:
        with self._engine.connect() as connection:
            return read_contests(connection), read_published(connection)

    def _version_of(self, contests: dict[str, Contest], published: frozenset[str]) -> Version:
        declared: dict[str, set[str]] = defaultdict(set)
        for contest in contests.values():
            declared[contest.challenge.test].update(contest.challenge.columns)
        return Version((self._root / MANIFEST).stat().st_mtime_ns, published, dict(declared))

    def _publish(self, version: Version) -> Publication:
        store = Store.open(self._root)
        withheld = tuple(name for name in store.cohorts if name not in version.published)
        view = store.withhold(withheld, version.declared)
        view.verify()
        follow_store(self._engine, store)
        self._store = store
        return Publication(view, withheld, BulkFiles(view, Path(self._scratch.name)))

    def showing(self) -> Showing:
        contests, published = self._read_terms()
        try:
            if self._version_of(contests, published) != self._version:
                with self._opening:
                    if (version := self._version_of(*self._read_terms())) != self._version:
                        self._publication, self._version = self._publish(version), version
            self._logged = ""
        except (DataError, OSError) as error:  # Its paths are for the organiser, not the public.
            if str(error) != self._logged:
                logging.getLogger("uvicorn.error").error("Serving the store as it was: %s", error)
            self._logged = str(error)
        return Showing(self._publication, contests)

    def _keep_ready(self) -> None:
        """At the start and after each change, do the work that first visitors would wait for."""
        ready = None
        while not self._closed.is_set():
            with suppress(DataError, *OUTAGES):  # The request that meets one reports it.
                if (shown := self.showing()) != ready:
                    ready = shown
                    shown.publication.prepare(shown.matrix_sets)
            self._closed.wait(WATCH_SECONDS)

    def results(self, contest: Contest) -> Results:
        """Score the final entries. Until that is allowed, the store is not touched."""
        if contest.is_open:
            raise ScoresHiddenError("Scores stay hidden until the deadline.")
        self.showing()
        with self._scoring, self._engine.connect() as connection:
            if others := still_testing(read_contests(connection).values(), contest.challenge.test):
                raise ScoresHiddenError(
                    f"Scores stay hidden until {a_few(others)}, on the same cohort, has closed too."
                )
            finals = scored_numbers(connection, contest.name)
            basis = (self._store, *sorted(finals.items()))
            if self._results.get(contest.name, (None,))[0] != basis:
                self._results[contest.name] = basis, self._score(connection, contest, finals)
            return self._results[contest.name][1]

    def _score(
        self, connection: sa.Connection, contest: Contest, finals: dict[str, int]
    ) -> Results:
        challenge, store = contest.challenge, self._store
        try:
            answers = compute_answers(challenge, store)
        except DataError as error:
            logging.getLogger("uvicorn.error").error("%s cannot be scored: %s", contest.name, error)
            raise ScoresHiddenError("The organiser has not loaded the answers yet.") from None
        entries = [read_submission(connection, contest.name, *final) for final in finals.items()]
        if not (entries := entries + controls(challenge, store)):
            raise ScoresHiddenError("No team made an entry.")
        scores = score(entries, answers, challenge.rule, challenge.bonus)
        return Results(scores, answers.notes, records(scores.leaderboard), records(scores.table))

    def close(self) -> None:
        self._closed.set()
        if self.watcher.is_alive():
            self.watcher.join()
        self._publication.files.close()
        self._scratch.cleanup()
