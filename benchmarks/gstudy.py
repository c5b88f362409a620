"""S6: a G study against the same model with a parameter for every effect, and the memory of a large one."""

import json
import subprocess
import sys
import time
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from arviz_stats.base import array_stats

import bayespsych as bp
from bayespsych.engine.priors import constant
from bayespsych.gtheory.model.factory import PRIOR_DF, prior_scales

DESIGN = bp.Design("person x task x rater")
VARIANCES = dict(zip(DESIGN.effects, [1.0, 0.3, 0.1, 0.4, 0.1, 0.05, 0.8], strict=True))
# The smallest ESS of one run is too noisy for a ratio near its target.
SEEDS = (1, 2, 3)
MOST_GIGABYTES = 2.0
LARGE_STUDY = """
import json, sys, time
import bayespsych as bp
from benchmarks.reading import peak_megabytes
design = "person x criterion x rater"
variances = dict(zip(bp.Design(design).effects, json.loads(sys.argv[1])))
n = {"person": 20_000, "criterion": 4, "rater": 100}
scores = bp.simulate.gstudy(design, n, variances, each={"rater": 2}, seed=1)
start = time.process_time()
fit = bp.fit_gstudy(scores, design, seed=1, progress=False)
fitted = time.process_time()
fit.universe_scores(), fit.severity(), fit.crosscheck()
peak = peak_megabytes() * 2**20
print(json.dumps([peak / 1e9, fitted - start, time.process_time() - fitted, fit.diagnostics().ok]))
"""


def joint(scores: pd.DataFrame) -> pm.Model:
    """The same model and priors, with the effects sampled.

    Effects are broadcast over the full grid of cells, which is faster than indexing. Those with many scores
    to a level are centred hierarchically, and people's interactions, with few, are not.
    """
    cells = scores.set_index(list(DESIGN.facets))["score"].to_xarray().to_numpy()
    present = ~np.isnan(cells)
    with pm.Model() as model:
        scale = constant(prior_scales(DESIGN, "person") * scores["score"].std())
        sd = pm.HalfStudentT("sd", nu=PRIOR_DF, sigma=scale, shape=len(VARIANCES))
        people, tasks, raters = cells.shape
        person = pm.Normal("person", 0, sd[0], shape=(people, 1, 1))
        task = pm.Normal("task", pm.Flat("mean"), sd[1], shape=(tasks, 1))
        rater = pm.Normal("rater", 0, sd[2], shape=raters)
        by_task = sd[3] * pm.Normal("person_task", shape=(people, tasks, 1))
        by_rater = sd[4] * pm.Normal("person_rater", shape=(people, 1, raters))
        cell = pm.Normal("task_rater", task + rater, sd[5], shape=(tasks, raters))
        expected = person + by_task + by_rater + cell
        squares = (constant(present) * (constant(np.nan_to_num(cells)) - expected) ** 2).sum()
        pm.Potential("scores", -constant(present.sum()) * pt.log(sd[-1]) - squares / (2 * sd[-1] ** 2))
    return model


def efficiency(model: pm.Model, **settings: Any) -> tuple[float, str]:
    """The smallest bulk ESS of the SDs for each CPU second, warm-up included and compiling left out."""
    bp.sample(model, seed=0, draws=4, chains=1, tune=5, target_accept=0.8, progress=False)
    start = time.process_time()
    runs = [bp.sample(model, seed=seed, progress=False, **settings)["posterior"] for seed in SEEDS]
    seconds = (time.process_time() - start) / len(SEEDS)
    ess = np.mean([array_stats.ess(run["sd"].to_numpy(), 0, 1, method="bulk").min() for run in runs])
    return float(ess / seconds), f"ESS {ess:,.0f} in {seconds:.1f} s"


def speed(missing: float, goal: int, joint_draws: int) -> dict[str, Any]:
    scores = bp.simulate.gstudy(
        DESIGN, {"person": 500, "task": 8, "rater": 4}, VARIANCES, missing=missing, seed=1
    )
    ours, about_ours = efficiency(bp.models.gstudy(scores, DESIGN))
    # A stated acceptance rate spares the joint model any repeat after a divergence.
    theirs, about_theirs = efficiency(joint(scores), draws=joint_draws, chains=2, tune=300, target_accept=0.8)
    return {
        "target": "S6",
        "work": f"G study, 500 x 8 x 4, {f'{missing:.0%} missing' if missing else 'balanced'}: "
        "ESS per CPU second over joint PyMC's",
        "measured": ours / theirs,
        "goal": f"at least {goal}",
        "met": ours / theirs >= goal,
        "detail": f"{about_ours} against {about_theirs}, means of {len(SEEDS)} runs",
    }


def memory() -> dict[str, Any]:
    command = [sys.executable, "-c", LARGE_STUDY, json.dumps(list(VARIANCES.values()))]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    peak, fitting, scoring, ok = json.loads(output.splitlines()[-1])
    return {
        "target": "G memory",
        "work": "G study of 20,000 people, each scored by 2 of 100 raters on 4 criteria: peak GB",
        "measured": peak,
        "goal": f"under {MOST_GIGABYTES:g}",
        "met": ok and peak < MOST_GIGABYTES,
        "detail": f"{fitting:.0f} CPU s to fit and {scoring:.0f} s for universe scores, severity and ANOVA; "
        f"diagnostics {'pass' if ok else 'fail'}",
    }


def run(joint_draws: int = 1000) -> list[dict[str, Any]]:
    return [speed(0.0, 100, joint_draws), speed(0.3, 10, joint_draws), memory()]
