"""A true-score fit's draws and answers, in the forms that the mathematics takes."""

import numpy as np
import xarray as xr

from bayespsych.bootstrap import Bootstrap
from bayespsych.ctt.answers import Answers
from bayespsych.ctt.sandwich import Sandwich, unit_gradients
from bayespsych.draws import SAMPLE_DIMS
from bayespsych.fits.base import Fit, generator, people_of
from bayespsych.methods import remembered


@remembered
def answers(fit: Fit) -> Answers:
    """The answers that were modelled."""
    return Answers.of(people_of(fit, "this analysis"))


def parameters(fit: Fit) -> xr.Dataset:
    """Draws of ``item_mean``, ``loading`` and ``error_sd``."""
    return fit.posterior[["item_mean", "loading", "error_sd"]].transpose(*SAMPLE_DIMS, "item")


def second_scale(fit: Fit) -> xr.DataArray:
    """Which items belong to a second scale."""
    return fit.posterior["item"].isin(fit.posterior.indexes.get("y_item", []))


def factors(fit: Fit) -> xr.Dataset:
    """Draws of ``error_sd``, and of each item's ``loading`` on each independent ``factor``."""
    draws = parameters(fit)
    if fit.construct == "ctt":
        return draws.assign(loading=draws["loading"].expand_dims("factor"))
    shared = xr.where(second_scale(fit), fit.posterior["correlation"], 1.0)
    return draws.assign(loading=draws["loading"] * xr.concat([shared, np.sqrt(1 - shared**2)], "factor"))


def labelled[T: (xr.Dataset, xr.DataArray)](fit: Fit, draws: T) -> T:
    """Derived draws with the posterior's own chains and draws."""
    return draws.assign_coords({dim: fit.posterior[dim] for dim in SAMPLE_DIMS})


def bootstrap(fit: Fit, people: Answers | None = None, rng: np.random.Generator | None = None) -> Bootstrap:
    """Weights of the fit's people, or of some `people`, for each of its draws."""
    people, shape = people or answers(fit), (fit.posterior.sizes["chain"], fit.posterior.sizes["draw"])
    return Bootstrap.draw(len(people.z), people.cluster, shape, rng or generator(fit))


def sandwich(fit: Fit) -> Sandwich:
    """What widens the fit's draws where the answers are not normal."""
    people, weights = answers(fit), bootstrap(fit)
    mean, loading, error_sd = (draws.to_numpy() for draws in parameters(fit).data_vars.values())
    correlation = np.zeros(mean.shape[:2]) if fit.construct == "ctt" else fit.posterior["correlation"].values
    standardised = [(mean - people.centre) / people.spread, loading / people.spread]
    points = np.concatenate(np.dstack([*standardised, 2 * np.log(error_sd / people.spread), correlation]))
    second = second_scale(fit).to_numpy().astype(float)
    gradients = unit_gradients(weights.units, people.z, np.median(points, axis=0), second)
    return Sandwich(points, gradients, weights)


def turned(posterior: xr.Dataset) -> xr.Dataset:
    """Turn the free variables as the model turns ``loading``, so that R-hat sees no mirror images."""
    changed = {}
    for prefix in ("", "x_", "y_"):
        if (name := f"{prefix}loading_z") in posterior:
            loading = posterior["loading"].sel(item=posterior[f"{prefix}item"].to_numpy())
            sign = xr.ufuncs.sign((posterior[name] * loading.to_numpy()).sum(f"{prefix}item"))
            for mirrored in {name, f"{prefix}loading_mean"} & set(posterior):
                changed[mirrored] = sign * posterior[mirrored]
    if "correlation_z" in posterior:
        changed["correlation_z"] = abs(posterior["correlation_z"]) * np.sign(posterior["correlation"])
    return posterior.assign(changed)
