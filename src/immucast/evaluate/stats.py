"""Classical tests with R's defaults.

Samples run along the first axis. Give a vector for one result, or samples × columns for one
result per column. A NaN leaves its sample out of that column, and a result that the data cannot
define is NaN.
"""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri, stdtr

from immucast.arrays import Bools, Floats

Z_95 = float(ndtri(0.975))


@dataclass(frozen=True, slots=True, eq=False)
class Tested:
    """A statistic with the chance, under the null, of one as small and of one as large."""

    statistic: Floats
    p_less: Floats
    p_greater: Floats
    n: Floats

    @property
    def p_value(self) -> Floats:
        """The two-sided p-value."""
        return np.minimum(1.0, 2 * np.minimum(self.p_less, self.p_greater))


@dataclass(frozen=True, slots=True)
class Area:
    """An AUROC with its variance and 95% interval."""

    value: float
    variance: float
    low: float
    high: float


def ranks(values: ArrayLike) -> Floats:
    """Rank from 1 along the first axis. Ties share their mean rank, and NaN stays NaN."""
    array = np.asarray(values, dtype=float)
    rows = np.ascontiguousarray(array.T)
    order = np.argsort(rows, axis=-1)
    ordered = np.take_along_axis(rows, order, axis=-1)
    places = np.arange(1.0, len(array) + 1)
    starts = np.ones(rows.shape, dtype=bool)
    starts[..., 1:] = ordered[..., 1:] != ordered[..., :-1]
    ends = np.roll(starts, -1, axis=-1)
    first = np.maximum.accumulate(np.where(starts, places, 0), axis=-1)
    last = np.minimum.accumulate(np.where(ends, places, np.inf)[..., ::-1], axis=-1)[..., ::-1]
    result = np.empty(rows.shape)
    np.put_along_axis(result, order, (first + last) / 2, axis=-1)
    return np.where(np.isnan(array), np.nan, result.T)


def pearson(x: ArrayLike, y: ArrayLike) -> Tested:
    """Pearson's r with its t test."""
    a, b = _complete_pairs(x, y)
    n = np.sum(~np.isnan(a), axis=0).astype(float)
    with np.errstate(invalid="ignore", divide="ignore"):
        a, b = _centred(a, n), _centred(b, n)
        r = np.sum(a * b, axis=0) / np.sqrt(np.sum(a * a, axis=0) * np.sum(b * b, axis=0))
        r = np.clip(r, -1, 1)
        t = r * np.sqrt((n - 2) / (1 - r * r))
    return Tested(r, stdtr(n - 2, t), stdtr(n - 2, -t), n)


def spearman(x: ArrayLike, y: ArrayLike, method: Literal["default", "t"] = "default") -> Tested:
    """Spearman's ρ.

    The default p-value is R's: exact up to 9 samples, an Edgeworth series up to 1,289, and the
    t approximation beyond that or with ties. SciPy always uses `"t"`.
    """
    a, b = (ranks(values) for values in _complete_pairs(x, y))
    approximate = pearson(a, b)
    if method == "t":
        return approximate
    n = approximate.n
    untied = (_tie_term(a) == 0) & (_tie_term(b) == 0) & (n >= 2) & (n < 1290)
    squares = np.asarray(np.nansum((a - b) ** 2, axis=0))
    less, greater = np.array(approximate.p_less), np.array(approximate.p_greater)
    for size in np.unique(np.asarray(n)[untied]).astype(int):
        these = untied & (n == size)
        greater[these], less[these] = _squared_difference_tails(squares[these], int(size))
    return Tested(approximate.statistic, less[()], greater[()], n)


def rank_sum(x: ArrayLike, y: ArrayLike) -> Tested:
    """The Wilcoxon–Mann–Whitney test. U counts the pairs with x > y, and ties as a half.

    As in R, the p-value is exact for untied groups under 50, and otherwise normal with a
    continuity correction.
    """
    first, second = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    pooled = ranks(np.concatenate([first, second]))
    m, n = (np.asarray(np.sum(~np.isnan(group), axis=0), float) for group in (first, second))
    total, ties = m + n, _tie_term(pooled)
    u = np.where(m * n > 0, np.nansum(pooled[: len(first)], axis=0) - m * (m + 1) / 2, np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        sd = np.sqrt(m * n / 12 * (total + 1 - ties / (total * (total - 1))))
        sd = np.where(sd > 0, sd, np.nan)
        less = np.array(ndtr((u - m * n / 2 + 0.5) / sd))
        greater = np.array(ndtr((m * n / 2 - u + 0.5) / sd))
    exact = (ties == 0) & (m * n > 0) & (m < 50) & (n < 50)
    for sizes in set(zip(m[exact], n[exact], strict=True)):
        these = exact & (m == sizes[0]) & (n == sizes[1])
        less[these], greater[these] = _tails(_u_distribution(*map(int, sizes)), u[these])
    return Tested(u[()], less[()], greater[()], total)


def auroc(positive: ArrayLike, scores: ArrayLike) -> Floats:
    """The share of (positive, negative) pairs that the scores order rightly. Never flipped."""
    ranked, case = ranks(scores), np.asarray(positive, dtype=bool)
    m, n = np.sum(~np.isnan(ranked[case]), axis=0), np.sum(~np.isnan(ranked[~case]), axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        return (np.nansum(ranked[case], axis=0) - m * (m + 1) / 2) / (m * n)


def auroc_interval(positive: ArrayLike, scores: ArrayLike) -> Area:
    """One vector's AUROC with DeLong's interval, which assumes independent samples."""
    cases, controls = _placements(positive, scores)
    value, variance = float(cases.mean()), _delong_variance(cases, controls)
    low, high = np.clip(value + np.array([-1, 1]) * Z_95 * np.sqrt(variance), 0, 1)
    return Area(value, variance, float(low), float(high))


def compare_aurocs(positive: ArrayLike, first: ArrayLike, second: ArrayLike) -> Tested:
    """DeLong's paired test. The statistic z is above 0 where `first` is better."""
    cases, controls = (
        a - b
        for a, b in zip(_placements(positive, first), _placements(positive, second), strict=True)
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        z = cases.mean() / np.sqrt(_delong_variance(cases, controls))
    return Tested(z, ndtr(z), ndtr(-z), np.asarray(len(cases) + len(controls), dtype=float))


def comparable_pairs(time: ArrayLike, event: ArrayLike) -> Bools:
    """Mark the pairs (i, j) in which i is known to have had the event before j."""
    times, happened = np.asarray(time, dtype=float), np.asarray(event, dtype=bool)
    outlived = (times > times[:, None]) | ((times == times[:, None]) & ~happened)
    return happened[:, None] & outlived


def permutation_p_value(observed: float, null: Floats) -> float:
    """The share of all arrangements, the real one included, that score at least as high."""
    return float((1 + np.sum(~(null < observed - 1e-12))) / (1 + len(null)))


def p_adjust(p: ArrayLike) -> Floats:
    """Adjust a vector of p-values as Benjamini and Hochberg do. A NaN does not count as a test."""
    values = np.asarray(p, dtype=float)
    count = int(np.sum(~np.isnan(values)))
    order = np.argsort(values)[:count]
    rising, place = values[order], np.arange(1, count + 1)
    adjusted = np.full(values.shape, np.nan)
    adjusted[order] = np.minimum.accumulate((rising * count / place)[::-1])[::-1]
    return np.minimum(adjusted, 1.0)


def _complete_pairs(x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    a, b = np.broadcast_arrays(np.asarray(x, dtype=float).T, np.asarray(y, dtype=float).T)
    gap = np.isnan(a) | np.isnan(b)
    return np.where(gap, np.nan, a).T, np.where(gap, np.nan, b).T


def _centred(values: Floats, n: Floats) -> Floats:
    # Shifting by a value that occurs makes a constant column exactly 0; its mean might not.
    shifted = values - np.fmax.reduce(values, axis=0, initial=-np.inf)
    return np.nan_to_num(shifted - np.nansum(shifted, axis=0) / n)


def _tie_term(ranked: Floats) -> Floats:
    """Σ (t³ − t) over groups of t tied values, from what ties take off the ranks' variance."""
    n = np.sum(~np.isnan(ranked), axis=0).astype(float)
    return n**3 - n - 12 * np.nansum((ranked - (n + 1) / 2) ** 2, axis=0)


def _tails(chances: Floats, observed: Floats) -> tuple[Floats, Floats]:
    places = np.rint(observed).astype(int)
    below, above = np.cumsum(chances), np.cumsum(chances[::-1])[::-1]
    return np.minimum(below[places], 1), np.minimum(above[places], 1)


def _squared_difference_tails(squares: Floats, n: int) -> tuple[Floats, Floats]:
    """P(S ≤ s) and P(S ≥ s) for S = Σ (rank difference)²; above 9 by algorithm AS 89."""
    if n <= 9:
        return _tails(_squared_difference_distribution(n), squares)

    def at_least(s: Floats) -> Floats:
        b = 1 / n
        x = (6 * (s - 1) * b / (n * n - 1) - 1) * np.sqrt(n - 1)
        y = x * x
        late = 0.0879 + 0.0151 * b - y * (0.0072 - 0.0831 * b + y * b * (0.0131 - 0.00046 * y))
        h = 0.2274 + b * (0.2531 + 0.1745 * b)
        h += y * (-0.0758 + b * (0.1033 + 0.3932 * b) - y * b * late)
        return np.clip(ndtr(-x) + x * b * h * np.exp(-y / 2), 0, 1)

    # S is symmetric, and mirroring keeps the digits that 1 − P would lose.
    return at_least(n * (n * n - 1) / 3 - squares), at_least(squares)


@cache
def _squared_difference_distribution(n: int) -> Floats:
    width = n * (n * n - 1) // 3 + 1
    ways = np.zeros((1 << n, width))  # By the set of ranks used so far, and their S.
    ways[0, 0] = 1
    for used in range(1 << n):
        for rank in (rank for rank in range(n) if not used >> rank & 1):
            step = (rank - used.bit_count()) ** 2
            ways[used | 1 << rank, step:] += ways[used, : width - step]
    return ways[-1] / ways[-1].sum()


@cache
def _u_distribution(m: int, n: int) -> Floats:
    ways = np.zeros((m + 1, m * n + 1))  # By the number of x values placed, and their U.
    ways[:, 0] = 1
    for passed in range(1, n + 1):
        for placed in range(1, m + 1):
            ways[placed, passed:] += ways[placed - 1, :-passed]
    return ways[m] / ways[m].sum()


def _placements(positive: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    """For each case the share of controls below it, and for each control that of cases above."""
    case, values = np.asarray(positive, dtype=bool), np.asarray(scores, dtype=float)
    pooled = ranks(values)
    below = (pooled[case] - ranks(values[case])) / np.sum(~case)
    above = 1 - (pooled[~case] - ranks(values[~case])) / np.sum(case)
    return below, above


def _delong_variance(cases: Floats, controls: Floats) -> float:
    if min(len(cases), len(controls)) < 2:
        return np.nan
    return float(cases.var(ddof=1) / len(cases) + controls.var(ddof=1) / len(controls))
