"""Products of vectors with chosen rows of a matrix."""

from numba.extending import register_jitable

from immucast.solver.kernels.compiler import kernel
from immucast.solver.kernels.simd import (
    Pointer,
    add_rows,
    gather_tile,
    load,
    row_starts,
    row_sums,
    spread,
    store,
    zero_tile,
)
from immucast.solver.kernels.workspace import COVARIANCE, Workspace


@register_jitable  # Python calls it too.
def padded(count: int) -> int:
    return (count + 7) & -8


@kernel
def clear(target: Pointer, count: int) -> None:
    for i in range(padded(count)):
        target[i] = 0.0


@kernel
def copy(source: Pointer, target: Pointer, count: int) -> None:
    for i in range(padded(count)):
        target[i] = source[i]


@kernel
def add_multiple(factor: float, source: Pointer, target: Pointer, count: int) -> None:
    for i in range(padded(count)):
        target[i] += factor * source[i]


@register_jitable(fastmath={"reassoc", "contract"})  # The sum may be taken in any order.
def dot(first: Pointer, second: Pointer, count: int) -> float:
    total = 0.0
    for i in range(padded(count)):
        total += first[i] * second[i]
    return total


@kernel
def dot_rows(
    matrix: Pointer, stride: int, rows: Pointer, count: int, vector: Pointer, out: Pointer
) -> None:
    """Set out[k] = matrix[rows[k]] . vector."""
    for k in range(0, count, 8):
        sums, starts = zero_tile(), row_starts(rows + k, stride)
        for i in range(0, stride, 8):
            sums += gather_tile(matrix + i, starts) * load(vector, i)
        store(out, k, row_sums(sums))


@kernel
def sum_rows(
    matrix: Pointer, stride: int, rows: Pointer, count: int, weights: Pointer, out: Pointer
) -> None:
    """Set out to the sum of weights[k] * matrix[rows[k]]. Weights past `count` must be 0."""
    clear(out, stride)
    for k in range(0, count, 8):
        factors, starts = spread(weights + k), row_starts(rows + k, stride)
        for i in range(0, stride, 8):
            store(out, i, add_rows(load(out, i), gather_tile(matrix + i, starts) * factors))


@kernel
def class_of_term(w: Workspace, term: int) -> int:
    return int((term + 0.5) * w.per_width) if w.classes > 1 else 0  # Faster than a division.


@kernel
def row_of_term(w: Workspace, term: int) -> int:
    return term - class_of_term(w, term) * w.width


@kernel
def combine(
    w: Workspace,
    matrix: Pointer,
    stride: int,
    terms: Pointer,
    count: int,
    weights: Pointer,
    out: Pointer,
) -> None:
    """Set out, which has a row for each class, to X times the weights of some terms."""
    if w.classes == 1:
        sum_rows(matrix, stride, terms, count, weights, out)
        return
    clear(out, w.classes * stride)
    for k in range(count):
        row, weight = matrix + row_of_term(w, terms[k]) * stride, weights[k]
        target = out + class_of_term(w, terms[k]) * stride
        for i in range(0, stride, 8):
            store(target, i, load(target, i) + weight * load(row, i))


@kernel
def combine_active(w: Workspace, weights: Pointer, out: Pointer) -> None:
    """Combine the active terms, as precisely as the tolerance needs."""
    if w.tolerance < w.rough_from:
        combine(w, w.columns, w.stride, w.terms, w.size, weights, out)
    else:
        combine(w, w.rough, w.stride, w.terms, w.size, weights, out)


@kernel
def correlate_terms(
    w: Workspace, terms: Pointer, count: int, vector: Pointer, out: Pointer
) -> None:
    """Correlate some terms, as precisely as the tolerance needs."""
    if w.tolerance < w.rough_from:
        correlate(w, w.columns, terms, count, vector, out)
    else:
        correlate(w, w.rough, terms, count, vector, out)


@kernel
def correlate(
    w: Workspace, matrix: Pointer, terms: Pointer, count: int, vector: Pointer, out: Pointer
) -> None:
    """Set out to X' times a vector that has a row for each class, for some terms."""
    if w.family == COVARIANCE:
        for k in range(count):
            out[k] = vector[terms[k]]
    elif w.classes == 1:
        dot_rows(matrix, w.stride, terms, count, vector, out)
    else:
        rows, labels, stride = w.class_rows, w.class_labels, w.stride
        for k in range(padded(count)):
            rows[k], labels[k] = row_of_term(w, terms[k]), class_of_term(w, terms[k])
        for k in range(0, count, 8):
            sums = zero_tile()
            for i in range(0, stride, 8):
                features = gather_tile(matrix + i, row_starts(rows + k, stride))
                sums += features * gather_tile(vector + i, row_starts(labels + k, stride))
            store(out, k, row_sums(sums))
    if w.family == COVARIANCE or w.classes > 1:
        store(out, count, 0.0)
