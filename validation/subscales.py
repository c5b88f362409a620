"""Do the 95% intervals of correlations between traits, omega hierarchical, added value and invariance cover?

The truth is the maximum-likelihood value in a sample so large that its error is about a fortieth of a posterior SD.
"""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

import bayespsych as bp

TITLE = "Subscales and invariance"
CONDITIONS = [
    {"structure": "correlated", "scores": "skewed", "people": 300, "design": "booklets"},
    {"structure": "correlated", "scores": "normal", "people": 400, "design": "survey"},
    {"structure": "two scales", "scores": "skewed", "people": 300, "design": "gaps"},
    {"structure": "bifactor", "scores": "skewed", "people": 500, "design": "complete"},
    {"structure": "invariance", "scores": "normal", "people": 400, "design": "clusters"},
]
REPLICATIONS = [60, 60, 200, 100, 200]
POPULATION = 500_000
TRAITS = {"A": "A*", "B": "B*", "C": "C*"}
MODELS: dict[str, dict[str, Any]] = {
    "correlated": {
        "loadings": {"A": [0.8, 0.7, 0.6, 0.5], "B": [0.7] * 4, "C": [0.5, 0.6, 0.7, 0.7]},
        "correlation": [[1, 0.8, 0.3], [0.8, 1, 0.5], [0.3, 0.5, 1]],
    },
    "bifactor": {
        "loadings": {"A": [0.5, 0.6, 0.4, 0.5], "B": [0.4, 0.5, 0.5, 0.3], "C": [0.3, 0.2, 0.4, 0.3]},
        "general": [0.6, 0.4, 0.7, 0.5, 0.7, 0.5, 0.6, 0.6, 0.5, 0.7, 0.6, 0.7],
    },
}
QUANTITIES = {"correlated": "correlation|added_value", "bifactor": "omega_hierarchical|ecv|omega_specific"}
CLUSTER, SHARED = 10, 0.15


def simulated(structure: str, scores: str, people: int, seed: Any) -> Any:
    # 62%, 20%, 10%, 5% and 3% in the five categories.
    thresholds = [0.3, 0.9, 1.4, 1.9] if scores == "skewed" else None
    return bp.simulate.subscales(people, **MODELS[structure], thresholds=thresholds, seed=seed)


def sample(structure: str, scores: str, people: int, design: str, rng: np.random.Generator) -> pd.DataFrame:
    table = simulated(structure, scores, people, rng).scores.to_pandas().reset_index(drop=True)
    if design == "gaps":
        return table.mask(rng.random(table.shape) < 0.1)
    if design == "booklets":  # each lacks one item of every subscale
        table.iloc[::2, ::4] = table.iloc[1::2, 3::4] = np.nan
    if design in ("clusters", "survey"):
        # Clusters vary as people do, which leaves the population's covariances as they were.
        shared = simulated(structure, scores, people // CLUSTER, rng).score_array().repeat(CLUSTER, axis=0)
        table = (np.sqrt(1 - SHARED) * table + np.sqrt(SHARED) * shared).assign(school=table.index // CLUSTER)
    if design == "survey":  # those who are high on just one of A and B are half as likely to be kept
        table["weight"] = 1 + (table.filter(like="A").sum(axis=1) * table.filter(like="B").sum(axis=1) < 0)
        return table[rng.random(people) < 1 / table["weight"]]
    return table


def classical(data: Any, structure: str) -> pd.Series:
    found = bp.classical.factor_analysis(data, traits=TRAITS, structure=structure)
    prmse = bp.classical.added_value(data, TRAITS)
    by_trait = found.scales.assign(added_value=prmse["prmse_subscore"] - prmse["prmse_total"]).stack()
    values = {f"{name}[{trait}]": value for (trait, name), value in by_trait.items()}
    values |= {f"correlation[{one}, {other}]": r for (one, other), r in found.correlation.stack().items()}
    return pd.Series(values | {"omega_hierarchical": found.omega_hierarchical, "ecv": found.ecv}, dtype=float)


@cache
def truth(structure: str, scores: str) -> pd.Series:
    return classical(simulated(structure, scores, POPULATION, 0), structure)


def analyse(seed: int, structure: str, scores: str, people: int, design: str) -> pd.DataFrame:
    """Fit one simulated sample with the defaults."""
    model, quietly = (
        "bifactor" if structure == "bifactor" else "correlated",
        {"seed": seed, "progress": False},
    )
    table = sample(model, scores, people, design, np.random.default_rng(seed))
    survey = bp.Survey("weight", psu="school") if design == "survey" else None
    if structure == "invariance":
        return _invariance(table, quietly)
    data, true = bp.read_responses(table, items="[ABC]?", survey=survey), truth(model, scores)
    if structure == "two scales":
        fit = bp.fit_two_scales(data, {"A": "A*", "B": "B*"}, **quietly)
        found = (
            fit.summary().rename({"correlation": "correlation[A, B]"}).filter(regex="^corr|^omega", axis=0)
        )
    else:
        fit = bp.fit_ctt(data, traits=TRAITS, structure=structure, **quietly)
        found = pd.concat([fit.summary(), bp.summarize(fit.added_value())])
        found = found[found.index.str.match(QUANTITIES[structure])]
    return _rows(found, true, fit.diagnostics().ok)


def _invariance(table: pd.DataFrame, quietly: dict[str, Any]) -> pd.DataFrame:
    """Half of the clusters are higher on the trait A, and their items' intercepts differ a little, as by the prior."""
    rng, second = np.random.default_rng([quietly["seed"], 1]), table["school"] % 2
    loading = np.array(MODELS["correlated"]["loadings"]["A"])
    shift = rng.lognormal(np.log(0.06), 0.7) * rng.standard_t(4, 4)
    answers = table.filter(like="A") + np.outer(second, 0.4 * loading + shift)
    data = bp.Responses.from_array(answers, list(answers), group=second, cluster=table["school"])
    found = bp.fit_ctt(data, **quietly).invariance()
    true = {f"intercept_shift[{item}]": value for item, value in zip(answers, shift, strict=True)}
    true |= {"gap_from_trait": 0.4 * loading.sum(), "gap_from_items": shift.sum()}
    draws = found.draws.isel(group=0, trait=0, drop=True)
    return _rows(bp.summarize(draws).loc[list(true)], pd.Series(true), found.diagnostics().ok)


def _rows(found: pd.DataFrame, true: pd.Series, ok: bool) -> pd.DataFrame:
    found = found[["median", "sd", "lower", "upper"]].assign(truth=true, ok=ok)
    return found.assign(quantity=found.index.str.replace(r"\[.*", "", regex=True)).reset_index(drop=True)
