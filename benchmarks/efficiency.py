"""Effective draws for each CPU second, against one theta for each person."""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
from arviz_stats.base import array_stats

import bayespsych as bp
from bayespsych.engine.priors import Priors
from bayespsych.fits.diagnostics import diagnose
from bayespsych.irt.choice import choose_items
from bayespsych.irt.encoding import encode
from bayespsych.irt.model.items import item_tensors
from benchmarks import peers
from benchmarks.rows import at_most

TUNE, DRAWS = 300, 1000


def efficiency(draws: np.ndarray, seconds: float) -> tuple[float, str]:
    """The smallest bulk ESS for each CPU second."""
    ess = array_stats.ess(draws, method="bulk").min()
    return float(ess / seconds), f"ESS {ess:,.0f} in {seconds:,.1f} s"


def _over_items(idata: Any, seconds: float) -> tuple[float, str]:
    draws = [np.moveaxis(idata["posterior"][name].to_numpy(), -1, 0) for name in "ab"]
    return efficiency(np.concatenate(draws), seconds)


def recovered(posterior: Any, bank: bp.ItemBank) -> float:
    """The share of true slopes inside their 95% intervals."""
    table, truth = bp.summarize(posterior["a"]), bank.a.to_numpy()
    return float(np.mean((table["lower"] < truth) & (truth < table["upper"])))


def joint(data: bp.Responses, family: str) -> pm.Model:
    """The same priors with a theta for each person, written as one would for speed."""
    choice = choose_items(data, family)
    codes, n_items = encode(data, choice.layout), len(data.items)
    with pm.Model() as model:
        items = item_tensors(choice, codes, Priors(None), start := {})
        location = pm.Normal("theta", shape=(len(codes), 1)) * items["a"]
        if family == "graded":
            # Only the two curves around each answer are needed.
            edge = np.full((n_items, 1), 40.0)
            cuts = pt.concatenate([edge, items["intercept"].reshape((n_items, -1)), -edge], axis=1).ravel()
            at = codes + (choice.layout.n_categories[0] + 1) * np.arange(n_items)
            passed, failed = (pt.sigmoid(location + cuts[at + step]) for step in (0, 1))
            pm.Potential("responses", pt.log(passed - failed).sum())
        elif family == "3pl":
            chance = items["c"] + (1 - items["c"]) * pt.sigmoid(location + items["intercept"])
            pm.Bernoulli("responses", p=chance, observed=codes)
        else:
            pm.Bernoulli("responses", logit_p=location + items["intercept"], observed=codes)
    for name, value in start.items():
        model.set_initval(model[name], value)
    return model


def against_joint(work: str, goal: int, data: Any, family: str) -> dict[str, Any]:
    """Warm-up counts, and compiling does not. Chains are independent, so one joint chain has the efficiency of four."""
    bp.sample(
        bp.models.irt(data, family), seed=0, draws=4, chains=1, tune=1, target_accept=0.8, progress=False
    )
    model, start = bp.models.irt(data, family), time.process_time()
    idata = bp.sample(model, seed=1, cores=1, progress=False)
    ours, about_ours = _over_items(idata, time.process_time() - start)
    compiled, start = (
        nutpie.compile_pymc_model(joint(data, family), var_names=["a", "b"]),
        time.process_time(),
    )
    others = nutpie.sample(compiled, chains=1, tune=TUNE, draws=DRAWS, seed=1, progress_bar=False)
    theirs, about_theirs = _over_items(others, time.process_time() - start)
    ok = diagnose(idata).ok
    return {
        "target": "Efficiency",
        "work": f"{work}: effective draws a CPU second, over joint PyMC's",
        "measured": ours / theirs,
        "goal": f"at least {goal:,}",
        "met": ok and ours / theirs >= goal,
        "detail": f"{about_ours} against {about_theirs}; diagnostics {'pass' if ok else 'fail'}",
        "efficiency": ours,
    }


def run() -> list[dict[str, Any]]:
    data = bp.simulate.irt(5000, 42, "2pl", seed=1)
    cases = [
        ("2PL, 5,000 x 42", 1800, data, "2pl"),
        ("3PL, 5,000 x 42", 100, bp.simulate.irt(5000, 42, "3pl", seed=1), "3pl"),
        ("Graded, 5,000 x 20", 100, bp.simulate.irt(5000, 20, "graded", seed=1), "graded"),
    ]
    # Each takes one core, and counts its own CPU time.
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        rows = list(pool.map(against_joint, *zip(*cases, strict=True)))
    with tempfile.TemporaryDirectory() as folder:
        if stan := peers.stan(data.scores.to_numpy(), Path(folder), TUNE, DRAWS):
            theirs, about = efficiency(*stan)
            rows.append(
                at_most(
                    "Efficiency", "The 2PL, over joint Stan's", rows[0]["efficiency"] / theirs, None, about
                )
            )
    return rows
