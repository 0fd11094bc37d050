"""Score each feature within its cohort, so that an assay's drift between cohorts drops out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from immucast.errors import DataError, counted
from immucast.notes import Note
from immucast.prepare.steps.ranks import normal_scores
from immucast.prepare.steps.step import Columns, Options, Step
from immucast.study import Profiles

FEWEST_TOGETHER = 10


@dataclass(frozen=True, slots=True, eq=False)
class WithinCohort(Step):
    """Replace values by their normal scores in each cohort. Rows without cohorts are all one."""

    name = "within_cohort"

    @classmethod
    def learn(cls, training: Profiles, options: Options) -> Self | None:
        return cls() if options.within_cohort else None

    def apply(self, profiles: Profiles) -> Profiles:
        if profiles.cohorts is None:
            return replace(profiles, values=normal_scores(profiles.values))
        values = np.empty(profiles.values.shape)
        for cohort in np.unique(profiles.cohorts):
            rows = profiles.cohorts == cohort
            values[rows] = normal_scores(profiles.values[rows])
        return replace(profiles, values=values)

    def check_new(self, profiles: Profiles) -> None:
        cohorts = (
            np.full(len(profiles.samples), "") if profiles.cohorts is None else profiles.cohorts
        )
        for cohort, size in zip(*np.unique(cohorts, return_counts=True), strict=True):
            if size < FEWEST_TOGETHER:
                which = f"Cohort {str(cohort)!r}" if cohort else "The new cohort"
                raise DataError(
                    f"{which} has {counted(size, 'sample')}. This model scores each feature within "
                    f"its cohort, so it needs at least {FEWEST_TOGETHER} samples of a cohort "
                    "together. Give more of them, or use a model fitted on the measured values."
                )

    def methods(self, columns: Columns) -> Iterator[str]:
        yield "Each feature was replaced by its rank-based normal score within its cohort."

    def notes(self, columns: Columns) -> Iterator[Note]:
        yield Note(
            "within-cohort",
            "Features are scored within each cohort. A prediction places a sample among the others "
            f"of its cohort, and needs at least {FEWEST_TOGETHER} of them together.",
        )
