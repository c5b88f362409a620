"""Pictures of DIF."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayespsych.draws import point
from bayespsych.errors import require_known
from bayespsych.irt.classical.mantel_haenszel import DELTA
from bayespsych.plots.style import (
    FLAGGED,
    GUIDE,
    OBSERVED,
    intervals,
    label,
    panels,
    styled,
)

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit


@styled
def dif(fit: "IRTFit", *, group: str | None = None, prob: float = 0.95, axes: Any = None) -> np.ndarray:
    """Each item's shift for one group, the last by default, and what it does to the expected score.

    Crosses are Mantel-Haenszel's log odds ratios over the item's slope, which are not shrunk.
    """
    table, group = one_group(fit.dif(prob), group)
    table = table.sort_values("shift", ascending=False)
    axes = panels(axes, 2, size=(3.5, max(2.0, 0.6 + 0.19 * len(table))), sharey=True)
    for ax, name in zip(axes, ("shift", "score_effect"), strict=True):
        ax.axvline(0, color=GUIDE, linewidth=0.8)
        rows = table[[name, f"{name}_lower", f"{name}_upper"]].set_axis(["median", "lower", "upper"], axis=1)
        flagged_intervals(ax, rows, table["flagged"])
    if "mh_delta" in table:
        classical = table["mh_delta"] / DELTA / point(fit.bank.a).to_pandas()[table.index]
        axes[0].plot(classical, range(len(table)), "x", color=OBSERVED, markersize=4)
    crosses = "\n×: Mantel-Haenszel" * ("mh_delta" in table)
    axes[0].set(
        title=f"Shift for {label(group)}", xlabel=f"Shift in difficulty (positive is harder){crosses}"
    )
    axes[1].set(title="Effect on the expected score", xlabel="Points")
    return axes


def one_group(table: pd.DataFrame, group: str | None) -> tuple[pd.DataFrame, str]:
    names = list(dict.fromkeys(table["group"]))
    group = names[-1] if group is None else str(group)
    require_known(group, names, "group")
    return table[table["group"] == group], group


def flagged_intervals(ax: Axes, table: pd.DataFrame, flagged: pd.Series) -> None:
    ends = table[["median", "lower", "upper"]]
    intervals(ax, ends.mask(flagged, axis=0))
    intervals(ax, ends.where(flagged, axis=0), color=FLAGGED, markeredgecolor=OBSERVED)
