"""The reliability of one scale, or of a total and its subscales."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.ctt import coefficients, factor
from bayespsych.ctt.fit import in_use, likelihoods, posterior, subscales
from bayespsych.ctt.fit.base import TrueScoreFit, coefficients_of, model_name, summary_of
from bayespsych.ctt.fit.invariance import invariance
from bayespsych.ctt.fit.true_scores import conditional_sem, scores, true_scores
from bayespsych.ctt.formulas import require_goal
from bayespsych.ctt.options import CTTOptions
from bayespsych.data import Responses
from bayespsych.data.traits import GENERAL
from bayespsych.draws import SAMPLE_DIMS, with_intervals
from bayespsych.engine.matrices import by_pair
from bayespsych.errors import DataError, ModelError, require_known, warn
from bayespsych.fits.base import Comparer, fitted, generator, people_of
from bayespsych.methods import Plot

LOADINGS = ["loading", "standardized_loading", "loading_specific", "standardized_specific"]
OMEGAS = ["omega", "omega_hierarchical", "ecv", "omega_general", "omega_specific"]
ITEM_STATISTICS = [*LOADINGS, "item_rest", "alpha_if_dropped"]
BY_ITEMS = {"replication": "items"}


def fit_ctt(
    data: Responses,
    model: str = "congeneric",
    *,
    traits: Mapping[str, Any] | None = None,
    structure: str = "correlated",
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
    traits : mapping, optional
        Subscales: each one's name and its items, as in ``{"A": "A*", "C": ["C1", "C2", "C3"]}``.
    structure : {"correlated", "bifactor"}
        The subscales' traits correlate, and an item in none of them is left out. Or every item measures a general
        trait, and each subscale adds an independent one of its own.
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

    built = true_score(data, model, traits=traits, structure=structure, priors=priors)
    return fitted(CTTFit, built, seed=seed, draws=draws, chains=chains, progress=progress, **sampler)


class CTTFit(TrueScoreFit):
    """A fitted true-score model. Its coefficients treat items as the replications.

    With several traits, a method is about the total of all items unless it is given a ``trait=``.
    """

    options: CTTOptions

    construct = "ctt"
    comparer = Comparer(likelihoods.log_likelihoods, likelihoods.maximum_likelihood, likelihoods.nested_in)
    modelled = (*OMEGAS, *(subscales.OWN + name for name in OMEGAS), *LOADINGS, "correlation")
    at_stake = "Omega, the loadings and the true scores", "alpha does"

    @property
    def title(self) -> str:
        size = f"{self.setup.people:,} people, {self.posterior.sizes['item']} items"
        size += f", {len(self.options.traits)} subscales" if self.options.traits else ""
        return f"Reliability, {model_name(self)}: {size}"

    def reliability(self, trait: str | None = None) -> xr.Dataset:
        """Draws of ``alpha``, ``omega``, and ``sem``: the total's standard error of measurement, from alpha.

        A bifactor model adds the general trait's shares of the total's variance, ``omega_hierarchical``, and of
        the squared loadings, ``ecv``. For a subscale, named by `trait`, it adds omega's two parts: ``omega_general``
        from the general trait, and ``omega_specific`` from the subscale's own.

        Examples
        --------
        >>> import bayespsych as bp
        >>> fit = bp.fit_ctt(bp.datasets.load("lsat7"), seed=1, progress=False)
        >>> table = bp.summarize(bp.ctt.spearman_brown(fit.reliability()["omega"], [2, 4]))
        """
        return _among(self._of(trait), ["alpha", *OMEGAS, "sem"]).assign_attrs(BY_ITEMS)

    def total_sd(self, trait: str | None = None) -> xr.DataArray:
        """Draws of the standard deviation of the total score."""
        return self._of(trait)["total_sd"]

    def probability_above(self, goal: float, trait: str | None = None) -> pd.Series:
        """The posterior probability that alpha, and that omega, exceeds `goal`."""
        require_goal(goal)
        if self.misfit:
            warn(f"{self.misfit} Omega's probability rests on that model.")
        shares = (self.reliability(trait)[["alpha", "omega"]] > goal).mean()
        return shares.to_pandas().rename(f"P(> {goal:g})")

    def item_statistics(self) -> xr.Dataset:
        """Draws of ``loading``, ``standardized_loading``, ``item_rest`` and ``alpha_if_dropped``, by item.

        With correlated traits these are within the item's own subscale. In a bifactor model they are on the general
        trait and the total, and ``loading_specific`` and ``standardized_specific`` are on the item's own trait.
        """
        return _among(coefficients_of(self), ITEM_STATISTICS)

    def item_table(self, prob: float = 0.95) -> pd.DataFrame:
        """`item_statistics` as medians with ``_lower`` and ``_upper`` ends, after any item labels.

        If `check` rejects the model, a column ``loading_misfit`` says so.
        """
        table = pd.DataFrame(index=self.posterior.get_index("item"))
        if self.data.labels:
            table["label"] = [self.data.labels.get(item, "") for item in table.index]
        if traits := self.options.traits:
            trait = {item: name for name, items in traits.items() for item in items}
            table["trait"] = [trait.get(item, GENERAL) for item in table.index]
        table = table.join(with_intervals(self.item_statistics(), prob))
        return table.assign(loading_misfit=True) if self.misfit else table

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """Alpha, omega, the standard error of measurement and the standardised loadings.

        Several traits add each subscale's alpha and omega, and the correlations of their true scores.
        If `check` rejects the model, a column ``misfit`` marks the rows that rest on it.
        """
        parts = [self.reliability(), coefficients_of(self)[["standardized_loading"]]]
        if self.options.traits:
            scales = self.scales()
            parts.insert(1, _among(scales, ["alpha", "omega", "omega_specific"]))
            if scales.sizes["trait"] > 1:
                parts.insert(2, by_pair(scales["correlation"]).to_dataset())
        return summary_of(self, parts, prob)

    def assumptions(self) -> list[str]:
        notes = ["Alpha, omega and the SEM treat items as the replications, not occasions or raters."]
        if self.options.traits:
            notes.append("A coefficient that names no subscale is of the total of all the items.")
        return [*notes, *super().assumptions()]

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

    def by_group(self, trait: str | None = None) -> xr.Dataset:
        """Draws of ``alpha``, ``sem`` and ``total_sd`` within each group of ``read_responses(group=)``.

        Reliability falls where scores spread less, so compare groups' precision by the SEM. The coordinate
        ``n`` counts the people. A group that has too few gets NaN, with a warning.
        """
        answers, rng = posterior.answers(self).on(posterior.items_of(self, trait)), generator(self)
        if self.data.group is None:
            raise DataError("These data have no groups. Read them with group='column'.")
        if posterior.is_implied(self) and posterior.items_of(self, trait).all():
            raise DataError("With booklets, groups are compared on one subscale at a time. Give trait=.")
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
    scores = scores
    scales = subscales.scales
    scale_table = subscales.scale_table
    added_value = subscales.added_value
    invariance = invariance
    conditional_sem = conditional_sem

    def _of(self, trait: str | None) -> xr.Dataset:
        """The coefficients of the total, or of a subscale under the same names."""
        whole = posterior.items_of(self, trait).all()
        return coefficients_of(self) if whole else self.scales().sel(trait=trait, drop=True)

    def _derive(self) -> xr.Dataset:
        answers, factors = posterior.answers(self), posterior.factors(self)
        sandwich = posterior.sandwich(self)
        unreliability = factor.log_unreliability(factors).to_numpy()
        bootstrap = posterior.implied(self) or sandwich.paired(unreliability)
        derived = coefficients.internal_consistency(answers, bootstrap)
        derived["omega"] = SAMPLE_DIMS, sandwich.reliability(unreliability)
        item_sd = np.sqrt(((factors["loading"] ** 2).sum("factor") + factors["error_sd"] ** 2).to_numpy())
        arrays, by_item = posterior.arrays(self), (*SAMPLE_DIMS, "item")
        for name, standardized in batched(LOADINGS, 2):
            if name in arrays:
                derived[name] = by_item, sandwich.widen(arrays[name])
                # On Fisher's scale a loading near 1 has so long a tail that stretching it could pass zero.
                angle = sandwich.widen(np.arcsin(arrays[name] / item_sd))
                derived[standardized] = by_item, np.sin(angle.clip(-np.pi / 2, np.pi / 2))
        if self.options.traits:
            derived = subscales.derived(self, sandwich, bootstrap, derived)
        for name in ("alpha", "omega", "sem", "alpha_if_dropped"):
            derived[name].attrs.update(BY_ITEMS)
        return derived

    def _splits(self, halves: list[np.ndarray]) -> xr.DataArray:
        bootstrap = posterior.implied(self) or posterior.bootstrap(self)
        draws = coefficients.split_halves(posterior.answers(self), halves, bootstrap)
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
    plot_scales = Plot("ctt.plots:scales")
    plot_correlations = Plot("ctt.plots:correlations")
    plot_added_value = Plot("ctt.plots:added_value")
    plot_invariance = Plot("ctt.plots:invariance_by")
    plot_norms = Plot("plots.in_use:norms")
    plot_change = Plot("plots.in_use:change")


def _among(draws: xr.Dataset, names: list[str]) -> xr.Dataset:
    return draws[[name for name in names if name in draws]]
