"""What a user waits for apart from sampling: commands, and the calls on a saved fit.

Each is the time on the clock over U, that of ``python -c "import pymc"``, with every loop already compiled.
"""

import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayespsych as bp
from bayespsych.plots.pictures import rendered
from benchmarks.processes import measure, unit
from benchmarks.rows import at_most

type Calls = dict[str, Callable[[Any], Any]]
type Timing = tuple[str, float, str]

PEOPLE = 50_000
SAMPLER = {"seed": 1, "progress": False}
SCALE = {"mean": 250, "sd": 50, "cuts": {"Basic": 220, "Advanced": 290}}
CALIBRATE, GOAL = "`bayespsych irt`, 1,000 x 42, with its plots and report", 8
RECIPE = 'seed = 1\ndata.file = "small.csv"\nctt.model = "congeneric"\nirt.model = "2pl"'
PLOTS = ("items", "information", "test", "item_map", "scores", "item_fit", "dependence", "trace")


def answers(people: int, seed: int) -> pd.DataFrame:
    data = bp.simulate.irt(people, bp.simulate.item_bank(42, "2pl", seed=1), seed=seed)
    return pd.DataFrame(data.score_array().astype(np.int8), data.people, data.items)


def in_booklets() -> tuple[bp.Responses, dict[str, str]]:
    """Like TIMSS: 5,000 pupils in 152 schools, each of whom took two of 14 blocks of 170 items."""
    rng, pupil = np.random.default_rng(1), np.arange(5000)
    models, school = {f"m{k}": "2pl" if k % 12 else "gpcm" for k in range(170)}, pupil // 33
    theta = rng.normal(0, 0.5, 152)[school] + rng.normal(0, 0.85, len(pupil))
    bank = bp.simulate.item_bank(170, models, categories=3, seed=1)
    table = bp.simulate.irt(bank=bank, theta=theta, seed=2).scores.to_pandas()
    table = table.where((np.arange(170) - pupil[:, None]) % 14 < 2).assign(school=school)
    return bp.read_responses(table, items="m*", cluster="school"), models


def command(words: str) -> float:
    return measure([sys.executable, "-m", "bayespsych", *shlex.split(words)]).seconds


def timed(call: Callable[..., Any], *args: Any, **options: Any) -> float:
    start = time.perf_counter()
    call(*args, **options)
    return time.perf_counter() - start


def on_saved(size: str, path: str, calls: Calls) -> Iterator[Timing]:
    """Each call gets a newly loaded fit, which remembers nothing."""
    for name, call in calls.items():
        yield f"{size}: {name}", timed(call, bp.load(path)), ""


def slowest_plot(size: str, path: str) -> Timing:
    fit, seconds = bp.load(path), {}
    fit.check(), fit.diagnostics(), fit.scores()
    for name in PLOTS:
        seconds[name] = timed(lambda plot: rendered(np.ravel(plot())[0].figure), getattr(fit, f"plot_{name}"))
        plt.close("all")
    each = ", ".join(f"{name} {value:.1f}" for name, value in seconds.items())
    return f"{size}: the slowest plot", max(seconds.values()), each


def small() -> Iterator[Timing]:
    answers(1000, 2).to_csv("small.csv")
    Path("recipe.toml").write_text(RECIPE)
    # The first run of each compiles whatever is not in the cache.
    runs = [command("irt small.csv --seed 1 --out irt") for _ in range(4)][1:]
    yield CALIBRATE, float(np.median(runs)), "the median of three"
    runs = [command("ctt small.csv --seed 1 --out ctt") for _ in range(2)]
    yield "`bayespsych ctt`, the same", runs[-1], ""
    yield "A recipe of both, with every table and figure exported", command("run recipe.toml"), ""
    fit = bp.load("irt/fit.nc")
    fit.plausible_values(), fit.reliable_change(fit.data, fit.data)
    yield from on_saved("1,000 x 42", "irt/fit.nc", {"report": lambda fit: fit.report("report.html")})
    yield slowest_plot("1,000 x 42", "irt/fit.nc")


def large() -> Iterator[Timing]:
    size, table = f"{PEOPLE:,} x 42", answers(PEOPLE, 2)
    table.to_csv("large.csv")
    data = bp.read_responses(table.assign(sex=np.arange(PEOPLE) % 2), group="sex")
    before, after = (bp.read_responses(each) for each in (table, answers(PEOPLE, 3)))
    fit, simpler = (bp.fit_irt(data, model, population="normal", **SAMPLER) for model in ("2pl", "1pl"))
    fit.scale(**SCALE).save("large.nc")
    yield f"{size}: `bayespsych score`, with a scale", command("score large.nc large.csv --out scores"), ""
    calls: Calls = {
        "EAP scores": lambda fit: fit.scores(),
        "WLE scores": lambda fit: fit.scores(method="wle"),
        "ten plausible values": lambda fit: fit.plausible_values(),
        "checks": lambda fit: fit.check(),
        "cross-check": lambda fit: fit.crosscheck(),
        "compare with the 1PL": lambda fit: bp.compare({"2pl": fit, "1pl": simpler}),
        "percent in each level": lambda fit: fit.scale().percent_in_levels(),
        "reliable change": lambda fit: fit.reliable_change(before, after),
        "norms": lambda fit: fit.norms(),
        "short form": lambda fit: fit.short_form(15),
        "report, with a scale": lambda fit: fit.report("report.html"),
    }
    yield from on_saved(size, "large.nc", calls)
    with bp.show_progress(False):
        assert fit.dif_fit
    yield f"{size}: DIF, once its model is sampled", timed(fit.dif), ""
    totals = [each.scores.sum("item").to_numpy() for each in (before, after)]
    yield f"{size}: equipercentile equating", timed(bp.equate, *totals, "equipercentile", seed=1), ""


def booklets() -> Iterator[Timing]:
    size, (data, models) = "5,000 x 170 in booklets and schools", in_booklets()
    start = time.perf_counter()
    fit = bp.fit_irt(data, models, **SAMPLER)
    yield f"{size}: the fit", time.perf_counter() - start, repr(fit.diagnostics()).partition(":")[0].lower()
    fit.scale(**SCALE).save("booklets.nc")
    calls: Calls = {
        "scores and plausible values": lambda fit: (fit.scores(conditional=True), fit.plausible_values()),
        "checks": lambda fit: fit.check(),
        "test information": lambda fit: fit.information(),
        "report, with a scale": lambda fit: fit.report("report.html"),
    }
    yield from on_saved(size, "booklets.nc", calls)


def run() -> list[dict[str, Any]]:
    plt.switch_backend("agg")
    u = unit()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        timings = [*small(), *large(), *booklets()]
    return [
        at_most(
            "Command line" if work == CALIBRATE else "Waits",
            f"{work}: time in U",
            seconds / u,
            GOAL if work == CALIBRATE else None,
            "; ".join(filter(None, [f"{seconds:.1f} s against {u:.2f} s", detail])),
        )
        for work, seconds, detail in timings
    ]
