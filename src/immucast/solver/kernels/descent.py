"""The fit at one lambda: Newton's method on an active set, each step lowering the objective.

With the active terms' signs fixed, the objective is smooth. A Newton step that would change some
signs is cut off at zero there, and those terms leave; violators of the optimality conditions
enter. It ends when every term, active or not, meets those conditions.
"""

import math

from immucast.solver.kernels.active import leave
from immucast.solver.kernels.compiler import kernel
from immucast.solver.kernels.families import gap_or_floor, respond
from immucast.solver.kernels.newton import curvature_along, newton_step, peak
from immucast.solver.kernels.products import (
    add_multiple,
    combine_active,
    copy,
    correlate_terms,
    dot,
)
from immucast.solver.kernels.screening import admit
from immucast.solver.kernels.simd import list_lanes, load, magnitude, splat, store, total, where
from immucast.solver.kernels.workspace import COVARIANCE, Workspace


@kernel
def evaluate(w: Workspace) -> float:
    """Set eta and the residual from beta. For a curved loss, return how far eta moved."""
    length, eta, change = w.classes * w.stride, w.eta, w.eta_change
    if w.family > COVARIANCE:
        copy(eta, change, length)
    combine_active(w, w.beta, eta)
    respond(w)
    if w.family <= COVARIANCE:
        return 0.0
    for i in range(0, length, 8):
        store(change, i, load(eta, i) - load(change, i))
    moved = peak(change, length)
    for i in range(w.n - w.n_gaps, w.n):  # A narrow gap's curvature follows its relative change.
        moved = max(moved, abs(change[i]) / gap_or_floor(w, i, eta[i] - change[i]))
    w.drift += moved
    return moved


@kernel
def measure_gradient(w: Workspace) -> float:
    """Set the active terms' gradient, and return its largest size, or NaN if it has one."""
    gradient, pull, ridge, beta, penalty = w.gradient, w.pull, w.ridge, w.beta, w.penalty
    correlate_terms(w, w.terms, w.size, w.residual, gradient)
    nans = splat(0.0)  # `peak` skips NaN, but NaN * 0 stays NaN.
    for k in range(0, w.size, 8):
        part = load(gradient, k) - penalty * (load(pull, k) + load(ridge, k) * load(beta, k))
        store(gradient, k, part)
        nans += part * 0.0
    return peak(gradient, w.size) + total(nans)


@kernel
def drop_zeros(w: Workspace) -> None:
    """Drop the penalised terms that have reached zero, or passed it."""
    beta, pull, listed = w.beta, w.pull, w.listed
    count = 0
    for k in range(0, w.size, 8):
        sign = load(pull, k)
        inside = where(magnitude(sign) > 0.0, sign * load(beta, k), 1.0)
        count += list_lanes(listed + count, k, inside < 1e-300)
    for k in range(count - 1, -1, -1):
        leave(w, listed[k])


@kernel
def keep_signs(w: Workspace) -> float:
    """Shorten the step so that no sign changes. Return the share of it that is left."""
    beta, step, pull, places = w.beta, w.step, w.pull, w.listed
    count = 0
    for k in range(0, w.size, 8):
        after = (load(beta, k) + load(step, k)) * load(pull, k)
        count += list_lanes(places + count, k, after < 0.0)
    if count == 0:
        return 1.0

    # Stopping every crossing term at zero is best, if the quadratic model still falls.
    clipped, share = w.search, 1.0
    copy(step, clipped, w.size)
    for c in range(count):
        k = places[c]
        clipped[k] = -beta[k]
        share = min(share, -beta[k] / step[k])
    if dot(w.gradient, clipped, w.size) > 0.6 * abs(curvature_along(w, clipped)):
        copy(clipped, step, w.size)
        return 1.0

    if share == 0.0:
        for c in range(count - 1, -1, -1):
            if beta[places[c]] == 0.0:
                leave(w, places[c])
        return 0.0
    for k in range(0, w.size, 8):
        store(step, k, load(step, k) * share)
    for c in range(count):
        k = places[c]
        if abs(step[k]) > abs(beta[k]) * (1 - 1e-12):
            step[k] = -beta[k]
    return share


@kernel
def take_step(w: Workspace) -> None:
    """Take the step. If it moves eta far and overshoots the minimum, shorten it."""
    beta, step, origin, size = w.beta, w.step, w.remainder, w.size
    copy(beta, origin, size)
    add_multiple(1.0, step, beta, size)
    length = w.classes * w.stride
    # Where the loss is flat, a Newton step can be long enough to cost all precision.
    longest = 20 + peak(w.eta, length) if w.family > COVARIANCE else 0.0
    moved = evaluate(w)
    if not moved > 0.5:
        return
    direction = w.samples
    copy(w.eta_change, direction, length)
    first, share = dot(w.gradient, step, size), 1.0
    while moved * share > 0.5:
        slope = dot(w.residual, direction, length)
        for k in range(size):
            slope -= w.penalty * (w.pull[k] + w.ridge[k] * beta[k]) * step[k]
        if moved * share > longest:
            share = 0.5 * longest / moved
        elif slope >= 0.0:
            return
        else:
            share *= min(0.9, max(0.2, 0.95 * first / (first - slope)))
        copy(origin, beta, size)
        add_multiple(share, step, beta, size)
        evaluate(w)


@kernel
def settle(w: Workspace) -> bool:
    """Go from beta to the optimum at the current lambda. Return whether it was reached."""
    evaluate(w)
    share, violators = 1.0, 0
    for iteration in range(1000 + 20 * w.capacity + w.classes * w.width):
        if share > 0.0:
            worst = measure_gradient(w)
            if math.isnan(worst):
                return False
            optimal = worst <= w.tolerance
            # No term enters before the first step, or after a step that was cut short.
            if optimal or (share == 1.0 and iteration > 0):
                # A curved loss would repeat its steps after a late entry, so it looks at all terms.
                violators = admit(w, optimal or (violators == 0 and w.family > COVARIANCE))
            if optimal and violators == 0:
                return True
        newton_step(w)
        share = keep_signs(w)
        if share > 0.0:
            take_step(w)
            drop_zeros(w)
    return False
