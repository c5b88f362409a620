"""Each group's shape in the model, and whether the data call for one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.engine.evidence import BayesFactor, evidence
from bayespsych.engine.prior_text import names_in
from bayespsych.engine.priors import PriorChoices, Priors, constant
from bayespsych.irt.population import dilution
from bayespsych.irt.shape import GROUP_CORRELATION, PRIOR_SD, TERMS, Knots, knots, skewness

PRIOR_NAMES = ("shape", "shape_common")


def without_shape(chosen: PriorChoices) -> PriorChoices:
    """A user's priors without those of a shape and their own hyperparameters; the same object if there are none."""
    if not isinstance(chosen, Mapping) or set(PRIOR_NAMES).isdisjoint(chosen):
        return chosen
    kept = {name: chosen[name] for name in Priors(chosen).replaced if name not in PRIOR_NAMES}
    while wanted := (set().union(*map(names_in, kept.values())) & set(chosen)) - set(kept):
        kept |= {name: chosen[name] for name in wanted}
    return kept


def normal_knots(n_groups: int) -> Knots:
    """No knots, held as data so that `shape_evidence` can try some."""
    return Knots(*(constant(np.empty((n_groups, 0))) for _ in Knots._fields))


def learned_shape(
    priors: Priors, start: dict[str, Any], rough: np.ndarray, residual_sd: TensorVariable
) -> tuple[TensorVariable, Knots]:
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
    found = knots(pt, beta)
    pm.Deterministic("skewness", skewness(found) * dilution(residual_sd, model["group_sd"]), dims="group")
    return beta, found


def shape_evidence(model: pm.Model, held: Knots, *, guessing: bool) -> BayesFactor | None:
    """The evidence for a shape, from a normal model whose `normal_knots` are `held`."""
    n_groups = len(model.coords["group"])

    def put(beta: np.ndarray) -> None:
        for data, values in zip(held, knots(np, beta), strict=True):
            if not data.get_value(borrow=True).size:
                data.set_value(values)
            data.get_value(borrow=True)[...] = values

    between = GROUP_CORRELATION + (1 - GROUP_CORRELATION) * np.eye(n_groups)
    covariance = PRIOR_SD**2 * np.kron(between, np.eye(TERMS))
    # Guessing can stand in for a short lower tail. This step changes the skewness by about a half.
    ridge = np.tile(0.25 * np.eye(TERMS)[0], (n_groups, 1)) if guessing else None
    try:
        return evidence(model, model.specification.start, put, (n_groups, TERMS), covariance, ridge)
    finally:
        for data in held:
            data.set_value(np.empty((n_groups, 0)))
