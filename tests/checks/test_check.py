"""The short list, on real tests and on simulated ones with known faults."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayespsych as bp
from tests import irt_fits, reference

pytestmark = pytest.mark.filterwarnings("ignore::bayespsych.errors.MeasurementWarning")


def quick(data, model="2pl"):
    return bp.fit_irt(data, model, population="normal", seed=1, draws=200, chains=2, progress=False)


def named(checks, kind):
    return [set(items) for items in checks.flags.query("kind == @kind")["involves"]]


def test_the_dependent_items_of_pirls_are_found_and_the_list_is_short():
    checks = irt_fits.fit("pirls2011").check()
    clusters = named(checks, "dependence")
    assert {"R31G08CZ", "R31G08CA", "R31G08CB"} in clusters
    assert {"R31G13CZ", "R31G13CA", "R31G13CB", "R31G13CC"} in clusters
    assert len(checks.flags) < 10 and len(checks.flagged_items) <= 35 / 3
    mirt = pd.DataFrame(reference.expected("pirls2011")["2pl"]["q3"], checks.items.index, checks.items.index)
    np.testing.assert_allclose(checks.pairs["q3"], mirt.stack()[checks.pairs.index], atol=0.03)


def test_item_32_of_sat12_is_flat_and_its_option_3_beats_the_key():
    assert {"item32"} in named(irt_fits.fit("sat12").check(), "flat")
    key = pd.read_csv(reference.path("sat12", "key.csv"), index_col=0).iloc[:, 0].to_dict()
    checks = quick(bp.read_responses(reference.path("sat12"), id="person", key=key, wrong=[8])).check()
    assert named(checks, "distractor") == [{"item32"}]
    assert "option '3'" in repr(checks)


@pytest.mark.parametrize(("name", "model", "missing"), [("pirls2011", "2pl", 0.2), ("bfi", "graded", 0.05)])
def test_data_from_the_fitted_model_have_few_flags(name, model, missing):
    source = irt_fits.fit(name, model, "normal")
    data = bp.simulate.irt(len(source.data.people), source.bank, missing=missing, seed=1)
    checks = quick(data, model).check()
    assert checks.items["flagged"].mean() <= 0.05
    assert not set(checks.flags["kind"]) & {"dimension", "sum scores", "people"}
    assert checks.people["flagged"].mean() == pytest.approx(0.01, abs=0.007)


@pytest.fixture(scope="module")
def planted():
    data, rng = bp.simulate.irt(2000, 25, "2pl", seed=1), np.random.default_rng(2)
    theta, scores = data.theta.to_numpy(), data.scores.to_numpy().copy()
    scores[:, 1] = np.where(rng.random(2000) < 0.3, scores[:, 0], scores[:, 1])
    scores[:, 2] = rng.random(2000) < expit(1 + 0.6 * theta - 0.7 * theta**2)
    scores[:, 3] = 1 - scores[:, 3]
    scores[:, 4] = rng.random(2000) < 0.6
    # Twenty people get the easy items wrong and the hard ones right.
    scores[:20, 5:] = data.bank.b[5:] > data.bank.b[5:].median()
    return quick(bp.Responses.from_array(scores)).check()


def test_planted_faults_are_named_for_what_they_are(planted):
    assert named(planted, "dependence") == [{"item1", "item2"}]
    assert "falls in places" in next(f.reason for f in planted.flags.itertuples() if "item3" in f.involves)
    assert named(planted, "reversed") == [{"item4"}]
    assert {"item5"} in named(planted, "flat")
    assert planted.flagged_items == ["item1", "item2", "item3", "item4", "item5"]


def test_planted_aberrant_people_are_flagged(planted):
    assert planted.people["flagged"].iloc[:20].all()
    assert planted.people["flagged"].iloc[20:].mean() < 0.02


def test_two_dimensions_and_a_floor_are_flagged():
    bank = bp.ItemBank(a=1.5, b=np.linspace(-1.5, 1.5, 8), D=1)
    first, second = np.random.default_rng(1).multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 2000).T
    halves = [bp.simulate.irt(items=bank, theta=x, seed=k).scores for k, x in enumerate((first, second))]
    scores = np.hstack(halves)
    scores[:200] = 0
    assert {"dimension", "sum scores"} <= set(quick(bp.Responses.from_array(scores)).check().flags["kind"])


def test_booklets_groups_an_empty_person_and_a_constant_item():
    group = np.repeat(["young", "old"], 600)
    theta = np.random.default_rng(1).normal(1.5 * (group == "old"))
    scores = bp.simulate.irt(items=13, theta=theta, seed=1).scores.to_numpy().copy()
    scores[:600, :3], scores[600:, 9:12], scores[:, 12], scores[0] = np.nan, np.nan, 1, np.nan
    fit = quick(bp.Responses.from_array(scores, group=group))
    checks = fit.check(most_people=1000)
    assert set(checks.flagged_items) <= {"item13"}
    assert "1" not in checks.people.index and len(checks.people) == 1199
    assert ("item1", "item10") not in checks.pairs.index
    assert checks.items["s_x2"].isna().all()
    assert checks.sum_scores["observed"].sum() == 1000
    assert "a random 1,000 of the 1,199 people" in repr(checks) and "curve of 'item13'" in repr(checks)


def test_a_saved_fit_checks_alike_unless_it_has_no_people(tmp_path):
    fit = irt_fits.fit("lsat7")
    pd.testing.assert_frame_equal(bp.load(fit.save(tmp_path / "a.nc")).check().pairs, fit.check().pairs)
    with pytest.raises(bp.DataError, match="people=False"):
        bp.load(fit.save(tmp_path / "b.nc", people=False)).check()
    with pytest.raises(bp.ModelError, match="at least 100"):
        fit.check(replicates=5)
