"""The joint model of two scales."""

from collections.abc import Mapping, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayespsych.ctt.answers import FEWEST_PEOPLE, Answers
from bayespsych.ctt.model.one_scale import ScaleModel, add_likelihood
from bayespsych.ctt.options import CTTSetup, TwoScalesOptions
from bayespsych.data import Responses, require_responses
from bayespsych.engine.graphs import graph_work
from bayespsych.engine.priors import PriorChoices, Priors
from bayespsych.engine.specification import Specification
from bayespsych.errors import DataError, ModelError, listing


@graph_work()
def two_scales(
    data: Responses,
    scales: Mapping[str, Sequence[str]],
    model: str = "congeneric",
    *,
    priors: PriorChoices = None,
) -> pm.Model:
    """Two `true_score` models whose true scores correlate, and whose errors do not.

    Parameters
    ----------
    data : Responses
    scales : mapping
        Two names, each with its items or a pattern such as "A*". The first is called x and the second y.
    model : {"congeneric", "tau-equivalent", "parallel"}
    priors : mapping, optional
        Those of `true_score` prefixed by ``x_`` or ``y_``, and ``correlation_z``, the Fisher transform of the
        correlation.

    Examples
    --------
    >>> import bayespsych as bp
    >>> data = bp.simulate.scale_pair(200, [0.7] * 3, [0.6] * 3, 0.5, seed=1)
    >>> model = bp.models.two_scales(data, {"x": data.items[:3], "y": data.items[3:]})
    """
    require_responses(data)
    if not isinstance(scales, Mapping) or len(scales) != 2:
        raise ModelError("scales must name two sets of items, as in {'A': ['A1', 'A2', 'A3'], 'C': 'C*'}.")
    parts = [data.select(items=items).scored() for items in scales.values()]
    named = [item for part in parts for item in part.items]
    if twice := sorted({item for item in named if named.count(item) > 1}):
        raise ModelError(f"scales lists {listing(twice)} twice. An item's error cannot belong to both.")
    x, y = map(Answers.of, parts)
    x.require_identified(model)
    y.require_identified(model)
    both = len(np.intersect1d(x.rows, y.rows))
    if both < FEWEST_PEOPLE:
        raise DataError(
            f"Only {both} people answered items of both {listing(scales)}, too few to relate them."
        )

    joint = data.select(items=named)
    answers = Answers.of(joint)
    chosen = Priors(priors)
    coords = {"item": list(answers.items), "x_item": list(x.items), "y_item": list(y.items)}
    with pm.Model(coords=coords) as built:
        first = ScaleModel(chosen, model, x, "x_")
        other = ScaleModel(chosen, model, y, "y_")
        meaning = "the true scores' correlation on Fisher's scale; the default is flat from -1 to 1"
        correlation = pt.tanh(chosen.variable("correlation_z", "Logistic(0, 0.5)", meaning))
        add_likelihood(answers, [first, other], correlation[None])
        pm.Deterministic("correlation", first.sign * other.sign * correlation)
    spelt_out = {str(name): tuple(part.items) for name, part in zip(scales, parts, strict=True)}
    options, setup = TwoScalesOptions(scales=spelt_out, model=model), CTTSetup.of(answers, both)
    start = first.start | other.start
    if "correlation_z" not in chosen:
        implied = np.outer(first.mode.loading, other.mode.loading)
        between = answers.products[: len(x.items), len(x.items) :]
        estimate = np.sum(implied * between) / np.sum(implied**2 + 1e-4)
        start["correlation_z"] = np.arctanh(estimate.clip(-0.9, 0.9))
    concerns = [line for part in parts for line in part.concerns()]
    return Specification(
        "two-scales", joint, options, setup, chosen.table(), start, concerns=concerns
    ).attach(built)
