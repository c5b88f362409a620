"""SciPy's BLAS and LAPACK for kernels. numba's own wrappers take about a second each to compile."""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from bayespsych.engine.backend.compile_cache import njit

# For a function that only kernels call. It is cached as part of them.
helper = njit(
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    fastmath={"reassoc", "contract", "nsz", "arcp"},
    error_model="numpy",
)
PLAIN, TRANSPOSED, LOWER = np.frombuffer(b"NTL", np.uint8)


def _routine(library: str, name: str) -> Any:
    """A function of a tuple of a Fortran routine's arguments, which returns the last as the routine left it."""
    symbol = f"bayespsych_{name}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    @intrinsic
    def call(_: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            pointers = []
            for kind, value in zip(arguments, cgutils.unpack_tuple(builder, args[0]), strict=True):
                if isinstance(kind, types.Array):
                    pointers.append(context.make_array(kind)(context, builder, value).data)
                else:
                    narrow = builder.trunc(value, cgutils.int32_t) if value.type == ir.IntType(64) else value
                    pointers.append(cgutils.alloca_once_value(builder, narrow))
            kind = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
            builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), pointers)
            return builder.load(pointers[-1])

        return types.int32(arguments), generate

    return call


_gemm, _potrf, _potri = _routine("blas", "dgemm"), _routine("lapack", "dpotrf"), _routine("lapack", "dpotri")


@helper
def multiply(out: np.ndarray, x: np.ndarray, y: np.ndarray, how: np.uint8) -> None:
    """Set `out` to ``x @ y``, or to ``x.T @ y`` if `how` is TRANSPOSED. All three are C-contiguous matrices."""
    rows, columns = out.shape
    # Fortran sees each matrix transposed.
    _gemm((PLAIN, how, columns, rows, y.shape[0], 1.0, y, columns, x, x.shape[1], 0.0, out, columns))


@helper
def invert(matrix: np.ndarray) -> float:
    """Invert a positive definite matrix in place, from its upper triangle. Gives its log determinant, or NaN."""
    n, log_det = matrix.shape[0], 0.0
    if _potrf((LOWER, n, matrix, n, 0)):
        return np.nan
    for i in range(n):
        log_det += 2 * np.log(matrix[i, i])
    _potri((LOWER, n, matrix, n, 0))
    for i in range(n):
        for j in range(i):
            matrix[i, j] = matrix[j, i]
    return log_det
