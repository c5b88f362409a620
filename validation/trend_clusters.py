"""Coverage of a trend when pupils are sampled in schools."""

from dataclasses import replace

import pandas as pd

import bayespsych as bp
from validation.trend_drift import GAIN, trend_rows

TITLE = "Trends of pupils in schools"
CONDITIONS = [{"schools": "modelled"}, {"schools": "ignored"}]
REPLICATIONS = [250, 20]
ICC = 0.2


def analyse(seed: int, schools: str) -> pd.DataFrame:
    forms = bp.simulate.linked_forms(
        800, gain=GAIN, anchors=8, unique=1, icc=ICC, school_size=20, seed=seed
    ).forms
    if ignored := schools == "ignored":
        forms = {name: replace(form, cluster=None) for name, form in forms.items()}
    fit = bp.fit_link(forms, "2pl", seed=seed, progress=False)
    return trend_rows(fit, **{} if ignored else {"icc": ICC}).assign(control=ignored)
