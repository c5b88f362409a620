"""Do people's intervals hold at both ends of a bounded scale, and are they wider than those of a constant SEM?"""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

import bayespsych as bp
from bayespsych.ctt.fit.true_scores import estimates
from bayespsych.gtheory.fit.levels import normal_estimates
from validation.summaries import judged, percent

TITLE = "Scores at the ends of a scale"
# The slope and thresholds of a typical item, the people, and the items.
SCALES = {
    "symptoms, 0-3 with a floor": (2.5, [0.8, 1.6, 2.3], 500, 9),
    "attitudes, 0-4": (2.5, [-2.5, -1, 0.2, 1.6], 300, 6),
    "easy quiz, binary": (1.5, [-1.2], 30, 10),
}
CONDITIONS = [{"scores": name} for name in (*SCALES, "quiz as a G study", "observed lessons, binary")]
REPLICATIONS = [30, 30, 100, 100, 50]
SAMPLER = {"chains": 1, "draws": 500, "progress": False}


def analyse(seed: int, scores: str) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    if scores in SCALES:
        slope, thresholds, people, items = SCALES[scores]
        steps = rng.normal(0, 0.5, (items, 1)) + thresholds
        above = expit(
            rng.lognormal(np.log(slope), 0.2, (items, 1)) * (rng.normal(size=(people, 1, 1)) - steps)
        )
        x = (rng.random((people, items, 1)) < above).sum(axis=2)
        fit = bp.fit_ctt(bp.Responses.from_array(x), seed=seed, **SAMPLER)
        # An item that everyone got right is in no true score.
        truth = above[:, np.ptp(x, axis=0) > 0].sum(axis=(1, 2))
        table, normal = fit.true_scores().rename(columns={"total": "observed"}), estimates(fit)
    else:
        long, design, truth = _ratings(rng, scores)
        fit = bp.fit_gstudy(long, design, seed=seed, **SAMPLER)
        table, normal = fit.universe_scores(), normal_estimates(fit, (), None)
    order = np.lexsort([rng.random(len(table)), table["observed"]]).argsort() / len(table)
    reach = ndtri(0.975) * np.sqrt(normal.variance)
    return table[["lower", "upper"]].assign(
        truth=truth,
        quantity=np.select([order < 0.2, order >= 0.8], ["lowest", "highest"], "middle"),
        normal_lower=normal.mean - reach,
        normal_upper=normal.mean + reach,
    )


def _ratings(rng: np.random.Generator, scores: str) -> tuple[pd.DataFrame, str, np.ndarray]:
    """Binary scores from normal effects on the logit, and each person's chance over the whole universe."""
    if "quiz" in scores:
        design, sizes, others = "person x item", {"person": 30, "item": 10}, {"item": 0.6}
    else:
        design, sizes = "(lesson : person) x rater", {"person": 60, "lesson": 4, "rater": 3}
        others = {"lesson : person": 0.6, "rater": 0.1, "person x rater": 0.2}
    long = bp.simulate.gstudy(design, sizes, others, seed=rng.integers(2**31))
    logit = rng.normal(1.2, 1.4, sizes["person"])
    long["score"] = (rng.random(len(long)) < expit(long["score"] + logit[long["person"] - 1])).astype(int)
    rest = np.sqrt(sum(others.values())) * ndtri(np.linspace(0.0005, 0.9995, 1000))
    return long, design, expit(logit[:, None] + rest).mean(axis=1)


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """Coverage by the observed score, with a constant SEM's in brackets, and the mean width against its."""
    rows = rows.assign(normal=rows["truth"].between(rows["normal_lower"], rows["normal_upper"]))
    table, figures = [], judged(rows)
    for condition, some in rows.groupby("condition", sort=False):
        row = {"Scores": condition.removeprefix("scores "), "Runs": some["replication"].nunique()}
        for part, title in (("lowest", "Lowest fifth"), ("middle", "Middle"), ("highest", "Highest fifth")):
            constant = 100 * some.loc[some["quantity"] == part, "normal"].mean()
            row[f"{title}, %"] = f"{percent(figures.loc[condition, part])} ({constant:.0f})"
        width = (some["upper"] - some["lower"]).sum() / (some["normal_upper"] - some["normal_lower"]).sum()
        table.append(row | {"Width": f"{width:.2f}"})
    return pd.DataFrame(table)
