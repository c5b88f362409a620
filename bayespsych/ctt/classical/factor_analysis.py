"""Factor models by maximum likelihood."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayespsych.ctt.classical.likelihood import SMALLEST_ERROR, Points, maximise
from bayespsych.ctt.options import structure_of
from bayespsych.data import Responses, require_responses
from bayespsych.data.weighting import population_weights
from bayespsych.errors import DataError, ModelError, listing, require_known, warn


class WeightedScores(NamedTuple):
    scores: pd.DataFrame
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class FactorAnalysis:
    """A maximum-likelihood solution.

    Attributes
    ----------
    items : DataFrame
        ``mean``, ``loading``, ``error_variance`` and ``standardized_loading``; in a bifactor model these loadings
        are on the general trait, and ``loading_specific`` follows.
    omega, omega_standardized : float
        The reliability of the sum of the items, and of the standardised items.
    loglik : float
    n_parameters, n : int
    scales : DataFrame or None
        By trait: ``omega``, and in a bifactor model its parts ``omega_general`` and ``omega_specific``.
    correlation : DataFrame or None
        Of the subscales' true scores.
    omega_hierarchical, ecv : float or None
        In a bifactor model, the general trait's share of the total's variance, and of the squared loadings.
    """

    items: pd.DataFrame
    omega: float
    omega_standardized: float
    loglik: float
    n_parameters: int
    n: int
    scales: pd.DataFrame | None = None
    correlation: pd.DataFrame | None = None
    omega_hierarchical: float | None = None
    ecv: float | None = None


def omega(data: Responses, *, missing: str = "listwise", standardized: bool = False) -> float:
    """McDonald's omega, from the congeneric `factor_analysis`. A miskeyed item lowers it.

    Examples
    --------
    >>> import bayespsych as bp
    >>> round(bp.classical.omega(bp.datasets.load("lsat7")), 2)
    0.46
    """
    solution = factor_analysis(data, missing=missing)
    return solution.omega_standardized if standardized else solution.omega


def factor_analysis(
    data: Responses,
    model: str = "congeneric",
    *,
    traits: Mapping[str, Any] | None = None,
    structure: str = "correlated",
    missing: str = "listwise",
) -> FactorAnalysis:
    """Fit a Gaussian factor model with free item means, by maximum likelihood.

    Parameters
    ----------
    data : Responses
    model : {"congeneric", "tau-equivalent", "parallel"}
    traits, structure
        As in `bayespsych.fit_ctt`.
    missing : {"listwise", "fiml"}
        "fiml" (full information) uses everyone who answered anything.

    Examples
    --------
    >>> import bayespsych as bp
    >>> bp.classical.factor_analysis(bp.datasets.load("lsat7"), "parallel").n_parameters
    7
    """
    data, layout = structure_of(data, traits, structure, model)
    scores, people = varying_items(data, missing, ("listwise", "fiml"))
    n, k = scores.shape
    if model == "congeneric" and k < 3:
        raise ModelError("The congeneric model needs three items. Use model='tau-equivalent'.")
    centre, sd = scores.mean().to_numpy(), scores.std().to_numpy()
    members = layout.members(list(scores)) if layout else np.ones((1, k), bool)
    general, points = bool(layout and layout.general), Points.of((scores.to_numpy() - centre) / sd, people)
    mean, loading, error, correlation, deviance, size = maximise([points], members, general, model, sd)
    if (error <= SMALLEST_ERROR).any():
        warn(
            f"Maximum likelihood gives {listing(scores.columns[error <= SMALLEST_ERROR])} no error variance "
            "(a Heywood case), so its omega is doubtful."
        )
    error = np.where(error <= SMALLEST_ERROR, 0, error)
    item_sd, main = (
        np.sqrt(np.sum(loading**2, axis=0) + error),
        loading[0] if general else loading.sum(axis=0),
    )
    items = {"mean": centre + sd * mean, "loading": sd * main, "error_variance": sd**2 * error}
    items |= {"standardized_loading": main / item_sd} | (
        {"loading_specific": sd * loading[1:].sum(axis=0)} if general else {}
    )

    # The total, the total of the standardised items, and each subscale's.
    weights = np.vstack([sd, 1 / item_sd, sd * members])
    sums = weights @ loading.T
    true = sums @ correlation @ sums.T
    variance = true.diagonal() + weights**2 @ error
    omegas, by_general, more = true.diagonal() / variance, sums[:, 0] ** 2 / variance, {}
    if layout:
        names, spread = pd.Index(layout.names, name="trait"), np.sqrt(true.diagonal()[2:])
        more["correlation"] = pd.DataFrame(
            true[2:, 2:] / np.outer(spread, spread), names, names.rename("other_trait")
        )
        more["scales"] = pd.DataFrame({"omega": omegas[2:]}, names)
    if general:
        squares = loading**2 @ sd**2
        more["scales"] = more["scales"].assign(
            omega_general=by_general[2:], omega_specific=(omegas - by_general)[2:]
        )
        more |= {"omega_hierarchical": float(by_general[0]), "ecv": float(squares[0] / squares.sum())}
    loglik = float(-deviance / 2 - people @ scores.notna().to_numpy() @ np.log(sd))
    return FactorAnalysis(
        pd.DataFrame(items, scores.columns), float(omegas[0]), float(omegas[1]), loglik, size, n, **more
    )


def varying_items(data: Responses, missing: str, choices: Sequence[str] = ("listwise",)) -> WeightedScores:
    """The scores that a textbook estimator uses: no constant item, and under "listwise" no gap."""
    require_responses(data)
    require_known(missing, choices, "treatment of missing answers (missing=)")
    weights = pd.Series(population_weights(data.scored()), data.people)
    everything = data.scored().scores.to_pandas()[weights > 0]
    if everything.notna().any(axis=1).sum() < 2:
        raise DataError("Reliability needs at least 2 people with answers.")
    scores = everything.loc[:, everything.max() > everything.min()].dropna(how="all")
    if missing == "listwise" and scores.shape[1] > 1:
        scores = scores.dropna()
        if len(scores) < 2:
            raise DataError(
                f"{'Only one person' if len(scores) else 'Nobody'} answered every item, so there is no "
                "listwise estimate. bp.fit_ctt fits a model that uses everyone who answered anything."
            )
        scores = scores.loc[:, scores.max() > scores.min()]
    aside = everything.columns.difference(scores.columns, sort=False)
    if scores.shape[1] < 2:
        constant = f" Scores do not vary on {listing(aside)}." if len(aside) else ""
        raise DataError(f"Reliability needs at least 2 items whose scores vary (items=).{constant}")
    if len(aside):
        warn(f"Set aside {listing(aside)}: the scores do not vary among the people used.")
    return WeightedScores(scores, weights[scores.index].to_numpy())
