"""Saying how data were understood, and what about them looks wrong."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayespsych.data import cells
from bayespsych.data.copies import copied_items
from bayespsych.data.grouping import answered
from bayespsych.data.polarity import polarity
from bayespsych.data.sheet import Sheet
from bayespsych.errors import listing

if TYPE_CHECKING:
    from bayespsych.data.responses import Responses


def overview(data: "Responses") -> pd.DataFrame:
    """By item: how many answered and how many did not, the scores, the coding and the label."""
    rows = {}
    for item, counts in data.score_counts.items():
        shown, between = (counts.index, " ") if len(counts) < 12 else (counts.index[[0, -1]], " to ")
        rules = []
        if item in data.coding.key:
            rules.append(f"key {' or '.join(data.coding.key[item])}")
        if item in data.coding.reverse:
            rules.append("reversed on {:g} to {:g}".format(*data.coding.reverse[item]))
        if item in data.coding.cuts:
            rules.append(f"cut at {', '.join(map(cells.written, data.coding.cuts[item]))}")
        rows[item] = {
            "n": counts.sum(),
            "missing": len(data.people) - counts.sum(),
            "mean": np.average(counts.index, weights=counts) if len(counts) else np.nan,
            "scores": between.join(cells.written(round(value, 4)) for value in shown),
            "coding": ", ".join(rules),
            "label": data.labels.get(item, ""),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("item")


def recodes(data: "Responses") -> list[str]:
    """Each rule of the coding, with the number of cells or items that it changed."""
    tally: Counter[tuple[str, str]] = Counter()
    for item, column in data.answers.items():
        missing, wrong = data.coding.kinds(item, column.categories)
        missing[-1] = False
        counts = cells.counts(column) if (missing | wrong).any() else np.zeros(len(missing), int)
        for position in np.flatnonzero((missing | wrong) & (counts > 0)):
            blank = position == len(column.categories)
            code = "a blank" if blank else repr(cells.written(column.categories[position]))
            tally[code, "scored zero" if wrong[position] else "taken as missing"] += int(counts[position])
    lines = [f"{count:,} cell(s) with {code} were {fate}." for (code, fate), count in sorted(tally.items())]
    coding = data.coding
    for rules, done in [
        (coding.key, "scored by a key"),
        (coding.categories, "read by their declared categories"),
        (coding.reverse, "reversed"),
        (coding.cuts, "cut into fewer categories"),
    ]:
        if rules:
            which = "" if len(rules) == len(data.items) else f": {listing(rules)}"
            lines.append(f"{len(rules):,} item(s) were {done}{which}.")
    return lines


def concerns(data: "Responses") -> list[str]:
    """What looks wrong but was not refused, in sentences."""
    if not len(data.people):
        return []
    counts, coding = data.score_counts, data.coding
    found = polarity(data).sentences()
    if len(data.people) > 1 and (constant := [item for item in counts if len(counts[item]) == 1]):
        found.append(f"Everyone who answered has the same score on {listing(constant)}.")
    if copies := copied_items(data):
        found.append(
            f"Copies inflate reliability, so keep one of each pair: {'; '.join(map(str, copies[:8]))}."
        )
    if unanswered := [item for item in counts if counts[item].empty]:
        found.append(f"Nobody answered {listing(unanswered)}.")
    if silent := (~answered(data)).sum():
        found.append(f"{silent:,} of {len(data.people):,} people answered no item, and get no score.")
    spans = {item: np.ptp(tally.index.to_numpy()) for item, tally in counts.items() if len(tally) > 1}
    usual = np.median(list(spans.values())) if spans else 0
    if wide := [item for item, span in spans.items() if span > 8 * usual]:
        found.append(f"The scores of {listing(wide)} range far wider than the rest, and will dominate a sum.")
    if negative := [
        item for item, tally in counts.items() if list(tally.index) in ([-1, 0, 1], [-1, 0, 1, 2])
    ]:
        found.append(
            f"-1 is taken as a score on {listing(negative)}. If it is a code, give missing= or wrong=."
        )
    given = [
        cells.numbers_in(data.answers[item].categories) for item in coding.wrong if item not in coding.key
    ]
    if given and not any((values <= 0).any() for values in given) and not coding.categories:
        found.append("wrong= scores zero, which is a category below every answer that these items have.")
    for column in (data.group, data.cluster):
        if column is not None:
            levels = pd.Index(column.unique())
            tokens = levels.map(cells.token)
            if (alike := levels[tokens.duplicated(keep=False)]).size:
                found.append(f"{column.name!r} has levels that differ only in spelling: {listing(alike)}.")
            if (marks := levels[tokens.isin(cells.NO_VALUE)]).size:
                found.append(f"{listing(marks)} is a level of {column.name!r}. If it is not, give missing=.")
    return found


def in_words(data: "Responses", most: int | None) -> str:
    """The whole account, with at most `most` rows in its table of items."""
    about = data.provenance()
    size = about["people"] * about["items"]
    lines = [f"Responses of {about['people']:,} people to {about['items']:,} items, from {data.source}"]
    if size:
        lines[0] += f"; {size - about['responses']:,} missing ({1 - about['responses'] / size:.1%})"
        table = overview(data)
        table = table.loc[:, (table != "").any()].rename_axis(None)
        lines.append(table.to_string(float_format="{:.2f}".format, max_rows=most, max_colwidth=50))
    scales: dict[str, list[str]] = {}
    for item, texts in data.category_labels.items():
        scales.setdefault(", ".join(f"{value:g} = {text}" for value, text in texts.items()), []).append(item)
    lines += [f"Categories of {listing(items, 4)}: {scale}" for scale, items in list(scales.items())[:most]]
    if size and data.group is not None:
        sizes = [f"{level} ({n:,})" for level, n in data.group.value_counts().sort_index().items()]
        lines.append(f"Groups by {data.group.name!r}: {', '.join(sizes[:12])}{', ...' * (len(sizes) > 12)}")
    if size and data.cluster is not None:
        lines.append(f"Clusters by {data.cluster.name!r}: {data.cluster.nunique():,}")
    lines += [repr(data.survey)] if data.survey else []
    if data.covariates.size:
        gaps = data.covariates.isna().sum()
        lines.append("Covariates: " + ", ".join(f"{name} ({n:,} missing)" for name, n in gaps.items()))
    return "\n".join([*lines, *about["recodes"], *(f"Check: {concern}" for concern in concerns(data))])


def columns_in_words(table: Sheet) -> str:
    """Every column as it was found, for a file that cannot yet be read as responses."""
    rows = {}
    for name, column in table.columns.items():
        values = column.categories
        values = values[np.lexsort((np.arange(len(values)), cells.numbers_in(values)))]
        shown = values if len(values) <= 10 else [*values[:4], "...", *values[-3:]]
        rows[name] = {
            "filled": (column.codes >= 0).sum(),
            "distinct": len(values),
            "values": ", ".join(cells.written(value)[:20] for value in shown),
        }
    found = pd.DataFrame.from_dict(rows, orient="index").to_string(max_colwidth=80)
    size = f"{len(table.rows):,} rows and {len(rows):,} columns in {table.name}"
    return "\n".join([size, found, *table.notes])
