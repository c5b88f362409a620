"""The items' parameters in a true-score model of one trait or of several."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.ctt.answers import Answers
from bayespsych.ctt.factor import FactorPattern
from bayespsych.ctt.likelihood import ERROR_FLOOR
from bayespsych.ctt.starting_values import bifactor_start, modes_by_trait
from bayespsych.engine.priors import Priors

# A spread near zero would make a funnel, and drag an odd item's loading to the rest.
LEAST_SPREAD = 0.15


class ScaleModel:
    """Free variables, and by item the standardised `mean`, `loading`, `error` variance and any `specific` loading.

    Negating all of a trait's congeneric loadings leaves the likelihood as it was. Nothing bounds them, since a bound
    would trap chains; instead each draw is turned to face the way that the quick estimate does.
    """

    def __init__(
        self, priors: Priors, model: str, answers: Answers, pattern: FactorPattern, prefix: str = ""
    ) -> None:
        self.start: dict[str, Any] = {}
        self._priors, self._prefix, self._item = priors, prefix, f"{prefix}item"
        self.mode = mode = modes_by_trait(answers, pattern.members)
        meaning = "an item's mean, in SDs from its observed mean"
        self.mean = self._free("mean", "Normal(0, 2)", meaning, mode.mean, "_std", dims=self._item)
        if model == "congeneric":
            self._congeneric(answers, pattern)
        else:
            self._tied(answers.spread, pattern.members, model == "parallel")

    def _congeneric(self, answers: Answers, pattern: FactorPattern) -> None:
        """From each item's SD and standardised loadings.

        The data fix an item's SD well and may say little about how it divides. Sampled directly, a loading
        and its error SD would lie along a thin arc.
        """
        mode, members = self.mode, pattern.members
        size, clustered = np.sqrt(mode.loading**2 + mode.error), members.any(axis=0)
        first, second = bifactor_start(answers, members, mode) if pattern.general else (mode.loading, 0)
        meaning = "an item's standardised loading, on Fisher's z scale"
        main = np.ones((1, len(size)), bool) if pattern.general else members
        # General loadings are not pooled, since their differences are what tells that trait from the others.
        fisher = self._fisher("loading", meaning, first / size, main, self._item, not pattern.general)
        meaning = "an item's SD, over its observed SD"
        sd = self._free(
            "item_sd", "LogNormal(0, 1)", meaning, size, "_std", support="positive", dims=self._item
        )
        self.loading, rest = sd * pt.tanh(fisher), sd / pt.cosh(fisher)
        if pattern.general:
            pm.modelcontext(None).add_coord("specific_item", np.array(answers.items)[clustered].tolist())
            meaning = "its standardised loading on its own trait, given the general one, on Fisher's z scale"
            start = (second / np.sqrt(size**2 - first**2))[clustered]
            fisher = self._fisher("specific", meaning, start, members[:, clustered], "specific_item")
            fisher = pt.as_tensor(np.zeros(len(size)))[np.flatnonzero(clustered)].set(fisher)
            self.specific, rest = rest * pt.tanh(fisher), rest / pt.cosh(fisher)
        self.error = rest**2 + ERROR_FLOOR

    def _fisher(
        self, name: str, meaning: str, rough: np.ndarray, members: np.ndarray, dim: str, pooled: bool = True
    ) -> TensorVariable:
        """Turned loadings on Fisher's scale, which may be `pooled` within each trait."""
        start, options = np.arctanh(rough), {"dims": dim}
        default = f"Normal({name}_mean, spread)" if pooled else "Normal(0, 1)"
        if pooled and f"{self._prefix}{name}_z" not in self._priors:
            # Pooled, since separate priors on many loadings would add up to a strong one on omega.
            shared = partial(self._shared, members)
            options[f"{name}_mean"] = shared(
                f"{name}_mean", "Normal(0, 1)", f"the mean of the items' {name}_z", start
            )
            about = f"their SD is spread = {LEAST_SPREAD} + {name}_spread"
            options["spread"] = LEAST_SPREAD + shared(
                f"{name}_spread", "LogNormal(-1.8, 0.7)", about, 0.15, support="positive"
            )
        fisher = self._free(f"{name}_z", default, meaning, start, **options)
        return fisher * pt.where((members * rough) @ pt.tanh(fisher) < 0, -1.0, 1.0)[members.argmax(axis=0)]

    def _tied(self, spread: np.ndarray, members: np.ndarray, parallel: bool) -> None:
        """A shared parameter is in units of the mean SD of its trait's items."""
        mode, unit = self.mode, (members @ spread / members.sum(axis=1)) @ members / spread
        shared = partial(self._shared, members, suffix="_std", support="positive")
        size, meaning = (mode.loading / unit).clip(0.05), "the shared loading, in mean item SDs"
        self.loading = shared("loading", "HalfNormal(1)", meaning, size) * unit
        if parallel:
            error_sd = shared(
                "error_sd", "Gamma(2, 2)", "the shared error SD, in mean item SDs", mode.error**0.5 / unit
            )
        else:
            options: dict[str, Any] = {"support": "positive", "dims": self._item}
            error_sd = self._free(
                "error_sd",
                "Gamma(2, 2)",
                "an item's error SD, in its SDs",
                mode.error**0.5,
                "_std",
                **options,
            )
        self.error = (error_sd**2 + ERROR_FLOOR) * (unit**2 if parallel else 1)

    def _shared(
        self, members: np.ndarray, name: str, default: str, meaning: str, rough: Any, **options: Any
    ) -> TensorVariable:
        """A variable for each trait, as each item has it. It starts at the mean of the items' `rough` values."""
        start = np.sum(members * rough, axis=1) / members.sum(axis=1)
        if len(members) == 1:
            return self._free(name, default, meaning, start[0], **options)
        return self._free(name, default, meaning, start, dims="trait", **options)[members.argmax(axis=0)]

    def _free(
        self, name: str, default: str, meaning: str, start: Any, suffix: str = "", **options: Any
    ) -> TensorVariable:
        name = self._prefix + name
        # A user's prior may exclude the quick estimate.
        if name not in self._priors:
            self.start[name + suffix] = start
        return self._priors.variable(name, default, meaning, variable=name + suffix, **options)
