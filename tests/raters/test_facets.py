"""Many-facet fits against TAM and simulated truth, and output that names no rater."""

import json

import numpy as np
import pandas as pd
import pytest

import bayespsych as bp
from bayespsych.cli import main
from tests import reference
from tests.kinds.cheap_draws import cheap_draws

pytestmark = pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")
QUICK = {"seed": 1, "chains": 2, "draws": 500, "progress": False}
PLANTED = bp.simulate.ratings(600, 8, erratic=1, central=1, seed=1)


@pytest.fixture(scope="module")
def fit():
    return bp.fit_facets(PLANTED, **QUICK)


@pytest.mark.parametrize("model", ["rating-scale", "partial-credit"])
def test_without_halo_the_estimates_are_those_of_tam(model):
    expected = json.loads(reference.path("g_writing_ratings", "expected_raters.json").read_text())
    expected = expected[model.replace("-", "_")]
    fit = bp.fit_facets(
        reference.path("g_writing_ratings"), model=model, halo=False, population="normal", **QUICK
    )
    raters, found = pd.DataFrame(expected["raters"]).set_index("rater"), fit.severity("rater")
    assert ((found["median"] - raters["estimate"]).abs() < raters["se"]).all()
    assert found["sd"].to_numpy() == pytest.approx(raters["se"].to_numpy(), rel=0.15)
    assert fit.scores()["theta"].to_numpy() == pytest.approx(expected["eap"]["eap"], abs=0.15)

    classical = fit.crosscheck()["classical"]
    by_rank = classical[[f"severity[rater rank {rank}]" for rank in found["rank"]]]
    assert by_rank.to_numpy() == pytest.approx(raters["estimate"].to_numpy(), abs=2e-3)
    for name, part in (("b", "criteria"), ("tau", "steps")):
        assert classical.filter(regex=rf"^{name}\[").to_numpy() == pytest.approx(
            expected[part]["estimate"], abs=3e-3
        )
    assert classical["group_sd[all]"] ** 2 == pytest.approx(expected["person_variance"], abs=0.01)


def test_the_planted_raters_are_named_and_no_others(fit):
    assert fit.rater_fit()["flag"].tolist() == ["erratic", *[""] * 6, "central"]
    ends = fit.category_use().xs("r8").loc[[0, 3]].sum()
    assert ends["observed"] < ends["expected"] / 2


def test_a_fit_saved_without_people_gives_severities_by_rank(fit, tmp_path):
    ranked = bp.load(fit.save(tmp_path / "bare.nc", people=False)).severity("rater", names=False)
    lowest_first = PLANTED.groupby("rater")["score"].mean().sort_values().index
    assert ranked["median"].tolist() == fit.severity("rater").loc[lowest_first, "median"].tolist()


def test_the_group_is_one_column():
    table = PLANTED.assign(year=PLANTED["person"] % 2, site=1)
    assert bp.models.facets(table, group=["year"], population="normal").coords["group"] == ("0", "1")
    with pytest.raises(bp.ModelError, match="one column as its group"):
        bp.fit_facets(table, group=["year", "site"])
    apart = table.assign(rater=table["rater"] + table["year"].astype(str))
    concerns = bp.models.facets(apart, group="year", population="normal").specification.concerns
    assert "no rater in common" in concerns[-1]


def test_groups_halo_and_people_are_recovered():
    parts = [bp.simulate.ratings(1000, 6, seed=2).assign(year=2025)]
    # The same raters, whom the same seed gives, score the abler half again as new people of another year.
    parts.append(parts[0][parts[0]["theta"] > 0].assign(year=2026, person=lambda t: t["person"] + 1000))
    fit = bp.fit_facets(table := pd.concat(parts), group="year", population="learned", **QUICK)
    summary, people = fit.summary(0.995), table.groupby("person")["theta"].first()
    truth = {"halo_sd": 0.7, "group_mean[2026]": people.loc[1001:].mean() - people.loc[:1000].mean()}
    assert all(summary.loc[name, "lower"] < x < summary.loc[name, "upper"] for name, x in truth.items())
    assert summary.loc["skewness[2026]", "median"] > 0.2
    first, second = people.loc[:1000], people.loc[1001:]
    gap = bp.summarize(fit.gap("2026", "2025"), 0.995).loc["p_superior"]
    assert gap["lower"] < np.mean(second.to_numpy()[:, None] > first.to_numpy()) < gap["upper"]
    scores, pooled = fit.scores(conditional=True), fit.scores()
    assert (
        0.92 < np.mean((scores["lower"].to_numpy() < people) & (people < scores["upper"].to_numpy())) < 0.98
    )
    again = pooled.index[1000:]
    assert (
        pooled.loc[again, "theta"].tolist()
        == pooled.loc[(again.astype(int) - 1000).astype(str), "theta"].tolist()
    )


def test_a_fair_score_is_what_average_raters_give(fit):
    scores, truth = (
        fit.scores(),
        PLANTED.groupby("person")[["theta", "severity"]].mean().set_axis(fit.scores().index),
    )
    assert scores["fair_score"].mean() == pytest.approx(scores["observed"].mean(), abs=0.02)
    assert (scores["fair_score"] - scores["observed"]).corr(truth["severity"]) > 0.5
    assert scores["fair_score"].corr(truth["theta"]) > scores["observed"].corr(truth["theta"])


def test_new_ratings_are_scored_as_the_fits_own(fit):
    some = PLANTED[PLANTED["person"] <= 3]
    wide = some.pivot(index=["person", "rater"], columns="criterion", values="score").reset_index()
    pd.testing.assert_frame_equal(fit.scores(wide, score="c*"), fit.scores().iloc[:3], atol=0.01)
    for changed, message in (
        ({"rater": some["rater"] + "x"}, "no rater 'r"),
        ({"score": some["score"] + 1}, "rubric"),
    ):
        with pytest.raises(bp.DataError, match=message):
            fit.scores(some.assign(**changed))


def test_a_rater_who_gives_one_score_or_other_peoples_scores_is_named():
    table = bp.simulate.ratings(400, 6, seed=1)
    shuffled = table["rater"] == "r2"
    table.loc[shuffled, "score"] = np.roll(table.loc[shuffled, "score"], 4)
    table.loc[table["rater"] == "r1", "score"] = 0
    assert bp.fit_facets(table, **QUICK).rater_fit()["flag"].tolist() == ["constant", "erratic", *[""] * 4]


@pytest.mark.parametrize("people", [True, False])
def test_raters_are_named_only_in_output_with_people(people, tmp_path):
    table = bp.simulate.ratings(60, 4, seed=1).assign(rater=lambda t: "Zoltan " + t["rater"])
    table.loc[table["rater"] == "Zoltan r1", "score"] = 1
    table.pivot(index=["person", "criterion"], columns="rater", values="score").to_csv(
        file := tmp_path / "marks.csv"
    )
    flags = [
        "--score",
        "Zoltan r1:Zoltan r4",
        "--draws",
        "20",
        "--seed",
        "1",
        *["--no-people"] * (not people),
    ]
    with cheap_draws():
        assert main(["facets", str(file), *flags, "--out", str(tmp_path / "out")]) in (0, 3)
    naming = {file.name for file in (tmp_path / "out").iterdir() if b"Zoltan" in file.read_bytes()}
    assert naming == ({"fit.nc", "report.html", "severity.csv", "category_use.csv"} if people else set())
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert f"Every score is the same: {'Zoltan r1' if people else 'rater rank '}" in page


def test_a_recipe_takes_the_columns_of_its_data_and_quotes_no_rater(tmp_path):
    table = bp.simulate.ratings(40, 3, seed=1).rename(columns={"person": "essay"})
    table.assign(year=table["essay"] % 2).pivot(
        index=["essay", "year", "criterion"], columns="rater", values="score"
    ).to_csv(tmp_path / "marks.csv")
    text = "draws = 20\nexport = false\nsave_people = false\n[data]\nfile = 'marks.csv'\nid = 'essay'\n"
    text += "[facets]\nhalo = false\ngroup = 'year'\n"
    (recipe := tmp_path / "recipe.toml").write_text(text + "score = 'r1:r3'")
    with pytest.raises(bp.ModelError, match="no rater may be named"):
        bp.run_recipe(recipe, tmp_path / "run")
    study = text.replace("[facets]\nhalo = false\ngroup = 'year'\n", "score = 'r1:r3'\n[gstudy]\n")
    recipe.write_text(study + "design = 'essay x rater x criterion'\ntarget = 'essay'")
    with pytest.raises(bp.ModelError, match="no rater may be named"):
        bp.run_recipe(recipe, tmp_path / "run")
    recipe.write_text(text + "score = '*'")
    with cheap_draws():
        run = bp.run_recipe(recipe, tmp_path / "run")
    assert not run.errors and run.fits["Raters"].setup.groups == {"0": 20, "1": 20}
    assert "halo_sd" not in run.summary["quantity"].tolist()
