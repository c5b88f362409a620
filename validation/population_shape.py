"""Do the default intervals for a, b and theta hold when the population is not normal, and what do they cost?"""

import numpy as np
import pandas as pd

import bayespsych as bp
from validation.populations import SHAPES

CONDITIONS = [
    *({"model": "2pl", "people": 1000, "items": 20, "population": name} for name in SHAPES),
    {"model": "2pl", "people": 1000, "items": 5, "population": "normal"},
    *(
        {"model": model, "people": 5000, "items": 20, "population": "skewness +1"}
        for model in ("2pl", "rasch", "graded", "3pl")
    ),
]
REPLICATIONS = 40
PEOPLE_KEPT = 200
SAMPLER = {"chains": 2, "draws": 500, "progress": False}


def analyse(seed: int, model: str, people: int, items: int, population: str) -> pd.DataFrame:
    """One simulated test, with a row for each item's a and b and for some people, under both populations."""
    generator = np.random.default_rng(seed)
    data = bp.simulate.irt(people, items, model, theta=SHAPES[population](generator, people), seed=generator)
    # A stated rate spares the 3PL its repeats after divergences, which take most of its time.
    fit = bp.fit_irt(data, model, seed=seed, target_accept=0.9 if model == "3pl" else None, **SAMPLER)
    table = intervals(fit, data).assign(learned=not fit.populations.normal)
    if model != "2pl":
        return table
    normal = (
        table if fit.populations.normal else intervals(fit.refit(population="normal", progress=False), data)
    )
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
    table = []
    for condition, some in rows.groupby("condition", sort=False):
        row = {"Condition": condition, "Runs": some["replication"].nunique()}
        row["Learned, %"] = f"{100 * some['learned'].mean():.0f}"
        widths = []
        for quantity, these in some.groupby("quantity"):
            runs = these.groupby("replication")["covered"].mean()
            row[f"{quantity}, %"] = f"{100 * runs.mean():.1f} ± {100 * runs.sem():.1f}"
            if these["normal_lower"].notna().all():
                held = these["truth"].between(these["normal_lower"], these["normal_upper"]).mean()
                row[f"{quantity}, %"] += f" ({100 * held:.0f})"
                widths.append(
                    (
                        (these["upper"] - these["lower"]) / (these["normal_upper"] - these["normal_lower"])
                    ).mean()
                )
        table.append(row | {"Width": f"{max(widths):.3f}" if widths else ""})
    return pd.DataFrame(table).fillna("")
