"""Find columns in which an outcome's levels never overlap, and tell them from biology."""

from math import log

import numpy as np
import pandas as pd
from scipy.special import gammaln

from immucast.arrays import Floats, Ints
from immucast.prepare.steps.ranks import ranks

MOST_RESTATEMENTS = 5  # More rankings than these in step with the outcome are biology.
FEW_LEVELS = 5  # Biology may separate this many grades perfectly, but not more.
CHANCE = 1e-3
NEARLY = 0.9  # Of a perfect separation; for two classes, an AUROC of 0.95.


def in_step(values: Floats, columns: Ints, level: Ints, ordered: bool) -> Ints:
    """Return those of `columns` in which an outcome's levels never overlap, beyond chance.

    `level` is -1 where the outcome is unknown. `ordered` levels must also keep their order.
    """
    known, found = np.flatnonzero(level >= 0), columns
    if not len(known):
        return known
    for rows in (known[:: 1 + len(known) // 20], known):  # A few rows rule out most columns.
        rows = rows[np.argsort(level[rows], kind="stable")]
        own, starts = values[np.ix_(rows, found)], np.unique(level[rows], return_index=True)[1]
        low, high = np.fmin.reduceat(own, starts), np.fmax.reduceat(own, starts)
        if not ordered:
            low, high = np.sort(low, axis=0), np.sort(high, axis=0)
        found = found[_ascends(low, high) | _ascends(low[::-1], high[::-1])]
    least = log(max(len(columns), 1) / CHANCE)
    varying = values[np.ix_(known, found)]
    found = found[np.fmax.reduce(varying) > np.fmin.reduce(varying)]
    tables = (_crossed(values[known, at], level[known]) for at in found)
    return found[[not _is_floored(table) and _log_odds(table) > least for table in tables]]


def _crossed(values: Floats, level: Ints) -> Ints:
    """Count the samples by value and level."""
    seen = ~np.isnan(values)
    distinct, row = np.unique(values[seen], return_inverse=True)
    width = level.max() + 1
    return np.bincount(row * width + level[seen], minlength=len(distinct) * width).reshape(
        -1, width
    )


def _is_floored(table: Ints) -> bool:
    """Tell a marker that is undetected in all of one class and in some of another."""
    shared = (np.count_nonzero(table, axis).max() > 1 for axis in (0, 1))
    return table.shape[1] <= FEW_LEVELS and all(shared)


def are_few(values: Floats, columns: Ints) -> bool:
    """Count columns by how they rank the samples, so that all forms of one titre are one."""
    own = values[:, columns[:200]]
    pairs = zip(ranks(own).T, ranks(-own).T, strict=True)
    rankings = {min(up.tobytes(), down.tobytes()) for up, down in pairs}
    return len(rankings) <= MOST_RESTATEMENTS


def has_rivals(values: Floats, outcome: Floats, separating: Ints) -> bool:
    """Say whether many other features nearly separate too, so that no score hinges on these."""
    order = pd.DataFrame(ranks(values))
    order = (order - order.mean()).fillna(0)
    strength = (order.groupby(outcome).transform("mean").std() / order.std()).to_numpy()
    rivals = np.delete(strength, separating) >= NEARLY * strength[separating].max()
    return bool(rivals.sum() > MOST_RESTATEMENTS)


def _ascends(low: Floats, high: Floats) -> np.ndarray:
    return np.count_nonzero(np.fmax.accumulate(high)[:-1] > low[1:], axis=0) == 0


def _log_odds(table: Ints) -> float:
    """Return how unlikely it is that shuffled values would fill the same table of counts."""
    counts = (table.sum(), table[table > 1], table.sum(axis=1), table.sum(axis=0))
    total, cells, rows, columns = (gammaln(part + 1).sum() for part in counts)
    return float(total + cells - rows - columns)
