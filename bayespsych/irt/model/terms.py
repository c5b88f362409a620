"""Item parameters as sums of terms. Pooling, a user's prior and a group's drift are each one `Term`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import TensorVariable

from bayespsych.engine.parameters import Law, parameter
from bayespsych.engine.priors import constant
from bayespsych.errors import ModelError
from bayespsych.irt.layout import Layout


@dataclass(frozen=True)
class Term:
    """One part of a parameter, for some of the items.

    Attributes
    ----------
    parameter : str
        ``intercept`` or an extra, to which the term is added; ``a``, which it multiplies, so that log slopes
        are sums; ``difficulty``, by which it moves whole items up the scale; or ``steepness``, the log of the
        factor by which it steepens whole items about their `pivot`.
    reaches : bool array (item or step,)
    value : tensor
        One for each that it reaches, or one for them all.
    pivot : tensor (item,), optional
        The theta at which a change of steepness leaves an item's probabilities as they were.
    prior : tensor, optional
        The distribution of a slope or an extra, unless `value` is itself the free variable that has it.
    """

    parameter: str
    reaches: np.ndarray
    value: TensorVariable
    pivot: TensorVariable | None = None
    prior: TensorVariable | None = None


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
        if term.parameter not in ("difficulty", "steepness"):
            return self._with(**{term.parameter: _placed(self.tensors[term.parameter], term)})
        shift = _placed(constant(np.zeros(len(term.reaches))), term)
        dims, steeper = self.layout.parameter_dims, {}
        if term.parameter == "steepness":
            ratio = pt.exp(shift)
            shift = (ratio - 1) * term.pivot
            for name in self.layout.slopes:
                steeper[name] = self.tensors[name] * (ratio if dims[name] == "item" else self._by_step(ratio))
        slope = sum(self._by_step(self[n]) if dims[n] == "item" else self[n] for n in self.layout.slopes)
        return self._with(intercept=self.tensors["intercept"] - slope * self._by_step(shift), **steeper)

    def centres(self, mean: TensorVariable, variance: TensorVariable) -> TensorVariable:
        """About the mean theta of a population with these moments, weighted by each item's information."""
        # In logits, information is a bell with a variance near 3, widened by the spread of the steps.
        a, d = self["a"], self._item_means(self["intercept"])
        width = 3 + self._item_means(self["intercept"] ** 2) - d**2
        return (mean * width - variance * a * d) / (width + variance * a**2)

    def repeated(self, positions: np.ndarray, names: Sequence[str]) -> Self:
        """These items and then copies of some, to which further terms can give a life of their own."""
        return self.taken(np.r_[: len(self.layout.items), positions], (*self.layout.items, *names))

    def taken(self, items: np.ndarray, names: Sequence[str]) -> Self:
        """The items at some positions, which may repeat, under other names."""
        layout, steps = self.layout.take(items)
        source = {name: items if dim == "item" else steps for name, dim in layout.parameter_dims.items()}
        return type(self)(
            replace(layout, items=tuple(names)),
            {name: self.tensors[name][index] for name, index in source.items()},
            {**self.rough, **{name: self.rough[name][index] for name, index in source.items()}},
        )

    def with_names(self, terms: Sequence[Term]) -> Self:
        """Name ``a`` and the extras, which these `terms` have made, in the current model."""
        layout, named = self.layout, {}
        for name in [*layout.extras, "a"]:
            dim = layout.parameter_dims[name]
            laws = [
                Law(t.reaches, t.value if t.prior is None else t.prior) for t in terms if t.parameter == name
            ]
            extra = layout.extras.get(name)
            value = parameter(name, self[name], dim, None if extra and extra.centred else laws, alone=True)
            lacking = ~layout.having(name)[slice(None) if dim == "item" else layout.step_item]
            if extra and lacking.any():
                check = CheckAndRaise(
                    ModelError, f"{name} must stay {extra.neutral:g} on items that have none."
                )
                value = check(value, pt.eq(among(lacking, value), extra.neutral).all())
            named[name] = value
        return self._with(**named)

    def with_difficulty(self, laws: Sequence[Law] | None) -> Self:
        """Name ``b``, to set which moves whole items."""
        own, everyone = (
            -self._item_means(self["intercept"]) / self["a"],
            np.ones(len(self.layout.items), bool),
        )
        return self + Term("difficulty", everyone, parameter("b", own, "item", laws, alone=True) - own)

    def with_derived(self) -> Self:
        """Name ``intercept``, ``d`` and ``threshold``, and ``c`` where it is zero."""
        intercept = pm.Deterministic("intercept", self["intercept"], dims="step")
        pm.Deterministic("d", self._item_means(intercept), dims="item")
        pm.Deterministic("threshold", -intercept / self._by_step(self["a"]), dims="step")
        if "c" not in self.tensors:
            pm.Deterministic("c", constant(np.zeros(len(self.layout.items))), dims="item")
        return self._with(intercept=intercept)

    def _with(self, **tensors: TensorVariable) -> Self:
        return replace(self, tensors={**self.tensors, **tensors})

    def _by_step(self, by_item: TensorVariable) -> TensorVariable:
        return by_item[self.layout.step_item]

    def _item_means(self, by_step: TensorVariable) -> TensorVariable:
        totals = self._by_step(constant(np.zeros(len(self.layout.items)))).inc(by_step)
        return totals / constant(self.layout.n_categories - 1)


def among(chosen: np.ndarray, values: TensorVariable) -> TensorVariable:
    """The `chosen` values, without indexing where that is all of them."""
    return values if chosen.all() else values[np.flatnonzero(chosen)]


def _placed(base: TensorVariable, term: Term) -> TensorVariable:
    part = among(term.reaches, base)
    value = part * term.value if term.parameter == "a" else part + term.value
    return value if term.reaches.all() else pt.set_subtensor(part, value)
