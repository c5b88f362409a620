"""True-score models."""

from functools import cache
from typing import Any

import numpy as np
import xarray as xr

import bayespsych as bp
from bayespsych.engine.prior_draws import prior_draws
from validation.sbc.cases import Case, Factories


@cache
def _true_score_template() -> Any:
    return bp.models.true_score(bp.simulate.questionnaire(200, [0.6] * 6, seed=1))


def true_score(rng: np.random.Generator) -> Case:
    """The priors of means and SDs follow the data's units, so only unit-free quantities are ranked."""
    drawn = prior_draws(_true_score_template(), ["loading_z", "loading_spread"], 2, rng).isel(chain=0, draw=0)
    fisher, spread = drawn["loading_z"].to_numpy(), float(drawn["loading_spread"])
    loading, error = np.tanh(fisher), 1 / np.cosh(fisher)
    scores = rng.normal(size=(200, 1)) * loading + rng.normal(size=(200, 6)) * error
    truth = xr.Dataset({"loading": ("item", loading), "error_sd": ("item", error), "loading_spread": spread})

    def quantities(draws: xr.Dataset) -> dict[str, Any]:
        common = draws["loading"].sum("item") ** 2
        return {
            "omega": common / (common + (draws["error_sd"] ** 2).sum("item")),
            "signal of one item": abs(draws["loading"] / draws["error_sd"]).isel(item=0),
            "loading_spread": draws["loading_spread"],
        }

    return bp.models.true_score(bp.Responses.from_array(scores)), truth, quantities


FACTORIES: Factories = {"true score": true_score}
