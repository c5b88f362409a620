"""The one publisher of commands and recipes: what it replaces, and that it never loses a fit."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayespsych as bp
from bayespsych.cli import main
from bayespsych.engine import sampling
from bayespsych.files import without_folders
from bayespsych.publishing.folder import Folder
from tests import cases
from tests.kinds.cheap_draws import cheap_draws

pytestmark = pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")
FIXTURES = Path(__file__).parents[1] / "fixtures"


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != "run.json"}


def publish(folder, maker="irt", people=True, **files):
    with Folder(folder, maker, people=people).writing() as output:
        for stem, text in files.items():
            (output.path / f"{stem}.csv").write_text(text)
    return output


def fail(*_, **__):
    raise RuntimeError("It broke in /home/ann/study/x.csv")


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError, bp.ModelError])
def test_a_failure_with_no_fit_leaves_earlier_output_and_makes_no_folder(tmp_path, failure):
    publish(tmp_path, items="earlier")
    for out in (tmp_path, tmp_path / "new" / "deeper"):
        with pytest.raises(failure), Folder(out, "irt").writing() as output:
            (output.path / "items.csv").write_text("later")
            raise failure
    assert contents(tmp_path) == {"items.csv": "earlier"}


def test_a_failure_while_files_are_moved_in_puts_the_earlier_ones_back(tmp_path, monkeypatch):
    publish(tmp_path, b="earlier")
    replace = Path.replace

    def fail_on_the_last(path, target):
        if path.name == "c.csv":
            raise OSError("No space left on device")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", fail_on_the_last)
    with pytest.raises(OSError, match="space"):
        publish(tmp_path, a="later", b="later", c="later")
    assert contents(tmp_path) == {"b.csv": "earlier"}
    assert list(Folder(tmp_path, "irt").ours()) == ["b.csv"]


def test_only_what_a_run_wrote_and_nobody_edited_is_replaced(tmp_path):
    publish(tmp_path, scores="first", dif="first")
    assert publish(tmp_path, scores="second").leftovers == ["dif.csv"]
    for stem in ("dif", "own"):
        (tmp_path / f"{stem}.csv").write_text("mine")
        with pytest.raises(bp.DataError, match=f"{stem}.csv.* did not write"):
            publish(tmp_path, scores="third", **{stem: "third"})
    assert contents(tmp_path) == {"scores.csv": "second", "dif.csv": "mine", "own.csv": "mine"}
    (tmp_path / "run.json").write_text('{"files": {}}')
    with pytest.raises(bp.DataError, match=r"run\.json"):
        publish(tmp_path, new="x")


def test_output_without_people_clears_the_same_commands_earlier_scores(tmp_path):
    publish(tmp_path, scores="people", items="first")
    publish(tmp_path, "gap", gap="another command's")
    publish(tmp_path, people=False, items="second")
    assert sorted(contents(tmp_path)) == ["gap.csv", "items.csv"]


def test_a_folder_of_the_first_release_is_known_by_its_marks_and_times(tmp_path):
    files = [
        "fit.nc",
        "summary.csv",
        "bank.csv",
        "scores.csv",
        "scores.provenance.json",
        "report.html",
        "dif.csv",
    ]
    for second, name in enumerate(files):
        (tmp_path / name).write_text('<meta name="generator" content="bayespsych 0.1"> "bayespsych": "0.1"')
        os.utime(tmp_path / name, (1000 + second,) * 2)
    assert sorted(Folder(tmp_path, "irt").ours()) == sorted(files[:-1])
    (tmp_path / "scores.csv").write_text("edited")
    assert "scores.csv" not in Folder(tmp_path, "irt").ours()
    (tmp_path / "report.html").write_text("the user's own page")
    assert "summary.csv" not in Folder(tmp_path, "irt").ours()


def test_scores_come_with_their_provenance(tmp_path):
    table = pd.DataFrame({"theta": [0.5]}, pd.Index(["=007"], name="person"))
    with Folder(tmp_path, "score").writing() as output:
        output.scores("scores", lambda: table, {"seed": np.int64(4)})
    written = contents(tmp_path)
    assert written["scores.csv"] == "person,theta\n'=007,0.5\n"
    assert json.loads(written["scores.provenance.json"]) == {"seed": 4}


@pytest.mark.parametrize("earlier", [False, True])
def test_an_interruption_keeps_the_finished_fit_and_the_earlier_output(tmp_path, earlier):
    if earlier:
        publish(tmp_path, items="earlier")
    with pytest.raises(KeyboardInterrupt) as caught, Folder(tmp_path, "irt").writing() as output:
        output.fit(bp.load(FIXTURES / "irt-format1.nc"))
        (output.path / "items.csv").write_text("later")
        raise KeyboardInterrupt
    (kept,) = tmp_path.glob("unfinished-*/fit.nc" if earlier else "fit.nc")
    assert bp.load(kept).construct == "irt" and kept.parent.name in caught.value.__notes__[0]
    assert (tmp_path / "items.csv").read_text() == ("earlier" if earlier else "later")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a = "/home/ann/My study/x.csv" # or /data/old/y.csv', 'a = "x.csv" # or y.csv'),
        (
            r"""{a = 'C:\Users\Ann B\x.csv', b = "D:\\d\\y.csv", c = "~/z.csv"}""",
            """{a = 'x.csv', b = "y.csv", c = "z.csv"}""",
        ),
        ('sep = "/"\nuse = "Pass / fail, and/or https://a.org/b/c"\nfile = "data/x.csv"', None),
    ],
)
def test_absolute_paths_become_file_names(text, expected):
    assert without_folders(text) == (expected or text)


@pytest.fixture(params=["command", "recipe"])
def irt(request, tmp_path, monkeypatch):
    """Runs `irt` with DIF on cheap draws, which pass the diagnostics but for those of DIF, and draws no figure."""
    data = bp.simulate.irt(300, 6, seed=1, group=["f", "m"] * 150)
    data.scores.to_pandas().assign(sex=data.group).to_csv(tmp_path / "data.csv")
    sample = sampling.sample

    def counted(model, **settings):
        run.sampled.append(model)
        return sample(model, **settings | ({"draws": 10} if "drift" in model.named_vars else {}))

    monkeypatch.setattr(sampling, "sample", counted)
    monkeypatch.setattr("bayespsych.publishing.output.Output.plot", lambda *_: None)
    monkeypatch.setattr("bayespsych.report.page.Page._shows", lambda _, block: not hasattr(block, "draw"))
    monkeypatch.setattr("bayespsych.irt.report.checks.fit_content", lambda _: bp.report.Content())

    def run(far_cut=False):
        words = ["irt", tmp_path / "data.csv", "--group", "sex", "--dif"]
        words += ["--scale-mean", 0, "--scale-sd", 1, "--cuts", "Pass=99"] * far_cut
        if request.param == "recipe":
            text = f"export = false\ndata = {{file = '{tmp_path / 'data.csv'}', group = 'sex'}}\nirt.dif = true\n"
            (tmp_path / "r.toml").write_text(
                text + "irt.scale = {mean = 0, sd = 1, cuts.Pass = 99}" * far_cut
            )
            words = ["run", tmp_path / "r.toml"]
        with cheap_draws():
            return main([*map(str, words), "--out", str(run.out)])

    run.out, run.sampled = tmp_path / "out", []
    run.scores = run.out / ("scores.csv" if request.param == "command" else "irt-scores.csv")
    return run


def test_dif_is_in_the_report_and_its_fit_sets_the_exit_status(irt, tmp_path):
    assert irt() == 3
    page = (irt.out / "report.html").read_text("utf-8")
    assert "Differential item functioning" in page and str(tmp_path) not in page
    assert page.index("In the DIF model") < page.index('id="findings"')
    assert list(pd.read_csv(irt.scores))[-2:] == ["method", "conditional"]


def test_the_users_own_scores_are_refused_before_the_fit(irt, capsys):
    irt.out.mkdir()
    irt.scores.write_text("mine")
    assert irt() == 2
    assert irt.scores.name in capsys.readouterr().err
    assert not irt.sampled and contents(irt.out) == {irt.scores.name: "mine"}


def test_a_failed_scale_and_dif_lose_nothing_else(irt, monkeypatch, capsys):
    monkeypatch.setattr(bp.IRTFit, "dif", fail)
    assert irt(far_cut=True) == 2
    page = (irt.out / "report.html").read_text("utf-8")
    for said in (capsys.readouterr().err, page[: page.index('id="findings"')]):
        assert "It broke in x.csv" in said and "far from everyone" in said
    assert bp.load(next(irt.out.glob("*.nc"))).construct == "irt" and irt.scores.exists()


def test_a_failed_report_loses_no_fit_and_leaves_no_older_report(irt, monkeypatch):
    publish(irt.out)
    with Folder(irt.out, "irt").writing() as output:
        (output.path / "report.html").write_text("of an earlier fit")
    monkeypatch.setattr("bayespsych.report.page.Page.render", fail)
    assert irt() == 2
    assert len(list(irt.out.glob("*.nc"))) == 1 and not (irt.out / "report.html").exists()


@pytest.mark.parametrize("way", ["gstudy", "run"])
def test_a_study_with_one_rater_each_gives_severity_either_way(way, tmp_path, monkeypatch):
    monkeypatch.setattr("bayespsych.publishing.output.Output.plot", lambda *_: None)
    monkeypatch.setattr("bayespsych.publishing.output.Output.report", lambda *_, **__: None)
    file, design = cases.path("one_rater.csv"), "person x rater x criterion"
    (tmp_path / "r.toml").write_text(f"data.file = '{file}'\ngstudy.design = '{design}'")
    words = [file, "--design", design, "--seed", 0] if way == "gstudy" else [tmp_path / "r.toml"]
    command = [way, *map(str, words), "--out", str(out := tmp_path / "out")]
    if way == "gstudy":
        assert main([*command, "--n", "rater=1,2"]) == 2 and not out.exists()
    assert main(command) == 0
    assert pd.read_csv(out / "summary.csv", index_col="quantity").loc["g", "median"] < 0.75
    assert "rater" in set(pd.read_csv(next(out.glob("*severity.csv")))["facet"])
