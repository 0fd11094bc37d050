"""The Newton system over the samples, for when the active terms outnumber them.

With R the ridge, Z the unpenalised columns and K = X R^-1 X', the Woodbury identity turns
(X'HX + R) d = r into

    [I + C'KC   C'Z   ] [ v   ]   [C'X R^-1 r]
    [Z'C        -prior] [-d_Z ] = [r_Z       ],      d = R^-1 (r - X'Cv).

K changes only when a term enters or leaves; there is one for each class. Until the next new
factor, such a change costs only one more row and column, like those of Z.
"""

from immucast.solver.kernels.compiler import kernel
from immucast.solver.kernels.families import colour, lay_out, whiten
from immucast.solver.kernels.ldl import factorise, place, solve
from immucast.solver.kernels.products import clear, combine_active, correlate_terms, padded
from immucast.solver.kernels.simd import (
    Pointer,
    lane_numbers,
    larger,
    largest,
    load,
    load_tile,
    row_of,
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
            for j in range(i, stride, 16):  # Two tiles share the loads of the left factor.
                other = min(j + 8, stride - 8)
                tile = load_tile(matrix + (i * stride + j), stride)
                other_tile = load_tile(matrix + (i * stride + other), stride)
                for k in range(found):
                    feature = columns + rows[k]
                    left = spread(feature + i)
                    tile += left * (load(feature, j) * factors[k])
                    other_tile += left * (load(feature, other) * factors[k])
                store_tile(matrix + (i * stride + j), stride, tile)
                store_tile(matrix + (i * stride + other), stride, other_tile)
            # Where C is diagonal, the upper triangle is enough.
            for j in range(i + 8, stride if w.family >= MULTINOMIAL else 0, 8):
                tile = transpose(load_tile(matrix + (i * stride + j), stride))
                store_tile(matrix + (j * stride + i), stride, tile)
    w.n_waiting = w.n_bordered = w.factored = 0


@kernel
def note_change(w: Workspace, term: int, weight: float) -> None:
    w.waiting_terms[w.n_waiting], w.waiting_weights[w.n_waiting] = term, weight
    w.n_waiting += 1
    if w.n_waiting == BATCH:
        update_kernels(w)


@kernel
def begin_kernels(w: Workspace) -> None:
    w.has_kernels, w.n_waiting, w.factored = 1, 0, 0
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
def whiten_cox_kernel(w: Workspace) -> None:
    """Write C'KC into the factor: scan down 8 columns of K, then along the rows of the result."""
    stride, strip, row_means, scale = w.stride, w.strip, w.shift, 1.0 / w.factor_penalty
    scales, shares = w.factor_curvature, w.factor_curvature + stride
    clear(row_means, stride)
    for j in range(0, stride, 8):
        columns, mean = w.kernels + j, splat(0.0)
        for i in range(stride):
            entries = load(columns, i * stride)
            store(strip, 8 * i, (entries - mean) * (scales[i] * scale))
            mean = (1.0 - shares[i]) * mean + shares[i] * entries
        for i in range(j, stride, 8):
            tile, mean = transpose(load_tile(strip + 8 * i, 8)), load(row_means, i)
            target = w.factor + place(j, i)
            for r in range(8):
                excess = row_of(tile, r) - mean
                store(target, 8 * r, excess * scales[j + r])
                mean += shares[j + r] * excess
            store(row_means, i, mean)


@kernel
def write_column(w: Workspace, term: int, place_in_factor: int) -> None:
    """Write C' times a term's column into the factor, with zeros down to the diagonal."""
    lay_out(w, term, w.samples)
    whiten(w, w.factor_curvature, w.samples, w.whitened)
    first, column, whitened = border(w), w.factor + place(0, place_in_factor), w.whitened
    for row in range(place_in_factor + 1):
        column[8 * row] = whitened[row] if row < first else 0.0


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
        write_column(w, w.terms[k], first + k)
        shift[first + k] = -w.prior[k] - w.damping
    factorise(w.factor, shift, 0, first + w.n_start, w.factor, w.pivots, w.strip)
    w.factored, w.dual_size = w.size, first + w.n_start


@kernel
def extend_dual(w: Workspace) -> bool:
    """Add the waiting changes to the factor, and return False if a new one would be better."""
    count, first = w.n_waiting - w.n_bordered, padded(w.dual_size)
    if count == 0:
        return True
    if first + count > w.capacity or 4 * padded(count) > first:
        return False
    for k in range(count):
        weight = w.waiting_weights[w.n_bordered + k]
        if 1e5 * w.damping * abs(weight) > w.penalty:  # So faint a ridge would cancel its pivot.
            return False
        write_column(w, w.waiting_terms[w.n_bordered + k], first + k)
        w.shift[first + k] = -w.factor_penalty / weight
    w.dual_size, w.n_bordered = first + count, w.n_waiting
    factorise(w.factor, w.shift, first, w.dual_size, w.factor, w.pivots, w.strip)
    return True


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
    combine_active(w, out, w.samples)
    whiten(w, w.factor_curvature, w.samples, v)
    clear(v + first, padded(w.dual_size) - first)
    for k in range(w.n_start):
        v[first + k] = right[k]
    solve(w.factor, w.pivots, w.dual_size, v, w.strip)
    colour(w, w.factor_curvature, v, w.samples)
    correlate_terms(w, w.terms, size, w.samples, values)
    for k in range(0, size, 8):
        store(out, k, load(out, k) - load(values, k) * load(w.product, k))
    for k in range(w.n_start):
        out[k] = -v[first + k]
