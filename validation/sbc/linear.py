"""True-score models. The priors of means and SDs follow the data's units, so only unit-free quantities are ranked."""

from functools import cache, partial
from typing import Any

import numpy as np
import xarray as xr

import bayespsych as bp
from bayespsych.engine.prior_draws import prior_draws
from validation.sbc.cases import Case, Factories

PEOPLE = 200
# The number of subscales, and the items of each.
SIZES = {"one": (1, 6), "two scales": (2, 3), "correlated": (3, 3), "bifactor": (3, 3)}


def _model(structure: str, scores: np.ndarray) -> Any:
    count, each = SIZES[structure]
    data = bp.Responses.from_array(scores, [f"{name}{j}" for name in "ABC"[:count] for j in range(each)])
    traits = {name: f"{name}*" for name in "ABC"[:count]}
    if structure == "two scales":
        return bp.models.two_scales(data, traits)
    return bp.models.true_score(data, **{"traits": traits, "structure": structure} if count > 1 else {})


@cache
def _template(structure: str) -> Any:
    return _model(structure, np.random.default_rng(1).normal(size=(PEOPLE, np.prod(SIZES[structure]))))


def _case(structure: str, rng: np.random.Generator, missing: bool = False) -> Case:
    template, (count, each) = _template(structure), SIZES[structure]
    names = ["loading", "loading_specific", "error_sd", "correlation", "loading_spread", "specific_spread"]
    truth = prior_draws(template, [name for name in names if name in template.named_vars], 2, rng)
    truth = truth.isel(chain=0, draw=0, drop=True)
    # Items of one SD, so that the prior of the SDs, which the data centre, takes no part.
    sizes = [name for name in names[:3] if name in truth]
    truth = truth.assign(truth[sizes] / np.sqrt(sum(truth[name] ** 2 for name in sizes)))
    correlation = np.where(np.eye(count), 1, truth.get("correlation", 0))
    own = rng.multivariate_normal(np.zeros(count), correlation, PEOPLE).repeat(each, axis=1)
    scores = rng.normal(size=own.shape) * truth["error_sd"].to_numpy()
    if structure == "bifactor":
        scores += own * truth["loading_specific"].to_numpy()
        own = rng.normal(size=(PEOPLE, 1))
    scores += own * truth["loading"].to_numpy()
    if missing:
        # A low first answer skips the last two items, and the two before those have gaps at random.
        scores[scores[:, 0] < -0.5, -2:] = np.nan
        scores[:, -4:-2][rng.random((PEOPLE, 2)) < 0.2] = np.nan
    return _model(structure, scores), truth, partial(_quantities, each)


def _quantities(each: int, draws: xr.Dataset) -> dict[str, Any]:
    """Turning a trait round changes none of them."""
    first, last = (draws.isel(item=own) for own in (slice(each), slice(-each, None)))
    common, error = last["loading"].sum("item") ** 2, (last["error_sd"] ** 2).sum("item")
    found = {"signal of one item": abs(draws["loading"] / draws["error_sd"]).isel(item=-1)}
    if "loading_specific" in draws:
        own = last["loading_specific"].sum("item") ** 2
        found["omega specific"], common = own / (common + own + error), common + own
        general, specific = ((draws[name] ** 2).sum("item") for name in ("loading", "loading_specific"))
        found["ecv"] = general / (general + specific)
    if "correlation" in draws:
        r = draws["correlation"].isel(trait=0, other_trait=-1, missing_dims="ignore")
        found["correlation"] = r * np.sign(first["loading"].sum("item") * last["loading"].sum("item"))
    spreads = [name for name in ("loading_spread", "specific_spread") if name in draws]
    found |= {name: draws[name].isel(trait=-1, missing_dims="ignore") for name in spreads}
    return found | {"omega": common / (common + error)}


FACTORIES: Factories = {
    "true score": partial(_case, "one"),
    "two scales, missing answers": partial(_case, "two scales", missing=True),
    "linear correlated traits, missing answers": partial(_case, "correlated", missing=True),
    "linear bifactor": partial(_case, "bifactor"),
}
