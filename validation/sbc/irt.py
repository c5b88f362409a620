"""Item response models of one trait."""

from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.integrate import cumulative_trapezoid
from scipy.stats import norm

import bayespsych as bp
from validation.choices import choices
from validation.sbc.cases import CENTRES, GROUPS, SLOPES, Case, Factories, from_prior, last_of_each

PEOPLE, ITEMS = 200, 6
ITEM_NAMES = ["a", "intercept", "c", "log_a_sd", "d_sd", "logit_c_sd", "graded_gap_free", "gpcm_gap_free"]
ITEM_NAMES += ["nominal_gap_free", "distractor_slope", "item_beta", "item_residual_sd"]
GROUP = np.arange(PEOPLE) % 2
# Each school has five people of each group.
SCHOOL = np.arange(PEOPLE) // 10
BACKGROUND = pd.DataFrame({"age": np.sin(np.arange(PEOPLE)), "girl": 1.0 * (np.arange(PEOPLE) % 10 < 4)})
FEATURES = pd.DataFrame({"item": [f"item{k + 1}" for k in range(ITEMS)], "words": [2, 5, 3, 6, 1, 4]})

# Each case's model, where it is no 2PL with a normal population.
MODELS: dict[str, dict[str, Any]] = {
    "Rasch and PCM": {"model": "pcm", "priors": CENTRES | {"group_sd": GROUPS["group_sd"]}},
    "1PL": {"model": "1pl", "priors": CENTRES | {"a": "LogNormal(0.2, 0.3)"}},
    **{title: {"model": title.lower()} for title in ("2PL", "3PL", "graded", "GPCM", "nominal")},
    "item covariates": {
        "item_covariates": FEATURES,
        "priors": SLOPES | {"b_mean": "Normal(0, 0.7)", "item_beta": "Normal(0, 0.7)"},
    },
    "learned shapes, groups": {"population": "learned"},
    "covariates, groups": {},
    "clusters, groups": {},
}
COLUMNS: dict[str, dict[str, Any]] = {
    "learned shapes, groups": {"group": GROUP},
    "covariates, groups": {"group": GROUP, "covariates": BACKGROUND},
    "clusters, groups": {"group": GROUP, "cluster": SCHOOL},
}


def _model(data: bp.Responses, title: str) -> Any:
    priors = CENTRES | SLOPES | (GROUPS if title in COLUMNS else {})
    return bp.models.irt(data, **{"population": "normal", "priors": priors} | MODELS[title])


@cache
def _template(title: str) -> Any:
    name, categories = MODELS[title].get("model", "2pl"), [2, 3] * 3 if title == "Rasch and PCM" else 3
    if name == "nominal":
        return _model(choices(np.random.default_rng(1), PEOPLE, *np.ones((2, ITEMS, 2))), title)
    columns = COLUMNS.get(title, {})
    return _model(bp.simulate.irt(PEOPLE, ITEMS, name, categories=categories, seed=1, **columns), title)


def _shaped(z: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Standard normals given a shape, from its definition."""
    grid, j = np.linspace(-8, 8, 1601), np.arange(1, len(shape) + 1)[:, None]
    x = cumulative_trapezoid(np.exp(shape @ (-np.cos(np.pi * j * norm.cdf(grid / 1.2)) / j)), initial=0)
    x -= np.average(x, weights=norm.pdf(grid))
    return np.interp(z, grid, x / np.average(x**2, weights=norm.pdf(grid)) ** 0.5)


def _thetas(truth: xr.Dataset, rng: np.random.Generator) -> np.ndarray:
    group = GROUP % truth.sizes["group"]
    mean, sd = (truth[name].to_numpy()[group] for name in ("group_mean", "group_sd"))
    z = rng.normal(size=PEOPLE)
    if "shape" in truth:
        z = np.choose(group, [_shaped(z, shape) for shape in truth["shape"].to_numpy()])
    if "icc" in truth:
        icc, shared = truth["icc"].to_numpy()[group], float(truth["cluster_correlation"])
        schools = rng.multivariate_normal([0, 0], [[1, shared], [shared, 1]], SCHOOL.max() + 1)
        z = np.sqrt(icc) * schools[SCHOOL, group] + np.sqrt(1 - icc) * z
    if "group_beta" in truth:
        x = BACKGROUND - BACKGROUND.groupby(group).transform("mean")
        explained = (x * truth["group_beta"].to_numpy()[group]).sum(axis=1)
        mean = mean + explained.to_numpy() + truth["covariate_offset"].to_numpy()[group]
        sd = np.sqrt(sd**2 - (explained**2).groupby(group).transform("mean").to_numpy())
    return mean + sd * z


def irt(rng: np.random.Generator, title: str, copies: int = 1) -> Case | None:
    names = [*ITEM_NAMES, "group_mean", "group_sd", "shape", "skewness", "icc", "cluster_correlation"]
    names += ["beta", "group_beta", "group_beta_scale", "covariate_offset"]
    truth, bank = from_prior(_template(title), names, rng)
    if title == "nominal":
        own, intercepts = (
            truth[name].to_numpy().reshape(ITEMS, -1) for name in ("distractor_slope", "intercept")
        )
        data = choices(rng, PEOPLE, truth["a"].to_numpy()[:, None] + own, intercepts)
        used = [len(data.coding.options[item]) for item in data.items]
    else:
        scores = bp.simulate.irt(bank=bank, theta=_thetas(truth, rng), seed=rng).score_array()
        data = bp.Responses.from_array(
            np.tile(scores, (copies, 1)), items=bank.items, **COLUMNS.get(title, {})
        )
        used = [len(np.unique(column)) for column in scores.T]
    if (used != bank.layout.n_categories).any():
        return None
    model = _model(data, title)
    # Copied items have another prior.
    if any(model.specification.setup.choice.copied):
        return None
    held = {"a", "group_mean"} if title == "Rasch and PCM" else set() if title in COLUMNS else set(GROUPS)
    return model, truth, partial(last_of_each, [name for name in names if name not in held])


FACTORIES: Factories = {title: partial(irt, title=title) for title in MODELS}
CONTROL: Factories = {"2PL, likelihood counted twice": partial(irt, title="2PL", copies=2)}
