"""Does a link's interval cover an anchor that moved far more than the others, whose drift it is shrunk towards?"""

import pandas as pd

import bayespsych as bp
from validation.trend_drift import sampler, verdict

TITLE = "An outlying anchor"
CONDITIONS = [{"outlier": 0.4}]
REPLICATIONS = 200


def analyse(seed: int, outlier: float) -> pd.DataFrame:
    truth = bp.simulate.linked_forms(1000, anchors=12, unique=1, drift=0.05, outlier=outlier, seed=seed)
    fit = bp.fit_link(truth.forms, "2pl", **sampler(seed))
    rows = fit.anchors().loc[["anchor01"], ["sd", "median", "lower", "upper"]]
    return rows.assign(quantity="drift", truth=truth.drift.loc["2013"], ok=verdict(fit)).reset_index(
        drop=True
    )
