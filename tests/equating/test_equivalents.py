"""Equating without IRT gives the reference's values, and its draws the sampling error."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayespsych as bp
from bayespsych.equating.report import analysis
from bayespsych.errors import silenced
from tests import reference
from validation import equating as study

ANCHORED = ["tucker", "levine", "frequency-estimation", "chained-linear", "chained-equipercentile"]


@pytest.fixture(scope="module")
def kolen_brennan():
    forms = [pd.read_csv(reference.path("kolen_brennan", f"form_{k}.csv"), index_col=0) for k in "xy"]
    expected = json.loads(reference.path("kolen_brennan", "expected_observed_equating.json").read_text())
    return (
        [form.sum(axis=1) for form in forms],
        [form.filter(like="V").sum(axis=1) for form in forms],
        expected,
    )


@pytest.mark.parametrize("setting", ["anchor_w1_1", "anchor_w1_half", "anchor_w1_by_size"])
@pytest.mark.parametrize("method", ANCHORED)
def test_anchor_methods_match_the_reference(kolen_brennan, method, setting):
    totals, anchor, expected = kolen_brennan
    found = bp.classical.equate(*totals, method, anchor=anchor, weight=expected[setting]["w1"])
    table = expected[setting]["y_equivalent"]
    assert found.index.name == "score" and found.index.tolist() == table["score"]
    key = "levine_observed" if method == "levine" else method.replace("-", "_")
    assert found.tolist() == pytest.approx(table[key], abs=1e-6)


def test_smoothed_frequency_estimation_matches_the_reference(kolen_brennan):
    totals, anchor, expected = kolen_brennan
    weight, table = (expected["smoothed_frequency_estimation"][key] for key in ("w1", "table"))
    found = bp.classical.equate(*totals, "frequency-estimation", anchor=anchor, weight=weight, smooth=4)
    assert found[table["score"]].tolist() == pytest.approx(table["y_equivalent"], abs=1e-6)
    assert found[table["score"]].tolist() == pytest.approx(table["published"], abs=1e-4)


@pytest.mark.parametrize(
    ("method", "smooth"), [*((method, None) for method in study.RANDOM), ("equipercentile", 6)]
)
def test_random_groups_match_the_reference(method, smooth):
    counts = pd.read_csv(reference.path("act_math"))
    new, base = (np.repeat(counts["score"].to_numpy(), counts[f"count_{k}"]) for k in "xy")
    expected = reference.expected("act_math")["random_groups"]["y_equivalent"]
    found = bp.classical.equate(new, base, method, smooth=smooth)
    assert found.tolist() == pytest.approx(expected[method + "_loglinear_6" * bool(smooth)], abs=1e-6)


def simulated(options, rng, people=3000):
    """The arguments of one variant of the study, and the two groups' tables of shares."""
    external = bool(options.get("external"))
    shares = [study.population(k, k, external) for k in (0, 1)]
    cells = [
        np.unravel_index(rng.choice(table.size, people, p=table.ravel()), table.shape) for table in shares
    ]
    (new, base), anchor = zip(*cells, strict=True)
    given = {"new": new, "base": base, "score_range": (0, len(shares[0]) - 1)} | options
    seen = [
        np.histogram2d(*own, [np.arange(n + 1) for n in shares[0].shape], density=True)[0] for own in cells
    ]
    return given | ({} if options["method"] in study.RANDOM else {"anchor": anchor}), seen


@pytest.mark.parametrize("variant", study.VARIANTS)
def test_classical_values_and_draws_agree_with_the_textbooks_equations(variant):
    options, rng = study.VARIANTS[variant], np.random.default_rng(1)
    given, seen = simulated(options, rng, 20_000)
    middle = study.truth(variant).index
    expected = study.textbook(*seen, **options)[middle]
    table = bp.equating.conversion_table(bp.equate(**given, draws=400, seed=1)).loc[middle]
    assert bp.classical.equate(**given)[middle].tolist() == pytest.approx(expected, abs=1e-5)
    assert table["classical"].tolist() == pytest.approx(expected, abs=1e-5)
    assert (abs(table["median"] - expected) < table["sd"] / 2).all()


@pytest.mark.parametrize("method", ["equipercentile", *ANCHORED])
def test_the_draws_spread_as_the_classical_value_does_over_samples(method):
    rng, options = np.random.default_rng(2), {"method": method}
    samples = [simulated(options, rng, 1000)[0] for _ in range(200)]
    with silenced("Of the new form's people"):
        spread = pd.concat([bp.classical.equate(**given) for given in samples], axis=1).std(axis=1)
        sd = bp.summarize(bp.equate(**samples[0], seed=1))["sd"]
    # 200 samples know an SD to 5%. Holding either group fixed would give 0.7.
    assert (sd / spread).loc[10:28].mean() == pytest.approx(1, abs=0.15)


def test_the_error_of_mean_equating_has_its_closed_form_with_and_without_clusters():
    rng = np.random.default_rng(3)
    new, base = rng.binomial(30, 0.5, (2, 200))
    expected = np.sqrt((new.var(ddof=1) + base.var(ddof=1)) / 200)

    def error(*scores, **options):
        return bp.equate(*scores, "mean", draws=8000, seed=1, **options).sel(score=15).std().item()

    assert error(new, base) == pytest.approx(expected, rel=0.03)
    copies, unit = (new.repeat(5), base.repeat(5)), np.arange(200).repeat(5)
    assert error(*copies, cluster=(unit, unit + 200)) == pytest.approx(expected, rel=0.03)
    # The same people took both forms.
    assert error(new, new + 2, cluster=(range(200), range(200))) < 1e-9


@pytest.mark.parametrize("method", ["mean", "linear", "equipercentile"])
def test_a_shift_is_found_below_zero_too(method):
    new = np.random.default_rng(4).binomial(12, 0.5, 5000) - 6
    found = bp.classical.equate(new, new + 3, method)
    assert found.index[0] == new.min() and found.tolist() == pytest.approx(found.index + 3)


def test_an_anchor_score_that_one_group_lacks_borrows_from_the_nearest():
    new, base, anchor = [1, 2, 3, 3], [1, 1, 2, 2], ([0, 1, 2, 2], [0, 0, 1, 1])
    with pytest.warns(
        bp.MeasurementWarning, match="2 have an anchor score that nobody in the other group has"
    ):
        found = bp.classical.equate(new, base, "frequency-estimation", anchor=anchor)
    # The base form's shares become 1/4 at 1 and 3/4 at 2, and the new form's ranks are 1/8, 3/8 and 3/4.
    assert found.loc[1:].tolist() == pytest.approx([1, 1.5 + 1 / 6, 1.5 + 2 / 3])


def test_a_score_is_sparse_where_either_group_has_few_people():
    new, base = np.repeat(range(5), [9, 100, 100, 100, 109]), np.repeat(range(5), [2, 10, 10, 10, 9])
    assert bp.equate(new, new, "mean")["sparse"].values.tolist() == [True, False, False, False, False]
    assert bp.equate(new, base, "mean")["sparse"].values.tolist() == [True, False, False, False, True]


def test_draws_repeat_from_their_recorded_seed_and_survive_a_file(tmp_path):
    given = simulated({"method": "tucker"}, np.random.default_rng(5), 300)[0]
    draws = bp.equate(**given, draws=50)
    assert draws.dims == ("chain", "draw", "score")
    assert draws.identical(bp.equate(**given, draws=50, seed=draws.attrs["seed"]))
    draws.to_netcdf(tmp_path / "draws.nc")
    again = xr.load_dataarray(tmp_path / "draws.nc")
    assert analysis(again).content.findings == analysis(draws).content.findings


def test_anchors_are_matched_to_totals_by_index():
    given = simulated({"method": "tucker"}, np.random.default_rng(6), 300)[0]
    indexed = {name: pd.Series(given[name]) for name in ("new", "base")}
    indexed["anchor"] = [pd.Series(own)[::-1] for own in given["anchor"]]
    assert bp.classical.equate(**given | indexed).equals(bp.classical.equate(**given))


X = np.random.default_rng(7).binomial(20, 0.5, 100)
V = X // 3
TUCKER = {"method": "tucker", "anchor": (V, V)}


@pytest.mark.parametrize("equate", [bp.equate, bp.classical.equate], ids=["draws", "classical"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"new": X + 0.5}, "must be whole numbers"),
        ({"new": [*X, np.inf]}, "must be whole numbers, not 'inf'"),
        ({"new": [*X, "absent"]}, "must be whole numbers, not 'absent'"),
        ({"base": [*X, np.nan]}, "no score on the base form for 1 of 101"),
        ({"base": np.ma.masked_equal(X, 10)}, "no score on the base form"),
        ({"new": [*X, 999]}, "'999', far from the rest"),
        ({"new": [*X, -9]}, "'-9', far from the rest"),
        ({"new": [*X, 120]}, "'120', far from the rest"),
        ({"new": 5 * X}, "steps of 5"),
        ({"new": X + 10**12}, "the limit is 2,000 scores"),
        ({"score_range": (0, 10**9)}, "the limit is 2,000 scores"),
        (TUCKER | {"score_range": (0, 1500), "anchor_range": (0, 500)}, "pairs of scores"),
        ({"score_range": (0, 12)}, "outside 0 to 12"),
        ({"score_range": 20}, "lowest and highest"),
        ({"new": []}, "do not vary"),
        ({"new": [3] * 50}, "do not vary"),
        ({"new": np.ones((50, 3))}, "one score for each person"),
        ({"method": "tuker"}, "Did you mean 'tucker'"),
        ({"method": "tucker"}, "needs an anchor"),
        ({"anchor": (V, V)}, "is for random groups"),
        (TUCKER | {"anchor": V}, "takes a pair"),
        (TUCKER | {"anchor": (V[1:], V)}, "has 99 rows, but the scores have 100"),
        (TUCKER | {"anchor": (V, 9 - V)}, "correlates -0.9"),
        (TUCKER | {"anchor": (V, V + 8), "external": True, "anchor_range": (0, 20)}, "do not overlap"),
        ({"method": "levine", "anchor": (X + 1, X + 1)}, "external=True"),
        (TUCKER | {"weight": 1.5}, "from 0 to 1"),
        (TUCKER | {"weight": np.nan}, "from 0 to 1"),
        (TUCKER | {"smooth": 3}, "cannot change 'tucker'"),
        ({"smooth": True}, "whole number of at least 2"),
        ({"smooth": 11}, "at most 10"),
        ({"new": V, "smooth": 8}, "fewest distinct scores"),
        ({"smoth": 3}, "Did you mean 'smooth'"),
    ],
)
def test_bad_input_is_refused(equate, change, message):
    with pytest.raises((bp.DataError, bp.ModelError), match=message):
        equate(**{"new": X, "base": X, "method": "equipercentile"} | change)
