"""The terms that every item has: its extras, its slope and its intercepts."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.data.traits import Traits
from bayespsych.engine.backend.points import PLAIN
from bayespsych.engine.parameters import Law
from bayespsych.engine.priors import Priors, constant
from bayespsych.errors import ModelError
from bayespsych.irt.bank import ItemBank
from bayespsych.irt.choice import GUESSING, ItemChoice
from bayespsych.irt.families import FAMILIES
from bayespsych.irt.item_covariates import ItemCovariates
from bayespsych.irt.layout import Block
from bayespsych.irt.model.explanatory import explained_difficulty
from bayespsych.irt.model.guessing import guessing_terms, intercept_given, rough_guessing
from bayespsych.irt.model.pooling import ItemVariables
from bayespsych.irt.model.terms import ItemTensors, Term, among
from bayespsych.irt.starting_values import rough_parameters


def item_tensors(
    choice: ItemChoice,
    codes: np.ndarray,
    priors: Priors,
    start: dict[str, Any],
    held: ItemBank | None = None,
    covariates: ItemCovariates | None = None,
    residual: bool = True,
    traits: Traits | None = None,
) -> ItemTensors:
    """Add the items to the current model. Those of the point bank `held` keep its values.

    With `covariates`, difficulty is a regression on them, with or without a `residual`. Items of different
    correlated `traits` share no slope.
    """
    own, made = _OwnTerms(choice, codes, ItemVariables(choice.layout, priors, start), held, traits), []
    # Each kind of term is sampled in coordinates that follow those before it.
    for term in chain(own.extras(), own.slopes()):
        own.items = own.guide = own.items + term
        made.append(term)
    own.items = own.items.with_names(made)
    for term in own.intercepts(covariates, residual):
        own.items += term
    own.items = own.items.with_difficulty(own.difficulty_laws)
    for term in own.steps():
        own.items += term
    return own.items.with_derived()


def _require_same_in_pytensor(block: Block, values: dict[str, np.ndarray]) -> None:
    """Refuse a user's family whose sampled probabilities would not be those that score people."""
    theta, advice = (
        np.linspace(-3, 3, 7),
        "Write it with xp, and with what NumPy and pytensor.tensor both have.",
    )
    with np.errstate(all="ignore"):
        try:
            found = block.log_probs(pt, theta, {name: constant(x) for name, x in values.items()}).eval(
                mode=PLAIN
            )
        except (TypeError, ValueError, AttributeError, NotImplementedError) as error:
            raise ModelError(
                f"The family {block.family.name!r} fails in PyTensor ({error}). {advice}"
            ) from error
        if not np.allclose(np.exp(found), np.exp(block.log_probs(np, theta, values)), equal_nan=True):
            raise ModelError(
                f"The family {block.family.name!r} has other probabilities in PyTensor. {advice}"
            )


class _OwnTerms:
    def __init__(
        self,
        choice: ItemChoice,
        codes: np.ndarray,
        variables: ItemVariables,
        held: ItemBank | None,
        traits: Traits | None,
    ) -> None:
        self.choice, self.variables, layout = choice, variables, choice.layout
        self.free = ~np.isin(layout.items, held.items if held else [])
        self.trait = traits.position(layout.items) if traits else None
        self.found = rough_parameters(layout, codes, rough_guessing(choice), self.trait)
        known = {"a": self.found.a.copy(), "intercept": self.found.intercept, "c": rough_guessing(choice)}
        self.rough, base = {}, {}
        for name, dim in layout.parameter_dims.items():
            free = self.free if dim == "item" else self.free[layout.step_item]
            neutral = layout.extras[name].neutral if name in layout.extras else float(name == "a")
            base[name] = np.full(len(free), neutral)
            if held and name in held.arrays and not free.all():
                base[name][~free] = held.arrays[name]
            self.rough[name] = np.where(free, known.get(name, neutral), base[name])
        if held and choice.unit_slope and np.ptp(held.arrays["a"]) < 1e-9:
            # New items that share a slope take the bank's.
            base["a"][np.array(choice.shares_slope) & self.free] = held.arrays["a"][0]
        self.unit = base["a"]
        self.items = ItemTensors(layout, {name: constant(x) for name, x in base.items()}, self.rough)
        # Coordinates follow the values before they are named, or to set one parameter would move the others' draws.
        self.guide = self.items
        for block in layout.blocks():
            if FAMILIES.get(block.family.name) is not block.family:
                _require_same_in_pytensor(block, self.rough)
        self.difficulty_laws: list[Law] | None = []

    def extras(self) -> Iterator[Term]:
        layout = self.choice.layout
        for name, extra in layout.extras.items():
            having = layout.having(name) & self.free
            chosen = having if extra.per == "item" else having[layout.step_item]
            if chosen.any() and name == "c" and extra == GUESSING:
                yield from guessing_terms(self.choice, chosen, self.found, self.variables)
            elif chosen.any():
                dim, start = self.variables.dim(name, chosen, extra.per), self.rough[name][chosen]
                value = self.variables.own(name, extra.prior, extra.meaning, extra.support, dim, start)
                yield Term(name, chosen, value - extra.neutral if extra.neutral else value, prior=value)

    def slopes(self) -> Iterator[Term]:
        variables, rough = self.variables, self.rough["a"]
        shared = np.array(self.choice.shares_slope) & self.free
        own = self.free & ~shared
        if shared.any():
            rough[shared] = common = np.exp(np.log(rough[shared]).mean())
            if self.choice.unit_slope:
                self.rough["sd"] = np.array([common])
                rough[shared], rough[own] = self.unit[shared], rough[own] / common
            elif self.trait is not None:
                name, meaning = "a_common" if own.any() else "a", "the slope that a trait's items share"
                start = np.full(self.trait.max() + 1, common)
                each = variables.own(name, "LogNormal(0, 0.7)", meaning, "positive", "trait", start)
                yield Term("a", shared, each[self.trait[shared]], prior=each)
            else:
                name, meaning = "a_common" if own.any() else "a", "the slope that items share"
                yield Term(
                    "a", shared, variables.own(name, "LogNormal(0, 0.7)", meaning, "positive", None, common)
                )
        if (copied := own & np.array(self.choice.copied)).any() and "a" not in variables.priors:
            # A copy's likelihood can rise without end with its slope, and take theta with it.
            meaning, dim = "the slope of an item that copies another", variables.dim("copied", copied)
            start = rough[copied] = np.clip(rough[copied], 0.5, 3.5)
            yield Term(
                "a", copied, variables.own("a_copied", "Uniform(0, 4)", meaning, "positive", dim, start)
            )
            own &= ~copied
        if not own.any():
            return
        dim, log_a = variables.dim("sloped", own), np.log(rough[own])
        if "a" in variables.priors:
            yield Term("a", own, variables.own("a", "", "an item's slope", "positive", dim, rough[own]))
            return
        estimate, error = constant(log_a), constant(self.found.log_a_error[own])
        if "c" in self.rough:
            # The best slope rises with c.
            estimate += among(
                own, constant(self.found.log_a_per_c) * (self.items["c"] - constant(self.rough["c"]))
            )
        value, *moments = variables.pooled("a", "log_a", dim, log_a, estimate, error)
        yield Term("a", own, pt.exp(value), prior=pm.LogNormal.dist(*moments))

    def intercepts(self, covariates: ItemCovariates | None, residual: bool) -> Iterator[Term]:
        """The mean of each item's intercepts."""
        layout, free, variables = self.choice.layout, self.free, self.variables
        if not free.any():
            return
        if "b" in variables.priors and "d" in variables.priors:
            raise ModelError("Give a prior for b or for d = -a b, not for both.")
        dim, steps = variables.dim("estimated", free), free[layout.step_item]
        mean = (np.bincount(layout.step_item, self.rough["intercept"]) / (layout.n_categories - 1))[free]
        a, rough_b = among(free, self.items["a"]), -mean / self.rough["a"][free]
        if covariates:
            if "b" in variables.priors or "d" in variables.priors:
                raise ModelError(
                    "Item covariates set the prior of difficulty. Give priors for b_mean, item_beta and "
                    "item_residual_sd in place of b or d."
                )
            (estimate, error), slope = self._evidence(mean), self.guide["a"]
            evidence = (-estimate / slope, error / slope) if residual else None
            b, self.difficulty_laws = explained_difficulty(covariates, variables, rough_b, evidence)
            d = -a * b
        elif "b" in variables.priors:
            b = variables.own("b", "", "an item's difficulty", "real", dim, rough_b)
            d, self.difficulty_laws = -a * b, [Law(free, b)]
        elif "d" in variables.priors:
            d = variables.own("d", "", "an item's mean intercept", "real", dim, mean)
            self.difficulty_laws = [Law(free, d, -a)]
        else:
            d, centre, sd = variables.pooled("d", "d", dim, mean, *self._evidence(mean))
            self.difficulty_laws = [Law(free, pm.Normal.dist(centre, sd), -a)]
        owner = (np.cumsum(free) - 1)[layout.step_item[steps]]
        yield Term("intercept", steps, d if len(owner) == len(mean) else d[owner])

    def _evidence(self, mean: np.ndarray) -> list[TensorVariable]:
        """What the data alone say of the free items' mean intercepts, which are roughly `mean`, and its error."""
        free, evidence = self.free, [constant(mean), constant(self.found.d_error[self.free])]
        if "c" not in self.rough:
            return evidence
        guesses = self.choice.layout.having("c")[free]
        given_c = intercept_given(self.found, self.guide["a"], self.guide["c"])
        return [pt.where(guesses, among(free, x), y) for x, y in zip(given_c, evidence, strict=True)]

    def steps(self) -> Iterator[Term]:
        """Each step's intercept less its item's mean, from the falls between neighbouring steps."""
        layout, rough = self.choice.layout, -np.diff(self.rough["intercept"], prepend=0.0)
        for name in sorted(set(layout.families)):
            family = FAMILIES[name]
            steps = (self.free & (layout.n_categories > 2) & (np.array(layout.families) == name))[
                layout.step_item
            ]
            if not (later := steps & (layout.step_number > 1)).any():
                continue
            meaning = f"fall in intercept from one step to the next ({family.title})"
            support, dim = (
                "positive" if family.ordered else "real",
                self.variables.dim(family.name, later, "step"),
            )
            start = np.maximum(rough[later], 0.05) if family.ordered else rough[later]
            falls = self.variables.own(
                f"{family.name}_gap", str(family.gap_prior), meaning, support, dim, start
            )
            # The running sum crosses from item to item, but what it carries over leaves with each item's mean.
            fallen = pt.cumsum(among(later[steps], constant(np.zeros(steps.sum()))).set(falls))
            owner = np.unique(layout.step_item[steps], return_inverse=True)[1]
            mean = constant(np.zeros(owner.max() + 1))[owner].inc(fallen) / np.bincount(owner)
            yield Term("intercept", steps, mean[owner] - fallen)
