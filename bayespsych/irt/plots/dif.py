"""Pictures of DIF."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayespsych.draws import point
from bayespsych.errors import ModelError, require_known
from bayespsych.irt.classical.mantel_haenszel import DELTA
from bayespsych.irt.fit.dif_models import comparisons, entries_of
from bayespsych.plots.style import (
    GUIDE,
    OBSERVED,
    intervals,
    label,
    mark,
    panels,
    styled,
)

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit


@styled
def dif(
    fit: "IRTFit", *, by: str | None = None, group: str | None = None, prob: float = 0.95, axes: Any = None
) -> np.ndarray:
    """Each item's shift and slope ratio for one group, the last by default, and their effect on its score.

    `by` is one variable of ``fit.dif``. Crosses are not shrunk: they are Mantel-Haenszel's log odds ratios over
    the item's slope, and the ratios of slopes from the item's own responses. Shared slopes have no panel.
    """
    if by is not None and len(entries_of(by)) > 1:
        raise ModelError("A plot shows one variable. Call plot_dif(by=) for each.")
    table, freed = fit.dif(prob, by), comparisons(fit, by)[0].fit
    last = [name for name in freed.groups if name in set(table["group"])][-1]
    table, group = one_group(table, last if group is None else group)
    table = table.sort_values("shift", ascending=False)
    sloped, rows = "slope_drift" in freed.posterior, range(len(table))
    axes = panels(axes, 2 + sloped, size=(3.2, max(2.2, 0.8 + 0.19 * len(table))), sharey=True)
    flagged_intervals(axes[0], interval_of(table, "shift"), table["kind"].isin(["uniform", "both"]))
    flagged_intervals(axes[-1], interval_of(table, "score_effect"), table["flagged"])
    if sloped:
        slope_ratios(axes[1], table)
    if "mh_delta" in table:
        classical = table["mh_delta"] / DELTA / point(freed.bank.a).to_pandas()[table.index]
        axes[0].plot(classical, rows, "x", color=OBSERVED, markersize=4)
    for ax in axes[[0, -1]]:
        ax.axvline(0, color=GUIDE, linewidth=0.8)
    crosses = "\n×: Mantel-Haenszel" * ("mh_delta" in table)
    whom = f"{label(table['by'].iloc[0], 14)}: {label(group, 14)}"
    axes[0].set(title=f"Shift for {whom}", xlabel=f"Shift in difficulty (positive is harder){crosses}")
    axes[-1].set(title="Effect on the expected score", xlabel="Points")
    return axes


def slope_ratios(ax: Axes, table: pd.DataFrame) -> None:
    ax.axvline(1, color=GUIDE, linewidth=0.8)
    flagged_intervals(ax, interval_of(table, "slope_ratio"), table["kind"].isin(["non-uniform", "both"]))
    ax.plot(table["unshrunk_ratio"], range(len(table)), "x", color=OBSERVED, markersize=4)
    reach = np.clip(np.abs(np.log(table.filter(like="ratio_").to_numpy())).max() * 1.1, 0.5, None)
    reach = max(reach, min(np.abs(np.log(table["unshrunk_ratio"])).max() * 1.1, 1.5))
    ax.set(xscale="log", xlim=np.exp([-reach, reach]), title="Slope")
    ticks = np.array([2 / 3, 0.8, 1, 1.25, 1.5] if reach < 0.7 else [0.25, 0.5, 1, 2, 4])
    ticks = ticks[np.abs(np.log(ticks)) <= reach]
    ax.set_xticks(ticks, [f"{round(tick, 2):g}" for tick in ticks])
    ax.set_xticks([], minor=True)
    ax.set_xlabel("Ratio of slopes (below 1 is flatter)\n×: unshrunk")


def interval_of(table: pd.DataFrame, name: str) -> pd.DataFrame:
    return table[[name, f"{name}_lower", f"{name}_upper"]].set_axis(["median", "lower", "upper"], axis=1)


def one_group(table: pd.DataFrame, group: str | None) -> tuple[pd.DataFrame, str]:
    names = list(dict.fromkeys(table["group"]))
    group = names[-1] if group is None else str(group)
    require_known(group, names, "group")
    return table[table["group"] == group], group


def flagged_intervals(ax: Axes, table: pd.DataFrame, flagged: pd.Series) -> None:
    ends = table[["median", "lower", "upper"]]
    intervals(ax, ends.mask(flagged, axis=0))
    intervals(ax, ends.where(flagged, axis=0), markeredgecolor=OBSERVED, markersize=5, **mark(1))
