"""A table as a Word file in APA style (7th edition)."""

import io
import re
import zipfile
from copy import deepcopy
from functools import cache
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches, Pt

from bayespsych.report.columns import Column, columns
from bayespsych.report.content import Table

SMALL_WORDS = {"an", "and", "as", "at", "by", "for", "in", "of", "on", "or", "the", "to"}
# Latin letters that stand for a statistic are in italics.
SYMBOL = re.compile(r"\b(SD|SEM?|SS|MS|df|[a-dgnprz])(?=\d*$)")
# A statistic that cannot pass 1 has no zero before its point. These end the headings of such columns.
BOUNDED = re.compile(r"\b(p|r|probability|proportion|share|alpha|omega|g|phi|ICC|item rest|item total)$")
NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
# In inches, on US Letter with margins of one inch; a character is one of 10 points.
PORTRAIT, LANDSCAPE, CHARACTER, PADDING = 6.5, 9.0, 0.075, 0.17
LONGEST_LINE = 32


def to_word(table: Table, source: str = "", number: int | None = None) -> bytes:
    """The number in bold, the title in italics, rules above and below only, and the note beneath."""
    document, shown = docx.Document(io.BytesIO(_template())), columns(table)
    document.core_properties.title = _text(table.title)[:255]
    if number:
        document.add_paragraph(style="Caption").add_run(f"Table {number}").bold = True
    if table.title:
        document.add_paragraph(style="Caption").add_run(_title_case(_text(table.title))).italic = True

    widths = [PADDING + CHARACTER * _length(column, stacked=False) for column in shown]
    if sum(widths) > PORTRAIT:
        page = document.sections[0]
        page.orientation, page.page_width, page.page_height = WD_ORIENT.LANDSCAPE, Inches(11), Inches(8.5)
    room = PORTRAIT if sum(widths) <= PORTRAIT else LANDSCAPE
    # Where even that is too narrow, intervals go under their values, and then the type shrinks.
    if stacked := sum(widths) > room:
        widths = [PADDING + CHARACTER * _length(column, stacked=True) for column in shown]
    stretch = room / (sum(widths) or room)
    document.styles["Table Text"].font.size = Pt(max(int(20 * min(stretch, 1)) / 2, 6))
    marked = set(table.flagged)
    flagged = [label in marked for label in table.frame.index]
    _add_grid(document, shown, [Inches(stretch * width) for width in widths], flagged, stacked)

    if note := _text(" ".join([table.note, "Highlighted rows are in bold." * any(flagged), source])):
        paragraph = document.add_paragraph()
        paragraph.add_run("Note.").italic = True
        paragraph.add_run(f" {note}")
    return _undated(document)


def _add_grid(
    document: Any, shown: list[Column], widths: list[Any], flagged: list[bool], stacked: bool
) -> None:
    grid = document.add_table(2, len(shown), "APA Table")
    grid.autofit = False
    heading, blank = grid.rows
    for column, width, place, above, below in zip(
        shown, widths, grid.columns, heading.cells, blank.cells, strict=True
    ):
        place.width = above.width = below.width = width
        top, body = above.paragraphs[0], below.paragraphs[0]
        top.style = body.style = "Table Text"
        body.alignment = WD_ALIGN_PARAGRAPH.CENTER if column.numeric else WD_ALIGN_PARAGRAPH.LEFT
        top.alignment = body.alignment
        text = _text(column.heading)
        text = text if SYMBOL.match(text) else text[:1].upper() + text[1:]
        for k, part in enumerate(SYMBOL.split(text)):
            top.add_run(part).italic = k % 2 == 1 or None
        body.add_run()
    first, last = document.element.xpath("//w:tr")
    for row, flag in ((first, "tblHeader"), (last, "cantSplit")):
        row.get_or_add_trPr().append(parse_xml(f"<w:{flag} {nsdecls('w')}/>"))

    # Copying one row is several times as quick as adding and styling each.
    cells = zip(*(_cells(column, "\n" if stacked else " ") for column in shown), strict=True)
    for texts, bold in zip(cells, flagged, strict=False):
        last.addprevious(row := deepcopy(last))
        for run, text in zip(row.xpath(".//w:r"), texts, strict=True):
            run.text = text
            if bold:
                run.get_or_add_rPr().get_or_add_b()
    last.getparent().remove(last)


def _cells(column: Column, between: str) -> list[str]:
    cells = [between.join(filter(None, map(_text, cell))) for cell in column.cells]
    if column.numeric and (found := BOUNDED.search(column.heading)):
        cells = [re.sub(r"(?<![\d,])0\.", ".", cell) for cell in cells]
        if found[0] == "p":
            cells = [re.sub(r"^(\.0*)0$", r"< \g<1>1", cell) for cell in cells]
    return cells


def _length(column: Column, *, stacked: bool) -> int:
    """The characters in a column's longest line, if its heading wraps."""
    lines = [part for cell in column.cells for part in cell] if stacked else column.text
    return min(max(map(len, [*lines, *column.heading.split()]), default=1), LONGEST_LINE)


def _text(text: str) -> str:
    return " ".join(NOT_XML.sub(" ", text).split())


def _title_case(title: str) -> str:
    """Only words of lower-case letters change, so that symbols and most users' names stay as they are."""
    return re.sub(
        r"(?<![^\s(-])[a-z]{2,}(?![\w$])",
        lambda word: word[0] if word[0] in SMALL_WORDS and word.start() else word[0].capitalize(),
        title,
    )


@cache
def _template() -> bytes:
    """An empty document with our styles only. The default ones take most of the time to load and save."""
    document: Any = docx.Document()
    styles, page, about = document.styles, document.sections[0], document.core_properties
    for style in list(styles):
        if style.name not in ("Normal", "Normal Table"):
            style.delete()
    styles.element.remove(styles.latent_styles.element)
    for name, relation in list(document.part.rels.items()):
        if relation.reltype.endswith(("stylesWithEffects", "numbering")):
            del document.part.rels[name]
    about.author = about.comments = ""
    page.left_margin = page.right_margin = Inches(1)

    normal = styles["Normal"]
    normal.font.name, normal.font.size = "Times New Roman", Pt(12)
    normal.paragraph_format.space_before = Pt(6)
    caption = styles.add_style("Caption", WD_STYLE_TYPE.PARAGRAPH, builtin=True)
    text = styles.add_style("Table Text", WD_STYLE_TYPE.PARAGRAPH)
    caption.base_style = text.base_style = normal
    caption.paragraph_format.keep_with_next = True
    text.paragraph_format.space_before = text.paragraph_format.space_after = Pt(2)
    text.paragraph_format.line_spacing = 1

    ruled = styles.add_style("APA Table", WD_STYLE_TYPE.TABLE)
    ruled.base_style = styles["Normal Table"]
    top, bottom = (f'<w:{side} w:val="single" w:sz="6" w:color="000000"/>' for side in ("top", "bottom"))
    for rules in (
        f"<w:tblPr {nsdecls('w')}><w:tblBorders>{top}{bottom}</w:tblBorders></w:tblPr>",
        f'<w:tblStylePr {nsdecls("w")} w:type="firstRow"><w:tcPr><w:tcBorders>{top}{bottom}</w:tcBorders>'
        '<w:vAlign w:val="bottom"/></w:tcPr></w:tblStylePr>',
    ):
        ruled.element.append(parse_xml(rules))
    return _undated(document)


def _undated(document: Any) -> bytes:
    """The file without the time of writing, so that a rerun gives the same one."""
    dated, undated = io.BytesIO(), io.BytesIO()
    document.save(dated)
    with zipfile.ZipFile(dated) as old, zipfile.ZipFile(undated, "w") as new:
        for name in old.namelist():
            new.writestr(zipfile.ZipInfo(name), old.read(name), zipfile.ZIP_DEFLATED)
    return undated.getvalue()
