"""Studies in which each target has one level of a facet, as when one rater marks each essay."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayespsych as bp
from bayespsych.gtheory.allocation import allocate
from bayespsych.gtheory.model.reduction import reduce
from bayespsych.gtheory.strata import stratify
from tests import cases
from tests.gtheory.studies import covariance

DESIGN = "person x rater x criterion"
SCORES = pd.read_csv(cases.path("one_rater.csv"))
SEVERAL = [
    ("person x rater x task x criterion", ["rater", "task"]),
    ("person x (item : form)", ["form"]),
    ("person x (item : form) x rater", ["form", "rater"]),
    ("(lesson : person) x rater", ["rater"]),
    ("(person : school) x rater x criterion", ["rater"]),
    ("person x (rater : task) x criterion", ["rater", "task"]),
]


@pytest.fixture(scope="module")
def fit():
    return bp.fit_gstudy(cases.path("one_rater.csv"), DESIGN, seed=1, progress=False)


def test_raters_are_relative_error_and_the_note_says_what_is_left(fit):
    g = fit.summary().loc["g"]
    # The scores' true reliability is .47. Leaving the raters out gives .86.
    assert fit.diagnostics().ok and g["lower"] < 0.47 < g["upper"] < 0.75
    assert fit.design.effects == ("rater", "criterion", "person", "rater x criterion", "residual")
    assert "person x rater stays in the person component" in " ".join(fit.notes())
    assert fit.crosscheck()["agrees"].all()


def test_severity_is_given_and_leaves_the_universe_scores(fit):
    means = SCORES.groupby("rater")["score"].mean().rename(str)
    assert fit.severity("rater")["median"].corr(means) < -0.99
    people = fit.universe_scores()
    rater = SCORES.groupby("person")["rater"].first().rename(str)
    assert people["median"].groupby(rater).mean().std() < 0.25 * means.std()


def test_plans_keep_each_persons_own_rater(fit):
    planned = fit.dstudy({"criterion": [4, 400]})["g"].median(["chain", "draw"])
    assert float(planned[0]) == pytest.approx(fit.summary().loc["g", "median"], abs=0.02)
    assert planned[1] < 0.75 and not fit.cheapest({"criterion": range(1, 30)}, g=0.8)
    assert fit.dstudy(design=DESIGN)["g"].median() > 0.75


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.dstudy({"rater": 2}),
        lambda fit: fit.cheapest({"rater": [1, 2]}, g=0.6),
        lambda fit: fit.dstudy(fixed="rater"),
        lambda fit: fit.dstudy(fixed="criterion"),
        lambda fit: fit.effects("person x rater"),
        lambda fit: fit.icc(),
    ],
)
def test_what_one_rater_cannot_show_is_refused(fit, ask):
    with pytest.raises(bp.ModelError, match="rater"):
        ask(fit)


def test_a_saved_fit_and_its_report_keep_the_design(fit, tmp_path):
    bare = bp.load(fit.save(tmp_path / "fit.nc", people=False))
    assert bare.summary().equals(fit.summary()) and bare.notes() == fit.notes()
    page = bare.report(tmp_path / "report.html", g=0.8).read_text(encoding="utf-8")
    assert "upper bounds" in page and "No design among" in page and "The cheapest design that" not in page


@pytest.mark.parametrize(("design", "single"), SEVERAL)
def test_the_textbook_g_is_the_simulated_one(design, single):
    n = dict.fromkeys(bp.Design(design).facets, 4) | {"person": 2000} | dict.fromkeys(single, 30)
    variances = {"person": 1.0, single[0]: 1.0, "residual": 0.2}
    scores = bp.simulate.gstudy(design, n, variances, each=dict.fromkeys(single, 1), seed=1)
    if "school" in n:
        scores["person"] += 10_000 * scores["school"]
    # Without the single facet's variance g would be .95. Thirty levels of it give g an error of .065.
    assert float(bp.classical.anova_dstudy(scores, design)["g"]) == pytest.approx(1 / 2.05, abs=0.2)


@pytest.mark.parametrize(("design", "single"), SEVERAL)
def test_the_likelihood_is_the_dense_normal(design, single):
    n = dict.fromkeys(bp.Design(design).facets, 3) | {"person": 25}
    scores = bp.simulate.gstudy(
        design, n, {"residual": 1}, each=dict.fromkeys(single, 1), missing=0.1, seed=1
    )
    allocation = allocate(scores, design)
    assert sorted(allocation.design.single_facets) == single
    y, sds = allocation.scores - allocation.scores.mean(), np.linspace(0.3, 1, len(allocation.design.terms))
    kernel, data = reduce(stratify(allocation), y)
    dense = stats.multivariate_normal(cov=covariance(scores, allocation.design, sds**2)).logpdf(y)
    assert kernel(sds**2, np.zeros(1), *data)[0] == pytest.approx(dense)


@pytest.mark.parametrize(
    ("scores", "design", "suggested"),
    [
        (SCORES, "(rater : person) x criterion", "rater x person x criterion"),
        (SCORES.assign(day=1), f"{DESIGN} x day", DESIGN),
        (SCORES.assign(rater=SCORES["person"]), DESIGN, None),
        (SCORES.query("criterion == 0"), "person x rater", None),
        (SCORES.assign(rater=SCORES["rater"] + (SCORES["criterion"] == 3)), DESIGN, None),
    ],
    ids=["nested", "one day", "own rater", "one score", "mostly one rater"],
)
def test_no_refusal_suggests_a_design_that_hides_the_raters(scores, design, suggested):
    with pytest.raises(bp.DataError) as refusal:
        bp.classical.anova_dstudy(scores, design)
    assert str(refusal.value).partition("These data have the design ")[2] == (
        f"{suggested!r}." if suggested else ""
    )
