"""The irt and score commands."""

import json

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayespsych as bp
from bayespsych.cli import main


def run(*words):
    return main([str(word) for word in words])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """LSAT answers as letters with an omission code, calibrated onto a reporting scale."""
    folder = tmp_path_factory.mktemp("irt")
    frame = bp.datasets.load("lsat7").scores.to_pandas().replace({1.0: "B", 0.0: "A"})
    frame.iloc[0, 0] = "9"
    frame.assign(age=12).to_csv(folder / "old.csv")
    frame.iloc[[400, 0], ::-1].to_csv(folder / "new.csv")
    reading = ["--id", "person", "--items", "item*", "--key", "BBBBB", "--wrong", 9]
    scale = ["--scale-mean", 250, "--scale-sd", 50, "--cuts", "Pass=240"]
    assert run("irt", folder / "old.csv", *reading, *scale, "--seed", 1, "--out", folder / "fit") == 0
    return folder


def test_irt_writes_what_the_library_gives(folder):
    fit = bp.load(folder / "fit" / "fit.nc")
    items, scores = (pd.read_csv(folder / "fit" / f"{name}.csv") for name in ("items", "scores"))
    assert_allclose(items["a"], fit.posterior["a"].median(["chain", "draw"]))
    assert_allclose(scores["theta"], fit.scores()["theta"])
    assert set(scores["method"]) == {"eap"}
    assert (folder / "fit" / "items.png").exists() and (folder / "fit" / "report.html").exists()


def test_score_applies_the_fits_key_codes_and_scale(folder):
    assert run("score", folder / "fit" / "fit.nc", folder / "new.csv", "--out", folder / "new") == 0
    old, new = (pd.read_csv(folder / name / "scores.csv", index_col="person") for name in ("fit", "new"))
    pd.testing.assert_frame_equal(new, old.iloc[[400, 0]], check_exact=True)
    assert {"scale_score", "level"} <= set(new)
    record = json.loads((folder / "new" / "scores.provenance.json").read_text())
    assert record["scoring"]["data"]["people"] == 2 and record["sampler"]["seed"] == 1


@pytest.mark.parametrize("table", ["bank.csv", "items.csv"])
def test_score_takes_a_table_of_items(folder, table):
    assert (
        run("score", folder / "fit" / table, folder / "new.csv", "--method", "wle", "--out", folder / "wle")
        == 0
    )
    expected = bp.load(folder / "fit" / "fit.nc").scores(method="wle")["theta"].iloc[[400, 0]]
    found = pd.read_csv(folder / "wle" / "scores.csv")["theta"]
    assert_allclose(found, expected, atol=1e-9 if table == "bank.csv" else 0.02)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["irt", "old.csv", "--key", "BBBBB", "--items", "item*", "--wrong", "9", "--model", "4pl"], "'4pl'"),
        (["irt", "old.csv", "--method", "best"], "'best'"),
        (["score", "fit/fit.nc", "old.csv"], "'age'"),
        (["score", "new.csv", "new.csv"], "'new.csv'"),
    ],
)
def test_bad_input_exits_2_and_leaves_earlier_output(folder, words, message, capsys, monkeypatch):
    monkeypatch.chdir(folder)
    before = {path: path.read_bytes() for path in (folder / "fit").iterdir()}
    assert run(*words, "--out", "fit") == 2
    assert message in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in (folder / "fit").iterdir()}
