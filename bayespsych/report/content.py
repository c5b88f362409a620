"""What a report says, apart from how it is laid out.

Each construct's module has ``content(fit, ...) -> Content``. All text is plain text: the writers escape it.
The core adds every fit's cross-checks, diagnostics, priors and provenance.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import pandas as pd

from bayespsych.draws import summarize
from bayespsych.errors import require_known

type EvidenceSource = Literal["content", "process", "structure", "relations", "consequences"]

# The five sources of validity evidence in the Standards for Educational and Psychological Testing.
SOURCES: dict[EvidenceSource, str] = {
    "content": "Test content",
    "process": "Response processes",
    "structure": "Internal structure",
    "relations": "Relations to other variables",
    "consequences": "Consequences of testing",
}

# The ranks of findings. A plain string has the middle one.
LEADING, PLAIN, MINOR = range(3)


class Finding(str):
    """A finding that goes before the others, or that opens the report only if there is room."""

    rank: int

    def __new__(cls, text: str, rank: int = PLAIN) -> Self:
        finding = super().__new__(cls, text)
        finding.rank = rank
        return finding


def rank_of(finding: str) -> int:
    return finding.rank if isinstance(finding, Finding) else PLAIN


@dataclass(frozen=True, eq=False)
class Table:
    """A table, given as numbers and rounded only for display.

    Columns ``median``, ``lower`` and ``upper`` show as one, ``0.81 [0.78, 0.84]``, and so do ``x``,
    ``x_lower`` and ``x_upper``. Underscores in headings show as spaces, and booleans as yes and no. The index
    shows unless it is an unnamed row count. CSV exports keep every column and digit.

    Attributes
    ----------
    title : str
    frame : DataFrame
    note : str
        How to read the table.
    digits : int or mapping
        Decimal places, for all columns or by column (others get 2). Integer columns show whole.
    flagged : sequence
        Index labels of the rows to highlight.
    people : bool
        True if rows name respondents. Such a table is left out unless the report is asked to name people.
    """

    title: str
    frame: pd.DataFrame
    note: str = ""
    digits: int | Mapping[str, int] = 2
    flagged: Sequence[Any] = ()
    people: bool = False


@dataclass(frozen=True, eq=False)
class Figure:
    """A figure, drawn only when it is written.

    Attributes
    ----------
    title : str
    draw : callable
        Takes no arguments, and returns axes, an array of axes or a figure, such as ``fit.plot_items``.
    note : str
        How to read the figure.
    people : bool
        True if it names respondents.
    """

    title: str
    draw: Callable[[], Any]
    note: str = ""
    people: bool = False


type Element = str | Table | Figure


@dataclass(frozen=True, eq=False)
class Section:
    """Paragraphs (plain strings), tables and figures, in order.

    `source` is the source of validity evidence that a technical report files the section under.
    Reliability, calibration, fit and DIF are "structure"; groups, trends and covariates are "relations";
    cut scores and decisions are "consequences". A `folded` section shows only its title and any opening
    paragraph, until it is opened or printed. Long tables and tall figures fold by themselves.
    """

    title: str
    blocks: Sequence[Element]
    source: EvidenceSource = "structure"
    folded: bool = False

    def __post_init__(self) -> None:
        require_known(self.source, SOURCES, "source of evidence")


@dataclass(frozen=True, eq=False)
class Content:
    """One analysis, ready to be written. ``a + b`` joins two, keeping the first one's title.

    Attributes
    ----------
    title : str
    findings : sequence of str
        A few sentences in plain words, the most important first. Up to eight open the report, and the rest go
        to its appendix. They name no respondent, and no difference that is not `clear`.
    attention : sequence of str
        What a reader should look into. The core adds failed diagnostics and cross-checks that disagree.
    sections : sequence of Section
    methods : sequence of str
        Paragraphs that could go into a paper, written from the model that was fitted. The core adds the
        sampler, its diagnostics and the software.
    references : sequence of str
        Full APA-style references for what `methods` cites. The core sorts them and drops repeats.
    """

    title: str = ""
    findings: Sequence[str] = ()
    attention: Sequence[str] = ()
    sections: Sequence[Section] = ()
    methods: Sequence[str] = ()
    references: Sequence[str] = ()

    def __add__(self, other: "Content") -> "Content":
        return Content(
            self.title or other.title,
            sorted([*self.findings, *other.findings], key=rank_of),
            [*self.attention, *other.attention],
            [*self.sections, *other.sections],
            [*self.methods, *other.methods],
            [*self.references, *other.references],
        )


def number(value: float, digits: int = 2) -> str:
    """A number for a reader: thousands separated, a true minus sign, no "-0.00", and a dash for NaN."""
    if math.isnan(value):
        return "–"
    return f"{value:z,.{digits}f}".replace("-", "−").replace("inf", "∞")


def estimate(draws: Any, digits: int = 2, *, prob: float = 0.95, percent: bool = False) -> str:
    """Phrase one quantity as its median and interval.

    Parameters
    ----------
    draws : DataArray, array or row
        Draws of one quantity, or a summary's row with ``median``, ``lower`` and ``upper``.
    digits : int
    prob : float
        The interval's probability. For a row, it is the one that the row was summarised with.
    percent : bool
        Show a proportion as a percentage.

    Examples
    --------
    >>> estimate({"median": 0.812, "lower": 0.78, "upper": 0.843})
    '0.81 (95% interval 0.78 to 0.84)'
    """
    row = _row(draws, prob)
    scale, unit = (100, "%") if percent else (1, "")
    median, lower, upper = (number(scale * row[key], digits) + unit for key in ("median", "lower", "upper"))
    return f"{median} ({100 * prob:g}% interval {lower} to {upper})"


def clear(draws: Any) -> bool:
    """Whether the 95% interval of a difference, given as for `estimate`, leaves out zero."""
    row = _row(draws, 0.95)
    return bool(row["lower"] > 0 or row["upper"] < 0)


def direction(draws: Any, unit: str = "standard deviations", digits: int = 2) -> str:
    """Phrase a clear difference, with a word in place of its sign.

    Examples
    --------
    >>> direction({"median": -0.3, "lower": -0.4, "upper": -0.1})
    '0.30 standard deviations (95% interval 0.10 to 0.40) below'
    """
    row = _row(draws, 0.95)
    size, *ends = (abs(row[key]) for key in ("median", "lower", "upper"))
    interval = f"95% interval {number(min(ends), digits)} to {number(max(ends), digits)}"
    return f"{number(size, digits)} {unit} ({interval}) {'above' if row['median'] > 0 else 'below'}"


def _row(draws: Any, prob: float) -> Any:
    if isinstance(draws, Mapping | pd.Series) and "median" in draws:
        return draws
    ((_, row),) = summarize(draws, prob).iterrows()
    return row


def count(n: int, singular: str, plural: str | None = None) -> str:
    """A count with its noun.

    Examples
    --------
    >>> count(1, "item"), count(2800, "person", "people")
    ('1 item', '2,800 people')
    """
    return f"{n:,} {singular if n == 1 else plural or singular + 's'}"


def series(names: Iterable[object], most: int = 10) -> str:
    """Names as a phrase, cutting a long list short.

    Examples
    --------
    >>> series(["q1", "q2", "q3"])
    'q1, q2 and q3'
    """
    words = [str(name) for name in names]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
