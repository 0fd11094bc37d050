"""Turn the caller's columns into the kernels' rows of unit length, 8 columns at a time."""

from immucast.solver.kernels.active import NEVER
from immucast.solver.kernels.compiler import kernel
from immucast.solver.kernels.simd import (
    Pointer,
    Vector,
    lane,
    load,
    load_few,
    load_tile,
    root,
    splat,
    store,
    store_tile,
    total,
    transpose,
    where,
)
from immucast.solver.kernels.workspace import Workspace


@kernel
def take_out(strip: Pointer, count: int, basis: Pointer, loadings: Vector) -> None:
    for i in range(count):
        store(strip, 8 * i, load(strip, 8 * i) - loadings * basis[i])


@kernel
def write_rows(strip: Pointer, stride: int, units: Vector, out: Pointer) -> None:
    for i in range(0, stride, 8):
        store_tile(out + i, stride, transpose(load_tile(strip + 8 * i, 8) * units))


@kernel
def standardise(w: Workspace) -> int:
    """Take the unpenalised columns out of each feature and give it unit length.

    Rows are first multiplied by `weights`; the amounts taken out go into `coefficients`.
    A feature of which only rounding error is left becomes zero. Return -1, or the first feature
    that is not finite. The arrays that are written need room for 8 more features.
    """
    n, n_new, n_free, p = w.n, w.n_new, w.n_free, w.n_features
    strip, new_strip, rows, weights = w.strip, w.strip + 8 * w.stride, w.rows, w.weights
    for first in range(0, p, 8):
        X, X_new = w.X + first, w.X_new + first
        before = after = splat(0.0)
        for i in range(n):
            value = load_few(X, rows[i] * p, p - first) * weights[i]
            store(strip, 8 * i, value)
            before += value * value
        if not total(before * 0.0) < NEVER:
            for j in range(8):
                if not lane(before, j) < NEVER:
                    return first + j
        for i in range(n_new):
            store(new_strip, 8 * i, load_few(X_new, i * p, p - first))
        for f in range(n_free):
            basis, loadings = w.columns + (1 + f) * w.stride, splat(0.0)
            for i in range(n):
                loadings += load(strip, 8 * i) * basis[i]
            store(w.coefficients, f * w.width + first, loadings)
            take_out(strip, n, basis, loadings)
            take_out(new_strip, n_new, w.new_columns + (1 + f) * w.new_stride, loadings)
        for i in range(n):
            after += load(strip, 8 * i) * load(strip, 8 * i)
        units, row = where(after > 1e-26 * before, 1.0 / root(after), 0.0), 1 + n_free + first
        store(w.units, row, units)
        write_rows(strip, w.stride, units, w.columns + row * w.stride)
        write_rows(new_strip, w.new_stride, units, w.new_columns + row * w.new_stride)
    return -1
