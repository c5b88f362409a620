"""Do a multivariate G study's 95% intervals cover the composite's g and phi, and the universe-score correlations?

Four variables share their raters. High correlations with few raters are the hardest case for the prior.
"""

import numpy as np
import pandas as pd

import bayespsych as bp

DESIGN, VARIABLES = "person x rater", ["a", "b", "c", "d"]
VARIANCES = {"person": 1.0, "rater": 0.2, "residual": 0.7}
# Between the variables: of universe scores, of raters' severity, and of the residual.
CORRELATIONS = {"moderate": (0.5, 0.4, 0.2), "high": (0.85, 0.85, 0.4)}
REPLICATIONS = 100
CONDITIONS = [{"raters": 3, "correlations": "high"}, {"raters": 8, "correlations": "moderate"}]


def analyse(seed: int, raters: int, correlations: str) -> pd.DataFrame:
    """Fit one simulated study of 100 people, with two chains and otherwise the defaults."""
    pairs = zip(VARIANCES.items(), CORRELATIONS[correlations], strict=True)
    matrices = {effect: variance * (r + (1 - r) * np.eye(len(VARIABLES))) for (effect, variance), r in pairs}
    scores = bp.simulate.gstudy(
        DESIGN, {"person": 100, "rater": raters}, matrices, variables=VARIABLES, seed=seed
    )
    fit = bp.fit_gstudy(scores, DESIGN, variable="variable", seed=seed, chains=2, progress=False)
    found = fit.dstudy()[["g", "phi"]].assign(correlation=fit.correlations().isel(pair=0, drop=True))
    truth = bp.gtheory.dstudy(
        {effect: matrix.mean() for effect, matrix in matrices.items()}, DESIGN, {"rater": raters}
    )
    table = bp.summarize(found).drop(columns="mean")
    table["truth"] = [float(truth["g"]), float(truth["phi"]), CORRELATIONS[correlations][0]]
    textbook = bp.classical.anova_dstudy(scores, DESIGN, variable="variable")
    table["classical"] = [float(textbook["g"]), float(textbook["phi"]), np.nan]
    return table.assign(ok=fit.diagnostics().ok).rename_axis("quantity").reset_index()
