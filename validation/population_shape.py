"""Do the default intervals for a, b and theta hold when the population is not normal, and what do they cost?"""

import numpy as np
import pandas as pd

import bayespsych as bp
from validation.populations import SHAPES
from validation.summaries import judged, percent

TITLE = "Populations that are not normal"
CONDITIONS = [
    {"model": "2pl", "people": 1000, "items": 5, "population": "normal"},
    *({"model": "2pl", "people": 1000, "items": 20, "population": name} for name in SHAPES),
    *(
        {"model": model, "people": 5000, "items": 20, "population": "skewness +1"}
        for model in ("2pl", "rasch", "graded", "3pl")
    ),
]
REPLICATIONS = [100, 30, 30, 30, 30, 60, 15, 30, 24, 40]
PEOPLE_KEPT = 200
SHORT = {"chains": 1, "draws": 600}


def analyse(seed: int, model: str, people: int, items: int, population: str) -> pd.DataFrame:
    """One simulated test, with a row for each item's a and b and for some people, under both populations."""
    rng, short = np.random.default_rng(seed), people > 1000
    theta, c = SHAPES[population](rng, people), rng.uniform(0.05, 0.35, items)
    data = bp.simulate.irt(people, items, model, theta=theta, c=c, seed=rng)
    # A stated rate spares the 3PL its repeats after divergences, which take most of its time.
    sampler = (SHORT | {"target_accept": 0.9 if model == "3pl" else None}) if short else {}
    fit = bp.fit_irt(data, model, seed=seed, progress=False, **sampler)
    table = normal = intervals(fit, data)
    table = table.assign(learned=not fit.populations.normal, ok=np.nan if short else fit.diagnostics().ok)
    if model != "2pl":
        return table
    if not fit.populations.normal:
        normal = intervals(bp.fit_irt(data, population="normal", seed=seed, progress=False, **SHORT), data)
    return table.assign(normal_lower=normal["lower"], normal_upper=normal["upper"])


def intervals(fit: bp.IRTFit, data: bp.Responses) -> pd.DataFrame:
    parts = [
        bp.summarize(fit.posterior[name]).assign(quantity=name, truth=getattr(data.bank, name).to_numpy())
        for name in ("a", "b")[fit.options.model == "rasch" :]
    ]
    scores = fit.scores(data.select(people=slice(PEOPLE_KEPT))).rename(columns={"theta": "median"})
    table = pd.concat([*parts, scores.assign(quantity="theta", truth=data.theta)], ignore_index=True)
    return table[["quantity", "truth", "median", "sd", "lower", "upper"]]


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """Coverage by condition, with the normal model's in brackets, and the intervals' width against its."""
    table, figures = [], judged(rows)
    for condition, some in rows.groupby("condition", sort=False):
        row = {"Condition": condition, "Runs": some["replication"].nunique()}
        row["Learned, %"] = f"{100 * some['learned'].mean():.0f}"
        widths = []
        for quantity, these in some.groupby("quantity"):
            own = figures.loc[condition, quantity]
            row[f"{quantity}, %"] = percent(own)
            if these["normal_lower"].notna().all():
                held = these["truth"].between(these["normal_lower"], these["normal_upper"]).mean()
                row[f"{quantity}, %"] += f" ({100 * held:.0f})"
                ratio = (these["upper"] - these["lower"]) / (these["normal_upper"] - these["normal_lower"])
                widths.append(ratio.mean())
        row["Width"] = f"{max(widths):.2f}" if widths else ""
        table.append(row | {"Fits failing, %": "" if np.isnan(own.ok) else f"{100 * (1 - own.ok):.1f}"})
    return pd.DataFrame(table).fillna("")
