"""The mending of the replicates' variance, without sampling."""

import numpy as np
import pytest

import bayespsych as bp
from bayespsych.data.weighting import self_weighting
from bayespsych.engine.design import mended


def test_a_singular_variance_gets_full_rank_and_keeps_the_headline():
    rng = np.random.default_rng(1)
    headline = rng.normal(size=(2, 300))
    # A design effect of 1.5, and a far larger one along the headline.
    moves = (1.5**0.5 * rng.normal(size=(80, 300)) + rng.normal(size=(80, 2)) @ headline / 5) / 80**0.5
    variance, effect = mended(moves, np.eye(300), headline, 80)
    student = (1.990063 / 1.959964) ** 2
    np.testing.assert_allclose(
        headline @ variance @ headline.T, student * headline @ moves.T @ moves @ headline.T, 1e-5
    )
    assert effect == pytest.approx(1.5, rel=0.03)
    assert np.linalg.eigvalsh(variance).min() > 0.2


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"psu": "school", "strata": "jk_zone"},
        {"jk_zone": "jk_zone", "jk_rep": "jk_rep"},
        {"replicates": "rep*", "fay": 0.5},
    ],
)
def test_shifts_of_the_weights_have_a_totals_variance(design):
    table = bp.simulate.survey(40, 10, countries=2, replicates=True, seed=1)
    survey = bp.read_responses(
        table, items="q*", survey=bp.Survey("weight", within="country", **design)
    ).survey
    values = table[["theta"]].to_numpy()
    found = sum(((table["weight"] * shift) @ values) ** 2 for shift in survey.shifts(1000))
    np.testing.assert_allclose(found, survey.factors @ survey.changes(values) ** 2)


def test_a_self_weighting_subsample_is_like_the_population():
    table = bp.simulate.survey(2000, 10, seed=1)
    data = bp.read_responses(table, items="q*", background="theta", survey=bp.Survey("weight"))
    theta = self_weighting(data).background["theta"]
    assert table["theta"].mean() < -0.15
    assert (theta.mean(), theta.var()) == pytest.approx((0, table.attrs["variance"] + 0.3**2 / 4), abs=0.05)
