"""What compiling adds to the first fits of a new installation, and to a kind of model not fitted before."""

import sys
import tempfile
from typing import Any

from benchmarks.processes import measure, unit
from benchmarks.rows import at_most

START = """
import numpy as np, bayespsych as bp
quiet = {"seed": 1, "progress": False}
answers, halves = bp.simulate.irt(600, 20, seed=1).score_array(), np.arange(600) % 2
"""
EIGHT = """
grouped = bp.Responses.from_array(answers, group=halves)
fits = [bp.fit_irt(bp.Responses.from_array(answers), model, **quiet) for model in ("2pl", "rasch")]
fits.append(bp.fit_irt(grouped, **quiet))
fits[-1].dif()
fits.append(bp.fit_irt(bp.simulate.irt(600, 10, "graded", seed=1), "graded", **quiet))
fits.append(bp.fit_ctt(bp.Responses.from_array(answers), **quiet))
design = "person x item x rater"
variances = dict(zip(bp.Design(design).effects, [1.0, 0.3, 0.1, 0.4, 0.1, 0.05, 0.8]))
for missing in (0.0, 0.1):
    scores = bp.simulate.gstudy(design, {"person": 100, "item": 5, "rater": 4}, variances, missing=missing, seed=1)
    fits.append(bp.fit_gstudy(scores, design, **quiet))
print(all(fit.diagnostics().ok for fit in fits))
"""
NEW_KIND = """
data = bp.Responses.from_array(answers, covariates={"age": np.arange(600) % 7}, cluster=np.arange(600) // 20)
print(bp.fit_irt(data, "3pl", priors={"a": "Gamma(4, 3)"}, **quiet).diagnostics().ok)
"""


def run() -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as empty:
        cache = {"PYTENSOR_FLAGS": f"base_compiledir={empty}", "NUMBA_CACHE_DIR": empty}
        runs = [
            measure([sys.executable, "-c", START + code], **cache)
            for code in (EIGHT, EIGHT, NEW_KIND, NEW_KIND)
        ]
    (first, again, new, known), u = (usage.seconds for usage in runs), unit()
    ok = all(usage.output.startswith("True") for usage in runs)
    eight = "2PL, Rasch, groups, their DIF, graded, true scores, and a balanced and an unbalanced G study"
    return [
        at_most(
            "First fits", f"{eight}, from an empty cache: time in U", first / u, 75, f"{first:.0f} s", ok
        ),
        at_most("First fits", "The same again: time in U", again / u, 18, f"{again:.1f} s", ok),
        at_most(
            "First fits",
            "Then a 3PL with a covariate, clusters and another prior: time in U beyond its repeat",
            (new - known) / u,
            3,
            f"{new:.1f} s against {known:.1f} s",
            ok,
        ),
    ]
