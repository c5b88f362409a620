"""Population figures from two-stage samples whose weights are informative."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

import bayespsych as bp

DESIGNS = {
    "jackknife": bp.Survey("weight", jk_zone="jk_zone", jk_rep="jk_rep"),
    "Fay": bp.Survey("weight", replicates="rep*", fay=0.5),
}
TITLE = "Surveys"
CONDITIONS = [
    {"schools": 150, "design": "jackknife"},
    {"schools": 50, "design": "Fay"},
    {"schools": 150, "design": "ignored"},
]
REPLICATIONS = [200, 200, 20]
PUPILS, GAP, CUT = 12, 0.3, 0.5


def true_alpha(a: list[float], b: list[float], variance: float) -> float:
    """By quadrature over the two sexes' normal distributions."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(61)
    theta = np.add.outer([-GAP / 2, GAP / 2], variance**0.5 * nodes).ravel()
    weights, right = np.tile(weights, 2), expit(np.multiply(a, theta[:, None] - b))
    means = np.average(right, axis=0, weights=weights)
    total = np.average((right - means).sum(axis=1) ** 2 + (right * (1 - right)).sum(axis=1), weights=weights)
    return len(a) / (len(a) - 1) * (1 - (means * (1 - means)).sum() / total)


def analyse(seed: int, schools: int, design: str) -> pd.DataFrame:
    table = bp.simulate.survey(schools, PUPILS, gap=GAP, replicates=design == "Fay", seed=seed)
    gap, survey = GAP / table.attrs["variance"] ** 0.5, DESIGNS.get(design, False)
    data = bp.read_responses(table, items="q*", group="female", survey=survey)
    sampler = {"seed": seed, "progress": False}
    irt, ctt = bp.fit_irt(data, "2pl", **sampler), bp.fit_ctt(data, **sampler)
    scores = bp.read_scores(table, "pv*", survey=survey, seed=seed)
    high = irt.scale(mean=0, sd=1, cuts={"High": CUT}).percent_in_levels("1").sel(level="High", drop=True)
    irt_ok, ctt_ok = irt.diagnostics().ok, ctt.diagnostics().ok
    found = {
        "d, from read_scores": (scores.gap("female", 1, 0)["d"], gap, np.nan),
        "d, from fit_irt": (irt.gap("1", "0")["d"], gap, irt_ok),
        "girls' percent in a level": (high, 100 * ndtr(gap - CUT), irt_ok),
        # The boys are the reference group.
        "slopes": (irt.posterior["a"], np.multiply(table.attrs["a"], GAP / gap), irt_ok),
        "alpha": (ctt.reliability()["alpha"], true_alpha(**table.attrs), ctt_ok),
    }
    rows = [
        bp.summarize(draws).assign(quantity=quantity, truth=truth, ok=float(ok), control=not survey)
        for quantity, (draws, truth, ok) in found.items()
    ]
    return pd.concat(rows, ignore_index=True)
