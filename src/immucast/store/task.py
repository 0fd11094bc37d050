"""A task: one readout on one day, as a level or as a fold change over day 0."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from immucast.errors import a_few
from immucast.notes import Note
from immucast.store.layout import table_name
from immucast.store.store import Store
from immucast.store.units import is_npx

Kind = Literal["level", "fold_change"]


@dataclass(frozen=True, slots=True)
class Task:
    """What is to be predicted. With `over`, the readout is `feature` divided by that feature.

    `column` is the task's header in a submission. A `bonus` task counts towards no total.
    """

    name: str
    assay: str
    feature: str
    day: int
    kind: Kind = "level"
    over: str | None = None
    column: str = ""
    bonus: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "assay", table_name(self.assay))

    @property
    def header(self) -> str:
        return self.column or self.name

    def features(self, store: Store) -> list[str]:
        """Return the store's names of `feature` and of any `over`; none if it lacks one."""
        names = filter(None, (self.feature, self.over)) if self.assay in store.assays else ()
        found = [store.find(self.assay, name) for name in names]
        return [] if None in found else list(map(str, found))

    def readout(
        self, store: Store, day: int, cohorts: Iterable[str], column: str | None = None
    ) -> pd.Series:
        """Return the readout on any planned day, for the subjects who have it; maybe none."""
        if not (found := self.features(store)):
            return pd.Series(index=pd.Index([], dtype=str, name="subject_id"), dtype=float)
        table = store.matrix(self.assay, day, cohorts, found, column)
        values = table[found[0]]
        return self.divided(values, table[found[1]], store) if self.over else values.dropna()

    def outcome(self, store: Store, cohorts: Sequence[str], column: str | None = None) -> pd.Series:
        """Return the true values. A subject whose day-0 value is 0 has no fold change."""
        values = self.readout(store, self.day, cohorts, column)
        if self.kind == "level":
            return values
        before = self.readout(store, 0, cohorts, column).reindex(values.index)
        # A ratio of two features has already left the log scale.
        return self.divided(values, before, None if self.over else store)

    def divided(self, top: pd.Series, bottom: pd.Series, store: Store | None) -> pd.Series:
        """Return the finite ratios; given the store, of the amounts behind any NPX values."""
        ratios = top / bottom
        if store:
            cohorts = store.subjects()["cohort"].reindex(top.index)
            logged = cohorts.isin(log_scaled(store, self.assay, cohorts.unique()))
            ratios = ratios.mask(logged, 2 ** (top - bottom)[logged])
        return ratios[np.isfinite(ratios)]


def unknown_readouts(tasks: Iterable[Task], store: Store) -> list[Note]:
    """Return a note on the readouts that no cohort has, which may be misspelled, if any."""
    names = {
        f"{task.assay}:{' / '.join(filter(None, (task.feature, task.over)))}": None
        for task in tasks
        if not task.features(store)
    }
    text = f"The store has no readout {a_few(names)}. Check the spelling."
    return [Note("unknown-readout", text)] if names else []


def log_scaled(store: Store, assay: str, cohorts: Iterable[str]) -> list[str]:
    """Return the cohorts whose values are Olink's NPX, which is on a log2 scale."""
    return [c for c in cohorts if assay in store.assays and is_npx(store.units(assay, c))]
