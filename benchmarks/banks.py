"""Long tests and sparse banks: the cost of a gradient follows the responses given, not people times items."""

import time
from typing import Any

import numpy as np

import bayespsych as bp
from bayespsych.engine.backend.density import LogDensity
from bayespsych.engine.backend.points import starting_point
from benchmarks.efficiency import recovered

PEOPLE, SEEN, REPEATS = 100_000, 40, 20


def gradient_seconds(data: bp.Responses) -> float:
    model = bp.models.irt(data, "2pl")
    start = starting_point(model, model.specification.start)
    density = LogDensity(model.logp(), model.value_vars, [part.shape for part in start])
    point = np.concatenate([part.ravel() for part in start])
    before = time.process_time()
    for _ in range(REPEATS):
        density(point)
    return (time.process_time() - before) / REPEATS


def booklets(items: int) -> bp.Responses:
    """Each booklet shares half of its items with the next."""
    bank, scores = bp.simulate.item_bank(items, seed=1), np.full((PEOPLE, items), np.nan, np.float32)
    count = 2 * items // SEEN
    for k in range(count):
        held = (k * SEEN // 2 + np.arange(SEEN)) % items
        given = bp.simulate.irt(PEOPLE // count, bank.select([bank.items[j] for j in held]), seed=k)
        scores[k::count, held] = given.score_array()
    return bp.Responses.from_array(scores)


def row(work: str, measured: float, detail: str) -> dict[str, Any]:
    return {"target": "Banks", "work": work, "measured": measured, "goal": "", "met": None, "detail": detail}


def full_fit(work: str, data: Any) -> dict[str, Any]:
    before, clock = time.process_time(), time.perf_counter()
    fit = bp.fit_irt(data, "2pl", seed=1, progress=False)
    detail = (
        f"{time.process_time() - before:,.0f} CPU s; diagnostics {'pass' if fit.diagnostics().ok else 'fail'}; "
        f"{recovered(fit.posterior, data.bank):.0%} of true a and b in their intervals"
    )
    return row(f"2PL, {work}: seconds to fit", time.perf_counter() - clock, detail)


def run() -> list[dict[str, Any]]:
    for missing in (0.0, 0.3):  # compiles both kernels
        bp.fit_irt(bp.simulate.irt(500, 20, missing=missing, seed=1), seed=1, progress=False)
    rows = [
        full_fit("5,000 x 200", bp.simulate.irt(5000, 200, seed=1)),
        full_fit(
            f"{PEOPLE:,} people who each saw {SEEN} of 1,000 items at random",
            bp.simulate.irt(PEOPLE, 1000, seen=SEEN, seed=1),
        ),
    ]
    designs = {"at random": lambda n: bp.simulate.irt(PEOPLE, n, seen=SEEN, seed=1), "in booklets": booklets}
    for name, design in designs.items():
        small, large = (1000 * gradient_seconds(design(items)) for items in (200, 1000))
        work = f"{PEOPLE:,} people who each saw {SEEN} items {name}: a gradient for 1,000 items over that for 200"
        rows.append(
            row(work, large / small, f"{large:.1f} ms against {small:.1f} ms; the cells grow fivefold")
        )
    return rows
