"""Do a multivariate G study's 95% intervals cover the composite's g and phi, and the universe-score correlations?

Four variables share their raters. High correlations with few raters are the hardest case for the prior.
"""

import numpy as np
import pandas as pd

import bayespsych as bp

TITLE = "Multivariate G studies"
DESIGN, VARIABLES = "person x rater", ["a", "b", "c", "d"]
VARIANCES = {"person": 1.0, "rater": 0.2, "residual": 0.7}
# Between the variables: of universe scores, of raters' severity, and of the residual.
CORRELATIONS = {"moderate": (0.5, 0.4, 0.2), "high": (0.85, 0.85, 0.4)}
REPLICATIONS = 200
CONDITIONS = [{"raters": 3, "correlations": "high"}, {"raters": 8, "correlations": "moderate"}]


def analyse(seed: int, raters: int, correlations: str) -> pd.DataFrame:
    """Fit one simulated study of 100 people with the defaults."""
    pairs = zip(VARIANCES.items(), CORRELATIONS[correlations], strict=True)
    matrices = {effect: variance * (r + (1 - r) * np.eye(len(VARIABLES))) for (effect, variance), r in pairs}
    n = {"rater": raters}
    scores = bp.simulate.gstudy(DESIGN, {"person": 100, **n}, matrices, variables=VARIABLES, seed=seed)
    fit = bp.fit_gstudy(scores, DESIGN, variable="variable", seed=seed, progress=False)
    table = bp.summarize(fit.dstudy(n)[["g", "phi"]])
    others = {
        "truth": bp.gtheory.dstudy({effect: matrix.mean() for effect, matrix in matrices.items()}, DESIGN, n),
        "classical": bp.classical.anova_dstudy(scores, DESIGN, n, variable="variable"),
    }
    for column, result in others.items():
        table[column] = [float(result[name]) for name in table.index]
    each = bp.summarize(fit.correlations()).assign(truth=CORRELATIONS[correlations][0])
    table = pd.concat([table, each.rename(lambda _: "correlations")])
    return table.drop(columns="mean").assign(ok=fit.diagnostics().ok).reset_index(names="quantity")
