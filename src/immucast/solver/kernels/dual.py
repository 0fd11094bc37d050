"""The Newton system over the samples, for when the active terms outnumber them.

With R the ridge, Z the unpenalised columns and K = X R^-1 X', the Woodbury identity turns
(X'HX + R) d = r into

    [I + C'KC   C'Z   ] [ v   ]   [C'X R^-1 r]
    [Z'C        -prior] [-d_Z ] = [r_Z       ],      d = R^-1 (r - X'Cv).

K changes only when a term enters or leaves; there is one for each class.
"""

from immucast.solver.kernels.compiler import kernel
from immucast.solver.kernels.families import colour, lay_out, whiten
from immucast.solver.kernels.ldl import factorise, place, solve
from immucast.solver.kernels.products import clear, combine, correlate
from immucast.solver.kernels.simd import (
    Pointer,
    lane_numbers,
    larger,
    largest,
    load,
    load_tile,
    splat,
    spread,
    store,
    store_tile,
    transpose,
    where,
    zero_tile,
)
from immucast.solver.kernels.workspace import BATCH, COX, MULTINOMIAL, Workspace


@kernel
def update_kernels(w: Workspace) -> None:
    """Add the waiting terms' outer products to lambda K."""
    stride, terms, weights, count = w.stride, w.waiting_terms, w.waiting_weights, w.n_waiting
    rows, factors = w.waiting_rows, w.waiting_factors
    for label in range(w.classes):
        found = 0
        for k in range(count):
            row = terms[k] - label * w.width
            rows[found], factors[found] = row * stride, weights[k]
            found += (row >= 0) & (row < w.width)
        matrix, columns = w.kernels + label * stride * stride, w.columns
        for i in range(0, stride if found else 0, 8):
            # Where C is diagonal, the upper triangle is enough.
            for j in range(0 if w.family >= MULTINOMIAL else i, stride, 8):
                tile = load_tile(matrix + (i * stride + j), stride)
                for k in range(found):
                    feature = columns + rows[k]
                    tile += spread(feature + i) * (load(feature, j) * factors[k])
                store_tile(matrix + (i * stride + j), stride, tile)
    w.n_waiting = 0


@kernel
def note_change(w: Workspace, term: int, weight: float) -> None:
    w.waiting_terms[w.n_waiting], w.waiting_weights[w.n_waiting] = term, weight
    w.n_waiting += 1
    w.factored = 0
    if w.n_waiting == BATCH:
        update_kernels(w)


@kernel
def begin_kernels(w: Workspace) -> None:
    w.has_kernels, w.n_waiting = 1, 0
    clear(w.kernels, w.classes * w.stride * w.stride)
    for k in range(w.n_start, w.size):
        note_change(w, w.terms[k], 1.0 / w.ridge[k])


@kernel
def whiten_kernels(w: Workspace) -> None:
    """Write C'KC into the factor, where C is made of diagonal blocks."""
    stride, classes, curvature = w.stride, w.classes, w.factor_curvature
    scale = 1.0 / w.factor_penalty
    for b in range(w.blocks):
        for j in range(0, stride, 8):
            panel = w.factor + place(0, b * stride + j)
            for a in range(b + 1):
                for i in range(0, stride if a < b else j + 8, 8):
                    tile = zero_tile()
                    for c in range(min(a + 2, classes)):
                        right = load(curvature, (b * classes + c) * stride + j) * scale
                        left = spread(curvature + ((a * classes + c) * stride + i))
                        part = load_tile(w.kernels + ((c * stride + i) * stride + j), stride)
                        tile += part * right * left
                    store_tile(panel + 8 * (a * stride + i), 8, tile)


@kernel
def whiten_strip(w: Workspace, source: Pointer, rows: int, scale: float, out: Pointer) -> None:
    """Apply Cox's C' to the first rows of 8 columns of a square matrix."""
    scales, stride = w.factor_curvature, w.stride
    mean = splat(0.0)
    for i in range(rows):
        entries, share = load(source, i * stride), scales[stride + i]
        store(out, 8 * i, (entries - mean) * (scales[i] * scale))
        mean = (1.0 - share) * mean + share * entries


@kernel
def whiten_cox_kernel(w: Workspace) -> None:
    stride = w.stride
    for j in range(0, stride, 8):
        whiten_strip(w, w.kernels + j, stride, 1.0 / w.factor_penalty, w.strip)
        for i in range(0, stride, 8):
            tile = transpose(load_tile(w.strip + 8 * i, 8))
            store_tile(w.square + (j * stride + i), stride, tile)
    for j in range(0, stride, 8):
        whiten_strip(w, w.square + j, j + 8, 1.0, w.factor + place(0, j))


@kernel
def border(w: Workspace) -> int:
    """Return the first row of the unpenalised terms, which reuse the last block's padding."""
    return (w.blocks - 1) * w.stride + w.n


@kernel
def factorise_dual(w: Workspace) -> None:
    update_kernels(w)
    # The Woodbury identity divides by the ridge, so raise one that is near rounding error.
    softest = splat(0.0)
    for k in range(0, w.size, 8):
        penalised = where(lane_numbers() < w.n_start - k, 0.0, load(w.ridge, k))
        softest = larger(softest, where(penalised > 0.0, 1.0 / penalised, 0.0))
    w.factor_penalty = max(w.penalty, w.damping * largest(softest))
    if w.family == COX:
        whiten_cox_kernel(w)
    else:
        whiten_kernels(w)
    first, shift = border(w), w.shift
    for i in range(0, first, 8):
        store(shift, i, 1.0)
    for k in range(w.n_start):
        lay_out(w, w.terms[k], w.samples)
        whiten(w, w.factor_curvature, w.samples, w.whitened)
        column = w.factor + place(0, first + k)
        for row in range(first + k + 1):
            column[8 * row] = w.whitened[row] if row < first else 0.0
        shift[first + k] = -w.prior[k] - w.damping
    factorise(w.factor, shift, 0, first + w.n_start, w.factor, w.pivots, w.strip)
    w.factored = w.size


@kernel
def solve_dual(w: Workspace, right: Pointer, out: Pointer) -> None:
    size, first, v, ridge, values = w.size, border(w), w.whitened, w.ridge, w.values
    for k in range(0, size, 8):
        stiffness = load(ridge, k) * w.factor_penalty
        store(w.product, k, where(stiffness > 0.0, 1.0 / stiffness, 0.0))
    for k in range(w.n_start):
        w.product[k] = 0.0
    for k in range(0, size, 8):
        store(out, k, load(right, k) * load(w.product, k))
    combine(w, w.columns, w.stride, w.terms, size, out, w.samples)
    whiten(w, w.factor_curvature, w.samples, v)
    store(v, first + w.n_start, 0.0)
    for k in range(w.n_start):
        v[first + k] = right[k]
    solve(w.factor, w.pivots, first + w.n_start, v, w.strip)
    colour(w, w.factor_curvature, v, w.samples)
    correlate(w, w.terms, size, w.samples, values)
    for k in range(0, size, 8):
        store(out, k, load(out, k) - load(values, k) * load(w.product, k))
    for k in range(w.n_start):
        out[k] = -v[first + k]
