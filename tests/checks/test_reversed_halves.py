"""The checks call an item reversed when the data's own concerns do."""

import pytest

import bayespsych as bp
from tests.kinds.cheap_draws import cheap_draws


@pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")
@pytest.mark.parametrize(("turned", "named"), [(3, 3), (4, 8)])
def test_many_reversed_items_neither_hide_each_other_nor_accuse_the_rest(turned, named):
    scores = bp.simulate.questionnaire(1000, [0.7] * 8, thresholds=[0], seed=1).score_array()
    scores[:, :turned] = 1 - scores[:, :turned]
    data = bp.Responses.from_array(scores)
    # The flag reads the responses alone.
    with cheap_draws():
        flags = bp.fit_irt(data, "rasch", seed=1, draws=50, chains=2, progress=False).check().flags
    assert [item for (item,) in flags.query("kind == 'reversed'")["involves"]] == list(data.items[:named])
