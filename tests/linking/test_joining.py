import numpy as np
import pandas as pd
import pytest

import bayespsych as bp
from bayespsych.irt.versions import Versions

join = bp.linking.join


def form(names, seed=1, people=40, **columns):
    scores = np.random.default_rng(seed).integers(0, 2, (people, len(names)))
    return bp.Responses.from_array(scores, items=list(names), **columns)


def read(columns, **options):
    return bp.read_responses(pd.DataFrame(columns), **options)


def assert_scores_kept(joined, forms):
    for name, data in forms.items():
        rows = joined.scores[(joined.group == name).to_numpy()]
        np.testing.assert_array_equal(rows.sel(item=list(data.items)), data.scores)
        assert rows.drop_sel(item=list(data.items)).isnull().all()
    np.testing.assert_array_equal(joined.recoded(joined.coding).scores, joined.scores)
    np.testing.assert_array_equal(bp.Responses.from_dataset(joined.to_dataset()).scores, joined.scores)


def test_anchors_are_matched_by_name_and_repeated_ids_are_two_people():
    forms = {"old": form("abc"), "new": form("dcb", 2)}
    joined = join(forms)
    assert joined.items == tuple("abcd")
    assert joined.people[[0, 40]].tolist() == ["old: 1", "new: 1"]
    assert "40 IDs recur" in " ".join(joined.provenance()["recodes"])
    assert_scores_kept(joined, forms)


@pytest.mark.parametrize("length", [36, 40])
def test_files_headed_alike_need_their_anchors_named(length):
    forms = {"x": form([f"q{k + 1}" for k in range(36)]), "y": form([f"q{k + 1}" for k in range(length)], 2)}
    with pytest.raises(bp.DataError, match="anchors="):
        join(forms)
    assert len(join(forms, "all").items) == length
    joined = join(forms, ["q3", "q6"])
    assert len(joined.items) == 36 + length - 2
    np.testing.assert_array_equal(joined.scores.sel(item="q1 (y)")[40:], forms["y"].scores.sel(item="q1"))
    assert joined.scores.sel(item="q1 (y)")[:40].isnull().all()


def test_one_grouped_table_keeps_its_rows_when_items_are_freed():
    data = form("abc", group=["u", "v"] * 20)
    assert join(data) is data
    joined = join(data, ["a", "b"])
    assert joined.people.equals(data.people)
    np.testing.assert_array_equal(joined.scores.sel(item="c (v)")[1::2], data.scores.sel(item="c")[1::2])


def test_groups_with_no_chain_of_common_items_are_listed_as_islands():
    joined = join({"A": form("ab"), "B": form("bc"), "C": form("xy"), "D": form("yz")})
    with pytest.raises(bp.DataError, match=r"2 islands of groups: 'A', 'B'; 'C', 'D'"):
        Versions.of(joined, list("ABCD"), "A")


def test_a_chain_drifts_away_from_the_reference_and_a_wide_anchor_everywhere():
    joined = join({"A": form("abw"), "B": form("bcw"), "C": form("cdw"), "D": form("de")})
    versions = Versions.of(joined, list("ABCD"), "B")
    assert set(versions.labels) == {"b in A", "c in C", "d in D", "w in A", "w in B", "w in C"}


def test_omitted_stays_wrong_and_not_presented_stays_missing():
    old = read({"u": ["A", "B", None, "C"], "v": list("ABBA")}, key={"u": "A", "v": "B"}, wrong=[""])
    new = read({"v": ["b", None, "A", "D"], "w": list("CCAB")}, key={"v": "A", "w": "C"})
    scored = read({"v": [1, 0, 9, 1], "z": [0, 1, 1, 0]}, missing=[9])
    forms = {"old": old, "new": new, "scored": scored}
    for reference in forms:
        assert_scores_kept(join(forms, reference=reference), forms)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 2, 2, 1], {}, "scored differently"),
        ([0, 1, 2, 2] * 40, {}, "scored differently"),
        ([0, 1, 1, 0], {"reverse": ["v"]}, "not reversed alike"),
    ],
)
def test_an_anchor_scored_differently_is_refused(values, options, message):
    old = read({"u": [0, 1, 1, 0] * 40, "v": [0, 1, 0, 1] * 40})
    with pytest.raises(bp.DataError, match=message):
        join({"old": old, "new": read({"v": values, "w": values[::-1]}, **options)})


@pytest.mark.parametrize(
    ("new", "anchors", "message"),
    [
        (form("bc"), ["a"], "fewer than two groups"),
        (form("bc"), [], "at least one"),
        (form("bc", cluster=[1, 2] * 20), None, "cluster="),
        (form("bc", group=[1, 2] * 20), None, "groups of its own"),
        (form("bc", covariates={"age": range(40)}), None, "same covariates="),
        (pd.DataFrame(), None, "read_responses"),
    ],
)
def test_forms_that_cannot_be_joined(new, anchors, message):
    with pytest.raises(bp.DataError, match=message):
        join({"old": form("ab"), "new": new}, anchors)
