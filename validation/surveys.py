"""A gap and alpha in two-stage samples whose weights are informative, with the design and without it."""

import numpy as np
import pandas as pd
from scipy.special import expit

import bayespsych as bp
from validation import summaries

DESIGNS = {
    "jackknife": bp.Survey("weight", jk_zone="jk_zone", jk_rep="jk_rep"),
    "Fay": bp.Survey("weight", replicates="rep*", fay=0.5),
}
CONDITIONS = [{"schools": 150, "variance": "jackknife"}, {"schools": 50, "variance": "Fay"}]
REPLICATIONS = 150
PUPILS, GAP = 12, 0.3
SAMPLER = {"chains": 2, "draws": 500, "progress": False, "cores": 1}


def true_alpha(a: list[float], b: list[float], variance: float) -> float:
    """By quadrature over the two sexes' normal distributions."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(61)
    theta = np.add.outer([-GAP / 2, GAP / 2], variance**0.5 * nodes).ravel()
    weights, right = np.tile(weights, 2), expit(np.multiply(a, theta[:, None] - b))
    means = np.average(right, axis=0, weights=weights)
    total = np.average((right - means).sum(axis=1) ** 2 + (right * (1 - right)).sum(axis=1), weights=weights)
    return len(a) / (len(a) - 1) * (1 - (means * (1 - means)).sum() / total)


def analyse(seed: int, schools: int, variance: str) -> pd.DataFrame:
    table = bp.simulate.survey(schools, PUPILS, gap=GAP, replicates=variance == "Fay", seed=seed)
    gap, rows = GAP / table.attrs["variance"] ** 0.5, []
    for survey in (DESIGNS[variance], False):
        data = bp.read_responses(table, items="q*", group="female", survey=survey)
        irt, ctt = bp.fit_irt(data, "2pl", seed=seed, **SAMPLER), bp.fit_ctt(data, seed=seed, **SAMPLER)
        scores = bp.read_scores(table, "pv*", survey=survey, seed=seed)
        found = {
            "d, from fit_irt": (irt.gap("1", "0")["d"], gap),
            "d, from read_scores": (scores.gap("female", 1, 0)["d"], gap),
            "alpha": (ctt.reliability()["alpha"], true_alpha(**table.attrs)),
        }
        for quantity, (draws, truth) in found.items():
            known = {
                "quantity": quantity,
                "truth": truth,
                "weighted": bool(survey),
                "classical": np.nan,
                "ok": True,
            }
            rows.append(bp.summarize(draws).assign(**known))
    return pd.concat(rows, ignore_index=True)


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    weighted, unweighted = (summaries.coverage(rows[rows["weighted"] == side]) for side in (True, False))
    beside = {"Unweighted coverage, %": unweighted["Coverage, %"], "Unweighted bias": unweighted["Bias"]}
    return weighted.drop(columns="Fits failing, %").assign(**beside)
