"""Each loss's residual, and a square root C of its second derivative H = C C'.

C is diagonal for one-sample losses. The multinomial and Cox losses have as H a sum of variances
under softmax weights e, over classes or over nested risk sets. With running sums S and running
means m, such a variance is proportional to the sum of e[i] S[i-1] / S[i] (v[i] - m[i-1])^2,
which gives their exact C at the cost of one scan.
"""

import math

from immucast.solver.kernels.compiler import kernel
from immucast.solver.kernels.products import class_of_term, clear
from immucast.solver.kernels.simd import (
    Pointer,
    Vector,
    larger,
    load,
    root,
    shift_to_exponent,
    splat,
    store,
    where,
)
from immucast.solver.kernels.workspace import (
    BINOMIAL,
    COVARIANCE,
    COX,
    MULTINOMIAL,
    POISSON,
    Workspace,
)

ROUNDER = 1.5 * 2.0**52 + 1023  # Adding it leaves a rounded, biased exponent in the low bits.
TAYLOR = tuple(1 / math.factorial(power) for power in range(14))


@kernel
def exp(x: Vector) -> Vector:
    """Return exp(x) to rounding error, for x clipped to ±300 so that products stay finite."""
    x = larger(where(x > 300.0, 300.0, x), -300.0)
    rounded = x * (1 / math.log(2)) + ROUNDER
    twos = rounded - ROUNDER
    x = x - twos * 0.6931471803691238 - twos * 1.9082149292705877e-10  # log 2, in two parts.
    square = x * x
    series = splat(0.0)
    for half in range(7):
        series = series * square + (TAYLOR[12 - 2 * half] + TAYLOR[13 - 2 * half] * x)
    return series * shift_to_exponent(rounded)


@kernel
def respond(w: Workspace) -> None:
    """Set the residual and the curvature from eta."""
    eta, y, weights, residual, curvature = w.eta, w.y, w.weights, w.residual, w.curvature
    if w.family <= COVARIANCE:
        for i in range(0, w.stride, 8):
            store(residual, i, load(y, i) - load(eta, i))
    elif w.family == BINOMIAL:
        for i in range(0, w.stride, 8):
            odds = exp(load(eta, i))
            rest = 1.0 / (1.0 + odds)
            store(residual, i, load(weights, i) * (load(y, i) - odds * rest))
            store(curvature, i, root(load(weights, i) * odds) * rest)
        respond_gaps(w)
    elif w.family == POISSON:
        for i in range(0, w.stride, 8):
            mean = exp(load(eta, i))
            store(residual, i, load(weights, i) * (load(y, i) - mean))
            store(curvature, i, root(load(weights, i) * mean))
    elif w.family == MULTINOMIAL:
        respond_multinomial(w)
    else:
        respond_cox(w)


@kernel
def gap_or_floor(w: Workspace, row: int, gap: float) -> float:
    """At an optimum, a gap is over log(1 + its class's weight), and so over half that weight."""
    return max(gap, 0.5 * w.weights[row])


@kernel
def respond_gaps(w: Workspace) -> None:
    """A gap's loss is -log(1 - exp(-gap)). Below the floor it goes on as a parabola."""
    for i in range(w.n - w.n_gaps, w.n):
        gap = gap_or_floor(w, i, w.eta[i])
        odds = 1.0 / math.expm1(min(gap, 300.0))
        second = w.weights[i] * odds * (1.0 + odds)
        w.residual[i] = w.weights[i] * odds + second * (gap - w.eta[i])
        w.curvature[i] = math.sqrt(second)


@kernel
def respond_multinomial(w: Workspace) -> None:
    """Row (a, c) of the curvature is what class c gives to block a of C'v.

    The rows after the last block hold each class's e / S.
    """
    eta, residual, stride, classes = w.eta, w.residual, w.stride, w.classes
    for i in range(0, stride, 8):
        top = load(eta, i)
        for c in range(classes):
            top = larger(top, load(eta, c * stride + i))
        whole = splat(0.0)
        for c in range(classes):
            odds = exp(load(eta, c * stride + i) - top)
            store(residual, c * stride + i, odds)
            whole += odds
        weight = load(w.weights, i)
        before = load(residual, i)
        for a in range(classes - 1):
            block = w.curvature + (a * classes * stride + i)
            odds = load(residual, (a + 1) * stride + i)
            scale = root(weight * odds * before / ((before + odds) * whole))
            store(block, (a + 1) * stride, scale)
            scale = (0.0 - scale) / before
            for c in range(a + 1):
                store(block, c * stride, scale * load(residual, c * stride + i))
            before += odds
            store(w.curvature, (w.blocks * classes + a + 1) * stride + i, odds / before)
        for c in range(classes):
            at = c * stride + i
            store(residual, at, weight * (load(w.y, at) - load(residual, at) / whole))


@kernel
def respond_cox(w: Workspace) -> None:
    """Rows run from the latest time to the earliest. The curvature is C's scales, then e / S."""
    eta, logs, residual = w.eta, w.weights, w.residual
    scales, shares = w.curvature, w.curvature + w.stride
    # Each risk is relative to the highest so far, so sums stay finite however far apart they lie.
    highest = eta[0] + logs[0]
    for i in range(w.n):
        risk = eta[i] + logs[i]
        scales[i], shares[i] = min(highest - risk, 0.0), min(risk - highest, 0.0)
        highest = max(highest, risk)
    for i in range(0, w.stride, 8):
        store(scales, i, exp(load(scales, i)))
        store(shares, i, exp(load(shares, i)))
    whole = 0.0
    for i in range(w.n):
        before = whole * scales[i]
        whole = before + shares[i]
        scales[i], shares[i] = before / whole, shares[i] / whole
    hazard = 0.0  # S[i] times the cumulative baseline hazard.
    for i in range(w.n - 1, -1, -1):
        hazard += w.deaths[i]
        expected = shares[i] * hazard
        residual[i] = w.y[i] - expected
        hazard *= scales[i]
        scales[i] *= expected
    for i in range(w.n, w.stride):
        scales[i] = shares[i] = 0.0
    for i in range(0, w.stride, 8):
        store(scales, i, root(load(scales, i)))


@kernel
def whiten(w: Workspace, curvature: Pointer, vector: Pointer, out: Pointer) -> None:
    """Set out to C' vector."""
    stride, classes = w.stride, w.classes
    if w.family == COX:
        mean = 0.0
        for i in range(stride):
            share = curvature[stride + i]
            out[i] = curvature[i] * (vector[i] - mean)
            mean = (1.0 - share) * mean + share * vector[i]
        return
    if classes == 1:
        for i in range(0, stride, 8):
            store(out, i, load(curvature, i) * load(vector, i))
        return
    shares = curvature + w.blocks * classes * stride
    for i in range(0, stride, 8):
        means = load(vector, i)
        for c in range(1, classes):
            scale = load(curvature, ((c - 1) * classes + c) * stride + i)
            excess = load(vector, c * stride + i) - means
            store(out, (c - 1) * stride + i, scale * excess)
            means += load(shares, c * stride + i) * excess


@kernel
def colour(w: Workspace, curvature: Pointer, vector: Pointer, out: Pointer) -> None:
    """Set out to C vector."""
    stride, classes = w.stride, w.classes
    if w.family == COX:
        later = 0.0
        for i in range(stride - 1, -1, -1):
            share, scaled = curvature[stride + i], curvature[i] * vector[i]
            out[i] = scaled - share * later
            later = (1.0 - share) * later + scaled
        return
    if classes == 1:
        whiten(w, curvature, vector, out)
        return
    shares = curvature + w.blocks * classes * stride
    for i in range(0, stride, 8):
        rest = splat(0.0)
        for c in range(classes - 1, 0, -1):
            scale = load(curvature, ((c - 1) * classes + c) * stride + i)
            part = scale * load(vector, (c - 1) * stride + i) - load(shares, c * stride + i) * rest
            store(out, c * stride + i, part)
            rest += part
        store(out, i, 0.0 - rest)


@kernel
def bend(w: Workspace, curvature: Pointer, vector: Pointer) -> None:
    """Overwrite the vector with H times it."""
    if w.family > COVARIANCE:
        whiten(w, curvature, vector, w.whitened)
        colour(w, curvature, w.whitened, vector)


@kernel
def lay_out(w: Workspace, term: int, out: Pointer) -> None:
    """Set out to the change in eta that one unit of a term makes."""
    label = class_of_term(w, term)
    if w.classes > 1:
        clear(out, w.classes * w.stride)
    column = w.columns + (term - label * w.width) * w.stride
    for i in range(0, w.stride, 8):
        store(out, label * w.stride + i, load(column, i))
