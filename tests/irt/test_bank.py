"""Banks: their construction, curves and files, and data simulated from them."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.special import expit

import bayespsych as bp
from bayespsych.data import Coding
from tests import irt_fits, reference

THETA = np.linspace(-3, 3, 7)
NAMES = ["007", "=1+1", "é, <b>/x", "NA"]


@pytest.fixture
def mixed():
    return bp.ItemBank(
        a=[0.55, 1.3, 0.9, 2 / 3],
        b=[0.1, -1 / 3, [-1, 0.2, 1.1], [0.5, -0.7]],
        c=[0.21, 0, 0, 0],
        items=NAMES,
        D=1.7,
        model=["3pl", "2pl", "graded", "gpcm"],
        points=[[0, 1], [1, 2], [1, 2, 3, 4], [-2, 0, 2]],
        mean=0.25,
        sd=1.2,
        labels={"007": "-what; is it?"},
        coding=Coding(key={"007": ("B",)}, options={"007": ("A", "B")}, reverse={NAMES[2]: (1.0, 4.0)}),
    )


def test_the_3pl_has_its_textbook_curve_information_and_map():
    bank = bp.ItemBank(a=1.2, b=[0.5], c=0.2, D=1.7)
    a, p = 1.2 * 1.7, 0.2 + 0.8 * expit(1.7 * 1.2 * (THETA - 0.5))
    assert_allclose(bank.expected_score(THETA)[0], p)
    assert_allclose(bank.information(THETA)[0], a**2 * (1 - p) / p * ((p - 0.2) / 0.8) ** 2, rtol=1e-6)
    assert_allclose(bank.sem(THETA), bank.information(THETA)[0] ** -0.5)
    assert_allclose(bank.item_map(0.7), 0.5 + np.log((0.7 - 0.2) / 0.3) / a, atol=1e-7)
    assert bank.item_map(0.2).isnull().all()


def test_a_step_is_mapped_where_it_is_passed_with_the_chosen_probability(mixed):
    places = mixed.item_map(0.65)
    for item, number, theta in zip(
        places["step_item"].values, places["step_number"].values, places.values, strict=True
    ):
        assert float(mixed.probabilities(theta).sel(item=item)[number:].sum()) == pytest.approx(0.65)


@pytest.mark.parametrize("model", ["graded", "gpcm"])
def test_two_categories_are_the_2pl(model):
    bank = bp.ItemBank(a=[0.7, 2], b=[-1, 0.5], D=1, model=model)
    assert_allclose(bank.probabilities(THETA).sel(category=1), expit([[0.7], [2]] * (THETA - [[-1], [0.5]])))


def test_sum_scores_are_those_of_enumerating_every_pattern(mixed):
    chances, totals = mixed.probabilities(THETA).to_numpy(), {}
    for pattern in product(*map(range, mixed.layout.n_categories)):
        total = sum(points[k] for points, k in zip(mixed.layout.points, pattern, strict=True))
        totals[total] = totals.get(total, 0) + chances[range(4), pattern].prod(axis=0)
    found = mixed.sum_score_likelihood(THETA)
    assert found["sum_score"].values.tolist() == sorted(totals)
    assert_allclose(found, [totals[total] for total in sorted(totals)])


def test_rescaling_by_draws_moves_the_curves_and_the_population(mixed):
    slope = xr.DataArray([0.5, 2.0], dims="draw")
    moved = mixed.rescaled(slope, 3.0)
    assert_allclose(moved.probabilities(2 * THETA + 3).isel(draw=1), mixed.probabilities(THETA))
    assert_allclose([moved.mean, moved.sd], [[3.125, 3.5], [0.6, 2.4]])
    assert_allclose(moved.marginal_reliability(), [mixed.marginal_reliability()] * 2, atol=1e-5)


@pytest.mark.parametrize(("form", "D"), [("a-b", 1), ("a-b", 1.7), ("slope-intercept", 1)])
def test_a_bank_survives_its_file(mixed, tmp_path, form, D):
    path = mixed.write(tmp_path / "bank.csv", form, D=D)
    back = bp.ItemBank.read(path)
    assert (back.layout, back.coding, back.labels) == (mixed.layout, mixed.coding, mixed.labels)
    assert (back.mean, back.sd) == (0.25, 1.2)
    xr.testing.assert_allclose(back.parameters, mixed.parameters, rtol=1e-15, atol=0)
    assert back.write(tmp_path / "again.csv", form, D=D).read_text("utf-8") == path.read_text("utf-8")
    assert "\n=" not in path.read_text("utf-8")


def test_parameters_are_written_as_they_were_given(mixed):
    assert mixed.to_frame(D=1.7).loc["007", ["D", "a", "b", "c"]].tolist() == [1.7, 0.55, 0.1, 0.21]


def test_d_is_never_guessed(mixed):
    with pytest.raises(bp.ModelError, match=r"D=1\.7"):
        bp.ItemBank(a=[1], b=[0])
    table = pd.DataFrame({"item": ["q"], "a": [1.0], "b": [0.0]})
    with pytest.raises(bp.ModelError, match=r"D=1\.7"):
        bp.ItemBank.read(table)
    with pytest.raises(bp.DataError, match=r"says that D is 1\.7"):
        bp.ItemBank.read(table.assign(D=1.7), D=1)


@pytest.mark.parametrize("model", ["gpcm", "graded"])
def test_mirts_slopes_and_intercepts_are_its_thresholds(model):
    estimates = reference.expected("timss2011_mixed")[f"2pl_{model}"]
    table = pd.DataFrame(estimates["items"])[["item", "a", "d", "d1", "d2"]].rename(columns={"a": "a1"})
    bank = bp.ItemBank.read(table.assign(g=0, u=1), model=model)
    xr.testing.assert_allclose(bank.parameters, irt_fits.mirt_bank(estimates, model).parameters, atol=1e-6)
    assert_allclose(bank.to_frame("slope-intercept")["d2"], table["d2"])


def test_a_table_as_r_writes_it(tmp_path):
    (tmp_path / "r.csv").write_text('"","a1","d","g","u"\n"Item.1",2,-1,0.2,1\n"Item.2",1,0.5,0,1\n')
    bank = bp.ItemBank.read(tmp_path / "r.csv")
    assert (bank.items, bank.layout.families) == (("Item.1", "Item.2"), ("3pl", "2pl"))
    assert_allclose([bank.b, bank.c], [[0.5, -0.5], [0.2, 0]])


def test_columns_that_would_change_scores_are_not_ignored():
    table = pd.DataFrame({"item": ["q"], "a1": [1.0], "d": [0.0]})
    for extra in ({"u": 0.9}, {"a2": 0.4}):
        with pytest.raises(bp.DataError, match="one dimension"):
            bp.ItemBank.read(table.assign(**extra))
    with pytest.warns(bp.MeasurementWarning, match="'guess'"):
        bp.ItemBank.read(table.assign(guess=0.2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"a": [1, 1, 1], "b": [0, 0]}, "3 values"),
        ({"a": [1, np.nan], "b": [0, 0]}, "'item2' has a slope"),
        ({"b": [0, np.nan]}, "'item2' has a b"),
        ({"b": [0], "c": 1.2}, "c outside"),
        ({"b": [0], "c": 0.2, "model": "2pl"}, "'3pl'"),
        ({"b": [[0, 1]]}, "model="),
        ({"b": [[1, 0]], "model": "graded"}, "out of order"),
        ({"b": [0, 0], "items": ["q", "q"]}, "more than once"),
        ({"b": [0], "sd": 0}, "positive sd"),
    ],
)
def test_impossible_parameters_are_refused(arguments, message):
    with pytest.raises(bp.ModelError, match=message):
        bp.ItemBank(**arguments, D=1)


def test_labelled_parameters_are_matched_by_name():
    bank = bp.ItemBank(a=pd.Series({"y": 2.0, "x": 1.0}), b={"x": -1, "y": 3}, D=1)
    assert (bank.items, bank.a.values.tolist(), bank.b.values.tolist()) == (("x", "y"), [1, 2], [-1, 3])
    assert bp.ItemBank(a=bank.a[::-1], b=bank.b, D=1).parameters.equals(bank.parameters)


def test_simulated_answers_follow_the_banks_probabilities(mixed):
    data = bp.simulate.irt(bank=mixed, theta=np.full(20_000, 0.3), missing=0.25, seed=1)
    for item, points in zip(mixed.items, mixed.layout.points, strict=True):
        shares = data.score_counts[item].reindex(points) / 15_000
        assert_allclose(shares, mixed.probabilities(0.3).sel(item=item)[: len(points), 0], atol=0.015)


def test_simulation_is_seeded_and_can_be_sparse():
    one, two = (bp.simulate.irt(50, 30, "3pl", seen=4, seed=1) for _ in range(2))
    assert one.scores.equals(two.scores) and one.theta.equals(two.theta)
    assert (one.scores.count("item") == 4).all()


def test_a_rasch_table_needs_its_sd_for_any_score_with_a_prior(tmp_path):
    table = pd.DataFrame({"item": ["u", "v", "w"], "a1": 1.0, "d": [1.0, 0.0, -1.0], "g": 0, "u": 1})
    data = bp.Responses.from_array([[1, 1, 0]], items=["u", "v", "w"])
    bank = bp.ItemBank.read(table)
    for derived in (
        bank,
        bank.select(["u", "v", "w"]).thin(5),
        bp.ItemBank.read(bank.write(tmp_path / "b.csv")),
    ):
        for method in ("eap", "map", "sum-eap"):
            with pytest.raises(bp.ModelError, match="sd="):
                derived.score(data, method)
    for use in (bank.score_table, bank.marginal_reliability, lambda: bank.eap_table([1, 1, 0])):
        with pytest.raises(bp.ModelError, match="sd="):
            use()
    stated = bp.ItemBank(a=1, b=[-1, 0, 1], items=["u", "v", "w"], D=1, sd=0.75)
    pd.testing.assert_frame_equal(bank.score(data, "wle"), stated.score(data, "wle"), atol=1e-5)
    pd.testing.assert_frame_equal(bp.ItemBank.read(table, sd=0.75).score(data), stated.score(data))
