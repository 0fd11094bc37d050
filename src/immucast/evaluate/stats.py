"""Classical tests with R's defaults.

Samples run along the first axis. Give a vector for one result, or samples × columns for one
result per column. A NaN leaves its sample out of that column, and a result that the data cannot
define is NaN.
"""

from dataclasses import dataclass
from functools import cache, partial
from itertools import permutations
from typing import Literal

import numpy as np
import pandas as pd
import scipy  # It loads scipy.stats, which is slow, only when that is first used.
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri, stdtr

from immucast.arrays import Bools, Floats, Ints
from immucast.prepare.steps.ranks import ranks as ranks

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


def pearson(x: ArrayLike, y: ArrayLike) -> Tested:
    """Pearson's r with its t test.

    Written out, because loading scipy.stats would make `score` over a quarter slower.
    """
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
    t approximation beyond that or with ties. SciPy has only the last, which is `"t"`.
    """
    a, b = (ranks(values) for values in _complete_pairs(x, y))
    approximate = pearson(a, b)
    if method == "t":
        return approximate
    n = approximate.n
    untied = _untied(a) & _untied(b) & (n >= 2) & (n < 1290)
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
    shape = np.shape(x)[1:]
    # Sorting puts the gaps last, so that columns with equal counts can share a call.
    first, second = (np.sort(np.column_stack([np.asarray(one, float)]), axis=0) for one in (x, y))
    pooled = np.concatenate([first, second])
    m, n = (np.sum(~np.isnan(group), axis=0) for group in (first, second))
    kinds = np.column_stack([m, n, _untied(pooled) & (m < 50) & (n < 50)])
    u, less, greater = np.full((3, len(kinds)), np.nan)
    for kind in np.unique(kinds[m * n > 0], axis=0):
        these = (kinds == kind).all(axis=1)
        groups = first[: kind[0], these], second[: kind[1], these]
        test = partial(scipy.stats.mannwhitneyu, method="exact" if kind[2] else "asymptotic")
        u[these], less[these] = test(*groups, alternative="less")
        greater[these] = test(*groups, alternative="greater").pvalue
    constant = pd.DataFrame(pooled).pipe(lambda table: table.min() == table.max())
    less[constant] = greater[constant] = np.nan
    return Tested(*(one.reshape(shape)[()] for one in (u, less, greater, 1.0 * (m + n))))


def clustered_association(x: Floats, y: Floats, clusters: Ints) -> Tested:
    """A t test that each cluster's sum of centred products has a mean of 0.

    Only the clusters, which are numbered from 0, need be independent.
    """
    n = np.asarray(len(x), dtype=float)
    sums = np.bincount(clusters, _centred(x, n) * _centred(y, n))
    with np.errstate(invalid="ignore", divide="ignore"):
        t = sums.mean() / np.sqrt(sums.var(ddof=1) / len(sums))
    return Tested(
        t, stdtr(len(sums) - 1, t), stdtr(len(sums) - 1, -t), np.asarray(len(sums), float)
    )


def auroc(positive: ArrayLike, scores: ArrayLike) -> Floats:
    """The share of (positive, negative) pairs that the scores order rightly. Never flipped."""
    ranked, case = ranks(scores), np.asarray(positive, dtype=bool)
    m, n = np.sum(~np.isnan(ranked[case]), axis=0), np.sum(~np.isnan(ranked[~case]), axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        return (np.nansum(ranked[case], axis=0) - m * (m + 1) / 2) / (m * n)


def auroc_interval(positive: ArrayLike, scores: ArrayLike) -> Floats:
    """The ends of DeLong's 95% interval for independent samples, which SciPy lacks."""
    cases, controls = _placements(positive, scores)
    half = Z_95 * np.sqrt(_delong_variance(cases, controls))
    return np.clip([cases.mean() - half, cases.mean() + half], 0, 1)


def compare_aurocs(positive: ArrayLike, first: ArrayLike, second: ArrayLike) -> Tested:
    """DeLong's paired test, which SciPy lacks. Its z is above 0 where `first` is better."""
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
    """Adjust a vector of p-values as Benjamini and Hochberg do. A NaN does not count as a test.

    Written out, because loading scipy.stats takes as long as a small screen.
    """
    adjusted = np.array(p, dtype=float)
    n = np.count_nonzero(~np.isnan(adjusted))
    falling = np.argsort(adjusted)[:n][::-1]
    adjusted[falling] = np.minimum.accumulate(adjusted[falling] * (n / np.arange(n, 0, -1)))
    return adjusted


def _complete_pairs(x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    a, b = np.broadcast_arrays(np.asarray(x, dtype=float).T, np.asarray(y, dtype=float).T)
    gap = np.isnan(a) | np.isnan(b)
    return np.where(gap, np.nan, a).T, np.where(gap, np.nan, b).T


def _centred(values: Floats, n: Floats) -> Floats:
    # Shifting by a value that occurs makes a constant column exactly 0; its mean might not.
    shifted = values - np.fmax.reduce(values, axis=0, initial=-np.inf)
    return np.nan_to_num(shifted - np.nansum(shifted, axis=0) / n)


def _untied(values: Floats) -> Bools:
    ordered = np.sort(values, axis=0)
    return ~np.any(ordered[1:] == ordered[:-1], axis=0)


def _squared_difference_tails(squares: Floats, n: int) -> tuple[Floats, Floats]:
    """P(S ≤ s) and P(S ≥ s) for S = Σ (rank difference)²; above 9 by algorithm AS 89."""
    if n <= 9:
        null = _squared_differences(n)
        up_to, below = (np.searchsorted(null, squares, side) for side in ("right", "left"))
        return up_to / len(null), (len(null) - below) / len(null)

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
def _squared_differences(n: int) -> Floats:
    """S for every order of n ranks, rising."""
    orders = np.array(list(permutations(range(n))))
    return np.sort(np.sum((orders - np.arange(n)) ** 2, axis=1, dtype=float))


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
