"""Coverage of a trend between years that are skewed in opposite ways, with anchors whose slopes drift."""

import numpy as np
import pandas as pd

import bayespsych as bp
from validation.populations import SHAPES
from validation.trend_drift import GAIN, sampler, trend_rows

TITLE = "Trends between skewed populations"
# Difficulties and log slopes both drift with this SD.
CONDITIONS = [{"drift": 0.06}]
REPLICATIONS = 200
PEOPLE = 2000


def analyse(seed: int, drift: float) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    banks = bp.simulate.linked_forms(1, gain=GAIN, drift=drift, slope_drift=drift, seed=seed).forms
    thetas = {"2012": SHAPES["skewness +1"](rng, PEOPLE), "2013": GAIN + SHAPES["skewness -1"](rng, PEOPLE)}
    forms = {year: bp.simulate.irt(bank=banks[year].bank, theta=thetas[year], seed=rng) for year in thetas}
    return trend_rows(bp.fit_link(forms, "2pl", **sampler(seed)))
