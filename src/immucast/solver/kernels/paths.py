"""Follow each path of a grid down its lambdas, and record what the caller wants of each fit."""

import math
from typing import Any

from numba import int64

from immucast.solver.kernels.active import NEVER, blank
from immucast.solver.kernels.compiler import Layout, entry_point, kernel, source_version, struct_at
from immucast.solver.kernels.descent import drop_zeros, measure_gradient, settle
from immucast.solver.kernels.features import standardise
from immucast.solver.kernels.newton import review_factor
from immucast.solver.kernels.products import (
    class_of_term,
    clear,
    combine,
    dot,
    row_of_term,
)
from immucast.solver.kernels.screening import admit
from immucast.solver.kernels.simd import (
    Pointer,
    lane_numbers,
    largest,
    load,
    smaller,
    splat,
    store,
    where,
)
from immucast.solver.kernels.workspace import COVARIANCE, ORDER, Workspace

LAYOUT = Layout(Workspace)
workspace_at = struct_at(LAYOUT)
STANDARDISE, TRACE = 0, 1
RUNAWAY = 15  # An unpenalised column that adds this much to eta (RMS) separates the outcomes.


@kernel
def begin_path(w: Workspace) -> None:
    for k in range(w.size):
        blank(w, k)
    for k in range(w.n_start):
        w.terms[k], w.beta[k] = w.start_terms[k], w.start[k]
    w.size = w.n_start
    w.n_watched = w.holes = w.dual = w.has_kernels = w.gram_size = w.factored = 0
    w.age = w.effort = w.recent_effort = w.needs_factor = 0
    w.drift = NEVER
    if w.family <= COVARIANCE:
        for i in range(0, w.stride, 8):
            store(w.curvature, i, 1.0)
    # At a residual of zero, every bound is zero. With covariances, a look costs less than a bound.
    first_bound = NEVER if w.family == COVARIANCE else 0.0
    clear(w.last_dual, w.classes * w.stride)
    w.stretch, w.slack = 1.0, 0.0
    bounds, lightest = w.bounds, splat(NEVER)
    for row in range(0, w.width, 8):
        weight = where(load(w.units, row) > 0.0, load(w.l1, row), NEVER)
        weight = where(lane_numbers() > w.n_free - row, weight, NEVER)
        lightest = smaller(lightest, weight)
        for label in range(w.classes):
            store(bounds, label * w.width + row, where(weight < NEVER, first_bound, -NEVER))
    w.lightest = -largest(0.0 - lightest)


@kernel
def set_tolerance(w: Workspace, step: int) -> None:
    """A loose tolerance shrinks with the last fit's residual, and never drowns the penalty."""
    w.tolerance = w.least_tolerance
    if w.loose and step:
        length = w.spread
        if w.family != COVARIANCE:
            length = math.sqrt(dot(w.residual, w.residual, w.classes * w.stride))
        penalty = w.penalty * w.lightest * (w.ratio + 0.01)
        w.tolerance = max(w.tolerance, min(w.loose * length, 0.05 * penalty))


@kernel
def extrapolate(w: Workspace, lambdas: Pointer, index: int) -> None:
    """Start a fit from the earlier ones: on a line, or on a polynomial where the path is smooth."""
    beta, previous, size = w.beta, w.previous, w.size
    reach = 0.0
    if index > 1 and lambdas[index - 1] < lambdas[index - 2]:
        reach = (lambdas[index - 1] - lambdas[index]) / (lambdas[index - 2] - lambdas[index - 1])
    # Differences need even steps, which geometric lambdas are on the log scale.
    if index < 2 or abs(reach * lambdas[index - 1] - lambdas[index]) > 1e-9 * lambdas[index]:
        w.calm = 0
    reach = min(reach, 1.5)
    orders, length = min(w.calm, ORDER), w.classes * w.width + w.capacity
    for k in range(0, size, 8):
        now = load(beta, k)
        guess = now + reach * (now - load(previous, k))
        store(previous, k, now)
        difference = polynomial = now
        for order in range(orders):
            older = load(w.differences, order * length + k)
            store(w.differences, order * length + k, difference)
            difference -= older
            polynomial += difference
        store(w.differences, orders * length + k, difference)
        store(beta, k, polynomial if orders > 1 else guess)
    # Terms that separate the outcomes grow without end, and extrapolating them would overflow.
    runaway = False
    for k in range(w.n_start):
        runaway |= max(abs(beta[k]), abs(previous[k])) > RUNAWAY * math.sqrt(w.n)
    for k in range(w.n_start if runaway else 0):
        beta[k] = previous[k]
    w.calm += 1
    drop_zeros(w)

    # Extrapolate the residual too, and admit the terms that it violates. It overshoots by a tenth,
    # since dropping a spare term costs less than admitting one late.
    residual, before = w.residual, w.previous_residual
    for i in range(0, w.classes * w.stride, 8):
        now = load(residual, i)
        store(residual, i, now + 1.1 * reach * (now - load(before, i)))
        store(before, i, now)
    if index > 0:
        if w.ratio == 1.0:
            measure_gradient(w)  # `admit` compares gradients to recognise duplicate columns.
        admit(w, False)


@kernel
def record(w: Workspace, point: int) -> None:
    classes = w.classes
    out = w.predictions + point * w.n_new * classes
    for label in range(classes):
        for i in range(w.n_new):
            out[i * classes + label] = w.new_eta[label * w.new_stride + i]
    for entry in range(w.mix_starts[point], w.mix_starts[point + 1]):
        mix, weight = w.mix_targets[entry], w.mix_weights[entry]
        free = w.free_coefficients + (mix * w.n_free - 1) * classes
        penalised = w.coefficients + (mix * w.n_features - 1 - w.n_free) * classes
        for k in range(w.size):
            row = row_of_term(w, w.terms[k])
            label = class_of_term(w, w.terms[k])
            if row:
                out = free if k < w.n_start else penalised
                out[row * classes + label] += weight * w.beta[k] * w.units[row]


@kernel
def count_followers(w: Workspace, path: int, index: int, most: int) -> int:
    """Count the next scales for which the current fit is also the optimum.

    No penalty weight is lower there, so inactive terms stay inactive. It is enough that lambda and
    the active terms' weights are the same. That is common at a large φ, which leaves only the
    features with the highest prior.
    """
    for count in range(most, 0, -1):
        other, l1 = path + count * w.n_ratios, w.l1 + count * w.width
        same = w.done[other] == index and w.lambdas[other * w.n_lambdas + index] == w.penalty
        for k in range(w.size if same else 0):
            row = row_of_term(w, w.terms[k])
            same &= l1[row] == w.l1[row]
        if same:
            return count
    return 0


@kernel
def is_wanted(w: Workspace, path: int, index: int, followers: int) -> bool:
    """A path also goes on for its followers, so that no fit depends on where another path ends."""
    for other in range(path, path + followers * w.n_ratios + 1, w.n_ratios):
        if w.done[other] == index and index < w.lengths[other]:
            return True
    return False


@kernel
def trace(w: Workspace) -> int:
    """Return -1, or the grid point that failed to converge."""
    rough, columns = w.rough, w.columns
    for i in range(w.width * w.stride):
        rough[i] = columns[i]
    for path in range(w.n_scales * w.n_ratios):
        scale = path // w.n_ratios
        w.l1, w.l2 = w.l1_weights + scale * w.width, w.l2_weights + scale * w.width
        w.ratio = w.ratios[path % w.n_ratios]
        first, followers = w.done[path], w.followers[scale]
        lambdas = w.lambdas + (path * w.n_lambdas + first)
        steps = w.n_lambdas - first
        for step in range(steps):
            index = first + step
            if not is_wanted(w, path, index, followers):
                break
            w.penalty = lambdas[step]
            w.margin = 1.5 * (1 - lambdas[min(step + 1, steps - 1)] / w.penalty)
            if step == 0:
                begin_path(w)
            set_tolerance(w, step)
            for k in range(w.n_start):
                w.ridge[k] = w.prior[k] / w.penalty
            extrapolate(w, lambdas, step)
            if not settle(w):
                return path * w.n_lambdas + index
            if w.n_new:
                combine(w, w.new_columns, w.new_stride, w.terms, w.size, w.beta, w.new_eta)
            followers = count_followers(w, path, index, followers)
            for other in range(path, path + followers * w.n_ratios + 1, w.n_ratios):
                record(w, other * w.n_lambdas + index)
                w.done[other] = index + 1
            review_factor(w)
    return -1


def _entry_point() -> Any:
    version = source_version()

    def run(location: int) -> int:
        w = workspace_at(location)
        # The closure over `version` puts it into the key of numba's cache.
        return standardise(w) if version and w.task == STANDARDISE else trace(w)

    return entry_point(run)


run = _entry_point()


def compiled() -> bool:
    """Return whether the kernels are ready. If not, the first fit of any family compiles them."""
    return bool(run.signatures) or run._cache.load_overload((int64,), run.targetctx) is not None
