"""Each group's shape in the model, and whether the data call for one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.engine.evidence import BayesFactor, evidence
from bayespsych.engine.prior_text import names_in
from bayespsych.engine.priors import PriorChoices, Priors
from bayespsych.engine.target import Target
from bayespsych.irt.population import dilution
from bayespsych.irt.shape import GROUP_CORRELATION, PRIOR_SD, TERMS, knots, skewness

PRIOR_NAMES = ("shape", "shape_common")


def priors_without(chosen: PriorChoices, names: tuple[str, ...] = PRIOR_NAMES) -> PriorChoices:
    """A user's priors without those `names` and their own hyperparameters; the same object if there are none."""
    if not isinstance(chosen, Mapping) or set(names).isdisjoint(chosen):
        return chosen
    kept = {name: chosen[name] for name in Priors(chosen).replaced if name not in names}
    while wanted := (set().union(*map(names_in, kept.values())) & set(chosen)) - set(kept):
        kept |= {name: chosen[name] for name in wanted}
    return kept


def learned_shape(
    priors: Priors, start: dict[str, Any], rough: np.ndarray, residual_sd: TensorVariable
) -> TensorVariable:
    """Add each group's ``shape`` and ``skewness`` to the current model. Groups are pooled towards a common shape."""
    model = pm.modelcontext(None)
    model.add_coord("cosine", range(1, TERMS + 1))
    prior, named = f"Normal(0, {PRIOR_SD})", {}
    if len(rough) > 1 and "shape" not in priors:
        common, own = (PRIOR_SD * np.sqrt(share) for share in (GROUP_CORRELATION, 1 - GROUP_CORRELATION))
        meaning = "the shape that groups share"
        named["shape_common"] = priors.variable(
            "shape_common", f"Normal(0, {common:.3f})", meaning, dims="cosine"
        )
        start |= {} if "shape_common" in priors else {"shape_common": rough.sum(axis=0) / (len(rough) + 1)}
        prior = f"Normal(shape_common, {own:.3f})"
    meaning = "coefficients of the shape of a group's distribution; zeros give the normal"
    beta = priors.variable("shape", prior, meaning, dims=("group", "cosine"), **named)
    start |= {} if "shape" in priors else {"shape": rough}
    whole = skewness(knots(pt, beta)) * dilution(residual_sd, model["group_sd"])
    pm.Deterministic("skewness", whole, dims="group")
    return beta


def shape_evidence(model: pm.Model, group: np.ndarray, *, guessing: bool) -> BayesFactor | None:
    """The evidence for a shape, from a normal model. `group` is that of each of its likelihood's strata."""
    n_groups, target = len(model.coords["group"]), Target(model, model.specification.start)
    target.free("shape", lambda beta: beta[group], np.zeros((n_groups, TERMS)))
    between = GROUP_CORRELATION + (1 - GROUP_CORRELATION) * np.eye(n_groups)
    # Guessing can stand in for a short lower tail. This step changes the skewness by about a half.
    ridge = np.tile(0.25 * np.eye(TERMS)[0], n_groups) if guessing else None
    # Skewness alone and heavy tails alone are common, and would be missed if they paid for all four terms.
    free = np.ones(TERMS), *np.eye(TERMS)[:2]
    return evidence(target, [PRIOR_SD**2 * np.kron(between, np.diag(terms)) for terms in free], ridge)
