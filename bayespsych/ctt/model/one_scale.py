"""The true-score models of classical test theory."""

from collections.abc import Mapping
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.ctt.answers import Answers
from bayespsych.ctt.factor import FactorPattern
from bayespsych.ctt.model.items import ScaleModel
from bayespsych.ctt.model.marginal import add_responses
from bayespsych.ctt.options import CTTOptions, CTTSetup, structure_of
from bayespsych.ctt.starting_values import rough_correlation
from bayespsych.data import Responses
from bayespsych.engine.correlations import correlation_matrix, correlation_start
from bayespsych.engine.graphs import graph_work
from bayespsych.engine.parameters import parameter
from bayespsych.engine.priors import PriorChoices, Priors
from bayespsych.engine.specification import Specification


@graph_work()
def true_score(
    data: Responses,
    model: str = "congeneric",
    *,
    traits: Mapping[str, Any] | None = None,
    structure: str = "correlated",
    priors: PriorChoices = None,
) -> pm.Model:
    """A Gaussian factor model, with the true scores integrated out.

    An item's score is ``item_mean + loading * T + error_sd * E``, with T and E standard normal. Everyone who
    answered anything is used. Items on which everyone is alike are set aside.

    Parameters
    ----------
    data : Responses
    model : {"congeneric", "tau-equivalent", "parallel"}
        A trait's tau-equivalent items share a loading, and parallel ones an error SD too. Means are always free.
    traits : mapping, optional
        Each trait's name and its items, as ``items=`` takes them. By default there is one trait.
    structure : {"correlated", "bifactor"}
        T is the item's own trait, and the traits have a ``correlation``. Or T is a general trait, and the item's own
        adds ``loading_specific * S``, with all traits independent.
    priors : mapping, optional
        In units of an item's observed SD. Every model has ``mean``. The congeneric one has ``item_sd``,
        ``loading_z`` (Fisher's z of a standardised loading), ``loading_mean`` and ``loading_spread``; the
        others have ``loading`` and ``error_sd``. Correlated traits add ``correlation_z``, and a bifactor
        ``specific_z``, ``specific_mean`` and ``specific_spread``.

    Returns
    -------
    pm.Model
        It has ``item_mean``, ``loading`` and ``error_sd`` in the items' own units, and the total's
        ``omega_gaussian``, whose spread assumes normal items. `CTTFit.reliability` corrects that.

    Examples
    --------
    >>> import bayespsych as bp
    >>> model = bp.models.true_score(bp.datasets.load("lsat7"), "tau-equivalent")
    """
    data, layout = structure_of(data, traits, structure, model)
    answers = Answers.of(data)
    answers.require_identified(model, layout)
    chosen, pattern = Priors(priors), FactorPattern.of(layout, answers.items)
    coords = dict.fromkeys(["trait", "other_trait"], layout.names) if layout else {}
    with pm.Model(coords={"item": list(answers.items), **coords}) as built:
        scale = ScaleModel(chosen, model, answers, pattern)
        parameters, start = named(answers, [scale]), scale.start
        if pattern.general:
            parameters["loading_specific"] = parameter(
                "loading_specific", answers.spread * scale.specific, "item"
            )
        elif layout:
            parameters["correlation"] = parameter(
                "correlation", correlation_matrix(chosen, layout.names), tuple(coords)
            )
            start |= correlation_start(
                chosen, rough_correlation(answers, pattern.members * scale.mode.loading)
            )
        add_responses(data, answers, pattern, parameters)
        true = (pattern.independent(pt, parameters).sum(axis=1) ** 2).sum()
        pm.Deterministic("omega_gaussian", true / (true + (parameters["error_sd"] ** 2).sum()))
    options = CTTOptions(model=model, traits=layout.items if layout else None, structure=structure)
    setup = CTTSetup.of(answers)
    concerns = layout.concerns(data) if layout and not layout.general else data.concerns()
    return Specification("ctt", data, options, setup, chosen.table(), start, concerns=concerns).attach(built)


def named(answers: Answers, scales: list[ScaleModel]) -> dict[str, TensorVariable]:
    """Add the item parameters in the scores' own units, which are what the likelihood takes."""
    mean = pt.concatenate([scale.mean for scale in scales])
    loading = pt.concatenate([scale.loading for scale in scales])
    error_sd = pt.sqrt(pt.concatenate([scale.error for scale in scales]))
    found = {"item_mean": answers.centre / answers.spread + mean, "loading": loading, "error_sd": error_sd}
    return {name: parameter(name, answers.spread * x, "item") for name, x in found.items()}
