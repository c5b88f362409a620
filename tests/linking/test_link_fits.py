import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayespsych as bp
from bayespsych.cli import main
from bayespsych.linking.budget import error_budget
from tests import cases, irt_fits, reference

# Short chains leave R-hat noisy. The default length is checked through the command.
pytestmark = pytest.mark.filterwarnings("ignore:(?s).*(DIAGNOSTICS FAIL|fails its diagnostics)")
QUICK = {"seed": 1, "draws": 400, "progress": False}
# A ratio of two posterior variances needs this many draws to be within about 4%.
LONG = QUICK | {"draws": 2000}


@pytest.fixture(scope="module")
def simulated():
    return bp.simulate.linked_forms(1500, anchors=10, unique=3, outlier=0.8, seed=1)


@pytest.fixture(scope="module")
def fit(simulated):
    return bp.fit_link(simulated.forms, "2pl", **LONG)


@pytest.fixture(scope="module")
def exact(simulated):
    return bp.fit_link(simulated.forms, "2pl", drift=False, **LONG)


def assert_within_one_se(fit, expected):
    groups = pd.DataFrame(expected["groups"]).set_index("group").iloc[1:]
    for name in ("mean", "sd"):
        found = bp.summarize(fit.posterior[f"group_{name}"])["median"][groups.index]
        assert ((found - groups[name]).abs() < groups[f"se_{name}"]).all()


def test_exact_anchors_match_mirt_on_kolen_and_brennans_forms():
    forms = {
        name: bp.read_responses(reference.path("kolen_brennan", f"form_{name.lower()}.csv"), id="person")
        for name in "XY"
    }
    fit = bp.fit_link(
        forms, "2pl", reference="Y", same_people=False, drift=False, population="normal", **QUICK
    )
    assert_within_one_se(fit, reference.expected("kolen_brennan")["concurrent_2pl"])
    assert fit.crosscheck()["agrees"].all()


def test_two_countries_match_mirt():
    fit = irt_fits.fit("timss2011_mixed by country", "2pl", "normal")
    assert_within_one_se(fit, reference.expected("timss2011_mixed")["2pl_gpcm_by_country"])


def test_the_shifted_anchor_is_named_and_barely_moves_the_trend(fit, exact):
    assert fit.diagnostics().divergences == 0
    trend = fit.summary().loc["trend[2013]"]
    assert trend["median"] == pytest.approx(0.3, abs=3 * trend["sd"])
    assert fit.anchors().query("flagged").index.tolist() == ["anchor01"]
    for table in (fit.anchors(), exact.anchors()):
        assert table.loc[table["flagged"], "median"].abs().idxmax() == "anchor01"
        assert table.loc["anchor01", "median"] == pytest.approx(0.8, abs=3 * table.loc["anchor01", "sd"])
    assert "anchor01 in 2013" in repr(fit)
    # What an anchor borrows from the other year is data, not prior.
    assert "much of the work" not in repr(fit)
    assert abs(fit.anchors().loc["anchor01", "influence"]) < 0.02


@pytest.mark.parametrize("drift", [True, False])
def test_the_trend_without_an_anchor_is_that_of_a_refit(fit, exact, simulated, drift):
    table = (fit if drift else exact).anchors()
    item = table["influence"].abs().idxmax()
    refit = bp.fit_link(simulated.forms, "2pl", anchors=list(table.index.drop(item)), drift=drift, **LONG)
    trend = refit.summary().loc["trend[2013]"]
    # One step from the fit falls about 0.1 SD short of a refit, so there is little room for Monte Carlo error.
    assert table.loc[item, "trend_without"] == pytest.approx(trend["median"], abs=0.15 * trend["sd"])
    assert abs(table.loc[item, "influence"]) > 0.15 * trend["sd"]


def test_the_error_budget_finds_parts_of_known_size():
    parts = {"students": 1 / 400 + 1 / 200, "schools": 0.02, "calibration": 0.004, "anchors": 0.01}
    rng = np.random.default_rng(1)
    errors = {
        name: xr.DataArray(rng.normal(0, part**0.5, (4, 20_000)), dims=("chain", "draw"))
        for name, part in parts.items()
    }
    spreads = {"group_sd": [1.25**0.5] * 2, "residual_sd": [1, 1], "icc": [0.2, 0.2]}
    population = xr.Dataset({name: ("group", x) for name, x in spreads.items()}, {"group": ["a", "b"]})
    drift, schools = [3 * errors["anchors"]], [errors["schools"]]
    found = error_budget(sum(errors.values()), population, {"a": 400, "b": 200}, drift, schools, None)
    assert found["variance"].to_dict() == pytest.approx(parts, rel=0.05)


def test_the_error_budget_leaves_the_variance_of_exact_anchors(fit, exact):
    budget = fit.error_budget()["variance"]
    assert budget["students"] == pytest.approx(2 / 1500, rel=0.1)
    assert budget.drop("anchors").sum() == pytest.approx(float(exact.trend().var()), rel=0.15)
    assert exact.error_budget().loc["anchors", "variance"] == 0


def test_a_groups_own_versions_serve_conditional_scores_and_plausible_values(fit):
    new = (fit.data.group == "2013").to_numpy()
    trend = float(fit.trend().mean())
    assert fit.scores(conditional=True)["theta"][new].mean() == pytest.approx(trend, abs=0.005)
    assert fit.plausible_values(n=40)[new].to_numpy().mean() == pytest.approx(trend, abs=0.02)
    old, new = (fit.bank_for(year).select("anchor01") for year in ("2012", "2013"))
    drift, steeper, pivot = (
        fit.posterior[name].values[..., :1] for name in ("drift", "slope_drift", "pivot")
    )
    assert new.a.values == pytest.approx(old.a.values * np.exp(steeper))
    assert new.b.values == pytest.approx(pivot + (old.b.values + drift - pivot) / np.exp(steeper))


def test_the_effects_of_dif_on_the_gap_add_up_to_the_bias_of_ignoring_it(fit, exact):
    bias = float(exact.trend().median() - fit.trend().median())
    table = fit.dif()
    assert table["gap_effect"].sum() == pytest.approx(bias, abs=0.015)
    assert table.index[0] == "anchor01"
    assert table.loc["anchor01", ["score_effect_upper", "gap_effect_upper", "mh_delta"]].max() < 0


def test_dif_ranks_the_items_of_verbal_aggression_as_mantel_haenszel_does():
    expected = pd.DataFrame(reference.expected("verbal_aggression")["mantel_haenszel"]).set_index("item")
    data = bp.read_responses(
        reference.path("verbal_aggression"), id="person", items=list(expected.index), group="gender"
    )
    table = bp.fit_irt(data.cut(1), "2pl", population="normal", **QUICK).dif()
    assert set(table.index[:4]) == set(expected["chi2"].nlargest(4).index)
    assert table["mh_chi2"][expected.index].values == pytest.approx(expected["chi2"].values, abs=1e-6)
    assert "centre on zero" in repr(table)


def test_dif_in_three_groups():
    data = bp.read_responses(cases.path("three_groups.csv"), group="region")
    table = bp.fit_irt(data, "2pl", **QUICK).dif()
    first = table.iloc[0]
    assert (len(table), first.name, first["group"], first["flagged"]) == (16, "q3", "south", True)
    assert first["shift"] == pytest.approx(1, abs=3 * first["shift_sd"])
    assert first["score_effect_upper"] < 0


def test_shrinkage_hides_no_item():
    data = bp.read_responses(
        cases.path("y2025.csv"), id="person", items=["A*", "X*"], key=cases.path("key2025.csv"), group="sex"
    )
    fit = bp.fit_irt(data, "2pl", **QUICK)
    table = fit.dif()
    assert table.query("flagged").index.tolist() == ["X03"]
    # Mantel-Haenszel is not shrunk either.
    logits = table["unshrunk"] * fit.item_table()["a"]
    assert logits["X03"] == pytest.approx(table.loc["X03", "mh_delta"] / -2.35, abs=0.06)


def test_an_anchors_interval_holds_that_of_its_own_responses(fit, exact):
    table, own = fit.anchors(), exact.anchors()
    # Exact anchors' intervals are not shrunk. Their widths differ a little, with the two fits' slopes.
    assert (table["upper"] - table["lower"] > 0.9 * (own["upper"] - own["lower"])).all()
    assert table["unshrunk"].between(table["lower"], table["upper"]).all()


def test_unshrunk_drift_is_the_shift_that_exact_anchors_show(fit, exact):
    table = exact.anchors()
    assert (abs(fit.anchors()["unshrunk"] - table["median"]) < table["sd"]).all()


def test_a_chain_of_forms():
    means = {"A": 0.0, "B": 0.4, "C": 0.9}
    forms = bp.simulate.linked_forms(
        600, means=means, anchors=6, unique=2, chain=True, drift=0.1, seed=1
    ).forms
    fit = bp.fit_link(forms, "2pl", **QUICK)
    methods = fit.compare_methods()
    assert ((methods["median"] - methods["group"].map(means)).abs() < 3 * methods["sd"]).all()
    anchors = fit.error_budget()["variance"].xs("anchors", level="source")
    assert anchors["C"] > anchors["B"] > 0
    assert set(zip(fit.anchors()["group"], fit.anchors()["against"], strict=True)) == {("B", "A"), ("C", "B")}
    assert float(fit.trend("B").sel(group="A").median()) == pytest.approx(-methods["median"].iloc[0])


def test_new_data_go_onto_a_stored_bank(simulated, fit):
    bank = fit.bank_for("2012")
    onto = bp.fit_link(simulated.forms["2013"], "2pl", bank=bank, **QUICK)
    trend, joint = onto.summary().loc["trend[new]"], fit.summary().loc["trend[2013]"]
    assert trend["median"] == pytest.approx(joint["median"], abs=0.5 * joint["sd"])
    # With the error of the bank's own sample, the interval is about that of a concurrent calibration.
    assert trend["sd"] == pytest.approx(joint["sd"], rel=0.2)
    assert onto.anchors()["median"].idxmax() == "anchor01"
    assert onto.crosscheck().index.tolist() == ["group_mean[new]", "group_sd[new]"]
    with pytest.raises(bp.ModelError, match=r"points=, such as \{0: 250, 1: 300\}"):
        onto.scale(mean=500, sd=50)


def test_a_saved_link_gives_the_same_results(fit, tmp_path):
    pd.testing.assert_frame_equal(bp.load(fit.save(tmp_path / "a.nc")).anchors(), fit.anchors())
    anonymous = bp.load(fit.save(tmp_path / "b.nc", people=False))
    assert repr(anonymous) == repr(fit)
    pd.testing.assert_frame_equal(anonymous.error_budget(), fit.error_budget())


def test_the_link_command(tmp_path, capsys):
    forms = bp.simulate.linked_forms(300, anchors=5, unique=1, seed=1).forms
    files = [str(tmp_path / name) for name in ("old.csv", "new.csv")]
    for form, file in zip(forms.values(), files, strict=True):
        form.scores.to_pandas().set_axis([f"q{k + 1}" for k in range(6)], axis=1).to_csv(file)
    command = ["link", *files, "--id", "person", "--out", str(tmp_path / "out"), "--seed", "1"]
    assert main(command) == 2
    assert "--anchors" in capsys.readouterr().err
    assert main([*command, "--anchors", "q1:q5", "--names", "<b>$1", "=2$", "--dif"]) == 0
    fit = bp.load(tmp_path / "out" / "fit.nc")
    assert fit.layout.items[5:] == ("q6 (<b>$1)", "q6 (=2$)")
    trend = pd.read_csv(tmp_path / "out" / "trend.csv")
    assert trend["median"].tolist() == pytest.approx([np.median(fit.trend())])
    page = (tmp_path / "out" / "report.html").read_text()
    assert "&lt;b&gt;$1" in page
    assert "<b>$1" not in page
    assert "cannot be told from a true change" in page
