"""Item parameters and their priors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy.special import logit

from bayespsych.engine.priors import Priors, constant
from bayespsych.errors import ModelError
from bayespsych.irt.choice import ItemDesign
from bayespsych.irt.families import FAMILIES
from bayespsych.irt.layout import Layout
from bayespsych.irt.starting_values import rough_parameters

# The priors of the mean and SD with which each parameter is pooled across items. The SDs keep away
# from zero, so that one odd item is not dragged to the rest.
POOLS = {
    "log_a": ("log slopes", "Normal(0, 0.7)", "LogNormal(-0.916, 0.4)"),
    "d": ("intercepts", "Normal(0, 2)", "LogNormal(0.182, 0.4)"),
    "logit_c": ("logits of c", "Normal(-1.7, 0.7)", "LogNormal(-0.693, 0.4)"),
}
# Beta(20/m + 1, 20 (1 - 1/m) + 1) is worth 20 guesses among m options.
GUESSES = 20


@dataclass(frozen=True)
class ItemParameters:
    """Tensors ``a`` (item), ``intercept`` (step) and extras; rough values of them; starts of the free variables."""

    tensors: dict[str, TensorVariable]
    rough: dict[str, np.ndarray]
    start: dict[str, Any]


def item_parameters(
    design: ItemDesign, codes: np.ndarray, priors: Priors, held: Mapping[str, np.ndarray] | None = None
) -> ItemParameters:
    """Add the items' free variables, and the dims ``item`` and ``step``, to the current model.

    `held` gives values of ``a``, ``intercept`` and extras that are not estimated, with NaN for items that are.
    """
    builder = _Builder(design, codes, priors, held or {})
    tensors = {
        name: builder.guessing() if name == "c" else builder.extra(name) for name in design.layout.extras
    }
    tensors["a"] = builder.slopes(tensors.get("c"))
    tensors["intercept"] = builder.intercepts(tensors["a"], tensors.get("c"))
    return ItemParameters(tensors, builder.values, builder.start)


def record_items(layout: Layout, tensors: Mapping[str, TensorVariable]) -> None:
    """Name ``a``, ``b``, ``c``, ``d``, ``intercept``, ``threshold`` and the extras in the current model."""
    a = pm.Deterministic("a", tensors["a"], dims="item")
    intercept = pm.Deterministic("intercept", tensors["intercept"], dims="step")
    owner = constant(layout.step_item, int)
    d = _item_means(layout, intercept)
    pm.Deterministic("b", -d / a, dims="item")
    pm.Deterministic("c", tensors.get("c", constant(np.zeros(len(layout.items)))), dims="item")
    pm.Deterministic("d", d, dims="item")
    pm.Deterministic("threshold", -intercept / a[owner], dims="step")
    for name, extra in layout.extras.items():
        if name != "c":
            pm.Deterministic(name, effective(layout, tensors, name), dims=extra.per)


def effective(layout: Layout, tensors: Mapping[str, TensorVariable], name: str) -> TensorVariable:
    """An extra as the curves take it. The mean of a centred one is prior noise, which no curve shows."""
    if not layout.extras[name].centred:
        return tensors[name]
    return tensors[name] - _item_means(layout, tensors[name])[constant(layout.step_item, int)]


def _item_means(layout: Layout, by_step: TensorVariable) -> TensorVariable:
    totals = constant(np.zeros(len(layout.items)))[constant(layout.step_item, int)].inc(by_step)
    return totals / constant(layout.n_categories - 1)


class _Builder:
    def __init__(
        self, design: ItemDesign, codes: np.ndarray, priors: Priors, held: Mapping[str, np.ndarray]
    ) -> None:
        self.design, self.layout, self.priors = design, design.layout, priors
        self.model = pm.modelcontext(None)
        self.labels = {"item": np.array(self.layout.items), "step": np.array(self.layout.step_coords["step"])}
        self.model.add_coords({dim: labels.tolist() for dim, labels in self.labels.items()})
        self.free = np.isnan(held["a"]) if held else np.ones(len(self.layout.items), bool)
        self.m = np.array([np.nan if m is None else m for m in design.n_options], float)
        self.guesses = self._having("c")
        c = np.where(self.guesses, np.where(self.m > 0, 1 / np.fmax(self.m, 1), 0.15), 0.0)
        self.rough = rough_parameters(self.layout, codes, c)
        self.values = {
            name: np.full(len(self.labels[extra.per]), extra.neutral)
            for name, extra in self.layout.extras.items()
        }
        self.values |= {"a": self.rough.a.copy(), "intercept": self.rough.intercept, "c": c}
        for name, values in held.items():
            self.values[name] = np.where(np.isnan(values), self.values[name], values)
        self.start: dict[str, Any] = {}

    def slopes(self, c: TensorVariable | None) -> TensorVariable:
        shared = np.array(self.design.shares_slope) & self.free
        own, rough = self.free & ~shared, self.values["a"]
        if shared.any():
            common = np.exp(np.log(rough[shared]).mean())
            rough[shared] = 1.0 if self.design.unit_slope else common
            if self.design.unit_slope:
                self.values["sd"] = np.array([common])
                rough[own] /= common
        a = constant(rough)
        if shared.any() and not self.design.unit_slope:
            name = "a_common" if own.any() else "a"
            value = self._variable(
                name, "LogNormal(0, 0.7)", "the slope that items share", "positive", None, common
            )
            a = _place(a, shared, value * constant(np.ones(shared.sum())))
        if (copied := own & np.array(self.design.copied)).any() and "a" not in self.priors:
            # A copy's likelihood rises without end with its slope, and would take theta with it.
            meaning, dim = "the slope of an item that copies another", self._dim("copied", copied)
            start = rough[copied] = np.clip(rough[copied], 0.5, 3.5)
            a = _place(
                a, copied, self._variable("a_copied", "Uniform(0, 4)", meaning, "positive", dim, start)
            )
            own &= ~copied
        if own.any():
            dim = self._dim("sloped", own)
            if "a" in self.priors:
                value = self._variable("a", "", "an item's slope", "positive", dim, rough[own])
            else:
                log_a = np.log(rough[own])
                estimate, error = constant(log_a), constant(self.rough.log_a_error[own])
                if c is not None:
                    # The best slope rises with c.
                    estimate += _among(
                        own, constant(self.rough.log_a_per_c) * (c - constant(self.values["c"]))
                    )
                value = pt.exp(self._pooled("a", "log_a", dim, log_a, estimate, error))
            a = _place(a, own, value)
        return a

    def intercepts(self, a: TensorVariable, c: TensorVariable | None) -> TensorVariable:
        layout, free, rough = self.layout, self.free, self.values["intercept"]
        if not free.any():
            return constant(rough)
        if "b" in self.priors and "d" in self.priors:
            raise ModelError("Give a prior for b or for d = -a b, not for both.")
        dim, steps = self._dim("estimated", free), free[layout.step_item]
        mean = (np.bincount(layout.step_item, rough) / (layout.n_categories - 1))[free]
        if "b" in self.priors:
            b = self._variable("b", "", "an item's difficulty", "real", dim, -mean / self.values["a"][free])
            d = -a[constant(np.flatnonzero(free), int)] * b
        elif "d" in self.priors:
            d = self._variable("d", "", "an item's mean intercept", "real", dim, mean)
        else:
            estimate, error = constant(mean), constant(self.rough.d_error[free])
            if c is not None:
                guesses = constant(self.guesses[free], bool)
                estimate, error = (
                    pt.where(guesses, _among(free, given_c), otherwise)
                    for given_c, otherwise in zip(self._intercept_given(a, c), (estimate, error), strict=True)
                )
            d = self._pooled("d", "d", dim, mean, estimate, error)
        if (layout.n_categories[free] > 2).any():
            owner = (np.cumsum(free) - 1)[layout.step_item[steps]]
            d = d[constant(owner, int)] + self._step_offsets(steps, owner)
        return _place(constant(rough), steps, d)

    def _step_offsets(self, steps: np.ndarray, owner: np.ndarray) -> TensorVariable:
        """Each step's intercept less its item's mean, from the falls between neighbouring steps."""
        layout = self.layout
        rough = -np.diff(self.values["intercept"], prepend=0.0)
        falls = constant(np.zeros(steps.sum()))
        for name in sorted(set(layout.families)):
            family = FAMILIES[name]
            later = steps & (layout.step_number > 1) & (np.array(layout.families) == name)[layout.step_item]
            if later.any():
                meaning = f"fall in intercept from one step to the next ({family.title})"
                support, dim = "positive" if family.ordered else "real", self._dim(name, later, "step")
                start = np.maximum(rough[later], 0.05) if family.ordered else rough[later]
                value = self._variable(f"{name}_gap", str(family.gap_prior), meaning, support, dim, start)
                falls = _place(falls, later[steps], value)
        # The running sum crosses from item to item, but what it carries over leaves with each item's mean.
        fallen, index = pt.cumsum(falls), constant(owner, int)
        mean = constant(np.zeros(owner.max() + 1))[index].inc(fallen) / constant(np.bincount(owner))
        return mean[index] - fallen

    def guessing(self) -> TensorVariable:
        rough, guesses, c = self.values["c"], self.guesses & self.free, constant(self.values["c"])
        meaning = self.layout.extras["c"].meaning
        known = guesses if "c" in self.priors else guesses & (self.m > 0)
        if guesses.any() and self.design.guessing == "common":
            prior = (
                _beta(self.m[guesses].mean())
                if (self.m[guesses] > 0).all()
                else self.layout.extras["c"].prior
            )
            value = self._variable("c", prior, f"{meaning}, in common", "unit", None, rough[guesses].mean())
            return _place(c, guesses, value * constant(np.ones(guesses.sum())))
        if known.any():
            m = self.m[known]
            prior = _beta(m[0]) if (m == m[0]).all() else "Beta(right, wrong)"
            meaning += f"; with m options the default is Beta({GUESSES}/m + 1, {GUESSES} (1 - 1/m) + 1)"
            shape = {"right": GUESSES / m + 1, "wrong": GUESSES * (1 - 1 / m) + 1}
            c = _place(
                c,
                known,
                self._variable(
                    "c", prior, meaning, "unit", self._dim("guessed", known), rough[known], **shape
                ),
            )
        if (unknown := guesses & ~known).any():
            dim, centre = self._dim("pooled_c", unknown), logit(rough[unknown])
            error = constant(self.rough.logit_c_error[unknown])
            c = _place(
                c, unknown, pt.sigmoid(self._pooled("c", "logit_c", dim, centre, constant(centre), error))
            )
        return c

    def extra(self, name: str) -> TensorVariable:
        extra, having = self.layout.extras[name], self._having(name) & self.free
        chosen = having if extra.per == "item" else having[self.layout.step_item]
        if not chosen.any():
            return constant(self.values[name])
        dim, start = self._dim(name, chosen, extra.per), self.values[name][chosen]
        value = self._variable(name, extra.prior, extra.meaning, extra.support, dim, start)
        return _place(constant(self.values[name]), chosen, value)

    def _intercept_given(self, a: TensorVariable, c: TensorVariable) -> tuple[TensorVariable, TensorVariable]:
        """The d that keeps a 3PL item's proportion right, and its standard error.

        The data fix that proportion, which bends the posterior of c and d into a curve. Following it
        straightens the curve, on which the sampler would diverge.
        """
        right = self.rough.top_share
        error = constant(np.sqrt(right * (1 - right) / self.rough.responses))
        wrong, excess = constant(1 - right), constant(right) - c
        # Smoothly positive, since c may pass the observed proportion.
        known = (excess + pt.sqrt(excess**2 + 4 * error**2)) / 2
        # Averaging a logistic curve over a standard normal flattens it by about this much.
        flattening = pt.sqrt(1 + 0.35 * a**2)
        return flattening * pt.log(known / wrong), flattening * error * (1 / known + 1 / wrong)

    def _having(self, extra: str) -> np.ndarray:
        return np.array([extra in FAMILIES[family].extras for family in self.layout.families])

    def _dim(self, prefix: str, chosen: np.ndarray, dim: str = "item") -> str:
        if chosen.all():
            return dim
        self.model.add_coord(f"{prefix}_{dim}", self.labels[dim][chosen].tolist())
        return f"{prefix}_{dim}"

    def _variable(
        self, name: str, prior: str, meaning: str, support: str, dim: str | None, start: Any, **values: Any
    ) -> TensorVariable:
        self.start[f"{name}_free"] = start
        return self.priors.variable(
            name, prior, meaning, support=support, dims=dim, variable=f"{name}_free", **values
        )

    def _pooled(
        self, parameter: str, name: str, dim: str, rough: np.ndarray, estimate: Any, error: Any
    ) -> TensorVariable:
        """Normal(mean, sd) across items, each sampled about its shrunken estimate in units of its posterior SD.

        The prior is exactly the centred one. But whether the data outweigh it or not, there is no funnel.
        `estimate` and `error` are tensors for what the data alone say, and `rough` sets the start.
        """
        plural, mean_prior, sd_prior = POOLS[name]
        mean = self.priors.variable(f"{name}_mean", mean_prior, f"mean of the items' {plural}")
        sd = self.priors.variable(f"{name}_sd", sd_prior, f"SD of the items' {plural}", support="positive")
        pooled = f"{name.replace('_', ' ')} ~ Normal({name}_mean, {name}_sd)"
        self.priors.listed(parameter, pooled, "pooled across items", source="default")
        ratio = sd / error
        stretch = pt.sqrt(1 + ratio**2)
        shift = (estimate - mean) * ratio**2 / (stretch * sd)
        raw = pm.Normal(f"{name}_raw", -shift, stretch, dims=dim)
        self.start |= {f"{name}_mean": rough.mean(), f"{name}_raw": np.zeros(len(rough))}
        return mean + (raw + shift) * sd / stretch


def _place(base: TensorVariable, chosen: np.ndarray, value: TensorVariable) -> TensorVariable:
    return value if chosen.all() else base[constant(np.flatnonzero(chosen), int)].set(value)


def _among(chosen: np.ndarray, values: TensorVariable) -> TensorVariable:
    return values if chosen.all() else values[constant(np.flatnonzero(chosen), int)]


def _beta(m: float) -> str:
    return f"Beta({GUESSES / m + 1:g}, {GUESSES * (1 - 1 / m) + 1:g})"
