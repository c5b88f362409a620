"""Coverage of a trend when anchors drift: the default beside the textbook's exact anchors."""

from typing import Any

import pandas as pd

import bayespsych as bp

TITLE = "Trends with drifting anchors"
CONDITIONS = [{"anchors": "drifting"}, {"anchors": "exact"}]
REPLICATIONS = [200, 30]
GAIN, DRIFT = 0.3, 0.1


def sampler(seed: int) -> dict[str, Any]:
    """One chain is enough for an interval. A fifth of the seeds get the defaults, so that failures can be counted."""
    return {"seed": seed, "progress": False} | ({"chains": 1} if seed % 5 else {})


def verdict(fit: Any) -> float:
    """Whether a fit passes its diagnostics, if it has the default sampler."""
    return float(fit.diagnostics().ok if fit.record.sampler.chains > 1 else "nan")


def analyse(seed: int, anchors: str) -> pd.DataFrame:
    forms = bp.simulate.linked_forms(
        1000, gain=GAIN, anchors=6, unique=1, drift=DRIFT, model="graded", seed=seed
    ).forms
    fit = bp.fit_link(forms, "graded", drift=anchors == "drifting", **sampler(seed))
    return trend_rows(fit).assign(control=anchors == "exact")


def trend_rows(fit: Any, **more: float) -> pd.DataFrame:
    """The second year's mean and SD, and any `more` of its quantities, beside their truths."""
    truth = {"trend": GAIN, "group_sd": 1.0, **more}
    table = fit.summary().loc[[f"{name}[2013]" for name in truth]].drop(columns="mean")
    return table.reset_index().assign(quantity=list(truth), truth=truth.values(), ok=verdict(fit))
