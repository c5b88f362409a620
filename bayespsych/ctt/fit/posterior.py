"""A true-score fit's draws and answers, in the forms that the mathematics takes."""

import numpy as np
import xarray as xr

from bayespsych.bootstrap import Bootstrap
from bayespsych.ctt.answers import Answers
from bayespsych.ctt.factor import FactorPattern, Factors, unit_gradients
from bayespsych.ctt.replicates import resampling
from bayespsych.ctt.sandwich import Sandwich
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


def pattern(fit: Fit) -> FactorPattern:
    """Which of the modelled items measure which trait."""
    return FactorPattern.of(fit.options.layout, list(fit.posterior.get_index("item")))


def arrays(fit: Fit) -> dict[str, np.ndarray]:
    """Draws of what a `FactorPattern` takes."""
    names = [name for name in ("loading", "loading_specific", "correlation") if name in fit.posterior]
    found = {name: fit.posterior[name].transpose(*SAMPLE_DIMS, ...).to_numpy() for name in names}
    if fit.construct == "two-scales":
        found["correlation"] = np.where(np.eye(2), 1.0, found["correlation"][..., None, None])
    return found


def factors(fit: Fit) -> xr.Dataset:
    """The `parameters`, with each item's ``loading`` on each independent ``factor``."""
    loading = pattern(fit).independent(np, arrays(fit))
    return parameters(fit).assign(loading=((*SAMPLE_DIMS, "factor", "item"), loading))


def labelled[T: (xr.Dataset, xr.DataArray)](fit: Fit, draws: T) -> T:
    """Derived draws with the posterior's own chains and draws."""
    return draws.assign_coords({dim: fit.posterior[dim] for dim in SAMPLE_DIMS})


def bootstrap(fit: Fit, people: Answers | None = None, rng: np.random.Generator | None = None) -> Bootstrap:
    """Weights of the fit's people, or of some `people`, for each of its draws."""
    people, shape = people or answers(fit), (fit.posterior.sizes["chain"], fit.posterior.sizes["draw"])
    return resampling(people, shape, rng or generator(fit))


def sandwich(fit: Fit) -> Sandwich:
    """What widens the fit's draws where the answers are not normal."""
    people, weights = answers(fit), bootstrap(fit)
    points = Factors.of(factors(fit)).points(people.centre, people.spread)
    gradients = unit_gradients(weights.units.totals, people.z, np.median(points, axis=0))
    return Sandwich(points.reshape(len(points), -1), gradients, weights, bool(people.survey))


def turned(posterior: xr.Dataset) -> xr.Dataset:
    """Turn the free variables as the model turns ``loading``, so that R-hat sees no mirror images."""
    changed = {}
    for prefix in ("", "x_", "y_"):
        if (name := f"{prefix}loading_z") in posterior:
            loading = posterior["loading"].sel(item=posterior[f"{prefix}item"].to_numpy())
            sign = xr.ufuncs.sign((posterior[name] * loading.to_numpy()).sum(f"{prefix}item"))
            for mirrored in {name, f"{prefix}loading_mean"} & set(posterior):
                changed[mirrored] = sign * posterior[mirrored]
    return posterior.assign(changed)
