"""What every command shares: flags, exit status, and output that is all or nothing."""

import argparse
import inspect
import io
import subprocess
import sys
from dataclasses import fields

import numpy as np
import pytest

import bayespsych as bp
from bayespsych.cli import build_parser, main
from bayespsych.cli.flags import from_flags
from bayespsych.cli.results import folder_for
from bayespsych.data import open_table
from bayespsych.fits.constructs import TABLE
from bayespsych.procedures.reading import Reading

SURVEY = "id,site,a,b,c\n1,x,1,2,1\n2,x,2,2,3\n3,y,3,4,3\n4,y,4,3,5\n5,y,-99,5,4\n"
nan = np.nan


@pytest.fixture
def survey(tmp_path):
    (tmp_path / "survey.csv").write_text(SURVEY)
    return str(tmp_path / "survey.csv")


def test_help_imports_nothing_heavy():
    heavy = {"pymc", "pandas", "numpy"}
    code = f"import sys, bayespsych.cli as cli; cli.build_parser(); print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_commands_flags_import_neither_pymc_nor_matplotlib():
    heavy, names = {"pymc", "pytensor", "matplotlib"}, [*TABLE, "inspect", "score", "run"]
    code = f"import sys, bayespsych.cli as cli; [cli.build_parser([name]).format_help() for name in {names}]"
    said = subprocess.check_output(
        [sys.executable, "-c", f"{code}; print({heavy} & set(sys.modules))"], text=True
    )
    assert said == "set()\n"


def test_every_keyword_of_the_reader_is_an_option():
    keywords = {*inspect.signature(bp.read_responses).parameters, *inspect.signature(open_table).parameters}
    assert keywords - {each.name for each in fields(Reading)} == {"source", "layout", "coding"}


def test_inspect_shows_how_a_file_was_understood(survey, capsys):
    assert (
        main(["inspect", survey, "--id", "id", "--group", "site", "--missing", "-99", "--reverse", "c"]) == 0
    )
    shown = capsys.readouterr().out
    for fact in (
        "5 people to 3 items",
        "reversed on 1 to 5",
        "x (2), y (3)",
        "1 cell(s) with '-99'",
        "Check:",
    ):
        assert fact in shown


def test_a_refusal_is_one_message_in_flags_below_the_columns_as_found(survey, capsys):
    assert main(["inspect", survey, "--items", "a:c"]) == 2
    shown = capsys.readouterr()
    assert "-99, 1, 2, 3, 4" in shown.out
    assert shown.err.count("\n") == 1
    assert "row 6" in shown.err
    assert "--missing -99 or --wrong -99" in shown.err and "--trust a" in shown.err


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        ("x,q1,q2\n5,1,0\n", "--items q*", [[1, 0]]),
        ("x,q1,q2\n5,1,0\n", "--items q2,q1", [[0, 1]]),
        ("a,b\n9,9\n1,1\n", "--missing a=9 --wrong b=9", [[nan, 0], [1, 1]]),
        ("a,b\n9,9\n8,8\n", "--missing 8 a=9 --trust b", [[nan, 9], [nan, nan]]),
        ("a,b\nA,C\n", "--key AB", [[1, 0]]),
        ("a,b\nA,C\n", "--key A,B", [[1, 0]]),
        ("a,b\nA,C\n", "--key a=B b=B|C", [[0, 1]]),
        ("a,b\nno,yes\n", "--categories No Yes", [[1, 2]]),
        ("a,b\nno,yes\n", "--categories no=0,yes=1", [[0, 1]]),
        ("a,b\n2,3\n", "--reverse a=1:7", [[6, 3]]),
        ("a,b\n1,3\n4,2\n", "--cut 3", [[0, 1], [1, 0]]),
        ("p,i,x\n1,a,1\n2,b,0\n", "--long --id p --item i --score x", [[1, nan], [nan, 0]]),
        ("1|2,5\n", "--header 0 --sep | --decimal ,", [[1, 2.5]]),
    ],
)
def test_flags_mean_what_the_keywords_mean(tmp_path, content, flags, expected):
    (tmp_path / "x.csv").write_text(content)
    args = build_parser(["inspect"]).parse_args(["inspect", str(tmp_path / "x.csv"), *flags.split()])
    np.testing.assert_array_equal(from_flags(args, Reading).read(args.file).scores, expected)


def test_an_input_is_never_replaced_even_under_another_name(tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "scores.csv").write_text("data")
    (tmp_path / "link.csv").symlink_to(out / "scores.csv")
    args = argparse.Namespace(command="link", out=out, files=[f"2012={tmp_path / 'link.csv'}"])
    with pytest.raises(bp.DataError, match="replace an input"):
        folder_for(args, ["items.csv", "scores.csv"])


def test_a_letter_that_the_terminal_lacks_gets_a_stand_in(tmp_path, monkeypatch):
    (tmp_path / "x.csv").write_text("Kovač,é−1,数\n1,0,1\n0,1,1\n", "utf-8")
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["inspect", str(tmp_path / "x.csv")]) == 0
    stream.seek(0)
    shown = stream.read()
    assert "Kovac" in shown and "é-1" in shown and "?" in shown


def test_an_export_with_nowhere_to_go_is_refused(survey, capsys):
    assert main(["dimensionality", survey, "--export"]) == 2
    assert "needs --out" in capsys.readouterr().err


def test_a_folder_that_cannot_be_written_is_refused_before_any_work(survey, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["irt", survey, "--out", f"{survey}/below"])
    assert "not a folder" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("irt --scale-mean 250", "both --scale-mean and --scale-sd, or by --scale-points."),
        ("irt --cuts A=1 A=2", "--cuts names 'A' twice"),
        ("irt --options four", "--options takes whole numbers"),
        ("irt --dif", "--dif needs two or more groups to compare. Name their column with --group,"),
        ("irt --conditional --method wle", "--conditional goes with"),
        ("link --bank x.csv --dif --no-drift", "leave --no-drift out of --dif"),
        ("link --D 1.7", "--D, --population-mean and --population-sd describe a table"),
        ("ctt --goal 80", "--goal must be a reliability"),
        ("ctt --item q", "--item and --score name the columns of a long file. Add --long"),
        ("gstudy --design person --reverse a", "add --wide"),
        ("gap", "--score and --group"),
    ],
)
def test_a_refusal_names_the_flag(flags, message, tmp_path, capsys):
    command, *rest = flags.split()
    assert main([command, str(bp.datasets.path("lsat7")), *rest, "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err
