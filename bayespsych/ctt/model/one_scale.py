"""The true-score models of classical test theory."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.ctt.answers import Answers
from bayespsych.ctt.factor import FactorPattern
from bayespsych.ctt.likelihood import ERROR_FLOOR
from bayespsych.ctt.model.marginal import add_responses
from bayespsych.ctt.options import CTTOptions, CTTSetup
from bayespsych.ctt.starting_values import Mode, find_mode
from bayespsych.data import Responses, require_responses
from bayespsych.engine.graphs import graph_work
from bayespsych.engine.parameters import parameter
from bayespsych.engine.priors import PriorChoices, Priors, constant
from bayespsych.engine.specification import Specification

# A spread near zero would make a funnel, and drag an odd item's loading to the rest.
LEAST_SPREAD = 0.15


@graph_work()
def true_score(data: Responses, model: str = "congeneric", *, priors: PriorChoices = None) -> pm.Model:
    """A one-factor Gaussian model, with the true scores integrated out.

    An item's score is ``item_mean + loading * T + error_sd * E``, with T and E standard normal. Everyone who
    answered anything is used. Items on which everyone is alike are set aside.

    Parameters
    ----------
    data : Responses
    model : {"congeneric", "tau-equivalent", "parallel"}
        Tau-equivalent items share a loading, and parallel items an error SD too. Means are always free.
    priors : mapping, optional
        In units of an item's observed SD. Every model has ``mean``. The congeneric one has ``item_sd``,
        ``loading_z`` (Fisher's z of a standardised loading), ``loading_mean`` and ``loading_spread``; the
        others have ``loading`` and ``error_sd``.

    Returns
    -------
    pm.Model
        It has ``item_mean``, ``loading`` and ``error_sd`` in the items' own units, and ``omega_gaussian``,
        whose spread assumes normal items. `CTTFit.reliability` corrects that.

    Examples
    --------
    >>> import bayespsych as bp
    >>> model = bp.models.true_score(bp.datasets.load("lsat7"), "tau-equivalent")
    """
    require_responses(data)
    data = data.scored()
    answers = Answers.of(data)
    answers.require_identified(model)
    chosen = Priors(priors)
    with pm.Model(coords={"item": list(answers.items)}) as built:
        scale = ScaleModel(chosen, model, answers)
        add_responses(data, answers, FactorPattern.of(None, answers.items), named(chosen, answers, [scale]))
        true = built["loading"].sum() ** 2
        pm.Deterministic("omega_gaussian", true / (true + (built["error_sd"] ** 2).sum()))
    options, setup = CTTOptions(model=model), CTTSetup.of(answers)
    return Specification(
        "ctt", data, options, setup, chosen.table(), scale.start, concerns=data.concerns()
    ).attach(built)


class ScaleModel:
    """One scale's free variables, and its standardised `mean`, `loading` and `error` variance by item.

    Negating every congeneric loading leaves the likelihood as it was. Nothing bounds them, since a bound
    would trap chains; instead `sign` turns each draw to face the way that the quick estimate does.
    """

    def __init__(self, priors: Priors, model: str, answers: Answers, prefix: str = "") -> None:
        self.start: dict[str, Any] = {}
        self.items, self.mode = answers.items, find_mode(answers)
        mode, spread = self.mode, answers.spread
        self._priors, self._prefix = priors, prefix
        self._by_item = {"dims": f"{prefix}item"}
        meaning = "an item's mean, in SDs from its observed mean"
        self.mean = self._free("mean", "Normal(0, 2)", meaning, mode.mean, "_std", **self._by_item)
        if model == "congeneric":
            self.loading, error_sd = self._congeneric(mode)
            self.sign = pt.where((self.loading * constant(mode.loading)).sum() < 0, -1.0, 1.0)
            self.error = error_sd**2 + ERROR_FLOOR
        else:
            # A shared parameter is in units of the mean SD.
            shared = spread.mean() / spread
            size, meaning = np.mean(mode.loading / shared).clip(0.05), "the shared loading, in mean item SDs"
            loading = self._free("loading", "HalfNormal(1)", meaning, size, "_std", support="positive")
            self.loading, self.sign = loading * constant(shared), 1.0
            self.error = self._error(mode, shared if model == "parallel" else None)

    def _congeneric(self, mode: Mode) -> tuple[TensorVariable, TensorVariable]:
        """Loadings and error SDs, from each item's SD and standardised loading.

        The data fix an item's SD well and may say little about how it divides. Sampled directly, a loading
        and its error SD would lie along a thin arc.
        """
        start = np.arcsinh(mode.loading / np.sqrt(mode.error))
        options: dict[str, Any] = dict(self._by_item)
        if f"{self._prefix}loading_z" not in self._priors:
            # Pooled, since separate priors on many loadings would add up to a strong one on omega.
            meaning = "the mean of the items' loading_z"
            options["loading_mean"] = self._free("loading_mean", "Normal(0, 1)", meaning, start.mean())
            meaning = f"their SD is spread = {LEAST_SPREAD} + loading_spread"
            options["spread"] = constant(LEAST_SPREAD) + self._free(
                "loading_spread", "LogNormal(-1.8, 0.7)", meaning, 0.15, support="positive"
            )
        meaning = "an item's standardised loading, on Fisher's z scale"
        fisher = self._free("loading_z", "Normal(loading_mean, spread)", meaning, start, **options)
        size, meaning = np.sqrt(mode.loading**2 + mode.error), "an item's SD, over its observed SD"
        sd = self._free(
            "item_sd", "LogNormal(0, 1)", meaning, size, "_std", support="positive", **self._by_item
        )
        return sd * pt.tanh(fisher), sd / pt.cosh(fisher)

    def _error(self, mode: Mode, shared: np.ndarray | None) -> TensorVariable:
        free = partial(self._free, "error_sd", "Gamma(2, 2)", suffix="_std", support="positive")
        if shared is None:
            return free("an item's error SD, in its SDs", mode.error**0.5, **self._by_item) ** 2 + ERROR_FLOOR
        error_sd = free("the shared error SD, in mean item SDs", np.mean(mode.error / shared**2) ** 0.5)
        return (error_sd**2 + ERROR_FLOOR) * constant(shared**2)

    def _free(
        self, name: str, default: str, meaning: str, start: Any, suffix: str = "", **options: Any
    ) -> TensorVariable:
        name = self._prefix + name
        # A user's prior may exclude the quick estimate.
        if name not in self._priors:
            self.start[name + suffix] = start
        return self._priors.variable(name, default, meaning, variable=name + suffix, **options)


def named(priors: Priors, answers: Answers, scales: list[ScaleModel]) -> dict[str, TensorVariable]:
    """Add the item parameters in the scores' own units, which are what the likelihood takes."""
    mean = pt.concatenate([scale.mean for scale in scales])
    loading = pt.concatenate([scale.sign * scale.loading for scale in scales])
    error_sd = pt.sqrt(pt.concatenate([scale.error for scale in scales]))
    found = {"item_mean": answers.centre / answers.spread + mean, "loading": loading, "error_sd": error_sd}
    return {name: settable(priors, name, answers.spread * x, "item") for name, x in found.items()}


def settable(priors: Priors, name: str, value: TensorVariable, dims: Any = None) -> TensorVariable:
    """``pm.observe`` sets it as ``pm.do`` does, unless a user may have hyperparameters for it to inform."""
    return parameter(name, value, dims, None if priors.replaced else [])
