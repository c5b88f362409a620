"""From a study's rows to its table and its figure."""

from typing import Any

import numpy as np
import pandas as pd

from bayespsych.plots.style import GUIDE, panels, styled
from benchmarks.pages import DOCS

FIGURES = DOCS / "figures"
TARGET = (0.92, 0.98)
OPTIONAL = ["truth", "lower", "upper", "classical", "ok", "control"]


def described(rows: pd.DataFrame, conditions: list[dict[str, Any]]) -> pd.DataFrame:
    """The rows with their condition in words, and whether each interval holds the truth."""
    names = [
        key for key in dict.fromkeys(k for c in conditions for k in c) if rows[key].nunique(dropna=False) > 1
    ]

    def words(values: tuple) -> str:
        given = [(name, value) for name, value in zip(names, values, strict=True) if pd.notna(value)]
        return ", ".join(
            f"{name} {value if isinstance(value, str) else f'{value:g}'}" for name, value in given
        )

    condition = [words(values) for values in rows[names].itertuples(index=False)] if names else ""
    rows = rows.reindex(columns=rows.columns.union(OPTIONAL, sort=False))
    return rows.assign(
        condition=condition,
        covered=rows["truth"].between(rows["lower"], rows["upper"]),
        ok=rows["ok"].astype(float),
        control=rows["control"].eq(True),
    )


def judged(rows: pd.DataFrame) -> pd.DataFrame:
    """Coverage by condition and quantity. Its Monte Carlo error takes a data set as the unit, not an item or person."""
    keys = ["condition", "quantity"]
    runs = rows.groupby([*keys, "replication"], sort=False).agg(covered=("covered", "mean"), ok=("ok", "min"))
    found = runs.groupby(keys, sort=False).agg(
        runs=("covered", "size"), share=("covered", "mean"), error=("covered", "sem"), ok=("ok", "mean")
    )
    # When every run agrees, the spread is zero but the error is not.
    error = found["error"].where(found["error"] > 0, np.sqrt(0.95 * 0.05 / found["runs"]))
    outside = (found["share"] + 2 * error < TARGET[0]) | (found["share"] - 2 * error > TARGET[1])
    return found.assign(error=error, outside=outside)


def percent(figures: Any) -> str:
    """A row of `judged`, in bold if it is off target."""
    bold = "**" if figures.outside else ""
    return f"{bold}{100 * figures.share:.1f}{bold} ± {100 * figures.error:.1f}"


def coverage(rows: pd.DataFrame) -> pd.DataFrame:
    table, figures = [], judged(rows)
    for (condition, quantity), some in rows.groupby(["condition", "quantity"], sort=False):
        own = figures.loc[condition, quantity]
        miss, classical = some["median"] - some["truth"], (some["classical"] - some["truth"]).dropna()
        table.append(
            {
                "Condition": condition,
                "Quantity": quantity + " (control)" * bool(some["control"].all()),
                "Runs": own.runs,
                "Coverage, %": percent(own),
                "Bias": f"{miss.mean():+.3f}",
                "Posterior SD": f"{np.sqrt((some['sd'] ** 2).mean()):.3f}",
                "RMSE": f"{np.sqrt((miss**2).mean()):.3f}",
                "Classical RMSE": f"{np.sqrt((classical**2).mean()):.3f}" if len(classical) else "",
                "Fits failing, %": "" if np.isnan(own.ok) else f"{100 * (1 - own.ok):.1f}",
            }
        )
    frame = pd.DataFrame(table)
    return frame.loc[:, (frame != "").any()]


def overview(rows: pd.DataFrame) -> dict[str, str]:
    """A study of coverage in one row, without its controls."""
    rows = rows[~rows["control"]]
    runs = rows.groupby(["condition", "replication"])["ok"].min()
    found = judged(rows.dropna(subset=["truth", "lower", "upper"]))
    low, high = (f"{100 * share:.1f}" for share in (found["share"].min(), found["share"].max()))
    outside = f"**{found['outside'].sum()}**" if found["outside"].any() else "0"
    return {
        "Data sets": f"{len(runs):,}",
        "Result": f"{low if low == high else f'{low}-{high}'}% covered",
        "Off target": f"{outside} of {len(found)}",
        "Default fits failing": f"{runs.eq(0).sum()} of {runs.count():,}" if runs.count() else "",
    }


@styled
def plot_along_the_scale(rows: pd.DataFrame) -> None:
    axes = panels(None, 3, size=(2.9, 2.4), sharey=True)
    for ax, (quantity, some) in zip(axes, rows.groupby("quantity"), strict=True):
        bins = pd.qcut(some["truth"], [0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1])
        for condition, these in some.groupby("condition", sort=False):
            means = these.groupby(bins, observed=True)[["truth", "covered"]].mean()
            ax.plot(means["truth"], 100 * means["covered"], "o-", markersize=3, label=condition)
        ax.axhline(95, color=GUIDE, linewidth=0.8)
        ax.set_xlabel(f"True {quantity}")
    axes[0].set_ylabel("Coverage, %")
    handles = axes[0].get_legend_handles_labels()
    axes[0].figure.legend(*handles, loc="outside upper center", ncols=2, fontsize=7.5)
    axes[0].figure.savefig(FIGURES / "coverage-along-the-scale.png", dpi=100)
