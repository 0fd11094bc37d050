"""Ranks and normal scores of many columns with gaps."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from immucast.arrays import Floats


def ranks(values: ArrayLike) -> Floats:
    """Rank from 1 along the first axis. Ties share their mean rank, and NaN stays NaN.

    Written out, since pandas takes three times as long and scipy.stats is slow to load.
    """
    array = np.asarray(values, dtype=float)
    if not array.size:
        return array.copy()
    n, rows = len(array), np.ascontiguousarray(array.reshape(len(array), -1).T)
    order = (rows.argsort(axis=1) + np.arange(0, rows.size, n)[:, None]).ravel()
    ordered, places = rows.take(order), np.tile(np.arange(1.0, n + 1), len(rows))
    rises = np.r_[True, ordered[1:] != ordered[:-1]]
    rises[::n] = True
    if not rises.all():
        starts = np.flatnonzero(rises)
        sizes = np.diff(starts, append=len(rises))
        places = (places[starts] + (sizes - 1) / 2).repeat(sizes)
    places[np.isnan(ordered)] = np.nan
    ordered[order] = places
    return ordered.reshape(rows.shape).T.reshape(array.shape)


def normal_scores(values: Floats) -> Floats:
    """Return Φ⁻¹((rank − ½) / n) per column. Ties share their mean rank, and gaps stay."""
    ranked, n = ranks(values), len(values)
    counts = np.count_nonzero(values == values, axis=0)
    # Columns without gaps share their few possible scores.
    scores = ndtri(np.arange(-1, 2 * n) / (2 * n))[(2 * np.fmax(ranked, 0)).astype(np.intp)]
    scores[:, counts < n] = ndtri((ranked[:, counts < n] - 0.5) / counts[counts < n])
    return scores
