"""A true-score fit's draws and answers, in the forms that the mathematics takes."""

import numpy as np
import xarray as xr

from bayespsych.bootstrap import Bootstrap
from bayespsych.ctt.answers import Answers
from bayespsych.ctt.factor import FactorPattern, Factors, unit_gradients
from bayespsych.ctt.replicates import resampling
from bayespsych.ctt.sandwich import Implied, Sandwich
from bayespsych.data.traits import GENERAL
from bayespsych.draws import SAMPLE_DIMS
from bayespsych.errors import ModelError, require_known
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


def items_of(fit: Fit, trait: str | None) -> np.ndarray:
    """Which of the modelled items make up a subscale's total, or with None the whole total."""
    members = pattern(fit).members
    if trait is None or (trait == GENERAL and pattern(fit).general):
        return np.ones(members.shape[1], bool)
    if not fit.options.layout:
        raise ModelError("This fit has one trait. Leave out trait=, or fit several with traits=.")
    require_known(trait, names := fit.options.layout.names, "trait")
    return members[names.index(trait)]


def arrays(fit: Fit) -> dict[str, np.ndarray]:
    """Draws of what a `FactorPattern` takes."""
    found = {name: fit.posterior[name] for name in ("loading", "loading_specific") if name in fit.posterior}
    if "correlation" in fit.posterior:
        # A single correlation, as two scales have, fills the matrix.
        diagonal = xr.DataArray(np.eye(len(pattern(fit).members)), dims=["trait", "other_trait"])
        found["correlation"] = fit.posterior["correlation"].where(diagonal == 0, 1.0)
    return {name: draws.transpose(*SAMPLE_DIMS, ...).to_numpy() for name, draws in found.items()}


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


def is_implied(fit: Fit) -> bool:
    """Whether even alpha rests on the model: one factor cannot supply covariances that several traits lack."""
    return bool(fit.options.layout and fit.setup.unpaired)


def implied(fit: Fit) -> Implied | None:
    """What then takes the bootstrap's place."""
    if not is_implied(fit):
        return None
    plain = (widening := sandwich(fit)).bootstrap
    model = Factors.of(factors(fit))
    return Implied(plain.units, plain.weights, plain.rng, widening, model, answers(fit).items)


def grouped_scales(fit: Fit) -> list[str | None]:
    """Each ``trait=`` that `by_group` takes."""
    return [*[None] * (not is_implied(fit)), *(fit.options.traits or ())]


def turned(fit: Fit) -> xr.Dataset:
    """The posterior, with the free variables turned as the loadings are, so that R-hat sees no mirror images."""
    draws, (members, general), changed = fit.posterior, pattern(fit), {}
    for stem in ("loading", "x_loading", "y_loading", "specific"):
        if (free := draws.get(f"{stem}_z")) is None:
            continue
        free = free.transpose(*SAMPLE_DIMS, ...)
        own = draws.get_index("item").get_indexer(free.get_index(free.dims[-1]))
        several = stem == ("specific" if general else "loading")
        traits = members[:, own] if several else np.ones((1, len(own)))
        loading = arrays(fit)["loading_specific" if stem == "specific" else "loading"][..., own]
        sign = np.sign((free.to_numpy() * loading) @ traits.T)
        changed[f"{stem}_z"] = free * (sign @ traits)
        if (mean := draws.get(f"{stem}_mean")) is not None:
            changed[f"{stem}_mean"] = mean.transpose(*SAMPLE_DIMS, ...) * (
                sign if mean.ndim > 2 else sign[..., 0]
            )
    return draws.assign(changed)
