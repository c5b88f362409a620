"""What weighing and learning a population's shape cost, against the normal model on the same data."""

import time
import warnings
from typing import Any

import numpy as np

import bayespsych as bp
from validation.populations import SHAPES

# The model, people, items and population.
CASES = [
    ("2pl", 1000, 20, "normal"),
    ("2pl", 20_000, 40, "skewness +1"),
    ("graded", 1000, 10, "skewness +1"),
    ("3pl", 2000, 20, "normal"),
    ("3pl", 2000, 20, "skewness +1"),
]


def run() -> list[dict[str, Any]]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bp.MeasurementWarning)
        return [_row(*case) for case in CASES]


def _row(model: str, people: int, items: int, population: str) -> dict[str, Any]:
    rng, seconds = np.random.default_rng(1), {}
    data = bp.simulate.irt(people, items, model, theta=SHAPES[population](rng, people), seed=rng)
    # This warms the cache.
    bp.fit_irt(data, model, seed=1, draws=4, tune=1, chains=1, target_accept=0.8, progress=False)
    for choice in ("normal", "auto"):
        start = time.process_time()
        fit = bp.fit_irt(data, model, population=choice, seed=1, progress=False)
        seconds[choice] = time.process_time() - start
    ratio, goal = seconds["auto"] / seconds["normal"], 1.3 if fit.populations.normal else 2
    return {
        "target": "Shape",
        "work": f"{model}, {people:,} x {items}, {population}: a default fit's CPU time over the normal model's",
        "measured": ratio,
        "goal": f"at most {goal}",
        "met": ratio <= goal,
        "detail": f"{'kept normal' if fit.populations.normal else 'learned'}; {seconds['auto']:.1f} s against "
        f"{seconds['normal']:.1f} s; diagnostics {'pass' if fit.diagnostics().ok else 'fail'}",
    }
