"""Long tests and sparse banks."""

import time
from typing import Any

import bayespsych as bp
from benchmarks.efficiency import recovered
from benchmarks.processes import unit
from benchmarks.rows import at_most


def full_fit(work: str, data: Any, goal: float | None, u: float) -> dict[str, Any]:
    before, clock = time.process_time(), time.perf_counter()
    fit = bp.fit_irt(data, "2pl", seed=1, progress=False)
    seconds, cpu, ok = time.perf_counter() - clock, time.process_time() - before, fit.diagnostics().ok
    detail = f"{seconds:,.0f} s ({recovered(fit.posterior, data.bank):.0%}), {cpu:,.0f} CPU s; "
    detail += f"{fit.record.sampler.stand_in or len(data.people):,} people read at each step"
    return at_most(
        "Long tests",
        f"2PL, {work}: time to fit in U",
        seconds / u,
        goal,
        detail + ("" if ok else "; diagnostics fail"),
        ok,
    )


def run() -> list[dict[str, Any]]:
    for missing in (0.0, 0.3):  # warms the cache
        bp.fit_irt(bp.simulate.irt(5000, 20, missing=missing, seed=1), seed=1, progress=False)
    sparse, u = bp.simulate.irt(100_000, 1000, seen=40, seed=1), unit()
    return [
        full_fit("5,000 x 200", bp.simulate.irt(5000, 200, seed=1), None, u),
        full_fit("100,000 people who each saw 40 of 1,000 items at random", sparse, 300, u),
    ]
