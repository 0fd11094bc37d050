"""Make a sample's values relative to its subject's other visits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from immucast.arrays import Bools
from immucast.errors import DataError, counted
from immucast.prepare.steps.step import ROUNDING, Columns, Options, Step
from immucast.study import Profiles


@dataclass(frozen=True, slots=True, eq=False)
class FromBaseline(Step):
    """Subtract the baseline visit from each feature that is `changed`: those that have one."""

    name = "from_baseline"
    changed: Bools

    @classmethod
    def learn(cls, training: Profiles, options: Options) -> Self | None:
        if training.baseline is None:
            return None
        changed = np.asarray(~np.isnan(training.baseline).all(axis=0))
        return cls(changed) if changed.any() else None

    def apply(self, profiles: Profiles) -> Profiles:
        if profiles.baseline is None:
            raise DataError(
                "This model uses the change from a baseline visit. Give that visit too."
            )
        change = profiles.values - np.where(self.changed, profiles.baseline, 0.0)
        return replace(profiles, values=change, baseline=None)

    def methods(self, columns: Columns) -> Iterator[str]:
        changed = counted(int(self.changed.sum()), "feature")
        yield f"The subject's baseline value was subtracted from {changed}."


@dataclass(frozen=True, slots=True, eq=False)
class WithinSubject(Step):
    """Subtract each subject's own mean, so a subject's samples must come together."""

    name = "within_subject"

    @classmethod
    def learn(cls, training: Profiles, options: Options) -> Self | None:
        return cls() if options.within_subject else None

    def apply(self, profiles: Profiles) -> Profiles:
        values = profiles.values.copy()
        for subject in np.unique(profiles.subjects):
            own = values[rows := profiles.subjects == subject]
            mean = np.nansum(own, axis=0) / np.maximum(np.count_nonzero(own == own, axis=0), 1)
            own -= mean
            # Centring a constant leaves rounding errors, which must not pass for variation.
            values[rows] = own * (np.abs(own) > ROUNDING * np.abs(mean))
        return replace(profiles, values=values)

    def methods(self, columns: Columns) -> Iterator[str]:
        yield "Each subject's mean was subtracted from that subject's samples."
