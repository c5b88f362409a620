"""What a fit of several traits says about each of them."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.bootstrap import Bootstrap
from bayespsych.ctt import coefficients, subscales
from bayespsych.ctt.fit import posterior
from bayespsych.ctt.fit.base import ALMOST, coefficients_of
from bayespsych.ctt.sandwich import Sandwich
from bayespsych.draws import SAMPLE_DIMS, point, with_intervals
from bayespsych.errors import DataError, ModelError

if TYPE_CHECKING:
    from bayespsych.ctt.fit.one_scale import CTTFit

# A subscale's coefficients are kept beside the total's, with this before their names.
OWN = "trait_"
BY_TRAIT = (*SAMPLE_DIMS, "trait")


def scales(fit: "CTTFit") -> xr.Dataset:
    """Draws for each subscale's total, along ``trait``, and of their correlations, also along ``other_trait``.

    Returns
    -------
    Dataset
        ``mean``, ``total_sd``, and what `reliability` gives for a trait; the ``correlation`` of the subscales'
        true scores, and the ``observed_correlation`` of their totals.

    Examples
    --------
    >>> data = bp.simulate.subscales(200, {"A": [0.7] * 3, "B": [0.6] * 3}, 0.4, seed=1)
    >>> fit = bp.fit_ctt(data, traits={"A": "A*", "B": "B*"}, seed=1, progress=False)
    >>> fit.scales()["correlation"].dims
    ('chain', 'draw', 'trait', 'other_trait')
    """
    draws = _several(fit, "scales")
    own = {name: str(name).removeprefix(OWN) for name in draws if str(name).startswith(OWN)}
    return draws[[*own, "correlation", "observed_correlation"]].rename(own).assign_attrs(replication="items")


def scale_table(fit: "CTTFit", prob: float = 0.95) -> pd.DataFrame:
    """Every subscale's mean, SD, reliability and correlations, in one table.

    Returns
    -------
    DataFrame
        By ``trait``: its ``items``, the total's ``mean`` and ``sd``, and ``alpha`` and ``omega`` with their
        ``_lower`` and ``_upper`` ends. ``r_NAME`` is its total's correlation with that of the trait NAME, and
        ``true_r_NAME`` that of their true scores. `scales` has the draws of all of them.

    Examples
    --------
    >>> data = bp.simulate.subscales(200, {"A": [0.7] * 3, "B": [0.6] * 3}, 0.4, seed=1)
    >>> fit = bp.fit_ctt(data, traits={"A": "A*", "B": "B*"}, seed=1, progress=False)
    >>> list(fit.scale_table().columns[-4:])
    ['r_A', 'r_B', 'true_r_A', 'true_r_B']
    """
    _several(fit, "scale_table")
    median = point(draws := scales(fit))
    first = {
        "items": posterior.pattern(fit).members.sum(axis=1),
        "mean": median["mean"],
        "sd": median["total_sd"],
    }
    parts = [
        pd.DataFrame(first, draws.get_index("trait")),
        with_intervals(draws[["alpha", "omega"]], prob),
        median["observed_correlation"].to_pandas().add_prefix("r_"),
        median["correlation"].to_pandas().add_prefix("true_r_"),
    ]
    return pd.concat(parts, axis=1).assign(**{"misfit": True} if fit.misfit else {})


def added_value(fit: "CTTFit") -> xr.Dataset:
    """Draws of whether each subscore is worth reporting beside the total (Haberman, 2008), along ``trait``.

    A PRMSE is the share of the variance of a subscale's true score that a prediction explains. Like alpha, these
    need no factor model.

    Returns
    -------
    Dataset
        ``prmse_subscore``, which is the subscale's alpha, ``prmse_total`` and ``prmse_both``; and ``added_value``,
        the first less the second. A subscore adds value where that is above zero. A subscale whose alpha is not
        above zero has NaN for the last three.

    Examples
    --------
    >>> data = bp.simulate.subscales(400, {"A": [0.8] * 4, "B": [0.8] * 4}, 0.2, seed=1)
    >>> fit = bp.fit_ctt(data, traits={"A": "A*", "B": "B*"}, seed=1, progress=False)
    >>> (fit.added_value()["added_value"] > 0).mean(["chain", "draw"]).values.tolist()
    [1.0, 1.0]
    """
    draws = _several(fit, "added_value").rename(trait_alpha="prmse_subscore")
    found = draws[["prmse_subscore", "prmse_total", "prmse_both"]]
    return found.assign(added_value=found["prmse_subscore"] - found["prmse_total"])


def derived(fit: "CTTFit", sandwich: Sandwich, bootstrap: Bootstrap, total: xr.Dataset) -> xr.Dataset:
    """The coefficients of the `total`, joined by those of the subscales."""
    answers, factors, pattern = posterior.answers(fit), posterior.factors(fit), posterior.pattern(fit)
    names, members, parts = list(fit.options.traits or ()), pattern.members, []
    for name, own in zip(names, members, strict=True):
        try:
            parts.append(coefficients.internal_consistency(answers.on(own), bootstrap))
        except DataError as refusal:
            raise DataError(f"In the trait {name!r}: {refusal}") from None
    if not pattern.general:
        # With no general trait, an item is judged by its own scale.
        total = total.assign(
            xr.concat([p[["item_rest", "alpha_if_dropped"]] for p in parts], "item").data_vars
        )
    found: dict[str, Any] = {
        name: np.dstack([p[name] for p in parts]) for name in ("alpha", "sem", "total_sd")
    }
    found["mean"] = sandwich.widen(factors["item_mean"].to_numpy() @ members.T)

    loading, error = factors["loading"].to_numpy(), factors["error_sd"].to_numpy() ** 2
    sums = loading @ members.T
    true = np.sum(sums**2, axis=-2)
    variance = true + error @ members.T
    found["omega"] = sandwich.reliability(np.log1p(-true / variance))
    if pattern.general:
        general, omega = sums[..., 0, :] ** 2, total["omega"].to_numpy()
        found["omega_general"] = sandwich.share(general / variance).clip(max=found["omega"])
        found["omega_specific"] = sandwich.share((true - general) / variance).clip(max=found["omega"])
        whole, squares = loading.sum(axis=-1) ** 2, np.sum(loading**2, axis=-1)
        hierarchical = sandwich.share(whole[..., 0] / (whole.sum(axis=-1) + error.sum(axis=-1))).clip(
            max=omega
        )
        ecv = sandwich.share(squares[..., 0] / squares.sum(axis=-1))
        total = total.assign(omega_hierarchical=(SAMPLE_DIMS, hierarchical), ecv=(SAMPLE_DIMS, ecv))
        correlation = sums.mT @ sums / np.sqrt(true[..., None] * true[..., None, :])
    else:
        correlation = posterior.arrays(fit)["correlation"]
    fisher = np.arctanh(correlation[..., *np.triu_indices(len(names), 1)].clip(-ALMOST, ALMOST))
    correlation = subscales.matrices(np.tanh(sandwich.widen(fisher)), len(names))
    total = total.assign({OWN + name: (BY_TRAIT, draws) for name, draws in found.items()})
    total = total.assign(subscales.relations(answers, members, found["alpha"], bootstrap).data_vars)
    total = total.assign(correlation=((*BY_TRAIT, "other_trait"), correlation))
    return total.assign_coords(trait=names, other_trait=names)


def _several(fit: "CTTFit", what: str) -> xr.Dataset:
    if not fit.options.traits:
        raise ModelError(f"{what}() is for a fit of several traits. Name them and their items with traits=.")
    return coefficients_of(fit)
