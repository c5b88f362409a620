"""What traits= and structure= may say."""

import numpy as np
import pytest

import bayespsych as bp
from bayespsych.data.traits import Traits

DATA = bp.Responses.from_array(np.eye(5), items=["a1", "b1", "a2", "b2", "c"])


def test_an_unlisted_item_is_left_out_aloud_or_measures_the_general_trait():
    traits = Traits.of(DATA, {"B": "b*", "A": ["a1", "a2"]}, "correlated")
    assert traits.position(DATA.items).tolist() == [1, 0, 1, 0, -1]
    with pytest.warns(bp.MeasurementWarning, match="none of the traits: 'c'"):
        assert traits.select(DATA).items == DATA.items[:4]
    assert Traits.of(DATA, {"A": "a*"}, "bifactor").select(DATA) is DATA


@pytest.mark.parametrize(
    ("traits", "structure", "message"),
    [
        (None, "bifactor", "needs to know"),
        (["a*", "b*"], "correlated", "must map"),
        ({"A": "a*", "B": "b*"}, "bifator", "Did you mean 'bifactor'"),
        ({"A": "a*", "B": "*1"}, "correlated", "'a1' cannot belong to two"),
        ({"A": "a*", "C": "c"}, "testlet", "'C' has fewer"),
        ({"A": "a*", "D": "d*"}, "correlated", "No item of the trait 'D' matches"),
        ({"A": "a*"}, "correlated", "only one trait"),
        ({"A": "*"}, "bifactor", "only one trait"),
        ({"general": "a*"}, "bifactor", "name of its own"),
    ],
)
def test_what_cannot_be_meant_is_refused(traits, structure, message):
    with pytest.raises((bp.ModelError, bp.DataError), match=message):
        Traits.of(DATA, traits, structure)
