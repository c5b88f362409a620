"""The one compiled loop that runs every model's tape. Nothing in it depends on the model.

A tape is a table of steps over numbered cells. A step is a row ``(kind, count, out, ...)``, and names each operand
by its first cell and a stride of 0 or 1. Constants lie below cell 0. The derivative of the tape's result in a cell
lies a fixed distance above that cell.
"""

from enum import IntEnum
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from bayespsych.engine.backend.compile_cache import njit
from bayespsych.engine.backend.self_contained import SelfContained

WIDTH = 12
SUMS = {"reassoc", "contract"}
# Cells are reached by address alone, so numba would free an array of them too soon.
_allocate = types.ExternalFunction("PyMem_RawMalloc", types.int64(types.int64))
_release = types.ExternalFunction("PyMem_RawFree", types.none(types.int64))


class Instruction(IntEnum):
    """Each kind, and what follows ``(kind, count, out)`` in its row."""

    UFUNC = 0  # three operands, then how many are used, the inner loop, and its data
    TEST = 1  # the same, for a loop that gives booleans
    SWITCH = 2  # the condition and the two branches
    GATHER = 3  # the address of the cells to read
    LINEAR = 4  # the addresses of a sparse matrix's columns, row starts and weights
    CALL = 5  # a C function of the cells, their derivatives and a table, and that table
    CHAIN = 6  # the stride of `out`, an operand, and the derivative of `out` in it
    SCATTER = 7  # as GATHER, backwards
    TRANSPOSED = 8  # as LINEAR, backwards


def _pointer(kind: Any) -> Any:
    @intrinsic
    def cast(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.inttoptr(args[0], context.get_value_type(signature.return_type))

        return types.CPointer(kind)(types.int64), generate

    return cast


_floats, _singles, _integers = map(_pointer, (types.float64, types.float32, types.int64))
_indices, _bytes = map(_pointer, (types.int32, types.uint8))


@intrinsic
def _call(_: Any, address: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 4)
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), args[1:])

    return types.none(*[types.int64] * 5), generate


@njit(cache=True, fastmath=SUMS, no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _run(steps: int, count: int, origin: int, mirror: int, scratch: int) -> None:
    """`origin` is the address of cell 0, `mirror` that of its derivative, and `scratch` that of nine integers."""
    cell, slope, loop = _floats(origin), _floats(mirror), _integers(scratch)
    for number in range(count):
        row = _integers(steps + 8 * WIDTH * number)
        kind, n, out, x, dx, y, dy, z, dz = (
            row[0],
            row[1],
            row[2],
            row[3],
            row[4],
            row[5],
            row[6],
            row[7],
            row[8],
        )
        if kind <= Instruction.TEST:
            for k in range(row[9]):
                loop[k], loop[4 + k] = origin + 8 * row[3 + 2 * k], 8 * row[4 + 2 * k]
            loop[row[9]], loop[4 + row[9]], loop[8] = (
                origin + 8 * out,
                1 if kind == Instruction.TEST else 8,
                n,
            )
            _call(row[10], scratch, scratch + 64, scratch + 32, row[11])
            # Some of NumPy's loops write booleans rightly only side by side. They are widened from the far end.
            for i in range(n - 1 if kind == Instruction.TEST else -1, -1, -1):
                cell[out + i] = _bytes(origin)[8 * out + i]
        elif kind == Instruction.CHAIN:
            # A derivative of zero stays zero, so that the branch that a switch left may be undefined.
            if x == 1 and y == 1 and z == 1:
                for i in range(n):
                    slope[dx + i] += slope[out + i] * cell[dy + i] if slope[out + i] != 0 else 0.0
            elif x == 1 and y == 1 and np.isfinite(cell[dy]):
                factor = cell[dy]
                for i in range(n):
                    slope[dx + i] += slope[out + i] * factor
            else:
                for i in range(n):
                    if slope[out + i * x] != 0:
                        slope[dx + i * y] += slope[out + i * x] * cell[dy + i * z]
        elif kind == Instruction.SWITCH:
            for i in range(n):
                cell[out + i] = cell[y + i * dy] if cell[x + i * dx] != 0 else cell[z + i * dz]
        elif kind == Instruction.GATHER:
            for i in range(n):
                cell[out + i] = cell[_indices(x)[i]]
        elif kind == Instruction.SCATTER:
            for i in range(n):
                slope[_indices(x)[i]] += slope[out + i]
        elif kind == Instruction.CALL:
            _call(x, origin, mirror, dx, 0)
        else:
            columns, starts, weights = _indices(x), _integers(dx), _floats(y)
            for i in range(n):
                if kind == Instruction.LINEAR:
                    total = 0.0
                    for k in range(starts[i], starts[i + 1]):
                        total += weights[k] * cell[columns[k]]
                    cell[out + i] = total
                else:
                    factor = slope[out + i]
                    for k in range(starts[i], starts[i + 1]):
                        slope[columns[k]] += weights[k] * factor


def _replay(size: int, point: int, out: int, value: int, plan: int) -> int:
    p = _integers(plan)
    forward, backward, n_constants, n_cells, n_inputs, result, n_results = (
        p[1],
        p[3],
        p[5],
        p[6],
        p[7],
        p[8],
        p[9],
    )
    span = n_constants + n_cells
    scratch = _allocate(8 * (16 + span * (2 if p[2] else 1)))
    if not scratch:
        return -1
    origin = scratch + 8 * (16 + n_constants)
    cell, slope, z, results = _floats(origin), _floats(origin + 8 * span), _floats(point), _floats(out)
    for j in range(n_constants):
        cell[j - n_constants] = _floats(p[4])[j]
    for j in range(n_inputs):
        cell[j] = _floats(p[10])[j] if p[10] else z[j]
    for i in range(size if p[10] else 0):
        along, line = z[i], _singles(p[11] + 4 * i * n_inputs)
        for j in range(i * p[12], n_inputs):
            cell[j] += along * line[j]
    _run(p[0], forward, origin, origin + 8 * span, scratch)
    code = 0
    if not p[2]:
        for j in range(n_results):
            results[j] = cell[result + j]
    elif np.isfinite(cell[result]):
        _floats(value)[0] = cell[result]
        for j in range(-n_constants, n_cells):
            slope[j] = 0.0
        slope[result] = 1.0
        _run(p[2], backward, origin, origin + 8 * span, scratch)
        for i in range(size):
            total, line = 0.0 if p[10] else slope[i], _singles(p[11] + 4 * i * n_inputs)
            for j in range(i * p[12], n_inputs if p[10] else 0):
                total += line[j] * slope[j]
            results[i] = total
            code = code if np.isfinite(total) else 3
    else:
        code = 4
    _release(scratch)
    return code


@cache
def replay() -> Any:
    """The C function ``(size, point, out, value, plan)`` that nutpie calls, of a point's size and four addresses.

    `Tape.plan` makes the table at `plan`. The tape's inputs are ``centre + point @ basis``. With steps backwards it
    gives one `value`, puts the gradient in `out`, and returns a positive code if either is not finite. Without, its
    results go to `out`.
    """
    return numba.cfunc(
        types.int64(*[types.int64] * 5), cache=True, fastmath=SUMS, pipeline_class=SelfContained
    )(_replay)


@cache
def keep_point() -> Any:
    """nutpie's trace holds the bare point. Named variables are computed afterwards, for all draws at once."""
    return numba.cfunc(types.int64(*[types.int64] * 5), cache=True)(_copy)


def _copy(size: int, _expanded: int, point: int, out: int, _plan: int) -> int:
    for k in range(size):
        _floats(out)[k] = _floats(point)[k]
    return 0
