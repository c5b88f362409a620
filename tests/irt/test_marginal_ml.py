"""Classical marginal maximum likelihood, against mirt."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayespsych as bp
from bayespsych.irt.classical import quadrature
from tests import irt_fits, reference


@pytest.mark.parametrize(
    ("name", "path", "model"),
    [
        ("lsat6", "2pl", {"model": "2pl"}),
        ("lsat7", "1pl_common_slope", {"model": "1pl"}),
        ("lsat7", "rasch_unit_slope", {"model": "rasch"}),
        ("pirls2011 omitted", "2pl_omitted_as_missing", {"model": "2pl"}),
        ("pirls2011", "3pl_common_c", {"model": "3pl", "guessing": "common"}),
        ("bfi", "graded", {"model": "graded"}),
        ("bfi", "pcm_unit_slope", {"model": "pcm"}),
        ("timss2011_mixed", "2pl_gpcm", {"model": "2pl"}),
    ],
)
def test_estimates_errors_and_likelihood_are_mirts(name, path, model):
    expected = reference.expected(name.split()[0])
    expected = expected.get("irt_N", expected)[path]
    found = bp.classical.marginal_ml(irt_fits.responses(name), **model)
    assert found.converged and found.n_parameters == expected["n_parameters"]
    assert_allclose(
        [found.loglik, found.aic, found.bic], [expected[k] for k in ("loglik", "aic", "bic")], atol=0.01
    )
    ours, theirs = found.summary(), pd.DataFrame(expected["items"]).set_index("item")
    for column, row in {"a": "a[{}]", "b": "b[{}]", "c": "c[{}]", "b2": "threshold[{}:2]"}.items():
        if f"se_{column}" in theirs:
            known = theirs[[column, f"se_{column}"]].dropna().to_numpy()
            mine = ours.loc[[row.format(item) for item in theirs[column].dropna().index]].to_numpy()
            assert (np.abs(mine - known) < 0.02 * known[:, [1]]).all()
    if "unit" in path:
        assert found.bank.sd**2 == pytest.approx(expected["latent_variance"], abs=1e-3)


def test_two_groups_are_mirts():
    expected = reference.expected("timss2011_mixed")["2pl_gpcm_by_country"]
    found = bp.classical.marginal_ml(irt_fits.responses("timss2011_mixed by country"))
    assert found.n_parameters == expected["n_parameters"]
    assert found.loglik == pytest.approx(expected["loglik"], abs=0.01)
    # Here mirt's estimates are 0.001 below the maximum log-likelihood, which is sqrt(2 * 0.001) SEs away.
    for name in ("mean", "sd"):
        value, se = expected["groups"][name][1], expected["groups"][f"se_{name}"][1]
        assert_allclose(found.summary().loc[f"group_{name}[TWN]"], [value, se], atol=0.05 * se)
    assert (np.abs(found.bank.a - expected["items"]["a"]) < 0.05 * np.array(expected["items"]["se_a"])).all()


def test_the_two_kinds_of_standard_error_agree_in_a_large_sample(monkeypatch):
    data = bp.simulate.irt(6000, 12, seed=1)
    observed = bp.classical.marginal_ml(data).se
    monkeypatch.setattr(quadrature, "HESSIAN_BUDGET", 0)
    assert_allclose(bp.classical.marginal_ml(data).se, observed, rtol=0.1)


def test_a_long_test_gets_a_finer_grid():
    data = bp.simulate.irt(200, 150, "1pl", seed=2)
    found = bp.classical.marginal_ml(data, "1pl")
    exact = bp.irt.posteriors.log_marginal(found.bank, found.bank.encode(data)).sum()
    assert found.loglik == pytest.approx(exact, abs=0.01)


def test_what_has_no_finite_estimate_is_nan_and_named():
    scores = bp.simulate.irt(500, 6, ["2pl"] * 5 + ["gpcm"], seed=3).score_array()
    scores[:, 0], scores[:, 1] = 1, scores[:, 2]
    scores[scores[:, 5] == 2, 5] = 1
    found = bp.classical.marginal_ml(bp.Responses.from_array(scores))
    lost = found.estimates["estimate"].isna()
    assert lost[["a[item1]", "a[item2]", "b[item3]", "threshold[item6:2]", "threshold[item6:3]"]].all()
    assert not lost[["a[item4]", "b[item5]", "a[item6]", "threshold[item6:1]"]].any()
    assert all(name in " ".join(found.notes) for name in ("'item1'", "'item2', 'item3'", "'item6'"))
