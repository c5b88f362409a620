"""Posteriors of 20,000 people with and without a stand-in: how far they differ, and what is saved."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm
from arviz_stats.base import array_stats

import bayespsych as bp
from benchmarks.rows import at_most
from validation.populations import SHAPES

PEOPLE, ITEMS = 20_000, 24
NAMED = ("a", "b", "c", "threshold", "group_mean", "group_sd", "beta", "skewness", "drift", "slope_drift")
# The largest of some hundred differences reaches about this many of its Monte Carlo errors.
ERRORS = 3


def models() -> Iterator[tuple[str, pm.Model]]:
    for name, family in (("2PL", "2pl"), ("3PL", "3pl"), ("Graded", "graded")):
        yield name, bp.models.irt(bp.simulate.irt(PEOPLE, ITEMS, family, seed=3), family)
    yield (
        "A link",
        bp.models.linking(bp.simulate.linked_forms(PEOPLE // 2, anchors=10, unique=14, seed=3).forms),
    )
    rng = np.random.default_rng(3)
    group, x = rng.integers(3, size=PEOPLE), rng.normal(size=(2, PEOPLE))
    theta = 0.3 * group + 0.4 * x[0] + 0.9 * SHAPES["skewness +1"](rng, PEOPLE)
    answers = bp.simulate.irt(PEOPLE, ITEMS, theta=theta, seed=rng).score_array()
    data = bp.Responses.from_array(answers, group=group, covariates={"x": x[0], "z": x[1]})
    yield "2PL with groups, covariates and a learned shape", bp.models.irt(data)


def _row(name: str, model: pm.Model) -> dict[str, Any]:
    moments, seconds = [], []
    for stand_in in (False, True):
        start = time.process_time()
        posterior = bp.sample(model, seed=1 + stand_in, stand_in=stand_in, progress=False)["posterior"]
        seconds.append(time.process_time() - start)
        arrays = [posterior[each].to_numpy() for each in NAMED if each in posterior]
        draws = np.concatenate([np.moveaxis(array, -1, 0) for array in arrays])
        draws = draws[draws.std(axis=(1, 2)) > 1e-9]
        errors = [array_stats.mcse(draws, method=method) for method in ("mean", "sd")]
        moments.append(np.array([[draws.mean(axis=(1, 2)), draws.std(axis=(1, 2))], errors]))
    (everyone, noise), (few, more_noise) = moments
    apart = np.abs(few - everyone)
    seen = (apart / everyone[1]).max(axis=1)
    beyond = ((apart - ERRORS * np.hypot(noise, more_noise)) / everyone[1]).max(axis=1).clip(0)
    size, error = posterior.attrs.get("stand_in"), posterior.attrs.get("stand_in_error", np.nan)
    detail = f"SDs {beyond[1]:.0%} (at most 5%); with that error {seen[0]:.2f} and {seen[1]:.0%}; "
    detail += f"{size} people, error {error:.3f}; {seconds[1]:.1f} CPU s against {seconds[0]:.1f}"
    work = f"{name}, {PEOPLE:,} people: largest shift of a mean in SDs, beyond Monte Carlo error"
    return at_most("Stand-in", work, beyond[0], 0.1, detail, bool(size) and beyond[1] <= 0.05)


def run() -> list[dict[str, Any]]:
    return [_row(name, model) for name, model in models()]
