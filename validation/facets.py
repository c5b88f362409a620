"""Do people's and raters' intervals cover when there is halo, and are the right raters flagged?"""

import numpy as np
import pandas as pd

import bayespsych as bp

# 300 people are each scored by 2 of 12 raters on 4 criteria. Theta has an SD of 1.5, severity 0.5 and halo 0.7.
CONDITIONS = [{"fit": "default"}, {"fit": "halo=False"}, {"fit": "default, two bad raters planted"}]
REPLICATIONS = 50
SAMPLER = {"chains": 2, "draws": 500, "progress": False}
PAGE = "raters.md"


def analyse(seed: int, fit: str) -> pd.DataFrame:
    planted = int("planted" in fit)
    table = bp.simulate.ratings(300, 12, erratic=planted, central=planted, seed=seed)
    found = bp.fit_facets(table, halo=fit != "halo=False", seed=seed, **SAMPLER)
    people = found.scores().assign(truth=table.groupby("person")["theta"].first().to_numpy(), kind="person")
    kinds = np.array(["erratic"] * planted + ["sound"] * (12 - 2 * planted) + ["central"] * planted)
    raters = found.severity().assign(truth=table.groupby("rater")["severity"].first(), kind=kinds)
    flags = found.rater_fit()["flag"]
    raters["named"] = np.where(kinds == "sound", flags != "", flags == kinds) * 1.0
    return pd.concat([people, raters])[["kind", "truth", "lower", "upper", "named"]].reset_index(drop=True)


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    def percent(kind: str, column: str) -> pd.Series:
        runs = 100 * rows[rows["kind"] == kind].groupby(["fit", "replication"])[column].mean()
        return runs.groupby("fit").agg(lambda x: f"{x.mean():.1f} ± {x.sem():.1f}")

    columns = {
        "People covered": percent("person", "covered"),
        "Sound raters covered": percent("sound", "covered"),
        "Sound raters flagged": percent("sound", "named"),
        "Erratic one named so": percent("erratic", "named"),
        "Central one named so": percent("central", "named"),
    }
    table = pd.DataFrame(columns).loc[[each["fit"] for each in CONDITIONS]]
    return table.fillna("").reset_index(names="Fit")
