"""A gap on a short test: from the population model and from plausible values, against the gap in EAPs."""

import numpy as np
import pandas as pd

import bayespsych as bp

TITLE = "Gaps between groups"
CONDITIONS = [{"people": 500}, {"people": 300, "schools": 25}]
REPLICATIONS = 200
GAP, ICC, ITEMS = 0.5, 0.2, 10


def analyse(seed: int, people: int, schools: int = 0) -> pd.DataFrame:
    """Two groups with unit SDs and means half an SD apart. Each has these `people`, and its own `schools`."""
    rng, focal = np.random.default_rng(seed), np.repeat([False, True], people)
    theta, school = rng.normal(size=2 * people), np.arange(2 * people) * schools // people
    if schools:
        theta = np.sqrt(ICC) * rng.normal(size=2 * schools)[school] + np.sqrt(1 - ICC) * theta
    columns = {"group": np.where(focal, "b", "a"), "cluster": school if schools else None}
    data = bp.simulate.irt(items=ITEMS, theta=theta + GAP * focal, seed=rng, **columns)
    fit = bp.fit_irt(data, "2pl", seed=seed, progress=False, **{} if schools else {"chains": 1, "draws": 600})
    rows = [bp.summarize(fit.posterior["group_mean"].sel(group="b")).assign(quantity="gap", truth=GAP)]

    def gap(scores: pd.Series) -> tuple[float, float]:
        a, b = scores[~focal], scores[focal]
        return b.mean() - a.mean(), np.hypot(a.sem(), b.sem())

    if schools:
        rows.append(bp.summarize(fit.posterior["icc"]).assign(quantity="icc", truth=ICC))
    else:
        pooled = bp.pool(fit.plausible_values(n=20), gap).rename(columns={"estimate": "median", "se": "sd"})
        rows.append(pooled.assign(quantity="gap in plausible values", truth=GAP))
        shrunk, se = gap(fit.scores()["theta"])
        eaps = {"median": shrunk, "sd": se, "lower": shrunk - 1.96 * se, "upper": shrunk + 1.96 * se}
        rows.append(pd.DataFrame([eaps]).assign(quantity="gap in EAPs", truth=GAP))
    table = pd.concat(rows, join="inner", ignore_index=True)
    return table.assign(
        control=table["quantity"] == "gap in EAPs", ok=fit.diagnostics().ok if schools else np.nan
    )
