"""What every model of a vaccine response is given, and what it returns."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

import pandas as pd

from immucast.errors import DataError
from immucast.models.vaccine.jive import JIVE
from immucast.models.vaccine.mcia import MCIA
from immucast.store.store import Store
from immucast.store.task import Task

Shared = TypeVar("Shared")
CATEGORIES = {"infancy_vac": "priming", "biological_sex": "sex"}


@dataclass(frozen=True, slots=True, eq=False)
class Problem:
    """Tasks, and a view of the store that lacks the test cohort's post-vaccination values.

    `resources` is a folder of the literature models' bulk files. With `replay` those models repeat
    the first challenge's submissions, mistakes included.
    """

    view: Store
    tasks: tuple[Task, ...]
    train: tuple[str, ...]
    test: str
    resources: Path | None = None
    replay: bool = False
    _shared: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def pose(
        cls,
        store: Store,
        tasks: Sequence[Task],
        train: Sequence[str],
        test: str,
        resources: Path | str | None = None,
        replay: bool = False,
    ) -> Self:
        test = store.cohort(test)
        cohorts = tuple(sorted({store.cohort(name) for name in train}))
        if test in cohorts:
            raise DataError(f"Cohort {test} cannot be both trained on and tested. Choose one.")
        if resources is not None and not Path(resources).is_dir():
            raise DataError(f"{resources} is not a folder. Name the literature models' folder.")
        folder = None if resources is None else Path(resources)
        problem = cls(store.withhold([test]), tuple(tasks), cohorts, test, folder, replay)
        if problem.subjects(test).empty:
            raise DataError(f"Cohort {test} has no pre-vaccination specimen, so nobody to rank.")
        return problem

    @property
    def cohorts(self) -> tuple[str, ...]:
        return (*self.train, self.test)

    def subjects(self, *cohorts: str) -> pd.DataFrame:
        """Return the subject table's rows for those in `cohorts` who gave a specimen."""
        table = self.view.subjects()
        sampled = table.index.isin(self.view.specimens()["subject_id"])
        return table[sampled & table["cohort"].isin(cohorts)]

    def clinical(self) -> pd.DataFrame:
        """Return age, and priming vaccine and sex as 0/1 columns, as far as the study has them."""
        subjects = self.subjects(*self.cohorts)
        columns = {"age": subjects["age"].astype(float)}
        for column, title in CATEGORIES.items():
            if column in subjects:
                written = subjects[column].astype("str").str.strip()
                levels = written.groupby(written.str.casefold()).transform("min")
                for level in sorted(levels.dropna().unique())[1:]:
                    columns[f"{title} {level}"] = (
                        (levels == level).astype(float).mask(levels.isna())
                    )
        return pd.DataFrame(columns).dropna(axis=1, how="all")

    def shared(self, key: Hashable, compute: Callable[[], Shared]) -> Shared:
        """Compute once what several models need."""
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]


@dataclass(frozen=True, slots=True, eq=False)
class Forecast:
    """`scores` is test subjects × the tasks attempted; higher means a larger response.

    `evidence` says how the model did on the training cohorts, where it can tell, and `factors`
    is the decomposition that it regressed on, if any.
    """

    scores: pd.DataFrame
    notes: tuple[str, ...] = ()
    evidence: pd.DataFrame | None = None
    factors: MCIA | JIVE | None = None


@dataclass(frozen=True, slots=True)
class Model:
    """A way to forecast. A `surrogate` stands in for a published model that cannot be rebuilt."""

    name: str
    summary: str
    forecast: Callable[[Problem], Forecast]
    surrogate: bool = False

    @property
    def label(self) -> str:
        return f"{self.name} (surrogate)" if self.surrogate else self.name
