"""Item response models of several traits."""

from functools import cache, partial
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import expit

import bayespsych as bp
from bayespsych.engine.matrices import by_pair
from validation.sbc.cases import CENTRES, SLOPES, Case, Factories, from_prior, last_of_each

PEOPLE, TRAIT = 100, np.arange(9) // 3
ITEMS = [f"{'ABC'[k]}{i}" for i, k in enumerate(TRAIT)]
NAMES = ["a", "intercept", "log_a_sd", "correlation", "testlet_sd", "a_specific"]


def _model(structure: str, right: np.ndarray) -> Any:
    data, traits = bp.Responses.from_array(right.astype(int), items=ITEMS), {k: f"{k}*" for k in "ABC"}
    return bp.models.irt(data, traits=traits, structure=structure, priors=CENTRES | SLOPES)


@cache
def _template(structure: str) -> Any:
    return _model(structure, np.random.default_rng(1).random((PEOPLE, len(ITEMS))) < 0.5)


def with_pairs(names: list[str], draws: xr.Dataset) -> dict[str, Any]:
    """`last_of_each`, but with every pair of a correlation matrix, whose last element is 1."""
    ranked = last_of_each([name for name in names if name != "correlation"], draws)
    if "correlation" not in draws:
        return ranked
    pairs = by_pair(draws["correlation"])
    return ranked | {f"correlation[{name}]": pairs.sel(pair=name) for name in pairs.get_index("pair")}


def several(structure: str, rng: np.random.Generator) -> Case | None:
    truth = from_prior(_template(structure), NAMES, rng)[0]
    a, general = truth["a"].to_numpy(), rng.normal(size=(PEOPLE, 1))
    own = rng.multivariate_normal(np.zeros(3), truth.get("correlation", np.eye(3)), PEOPLE)[:, TRAIT]
    if structure == "correlated":
        logit = a * own
    elif structure == "testlet":
        logit = a * (general + truth["testlet_sd"].to_numpy()[TRAIT] * own)
    else:
        logit = a * general + truth["a_specific"].to_numpy() * own
    right = rng.random(logit.shape) < expit(logit + truth["intercept"].to_numpy())
    return (_model(structure, right), truth, partial(with_pairs, NAMES)) if right.std(axis=0).all() else None


FACTORIES: Factories = {
    "correlated traits": partial(several, "correlated"),
    "testlets": partial(several, "testlet"),
    "bifactor items": partial(several, "bifactor"),
}
