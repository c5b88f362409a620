"""A fit's ratings and draws, as the arithmetic takes them."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data.ratings import Ratings
from bayespsych.draws import point
from bayespsych.errors import DataError, require_known
from bayespsych.fits.base import people_of
from bayespsych.irt import ItemBank
from bayespsych.irt.population import Population
from bayespsych.methods import remembered
from bayespsych.raters import design
from bayespsych.raters.sheets import FacetValues, Scoresheets

if TYPE_CHECKING:
    from bayespsych.raters.fit.facets import FacetsFit

VALUES = ("threshold", "severity", "halo_sd")


@remembered
def levels_of(fit: "FacetsFit") -> pd.Series:
    """The name in the posterior of each ``(facet, level)``. Only the ratings hold the labels."""
    return design.ranked_levels(people_of(fit, "whatever names raters"), fit.options)


@remembered
def sheets_of(fit: "FacetsFit") -> Scoresheets:
    levels = levels_of(fit).index
    return Scoresheets.of(fit.data, fit.options, fit.setup.layout, levels)


@remembered
def point_values(fit: "FacetsFit") -> FacetValues:
    return {name: point(fit.posterior[name]).to_numpy() for name in VALUES if name in fit.posterior}


def group_of(fit: "FacetsFit", ratings: Ratings) -> np.ndarray:
    """The position of each person's group."""
    groups = design.groups_of(ratings, fit.options)
    for name in groups.unique():
        require_known(name, fit.setup.groups, "group", DataError)
    return pd.Index(fit.setup.groups).get_indexer(pd.Index(groups))


def criteria_bank(fit: "FacetsFit", draws: xr.Dataset | None = None) -> ItemBank:
    """The criteria as an average rater scores them without halo, and all the groups together."""
    draws, layout = fit.posterior if draws is None else draws, fit.setup.layout
    sizes = xr.DataArray(list(fit.setup.groups.values()), dims="group")
    parameters = xr.Dataset(
        {"a": xr.ones_like(draws["b"]).rename(criterion="item"), "intercept": -draws["threshold"]}
    )
    return ItemBank.from_parameters(
        layout, parameters, Population.of_groups(draws).pooled(sizes / sizes.sum())
    )
