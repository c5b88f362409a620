import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import norm

import bayespsych as bp
from bayespsych.cli import main
from bayespsych.irt.report import scale as scale_report
from bayespsych.report import write_report

CUTS = {"$Basic$": 215, "<script>": 280}
GROUP = np.repeat(["a", "b"], 1000)


@pytest.fixture(scope="module")
def data():
    z = norm.ppf((np.arange(1000) + 0.5) / 1000)
    return bp.simulate.irt(items=10, theta=np.r_[z, z + 0.8], group=GROUP, seed=1)


@pytest.fixture(scope="module")
def fit(data):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bp.MeasurementWarning)
        # With half the draws, the largest of 78 R-hats passes 1.01 by chance, and a command then exits with 3.
        return bp.fit_irt(data, "2pl", seed=1, progress=False)


@pytest.fixture(scope="module")
def scale(fit):
    return fit.scale(mean=250, sd=50, cuts=CUTS, round_to=1, lowest=100, highest=400)


def test_the_population_model_and_plausible_values_find_a_gap_that_eaps_shrink(fit):
    values, eaps = fit.plausible_values(20), fit.scores()["theta"].to_numpy()
    for draws in (fit.gap("b", "a"), bp.gap(values[GROUP == "b"], values[GROUP == "a"], draws=400, seed=1)):
        table = bp.summarize(draws)
        assert (abs(table["median"] - [0.8, norm.cdf(0.8 / np.sqrt(2)), 0.8]) < 2 * table["sd"]).all()
    assert bp.classical.gap(eaps[GROUP == "b"], eaps[GROUP == "a"])["d"] < table.loc["d", "lower"]
    np.testing.assert_allclose(fit.pliability("b", "a").draws.sel(c=0), fit.gap("b", "a")["d"])
    np.testing.assert_allclose(fit.percent_above("b", "a", [1.0])["percent_b"], 100 * norm.sf(1))

    values.attrs["conditioned_on"] = []
    with pytest.raises(bp.DataError, match="no groups or covariates"):
        bp.gap(values[:500], values[500:])


def test_the_percent_in_each_level_is_that_of_the_true_scores(data, scale):
    true = np.digitize(250 + 50 * data.theta, list(CUTS.values()))
    for group, who in ((None, slice(None)), ("b", GROUP == "b")):
        table = bp.summarize(scale.percent_in_levels(group))
        counted = 100 * np.bincount(true[who]) / len(true[who])
        assert (abs(table["median"] - counted) < 3 * table["sd"]).all()
        assert table["sd"].between(0.3, 3).all()


def test_few_sets_of_plausible_values_give_the_percents_of_many(scale, monkeypatch):
    many = bp.summarize(scale.percent_in_levels())
    monkeypatch.setattr("bayespsych.irt.fit.reporting_scale.PLAUSIBLE_CELLS", 100 * len(GROUP))
    few = bp.summarize(scale.fit.scale().percent_in_levels())
    np.testing.assert_allclose(few["sd"], many["sd"], rtol=0.25)
    assert (abs(few["median"] - many["median"]) < 0.4 * many["sd"]).all()


def test_accuracy_is_that_of_the_reported_levels_in_the_sample(data, scale):
    table = scale.scores()
    right = table["level"].cat.codes == np.digitize(250 + 50 * data.theta, list(CUTS.values()))
    accuracy = scale.classification()["accuracy"]
    assert abs(accuracy.median() - right.mean()) < 3 * np.hypot(right.sem(), accuracy.std())
    np.testing.assert_allclose(table.filter(like="p_").sum(axis=1), 1)
    np.testing.assert_array_equal(table["scale_score"], (250 + 50 * scale.fit.scores()["theta"]).round())


@pytest.mark.parametrize("people", [True, False])
def test_a_saved_scale_is_applied_by_the_score_command(data, fit, scale, tmp_path, people):
    scale.save(tmp_path / "fit.nc", people=people)
    assert "scale" not in fit.provenance
    assert bp.load(tmp_path / "fit.nc").scale().rule == scale.rule
    data.scores.to_pandas()[::100].to_csv(tmp_path / "new.csv")
    assert (
        main(["score", str(tmp_path / "fit.nc"), str(tmp_path / "new.csv"), "--out", str(tmp_path / "out")])
        == 0
    )
    written = pd.read_csv(tmp_path / "out" / "scores.csv")
    expected = scale.scores(data.select(people=slice(None, None, 100)))
    for column in ("scale_score", "level"):
        assert list(written[column]) == list(expected[column])
    np.testing.assert_allclose(written["p_<script>"], expected["p_<script>"])

    written.assign(half=["x", "y"] * 10).to_csv(tmp_path / "eaps.csv", index=False)
    assert main(["gap", str(tmp_path / "eaps.csv"), "--score", "scale_score", "--group", "half"]) == 2


def test_the_report_holds_the_scale_and_the_gap_with_users_labels_as_text(fit, scale, tmp_path):
    content = scale_report.content(scale) + scale_report.population_content(fit)
    page = write_report(content, tmp_path / "scale.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert f"b minus a: The gap (d) is {float(fit.gap('b', 'a')['d'].median()):.2f}" in page
    assert f"{100 * float(scale.classification()['accuracy'].median()):.1f}%" in page


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.scale(), "no reporting scale"),
        (lambda fit: fit.scale(mean=250, sd=50, cuts={"Pass": 0.5}), "not on theta's"),
        (lambda fit: fit.scale(mean=250, sd=50).classification(), "no levels"),
        (lambda fit: fit.gap("a", "c"), "Choose from 'a', 'b'"),
        (lambda fit: fit.gap("a", "a"), "named twice"),
    ],
)
def test_mistakes_are_refused(fit, call, message):
    with pytest.raises(bp.ModelError, match=message):
        call(fit)


def test_the_gap_command_takes_a_saved_fit(fit, tmp_path, capsys):
    assert main(["gap", str(fit.save(tmp_path / "fit.nc")), "--groups", "b", "a"]) == 0
    assert fit.pliability("b", "a").sentence in capsys.readouterr().out


def test_many_groups_share_one_table_of_gaps(fit):
    posterior = fit.posterior.reindex(
        group=["a", "b", "wide"], fill_value={"group_mean": 0.05, "group_sd": 1.5}
    )
    content = scale_report.population_content(
        replace(fit, idata=xr.DataTree.from_dict({"posterior": posterior}))
    )
    table = content.sections[0].blocks[0].frame
    assert table.loc["wide", "median"] == pytest.approx(0.05 / np.sqrt((1 + 1.5**2) / 2))
    assert table["keeps_its_sign"].to_dict() == {"b": True, "wide": False}
    assert "reverses the gap of wide" in content.attention[0]
