"""One scale's fit beside the textbook's estimates, and beside other fits."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.ctt.answers import MODELS
from bayespsych.ctt.classical import reliability as classical
from bayespsych.ctt.classical.factor_analysis import factor_analysis
from bayespsych.ctt.factor import Factors
from bayespsych.ctt.fit import posterior
from bayespsych.ctt.fit.base import TrueScoreFit, coefficients_of
from bayespsych.data import Responses
from bayespsych.data.patterns import distinct
from bayespsych.draws import SAMPLE_DIMS, summarize, thin
from bayespsych.errors import DataError, silenced
from bayespsych.fits.base import crosscheck_table, people_of


def modelled(fit: TrueScoreFit, purpose: str = "the classical estimates") -> Responses:
    """The data without the items that were set aside."""
    return people_of(fit, purpose).select(items=list(fit.posterior.get_index("item")))


def crosscheck(fit: TrueScoreFit, prob: float = 0.95) -> pd.DataFrame:
    """The textbook estimates beside the posterior, and the ``method`` of each.

    Alpha and its relatives are listwise if nine people in ten answered everything, and otherwise
    pairwise. They are left out where neither exists, as with booklets.
    """
    data = modelled(fit)
    missing = "listwise" if fit.setup.complete >= 0.9 * fit.setup.people else "pairwise"
    solution = factor_analysis(data, fit.options.model, missing="fiml")
    values = {"omega": solution.omega}
    with suppress(DataError), silenced("Probably reversed"):  # the fit has said so
        values |= {"alpha": classical.alpha(data, missing=missing)}
        values |= {"sem": classical.sem(data, missing=missing)}
        rest = classical.item_analysis(data, missing=missing)["item_rest"]
        values |= {f"item_rest[{item}]": value for item, value in rest.items()}
    loadings = solution.items["standardized_loading"]
    values |= {f"standardized_loading[{item}]": value for item, value in loadings.items()}
    compared = ["alpha", "omega", "sem", "standardized_loading", "item_rest"]
    drawn = summarize(coefficients_of(fit)[compared], prob)
    table = crosscheck_table(pd.Series(values).reindex(drawn.index).dropna(), drawn)
    by_model = table.index.str.startswith(("omega", "standardized_loading"))
    return table.assign(method=np.where(by_model, "maximum likelihood", missing))


def log_likelihoods(fit: TrueScoreFit) -> Iterator[tuple[xr.DataArray, np.ndarray]]:
    """See `Comparer`."""
    scores = modelled(fit, "comparing models").scores.to_numpy()[posterior.answers(fit).rows]
    patterns, _, counts = distinct(scores)
    parameters = thin(posterior.factors(fit), 1000)
    shape = [parameters.sizes[dim] for dim in SAMPLE_DIMS]
    for block, values in Factors.of(parameters).log_likelihoods(patterns):
        yield xr.DataArray(values.reshape(*shape, -1), dims=(*SAMPLE_DIMS, "pattern")), counts[block]


def maximum_likelihood(fit: TrueScoreFit) -> tuple[float, int]:
    """See `Comparer`."""
    solution = factor_analysis(modelled(fit), fit.options.model, missing="fiml")
    return solution.loglik, solution.n_parameters


def nested_in(fit: TrueScoreFit, other: TrueScoreFit) -> bool:
    """See `Comparer`."""
    return MODELS.index(other.options.model) < MODELS.index(fit.options.model)
