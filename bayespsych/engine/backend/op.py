"""A compiled log-likelihood with its gradient, as one differentiable PyTensor Op."""

from collections.abc import Callable, Sequence
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key
from pytensor.tensor import TensorVariable

from bayespsych.engine.backend.compile_cache import checksum


def kernel_op(kernel: Callable[..., Any], parameters: Sequence[Any], data: Sequence[Any]) -> TensorVariable:
    """The value of a numba kernel, differentiable in `parameters`.

    Parameters
    ----------
    kernel : callable
        A module-level ``@njit(cache=True, nogil=True)`` function ``kernel(*parameters, *data)`` that
        returns ``(value, *gradients)``: a float, and a new float64 array shaped like each parameter.
        It gets C-contiguous arrays, must not change them, and may call only what its own file imports.
    parameters, data : sequences of tensors
        Each has at least one dimension. Make the data with `priors.constant`.
    """
    sources = checksum(kernel.__module__) ^ checksum(__name__)
    op = Kernel(f"{kernel.__module__}:{kernel.__name__}", len(parameters), sources)
    return op(*(pt.as_tensor(value).astype("float64") for value in parameters), *data)[0]


class Kernel(Op):
    """Outputs a kernel's value and gradients. `checksum` keeps a cache from serving an older kernel."""

    __props__ = ("kernel", "n_parameters", "checksum")

    def __init__(self, kernel: str, n_parameters: int, checksum: int) -> None:
        self.kernel, self.n_parameters, self.checksum = kernel, n_parameters, checksum

    def __str__(self) -> str:
        return self.kernel.partition(":")[2]

    def make_node(self, *inputs: Any) -> Apply:
        tensors = [pt.as_tensor(value) for value in inputs]
        return Apply(self, tensors, [pt.dscalar(), *(value.type() for value in tensors[: self.n_parameters])])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], outputs: Sequence[list[Any]]) -> None:
        results = resolve_name(self.kernel)(*map(np.ascontiguousarray, inputs))
        for cell, result in zip(outputs, results, strict=True):
            cell[0] = np.asarray(result)

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [(), *shapes[: self.n_parameters]]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[k < self.n_parameters] * len(node.outputs) for k in range(len(node.inputs))]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        if any(not isinstance(cotangent.type, DisconnectedType) for cotangent in cotangents[1:]):
            gradients = [grad_not_implemented(self, k, inputs[k]) for k in range(self.n_parameters)]
        else:
            gradients = [cotangents[0] * gradient for gradient in outputs[1:]]
        return gradients + [DisconnectedType()() for _ in inputs[self.n_parameters :]]


@register_funcify_default_op_cache_key(Kernel)
def _numba_kernel(op: Kernel, node: Apply, **_: Any) -> Any:
    names = [f"x{k}" for k in range(len(node.inputs))]
    source = (
        f"def {op}({', '.join(names)}):\n"
        f"    result = kernel({', '.join(f'np.ascontiguousarray({name})' for name in names)})\n"
        f"    return (np.asarray(result[0]),) + result[1:]"
    )
    scope = {"__name__": __name__, "np": np, "kernel": resolve_name(op.kernel)}
    return numba_njit(compile_numba_function_src(source, str(op), scope))
