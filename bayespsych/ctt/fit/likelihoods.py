"""One scale's fit beside the textbook's estimates, and beside other fits."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.ctt.answers import MODELS
from bayespsych.ctt.classical import reliability as classical
from bayespsych.ctt.classical.factor_analysis import factor_analysis
from bayespsych.ctt.classical.subscales import added_value
from bayespsych.ctt.factor import Factors
from bayespsych.ctt.fit import posterior
from bayespsych.ctt.fit.base import TrueScoreFit, coefficients_of
from bayespsych.data import Responses
from bayespsych.data.patterns import distinct
from bayespsych.draws import SAMPLE_DIMS, summarize, thin
from bayespsych.errors import DataError, silenced
from bayespsych.fits.base import crosscheck_table, people_of

if TYPE_CHECKING:
    from bayespsych.ctt.fit.one_scale import CTTFit


def modelled(fit: TrueScoreFit, purpose: str = "the classical estimates") -> Responses:
    """The data without the items that were set aside."""
    return people_of(fit, purpose).select(items=list(fit.posterior.get_index("item")))


def layout_of(fit: TrueScoreFit) -> dict[str, Any]:
    """The fit's ``traits=`` and ``structure=``, for the `modelled` data."""
    if (layout := fit.options.layout) is None:
        return {}
    kept = fit.posterior.get_index("item")
    traits = {name: [item for item in items if item in kept] for name, items in layout.items.items()}
    return {"traits": traits, "structure": layout.structure}


def crosscheck(fit: "CTTFit", prob: float = 0.95) -> pd.DataFrame:
    """The textbook estimates beside the posterior, and the ``method`` of each.

    Alpha and its relatives are listwise if nine people in ten answered everything, and otherwise
    pairwise. They are left out where neither exists, as with booklets.
    """
    data = modelled(fit)
    missing = "listwise" if fit.setup.complete >= 0.9 * fit.setup.people else "pairwise"
    traits, general = layout_of(fit).get("traits", {}), posterior.pattern(fit).general
    solution = factor_analysis(data, fit.options.model, **layout_of(fit), missing="fiml")
    values = {name: getattr(solution, name) for name in ("omega", "omega_hierarchical", "ecv")}

    def rows(table: pd.DataFrame) -> dict[str, float]:
        return {f"{name}[{label}]": value for (label, name), value in table.stack().items()}

    values |= rows(solution.items[["standardized_loading"]])
    drawn = [fit.summary(prob), summarize(coefficients_of(fit)[["item_rest"]], prob)]
    if solution.scales is not None and solution.correlation is not None:
        values |= rows(solution.scales)
        values |= {
            f"correlation[{one}, {other}]": r for (one, other), r in solution.correlation.stack().items()
        }
        drawn.append(summarize(fit.added_value(), prob))
    by_model = list(values)
    with silenced("Probably reversed"):  # the fit has said so
        for name, items in {"": None, **traits}.items():
            with suppress(DataError):
                part, label = data.select(items=items), f"[{name}]" * bool(name)
                values[f"alpha{label}"] = classical.alpha(part, missing=missing)
                values[f"sem{label}"] = classical.sem(part, missing=missing)
                if not (name and general):
                    values |= rows(classical.item_analysis(part, missing=missing)[["item_rest"]])
        with suppress(DataError):
            values |= rows(added_value(data, traits, missing=missing)[["prmse_total"]]) if traits else {}
    summary = pd.concat(drawn)
    table = crosscheck_table(pd.Series(values, dtype=float).reindex(summary.index).dropna(), summary)
    return table.assign(method=np.where(table.index.isin(by_model), "maximum likelihood", missing))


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
    solution = factor_analysis(modelled(fit), fit.options.model, **layout_of(fit), missing="fiml")
    return solution.loglik, solution.n_parameters


def nested_in(fit: TrueScoreFit, other: TrueScoreFit) -> bool:
    """See `Comparer`. Fewer traits lie on the edge of more, where a likelihood ratio is no chi-square."""
    freer = MODELS.index(other.options.model) < MODELS.index(fit.options.model)
    return freer and fit.options.layout == other.options.layout
