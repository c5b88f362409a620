"""A report laid out as one HTML page, with its tables and figures numbered."""

import base64
import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from bayespsych.plots.pictures import FOR_PRINT
from bayespsych.progress import Stage, working
from bayespsych.report import figures, tables
from bayespsych.report.assembly import Analysis, Report
from bayespsych.report.columns import columns
from bayespsych.report.content import LEADING, PLAIN, SOURCES, Element, Figure, Table, rank_of, series
from bayespsych.version import __version__

MOST_FINDINGS = 8
MOST_ROWS = 1000
CSS_PIXELS_PER_INCH = 96
# Where the template leaves room for a picture. Users' text is escaped, so it cannot hold this.
PIXELS = "<pixels>"

# What would count as evidence under each source, for a report that has none.
WANTED = {
    "content": "a blueprint, or experts' judgement that the items cover the domain",
    "process": "think-aloud interviews, response times, or studies of how raters reason",
    "structure": "reliability, model fit and the invariance of items",
    "relations": "correlations with other measures, and differences among groups or over time",
    "consequences": "the accuracy of decisions, and studies of what using the scores does",
}


@dataclass
class Page:
    """Numbers each block as the template reaches it, and exports it if there is a `folder`."""

    people: bool
    folder: Path | None
    counts: Counter[str] = field(default_factory=Counter)
    titles: Counter[str] = field(default_factory=Counter)
    pictures: list[tuple[str, figures.Awaited]] = field(default_factory=list)
    stage: Stage = field(default_factory=lambda: Stage(""))

    def render(self, report: Report) -> str:
        """The whole page. Its pictures are put in last, since another process may be making them."""
        blocks = [b for each in report.analyses for section in each.content.sections for b in section.blocks]
        total = sum(isinstance(block, Figure) for block in filter(self._shows, blocks))
        with working("Drawing the figures", 2 * total) as self.stage:
            first, *rest = self._text(report).split(PIXELS)
            return first + "".join(
                self._picture(*made) + text for made, text in zip(self.pictures, rest, strict=True)
            )

    def _picture(self, stem: str, awaited: figures.Awaited) -> str:
        made = awaited()
        self.stage.done += 1
        if self.folder:
            for suffix in FOR_PRINT:
                figures.write_picture(made[suffix], self.folder / "figures" / f"{stem}{suffix}")
        return base64.b64encode(made["webp"]).decode()

    def _text(self, report: Report) -> str:
        templates = Environment(
            loader=PackageLoader("bayespsych.report"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        sections = [
            (f"section-{first:02}-{second:02}", analysis, section)
            for first, analysis in enumerate(report.analyses, 1)
            for second, section in enumerate(analysis.content.sections, 1)
            if any(map(self._shows, section.blocks))
        ]
        cited = {reference for analysis in report.analyses for reference in analysis.content.references}
        found = findings(report.analyses)
        return templates.get_template("report.html").render(
            report=report,
            sources=SOURCES,
            wanted=WANTED,
            filed={source: [row for row in sections if row[2].source == source] for source in SOURCES},
            references=_distinct(cited),
            opening=_in_order(found[:MOST_FINDINGS]),
            further=_in_order(found[MOST_FINDINGS:]),
            titled=self.titled,
            laid_out=self.laid_out,
            facts=facts,
            record=record(report),
            version=__version__,
        )

    def titled(self, title: str, name: str = "") -> str:
        """A title that no other on the page has, with the `name` of its analysis."""
        title = f"{name}: {title}" if name not in ("", title) else title
        self.titles[title] += 1
        return title if self.titles[title] == 1 else self.titled(f"{title} ({self.titles[title]})")

    def _shows(self, block: Element) -> bool:
        return isinstance(block, str) or self.people or not block.people

    def laid_out(self, blocks: Sequence[Element], analysis: Analysis) -> Iterator[dict[str, Any]]:
        """What the template needs of each block that may be shown."""
        for block in filter(self._shows, blocks):
            if isinstance(block, str):
                yield {"kind": "paragraph", "text": block}
                continue
            kind = "table" if isinstance(block, Table) else "figure"
            self.counts[kind] += 1
            stem = f"{kind}-{self.counts[kind]:02}-{slug(f'{analysis.name} {block.title}')}"
            source, title = _source(analysis.provenance), self.titled(block.title, analysis.name)
            body = (
                self._table(replace(block, title=title), stem, source)
                if isinstance(block, Table)
                else self._figure(block, stem, source)
            )
            yield {"kind": kind, "number": self.counts[kind], "title": title, "note": block.note} | body

    def _table(self, table: Table, stem: str, source: str) -> dict[str, Any]:
        frame = table.frame.head(MOST_ROWS)
        shown, flagged = columns(replace(table, frame=frame)), set(table.flagged)
        if self.folder:
            # A file lacks the page's footer, which says this.
            if "interval" not in table.note and any(cell[1] for column in shown for cell in column.cells):
                source = f"Square brackets hold 95% intervals. {source}"
            for suffix in tables.FORMATS:
                path = self.folder / "tables" / f"{stem}{suffix}"
                tables.export_table(table, path, source=source, number=self.counts["table"])
        return {
            "columns": shown,
            "flagged": [label in flagged for label in frame.index],
            "rows": len(table.frame),
        }

    def _figure(self, figure: Figure, stem: str, source: str) -> dict[str, Any]:
        awaited, inches = figures.for_page(figure, export=self.folder is not None, source=source)
        self.pictures.append((stem, awaited))
        width, height = (round(CSS_PIXELS_PER_INCH * side) for side in inches)
        self.stage.done += 1
        return {"image": PIXELS, "width": width, "height": height}


class Placed(NamedTuple):
    """A finding, after what decides whether it opens the report."""

    rank: int
    turn: int
    place: int
    name: str
    text: str


def findings(analyses: Sequence[Analysis]) -> list[Placed]:
    """Every finding, the most important first. Within a rank the analyses take turns."""
    found = []
    for place, analysis in enumerate(analyses):
        texts = sorted(dict.fromkeys(analysis.content.findings), key=rank_of)
        # A leading finding costs no turn, and every analysis has one that is not minor.
        leading = sum(rank_of(text) == LEADING for text in texts)
        for k, text in enumerate(texts):
            rank = rank_of(text) if k else min(rank_of(text), PLAIN)
            found.append(Placed(rank, k - leading, place, analysis.name, text))
    return sorted(found)


def _in_order(found: list[Placed]) -> list[Placed]:
    """The leading findings, and then each analysis's together."""
    return sorted(found, key=lambda each: (each.rank != LEADING, each.place, each.turn))


def slug(text: str) -> str:
    """Text as part of a file name that every system takes."""
    return re.sub(r"[\W_]+", "-", text.lower())[:50].strip("-")


def _distinct(references: set[str]) -> list[str]:
    """In order, and once each, even where two constructs punctuate one work differently."""
    works = {}
    for text in sorted(references, key=lambda text: (len(text), text)):
        authors, _, rest = text.partition("). ")
        works[re.sub(r"\W", "", authors + rest.partition(".")[0]).casefold()] = text
    return sorted(works.values(), key=str.casefold)


def record(report: Report) -> str:
    """The whole provenance of a report, as JSON."""
    analyses = [{"name": part.name, **part.provenance} for part in report.analyses if part.provenance]
    return json.dumps({**report.provenance, "analyses": analyses}, indent=1, ensure_ascii=False, default=str)


def facts(provenance: Mapping[str, Any], *shown: Mapping[str, Any]) -> dict[str, list[tuple[str, str]]]:
    """A record as short lines, but for what is `shown` already. Priors and a recipe stand apart.

    What is too nested for a line, such as each item's layout or a stored bank, is left to the full record.
    """
    return {
        part: [
            (key.replace("_", " "), _brief(value))
            for key, value in entries.items()
            if _given(value) and _depth(value) <= (1 if part == "setup" else 2)
        ]
        if isinstance(entries, Mapping)
        else [("", _brief(entries))]
        for part, entries in provenance.items()
        if part not in ("priors", "construct", "recipe")
        and _given(entries)
        and all(entries != earlier.get(part) for earlier in shown)
    }


def _given(value: Any) -> bool:
    return value is not None and value not in ("", [], {}, ())


def _depth(value: Any) -> int:
    members = list(value.values()) if isinstance(value, Mapping) else value
    return 1 + max(map(_depth, members), default=0) if isinstance(members, list | tuple) else 0


def _brief(value: Any) -> str:
    if isinstance(value, Mapping):
        text = "; ".join(f"{key}: {_brief(entry)}" for key, entry in value.items() if _given(entry))
    elif isinstance(value, list | tuple):
        # Sentences, such as each recode with its count, are given in full.
        if all(isinstance(entry, str) and entry.endswith(".") for entry in value):
            return " ".join(value)
        text = series(map(_brief, value), 8)
    elif isinstance(value, float):
        text = f"{value:.6g}"
    else:
        text = {True: "yes", False: "no"}[value] if isinstance(value, bool) else str(value)
    return textwrap.shorten(text, 400, placeholder=" …") or "none"


def _source(provenance: Mapping[str, Any]) -> str:
    """One line that ties an exported table or figure to the full record."""
    seed, checksum = provenance.get("sampler", {}).get("seed"), provenance.get("data", {}).get("checksum")
    version = provenance.get("software", {}).get("bayespsych", __version__)
    seeded = "" if seed is None else f", seed {seed}"
    return f"Made with bayespsych {version}{seeded}{f', data {checksum[:16]}' if checksum else ''}."
