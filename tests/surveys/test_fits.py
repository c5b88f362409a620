"""Weighted fits against R's refits on every replicate, and against the truth of a simulated survey."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayespsych as bp
from bayespsych.report import in_use
from tests import reference

ZONES = bp.Survey("weight", jk_zone="jk_zone", jk_rep="jk_rep")
CASES = {
    "gpcm_liking": ("timss2011_austria", "ASBM*", "gpcm", ZONES, "se_jackknife"),
    "2pl_mathematics": ("timss2011_austria", "M0*", "2pl", ZONES, "se_jackknife"),
    "2pl_gpcm": ("pisa2000_germany", "R*", "2pl", bp.Survey("weight", replicates="rep*", fay=0.5), "se_fay"),
}
QUICK = {"population": "normal", "seed": 1, "chains": 2, "progress": False}

pytestmark = pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")


@pytest.mark.parametrize("key", CASES)
def test_the_posterior_has_the_estimates_and_errors_of_refits(key):
    name, items, model, survey, se = CASES[key]
    data = bp.read_responses(reference.path(name), items=items, group="female", survey=survey)
    fit, expected = bp.fit_irt(data, model, **QUICK), reference.expected(name)[key]
    rows, focal = ["group_mean[1]", "group_sd[1]"], pd.DataFrame(expected["focal"])
    ours = fit.summary().loc[rows]
    assert (abs(ours["median"].to_numpy() - focal["estimate"]) < focal[se] / 3).all()
    np.testing.assert_allclose(ours["sd"], focal[se], rtol=0.15)
    assert np.median(fit.item_table()["a_sd"] / expected["items"][f"{se}_a"]) == pytest.approx(1, abs=0.15)
    np.testing.assert_allclose(fit.crosscheck().loc[rows, "classical"], focal["estimate"], atol=1e-3)
    np.testing.assert_allclose(bp.classical.marginal_ml(data, model).se[rows], focal[se], rtol=0.02)


@pytest.fixture(scope="module")
def table():
    table = bp.simulate.survey(400, 10, items=12, seed=1).rename_axis("person").reset_index()
    # A covariate of the school's own that goes with its level, as its intake's wealth does.
    return table.assign(intake=table.groupby("school")["theta"].transform("mean").round(1))


@pytest.fixture(scope="module")
def fit(table):
    return bp.fit_irt(bp.read_responses(table, items="q*", group="female", survey=ZONES), "2pl", **QUICK)


def holds(draws, truth):
    """Whether the truth is within three SDs."""
    return bool((abs(draws.median(("chain", "draw")) - truth) < 3 * draws.std(("chain", "draw"))).all())


def test_gaps_levels_and_norms_are_the_populations(fit, table):
    from scipy.stats import norm

    gap = 0.3 / table.attrs["variance"] ** 0.5
    assert holds(fit.gap("1", "0")["d"], gap)
    scale = fit.scale(mean=500, sd=100, cuts={"High": 550})
    assert holds(scale.percent_in_levels("1").sel(level="High"), 100 * norm.sf(0.5 - gap))

    reported = table.assign(
        score=scale.scores()["scale_score"].to_numpy(), total=table.filter(like="q").sum(axis=1)
    )
    score, total = (bp.read_scores(reported, name, survey=ZONES).classical for name in ("score", "total"))
    high = score.percent_above([550], "female")["estimate"].to_numpy()
    np.testing.assert_allclose(scale.subgroups().loc["female", "percent_High"], high)
    np.testing.assert_allclose(scale.subgroups().loc["female", "mean"], score.mean("female")["estimate"])
    assert scale.reported_levels("1").loc["High", "percent"] == pytest.approx(high[1])
    assert (
        scale.percent_in_levels("1").sel(level="High").std()
        > score.percent_above([550], "female")["se"].iloc[1]
    )
    norms, above = fit.norms().loc[6], total.percent_above([6, 7])
    assert norms["percentile_rank"] == pytest.approx(100 - above["estimate"].mean())
    width = norms["percentile_rank_upper"] - norms["percentile_rank_lower"]
    assert width == pytest.approx(3.92 * above["se"].mean(), rel=0.1)
    (methods,) = in_use.content(fit, norms=True).methods
    assert "survey's design" in methods and "bootstrap" not in methods


def test_plausible_values_go_with_their_design(fit):
    values = fit.plausible_values(20).assign(female=fit.data.group)
    girls, boys = (values[values["female"] == k].filter(like="pv") for k in "10")
    for call in (lambda: bp.gap(girls, boys), lambda: bp.read_scores(values, "pv*")):
        with pytest.raises(bp.DataError, match=r"survey=fit\.data\.survey"):
            call()
    scores, expected = bp.read_scores(values, "pv*", survey=fit.data.survey, seed=1), fit.gap("1", "0")["d"]
    for draws in (scores.gap("female", 1, 0)["d"], bp.gap(girls, boys, survey=fit.data.survey, seed=1)["d"]):
        assert draws.median() == pytest.approx(float(expected.median()), abs=float(expected.std()) / 2)
        assert draws.std() == pytest.approx(float(expected.std()), rel=0.2)


def test_peoples_scores_ask_for_their_design_too(fit, table):
    wle, scale = fit.scores(method="wle"), fit.scale(mean=500, sd=100, method="wle")
    for scores, name in ((wle, "theta"), (scale.scores(), "scale_score")):
        with pytest.raises(bp.DataError, match=r"survey=fit\.data\.survey"):
            bp.read_scores(scores, name)
    with pytest.warns(bp.MeasurementWarning, match="neither its weights nor its design"):
        bp.pool(fit.plausible_values(2), lambda theta: (theta.mean(), theta.sem()))
    rows = wle.assign(female=fit.data.group).iloc[::-1]
    by_sex = table.assign(x=wle["theta"].to_numpy()).groupby("female")
    (boys, girls), (v0, v1) = (
        by_sex.apply(lambda t, k=k: np.average(t["x"] ** k, weights=t["weight"])) for k in (1, 2)
    )
    gap = bp.scale.study_gap(rows, "theta", "female", survey=fit.data.survey, seed=1).gap["d"]
    assert gap.median() == pytest.approx((boys - girls) / ((v0 - boys**2 + v1 - girls**2) / 2) ** 0.5)


def test_a_covariate_leaves_the_groups_means_and_errors_as_they_were(table):
    """Here nearly all of a mean's error is that of the covariate's mean."""
    table = table.assign(half=table["school"] % 4 // 2)
    plain, regressed = (
        bp.fit_irt(
            bp.read_responses(table, items="q*", group="half", covariates=own, survey=ZONES), **QUICK
        ).trend()
        for own in ([], ["intake"])
    )
    assert regressed.median() == pytest.approx(float(plain.median()), abs=float(plain.std()) / 3)
    assert regressed.std() == pytest.approx(float(plain.std()), rel=0.1)


def test_a_link_of_two_surveys_has_a_trend_with_their_error():
    both = bp.simulate.survey(200, 10, countries=2, items=12, seed=2)
    forms = {name: bp.read_responses(own, items="q*", survey=ZONES) for name, own in both.groupby("country")}
    link = bp.fit_link(forms, anchors="all", **QUICK)
    assert holds(link.trend(), 0.1 / (both.attrs["variance"] + 0.3**2 / 4) ** 0.5)
    ml = bp.classical.marginal_ml(link.data).se["group_mean[C02]"]
    assert link.error_budget().loc["sampling", "sd"] == pytest.approx(ml, rel=0.15)
    with pytest.raises(bp.DataError, match="Only form 'C01' has a survey"):
        bp.fit_link(forms | {"C02": bp.read_responses(both, items="q*")}, anchors="all")


def test_the_checks_do_not_take_a_selective_sample_for_misfit(fit):
    checks = fit.check()
    assert checks.ok
    assert "in proportion to their weights" in repr(checks)


def test_a_saved_fit_keeps_the_design_unless_it_has_no_people(fit, tmp_path):
    assert bp.load(fit.save(tmp_path / "whole.nc")).norms().equals(fit.norms())
    bare = bp.load(path := fit.save(tmp_path / "bare.nc", people=False))
    with xr.open_dataset(path, group="bayespsych_data", engine="h5netcdf") as stored:
        assert [name for name in stored if name.startswith("survey") and stored[name].size] == []
    assert "half jackknife over 200 zones" in repr(bare)
    assert bare.marginal_reliability().equals(fit.marginal_reliability())


def test_the_groups_for_arviz_are_said_to_be_unweighted(fit):
    with pytest.warns(bp.MeasurementWarning, match="ArviZ knows no survey's weights"):
        fit.to_arviz(log_likelihood=True, draws=20)


def test_what_cannot_follow_the_design_is_refused_by_name(fit, table):
    lone = bp.read_responses(
        table.assign(private=table["school"] == 2), items="q*", group="private", survey=ZONES
    )
    calls = {
        "compare cannot": lambda: bp.compare({"one": fit, "other": fit}),
        "marginal=False cannot": lambda: bp.fit_irt(fit.data, marginal=False),
        "DIF cannot": lambda: bp.classical.mantel_haenszel(fit.data),
        "group 'TRUE', which lies in one sampling unit": lambda: bp.fit_irt(lone, **QUICK),
    }
    for words, call in calls.items():
        with pytest.raises(bp.DataError, match=words):
            call()
    model, idata = bp.models.irt(fit.data, population="normal"), fit.idata.copy()
    idata["posterior"].attrs = {}
    with pytest.raises(bp.ModelError, match="ignore the survey's design"):
        bp.IRTFit.from_draws(idata, model)
