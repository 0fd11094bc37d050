"""The Newton step on the active terms, by whichever means is cheapest at this size.

A small system is factorised afresh. A large one keeps an old factor, extended and thinned as
terms come and go, to precondition a few steps of conjugate gradients. A system that is dear to
factorise is first left to conjugate gradients with its diagonal alone.
"""

from immucast.solver.kernels.active import close_holes
from immucast.solver.kernels.compiler import kernel
from immucast.solver.kernels.dual import begin_kernels, extend_dual, factorise_dual, solve_dual
from immucast.solver.kernels.families import bend
from immucast.solver.kernels.ldl import solve
from immucast.solver.kernels.primal import factorise_primal
from immucast.solver.kernels.products import clear, combine, copy, correlate, dot
from immucast.solver.kernels.simd import Pointer, larger, largest, load, magnitude, splat, store
from immucast.solver.kernels.workspace import COVARIANCE, COX, Workspace

# Dependent columns leave the system singular. This much ridge turns the Newton step into a long
# move along the dependency, which ends where one of the columns drops out.
DAMPING = 1e-12
FRESH = 0.02  # While eta has moved less than this, an old curvature serves as the current one.
FRESH_IF_LOOSE = 0.3
CHEAP = 3.0  # A factor that costs fewer conjugate-gradient steps than this is never kept.


@kernel
def peak(vector: Pointer, count: int) -> float:
    highest = splat(0.0)
    for k in range(0, count, 8):
        highest = larger(highest, magnitude(load(vector, k)))
    return largest(highest)


@kernel
def curvature_along(w: Workspace, vector: Pointer) -> float:
    """Return the objective's second derivative along a vector over the active terms."""
    moves, bent, length, curvature = w.eta_change, w.samples, w.classes * w.stride, 0.0
    combine(w, w.rough, w.stride, w.terms, w.size, vector, moves)
    if w.family == COVARIANCE:
        for k in range(w.size):
            curvature += vector[k] * moves[w.terms[k]]
    else:
        copy(moves, bent, length)
        bend(w, w.curvature, bent)
        curvature = dot(moves, bent, length)
    for k in range(0, w.size, 8):
        store(w.image, k, load(w.ridge, k) * load(vector, k))
    return curvature + w.penalty * dot(w.image, vector, w.size)


@kernel
def renewal_cost(w: Workspace) -> float:
    """Estimate the cost of a new primal factor, in conjugate-gradient steps."""
    size = float(w.size)
    if w.family <= COVARIANCE:
        return size / 20
    return size * (size / 20 + w.stride / 4) / (size + 2 * w.stride)


@kernel
def conjugate_gradients(w: Workspace, most: int) -> bool:
    """Set the step, and return whether it became accurate within `most` iterations."""
    size, step, ridge = w.size, w.step, w.ridge
    remainder, smoothed, search, image = w.remainder, w.smoothed, w.search, w.image
    quadratic = w.family <= COVARIANCE and w.factored > 0
    typical = w.tolerance + 0.03 * peak(w.curvature, w.blocks * w.classes * w.stride) ** 2
    goal = max(0.5 * w.tolerance, (0.0 if quadratic else 0.01) * peak(w.gradient, size))
    copy(w.gradient, remainder, size)
    clear(step, size)
    clear(search, size)
    clear(image, size)
    last = 1.0
    for _ in range(most):
        w.recent_effort += 1
        if w.factored == 0:
            for k in range(0, size, 8):
                store(smoothed, k, load(remainder, k) / (w.penalty * load(ridge, k) + typical))
        else:
            copy(remainder, smoothed, size)
            solve(w.factor, w.pivots, size, smoothed, w.strip)
        agreement = dot(remainder, smoothed, size)
        if not agreement > 0.0:
            return True
        # A quadratic's system differs from the factor's on the diagonal alone.
        base, penalty = remainder, w.penalty - w.factor_penalty
        if not quadratic:
            base, penalty = w.product, w.penalty
            # Single precision is enough to choose a step. The gradient that judges it is exact.
            combine(w, w.rough, w.stride, w.terms, size, smoothed, w.samples)
            bend(w, w.curvature, w.samples)
            correlate(w, w.rough, w.terms, size, w.samples, base)
        memory, last = agreement / last, agreement
        for k in range(0, size, 8):
            bent = load(base, k) + penalty * load(ridge, k) * load(smoothed, k)
            store(search, k, load(smoothed, k) + memory * load(search, k))
            store(image, k, bent + memory * load(image, k))
        curvature = dot(search, image, size)
        if not curvature > 1e-6 * agreement:
            return False
        length = agreement / curvature
        for k in range(0, size, 8):
            store(step, k, load(step, k) + length * load(search, k))
            store(remainder, k, load(remainder, k) - length * load(image, k))
        if peak(remainder, size) <= goal:
            return True
    return False


@kernel
def renew(w: Workspace) -> None:
    """Forget the factor, so that the next one has the current lambda and curvature."""
    if w.drift > 0.0:
        copy(w.curvature, w.factor_curvature, max(2, w.classes * w.classes) * w.stride)
        w.damping = DAMPING * (
            w.tolerance + peak(w.curvature, w.blocks * w.classes * w.stride) ** 2
        )
        w.gram_size = 0
    close_holes(w)
    w.factored, w.factor_penalty, w.drift = 0, w.penalty, 0.0
    w.age = w.effort = w.recent_effort = 0


@kernel
def choose_form(w: Workspace) -> None:
    if w.size > w.capacity:
        close_holes(w)
    rank, terms = w.blocks * w.n, w.size - w.holes - w.n_start
    if w.dual and 4 * terms < 3 * rank:
        w.dual = w.has_kernels = w.factored = 0
    # The lasso needs at most `rank` terms, so it turns dual only when tied columns overflow.
    elif not w.dual and (w.size > w.capacity or (w.ratio < 1.0 and terms > rank)):
        close_holes(w)
        w.dual, w.gram_size, w.factored = 1, 0, 0


@kernel
def step_without_factor(w: Workspace) -> bool:
    """Try plain conjugate gradients, which converge in a few steps while the ridge is strong.

    That pays where a factor would be far larger than X, as with many classes, or the fit is loose.
    """
    hasty = w.loose > 0.0 and w.family != COVARIANCE and w.family != COX
    if w.ratio == 1.0 or w.has_kernels:
        return False
    if not w.dual and (w.needs_factor or (w.size < 3 * w.stride and not hasty)):
        return False
    rows = w.blocks * w.n if w.dual else w.size
    steps = int(float(rows) ** 3 / (60 * w.size * w.stride))  # They cost what the factor would.
    steps = max(steps, hasty * rows // 16)
    if steps <= 10:
        return False
    w.factored = w.gram_size = 0
    close_holes(w)
    w.needs_factor = not conjugate_gradients(w, steps)
    return not w.needs_factor


@kernel
def newton_step(w: Workspace) -> None:
    """Set the step that minimises the objective's quadratic model, ignoring signs."""
    choose_form(w)
    if step_without_factor(w):
        return
    if w.dual and not w.has_kernels:
        begin_kernels(w)
    cost = renewal_cost(w)
    while True:
        stale = w.drift > (FRESH_IF_LOOSE if w.loose else FRESH) or (
            w.ratio < 1.0 and w.factor_penalty != w.penalty
        )
        if w.dual and w.factored and not stale and not extend_dual(w):
            w.factored = 0
        if (stale and (w.dual or cost < CHEAP)) or (w.factored == 0 and (w.dual or stale)):
            renew(w)
            stale = False
        if w.dual:
            if w.factored == 0:
                factorise_dual(w)
            solve_dual(w, w.gradient, w.step)
            return
        if w.factored < w.size:
            factorise_primal(w)
        if not stale:
            copy(w.gradient, w.step, w.size)
            solve(w.factor, w.pivots, w.size, w.step, w.strip)
            return
        if conjugate_gradients(w, 8 + int(cost)):
            return
        w.factored = 0


@kernel
def review_factor(w: Workspace) -> None:
    """Between lambdas, drop a factor whose last lambda cost more steps than its average one."""
    w.age += 1
    w.effort += w.recent_effort
    if w.recent_effort * w.age > w.effort + renewal_cost(w):
        w.factored = 0
    w.recent_effort = 0
