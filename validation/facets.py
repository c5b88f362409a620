"""Do the intervals of people, raters and a gap cover when there is halo, and are the right raters flagged?"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

import bayespsych as bp
from validation import agreement

TITLE = "Many facets"
CONDITIONS = [
    {"fit": "sound raters", "people": 40, "raters": 4},
    {"fit": "sound raters", "people": 300, "raters": 12},
    {"fit": "two bad raters", "people": 300, "raters": 12},
    {"fit": "halo=False (control)", "people": 300, "raters": 12},
    {"fit": "two groups", "people": 80, "raters": 6},
]
REPLICATIONS = [100, 24, 24, 8, 200]
# For all but the first condition.
SHORT = {"chains": 1, "draws": 700}
# Those of `bp.simulate.ratings`, by criterion and step.
THRESHOLDS = np.linspace(-0.5, 0.5, 4)[:, None] + [-2, 0, 2]
SD, SEVERITY_SD, HALO_SD, GAP = 1.5, 0.5, 0.7, 0.5
FLAGS = {"sound": "Sound flagged", "erratic": "Erratic named", "central": "Central named"}


def chances(at: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Of each score, ``(*at.shape, criterion, score)``."""
    rises = np.insert(at[..., None, None] - thresholds, 0, 0, axis=-1)
    return softmax(rises.cumsum(axis=-1), axis=-1)


def rated(
    theta: np.ndarray,
    raters: np.ndarray,
    severity: np.ndarray,
    halo_sd: float,
    thresholds: np.ndarray,
    rng: Any,
) -> pd.DataFrame:
    """Scores from each person's row of `raters`."""
    at = theta[:, None] - severity[raters] + rng.normal(0, halo_sd, raters.shape)
    scores = rng.multinomial(1, chances(at, thresholds)).argmax(axis=-1)
    person, turn, criterion = np.indices(scores.shape).reshape(3, -1)
    return pd.DataFrame(
        {"person": person, "rater": raters[person, turn], "criterion": criterion, "score": scores.ravel()}
    )


def analyse(seed: int, fit: str, people: int, raters: int) -> pd.DataFrame:
    if "groups" in fit:
        return _groups(seed, people, raters)
    bad, halo, default = int("bad" in fit), "halo" not in fit, people == CONDITIONS[0]["people"]
    table = bp.simulate.ratings(people, raters, erratic=bad, central=bad, seed=seed)
    found = bp.fit_facets(table, halo=halo, seed=seed, progress=False, **{} if default else SHORT)
    kinds = np.array(["erratic"] * bad + ["sound"] * (raters - 2 * bad) + ["central"] * bad)
    each = found.severity().assign(truth=table.groupby("rater")["severity"].first(), quantity="severity")
    named = np.where(kinds == "sound", each["flag"] != "", each["flag"] == kinds)
    rows = [*_people(found, table), each[kinds == "sound"]]
    if bad:
        kept = table[table["rater"].isin(each.index[each["flag"] == ""])]
        rows.append(_people(found.refit(kept, progress=False), kept)[0].assign(quantity="theta, refitted"))
    rows.append(pd.DataFrame({"quantity": kinds, "named": 1.0 * named}))
    columns = ["quantity", "truth", "lower", "upper", "named"]
    return pd.concat(rows, ignore_index=True)[columns].assign(
        ok=found.diagnostics().ok if default else np.nan, control=not halo
    )


def _people(fit: bp.FacetsFit, table: pd.DataFrame) -> list[pd.DataFrame]:
    scores, theta = fit.scores(), table.groupby("person")["theta"].first().to_numpy()
    z, weights = np.polynomial.hermite_e.hermegauss(15)
    fair = (chances(theta[:, None] + HALO_SD * z, THRESHOLDS) @ np.arange(4)).mean(axis=-1) @ weights
    ends = {end: scores[f"fair_score_{end}"] for end in ("lower", "upper")}
    return [
        scores.assign(quantity="theta", truth=theta),
        scores.assign(quantity="fair score", truth=fair / weights.sum(), **ends),
    ]


def _groups(seed: int, people: int, raters: int) -> pd.DataFrame:
    """No rater scores both groups, so the gap's interval must allow for their severity."""
    rng, group = np.random.default_rng(seed), np.arange(people) % 2
    chosen = 2 * rng.random((people, raters // 2)).argsort(axis=1)[:, :2] + group[:, None]
    theta, severity = SD * rng.normal(GAP * group), rng.normal(0, SEVERITY_SD, raters)
    table = rated(theta, chosen, severity, HALO_SD, THRESHOLDS, rng)
    table["group"] = group[table["person"]]
    fit = bp.fit_facets(table, group="group", seed=seed, progress=False, **SHORT)
    return bp.summarize(fit.gap("1", "0")["d"]).assign(quantity="gap", truth=GAP).reset_index(drop=True)


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    table = agreement.summary(rows[rows["truth"].notna()])
    for kind, title in FLAGS.items():
        shares = rows[rows["quantity"] == kind].groupby("condition")["named"].mean()
        table[f"{title}, %"] = table["Condition"].map((100 * shares).map("{:.1f}".format))
    return table.fillna("")
