"""Do the 95% intervals of g and phi cover the truth, with few raters and with missing scores?

The coefficients are those of the full design of 4 tasks and all raters, whatever scores are missing.
"""

import pandas as pd

import bayespsych as bp

TITLE = "G and phi"
DESIGN = "person x task x rater"
# Person, task, rater, person x task, person x rater, task x rater, residual.
VARIANCES = {
    "typical": [1.0, 0.3, 0.1, 0.4, 0.1, 0.05, 0.8],
    "raters differ": [1.0, 0.1, 0.5, 0.3, 0.3, 0.1, 0.8],
    "raters far apart": [1.0, 0.1, 2.0, 0.3, 0.3, 0.1, 0.8],
    "raters alike": [1.0, 0.3, 0.01, 0.6, 0.02, 0.0, 0.5],
}
REPLICATIONS = 200
CONDITIONS = [
    {"raters": 3, "variances": "typical", "missing": 0.0},
    {"raters": 2, "variances": "typical", "missing": 0.2},
    {"raters": 2, "variances": "raters alike", "missing": 0.0},
    {"raters": 2, "variances": "raters differ", "missing": 0.0},
    {"raters": 2, "variances": "raters far apart", "missing": 0.0},
]


def analyse(seed: int, raters: int, variances: str, missing: float) -> pd.DataFrame:
    """Fit one simulated study of 50 people with the defaults."""
    components = dict(zip(bp.Design(DESIGN).effects, VARIANCES[variances], strict=True))
    n = {"task": 4, "rater": raters}
    scores = bp.simulate.gstudy(DESIGN, {"person": 50, **n}, components, missing=missing, seed=seed)
    fit = bp.fit_gstudy(scores, DESIGN, seed=seed, progress=False)
    table = bp.summarize(fit.dstudy(n)[["g", "phi"]]).drop(columns="mean")
    others = {
        "truth": bp.gtheory.dstudy(components, DESIGN, n),
        "classical": bp.classical.anova_dstudy(scores, DESIGN, n),
    }
    for column, result in others.items():
        table[column] = [float(result[name]) for name in table.index]
    return table.assign(ok=fit.diagnostics().ok).rename_axis("quantity").reset_index()
