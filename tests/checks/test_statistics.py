"""The arithmetic of the checks, against enumeration and against pandas, without sampling."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import expit

import bayespsych as bp
from bayespsych.irt.checks.item_fit import rest_predictions
from bayespsych.irt.checks.person_fit import lz_star
from bayespsych.irt.checks.replication import Respondents, replicates
from bayespsych.irt.checks.residuals import Residuals
from bayespsych.irt.checks.statistics import Statistics
from bayespsych.irt.curves import draw_categories
from bayespsych.irt.encoding import padded_points
from bayespsych.irt.population import Population, normalised

MIXED = bp.simulate.item_bank(5, ["3pl", "2pl", "graded", "gpcm", "2pl"], categories=4, seed=1)
THETA = np.linspace(-6, 6, 121)


def standard(codes):
    return Respondents(codes, np.zeros(len(codes), int), Population.of().flat("group"))


def test_rest_predictions_are_ratios_of_pattern_probabilities():
    codes = np.array([[1, 0, 2, 3, -1]], dtype=np.int8)
    posterior = normalised(MIXED.log_likelihood(codes, THETA) - THETA**2 / 2)
    curves, points = MIXED.probabilities(THETA).to_numpy(), padded_points(MIXED.layout, 0.0)
    theta, mean, variance = rest_predictions(curves, points, codes, posterior, THETA)[:, 0]

    chances = [MIXED.eap_table([1, 0, k, 3, None], THETA).attrs["marginal"] for k in range(4)]
    expected = np.average(range(4), weights=chances)
    assert mean[2] == pytest.approx(expected)
    assert variance[2] == pytest.approx(np.average((np.arange(4) - expected) ** 2, weights=chances))
    assert theta[2] == pytest.approx(MIXED.eap_table([1, 0, None, 3, None], THETA).attrs["eap"])
    assert np.isnan(mean[4])


def test_lz_star_is_standardised_over_all_patterns():
    codes = np.array(list(product(*map(range, MIXED.layout.n_categories))), dtype=np.int8)
    lz = lz_star(MIXED.probabilities(THETA).to_numpy(), THETA, codes, np.full(len(codes), 66))
    chances = np.exp(MIXED.log_likelihood(codes, THETA[66]))[:, 0]
    assert (chances @ lz, chances @ lz**2) == pytest.approx((0, 1))


def test_lz_star_is_snijders_statistic_for_the_2pl():
    a, b = np.array([0.8, 1.2, 1.5, 1.0]), np.array([-1.5, -0.5, 0.4, 1.3])
    x, p = np.array([0, 1, 0, 1]), expit(a * -b)
    logits, variance = a * -b, p * (1 - p)
    w = logits - a * ((variance * a) @ logits) / (variance @ a**2)
    curves = bp.ItemBank(a=a, b=b, D=1).probabilities(THETA).to_numpy()
    found = lz_star(curves, THETA, x[None], np.array([60]))
    assert found[0] == pytest.approx((x - p) @ w / np.sqrt(variance @ w**2), rel=1e-3)


def test_statistics_match_pandas_under_missing_data():
    data = bp.simulate.irt(400, MIXED, missing=0.2, seed=2)
    codes, frame = MIXED.encode(data), data.scores.to_pandas()
    statistics = Statistics(MIXED.layout, codes)
    scores = statistics.scores(codes)
    np.testing.assert_allclose(statistics.correlations(scores), frame.corr(), atol=1e-5)
    centred = frame - frame.mean()
    item_rest = [frame[item].corr(centred.drop(columns=item).mean(axis=1)) for item in frame]
    np.testing.assert_allclose(statistics.item_rest(scores), item_rest, atol=1e-5)
    (neither, second), (first, both) = pd.crosstab(frame["item1"], frame["item2"]).to_numpy() + 0.5
    assert statistics.log_odds_ratios(scores)[0, 1] == pytest.approx(
        np.log(both * neither / first / second), 1e-5
    )
    counts = frame.sum(axis=1).value_counts().reindex(statistics.sum_scores, fill_value=0)
    assert list(statistics.sum_score_counts(scores)) == list(counts)


def test_replicates_keep_the_gaps_and_follow_each_group():
    rng = np.random.default_rng(3)
    codes = np.where(rng.random((40_000, 5)) < 0.3, -1, 0).astype(np.int8)
    groups = Population.of(xr.DataArray([0.0, 1.0], dims="group"), xr.DataArray([1.0, 0.5], dims="group"))
    sample = Respondents(codes, np.arange(len(codes)) % 2, groups.flat("group"))
    (found,) = replicates(MIXED, sample, rng)
    assert ((found < 0) == (codes < 0)).all()
    for group, (mean, sd) in enumerate([(0, 1), (1, 0.5)]):
        expected = MIXED.expected_score(THETA).to_numpy() @ normalised(-(((THETA - mean) / sd) ** 2) / 2)
        own = np.ma.masked_less(found[group::2], 0)
        assert (abs(own.mean(axis=0) - expected) < 4 * own.std(axis=0) / np.sqrt(own.count(axis=0))).all()


def test_second_stage_items_fit_despite_routing_and_sorted_rows():
    data = bp.simulate.irt(20_000, 12, "3pl", seed=4)
    codes = data.bank.encode(data)
    able = codes[:, :4].sum(axis=1) > 2
    codes[able, 4:8], codes[~able, 8:] = -1, -1
    sample = standard(codes[np.lexsort(codes.T)])
    items = Residuals(data.bank, sample).items(sample)[0].iloc[4:]
    assert items["p"].min() > 0.01 / 8
    assert items["rmsd"].max() < 0.02


def test_infit_and_outfit_are_those_of_tam():
    # TAM 4.3's tam.mml and msq.itemfit.
    b = [-1.8682644, -0.7910061, -1.4609793, -0.5215059, -1.9929746]
    bank = bp.ItemBank(a=[1] * 5, b=b, D=1)
    population = Population.of(0, 1.022661**0.5).flat("group")
    sample = Respondents(bank.encode(bp.datasets.load("lsat7")), np.zeros(1000, int), population)
    found = Residuals(bank, sample).mean_squares(sample)
    assert found["infit"] == pytest.approx([0.9897132, 1.0034372, 0.9646212, 1.0168208, 1.0241853], abs=1e-4)
    assert found["outfit"] == pytest.approx([0.981107, 1.0038707, 0.9373576, 1.0228464, 1.0529635], abs=1e-4)


def test_mean_squares_are_one_in_every_family_and_noise_raises_them():
    rng = np.random.default_rng(1)
    codes = draw_categories(MIXED.probabilities(rng.normal(size=20_000)).to_numpy(), rng)
    codes[rng.random(codes.shape) < 0.2] = -1
    for found in Residuals(MIXED, standard(codes)).mean_squares(standard(codes)).values():
        assert found == pytest.approx(1, abs=0.06)
    codes[::2, 3] = rng.integers(4, size=10_000)
    assert Residuals(MIXED, standard(codes)).mean_squares(standard(codes))["infit"][3] > 1.2
