"""A posterior predictive check of the factor structure of one scale or two."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.ctt.answers import Answers
from bayespsych.data.patterns import distinct
from bayespsych.draws import SAMPLE_DIMS, tails, thin

# Large samples detect any misfit, so it must also be this large before it is flagged.
NOTABLE_SRMR = 0.05
NOTABLE_RESIDUAL = 0.1
# Every fit is checked, so a large one gets fewer replicates: as many as this many simulated cells allow.
MOST_REPLICATES, FEWEST_REPLICATES, CELLS = 500, 60, 50_000_000


@dataclass(frozen=True, repr=False, eq=False)
class StructureCheck:
    """How far the items' covariances are from the model's, in units of a correlation.

    Attributes
    ----------
    srmr : float
        The standardised root mean square residual, about the posterior mean of the model's covariances.
    p_value : float
        The share of data sets replicated from the posterior that fit at least as badly as the real one.
    ok : bool
        False if the misfit is both clear (p below .05) and sizeable (SRMR above .05, or a flagged pair).
    pairs : DataFrame
        For each pair of items: ``n``, the ``observed`` and ``expected`` correlation, the ``residual``, the
        ``lower`` and ``upper`` ends of the replicated correlations, and whether the pair is ``flagged`` for a
        residual above .1 and beyond chance, allowing for the number of pairs. The largest come first.
    """

    srmr: float
    p_value: float
    pairs: pd.DataFrame

    @property
    def ok(self) -> bool:
        return not (self.p_value < 0.05 and (self.srmr > NOTABLE_SRMR or self.pairs["flagged"].any()))

    def __repr__(self) -> str:
        p_value = f"{self.p_value:.3f}" if self.p_value >= 0.001 else "below 0.001"
        figures = f"SRMR {self.srmr:.3f}, predictive p {p_value}"
        if not self.ok:
            first, second = self.pairs.index[0]
            return (
                f"The model does not reproduce the items' covariances ({figures}). The largest residual "
                f"correlation is {self.pairs['residual'].iloc[0]:+.2f}, between {first} and {second}."
            )
        if self.p_value < 0.05:
            return f"The items' covariances depart from the model detectably, but by little ({figures})."
        return f"The check finds no misfit in the items' covariances ({figures})."


def is_close(answers: Answers, parameters: xr.Dataset) -> bool:
    """Whether the residuals are too small for `check_structure` to fail, which needs no replicates to tell."""
    drawn = thin(parameters, MOST_REPLICATES).transpose(..., "item")
    loadings, error_sds = (
        drawn[name].to_numpy().reshape(-1, len(answers.items)) / answers.spread
        for name in ("loading", "error_sd")
    )
    expected = (loadings.T @ loadings + np.diag((error_sds**2).sum(axis=0))) / len(error_sds)
    compared = np.triu(~answers.unpaired)
    residual = (answers.products - expected)[compared]
    srmr = np.sqrt(np.average(residual**2, weights=answers.together.clip(1)[compared]))
    # The margin allows for the check's using fewer draws.
    return bool(max(srmr / NOTABLE_SRMR, np.abs(residual).max() / NOTABLE_RESIDUAL) < 0.9)


def check_structure(
    answers: Answers, parameters: xr.Dataset, prob: float, rng: np.random.Generator
) -> StructureCheck:
    """Replicate new people with the same missing answers, from draws of `parameters`.

    These are ``error_sd`` by item, and ``loading`` by item and ``factor``, on independent factors.
    """
    from scipy.special import ndtri

    answers = answers.among(answers.weights > 0) if answers.survey else answers
    k, factors = len(answers.items), parameters.sizes["factor"]
    patterns, which, counts = distinct(answers.seen)
    common = counts >= k + factors
    seen = np.vstack([answers.seen[~common[which]], np.repeat(patterns[common], k + factors, axis=0)])
    replicates = np.clip(CELLS // (k * max(len(seen), 4 * k)), FEWEST_REPLICATES, MOST_REPLICATES)
    drawn = thin(parameters, int(replicates)).transpose(*SAMPLE_DIMS, "factor", "item")
    loadings = drawn["loading"].to_numpy().reshape(-1, factors, k) / answers.spread
    error_sds = drawn["error_sd"].to_numpy().reshape(-1, k) / answers.spread
    together, compared = answers.together.clip(1), ~answers.unpaired
    row, column = np.nonzero(np.triu(compared))
    count, observed = together[row, column], answers.products[row, column]

    inflation = np.sqrt(np.mean(_variance_ratio(answers)[row, column][row != column]).clip(1))

    implied, errors = np.empty((2, len(loadings), len(row)))
    worse = np.empty(len(loadings))
    for draw, (loading, error_sd) in enumerate(zip(loadings, error_sds, strict=True)):
        rare = rng.standard_normal((counts[~common].sum(), k + factors))
        noise = np.vstack([rare, *(_bartlett(n, k + factors, rng) for n in counts[common])])
        z = seen * (noise[:, :factors] @ loading + noise[:, factors:] * error_sd)
        model = loading.T @ loading + np.diag(error_sd**2)
        implied[draw] = model[row, column]
        gaps = np.array([answers.products - model, inflation * (z.T @ z / together - model)])
        # Weighting by the model's inverse keeps noise along the common factor from hiding misfit.
        weighted = np.linalg.solve(model, gaps * compared * np.sqrt(together))
        real, replicated = np.einsum("sjl,slj->s", weighted, weighted)
        errors[draw], worse[draw] = gaps[1, row, column], replicated >= real

    expected = implied.mean(axis=0)
    lower, upper = np.quantile(implied + errors, tails(prob), axis=0)
    residual = observed - expected
    beyond_chance = -ndtri(tails(prob)[0] / max(len(row) - k, 1)) * errors.std(axis=0)
    names = np.array(answers.items, dtype=object)
    pairs = pd.DataFrame(
        {
            "n": count.astype(int),
            "observed": observed,
            "expected": expected,
            "residual": residual,
            "lower": lower,
            "upper": upper,
            "flagged": abs(residual) > np.maximum(NOTABLE_RESIDUAL, beyond_chance),
        },
        pd.MultiIndex.from_arrays([names[row], names[column]], names=["item", "other"]),
    )[row != column]
    srmr = np.sqrt(np.average(residual**2, weights=count))
    largest_first = pairs.sort_values("residual", key=lambda r: -abs(r))
    return StructureCheck(float(srmr), float(worse.mean()), largest_first)


def _variance_ratio(answers: Answers) -> np.ndarray:
    """Each product's variance over that in the normal replicates. Skewed items or a design would pass for misfit."""
    z, together, products = np.nan_to_num(answers.z), answers.together.clip(1), answers.products
    if not (survey := answers.survey):
        return (z.T**2 @ z**2) / together / (1 + 2 * products**2)
    variances = []
    for j, seen in enumerate(answers.seen.T):
        both = answers.seen & seen[:, None]
        moves = survey.changes(z * z[:, [j]] - both * products[j]) / (answers.weights @ both).clip(1e-9)
        variances.append(survey.factors @ moves**2)
    return np.array(variances) * together / (1 + products**2)


def _bartlett(people: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """A square matrix whose cross-products are those of `people` rows of standard normals."""
    diagonal = np.sqrt(rng.chisquare(people - np.arange(size)))
    return np.triu(rng.standard_normal((size, size)), 1) + np.diag(diagonal)
