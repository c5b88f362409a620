"""A survey with the other features.

People who are copied k times at a weight of 1/k, with their copies as a sampling unit, say just what the
originals say. So the fit of the originals, which has no survey, is the reference.
"""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import bayespsych as bp
from bayespsych.cli import main

QUICK = {"seed": 1, "chains": 2, "progress": False}
ZONES = bp.Survey("weight", jk_zone="jk_zone", jk_rep="jk_rep", within="country")
TRAITS = {"a": "a*", "b": "b*"}

pytestmark = pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")


def both(answers, **roles):
    """The originals and their copies, of which high scorers have more."""
    table = answers.assign(sex=np.arange(len(answers)) % 2, unit=np.arange(len(answers)))
    total = answers.sum(axis=1)
    copies = (2 + 3 * (total > total.median())).to_numpy()
    copied = table.assign(w=1 / copies).iloc[np.repeat(np.arange(len(table)), copies)].reset_index(drop=True)
    return [
        bp.read_responses(rows, items=list(answers), survey=survey, **roles)
        for rows, survey in ((table, None), (copied, bp.Survey("w", psu="unit")))
    ]


def agree(plain, weighted):
    plain, weighted = bp.summarize(plain), bp.summarize(weighted)
    free = plain["sd"] > 1e-9
    assert (abs(weighted["median"] - plain["median"]) < plain["sd"] / 2)[free].all()
    np.testing.assert_allclose(weighted["sd"][free], plain["sd"][free], rtol=0.2)


@pytest.fixture(scope="module")
def subscales():
    data = bp.simulate.subscales(600, {"a": [0.5] * 4, "b": [0.5] * 4}, general=0.6, thresholds=[0], seed=1)
    return both(data.scores.to_pandas(), group="sex")


@pytest.fixture(scope="module")
def answers():
    return bp.simulate.irt(800, 12, "2pl", seed=1).scores.to_pandas()


@pytest.mark.parametrize("structure", ["correlated", "testlet"])
def test_several_traits(subscales, structure):
    fits = [bp.fit_irt(data, "1pl", traits=TRAITS, structure=structure, **QUICK) for data in subscales]
    agree(
        *(
            fit.posterior[["group_mean", "correlation" if structure == "correlated" else "testlet_sd"]]
            for fit in fits
        )
    )


def test_subscales_and_their_number(subscales):
    fits = [bp.fit_ctt(data, traits=TRAITS, **QUICK) for data in subscales]
    agree(*(fit.posterior[["correlation"]] for fit in fits))
    agree(*(fit.reliability(trait="a") for fit in fits))
    plain, weighted = (bp.dimensionality(data, seed=1) for data in subscales)
    np.testing.assert_allclose(weighted.eigenvalues, plain.eigenvalues, rtol=0.01)


def test_a_stored_bank(answers):
    bank = bp.fit_irt(both(answers)[0], population="normal", **QUICK).bank
    fits = [
        bp.fit_link(data, bank=bank, anchors="all", population="normal", **QUICK)
        for data in both(answers[:400])
    ]
    agree(*(fit.posterior[["group_mean", "group_sd"]] for fit in fits))


def test_the_designs_noise_is_not_taken_for_dif(answers):
    fits = [bp.fit_irt(data, population="normal", **QUICK) for data in both(answers, background="sex")]
    plain, weighted = (fit.dif(by="sex").sort_index() for fit in fits)
    assert (abs(weighted["shift"] - plain["shift"]) < plain["shift_sd"] / 2).all()
    assert (weighted["shift_sd"] / plain["shift_sd"]).mean() == pytest.approx(1, abs=0.15)


@pytest.fixture(scope="module")
def countries():
    """The second has nine times the population."""
    table = bp.simulate.survey(150, 10, countries=2, items=12, seed=1)
    table["weight"] *= np.where(table["country"] == "C02", 9, 1)
    data = bp.read_responses(table, items="q*", group="country", survey=ZONES)
    return table, bp.fit_irt(data, population="normal", **QUICK)


def test_everyone_counts_each_country_by_its_population(countries):
    table, fit = countries
    scale, weight = fit.scale(mean=500, sd=100, cuts={"High": 500}), table["weight"].to_numpy()
    high, total = scale.scores()["level"] == "High", table.filter(like="q").sum(axis=1)
    assert scale.reported_levels().loc["High", "percent"] == pytest.approx(
        100 * np.average(high, weights=weight)
    )
    rank = 100 * np.average((total < 6) + (total == 6) / 2, weights=weight)
    assert fit.norms().loc[6, "percentile_rank"] == pytest.approx(rank)
    mean = np.average(
        fit.posterior["group_mean"].mean(("chain", "draw")), weights=table.groupby("country")["weight"].sum()
    )
    assert np.mean(fit.bank.mean) == pytest.approx(mean, abs=0.005)


def test_the_reference_groups_error_is_not_counted_in_its_own_levels(countries):
    """Half of it lies above its mean wherever that is. The other group's percent has the error of the gap."""
    _, fit = countries
    scale = fit.scale(mean=500, sd=100, cuts={"High": 500})
    own, other = (scale.percent_in_levels(name).sel(level="High") for name in fit.groups)
    modelled = 100 * norm.cdf((fit.posterior["group_mean"] / fit.posterior["group_sd"]).sel(group="C02"))
    assert own.median() == pytest.approx(50, abs=2 * float(own.std()))
    assert own.std() < 0.7 * other.std()
    assert other.std() == pytest.approx(modelled.std(), rel=0.3)


@pytest.mark.parametrize(
    "design",
    [
        {"jk_zone": "jk_zone", "jk_rep": "jk_rep"},
        {"jk_zone": "jk_zone", "jk_rep": "jk_rep", "full_jackknife": True},
        {"strata": "jk_zone", "psu": "school"},
        {"replicates": "rep*", "fay": 0.5},
        {},
    ],
)
def test_a_written_design_reads_back(design, tmp_path):
    table = bp.simulate.survey(20, 5, countries=2, replicates=True, seed=1).sample(frac=1, random_state=1)
    survey = bp.Survey("weight", within="country", **design)
    data = bp.read_responses(table, items="q*", survey=survey)
    table.filter(like="pv").set_axis(data.people).join(data.survey.columns()).to_csv(
        path := tmp_path / "x.csv"
    )
    with pytest.raises(bp.DataError, match="survey='written'"):
        bp.read_scores(path, "pv*")
    pd.testing.assert_frame_equal(
        bp.read_scores(path, "pv*", survey="written").classical.sd(),
        bp.read_scores(table, "pv*", survey=survey).classical.sd(),
    )


def test_a_commands_values_carry_their_design(tmp_path, capsys):
    bp.simulate.survey(30, 10, seed=1).to_csv(file := tmp_path / "pupils.csv", index=False)
    words = (
        "--items q* --group female --weight weight --psu school --plausible-values 5 --no-checks --chains 2"
    )
    main(["irt", str(file), *words.split(), "--out", str(tmp_path / "fit")])
    assert "survey_psu" in pd.read_csv(tmp_path / "fit" / "scores.csv")
    gap = ["gap", str(tmp_path / "fit" / "plausible_values.csv"), "--score", "pv*", "--group", "female"]
    assert main(gap) != 0
    assert "--survey written" in capsys.readouterr().err
    assert main([*gap, "--survey", "written"]) == 0


def test_a_recipe_does_not_divide_strata(tmp_path):
    table = bp.simulate.survey(20, 5, seed=1)
    table.assign(private=table["school"] % 4 == 0, region=table["school"] % 3).to_csv(tmp_path / "x.csv")
    (recipe := tmp_path / "r.toml").write_text(
        'by = "private"\n[data]\nfile = "x.csv"\nweight = "weight"\nstrata = "region"\npsu = "school"\n'
        '[survey]\nscore = "pv*"\n'
    )
    with pytest.raises(bp.DataError, match="divides the strata of 'region'"):
        bp.run_recipe(recipe, tmp_path / "out", progress=False)


def test_equating_without_irt_is_refused_by_name(tmp_path, capsys):
    bp.simulate.survey(20, 5, seed=1).rename(columns={"weight": "TOTWGT"}).to_csv(file := tmp_path / "x.csv")
    words = ["equate", str(file), *["--items", "q*", "--group", "female", "--base", "0", "--method", "mean"]]
    assert main(words) != 0
    assert "cannot follow the survey weights 'TOTWGT'" in capsys.readouterr().err
    assert main([*words, "--no-survey"]) == 0
