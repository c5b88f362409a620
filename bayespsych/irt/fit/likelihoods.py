"""A calibration beside maximum likelihood, and beside other fits."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data.grouping import group_positions
from bayespsych.data.weighting import within_groups
from bayespsych.draws import SAMPLE_DIMS, thin
from bayespsych.fits.base import crosscheck_table, people_of
from bayespsych.irt import posteriors
from bayespsych.irt.encoding import alike
from bayespsych.irt.families import FAMILIES
from bayespsych.irt.fit.groups import by_version, population_draws
from bayespsych.irt.fit.item_effects import parameters_saved
from bayespsych.irt.fit.scores import priors_in_chunks
from bayespsych.methods import remembered

if TYPE_CHECKING:
    from bayespsych.irt.classical.marginal_ml import MarginalML
    from bayespsych.irt.fit.calibration import IRTFit


# Among many people nobody sways the fit, and importance weights that are nearly equal need fewer draws.
LOO_DRAWS, FEWER_DRAWS, MANY_PEOPLE = 1000, 320, 10_000


def crosscheck(fit: "IRTFit", prob: float = 0.95) -> pd.DataFrame:
    """Marginal maximum likelihood beside the posterior: ``classical, posterior, lower, upper, agrees``.

    Where an ML estimate is not finite, ``classical`` and ``agrees`` are missing, and ``attrs["notes"]``
    says why. ML is given the groups and a survey's weights, but not covariates or clusters. A learned shape is
    held at its estimate, and ``normal_theory`` then has the estimates for a normal population.
    """
    summary, found = fit.summary(prob), _marginal_ml(fit)
    estimated = summary.index[summary["sd"] > 1e-12]
    rows = estimated.intersection(found.estimates.index, sort=False)
    table = crosscheck_table(found.estimates.loc[rows, "estimate"], summary)
    if (absent := table["classical"].isna()).any():
        table["agrees"] = table["agrees"].astype("boolean").mask(absent)
    if not fit.populations.normal:
        table["normal_theory"] = _marginal_ml(fit, normal=True).estimates["estimate"]
    table.attrs["notes"] = list(found.notes)
    if fit.options.item_covariates:
        table.attrs["notes"].append("ML gives each item its own difficulty, and knows no item covariates.")
    return table


@remembered
def _marginal_ml(fit: "IRTFit", normal: bool = False) -> "MarginalML":
    from bayespsych.irt.classical.marginal_ml import maximise  # SciPy's optimisers are slow to load.

    group = pd.Categorical.from_codes(
        group_positions(people_of(fit, "the cross-check"), fit.groups), fit.groups
    )
    shapes = None if normal else fit.populations.point()
    return maximise(fit.codes, group, fit.setup.choice, fit.setup.reference, shapes, within_groups(fit.data))


def maximum_likelihood(fit: "IRTFit") -> tuple[float, int]:
    """ML knows no covariates, clusters, drift or bank, so with those its maximum is another model's."""
    found, first = _marginal_ml(fit), fit.posterior.isel(chain=0, draw=0)
    beyond = ("beta", "group_beta_raw", "icc", "drift_scale", "slope_drift_scale")
    more = sum(first[name].size for name in beyond if name in first)
    banked = fit.setup.versions and fit.setup.versions.banked
    size = found.n_parameters + more + np.size(first.get("shape", [])) - parameters_saved(fit)
    return (np.nan if more or banked or fit.options.item_covariates else found.loglik), size


def log_likelihoods(fit: "IRTFit") -> Iterator[tuple[xr.DataArray, np.ndarray]]:
    """A pattern is one person, so that fits with and without groups or covariates line up."""
    fit, draws = by_version(fit), FEWER_DRAWS if fit.setup.counts.people > MANY_PEOPLE else LOO_DRAWS
    bank, population = fit.bank.thin(draws), thin(population_draws(fit), draws)
    for who, priors in priors_in_chunks(fit, people_of(fit, "a comparison"), population):
        answered = (fit.codes[who] >= 0).any(axis=1)
        codes, cell = fit.codes[who][answered], priors.cell[answered]
        if len(codes):
            first, pattern = alike(codes, cell)
            found = posteriors.log_marginal(bank, codes[first], priors._replace(cell=cell[first]))
            yield xr.DataArray(found[..., pattern], dims=(*SAMPLE_DIMS, "pattern")), np.ones(len(codes))


def nested_in(fit: "IRTFit", other: "IRTFit") -> bool:
    """Whether `other` becomes this model when some of its parameters are fixed or made equal."""
    kinds = zip(fit.layout.families, other.layout.families, fit.layout.n_categories, strict=True)
    # With two categories, each of the package's families without extras is the logistic item that the others extend.
    families = all(
        own == theirs or (size == 2 and {own, theirs} <= set(FAMILIES) and not FAMILIES[own].extras)
        for own, theirs, size in kinds
    )
    slopes = np.less_equal(other.setup.choice.shares_slope, fit.setup.choice.shares_slope).all()
    guessing = not (
        "c" in fit.layout.extras and (fit.options.guessing, other.options.guessing) == ("item", "common")
    )
    groups = fit.data.group is None or fit.data.group.equals(other.data.group)
    return bool(
        not other.options.traits
        and (fit.populations.normal or not other.populations.normal)
        and families
        and slopes
        and guessing
        and groups
        and not (fit.options.item_covariates or other.options.item_covariates)
    )


def by_option(fit: "IRTFit") -> set[str]:
    """The items whose chosen options the model predicts, and not just their scores."""
    return {
        item
        for item, name in zip(fit.layout.items, fit.layout.families, strict=True)
        if FAMILIES[name].options
    }
