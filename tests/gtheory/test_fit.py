from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayespsych as bp
from bayespsych.cli import main
from tests import reference
from tests.gtheory.studies import DESIGNS, covariance, long

X = long([(1, 2, 1), (2, 2, 3), (3, 4, 3), (4, 3, 5), (5, 5, 4)])


@cache
def fitted(name):
    return bp.fit_gstudy(reference.path(name), DESIGNS[name], seed=1, progress=False)


@pytest.mark.parametrize("name", DESIGNS)
def test_reference_sets_pass_their_diagnostics_and_agree_with_anova(name):
    fit = fitted(name)
    assert fit.diagnostics().ok
    assert fit.crosscheck()["agrees"][["g", "phi"]].all()
    assert (fit.dstudy()["phi"] <= fit.dstudy()["g"]).all()


def test_reml_lies_inside_the_intervals_of_the_writing_ratings():
    fit, expected = fitted("g_writing_ratings"), reference.expected("g_writing_ratings")
    table = (
        bp.summarize(fit.components())
        .assign(reml=expected["variance_components"]["reml"])
        .query("reml > 0.01")
    )
    assert table["reml"].between(table["lower"], table["upper"]).all()
    for case in expected["d_studies"]:
        design = "(rater : person) x criterion" if case["nested_in_person"] else None
        table = bp.summarize(fit.dstudy(case["n"], case["fixed"], design)[["g", "phi"]])
        table["reml"] = [case["reml"]["e_rho2"], case["reml"]["phi"]]
        assert table["reml"].between(table["lower"], table["upper"]).all()


@pytest.mark.parametrize("scores", [X, X.drop([1, 8])], ids=["balanced", "unbalanced"])
def test_the_posterior_is_that_of_the_stated_model(scores):
    """Against importance sampling from the prior, with the mean integrated out of a dense normal."""
    design, y = bp.Design("person x item"), scores["score"].to_numpy(float)
    sds = np.abs(
        stats.t.rvs(4, scale=y.std(ddof=1) * np.array([0.5, 0.42, 0.5]), size=(20_000, 3), random_state=1)
    )
    dense = covariance(scores, design, sds.T[..., None, None] ** 2)
    precision = np.linalg.inv(dense)
    information = precision.sum(axis=(1, 2))
    mean = precision.sum(axis=1) @ y / information
    log_weights = (
        -(np.linalg.slogdet(dense)[1] + np.log(information) + precision @ y @ y - information * mean**2) / 2
    )
    weights = np.exp(log_weights - log_weights.max())
    means = mean + stats.norm.rvs(size=len(mean), random_state=2) / information**0.5

    fit = bp.fit_gstudy(scores, design, seed=1, progress=False)
    ours = [*fit.posterior["sd"].transpose("effect", ...), fit.posterior["mean"]]
    for draws, exact in zip(ours, [*sds.T, means], strict=True):
        shares = [np.average(exact < q, weights=weights) for q in np.quantile(draws, [0.1, 0.5, 0.9])]
        # Each side has about 2,500 effective draws, so a median's share has an error of 0.014.
        np.testing.assert_allclose(shares, [0.1, 0.5, 0.9], atol=0.045)


def test_four_people_with_a_negative_anova_component():
    fit = bp.fit_gstudy(long([(1, 2), (2, 1), (4, 5), (5, 4)]), "person x item", seed=1, progress=False)
    assert fit.diagnostics().ok and (fit.components() > 0).all()
    assert fit.crosscheck().loc["variance[item]", "classical"] == pytest.approx(-1 / 6)
    assert "'item' has only 2 levels" in repr(fit)


def test_the_note_on_priors_follows_their_influence():
    notes = " ".join(fitted("g_brennan3").notes())
    assert "'occasion' has only 2 levels" in notes and "'person x item'" not in notes
    source, design = reference.path("g_shavelson_webb"), DESIGNS["g_shavelson_webb"]
    tight = bp.fit_gstudy(source, design, priors={"sd": "LogNormal(-1.5, 0.02)"}, seed=1, progress=False)
    assert "'residual' has only 160" in repr(tight) and "'residual'" not in repr(fitted("g_shavelson_webb"))


def test_units_change_no_coefficient():
    scores = bp.datasets.load("brennan3")
    moved = scores.assign(score=scores["score"] * 1000 + 10**6)
    fit = bp.fit_gstudy(moved, DESIGNS["g_brennan3"], seed=1, progress=False)
    ours, plain = (f.summary().loc[["g", "phi"], "median"] for f in (fit, fitted("g_brennan3")))
    np.testing.assert_allclose(ours, plain, atol=0.02)
    assert float(fit.posterior["mean"].median()) == pytest.approx(10**6 + 5275, abs=60)


def test_a_prior_can_be_set_for_one_effect():
    model = bp.models.gstudy(X, "person x item", priors={"item": "LogNormal(2, 0.01)"})
    assert [(row.parameter, row.source) for row in model.specification.priors[:2]] == [
        ("item", "user"),
        ("sd", "default"),
    ]
    sds = model["sd"].eval(mode="FAST_COMPILE")
    assert sds[1] == pytest.approx(np.exp(2), rel=0.05)
    for priors in ({"items": "HalfNormal(1)"}, {"sd": "Normal(0, 1)"}, {"mean": "Normal(0, 1)"}):
        with pytest.raises(bp.ModelError):
            bp.models.gstudy(X, "person x item", priors=priors)


def test_universe_scores_and_severity_recover_simulated_truth():
    generator = np.random.default_rng(1)
    universe, severity = generator.normal(10, 1, 300), generator.normal(0, 0.8, 12)
    scores = bp.simulate.gstudy(
        "person x rater", {"person": 300, "rater": 12}, {"residual": 0.3}, each={"rater": 2}, seed=1
    )
    scores["score"] += universe[scores["person"] - 1] - severity[scores["rater"] - 1]
    fit = bp.fit_gstudy(scores, "person x rater", seed=1, progress=False)

    people = fit.universe_scores().assign(truth=universe)
    assert people["truth"].between(people["lower"], people["upper"]).mean() > 0.9
    # With severities known, two scores leave this error. An SD of 300 errors is itself off by 4%.
    assert (people["median"] - universe).std() == pytest.approx((1 + 2 / 0.3) ** -0.5, rel=0.12)
    raters = fit.severity().loc[[str(k + 1) for k in range(12)]]
    # The dense normal's answer at the median components, with a wide prior standing in for the flat mean.
    variances = fit.components().median(["chain", "draw"]).to_numpy()
    centring = np.eye(12) - 1 / 12
    links = -variances[1] * centring[:, scores["rater"] - 1]
    weights = np.linalg.solve(covariance(scores, fit.design, variances) + 1e4, links.T).T
    np.testing.assert_allclose(raters["median"], weights @ scores["score"], atol=0.02)
    np.testing.assert_allclose(
        raters["sd"] ** 2, np.diag(variances[1] * centring - weights @ links.T), rtol=0.2
    )
    assert np.corrcoef(raters["median"], severity)[0, 1] > 0.9
    # Raters differ between people, so their severity is relative error, which a crossed plan leaves out.
    assert fit.sparse_facets() == ["rater"]
    assert fit.dstudy()["g"].median() < fit.dstudy({"rater": 2})["g"].median() - 0.05


def test_intraclass_intervals_hold_the_published_values():
    table = bp.summarize(fitted("g_shrout_fleiss").icc())
    table["published"] = reference.expected("g_shrout_fleiss")["icc"]["value"]
    assert table["published"].between(table["lower"], table["upper"]).all()
    assert list(fitted("g_brennan2").icc()) == ["ICC1", "ICC1k"]
    with pytest.raises(bp.ModelError, match="one facet"):
        fitted("g_brennan3").icc()


def test_a_fit_without_people_still_plans(tmp_path):
    fit = fitted("g_writing_ratings")
    bare = bp.load(fit.save(tmp_path / "fit.nc", people=False))
    assert bare.summary().equals(fit.summary())
    assert (
        bare.cheapest({"rater": range(1, 9)}, phi=0.75).n == fit.cheapest({"rater": range(1, 9)}, phi=0.75).n
    )
    assert b"db03" not in (tmp_path / "fit.nc").read_bytes()
    with pytest.raises(bp.DataError, match="people=False"):
        bare.universe_scores()


def test_dstudy_plot_draws_a_curve_for_each_size_of_the_shorter_list():
    fit, n = fitted("g_brennan3"), {"occasion": [1, 2], "item": [8, 2, 4]}
    _, phi = fit.plot_dstudy(n)
    expected = fit.dstudy(n)["phi"].median(["chain", "draw"]).sortby("item")
    np.testing.assert_allclose([line.get_ydata() for line in phi.lines], expected)
    with pytest.raises(bp.ModelError, match="list of sizes"):
        fit.plot_dstudy({"item": 3})


def test_the_command_keeps_odd_names_as_text(tmp_path):
    scores = bp.datasets.load("shrout_fleiss").rename(columns={"person": "élève/nom", "rater": "<script>$x$"})
    scores["élève/nom"] = "=id" + scores["élève/nom"].astype(str)
    scores.to_csv(tmp_path / "in.csv", index=False)
    words = [
        "gstudy",
        str(tmp_path / "in.csv"),
        "--design",
        "élève/nom x <script>$x$",
        "--target",
        "élève/nom",
    ]
    words += ["--n", "<script>$x$=1,4,40", "--g", "0.9", "--seed", "1", "--out", str(tmp_path / "out")]
    assert main(words) == 0

    fit = bp.load(tmp_path / "out" / "fit.nc")
    assert fit.universe_scores().index[0] == "=id1"
    assert pd.read_csv(tmp_path / "out" / "universe_scores.csv").iloc[0, 0] == "'=id1"
    table = pd.read_csv(tmp_path / "out" / "dstudy.csv", index_col=0)
    assert table.loc[4, "g_lower"] < 0.909 < table.loc[4, "g_upper"]
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;$x$ = 40" in page and "<script>$x$" not in page and "=id1" not in page


def test_the_command_refuses_a_bad_plan_and_writes_nothing(tmp_path, capsys):
    words = ["gstudy", str(bp.datasets.path("brennan3")), "--design", "person x item x occasion"]
    assert main([*words, "--n", "items=2", "--out", str(tmp_path / "out")]) == 2
    assert "Did you mean 'item'" in capsys.readouterr().err and not (tmp_path / "out").exists()
