"""A copy of a factory's model, as the sampler should take it."""

import pymc as pm
from pytensor.graph.traversal import ancestors

from bayespsych.engine.graphs import graph_work
from bayespsych.engine.observed import cut_off, specification_in
from bayespsych.engine.priors import HYPERPARAMETER
from bayespsych.engine.target import Target


@graph_work()
def for_sampling(model: pm.Model) -> pm.Model:
    """The model, with the variables that an intervention has cut off held at their starting values.

    Those variables no longer bear on anything. But they are in coordinates made for the data, and those of
    other variables follow them, so left to wander over their priors they would slow the whole chain.
    """
    if not (names := cut_off(model)):
        return model
    specification = specification_in(model)
    used = {each.name for each in ancestors([model[name] for name in specification.additions(model)])}
    used |= {row.parameter for row in specification.priors if row.meaning == HYPERPARAMETER}
    if not (idle := [rv.name for rv in model.free_RVs if rv.name in names - used]):
        return model
    target = Target(model, specification.start)
    values = target.values_at(target.start)
    held = pm.do(model, {name: values[name] for name in idle})
    # They stay among the draws, since PyMC would otherwise draw them afresh when it predicts.
    held.deterministics.extend(held[name] for name in idle)
    return held
