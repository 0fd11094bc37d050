"""The active set: which terms enter and leave, and safe screening of all the others.

An inactive term is optimal while |x'u| / lambda is at most its L1 weight, where u is the
residual. As x has unit length, that holds until u / lambda has travelled as far as the slack
that the term had when last seen. Each term is therefore `due` at some distance along the
path, and is not looked at before.
"""

import math

from immucast.solver.kernels.compiler import kernel
from immucast.solver.kernels.dual import note_change
from immucast.solver.kernels.ldl import place, strike_out
from immucast.solver.kernels.primal import move_last_column
from immucast.solver.kernels.products import correlate
from immucast.solver.kernels.simd import list_lanes, load, magnitude, splat, store, total, where
from immucast.solver.kernels.workspace import COVARIANCE, Workspace

NEVER = math.inf


@kernel
def row_of_term(w: Workspace, term: int) -> int:
    return term % w.width if w.classes > 1 else term


@kernel
def enter(w: Workspace, term: int, correlation: float) -> None:
    k, row = w.size, row_of_term(w, term)
    w.terms[k] = term
    weight = w.ratio * w.l1[row]
    w.pull[k] = math.copysign(weight, correlation) * (w.penalty * weight > 1e-6 * w.tolerance)
    w.ridge[k] = (1.0 - w.ratio) * w.l2[row] + 1e-150  # The dual form divides by it.
    w.gradient[k] = correlation - w.penalty * w.pull[k]
    w.due[term] = NEVER
    w.size, w.calm = k + 1, 0
    if w.dual:
        note_change(w, term, 1.0 / w.ridge[k])


@kernel
def blank(w: Workspace, k: int) -> None:
    w.terms[k] = w.calm = 0
    w.beta[k] = w.previous[k] = w.pull[k] = w.ridge[k] = w.gradient[k] = w.step[k] = 0.0


@kernel
def close_up(w: Workspace, k: int) -> None:
    """Move the last term to place k. The factor is lost from there on."""
    last = w.size - 1
    if not w.dual:
        move_last_column(w, k)
        w.factored = min(w.factored, k & -8)
    w.terms[k], w.beta[k], w.previous[k] = w.terms[last], w.beta[last], w.previous[last]
    w.pull[k], w.ridge[k], w.gradient[k] = w.pull[last], w.ridge[last], w.gradient[last]
    blank(w, last)
    w.size = last


@kernel
def close_holes(w: Workspace) -> None:
    for k in range(w.size - 1 if w.holes else -1, -1, -1):
        if w.terms[k] == 0:
            close_up(w, k)
    w.holes = 0


@kernel
def leave(w: Workspace, k: int) -> None:
    """Drop the term at place k. Terms before it keep their places."""
    w.due[w.terms[k]] = -NEVER
    if w.dual:
        note_change(w, w.terms[k], -1.0 / w.ridge[k])
    if w.dual or w.factored < 64 or k >= w.factored - 8:
        close_up(w, k)
        return
    # A hole costs less than factorising a large system again.
    strike_out(w.factor, w.pivots, w.factored, k, w.strip)
    for other in range(w.gram_size):
        w.gram[place(min(k, other), max(k, other))] = 0.0
    blank(w, k)
    w.holes += 1


@kernel
def list_due(w: Workspace) -> int:
    """Advance the distance travelled, and list the terms that may now be violated."""
    residual, last, due, listed = w.residual, w.last_dual, w.due, w.listed
    scale, squares = 1.0 / w.penalty, splat(0.0)
    for i in range(0, w.classes * w.stride, 8):
        now = load(residual, i) * scale
        move = now - load(last, i)
        squares += move * move
        store(last, i, now)
    w.travelled += math.sqrt(total(squares))
    horizon = NEVER if w.family == COVARIANCE else w.travelled
    count = 0
    for term in range(0, w.classes * w.width, 8):
        count += list_lanes(listed + count, term, load(due, term) < horizon)
    for k in range(8):
        listed[count + k] = 0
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
def admit(w: Workspace) -> int:
    """Let the worst violators of the optimality conditions enter. Return how many there are."""
    listed, values, excess, due, l1 = w.listed, w.values, w.product, w.due, w.l1
    count = list_due(w)
    correlate(w, listed, count, w.residual, values)
    scale, ratio, travelled = 1.0 / w.penalty, w.ratio, w.travelled
    allowed = w.tolerance * scale
    violators = 0
    for k in range(count):
        term = listed[k]
        slack = ratio * l1[row_of_term(w, term)] - abs(values[k]) * scale
        due[term] = travelled + slack
        if slack < -allowed:
            listed[violators], values[violators], excess[violators] = term, values[k], -slack
            violators += 1
    if violators == 0:
        return 0

    # Correlated features are violated together, though few of them will stay.
    room = violators if ratio == 0.0 else 4 + w.size // 2
    count = violators
    while count > room:
        mean, kept = 0.0, 0
        for k in range(count):
            mean += excess[k] / count
        for k in range(count):
            if excess[k] >= mean:
                listed[kept], values[kept], excess[kept] = listed[k], values[k], excess[k]
                kept += 1
        count = kept if 0 < kept < count else room
    for k in range(count):
        if ratio < 1.0 or not has_twin(w, excess[k] * w.penalty, abs(values[k])):
            enter(w, listed[k], values[k])
    return violators
