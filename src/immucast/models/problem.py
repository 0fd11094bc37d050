"""What every model of a vaccine response is given, and what it returns."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

import pandas as pd

from immucast.errors import DataError
from immucast.models.vaccine.jive import JIVE
from immucast.models.vaccine.mcia import MCIA
from immucast.notes import Note
from immucast.store.store import Store
from immucast.store.task import Task

Shared = TypeVar("Shared")
CATEGORIES = {"infancy_vac": "priming", "biological_sex": "sex"}


@dataclass(frozen=True, slots=True, eq=False)
class Problem:
    """What a model is given: the tasks, and all that it may know. `Problem.pose` makes one.

    Parameters
    ----------
    view : Store
        The study without the test cohort's post-vaccination values.
    tasks : tuple of Task
    train : tuple of str
    test : str
        The cohorts to learn from, and the one to rank.
    resources : Path, optional
        A folder of the literature models' bulk files.
    replay : bool
        Whether those models repeat the first challenge's submissions, mistakes included.
    notes : tuple of Note
        Warnings about the data, which hold for every model.

    Examples
    --------
    >>> from immucast.simulate.longitudinal import example_store
    >>> store, challenge = example_store("example")
    >>> task = Task("titre", "antibodies", "IgG_PT", day=14)
    >>> problem = Problem.pose(store, [task], train=["2020"], test="2021")
    >>> task.outcome(problem.view, [problem.test]).empty
    True
    """

    view: Store
    tasks: tuple[Task, ...]
    train: tuple[str, ...]
    test: str
    resources: Path | None = None
    replay: bool = False
    notes: tuple[Note, ...] = ()
    _shared: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def pose(
        cls,
        store: Store,
        tasks: Sequence[Task],
        train: Sequence[str],
        test: str,
        resources: Path | str | None = None,
        replay: bool = False,
        keep_doubtful: bool = False,
    ) -> Self:
        """Withhold the test cohort, and leave out what fails the store's agreement check."""
        test = store.cohort(test)
        cohorts = tuple(sorted({store.cohort(name) for name in train}))
        if test in cohorts:
            raise DataError(f"Cohort {test} cannot be both trained on and tested. Choose one.")
        if resources is not None and not Path(resources).is_dir():
            raise DataError(f"{resources} is not a folder. Name the literature models' folder.")
        folder = None if resources is None else Path(resources)
        view, notes = store.withhold([test]), []
        if keep_doubtful:
            notes = [note for (_, name), note in view.doubts.items() if name in (*cohorts, test)]
        else:
            view, notes = view.trusted([*cohorts, test])
        problem = cls(view, tuple(tasks), cohorts, test, folder, replay, tuple(notes))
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
    """What a model returns.

    Parameters
    ----------
    scores : DataFrame
        Test subjects × the names of the tasks attempted. Higher means a larger response.
    notes : tuple of Note
    evidence : DataFrame, optional
        How the model did on the training cohorts.
    factors : MCIA or JIVE, optional
        The decomposition that it regressed on.

    Examples
    --------
    >>> Forecast(pd.DataFrame({"titre": {"61": 0.2, "62": 1.4}})).scores["titre"].idxmax()
    '62'
    """

    scores: pd.DataFrame
    notes: tuple[Note, ...] = ()
    evidence: pd.DataFrame | None = None
    factors: MCIA | JIVE | None = None


@dataclass(frozen=True, slots=True)
class Model:
    """A way to forecast, which `forecast` and `benchmark` can run.

    Parameters
    ----------
    name, summary : str
        Its name on a leaderboard, and a line on what it does.
    forecast : callable
        From a `Problem` to a `Forecast`.
    surrogate : bool
        Whether it stands in for a published model that cannot be rebuilt.

    Examples
    --------
    >>> def by_age(problem):
    ...     ages = problem.subjects(problem.test)["age"]
    ...     return Forecast(pd.DataFrame({task.name: -ages for task in problem.tasks}))
    >>> Model("youngest", "the youngest first", by_age).label
    'youngest'
    """

    name: str
    summary: str
    forecast: Callable[[Problem], Forecast]
    surrogate: bool = False

    @property
    def label(self) -> str:
        return f"{self.name} (surrogate)" if self.surrogate else self.name
