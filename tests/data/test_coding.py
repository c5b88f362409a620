"""Keys, categories, reversals and cuts."""

import json

import numpy as np
import pandas as pd
import pytest

import bayespsych as bp
from bayespsych.data import Coding
from tests import reference
from tests.data.tables import X_ALPHA, X, alpha, changed, ratings

WORDS = ["None", "A little", "Some", "A lot", "All"]
WORDED = X.map(lambda value: WORDS[value - 1])
LETTERS = pd.DataFrame({"q1": ["a", "B ", "omit", None, "c"], "q2": ["D", "d", "A", "b", None]})
KEY = {"q1": "A", "q2": "d"}
nan = np.nan


def scores(frame, **declared):
    return bp.read_responses(frame, **declared).scores.values


def test_text_is_read_in_the_declared_order_whatever_its_case_or_spacing(tmp_path):
    changed(WORDED, "a", 1, " a   LITTLE").to_csv(tmp_path / "x.csv", index=False)
    with pytest.raises(bp.DataError, match="categories="):
        bp.read_responses(tmp_path / "x.csv")
    data = bp.read_responses(tmp_path / "x.csv", categories=WORDS)
    np.testing.assert_array_equal(data.scores, X)
    assert data.category_labels["b"] == dict(enumerate(WORDS, 1))


def test_categories_come_as_values_by_item_or_in_a_table():
    values = {word: value for value, word in enumerate(WORDS)}
    table = pd.DataFrame([(item, *pair) for item in "abc" for pair in values.items()])
    for declared in (values, {"*": values}, table.set_axis(["item", "category", "value"], axis=1)):
        np.testing.assert_array_equal(scores(WORDED, categories=declared), X - 1)
    np.testing.assert_array_equal(scores(X.assign(a=WORDED.a), categories=WORDS), X)


def test_an_answer_outside_the_categories_is_refused():
    with pytest.raises(bp.DataError, match=r"'b' holds 'Lots'.*row 2"):
        scores(changed(WORDED, "b", 2, "Lots"), categories=WORDS)
    with pytest.raises(bp.DataError, match="'a' holds '5'"):
        scores(X, categories=[1, 2, 3, 4])


def test_na_is_missing_and_counted_unless_it_is_a_category():
    frame = pd.DataFrame({"a": ["N/A", "yes", "no"]})
    data = bp.read_responses(frame, categories=["no", "yes"])
    assert "1 cell(s) with 'N/A' were taken as missing." in data.provenance()["recodes"]
    assert scores(frame, categories=["n/a", "no", "yes"]).ravel().tolist() == [1, 3, 2]


@pytest.mark.parametrize("pair", [(False, True), ("FALSE", "true"), (0.0, 1.0), ("0.0", "1.0")])
def test_binary_items_in_any_spelling(pair):
    right = ratings(0, 1, people=10)
    np.testing.assert_array_equal(scores(right.map(lambda value: pair[int(value)])), right)


@pytest.mark.parametrize(
    "key", [KEY, "AD", ["a", "d"], pd.DataFrame({"Item": ["Q2", "q1"], "Key": ["D", "A"]})]
)
def test_a_key_tells_omitted_from_not_presented(key):
    data = bp.read_responses(LETTERS, key=key, wrong="OMIT")
    np.testing.assert_array_equal(data.scores, [[1, 1], [0, 1], [0, 0], [nan, 0], [0, nan]])
    assert data.choices.values[:, 0].tolist() == ["A", "B", "", "", "C"]
    assert data.coding.options["q1"] == ("A", "B", "C")


def test_blanks_can_be_wrong_and_an_item_can_have_two_right_answers():
    found = scores(LETTERS, key={"q1": ["A", "C"], "q2": "D"}, wrong=[""], missing=["omit"])
    np.testing.assert_array_equal(found, [[1, 1], [0, 1], [nan, 0], [0, 0], [1, 0]])


@pytest.mark.parametrize(
    ("frame", "declared", "message"),
    [
        (LETTERS, {"key": KEY}, "'omit'.*wrong="),
        (changed(LETTERS, "q1", 2, "X"), {"key": KEY}, "'X'.*wrong="),
        (LETTERS, {"key": {"q1": "A", "q3": "B"}}, "Unknown column in key= 'q3'"),
        (LETTERS, {"key": "ABC"}, "3 entries for 2 items"),
        (LETTERS, {"key": KEY, "wrong": "omit", "reverse": "q1"}, "both key= and reverse="),
        (ratings(1, 4), {"key": {"q[1-5]": 2}}, "'q6'.*no key"),
        (ratings(0, 1), {"key": [2, 3, 4, 2, 3, 4]}, "already scored"),
        (X, {"missing": 9, "wrong": [9.0]}, "both missing= and wrong="),
        (X, {"reverse": {"a": (1, 4)}}, "run from 1 to 5"),
        (X, {"reverse": "d"}, "Unknown column in reverse= 'd'"),
        (X, {"items": "z*"}, "No column in items= matches"),
    ],
)
def test_declarations_that_do_not_fit_are_refused(frame, declared, message):
    with pytest.raises(bp.DataError, match=message):
        bp.read_responses(frame, **declared)


def test_a_real_key_gives_the_scores_that_r_gives():
    data = bp.read_responses(reference.path("sat12"), key=reference.path("sat12", "key.csv"), wrong=[8])
    assert data.checksum == bp.read_responses(reference.path("sat12", "scored.csv")).checksum
    assert "69 cell(s) with '8' were scored zero." in data.provenance()["recodes"]


def test_reversals_can_come_from_a_file():
    key = reference.path("bfi", "key.csv")
    data = bp.read_responses(reference.path("bfi"), items="A1:O5", reverse=key)
    assert dict(data.coding.reverse) == dict.fromkeys(pd.read_csv(key).query("reversed == 1")["item"], (1, 6))


def test_reversal_restores_alpha():
    assert alpha(bp.read_responses(X.assign(c=6 - X.c), reverse="c")) == pytest.approx(X_ALPHA)


@pytest.mark.parametrize(
    ("declared", "total", "source"),
    [
        ({"reverse": "c"}, 6, "1 to 5, the range observed on like items"),
        ({"reverse": {"c": (1, 7)}}, 8, "1 to 7, as declared"),
        ({"reverse": "c", "categories": range(7)}, 6, "0 to 6, as declared"),
    ],
)
def test_reversal_when_nobody_chose_the_top(declared, total, source):
    frame = X.assign(c=X.c.clip(upper=4))
    data = bp.read_responses(frame, **declared)
    np.testing.assert_array_equal(data.scores.sel(item="c"), total - frame.c)
    assert source in repr(data)


def test_a_shorter_scale_is_reversed_on_its_own_range():
    frame = ratings(1, 7).join(ratings(1, 4, items=2).add_prefix("short"))
    assert bp.read_responses(frame, reverse="shortq1").coding.reverse == {"shortq1": (1, 4)}


def test_category_labels_follow_reversal_and_cuts():
    data = bp.read_responses(WORDED, categories=WORDS, reverse="a", labels={"a": "Pain"})
    assert data.category_labels["a"][1] == "All"
    cut = data.cut(4)
    np.testing.assert_array_equal(cut.scores, X.assign(a=6 - X.a) >= 4)
    assert cut.category_labels["b"] == {0: "None / A little / Some", 1: "A lot / All"}
    assert cut.labels == {"a": "Pain"}


def test_cuts_keep_gaps_and_refuse_to_make_an_item_constant():
    data = bp.Responses.from_array([[0, 0], [2, 1], [nan, 1], [4, 0]])
    np.testing.assert_array_equal(data.cut({"item1": [1, 3]}).scores, [[0, 0], [1, 1], [nan, 1], [2, 0]])
    with pytest.raises(bp.DataError, match=r"'item2'.*items="):
        data.cut(3)


def test_category_values_hold_unchosen_categories_and_refuse_fractions():
    frame = pd.DataFrame(
        {"gap": [1, 2, 4, 5], "odd": [1, 3, 5, 5], "pair": [0, 1, 1, 0], "easy": 1, "flat": 3}
    )
    whole = (1, 2, 3, 4, 5)
    expected = {"gap": whole, "odd": whole, "pair": (0, 1), "easy": (0, 1), "flat": (3,)}
    assert bp.read_responses(frame).category_values() == expected
    assert bp.read_responses(X * 10).category_values()["b"] == (10, 20, 30, 40, 50)
    assert bp.read_responses(X, categories=range(1, 7)).category_values()["b"] == (*whole, 6)
    with pytest.raises(bp.DataError, match=r"'a' has the score 2\.5"):
        bp.read_responses(changed(X, "a", 1, 2.5)).category_values()


def test_new_people_take_the_calibrations_coding():
    coding = bp.read_responses(WORDED, categories=WORDS, reverse="a", missing="skip").coding
    coding = Coding.from_json(json.loads(json.dumps(coding.to_json())))
    new = pd.DataFrame({"c": ["skip"], "a": ["a little"], "b": ["gone"]})
    np.testing.assert_array_equal(scores(new, coding=coding, missing="gone"), [[nan, 4, nan]])
    own = bp.read_responses(new[["a"]], categories=WORDS[::-1], reverse="a")
    assert (own.scores.item(), own.recoded(coding).scores.item()) == (2, 4)


def test_scored_data_are_not_keyed_a_second_time():
    coding = bp.read_responses(ratings(1, 4), key=[1, 2, 3, 4, 1, 2]).coding
    with pytest.raises(bp.DataError, match=r"'0'.*none of its options"):
        bp.read_responses(ratings(0, 1)).recoded(coding)
