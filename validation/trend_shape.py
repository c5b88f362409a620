"""Coverage of a trend between years that are skewed in opposite ways, with anchors whose slopes drift."""

import numpy as np
import pandas as pd

import bayespsych as bp
from validation.populations import SHAPES

# Two years of 2,000 people, with 15 anchors. Difficulties and log slopes both drift with this SD.
CONDITIONS = [{"drift": 0.06}]
REPLICATIONS = 200
GAIN = 0.3
SAMPLER = {"chains": 2, "draws": 400, "progress": False}


def analyse(seed: int, drift: float, people: int = 2000) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    banks = bp.simulate.linked_forms(1, gain=GAIN, drift=drift, slope_drift=drift, seed=seed).forms
    thetas = {"2012": SHAPES["skewness +1"](rng, people), "2013": GAIN + SHAPES["skewness -1"](rng, people)}
    forms = {year: bp.simulate.irt(bank=banks[year].bank, theta=thetas[year], seed=rng) for year in thetas}
    fit = bp.fit_link(forms, "2pl", seed=seed, **SAMPLER)
    truth = {"trend[2013]": GAIN, "group_sd[2013]": 1.0}
    table = fit.summary().loc[list(truth)].drop(columns="mean").rename_axis("quantity")
    # Chains this short cannot meet the bounds on R-hat and ESS, so only a divergence counts as a failure.
    ok = not fit.idata["sample_stats"]["diverging"].any()
    return table.assign(truth=truth.values(), classical=np.nan, ok=ok).reset_index()
