"""A PyTensor graph, recorded on a tape. Formulas for derivatives are PyTensor's, and the arithmetic is NumPy's."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial, reduce
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import TypeCastingOp
from pytensor.graph import Apply, Constant, Variable
from pytensor.graph.null_type import NullType
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import basic, blockwise, elemwise, extra_ops, math, subtensor
from pytensor.tensor.reshape import JoinDims, SplitDims
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape

from bayespsych.engine.backend.addresses import inner_loop
from bayespsych.engine.backend.op import Kernel
from bayespsych.engine.backend.tape import Array, Cells, Operand, Run, Tape

UNCHANGED = (TypeCastingOp, SpecifyShape, basic.ScalarFromTensor, basic.TensorFromScalar)
# These only rearrange the values of their first input.
REARRANGING = (
    elemwise.DimShuffle,
    Reshape,
    JoinDims,
    SplitDims,
    basic.Alloc,
    basic.ExtractDiag,
    basic.Split,
    extra_ops.Repeat,
    subtensor.Subtensor,
    subtensor.AdvancedSubtensor,
)
LOGICAL = {ps.AND: np.logical_and, ps.OR: np.logical_or, ps.XOR: np.logical_xor, ps.Invert: np.logical_not}
# What NumPy has no quick function for, from those that it has. `f` applies one.
FORMULAS: dict[type, Callable[..., Any]] = {
    ps.Identity: lambda f, x: x,
    ps.Second: lambda f, x, y: y,
    ps.Switch: lambda f, *operands: f(np.where, *operands),
    ps.Clip: lambda f, x, low, high: f(np.minimum, f(np.maximum, x, low), high),
    ps.Sigmoid: lambda f, x: f(np.reciprocal, f(np.add, f(np.exp, f(np.negative, x)), 1.0)),
    ps.Softplus: lambda f, x: f(
        np.add, f(np.maximum, x, 0.0), f(np.log1p, f(np.exp, f(np.minimum, x, f(np.negative, x))))
    ),
    ps.Log1mexp: lambda f, x: f(
        np.where,
        f(np.less, x, -np.log(2)),
        f(np.log1p, f(np.negative, f(np.exp, x))),
        f(np.log, f(np.negative, f(np.expm1, x))),
    ),
}


class Recorder:
    """Records graphs of some flat inputs on one `tape`, with their derivatives if `gradient`."""

    def __init__(self, inputs: Sequence[Variable], point: Sequence[np.ndarray], *, gradient: bool) -> None:
        self.tape, self._gradient = Tape(np.concatenate([[], *map(np.ravel, point)])), gradient
        ends = np.cumsum([np.size(part) for part in point], dtype=int)
        self._found: dict[Variable, Any] = {
            variable: Cells(np.arange(end - np.size(part), end).reshape(np.shape(part)))
            for variable, part, end in zip(inputs, point, ends, strict=True)
        }

    def record(self, outputs: Sequence[Variable]) -> list[Array]:
        with np.errstate(all="ignore"):
            return _evaluated(outputs, self._found, self._node)

    def _node(self, node: Apply, inputs: list[Any]) -> Sequence[Any]:
        op, varying = node.op, [isinstance(each, Cells) for each in inputs]
        if isinstance(op, OpFromGraph):
            return _evaluated(op.fgraph.outputs, dict(zip(op.fgraph.inputs, inputs, strict=True)), self._node)
        if isinstance(op, CheckAndRaise) and (any(varying) or isinstance(op, CheckParameterValue)):
            # A parameter out of range must give -inf, which the sampler rejects, and not an exception.
            return [reduce(lambda x, ok: self._elementwise(ps.switch, [ok, x, np.array(-np.inf)]), inputs)]
        if not any(varying):
            return _performed(node, inputs)
        if isinstance(op, Shape | Shape_i):
            return _performed(node, [inputs[0].at])
        if isinstance(op, UNCHANGED):
            return inputs[:1]
        if isinstance(op, REARRANGING) and not any(varying[1:]):
            return [Cells(np.asarray(x, int)) for x in _performed(node, [inputs[0].at, *inputs[1:]])]
        if isinstance(op, basic.MakeVector):
            return [Cells(np.stack([*map(self.tape.numbers, inputs)]))]
        if isinstance(op, basic.Join):
            return [Cells(np.concatenate([*map(self.tape.numbers, inputs)], op.axis))]
        if isinstance(op, subtensor.IncSubtensor | subtensor.AdvancedIncSubtensor) and not any(varying[2:]):
            return [self._placed(op, *inputs)]
        if isinstance(op, Kernel):
            return [self.tape.kernel(op.kernel, inputs, op.data), *[None] * len(inputs)]
        if isinstance(op.core_op if isinstance(op, blockwise.Blockwise) else op, math.Dot):
            return [self._product(*inputs)]
        if isinstance(op, extra_ops.CumOp) and op.mode == "add":
            return [self._running_sum(inputs[0], op.axis)]
        scalar_op = getattr(op, "scalar_op", op)
        if isinstance(scalar_op, ps.ScalarOp) and _is_recordable(scalar_op, node, self._gradient):
            smooth = node.outputs[0].dtype.startswith("float")
            if isinstance(op, elemwise.CAReduce):
                return [self._reduced(op, inputs[0], smooth)]
            found = self._elementwise(scalar_op, inputs, smooth)
            return [found if isinstance(found, Cells) else found.astype(node.outputs[0].dtype)]
        return self._in_python(node, inputs)

    def _elementwise(self, op: Any, inputs: Sequence[Array], smooth: bool = True) -> Array:
        if len(inputs) > 2 and getattr(op, "associative", False):
            return reduce(lambda x, y: self._elementwise(op, [x, y], smooth), inputs)
        tape, size = self.tape, np.broadcast_shapes(*(each.shape for each in inputs))
        operands = [tape.operand(each, size) for each in inputs]
        out = self._scalar(op, operands)
        if self._gradient and smooth and tape.is_new(out, operands):
            variables, partials = _partials(op, len(operands))
            known = dict(zip(variables, operands, strict=True))
            for operand, formula in zip(operands, partials, strict=True):
                if isinstance(out, Run) and isinstance(operand, Run) and formula is not None:
                    slope = _evaluated([formula], known, lambda node, xs: [self._scalar(node.op, xs)])[0]
                    tape.chain(out, operand, slope)
        return tape.shaped(out, size)

    def _scalar(self, op: Any, operands: Sequence[Operand]) -> Operand:
        if isinstance(op, ps.Cast):
            return operands[0]
        if type(op) in FORMULAS:
            return FORMULAS[type(op)](self.tape.apply, *operands)
        apply = partial(self.tape.apply, _ufunc(op))
        return reduce(apply, operands) if getattr(op, "associative", False) else apply(*operands)

    def _reduced(self, op: Any, x: Cells, smooth: bool) -> Array:
        axes = list(range(x.at.ndim)) if op.axis is None else list(op.axis)
        kept = [length for axis, length in enumerate(x.shape) if axis not in axes]
        count = int(np.prod([x.shape[axis] for axis in axes]))
        at = np.moveaxis(x.at, axes, range(len(kept), x.at.ndim)).reshape(*kept, count)
        if not count:
            return np.full(kept, op.scalar_op.identity)
        if isinstance(op.scalar_op, ps.Add) and count > 1:
            return self.tape.sums(at, count, tuple(kept))
        if isinstance(op.scalar_op, ps.AND) and count > 1:
            return self._elementwise(ps.eq, [self.tape.sums(at, count, tuple(kept)), np.array(count)], False)
        while half := at.shape[-1] // 2:
            pair = [Cells(at[..., :half]), Cells(at[..., half : 2 * half])]
            paired = self.tape.numbers(self._elementwise(op.scalar_op, pair, smooth))
            at = np.concatenate([paired, at[..., 2 * half :]], axis=-1)
        return Cells(at[..., 0])

    def _placed(self, op: Any, x: Array, y: Array, *indices: Any) -> Cells:
        index = tuple(subtensor.unflatten_index_variables(indices, op.idx_list))
        at, size = np.array(self.tape.numbers(x)), int(np.prod(x.shape))
        if op.set_instead_of_inc:
            at[index] = self.tape.numbers(y)
            return Cells(at)
        places = np.asarray(np.arange(size).reshape(x.shape)[index])
        added = np.broadcast_to(self.tape.numbers(y), places.shape).ravel()
        rows = np.concatenate([np.arange(size), places.ravel()])
        numbers = np.concatenate([at.ravel(), added])[np.argsort(rows, kind="stable")]
        return self.tape.sums(numbers, np.bincount(rows, minlength=size), x.shape)

    def _product(self, x: Array, y: Array) -> Cells:
        """Of matrices, or of stacks of them."""
        left, right = (each.at if isinstance(each, Cells) else each for each in (x, y))
        left, right = np.broadcast_arrays(left[..., :, None, :], right.mT[..., None, :, :])
        *size, count = left.shape
        if isinstance(x, Cells) and isinstance(y, Cells):
            left, right = (
                self.tape.numbers(self._elementwise(ps.mul, [Cells(left), Cells(right)])),
                np.ones(1),
            )
        numbers, weights = (left, right) if isinstance(x, Cells) else (right, left)
        return self.tape.sums(numbers, count, tuple(size), weights)

    def _running_sum(self, x: Cells, axis: int) -> Cells:
        """By doubling, which takes few steps however long the axis is."""
        at = np.moveaxis(x.at, axis, -1).copy()
        for shift in 2 ** np.arange((at.shape[-1] - 1).bit_length()):
            pair = [Cells(at[..., shift:]), Cells(at[..., :-shift])]
            at[..., shift:] = self.tape.numbers(self._elementwise(ps.add, pair))
        return Cells(np.moveaxis(at, -1, axis))

    def _in_python(self, node: Apply, inputs: list[Any]) -> list[Cells]:
        """Any other Op, as in a user's addition to a model, is PyTensor's to compile. Chains take turns at it."""
        free = {k: each.type() for k, each in enumerate(node.inputs) if isinstance(inputs[k], Cells)}
        floats = [pt.tensor(shape=[None] * x.ndim) for x in free.values()]
        cast = {
            k: pt.specify_shape(x.astype(free[k].dtype), inputs[k].shape)
            for k, x in zip(free, floats, strict=True)
        }
        given = [
            cast[k] if k in cast else each.type.make_constant(inputs[k]) for k, each in enumerate(node.inputs)
        ]
        outputs = node.op.make_node(*given).outputs
        slopes = [pt.tensor(shape=[None] * out.ndim) for out in outputs]
        cost = sum((out * slope).sum() for out, slope in zip(outputs, slopes, strict=True))
        gradients = pt.grad(cost, floats, disconnected_inputs="ignore") if self._gradient else []
        # Only a gradient is needed often enough to repay compiling.
        mode, lock = None if self._gradient else "FAST_COMPILE", threading.Lock()
        compiled = partial(pytensor.function, mode=mode, on_unused_input="ignore")

        def in_turn(function: Any, *arguments: Any) -> Any:
            with lock, np.errstate(all="ignore"):
                return function(*arguments)

        return self.tape.python(
            partial(in_turn, compiled(floats, outputs)),
            partial(in_turn, compiled([*floats, *slopes], gradients)),
            *(inputs[k] for k in free),
        )


def _evaluated(
    outputs: Sequence[Variable], found: dict[Variable, Any], rule: Callable[[Apply, list[Any]], Sequence[Any]]
) -> list[Any]:
    """The `outputs`, by a `rule` for a node and from the variables already `found`, to which it adds."""
    for node in toposort(outputs, blockers=found):
        found.update(
            zip(node.outputs, rule(node, [_value(each, found) for each in node.inputs]), strict=True)
        )
    return [_value(each, found) for each in outputs]


def _value(variable: Variable, found: Mapping[Variable, Any]) -> Any:
    if variable in found:
        return found[variable]
    return variable.data if isinstance(variable, Constant) else variable.get_value(borrow=True)


def _performed(node: Apply, inputs: list[Any]) -> list[Any]:
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, inputs, storage)
    return [cell[0] for cell in storage]


@cache
def _ufunc(op: Any) -> Any:
    name = (getattr(op, "nfunc_spec", None) or [""])[0]
    return LOGICAL.get(type(op)) or (resolve_name(name) if "." in name else getattr(np, name, None))


def _is_recordable(op: Any, node: Apply, gradient: bool) -> bool:
    """Whether floating-point cells can stand for a scalar Op's values, and for those in its derivatives."""
    dtypes = [each.dtype for each in (*node.inputs, *node.outputs)]
    if any("complex" in dtype for dtype in dtypes) or (type(op) in LOGICAL and dtypes[-1] != "bool"):
        return False
    if isinstance(op, ps.Cast):
        return np.can_cast(dtypes[0], dtypes[-1])
    if not (type(op) in FORMULAS or inner_loop(_ufunc(op))):
        return False
    count = 2 if getattr(op, "associative", False) else len(node.inputs)
    return not (gradient and dtypes[-1].startswith("float")) or _has_partials(op, count)


@cache
def _has_partials(op: Any, count: int) -> bool:
    formulas = [each for each in _partials(op, count)[1] if each is not None]
    return not any(isinstance(each.type, NullType) for each in formulas) and all(
        _is_recordable(node.op, node, False) for node in toposort(formulas)
    )


@cache
def _partials(op: Any, count: int) -> tuple[list[Variable], list[Variable | None]]:
    """Variables for a scalar Op's operands, and its derivative in each; None where it has none."""
    variables = [ps.float64() for _ in range(count)]
    found = op.pullback(variables, op(*variables, return_list=True), [ps.constant(1.0, dtype="float64")])
    return variables, [None if isinstance(x.type, pytensor.gradient.DisconnectedType) else x for x in found]
