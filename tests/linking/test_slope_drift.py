"""Slopes that differ between groups: non-uniform DIF, by any variable."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayespsych as bp
from bayespsych.irt.fit.dif_models import divide

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*(DIAGNOSTICS FAIL|fails its diagnostics)")


@pytest.fixture(scope="module")
def data():
    """The slope of q0 is halved for one language, and q1 is harder for one sex. Some lack a language."""
    rng = np.random.default_rng(1)
    language, sex = rng.integers(0, 2, (2, 4000))
    theta = rng.normal(0.4 * language)[:, None]
    a, b = np.tile(np.linspace(1.5, 1.0, 12), (4000, 1)), np.tile(rng.normal(0, 0.7, 12), (4000, 1))
    a[language == 1, 0] /= 2
    b[sex == 1, 1] += 0.6
    table = pd.DataFrame((rng.random(a.shape) < expit(a * (theta - b))).astype(int)).add_prefix("q")
    table["sex"], table["language"] = np.array(["f", "m"])[sex], np.array(["home", "other"])[language]
    table.loc[:29, "language"] = None
    return bp.read_responses(table, background=["sex", "language"])


@pytest.fixture(scope="module")
def fit(data):
    return bp.fit_irt(data, "2pl", seed=1, draws=400, progress=False)


def test_one_calibration_finds_each_kind_of_dif_under_its_own_variable(fit):
    table = fit.dif(by=["sex", "language"])
    assert len(table) == 24 and "beta" not in fit.posterior
    flagged = table.query("flagged").set_index("by", append=True)
    assert set(flagged.index) == {("q0", "language"), ("q1", "sex")}
    steep, hard = flagged.loc[("q0", "language")], flagged.loc[("q1", "sex")]
    assert steep["kind"] in ("non-uniform", "both") and hard["kind"] == "uniform"
    assert steep["unshrunk_ratio"] == pytest.approx(0.5, abs=0.12)
    assert steep["slope_ratio_upper"] < 0.8 and steep["logistic_p"] < 0.001
    assert hard["shift"] == pytest.approx(0.6, abs=3 * hard["shift_sd"])
    assert (steep["left_out"], hard["left_out"]) == (30, 0)
    assert "leaves out 30 people with no value" in repr(table)


def test_an_interval_holds_the_posteriors_and_the_unshrunk_figure(fit):
    table = fit.dif(by="language")
    steep, plain = (
        table.loc["q0"],
        bp.summarize(fit.refits["the DIF model by language"].posterior["slope_drift"]),
    )
    assert steep["slope_ratio_lower"] < np.exp(plain["lower"].iloc[0])
    assert steep["slope_ratio_lower"] < 0.5 < steep["slope_ratio_upper"]
    assert table["unshrunk_ratio"].between(table["slope_ratio_lower"], table["slope_ratio_upper"]).all()
    assert table["unshrunk"].between(table["shift_lower"], table["shift_upper"]).all()


def test_the_report_and_a_saved_fit_have_each_variable(fit, tmp_path):
    page = fit.report(tmp_path / "report.html", dif=["sex", "language"]).read_text()
    assert "q0 (non-uniform)" in page or "q0 (uniform and non-uniform)" in page
    assert "q1 (uniform)" in page
    assert divide(bp.load(fit.save(tmp_path / "fit.nc")).data, "language").missing == 30
    with pytest.raises(bp.DataError, match="people=False"):
        bp.load(fit.save(tmp_path / "bare.nc", people=False)).dif(by="sex")


def test_a_variable_that_cannot_divide_people_is_refused_before_any_sampling(fit, data):
    assert divide(data, "language=other").reference == "other"
    with pytest.raises(bp.DataError, match="background="):
        fit.dif(by=["sex", "age"])
    with pytest.raises(bp.DataError, match="Did you mean 'other'"):
        fit.dif(by="language=othr")
    with pytest.raises(bp.DataError, match="Put them in bands"):
        divide(replace(data, covariates=pd.DataFrame({"age": np.arange(4000.0)})), "age")


def test_long_numeric_codes_stay_apart(data):
    coded = replace(data, background=pd.DataFrame({"district": 1234567.0 + np.arange(4000) % 3}))
    assert set(divide(coded, "district").labels) == {"1234567", "1234568", "1234569"}


def test_the_logistic_tests_are_likelihood_ratios_of_saturated_tables():
    """With two totals, the model with the product fits each cell's proportion exactly."""
    counts = {"a": [30, 10, 20, 40], "b": [10, 30, 35, 25]}
    patterns = np.array([[1, 0, 0], [0, 1, 0], [1, 0, 1], [0, 1, 1]])
    scores = np.vstack([patterns.repeat(n, axis=0) for n in counts.values()])
    found = bp.classical.logistic_dif(bp.Responses.from_array(scores, group=np.repeat(["a", "b"], 100)))
    cells = np.array(list(counts.values())).reshape(2, 2, 2)
    expected = cells.sum(axis=2, keepdims=True) * cells.sum(axis=0) / cells.sum(axis=(0, 2))[:, None]
    both = found.loc["item1", ["chi2_uniform", "chi2_nonuniform"]].sum()
    assert both == pytest.approx(2 * (cells * np.log(cells / expected)).sum(), abs=1e-4)
