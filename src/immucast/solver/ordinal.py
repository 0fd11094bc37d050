"""The proportional-odds model, as a binomial problem with more rows.

With P(y > k) = expit(a[k] + f), the likelihood of class k is a product of three factors:

    expit(a[k-1] + f) * expit(-(a[k] + f)) * (1 - exp(-(a[k-1] - a[k]))).

The first two are binomial: the sample is above threshold k - 1, and not above threshold k. So each
sample becomes one row for each threshold that borders its class. The third depends on the gap
between the two thresholds alone, and each middle class adds one last row whose eta is that gap.
"""

from dataclasses import replace

import numpy as np

from immucast.arrays import Floats
from immucast.solver.design import Design
from immucast.solver.kernels.compiler import aligned_zeros
from immucast.solver.kernels.products import padded

HALF = np.sqrt(0.5)  # A sample has up to two rows, and no feature may be longer than 1.


def with_thresholds(design: Design, classes: int) -> Design:
    """Turn a design whose y is class positions into the binomial one, with a row per threshold.

    The intercept's column becomes one for each threshold. The new rows lose their intercept, and
    are followed by a row for each threshold that predicts it alone.
    """
    n, n_new = design.n, design.n_new
    y, weights = design.y[0, :n].astype(int), design.weights[:n]
    # The thresholds on either side of an absent middle class are equal, so they are fitted as one.
    shares = np.bincount(y, weights, classes)
    kept = np.r_[True, shares[1:-1] > 0, True]
    places = kept.cumsum() - 1
    y, shares, count = places[y], shares[kept], places[-1]

    above, below = np.flatnonzero(y > 0), np.flatnonzero(y < count)
    samples, each = np.r_[above, below], np.eye(count)
    thresholds = np.vstack([each[y[above] - 1], each[y[below]], each[:-1] - each[1:]])
    rows, level = len(thresholds), design.to_basis[0, 0]
    outcome, row_weights = aligned_zeros(2, padded(rows))
    outcome[: len(above)] = 1.0
    row_weights[:rows] = np.r_[weights[samples], shares[1:-1]]

    # As in any design, an unpenalised column is a standardised covariate over the root of `n`.
    shrink = np.r_[np.full(design.n_free - 1, np.sqrt(n / rows)), np.full(design.n_features, HALF)]
    others = slice(2, 2 + len(shrink))
    moved = slice(1 + count, 1 + count + len(shrink))
    new_thresholds = np.vstack([np.zeros((n_new, count)), each[places[:-1]]])

    def stacked(thresholds: Floats, columns: Floats) -> Floats:
        stack = aligned_zeros(padded(moved.stop), padded(len(thresholds)))
        stack[1 : 1 + count, : len(thresholds)] = thresholds.T * level
        stack[moved, : columns.shape[1]] = columns * shrink[:, None]
        return stack

    units = np.zeros(padded(moved.stop))
    units[moved], units[1 : count + design.n_free] = design.units[others] * shrink, 1.0
    # The old intercept is the sum of the thresholds, so each takes its place in the way back.
    free = np.r_[np.zeros(count, int), 1 : design.n_free]
    to_basis = design.to_basis[np.r_[np.zeros(classes - 1, int), 1 : len(design.to_basis)]][:, free]
    to_basis[: classes - 1, :count] *= each[places[:-1]]
    stretch = np.r_[np.ones(count), shrink[: design.n_free - 1]]
    higher = (1 - shares.cumsum()[:-1]).clip(1e-9, 1 - 1e-9)
    start = np.zeros((len(free), 1))
    start[:count, 0] = np.log(higher / (1 - higher)) / level
    return replace(
        design,
        n=rows,
        columns=stacked(thresholds, design.columns[others, samples]),
        n_new=len(new_thresholds),
        new_columns=stacked(new_thresholds, design.new_columns[others, :n_new]),
        units=units,
        y=outcome[None],
        weights=row_weights,
        spread=design.spread * HALF,
        to_basis=to_basis * stretch,
        loadings=design.loadings[:, free] / stretch,
        n_intercepts=count,
        start=start,
        n_gaps=count - 1,
    )
