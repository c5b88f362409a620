"""The joint model of two scales."""

from collections.abc import Mapping, Sequence

import numpy as np
import pymc as pm

from bayespsych.ctt.answers import Answers
from bayespsych.ctt.factor import FactorPattern
from bayespsych.ctt.model.items import ScaleModel
from bayespsych.ctt.model.marginal import add_responses
from bayespsych.ctt.model.one_scale import named
from bayespsych.ctt.options import CTTSetup, TwoScalesOptions
from bayespsych.ctt.starting_values import rough_correlation
from bayespsych.data import Responses, require_responses
from bayespsych.data.traits import Traits
from bayespsych.engine.correlations import correlation_matrix, correlation_start
from bayespsych.engine.graphs import graph_work
from bayespsych.engine.parameters import parameter
from bayespsych.engine.priors import PriorChoices, Priors
from bayespsych.engine.specification import Specification
from bayespsych.errors import ModelError, listing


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
    parts = {str(name): data.select(items=items).scored().items for name, items in scales.items()}
    listed = [item for items in parts.values() for item in items]
    if twice := sorted({item for item in listed if listed.count(item) > 1}):
        raise ModelError(f"scales lists {listing(twice)} twice. An item's error cannot belong to both.")
    joint, traits = data.select(items=listed), Traits(parts)
    answers = Answers.of(joint)
    answers.require_identified(model, traits)
    chosen, pattern = Priors(priors), FactorPattern.of(traits, answers.items)
    x, y = map(answers.on, pattern.members)
    with pm.Model(coords={"item": list(answers.items), "x_item": x.items, "y_item": y.items}) as built:
        # As in `true_score` with two traits, but that each scale's priors have names of their own.
        first = ScaleModel(chosen, model, x, FactorPattern.of(None, x.items), "x_")
        other = ScaleModel(chosen, model, y, FactorPattern.of(None, y.items), "y_")
        correlation = parameter("correlation", correlation_matrix(chosen, traits.names)[0, 1])
        matrix = np.eye(2) + correlation * np.eye(2)[::-1]
        add_responses(joint, answers, pattern, named(answers, [first, other]) | {"correlation": matrix})
    rough = rough_correlation(answers, pattern.members * np.append(first.mode.loading, other.mode.loading))
    start = first.start | other.start | correlation_start(chosen, rough)
    both = int(np.sum(x.seen.any(axis=1) & y.seen.any(axis=1)))
    options, setup = TwoScalesOptions(scales=parts, model=model), CTTSetup.of(answers, both)
    concerns = traits.concerns(joint)
    return Specification(
        "two-scales", joint, options, setup, chosen.table(), start, concerns=concerns
    ).attach(built)
