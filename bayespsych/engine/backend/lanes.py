"""Sixteen float32 lanes as one numba value.

LLVM does not vectorise a short loop of unknown length well, so the block-table kernel states its vector
operations outright. LLVM maps them onto whatever the processor has (AVX-512, AVX2, NEON).
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 16
VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
INDICES = ir.VectorType(ir.IntType(32), WIDTH)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


LANES = Lanes()
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The lanes at a flat offset of a contiguous float32 array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return LANES(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.none(array, types.intp, LANES), generate


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One value in every lane."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        first = builder.insert_element(VECTOR(ir.Undefined), args[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, INDICES([0] * WIDTH))

    return LANES(types.float32), generate


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        value = args[0]
        for half in (8, 4, 2, 1):
            upper = INDICES([lane % half + half for lane in range(WIDTH)])
            value = builder.fadd(value, builder.shuffle_vector(value, value, upper))
        return builder.extract_element(value, cgutils.int32_t(0))

    return types.float32(LANES), generate


def _lanewise(operation: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return LANES(LANES, LANES), lambda _context, builder, _signature, args: operation(builder, *args)

    return apply


add = _lanewise(lambda builder, x, y: builder.fadd(x, y))
times = _lanewise(lambda builder, x, y: builder.fmul(x, y))
larger = _lanewise(lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y))
