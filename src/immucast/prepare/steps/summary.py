"""The statistics of each column that the steps learn from."""

from typing import NamedTuple

from immucast.arrays import Floats
from immucast.study import Profiles

TAIL = 0.025


class Summary(NamedTuple):
    """Each column's finite values in brief. Quantiles are as in R, and NaN for an empty column.

    `low` and `high` leave out a `TAIL` each. `centre` and `scale` are the mean and standard
    deviation after clipping to [`lower`, `upper`] and filling gaps with the median.
    """

    n_finite: Floats
    n_infinite: Floats
    n_positive: Floats
    n_negative: Floats
    least_positive: Floats  # 1 where there is none.
    minimum: Floats
    low: Floats
    median: Floats
    high: Floats
    maximum: Floats
    lower: Floats
    upper: Floats
    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, values: Floats, clip: float = 0.0) -> "Summary":
        """`clip` is the share cut at each end."""
        from immucast.solver.kernels.summary import summarise  # `predict` does without numba.

        return cls._make(summarise(values, clip, TAIL))

    @classmethod
    def shared(cls, profiles: Profiles, clip: float) -> "Summary":
        """Summarise the values once, for all the steps that see them unchanged."""
        if (cls, clip) not in profiles.memo:
            profiles.memo[cls, clip] = cls.of(profiles.values, clip)
        summary: Summary = profiles.memo[cls, clip]
        return summary
