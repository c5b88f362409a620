"""Do 95% intervals for a, b and theta hold the simulated truth 95% of the time?"""

import warnings

import numpy as np
import pandas as pd

import bayespsych as bp

CONDITIONS = [
    {"model": "2pl", "people": 1000, "items": 20, "missing": 0.0},
    {"model": "2pl", "people": 100, "items": 10, "missing": 0.0},
    {"model": "2pl", "people": 1000, "items": 20, "missing": 0.3},
    {"model": "3pl", "people": 200, "items": 15, "missing": 0.0},
    {"model": "graded", "people": 200, "items": 8, "missing": 0.0},
]
REPLICATIONS = 40
PEOPLE_KEPT = 50


def analyse(seed: int, model: str, people: int, items: int, missing: float) -> pd.DataFrame:
    """One simulated test and its fit, with a row for each item's a and b and for some people."""
    generator = np.random.default_rng(seed)
    data = bp.simulate.irt(people, items, model, missing=missing, seed=generator)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bp.MeasurementWarning)
        fit = bp.fit_irt(data, model, population="normal", seed=seed, progress=False)
    classical = bp.classical.marginal_ml(data, model)

    parts = []
    for name in ("a", "b"):
        estimates = classical.estimates["estimate"][[f"{name}[{item}]" for item in data.items]].to_numpy()
        truth = getattr(data.bank, name).to_numpy()
        parts.append(
            bp.summarize(fit.posterior[name]).assign(quantity=name, truth=truth, classical=estimates)
        )
    some = data.select(people=slice(PEOPLE_KEPT))
    # A person's point value is their EAP.
    scores = fit.scores(some).rename(columns={"theta": "median"})
    scores = scores.assign(quantity="theta", truth=data.theta, classical=classical.bank.score(some)["theta"])
    table = pd.concat([*parts, scores[scores["answered"] > 0]], ignore_index=True)
    columns = ["quantity", "truth", "median", "sd", "lower", "upper", "classical"]
    return table[columns].assign(ok=fit.diagnostics().ok)
