"""Two scales together: the correlation and slope of their true scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.ctt.answers import MODELS
from bayespsych.ctt.classical.factor_analysis import factor_analysis
from bayespsych.ctt.coefficients import totals_association
from bayespsych.ctt.factor import log_unreliability
from bayespsych.ctt.fit import posterior
from bayespsych.ctt.fit.base import TrueScoreFit, coefficients_of, model_name, summary_of
from bayespsych.ctt.fit.likelihoods import modelled
from bayespsych.ctt.options import TwoScalesOptions
from bayespsych.data import Responses
from bayespsych.data.weighting import population_weights
from bayespsych.draws import SAMPLE_DIMS
from bayespsych.fits.base import crosscheck_table, fitted
from bayespsych.methods import Plot

ASSOCIATION = ["correlation", "observed_correlation", "slope", "observed_slope"]


def fit_two_scales(
    data: Responses,
    scales: Mapping[str, Sequence[str]],
    model: str = "congeneric",
    *,
    priors: Mapping[str, Any] | None = None,
    seed: int | None = None,
    draws: int = 1000,
    chains: int = 4,
    progress: bool = True,
    **sampler: Any,
) -> "TwoScalesFit":
    """Estimate how two scales relate once measurement error is taken out.

    Parameters
    ----------
    data : Responses
    scales : mapping
        Two names, each with its items. Slopes are of the second scale on the first.
    model : {"congeneric", "tau-equivalent", "parallel"}
    priors : mapping, optional
        See `bayespsych.models.two_scales`.
    seed, draws, chains, progress, **sampler
        See `bayespsych.sample`.

    Examples
    --------
    >>> import bayespsych as bp
    >>> data = bp.simulate.scale_pair(300, [0.7] * 3, [0.6] * 3, 0.5, seed=1)
    >>> fit = bp.fit_two_scales(data, {"x": data.items[:3], "y": data.items[3:]}, seed=1, progress=False)
    >>> table = bp.summarize(fit.association())
    """
    from bayespsych.ctt.model.two_scales import two_scales

    built = two_scales(data, scales, model, priors=priors)
    return fitted(TwoScalesFit, built, seed=seed, draws=draws, chains=chains, progress=progress, **sampler)


class TwoScalesFit(TrueScoreFit):
    """A fitted joint model of two scales. Its corrections treat items as the replications."""

    options: TwoScalesOptions

    construct = "two-scales"
    modelled = ("correlation", "slope", "omega")
    at_stake = "Omega and the true scores' correlation and slope", "those of the observed totals do"

    @property
    def title(self) -> str:
        x, y = self.options.scales
        return f"Scales {x} and {y}, {model_name(self)}: {self.setup.people:,} people"

    def association(self) -> xr.Dataset:
        """Draws of the true scores' ``correlation`` and ``slope``, and the same for the observed totals.

        A slope is in points of the second scale's total for each point of the first's.
        """
        return coefficients_of(self)[ASSOCIATION].assign_attrs(replication="items")

    def reliability(self) -> xr.Dataset:
        """Draws of ``omega``, along the dim ``scale``."""
        return coefficients_of(self)[["omega"]].assign_attrs(replication="items")

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """The `association`, and each scale's omega. A column ``misfit`` marks what a rejected model gave."""
        return summary_of(self, [coefficients_of(self)[[*ASSOCIATION, "omega"]]], prob)

    def assumptions(self) -> list[str]:
        x, y = self.options.scales
        assumption = (
            f"Slopes are of {y} on {x}. The correction treats items as the replications, and assumes that "
            "errors are unrelated across the scales, which repeated or similarly worded items would break."
        )
        return [assumption, *super().assumptions()]

    def crosscheck(self, prob: float = 0.95) -> pd.DataFrame:
        """Spearman's correction with maximum-likelihood omegas, beside the posterior.

        The totals are those of people who answered everything. Without 3 such people, only omega is checked.
        """
        data, scales = modelled(self), self.options.scales
        parts = [data.select(items=[item for item in own if item in data.items]) for own in scales.values()]
        # Two items alone cannot show a loading each.
        models = ["tau-equivalent" if len(part.items) < 3 else "congeneric" for part in parts]
        omega = [
            factor_analysis(part, max(self.options.model, model, key=MODELS.index), missing="fiml").omega
            for part, model in zip(parts, models, strict=True)
        ]
        totals = np.array([part.scores.to_numpy().sum(axis=1) for part in parts])
        weights = np.where(np.isnan(totals).any(axis=0), 0, population_weights(data))
        values = {}
        if np.count_nonzero(weights) >= 3:
            (xx, xy), (_, yy) = np.cov(np.nan_to_num(totals), aweights=weights)
            r, slope = xy / np.sqrt(xx * yy), xy / xx
            corrected = [r / np.sqrt(omega[0] * omega[1]), r, slope / omega[0], slope]
            values = dict(zip(ASSOCIATION, corrected, strict=True))
        values |= {f"omega[{name}]": value for name, value in zip(scales, omega, strict=True)}
        return crosscheck_table(pd.Series(values), self.summary(prob))

    def _derive(self) -> xr.Dataset:
        answers, second = posterior.answers(self), posterior.pattern(self).members[1]
        x, y = (posterior.parameters(self).isel(item=own) for own in (~second, second))
        correlation = self.posterior["correlation"].transpose(*SAMPLE_DIMS).to_numpy()
        slope = correlation * (y["loading"].sum("item") / x["loading"].sum("item")).to_numpy()
        parts = (posterior.factors(self).isel(item=own) for own in (~second, second))
        unreliability = np.stack([*map(log_unreliability, parts)], axis=-1)

        sandwich, fisher = posterior.sandwich(self), np.arctanh(correlation)
        observed = totals_association(answers, second, posterior.implied(self) or sandwich.paired(fisher))
        return xr.Dataset(
            {
                "correlation": (SAMPLE_DIMS, np.tanh(sandwich.widen(fisher))),
                "slope": (SAMPLE_DIMS, sandwich.widen(slope)),
                "observed_correlation": observed["correlation"],
                "observed_slope": observed["slope"],
                "omega": ((*SAMPLE_DIMS, "scale"), sandwich.reliability(unreliability)),
            },
            {"scale": list(self.options.scales)},
        )

    plot_correlation = Plot("ctt.plots:correlation")
