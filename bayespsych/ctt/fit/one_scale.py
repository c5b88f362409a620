"""The reliability of one scale."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.ctt import coefficients, factor
from bayespsych.ctt.fit import in_use, likelihoods, posterior
from bayespsych.ctt.fit.base import TrueScoreFit, coefficients_of, model_name, summary_of
from bayespsych.ctt.fit.true_scores import conditional_sem, true_scores
from bayespsych.ctt.formulas import require_goal
from bayespsych.data import Responses
from bayespsych.draws import SAMPLE_DIMS, with_intervals
from bayespsych.errors import DataError, ModelError, require_known, warn
from bayespsych.fits.base import Comparer, fitted, generator, people_of
from bayespsych.methods import Plot

ITEM_STATISTICS = ["loading", "standardized_loading", "item_rest", "alpha_if_dropped"]
BY_ITEMS = {"replication": "items"}


def fit_ctt(
    data: Responses,
    model: str = "congeneric",
    *,
    priors: Mapping[str, Any] | None = None,
    seed: int | None = None,
    draws: int = 1000,
    chains: int = 4,
    progress: bool = True,
    **sampler: Any,
) -> "CTTFit":
    """Estimate the reliability of a scale's total score, from everyone who answered anything.

    Parameters
    ----------
    data : Responses
        With ``cluster=``, the intervals allow for the clusters. With ``survey=``, every figure follows the design.
    model : {"congeneric", "tau-equivalent", "parallel"}
        The model behind omega, the loadings and the true scores. Alpha does not depend on it.
    priors : mapping, optional
        See `bayespsych.models.true_score`.
    seed, draws, chains, progress, **sampler
        See `bayespsych.sample`.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_ctt(bp.datasets.load("lsat7"), seed=1, progress=False)
    >>> round(float(fit.reliability()["alpha"].median()), 2)
    0.45
    """
    from bayespsych.ctt.model.one_scale import true_score

    built = true_score(data, model, priors=priors)
    return fitted(CTTFit, built, seed=seed, draws=draws, chains=chains, progress=progress, **sampler)


class CTTFit(TrueScoreFit):
    """A fitted true-score model of one scale. Its coefficients treat items as the replications."""

    construct = "ctt"
    comparer = Comparer(likelihoods.log_likelihoods, likelihoods.maximum_likelihood, likelihoods.nested_in)
    modelled = ("omega", "loading", "standardized_loading")
    at_stake = "Omega, the loadings and the true scores rest on the model, and may be wrong; alpha does not."

    @property
    def title(self) -> str:
        size = f"{self.setup.people:,} people, {self.posterior.sizes['item']} items"
        return f"Reliability, {model_name(self)}: {size}"

    def reliability(self) -> xr.Dataset:
        """Draws of ``alpha``, ``omega``, and ``sem``: the total's standard error of measurement, from alpha.

        Examples
        --------
        >>> import bayespsych as bp
        >>> fit = bp.fit_ctt(bp.datasets.load("lsat7"), seed=1, progress=False)
        >>> table = bp.summarize(bp.ctt.spearman_brown(fit.reliability()["omega"], [2, 4]))
        """
        return coefficients_of(self)[["alpha", "omega", "sem"]].assign_attrs(BY_ITEMS)

    def total_sd(self) -> xr.DataArray:
        """Draws of the standard deviation of the total score."""
        return coefficients_of(self)["total_sd"]

    def probability_above(self, goal: float) -> pd.Series:
        """The posterior probability that alpha, and that omega, exceeds `goal`."""
        require_goal(goal)
        if self.misfit:
            warn(f"{self.misfit} Omega's probability rests on that model.")
        shares = (self.reliability()[["alpha", "omega"]] > goal).mean()
        return shares.to_pandas().rename(f"P(> {goal:g})")

    def item_statistics(self) -> xr.Dataset:
        """Draws of ``loading``, ``standardized_loading``, ``item_rest`` and ``alpha_if_dropped``, by item."""
        return coefficients_of(self)[ITEM_STATISTICS]

    def item_table(self, prob: float = 0.95) -> pd.DataFrame:
        """`item_statistics` as medians with ``_lower`` and ``_upper`` ends, after any item labels.

        If `check` rejects the model, a column ``loading_misfit`` says so.
        """
        table = pd.DataFrame(index=self.posterior.get_index("item"))
        if self.data.labels:
            table["label"] = [self.data.labels.get(item, "") for item in table.index]
        table = table.join(with_intervals(self.item_statistics(), prob))
        return table.assign(loading_misfit=True) if self.misfit else table

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """Alpha, omega, the standard error of measurement and the standardised loadings.

        If `check` rejects the model, a column ``misfit`` marks the rows that rest on it.
        """
        return summary_of(self, ["alpha", "omega", "sem", "standardized_loading"], prob)

    def assumptions(self) -> list[str]:
        replication = "Alpha, omega and the SEM treat items as the replications, not occasions or raters."
        return [replication, *super().assumptions()]

    def split_half(self, half: Sequence[str] | None = None) -> xr.DataArray:
        """Draws of the whole scale's reliability from two parts (Flanagan-Rulon, or Raju if unequal).

        Parameters
        ----------
        half : list of str, optional
            The items of one part. By default, the first, third, fifth and so on.
        """
        items = posterior.answers(self).items
        half = items[::2] if half is None else [half] if isinstance(half, str) else list(half)
        for item in half:
            require_known(item, items, "item", DataError)
        if not 0 < len(set(half)) < len(items):
            raise ModelError("half must hold some of the items, and leave some for the other half.")
        return self._splits([np.isin(items, half)]).squeeze("split", drop=True)

    def random_splits(self, n: int = 100, *, seed: int | None = None) -> xr.DataArray:
        """`split_half` for `n` random splits, along the dim ``split``. Their mean tends to alpha."""
        if n < 1:
            raise ModelError(f"n must be at least 1, not {n}.")
        rng, k = generator(self, seed), len(posterior.answers(self).items)
        return self._splits([rng.permutation(k) < k // 2 for _ in range(n)])

    def by_group(self) -> xr.Dataset:
        """Draws of ``alpha``, ``sem`` and ``total_sd`` within each group of ``read_responses(group=)``.

        Reliability falls where scores spread less, so compare groups' precision by the SEM. The coordinate
        ``n`` counts the people. A group that has too few gets NaN, with a warning.
        """
        answers, rng = posterior.answers(self), generator(self)
        if self.data.group is None:
            raise DataError("These data have no groups. Read them with group='column'.")
        names = ["alpha", "sem", "total_sd"]
        group = self.data.group.to_numpy()[answers.rows]
        sizes = self.data.group.iloc[answers.rows].value_counts().sort_index()
        results = []
        for name in sizes.index:
            members = answers.among(group == name)
            try:
                bootstrap = posterior.bootstrap(self, members, rng)
                if not (members.seen.sum(axis=0) > 1).all():
                    raise DataError("Some items have fewer than 2 answers there.")
                results.append(coefficients.internal_consistency(members, bootstrap)[names])
            except DataError as error:
                warn(f"The group {name!r} has no reliability. {error}")
                results.append(xr.full_like(coefficients_of(self)[names], np.nan))
        draws = xr.concat([posterior.labelled(self, result) for result in results], "group")
        labelled = draws.assign_coords(group=list(sizes.index), n=("group", sizes.to_numpy()))
        return labelled.transpose(..., "group").assign_attrs(BY_ITEMS)

    crosscheck = likelihoods.crosscheck
    norms = in_use.norms
    reliable_change = in_use.reliable_change
    true_scores = true_scores
    conditional_sem = conditional_sem

    def _derive(self) -> xr.Dataset:
        answers, parameters = posterior.answers(self), posterior.parameters(self)
        unreliability = factor.log_unreliability(posterior.factors(self)).to_numpy()
        sandwich = posterior.sandwich(self)
        # On Fisher's scale a loading near 1 has so long a tail that stretching it could pass zero.
        angle = np.arctan((parameters["loading"] / parameters["error_sd"]).to_numpy())
        by_item = (*SAMPLE_DIMS, "item")
        derived = coefficients.internal_consistency(answers, sandwich.paired(unreliability)).assign(
            omega=(SAMPLE_DIMS, sandwich.reliability(unreliability)),
            loading=(by_item, sandwich.widen(parameters["loading"].to_numpy())),
            standardized_loading=(by_item, np.sin(sandwich.widen(angle).clip(-np.pi / 2, np.pi / 2))),
        )
        for name in ("alpha", "omega", "sem", "alpha_if_dropped"):
            derived[name].attrs.update(BY_ITEMS)
        return derived

    def _splits(self, halves: list[np.ndarray]) -> xr.DataArray:
        draws = coefficients.split_halves(posterior.answers(self), halves, posterior.bootstrap(self))
        return posterior.labelled(
            self, xr.DataArray(draws, None, (*SAMPLE_DIMS, "split"), "split_half", BY_ITEMS)
        )

    plot_reliability = Plot("ctt.plots:reliability")
    plot_items = Plot("ctt.plots:item_statistics")
    plot_histograms = Plot("ctt.plots:histograms", of=partial(people_of, purpose="a histogram"))
    plot_length = Plot("ctt.plots:length")
    plot_true_scores = Plot("ctt.plots:true_scores")
    plot_conditional_sem = Plot("plots.errors:conditional_sem")
    plot_groups = Plot("ctt.plots:groups")
    plot_norms = Plot("plots.in_use:norms")
    plot_change = Plot("plots.in_use:change")
