"""Do the 95% intervals of correlations between traits, of omega hierarchical and of added value cover?

The truth is the maximum-likelihood value in a sample so large that its error is about a fortieth of a posterior SD.
"""

from functools import cache
from typing import Any

import pandas as pd

import bayespsych as bp

REPLICATIONS = 100
CONDITIONS = [
    {"structure": "correlated", "scores": "normal", "people": 200, "missing": 0.0},
    {"structure": "correlated", "scores": "skewed", "people": 300, "missing": 0.1},
    {"structure": "bifactor", "scores": "normal", "people": 300, "missing": 0.0},
    {"structure": "bifactor", "scores": "skewed", "people": 500, "missing": 0.0},
]
PAGE = "subscales.md"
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


def simulated(structure: str, scores: str, people: int, missing: float, seed: int) -> Any:
    # 62%, 20%, 10%, 5% and 3% in the five categories.
    thresholds = [0.3, 0.9, 1.4, 1.9] if scores == "skewed" else None
    return bp.simulate.subscales(
        people, **MODELS[structure], thresholds=thresholds, missing=missing, seed=seed
    )


def classical(data: Any, structure: str) -> pd.Series:
    found = bp.classical.factor_analysis(data, traits=TRAITS, structure=structure, missing="fiml")
    prmse = bp.classical.added_value(data, TRAITS, missing="pairwise")
    by_trait = found.scales.assign(added_value=prmse["prmse_subscore"] - prmse["prmse_total"]).stack()
    values = {f"{name}[{trait}]": value for (trait, name), value in by_trait.items()}
    values |= {f"correlation[{one}, {other}]": r for (one, other), r in found.correlation.stack().items()}
    return pd.Series(values | {"omega_hierarchical": found.omega_hierarchical, "ecv": found.ecv}, dtype=float)


@cache
def truth(structure: str, scores: str) -> pd.Series:
    return classical(simulated(structure, scores, POPULATION, 0, 0), structure)


def analyse(seed: int, structure: str, scores: str, people: int, missing: float) -> pd.DataFrame:
    """Fit one simulated sample with the defaults."""
    data = simulated(structure, scores, people, missing, seed)
    fit = bp.fit_ctt(data, traits=TRAITS, structure=structure, seed=seed, progress=False)
    table = pd.concat([fit.summary(), bp.summarize(fit.added_value())])[["median", "sd", "lower", "upper"]]
    table = table[table.index.str.match(QUANTITIES[structure])]
    table = table.assign(
        truth=truth(structure, scores), classical=classical(data, structure), ok=fit.diagnostics().ok
    )
    return table.assign(quantity=table.index.str.partition("[").get_level_values(0)).reset_index(drop=True)
