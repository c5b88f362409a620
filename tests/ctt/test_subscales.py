"""Several traits in a linear model, against lavaan's values, a model with people's own scores, and simulated truth."""

import json
from functools import cache

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayespsych as bp
from bayespsych.cli import main
from tests import reference

pytestmark = pytest.mark.filterwarnings("ignore:The model does not reproduce")
ABILITIES = {"spatial": "t0[1-4]*", "verbal": "t0[5-9]*", "speed": "t1[0-3]*", "memory": "t1[4-9]*"}
FIVE, THREE = ({name: f"{name}*" for name in names} for names in ("ACENO", "ABC"))
QUIETLY = {"seed": 1, "progress": False}


def holzinger():
    return bp.read_responses(reference.path("holzinger_swineford"), items="t*")


def of_bfi(name):
    return json.loads(reference.path("bfi", "expected_factor_models.json").read_text())[name]


@cache
def fitted(structure):
    """Of simulated data in which the third subscale is hardly more than the general trait."""
    loadings = {"A": [0.6] * 4, "B": [0.5] * 4, "C": [0.15] * 4}
    data = bp.simulate.subscales(800, loadings, general=[0.5, 0.6, 0.55, 0.45] * 3, missing=0.03, seed=1)
    return bp.fit_ctt(data, traits=THREE, structure=structure, **QUIETLY)


def medians(draws):
    return draws.median(["chain", "draw"]).to_numpy()


def test_the_bifactor_model_agrees_with_lavaan():
    expected, fit = (
        reference.expected("holzinger_swineford")["bifactor"],
        bp.fit_ctt(holzinger(), traits=ABILITIES, structure="bifactor", **QUIETLY),
    )
    indices, names = expected["indices_raw"], ["omega", "omega_hierarchical", "ecv"]
    total = [indices[name] for name in ("omega_total", *names[1:])]
    assert fit.diagnostics().ok and fit.crosscheck()["agrees"].all()
    assert fit.summary()["median"][names].tolist() == pytest.approx(total, abs=0.02)
    assert fit.crosscheck()["classical"][names].tolist() == pytest.approx(total, abs=1e-4)
    for name in ("omega", "omega_specific"):
        found = [medians(fit.reliability(trait=trait)[name]) for trait in ABILITIES]
        assert found == pytest.approx(indices["subscales"][name], abs=0.02)
    assert fit.comparer.maximum_likelihood(fit) == pytest.approx((expected["fit"]["loglik"], 76), abs=1e-3)
    prmse = reference.expected("holzinger_swineford")["prmse"]["subscores"]
    for name in ("prmse_subscore", "prmse_total", "prmse_both"):
        assert medians(fit.added_value()[name]) == pytest.approx(prmse[name], abs=0.006)


def test_correlated_traits_agree_with_lavaan(bfi):
    expected, fit = of_bfi("five_factors"), bp.fit_ctt(bfi("ACENO"), traits=FIVE, **QUIETLY)
    assert fit.diagnostics().ok and not fit.record.concerns
    table = fit.scale_table()
    assert table["omega"].to_dict() == pytest.approx(expected["omega"], abs=0.02)
    pairs = pd.DataFrame(expected["parameters"]).query("op == '~~' and lhs != rhs")
    assert len(pairs) == 10
    assert all(
        abs(table.loc[pair.lhs, f"true_r_{pair.rhs}"] - pair.estimate) < pair.se / 2
        for pair in pairs.itertuples()
    )
    assert fit.comparer.maximum_likelihood(fit) == pytest.approx((expected["fit"]["loglik"], 85), abs=1e-2)
    totals = pd.DataFrame({name: bfi(name).scores.sum("item", skipna=False) for name in FIVE})
    assert table.filter(regex="^r_").to_numpy() == pytest.approx(totals.corr().to_numpy(), abs=0.015)
    assert table[["mean", "sd"]].to_numpy() == pytest.approx(
        totals.agg(["mean", "std"]).T.to_numpy(), abs=0.06
    )


def test_classical_prmses_are_habermans(bfi):
    cases = (
        (holzinger(), ABILITIES, reference.expected("holzinger_swineford")["prmse"]),
        (bfi("ACENO"), FIVE, of_bfi("prmse")),
    )
    for data, traits, expected in cases:
        found = bp.classical.added_value(data, traits)
        assert found.to_numpy() == pytest.approx(
            pd.DataFrame(expected["subscores"])[found.columns].to_numpy(), abs=1e-6
        )


def test_the_classical_steps_of_invariance_are_lavaans(bfi):
    found, expected = bp.classical.invariance(bfi("N", group="gender")), of_bfi("invariance_N")
    table = pd.DataFrame({step: expected[step]["fit"] for step in found.index}).T
    shared = found.columns.intersection(table.columns)
    assert len(shared) == 8 and found[shared].to_numpy() == pytest.approx(table[shared].to_numpy(), abs=1e-3)
    assert found["p"][1:].tolist() == pytest.approx(expected["steps"]["p"], rel=1e-3)


@pytest.mark.parametrize("structure", ["correlated", "bifactor"])
def test_integrating_people_out_changes_nothing(structure):
    data = bp.simulate.subscales(100, dict.fromkeys("ABC", (0.5, 0.5, 0.5)), general=0.5, missing=0.1, seed=1)
    # Priors that keep each trait from its mirror image, and each error from zero, where people's own scores stall.
    priors = dict.fromkeys(["loading_z", "specific_z"][: 1 + (structure == "bifactor")], "Normal(0.6, 0.15)")
    fit = bp.fit_ctt(data, traits=THREE, structure=structure, priors=priors, **QUIETLY)
    model, x = (
        bp.models.true_score(data, traits=THREE, structure=structure, priors=priors),
        data.score_array(),
    )
    (person, item), trait = np.nonzero(~np.isnan(x)), np.repeat([0, 1, 2], 3)
    with model:
        own, general = pm.Normal("own", shape=(100, 3)), pm.Normal("general", shape=100)
        if structure == "correlated":
            r = model["correlation"]
            rest, partial = pm.math.sqrt(1 - r[0, 1] ** 2), r[1, 2] - r[0, 1] * r[0, 2]
            last = pm.math.sqrt(1 - r[0, 2] ** 2 - (partial / rest) ** 2)
            second, third = (
                r[0, 1] * own[:, 0] + rest * own[:, 1],
                r[0, 2] * own[:, 0] + partial / rest * own[:, 1] + last * own[:, 2],
            )
            own = pm.math.stack([own[:, 0], second, third], axis=1)
            true = model["loading"] * own[:, trait]
        else:
            true = model["loading"] * general[:, None] + model["loading_specific"] * own[:, trait]
        pm.Deterministic("second", own[:, 1])
        pm.Normal(
            "x", (model["item_mean"] + true)[person, item], model["error_sd"][item], observed=x[person, item]
        )
    unseen = pm.observe(model, {"responses": np.full_like(x, np.nan)})
    joint = bp.sample(unseen, draws=700, target_accept=0.8, **QUIETLY)["posterior"].to_dataset()
    names = [
        "loading",
        "error_sd",
        "omega_gaussian",
        "correlation" if structure == "correlated" else "loading_specific",
    ]
    scores = fit.scores(trait="B").rename(columns={"theta": "mean"}).reset_index(drop=True)
    for ours, theirs in (
        (bp.summarize(fit.posterior[names]), bp.summarize(joint[names])),
        (scores, bp.summarize(joint["second"])),
    ):
        # About four Monte Carlo errors.
        assert (abs(ours["mean"] - theirs["mean"]) <= 0.15 * theirs["sd"]).all()
        assert ours["sd"].to_numpy() == pytest.approx(theirs["sd"].to_numpy(), rel=0.1)


def test_a_subscore_adds_value_only_where_it_has_a_trait_of_its_own():
    chance = (fitted("bifactor").added_value()["added_value"] > 0).mean(["chain", "draw"])
    assert chance[0] > 0.99 and chance[2] < 0.5


def test_a_subscale_that_needs_reversing_is_named_and_gets_no_verdict():
    data = bp.simulate.subscales(300, {"A": [0.7, 0.7, -0.7, -0.7], "B": [0.7] * 3}, 0.5, seed=1)
    with pytest.warns(bp.MeasurementWarning, match="Probably reversed"):
        fit = bp.fit_ctt(data, traits={"A": "A*", "B": "B*"}, **QUIETLY)
    assert np.isnan(medians(fit.added_value()["added_value"])).tolist() == [True, False]
    assert any("A cannot be judged" in line for line in bp.report.Analysis.of(fit).content.findings)


def test_comparison_takes_one_trait_beside_several():
    several = {name: fitted(name) for name in ("correlated", "bifactor")}
    table = bp.compare({"one": bp.fit_ctt(several["bifactor"].data, **QUIETLY), **several})
    assert table.index[-1] == "one" and table["against"].isna().all()
    assert table["n_parameters"][["one", *several]].tolist() == [36, 39, 48]
    # `compare` takes 1,000 of the draws.
    loo = az.loo(several["correlated"].to_arviz(log_likelihood=True, draws=1000), reff=1.0)
    # ArviZ's variance divides by n - 1.
    assert (loo.elpd, loo.se * np.sqrt(799 / 800)) == pytest.approx(
        tuple(table.loc["correlated", ["elpd", "se"]]), abs=0.005
    )


def test_subscales_true_totals_are_covered_and_add_up():
    rng = np.random.default_rng(1)
    theta = rng.multivariate_normal([0, 0], [[1, -0.7], [-0.7, 1]], 1500)
    data = bp.Responses.from_array(0.7 * theta.repeat(3, axis=1) + rng.normal(5, 0.7, (1500, 6)))
    fit = bp.fit_ctt(data, "parallel", traits={"y": "*[456]", "x": "*[123]"}, **QUIETLY)
    x, y = (fit.true_scores(trait=name) for name in "xy")
    assert 0.93 < pd.Series(15 + 2.1 * theta[:, 0], x.index).between(x["lower"], x["upper"]).mean() < 0.97
    pd.testing.assert_series_equal(x["true_score"] + y["true_score"], fit.true_scores()["true_score"])


def test_mirror_images_of_one_trait_make_the_same_fit():
    fit = fitted("bifactor")
    idata = fit.idata.copy(deep=True)
    idata["posterior"]["specific_z"][0, :, 4:8] *= -1
    idata["posterior"]["specific_mean"][0, :, 1] *= -1
    again = bp.CTTFit.from_draws(idata, bp.models.true_score(fit.data, traits=THREE, structure="bifactor"))
    pd.testing.assert_frame_equal(bp.summarize(again.posterior), bp.summarize(fit.posterior))


def test_invariance_finds_the_items_that_differ_and_their_part_of_the_gap():
    rng, second = np.random.default_rng(1), np.arange(3000) >= 1500
    theta = np.where(second, rng.normal(0.5, 1.3, 3000), rng.normal(size=3000))
    loading, intercept = 1.4 - np.outer(second, np.eye(8)[1]) * 0.6, np.outer(second, np.eye(8)[0])
    x = intercept + loading * theta[:, None] + rng.normal(0, 1.2, (3000, 8))
    data = bp.Responses.from_array(x, background={"site": np.where(second, "a", "b")})
    found = bp.fit_ctt(data, **QUIETLY).invariance("site", reference="b")
    items, draws = found.item_table().loc["a"], found.draws.isel(group=0, trait=0, drop=True)
    assert found.diagnostics().ok and list(items.index[items["flagged"]]) == ["item1", "item2"]
    truth = {"intercept_shift[item1]": 1, "loading_shift[item2]": -0.6, "effect[item2]": -0.3}
    truth |= {"gap_from_items": 0.7, "gap_from_trait": 5.6, "standardized_gap": 0.5, "sd_ratio": 1.3}
    table = bp.summarize(draws).loc[list(truth)]
    assert (abs(table["median"] - pd.Series(truth)) < 3 * table["sd"]).all()
    totals = x.sum(axis=1)
    assert medians(draws["gap"]) == pytest.approx(totals[second].mean() - totals[~second].mean(), abs=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.scores(), "no general one. Choose one of 'A'"),
        (lambda fit: fit.reliability("D"), "Unknown trait 'D'"),
        (lambda fit: fit.norms(), r"norms\(\) is for one scale"),
        (lambda fit: fit.reliable_change(fit.data, fit.data), r"reliable_change\(\) is for one scale"),
        (lambda fit: fit.invariance(), "needs groups"),
        (lambda fit: fit.refit(structure="testlet"), "no testlet structure"),
        (lambda fit: fit.refit(model="parallel", structure="bifactor"), "cannot be parallel"),
        (lambda fit: fit.refit(traits={"A": "A[12]"}, structure="bifactor"), "needs 3 items"),
    ],
)
def test_what_several_traits_cannot_do_is_refused_by_name(call, message):
    with pytest.raises((bp.ModelError, bp.DataError), match=message):
        call(fitted("correlated"))


def test_the_command_writes_the_subscales_and_their_invariance(tmp_path):
    data = bp.simulate.subscales(300, {"A": [0.7] * 4, "B": [0.7] * 3}, 0.4, thresholds=[-1, 0, 1], seed=1)
    data.scores.to_pandas().assign(sex=["f", "m"] * 150, other="text").to_csv(tmp_path / "data.csv")
    words = ["--group", "sex", "--traits", "A=A*", "B=B1,B2,B3", "--invariance", "--seed", "1"]
    words += ["--reference", "m"]
    assert main(["ctt", str(tmp_path / "data.csv"), *words, "--out", str(tmp_path)]) == 0
    alpha = pd.read_csv(tmp_path / "scales.csv", index_col=0).loc["B", "alpha"]
    assert alpha == pytest.approx(bp.classical.alpha(data.select(items="B*")), abs=0.01)
    assert len(pd.read_csv(tmp_path / "trait_scores.csv")) == 600
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Each group less m," in page and "Do the subscores add value?" in page


def test_booklets_borrow_what_they_lack_from_the_subscales_model():
    whole = bp.simulate.subscales(3000, {"A": [0.8] * 4, "B": [0.8] * 4}, 0.1, seed=1)
    x = whole.score_array()
    # Only A2 and B2 are in both booklets.
    x[::2, [0, 4]] = x[1::2, [2, 3, 6, 7]] = np.nan
    data = bp.Responses.from_array(x, whole.items, group=np.arange(3000) % 3)
    fit = bp.fit_ctt(data, traits={"A": "A*", "B": "B*"}, **QUIETLY)
    own, shared = 4 + 12 * 0.64, 16 * 0.064
    truth = {"alpha": 8 / 7 * (1 - 4 / (own + shared)), "observed_correlation[A, B]": shared / own}
    table = pd.concat([fit.summary(), bp.summarize(fit.scales()[["observed_correlation"]])]).loc[list(truth)]
    assert (abs(table["median"] - pd.Series(truth)) < 3 * table["sd"]).all()
    with pytest.raises(bp.DataError, match="one subscale at a time"):
        fit.by_group()
