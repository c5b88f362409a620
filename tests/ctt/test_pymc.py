"""The true-score models under ``pm.do`` and ``pm.observe``, against a dense normal."""

import numpy as np
import pymc as pm
import pytest
from scipy.stats import multivariate_normal

import bayespsych as bp
from bayespsych.engine.target import Target

DATA = bp.simulate.scale_pair(300, [0.7] * 3, [0.6] * 3, 0.5, missing=0.1, seed=1)
SCALES, SECOND = {"x": "x*", "y": "y*"}, np.arange(6) >= 3
ITEMS = {
    "item_mean": np.arange(6) / 5,
    "loading": np.linspace(1, -0.5, 6),
    "error_sd": np.linspace(0.5, 1, 6),
}
COMMON = np.outer(ITEMS["loading"], ITEMS["loading"])
TRAITS = np.array([[1, 0.6, -0.3], [0.6, 1, 0.2], [-0.3, 0.2, 1]])
# A model, what else is set, and the covariance of the true scores that follows.
CASES = {
    "one": (lambda: bp.models.true_score(DATA), {}, COMMON),
    "parallel": (lambda: bp.models.true_score(DATA, "parallel"), {}, COMMON),
    "two": (
        lambda: bp.models.two_scales(DATA, SCALES),
        {"correlation": -0.4},
        COMMON * np.where(SECOND[:, None] == SECOND, 1, -0.4),
    ),
    "correlated": (
        lambda: bp.models.true_score(DATA, traits={"a": "?1", "b": "?2", "c": "?3"}),
        {"correlation": TRAITS},
        COMMON * np.tile(TRAITS, (2, 2)),
    ),
    "bifactor": (
        lambda: bp.models.true_score(DATA, traits={"y": "y*"}, structure="bifactor"),
        {"loading_specific": 0.5 * SECOND},
        COMMON + 0.25 * np.outer(SECOND, SECOND),
    ),
}


def dense(x, true):
    covariance = true + np.diag(ITEMS["error_sd"] ** 2)
    return sum(
        multivariate_normal.logpdf(row[seen], ITEMS["item_mean"][seen], covariance[np.ix_(seen, seen)])
        for row, seen in zip(x, ~np.isnan(x), strict=True)
    )


@pytest.mark.parametrize("case", CASES)
def test_set_parameters_and_other_responses_reach_the_likelihood(case):
    build, more, true = CASES[case]
    model, other = pm.do(build(), ITEMS | more), DATA.score_array()[::-1] * 2
    for changed, x in ((model, DATA.score_array()), (pm.observe(model, {"responses": other}), other)):
        target = Target(changed, {})
        assert target.at(target.start, [target.likelihood.total(target.parameters)])[0] == pytest.approx(
            dense(x, true)
        )


@pytest.mark.parametrize("case", CASES)
def test_prior_prediction_has_the_moments_that_were_set(case):
    build, more, true = CASES[case]
    model = pm.do(build(), ITEMS | more)
    drawn = pm.sample_prior_predictive(
        100, model=model, random_seed=1, compile_kwargs={"mode": "FAST_COMPILE"}
    )
    x = np.ma.masked_invalid(np.concatenate(drawn["prior_predictive"]["responses"].to_numpy()[0]))
    # Four standard errors, from about 25,000 pairs.
    np.testing.assert_allclose(x.mean(axis=0), ITEMS["item_mean"], atol=0.03)
    np.testing.assert_allclose(np.ma.cov(x.T), true + np.diag(ITEMS["error_sd"] ** 2), atol=0.045)


def test_what_would_have_no_effect_is_refused():
    with pytest.raises(bp.ModelError, match="'omega_gaussian' is only derived"):
        bp.sample(pm.do(bp.models.true_score(DATA), {"omega_gaussian": 0.9}))
    # Conditioning on the loadings would inform the error SDs, and that is not what setting them does.
    with pytest.raises(bp.ModelError, match=r"Set it with pm\.do"):
        bp.sample(pm.observe(bp.models.true_score(DATA), {"loading": ITEMS["loading"]}))


def test_errors_are_estimated_given_the_loadings_that_are_set():
    model = pm.do(bp.models.true_score(DATA.select(items="x*")), {"loading": np.zeros(3)})
    posterior = bp.sample(model, seed=1, draws=300, progress=False)["posterior"]
    assert posterior["error_sd"].mean(["chain", "draw"]).to_numpy() == pytest.approx(
        DATA.scores[:, :3].std("person"), rel=0.02
    )
