"""S2: the block-table kernel against one theta for each person."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

import bayespsych as bp
from bayespsych.engine.priors import Priors, constant
from bayespsych.irt.choice import choose_items
from bayespsych.irt.encoding import encode
from bayespsych.irt.model.items import item_tensors
from benchmarks.efficiency import against_joint


def joint_graded(data: bp.Responses) -> pm.Model:
    """The same priors, computing only the two curves around each answer. ``marginal=False`` computes all."""
    choice = choose_items(data, "graded")
    codes, n_items = encode(data, choice.layout), len(data.items)
    with pm.Model() as model:
        items = item_tensors(choice, codes, Priors(None), {})
        items.record()
        edge = constant(np.full((n_items, 1), 40.0))
        cuts = pt.concatenate(
            [edge, items.tensors["intercept"].reshape((n_items, -1)), -edge], axis=1
        ).ravel()
        at = codes + (choice.layout.n_categories[0] + 1) * np.arange(n_items)
        location = pm.Normal("theta", shape=(len(codes), 1)) * items.tensors["a"]
        passed, failed = (pt.sigmoid(location + cuts[constant(at + step, int)]) for step in (0, 1))
        pm.Potential("responses", pt.log(passed - failed).sum())
    return model


def run() -> list[dict[str, Any]]:
    binary = bp.simulate.irt(5000, 42, "3pl", seed=1)
    graded = bp.simulate.irt(5000, 20, "graded", categories=5, seed=1)
    return [
        against_joint(
            "S2", "3PL, 5,000 x 42", 50, binary, "3pl", bp.models.irt(binary, "3pl", marginal=False)
        ),
        against_joint(
            "S2", "Graded, 5,000 x 20, five categories", 50, graded, "graded", joint_graded(graded)
        ),
    ]
