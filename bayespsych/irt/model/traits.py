"""The variables that relate several traits, and the likelihood that goes with them."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import LogExpM1
from pytensor.tensor import TensorVariable

from bayespsych.data import Responses
from bayespsych.data.traits import Traits
from bayespsych.engine.correlations import correlation_matrix, correlation_start
from bayespsych.engine.matrices import cholesky
from bayespsych.engine.observed import Arrays, Likelihood, Tensors, observed
from bayespsych.engine.parameters import Law, parameter
from bayespsych.engine.priors import Priors, constant
from bayespsych.errors import ModelError, listing
from bayespsych.irt.choice import ItemChoice
from bayespsych.irt.model.joint import person_thetas
from bayespsych.irt.model.packing import People
from bayespsych.irt.model.pooling import ItemVariables
from bayespsych.irt.model.population import PopulationTensors
from bayespsych.irt.model.terms import ItemTensors
from bayespsych.irt.model.values import Values
from bayespsych.irt.options import IRTOptions
from bayespsych.irt.traits.correlated import Correlated
from bayespsych.irt.traits.nested import Nested
from bayespsych.irt.traits.structure import Structure

# Where a testlet's SD starts, and a specific slope as a share of the general one.
ROUGH_RATIO = 0.6
SMALL_SD = 0.08
# A table over two traits costs the square of its fineness, so it starts coarse, and is refined if it must be.
BIFACTOR_FINENESS = 0.7


def require_possible(data: Responses, options: IRTOptions, traits: Traits, choice: ItemChoice) -> None:
    """Refuse what a model of several traits does not have."""
    position, instead = traits.position(choice.layout.items), "Leave it out, or fit each trait by itself."
    if options.drift:
        raise ModelError(f"drift=True is for one trait, and cannot go with traits=. {instead}")
    if options.item_covariates is not None:
        raise ModelError(f"item_covariates= is for one trait, and cannot go with traits=. {instead}")
    if options.population == "learned":
        raise ModelError(f"Several traits are jointly normal, so population='learned' is refused. {instead}")
    if few := [name for k, name in enumerate(traits.names) if np.count_nonzero(position == k) < 2]:
        raise ModelError(f"Fewer than 2 items of the trait {listing(few)} vary. Leave that trait out.")
    if traits.general:
        return
    if len(data.covariates.columns):
        raise ModelError(
            "Correlated traits cannot take covariates=. Give those columns as background=, or fit each trait by itself."
        )
    if data.cluster is not None:
        raise ModelError(
            "Correlated traits cannot take cluster=. Give that column as survey=bp.Survey(psu=...), which widens "
            "the intervals for it, or fit each trait by itself."
        )
    shared = np.bincount(position, choice.shares_slope) > 0
    if choice.unit_slope and not shared.all():
        raise ModelError(
            f"Slopes of 1 set the unit of a trait, and {listing(np.array(traits.names)[~shared])} has no Rasch or "
            "partial credit item. Give it one, or name those of the other traits '1pl'."
        )


def traits_likelihood(
    traits: Traits,
    items: ItemTensors,
    codes: np.ndarray,
    population: PopulationTensors,
    priors: Priors,
    start: dict[str, Any],
    marginal: bool,
    weights: np.ndarray | None = None,
    dims: tuple[str, str] = ("person", "item"),
) -> None:
    """Add the structure's own parameter and ``responses`` to the current model, which has the dim ``trait``."""
    position, count = traits.position(items.layout.items), len(traits.names)
    structure = (Nested if traits.general else Correlated)(items.layout, position, count)
    rough = dict(items.rough)
    if traits.structure == "testlet":
        own = _testlet_sd(count, priors, start, rough)
    elif traits.structure == "bifactor":
        own = _specific_slopes(structure, priors, start, rough)
    else:
        own = _correlation(traits.names, structure, codes, priors, start, rough)
    weights = np.ones(len(codes)) if weights is None else weights
    coding = Values(items.layout, np.arange(len(position)))
    if marginal:
        integrated(structure, {**items.tensors, **own}, rough, codes, weights, population, coding, dims)
    else:
        values = _general_and_specific(population) if traits.general else _correlated(population, own, count)
        parameters = {**items.tensors, **own, "traits": values}
        observed("responses", GivenTraits(structure, codes, coding), parameters, dims)


def integrated(
    structure: Structure,
    tensors: Tensors,
    rough: Arrays,
    codes: np.ndarray,
    weights: np.ndarray,
    population: PopulationTensors,
    coding: Values,
    dims: tuple[str, str],
) -> None:
    """Add ``responses``, with the traits integrated out. `tensors` are the items' and the structure's."""
    from bayespsych.irt.model.over_traits import OverClusters, OverCorrelated

    population = population.stratified()
    people = People(codes, weights, population.cell, population.group, population.design)
    kind: Any = OverClusters if isinstance(structure, Nested) else OverCorrelated
    each = () if kind is OverClusters else (structure.count,)
    moments = {
        "coefficients": np.zeros((population.design.columns.max() + 1, *each)),
        "sd": np.full((population.group.max() + 1, *each), rough.get("sd", [1.0])[0]),
    }
    likelihood = kind(structure, people, coding)
    likelihood.fineness = BIFACTOR_FINENESS if "a_specific" in tensors else 1.0
    likelihood.lay({**rough, **moments})
    observed(
        "responses",
        likelihood,
        {**tensors, "coefficients": population.coefficients, "sd": population.sd},
        dims,
    )


class _Softplus(LogExpM1):
    # PyMC cannot undo a transform whose name has an underscore.
    name = "softplus"


def _testlet_sd(count: int, priors: Priors, start: dict[str, Any], rough: dict[str, Any]) -> Tensors:
    name, meaning = "testlet_sd", "SD of people's effects on a testlet, in units of theta"
    rough[name] = np.full(count, ROUGH_RATIO)
    if name in priors:
        value = law = priors.variable(
            name, "", meaning, support="positive", dims="trait", variable=f"{name}_free"
        )
    else:
        # An SD is often near zero, where the posterior of its log has a long tail and a cliff. So the sampler's
        # scale is logarithmic only below a small value.
        priors.listed(name, "HalfNormal(1)", meaning, source="default")
        value = SMALL_SD * pm.HalfNormal(
            f"{name}_raw", 1 / SMALL_SD, dims="trait", default_transform=_Softplus()
        )
        law, start[f"{name}_raw"] = pm.HalfNormal.dist(1), rough[name] / SMALL_SD
    return {name: parameter(name, value, "trait", [Law(np.ones(count, bool), law)])}


def _specific_slopes(
    structure: Structure, priors: Priors, start: dict[str, Any], rough: dict[str, Any]
) -> Tensors:
    """A slope may be negative, but a trait's mean slope is positive, which settles the trait's direction."""
    name, member = "a_specific", structure.trait >= 0
    variables, trait = ItemVariables(structure.layout, priors, start), structure.trait[member]
    dim, sizes, rough[name] = (
        variables.dim("clustered", member),
        np.bincount(trait),
        ROUGH_RATIO * rough["a"] * member,
    )
    if name in priors:
        free = variables.own(
            name, "", "an item's slope on its specific trait", "real", dim, rough[name][member]
        )
    else:
        priors.listed(
            name, "specific_mean + specific_departure", "less the departures' mean", source="default"
        )
        meaning, means = "mean of a specific trait's slopes", np.bincount(trait, rough[name][member]) / sizes
        mean = variables.own("specific_mean", "Gamma(2, 2)", meaning, "positive", "trait", means)
        meaning = "a specific slope less its trait's mean"
        apart = variables.own("specific_departure", "Normal(0, 0.6)", meaning, "real", dim, 0.0 * trait)
        free = (mean - constant(0.0 * sizes)[trait].inc(apart) / sizes)[trait] + apart
    return {name: parameter(name, constant(0.0 * member)[np.flatnonzero(member)].set(free), "item")}


def _correlation(
    names: list[str],
    structure: Structure,
    codes: np.ndarray,
    priors: Priors,
    start: dict[str, Any],
    rough: dict[str, Any],
) -> Tensors:
    pm.modelcontext(None).add_coord("other_trait", names)
    matrix = correlation_matrix(priors, names)
    scores = pd.DataFrame(codes[:: len(codes) // 20_000 + 1]).where(lambda table: table >= 0)
    means = pd.concat([(scores[own] - scores[own].mean()).mean(axis=1) for own in structure.sets], axis=1)
    # Scores are about three quarters reliable.
    found = np.clip(means.corr(min_periods=10).fillna(0.0).to_numpy() / 0.75, -0.9, 0.9)
    sizes, axes = np.linalg.eigh(found + np.diag(1 - np.diag(found)))
    rough["correlation"] = axes * sizes.clip(0.05) @ axes.T
    start |= correlation_start(priors, rough["correlation"])
    return {"correlation": parameter("correlation", matrix, ("trait", "other_trait"))}


def _general_and_specific(population: PopulationTensors) -> TensorVariable:
    specific = pm.Normal("theta_specific", dims=("person", "trait"))
    return pt.concatenate([specific, person_thetas(population)[:, None]], axis=1)


def _correlated(population: PopulationTensors, own: Tensors, count: int) -> TensorVariable:
    standard = pm.Normal("theta_z", dims=("person", "trait")) @ cholesky(pt, own["correlation"], count)
    theta = population.coefficients[population.cell] + population.sd[population.cell] * standard
    return parameter("theta", theta, ("person", "trait"))


class GivenTraits(Likelihood):
    """The textbook likelihood, whose parameter ``traits`` has each person's values."""

    discrete = True

    def __init__(self, structure: Structure, codes: np.ndarray, coding: Values) -> None:
        self._structure, self._codes, self._coding, self.values = structure, codes, coding, coding.of(codes)
        self._person, item = np.nonzero(codes >= 0)
        self._row = structure.first_row[item] + codes[self._person, item]

    def total(self, parameters: Tensors) -> TensorVariable:
        return self._chosen(pt, parameters).sum()

    def pointwise(self, parameters: Arrays) -> np.ndarray:
        return np.bincount(self._person, self._chosen(np, parameters), len(self._codes))

    def simulate(self, parameters: Arrays, rng: np.random.Generator) -> np.ndarray:
        drawn = self._structure.simulate(parameters, parameters["traits"], rng)
        return self._coding.of(np.where(self._codes >= 0, drawn, -1))

    def of(self, values: np.ndarray) -> Self:
        return type(self)(self._structure, self._coding.codes(values, self._codes), self._coding)

    def _chosen(self, xp: Any, parameters: Mapping[str, Any]) -> Any:
        """The log-probability of each response."""
        thetas = self._structure.item_thetas(parameters, parameters["traits"])
        return self._structure.table(xp, parameters, thetas)[self._row, self._person]
