import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import expit
from scipy.stats import norm

import bayespsych as bp
from bayespsych.fits.provenance import plain
from bayespsych.irt.reporting import classification as decisions
from bayespsych.irt.reporting import conversion
from bayespsych.irt.reporting.rule import Scale, define

CUTS = {"Basic": 210, "Proficient": 255, "Advanced": 310}


def predicted(bank, scale, answered=None):
    answered = np.ones((1, len(bank.items)), bool) if answered is None else answered
    tables = decisions.level_tables(bank, scale, bank.population, answered, np.random.default_rng(1))
    return decisions.agreement(xr.DataArray(tables, dims=["draw", "table", "first", "second"]), scale)


@pytest.mark.parametrize(
    ("model", "items", "method", "seen"),
    [
        ("2pl", 30, "eap", None),
        ("3pl", 12, "tcc", None),
        ("graded", 6, "sum-eap", None),
        ("2pl", 24, "eap", 8),
    ],
)
def test_predicted_agreement_is_within_01_of_that_counted(model, items, method, seen):
    bank = bp.simulate.item_bank(items, model, seed=2)
    scale = define(mean=250, sd=50, cuts=CUTS, round_to=5, method=method)
    theta = np.random.default_rng(3).normal(size=50_000)
    codes = [bank.encode(bp.simulate.irt(bank=bank, theta=theta, seen=seen, seed=seed)) for seed in (4, 5)]
    first, second = (
        conversion.on_scale(bank.score_codes(x, method), scale)["level"].cat.codes for x in codes
    )
    true = np.digitize(250 + 50 * theta, list(CUTS.values()))
    consistency, chance = (first == second).mean(), np.bincount(first) @ np.bincount(second) / len(theta) ** 2
    counted = {
        "accuracy": (first == true).mean(),
        "consistency": consistency,
        "kappa": (consistency - chance) / (1 - chance),
        "false_positive": [((true < k) & (first >= k)).mean() for k in (1, 2, 3)],
        "false_negative": [((true >= k) & (first < k)).mean() for k in (1, 2, 3)],
    }
    found = predicted(bank, scale, codes[0] >= 0)
    for name, value in counted.items():
        np.testing.assert_allclose(found[name][0], value, atol=0.01, err_msg=name)


@pytest.mark.parametrize(("items", "slopes"), [(10, [0.85, 1.0, 1.2]), (40, [0.3, 1.0, 3.0])])
def test_each_draw_has_its_own_accuracy(items, slopes):
    """With like items at the cut, more than half right passes, and the chances are binomial."""
    from scipy.stats import binom

    point = bp.ItemBank(a=1.0, b=[0.0] * (items + 1), D=1)
    draws = point.parameters.assign(a=point.a * xr.DataArray(slopes, dims="draw"))
    found = predicted(point.replace(parameters=draws), define(mean=0, sd=1, cuts={"Pass": 0}, method="tcc"))
    theta = norm.ppf((np.arange(4000) + 0.5) / 4000)
    passes = binom.sf(items // 2, items + 1, expit(np.outer(slopes, theta)))
    np.testing.assert_allclose(
        found["accuracy"], np.where(theta > 0, passes, 1 - passes).mean(axis=1), atol=0.015
    )
    np.testing.assert_allclose(found["consistency"], (passes**2 + (1 - passes) ** 2).mean(axis=1), atol=0.015)


def test_level_probabilities_are_areas_of_the_posterior():
    bank, scale = bp.ItemBank(a=1.0, b=[0.0] * 5, D=1), define(mean=250, sd=50, cuts=CUTS)
    codes = np.array([[1, 1, 1, 1, 0], [-1] * 5], dtype=np.int8)
    theta = np.arange(-8, 8, 1e-3) + 5e-4
    density = norm.pdf(theta) * expit(theta) ** 4 * expit(-theta)
    areas = np.bincount(np.digitize(250 + 50 * theta, list(CUTS.values())), density) / density.sum()
    table = conversion.level_probabilities(bank, codes, scale)
    assert list(table) == ["Below Basic", *CUTS]
    np.testing.assert_allclose(table.iloc[0], areas, atol=1e-3)
    assert table.iloc[1].isna().all()


def test_the_conversion_table_has_the_closed_forms_of_like_items():
    bank = bp.ItemBank(a=1.0, b=[0.0] * 5, D=1, points=[1, 2])
    perfect = conversion.conversion_table(bank, define(mean=250, sd=50)).loc[10]
    assert (perfect["scale_score"], perfect["scale_sd"]) == pytest.approx(
        (250 + 50 * 1.2383, 50 * 0.7392), abs=0.01
    )

    table = conversion.conversion_table(bank, define(mean=250, sd=50, cuts=CUTS, lowest=100, method="ml"))
    p = np.arange(1, 5) / 5
    assert list(table.index) == [5, 6, 7, 8, 9, 10]
    np.testing.assert_allclose(
        table["scale_score"], [100, *(250 + 50 * np.log(p / (1 - p))), np.nan], atol=1e-4
    )
    np.testing.assert_allclose(table["sem"].iloc[1:-1], 50 / np.sqrt(5 * p * (1 - p)), rtol=1e-5)
    assert list(table["level"].iloc[[0, -1]]) == ["Below Basic", "Advanced"]
    with pytest.raises(bp.ModelError, match="do not follow the raw score"):
        conversion.conversion_table(bp.ItemBank(a=[1, 2], b=[0, 0], D=1), define(mean=0, sd=1), "ml")


def test_scores_are_rounded_then_held_and_levels_follow_the_reported_score():
    scale = define(
        points={1: 300, -1: 200}, cuts={"High": 300, "Middle": 250}, round_to=10, lowest=150, highest=350
    )
    theta = [-9, -0.11, -0.1, 0.9, 9, np.nan]
    np.testing.assert_array_equal(scale.report(theta), [150, 240, 250, 300, 350, np.nan])
    assert list(pd.Series(scale.level(theta)).cat.codes) == [0, 0, 1, 2, 2, -1]
    assert Scale(**plain(scale)) == scale
    assert define((1.0, 2.0), mean=500, sd=100).report([1, 3]).tolist() == [500, 600]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sd": None}, "both mean= and sd="),
        ({"points": {0: 1, 1: 2}}, "either"),
        ({"sd": -1}, "must rise"),
        ({"mean": np.nan}, "finite"),
        ({"cuts": [200, 300]}, "maps each level"),
        ({"cuts": {"a": 200, "b": 200}}, "No reported score"),
        ({"cuts": {"a": 201, "b": 204}, "round_to": 5}, "No reported score"),
        ({"cuts": {"a": 400}, "highest": 350}, "not above highest="),
        ({"cuts": {"a": 200}, "below": "a"}, "Two levels"),
        ({"lowest": 300, "highest": 200}, "must be below"),
        ({"method": "mle"}, "Did you mean"),
    ],
)
def test_a_scale_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(bp.ModelError, match=message):
        define(**{"mean": 250, "sd": 50} | options)


def test_forms_count_by_the_weights_of_those_who_took_them():
    bank, scale = bp.simulate.item_bank(30, "2pl", seed=1), Scale(slope=50, intercept=250, cuts=CUTS)
    forms = np.arange(30) < np.array([[5], [30]])
    weighted, repeated = (
        decisions.level_tables(bank, scale, bank.population, answered, np.random.default_rng(1), weight)
        for answered, weight in ((forms, np.array([0.9, 0.1])), (np.repeat(forms, [9, 1], axis=0), None))
    )
    np.testing.assert_allclose(weighted, repeated, atol=0.003)
