"""Fits of several traits: against R, against a theta for each person, and what they refuse."""

import json

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayespsych as bp
from bayespsych.cli import main
from bayespsych.engine.backend.points import PLAIN
from bayespsych.engine.target import Target
from bayespsych.irt.fit.refusals import inheriting_only
from tests import reference
from tests.kinds.cheap_draws import cheap_draws

QUICK = {"seed": 1, "chains": 2, "draws": 400, "progress": False}
PASSAGES = ["R040", "R077", "R088", "R110", "R216"]
pytestmark = pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")


def z_scores(draws, table, name):
    table = pd.DataFrame(table).set_index("item")
    return (bp.summarize(draws)["median"] - table[name]) / table[f"se_{name}"]


def assert_scores_match(fit, trait, expected, suffix=""):
    found, eap = fit.scores(trait=trait).head(200), expected["eap"]
    np.testing.assert_allclose(found["theta"], eap[f"eap{suffix}"], atol=0.04)
    np.testing.assert_allclose(found["sd"], eap[f"psd{suffix}"], rtol=0.03)


def test_two_scales_of_bfi_agree_with_r():
    expected = json.loads(reference.path("bfi", "expected_correlated_traits.json").read_text())["graded_A_E"]
    data = bp.read_responses(reference.path("bfi"), id="person", items="[AE]?", reverse=["A1", "E1", "E2"])
    fit = bp.fit_irt(data, "graded", traits={"A": "A*", "E": "E*"}, **QUICK)
    (r,), (se,) = expected["correlations"]["r"], expected["correlations"]["se"]
    assert abs(fit.summary().loc["correlation[A, E]", "median"] - r) < se
    assert (z_scores(fit.posterior["a"], expected["items"], "a").abs() < 1).mean() >= 0.9
    assert_scores_match(fit, "E", expected, "_E")
    assert float(fit.reliability("A").median()) == pytest.approx(
        expected["empirical_reliability"]["A"], abs=0.01
    )
    # One call for each trait gives parts of the same joint draws.
    first, second = (fit.plausible_values(3, trait=name) for name in "AE")
    assert first.corrwith(second).mean() == pytest.approx(r, abs=0.03)


def test_the_passages_of_pisa_agree_with_r_and_widen_the_scores():
    expected = json.loads(reference.path("pisa2000_germany", "expected_bifactor.json").read_text())
    traits, testlet = {name: f"{name}*" for name in PASSAGES}, expected["testlet"]
    data = bp.read_responses(
        reference.path("pisa2000_germany"), id="person", items=[*traits.values()], survey=False
    )
    fit = bp.fit_irt(data, "graded", traits=traits, structure="testlet", **QUICK)
    variances = bp.summarize(fit.posterior["testlet_sd"] ** 2)["median"]
    assert (abs(variances - testlet["testlets"]["variance"]) < testlet["testlets"]["se_variance"]).all()
    assert (z_scores(fit.posterior["a"], testlet["items"], "a_general").abs() < 1).mean() >= 0.9
    assert_scores_match(fit, None, testlet)

    one = bp.fit_irt(data, "graded", population="normal", **QUICK)
    table = bp.compare({"one": one, "testlet": fit})
    assert table.recommendation == "testlet" and table["against"].isna().all()
    for name, key in {"one": "one_factor", "testlet": "testlet"}.items():
        row, theirs = table.loc[name], expected[key]
        assert row["n_parameters"] == theirs["n_parameters"]
        assert row["elpd"] == pytest.approx(theirs["loglik"] - theirs["n_parameters"], abs=6)
        assert 1 - row["score_sd"] ** 2 == pytest.approx(theirs["empirical_reliability"], abs=0.01)
    passage = pd.Series(data.items, data.items).str[:4]
    for checked, dependent in ((one, True), (fit, False)):
        pairs = checked.check(replicates=100).pairs.reset_index()
        within = pairs["first"].map(passage) == pairs["second"].map(passage)
        assert (pairs["z"][within].mean() > 1) == dependent


@pytest.mark.parametrize("structure", ["correlated", "testlet", "bifactor"])
def test_the_integrated_model_agrees_with_a_theta_for_each_person(structure):
    data = bp.simulate.traits(100, {"A": 3, "B": 3}, "graded", categories=3, correlation=0.6, seed=1)
    names = ["a", "d", {"correlated": "correlation_z", "testlet": "testlet_sd"}.get(structure, "a_specific")]
    fits = [
        bp.fit_irt(
            data,
            "graded",
            traits=data.traits,
            structure=structure,
            marginal=marginal,
            **QUICK | {"draws": 600},
        )
        for marginal in (True, False)
    ]
    # A slope's own tail is too heavy for the Monte Carlo error of its SD to be estimated.
    one, other = (
        az.summary(x.posterior[names].assign(a=np.log(x.posterior["a"])), round_to="none") for x in fits
    )
    for moment in ("mean", "sd"):
        error = np.hypot(one[f"mcse_{moment}"], other[f"mcse_{moment}"])
        assert (abs(one[moment] - other[moment]) < 4 * error).all()
    theta = fits[1].posterior["theta"]
    sampled = bp.summarize(theta.sel(trait="A") if structure == "correlated" else theta)
    scores = fits[0].scores(trait=fits[0].traits[0])
    assert abs(sampled["mean"] - scores["theta"]).mean() < 0.04
    assert sampled["sd"].mean() == pytest.approx(scores["sd"].mean(), rel=0.03)


@pytest.fixture(scope="module")
def data():
    return bp.simulate.traits(150, {"A": 3, "B": 3}, seed=1)


@pytest.fixture(scope="module")
def cheap(data):
    with cheap_draws():
        return bp.fit_irt(data, traits=data.traits, **QUICK | {"draws": 20})


def test_nothing_is_computed_from_one_trait_in_silence(cheap, data):
    calls = {
        r"fit.dif\(\) is for one trait": cheap.dif,
        r"fit.scale\(\) is for one trait": lambda: cheap.scale(mean=500, sd=100),
        "added_value.. is about sum scores": cheap.added_value,
        "invariance.. is of a linear model": cheap.invariance,
        "fit.bank is for one trait": lambda: cheap.bank,
        "Name one of 'A', 'B' as trait=": cheap.scores,
        "as trait=": cheap.plausible_values,
        "method='wle' is for one trait": lambda: cheap.scores(method="wle", trait="A"),
        "for one trait": lambda: bp.prior_predictive(bp.models.irt(data, traits=data.traits)),
        "takes no traits=": lambda: bp.models.linking(data, traits=data.traits),
    }
    for message, call in calls.items():
        with pytest.raises(bp.ModelError, match=message):
            call()


def test_tables_of_several_traits_are_not_taken_for_one_traits_values(cheap):
    with pytest.raises(bp.DataError, match="plausible values of several traits"):
        bp.pool(cheap.plausible_values(2, trait=cheap.traits), lambda theta: (theta.mean(), theta.sem()))
    scores = cheap.scores(trait=cheap.traits)["A_theta"]
    with pytest.raises(bp.DataError, match="holds EAP scores"):
        bp.gap(scores[::2], scores[1::2])


def test_a_trait_may_have_the_name_of_another_column(data):
    with cheap_draws():
        fit = bp.fit_irt(data, traits={"reason": "A*", "reason_sd": "B*"}, **QUICK | {"draws": 20})
    table = fit.scores(trait=fit.traits)
    assert table.columns.is_unique
    for name in fit.traits:
        np.testing.assert_array_equal(table[f"{name}_theta"], fit.scores(trait=name)["theta"])


@pytest.mark.parametrize(("model", "said"), [("2pl", True), ("rasch", False)])
def test_two_testlets_with_free_slopes_are_said_to_lean_on_the_priors(data, model, said):
    # One testlet's slopes times c and the other's over c give the same likelihood, with other testlet SDs.
    with cheap_draws():
        fit = bp.fit_irt(data, model, traits=data.traits, structure="testlet", **QUICK | {"draws": 20})
    assert any("closer to the general trait" in note for note in fit.notes()) == said


def test_a_method_that_is_added_later_is_refused():
    class Later(bp.IRTFit):
        def novel(self):
            return 1

    with pytest.raises(bp.ModelError, match=r"fit.novel\(\) will not do"):
        inheriting_only("title", "will not do")(type("Several", (Later,), {})).novel(None)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"covariates": {"age": np.arange(150.0)}}, {}, "cannot take covariates="),
        ({"cluster": np.arange(150) // 10}, {}, "cannot take cluster="),
        ({}, {"population": "learned", "structure": "testlet"}, "jointly normal"),
        ({"group": np.arange(150) % 2}, {"drift": True}, "drift=True is for one trait"),
        (
            {},
            {"model": {f"{t}{k}": m for t, m in (("A", "rasch"), ("B", "2pl")) for k in (1, 2, 3)}},
            "'B' has no",
        ),
    ],
)
def test_what_the_model_lacks_is_refused(columns, options, message):
    data = bp.simulate.traits(150, {"A": 3, "B": 3}, seed=1, **columns)
    with pytest.raises(bp.ModelError, match=message):
        bp.models.irt(data, traits=data.traits, **options)


def test_an_opposed_trait_is_not_taken_for_reversed_items():
    data = bp.simulate.traits(600, {"A": 6, "B": 3}, correlation=-0.8, seed=1)
    assert data.concerns() and not bp.models.irt(data, traits=data.traits).specification.concerns


def test_a_refit_may_gain_or_lose_its_traits(cheap, data):
    with cheap_draws():
        one = cheap.refit(traits=None, progress=False)
        assert type(one) is bp.IRTFit
        assert type(one.refit(traits=data.traits, structure="testlet", progress=False)) is bp.TraitsFit


def test_a_set_correlation_reaches_simulated_responses(data):
    model, found = bp.models.irt(data, traits=data.traits), []
    for r in (-0.9, 0.9):
        fixed = pm.do(
            model, {"correlation": np.array([[1, r], [r, 1]]), "a": np.full(6, 3.0), "b": np.zeros(6)}
        )
        drawn = pm.draw(fixed["responses"], random_seed=1, mode="FAST_COMPILE")
        found.append(np.corrcoef(drawn[:, :3].sum(axis=1), drawn[:, 3:].sum(axis=1))[0, 1])
    assert found[0] < -0.5 and found[1] > 0.5


def test_the_command_writes_every_traits_scores_and_scores_new_people(data, tmp_path, capsys):
    data.scores.to_pandas().to_csv(file := tmp_path / "answers.csv")
    words = [
        "irt",
        str(file),
        "--id",
        "person",
        "--traits",
        "A=A*",
        "B=B1,B2,B3",
        "--out",
        str(tmp_path / "fit"),
    ]
    assert main([*words, "--dif"]) != 0 and "cannot go with" in capsys.readouterr().err
    with cheap_draws():
        main([*words, "--draws", "20", "--plausible-values", "2", "--no-checks"])
        main(
            [
                "score",
                str(tmp_path / "fit" / "fit.nc"),
                str(file),
                "--id",
                "person",
                "--out",
                str(tmp_path / "new"),
            ]
        )
    own, again = (pd.read_csv(tmp_path / folder / "scores.csv") for folder in ("fit", "new"))
    assert {"A_theta", "A_sd", "B_lower"} <= set(own) and own.equals(again)
    assert list(pd.read_csv(tmp_path / "fit" / "plausible_values.csv"))[1:] == [
        "A_pv1",
        "A_pv2",
        "B_pv1",
        "B_pv2",
    ]
    assert "How the traits relate" in (tmp_path / "fit" / "report.html").read_text()


def test_the_correction_of_the_integral_cannot_draw_a_slope_away():
    data = bp.simulate.traits(100, dict.fromkeys("ABC", 3), correlation=0.8, seed=1)
    model = bp.models.irt(data, traits=data.traits)
    target = Target(model, model.specification.start)
    draws = target.parameters_at(target.start + np.random.default_rng(1).normal(0, 0.3, (12, target.size)))
    target.likelihood.improve(draws)
    for item in np.eye(len(data.items)):
        steep = draws[0] | {"a": draws[0]["a"] + 1e6 * item}
        assert target.likelihood.total(steep).eval(mode=PLAIN) < 0
