"""The command, the recipe's table and the report."""

import numpy as np
import pandas as pd
import pytest

import bayespsych as bp
from bayespsych.cli import main

TABLE = bp.simulate.survey(40, 10, countries=3, seed=2)
TABLE = TABLE.rename(
    columns={"weight": "TOTWGT", "jk_zone": "JKZONE", "jk_rep": "JKREP", "country": "IDCNTRY"}
)
TABLE["IDCNTRY"] = TABLE["IDCNTRY"].replace({"C03": "<b>$x$"})
TABLE["region"] = np.where(TABLE.index % 400 == 11, "Tiny", np.where(TABLE.index % 2, "East", "West"))


def mean(rows):
    return np.average(rows.filter(like="pv").mean(axis=1), weights=rows["TOTWGT"])


@pytest.fixture
def file(tmp_path):
    TABLE.to_csv(tmp_path / "pupils.csv", index=False)
    return tmp_path / "pupils.csv"


def test_the_command_writes_every_table_and_a_league(file, tmp_path, capsys):
    words = ["survey", str(file), "--score", "pv*", "--by", "IDCNTRY", "--out", str(out := tmp_path / "out")]
    assert main(words) != 0
    assert "--survey timss" in capsys.readouterr().err
    more = "--survey timss --benchmarks 475 550 --difference female 1 0 --pliability --regress female q1"
    assert main([*words, *more.split()]) == 0
    league = pd.read_csv(out / "league.csv", index_col="IDCNTRY")
    expected = TABLE.groupby("IDCNTRY").apply(mean).sort_values(ascending=False)
    pd.testing.assert_series_equal(league["mean"], expected, check_names=False)
    stems = {"league", "pairs", "percentiles", "benchmarks", "differences", "regression"}
    assert stems == {path.stem for path in out.glob("*.png")} < {path.stem for path in out.glob("*.csv")}
    page = (out / "report.html").read_text()
    assert "not clearly different from" in page
    assert "&lt;b&gt;$x$" in page
    assert "<b>$x$" not in page


def test_a_recipe_with_a_gap(file, tmp_path):
    (recipe := tmp_path / "r.toml").write_text(
        'export = false\n[data]\nfile = "pupils.csv"\nsurvey = "timss"\n'
        '[survey]\nscore = "pv*"\npercentiles = []\ndifference = ["female", 1, 0]\n'
        '[gap]\nscore = "pv*"\ngroup = "female"\ngroups = [1, 0]\n'
    )
    summary = bp.run_recipe(recipe, tmp_path / "out", progress=False).summary.set_index("quantity")
    assert summary.loc["means[Everyone]", "median"] == pytest.approx(mean(TABLE))
    columns = ["median", "sd"]
    assert summary.loc["d", columns].tolist() == pytest.approx(
        summary.loc["gaps[Everyone, d]", columns].tolist(), 1e-3
    )
    assert "No sampling weights" not in (tmp_path / "out" / "report.html").read_text()
    recipe.write_text(recipe.read_text() + '[gstudy]\ndesign = "person x item"\n')
    with pytest.raises(bp.DataError, match=r"\[gstudy\].*cannot follow the survey"):
        bp.run_recipe(recipe, tmp_path / "other")


def test_a_report_withholds_small_groups(file, tmp_path):
    scores = bp.read_scores(file, "pv*", survey="timss")
    page = scores.report(tmp_path / "r.html", by="region", percentiles=[]).read_text()
    assert "Tiny" not in page
    assert "3 people count only" in page
    words = [
        "survey",
        str(file),
        *["--score", "pv*", "--survey", "timss", "--by", "region", "--percentiles", "--no-people"],
    ]
    main([*words, "--out", str(tmp_path / "out")])
    means = pd.read_csv(tmp_path / "out" / "means.csv", index_col="region")["estimate"]
    assert means.index.tolist() == ["Everyone", "East", "West"]
    assert means["Everyone"] == pytest.approx(mean(TABLE[TABLE["region"] != "Tiny"]))


@pytest.mark.parametrize("by", [None, ["IDCNTRY", "q2"]])
def test_each_plot_draws_its_estimates(by):
    scores = bp.read_scores(TABLE, "pv*", survey="timss")
    calls = {
        "means": ("mean",),
        "percentiles": ("percentile", [50]),
        "benchmarks": ("percent_above", [500]),
        "difference": ("difference", "female", 1, 0),
        "regression": ("regress", "female"),
    }
    for name, (method, *arguments) in calls.items():
        (ax,) = np.ravel(getattr(scores, f"plot_{name}")(*arguments, by=by))
        expected = getattr(scores.classical, method)(*arguments, by=by)["estimate"]
        np.testing.assert_allclose(
            ax.lines[0].get_xdata(), expected[1::2] if method == "regress" else expected
        )


def test_a_report_has_the_decimals_that_its_scores_need(tmp_path):
    # The mean of 0.10 to 0.13 is 0.115, with a standard error of 0.0065.
    scores = bp.read_scores(pd.DataFrame({"x": [0.10, 0.11, 0.12, 0.13]}), "x")
    page = scores.report(tmp_path / "r.html", percentiles=[], people=True).read_text()
    assert "The mean score is 0.115 " in page
    assert "0.115 (0.006)" in page
