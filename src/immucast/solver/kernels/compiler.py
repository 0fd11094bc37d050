"""How kernels are compiled, cached and handed their memory."""

import ctypes
import hashlib
import struct
from collections.abc import Callable
from functools import cache
from inspect import get_annotations
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit, types
from numba.core import cgutils
from numba.core.compiler import Flags, compile_extra
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

from immucast.arrays import Floats
from immucast.solver.kernels.simd import VECTOR, PointerType

Function = TypeVar("Function", bound=Callable[..., Any])
RESULTS = {None: types.none, int: types.int64, float: types.float64, bool: types.boolean}


def kernel(function: Function) -> Function:
    """Let other kernels call a function, by compiling it into the same library as they are.

    With `njit` each would have its own library, and LLVM would optimise it again for every caller
    above it. That makes the first run wait nearly three times as long.
    """
    result = RESULTS.get(get_annotations(function, eval_str=True)["return"], VECTOR)
    flags: Any = Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    flags.error_model = "numpy"

    @cache
    def add_to(library: Any, kinds: tuple[Any, ...]) -> Any:
        contexts = cpu_target.typing_context, cpu_target.target_context
        description = compile_extra(*contexts, function, kinds, result, flags, {}, library).fndesc
        library.get_function(description.mangled_name).linkage = "linkonce_odr"  # Gone if inlined.
        return description

    def typer(context: Any, *arguments: Any) -> Any:
        kinds = tuple(types.unliteral(argument) for argument in arguments)

        def lower(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            description = add_to(context.active_code_library, kinds)
            values = cgutils.unpack_tuple(builder, packed[0])
            return context.call_internal(builder, description, result(*kinds), values)

        return result(types.StarArgTuple.from_types(kinds)), lower

    return cast(Function, intrinsic(typer))


def entry_point(function: Callable[[int], int]) -> Any:
    """Compile a function of a struct's address for Python to call, at its first call."""
    try:
        return njit(nogil=True, cache=True)(function)
    except RuntimeError:  # No folder can be written, not even the user's cache.
        return njit(nogil=True)(function)


def aligned_zeros(*shape: int, make: Callable[[int], Floats] = np.zeros) -> Floats:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    size = shape[0] * shape[1] if len(shape) == 2 else shape[0]
    memory = make(size + 8)
    start = -address(memory) % 64 // 8
    return memory[start : start + size].reshape(shape)


def address(array: np.ndarray) -> int:
    """Locate a C-ordered array."""
    if not array.size:
        return 0
    try:  # This takes a third of the time, but only for a writable array.
        return ctypes.addressof(ctypes.c_char.from_buffer(cast(Any, array)))
    except TypeError:
        return array.ctypes.data


class _Struct(types.Record):
    """A record that may hold pointers, which have no NumPy dtype."""

    @property
    def dtype(self) -> np.dtype:
        return np.dtype((np.void, self.size))


register_model(_Struct)(models.RecordModel)


class Layout:
    """A C struct with the fields that a class annotates, which kernels take by reference."""

    def __init__(self, fields: type) -> None:
        kinds = {
            "int": types.int64,
            "float": types.float64,
            "Reals": PointerType(types.float64),
            "Singles": PointerType(types.float32),
            "Integers": PointerType(types.int64),
        }
        notes = fields.__annotations__
        members: list[Any] = [
            (name, {"type": kinds[note], "offset": 8 * place})
            for place, (name, note) in enumerate(notes.items())
        ]
        self.record = _Struct(members, 8 * len(notes), aligned=True)
        self._blank = dict.fromkeys(notes, 0)
        self._struct = struct.Struct("".join("d" if n == "float" else "q" for n in notes.values()))

    def pack(self, values: dict[str, Any], scratch: dict[str, int]) -> tuple[Floats, int]:
        """Return memory that holds the struct and zeroed `scratch` arrays, and its address.

        The caller keeps the memory and the arrays among `values` alive while a kernel runs.
        """
        fields = self._blank.copy()
        for name, value in values.items():
            fields[name] = address(value) if isinstance(value, np.ndarray) else value
        memory = aligned_zeros(len(fields) + sum(scratch.values()) + 16 * len(scratch) + 8)
        start = address(memory)
        place = start + 64 * (len(fields) // 8 + 1)
        for name, size in scratch.items():
            fields[name] = place
            place += 64 * (size // 8 + 2)  # Kernels may touch one vector past the end.
        self._struct.pack_into(memory.data, 0, *fields.values())
        return memory, start


def source_version() -> int:
    """Digest every kernel file. numba itself notices changes to a cached function's file alone."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return int(hashlib.sha256(sources).hexdigest()[:15], 16)


def struct_at(layout: Layout) -> Any:
    """Return a function with which a kernel turns an address into the struct."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(layout.record))

    return intrinsic(lambda context, location: (layout.record(types.int64), lower))
