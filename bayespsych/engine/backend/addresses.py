"""Compiled code that a tape calls by its address: NumPy's and SciPy's inner loops, and our kernels."""

import ctypes
from collections.abc import Sequence
from functools import cache
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from bayespsych.engine.backend.compile_cache import checksum


class _Ufunc(ctypes.Structure):
    """The start of NumPy's ``PyUFuncObject``."""

    _fields_ = (
        ("head", ctypes.c_byte * object.__basicsize__),
        ("counts", ctypes.c_int * 4),
        ("functions", ctypes.POINTER(ctypes.c_void_p)),
        ("data", ctypes.POINTER(ctypes.c_void_p)),
    )


class Loop(NamedTuple):
    function: int
    data: int
    boolean: bool


@cache
def inner_loop(ufunc: Any) -> Loop | None:
    """A ufunc's loop over doubles, if it has one."""
    for result in "d?" if isinstance(ufunc, np.ufunc) and ufunc.nin <= 3 else "":
        if (kind := f"{'d' * ufunc.nin}->{result}") in ufunc.types:
            held, k = _Ufunc.from_address(id(ufunc)), ufunc.types.index(kind)
            return Loop(held.functions[k], (held.data[k] if held.data else 0) or 0, result == "?")
    return None


def kernel_call(kernel: Any, arrays: Sequence[tuple[str, int]]) -> tuple[int, int]:
    """The address of a C function that calls a kernel on arrays of these dtypes and ranks, and the kernel's own.

    The function takes the address of a tape's cells and that of a table. The table has the kernel's address, the cell
    for its value, which its gradients follow, and for each array its first cell, its address if it lies
    elsewhere or else zero, and its shape. Linked into its caller, a kernel would be optimised all over again.
    """
    kinds = " ".join(f"{dtype}:{ndim}" for dtype, ndim in arrays)
    versions = checksum(kernel.__module__) ^ checksum(__name__)
    described = f"{kernel.__module__}:{kernel.__name__} {versions} {kinds}"
    compiled = _compiled(described)
    return _caller(described).address, compiled.library.get_pointer_to_function(
        compiled.fndesc.llvm_func_name
    )


def _compiled(described: str) -> Any:
    name, _, *kinds = described.split()
    arguments = tuple(
        types.Array(numba.from_dtype(np.dtype(dtype)), int(ndim), "C")
        for dtype, ndim in (kind.split(":") for kind in kinds)
    )
    kernel = resolve_name(name)
    kernel.compile(arguments)
    return kernel.overloads[arguments]


@cache
def _caller(described: str) -> Any:
    def call(cells: Any, _slopes: int, table: Any, _unused: int) -> None:
        _call_kernel(cells, table, described)

    pointers = types.CPointer(types.float64), types.int64, types.CPointer(types.int64), types.int64
    return numba.cfunc(types.none(*pointers), cache=True)(call)


@intrinsic(prefer_literal=True)
def _call_kernel(_: Any, cells: Any, table: Any, described: Any) -> Any:
    signature = _compiled(described.literal_value).signature
    returned = signature.return_type
    if any(gradient.layout != "C" for gradient in returned[1:]):
        raise TypeError("A kernel's gradients must be C-contiguous arrays.")

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        entries = (builder.load(builder.gep(args[1], [cgutils.intp_t(k)])) for k in range(10**4))
        kind = context.call_conv.get_function_type(returned, signature.args)
        function, out = (
            builder.inttoptr(next(entries), kind.as_pointer()),
            builder.gep(args[0], [next(entries)]),
        )
        arrays = []
        for array_type in signature.args:
            array = context.make_array(array_type)(context, builder)
            inside = builder.ptrtoint(builder.gep(args[0], [next(entries)]), cgutils.intp_t)
            outside = next(entries)
            address = builder.select(cgutils.is_null(builder, outside), inside, outside)
            shape = [next(entries) for _ in range(array_type.ndim)]
            strides = [cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(array_type.dtype)))]
            for length in shape[:0:-1]:
                strides.insert(0, builder.mul(strides[0], length))
            populate_array(
                array, builder.inttoptr(address, array.data.type), shape, strides, strides[-1], None
            )
            arrays.append(array._getvalue())
        status, result = context.call_conv.call_function(builder, function, returned, signature.args, arrays)
        builder.store(out.type.pointee(np.nan), out)
        with builder.if_then(status.is_ok):
            value, *gradients = cgutils.unpack_tuple(builder, result)
            builder.store(value, out)
            place = builder.gep(out, [cgutils.intp_t(1)])
            for array_type, gradient in zip(returned[1:], gradients, strict=True):
                array = context.make_array(array_type)(context, builder, gradient)
                cgutils.raw_memcpy(builder, place, array.data, array.nitems, 8)
                place = builder.gep(place, [array.nitems])
            context.nrt.decref(builder, returned, result)

    return types.none(cells, table, described), generate
