"""The textbook likelihood, with one theta for each person."""

from collections.abc import Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.engine.priors import constant
from bayespsych.irt.layout import Layout
from bayespsych.irt.model.population import PopulationTensors
from bayespsych.irt.shape import STEP, Z, knots


def person_thetas(population: PopulationTensors) -> TensorVariable:
    """Add ``theta`` over the dim ``person`` to the current model."""
    population = population.stratified()
    cell, group = constant(population.cell, int), constant(population.group[population.cell], int)
    mean, sd = population.design.means(population.coefficients)[cell], population.sd[group]
    if population.shape is None:
        return pm.Normal("theta", mean, sd, dims="person")
    x = knots(pt, population.shape).x
    place = (pm.Normal("theta_z", dims="person") - Z[0]) / STEP
    k = pt.clip(pt.floor(place), 0, len(Z) - 2).astype(int)
    standard = x[group, k] + (place - k) * (x[group, k + 1] - x[group, k])
    return pm.Deterministic("theta", mean + sd * standard, dims="person")


def joint_likelihood(
    layout: Layout, codes: np.ndarray, parameters: Mapping[str, TensorVariable], theta: TensorVariable
) -> None:
    """Add the responses that were given: ``responses``, or one variable for each kind of item in a mixed test."""
    blocks = list(layout.blocks())
    for block in blocks:
        categories = block.steps.shape[1] + 1
        name = "responses" if len(blocks) == 1 else f"responses_{block.family.name}_{categories}"
        answers = codes[:, block.items].T
        # A complete table needs no indexing, and is quicker without.
        seen = (Ellipsis,) if (answers >= 0).all() else np.nonzero(answers >= 0)
        given = tuple(index if index is Ellipsis else constant(index, int) for index in seen)
        observed = constant(answers[seen], int)
        items, steps = constant(block.items, int), constant(block.steps, int)
        if block.family.gap_prior is not None:
            log_probs = block._replace(items=items, steps=steps).log_probs(pt, theta, parameters)
            pm.Categorical(name, p=pt.exp(log_probs.transpose(0, 2, 1)[given]), observed=observed)
            continue
        logit = parameters["a"][items, None] * theta + parameters["intercept"][steps[:, 0], None]
        if "c" in block.family.extras:
            c = parameters["c"][items, None]
            pm.Bernoulli(name, p=(c + (1 - c) * pt.sigmoid(logit))[given], observed=observed)
        else:
            pm.Bernoulli(name, logit_p=logit[given], observed=observed)
