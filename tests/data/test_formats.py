"""Every way of saving one table gives the same responses."""

import unicodedata
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

import bayespsych as bp
from bayespsych.data import limits, read_table
from bayespsych.files import write_csv
from tests import reference

CLEAN = "person,qé,b,c\n007,1,2,1.5\n7,2,,3\nJosé,3,4,3\n"
SCORES = [[1, 2, 1.5], [2, np.nan, 3], [3, 4, 3]]
FRAME = pd.DataFrame(SCORES, columns=["qé", "b", "c"], index=pd.Index(["007", "7", "José"], name="person"))
HEADER, BODY = CLEAN.split("\n", 1)
IMPORT_IDS = ",".join(f'"{{""ImportId"":""QID{k}""}}"' for k in range(4))


def read(tmp_path, content, **options):
    path = tmp_path / "data.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return bp.read_responses(path, **options)


def assert_clean(data):
    assert data.items == ("qé", "b", "c")
    assert list(data.people) == ["007", "7", "José"]
    np.testing.assert_array_equal(data.scores, SCORES)
    assert data.checksum == bp.read_responses(FRAME).checksum


SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "R's write.table": '"qé" "b" "c"\n"007" 1 2 1.5\n"7" 2 NA 3\n"José" 3 4 3\n',
    "row names": CLEAN.removeprefix("person"),
    "aligned with spaces": "".join(
        f"  {line} \n" for line in CLEAN.replace(",,", ",.,").replace(",", "   ").splitlines()
    ),
    "bars": CLEAN.replace(",", "|"),
    "spaces around cells": CLEAN.replace(",", " , "),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "quoted after spaces": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "title": "Reading survey\n\n" + CLEAN,
    "padded title": "Reading survey,,,\nExported,2024,,\n,,,\n" + CLEAN,
    "title with commas": "Reading, wave 2, final\n" + CLEAN,
    "empty rows": CLEAN.replace("\n7", "\n,,,\n\n  \n7") + ",,,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "named empty column": f"{HEADER},remarks\n" + BODY.replace("\n", ",\n"),
    "separator after the data only": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "R's NA": CLEAN.replace(",,", ",NA,"),
    "Stata's dot": CLEAN.replace(",,", ",.,"),
    "capital ID": CLEAN.replace("person", "PERSON"),
    "full-width digits": CLEAN.replace("1.5", "１.５"),
}


@pytest.mark.parametrize("how", SAVED)
def test_text_files_give_the_clean_result(tmp_path, how):
    assert_clean(read(tmp_path, SAVED[how]))


@pytest.mark.parametrize("second", [IMPORT_IDS + "\n", "QID0,QID1,QID2,QID3\n", ""])
def test_a_survey_export_gives_its_questions_as_labels(tmp_path, second):
    data = read(tmp_path, f'{HEADER}\nResponse ID,"I read,\ndaily",I write,I count\n{second}{BODY}')
    assert_clean(data)
    assert data.labels == {"qé": "I read,\ndaily", "b": "I write", "c": "I count"}


@pytest.mark.parametrize("suffix", ["xlsx", "ods", "parquet", "sav", "dta", "csv.gz"])
def test_other_formats_give_the_clean_result(tmp_path, suffix):
    path = tmp_path / f"data.{suffix}"
    {
        "xlsx": lambda: FRAME.to_excel(path, startrow=2, startcol=1),
        "ods": lambda: FRAME.to_excel(path, engine="odf", startrow=2, startcol=1),
        "csv.gz": lambda: FRAME.to_csv(path),
        "parquet": lambda: FRAME.to_parquet(path),
        "sav": lambda: pyreadstat.write_sav(FRAME.reset_index(), path),
        "dta": lambda: FRAME.to_stata(path, version=118),
    }[suffix]()
    assert_clean(bp.read_responses(path))


def test_a_workbook_of_two_sheets_needs_one_named_and_keeps_ids_as_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    sheet = book.create_sheet("answers")
    for row in (["person", "a", "b"], [7, 1, True], [7, 0, False]):
        sheet.append(row)
    sheet["A2"].number_format = "000"
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(bp.DataError, match=r"'answers'.*sheet="):
        bp.read_responses(tmp_path / "book.xlsx")
    data = bp.read_responses(tmp_path / "book.xlsx", sheet="answers")
    assert list(data.people) == ["007", "7"]
    assert data.scores.values.tolist() == [[1, 1], [0, 0]]


@pytest.mark.parametrize(("file", "codes"), [("bfi.sav", ("8", "9")), ("bfi.dta", (".a", ".b"))])
def test_labelled_files_keep_labels_and_missing_values(file, codes):
    expected, path = reference.expected("labelled_files"), reference.path("labelled_files", file)
    roles = {"covariates": ["gender", "education", "age"]}
    data = bp.read_responses(path, **roles)
    assert data.checksum == bp.read_responses(reference.path("labelled_files"), **roles).checksum
    assert data.labels == expected["variable_labels"]
    texts = {float(value): text for value, text in expected["item_value_labels"].items()}
    assert data.category_labels == dict.fromkeys(data.items, texts)
    table = read_table(path)
    assert len(table) == expected["n"]
    assert table.isna().sum().to_dict() == expected["missing_per_column"]
    assert table.drop(columns="person").mean().to_dict() == pytest.approx(expected["column_means"])
    for code, kind in zip(codes, ["spss_8_stata_a", "spss_9_stata_b"], strict=True):
        assert f"{expected['item_cells'][kind]} cell(s) with {code!r} were taken as missing" in repr(data)
    scored = bp.read_responses(path, wrong=codes[1], **roles)
    assert (scored.scores == 0).sum() == expected["item_cells"]["spss_9_stata_b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,,b\n0,1,2\n1,2,3\n", "'column2' has no name.*id="),
        ("a,b,a\n1,2,3\n", "more than one column named 'a'"),
        ("a,b,c\n1,2,3\n1,2,3\n\n1,2", "Row 5 .* 2 cell"),
        ("a,b,c\n1,2,3\n1,2,3,4\n1,2,3\n", "Row 3 .* 4 cell"),
        ("a,b\nr1,1,2\nr1,2,3\n", "Row 2 .* 3 cell"),
        ("1,0,1\n0,1,1\n1,1,1\n", "header=0"),
        ("p1,4,1,2\np2,2,5,1\np3,1,1,3\n", "header=0"),
        ('a,b,c\n1,2,3\n1,2,"3\n1,2,3\n1,2,3\n', "quote"),
        ('a,b\n1,"1,3"\n2,2\n', "'1,3'.*decimal="),
        ("a;b\n1;1.234\n2;2.345\n", "'1.234'.*decimal="),
        ("a\tb\n1\t1,234\n2\t2,345\n", "'1,234'.*decimal="),
        ("a,b\n1,inf\n2,3\n", "'inf'.*row 2"),
        ("person,a,b\n1,1,2\n2,2,2\nTotal,3,4\n", "Row 4.*'Total'.*trust="),
        ("person,a,b\n1,1,2\n\n,2,2\n", "no ID.*row 4"),
        (b"a,b\n\x00\x01\x02", "encoding="),
    ],
)
def test_doubtful_files_are_refused_with_the_place_and_the_remedy(tmp_path, content, message):
    with pytest.raises(bp.DataError, match=message):
        read(tmp_path, content)


def test_many_distinct_numbers_are_read_exactly(tmp_path):
    values = np.random.default_rng(0).normal(size=600).tolist()
    (tmp_path / "x.csv").write_text("\n".join(["x", *map(repr, values), "+1", "2.", ".5", "1E-120", "NA"]))
    np.testing.assert_array_equal(read_table(tmp_path / "x.csv")["x"], [*values, 1, 2, 0.5, 1e-120, np.nan])


@pytest.mark.parametrize("name", ["µ²±", "×÷", "№¿", "Ã"])
def test_symbols_in_utf8_are_not_taken_for_another_encoding(tmp_path, name):
    assert read(tmp_path, f"{name},b\n1,2\n").items == (name, "b")


def test_the_layout_can_be_stated(tmp_path):
    assert read(tmp_path, "1,0,1\n0,1,1\n", header=0).scores.values.tolist() == [[1, 0, 1], [0, 1, 1]]
    assert read(tmp_path, "a;b\n1.234;2.345,5\n", decimal=",").scores.values.tolist() == [[1234, 2345.5]]
    assert read(tmp_path, "a;b\n1.234;2,345.5\n", decimal=".").scores.values.tolist() == [[1.234, 2345.5]]
    assert_clean(read(tmp_path, CLEAN.encode("utf-8-sig"), encoding="utf-8-sig"))
    assert read(tmp_path, "a b\n1 2\n", sep=" ").items == ("a", "b")
    assert read(tmp_path, "да,нет\n1,2\n".encode("cp1251"), encoding="cp1251").items == ("да", "нет")
    assert read(tmp_path, "person,1,2,3\nx,1,0,1\ny,0,1,1\n").items == ("1", "2", "3")


@pytest.mark.parametrize(
    "name",
    ["x.xlsx", "x.sav", "x.dta", "x.parquet", "x.xls", "x.ods", "x.por", "x.sas7bdat", "x.csv.gz", "x.rds"],
)
def test_a_damaged_file_is_our_own_error(tmp_path, name):
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(bp.DataError, match=r"could not be read|are not read"):
        bp.read_responses(tmp_path / name)


def test_awkward_names_come_back_from_our_own_csv(tmp_path):
    names = ["=1+1", "a/b c", "<script>", "$x$", "-é", "'=quoted"]
    write_csv(pd.DataFrame(1.5, pd.Index(names, name="item"), names), tmp_path / "x.csv")
    table = read_table(tmp_path / "x.csv", text=["item"])
    assert list(table["item"]) == list(table.columns[1:]) == names


@pytest.mark.parametrize("what", ["people", "items", "columns", "cells", "bytes in a file"])
def test_limits_refuse_and_say_how_to_go_past_them(tmp_path, monkeypatch, what):
    monkeypatch.setitem(limits.LIMITS, what, 2)
    with pytest.raises(bp.DataError, match=rf"limit is 2.*LIMITS\['{what}'\]"):
        read(tmp_path, CLEAN)


def test_a_workbook_is_measured_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "bytes in an unpacked workbook", 10_000)
    with zipfile.ZipFile(tmp_path / "x.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 100_000)
    with pytest.raises(bp.DataError, match="100,000 bytes"):
        bp.read_responses(tmp_path / "x.xlsx")


def test_long_data_are_measured_before_they_are_widened():
    rows = np.arange(100_000)
    with pytest.raises(bp.DataError, match="400,000,000 cells"):
        bp.read_long(pd.DataFrame({"person": rows, "item": rows % 4_000, "score": 1}))
