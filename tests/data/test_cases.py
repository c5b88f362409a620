"""Files as survey tools, statistics packages and teachers save them."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import polars
import pyarrow as pa
import pyreadstat
import pytest
import xlwt

import bayespsych as bp
from bayespsych.cli import main
from bayespsych.data import copied_items, limits
from bayespsych.data.ratings import read_ratings
from tests.cases import path
from tests.data.tables import X_ALPHA, X, alpha, changed, ratings

LIKERT = ratings(1, 5)
AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


@pytest.mark.parametrize(
    ("file", "declared", "message"),
    [
        ("not_reached.csv", {"wrong": [9]}, r"'q7' holds '6'.*missing=\[6\]"),
        ("not_reached.csv", {}, r"missing=\[6, 9\]"),
        ("covariate_error_cell.csv", {"covariates": ["ses"]}, "'ses'.*'#DIV/0!' in row 2"),
        ("covariate_error_cell.csv", {"group": "ses"}, "'ses'.*'#DIV/0!' in row 2"),
        ("redcap.csv", {"id": "record_id", "items": "phq9_*"}, r"trust=\['phq9_complete'\]"),
        ("sex_column.csv", {}, r"trust=\['sex'\]"),
        ("moodle.csv", {"items": "Q.*", "wrong": ["-"]}, "Row 202 .*fractions"),
        ("response_strings.csv", {}, "'reading'.*4 answers run together"),
        ("copied_item.csv", {}, r"'copy' repeats 'q3'.*trust=\['copy'\]"),
        ("key_row.xlsx", {"id": "id", "key": "BDACCABD"}, "Row 2.*key='KEY'"),
    ],
)
def test_what_would_give_a_wrong_number_is_refused(file, declared, message):
    with pytest.raises(bp.DataError, match=message):
        bp.read_responses(path(file), **declared)


@pytest.mark.parametrize(
    ("file", "declared", "people", "expected"),
    [
        ("dont_know.sav", {"missing": ["don't know"]}, 200, 0.7663),
        ("redcap.csv", {"id": "record_id", "items": "phq9_?"}, 200, 0.8606),
        ("sex_column.csv", {"group": "sex"}, 400, 0.8081),
        ("key_row.xlsx", {"id": "id", "key": "KEY"}, 30, 0.7198),
        ("key_row.xlsx", {"items": "q*", "key": "key", "trust": True}, 30, 0.7198),
        ("r_write_table.tsv", {}, 200, 0.8234),
        ("aligned.dat", {"header": 0}, 200, 0.8234),
    ],
)
def test_alpha_is_that_of_the_clean_table(file, declared, people, expected):
    data = bp.read_responses(path(file), **declared)
    assert (len(data.people), alpha(data)) == (people, pytest.approx(expected, abs=5e-5))


def test_every_code_is_named_at_once_and_declaring_them_settles_it():
    frame = changed(changed(changed(ratings(0, 1), "q1", 0, 3), "q2", 1, 5), "q3", 2, -2)
    with pytest.raises(bp.DataError, match=r"missing=\[-2, 3, 5\]"):
        bp.read_responses(frame)
    data = bp.read_responses(path("not_reached.csv"), wrong=[9], missing=[6])
    np.testing.assert_array_equal(
        data.scores, pd.read_csv(path("not_reached.csv")).replace({9: 0, 6: np.nan})
    )


def test_a_code_that_matches_nothing_is_reported():
    with pytest.warns(bp.MeasurementWarning, match="Dont know"):
        bp.read_responses(path("dont_know.sav"), missing=["Dont know"])
    assert "wrong= lists '77', which matches no cell" in repr(bp.read_responses(X, wrong=[77]))


def test_value_labels_stand_for_codes_in_long_files(tmp_path):
    long = X.rename_axis(index="person", columns="item").stack().rename("score").reset_index()
    pyreadstat.write_sav(long, tmp_path / "x.sav", variable_value_labels={"score": {5: "Absent"}})
    assert bp.read_long(tmp_path / "x.sav", wrong="absent").scores.sum() == X.replace(5, 0).sum(axis=None)
    assert len(read_ratings(tmp_path / "x.sav", ["person", "item"], missing="absent").scores) == 12


def test_no_label_of_a_non_answer_ends_a_scale(tmp_path):
    data = bp.read_responses(path("missing_range.sav"), reverse=["q3"])
    assert data.coding.reverse["q3"] == (1, 5)
    assert data.scores.sum("item", skipna=False).mean() == pytest.approx(11.713, abs=5e-4)
    labels = {q: dict(enumerate(["Not asked", *AGREEMENT])) | {9: "Refused"} for q in X}
    pyreadstat.write_sav(X, tmp_path / "x.sav", variable_value_labels=labels)
    with pytest.raises(bp.DataError, match=r"'Not asked'.*missing=.*reverse="):
        bp.read_responses(tmp_path / "x.sav", reverse="c")
    assert bp.read_responses(tmp_path / "x.sav", reverse="c", missing="not asked").coding.reverse["c"] == (
        1,
        5,
    )


def test_declared_codes_beyond_a_covariates_range_are_missing():
    age = np.r_[97, 99, np.linspace(18, 90, 198).round()]
    data = bp.read_responses(LIKERT.assign(age=age), covariates="age", missing=[97, 99])
    np.testing.assert_array_equal(data.covariates["age"], np.where(age > 90, np.nan, age))


@pytest.mark.parametrize("summary", ["mean", "sum"])
def test_a_summary_row_is_found_whatever_it_is_called(summary):
    frame = ratings(0, 40, people=30) / 4
    frame.loc[30] = frame.agg(summary).round(2)
    with pytest.raises(bp.DataError, match=f"Row 30 .* is the {summary}"):
        bp.read_responses(frame)


def test_a_row_of_fractions_is_found_among_the_people():
    with pytest.raises(bp.DataError, match=r"Row 77 .*fractions"):
        bp.read_responses(changed(LIKERT, list(LIKERT), 77, LIKERT.mean().tolist()))


def test_a_rater_who_is_the_average_of_the_others_is_refused():
    wide = X.assign(Mittel=X.mean(axis=1)).rename_axis(index="person", columns="rater")
    with pytest.raises(bp.DataError, match="'Mittel' of 'rater'"):
        read_ratings(wide.stack().rename("score").reset_index(), ["person", "rater"])


def test_labels_that_differ_only_in_case_or_spacing_are_refused():
    with pytest.raises(bp.DataError, match=r"'Pupil\\xa00' in row 2 and 'Pupil 0' in row 3"):
        read_ratings(path("gstudy_nbsp.csv"), ["person", "rater"])
    with pytest.raises(bp.DataError, match="case or spacing"):
        bp.read_long(path("gstudy_nbsp.csv"), item="rater")
    long = changed(pd.read_csv(path("gstudy_clean.csv")), "rater", 1, "BOB")
    with pytest.raises(bp.DataError, match=r"'BOB'.*trust=\['rater'\]"):
        bp.read_long(long, item="rater")
    assert len(bp.read_long(long, item="rater", trust="rater").items) == 4
    with pytest.raises(bp.DataError, match=r"'North\.' in row 1"):
        bp.read_responses(X.assign(site=["North", "North.", "a", "a", "a"]), group="site")
    for role in ("id", "group", "cluster", "covariates"):
        with pytest.raises(bp.DataError, match="'North' in row 0 and 'north' in row 2"):
            bp.read_responses(X.assign(site=["North", "a", "north", "b", "c"]), **{role: "site"})


def test_a_designs_columns_may_be_in_capitals():
    upper, clean = (
        read_ratings(path(f"gstudy_{how}.csv"), ["person", "rater"]) for how in ("upper", "clean")
    )
    pd.testing.assert_frame_equal(upper.to_frame(), clean.to_frame())


def test_a_formula_with_no_stored_value_is_refused(tmp_path):
    changed(X, "b", 1, "=A2+1").to_excel(tmp_path / "x.xlsx", index=False, engine="openpyxl")
    with pytest.raises(bp.DataError, match=r"Cell B3 .* formula"):
        bp.read_responses(tmp_path / "x.xlsx")


def test_formatting_does_not_enlarge_a_workbook(tmp_path):
    assert len(bp.read_responses(path("formatted_last_row.xlsx")).people) == 30
    book = openpyxl.Workbook()
    for row in [list(X), *X.values.tolist()]:
        book.active.append(row)
    book.active["XFD2000"].number_format = "0.0"
    book.save(tmp_path / "x.xlsx")
    assert alpha(bp.read_responses(tmp_path / "x.xlsx")) == pytest.approx(X_ALPHA)


@pytest.mark.parametrize(
    "key",
    [
        "B D",
        "b, d",
        pd.DataFrame({"Q1": ["B"], "Q2": ["D"]}),
        pd.DataFrame({"Question": [2, 1], "Right answer": ["D", "B"]}),
        pd.DataFrame({"Frage": ["q1", "q2"], "Lösung": ["B or E", "D/E"]}),
    ],
)
def test_keys_as_teachers_keep_them(key):
    answers = pd.DataFrame({"q1": ["B", "A", "B"], "q2": ["C", "D", "D"]})
    assert bp.read_responses(answers, key=key).scores.values.tolist() == [[1, 0], [0, 1], [1, 1]]


def test_question_text_above_text_answers_gives_the_labels():
    data = bp.read_responses(path("qualtrics_text.xlsx"), items="Q1_*", categories=AGREEMENT)
    assert (len(data.people), data.labels["Q1_q1"]) == (200, "Q1_q1 text, long\nline")


def test_a_first_person_with_text_answers_is_no_header(tmp_path):
    frame = changed(LIKERT.iloc[:, :3], ["q1", "q2", "q3"], 0, [1, 5, 2]).map(lambda v: AGREEMENT[int(v) - 1])
    frame.to_csv(tmp_path / "x.csv", index=False)
    assert len(bp.read_responses(tmp_path / "x.csv", categories=AGREEMENT).people) == 200


def test_an_old_stata_file_is_read_in_the_stated_encoding(tmp_path):
    file = tmp_path / "x.dta"
    X.to_stata(file, version=117, write_index=False, variable_labels={"a": "XXXXXX"})
    file.write_bytes(file.read_bytes().replace(b"XXXXXX", "Вопрос".encode("cp1251")))
    assert bp.read_responses(file, encoding="cp1251").labels == {"a": "Вопрос"}


def test_old_workbooks_portable_files_and_arrow_tables(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("answers")
    for (row, column), value in np.ndenumerate(np.array([list(X), *X.values.tolist()], dtype=object)):
        sheet.write(row, column, value)
    book.save(tmp_path / "x.xls")
    pyreadstat.write_por(X, tmp_path / "x.por")
    for source in (tmp_path / "x.xls", tmp_path / "x.por", pa.table(X), polars.from_pandas(X)):
        np.testing.assert_array_equal(bp.read_responses(source).scores, X)


def test_a_gzipped_file_is_measured_as_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "bytes in a file", 10_000)
    (tmp_path / "x.csv.gz").write_bytes(gzip.compress(b"a,b\n" + b"1,2\n" * 100_000))
    with pytest.raises(bp.DataError, match="limit is 10,000"):
        bp.read_responses(tmp_path / "x.csv.gz")


def test_trusted_and_near_copies_are_listed():
    trusted = bp.read_responses(path("copied_item.csv"), trust=["copy"])
    assert copied_items(trusted) == [("q3", "copy", False, 0, 600)]
    frame = pd.read_csv(path("copied_item.csv"))
    near = bp.read_responses(frame.assign(copy=frame["copy"].where(frame.index < 5, 1 - frame["copy"])))
    assert "'copy' mirrors 'q3' for all but 5 of 600 people" in repr(near)


def test_a_copy_is_found_in_a_wide_sparse_bank():
    scores = bp.simulate.irt(3000, 600, seen=60, seed=1).score_array()
    scores[:, 500] = scores[:, 7]
    assert [copy[:2] for copy in copied_items(bp.Responses.from_array(scores))] == [("item8", "item501")]


@pytest.mark.parametrize(
    "read",
    [
        lambda **given: bp.read_responses(X, **given),
        lambda **given: bp.read_long(path("gstudy_clean.csv"), item="rater", **given),
        lambda **given: bp.data.ratings.read_ratings(bp.read_responses(X), ["person", "item"], **given),
    ],
)
def test_an_unknown_keyword_is_our_error_with_the_nearest_name(read):
    with pytest.raises(bp.DataError, match="Did you mean 'missing'"):
        read(mising=[9])


def test_the_command_line_takes_a_key_row_and_gives_remedies_as_flags(tmp_path, capsys):
    assert main(["inspect", str(path("key_row.xlsx")), "--id", "id", "--key", "KEY"]) == 0
    assert "Responses of 30 people" in capsys.readouterr().out
    LIKERT.assign(years=7 + LIKERT.q1).to_csv(tmp_path / "x.csv", index=False)
    command = ["inspect", str(tmp_path / "x.csv"), "--covariates", "years", "--missing", "9"]
    assert main(command) != 0
    assert "--missing 9 years=9" in capsys.readouterr().err
    assert main([*command, "years=9"]) == 0
