"""Find the inactive terms that violate the optimality conditions, without looking at them all.

An inactive term is optimal while |x'u| / lambda is at most its L1 weight, where u is the
residual. Each term keeps a bound on that. When u / lambda becomes c times what it was, plus a
remainder of length d, the bound b becomes c b + d, since x has unit length. A term is looked at
only when its bound passes its weight. All bounds move alike, so they are stored as they would have
been at the path's start, beside one `stretch` and one `slack`. Terms found near their weight are
watched, and between the Newton steps of a fit only they are looked at. A look is in single
precision, and is repeated exactly where the rounding error could hide a violation.
"""

import math

from immucast.solver.kernels.active import NEVER, enter
from immucast.solver.kernels.compiler import kernel
from immucast.solver.kernels.products import correlate, correlate_terms, dot, row_of_term
from immucast.solver.kernels.simd import (
    list_lanes,
    load,
    magnitude,
    splat,
    store,
    total,
    where,
)
from immucast.solver.kernels.workspace import COVARIANCE, Workspace

ROUNDING = 2.0**-23  # Single precision moves a column of length 1 by less than this.


@kernel
def list_due(w: Workspace) -> int:
    """Move the bounds to the current residual, and list the terms that may now be violated."""
    residual, last, listed, length = w.residual, w.last_dual, w.listed, w.classes * w.stride
    scale, squares = 1.0 / w.penalty, splat(0.0)
    stretch = scale * dot(residual, last, length) / dot(last, last, length)
    if not (0.01 < stretch < 100 and 1e-50 < stretch * w.stretch < 1e50):
        stretch = 1.0  # Any positive number gives a true bound.
    for i in range(0, length, 8):
        now = load(residual, i) * scale
        move = now - stretch * load(last, i)
        squares += move * move
        store(last, i, now)
    remainder = math.sqrt(total(squares)) * (1 + 1e-10)
    w.stretch, w.slack = stretch * w.stretch, (stretch * w.slack + remainder) * (1 + 1e-14)
    stretch, slack, count, l1, ratio = w.stretch, w.slack, 0, w.l1, w.ratio
    for first in range(0, w.classes * w.width, w.width):
        bounds = w.bounds + first
        for row in range(0, w.width, 8):
            bound = stretch * load(bounds, row) + slack
            count += list_lanes(listed + count, first + row, bound > ratio * load(l1, row))
    return count


@kernel
def has_twin(w: Workspace, violation: float, correlation: float) -> bool:
    """Return whether an active term is violated by just as much, as a duplicate column would be.

    The lasso needs only one of them. If the tie was chance, the next step breaks it.
    """
    rounding, twins = 1e-13 * correlation + 1e-5 * w.tolerance, splat(0.0)
    for k in range(0, w.size, 8):
        gap = magnitude(magnitude(load(w.gradient, k)) - violation)
        twins += where(gap < rounding, 1.0, 0.0)
    return total(twins) > 0.0 and violation > w.tolerance + rounding


@kernel
def list_watched(w: Workspace) -> int:
    listed, watched, bounds, count = w.listed, w.watched, w.bounds, 0
    for k in range(w.n_watched):
        listed[count] = watched[k]
        count += bounds[watched[k]] > -NEVER
    return count


@kernel
def list_suspects(w: Workspace, thorough: bool) -> int:
    """List the terms that single precision cannot show to be optimal."""
    listed, values, bounds, l1, watched = w.listed, w.values, w.bounds, w.l1, w.watched
    count = list_due(w) if thorough else list_watched(w)
    correlate(w, w.rough, listed, count, w.residual, values)
    scale, ratio, margin = 1.0 / w.penalty, w.ratio, w.margin
    error = ROUNDING * scale * math.sqrt(dot(w.residual, w.residual, w.classes * w.stride))
    slack, shrink = w.slack, 1 / w.stretch
    suspects = n_watched = 0
    for k in range(count):
        term = listed[k]
        weight = ratio * l1[row_of_term(w, term)]
        bound = abs(values[k]) * scale + error
        room = weight - bound
        if thorough:
            bounds[term] = NEVER if w.family == COVARIANCE else (bound - slack) * shrink
            watched[n_watched] = term
            n_watched += room < margin * weight
        listed[suspects] = term
        suspects += room < 0.0
    if thorough:
        w.n_watched = n_watched
    return suspects


@kernel
def list_violators(w: Workspace, thorough: bool) -> int:
    """List them, with their correlations in `values` and their violations in `product`."""
    listed, values, violations = w.listed, w.values, w.product
    count, violators = list_suspects(w, thorough), 0
    correlate_terms(w, listed, count, w.residual, values)
    for k in range(count):
        violation = abs(values[k]) - w.penalty * w.ratio * w.l1[row_of_term(w, listed[k])]
        listed[violators], values[violators] = listed[k], values[k]
        violations[violators] = violation
        violators += violation > w.tolerance
    return violators


@kernel
def admit(w: Workspace, thorough: bool) -> int:
    """Let the worst violators enter, and count them all. Only a `thorough` count is complete."""
    listed, values, violations = w.listed, w.values, w.product
    # With covariances, every term's gradient is at hand.
    count = violators = list_violators(w, thorough or w.family == COVARIANCE)
    # Correlated features are violated together, though few of them will stay.
    room = violators if w.ratio == 0.0 else 4 + w.size // 2
    while count > room:
        mean, kept = 0.0, 0
        for k in range(count):
            mean += violations[k]
        mean /= count
        for k in range(count):
            if violations[k] >= mean:
                listed[kept], values[kept], violations[kept] = listed[k], values[k], violations[k]
                kept += 1
        count = kept if 0 < kept < count else room
    for k in range(count):
        redundant = w.ratio == 1.0 and has_twin(w, violations[k], abs(values[k]))
        if w.bounds[listed[k]] > -NEVER and not redundant:  # A term can be on watch twice.
            enter(w, listed[k], values[k])
    return violators
