import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayespsych as bp
from bayespsych.cli import main
from bayespsych.recipes import read_recipe, run_recipe
from bayespsych.recipes.inputs import SharedJob, open_tables, split
from bayespsych.recipes.production import summary_table
from tests.batch.clients import in_process_client

MODELS = Path(__file__).parents[2] / "models"
GAP = '[data]\nfile = "scores.csv"\n[gap]\nscore = "score"\ngroup = "sex"\ndraws = 200\n'


def write(folder, text):
    (folder / "recipe.toml").write_text(text)
    return folder / "recipe.toml"


@pytest.fixture
def scores(tmp_path):
    table = pd.DataFrame({"grade": np.repeat(["3+", "3-"], 60), "sex": ["f", "m"] * 60})
    table["score"] = np.random.default_rng(1).normal(size=120) + 2 * (table["sex"] == "f")
    table.to_csv(tmp_path / "scores.csv", index=False)
    return table


def test_a_recipe_gives_the_librarys_numbers_and_names_nobody(tmp_path):
    table = pd.read_csv(bp.datasets.path("lsat7"))
    table["person"] = [f"pupil-{k}" for k in range(len(table))]
    table.rename(columns={table.columns[1]: "<script>"}).to_csv(tmp_path / "lsat.csv", index=False)
    text = 'seed = 5\nexport = false\nuse = "Ranking."\ndata.file = "lsat.csv"\n'
    text += "[irt.scale]\nmean = 250\nsd = 50\ncuts.Pass = 240"
    done = run_recipe(write(tmp_path, text), tmp_path / "out", progress=False)

    direct = bp.fit_irt(bp.read_responses(tmp_path / "lsat.csv"), seed=5, progress=False)
    assert done.ok
    np.testing.assert_array_equal(done.summary["median"], direct.summary()["median"])
    saved = bp.load(tmp_path / "out/irt.nc")
    assert saved.scale().rule.cuts == {"Pass": 240}
    assert len(pd.read_csv(tmp_path / "out/irt-scores.csv")) == 1000
    record = json.loads((tmp_path / "out/irt-scores.provenance.json").read_text())
    assert (record["sampler"]["seed"], record["data"]["checksum"]) == (5, direct.data.checksum)

    page = done.report.read_text("utf-8")
    for expected in [
        "Ranking.",
        "&lt;script&gt;",
        direct.data.checksum,
        'id="consequences"',
        'id="crosschecks"',
    ]:
        assert expected in page
    assert "<script" not in page
    assert "pupil-" not in page


def test_failed_diagnostics_come_first_and_set_the_exit_status(tmp_path):
    text = 'draws = 20\nexport = false\nsave_people = false\ndata.example = "shrout_fleiss"\n'
    text += 'gstudy.design = "person x rater"'
    assert main(["run", str(write(tmp_path, text)), "--out", str(tmp_path / "out")]) == 3
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert page.index("Diagnostics failed") < page.index('id="findings"')
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "gstudy.nc",
        "report.html",
        "run.json",
        "summary.csv",
    ]
    anonymous = bp.load(tmp_path / "out/gstudy.nc")
    assert "Diagnostics failed" in anonymous.report(tmp_path / "again.html").read_text("utf-8")


def test_a_rerun_gives_the_same_numbers_and_clears_only_its_own(scores, tmp_path):
    def files():
        return {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*")}

    run_recipe(write(tmp_path, GAP), tmp_path / "out")
    first = files()
    edited = next((tmp_path / "out/tables").glob("*.tex"))
    edited.write_text("mine")
    run_recipe(write(tmp_path, "export = false\n" + GAP), tmp_path / "out")
    assert files()[tmp_path / "out/summary.csv"] == first[tmp_path / "out/summary.csv"]
    assert {path.name for path in files()} == {edited.name, "report.html", "run.json", "summary.csv"}


def test_output_never_replaces_an_input(scores, tmp_path, capsys):
    data = (tmp_path / "scores.csv").rename(tmp_path / "summary.csv")
    before = data.read_bytes()
    recipe = write(tmp_path, "export = false\n" + GAP.replace("scores.csv", "summary.csv"))
    assert main(["run", str(recipe), "--out", str(tmp_path)]) == 2
    assert "would replace an input" in capsys.readouterr().err
    assert data.read_bytes() == before
    assert not (tmp_path / "report.html").exists()


@pytest.fixture
def client():
    with in_process_client() as connected:
        yield connected


def test_each_group_gets_a_report_and_only_changed_ones_are_made_again(scores, client, tmp_path):
    recipe, out = write(tmp_path, 'by = "grade"\nexport = false\n' + GAP), tmp_path / "out"
    done = run_recipe(recipe, out, client=client, progress=False)
    for grade, rows in scores.groupby("grade"):
        groups = rows.groupby("sex")["score"]
        d = (groups.mean()["f"] - groups.mean()["m"]) / np.sqrt(groups.var().mean())
        found = done.summary.set_index(["grade", "quantity"]).loc[grade, "d"]
        assert found["lower"] < d < found["upper"]
    written = {path: path.stat().st_mtime_ns for path in out.glob("*/report.html")}
    assert len(written) == 2

    scores.loc[119, "score"] += 1
    alone = pd.DataFrame({"grade": ["4"], "sex": ["f"], "score": [0.5]})
    pd.concat([scores, alone]).to_csv(tmp_path / "scores.csv", index=False)
    with pytest.warns(bp.MeasurementWarning, match="no report for 'grade 4'"):
        again = run_recipe(recipe, out, client=client, progress=False)
    remade = [path for path, time in written.items() if path.stat().st_mtime_ns != time]
    assert ["grade 3-" in path.read_text("utf-8") for path in remade] == [True]
    assert list(again.errors) == ["grade 4"]
    assert "Missing reports" in again.report.read_text("utf-8")
    pd.testing.assert_frame_equal(again.summary.query("grade == '3+'"), done.summary.query("grade == '3+'"))


def test_another_analysiss_group_is_never_taken_for_an_item():
    recipe = read_recipe(MODELS / "technical-report.toml")
    data = SharedJob.of(recipe, recipe.steps[-1], open_tables(recipe)).responses()
    assert len(data.items) == 16
    assert set(data.group) == {"2012", "2013"}


def test_each_group_has_its_own_items():
    recipe = read_recipe(MODELS / "by-year.toml")
    for (year,), tables in split(open_tables(recipe), recipe.by).items():
        data = SharedJob.of(recipe, recipe.steps[0], tables).responses()
        assert data.scores.shape == (1000, 13)
        assert [item for item in data.items if "anchor" not in item] == [f"{year}_0{k}" for k in (1, 2, 3)]


def test_forms_and_long_files_are_read(tmp_path):
    (tmp_path / "old.csv").write_text("who,q,x\n1,a,1\n1,b,9\n2,a,0\n2,b,1\n")
    (tmp_path / "new.csv").write_text("who,q,x\n1,b,0\n1,c,1\n2,b,1\n2,c,0\n")
    text = 'data = {long = true, id = "who", item = "q", score = "x", wrong = 9}\n'
    recipe = read_recipe(write(tmp_path, text + 'link.forms = {2012 = "old.csv", 2013 = "new.csv"}'))
    job = SharedJob.of(recipe, recipe.steps[0], open_tables(recipe))
    assert job.responses("2012").scores.values.tolist() == [[1, 0], [0, 1]]
    assert job.responses("2013").items == ("b", "c")


def test_without_people_a_small_gap_and_a_small_by_group_are_withheld(scores, client, tmp_path):
    few = pd.DataFrame({"grade": ["4"] * 8 + ["tiny"] * 4, "sex": [*"ffffffmm", *"ffmm"], "score": range(12)})
    pd.concat([scores, few]).to_csv(tmp_path / "scores.csv", index=False)
    recipe = write(tmp_path, 'by = "grade"\nexport = false\nsave_people = false\n' + GAP)
    with pytest.warns(bp.MeasurementWarning, match="withheld"):
        done = run_recipe(recipe, tmp_path / "out", client=client, progress=False)
    assert done.ok and set(done.summary["grade"]) == {"3+", "3-"}
    page = done.report.read_text("utf-8")
    assert "1 of 4 have no report" in page and "with them this gap" in page and "tiny" not in page


@pytest.mark.parametrize("order", [1, -1])
def test_summaries_with_other_columns_line_up_by_name(order):
    row, group = {"quantity": "omega", "median": 0.8}, {"median": "high"}
    parts = [
        {"name": "rejected", "group": group, "failed": ["R-hat"], "summary": [row | {"misfit": True}]},
        {"name": "sound", "group": group, "failed": [], "summary": [row]},
    ]
    table = summary_table(parts[::order]).iloc[::order]
    assert list(table) == ["median", "analysis", "quantity", "median", "misfit", "diagnostics_ok"]
    assert table["diagnostics_ok"].tolist() == table["misfit"].isna().tolist() == [False, True]
    assert list(summary_table([])) == ["analysis", "quantity", "diagnostics_ok"]
