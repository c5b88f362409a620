"""Is an item flagged when its slope is halved in one group, and how often is a sound item?"""

import pandas as pd

import bayespsych as bp

# Two groups of 2,000, half an SD apart, answer 20 items.
CONDITIONS = [{"slope": 0.5}]
REPLICATIONS = 30
SAMPLER = {"chains": 2, "draws": 500, "progress": False}


def analyse(seed: int, slope: float) -> pd.DataFrame:
    truth = bp.simulate.linked_forms(2000, gain=0.5, anchors=20, unique=0, slope_outlier=slope, seed=seed)
    table = pd.DataFrame(bp.fit_irt(bp.linking.join(truth.forms, "all"), "2pl", seed=seed, **SAMPLER).dif())
    table = table.assign(truth=truth.slope_ratio.iloc[1], lower=table["slope_ratio_lower"])
    return table.assign(upper=table["slope_ratio_upper"])[
        ["truth", "lower", "upper", "flagged", "logistic_p"]
    ]


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(classical=rows["logistic_p"] < 0.05)
    items = rows.groupby(rows["truth"].eq(1).map({True: "Sound", False: "Slope halved"}).rename("Items"))
    shares = (100 * items[["flagged", "covered", "classical"]].mean()).map("{:.1f}".format)
    shares.columns = ["Flagged, %", "Ratio covered, %", "Logistic p below .05, %"]
    return items.size().to_frame("Number").join(shares).reset_index()
