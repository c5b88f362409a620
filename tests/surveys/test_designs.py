"""Each design against its replicates written out, and the outcome of each fault in one."""

from functools import partial

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import bayespsych as bp
from bayespsych.cli import main
from bayespsych.data import open_table

TABLE = bp.simulate.survey(40, 10, countries=2, replicates=True, seed=1).rename(columns={"theta": "math"})
ONE = TABLE[TABLE["country"] == "C01"]
FAY = bp.Survey("weight", replicates="rep*", fay=0.5)
ZONES = bp.Survey("weight", jk_zone="jk_zone", jk_rep="jk_rep")
STRATA = bp.Survey("weight", strata="jk_zone", psu="school")


def by_hand(table, statistic):
    """A statistic of a table and a weight, with its standard error under Fay's replicates."""
    whole, *others = (statistic(table, table[name]) for name in ["weight", *table.filter(regex=r"^rep")])
    return whole, np.sqrt(0.05 * ((np.array(others) - whole) ** 2).sum(axis=0))


def mean(table, weight):
    return np.average(table["math"], weights=weight)


def read(table=ONE, survey=FAY, **options):
    return bp.read_scores(table, "math", survey=survey, seed=1, **options)


def pair(table):
    return table[["estimate", "se"]].to_numpy().T.squeeze()


def test_fays_replicates_and_a_factor_give_the_textbooks_error():
    for survey in (FAY, bp.Survey("weight", replicates="rep1:rep80", factor=0.05)):
        np.testing.assert_allclose(pair(read(survey=survey).classical.mean()), by_hand(ONE, mean))


def test_percentiles_of_tied_scores_are_those_of_each_replicate():
    table = ONE.assign(math=ONE["math"].round(2))
    expected = by_hand(
        table, lambda t, w: np.percentile(t["math"], [1, 50, 99], weights=w, method="inverted_cdf")
    )
    np.testing.assert_allclose(pair(read(table).classical.percentile([1, 50, 99])), expected)


def test_a_gap_is_that_of_each_replicate():
    girls = ONE["female"] == 1
    above = np.sign(np.subtract.outer(*(ONE["math"][side].to_numpy() for side in (girls, ~girls)))) / 2 + 0.5

    def gap(table, weight):
        a, b = ((table[side], weight[side]) for side in (girls, ~girls))
        variance = sum(np.cov(own["math"], aweights=w, ddof=0) for own, w in (a, b)) / 2
        return [(mean(*a) - mean(*b)) / variance**0.5, a[1] @ above @ b[1] / a[1].sum() / b[1].sum()]

    scores, expected = read(), np.array(by_hand(ONE, gap))
    np.testing.assert_allclose(pair(scores.classical.gap("female", 1, 0))[:, :2], expected)
    study = bp.scale.study_gap(ONE, "math", "female", groups=[1, 0], survey=FAY, seed=1)
    for draws in (
        scores.gap("female", 1, 0)["d"],
        scores.pliability("female", 1, 0).draws.sel(c=0),
        study.gap["d"],
    ):
        np.testing.assert_allclose([draws.median(), draws.std()], expected[:, 0], rtol=1e-6)
    textbook = bp.classical.gap(*study.scores, plausible=True, survey=study.survey)
    np.testing.assert_allclose(textbook[["d", "p_superior"]], expected[0])


def test_a_weight_of_two_bends_as_a_person_twice_does():
    table = ONE.assign(weight=1 + (ONE["math"] > 0))
    twice = table.loc[table.index.repeat(table["weight"])].assign(weight=1)
    first, second = (read(each, bp.Survey("weight")).pliability("female", 1, 0) for each in (table, twice))
    np.testing.assert_allclose(first.estimate, second.estimate)


def test_separate_samples_are_independent_and_a_league_says_what_is_clear():
    scores = read(TABLE, bp.Survey("weight", replicates="rep*", fay=0.5, within="country"))
    (first, one), (second, other) = (by_hand(own, mean) for _, own in TABLE.groupby("country"))
    expected = [second - first, np.hypot(one, other)]
    np.testing.assert_allclose(pair(scores.classical.difference("country", "C02", "C01")), expected)
    (row,) = scores.league("country").pairs().itertuples()
    np.testing.assert_allclose([row.difference, row.se], np.abs(expected))
    assert row.clear == (abs(expected[0]) > 1.96 * expected[1])


def test_a_league_of_groups_that_share_schools_allows_for_that():
    table = ONE.assign(math=ONE["math"] + 3 * ONE["school"] % 7)
    league = read(table).league("female")
    assert league.errors.iloc[0, 1] == pytest.approx(
        read(table).classical.difference("female", 1, 0)["se"].item()
    )
    far = read(table.assign(math=table["math"] + 5 * table["female"])).league("female").table
    assert far.index.tolist() == ["1", "0"]
    assert far[["best_rank", "worst_rank"]].to_numpy().tolist() == [[1, 1], [2, 2]]


def test_many_units_share_replicates_at_little_cost():
    x = np.sort(np.random.default_rng(1).normal(size=30_000))
    found = bp.read_scores(pd.DataFrame({"x": x}), "x").classical.mean()
    assert found["se"].item() == pytest.approx(x.std() / len(x) ** 0.5, rel=0.03)


def test_few_units_give_students_interval():
    draws = bp.read_scores(pd.DataFrame({"x": [1.0, 2, 3, 4, 6]}), "x", draws=40_000, seed=1).mean()
    assert draws.quantile(0.975) - 3.2 == pytest.approx(2.776 * 0.8602, rel=0.03)


@pytest.mark.parametrize("case", [str.upper, str.lower])
@pytest.mark.parametrize("stem", ["W_FSTURWT", "W_FSTR"])
def test_pisas_names(stem, case):
    names = {"weight": "W_FSTUWT", "country": "CNT"} | {f"rep{k}": f"{stem}{k}" for k in range(1, 81)}
    table = TABLE.rename(columns={old: case(new) for old, new in names.items()})
    for reader in (
        lambda **s: read(table, **{"survey": None} | s),
        lambda **s: bp.read_responses(table, items="q*", **s),
    ):
        with pytest.raises(bp.DataError, match=r"survey='pisa'.*survey=False"):
            reader()
        assert "80 replicate weights and Fay's coefficient 0.5, in 2 separate" in repr(
            reader(survey=bp.Survey.pisa())
        )
    assert read(table, False).mean().median() == pytest.approx(TABLE["math"].mean())


def test_timss_names_and_value_labels(tmp_path):
    table = ONE.rename(columns={"weight": "TOTWGT", "jk_zone": "JKZONE", "jk_rep": "JKREP"})
    table = table.assign(sex=np.where(np.arange(len(table)) < 3, 9, 2 - table["female"]))
    labels = {"sex": {1: "Girl", 2: "Boy", 9: "Omitted"}}
    pyreadstat.write_sav(
        table, file := tmp_path / "t.sav", variable_value_labels=labels, missing_ranges={"sex": [9]}
    )
    assert "full jackknife over 20 zones" in repr(read(file, bp.Survey.pirls()))
    scores, girls = read(file, "timss-half").classical, table[table["sex"] == 1]
    with pytest.warns(bp.MeasurementWarning, match="Left out 3 of"):
        means, terms = scores.mean("sex"), scores.regress("sex")
    assert means.index.tolist() == ["Girl", "Boy"]
    assert means.loc["Girl", "estimate"] == pytest.approx(mean(girls, girls["TOTWGT"]))
    np.testing.assert_allclose(pair(terms.loc[["sex=Boy"]]), pair(scores.difference("sex", 2, "girl")))
    assert list(open_table(file, columns="jk*").columns) == ["TOTWGT", "JKZONE", "JKREP"]
    assert read(file, "timss-half", columns=["jk*", "math"]).classical.sd().equals(scores.sd())
    with pytest.raises(bp.DataError, match="survey='timss'"):
        bp.scale.study_gap(file, "math", "female")


def spoiled(**values):
    table = ONE.astype(dict.fromkeys(values, float))
    table.loc[7, list(values)] = list(values.values())
    return table


@pytest.mark.parametrize(
    ("table", "survey", "words"),
    [
        (spoiled(weight=-1), ZONES, "'weight' is negative in 1 row.*row 7"),
        (spoiled(weight=np.nan), ZONES, "'weight' is missing in 1 row.*row 7"),
        (spoiled(weight=999999), ZONES, "looks like a code"),
        (spoiled(rep3=np.nan), FAY, "'rep3' is missing"),
        (spoiled(jk_zone=np.nan), ZONES, "'jk_zone' is missing.*row 7"),
        (spoiled(jk_rep=2), ZONES, "must be 0 or 1"),
        (ONE.assign(weight=0), ZONES, "0 for everyone"),
        (ONE.assign(repeater=ONE["female"]), FAY, "'repeater' does not look like a replicate"),
        (ONE[ONE["school"] != 4], STRATA, "Stratum '2' of 'jk_zone' has one sampling unit.*lonely='merge'"),
        (ONE, bp.Survey(psu="country"), "one sampling unit"),
        (ONE, "weight", "Unknown ready survey"),
    ],
)
def test_a_faulty_design_is_refused(table, survey, words):
    for reader in (read, lambda table, survey: bp.read_responses(table, items="q*", survey=survey)):
        with pytest.raises(bp.DataError, match=words):
            reader(table, survey)


@pytest.mark.parametrize(
    "design",
    [{"replicates": "rep*"}, {"fay": 0.5}, {"jk_zone": "z"}, {"replicates": "r*", "fay": 0.5, "psu": "s"}],
)
def test_half_a_design_is_refused(design):
    with pytest.raises(bp.DataError, match=r"replicates=|jk_rep="):
        bp.Survey("weight", **design)


def test_a_wrong_factor_is_noticed():
    with pytest.warns(bp.MeasurementWarning, match="suggest factor=0.05"):
        read(survey=bp.Survey("weight", replicates="rep*", fay=0))


def test_a_lonely_stratum_can_join_the_next():
    table = ONE[ONE["school"] != 4]
    merged = read(table, bp.Survey("weight", strata="jk_zone", psu="school", lonely="merge"))
    assert "Stratum '2' has one sampling unit, and joined" in repr(merged)
    by_user = read(table.assign(jk_zone=table["jk_zone"].replace(2, 3)), STRATA)
    np.testing.assert_allclose(pair(merged.classical.mean()), pair(by_user.classical.mean()), rtol=1e-6)


@pytest.mark.parametrize("survey", [ZONES, FAY, STRATA])
@pytest.mark.parametrize("school", [1, 2])
def test_a_group_in_one_school_has_an_estimate_and_no_error(survey, school):
    scores, own = (
        read(ONE.assign(private=(ONE["school"] == school) * 1), survey),
        ONE[ONE["school"] == school],
    )
    with pytest.warns(bp.MeasurementWarning, match="no standard error for '1' of 'private'"):
        table, draws = scores.classical.mean("private"), scores.percentile([50], "private")
    assert table.loc[1, "estimate"] == pytest.approx(mean(own, own["weight"]))
    assert (
        table["se"].isna().tolist()
        == draws.isnull().any(["chain", "draw", "percentile"]).values.tolist()
        == [0, 1]
    )
    for call in (scores.difference, scores.gap, scores.pliability, lambda *_: scores.regress("private")):
        with pytest.raises(bp.DataError, match="no standard error"):
            call("private", 1, 0)


def test_a_balanced_replicate_that_empties_a_group_of_two_schools():
    halves = {name: 2 * ONE[name] - ONE["weight"] for name in ONE.filter(regex="^rep")}
    table = ONE.assign(**halves, private=ONE["school"].isin([3, 5]))
    with pytest.warns(bp.MeasurementWarning, match="emptied by a replicate"):
        found = read(table, bp.Survey("weight", replicates="rep*", fay=0)).classical.mean("private")
    assert found["se"].isna().tolist() == [False, True]


def test_people_with_no_weight_count_for_nothing():
    table = ONE.assign(weight=ONE["weight"] * (ONE.index % 9 > 0))
    scores = read(table, ZONES)
    assert "45 people have a weight of zero" in repr(scores)
    assert scores.classical.sd().equals(read(table[table["weight"] > 0], ZONES).classical.sd())


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: bp.read_scores(ONE, ["pv1", "pv2", "q1", "q2"], plausible=True), "several scales"),
        (lambda: bp.read_scores(ONE, "q*"), "plausible=True"),
        (lambda: bp.read_scores(spoiled(pv3=9997), "pv*"), "missing="),
        (lambda: read().difference("female", 2, 0), "Unknown value of 'female'"),
        (lambda: read().percentile([0.1, 0.9]), "between 0 and 100"),
        (
            lambda: read(ONE.assign(male=1 - ONE["female"])).regress(["female", "male"]),
            "follows from the others",
        ),
        (lambda: read(spoiled(female=99)).regress("female"), "missing="),
        (lambda: bp.read_responses(ONE, items="q*", cluster="school", survey=FAY), "cluster effects"),
    ],
)
def test_what_would_mislead_is_refused(call, words):
    with pytest.raises((bp.DataError, bp.ModelError), match=words):
        call()


@pytest.mark.parametrize(
    "survey", [FAY, STRATA, bp.Survey("weight", jk_zone="jk_zone", jk_rep="jk_rep", within="country")]
)
def test_responses_keep_their_design_when_selected_stored_or_long(survey):
    table = TABLE.drop(columns=["math", *TABLE.filter(like="pv")]).rename_axis("person").reset_index()
    options = {"items": "q*", "group": ["country", "female"], "survey": survey}
    data = bp.read_responses(table, **options)
    assert sorted(data.group.unique()) == ["C01 / 0", "C01 / 1", "C02 / 0", "C02 / 1"]
    long = table.melt(table.columns.drop(list(data.items)), var_name="item", value_name="score")
    assert bp.read_long(long, **options).checksum == bp.Responses.from_dataset(data.to_dataset()).checksum
    assert data.checksum != bp.read_responses(table.assign(weight=table["weight"] * 1.01), **options).checksum
    some = data.select(people=np.arange(len(table))[::-3])
    theirs = bp.read_scores(table, "q1", survey=survey).select(table.index % 3 == 1).classical.mean()
    ours = bp.read_scores(some.scores.to_pandas(), "q1", survey=some.survey).classical.mean()
    np.testing.assert_allclose(pair(ours), pair(theirs), rtol=1e-6)
    assert data.without_people().to_dataset().nbytes < 200


def test_booleans_select_people_by_their_index(tmp_path):
    girls = (ONE["female"] == 1).sample(frac=1, random_state=1)
    own = ONE[ONE["female"] == 1]
    assert float(read().select(girls).mean().median()) == pytest.approx(mean(own, own["weight"]))
    ONE.to_csv(file := tmp_path / "pupils.csv", index=False)
    with pytest.raises(bp.DataError, match="not indexed as the table is"):
        read(file).select(girls)


@pytest.mark.parametrize("pattern", ["PV*READ", "ASRREA0*"])
def test_another_scales_plausible_values_predict_set_by_set(pattern):
    # Each set of one scale is an exact function of the same set of the other, and of no other set.
    other = {pattern.replace("*", str(k)): (ONE[f"pv{k}"] - 10 * ONE["female"]) / 2 for k in (3, 1, 2, 5, 4)}
    scores = bp.read_scores(pd.concat([ONE, pd.DataFrame(other)], axis=1), "pv1:pv5", survey=FAY).classical
    found = scores.regress([pattern, "female"])
    assert found["estimate"].to_dict() == pytest.approx({"intercept": 0, pattern: 2, "female": 10}, abs=1e-6)
    assert found["se"].max() < 1e-6
    with pytest.raises(bp.DataError, match="set by set"):
        scores.regress(next(iter(other)))


def test_analyses_of_ratings_refuse_a_survey_unless_told_to_ignore_it(tmp_path):
    data = bp.read_responses(ONE, items="q*", survey=ZONES)
    ratings = bp.simulate.ratings(30, 3, seed=1).assign(TOTWGT=2.5)
    calls = [
        partial(bp.models.gstudy, data, "person x item"),
        partial(bp.classical.anova_table, ratings, "person x rater x criterion"),
        partial(bp.classical.agreement, ratings, item="criterion"),
        partial(bp.models.facets, ratings, population="normal"),
    ]
    for call in calls:
        for survey in (None, ZONES):
            with pytest.raises(bp.DataError, match=r"cannot follow.*survey=False"):
                call(survey=survey)
        call(survey=False)
    ratings.to_csv(file := tmp_path / "marks.csv", index=False)
    words = ["agreement", str(file), "--item", "criterion", "--draws", "10"]
    assert main(words) != 0
    assert main([*words, "--no-survey"]) == 0


def test_the_ieas_names_are_known_for_plausible_values():
    table = bp.simulate.survey(20, 5, seed=1)
    named = table.rename(columns=lambda name: name.replace("pv", "ASMMAT0"))
    assert (
        bp.read_scores(named, "ASMMAT0*").classical.sd().equals(bp.read_scores(table, "pv*").classical.sd())
    )
