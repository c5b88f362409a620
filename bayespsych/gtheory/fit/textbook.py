"""A fitted G study beside the estimates from expected mean squares."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.draws import point, summarize
from bayespsych.fits.base import crosscheck_table, people_of
from bayespsych.gtheory.classical import anova_components, anova_table
from bayespsych.gtheory.composites import PAIR
from bayespsych.gtheory.fit.multivariate import pairs_of, study_of
from bayespsych.methods import remembered

if TYPE_CHECKING:
    from bayespsych.gtheory.fit.study import GStudyFit


def anova(fit: "GStudyFit") -> pd.DataFrame:
    """The ANOVA table and its components, by Henderson's Method 1 when unbalanced. Each variable has its own."""
    return _anova(fit).copy()


@remembered
def _anova(fit: "GStudyFit") -> pd.DataFrame:
    data = people_of(fit, "the analysis of variance")
    return anova_table(data, fit.design, target=fit.target, variable=fit.options.variable)


def crosscheck(fit: "GStudyFit", prob: float = 0.95) -> pd.DataFrame:
    """ANOVA's components, g and phi beside the posterior: ``classical, posterior, lower, upper, agrees``.

    A negative component is shown as negative, and counts as zero in g and phi. No interval reaches zero,
    so an estimate below its interval agrees if the interval starts under 1% of a score's variance. A
    multivariate study adds the covariance components, and its g and phi are those of the variables' mean.
    """
    variances, draws = _anova(fit)["variance"], xr.Dataset({"variance": fit.components()})
    found = xr.Dataset({"variance": variances.to_xarray().reindex_like(draws).transpose("effect", ...)})
    components, covariances = found["variance"].clip(min=0), np.empty(0, bool)
    if variables := fit.setup.variables:
        matrices = anova_components(fit.data, fit.design, target=fit.target, variable=fit.options.variable)
        components = matrices.to_xarray().reindex_like(fit.posterior["covariance"].isel(chain=0, draw=0))
        found["covariance"], draws["covariance"] = pairs_of(components), pairs_of(fit.posterior["covariance"])
        covariances = pairs_of(
            xr.DataArray(variables.linked, components.coords, ["effect", *PAIR])
        ).values.ravel()
    found.update(replace(study_of(fit), components=components).dstudy()[["g", "phi"]])
    table = crosscheck_table(summarize(found)["median"], summarize(draws.merge(fit.dstudy()), prob))

    typical = point(fit.components())
    negligible = (
        np.append((0 * typical + typical.sum("effect")), [*np.full(len(covariances), -np.inf), 1, 1]) / 100
    )
    table["agrees"] |= (table["classical"].clip(lower=0) <= table["lower"]) & (table["lower"] < negligible)
    return table[np.array([*[True] * len(variances), *covariances, True, True])]
