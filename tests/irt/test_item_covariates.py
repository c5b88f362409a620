"""Difficulty regressed on item covariates."""

import json

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayespsych as bp
from bayespsych.cli import main
from tests import reference
from tests.kinds.cheap_draws import cheap_draws

SAMPLE = ["chain", "draw"]
TERMS = ["mode=do", "situation=self", "behavior=scold", "behavior=shout"]
FEATURES = pd.DataFrame(
    {"item": [f"item{k}" for k in range(1, 8)], "words": [9, 4, 7, 2, 5, 3, 6], "topic": list("xyxyyxy")}
)


@pytest.fixture(scope="module")
def aggression():
    table = pd.read_csv(reference.path("verbal_aggression", "items.csv"))
    table["mode"] = pd.Categorical(table["mode"], ["want", "do"])
    data = bp.read_responses(reference.path("verbal_aggression"), items=list(table["item"])).cut(1)
    options = {"item_covariates": table, "population": "normal", "seed": 1}
    return data, table, {x: bp.fit_irt(data, "rasch", item_residual=x, **options) for x in (True, False)}


@pytest.mark.parametrize(("residual", "key"), [(False, "lltm"), (True, "lltm_item_residual")])
def test_effects_are_within_half_a_standard_error_of_lme4s(aggression, residual, key):
    expected = json.loads(reference.path("verbal_aggression", "expected_lltm.json").read_text())[key]
    fit, (easiness, se) = (
        aggression[2][residual],
        (np.array(expected["coefficients"][x]) for x in ("estimate", "se")),
    )
    found = fit.summary().loc[["item_intercept", *(f"item_beta[{term}]" for term in TERMS)]]
    assert fit.diagnostics().ok
    assert (np.abs(found["median"] + easiness) < se / 2).all()
    # Unlike ML, the posterior allows for not knowing the residual SD.
    assert found["sd"].to_numpy() == pytest.approx(se, rel=0.3 if residual else 0.1)
    assert fit.comparer.maximum_likelihood(fit)[1] == expected["n_parameters"]


def test_the_same_model_written_by_hand_agrees(aggression):
    data, table, fits = aggression
    x = np.column_stack([table[term.split("=")[0]] == term.split("=")[1] for term in TERMS]).astype(float)
    with pm.Model():
        beta = pm.Normal("effects", 0, 1.5 / x.std(axis=0))
        mean = pm.Normal("centre", 0, 2) + (x - x.mean(axis=0)) @ beta
        prior = pm.Normal.dist(mean, pm.HalfNormal("spread", 1))
        model = bp.models.irt(data, "rasch", priors={"b": prior}, population="normal")
    theirs, ours = bp.sample(model, seed=2)["posterior"], fits[True].posterior
    pairs = [
        ("effects", ours["item_beta"].sel(item_covariate=TERMS)),
        ("spread", ours["item_residual_sd"]),
        ("b", ours["b"]),
    ]
    for name, draws in pairs:
        sd = draws.std(SAMPLE).to_numpy()
        assert (
            np.abs(theirs[name].mean(SAMPLE).to_numpy() - draws.mean(SAMPLE).to_numpy()) < 0.12 * sd
        ).all()
        assert theirs[name].std(SAMPLE).to_numpy() == pytest.approx(sd, rel=0.1)


def test_a_new_items_difficulty_has_the_regressions_mean_and_a_residual(aggression, tmp_path):
    fit = bp.load(aggression[2][True].save(tmp_path / "fit.nc", people=False))
    new = pd.DataFrame({"item": ["new"], "mode": ["do"], "behavior": ["shout"], "situation": ["other"]})
    posterior = fit.posterior
    mean = posterior["item_intercept"] + posterior["item_beta"].sel(
        item_covariate=["mode=do", "behavior=shout"]
    ).sum("item_covariate")
    assert fit.predicted_difficulty(new, residual=False).squeeze("item").to_numpy() == pytest.approx(
        mean.to_numpy()
    )
    variance = mean.var() + (posterior["item_residual_sd"] ** 2).mean()
    assert fit.predicted_difficulty(new).var() == pytest.approx(float(variance), rel=0.08)
    with pytest.raises(bp.DataError, match="Unknown level of 'mode': 'think'"):
        fit.predicted_difficulty(new.assign(mode="think"))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (FEATURES.iloc[1:], "no row for 'item1'"),
        (FEATURES.drop(columns="item"), "needs the column 'item'"),
        (pd.concat([FEATURES, FEATURES.head(1)]), "each item once: 'item1'"),
        (
            FEATURES.assign(words=FEATURES["words"].mask(FEATURES["words"] == 4)),
            "'words' is missing for 'item2'",
        ),
        (FEATURES.assign(same=1), "'same' does not vary"),
        (FEATURES.assign(twice=2 * FEATURES["words"]), "'twice' follows from"),
        (FEATURES.assign(label=list("abcdeff")), "leave out labels"),
        (FEATURES.assign(topic=list("xyxyyxz")), "No calibrated item has 'topic' of 'z'"),
    ],
)
def test_a_table_that_cannot_be_used_is_refused(table, message):
    with pytest.raises(bp.DataError, match=message):
        bp.models.irt(bp.simulate.irt(50, 6, seed=1), "rasch", item_covariates=table)


def test_options_that_do_not_go_with_them_are_refused():
    data = bp.simulate.irt(50, 6, seed=1)
    with pytest.raises(bp.ModelError, match="False needs item_covariates="):
        bp.models.irt(data, item_residual=False)
    with pytest.raises(bp.ModelError, match="in place of b or d"):
        bp.models.irt(data, item_covariates=FEATURES, priors={"b": "Normal(0, 1)"})
    with pytest.raises(bp.ModelError, match="item_covariates"):
        bp.fit_link(bp.simulate.linked_forms(50, seed=1).forms, item_covariates=FEATURES)


@pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")
def test_a_recipe_takes_them_and_dif_gives_items_their_residuals_back(tmp_path):
    table = bp.simulate.irt(120, 6, seed=1).scores.to_pandas().assign(sex=["f", "m"] * 60)
    table.to_csv(tmp_path / "data.csv")
    FEATURES.to_csv(tmp_path / "items.csv", index=False)
    (tmp_path / "recipe.toml").write_text(
        'draws = 50\n[data]\nfile = "data.csv"\ngroup = "sex"\n'
        '[irt]\nmodel = "rasch"\nitem_covariates = "items.csv"\nitem_residual = false\nchecks = false\n'
    )
    with cheap_draws():
        main(["run", str(tmp_path / "recipe.toml"), "--out", str(tmp_path / "out")])
        fit = bp.load(next((tmp_path / "out").rglob("*.nc")))
        assert "item_residual_sd" not in fit.posterior
        assert "item_residual_sd" in fit.dif_fit.posterior
    assert "item7" in next((tmp_path / "out").rglob("*predicted_difficulty.csv")).read_text()
    assert (
        "Predicted difficulty of items not calibrated"
        in next((tmp_path / "out").rglob("report.html")).read_text()
    )
