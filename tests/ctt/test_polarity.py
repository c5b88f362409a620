import numpy as np
import pandas as pd
import pytest

import bayespsych as bp
from bayespsych.data.polarity import polarity
from tests import cases

HALVES = pd.read_csv(cases.path("half_reversed.csv"))
BOTH = r"\('q1', 'q3', 'q6'\) and \('q2', 'q4', 'q5'\)"


def booklets(seed, overlap=0):
    x = bp.simulate.questionnaire(400, [0.6] * 10, seed=seed).score_array()
    x[overlap:200, 4:] = x[200:, :4] = np.nan
    return x


@pytest.mark.parametrize("first", HALVES)
def test_two_equal_sets_are_both_named_in_any_order(first):
    data = bp.read_responses(HALVES[[first, *HALVES.columns.drop(first)]])
    with pytest.warns(bp.MeasurementWarning, match=BOTH):
        bp.classical.alpha(data)


def test_reversing_either_set_settles_it():
    for side in (["q1", "q3", "q6"], ["q2", "q4", "q5"]):
        assert polarity(bp.read_responses(HALVES, reverse=side)).sentences() == []


@pytest.mark.parametrize("overlap", [0, 2, 12])
def test_booklets_that_share_no_item_are_not_called_reversed(overlap):
    for seed in range(20):
        assert polarity(bp.Responses.from_array(booklets(seed, overlap))).sentences() == []


def test_a_reversed_item_is_found_in_each_booklet():
    x = booklets(1) * np.where(np.isin(range(10), [1, 7]), -1, 1)
    assert polarity(bp.Responses.from_array(x)) == (["item2", "item8"], [])
