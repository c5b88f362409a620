"""Item response models of one trait."""

from functools import cache, partial
from typing import Any

import numpy as np

import bayespsych as bp
from validation.sbc.cases import CENTRES, SLOPES, Case, Factories, from_prior, last_of_each


def _irt(data: bp.Responses, name: str) -> Any:
    priors = CENTRES | ({"a": "LogNormal(0.2, 0.3)"} if name == "1pl" else SLOPES)
    return bp.models.irt(data, name, population="normal", priors=priors)


@cache
def _template(name: str) -> Any:
    return _irt(bp.simulate.irt(2000, 6, name, categories=3, seed=1), name)


def irt(rng: np.random.Generator, name: str, copies: int = 1) -> Case | None:
    names = ["a", "intercept", "c", "log_a_sd", "d_sd", "logit_c_sd", "graded_gap_free", "gpcm_gap_free"]
    truth, bank = from_prior(_template(name), names, rng)
    scores = bp.simulate.irt(200, bank, seed=rng).score_array()
    if any(len(np.unique(column)) < k for column, k in zip(scores.T, bank.layout.n_categories, strict=True)):
        return None
    data = bp.Responses.from_array(np.tile(scores, (copies, 1)))
    return _irt(data, name), truth, partial(last_of_each, names)


FACTORIES: Factories = {
    title: partial(irt, name=title.lower()) for title in ("1PL", "2PL", "3PL", "graded", "GPCM")
}
CONTROL: Factories = {"2PL, likelihood counted twice": partial(irt, name="2pl", copies=2)}
