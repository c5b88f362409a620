"""Norms and reliable change from a reliability fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayespsych as bp
from bayespsych.cli import main
from tests.kinds.cheap_draws import cheap_draws

pytestmark = pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")
# Symptoms that most people lack, so that error is small at the floor and large in the middle.
BANK = bp.ItemBank(a=1.8, b=[[0.5, 1.3, 2.1]] * 9, D=1, model="graded")


def fitted(data):
    """The SEM is alpha's, which rests on the answers and not on the draws."""
    with cheap_draws():
        return bp.fit_ctt(data, seed=1, draws=100, chains=2, progress=False)


@pytest.fixture(scope="module")
def fit():
    return fitted(bp.simulate.irt(2000, bank=BANK, seed=1))


@pytest.mark.parametrize(("mean", "sd", "missing"), [(0, 1, 0), (1.3, 0.2, 0), (1.3, 0.2, 0.2)])
def test_at_most_six_percent_of_the_unchanged_are_called_changed(fit, mean, sd, missing):
    theta = np.random.default_rng(1).normal(mean, sd, 10_000)
    sittings = (bp.simulate.irt(bank=BANK, theta=theta, missing=missing, seed=seed) for seed in (2, 3))
    assert fit.reliable_change(*sittings)["verdict"].isin(["rose", "fell"]).mean() <= 0.06


def test_on_a_scale_with_no_ends_change_has_the_textbook_error():
    data = bp.simulate.questionnaire(3000, [0.7] * 6, seed=1)
    before = data.select(people=slice(2))
    after = bp.Responses.from_array(before.scores + np.array([[1.5], [-0.5]]), data.items)
    table = fitted(data).reliable_change(before, after)
    true, noise = (6 * 0.7) ** 2, 2 * 6 * (1 - 0.7**2)
    weight = 2 * true / (2 * true + noise)
    assert_allclose(table["change"], weight * np.array([9, -3]), rtol=0.02)
    assert_allclose(table["sd"], np.sqrt(weight * noise), rtol=0.03)
    assert list(table["verdict"]) == ["rose", "no clear change"]


def test_a_code_among_later_answers_is_refused(fit):
    with pytest.raises(bp.DataError, match="scores 9 on item 'item1'"):
        fit.reliable_change(*(bp.Responses.from_array([[first] + [0] * 8]) for first in (0, 9)))


def test_the_command_writes_mid_ranks_and_change_under_the_first_sittings_reversals(fit, tmp_path):
    answers = fit.data.scores.to_pandas().head(300)
    answers.assign(item1=3 - answers["item1"]).to_csv(file := tmp_path / "answers.csv")
    words = ["ctt", file, "--reverse", "item1", "--norms", "--reliable-change", file, "--draws", 20]
    with cheap_draws():
        assert main([*map(str, words), "--out", str(tmp_path / "out")]) in (0, 3)
    norms, change = (pd.read_csv(tmp_path / "out" / f"{name}.csv") for name in ("norms", "change"))
    assert list(norms["total"]) == list(range(28))
    assert_allclose(norms["percentile_rank"], stats.percentileofscore(answers.sum(axis=1), range(28), "mean"))
    assert_allclose(change["after"], answers.sum(axis=1))
    assert_allclose(change["p_rose"], 0.5)
    assert "Percentile ranks" in (tmp_path / "out" / "report.html").read_text()
