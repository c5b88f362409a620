import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayespsych as bp
from bayespsych.cli import main
from tests import reference

LOADINGS = np.array([0.85, 0.75, 0.6, 0.5, 0.4])
NAME = "=<script>$x$/é"


def fit_ctt(data, *args, **options):
    return bp.fit_ctt(data, *args, seed=1, progress=False, **options)


def holds(draws, truth):
    """Whether the truth lies within four posterior SDs, which chance alone almost never breaks."""
    table = bp.summarize(draws)
    return bool((abs(table["median"] - truth) < 4 * table["sd"]).all())


@pytest.fixture(scope="module")
def truth():
    return np.random.default_rng(1).standard_normal(800)


@pytest.fixture(scope="module")
def data(truth):
    rng = np.random.default_rng(2)
    x = 10 + np.outer(truth, LOADINGS) + np.sqrt(1 - LOADINGS**2) * rng.standard_normal((800, 5))
    x[rng.random(x.shape) < 0.1] = x[-1] = np.nan
    items = [NAME, "q2", "q3", "q4", "q5"]
    return bp.Responses.from_array(
        x, items, group=["lone", *np.where(abs(truth[1:]) < 0.7, "narrow", "wide")]
    )


@pytest.fixture(scope="module")
def fit(data):
    with pytest.warns(bp.MeasurementWarning, match="1 of 800 people answered no item"):
        return fit_ctt(data)


@pytest.mark.parametrize("scale", "ACENO")
def test_bfi_scales_agree_with_psych(bfi, scale):
    fit, expected = fit_ctt(bfi(scale)), reference.expected("bfi")["ctt"][scale]
    median = fit.summary()["median"]
    assert fit.diagnostics().ok and bool(fit.misfit) != fit.check().ok
    assert median["alpha"] == pytest.approx(expected["listwise"]["alpha_raw"], abs=0.01)
    assert median["omega"] == pytest.approx(expected["one_factor_ml_listwise"]["omega_total_raw"], abs=0.01)
    dropped = expected["pairwise"]["items"]["alpha_if_dropped"]
    np.testing.assert_allclose(fit.item_table()["alpha_if_dropped"], dropped, atol=0.01)
    assert fit.crosscheck()["agrees"].all()


def test_the_miskeyed_item_is_named(bfi):
    with pytest.warns(bp.MeasurementWarning, match="reversed.*'A1'"):
        fit = fit_ctt(bfi("A", reverse=False))
    table = fit.item_table()
    assert list(table.index[table["loading_upper"] < 0]) == ["A1"]


def test_simulated_values_are_recovered(fit):
    omega = LOADINGS.sum() ** 2 / (LOADINGS.sum() ** 2 + np.sum(1 - LOADINGS**2))
    draws = fit.reliability()
    assert holds(draws["omega"], omega)
    assert holds(fit.item_statistics()["standardized_loading"], LOADINGS)
    assert fit.probability_above(float(draws["omega"].quantile(0.2)))["omega"] == pytest.approx(0.8)
    assert xr.corr(draws["alpha"], draws["omega"]) > 0.8
    assert fit.check().ok and not fit.misfit and "misfit" not in fit.summary()
    assert "priors" not in repr(fit)
    splits = fit.random_splits(200).mean("split")
    assert float(splits.median()) == pytest.approx(float(draws["alpha"].median()), abs=0.01)


def test_true_score_intervals_cover_and_an_empty_person_gets_none(fit, truth):
    table, true = fit.true_scores(), 50 + LOADINGS.sum() * truth
    assert table.iloc[-1][["true_score", "sd"]].isna().all()
    assert 0.92 < ((table["lower"] < true) & (true < table["upper"]))[:-1].mean() < 0.98


def test_a_narrow_group_has_lower_reliability_but_the_same_error(fit):
    with pytest.warns(bp.MeasurementWarning, match="'lone'"):
        draws = fit.by_group()
    narrow, wide = (draws.sel(group=name, drop=True) for name in ("narrow", "wide"))
    assert (narrow["alpha"] < wide["alpha"]).all()
    assert float((narrow["sem"] / wide["sem"]).median()) == pytest.approx(1, abs=0.1)
    assert draws["alpha"].sel(group="lone").isnull().all()


def test_units_change_no_coefficient(fit, data):
    moved = fit_ctt(bp.Responses.from_array(data.scores[:-1] * 1000 + 1e6, data.items)).summary()
    moved.loc["sem"] /= 1000
    assert (abs(moved["median"] - fit.summary()["median"]) < 0.15 * moved["sd"]).all()


def test_omega_is_widened_for_rare_binary_items():
    loadings, people = [0.7] * 5, 1000
    samples = [bp.simulate.questionnaire(people, loadings, thresholds=[1.3], seed=s) for s in range(150)]
    spread = np.std([bp.classical.omega(sample) for sample in samples])
    fit = fit_ctt(samples[0])
    widened, gaussian = float(fit.reliability()["omega"].std()), float(fit.posterior["omega_gaussian"].std())
    assert widened == pytest.approx(spread, rel=0.25)
    assert abs(widened - spread) < abs(gaussian - spread)


def test_booklets_fit():
    x = bp.simulate.questionnaire(600, [0.6] * 9, seed=1).score_array()
    x[::2, :3] = x[1::2, 6:] = np.nan
    fit = fit_ctt(bp.Responses.from_array(x))
    assert holds(fit.reliability()[["alpha", "omega"]], bp.ctt.spearman_brown(0.36, 9))
    assert "9 of the pairs" in repr(fit)
    assert "alpha" not in fit.crosscheck().index


def test_more_items_than_people_fit():
    data = bp.simulate.questionnaire(10, [0.7] * 20, seed=1)
    assert fit_ctt(data).crosscheck().loc[["alpha", "omega"], "agrees"].all()


def test_the_note_on_priors_follows_their_influence_and_not_the_sample_size(data):
    with pytest.warns(bp.MeasurementWarning, match="priors do much of the work in omega"):
        fit_ctt(data.select(people=slice(400)), priors={"loading_z": "Normal(0.5, 0.01)"})


def test_mirror_image_draws_make_the_same_fit(fit, data):
    idata = fit.idata.copy(deep=True)
    for name in ("loading_z", "loading_mean"):
        idata["posterior"][name][0] *= -1
    with pytest.warns(bp.MeasurementWarning, match="answered no item"):
        again = bp.CTTFit.from_draws(idata, bp.models.true_score(data))
    assert again.diagnostics().ok
    pd.testing.assert_frame_equal(again.summary(), fit.summary())


@pytest.mark.filterwarnings("ignore:1 of 800")
def test_comparison_prefers_the_true_model(fit, data):
    fits = {"congeneric": fit} | {model: fit_ctt(data, model) for model in ("tau-equivalent", "parallel")}
    assert bp.compare(fits).index[0] == "congeneric"
    # The mean log-likelihood lies half a unit for each parameter below its maximum.
    for each in fits.values():
        mean = sum(
            float(chunk.mean(["chain", "draw"]).values @ n)
            for chunk, n in each.comparer.log_likelihoods(each)
        )
        best, parameters = each.comparer.maximum_likelihood(each)
        assert best - mean == pytest.approx(parameters / 2, abs=1)


def test_saved_without_people_keeps_the_coefficients(fit, tmp_path):
    loaded = bp.load(fit.save(tmp_path / "fit.nc", people=False))
    pd.testing.assert_frame_equal(loaded.item_table(), fit.item_table())
    assert "&lt;script&gt;$x$/é" in loaded.report(tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(bp.DataError, match="people=False"):
        loaded.true_scores()


@pytest.mark.parametrize("correlation", [-0.5, 1.0])
def test_two_scales_recover_the_true_correlation_and_slope(correlation):
    data = bp.simulate.scale_pair(500, [0.7] * 3, [0.6] * 4, correlation, missing=0.05, seed=1)
    fit = bp.fit_two_scales(data, {"x": "x*", "y": "y*"}, seed=1, progress=False)
    draws = fit.association()
    assert fit.diagnostics().ok and fit.check().ok
    assert abs(draws["correlation"]).max() <= 1
    assert holds(draws["correlation"], correlation)
    assert holds(draws["slope"], correlation * 2.4 / 2.1)
    assert holds(draws["observed_correlation"], correlation * 2.1 * 2.4 / np.sqrt(5.94 * 8.32))


def test_two_scales_cannot_share_an_item(data):
    with pytest.raises(bp.ModelError, match="'q3' twice"):
        bp.models.two_scales(data, {"x": data.items[:3], "y": data.items[2:]})


def test_command_writes_tables_plots_and_a_report(tmp_path):
    data = bp.simulate.questionnaire(200, [0.7] * 4, thresholds=[-1, 0, 1], seed=1)
    data.scores.to_pandas().assign(sex=["f", "m"] * 100).to_csv(tmp_path / "data.csv")
    assert (
        main(["ctt", str(tmp_path / "data.csv"), "--group", "sex", "--seed", "1", "--out", str(tmp_path)])
        == 0
    )
    alpha = pd.read_csv(tmp_path / "summary.csv", index_col=0).loc["alpha", "median"]
    assert alpha == pytest.approx(bp.classical.alpha(data), abs=0.01)
    assert f"an alpha of {alpha:.2f}" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert {"fit.nc", "scores.csv", "groups.csv", "items.png"} <= {path.name for path in tmp_path.iterdir()}


def test_plots_show_the_counts_and_the_key(sat12):
    from bayespsych.ctt import plots

    (histogram,) = plots.histograms(sat12, items="item1")
    assert [bar.get_height() for bar in histogram.patches] == [430, 170]
    (options,) = plots.options(sat12, items="item32")
    assert options.patches[2].get_height() == pytest.approx(266 / 600)
