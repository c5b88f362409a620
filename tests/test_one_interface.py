"""The constructs take the same arguments, and give tables of the same shape."""

from pathlib import Path

import pandas as pd
import pytest

import bayespsych as bp
from bayespsych.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")


def saved(construct):
    return bp.load(Path(__file__).parent / "fixtures" / f"{construct}-format1.nc")


@pytest.mark.parametrize("construct", ["ctt", "two-scales", "gstudy", "irt"])
def test_the_crosscheck_has_the_summarys_intervals(construct):
    fit = saved(construct)
    summary, crosscheck = fit.summary(0.5), fit.crosscheck(0.5)
    assert summary.index.name == crosscheck.index.name == "quantity"
    rows, ends = summary.index.intersection(crosscheck.index), ["lower", "upper"]
    assert len(rows) > 3
    pd.testing.assert_frame_equal(crosscheck.loc[rows, ends], summary.loc[rows, ends])


@pytest.mark.parametrize("name", ["fit_ctt", "fit_two_scales", "fit_gstudy", "fit_irt"])
def test_sampler_settings_reach_the_sampler(name):
    data = bp.datasets.load("lsat7")
    arguments = {
        "fit_two_scales": (data, {"x": data.items[:3], "y": data.items[3:]}, "tau-equivalent"),
        "fit_gstudy": (bp.datasets.load("shrout_fleiss"), "person x rater"),
    }
    with pytest.raises(bp.ModelError, match="target_accept must lie between"):
        getattr(bp, name)(*arguments.get(name, (data,)), target_accept=2)


@pytest.mark.parametrize(
    ("command", "words"),
    [("ctt", []), ("gstudy", ["--design", "person x rater"])],
)
def test_prob_sets_the_intervals_of_a_commands_tables(command, words, tmp_path, monkeypatch):
    fit = saved(command)
    monkeypatch.setattr("bayespsych.procedures.base.FitProcedure.sample", lambda *_, **__: fit)
    monkeypatch.setattr("bayespsych.report.write_report", lambda *_, **__: None)
    file = bp.datasets.path("lsat7" if command == "ctt" else "shrout_fleiss")
    main([command, str(file), *words, "--prob", "0.5", "--out", str(tmp_path)])
    written = pd.read_csv(tmp_path / "summary.csv", index_col="quantity")
    assert written["lower"].to_numpy() == pytest.approx(fit.summary(0.5)["lower"].to_numpy())


def test_a_raw_table_is_refused_in_the_same_words():
    table, fit = pd.DataFrame({"a b": [0, 1]}), saved("irt")
    for function in (bp.classical.alpha, bp.ctt.describe, bp.fit_ctt, bp.fit_irt, fit.scores, fit.bank.score):
        with pytest.raises(bp.DataError, match="must be Responses, not a DataFrame"):
            function(table)
