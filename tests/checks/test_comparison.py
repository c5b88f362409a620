from itertools import combinations

import arviz_stats
import numpy as np
import pytest
import xarray as xr

import bayespsych as bp
from bayespsych.fits.comparison import NARROW, _importance_sampling
from tests import irt_fits, reference
from tests.kinds.cheap_draws import cheap_draws


@pytest.fixture(scope="module")
def lsat7():
    return {model: irt_fits.fit("lsat7", model) for model in ("2pl", "1pl")}


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_elpd_is_arviz_loo_of_each_persons_marginal_likelihood(lsat7):
    table, pointwise = bp.compare(lsat7), {}
    theta = xr.DataArray(np.linspace(-6, 6, 41), dims="node")
    weights = np.exp(-(theta**2) / 2) / np.exp(-(theta**2) / 2).sum()
    patterns, person = np.unique(lsat7["2pl"].data.scores, axis=0, return_inverse=True)
    sign = xr.DataArray(2 * patterns - 1, dims=("pattern", "item"))
    for name, fit in lsat7.items():
        draws = fit.posterior.isel(draw=slice(None, None, 2))
        chances = 1 / (1 + np.exp(-sign * draws["a"] * (theta - draws["b"])))
        loglik = np.log((chances.prod("item") * weights).sum("node")).transpose("chain", "draw", ...)
        tree = xr.DataTree.from_dict(
            {"posterior": draws[["a"]], "log_likelihood": loglik.to_dataset(name="y")}
        )
        pointwise[name] = arviz_stats.loo(tree, pointwise=True, reff=1.0).elpd_i.to_numpy()[person]
        assert table.loc[name, "elpd"] == pytest.approx(pointwise[name].sum(), abs=0.5)
        assert table.loc[name, "se"] == pytest.approx(pointwise[name].std() * 1000**0.5, rel=0.01)
    difference = pointwise["1pl"] - pointwise["2pl"]
    assert table.loc["1pl", "se_diff"] == pytest.approx(difference.std() * 1000**0.5, rel=0.1)


def test_narrow_rows_need_no_smoothing():
    from arviz_stats.base import array_stats

    loglik = np.random.default_rng(1).normal(-20, NARROW / 9, (30, 1000))
    assert np.ptp(loglik, axis=1).max() < NARROW
    elpd, _, p_loo = array_stats.loo(loglik[:, None])
    np.testing.assert_allclose(_importance_sampling(loglik)[:2], [elpd, p_loo], atol=3e-4, rtol=0)


def test_the_classical_columns_are_mirts_and_the_simpler_of_two_close_models_wins(lsat7):
    table, expected = bp.compare(lsat7), reference.expected("lsat7")
    for name, key in {"1pl": "1pl_common_slope", "2pl": "2pl"}.items():
        for column in ("loglik", "aic", "bic", "n_parameters"):
            assert table.loc[name, column] == pytest.approx(expected[key][column], abs=0.01)
    ratio = 2 * (expected["2pl"]["loglik"] - expected["1pl_common_slope"]["loglik"])
    assert tuple(table.loc["2pl", ["against", "lr", "lr_df"]]) == ("1pl", pytest.approx(ratio, abs=0.01), 4)
    assert (table.best, table.recommendation) == ("2pl", "1pl")
    assert "Recommended: 1pl" in repr(table)


@pytest.mark.filterwarnings("ignore::bayespsych.errors.MeasurementWarning")
def test_a_clearly_better_model_wins_although_it_is_larger():
    data = bp.simulate.irt(1000, bp.ItemBank(a=[0.5, 0.7, 1, 1.5, 2, 2.5], b=0, D=1), seed=1)
    fits = {m: bp.fit_irt(data, m, seed=1, draws=200, chains=2, progress=False) for m in ("1pl", "2pl")}
    assert bp.compare(fits).recommendation == "2pl"


def test_which_models_are_nested():
    def unsampled(model, guessing="item", group=None, population="normal"):
        data = bp.simulate.irt(100, 4, ["2pl", "2pl", "gpcm", "gpcm"], seed=1, group=group)
        with cheap_draws(), pytest.warns(bp.MeasurementWarning):
            return bp.fit_irt(data, model, guessing=guessing, population=population, draws=10, progress=False)

    nested = bp.IRTFit.comparer.nested_in
    chain = [unsampled("rasch"), unsampled("2pl"), unsampled("3pl", "common"), unsampled("3pl")]
    chain.append(unsampled("3pl", group=["a", "b"] * 50))
    chain.append(unsampled("3pl", group=["a", "b"] * 50, population="learned"))
    for smaller, larger in combinations(chain, 2):
        assert nested(smaller, larger) and not nested(larger, smaller)
    assert not nested(chain[0], unsampled("graded"))


def test_ctt_fits_are_compared_with_each_other_but_not_with_irt_fits():
    data = irt_fits.responses("bfi")
    fits = {model: bp.fit_ctt(data, model, seed=1, progress=False) for model in ("parallel", "congeneric")}
    table = bp.compare(fits)
    assert table.recommendation == "congeneric" and table.loc["congeneric", "lr_df"] == 8
    # In a large sample, leave-one-out and AIC estimate the same thing.
    np.testing.assert_allclose(table["elpd"], -table["aic"] / 2, atol=5)
    with pytest.raises(bp.ModelError, match="different kinds"):
        bp.compare({"ctt": fits["parallel"], "irt": irt_fits.fit("bfi", "graded", "normal")})


def test_other_data_and_other_arguments_are_refused(lsat7):
    with pytest.raises(bp.DataError, match="different data: the scores differ"):
        bp.compare({"7": lsat7["2pl"], "6": irt_fits.fit("lsat6")})
    with pytest.raises(bp.DataError, match="only one has"):
        bp.compare({"7": lsat7["2pl"], "sat": irt_fits.fit("sat12")})
    for wrong in ([*lsat7.values()], {"2pl": lsat7["2pl"]}, {**lsat7, "bank": lsat7["2pl"].bank}):
        with pytest.raises(bp.ModelError, match="compare takes"):
            bp.compare(wrong)
