"""What item covariates say of difficulty."""

from typing import TYPE_CHECKING, Any

import xarray as xr

from bayespsych.errors import ModelError
from bayespsych.fits.base import generator
from bayespsych.irt.item_covariates import ItemCovariates

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit


def covariates_of(fit: "IRTFit") -> ItemCovariates:
    if fit.options.item_covariates is None:
        raise ModelError("This fit has no item covariates. Give fit_irt a table of them as item_covariates=.")
    return fit.options.item_covariates


def predicted_difficulty(
    fit: "IRTFit", table: Any = None, *, residual: bool = True, seed: int | None = None
) -> xr.DataArray:
    """Draws of the difficulty of items not yet given, from their covariates alone.

    Parameters
    ----------
    table : DataFrame or path, optional
        With ``item`` and the fit's covariates. By default it is the fit's own, which may list further items.
        A calibrated item in it stands for a new one like it; its own difficulty is ``posterior["b"]``.
    residual : bool
        Whether each item gets a residual of its own, if the model has them. False gives the mean of such items.
    seed : int, optional
        By default the residuals follow the fit's seed.

    Examples
    --------
    >>> data = bp.datasets.load("lsat7")
    >>> table = pd.DataFrame({"item": data.items, "words": [20, 45, 30, 60, 15]})
    >>> fit = bp.fit_irt(data, "rasch", item_covariates=table, seed=1, progress=False)
    >>> fit.predicted_difficulty(pd.DataFrame({"item": ["new"], "words": [40]})).dims
    ('chain', 'draw', 'item')
    """
    own, posterior = covariates_of(fit), fit.posterior
    items = own if table is None else own.of_others(table)
    x = xr.DataArray(items.matrix(items.items), {"item": list(items.items), "item_covariate": own.names})
    found = posterior["item_intercept"] + xr.dot(posterior["item_beta"], x)
    if residual and fit.options.item_residual:
        noise = found.copy(data=generator(fit, seed, 18).standard_normal(found.shape))
        found += noise * posterior["item_residual_sd"]
    return found.rename("predicted_difficulty")


def explained(fit: "IRTFit") -> xr.DataArray:
    """Draws of the share of the variance of difficulty, among items like these, that the covariates explain."""
    variance = predicted_difficulty(fit, residual=False).sel(item=list(fit.layout.items)).var("item", ddof=1)
    return variance / (variance + fit.posterior["item_residual_sd"] ** 2)


def notes(fit: "IRTFit") -> list[str]:
    if (covariates := fit.options.item_covariates) is None:
        return []
    baselines = ", ".join(f"{name}={levels[0]}" for name, levels in covariates.levels.items())
    text = f"Difficulty is regressed on {', '.join(covariates.columns)}"
    text += f" (against {baselines})" * bool(baselines)
    if fit.options.item_residual:
        return [f"{text}, with a residual for each item."]
    return [f"{text}, with no residual: if like items differ, the intervals are too narrow."]


def parameters_saved(fit: "IRTFit") -> int:
    """How many fewer parameters the regression has than a difficulty for each item."""
    if (covariates := fit.options.item_covariates) is None:
        return 0
    return len(fit.layout.items) - (1 + len(covariates.names) + int(fit.options.item_residual))
