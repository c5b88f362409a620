"""How much the priors matter, by power-scaling (Kallioinen, Paananen, Bürkner & Vehtari, 2024)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.draws import SAMPLE_DIMS, TOTAL_LOG_LIKELIHOOD
from bayespsych.errors import ModelError
from bayespsych.fits.base import Fit
from bayespsych.fits.scalars import scalar_draws

# ArviZ's threshold for a sensitivity that is worth a look.
SENSITIVE = 0.05
POWERS = (0.99, 1.01)
# Their density counts as likelihood. Anchors' drift is part of the model of the data, and only its scales have priors.
STRUCTURAL = ("drift_raw", "slope_drift_raw")


def prior_sensitivity(fit: Fit, names: str | Sequence[str] | None = None) -> pd.DataFrame:
    """How far each parameter's posterior moves when the prior or the likelihood is given more weight.

    Parameters
    ----------
    fit : Fit
    names : list of str, optional
        Variables or their elements; all by default.

    Returns
    -------
    DataFrame
        By parameter: ArviZ's ``prior`` and ``likelihood`` sensitivities, of which 0.05 is worth a look;
        ``pull``, the posterior SDs by which the priors move the mean, to first order; and a ``diagnosis``.

    Examples
    --------
    >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=1, progress=False)
    >>> list(fit.prior_sensitivity())
    ['prior', 'likelihood', 'pull', 'diagnosis']
    """
    log_prior, log_likelihood = _log_densities(fit.idata)
    draws = scalar_draws(fit.posterior, names)
    prior, likelihood = _power_scaled(draws, log_prior), _power_scaled(draws, log_likelihood)
    # The derivative of a posterior mean with respect to the prior's power is this covariance.
    pull = xr.cov(draws, log_prior, SAMPLE_DIMS) / draws.std(SAMPLE_DIMS, ddof=1)
    diagnosis = np.where(likelihood >= SENSITIVE, "prior and data both matter", "the prior dominates")
    diagnosis = np.where(prior >= SENSITIVE, diagnosis, "the data decide")
    columns = {"prior": prior, "likelihood": likelihood, "pull": pull.to_numpy(), "diagnosis": diagnosis}
    return pd.DataFrame(columns, draws.get_index("parameter"))


def prior_driven(idata: xr.DataTree, draws: xr.DataArray) -> xr.DataArray:
    """Where the priors give over half of the posterior's precision, or move its mean by over one SD.

    Both are derivatives with respect to the priors' power, and must pass their bounds by two Monte Carlo
    errors. `draws` should be roughly normal. Nothing is marked if the log prior was not recorded.
    """
    stats: Any = idata["sample_stats"] if "sample_stats" in idata.children else {}
    log_prior = stats["log_prior"] - _structural(idata) if "log_prior" in stats else xr.DataArray(0.0)
    log_prior = log_prior - log_prior.mean()
    spread = draws.std(SAMPLE_DIMS)
    z = (draws - draws.mean(SAMPLE_DIMS)) / spread.where(spread > 1e-12)
    # Squares have about half the effective sample size of the draws.
    error = log_prior.std() * np.sqrt(2 / (draws.sizes["chain"] * draws.sizes["draw"]))
    pull, share = (z * log_prior).mean(SAMPLE_DIMS), -(z**2 * log_prior).mean(SAMPLE_DIMS)
    return (abs(pull) > 1 + 2 * error) | (share > 0.5 + 2 * np.sqrt(2) * error)


def _power_scaled(draws: xr.DataArray, log_density: xr.DataArray) -> np.ndarray:
    from arviz_stats.base import array_stats

    logs = log_density.transpose(*SAMPLE_DIMS).to_numpy()
    # A uniform prior is the same at any power.
    if not np.ptp(logs):
        return np.zeros(draws.sizes["parameter"])
    weights = [np.exp(array_stats.power_scale_lw(logs, alpha, axis=(0, 1))) for alpha in POWERS]
    by_parameter = draws.transpose("parameter", *SAMPLE_DIMS).to_numpy()
    return np.array([array_stats.power_scale_sense(values, *weights, *POWERS) for values in by_parameter])


def _log_densities(idata: xr.DataTree) -> tuple[xr.DataArray, xr.DataArray]:
    stats = idata["sample_stats"].to_dataset() if "sample_stats" in idata.children else xr.Dataset()
    if "log_prior" not in stats or TOTAL_LOG_LIKELIHOOD not in stats:
        raise ModelError(
            "Prior sensitivity needs each draw's log prior and log-likelihood, which these draws lack. "
            "Sample the model with bayespsych.sample, which records them."
        )
    return stats["log_prior"] - _structural(idata), stats[TOTAL_LOG_LIKELIHOOD] + _structural(idata)


def _structural(idata: xr.DataTree) -> Any:
    terms: Any = idata["log_prior"] if "log_prior" in idata.children else {}
    return sum(terms[name] for name in STRUCTURAL if name in terms)
