"""How often the checks flag a sound item or find a planted fault, and how often `compare` is right."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import bayespsych as bp

TITLE = "How often the checks are right"
MODELS = ("1pl", "2pl", "3pl")
# The simulator's arguments.
SOUND: dict[str, dict[str, Any]] = {
    "2PL, 600 x 32": {"people": 600, "items": 32, "model": "2pl"},
    "2PL, 150 x 10": {"people": 150, "items": 10, "model": "2pl"},
    "2PL, 2,000 x 30, 12 seen": {"people": 2000, "items": 30, "model": "2pl", "seen": 12},
    "graded, 1,000 x 8, 10% missing": {"people": 1000, "items": 8, "model": "graded", "missing": 0.1},
}
PLANTED = "2PL, 2,000 x 25, two faults"
RIVALS = {f"{model.upper()}, 5,000 x 20": model for model in MODELS}
CONDITIONS = [{"design": name} for name in (*SOUND, PLANTED, *RIVALS)]
REPLICATIONS = [12] * 5 + [4] * 3
# The least and the most that a share should be.
GOALS = {
    "sound items flagged": (0, 0.05),
    "dependent pair found": (0.9, 1),
    "non-monotone item found": (0.9, 1),
    "true model recommended": (0.9, 1),
}


def analyse(seed: int, design: str) -> pd.DataFrame:
    fitted = partial(bp.fit_irt, seed=seed, progress=False)
    if design in RIVALS:
        data = bp.simulate.irt(5000, 20, RIVALS[design], seed=seed)
        fits = {model: fitted(data, model, population="normal", draws=400, chains=2) for model in MODELS}
        right = bp.compare(fits).recommendation == RIVALS[design]
        return pd.DataFrame({"quantity": ["true model recommended"], "share": float(right)})
    if design in SOUND:
        fit = fitted(bp.simulate.irt(**SOUND[design], seed=seed), SOUND[design]["model"])
        shares = {"sound items flagged": fit.check().items["flagged"].mean()}
    else:
        checks = (fit := fitted(planted(seed), "2pl")).check()
        misfits = checks.flags.query("kind == 'misfit'")["involves"]
        shares = {
            "sound items flagged": checks.items["flagged"].iloc[3:].mean(),
            "dependent pair found": checks.pairs.loc[("item1", "item2"), "flagged"],
            "non-monotone item found": any("item3" in names for names in misfits),
        }
    rows = pd.DataFrame({"quantity": list(shares), "share": [float(x) for x in shares.values()]})
    return rows.assign(ok=fit.diagnostics().ok)


def planted(seed: int, people: int = 2000) -> bp.Responses:
    """Items 1 and 2 share a trait of SD 1.2, and item 3 is easiest in the middle of the scale."""
    data, rng = bp.simulate.irt(people, 25, "2pl", seed=seed), np.random.default_rng([seed, 1])
    theta, scores = data.theta.to_numpy(), data.scores.to_numpy().copy()
    shared = 1.2 * rng.standard_normal(people)
    logits = [1.2 * theta + shared, 1.2 * theta + shared + 0.5, 1 + 0.6 * theta - 0.7 * theta**2]
    scores[:, :3] = rng.random((people, 3)) < expit(np.column_stack(logits))
    return bp.Responses.from_array(scores)


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    table = []
    for (design, quantity), shares in rows.groupby(["design", "quantity"], sort=False)["share"]:
        least, most = GOALS[quantity]
        bold = "**" * (not least <= shares.mean() <= most)
        goal = f"at least {100 * least:g}" if least else f"at most {100 * most:g}"
        table.append((design, quantity, len(shares), f"{bold}{100 * shares.mean():.1f}{bold}", goal))
    return pd.DataFrame(table, columns=["Data", "Quantity", "Runs", "Percent", "Goal"])


def overview(rows: pd.DataFrame) -> dict[str, str]:
    runs, percents = rows.groupby(["design", "replication"])["ok"].min(), summary(rows)["Percent"]
    flagged = rows.loc[rows["quantity"] == "sound items flagged", "share"].mean()
    off = percents.str.startswith("**").sum()
    return {
        "Data sets": f"{len(runs):,}",
        "Result": f"{flagged:.1%} of sound items flagged",
        "Off target": f"{f'**{off}**' if off else 0} of {len(percents)}",
        "Default fits failing": f"{runs.eq(0).sum()} of {runs.count():,}",
    }
