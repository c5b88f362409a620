"""A new process with a warm cache, from a CSV file to a saved fit, beside the peers. Also draws the plot."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayespsych as bp
from bayespsych.plots.style import FLAGGED, POSTERIOR, one_axes, styled
from benchmarks import peers
from benchmarks.efficiency import recovered
from benchmarks.pages import DOCS
from benchmarks.processes import Usage, measure, unit
from benchmarks.rows import at_most

NAMES = {"2pl": "2PL", "3pl": "3PL", "graded": "Graded"}
MOST_GIGABYTES = 3
FIT = """
import sys, bayespsych as bp
fit = bp.fit_irt(bp.read_responses(sys.argv[1], id="person"), sys.argv[2], seed=1, progress=False)
fit.save(sys.argv[3])
print(fit.diagnostics().ok)
"""


class Runs:
    """Simulated files of 42 items in a `folder`."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)
        for model in ("2pl", "3pl"):
            self.ours(4000, model)  # warms the cache

    def csv(self, people: int, model: str) -> Path:
        path = self.folder / f"{model}-{people}.csv"
        if not path.exists():
            data = bp.simulate.irt(people, bank(model), seed=2)
            pd.DataFrame(data.score_array().astype(np.int8), data.people, data.items).to_csv(path)
        return path

    def ours(self, people: int, model: str) -> Usage:
        return measure(
            [sys.executable, "-c", FIT, str(self.csv(people, model)), model, str(self.folder / "fit.nc")]
        )

    def beside(self, people: int, model: str, goal: float | None, *others: str) -> dict[str, Any]:
        """Our time over that of PyPI's mirt, with the `others` in the detail."""
        ours, fit = self.ours(people, model), bp.load(self.folder / "fit.nc")
        ok, slopes = ours.output.startswith("True"), bank(model).a.to_numpy()
        runs = {"ours": (ours, recovered(fit.posterior, bank(model)))}
        for peer in ("PyPI's mirt", *others):
            if found := peers.calibrate(peer, self.csv(people, model), model, slopes):
                runs[peer] = found
        seconds = {name: usage.seconds for name, (usage, _) in runs.items()}
        detail = ", ".join(f"{name} {seconds[name]:.1f} s ({share:.0%})" for name, (_, share) in runs.items())
        detail += f"; {ours.gigabytes:.1f} GB" + ("" if ok else "; our diagnostics fail")
        work = f"{NAMES[model]}, {people:,} x 42: time over PyPI's mirt"
        ratio = ours.seconds / seconds.get("PyPI's mirt", np.nan)
        row = at_most("Whole run", work, ratio, goal, detail, ok and ours.gigabytes < MOST_GIGABYTES)
        return row | {"people": people, "model": model, "seconds": seconds}


def bank(model: str) -> bp.ItemBank:
    return bp.simulate.item_bank(42, model, seed=1)


@styled
def plot(rows: list[dict[str, Any]]) -> None:
    """Of the 2PL's rows among some results."""
    table = pd.DataFrame(
        {row["people"]: row["seconds"] for row in rows if row.get("model") == "2pl"}
    ).T.sort_index()
    ax = one_axes(None, (6.0, 3.6))
    ax.loglog(table["ours"], "o-", color=POSTERIOR, label="bayespsych: 4,000 draws")
    for (peer, seconds), marks in zip(table.drop(columns="ours").items(), ("s-", "^--", "v:"), strict=False):
        ax.loglog(seconds.dropna(), marks, color=FLAGGED, label=f"{peer}: estimates")
    ax.set(xlabel="People", ylabel="Seconds, from CSV file to saved fit", title="2PL, 42 items, simulated")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:,.0f}")
    ax.legend()
    ax.figure.savefig(DOCS / "figures" / "time-by-people.png", dpi=110)


def run() -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        runs = Runs(folder)
        small, u = np.median([runs.ours(1000, "2pl").seconds for _ in range(5)]), unit()
        return [
            at_most(
                "Whole run", "2PL, 1,000 x 42: time in U", small / u, 3.5, f"{small:.1f} s; U is {u:.2f} s"
            ),
            runs.beside(1000, "2pl", None, "TAM", "R's mirt"),
            runs.beside(5000, "2pl", None, "TAM", "R's mirt"),
            runs.beside(5000, "3pl", None, "R's mirt"),
            runs.beside(70_000, "2pl", 0.5, "TAM", "R's mirt"),
            runs.beside(70_000, "3pl", 1),
        ]
