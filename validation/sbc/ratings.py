"""G studies and raters. A G study's mean has a flat prior, under which any fixed truth has a uniform rank."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from scipy.stats import invwishart

import bayespsych as bp
from validation.facets import rated
from validation.sbc.cases import GROUPS, Case, Factories, last_of_each

SD_PRIOR = {"sd": "HalfStudentT(nu=4, sigma=1)"}
RUBRIC = {"b": "Normal(0, 0.7)", "step_gap": "Normal(1, 0.5)"}


def gstudy(rng: np.random.Generator, missing: float) -> Case:
    design = bp.Design("person x task x rater")
    sd = np.abs(rng.standard_t(4, len(design.effects)))
    variances, sizes = dict(zip(design.effects, sd**2, strict=True)), {"person": 15, "task": 3, "rater": 3}
    scores = bp.simulate.gstudy(design, sizes, variances, missing=missing, seed=int(rng.integers(2**31)))

    def quantities(x: xr.Dataset) -> dict[str, Any]:
        return {f"sd[{effect}]": x["sd"][..., k] for k, effect in enumerate(design.effects)} | {
            "mean": x["mean"]
        }

    truth = xr.Dataset({"sd": ("effect", sd), "mean": 0.0})
    return bp.models.gstudy(scores, design, priors=SD_PRIOR), truth, quantities


def multivariate(rng: np.random.Generator, missing: float) -> Case:
    design, sd = bp.Design("person x rater"), np.abs(rng.standard_t(4, (3, 3)))
    matrices = invwishart.rvs(4, np.eye(3), 3, rng)
    units = sd / matrices.diagonal(0, 1, 2) ** 0.5
    covariance = units[:, :, None] * matrices * units[:, None]
    scores = bp.simulate.gstudy(
        design,
        {"person": 12, "rater": 3},
        dict(zip(design.effects, covariance, strict=True)),
        variables=["x", "y", "z"],
        missing=missing,
        seed=int(rng.integers(2**31)),
    )

    def quantities(x: xr.Dataset) -> dict[str, Any]:
        found = {"mean": x["mean"][..., -1]}
        for k, effect in enumerate(design.effects):
            first, both, last = (x["covariance"][..., k, i, j] for i, j in ((1, 1), (1, 2), (2, 2)))
            found |= {f"variance[{effect}]": last, f"correlation[{effect}]": both / (first * last) ** 0.5}
        return found

    truth = xr.Dataset({"covariance": (("effect", "one", "other"), covariance), "mean": ("one", np.zeros(3))})
    # Variables are in the order of their first scores, which gaps would change.
    scores = scores.sort_values("variable", kind="stable")
    return bp.models.gstudy(scores, design, variable="variable", priors=SD_PRIOR), truth, quantities


def facets(rng: np.random.Generator, model: str, halo: bool, groups: int) -> Case | None:
    b, severity_sd, halo_sd = rng.normal(0, 0.7, 3), rng.gamma(2, 0.5), abs(rng.normal()) * halo
    tau = rng.normal(1, 0.5, (1 if model == "rating-scale" else 3, 1)) * [-0.5, 0.5]
    mean, sd = rng.normal(0, 0.5, groups) * np.arange(groups), rng.lognormal(0, 0.2, groups)
    severity, group = rng.normal(0, severity_sd, 4), np.arange(50) % groups
    severity -= severity.mean()
    theta, raters = rng.normal(mean[group], sd[group]), rng.random((50, 4)).argsort(axis=1)[:, :2]
    table = rated(theta, raters, severity, halo_sd, b[:, None] + tau, rng)
    if table.groupby("criterion")["score"].nunique().min() < 3:
        return None
    # The posterior knows a rater by the rank of their mean score.
    ranked = table.groupby("rater")["score"].mean().sort_values(kind="stable").index
    true = {"b": b, "tau": tau, "severity": severity[ranked], "severity_sd": severity_sd, "group_sd": sd}
    true |= ({"halo_sd": halo_sd} if halo else {}) | ({"group_mean": mean} if groups > 1 else {})
    built = bp.models.facets(
        table.assign(group=group[table["person"]]),
        model=model,
        halo=halo,
        group="group" if groups > 1 else None,
        population="normal",
        priors=RUBRIC | {name: prior for name, prior in GROUPS.items() if name in true},
    )
    truth = xr.Dataset({name: np.ravel(x)[-1] for name, x in true.items()})
    return built, truth, partial(last_of_each, list(true))


FACTORIES: Factories = {
    "G study, balanced": partial(gstudy, missing=0.0),
    "G study, unbalanced": partial(gstudy, missing=0.2),
    "multivariate G study, balanced": partial(multivariate, missing=0.0),
    "multivariate G study, unbalanced": partial(multivariate, missing=0.1),
    "many facets, rating scale with halo": partial(facets, model="rating-scale", halo=True, groups=1),
    "many facets, partial credit with groups": partial(facets, model="partial-credit", halo=False, groups=2),
}
