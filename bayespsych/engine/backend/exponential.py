"""The exponential of sixteen float32 lanes, for which LLVM would call the C library sixteen times."""

import math
from typing import Any

from numba.extending import intrinsic

from bayespsych.engine.backend.lanes import INDICES, LANES, VECTOR, WIDTH


@intrinsic
def exponential(_: Any, lanes: Any) -> Any:
    """Good to the last digit or so, for arguments between -87 and 0."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        def fused(x: Any, y: Any, z: Any) -> Any:
            return builder.fadd(builder.fmul(x, y, flags=["contract"]), z, flags=["contract"])

        def each(value: float) -> Any:
            return VECTOR([value] * WIDTH)

        # x = k log(2) + r. The bits of 2^k are k + 127, shifted, and a series gives exp(r).
        biased = builder.fptosi(fused(args[0], each(1 / math.log(2)), each(127.5)), INDICES)
        k = builder.fsub(builder.sitofp(biased, VECTOR), each(127))
        r, series = fused(k, each(-math.log(2)), args[0]), each(1 / 720)
        for power in reversed(range(6)):
            series = fused(series, r, each(1 / math.factorial(power)))
        return builder.fmul(series, builder.bitcast(builder.shl(biased, INDICES([23] * WIDTH)), VECTOR))

    return LANES(LANES), generate
