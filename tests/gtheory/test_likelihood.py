import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

import bayespsych as bp
from bayespsych.bootstrap import indicators
from bayespsych.gtheory.allocation import allocate
from bayespsych.gtheory.effects import draw_effects
from bayespsych.gtheory.model.likelihood import Univariate
from bayespsych.gtheory.model.reduction import reduce
from bayespsych.gtheory.strata import stratify
from tests.gtheory.studies import covariance, given_the_others, same_level, small_studies


def assert_equals_dense(allocation, seed):
    generator = np.random.default_rng(seed)
    design, scores = allocation.design, allocation.ratings.facets
    sd, mean = np.exp(generator.uniform(-3, 1, len(design.terms))), generator.normal(size=1)
    centred = allocation.scores - allocation.scores.mean()
    kernel, data = reduce(stratify(allocation), centred)
    value, d_variance, d_mean = kernel(sd**2, mean, *data)

    dense = covariance(scores, design, sd**2)
    assert value == pytest.approx(multivariate_normal.logpdf(centred - mean, cov=dense), rel=1e-8)
    precision = np.linalg.inv(dense)
    weighted = precision @ (centred - mean)
    slopes = [
        ((np.outer(weighted, weighted) - precision) * same_level(scores, t)).sum() for t in design.terms
    ]
    np.testing.assert_allclose(2 * sd * d_variance, sd * slopes, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(d_mean, weighted.sum(), rtol=1e-6, atol=1e-6)
    return data


@settings(max_examples=100)
@given(small_studies(), st.integers(0, 99))
def test_likelihood_and_gradient_equal_the_dense_normal(allocation, seed):
    assert_equals_dense(allocation, seed)


def test_blocks_that_share_a_pattern_are_pooled_without_loss():
    design = "person x task x rater"
    scores = bp.simulate.gstudy(
        design, {"person": 80, "task": 2, "rater": 2}, {"residual": 1}, missing=0.1, seed=1
    )
    data = assert_equals_dense(allocate(scores, design), 1)
    assert len(data.counts) < 50


def test_sparse_blocks_use_narrow_panels_without_loss():
    design, n = "person x task x rater", {"person": 70, "task": 3, "rater": 30}
    scores = bp.simulate.gstudy(design, n, {"residual": 1}, each={"rater": 2}, missing=0.1, seed=1)
    data = assert_equals_dense(allocate(scores, design), 1)
    assert np.diff(data.panels[:, 3]).max() <= 7


def test_a_few_large_blocks_of_unlike_sizes_equal_the_dense_normal():
    design = "(a x b) : person"
    scores = bp.simulate.gstudy(design, {"person": 4, "a": 11, "b": 9}, {"residual": 1}, missing=0.3, seed=1)
    person, b = (scores.groupby(facet).ngroup() for facet in ("person", "b"))
    data = assert_equals_dense(allocate(scores[(person > 0) | (b % 9 < 3)], design), 1)
    assert np.diff(data.panels[:, 1]).tolist() == [1, 1, 1, 1]


def test_a_large_crossed_matrix_equals_the_dense_normal(monkeypatch):
    monkeypatch.setattr("bayespsych.gtheory.model.reduction.SLOW_LINKED_LEVELS", 400)
    design = "person x rater"
    n = {"person": 450, "rater": 800}
    scores = bp.simulate.gstudy(design, n, {"residual": 1}, each={"rater": 2}, seed=1)
    with pytest.warns(UserWarning, match="sampling is slow"):
        data = assert_equals_dense(allocate(scores, design), 1)
    assert len(data.crossed_terms) > 400


def test_a_complete_facet_stays_out_of_the_crossed_matrix():
    design, n = "person x rater x criterion", {"person": 40, "rater": 10, "criterion": 4}
    scores = bp.simulate.gstudy(design, n, {"residual": 1}, each={"rater": 2}, seed=1)
    assert len(assert_equals_dense(allocate(scores, design), 1).crossed_terms) == 11


@given(small_studies(), st.integers(0, 99))
def test_recovered_effects_have_the_dense_conditional_mean_and_sd(allocation, seed):
    generator = np.random.default_rng(seed)
    design, scores = allocation.design, allocation.ratings.facets
    variances = generator.uniform(0.1, 2, len(design.terms))
    # The sum of an effect and one that it holds, as in the universe score of a nested target.
    top = design.terms[generator.integers(len(design.terms))]
    lower = [k for k, term in enumerate(design.terms) if term <= top]
    ks, first = sorted({design.terms.index(top), generator.choice(lower)}), allocation.first_rows(top)
    links = sum(variances[k] * same_level(scores, design.terms[k]) for k in ks)[first]
    weights = np.linalg.solve(covariance(scores, design, variances), links.T).T

    terms = [design.terms[k] for k in ks]
    sums = {term: indicators(allocation.codes(term)[first], allocation.levels(term)) for term in terms}
    (draws,) = draw_effects(
        allocation, "p", sums, variances[None, :, None, None], np.array([[2.5]]), 1500, generator
    )
    np.testing.assert_allclose(draws.mean(axis=0), weights @ (allocation.scores - 2.5), atol=1e-9)
    # An SD from 1,500 draws has a relative error of 0.018.
    np.testing.assert_allclose(
        draws.std(axis=0), np.sqrt(variances[ks].sum() - (weights * links).sum(axis=1)), rtol=0.09
    )


@settings(max_examples=100)
@given(small_studies(), st.integers(0, 99))
def test_a_targets_likelihood_is_the_dense_normal_given_the_others(allocation, seed):
    generator = np.random.default_rng(seed)
    variances = np.exp(generator.uniform(-4, 2, len(allocation.design.terms)))
    found = Univariate(allocation, "p").pointwise({"variance": variances, "mean": np.array(2.5)})
    owner = allocation.codes(allocation.design.measured("p"))
    dense = covariance(allocation.ratings.facets, allocation.design, variances)
    np.testing.assert_allclose(
        found, given_the_others(allocation.scores - 2.5, dense, owner), rtol=1e-7, atol=1e-7
    )
