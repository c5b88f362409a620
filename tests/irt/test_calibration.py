"""Default fits: against mirt on real data, and on hard inputs."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import special, stats

import bayespsych as bp
from bayespsych.fits.sensitivity import prior_driven
from tests import cases, irt_fits, reference

QUIET = {"seed": 1, "progress": False}


@pytest.mark.parametrize(
    ("name", "model"),
    [(name, "2pl") for name in ("lsat6", "lsat7", "sat12", "pirls2011")] + [("pirls2011 independent", "3pl")],
)
def test_default_fits_pass_their_diagnostics(name, model):
    assert irt_fits.fit(name, model).diagnostics().ok


def test_pirls_is_within_mirts_standard_errors():
    fit = irt_fits.fit("pirls2011", "2pl", "normal")
    theirs = reference.expected("pirls2011")["2pl"]["items"]
    table = fit.item_table().loc[theirs["item"]]
    for name in ("a", "b"):
        assert (np.abs(table[name] - theirs[name]) <= theirs[f"se_{name}"]).mean() >= 0.9
    eaps = pd.read_csv(reference.path("pirls2011", "eap_2pl.csv"))["eap"]
    assert np.corrcoef(fit.scores()["theta"], eaps)[0, 1] > 0.999


@pytest.mark.parametrize(
    ("name", "model", "path"),
    [
        ("bfi", "graded", "graded"),
        ("bfi", "gpcm", "gpcm"),
        ("timss2011_mixed", "2pl", "2pl_gpcm"),
        ("timss2011_mixed", "graded", "2pl_graded"),
    ],
)
def test_mirts_polytomous_estimates_lie_in_the_intervals(name, model, path):
    expected = reference.expected(name)
    theirs = pd.DataFrame(expected.get("irt_N", expected)[path]["items"]).set_index("item")
    # These two have slopes of up to 5, too steep to be a fair target.
    theirs = theirs.drop(["M032760A", "M032760C"], errors="ignore")
    fit = irt_fits.fit(name, model, "normal")
    assert fit.diagnostics().ok
    for column in theirs.columns.intersection(["a", "b", "b1", "b2", "b3", "b4", "b5"]):
        values = theirs[column].dropna()
        table = fit.item_table().loc[values.index]
        assert values.between(table[f"{column}_lower"], table[f"{column}_upper"]).all()
    assert ("generalised partial credit" in repr(fit)) == (model == "2pl")


def test_the_crosscheck_lays_ml_beside_the_posterior():
    fit, expected = irt_fits.fit("lsat7"), reference.expected("lsat7")["2pl"]
    table = fit.crosscheck()
    assert_allclose(table["classical"], expected["items"]["a"] + expected["items"]["b"], atol=2e-3)
    assert_allclose(table["posterior"], fit.summary()["median"])
    assert table["agrees"].all()
    assert fit.comparer.maximum_likelihood(fit) == (pytest.approx(expected["loglik"], abs=1e-3), 10)
    assert pickle.loads(pickle.dumps(fit)).crosscheck().equals(table)


def plain_joint(fit, answers, mean, sd):
    """The joint density (draw, node) of one person's right-or-wrong answers and theta, over every draw."""
    nodes = np.linspace(-7, 7, 141)
    a, d = (fit.posterior[name].to_numpy().reshape(-1, len(answers), 1) for name in ("a", "d"))
    chances = special.expit((2 * answers[:, None] - 1) * (a * nodes + d))
    return nodes, chances.prod(axis=1) * stats.norm.pdf(
        nodes, np.reshape(mean, (-1, 1)), np.reshape(sd, (-1, 1))
    )


def plain_eap(*arguments):
    nodes, joint = plain_joint(*arguments)
    weights = (joint / joint.sum(axis=1, keepdims=True)).mean(axis=0)
    return weights @ nodes, np.sqrt(weights @ nodes**2 - (weights @ nodes) ** 2)


def test_scores_integrate_over_all_the_item_draws():
    fit = irt_fits.fit("lsat7")
    scores, answers = fit.scores(), fit.data.scores.to_numpy()
    for person in (0, 100, 400, 999):
        assert_allclose(
            scores[["theta", "sd"]].iloc[person], plain_eap(fit, answers[person], 0, 1), atol=0.005
        )
    pd.testing.assert_frame_equal(fit.bank.score(fit.data), scores, check_exact=True)
    pd.testing.assert_frame_equal(
        fit.scores(fit.data.select(people=[400])), scores.iloc[[400]], check_exact=True
    )


def test_peoples_log_likelihoods_are_marginal():
    fit = irt_fits.fit("lsat7")
    ((found, counts),) = fit.comparer.log_likelihoods(fit)
    assert counts.sum() == 1000
    plain = np.log(0.1 * plain_joint(fit, fit.data.scores.to_numpy()[400], 0, 1)[1].sum(axis=1)).reshape(
        4, -1
    )
    assert_allclose(found[:, [0, -1], 400], plain[:, [0, -1]], atol=1e-6)


def test_groups_change_a_score_only_when_asked(tmp_path):
    generator = np.random.default_rng(1)
    group = np.repeat(["low", "high"], [600, 300])
    data = bp.simulate.irt(items=6, theta=generator.normal(group == "high"), group=group, seed=generator)
    fit = bp.fit_irt(data, reference="low", **QUIET)
    answers = np.array([1.0, 0, 1, 1, 0, 1])
    twins = bp.Responses.from_array([answers, answers], group=["low", "high"])
    means, sds = (
        fit.posterior[name].sel(group=["low", "high"]).to_numpy() for name in ("group_mean", "group_sd")
    )
    mean = means @ [2 / 3, 1 / 3]
    pooled = plain_eap(fit, answers, mean, np.sqrt((sds**2 + means**2) @ [2 / 3, 1 / 3] - mean**2))
    assert_allclose(fit.scores(twins)[["theta", "sd"]], [pooled, pooled], atol=0.005)
    own = [plain_eap(fit, answers, means[..., k], sds[..., k]) for k in range(2)]
    assert_allclose(fit.scores(twins, conditional=True)[["theta", "sd"]], own, atol=0.005)
    assert fit.scores(twins, "map", conditional=True)["theta"].diff().iloc[1] > 0.1
    assert fit.crosscheck().loc["group_mean[high]", "agrees"]

    bare = bp.load(fit.save(tmp_path / "fit.nc", people=False))
    assert repr(bare) == repr(fit)
    pd.testing.assert_frame_equal(bare.scores(twins), fit.scores(twins), check_exact=True)
    with pytest.raises(bp.DataError, match="people=False"):
        bare.scores()


def test_unit_loading_is_the_same_model_on_another_scale():
    fit = irt_fits.fit("lsat7")
    moved, a = fit.unit_loading("item3"), fit.posterior["a"]
    assert_allclose(moved["a"], a / a.sel(item="item3"))
    assert_allclose(moved["variance"], a.sel(item="item3") ** 2)
    assert_allclose(moved["d"], fit.posterior["d"])


def test_categories_may_start_anywhere():
    fit = irt_fits.fit("lsat7")
    shifted = bp.fit_irt(bp.read_responses(fit.data.scores.to_pandas() + 1), **QUIET)
    pd.testing.assert_frame_equal(shifted.summary(), fit.summary())
    assert shifted.score_table().index.tolist() == [5, 6, 7, 8, 9, 10]


def test_a_person_with_no_responses_changes_nothing_and_is_counted():
    fit = irt_fits.fit("lsat7")
    frame = fit.data.scores.to_pandas().reindex([*fit.data.people, "absent"])
    with pytest.warns(bp.MeasurementWarning, match="1 of 1,001 people answered no item"):
        padded = bp.fit_irt(bp.read_responses(frame), **QUIET)
    difference = (padded.summary()["median"] - fit.summary()["median"]) / fit.summary()["sd"]
    assert difference.abs().max() < 0.15
    assert np.isnan(padded.scores().loc["absent", "theta"])


def test_constant_and_reversed_items_stay_and_are_named():
    scores = bp.simulate.irt(300, 8, seed=2).score_array()
    scores[:, 0], scores[:, 1] = 1, 1 - scores[:, 1]
    with pytest.warns(bp.MeasurementWarning) as caught:
        fit = bp.fit_irt(bp.Responses.from_array(scores), **QUIET)
    for text in (" ".join(str(each.message) for each in caught), repr(fit)):
        assert "same score on 'item1'" in text and "against the other items: 'item2'" in text
    assert np.isfinite(fit.summary()).all(axis=None)
    assert fit.crosscheck().loc["a[item1]", ["classical", "agrees"]].isna().all()


def test_a_category_that_nobody_chose_can_still_be_scored():
    scores = bp.simulate.irt(400, 4, "graded", seed=3).score_array() + 1
    scores[scores[:, 0] == 3, 0] = 2
    fit = bp.fit_irt(bp.read_responses(pd.DataFrame(scores, columns=list("wxyz"))), "graded", **QUIET)
    assert fit.diagnostics().ok
    assert fit.score_table().index.tolist() == list(range(4, 21))
    new = bp.Responses.from_array([[2, 3, 3, 3], [3, 3, 3, 3], [4, 3, 3, 3]], items=list("wxyz"))
    assert (fit.scores(new)["theta"].diff().iloc[1:] > 0).all()


def test_more_items_than_people_fit():
    data = bp.simulate.irt(12, 30, seed=4)
    with pytest.warns(bp.MeasurementWarning):
        fit = bp.fit_irt(data, **QUIET)
    assert fit.scores()["theta"].corr(data.theta) > 0.7
    assert len(fit.crosscheck()) == 60


@pytest.mark.parametrize(
    "scores", [[[0], [1]], [[0, 1], [1, 1], [0, 0]], [[1, 0, 1]], [[0, 1, 0.5], [1, 0, 1], [1, 1, 0]]]
)
def test_one_item_two_items_one_person_and_fractions_are_refused(scores):
    with pytest.raises((bp.DataError, bp.ModelError)):
        bp.fit_irt(bp.Responses.from_array(scores), "2pl", **QUIET)


def test_the_note_on_priors_follows_their_measured_influence():
    # With five items, as in the LSAT, the priors do give the steepest one's intercept over half of its precision.
    assert "much of the work" not in repr(bp.fit_irt(bp.simulate.irt(2000, 12, seed=1), **QUIET))
    tight = bp.fit_irt(bp.datasets.load("lsat7"), priors={"a": "LogNormal(0, 0.03)"}, **QUIET)
    assert "much of the work for the slope of every item." in repr(tight)


def test_a_large_graded_fit_does_not_blame_its_priors():
    assert "much of the work" not in repr(irt_fits.fit("bfi", "graded", "normal"))


@pytest.mark.parametrize("seed", [1, 4])
def test_a_long_tail_does_not_pass_for_a_strong_prior(seed):
    """With 1,000 people the data decide, though the steepest item's draws are skewed."""
    fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=seed, progress=False)
    assert not any("priors do much" in note for note in fit.notes())


def test_a_prior_is_marked_once_it_has_over_half_of_the_precision():
    # A Normal(0, 1) prior on each of four means, whose data have these precisions and estimates.
    precision, estimate = np.array([0.5, 2, 100, 100]), np.array([0, 0, 5, 15])
    centre, sd = precision * estimate / (1 + precision), (1 + precision) ** -0.5
    values = np.random.default_rng(1).normal(centre, sd, (4, 4000, 4))
    draws = xr.DataArray(values, dims=("chain", "draw", "mean"))
    idata = xr.DataTree.from_dict({"sample_stats": xr.Dataset({"log_prior": -(draws**2).sum("mean") / 2})})
    assert prior_driven(idata, draws).values.tolist() == [True, False, False, True]


def test_like_items_share_an_end_that_nobody_chose():
    frame = pd.read_csv(cases.path("unchosen_end.csv"))
    fit = bp.fit_irt(bp.read_responses(frame), "graded", **QUIET)
    table = fit.item_table()
    assert table.loc["q2", "b6"] == pytest.approx(2.02, abs=0.05)
    assert "Nobody scored '1 on q2'" in repr(fit)
    new = bp.Responses.from_array([[4, 1, 4, 4, 4], [4, 2, 4, 4, 4]], items=list(frame))
    assert fit.scores(new)["theta"].is_monotonic_increasing


@pytest.mark.parametrize(
    ("tops", "counts", "expected"),
    [
        ([4, 4, 4, 4], [50, 50, 50, 50], 4),
        ([4, 4, 4, 4], [170, 25, 5], 4),
        ([5, 5, 5, 5], [50, 50, 50, 50], 3),
        ([1, 1, 3, 3], [70, 70, 60], 2),
        ([2, 2, 2, 2], [195, 5], 1),
    ],
    ids=["one short of the rest", "a rare symptom", "a shorter scale", "a mixed test", "right or wrong"],
)
def test_an_item_is_shorter_only_where_the_data_show_it(tops, counts, expected):
    columns = [np.repeat(range(len(counts)), counts), *(np.arange(200) % (top + 1) for top in tops)]
    assert bp.Responses.from_array(np.column_stack(columns)).category_values()["item1"][-1] == expected


def test_a_trusted_copy_is_named_and_does_not_run_away():
    data = bp.read_responses(cases.path("copied_item.csv"), trust=["copy"])
    with pytest.warns(bp.MeasurementWarning, match="'copy' repeats 'q3'"):
        fit = bp.fit_irt(data, **QUIET)
    assert fit.diagnostics().ok
    assert "'q3', 'copy' are copies" in repr(fit)
    assert fit.posterior["a"].max() < 4
