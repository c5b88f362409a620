"""The joint model of two scales."""

from collections.abc import Mapping, Sequence

import numpy as np
import pymc as pm

from bayespsych.ctt.answers import FEWEST_PEOPLE, Answers
from bayespsych.ctt.factor import FactorPattern
from bayespsych.ctt.model.marginal import add_responses
from bayespsych.ctt.model.one_scale import ScaleModel, named, settable
from bayespsych.ctt.options import CTTSetup, TwoScalesOptions
from bayespsych.data import Responses, require_responses
from bayespsych.data.traits import Traits
from bayespsych.engine.correlations import correlation_matrix, correlation_start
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
    listed = [item for part in parts for item in part.items]
    if twice := sorted({item for item in listed if listed.count(item) > 1}):
        raise ModelError(f"scales lists {listing(twice)} twice. An item's error cannot belong to both.")
    x, y = map(Answers.of, parts)
    x.require_identified(model)
    y.require_identified(model)
    both = len(np.intersect1d(x.rows, y.rows))
    if both < FEWEST_PEOPLE:
        raise DataError(
            f"Only {both} people answered items of both {listing(scales)}, too few to relate them."
        )

    joint = data.select(items=listed)
    answers = Answers.of(joint)
    chosen = Priors(priors)
    coords = {"item": list(answers.items), "x_item": list(x.items), "y_item": list(y.items)}
    traits = Traits({str(name): tuple(part.items) for name, part in zip(scales, parts, strict=True)})
    with pm.Model(coords=coords) as built:
        first, other = ScaleModel(chosen, model, x, "x_"), ScaleModel(chosen, model, y, "y_")
        correlation = settable(chosen, "correlation", correlation_matrix(chosen, traits.names)[0, 1])
        parameters = named(chosen, answers, [first, other]) | {
            "correlation": np.eye(2) + correlation * np.eye(2)[::-1]
        }
        add_responses(joint, answers, FactorPattern.of(traits, answers.items), parameters)
    options, setup = TwoScalesOptions(scales=traits.items, model=model), CTTSetup.of(answers, both)
    implied = np.outer(first.mode.loading, other.mode.loading)
    between = answers.products[: len(x.items), len(x.items) :]
    estimate = np.sum(implied * between) / np.sum(implied**2 + 1e-4)
    start = first.start | other.start | correlation_start(chosen, np.array([[1, estimate], [estimate, 1]]))
    concerns = [line for part in parts for line in part.concerns()]
    return Specification(
        "two-scales", joint, options, setup, chosen.table(), start, concerns=concerns
    ).attach(built)
