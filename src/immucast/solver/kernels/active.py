"""The active set: terms enter and leave, and the Newton system keeps in step."""

import math

from immucast.solver.kernels.compiler import kernel
from immucast.solver.kernels.dual import note_change
from immucast.solver.kernels.ldl import place, strike_out
from immucast.solver.kernels.primal import move_last_column
from immucast.solver.kernels.products import row_of_term
from immucast.solver.kernels.workspace import Workspace

NEVER = math.inf


@kernel
def enter(w: Workspace, term: int, correlation: float) -> None:
    k, row = w.size, row_of_term(w, term)
    w.terms[k] = term
    weight = w.ratio * w.l1[row]
    w.pull[k] = math.copysign(weight, correlation) * (w.penalty * weight > 1e-6 * w.tolerance)
    w.ridge[k] = (1.0 - w.ratio) * w.l2[row] + 1e-150  # The dual form divides by it.
    w.gradient[k] = correlation - w.penalty * w.pull[k]
    w.bounds[term] = -NEVER
    w.size, w.calm = k + 1, 0
    if w.has_kernels:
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
    w.bounds[w.terms[k]] = NEVER
    if w.n_watched < w.classes * w.width:
        w.watched[w.n_watched] = w.terms[k]
        w.n_watched += 1
    if w.has_kernels:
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
