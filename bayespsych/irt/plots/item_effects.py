"""The plot of item covariates."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayespsych.draws import point, summarize
from bayespsych.irt.fit.item_effects import predicted_difficulty
from bayespsych.plots.style import GUIDE, POSTERIOR, intervals, panels, styled

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit


@styled
def item_effects(fit: "IRTFit", *, prob: float = 0.95, axes: Any = None) -> np.ndarray:
    """Each covariate's effect on difficulty, and the items' difficulties against what the covariates predict."""
    predicted = point(predicted_difficulty(fit, residual=False)).sel(item=list(fit.layout.items))
    effects, own = (summarize(fit.posterior[name], prob) for name in ("item_beta", "b"))
    left, right = axes = panels(axes, 2, size=(3.4, max(2.8, 0.19 * len(effects))))
    left.axvline(0, color=GUIDE, linewidth=0.8)
    intervals(left, effects)
    left.set(xlabel="Effect on difficulty")
    right.axline((float(predicted.mean()),) * 2, slope=1, color=GUIDE, linewidth=0.8)
    right.vlines(predicted, own["lower"], own["upper"], color=POSTERIOR, alpha=0.4)
    right.plot(predicted, own["median"], "o", markersize=3.5, color=POSTERIOR)
    right.set(xlabel="Predicted by the covariates", ylabel="Difficulty")
    return axes
