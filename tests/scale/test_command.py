import numpy as np
import pandas as pd
import pytest

import bayespsych as bp
from bayespsych.cli import main
from bayespsych.scale import plots
from tests import reference


def test_the_gap_command_writes_tables_plots_and_a_report(tmp_path, capsys):
    flags = "--score math_g3 --group ethnicity --groups W B --cluster school --draws 200 --seed 1"
    assert main(["gap", str(reference.path("star")), *flags.split(), "--out", str(tmp_path)]) == 0
    expected = reference.expected("star")["gap_math_g3_white_minus_black"]
    table = pd.read_csv(tmp_path / "gap.csv")
    np.testing.assert_allclose(
        table["estimate"], [expected[k] for k in ("d_equal_weights", "auc", "v")], atol=1e-6
    )
    np.testing.assert_allclose(pd.read_csv(tmp_path / "groups.csv")["mean"], expected["mean"])
    assert {path.stem for path in tmp_path.glob("*.png")} == {
        "gap",
        "percent_above",
        "pliability",
        "dominance",
    }
    for text in (capsys.readouterr().out, (tmp_path / "report.html").read_text()):
        assert "The gap (d) is 0.64" in text
        assert "Left out 32 who have no score" in text


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        ({"g": ["a", "b", "c"] * 20}, "", "Name two with --groups"),
        ({}, "--groups a z", "Unknown group 'z'"),
        ({"x": [-99, *range(101, 160)]}, "", "--missing -99"),
        ({"x": ["absent", *range(101, 160)]}, "", "'absent'"),
        ({"person": [1, *range(1, 60)]}, "", "more than one row"),
        ({}, "--cluster g", "one cluster"),
    ],
)
def test_a_bad_table_is_one_message_and_no_files(tmp_path, capsys, change, flags, message):
    pd.DataFrame({"x": range(100, 160), "g": ["a", "b"] * 30} | change).to_csv(
        tmp_path / "x.csv", index=False
    )
    command = ["gap", str(tmp_path / "x.csv"), "--score", "x", "--group", "g", "--out", str(tmp_path / "out")]
    assert main([*command, *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_plots_of_districts_show_their_results():
    rng = np.random.default_rng(1)
    prior = rng.normal(size=200)
    result = bp.pliability("residuals", prior + rng.normal(size=200), prior, by=np.arange(200) % 8)
    drawn = np.concatenate([line.get_ydata() for line in plots.pliability(result).lines[1:]])
    np.testing.assert_allclose(np.sort(drawn), np.sort(result.estimate.sel(c=0.5)))
    spans = [segment[:, 1] for segment in plots.ranks(result).collections[0].get_segments()]
    np.testing.assert_array_equal(spans, result.table()[["best_rank", "worst_rank"]])
    curve = plots.bends().lines[0]
    np.testing.assert_allclose(curve.get_ydata(), bp.bend(curve.get_xdata(), 0.5))
