"""Is an item flagged when its slope is halved or it is harder in one group, and is that change covered?"""

import numpy as np
import pandas as pd
import xarray as xr

import bayespsych as bp
from bayespsych.irt.fit.dif_models import SCALE_PRIORS
from validation.summaries import judged, percent
from validation.trend_drift import sampler, verdict

TITLE = "Differential item functioning"
CONDITIONS = [{"slope": 0.5}]
REPLICATIONS = 200
PEOPLE, ITEMS, SHIFT = 1000, 15, 0.6


def analyse(seed: int, slope: float) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    bank, (first, second) = bp.simulate.item_bank(ITEMS, seed=rng), np.eye(ITEMS)[:2]
    changed = bank.steeper(xr.DataArray(slope**first, dims="item"), bank.b)
    changed = changed.harder(xr.DataArray(SHIFT * second, dims="item")).replace(mean=0.5)
    forms = {name: bp.simulate.irt(PEOPLE, own, seed=rng) for name, own in (("a", bank), ("b", changed))}
    # The model that dif() would sample after a plain calibration.
    model = bp.models.irt(bp.linking.join(forms, "all"), "2pl", drift=True, priors=SCALE_PRIORS)
    fit = bp.IRTFit.from_draws(bp.sample(model, **sampler(seed)), model)
    table = pd.DataFrame(fit.dif()).loc[list(bank.items)].reset_index()
    rows = table[["flagged", "mh_p", "logistic_p"]].assign(
        quantity=[
            "ratio of a halved slope",
            "shift of a harder item",
            *["ratio of a sound item"] * (ITEMS - 2),
        ],
        truth=np.where(second, SHIFT, slope**first),
        # A sound item lies exactly where its interval is shrunk to, so more than 95% is expected.
        control=first + second == 0,
        ok=verdict(fit),
    )
    for end in ("lower", "upper"):
        rows[end] = np.where(second, table[f"shift_{end}"], table[f"slope_ratio_{end}"])
    return rows


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    found = judged(rows).droplevel("condition")
    shares = {
        "Flagged, %": rows["flagged"],
        "Mantel-Haenszel p below .05, %": rows["mh_p"] < 0.05,
        "Logistic p below .05, %": rows["logistic_p"] < 0.05,
    }
    table = (100 * pd.DataFrame(shares).groupby(rows["quantity"], sort=False).mean()).map("{:.1f}".format)
    table.insert(0, "Runs", found["runs"])
    table.insert(1, "Coverage, %", [*map(percent, found.itertuples())])
    return table.rename_axis("Quantity").reset_index()
