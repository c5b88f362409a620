"""G studies against lme4 and against the same model with a parameter for every effect, and a large one."""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from arviz_stats.base import array_stats

import bayespsych as bp
from bayespsych.gtheory.model.factory import PRIOR_DF, prior_scales
from benchmarks import peers
from benchmarks.processes import measure
from benchmarks.rows import at_most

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
        scale = prior_scales(DESIGN, "person") * scores["score"].std()
        sd = pm.HalfStudentT("sd", nu=PRIOR_DF, sigma=scale, shape=len(VARIANCES))
        people, tasks, raters = cells.shape
        person = pm.Normal("person", 0, sd[0], shape=(people, 1, 1))
        task = pm.Normal("task", pm.Flat("mean"), sd[1], shape=(tasks, 1))
        rater = pm.Normal("rater", 0, sd[2], shape=raters)
        by_task = sd[3] * pm.Normal("person_task", shape=(people, tasks, 1))
        by_rater = sd[4] * pm.Normal("person_rater", shape=(people, 1, raters))
        cell = pm.Normal("task_rater", task + rater, sd[5], shape=(tasks, raters))
        expected = person + by_task + by_rater + cell
        squares = (present * (np.nan_to_num(cells) - expected) ** 2).sum()
        pm.Potential("scores", -present.sum() * pt.log(sd[-1]) - squares / (2 * sd[-1] ** 2))
    return model


def efficiency(sample: Callable[[int], Any]) -> tuple[float, str]:
    """The smallest bulk ESS of the SDs for each CPU second, warm-up included."""
    start = time.process_time()
    runs = [sample(seed)["posterior"] for seed in SEEDS]
    seconds = (time.process_time() - start) / len(SEEDS)
    ess = np.mean([array_stats.ess(run["sd"].to_numpy(), 0, 1, method="bulk").min() for run in runs])
    return float(ess / seconds), f"ESS {ess:,.0f} in {seconds:.2f} s"


def against_joint(missing: float, goal: int, joint_draws: int) -> dict[str, Any]:
    """Compiling counts for neither."""
    n = {"person": 500, "task": 8, "rater": 4}
    scores = bp.simulate.gstudy(DESIGN, n, VARIANCES, missing=missing, seed=1)
    model, compiled = (
        bp.models.gstudy(scores, DESIGN),
        nutpie.compile_pymc_model(joint(scores), var_names=["sd"]),
    )
    bp.sample(model, seed=0, progress=False)
    ours, about_ours = efficiency(lambda seed: bp.sample(model, seed=seed, progress=False))
    theirs, about_theirs = efficiency(
        lambda seed: nutpie.sample(
            compiled, draws=joint_draws, chains=2, tune=300, seed=seed, progress_bar=False
        )
    )
    return {
        "target": "G studies",
        "work": f"500 x 8 x 4, {f'{missing:.0%} missing' if missing else 'balanced'}: "
        "effective draws a CPU second, over joint PyMC's",
        "measured": ours / theirs,
        "goal": f"at least {goal}",
        "met": ours / theirs >= goal,
        "detail": f"{about_ours} against {about_theirs}, means of {len(SEEDS)} runs",
    }


def sparse_study(seed: int) -> pd.DataFrame:
    scores = bp.simulate.gstudy(
        DESIGN, {"person": 600, "task": 4, "rater": 50}, VARIANCES, missing=0.01, seed=seed
    )
    rated = np.random.default_rng(seed).random((600, 50)) < 0.1
    return scores[rated[scores["person"] - 1, scores["rater"] - 1]]


def against_lme4(studies: int = 5) -> dict[str, Any]:
    """Each side's fitting call alone, in a process that has loaded its libraries and their compiled code."""
    bp.fit_gstudy(sparse_study(0), DESIGN, seed=0, progress=False)
    truth, seconds, covered, ok, theirs, errors = np.sqrt(list(VARIANCES.values())), 0.0, 0, True, [], []
    for seed in range(1, studies + 1):
        scores, start = sparse_study(seed), time.process_time()
        fit = bp.fit_gstudy(scores, DESIGN, seed=seed, progress=False)
        seconds += (time.process_time() - start) / studies
        table, ok = bp.summarize(fit.posterior["sd"]), ok and fit.diagnostics().ok
        covered += ((table["lower"] < truth) & (truth < table["upper"])).sum()
        errors.append(table["median"] - truth)
        if "lme4" in peers.versions():
            with tempfile.TemporaryDirectory() as folder:
                scores.to_csv(csv := Path(folder, "scores.csv"), index=False)
                theirs.append(measure(["Rscript", str(peers.HERE / "lme4.R"), str(csv)]).output.split())
    found = np.array(theirs or [[np.nan] * (1 + len(truth))], float)
    ours_off, theirs_off = (np.sqrt(np.mean(np.square(each))) for each in (errors, found[:, 1:] - truth))
    return at_most(
        "G studies",
        "600 people, 50 raters and 4 criteria, a tenth of the pairs rated and 1% missing: CPU time over lme4's",
        seconds / found[:, 0].mean(),
        5,
        f"{seconds:.2f} s against {found[:, 0].mean():.2f} s, means of {studies} studies; our intervals hold {covered} "
        f"of {studies * len(truth)} true SDs, and lme4 gives none in that time; the SDs' RMSE is {ours_off:.3f} "
        f"against {theirs_off:.3f}",
        ok,
    )


def memory() -> dict[str, Any]:
    output = measure([sys.executable, "-c", LARGE_STUDY, json.dumps(list(VARIANCES.values()))]).output
    peak, fitting, scoring, ok = json.loads(output.splitlines()[-1])
    work = "20,000 people, each scored by 2 of 100 raters on 4 criteria: peak GB"
    detail = f"{fitting:.1f} CPU s to fit, and {scoring:.1f} s for universe scores, severity and ANOVA"
    return at_most("G studies", work, peak, MOST_GIGABYTES, detail, ok)


def run(joint_draws: int = 1000) -> list[dict[str, Any]]:
    return [
        against_lme4(),
        against_joint(0.0, 177, joint_draws),
        against_joint(0.3, 18, joint_draws),
        memory(),
    ]
