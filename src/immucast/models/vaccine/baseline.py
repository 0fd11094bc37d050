"""A subject's own starting point, from all of their pre-vaccination visits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Self, get_args

import numpy as np

from immucast.arrays import Bools, Floats, Ints
from immucast.models.vaccine.course import Course, agreement
from immucast.models.vaccine.cubes import (
    AssayCube,
    clipped,
    divide,
    mean,
    normal_scores,
    robust_scores,
)
from immucast.store.task import Kind

LOWEST_AGREEMENT, HIGHEST_AGREEMENT = 0.1, 0.99
USUAL_AGREEMENT = 0.7  # Stands in where a single visit makes the value immaterial to the order.
LARGEST_GAIN = 3.0
KINDS: tuple[Kind, ...] = get_args(Kind)
COSTLY_TIES = 0.15
SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)


@dataclass(frozen=True, slots=True, eq=False)
class Visits:
    """One cohort's pre-vaccination visits, days × subjects × readouts, centred and in SDs.

    `rate` is how fast each readout's agreement decays. `noise` is the extra variance of a specimen
    that contradicts the subject's other ones, such as a failed or swapped sample. `shares` says,
    for each kind of task, how far the weights move from the latest visit alone to all of them.
    """

    days: Ints
    values: Floats
    rate: Floats
    drift: float
    noise: Floats
    shares: Mapping[Kind, float]

    @classmethod
    def of(cls, days: Ints, values: Floats, drift: float) -> Self:
        """Take the earlier visits only as far as they are seen to help in this cohort's assay."""
        attended = (days == 0) | ((days < 0) & ~np.isnan(values).all(axis=(1, 2)))
        days, values = days[attended], values[attended]
        return cls.with_shares(days, values, drift, earned_shares(days, values, drift))

    @classmethod
    def with_shares(
        cls, days: Ints, values: Floats, drift: float, shares: Mapping[Kind, float]
    ) -> Self:
        calm = np.array([clipped(visit) for visit in values])
        spread = np.sqrt(mean(calm**2, axis=(0, 1)))
        centred = values - mean(values, axis=1)[:, None]
        rate, noise = _rate(days, values, drift), _extra_noise(divide(calm, spread))
        return cls(days, divide(centred, spread), rate, drift, noise, shares)

    def persistence(self, lags: Ints | int) -> Floats:
        """Return the correlation of values that lie `lags` days apart, readouts first."""
        distance = np.where(lags == 0, 0.0, np.abs(lags) ** self.drift)
        return np.exp(-np.multiply.outer(self.rate, distance))

    def weights(self, day: int, kind: Kind = "level") -> np.ndarray:
        """Return each visit's weight in predicting `day` without a vaccine."""
        seen = ~np.isnan(self.values)
        latest = seen & (np.cumsum(seen[::-1], axis=0)[::-1] == 1)
        alone = latest * self.persistence(day - self.days).T[:, None]
        if not (share := self.shares[kind]):
            return alone
        return share * self.kriging(day) + (1 - share) * alone

    def kriging(self, day: int) -> np.ndarray:
        """Return the weights of the best linear predictor, were the visits as modelled."""
        seen = ~np.isnan(self.values).transpose(1, 2, 0)
        among = self.persistence(self.days[:, None] - self.days) * seen[..., None]
        diagonal = (self.noise.T[:, None] + ~seen)[..., None] * np.eye(len(self.days))
        toward = (self.persistence(day - self.days) * seen)[..., None]
        solved = np.linalg.solve(among * seen[..., None, :] + diagonal, toward)
        return solved[..., 0].transpose(2, 0, 1)

    def expected(self, day: int, kind: Kind = "level") -> Floats:
        total = np.nansum(self.weights(day, kind) * self.values, axis=0)
        return np.where(np.isnan(self.values).all(axis=0), np.nan, total)

    def anchor(self, day: int, kind: Kind, carry_over: Floats) -> Floats:
        """Return what the readout's own values predict, as standard scores.

        With one visit that is day 0's order, reversed for a fold change. More visits predict more,
        and the scores are stretched to match.
        """
        predicted, single = self.expected(day, kind), self.persistence(day)
        start = np.where(np.isnan(self.values[-1]), predicted, self.values[-1])
        if kind == "fold_change":
            # The observed day 0 is the denominator, with all of its noise.
            kept = np.clip(carry_over / single, 0, 1)
            predicted, single = kept * predicted - start, kept * single - 1
        gain = divide(np.sqrt(mean(predicted**2)), np.sqrt(mean((single * start) ** 2)))
        # Ranks resist outliers, and log values know how far apart the subjects are.
        scores = (normal_scores(predicted) + robust_scores(predicted)) / 2
        return scores * gain.clip(1, LARGEST_GAIN)


@dataclass(frozen=True, slots=True, eq=False)
class Baseline:
    """Subjects × readouts. `profile` is the standardised starting point, NaN where unmeasured.

    `noise_kept` is the share of one visit's noise that averaging leaves in it. `floor` marks
    values that share the lowest level at every visit: the limit of detection.
    """

    cube: AssayCube
    course: Course
    visits: dict[str, Visits]
    profile: Floats
    noise_kept: Floats
    floor: Bools

    @classmethod
    def of(cls, cube: AssayCube) -> Self:
        course = Course.learn(cube)
        profile, noise_kept = np.empty((2, *cube.values.shape[1:]))
        floor, visits = np.zeros(profile.shape, dtype=bool), {}
        for name, rows in cube.cohorts.items():
            own = visits[name] = Visits.of(cube.days, cube.values[:, rows], course.drift)
            calm = clipped(own.expected(1))
            profile[rows] = divide(calm, np.sqrt(mean(calm**2)))
            weights = own.weights(1)
            noise_kept[rows] = divide(
                np.sqrt((weights**2).sum(axis=0)), np.abs(weights).sum(axis=0)
            )
            above = own.values > np.fmin.reduce(own.values, axis=1, keepdims=True) + 1e-9
            lowest = ~above.any(axis=0) & ~np.isnan(calm)
            floor[rows] = lowest & (lowest.sum(axis=0) > 1)
        return cls(cube, course, visits, profile, noise_kept, floor)

    def anchor(self, day: int, kind: Kind) -> Floats:
        anchor, carry_over = np.empty_like(self.profile), self.course.carry_over.on(day)
        for name, rows in self.cube.cohorts.items():
            anchor[rows] = self.visits[name].anchor(day, kind, carry_over)
        return anchor

    def keep_ties(self, scores: Floats, rows: Ints, column: int, strength: float) -> Floats:
        """Give one score to a large group at the limit of detection.

        Ordering a tied share f at random costs about ρ f³ / 2 of a rank correlation ρ, and a weak
        signal within it gains in proportion to f². So ties stay where ρ f is large.
        """
        tied, measured = self.floor[rows, column], ~np.isnan(self.profile[rows, column])
        if strength * tied.sum() <= COSTLY_TIES * measured.sum():
            return scores
        scores = scores.copy()
        scores[tied] = scores[tied].mean(axis=0)
        return scores


def earned_shares(days: Ints, values: Floats, drift: float) -> dict[Kind, float]:
    """Hide the last visit, and return the shares with which the earlier ones predict it best.

    That takes three visits. With fewer nothing shows a gain, and the latest visit stands alone.
    """
    held = ~np.isnan(values).all(axis=(1, 2))
    days, values = days[held], values[held]
    if len(days) < 3:
        return dict.fromkeys(KINDS, 0.0)
    earlier = Visits.with_shares(days[:-1] - days[-2], values[:-1], drift, {})
    last = np.where(np.isnan(values[-2]), np.nan, values[-1])

    def accuracy(kind: Kind, share: float) -> float:
        visits = replace(earlier, shares={kind: share})
        predicted = visits.anchor(days[-1] - days[-2], kind, np.ones(last.shape[1]))
        rho, subjects = agreement(predicted, last if kind == "level" else last - values[-2])
        return float(rho @ subjects)

    return {kind: max(SHARES, key=partial(accuracy, kind)) for kind in KINDS}


def _rate(days: Ints, values: Floats, drift: float) -> Floats:
    """Take each readout's measured agreement half way to that of the whole assay."""
    top, bottom = np.zeros((2, values.shape[2]))
    for i, j in combinations(range(len(days)), 2):
        r, n = agreement(values[i], values[j])
        top -= n * np.log(r.clip(LOWEST_AGREEMENT, HIGHEST_AGREEMENT))
        bottom += n * float(days[j] - days[i]) ** drift
    if not bottom.any():
        return np.full_like(top, -np.log(USUAL_AGREEMENT))
    usual = np.median(top[bottom > 0] / bottom[bottom > 0])
    return np.where(bottom > 0, (divide(top, bottom) + usual) / 2, usual)


def _extra_noise(scores: Floats) -> Floats:
    """Return days × subjects: a specimen's own variance, where over twice the usual one.

    Among three visits, the mean of (a - b)(a - c) over readouts is the noise variance of a.
    """
    products = [
        [(scores[a] - scores[b]) * (scores[a] - scores[c]) for b, c in combinations(others, 2)]
        for a in range(len(scores))
        if len(others := [d for d in range(len(scores)) if d != a]) >= 2
    ]
    if not products or np.isnan(products).all():
        return np.zeros(scores.shape[:2])
    own = mean(np.array(products), axis=(1, 3))
    usual = np.median(own[~np.isnan(products).all(axis=(1, 3))])
    return np.maximum(own - 2 * max(usual, 0), 0)
