"""Short forms, reliable change and norms."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats
from scipy.sparse import csr_array

import bayespsych as bp
from bayespsych.cli import main
from bayespsych.fits import change
from bayespsych.irt.assembly import Blueprint, score_reliability
from bayespsych.irt.change import with_change
from tests.kinds.cheap_draws import cheap_draws

pytestmark = pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")
SAMPLER = {"seed": 1, "draws": 40, "chains": 2, "progress": False}


def fitted(data, model="2pl"):
    """Scattered draws, whose point values are then the truth for simulated people."""
    with cheap_draws():
        return bp.fit_irt(data, model, **SAMPLER)


@pytest.fixture(scope="module")
def fit():
    data = bp.simulate.irt(400, 12, seed=1)
    return fitted(replace(data, background=pd.DataFrame({"sex": ["F", "M"] * 200})))


@pytest.mark.parametrize("theta", [None, [-1.0, 1.5]])
def test_a_short_form_is_the_best_of_every_subset(fit, theta):
    content = {"item1:item4": 2, "item5:item9": (1, None), ("item10", "item11"): (0, 1)}
    form = fit.short_form(5, theta=theta, content=content, exclude="item12")
    draws = fit.posterior.isel(draw=slice(20))
    nodes = xr.DataArray(
        stats.norm.ppf((np.arange(500) + 0.5) / 500) if theta is None else theta, dims="node"
    )
    p = 1 / (1 + np.exp(-draws["a"] * (nodes - draws["b"])))
    worth = (draws["a"] ** 2 * p * (1 - p)).mean(["chain", "draw", "node"]).to_numpy()
    allowed = [
        subset
        for subset in map(np.array, combinations(range(11), 5))
        if (subset < 4).sum() == 2 and ((subset >= 4) & (subset < 9)).any() and (subset > 8).sum() < 2
    ]
    assert form.items == [f"item{k + 1}" for k in max(allowed, key=lambda subset: worth[subset].sum())]
    assert form.table["chance"].sum() == pytest.approx(5) and form.table["chance"]["item12"] == 0


def test_overlapping_constraints_give_the_best_subset_too():
    rng, items = np.random.default_rng(1), list("abcdefghij")
    subsets = np.array([np.isin(items, subset) for subset in combinations(items, 4)])
    for _ in range(30):
        worth, sets = 1 + 1e-4 * rng.random(10), rng.random((3, 10)).argsort() < 4
        content = {tuple(np.array(items)[members]): (1, 2) for members in sets}
        allowed = subsets[np.isin(subsets.astype(int) @ sets.T, [1, 2]).all(axis=1)]
        assert list(Blueprint.of(items, 4, content).best(worth)) == list(allowed[(allowed @ worth).argmax()])


@pytest.mark.parametrize(("model", "items"), [("2pl", 3), ("3pl", 10), ("graded", 4)])
def test_a_forms_reliability_is_that_in_new_people(model, items):
    bank = bp.simulate.item_bank(items, model, seed=2).replace(mean=0.5, sd=1.4)
    people = bp.simulate.irt(bank=bank, theta=np.random.default_rng(1).normal(0.5, 1.4, 50_000), seed=3)
    counted = np.corrcoef(bank.score(people)["theta"], people.theta)[0, 1] ** 2
    assert score_reliability(bank, np.random.default_rng(4)) == pytest.approx(counted, abs=0.01)


def test_each_draw_of_a_forms_reliability_is_that_over_every_pattern(fit):
    bank, theta = fit.bank.select(fit.bank.items[:4]), np.linspace(-7, 7, 141)
    right = bank.expected_score(theta).to_numpy()[:, :, None]
    patterns = np.array(list(product([False, True], repeat=4)))[..., None]
    joint = np.where(patterns, right, 1 - right).prod(axis=-2) * stats.norm.pdf(theta) / 10
    chance, first = joint.sum(axis=-1), joint @ theta
    eap = (first / chance).mean(axis=(0, 1))
    exact = (first @ eap) ** 2 / (chance @ eap**2 - (chance @ eap) ** 2)
    assert_allclose(score_reliability(bank, np.random.default_rng(1)), exact, atol=0.003)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 13}, "cannot come from 12"),
        ({"n": 3, "content": {"item1:item6": 4}}, "No form of 3"),
        ({"n": 3, "include": "item1", "exclude": "item1"}, "No form of 3"),
        ({"n": 3, "content": {"item1": 0.5}}, "Give a count"),
        ({"n": 3, "theta": "cuts"}, "reporting scale with cuts"),
    ],
)
def test_a_form_that_cannot_be_made_is_refused(fit, options, message):
    with pytest.raises(bp.ModelError, match=message):
        fit.short_form(**options)


def test_change_has_the_closed_form_of_normal_errors():
    z, scores, errors = np.arange(-9, 9.01, 0.05), np.array([0.5, 2.0]), np.array([0.3, 0.6])
    logs = stats.norm.logpdf(z, scores[:, None], errors[:, None])[None]
    table = change.paired(pd.Series([0.5]), pd.Series([2.0]))
    found = with_change(table, logs, [csr_array([[1, 0]]), csr_array([[0, 1]])], z, 10.0, 0.9).iloc[0]
    design = np.array([[1, -0.5], [1, 0.5]]) / errors[:, None]
    covariance = np.linalg.inv(design.T @ design + np.diag([1 / 9, 1 / 2]))
    exact = stats.norm(10 * (covariance @ design.T @ (scores / errors))[1], 10 * covariance[1, 1] ** 0.5)
    assert_allclose(
        found[["change", "lower", "upper"]].astype(float), exact.ppf([0.5, 0.05, 0.95]), atol=0.02
    )
    assert found["p_rose"] == pytest.approx(exact.sf(0), abs=1e-3) and found["verdict"] == "rose"


@pytest.mark.parametrize(("mean", "sd", "items"), [(0, 1, 12), (2, 0.3, 12), (2, 0.3, 3)])
def test_at_most_six_percent_of_the_unchanged_are_called_changed(fit, mean, sd, items):
    """Also far from the mean and with a shorter second sitting, where shrinkage could pass for a change."""
    theta = np.random.default_rng(1).normal(mean, sd, 2000)
    before, after = (bp.simulate.irt(bank=fit.bank.point(), theta=theta, seed=seed) for seed in (2, 3))
    verdict = fit.reliable_change(before, after.select(items=after.items[:items]))["verdict"]
    assert (verdict != "no clear change").mean() <= 0.06


def test_people_are_matched_by_id(fit):
    before = bp.Responses.from_array([[0] * 12, [1] * 12, [1] * 12], people=list("abc"))
    after = bp.Responses.from_array([[0] * 12, [1] * 12, [1] * 12], people=list("bad"))
    table = fit.scale(mean=500, sd=50).fit.reliable_change(before, after)
    assert list(table["verdict"][:2]) == ["rose", "fell"]
    assert list(table["reason"]) == ["", "", "no responses after", "no responses before"]
    assert_allclose(table["scale_change"], 50 * table["change"])
    with pytest.raises(bp.DataError, match="No ID is in both"):
        fit.reliable_change(before, fit.data)
    with pytest.raises(bp.DataError, match="row numbers"):
        fit.reliable_change(fit.data, fit.data.select(people=slice(5)))


def test_norms_are_mid_ranks_with_the_intervals_of_a_proportion(fit):
    totals, table = fit.data.scores.sum("item").to_numpy()[::2], fit.norms("sex").loc["sex", "F"]
    assert_allclose(table["percentile_rank"], stats.percentileofscore(totals, table.index, "mean"))
    error = 100 * np.array([np.std((np.sign(x - totals) + 1) / 2) for x in table.index]) / np.sqrt(200)
    width = table["percentile_rank_upper"] - table["percentile_rank_lower"]
    assert_allclose(width[3:10], 2 * 1.96 * error[3:10], rtol=0.1)
    assert (width > 0).all() and (table["people"] == 200).all()


def test_blanks_do_not_lower_the_norms_and_booklets_rank_true_scores():
    data = bp.simulate.irt(1500, 12, seed=1)
    answers = data.scores.to_numpy()
    gaps = fitted(
        bp.Responses.from_array(
            np.where(np.random.default_rng(1).random(answers.shape) < 0.2, np.nan, answers)
        )
    )
    whole = stats.percentileofscore(answers.sum(axis=1), range(13), "mean")
    assert_allclose(gaps.norms()["percentile_rank"], whole, atol=2)
    booklets = np.where(np.arange(12) // 4 == np.arange(1500)[:, None] % 3, np.nan, answers)
    table = fitted(bp.Responses.from_array(booklets)).norms()
    assert_allclose(table["percentile_rank"], 100 * stats.norm.cdf(table.index), atol=4)


@pytest.mark.parametrize("items", [None, "item*"])
def test_norms_in_booklets_keep_the_difference_between_levels_that_the_model_lacks(items):
    """Plain plausible values would keep half of it, on these four items a person."""
    rng, sex = np.random.default_rng(1), np.repeat(["F", "M"], 3000)
    theta = rng.normal(np.where(sex == "F", 0.5, -0.5), 0.75**0.5)
    data = bp.simulate.irt(bank=bp.ItemBank(a=1.2, b=np.linspace(-1, 1, 8), D=1), theta=theta, seed=2)
    answers = data.scores.to_numpy()
    booklets = np.where((np.arange(8) - np.arange(6000)[:, None]) % 8 < 4, answers, np.nan)
    data = replace(bp.Responses.from_array(booklets), background=pd.DataFrame({"sex": sex}))
    table = bp.fit_irt(data, "1pl", population="normal", **SAMPLER).norms("sex", items=items)
    assert table.index.is_unique and ("", "Everyone") in table.index.droplevel(-1)
    for level in "FM":
        own, true = table.loc["sex", level], (answers.sum(axis=1) if items else theta)[sex == level]
        assert_allclose(own["percentile_rank"], stats.percentileofscore(true, own.index, "mean"), atol=3.5)


def test_a_recipe_writes_each_table_plot_and_section(fit, tmp_path):
    answers = fit.data.scores.to_pandas()
    answers.assign(sex=fit.data.background["sex"]).to_csv(tmp_path / "first.csv")
    answers.iloc[::-1, :8].assign(item1=1).to_csv(tmp_path / "second.csv")
    (tmp_path / "recipe.toml").write_text(
        'seed = 1\ndraws = 20\nchains = 2\n[data]\nfile = "first.csv"\nbackground = "sex"\n[irt]\nchecks = false\n'
        'norms_by = "sex"\nreliable_change = "second.csv"\nshort_form = 4\n'
        'short_form_content = { "item1,item2" = 2, "item3:item12" = [1, 3] }\n'
    )
    out = tmp_path / "out"
    with cheap_draws():
        assert main(["run", str(tmp_path / "recipe.toml"), "--out", str(out)]) in (0, 3)
    assert list(pd.read_csv(out / "irt-short_form.csv")["chosen"][:2]) == [True, True]
    assert pd.read_csv(out / "irt-change.csv")["change"].count() == 400
    assert set(pd.read_csv(out / "irt-norms.csv")["group"]) == {"Everyone", "F", "M"}
    assert all((out / f"irt-{name}.png").exists() for name in ("short_form", "change", "norms"))
    page = (out / "report.html").read_text()
    assert all(title in page for title in ("A short form", "Reliable change", "Percentile ranks"))
