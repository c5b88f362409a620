"""The plot of item covariates."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayespsych.draws import point, summarize
from bayespsych.irt.fit.item_effects import covariates_of, predicted_difficulty
from bayespsych.plots.style import GUIDE, POSTERIOR, intervals, panels, styled

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit


@styled
def item_effects(fit: "IRTFit", *, prob: float = 0.95, axes: Any = None) -> np.ndarray:
    """Each covariate's effect on difficulty, and the items' difficulties against what the covariates predict."""
    predicted = point(predicted_difficulty(fit, residual=False)).sel(item=list(fit.layout.items))
    covariates, own = covariates_of(fit), summarize(fit.posterior["b"], prob)
    # A number's effect is drawn over its range, so that it can be set beside the others.
    x = covariates.matrix(fit.layout.items)
    effects = summarize(fit.posterior["item_beta"] * np.ptp(x, axis=0), prob)
    effects.index = [
        f"{name}, {values.min():.4g} to {values.max():.4g}" if name in covariates.columns else name
        for name, values in zip(covariates.names, x.T, strict=True)
    ]
    left, right = axes = panels(axes, 2, size=(3.4, max(2.8, 0.19 * len(effects))))
    left.axvline(0, color=GUIDE, linewidth=0.8)
    intervals(left, effects)
    left.set(xlabel="Effect on difficulty")
    right.axline((float(predicted.mean()),) * 2, slope=1, color=GUIDE, linewidth=0.8)
    right.vlines(predicted, own["lower"], own["upper"], color=POSTERIOR, alpha=0.4)
    right.plot(predicted, own["median"], "o", markersize=3.5, color=POSTERIOR)
    right.set(xlabel="Predicted by the covariates", ylabel="Difficulty")
    return axes
