"""A prior given as a PyMC distribution is listed as text that means the same."""

import numpy as np
import pymc as pm
import pytest

from bayespsych.engine.backend.points import PLAIN
from bayespsych.engine.prior_text import DISTRIBUTIONS
from bayespsych.engine.priors import Priors

GIVEN = [
    *(DISTRIBUTIONS[name].dist(1.23456789) for name in ("Exponential", "HalfCauchy", "HalfNormal")),
    *(
        DISTRIBUTIONS[name].dist(0.125, 2.5)
        for name in sorted(set(DISTRIBUTIONS) - {"Exponential", "HalfCauchy", "HalfNormal", "StudentT"})
    ),
    pm.Gamma.dist(mu=1, sigma=0.3),
    pm.Normal.dist([0, 1], tau=4),
    pm.StudentT.dist(4, 1, sigma=2),
    pm.TruncatedNormal.dist(1, 2, lower=0),
    pm.SkewNormal.dist(alpha=2),
]


@pytest.mark.parametrize("given", GIVEN, ids=lambda given: type(given.owner.op).__name__)
def test_a_distribution_keeps_its_density(given):
    with pm.Model(coords={"item": ["a", "b"]}):
        priors = Priors({"x": given})
        variable = priors.variable("x", "Normal(0, 1)", "", dims="item")
    at = np.array([0.3, 0.7])
    assert pm.logp(variable, at).eval(mode=PLAIN) == pytest.approx(pm.logp(given, at).eval(mode=PLAIN))
    assert "<" not in priors.table()[0].prior
