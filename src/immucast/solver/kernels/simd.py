"""Pointers and explicit vectors for numba, whose own vectoriser does poorly on short loops.

A vector is 8 doubles and a tile is 8 vectors. Arithmetic broadcasts a number to a vector and a
vector to each row of a tile, and loading widens single precision. All of it is plain LLVM, which
lowers it for any processor.

Only what beats plain numba loops (with fastmath) uses them. Each part was swapped for such loops
and timed on one training set of eight searches in docs/benchmarks.md (AMD EPYC with AVX-512):

    Plain loops in the place of       Time, geometric mean   At most
    factorisations and Gram matrices  1.61 times             2.03 times
    products with chosen rows         1.14                   1.44
    `list_lanes`, or `exp`            1.03 each              1.07
    all of them                       1.85                   2.21

Copies, sums and dot products of single arrays gained nothing, and are plain loops.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# For annotations: these exist in compiled code alone.
Pointer: TypeAlias = Any
Vector: TypeAlias = Any

_DOUBLE, _INDEX, _LONG = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_DOUBLE, 8)
_TILE = ir.ArrayType(_VECTOR, 8)
_LONGS = ir.VectorType(_LONG, 8)


class PointerType(types.CPointer):
    """An address that can be indexed and added to, without bounds or reference counts."""


class _Register(types.Type):
    def __init__(self, name: str, layout: ir.Type) -> None:
        super().__init__(name)
        self.layout = layout


VECTOR, TILE = _Register("vector", _VECTOR), _Register("tile", _TILE)
MASK = _Register("mask", ir.VectorType(ir.IntType(1), 8))
register_model(PointerType)(models.PointerModel)
register_model(_Register)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.layout))


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, 8), lanes))


def _splat(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    if value.type == _LONG:
        value = builder.sitofp(value, _DOUBLE)
    one = builder.insert_element(_VECTOR(ir.Undefined), value, _INDEX(0))
    return _shuffle(builder, one, one, [0] * 8)


def _rows(builder: Any, value: Any) -> list[Any]:
    if value.type == _TILE:
        return [builder.extract_value(value, row) for row in range(8)]
    return [_splat(builder, value)] * 8


def _call(builder: Any, name: str, value: Any) -> Any:
    kind = ir.FunctionType(value.type, [value.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [value])


def _address(builder: Any, pointer: Any, offset: Any, kind: Any = _VECTOR) -> Any:
    return builder.bitcast(builder.gep(pointer, [offset]), kind.as_pointer())


def _load(builder: Any, pointer: Any, offset: Any) -> Any:
    if pointer.type.pointee == _DOUBLE:
        return builder.load(_address(builder, pointer, offset), align=8)
    singles = _address(builder, pointer, offset, ir.VectorType(ir.FloatType(), 8))
    return builder.fpext(builder.load(singles, align=4), _VECTOR)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = emit(builder, *arguments)
        return cgutils.pack_array(builder, result) if isinstance(result, list) else result

    return lower


def _instruction(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *values)` callable from kernels, without its first argument."""

    def define(emit: Callable[..., Any]) -> Any:
        def typer(context: Any, *arguments: Any) -> Any:
            packed = types.StarArgTuple.from_types([types.unliteral(a) for a in arguments])
            return result(packed), _lowering(
                lambda builder, values: emit(builder, *cgutils.unpack_tuple(builder, values))
            )

        typer.__name__ = emit.__name__
        return intrinsic(typer)

    return define


def _operator(functions: list[Any], emit: Callable[..., Any], result: Any = None) -> None:
    """Define operators on vectors and tiles, from what they do to two vectors."""

    def typer(left, right):  # type: ignore[no-untyped-def]  # numba compares the signature.
        kinds = (left, right)
        return TILE if TILE in kinds else (result or VECTOR) if VECTOR in kinds else None

    def broadcast(builder: Any, left: Any, right: Any) -> Any:
        if _TILE not in (left.type, right.type):
            return emit(builder, _splat(builder, left), _splat(builder, right))
        pairs = zip(_rows(builder, left), _rows(builder, right), strict=True)
        return [emit(builder, a, b) for a, b in pairs]

    for function in functions:
        type_callable(function)(lambda context: typer)
        for kinds in (_Register, _Register), (_Register, types.Number), (types.Number, _Register):
            lower_builtin(function, *kinds)(_lowering(broadcast))


_FUSE = ("contract",)
_operator([operator.add, operator.iadd], lambda b, x, y: b.fadd(x, y, flags=_FUSE))
_operator([operator.sub, operator.isub], lambda b, x, y: b.fsub(x, y, flags=_FUSE))
_operator([operator.mul, operator.imul], lambda b, x, y: b.fmul(x, y, flags=_FUSE))
_operator([operator.truediv], lambda b, x, y: b.fdiv(x, y))
_operator([operator.lt], lambda b, x, y: b.fcmp_ordered("<", x, y), MASK)
_operator([operator.gt], lambda b, x, y: b.fcmp_ordered(">", x, y), MASK)
type_callable(operator.add)(
    lambda context: lambda left, right: left if isinstance(left, PointerType) else None
)
lower_builtin(operator.add, PointerType, types.Integer)(_lowering(lambda b, p, i: b.gep(p, [i])))


@_instruction(VECTOR)
def splat(builder: Any, number: Any) -> Any:
    return _splat(builder, number)


@_instruction(VECTOR)
def lane_numbers(builder: Any) -> Any:
    return _VECTOR([float(lane) for lane in range(8)])


@_instruction(VECTOR)
def load(builder: Any, pointer: Any, offset: Any) -> Any:
    return _load(builder, pointer, offset)


@_instruction(types.void)
def store(builder: Any, pointer: Any, offset: Any, vector: Any) -> Any:
    builder.store(_splat(builder, vector), _address(builder, pointer, offset), align=8)
    return cgutils.voidptr_t(None)


@_instruction(VECTOR)
def where(builder: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return builder.select(mask, _splat(builder, chosen), _splat(builder, otherwise))


def _in_order(builder: Any, first: Any, second: Any) -> list[Any]:
    first, second = _splat(builder, first), _splat(builder, second)
    # Each of these is one instruction.
    low = builder.select(builder.fcmp_ordered("<", first, second), first, second)
    return [low, builder.select(builder.fcmp_ordered("<", second, first), first, second)]


@_instruction(VECTOR)
def smaller(builder: Any, first: Any, second: Any) -> Any:
    """Where either is NaN, return the second."""
    return _in_order(builder, first, second)[0]


@_instruction(VECTOR)
def larger(builder: Any, first: Any, second: Any) -> Any:
    """Where either is NaN, return the first."""
    return _in_order(builder, second, first)[1]


@_instruction(VECTOR)
def root(builder: Any, vector: Any) -> Any:
    return _call(builder, "llvm.sqrt.v8f64", vector)


@_instruction(VECTOR)
def magnitude(builder: Any, vector: Any) -> Any:
    return _call(builder, "llvm.fabs.v8f64", vector)


@_instruction(VECTOR)
def shift_to_exponent(builder: Any, vector: Any) -> Any:
    """Return the doubles whose exponent field is the low bits of each lane."""
    return builder.bitcast(builder.shl(builder.bitcast(vector, _LONGS), _LONGS([52] * 8)), _VECTOR)


@_instruction(types.float64)
def lane(builder: Any, vector: Any, index: Any) -> Any:
    return builder.extract_element(vector, index)


@_instruction(types.float64)
def total(builder: Any, vector: Any) -> Any:
    for width in 4, 2, 1:
        swapped = _shuffle(builder, vector, vector, [i ^ width for i in range(8)])
        vector = builder.fadd(vector, swapped)
    return builder.extract_element(vector, _INDEX(0))


@_instruction(types.float64)
def largest(builder: Any, vector: Any) -> Any:
    for width in 4, 2, 1:
        swapped = _shuffle(builder, vector, vector, [i ^ width for i in range(8)])
        vector = builder.select(builder.fcmp_ordered("<", vector, swapped), swapped, vector)
    return builder.extract_element(vector, _INDEX(0))


_SET_BITS = bytearray(
    lane for bits in range(256) for lane in sorted(range(8), key=lambda i: not bits >> i & 1)
)


@_instruction(types.int64)
def list_lanes(builder: Any, pointer: Any, first: Any, mask: Any) -> Any:
    """Write `first` + the number of each true lane, and count them. It writes 8 integers."""
    bits = builder.zext(builder.bitcast(mask, ir.IntType(8)), _LONG)
    table = builder.module.globals.get("set_bits") or cgutils.global_constant(
        builder.module, "set_bits", cgutils.make_bytearray(_SET_BITS)
    )
    table = builder.bitcast(table, _LONG.as_pointer())
    place = _address(builder, table, bits, ir.VectorType(ir.IntType(8), 8))
    lanes = builder.zext(builder.load(place, align=1), _LONGS)
    firsts = builder.insert_element(_LONGS(ir.Undefined), first, _INDEX(0))
    listed = builder.add(lanes, _shuffle(builder, firsts, firsts, [0] * 8))
    builder.store(listed, _address(builder, pointer, _LONG(0), _LONGS), align=8)
    return builder.ctpop(bits)


@_instruction(VECTOR)
def load_few(builder: Any, pointer: Any, offset: Any, count: Any) -> Any:
    """Load at most `count` doubles, and zeros in the other lanes, whose memory is not touched."""
    wanted = builder.fcmp_ordered("<", _VECTOR([*map(float, range(8))]), _splat(builder, count))
    arguments = [_address(builder, pointer, offset), _INDEX(8), wanted, _VECTOR([0.0] * 8)]
    kind = ir.FunctionType(_VECTOR, [one.type for one in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.masked.load.v8f64.p0")
    return builder.call(function, arguments)


@_instruction(TILE)
def zero_tile(builder: Any) -> Any:
    return _rows(builder, _DOUBLE(0.0))


@_instruction(TILE)
def load_tile(builder: Any, pointer: Any, stride: Any) -> Any:
    return [_load(builder, pointer, builder.mul(stride, _LONG(row))) for row in range(8)]


@_instruction(types.void)
def store_tile(builder: Any, pointer: Any, stride: Any, tile: Any) -> Any:
    for row, vector in enumerate(_rows(builder, tile)):
        builder.store(vector, _address(builder, pointer, builder.mul(stride, _LONG(row))), align=8)
    return cgutils.voidptr_t(None)


@_instruction(types.UniTuple(types.int64, 8))
def row_starts(builder: Any, rows: Any, stride: Any) -> Any:
    """Return the offsets of the 8 rows whose numbers `rows` points to."""
    return [builder.mul(stride, builder.load(builder.gep(rows, [_LONG(r)]))) for r in range(8)]


@_instruction(TILE)
def gather_tile(builder: Any, pointer: Any, starts: Any) -> Any:
    return [_load(builder, pointer, start) for start in cgutils.unpack_tuple(builder, starts)]


@_instruction(TILE)
def spread(builder: Any, source: Any) -> Any:
    """Return the tile whose row r repeats element r of a vector, or of a pointer."""
    if source.type == _VECTOR:
        return [_shuffle(builder, source, source, [row] * 8) for row in range(8)]
    return [_splat(builder, builder.load(builder.gep(source, [_LONG(row)]))) for row in range(8)]


@_instruction(VECTOR)
def row_of(builder: Any, tile: Any, index: Any) -> Any:
    chosen, *others = _rows(builder, tile)
    for row, vector in enumerate(others, 1):
        chosen = builder.select(builder.icmp_signed("==", index, _LONG(row)), vector, chosen)
    return chosen


def _interleave(builder: Any, first: Any, second: Any, width: int) -> tuple[Any, Any]:
    """Swap the off-diagonal blocks, `width` lanes wide, of two rows."""
    low = [i + 8 - width if i & width else i for i in range(8)]
    high = [i + width for i in low]
    return _shuffle(builder, first, second, low), _shuffle(builder, first, second, high)


@_instruction(TILE)
def transpose(builder: Any, tile: Any) -> Any:
    rows = _rows(builder, tile)
    for width in 1, 2, 4:
        for r in (r for r in range(8) if not r & width):
            rows[r], rows[r + width] = _interleave(builder, rows[r], rows[r + width], width)
    return rows


@_instruction(VECTOR)
def row_sums(builder: Any, tile: Any) -> Any:
    rows = _rows(builder, tile)
    for width in 1, 2, 4:
        pairs = zip(rows[::2], rows[1::2], strict=True)
        rows = [builder.fadd(*_interleave(builder, a, b, width)) for a, b in pairs]
    return rows[0]


@_instruction(VECTOR)
def column_sums(builder: Any, tile: Any) -> Any:
    rows = _rows(builder, tile)
    while len(rows) > 1:
        rows = [builder.fadd(a, b, flags=_FUSE) for a, b in zip(rows[::2], rows[1::2], strict=True)]
    return rows[0]


@_instruction(VECTOR)
def add_rows(builder: Any, vector: Any, tile: Any) -> Any:
    """Add them one by one, so that a product in each fuses with its addition."""
    return reduce(partial(builder.fadd, flags=_FUSE), _rows(builder, tile), vector)


def _merged(builder: Any, first: list[Any], second: list[Any]) -> list[Any]:
    """Merge two sorted runs of vectors, lane by lane, by Batcher's odd-even network."""
    if len(first) == 1:
        return _in_order(builder, *first, *second)
    even, odd = (_merged(builder, first[k::2], second[k::2]) for k in (0, 1))
    pairs = (_in_order(builder, *pair) for pair in zip(odd[:-1], even[1:], strict=True))
    return [even[0], *(one for pair in pairs for one in pair), odd[-1]]


@_instruction(TILE)
def sort_columns(builder: Any, tile: Any) -> Any:
    runs = [[row] for row in _rows(builder, tile)]
    while len(runs) > 1:
        runs = [_merged(builder, *pair) for pair in zip(runs[::2], runs[1::2], strict=True)]
    return runs[0]


@_instruction(types.UniTuple(TILE, 2))
def merge_columns(builder: Any, first: Any, second: Any) -> Any:
    """Return the lower and the upper half of each column, given two tiles of sorted columns."""
    rows = _merged(builder, _rows(builder, first), _rows(builder, second))
    return [cgutils.pack_array(builder, half) for half in (rows[:8], rows[8:])]
