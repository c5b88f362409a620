"""Coverage of a trend when anchors drift: the default beside the textbook's exact anchors."""

from typing import Any

import pandas as pd

import bayespsych as bp

TITLE = "Trends with drifting anchors"
CONDITIONS = [
    {"model": "2pl", "anchors": "drifting"},
    {"model": "graded", "anchors": "drifting"},
    {"model": "2pl", "anchors": "exact"},
]
REPLICATIONS = [200, 200, 30]
GAIN, DRIFT = 0.3, 0.1
DESIGNS = {
    "2pl": {"people": 5000, "anchors": 15, "unique": 5},
    "graded": {"people": 1000, "anchors": 6, "unique": 1},
}
ONE_CHAIN: dict[str, Any] = {"chains": 1, "progress": False}


def analyse(seed: int, model: str, anchors: str) -> pd.DataFrame:
    forms = bp.simulate.linked_forms(gain=GAIN, drift=DRIFT, model=model, seed=seed, **DESIGNS[model]).forms
    fit = bp.fit_link(forms, model, drift=anchors == "drifting", seed=seed, **ONE_CHAIN)
    return trend_rows(fit).assign(control=anchors == "exact")


def trend_rows(fit: Any, **more: float) -> pd.DataFrame:
    """The second year's mean and SD, and any `more` of its quantities, beside their truths."""
    truth = {"trend": GAIN, "group_sd": 1.0, **more}
    table = fit.summary().loc[[f"{name}[2013]" for name in truth]].drop(columns="mean")
    return table.reset_index().assign(quantity=list(truth), truth=truth.values())
