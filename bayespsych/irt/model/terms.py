"""Item parameters as sums of terms. Pooling, a user's prior and a group's shift are each one `Term`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.engine.priors import constant
from bayespsych.irt.layout import Layout


@dataclass(frozen=True)
class Term:
    """One part of a parameter, for some of the items.

    Attributes
    ----------
    parameter : str
        ``intercept`` or an extra, to which the term is added; ``a``, which it multiplies, so that log slopes
        are sums; or ``difficulty``, by which it moves whole items up the scale.
    reaches : bool array (item or step,)
    value : tensor
        One for each that it reaches, or one for them all.
    """

    parameter: str
    reaches: np.ndarray
    value: TensorVariable


@dataclass(frozen=True)
class ItemTensors:
    """The terms so far: ``a``, ``intercept`` and the extras as `tensors`, and `rough` values of their sums."""

    layout: Layout
    tensors: Mapping[str, TensorVariable]
    rough: Mapping[str, np.ndarray]

    def __getitem__(self, name: str) -> TensorVariable:
        """A parameter as the curves take it. The mean of a centred one is prior noise, which no curve shows."""
        if name in self.layout.extras and self.layout.extras[name].centred:
            return self.tensors[name] - self._by_step(self._item_means(self.tensors[name]))
        return self.tensors[name]

    def __add__(self, term: Term) -> Self:
        if term.parameter == "difficulty":
            shift = _placed(constant(np.zeros(len(term.reaches))), term)
            dims = self.layout.parameter_dims
            slope = sum(self._by_step(self[n]) if dims[n] == "item" else self[n] for n in self.layout.slopes)
            term = Term("intercept", np.ones(len(self.layout.step_item), bool), -slope * self._by_step(shift))
        return replace(
            self, tensors={**self.tensors, term.parameter: _placed(self.tensors[term.parameter], term)}
        )

    def repeated(self, positions: np.ndarray, names: Sequence[str]) -> Self:
        """These items and then copies of some, to which further terms can give a life of their own."""
        items = np.concatenate([np.arange(len(self.layout.items)), positions])
        layout, steps = self.layout.take(items)
        source = {name: items if dim == "item" else steps for name, dim in layout.parameter_dims.items()}
        return type(self)(
            replace(layout, items=(*self.layout.items, *names)),
            {name: self.tensors[name][constant(index, int)] for name, index in source.items()},
            {**self.rough, **{name: self.rough[name][index] for name, index in source.items()}},
        )

    def record(self) -> None:
        """Name ``a``, ``b``, ``c``, ``d``, ``intercept``, ``threshold`` and the extras in the current model."""
        named = {
            name: pm.Deterministic(name, self[name], dims=dim)
            for name, dim in self.layout.parameter_dims.items()
        }
        d = pm.Deterministic("d", self._item_means(named["intercept"]), dims="item")
        pm.Deterministic("b", -d / named["a"], dims="item")
        pm.Deterministic("threshold", -named["intercept"] / self._by_step(named["a"]), dims="step")
        if "c" not in named:
            pm.Deterministic("c", constant(np.zeros(len(self.layout.items))), dims="item")

    def _by_step(self, by_item: TensorVariable) -> TensorVariable:
        return by_item[constant(self.layout.step_item, int)]

    def _item_means(self, by_step: TensorVariable) -> TensorVariable:
        totals = self._by_step(constant(np.zeros(len(self.layout.items)))).inc(by_step)
        return totals / constant(self.layout.n_categories - 1)


def among(chosen: np.ndarray, values: TensorVariable) -> TensorVariable:
    """The `chosen` values, without indexing where that is all of them."""
    return values if chosen.all() else values[constant(np.flatnonzero(chosen), int)]


def _placed(base: TensorVariable, term: Term) -> TensorVariable:
    part = among(term.reaches, base)
    value = part * term.value if term.parameter == "a" else part + term.value
    return value if term.reaches.all() else pt.set_subtensor(part, value)
