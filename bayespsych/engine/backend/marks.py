"""Ops that compute nothing, by which a graph shows what ``pm.do`` or ``pm.observe`` has replaced.

PyMC rebuilds a changed model from its graph alone, and drops the views that name Deterministics on the way.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.abstract import MeasurableOp, ValuedRV, _logprob
from pymc.logprob.rewriting import early_measurable_ir_rewrites_db
from pytensor.compile.ops import TypeCastingOp, ViewOp
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Op, node_rewriter
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable
from pytensor.tensor.rewriting.basic import register_specialize
from pytensor.tensor.shape import Shape

from bayespsych.errors import ModelError, listing


class Labelled(TypeCastingOp):
    """Its first input, under a name. Its log `density` is a function of a value and of the further inputs.

    The free variables named in `own` serve nothing else.
    """

    __props__ = ("label",)

    def __init__(
        self,
        label: str,
        density: Callable[..., TensorVariable] | None = None,
        own: frozenset[str] = frozenset(),
    ) -> None:
        self.label, self.density, self.own = label, density, own

    def make_node(self, *inputs: TensorVariable) -> Apply:
        return Apply(self, inputs, [inputs[0].type()])

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> Sequence[Any]:
        return shapes[:1]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[k == 0] for k in range(len(node.inputs))]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        return [cotangents[0], *(disconnected_type() for _ in inputs[1:])]

    def do_constant_folding(self, *_: Any) -> bool:
        return False


class Watch(Op):
    """Holds Deterministics, to see which are no longer the `Labelled` ones of the `labels`."""

    def __init__(
        self, labels: Sequence[str], settable: Mapping[str, frozenset[str]], found: Sequence[str] = ()
    ) -> None:
        self.labels, self.settable, self.found = labels, settable, found

    def make_node(self, *inputs: TensorVariable) -> Apply:
        return Apply(self, inputs, [pt.lvector()])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Sequence[list[Any]]) -> None:
        outputs[0][0] = np.empty(0, np.int64)

    def do_constant_folding(self, *_: Any) -> bool:
        return False

    def among(self, inputs: Sequence[TensorVariable], observed: Sequence[TensorVariable] = ()) -> list[str]:
        pairs = zip(self.labels, inputs, strict=True)
        return [label for label, value in pairs if label_of(value) != label or value in observed]


def label_of(value: TensorVariable) -> str | None:
    op = getattr(value.owner, "op", None)
    return (
        label_of(value.owner.inputs[0])
        if isinstance(op, ViewOp)
        else op.label
        if type(op) is Labelled
        else None
    )


def watch(node: Apply, named: Sequence[TensorVariable]) -> None:
    """Make the last input of an observed variable's `node` tell which of some Deterministics get replaced."""
    settable = {each.name: each.owner.inputs[0].owner.op.own for each in named if label_of(each) == each.name}
    for each in named:
        if each.name not in settable:
            each.owner.inputs[0] = Labelled(each.name)(each.owner.inputs[0])
    # A model's picture draws no arrow through a shape.
    node.inputs[-1] = Shape()(Watch([each.name for each in named], settable)(*named))


def watch_in(watcher: TensorVariable) -> Apply | None:
    nodes = (value.owner for value in ancestors([watcher]) if value.owner)
    return next((node for node in nodes if isinstance(node.op, Watch)), None)


def replaced(
    watcher: TensorVariable, observed: Sequence[TensorVariable] = (), found: bool = True
) -> list[str]:
    """The watched names that are set or `observed`, with any `found` before. Refuses one that is only derived."""
    if not (node := watch_in(watcher)):
        return []
    names, settable = [*node.op.among(node.inputs, observed), *node.op.found * found], node.op.settable
    if derived := [name for name in names if name not in settable]:
        raise ModelError(
            f"{listing(derived)} is only derived from the parameters, so setting it would not reach the "
            f"likelihood. Set {f'{listing(settable)} or ' * bool(settable)}one of model.free_RVs."
        )
    return names


class _Observed(MeasurableOp, Labelled):
    pass


@_logprob.register(_Observed)
def _logp(op: _Observed, values: Sequence[TensorVariable], _own: Any, *parents: Any, **_: Any) -> Any:
    if not op.density:
        raise ModelError(f"{op.label!r} has no prior density of its own to condition on. Set it with pm.do.")
    return op.density(*values, *parents)


@node_rewriter([Labelled, Watch])
def _for_density(graph: Any, node: Apply) -> list[TensorVariable] | None:
    if isinstance(op := node.op, Watch):
        # At once, so that what is only derived costs the later rewrites nothing. A rewrite cannot refuse.
        return [Watch((), op.settable, op.among(node.inputs))()] if node.inputs else None
    valued = any(isinstance(client.op, ValuedRV) for client, _ in graph.clients[node.outputs[0]])
    return [_Observed(op.label, op.density)(*node.inputs)] if valued and type(op) is Labelled else None


early_measurable_ir_rewrites_db.register("bayespsych_marks", _for_density, "basic")


@register_specialize
@node_rewriter([Labelled])
def _unnamed(_graph: Any, node: Apply) -> list[TensorVariable]:
    return node.inputs[:1]
