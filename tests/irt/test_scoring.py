"""Scores from a bank, against closed forms, plain calculations and mirt."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import bayespsych as bp
from bayespsych.irt import posteriors
from bayespsych.irt.scoring import METHODS
from tests import irt_fits, reference

MIXED = ["3pl", "3pl", "2pl", "graded", "gpcm", "2pl", "3pl", "graded"]
FINE = np.linspace(-9, 9, 3601)


def answers(*rows, items=None):
    return bp.Responses.from_array(np.array(rows, dtype=float), items)


def with_draws(bank, spread, draws=1000, seed=0):
    """A bank with noise in every item and in the scale, as a calibration would have."""
    generator = np.random.default_rng(seed)

    def noise(*shape):
        return spread * generator.normal(size=(2, draws // 2, *shape))

    dims, arrays, size = ("chain", "draw"), bank.arrays, len(bank.items)
    drawn = {
        "a": ((*dims, "item"), arrays["a"] * np.exp(noise(size) + noise(1) / 2)),
        "intercept": (
            (*dims, "step"),
            arrays["intercept"] + (noise(size) + noise(1) / 2)[..., bank.layout.step_item],
        ),
    }
    if "c" in arrays:
        drawn["c"] = ((*dims, "item"), arrays["c"] * np.exp(noise(size)))
    return bank.replace(parameters=xr.Dataset(drawn), sd=xr.DataArray(np.exp(noise() / 3), dims=dims))


def plain_posteriors(bank, codes, nodes):
    """Weights (person, node) pooled over every draw, and each draw's log marginal likelihood."""
    logs = np.log(np.maximum(bank.probabilities(nodes).to_numpy(), 1e-300))
    mean, sd = np.asarray(bank.mean), np.asarray(bank.sd)
    prior = stats.norm.logpdf(nodes, mean[..., None], sd[..., None])
    pooled, marginal = [], []
    for row in codes:
        joint = prior + sum(logs[..., item, k, :] for item, k in enumerate(row) if k >= 0)
        pooled.append(special.softmax(joint, axis=-1).reshape(-1, len(nodes)).mean(axis=0))
        marginal.append(special.logsumexp(joint, axis=-1) + np.log(nodes[1] - nodes[0]))
    return np.array(pooled), np.stack(marginal, axis=-1)


def plain_scores(weights, nodes):
    mean = weights @ nodes
    edges = nodes + (nodes[1] - nodes[0]) / 2
    bounds = [np.interp([0.025, 0.975], row.cumsum(), edges) for row in weights]
    return np.column_stack([mean, np.sqrt(weights @ nodes**2 - mean**2), bounds])


def test_the_worked_table():
    bank = bp.ItemBank(a=[1, 1, 2, 1], b=[-1, 0, 1, 2], c=[0, 0, 0, 0.2], D=1.7)
    table = bank.eap_table([1, 1, 0, 0], theta=range(-2, 4), prior=np.array([1, 5, 10, 10, 5, 1]) / 32)
    first = bank.expected_score(table.index).sel(item="item1")
    assert_allclose(first, [0.15447, 0.5, 0.84553, 0.96770, 0.99394, 0.99889], atol=5e-6)
    assert_allclose(table["likelihood"], [0.00399, 0.06134, 0.31672, 0.27674, 0.01243, 0.00014], atol=5e-6)
    assert_allclose(table["posterior"], [0.00063, 0.04863, 0.50213, 0.43874, 0.00985, 0.00002], atol=5e-6)
    assert table["joint"].sum() == pytest.approx(0.19711, abs=5e-6)


def test_a_perfect_score_has_an_eap_but_no_ml():
    bank, data = bp.ItemBank(a=1, b=np.zeros(5), D=1), answers([1] * 5)
    assert_allclose(bank.score(data)[["theta", "sd"]], [[1.2383, 0.7392]], atol=5e-5)
    for method in ("ml", "tcc"):
        row = bank.score(data, method).iloc[0]
        assert row[["theta", "sd", "lower", "upper"]].isna().all() and row["reason"]


@pytest.mark.parametrize("method", ["eap", "sum-eap"])
def test_a_test_of_1400_items(method):
    bank = bp.ItemBank(a=1, b=np.zeros(1400), D=1)
    found = bank.score(answers([1] * 800 + [0] * 600, [1] * 1400), method)
    assert_allclose(found.iloc[0][["theta", "sd"]].astype(float), [0.2871, 0.0539], atol=5e-5)
    nodes = np.linspace(0, 14, 3001)
    top = special.softmax(1400 * special.log_expit(nodes) - nodes**2 / 2)
    assert_allclose(found.iloc[1, :4].astype(float), plain_scores(top[None], nodes)[0], atol=1e-3)


@pytest.mark.parametrize("right", range(8))
def test_equal_items_have_closed_forms(right):
    bank = bp.ItemBank(a=1.5, b=np.full(7, 0.4), D=1)
    data = answers([1] * right + [0] * (7 - right))
    wle = 0.4 + np.log((right + 0.5) / (7.5 - right)) / 1.5
    assert bank.score(data, "wle")["theta"].item() == pytest.approx(wle, abs=1e-5)
    for method in ("ml", "tcc") if 0 < right < 7 else ():
        expected = [0.4 + special.logit(right / 7) / 1.5, (1.5**2 * right * (7 - right) / 7) ** -0.5]
        assert_allclose(bank.score(data, method)[["theta", "sd"]], [expected], atol=1e-5)


def test_modes_are_the_highest_peaks_for_mixed_items():
    data = bp.simulate.irt(150, 8, MIXED, seed=2, missing=0.3)
    bank = data.bank.replace(mean=0.5, sd=1.5)
    logs = bank.log_likelihood(bank.encode(data), FINE)
    for method, height in (("ml", logs), ("map", logs + stats.norm.logpdf(FINE, 0.5, 1.5))):
        found, best = bank.score(data, method)["theta"].to_numpy(), FINE[height.argmax(axis=1)]
        inside = np.abs(best) < 8.9
        assert inside.sum() > 100
        assert_allclose(found[inside], best[inside], atol=0.003)
        assert not (np.abs(found[~inside]) < 8.8).any()


def test_wle_solves_warms_equation_for_the_3pl():
    data = bp.simulate.irt(40, 25, "3pl", seed=3)
    a, b = data.bank.a.to_numpy(), data.bank.b.to_numpy()

    def equation(theta, u):
        core = special.expit(a * (theta - b))
        p, first = 0.2 + 0.8 * core, 0.8 * a * core * (1 - core)
        second, variance = first * a * (1 - 2 * core), p * (1 - p)
        return ((u - p) * first / variance).sum() + (first * second / variance).sum() / (
            first**2 / variance
        ).sum() / 2

    for theta, u in zip(data.bank.score(data, "wle")["theta"], data.scores.to_numpy(), strict=True):
        assert optimize.brentq(equation, theta - 0.05, theta + 0.05, args=(u,)) == pytest.approx(
            theta, abs=1e-5
        )


def test_the_inverse_curve_is_undefined_at_or_below_chance():
    bank = bp.ItemBank(a=1, b=np.zeros(10), c=0.2, D=1)
    found = bank.score(answers(*np.tri(11, 10, -1)), "tcc")
    assert found["theta"].isna().tolist() == [True] * 3 + [False] * 7 + [True]
    assert_allclose(found["theta"][3:10], special.logit((np.arange(3, 10) / 10 - 0.2) / 0.8), atol=1e-5)


def test_eaps_are_exact_for_the_draws_used():
    data = bp.simulate.irt(25, 8, MIXED, seed=4, missing=0.2)
    bank = with_draws(data.bank, 0.3, draws=40)
    codes = bank.encode(data)
    weights, marginal = plain_posteriors(bank, codes, FINE)
    found, expected = bank.score(data, draws=40).iloc[:, :4].to_numpy(), plain_scores(weights, FINE)
    assert_allclose(found[:, :2], expected[:, :2], atol=1e-6)
    assert_allclose(found[:, 2:], expected[:, 2:], atol=3e-4)
    assert_allclose(posteriors.log_marginal(bank, codes), marginal, atol=1e-6)
    below = posteriors.summarise(bank, codes, cuts=[-50, 0.3025, 50]).below
    assert_allclose(below, [[0, row[FINE < 0.3025].sum(), 1] for row in weights], atol=1e-4)


@pytest.mark.parametrize("spread", [0.03, 0.1, 0.3])
def test_the_chosen_draws_stand_for_them_all(spread):
    data = bp.simulate.irt(12, 8, MIXED, seed=5)
    bank, nodes = with_draws(data.bank, spread, draws=2000), np.linspace(-7, 7, 141)
    expected = plain_scores(plain_posteriors(bank, bank.encode(data), nodes)[0], nodes)
    error = np.abs(bank.score(data).iloc[:, :4].to_numpy() - expected) / expected[:, [1]]
    assert bank.representative().a.sizes["draw"] <= 512
    assert error[:, :2].max() < 0.01 and error[:, 2:].max() < 0.03


def test_a_very_steep_item_is_resolved():
    bank, data = bp.ItemBank(a=[40, 1], b=[0.13, 0], c=[0.5, 0], D=1), answers([1, 0])
    expected = plain_scores(plain_posteriors(bank, bank.encode(data), FINE)[0], FINE)
    assert_allclose(bank.score(data).iloc[:, :4], expected, atol=1e-4)


def test_a_sum_score_whose_probability_underflows_is_refused():
    with pytest.raises(bp.ModelError, match="too improbable"):
        bp.ItemBank(a=1, b=np.zeros(400), c=0.9, D=1).score(answers([0] * 400), "sum-eap")


def test_draws_that_disagree_more_than_the_score_is_wide():
    point = bp.ItemBank(a=1, b=np.zeros(400), D=1)
    bank = point.rescaled(1.0, xr.DataArray([-1.0, 1.0], dims="draw")).replace(mean=0.0)
    data = answers([0, 1] * 200)
    expected = plain_scores(plain_posteriors(bank, bank.encode(data), FINE)[0], FINE)
    assert_allclose(bank.score(data).iloc[:, :4], expected, atol=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_a_score_is_the_same_alone_in_a_batch_and_in_another_column_order(method):
    data = bp.simulate.irt(30, 8, MIXED, seed=6, missing=0.1)
    bank = with_draws(data.bank, 0.05, draws=64)
    everyone = bank.score(data, method)
    alone = bank.score(data.select(items=data.items[::-1], people=[17]), method)
    pd.testing.assert_frame_equal(alone, everyone.iloc[[17]], check_exact=True)
    assert everyone.attrs["method"] == method


@pytest.mark.parametrize("method", METHODS)
def test_absent_items_are_missing_and_no_responses_give_no_score(method):
    bank = bp.simulate.item_bank(5, seed=7)
    few = bank.score(answers([1, 0], [np.nan, np.nan], items=["item4", "item2"]), method)
    own = bank.select(["item4", "item2"]).score(answers([1, 0], items=["item4", "item2"]), method)
    assert_allclose(few.iloc[:1, :4], own.iloc[:, :4], atol=1e-5)
    assert np.isnan(few["theta"].iloc[1]) and few["reason"].iloc[1] == "no responses"
    assert bank.score(answers([np.nan] * 5), method)["theta"].isna().all()


@pytest.mark.parametrize("method", METHODS)
@given(slope=st.floats(0.05, 200), shift=st.floats(-500, 500))
def test_scores_follow_a_change_of_scale(method, slope, shift):
    moved = CASE.bank.rescaled(slope, shift).score(CASE, method)
    plain = CASE.bank.score(CASE, method)
    assert_allclose((moved["theta"] - shift) / slope, plain["theta"], atol=1e-4)
    assert_allclose(moved["sd"] / slope, plain["sd"], rtol=1e-4)


CASE = bp.simulate.irt(6, 8, MIXED, seed=8)


def test_what_cannot_be_scored_is_refused():
    bank = bp.simulate.item_bank(2, seed=1)
    with pytest.raises(bp.DataError, match="no item 'other'"):
        bank.score(answers([1, 0], items=["item1", "other"]))
    for stray in (2, 0.5):
        with pytest.raises(bp.DataError, match="'item2'"):
            bank.score(answers([1, stray]))
    with pytest.raises(bp.ModelError, match="'sum-eap'"):
        bank.score(answers([1, 0]), "best")
    with pytest.raises(bp.DataError, match="read_responses"):
        bank.score(pd.DataFrame({"item1": [1]}))


def test_new_data_take_the_banks_key_and_reversal():
    old = pd.DataFrame({"q": list("ABCABC"), "r": [1, 2, 3, 4, 5, 3]})
    coding = bp.read_responses(old, key={"q": "B"}, reverse=["r"]).coding
    parts = {"a": 1, "b": [0, [-1, 0, 1, 2]], "items": ["q", "r"], "D": 1, "model": [None, "graded"]}
    bank = bp.ItemBank(**parts, points=[[0, 1], [1, 2, 3, 4, 5]], coding=coding)
    expected = bank.replace(coding=None).score(answers([1, 4], items=["q", "r"]))["theta"].item()
    new = pd.DataFrame({"r": [2], "q": ["b"]})
    assert bank.score(bp.read_responses(new, coding=coding))["theta"].item() == expected
    with pytest.warns(bp.MeasurementWarning, match="took the bank's"):
        assert bank.score(bp.read_responses(new, key={"q": "A"}))["theta"].item() == expected


@pytest.mark.parametrize(
    ("name", "path", "file", "polytomous"),
    [
        ("lsat7", ["2pl"], "eap_2pl.csv", None),
        ("sat12", ["2pl"], "eap_2pl.csv", None),
        ("pirls2011", ["2pl"], "eap_2pl.csv", None),
        ("pirls2011", ["3pl_common_c"], "eap_3pl_common_c.csv", None),
        ("timss2011_mixed", ["2pl_gpcm"], "eap_2pl_gpcm.csv", "gpcm"),
        ("bfi", ["irt_N", "graded"], "eap_graded.csv", "graded"),
        ("bfi", ["irt_N", "gpcm"], "eap_gpcm.csv", "gpcm"),
    ],
)
def test_mirts_parameters_give_mirts_scores_and_curves(name, path, file, polytomous):
    expected = reference.expected(name)
    for key in path:
        expected = expected[key]
    lowest = int(name == "bfi")
    bank = irt_fits.mirt_bank(expected, polytomous, lowest)
    theirs = pd.read_csv(reference.path(name, file))
    assert_allclose(bank.score(irt_fits.responses(name))[["theta", "sd"]], theirs[["eap", "psd"]], atol=1e-3)
    curves = expected["test_curves"]
    assert_allclose(bank.test_information(curves["theta"]), curves["information"], rtol=1e-5)
    totals = bank.test_characteristic(curves["theta"]) - lowest * len(bank.items)
    assert_allclose(totals, curves["expected_score"], rtol=1e-5)
    assert float(bank.marginal_reliability()) == pytest.approx(expected["marginal_reliability"], abs=1e-4)
    if by_sum := expected.get("sum_score_eap"):
        table = bank.score_table()
        assert table.index.tolist() == by_sum["sum_score"]
        assert_allclose(table[["theta", "sd"]].T, [by_sum["eap"], by_sum["psd"]], atol=1e-3)
        assert_allclose(table["proportion"], np.array(by_sum["expected"]) / len(theirs), atol=1e-5)
