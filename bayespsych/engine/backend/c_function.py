"""The C function that nutpie calls. This file's checksum is part of every model's cache key."""

from collections.abc import Sequence
from itertools import batched
from typing import Any

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
from numba import types
from nutpie.compile_pymc import address_as_void_pointer
from pytensor.graph import Variable, clone_replace, rewrite_graph
from pytensor.link.numba.cache import compile_numba_function_src

from bayespsych.engine.backend.compile_cache import checksum, njit
from bayespsych.engine.backend.self_contained import SelfContained

FLOATS = types.CPointer(types.float64)
# The dimension, the point, the gradient, the log density, and our table of arrays.
SIGNATURE = types.int64(types.uint64, FLOATS, FLOATS, FLOATS, types.voidptr)


def c_function(code: str, key: str, graph: Any = None) -> Any:
    """The `source` around a compiled graph. Without the graph: the cached function, or numba's TypingError."""
    scope = {"__name__": __name__, "np": np, "carray": numba.carray, "pointer": address_as_void_pointer}
    scope |= {"_enter": _enter, "_leave": _leave, "_put": _put} | ({"graph": graph} if graph else {})
    python = compile_numba_function_src(code, "log_density", scope, cache_key=f"{key}_{checksum(__name__)}")
    # numba looks in its cache before it looks for `graph`.
    return numba.cfunc(SIGNATURE, cache=pytensor.config.numba__cache, pipeline_class=SelfContained)(python)


def compile_graph(logp: Variable, values: Sequence[Variable], data: Sequence[Variable]) -> Any:
    """The log density and its gradients, as a function that numba can call."""
    from pytensor.link.numba.dispatch import numba_funcify

    inputs = [variable.type() for variable in (*values, *data)]
    logp = clone_replace(logp, dict(zip((*values, *data), inputs, strict=True)))
    # A parameter out of range must give -inf, which the sampler rejects, and not an exception.
    logp = rewrite_graph(logp, include=["local_check_parameter_to_ninf_switch", "canonicalize", "stabilize"])
    gradients = pt.grad(logp, inputs[: len(values)], disconnected_inputs="ignore")
    outputs = [pytensor.Out(output, borrow=True) for output in (logp, *gradients)]
    maker = pytensor.function(inputs, outputs, mode="NUMBA", on_unused_input="ignore").maker
    return numba_funcify(maker.fgraph)


def source(values: Sequence[Variable], data: Sequence[Variable]) -> str:
    """Code that unpacks the table as `LogDensity.rebase` packs it, and calls the graph."""
    cursor = iter(range(10**6))

    def shape(ndim: int) -> str:
        return f"({''.join(f'table[{next(cursor)}], ' for _ in range(ndim))})"

    def array(ndim: int, dtype: str) -> str:
        return f"carray(pointer(table[{next(cursor)}]), {shape(ndim)}, np.{dtype.replace('bool', 'bool_')})"

    shapes = [shape(value.ndim) for value in values]
    body = [f"centre, basis = {array(1, 'float64')}, {array(2, 'float64')}"]
    body += [f"data{k} = {array(value.ndim, value.dtype)}" for k, value in enumerate(data)]
    body += ["x = _enter(carray(point, size), centre, basis)", "at = x.ctypes.data"]
    for k, dims in enumerate(shapes):
        body += [f"value{k} = carray(pointer(at), {dims}, np.float64)", f"at += np.uint64(8 * value{k}.size)"]
    names = [f"value{k}" for k in range(len(values))] + [f"data{k}" for k in range(len(data))]
    # numba cannot read the bytecode of a call with over 30 arguments inside a try block.
    arguments = " + ".join(f"({', '.join(some)},)" for some in batched(names, 30))
    body += [f"result = graph(*({arguments}))", "logp[0] = result[0].item()", "k = size"]
    body += [f"k = _put(result[{k + 1}], x, k)" for k in range(len(values))]
    body += ["return _leave(logp[0], x[size:], basis, carray(gradient, size))"]
    head = ["def log_density(size, point, gradient, logp, address):", "graph", "size = np.int64(size)"]
    head.append(f"table = carray(address, {next(cursor)}, np.int64)")
    # nutpie takes a positive code as a point to reject.
    return "\n    ".join(
        [*head, "try:", *(f"    {line}" for line in body), "except Exception:", "    return 1"]
    )


@njit(cache=True, fastmath={"reassoc", "contract"})
def _enter(point: np.ndarray, centre: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The model's point, followed by room for its gradient."""
    x = np.empty(2 * len(point))
    for j in range(len(point)):
        x[j] = centre[j] if centre.size else point[j]
    for i in range(len(basis)):
        along = point[i]
        for j in range(len(point)):
            x[j] += along * basis[i, j]
    return x


@njit(cache=True)
def _put(gradient: np.ndarray, flat: np.ndarray, k: int) -> int:
    # numba's `flat` reads the wrong memory on a 0-d array of unknown layout.
    for value in gradient.ravel():
        flat[k] = value
        k += 1
    return k


@njit(cache=True, fastmath={"reassoc", "contract"})
def _leave(logp: float, gradient: np.ndarray, basis: np.ndarray, out: np.ndarray) -> int:
    for i in range(len(out)):
        total = 0.0 if len(basis) else gradient[i]
        for j in range(basis.shape[1]):
            total += basis[i, j] * gradient[j]
        if not np.isfinite(total):
            return 3
        out[i] = total
    return 0 if np.isfinite(logp) else 4
