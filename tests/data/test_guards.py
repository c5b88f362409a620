"""The guards refuse what would give a plausible wrong number, and pass good data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayespsych as bp
from bayespsych.data.ratings import read_ratings
from tests import cases, reference
from tests.data import honest
from tests.data.tables import X_ALPHA, X, alpha, changed, ratings

RNG = np.random.default_rng(1)
LIKERT, BINARY = ratings(1, 5), ratings(0, 1)
ESSAY = ratings(0, 10)["q1"]


@pytest.mark.parametrize("code", [-99, 9, 99, -9, -1, 8, 999, 55])
def test_an_undeclared_code_is_refused(code):
    frame = changed(X, "a", 4, code)
    with pytest.raises(bp.DataError, match=rf"'a' holds '{code}'.*row 4.*missing=\[{code}\].*trust=\['a'\]"):
        bp.read_responses(frame)
    assert alpha(bp.read_responses(frame, missing=[code])) == pytest.approx(0.857143, abs=1e-6)
    assert bp.read_responses(frame, trust="a").scores[4, 0] == code


CODED = {
    "9 on a seven-point scale": changed(ratings(1, 7), "q2", 3, 9),
    "99 on a 0-10 scale": changed(ratings(0, 10), "q2", 3, 99),
    "9 on a binary item beside an essay": changed(BINARY.assign(essay=ESSAY), "q2", 3, 9),
    "-99 among scale scores": changed(ratings(200, 800), "q2", 3, -99),
    "998 among scale scores": changed(ratings(200, 800), "q2", 3, 998),
    "88 on a 0-60 scale": changed(ratings(0, 60), "q2", 3, 88),
    "999 among percentages": changed(ratings(0, 100), "q2", 3, 999),
    "-99 among z scores": changed(
        pd.DataFrame(RNG.normal(size=(50, 3)), columns=["q1", "q2", "q3"]), "q2", 3, -99
    ),
    "-9 on a bipolar scale": changed(ratings(-2, 2), "q2", 3, -9),
    **{f"{code} on right or wrong": changed(BINARY, "q2", 3, code) for code in (3, 5, 6, -2)},
    **{f"{code} on 1-5": changed(LIKERT, "q2", 3, code) for code in (7, 10, 255, 99.9)},
    "9 in most cells": BINARY.assign(q2=BINARY.q2.where(BINARY.index < 30, 9)),
    "a column of nothing but codes": LIKERT.assign(q2=-99),
}


@pytest.mark.parametrize("case", CODED)
def test_codes_are_found_on_any_scale(case):
    with pytest.raises(bp.DataError, match=r"'q2' holds.*missing="):
        bp.read_responses(CODED[case])


INTRUDERS = {
    "X's total": X.assign(d=X.sum(axis=1)),
    "X's mean": X.assign(d=X.mean(axis=1).round(2)),
    "X with IDs": X.assign(d=range(101, 106)),
    "X with ages": X.assign(d=[23, 45, 31, 52, 38]),
    "row numbers": LIKERT.assign(d=range(1, 201)),
    "scattered IDs": LIKERT.assign(d=RNG.choice(5000, 200, replace=False)),
    "a subscale's total, with a reversal": LIKERT.assign(d=LIKERT.q1 + LIKERT.q3 + 6 - LIKERT.q4),
    "a subscale's mean": LIKERT.assign(d=LIKERT[["q1", "q2", "q3"]].mean(axis=1).round(2)),
    "a total over gaps": LIKERT.mask(RNG.random(LIKERT.shape) < 0.3).assign(d=lambda f: f.sum(axis=1)),
    "number right": BINARY.assign(d=BINARY.sum(axis=1)),
    "IDs by name": X.assign(StudentID=range(1, 6)),
    "children's ages by name": LIKERT.assign(Age=RNG.integers(4, 7, 200)),
    "sex": LIKERT.assign(sex=RNG.integers(1, 3, 200)),
    "a site, in the items' range": LIKERT.assign(site=RNG.integers(1, 6, 200)),
    "two groups in a small class": ratings(1, 5, people=20).assign(site=[1, 2] * 10),
    "a copy": LIKERT.assign(q7=LIKERT.q2),
    "a mirror with gaps": LIKERT.assign(q7=(6 - LIKERT.q2).mask(RNG.random(200) < 0.2)),
    "weights": BINARY.assign(weight=RNG.uniform(0.5, 2, 200)),
}


@pytest.mark.parametrize("case", INTRUDERS)
def test_a_column_that_is_no_item_is_refused(case):
    frame = INTRUDERS[case]
    name = frame.columns[-1]
    with pytest.raises(bp.DataError, match=rf"'{name}'.*items=.*trust=\['{name}'\]"):
        bp.read_responses(frame)
    assert name in bp.read_responses(frame, trust=[name]).items


GOOD = {
    "X": X,
    "0-10": ratings(0, 10),
    "0-10, few people": ratings(0, 10, people=8),
    "0-10 with a floor": changed(ratings(0, 10).assign(q1=ratings(0, 3).q1), "q1", 0, 9).astype(float),
    "1-9": ratings(1, 9),
    "7-9": ratings(7, 9),
    "odd values only": ratings(0, 4) * 2 + 1,
    "bipolar": ratings(-2, 2),
    "-3 to 3": ratings(-3, 3),
    "-10 to 10": ratings(-10, 10),
    "-1 and 1": BINARY * 2 - 1,
    "0-99": ratings(0, 99),
    "percentages": ratings(0, 100, people=30),
    "continuous": pd.DataFrame(RNG.normal(50, 10, (300, 1)) + RNG.normal(0, 1, (300, 4))).add_prefix("q"),
    "counts": pd.DataFrame(RNG.negative_binomial(1, 0.3, (300, 5))).add_prefix("q"),
    "mixed format": BINARY.assign(short=ratings(0, 4).q1, essay_score=ESSAY, project=ratings(0, 20).q1),
    "a continuous score among ratings": LIKERT.assign(speed=RNG.normal(50, 5, 200) + 5 * LIKERT.q1),
    "a weak item": LIKERT.assign(q7=RNG.integers(1, 6, 200)),
    "1, 2, 4, 5": LIKERT.replace(3, 4),
    "a gap that like items fill": LIKERT.assign(q1=LIKERT.q1.replace(4, 3)),
    "an item weighted by five": BINARY.assign(q1=5 * BINARY.q1),
    "one rare symptom twice": ratings(0, 1)
    .assign(q1=np.arange(200) < 6, q2=np.arange(200) < 6)
    .astype(float),
    "a rare top category": changed(ratings(1, 4), "q1", 0, 5).astype(float),
    "a rare top category after a gap": pd.DataFrame({"q1": np.repeat([0, 1, 2, 3, 5], [120, 55, 20, 4, 1])}),
    "times 1,000": X * 1000,
    "moved by 1,000,000": X + 1_000_000,
    "ranks": pd.DataFrame({f"q{j}": RNG.permutation(30) + 1 for j in range(3)}),
    "symptoms called weight and sex": LIKERT.rename(columns={"q1": "weight", "q2": "sex"}),
    "a battery of totals": ratings(0, 40).add_suffix("_total"),
    "one person": ratings(0, 10).iloc[:1].assign(q1=1, q2=2, q3=9, q4=2, q5=3, q6=1),
    "one item": X[["a"]],
    "more items than people": ratings(1, 5, people=4, items=30),
}


@pytest.mark.parametrize("case", GOOD)
def test_good_data_go_through_unchanged(case):
    np.testing.assert_array_equal(bp.read_responses(GOOD[case]).scores, GOOD[case])


@pytest.mark.parametrize(
    ("name", "file", "declared"),
    [
        ("lsat6", "data.csv", {}),
        ("lsat7", "data.csv", {}),
        ("sat12", "scored.csv", {}),
        ("pirls2011", "data.csv", {"group": "country", "covariates": "weight", "missing": 9}),
        ("timss2011_mixed", "data.csv", {"group": "country", "covariates": ["sex", "booklet"]}),
        ("bfi", "data.csv", {"group": "gender", "covariates": ["education", "age"]}),
        ("verbal_aggression", "data.csv", {"group": "gender", "covariates": "anger"}),
        ("kolen_brennan", "form_x.csv", {}),
        ("kolen_brennan", "form_y.csv", {}),
        (
            "star",
            "data.csv",
            {"items": ["math_*", "read_*"], "cluster": "school", "covariates": "free_lunch"},
        ),
        ("holzinger_swineford", "data.csv", {"group": "school", "covariates": "female"}),
        ("negative_affect", "data.csv", {}),
        ("labelled_files", "data.csv", {"covariates": ["gender", "education", "age"]}),
        ("pisa2000_germany", "data.csv", {"group": "female", "covariates": ["weight", "rep*"]}),
        (
            "timss2011_austria",
            "data.csv",
            {"items": ["ASBM*", "M0*"], "cluster": "school", "covariates": "booklet:science_pv5"},
        ),
        ("timss2011_austria", "data.csv", {"items": "*_pv?"}),
        ("chem97", "data.csv", {"items": ["gcse", "score"], "cluster": "school", "group": "gender"}),
    ],
)
def test_real_data_pass_once_their_codes_and_roles_are_declared(name, file, declared):
    data = bp.read_responses(reference.path(name, file), id="person", **declared)
    plain = pd.read_csv(reference.path(name, file), na_values=declared.get("missing"))
    np.testing.assert_array_equal(data.scores, plain[list(data.items)])


@pytest.mark.parametrize("name", ["g_brennan1", "g_brennan_missing", "g_shavelson_webb", "g_rajaratnam"])
def test_real_long_data_pass(name):
    plain = pd.read_csv(reference.path(name))
    assert bp.read_long(reference.path(name)).scores.sum() == plain["score"].sum()


def test_real_data_are_refused_until_they_are_declared():
    with pytest.raises(bp.DataError, match=r"wrong=\[9\]"):
        bp.read_responses(reference.path("pirls2011"), items="R31*")
    with pytest.raises(bp.DataError, match=r"wrong=\[8\]"):
        bp.read_responses(reference.path("sat12"), key=reference.path("sat12", "key.csv"))
    with pytest.raises(bp.DataError, match=r"trust=\['gender', 'education', 'age'\]"):
        bp.read_responses(reference.path("bfi"))


def test_the_same_person_twice_is_refused_and_007_is_not_7():
    with pytest.raises(bp.DataError, match=r"Person '7' is in rows '1', '3'.*id="):
        bp.read_responses(X.assign(person=["007", "7", "8", " 7", "9"]))
    with pytest.raises(bp.DataError, match="index has 'a' more than once"):
        bp.read_responses(X.set_axis(list("abcda")))
    assert alpha(bp.read_responses(X.assign(person=["007", "7", "8", "7.0", "NA"]))) == pytest.approx(X_ALPHA)


def test_two_columns_with_one_name_are_refused():
    with pytest.raises(bp.DataError, match="more than one column named 'a'"):
        bp.read_responses(X.set_axis(["a", "b", "a "], axis=1))


def test_an_items_code_is_missing_in_the_background_only_where_it_is_plainly_a_code():
    frame = LIKERT.assign(school=np.arange(200) % 20, age=np.where(np.arange(200) < 3, -99, 7 + LIKERT.q1))
    roles = {"cluster": "school", "covariates": "age"}
    with pytest.raises(bp.DataError, match=r"'age' holds '-99'.*missing="):
        bp.read_responses(frame, missing=9, **roles)
    with pytest.raises(bp.DataError, match=r"lists 9.*'age'.*trust="):
        bp.read_responses(frame, missing=[9, -99], **roles)
    data = bp.read_responses(frame, missing={"*": 9, "age": -99}, trust="age", **roles)
    assert data.cluster.nunique() == 20
    assert "9 is kept as a value of 'school'" in repr(data)
    assert data.covariates["age"].isna().sum() == 3
    assert (data.covariates["age"] == 9).any()


@pytest.mark.parametrize("kind", honest.HONEST)
def test_honest_simulated_tables_pass(kind):
    refusals = [honest.refusal(honest.table(kind, n, seed)) for n in (30, 400) for seed in range(4)]
    assert not any(refusals)


def test_what_the_package_simulates_or_ships_passes():
    made = [
        bp.simulate.irt(300, 12, model, seed=1, missing=0.1) for model in ("2pl", "3pl", "graded", "gpcm")
    ] + [
        bp.simulate.questionnaire(100, [0.8, 0.7, 0.1, -0.6], thresholds=t, seed=1) for t in (None, [0, 1, 2])
    ]
    for data in made:
        np.testing.assert_array_equal(bp.read_responses(data.scores.to_pandas()).scores, data.scores)
    folder = Path(__file__).parents[2] / "models" / "data"
    for path, declared, items in [
        (folder / "simulated_exam_scores.csv", {"group": "course"}, 1),
        (folder / "simulated_questionnaire.csv", {"group": "site"}, 9),
        (folder / "simulated_reading_test.csv", {"group": "year", "covariates": "sex"}, 16),
        (cases.path("floor.csv"), {"covariates": "true_total"}, 9),
        (cases.path("half_reversed.csv"), {}, 6),
        (cases.path("three_groups.csv"), {"group": "region"}, 8),
    ]:
        assert len(bp.read_responses(path, **declared).items) == items
    assert "q2" in bp.read_responses(cases.path("unchosen_end.csv")).items
    for year in (2025, 2026):
        roles = {"group": "sex", "cluster": "school", "covariates": "year"}
        data = bp.read_responses(cases.path(f"y{year}.csv"), key=cases.path(f"key{year}.csv"), **roles)
        assert "CRA" in data.items


def test_real_ratings_pass():
    for path in reference.path("lsat6").parents[1].glob("g_*/data.csv"):
        plain = pd.read_csv(path)
        assert read_ratings(path, list(plain.columns.drop("score"))).scores.sum() == plain["score"].sum()


def test_stored_data_never_meet_the_guards():
    data = bp.read_responses(changed(BINARY.assign(again=BINARY.q1), "q2", 3, 6), trust=True)
    assert bp.Responses.from_dataset(data.to_dataset()).checksum == data.checksum


def test_people_with_no_group_are_left_out_only_when_asked():
    frame = X.assign(g=["x", None, "y", "y", "x"])
    with pytest.raises(bp.DataError, match=r"row 1.*drop_ungrouped=True"):
        bp.read_responses(frame, group="g")
    data = bp.read_responses(frame, group="g", drop_ungrouped=True)
    assert data.group.to_dict() == {"0": "x", "2": "y", "3": "y", "4": "x"}
    assert "1 people with no group were left out." in data.provenance()["recodes"]


def test_what_is_odd_but_usable_is_kept_and_named():
    frame = X.assign(c=6 - X.c, same=3).reindex(range(6))
    data = bp.read_responses(frame)
    assert alpha(data.select(items="a:c")) == pytest.approx(-0.9)
    assert data.probably_reversed() == ["c"]
    reversed_, constant, empty = data.concerns()
    assert ("'c'" in reversed_, "'same'" in constant, "1 of 6 people" in empty) == (True, True, True)
    assert all(concern in repr(data) for concern in data.concerns())
    assert bp.read_responses(X).concerns() == []


def test_the_miskeyed_item_of_a_real_scale_is_named():
    assert bp.read_responses(reference.path("bfi"), items="A?").probably_reversed() == ["A1"]
