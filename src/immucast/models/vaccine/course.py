"""What the training cohorts show of each readout's course: its response and its persistence."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.models.vaccine.cubes import AssayCube, clipped, divide, mean, normal_scores

DAY_WIDTH = 0.35  # Days inform each other over about this distance in log days.
POOLED_SUBJECTS = 30  # The assay's average counts as much as this many subjects of a readout.
HALF_RESPONSE = 0.6  # The mean change, in SDs of the change, at which a readout half responds.
SMALLEST_SD = 0.05
USUAL_DRIFT, DRIFT_WEIGHT, LARGEST_DRIFT = 0.15, 20.0, 0.5


@dataclass(frozen=True, slots=True, eq=False)
class Ratio:
    """A quantity such as a slope, kept as two sums per day and readout so that it can be pooled."""

    days: Ints
    top: Floats
    bottom: Floats
    default: float

    def on(self, day: int, pooled: float = POOLED_SUBJECTS) -> Floats:
        """Return it for any day, leaning on nearby days and on the assay's other readouts."""
        top, bottom = self._near(day)
        return (top + pooled * self.usual(day)) / (bottom + pooled)

    def usual(self, day: int) -> float:
        """Return it for the assay as a whole."""
        top, bottom = self._near(day)
        return top.sum() / bottom.sum() if bottom.any() else self.default

    def _near(self, day: int) -> tuple[Floats, Floats]:
        known = self.bottom.any(axis=1)
        distance = (np.log(self.days[known] / day) / DAY_WIDTH) ** 2
        weights = np.exp((distance.min(initial=np.inf) - distance) / 2)
        return weights @ self.top[known], weights @ self.bottom[known]


def slopes(days: Ints, x: Floats, y: Floats, default: float) -> Ratio:
    """Regress y on x, both centred and days × subjects × readouts."""
    paired = ~np.isnan(x + y)
    return Ratio(days, np.nansum(x * y, axis=1), np.where(paired, x**2, 0).sum(axis=1), default)


@dataclass(frozen=True, slots=True, eq=False)
class Course:
    """`carry_over` is the slope of the log level on its day-0 value. Visits that lie d days apart
    agree as exp(-rate × d ** `drift`), so a drift of 0 makes all visits count alike."""

    response: Ratio
    carry_over: Ratio
    drift: float

    @classmethod
    def learn(cls, cube: AssayCube) -> Self:
        after = cube.days > 0
        days, before = cube.days[after], cube.on(0)
        sizes, counts = np.zeros((2, len(days), len(cube.readouts)))
        x, y = np.full((2, *cube.values[after].shape), np.nan)
        for d, change in enumerate(cube.values[after] - before):
            for rows in cube.cohorts.values():
                n = np.sum(~np.isnan(change[rows]), axis=0)
                if not n.any():
                    continue
                centred = clipped(change[rows])
                sizes[d] += n * mean(change[rows]) / (np.sqrt(mean(centred**2)) + SMALLEST_SD)
                counts[d] += n
                start = clipped(np.where(np.isnan(centred), np.nan, before[rows]))
                spread = np.sqrt(mean(start**2) + SMALLEST_SD**2)
                x[d, rows], y[d, rows] = start / spread, (start + centred) / spread
        response = Ratio(days, sizes, counts, 0.0)
        return cls(response, slopes(days, x, y, 1.0), _drift(cube, response))

    def responding(self, day: int) -> Floats:
        """Return how clearly the vaccine moves each readout, from 0 to 1."""
        return _responding(self.response, day)


def agreement(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Return each readout's rank correlation between two visits, and the subjects behind it."""
    gaps = np.isnan(first + second)
    a, b = (np.nan_to_num(normal_scores(np.where(gaps, np.nan, v))) for v in (first, second))
    size = np.sqrt((a**2).sum(axis=0) * (b**2).sum(axis=0))
    return divide((a * b).sum(axis=0), size), np.where(size > 1e-9, (~gaps).sum(axis=0), 0.0)


def _responding(response: Ratio, day: int) -> Floats:
    size = response.on(day, pooled=1) ** 2
    return size / (size + HALF_RESPONSE**2)


def _drift(cube: AssayCube, response: Ratio) -> float:
    """Measure how disagreement grows with time, on readouts that the vaccine leaves alone."""
    top, bottom = USUAL_DRIFT * DRIFT_WEIGHT, DRIFT_WEIGHT
    quiet = [1 - _responding(response, day) if day > 0 else 1.0 for day in cube.days]
    for cohort, rows in cube.cohorts.items():
        visits, actual = cube.values[:, rows], cube.actual_days[cohort]
        pairs = list(combinations(np.flatnonzero(~np.isnan(visits).all(axis=(1, 2))), 2))
        if len(pairs) < 2:
            continue
        r, n = np.swapaxes([agreement(visits[i], visits[j]) for i, j in pairs], 0, 1)
        weights = np.array(
            [(k > 0) * (quiet[i] * quiet[j]) ** 2 for k, (i, j) in zip(n, pairs, strict=True)]
        )
        lags = np.log([[max(actual[j] - actual[i], 1)] for i, j in pairs])
        lags = lags - divide((weights * lags).sum(axis=0), weights.sum(axis=0))
        top += (weights * lags * np.log(-np.log(r.clip(0.05, 0.995)))).sum()
        bottom += (weights * lags**2).sum()
    return float(np.clip(top / bottom, 0, LARGEST_DRIFT))
