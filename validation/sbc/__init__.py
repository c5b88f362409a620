"""Simulation-based calibration: a truth drawn from the prior must have a uniform rank among its posterior draws.

Each replication draws parameters from a factory's prior, simulates data from them, and samples. Data that
the factory refuses, or in which a category goes unused, are drawn again: selecting on the data alone
leaves every posterior, and so the ranks, as they were.
"""

import numpy as np
import pandas as pd

import bayespsych as bp
from bayespsych.draws import thin
from validation.sbc import irt, linear, linking, ratings, traits
from validation.sbc.ranks import overview, plot, summary

__all__ = ["analyse", "overview", "plot", "summary"]

TITLE = "Simulation-based calibration"
RANKS = 100
FACTORIES = {
    name: case
    for subject in (linear, ratings, irt, linking, traits)
    for name, case in subject.FACTORIES.items()
} | irt.CONTROL
CONDITIONS = [{"factory": name} for name in FACTORIES]
# Two hundred runs left these in doubt.
REPLICATIONS = [500 if name in ("testlets", "bifactor items") else 200 for name in FACTORIES]


def analyse(seed: int, factory: str) -> pd.DataFrame:
    """The truth's rank among thinned draws, spread evenly over the unit interval."""
    rng, case = np.random.default_rng(seed), None
    while case is None:
        try:
            case = FACTORIES[factory](rng)
        except bp.DataError:
            continue
    model, truth, quantities = case
    idata = bp.sample(model, seed=seed, chains=1, draws=5 * RANKS, progress=False)
    draws, true = quantities(thin(idata["posterior"].to_dataset(), RANKS)), quantities(truth)
    ranks = np.array([int((draws[name].to_numpy() < float(true[name])).sum()) for name in draws])
    spread = (ranks + rng.random(len(ranks))) / (RANKS + 1)
    return pd.DataFrame({"quantity": list(draws), "rank": spread, "control": factory in irt.CONTROL})
