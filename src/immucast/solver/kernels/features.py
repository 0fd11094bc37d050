"""Turn the caller's columns into the kernels' rows of unit length."""

import math

from immucast.solver.kernels.active import NEVER
from immucast.solver.kernels.compiler import kernel
from immucast.solver.kernels.products import add_multiple, dot
from immucast.solver.kernels.simd import Pointer, gather_tile, load, store, store_tile, transpose
from immucast.solver.kernels.workspace import Workspace


@kernel
def turn(X: Pointer, p: int, first: int, rows: Pointer, stride: int, out: Pointer) -> None:
    """Copy up to 8 of the p columns of X, from `first` on, into rows."""
    if first + 8 <= p:
        for i in range(0, stride, 8):
            store_tile(out + i, stride, transpose(gather_tile(X + first, p, rows + i)))
        return
    for j in range(p - first):
        for i in range(stride):
            out[j * stride + i] = X[rows[i] * p + first + j]


@kernel
def standardise(w: Workspace) -> int:
    """Take the unpenalised columns out of each feature and give it unit length.

    Rows are first multiplied by `weights`; the amounts taken out go into `coefficients`.
    A feature of which only rounding error is left becomes zero. Return -1, or the first feature
    that is not finite.
    """
    stride, new_stride, n_free, p = w.stride, w.new_stride, w.n_free, w.n_features
    for j in range(p):
        feature = w.columns + (1 + n_free + j) * stride
        new = w.new_columns + (1 + n_free + j) * new_stride
        if j % 8 == 0:
            turn(w.X, p, j, w.rows, stride, feature)
            turn(w.X_new, p, j, w.new_rows, new_stride, new)
        for i in range(0, stride, 8):
            store(feature, i, load(feature, i) * load(w.weights, i))
        before = dot(feature, feature, stride)
        if not before < NEVER:
            return j
        for f in range(n_free):
            loading = dot(feature, w.columns + (1 + f) * stride, stride)
            w.coefficients[j * n_free + f] = loading
            add_multiple(-loading, w.columns + (1 + f) * stride, feature, stride)
            add_multiple(-loading, w.new_columns + (1 + f) * new_stride, new, new_stride)
        after = dot(feature, feature, stride)
        unit = 1.0 / math.sqrt(after) if after > 1e-26 * before else 0.0
        w.units[1 + n_free + j] = unit
        for i in range(0, stride, 8):
            store(feature, i, load(feature, i) * unit)
        for i in range(0, new_stride, 8):
            store(new, i, load(new, i) * unit)
    return -1
