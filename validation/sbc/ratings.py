"""G studies and raters."""

from functools import partial

import numpy as np
import xarray as xr

import bayespsych as bp
from validation.sbc.cases import Case, Factories

SD_PRIOR = {"sd": "HalfStudentT(nu=4, sigma=1)"}


def gstudy(rng: np.random.Generator, missing: float) -> Case:
    design = bp.Design("person x task x rater")
    sd = np.abs(rng.standard_t(4, len(design.effects)))
    variances, sizes = dict(zip(design.effects, sd**2, strict=True)), {"person": 15, "task": 3, "rater": 3}
    scores = bp.simulate.gstudy(design, sizes, variances, missing=missing, seed=int(rng.integers(2**31)))
    model = bp.models.gstudy(scores, design, priors=SD_PRIOR)
    ranked = {f"sd[{effect}]": k for k, effect in enumerate(design.effects)}
    return (
        model,
        xr.Dataset({"sd": ("effect", sd)}),
        lambda x: {n: x["sd"].isel(effect=k) for n, k in ranked.items()},
    )


FACTORIES: Factories = {
    "G study, balanced": partial(gstudy, missing=0.0),
    "G study, unbalanced": partial(gstudy, missing=0.2),
}
