import json
import zipfile

import docx
import matplotlib.pyplot as plt
import pandas as pd
import pytest

import bayespsych as bp
from bayespsych.report import Analysis, Table, export_table, write_report
from bayespsych.report.columns import columns
from bayespsych.report.content import estimate


def test_a_table_is_rounded_with_intervals_beside_their_values(table):
    assert {column.heading: column.text for column in columns(table)[1:]} == {
        "n": ["1,200", "30", "4", "5"],
        "median": ["0.81 [0.78, 0.84]", "0.00 [−0.20, 0.20]", "−1.50 [−2.00, −1.00]", "–"],
        "kept in": ["yes", "no", "yes", "yes"],
    }


def test_an_estimate_is_phrased_from_draws():
    draws = [k / 1000 for k in range(1001)]
    assert estimate(draws, 3) == "0.500 (95% interval 0.025 to 0.975)"
    assert estimate(draws, 0, prob=0.8, percent=True) == "50% (80% interval 10% to 90%)"


def test_csv_keeps_every_digit_and_runs_no_formula(table, labels, tmp_path):
    back = pd.read_csv(export_table(table, tmp_path / "t.csv"))
    assert back["median"][0] == 0.8149
    assert list(back["item"]) == [labels[0], "'=1+1", *labels[2:]]


def test_markdown_shows_users_text_as_text(table, labels, tmp_path):
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().enable("table").parse(export_table(table, tmp_path / "t.md").read_text("utf-8"))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for cell in cells[1:] for child in cell} == {"text"}
    assert set(labels) <= {"".join(child.content for child in cell) for cell in cells}


def test_latex_shows_users_text_as_text(table, tmp_path):
    lines = export_table(table, tmp_path / "t.tex").read_text("utf-8").splitlines()
    assert r"\$x\_\$ \& 50\% \#1 & 4 & $-$1.50 {[}$-$2.00, $-$1.00{]} & yes \\" in lines
    assert r"{[}a\textbar{}b{]} {*}é{*} \textbackslash{}input\{x\} & 5 & -- & yes \\" in lines


def test_word_has_apas_layout_and_shows_users_text_as_text(table, labels, tmp_path):
    document = docx.Document(export_table(table, tmp_path / "t.docx", source="Ours.\x0b\x00", number=3))
    assert [[(run.text, run.bold, run.italic) for run in p.runs] for p in document.paragraphs] == [
        [("Table 3", True, None)],
        [("Items & <b>slopes</b>", None, True)],
        [("Note.", None, True), (" Below 5% is rare. Highlighted rows are in bold. Ours.", None, None)],
    ]
    (grid,) = document.tables
    assert [cell.text for cell in grid.column_cells(0)] == ["Item", *labels]
    assert [cell.text for cell in grid.row_cells(1)[1:]] == ["1,200", "0.81 [0.78, 0.84]", "yes"]
    assert [run.text for cell in grid.row_cells(0) for run in cell.paragraphs[0].runs if run.italic] == ["n"]
    assert [cell.paragraphs[0].runs[0].bold for cell in grid.column_cells(0)[1:]] == [None, True, None, None]
    rules = grid.style.element.xpath(".//w:tblBorders/* | .//w:tcBorders/*")
    assert {rule.tag.rpartition("}")[2] for rule in rules} == {"top", "bottom"}


def test_word_drops_the_zero_of_what_cannot_pass_one(tmp_path):
    frame = pd.DataFrame({"p": [0.0002, 0.04], "item_rest": [-0.5, 0.25], "sd": [0.5, 10.0]})
    document = docx.Document(export_table(Table("The fit of an item", frame, digits=3), tmp_path / "t.docx"))
    assert document.paragraphs[0].text == "The Fit of an Item"
    assert [[cell.text for cell in row.cells] for row in document.tables[0].rows] == [
        ["p", "Item rest", "SD"],
        ["< .001", "−.500", "0.500"],
        [".040", ".250", "10.000"],
    ]


def test_a_wide_or_empty_word_table_fits_its_page_and_has_no_date(content, tmp_path):
    wide = content.sections[0].blocks[0].frame
    for frame in (wide, wide.head(0)):
        document = docx.Document(path := export_table(frame, tmp_path / "t.docx"))
        (page,), (grid,) = document.sections, document.tables
        assert page.page_width > page.page_height and len(grid.rows) == 1 + len(frame)
        room = page.page_width - page.left_margin - page.right_margin
        assert sum(column.width for column in grid.columns) == pytest.approx(room, rel=0.01)
    with zipfile.ZipFile(path) as parts:
        assert {part.date_time[0] for part in parts.infolist()} == {1980}


@pytest.mark.parametrize("suffix", [".csv", ".md", ".tex"])
def test_an_empty_table_keeps_its_headings(table, tmp_path, suffix):
    path = export_table(Table("None", table.frame.head(0)), tmp_path / f"t{suffix}")
    assert "median" in path.read_text("utf-8")


def test_everything_is_exported_with_its_provenance(content, tmp_path):
    record = {"sampler": {"seed": 41}, "data": {"checksum": "abc123"}}
    write_report(Analysis(content, provenance=record), tmp_path / "r.html", export=tmp_path)
    assert sorted(path.name for path in (tmp_path / "tables").iterdir()) == [
        f"{stem}.{suffix}"
        for stem in ["table-01-items-b-slopes-b", "table-02-wide"]
        for suffix in ["csv", "docx", "md", "tex"]
    ]
    assert (tmp_path / "figures/figure-01-script.pdf").read_bytes().startswith(b"%PDF")
    assert plt.imread(tmp_path / "figures/figure-01-script.png").shape[:2] == (900, 3600)
    assert "seed 41, data abc123" in (tmp_path / "tables/table-02-wide.tex").read_text("utf-8")
    assert json.loads((tmp_path / "provenance.json").read_text())["analyses"] == [{"name": "", **record}]
    assert not plt.get_fignums()


def test_an_unknown_format_is_refused(table, content, tmp_path):
    with pytest.raises(bp.ModelError, match=r"\.tex"):
        export_table(table, tmp_path / "t.xlsx")
    with pytest.raises(bp.ModelError, match=r"\.html"):
        write_report(content, tmp_path / "data.csv")
    assert not list(tmp_path.iterdir())
