"""The Newton system over the active terms, X'HX + ridge, for when they are few."""

from immucast.solver.kernels.compiler import kernel
from immucast.solver.kernels.families import bend, lay_out
from immucast.solver.kernels.ldl import factorise, place
from immucast.solver.kernels.products import class_of_term, clear, correlate
from immucast.solver.kernels.simd import (
    load,
    load_tile,
    row_sums,
    store,
    zero_tile,
)
from immucast.solver.kernels.workspace import COVARIANCE, Workspace

SAMPLES_AT_ONCE = 384  # So much of 8 columns stays in the first-level cache.


@kernel
def extend_gram(w: Workspace) -> None:
    """Add the columns of X'HX that are missing, with H as it was for the others."""
    gram, terms, values, stride = w.gram, w.terms, w.values, w.stride
    length = w.classes * stride
    column = w.gram_size
    while column < w.size:
        first = column & -8
        end = min(first + 8, w.size)
        if end - column < 3 or w.family == COVARIANCE:
            lay_out(w, terms[column], w.samples)
            bend(w, w.factor_curvature, w.samples)
            correlate(w, w.columns, terms, column + 1, w.samples, values)
            target = gram + place(0, column)
            for row in range(column + 1):
                target[8 * row] = values[row]
            column += 1
            continue
        for k in range(8):
            lay_out(w, terms[first + k], w.strip + k * length)
            bend(w, w.factor_curvature, w.strip + k * length)
        panel = gram + place(0, first)
        clear(panel, 8 * end)
        for start in range(0, stride, SAMPLES_AT_ONCE):
            stop, row = min(start + SAMPLES_AT_ONCE, stride), 0
            while row < end:
                # Two terms of one class share the loads of the bent columns.
                label = class_of_term(w, terms[row])
                other = row + (row + 1 < end and class_of_term(w, terms[row + 1]) == label)
                columns = w.columns + -label * w.width * stride
                one, two = columns + terms[row] * stride, columns + terms[other] * stride
                bent, sums, other_sums = w.strip + label * stride, zero_tile(), zero_tile()
                for i in range(start, stop, 8):
                    tile = load_tile(bent + i, length)
                    sums += tile * load(one, i)
                    other_sums += tile * load(two, i)
                before, other_before = load(panel, 8 * row), load(panel, 8 * other)
                store(panel, 8 * row, before + row_sums(sums))
                store(panel, 8 * other, other_before + row_sums(other_sums))
                row = other + 1
        column = end
    w.gram_size = w.size


@kernel
def factorise_primal(w: Workspace) -> None:
    """Extend the factor to every active term, at the lambda and curvature that it began with."""
    extend_gram(w)
    for k in range(w.factored & -8, w.size, 8):
        store(w.shift, k, w.factor_penalty * load(w.ridge, k) + w.damping)
    for k in range(w.n_start):
        w.shift[k] = w.prior[k] + w.damping
    factorise(w.gram, w.shift, w.factored, w.size, w.factor, w.pivots, w.strip)
    w.factored = w.size


@kernel
def move_last_column(w: Workspace, index: int) -> None:
    """Keep the Gram matrix in step when the last term takes the place of another."""
    gram, last = w.gram, w.size - 1
    if w.gram_size <= last:
        w.gram_size = min(w.gram_size, index)
        return
    source, target = gram + place(0, last), gram + place(0, index)
    for row in range(index):
        target[8 * row] = source[8 * row]
    for column in range(index + 1, last):
        gram[place(index, column)] = source[8 * column]
    target[8 * index] = source[8 * last]
    w.gram_size = last
