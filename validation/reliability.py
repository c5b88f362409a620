"""Do the 95% intervals of alpha and omega cover the population's values, whatever the items look like?

For cut items, the true omega is that of the linear one-factor model fitted to the population's covariances.
"""

from typing import Any

import numpy as np
import pandas as pd

import bayespsych as bp

TITLE = "Alpha and omega"
REPLICATIONS = 200
CONDITIONS = [
    {"scores": "skewed", "people": 36, "items": 6, "missing": "none"},
    {"scores": "skewed", "people": 200, "items": 6, "missing": "scattered"},
    {"scores": "normal", "people": 200, "items": 6, "missing": "routed"},
    {"scores": "binary", "people": 200, "items": 9, "missing": "booklets"},
]


def analyse(seed: int, scores: str, people: int, items: int, missing: str) -> pd.DataFrame:
    """Fit one simulated sample with the defaults."""
    loadings = list(np.linspace(0.8, 0.5, items))
    thresholds: Any = {
        "normal": None,
        # 62%, 20%, 10%, 5% and 3% in the five categories.
        "skewed": [0.3, 0.9, 1.4, 1.9],
        # From 84% right to 10% right.
        "binary": np.linspace(-1, 1.3, items)[:, None],
    }[scores]
    share = 0.2 if missing == "scattered" else 0.0
    x = bp.simulate.questionnaire(
        people, loadings, thresholds=thresholds, missing=share, seed=seed
    ).score_array()
    if missing == "routed":  # a low first answer skips the second half
        x[x[:, 0] < -0.5, items // 2 :] = np.nan
    if missing == "booklets":  # two booklets, which share the middle third
        x[::2, : items // 3] = x[1::2, -(items // 3) :] = np.nan
    fit = bp.fit_ctt(bp.Responses.from_array(x), seed=seed, progress=False)

    population = _exactly(bp.simulate.questionnaire_covariance(loadings, thresholds=thresholds))
    truth = [bp.classical.alpha(population), bp.classical.omega(population)]
    table = fit.summary().loc[["alpha", "omega"], ["median", "sd", "lower", "upper"]]
    table = table.assign(truth=truth, ok=fit.diagnostics().ok)
    return table.rename_axis("quantity").reset_index()


def _exactly(covariance: np.ndarray) -> Any:
    """Rows whose covariance matrix is proportional to this one."""
    root = np.linalg.cholesky(covariance).T
    return bp.Responses.from_array(np.vstack([root, -root]))
