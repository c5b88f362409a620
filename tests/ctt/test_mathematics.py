"""The likelihood and the model-free coefficients, without sampling."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal

import bayespsych as bp
from bayespsych.bootstrap import Bootstrap
from bayespsych.ctt.answers import Answers
from bayespsych.ctt.coefficients import internal_consistency
from bayespsych.ctt.factor import Factors, unit_gradients
from bayespsych.ctt.likelihood import SufficientRows, factor_likelihood, gradient
from bayespsych.ctt.variances import sum_variances

NAN = np.nan


def alpha_of(covariance):
    k = len(covariance)
    return k / (k - 1) * (1 - covariance.trace() / covariance.sum())


def prepared(scores, cluster=None, draws=2000):
    answers = Answers.of(bp.Responses.from_array(scores, cluster=cluster))
    return answers, Bootstrap.draw(len(answers.z), answers.cluster, (1, draws), np.random.default_rng(0))


def alpha_draws(scores, cluster=None):
    return internal_consistency(*prepared(scores, cluster))["alpha"]


@pytest.mark.parametrize("factors", [1, 3])
def test_kernel_is_the_weighted_normal_density_with_its_gradient(factors):
    rng = np.random.default_rng(1)
    x, weights = rng.normal(size=(80, 5)), rng.exponential(size=80)
    x[:20, 1] = x[15:22, 3] = x[0, :4] = NAN
    point = rng.normal(0, 0.7, (factors + 2, 5))

    def densities(flat):
        mean, *loading, error = flat.reshape(point.shape)
        covariance = np.transpose(loading) @ loading + np.diag(np.exp(error))
        return [
            multivariate_normal.logpdf(row[seen], mean[seen], covariance[np.ix_(seen, seen)])
            for row, seen in zip(x, ~np.isnan(x), strict=True)
        ]

    rows, parts = SufficientRows.weighing(x)(weights), (point[0], point[1:-1], np.exp(point[-1]))
    assert len(rows.values) < 30
    constant = weights @ (~np.isnan(x)).sum(axis=1) * np.log(2 * np.pi) / 2
    assert factor_likelihood(*parts, *rows)[0] - constant == pytest.approx(weights @ densities(point))
    ((_, (each,)),) = Factors(*(part[None] for part in parts)).log_likelihoods(x)
    assert each == pytest.approx(densities(point))
    slopes = approx_fprime(point.ravel(), densities, 1e-7)
    assert gradient(point, rows).ravel() == pytest.approx(weights @ slopes, abs=1e-3)
    assert unit_gradients(np.asarray, x, point) == pytest.approx(slopes - slopes.mean(axis=0), abs=1e-4)


@pytest.mark.parametrize("thresholds", [None, [0.3, 0.9, 1.4, 1.9], [[-1], [0], [1]]])
def test_simulator_has_the_stated_covariance(thresholds):
    x = bp.simulate.questionnaire(100_000, [0.8, 0.6, -0.5], thresholds=thresholds, seed=1).scores
    expected = bp.simulate.questionnaire_covariance([0.8, 0.6, -0.5], thresholds=thresholds)
    np.testing.assert_allclose(np.cov(x.T), expected, atol=0.025)


def test_interval_is_feldts_for_normal_parallel_items():
    data = bp.simulate.questionnaire(20_000, [0.6] * 5, seed=1)
    lower, upper = bp.classical.alpha_interval(data)
    ends = alpha_draws(data.scores).quantile([0.025, 0.975])
    np.testing.assert_allclose(ends, [lower, upper], atol=0.07 * (upper - lower))


@pytest.mark.parametrize("missing", [0, 0.4])
def test_alpha_does_not_inherit_a_one_factor_models_misfit(missing):
    # Two unrelated clusters: one factor takes the first, and would put alpha at 0.48.
    data = bp.simulate.scale_pair(20_000, [0.9] * 3, [0.8] * 3, 0, missing=missing, seed=1)
    truth = 6 / 5 * (1 - 6 / (6 + 6 * 0.81 + 6 * 0.64))
    assert float(alpha_draws(data.scores).median()) == pytest.approx(truth, abs=0.012)


def test_alpha_is_right_when_low_scorers_skip_items():
    x = bp.simulate.questionnaire(20_000, [0.7] * 6, seed=1).score_array()
    x[x[:, 0] < 0, 3:] = NAN
    truth = alpha_of(bp.simulate.questionnaire_covariance([0.7] * 6))
    assert abs(bp.classical.alpha(bp.Responses.from_array(x)) - truth) > 0.04
    assert float(alpha_draws(x).median()) == pytest.approx(truth, abs=0.008)


def test_influence_with_missing_answers_is_that_of_refitting_without_the_person():
    x = bp.simulate.questionnaire(300, [0.8, 0.7, 0.6, 0.7, 0.6, 0.5, 0.7], seed=1).score_array()
    x[x[:, 0] < 0, 3:6] = x[::2, 1] = x[11::2, 6] = NAN  # routing, and a pair that five people share
    total = np.ones((1, 7))
    answers, bootstrap = prepared(x, draws=1)
    linear = sum_variances(answers, total, bootstrap)[:, 0]
    refits = []
    for person in range(20):
        answers, bootstrap = prepared(np.delete(x, person, axis=0), draws=1)
        refits.append(sum_variances(answers, total, bootstrap)[0, 0])
    np.testing.assert_allclose(linear[1:21], refits, atol=0.15 * np.std(refits))


def test_copies_within_a_cluster_add_no_precision():
    x = bp.simulate.questionnaire(100, [0.7] * 4, seed=1).score_array()
    copied = alpha_draws(np.repeat(x, 9, axis=0), np.repeat(np.arange(100), 9))
    assert float(copied.std()) == pytest.approx(float(alpha_draws(x).std()), rel=0.02)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1000, 0), (1, 1e6)])
def test_constant_items_empty_people_and_units_change_nothing(table_x, scale, shift):
    padded = np.vstack([np.column_stack([table_x, np.full(5, 3)]), [NAN] * 4])
    draws = alpha_draws(padded * scale + shift)
    np.testing.assert_allclose(draws, alpha_draws(table_x), rtol=1e-6)
    assert float(draws.median()) == pytest.approx(0.892405, abs=0.01)
    assert draws.max() < 1


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ([[1], [2], [3]], "at least 2 items"),
        (np.arange(3003).reshape(3, -1), "has 1,001"),
        ([[1, 2, 3]], "at least 3 people"),
        ([[1, 2], [2, 1], [3, 5], [4, 4]], "tau-equivalent"),
        ([[1, 2, NAN, NAN], [2, 3, NAN, NAN], [NAN, NAN, 1, 2], [NAN, NAN, 2, 4]], r"\('item3', 'item4'\)"),
    ],
)
def test_unidentified_or_oversized_designs_are_refused(scores, message):
    with pytest.raises((bp.DataError, bp.ModelError), match=message):
        bp.models.true_score(bp.Responses.from_array(scores))


def test_covariances_that_no_data_could_have_are_refused():
    with pytest.raises(bp.DataError, match="exceed 1"):
        alpha_draws([[1, 1], [5, 5], [3, NAN], [3, NAN], [NAN, 3], [NAN, 3]])


def test_alpha_is_covered_among_few_people_with_skewed_items():
    loadings, cuts = np.linspace(0.8, 0.5, 6), [0.3, 0.9, 1.4, 1.9]
    truth = alpha_of(bp.simulate.questionnaire_covariance(loadings, thresholds=cuts))
    samples = (bp.simulate.questionnaire(20, loadings, thresholds=cuts, seed=seed) for seed in range(600))
    below = [(alpha_draws(sample.score_array()).to_numpy() < truth).mean() for sample in samples]
    assert 0.92 < np.mean(np.abs(np.subtract(below, 0.5)) < 0.475) < 0.98


def test_the_estimate_from_a_plain_sum_is_the_posterior_of_parallel_items():
    model = Factors(np.arange(4.0)[None], np.full((1, 1, 4), 0.7), np.full((1, 4), 0.5))
    scores, own = np.array([[1, 3, 2, 5], [NAN, 0, NAN, 1]]), np.ones(4, bool)
    posterior = model.estimates(scores, model.loading @ own[:, None], model.mean @ own[:, None])
    np.testing.assert_allclose(model.from_sums(scores, own), np.vstack(posterior))
