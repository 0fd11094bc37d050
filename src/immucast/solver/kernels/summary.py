"""What a preparation learns of each column, from one sort of 8 columns at a time.

A sorting network compares the same rows whatever they hold, so each comparison serves a whole
vector of columns. `prepare/steps/summary.py` names the results.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from immucast.arrays import Floats
from immucast.solver.kernels.compiler import Layout, entry_point, kernel, source_version, struct_at
from immucast.solver.kernels.products import padded
from immucast.solver.kernels.simd import (
    Pointer,
    Vector,
    lane,
    larger,
    largest,
    load,
    load_few,
    load_tile,
    magnitude,
    merge_columns,
    root,
    smaller,
    sort_columns,
    splat,
    store,
    store_tile,
    where,
)
from immucast.solver.kernels.workspace import Reals

GAP = math.inf  # It stands for any value that is not finite, and sorts last.
STATISTICS = 14
DESCRIBE, SCALE = 0, 1


class Table:
    task: int
    n: int
    p: int
    values: Reals
    clip: float
    tail: float
    stride: int
    results: Reals  # (STATISTICS, stride)
    strip: Reals  # (n, 8): the current columns.
    complete: int  # Whether they have no gap.
    picked: Reals
    rules: Reals  # (5, stride): the lower limit, upper limit, fill, centre and scale.
    scaled: Reals


LAYOUT = Layout(Table)
table_at = struct_at(LAYOUT)


@kernel
def sort(strip: Pointer, rows: int) -> None:
    """Batcher's merge exchange (Knuth's algorithm 5.2.2M), on sorted tiles in the place of rows."""
    n = rows // 8
    for i in range(n):
        store_tile(strip + 64 * i, 8, sort_columns(load_tile(strip + 64 * i, 8)))
    top = 1
    while 2 * top < n:
        top *= 2
    bit = top
    while bit:
        span, side, distance = 2 * top, 0, bit
        while distance:
            i = side
            while i + distance < n:
                first, second = strip + 64 * i, strip + 64 * (i + distance)
                low, high = merge_columns(load_tile(first, 8), load_tile(second, 8))
                store_tile(first, 8, low)
                store_tile(second, 8, high)
                i = (((i | bit) + 1) & ~bit) | side  # The next one that has `bit` as `side` has.
            span //= 2
            side, distance = bit, span - bit
        bit //= 2


@kernel
def ranked(t: Table, count: Vector, share: float, rounding: float) -> Vector:
    """Return a quantile's neighbour below (`rounding` 0) or above (1), or a mix (-1) as in R."""
    for column in range(8):
        place = share * max(lane(count, column) - 1, 0.0)
        row = int(place)
        below, above = load(t.strip, 8 * row), load(t.strip, 8 * (row + (place > row)))
        value = below + (place - row) * (above - below)
        if rounding >= 0:
            value = above if rounding else below
        if t.complete:
            return value
        t.picked[column] = lane(value, column)
    return where(count > 0.0, load(t.picked, 0), math.nan)


@kernel
def describe(t: Table, first: int) -> None:
    strip, n, out, stride = t.strip, t.n, t.results + first, t.stride
    values, p = t.values + first, t.p
    count = infinite = positive = negative = splat(0.0)
    least_positive = splat(GAP)
    for i in range(n):
        value = load_few(values, i * p, p - first)
        finite = magnitude(value) < GAP
        count += where(finite, 1.0, 0.0)
        infinite += where(magnitude(value) > 0.0, where(finite, 0.0, 1.0), 0.0)
        value = where(finite, value, GAP)
        store(strip, 8 * i, value)
        positive += where(value > 0.0, 1.0, 0.0)
        negative += where(value < 0.0, 1.0, 0.0)
        least_positive = smaller(least_positive, where(value > 0.0, value, GAP))
    for i in range(n, padded(n)):
        store(strip, 8 * i, GAP)
    sort(strip, padded(n))

    t.complete = largest(n - count) == 0
    minimum, maximum = ranked(t, count, 0.0, 0.0), ranked(t, count, 1.0, 0.0)
    median = ranked(t, count, 0.5, -1.0)
    lower, upper = splat(-GAP), splat(GAP)
    if t.clip:
        # Where all values between the limits are equal, clipping would erase a rare 1 among 0s.
        varied = ranked(t, count, t.clip, 1.0) < ranked(t, count, 1 - t.clip, 0.0)
        lower = where(varied, ranked(t, count, t.clip, -1.0), minimum)
        upper = where(varied, ranked(t, count, 1 - t.clip, -1.0), maximum)
    store(out, 0, count)
    store(out, stride, infinite)
    store(out, 2 * stride, positive - (n - count))
    store(out, 3 * stride, negative)
    store(out, 4 * stride, where(least_positive < GAP, least_positive, 1.0))
    store(out, 5 * stride, minimum)
    store(out, 6 * stride, ranked(t, count, t.tail, -1.0))
    store(out, 7 * stride, median)
    store(out, 8 * stride, ranked(t, count, 1 - t.tail, -1.0))
    store(out, 9 * stride, maximum)
    store(out, 10 * stride, lower)
    store(out, 11 * stride, upper)

    centre = squares = splat(0.0)
    for i in range(0, 8 * n, 8):
        value = load(strip, i)
        value = where(value < GAP, smaller(larger(value, lower), upper), median)
        store(strip, i, value)
        centre += value
    centre = centre / n
    for i in range(0, 8 * n, 8):
        deviation = load(strip, i) - centre
        squares += deviation * deviation
    store(out, 12 * stride, centre)
    store(out, 13 * stride, where(minimum < maximum, root(squares / n), 0.0 * centre))


@kernel
def scale(t: Table) -> None:
    """Each row's last vector runs into the next row, which is written after it."""
    values, rules, scaled, p = t.values, t.rules, t.scaled, t.p
    for i in range(t.n):
        for j in range(0, p, 8):
            value = larger(load_few(values, i * p + j, p - j), load(rules, j))
            value = smaller(load(rules, t.stride + j), value)
            value = where(magnitude(value) > -1.0, value, load(rules, 2 * t.stride + j))
            value = (value - load(rules, 3 * t.stride + j)) / load(rules, 4 * t.stride + j)
            store(scaled, i * p + j, value)


def _entry_point() -> Any:
    version = source_version()

    def run(location: int) -> int:
        t = table_at(location)
        if t.task == SCALE:
            scale(t)
        else:
            for first in range(0, t.p, 8):
                describe(t, first)
        return version  # The closure over it puts it into the key of numba's cache.

    return entry_point(run)


run = _entry_point()


def summarise(values: Floats, clip: float, tail: float) -> Floats:
    """Return STATISTICS × columns, for values with at least one row."""
    n, p = values.shape
    results = np.empty((STATISTICS, padded(p)))
    given = {"task": DESCRIBE, "clip": clip, "tail": tail, "results": results}
    _run_on(values, given, strip=8 * padded(n), picked=8)
    return results[:, :p]


def standardised(values: Floats, *rules: Floats) -> Floats:
    """Do as `Scaling.standardise`, to the last bit, in one pass and not in five."""
    p = values.shape[1]
    scaled, table = np.empty(values.size + 8), np.ones((len(rules), padded(p)))
    table[:, :p] = rules
    _run_on(values, {"task": SCALE, "rules": table, "scaled": scaled})
    return scaled[:-8].reshape(values.shape)


def _run_on(values: Floats, given: dict[str, Any], **scratch: int) -> None:
    (n, p), values = values.shape, np.ascontiguousarray(values, np.float64)
    table = {"n": n, "p": p, "stride": padded(p), "values": values}
    _memory, location = LAYOUT.pack(table | given, scratch)
    run(location)
