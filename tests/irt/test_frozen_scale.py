"""Two years of a simulated state test, from the command line, and the rules of a scale in use."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayespsych as bp
from bayespsych.cli import main
from bayespsych.irt.reporting.forms import form_lengths
from bayespsych.irt.reporting.rule import ScoringPrior, define
from tests.kinds.cheap_draws import cheap_draws

pytestmark = pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")
CASES = Path(__file__).parents[1] / "cases"
CUTS = {"Basic": 460, "Proficient": 510}
SAMPLER = {"seed": 1, "draws": 20, "chains": 2, "progress": False}
SCORE = ["scale_score", "level"]


def run(*words):
    # Scattered draws fail their diagnostics. What is tested here holds for any draws.
    with cheap_draws():
        assert main([str(word) for word in words]) in (0, 3)


def pupils(year):
    return pd.read_csv(CASES / f"y{year}.csv", index_col="person")


def scored(folder, items, answers, *words):
    answers.to_csv(folder / "answers.csv")
    run("score", folder / items, folder / "answers.csv", *words, "--out", folder / "scored")
    return pd.read_csv(folder / "scored" / "scores.csv", index_col="person")


@pytest.fixture(scope="module")
def years(tmp_path_factory):
    folder = tmp_path_factory.mktemp("years")
    common = ["--seed", 1, "--draws", 20, "--chains", 2, "--background", "sex"]
    first = [CASES / "y2025.csv", "--items", "A01:CRX", "--key", CASES / "key2025.csv", "--no-checks"]
    scale = ["--scale-mean", 500, "--scale-sd", 50, "--scale-method", "sum-eap"]
    run("irt", *first, *scale, "--cuts", "Basic=460", "Proficient=510", *common, "--out", folder / "2025")
    second = [CASES / "y2026.csv", "--items", "A01:CRY", "--key", CASES / "key2026.csv", "--no-methods"]
    bank = ["--unscored", "FT*", "--bank", folder / "2025" / "bank.csv"]
    run("link", *second, *bank, *common, "--out", folder / "2026")
    return folder


@pytest.mark.parametrize("method", ["sum-eap", "eap"])
def test_equal_answers_get_equal_scores_in_both_years(years, method):
    anchors = pupils(2026).filter(regex="^A|CRA").head(200)
    first, *others = (
        scored(years, f"{year}/{file}", anchors, "--method", method)
        for year in (2025, 2026)
        for file in ("fit.nc", "bank.csv")
    )
    assert first["level"].notna().all() and first["level"].nunique() == 3
    for other in others:
        assert_allclose(other["scale_score"], first["scale_score"], atol=1e-6)
        assert other["level"].equals(first["level"])


@pytest.mark.parametrize("file", ["fit.nc", "bank.csv"])
def test_a_field_test_answer_changes_no_score(years, file):
    changed = pupils(2026).loc[:, "A01":].assign(FT1="A", FT4="D", FT6=None)
    published = pd.read_csv(years / "2026" / "scores.csv", index_col="person")
    pd.testing.assert_frame_equal(scored(years, f"2026/{file}", changed)[SCORE], published[SCORE])


def test_nor_does_it_change_a_score_on_theta_or_a_plausible_value(years):
    fit, answers = bp.load(years / "2026" / "fit.nc"), pupils(2026).loc[:, "A01":].head(50)
    one, other = (
        bp.read_responses(table.assign(year="y2026"), group="year", coding=fit.bank.coding)
        for table in (answers, answers.assign(FT1="A", FT4="D"))
    )
    assert fit.scores(one).equals(fit.scores(other))
    assert fit.scores(one, conditional=True).equals(fit.scores(other, conditional=True))
    assert fit.plausible_values(2, one).equals(fit.plausible_values(2, other))


@pytest.mark.parametrize("year", [2025, 2026])
def test_the_published_table_gives_the_reported_scores(years, year):
    answers, key = pupils(year), pd.read_csv(CASES / f"key{year}.csv", index_col="item")["key"]
    key = key[~key.index.str.startswith("FT")]
    raw = (answers[key.index].to_numpy() == key.to_numpy()).sum(axis=1) + answers.filter(like="CR").sum(
        axis=1
    )
    table = pd.read_csv(years / str(year) / "conversion.csv", index_col="sum_score")
    published = pd.read_csv(years / str(year) / "scores.csv", index_col="person")
    assert table["gives_reported_scores"].all() and table.index.max() == 30
    assert_allclose(published["scale_score"], table["scale_score"][raw])
    assert list(published["level"]) == list(table["level"][raw])
    fit = bp.load(years / str(year) / "fit.nc")
    assert_allclose(fit.score_table()["theta"], table["theta"])
    assert_allclose(fit.scores(method="sum-eap")["theta"], published["theta"])
    assert not fit.scale(method="eap").follows_table


def test_equating_from_a_stored_bank_is_between_whole_forms(years):
    table = pd.read_csv(years / "2026" / "equating.csv", index_col="sum_score")
    assert (table.index.max(), table["true_score"].max()) == (30, 30)
    fit, old = bp.load(years / "2026" / "fit.nc"), bp.ItemBank.read(years / "2025" / "bank.csv")
    theta = np.linspace(-1, 1, 5)
    own = fit.bank_for("y2026").map(lambda draws: draws.isel(chain=0, draw=0))
    curve = own.expected_score(theta).drop_sel(item=list(own.unscored)).sum("item")
    found = fit.equate().isel(chain=0, draw=0).interp(sum_score=curve.to_numpy())
    assert_allclose(found, old.test_characteristic(theta), atol=0.03)
    assert fit.equate(new=["Y*"], base=["X*"]).max() == 14
    with pytest.raises(bp.ModelError, match="may be a pool"):
        fit.equate(new=["Y*"])
    with pytest.raises(bp.ModelError, match="not one form"):
        fit.equate(new=["X01", "Y01"])


@pytest.mark.parametrize("file", ["fit.nc", "bank.csv"])
def test_last_years_form_is_scored_alike_from_this_years_bank(years, file):
    published = pd.read_csv(years / "2025" / "scores.csv", index_col="person")
    found = scored(years, f"2026/{file}", pupils(2025).loc[:, "A01":])
    pd.testing.assert_frame_equal(found[SCORE], published[SCORE])


@pytest.mark.parametrize("file", ["fit.nc", "bank.csv"])
def test_items_that_sat_out_a_year_return_as_anchors(years, file):
    path, first = years / "2026" / file, bp.ItemBank.read(years / "2025" / "bank.csv")
    bank = bp.load(path).bank if file == "fit.nc" else bp.ItemBank.read(path)
    assert bank.resting.items == first.items[11:] and len(bank.score_table()) == 31
    third = bp.read_responses(pupils(2025).head(200), items="CRA:X09", key=CASES / "key2025.csv")
    with cheap_draws():
        fit = bp.fit_link(third, bank=bank, **SAMPLER)
    assert fit.options.anchors == third.items
    assert_allclose(fit.scale().scores()["scale_score"], first.score(third)["scale_score"], atol=1e-6)
    assert fit.equate(base="bank").max() == 30 and fit.equate(base=["X*"]).max() == 14

    kept = bp.ItemBank.read(fit.bank.rescaled(2.0, 1.0).write(years / "third.csv")).pool
    assert set(kept.items) == {*first.items, *bank.items} and kept.unscored == bank.unscored
    assert_allclose(kept.select(first.items).b, 2 * first.b + 1)
    assert kept.coding.key == {**first.coding.key, **bank.coding.key}


def test_an_item_whose_name_a_new_one_took_leaves_the_bank(years):
    first = bp.ItemBank.read(years / "2025" / "bank.csv")
    new = bp.read_responses(pupils(2025).head(200), items="CRA:X09", key=CASES / "key2025.csv")
    with cheap_draws():
        fit = bp.fit_link(new, bank=first, anchors=list(new.items[:-1]), **SAMPLER)
    with pytest.raises(bp.DataError, match="no item 'X09'"):
        fit.scale().scores(new)


def test_change_is_measured_from_last_years_form_to_this_years(years):
    fit, ids = bp.load(years / "2026" / "fit.nc"), list("abcde")
    before, after = (
        bp.read_responses(pupils(year).head(5).set_axis(ids), items=items, key=CASES / f"key{year}.csv")
        for year, items in {2025: "A01:CRX", 2026: "A01:CRY"}.items()
    )
    change, first = fit.reliable_change(before, after), bp.load(years / "2025" / "fit.nc")
    assert_allclose(change["scale_before"], first.scale().scores()["scale_score"][:5])
    assert np.corrcoef(change["change"], change["after"] - change["before"])[0, 1] > 0.95
    with pytest.raises(bp.DataError, match="not on this year's form"):
        fit.scores(before)
    with pytest.raises(bp.DataError, match="The bank has no item 'Y01'"):
        first.scores(after)


@pytest.mark.parametrize(("people", "stopped"), [(1, 1), (200, 1), (60, 25)])
def test_a_nearly_blank_paper_gets_no_level(years, people, stopped):
    answers = pupils(2025).loc[:, "A01":].head(people)
    answers.iloc[:stopped, 6:] = None
    first = scored(years, "2025/bank.csv", answers).iloc[0]
    assert first[["level", "p_Basic"]].isna().all()
    assert (first["blank"], first["reason"]) == (20, "too few answers for a level")


def test_short_forms_omissions_scored_wrong_and_a_lower_minimum_get_levels(years):
    answers = pupils(2025).loc[:, "A01":].head(2)
    answers.iloc[0, 6:] = None
    for words in (["--items", "A01:A06"], ["--wrong", ""], ["--min-answered", 6]):
        assert scored(years, "2025/fit.nc", answers, *words)["level"].notna().all()


def test_people_with_no_level_are_counted_beside_each_percentage():
    answers = bp.simulate.irt(200, 10, seed=1).scores.to_pandas()
    answers.iloc[:3, 4:], answers.iloc[3, 5:] = np.nan, np.nan
    data = bp.Responses.from_array(answers, group=["a", "b"] * 100, background={"sex": list("FFMM") * 50})
    with cheap_draws():
        fit = bp.fit_irt(data, **SAMPLER)
    scale = fit.scale(mean=500, sd=50, cuts=CUTS)
    assert list(scale.scores()["blank"][:5]) == [6, 6, 6, 5, 0]
    assert scale.reported_levels()["people"].sum() == 197
    assert list(scale.reported_levels("a")["no_level"]) == [2, 2, 2]
    assert scale.percent_in_levels("b").attrs["no_level"] == 1
    assert list(scale.subgroups("sex")["no_level"]) == [3, 2, 1]
    assert scale.fit.scale(min_answered=6).scores()["level"].isna().sum() == 4

    for group, population in {"b": fit.populations.sel(group="b"), "everyone": fit.bank.population}.items():
        mean, sd = float(population.point().mean), float(population.point().sd)
        assert_allclose(fit.scale(mean=500, sd=50, group=group).rule.report([mean, mean + sd]), [500, 550])


def test_a_links_subgroups_and_tables_are_by_year():
    forms = bp.simulate.linked_forms(60, seed=1).forms
    sex = pd.DataFrame({"sex": list("FFM") * 20})
    with cheap_draws():
        fit = bp.fit_link({year: replace(form, background=sex) for year, form in forms.items()}, **SAMPLER)
    scale = fit.scale(mean=500, sd=50, cuts=CUTS)
    assert list(scale.subgroups().loc["sex in 2013", "people"]) == [40, 20]
    assert scale.forms == ["2012", "2013"] and not scale.scores()["blank"].any()
    own = fit.bank.select(forms["2013"].items).sem(scale.rule.theta_cuts)
    assert_allclose(scale.sem_at_cuts("2013"), 50 * own)


def test_no_pupils_score_is_everyones_less_the_subgroups_shown():
    data = bp.simulate.irt(60, 6, seed=1, background={"sex": ["F"] * 35 + ["M"] * 24 + ["X"]})
    with cheap_draws():
        table = bp.fit_irt(data, **SAMPLER).scale(mean=500, sd=50).subgroups()
    assert table.loc["sex", "people"].to_dict() == {"F": 35, "M and others": 25}


def test_a_scale_saved_earlier_asks_for_no_least_number_of_answers():
    scale = bp.load(Path(__file__).parents[1] / "fixtures" / "scale-own-priors-format1.nc").scale()
    answers = np.full((1, len(scale.bank.items)), np.nan)
    answers[0, 0] = scale.bank.layout.points[0][0]
    assert scale.scores(bp.Responses.from_array(answers, scale.bank.items))["level"].notna().all()


def booklets(sizes, people, omitted, rng):
    """Each shares its last two items with the next."""
    starts = np.r_[0, np.cumsum(np.array(sizes) - 2)]
    item = np.arange(starts[-1] + 2)
    forms = np.array(
        [(item >= start) & (item < start + size) for start, size in zip(starts, sizes, strict=False)]
    )
    return forms.repeat(people, axis=0) & (rng.random((people * len(sizes), len(item))) > omitted)


@pytest.mark.parametrize(("sizes", "omitted"), [([26], 0.15), ([12] * 13, 0.05), ([30, 8], 0.05)])
def test_each_person_is_judged_by_their_own_booklet(sizes, omitted):
    answered = booklets(sizes, 300, omitted, np.random.default_rng(1))
    answered[:10] = np.arange(answered.shape[1]) < 3
    assert list(form_lengths(answered, answered.shape[1])) == list(np.repeat(sizes, 300))


def test_an_adaptive_test_is_scored_from_a_bank_that_was_calibrated_whole():
    rng = np.random.default_rng(1)
    length = rng.integers(6, 25, 500)
    answered = rng.random((500, 80)).argsort(axis=1) < length[:, None]
    answered[0] = np.arange(80) < 2
    enough = 2 * answered.sum(axis=1) >= form_lengths(answered, 80, [80])
    assert enough[1:].all() and not enough[0]


def test_a_scale_follows_its_bank_through_a_change_of_units_and_a_file(tmp_path):
    data = bp.simulate.irt(20, 6, seed=1)
    scale = define(mean=500, sd=50, cuts=CUTS, prior=ScoringPrior(0.3, 1.2, (0.1, 0, 0.05, 0)))
    bank = data.bank.replace(scale=scale, unscored=data.items[0])
    read = bp.ItemBank.read(bank.rescaled(2.0, 1.0).write(tmp_path / "bank.csv", D=1.7))
    assert_allclose(read.score(data)["scale_score"], bank.score(data)["scale_score"], atol=1e-3)
    plain = bp.ItemBank(a=data.bank.a[1:], b=data.bank.b[1:], D=1, mean=0.3, sd=1.2, shape=[0.1, 0, 0.05, 0])
    assert_allclose(bank.score(data)["theta"], plain.score(data.select(items=data.items[1:]))["theta"])


def test_resting_items_may_be_of_other_families(tmp_path):
    own = bp.ItemBank(a=[1.0, 1.5], b=[0.0, 1.0], c=[0.2, 0.1], items=["u", "v"], D=1)
    other = bp.ItemBank(a=[0.8], b=[[-1.0, 0.5]], items=["w"], model="graded", D=1)
    for form, rest in ((own, other), (other, own)):
        read = bp.ItemBank.read(form.replace(resting=rest).write(tmp_path / "bank.csv"))
        assert (read.items, read.resting.items) == (form.items, rest.items)
        assert_allclose(
            read.pool.test_information(0.3), own.test_information(0.3) + other.test_information(0.3)
        )


def test_background_and_unscored_items_survive_reading_joining_and_saving():
    table = pupils(2026).head(40).assign(language=["x", None] * 20)
    options = {"items": "A01:CRY", "key": CASES / "key2026.csv", "unscored": "FT*"}
    data = bp.read_responses(table, group="sex", background=["sex", "language"], **options)
    again = bp.Responses.from_dataset(data.select(people=slice(10)).to_dataset())
    pd.testing.assert_frame_equal(again.background, data.background.head(10))
    assert again.unscored == tuple(f"FT{k}" for k in range(1, 7)) and len(data.scored().items) == 26
    assert data.without_people().background.shape == (0, 0)

    first, second = (
        bp.read_responses(table, background=names, **options) for names in ("language", "school")
    )
    joined = bp.linking.join({"a": first, "b": second}, "all")
    assert list(joined.background.notna().sum()) == [20, 40] and joined.unscored == data.unscored
    with pytest.raises(bp.DataError, match="unscored in form 'a'"):
        bp.linking.join({"a": first, "b": bp.read_responses(table, **options | {"unscored": ()})}, "all")

    long = pd.DataFrame(
        {"person": [1, 1, 2, 2], "item": list("abab"), "score": [1, 0, 0, 1], "sex": list("FFMM")}
    )
    read = bp.read_long(long, background="sex", unscored="b")
    assert (list(read.background["sex"]), read.unscored) == (["F", "M"], ("b",))
