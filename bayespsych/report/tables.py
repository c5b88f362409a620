"""Tables as files: CSV, Markdown, LaTeX and Word."""

import re
import unicodedata
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from bayespsych.errors import require_known
from bayespsych.files import PathLike, atomic, write_csv
from bayespsych.report.columns import Column, columns, has_labels
from bayespsych.report.content import Table

FORMATS = (".csv", ".md", ".tex", ".docx")

_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδθλμρστφχω"
}
_LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    # After a row's closing \\, a bracket or a star would be read as its argument.
    | {mark: "{" + mark + "}" for mark in "[]*"}
    | {letter: f"$\\{name}$" for letter, name in _GREEK.items()}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "−": "$-$", "–": "--", "∞": r"$\infty$"}
    | {"≤": r"$\le$", "≥": r"$\ge$", "²": "$^2$", "Δ": r"$\Delta$", "Φ": r"$\Phi$"}
)


def to_markdown(table: Table, source: str = "") -> str:
    """A pipe table under its title, with its note and `source` beneath."""

    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|#$&~@^])", r"\\\1", " ".join(text.split()))

    shown = columns(table)
    body = tabulate(
        zip(*(map(escape, column.text) for column in shown), strict=True),
        headers=[escape(column.heading) for column in shown],
        tablefmt="pipe",
        colalign=["right" if column.numeric else "left" for column in shown] if len(table.frame) else None,
        disable_numparse=True,
    )
    title = table.title and f"**{escape(table.title)}**"
    return "\n\n".join(filter(None, [title, body, escape(table.note), escape(source)])) + "\n"


def to_latex(table: Table, source: str = "") -> str:
    """A ``longtable`` with ``booktabs`` rules, with its note and `source` beneath."""

    def escape(text: str) -> str:
        return " ".join(text.split()).translate(_LATEX)

    def align(column: Column) -> str:
        if column.numeric:
            return "r"
        return r"p{0.3\linewidth}" if max(map(len, column.text), default=0) > 30 else "l"

    shown = columns(table)
    rows = zip(*([column.heading, *column.text] for column in shown), strict=True)
    heading, *body = (" & ".join(map(escape, row)) + r" \\" for row in rows)
    head = [r"\toprule", heading, r"\midrule"]
    caption = [rf"\caption{{{escape(table.title)}}} \\"] if table.title else []
    note = escape(f"{table.note} {source}")
    lines = [
        r"% Needs \usepackage{booktabs,longtable}",
        rf"\begin{{longtable}}{{{''.join(map(align, shown))}}}",
        *[*caption, *head, r"\endfirsthead", *head, r"\endhead", *body, r"\bottomrule"],
        r"\end{longtable}",
        *([rf"\noindent{{\footnotesize {note}\par}}"] if note else []),
    ]
    return "\n".join(lines) + "\n"


def export_table(
    table: Table | pd.DataFrame, path: PathLike, *, source: str = "", number: int | None = None
) -> Path:
    """Write a table as CSV, Markdown, LaTeX or Word, by the path's suffix.

    Parameters
    ----------
    table : Table or DataFrame
    path : path
        Ends in ``.csv`` (every column and digit), or in ``.md``, ``.tex`` or ``.docx`` (rounded, as in a
        report). A Word table is in APA style.
    source : str
        What made the numbers. It goes beneath any table but a CSV file.
    number : int, optional
        The table's number in a Word file.

    Examples
    --------
    >>> import bayespsych as bp
    >>> items = bp.classical.item_analysis(bp.datasets.load("lsat7"))
    >>> bp.report.export_table(items, "items.tex").name
    'items.tex'
    """
    path = Path(path)
    require_known(path.suffix, FORMATS, "table format")
    table = table if isinstance(table, Table) else Table("", table)
    if path.suffix == ".csv":
        frame = table.frame
        # An index that is also a column would be written twice.
        write_csv(frame, path, index=has_labels(frame) and not set(frame.index.names) <= set(frame.columns))
    elif path.suffix == ".docx":
        from bayespsych.report.word import to_word

        with atomic(path) as scratch:
            scratch.write_bytes(to_word(table, source, number))
    else:
        with atomic(path) as scratch:
            scratch.write_text((to_markdown if path.suffix == ".md" else to_latex)(table, source), "utf-8")
    return path
