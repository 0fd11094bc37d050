"""The factorisation U' D U of a symmetric matrix, which can grow and lose rows.

Matrices are upper triangles in panels of 8 columns. A panel is a run of vectors, one for each row
down to the diagonal, so every loop streams through memory and a new panel moves nothing.
U has a unit diagonal, stored as zeros.
"""

from immucast.solver.kernels.compiler import kernel
from immucast.solver.kernels.simd import (
    Pointer,
    column_sums,
    lane,
    lane_numbers,
    load,
    load_tile,
    row_of,
    row_sums,
    spread,
    store,
    store_tile,
    transpose,
    where,
    zero_tile,
)


@kernel
def place(row: int, column: int) -> int:
    panel = column >> 3
    return 32 * panel * (panel + 1) + 8 * row + (column & 7)


@kernel
def factorise(
    matrix: Pointer,
    shift: Pointer,
    first: int,
    size: int,
    factor: Pointer,
    pivots: Pointer,
    strip: Pointer,
) -> None:
    """Factorise matrix + diag(shift), given the factor of its `first` columns.

    `matrix` may be `factor` itself. `strip` holds the current panel of D U.
    """
    lanes = lane_numbers()
    for column in range(first & -8, size, 8):
        source, panel = matrix + place(0, column), factor + place(0, column)
        used = lanes < size - column
        for row in range(0, column + 8, 8):
            left = factor + place(0, row)
            tile = load_tile(source + 8 * row, 8) * where(used, 1.0, 0.0)
            for i in range(row):
                tile -= spread(left + 8 * i) * load(strip, 8 * i)
            if row < column:
                for r in range(8):
                    finished = row_of(tile, r)
                    tile -= spread(left + 8 * (row + r)) * finished
                    store(strip, 8 * (row + r), finished)
                    store(panel, 8 * (row + r), finished * pivots[row + r])
                continue
            added = where(used, load(shift, column), 1.0)
            for r in range(8):
                finished = row_of(tile, r)
                pivot = 1.0 / (lane(finished, r) + lane(added, r))
                unit = where(lanes > r, finished * pivot, 0.0)
                tile -= spread(finished) * unit
                store(panel, 8 * (row + r), unit)
                pivots[row + r] = pivot


@kernel
def solve(factor: Pointer, pivots: Pointer, size: int, x: Pointer, strip: Pointer) -> None:
    """Overwrite x, which is padded with zeros, with the inverse of the matrix times x."""
    for column in range(0, size, 8):
        panel = factor + place(0, column)
        sums = zero_tile()
        for row in range(0, column, 8):
            sums += spread(x + row) * load_tile(panel + 8 * row, 8)
        part = load(x, column) - column_sums(sums)
        for r in range(7):
            part -= lane(part, r) * load(panel, 8 * (column + r))
        store(x, column, part)
    last = (size - 1) & -8
    for row in range(last, -8, -8):
        store_tile(strip, 8, transpose(load_tile(factor + place(row, row), 8)))
        sums = zero_tile()
        for column in range(last, row, -8):
            sums += load_tile(factor + place(row, column), 8) * load(x, column)
        part = load(x, row) * load(pivots, row) - row_sums(sums)
        for r in range(7):
            part -= lane(part, 7 - r) * load(strip, 8 * (7 - r))
        store(x, row, part)


@kernel
def strike_out(factor: Pointer, pivots: Pointer, size: int, index: int, strip: Pointer) -> None:
    """Uncouple one row and column from the rest, by a rank-one update of those after it."""
    for row in range(index):
        factor[place(row, index)] = 0.0
    weight = 1.0 / pivots[index]
    for column in range(index & -8, size, 8):
        panel = factor + place(0, column)
        carried = load(panel, 8 * index)
        store(panel, 8 * index, 0.0)
        for row in range(index + 1, column + 8):
            if row >= column:
                entry = lane(carried, row - column)
                pivot = 1.0 / (1.0 / pivots[row] + weight * entry * entry)
                strip[2 * row], strip[2 * row + 1] = entry, weight * entry * pivot
                weight *= pivot / pivots[row]
                pivots[row] = pivot
                carried = where(lane_numbers() > row - column, carried, 0.0)
            old = load(panel, 8 * row)
            carried -= strip[2 * row] * old
            store(panel, 8 * row, old + strip[2 * row + 1] * carried)
