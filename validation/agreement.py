"""Do the intervals of agreement cover, also where few targets were rated twice or one score is rare?"""

from functools import cache

import numpy as np
import pandas as pd

import bayespsych as bp
from validation.summaries import judged, percent

TITLE = "Agreement"
# Each target is scored by `each` of the `raters`, who cut a normal variable of this reliability into categories.
CONDITIONS = [
    {"targets": 20, "raters": 2, "each": 2, "scores": "four"},
    {"targets": 20, "raters": 2, "each": 2, "scores": "seven"},
    {"targets": 50, "raters": 2, "each": 2, "scores": "rare"},
    {"targets": 100, "raters": 10, "each": 3, "scores": "four"},
]
CUTS = {"four": [-1, 0, 1], "seven": [-1.2, -0.7, -0.2, 0.2, 0.7, 1.2], "rare": [1.3]}
RELIABILITY = 0.8
REPLICATIONS = 500


def ratings(seed: int, targets: int, raters: int, each: int, scores: str) -> pd.DataFrame:
    rng, person = np.random.default_rng(seed), np.arange(targets).repeat(each)
    rater = rng.random((targets, raters)).argsort(axis=1)[:, :each].ravel()
    seen = RELIABILITY**0.5 * rng.normal(size=targets)[person] + rng.normal(
        0, (1 - RELIABILITY) ** 0.5, len(person)
    )
    score = np.digitize(seen + np.linspace(-0.15, 0.15, raters)[rater], CUTS[scores])
    return pd.DataFrame({"person": person, "rater": rater, "score": score})


@cache
def truth(raters: int, each: int, scores: str) -> pd.Series:
    return bp.classical.agreement(ratings(0, 200_000, raters, each, scores))


def analyse(seed: int, targets: int, raters: int, each: int, scores: str) -> pd.DataFrame:
    table, scale = ratings(seed, targets, raters, each, scores), range(len(CUTS[scores]) + 1)
    found = bp.summarize(bp.agreement(table, categories=scale, seed=seed))
    found = found.assign(truth=truth(raters, each, scores))
    return (found.drop("adjacent") if scores == "rare" else found).reset_index(names="quantity")


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """Coverage alone, with a column for each quantity."""
    found = judged(rows)
    table = found.apply(percent, axis=1).unstack(fill_value="").add_suffix(", %")
    table.insert(0, "Runs", found["runs"].groupby("condition").max())
    return table.loc[rows["condition"].unique()].reset_index(names="Condition")
