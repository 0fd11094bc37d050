"""The one holder of the full store. It hands out the public view, and scores that are due."""

import logging
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any, NamedTuple

import pandas as pd
import sqlalchemy as sa

from immucast.challenge.answers import compute_answers, controls
from immucast.challenge.scoring import Scores, score
from immucast.errors import DataError, ImmucastError, a_few
from immucast.store.manifest import MANIFEST
from immucast.store.store import Store
from immucast.web.bulk import BulkFiles
from immucast.web.publication import Publication
from immucast.web.state.contests import Contest, read_contests, read_published, still_testing
from immucast.web.state.entries import read_submission, scored_numbers
from immucast.web.state.study import follow_store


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


class Custodian:
    """Follows the store and the database, so a load or a release needs no restart."""

    def __init__(self, root: Path, engine: sa.Engine) -> None:
        self._root, self._engine = root, engine
        self._scratch = TemporaryDirectory(prefix="immucast-downloads-")
        self._opening, self._scoring = Lock(), Lock()
        self._results: dict[str, tuple[Hashable, Results]] = {}
        self._version = self._read_version()
        self._publication = self._publish(self._version)

    def _read_version(self) -> Version:
        declared: dict[str, set[str]] = defaultdict(set)
        with self._engine.connect() as connection:
            for contest in read_contests(connection).values():
                declared[contest.challenge.test].update(contest.challenge.columns)
            published = read_published(connection)
        return Version((self._root / MANIFEST).stat().st_mtime_ns, published, dict(declared))

    def _publish(self, version: Version) -> Publication:
        store = Store.open(self._root)
        withheld = tuple(name for name in store.cohorts if name not in version.published)
        view = store.withhold(withheld, version.declared)
        view.verify()
        follow_store(self._engine, store)
        self._store = store
        return Publication(view, withheld, BulkFiles(view, Path(self._scratch.name)))

    def publication(self) -> Publication:
        try:
            if self._read_version() != self._version:
                with self._opening:
                    if (version := self._read_version()) != self._version:
                        self._publication, self._version = self._publish(version), version
        except (DataError, OSError) as error:  # Its paths are for the organiser, not the public.
            logging.getLogger("uvicorn.error").error("Serving the store as it was: %s", error)
        return self._publication

    def results(self, contest: Contest) -> Results:
        """Score the final entries. Until that is allowed, the store is not touched."""
        if contest.is_open:
            raise ScoresHiddenError("Scores stay hidden until the deadline.")
        self.publication()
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
        self._publication.files.close()
        self._scratch.cleanup()
