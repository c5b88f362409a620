"""TIMSS 2011 in Austria, against R's survey and mitools."""

import json

import numpy as np
import pandas as pd
import pytest

import bayespsych as bp
from tests import reference

pytestmark = pytest.mark.filterwarnings("ignore:Left out 114 of the 4,668")


def figures(scores):
    """In the reference's order."""
    return [
        scores.mean(),
        scores.percent_above([550]),
        scores.mean(by="female"),
        scores.sd(),
        scores.select(female=1).sd(),
        scores.select(female=0).sd(),
        scores.percentile([10, 50, 90]),
        scores.difference("female", 1, 0),
        scores.regress(["female", "books"]),
    ]


@pytest.fixture(scope="module", params=["math", "math_full_jackknife", "science"])
def case(request):
    expected = json.loads(reference.path("timss2011_austria", "expected_plausible_values.json").read_text())
    expected = expected[request.param]
    survey = bp.Survey("weight", jk_zone="jk_zone", jk_rep="jk_rep", full_jackknife="full" in request.param)
    file = reference.path("timss2011_austria")
    return bp.read_scores(file, expected["columns"], plausible=True, survey=survey, seed=1), expected


def test_the_classical_values_are_those_of_r(case):
    scores, expected = case
    ours, theirs = pd.concat(figures(scores.classical)), pd.DataFrame(expected["statistics"])
    theirs["imputation_variance"] = 1.2 * theirs["between_variance"]
    for name in ("estimate", "se", "sampling_variance", "imputation_variance"):
        np.testing.assert_allclose(ours[name], theirs[name], rtol=0, atol=1e-6)
    assert ours["n"].iloc[[0, -1]].tolist() == [expected["n"], expected["n_regression"]]


def test_the_draws_have_those_estimates_and_errors(case):
    scores, expected = case
    ours = pd.concat(map(bp.summarize, figures(scores)))
    np.testing.assert_allclose(ours["median"], expected["statistics"]["estimate"], atol=1e-6)
    np.testing.assert_allclose(ours["sd"], expected["statistics"]["se"], rtol=1e-3)


def test_the_draws_of_separate_calls_are_joint(case):
    scores, expected = case
    apart = scores.select(female=1).mean() - scores.mean(by="female").sel(female=0)
    # Were they independent, this would be half again as large.
    assert apart.std() == pytest.approx(expected["statistics"]["se"][10], rel=0.05)


@pytest.mark.parametrize(
    ("design", "errors", "percentiles"),
    [
        (
            {"strata": "jk_zone", "psu": "school", "lonely": "certain"},
            [2.428443020, 3.025874417, 2.414676531, 4.935812974, 2.367300135, 1.183551345],
            [3.782127761, 2.681803852],
        ),
        (
            {},
            [1.063921631, 1.528764725, 1.477104071, 3.066000794, 2.071757940, 0.938795461],
            [2.127038, 1.273928],
        ),
    ],
)
def test_strata_and_units_give_the_errors_of_rs_svydesign(design, errors, percentiles):
    """From svymean, svyby, svyglm and svyquantile(qrule="math") of survey 4.5, which also uses Student's t."""
    file, survey = reference.path("timss2011_austria"), bp.Survey("weight", **design)
    with pytest.warns(bp.MeasurementWarning, match="One plausible value"):
        scores = bp.read_scores(file, "math_pv1", survey=survey).classical
    ours = pd.concat([scores.mean(), scores.mean("female"), scores.regress(["female", "books"])])
    np.testing.assert_allclose(ours["se"], errors, rtol=1e-6)
    np.testing.assert_allclose(scores.percentile([10, 50])["se"], percentiles, rtol=0.02)
