import numpy as np
import pandas as pd
import pytest

import bayespsych as bp
from bayespsych.gtheory import Ratings, read_ratings
from tests.gtheory.studies import long

X = long([(1, 2, 1), (2, 2, 3), (3, 4, 3), (4, 3, 5), (5, 5, 4)])
CROSSED = bp.simulate.gstudy(
    "person x task x rater", {"person": 6, "task": 3, "rater": 2}, {"residual": 1}, seed=1
)
components = bp.classical.anova_components


def g(source, **reading):
    return float(bp.classical.anova_dstudy(source, "person x item", **reading)["g"])


def changed(column, value):
    scores = X.astype(object)
    scores.loc[12, column] = value
    return scores


@pytest.mark.parametrize("code", [-99, 9, 99, 55])
def test_an_undeclared_code_is_refused_and_a_declared_one_is_missing(code):
    with pytest.raises(bp.DataError, match=rf"row 12.*missing=\[{code}\]"):
        g(changed("score", code))
    assert (
        g(changed("score", code), missing=[code])
        == g(X.drop(12))
        != g(changed("score", code), trust=["score"])
    )


def test_missing_codes_do_not_touch_the_labels():
    assert g(X.assign(person=X["person"] + 9), missing=[9]) == pytest.approx(0.892405, abs=1e-6)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("score", "good", "'good' in row 12"),
        ("score", np.inf, "row 12"),
        ("item", None, "'item' is blank in row 12"),
        ("item", "NA", "trust="),
        ("item", 1, "Rows '12', '13'.*never averaged"),
    ],
)
def test_a_bad_cell_is_refused_by_its_row(column, value, message):
    with pytest.raises(bp.DataError, match=message):
        g(changed(column, value))


def test_an_untidy_file_gives_the_clean_result(tmp_path):
    rows = [f" {p} ; {i};{score / 2:.1f};".replace(".", ",") for p, i, score in X.to_numpy()]
    path = tmp_path / "scores.csv"
    path.write_bytes(
        "\r\n".join(["Spring ratings", "", "person;item;score;", *rows, ";;;"]).encode("utf-8-sig")
    )
    assert g(path) == pytest.approx(0.892405, abs=1e-6)


def test_ids_stay_as_written_and_empty_people_are_counted(tmp_path):
    scores = X.assign(person=X["person"].map(dict(enumerate(["007", "7", "7.0", "a", "A"]))))
    pd.concat([scores, pd.DataFrame({"person": ["z"], "item": [0]})]).to_csv(tmp_path / "s.csv", index=False)
    with pytest.raises(bp.DataError, match="alike but for case"):
        read_ratings(tmp_path / "s.csv", ["person", "item"])
    ratings = read_ratings(tmp_path / "s.csv", ["person", "item"], trust=["person"])
    assert list(ratings.facets["person"].unique()) == ["007", "7", "7.0", "a", "A"]
    assert "1 level(s) of 'person' have no score" in " ".join(ratings.recodes)
    assert g(ratings) == pytest.approx(0.892405, abs=1e-6)


def test_ratings_survive_storage_and_can_lose_their_people():
    ratings = read_ratings(X.assign(person="=é/" + X["person"].astype(str)), ["person", "item"])
    assert Ratings.from_dataset(ratings.to_dataset()).provenance() == ratings.provenance()
    assert ratings.provenance()["checksum"] != read_ratings(X, ["person", "item"]).provenance()["checksum"]
    assert "é" not in str(ratings.without_people().to_dataset().to_dict())


@pytest.mark.parametrize(
    ("scores", "design", "problem", "suggested"),
    [
        (CROSSED[CROSSED["rater"] == 1], "person x task x rater", "'rater' has one level", "person x task"),
        (
            CROSSED[CROSSED["rater"] == CROSSED["task"]],
            "person x task x rater",
            "vary together",
            "person x task",
        ),
        (CROSSED, "person x task", "never averaged", "person x task x rater"),
        (
            CROSSED.assign(rater=CROSSED["rater"] + 10 * CROSSED["task"]),
            "person x task x rater",
            "Each 'rater' has one level of 'task'",
            "person x (rater : task)",
        ),
        (
            CROSSED.assign(task=CROSSED["task"] + 10 * CROSSED["person"]),
            "person x task x rater",
            "Each 'task' has one level of 'person'",
            "(task : person) x rater",
        ),
        (
            CROSSED[(CROSSED["person"] + CROSSED["task"] + CROSSED["rater"]) % 2 == 0],
            "person x task x rater",
            "cannot be told apart",
            "person x task",
        ),
    ],
    ids=["one level", "twins", "omitted", "nested", "nested in target", "single scoring"],
)
def test_a_misfit_is_refused_with_the_design_that_the_data_have(scores, design, problem, suggested):
    with pytest.raises(bp.DataError, match=problem) as refusal:
        components(scores, design)
    assert str(refusal.value).endswith(f"These data have the design {suggested!r}.")
    assert components(scores, suggested).notna().all()


def test_nested_levels_may_be_numbered_within_parents_or_through():
    through = CROSSED.assign(rater=CROSSED["rater"] + 10 * CROSSED["task"])
    assert components(through, "person x (rater : task)").equals(
        components(CROSSED, "person x (rater : task)")
    )


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (X.assign(score=3), "no variance"),
        (X.assign(score=np.nan), "no scores"),
        (X[X["person"] == 0], "'person' has one level"),
        (X.pivot(index="person", columns="item", values="score").reset_index(), "long data"),
        (X.rename(columns={"item": "items"}), "Did you mean 'items'"),
        (X.rename(columns={"score": "mark"}), "score="),
        (X.assign(score=X["score"] * 1e200), "units"),
    ],
    ids=range(7),
)
def test_unusable_tables_are_refused(scores, message):
    with pytest.raises(bp.DataError, match=message):
        g(scores)


@pytest.mark.parametrize("rows", [slice(None), slice(1, None)], ids=["balanced", "unbalanced"])
def test_scores_without_a_residual_are_refused(rows):
    with pytest.raises(bp.DataError, match="residual variance is zero"):
        bp.models.gstudy(X.assign(score=X["person"] + X["item"])[rows], "person x item")


def test_too_many_linked_levels_are_refused_before_any_matrix_is_made():
    n = {"person": 3000, "item": 2500}
    scores = bp.simulate.gstudy("person x item", n, {"residual": 1}, each={"item": 4}, seed=1)
    with pytest.raises(bp.ModelError, match="limit is 2,000"):
        bp.models.gstudy(scores, "person x item")


@pytest.mark.parametrize(("design", "target"), [("person x item", "teacher"), ("person : item", "person")])
def test_a_target_that_cannot_be_measured_is_refused(design, target):
    with pytest.raises(bp.ModelError, match="target="):
        bp.models.gstudy(X, design, target=target)
