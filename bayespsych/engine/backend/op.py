"""Python functions and numba kernels as PyTensor Ops."""

import warnings
from collections.abc import Callable, Sequence
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import generate_fallback_impl, numba_funcify
from pytensor.tensor import TensorVariable


def kernel_op(kernel: Callable[..., Any], parameters: Sequence[Any], data: Sequence[Any]) -> TensorVariable:
    """The value of a numba kernel, differentiable in `parameters`.

    Parameters
    ----------
    kernel : callable
        A module-level ``@njit(cache=True, nogil=True)`` function ``kernel(*parameters, *data)`` that returns
        ``(value, *gradients)``: a float, and a new C-contiguous float64 array shaped like each parameter.
        It gets C-contiguous arrays, must not change them, and may call only what its own file imports. If it
        calls any other, give it ``pipeline_class=SelfContained``.
    parameters : sequence of tensors
    data : sequence of arrays
        They are not copied. These and the parameters have at least one dimension.
    """
    op = Kernel(
        f"{kernel.__module__}:{kernel.__name__}", [np.require(x, requirements=["C", "W"]) for x in data]
    )
    return op(*(pt.as_tensor(value).astype("float64") for value in parameters))[0]


class InPython(Op):
    """An Op that PyTensor's compiled functions leave to Python. Two are the same only if they are one."""

    def __str__(self) -> str:
        return f"bayespsych.{type(self).__name__}"


class Kernel(InPython):
    """Outputs a kernel's value and gradients."""

    def __init__(self, name: str, data: Sequence[np.ndarray]) -> None:
        self.name, self.data = name, data

    @property
    def kernel(self) -> Any:
        return resolve_name(self.name)

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [pt.dscalar(), *(value.type() for value in inputs)])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], outputs: Sequence[list[Any]]) -> None:
        results = self.kernel(*(np.require(x, requirements=["C", "W"]) for x in inputs), *self.data)
        for cell, result in zip(outputs, results, strict=True):
            cell[0] = np.asarray(result)

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [(), *shapes]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        if any(not isinstance(cotangent.type, DisconnectedType) for cotangent in cotangents[1:]):
            return [grad_not_implemented(self, k, value) for k, value in enumerate(inputs)]
        return [cotangents[0] * gradient for gradient in outputs[1:]]


@numba_funcify.register(InPython)
def _in_object_mode(op: InPython, node: Apply, **options: Any) -> Any:
    # Their work is compiled or vectorised already, so PyTensor's warning of slowness does not apply.
    with warnings.catch_warnings(action="ignore"):
        return generate_fallback_impl(op, node, **options)
