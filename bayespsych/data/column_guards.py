"""Refusing columns that are not items, and rows that are not people."""

import re
from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from bayespsych.data.copies import copied_items
from bayespsych.data.responses import Responses
from bayespsych.errors import DataError

# These can follow the trait as closely as an item does, so only the name gives them away.
NEVER_ITEMS = r"(?i:(.*[\W_])?(id|total)|total.?score|age|gender)|.*[a-z](ID|Id|Total)"
SAMPLED_ROWS = 2_000
SHORT_SCALE = 10


def require_items(data: Responses, trusted: Collection[str]) -> None:
    """Refuse the columns that are plainly something other than items."""
    if all(item in trusted for item in data.items):
        return
    sampled = np.linspace(0, len(data.people) - 1, min(len(data.people), SAMPLED_ROWS), dtype=int)
    scores = data.score_array(sampled)
    found = dict([*_by_name(data), *_by_values(data), *_totals(data, scores)])
    found |= dict(_unrelated(data, scores, found))
    for copy in copied_items(data):
        if not copy.differing and copy.first not in trusted:
            found[copy.second] = f"{'mirrors' if copy.mirrored else 'repeats'} {copy.first!r} exactly"
    if doubted := [item for item in data.items if item in found and item not in trusted][:8]:
        raise DataError(
            f"Not every column looks like an item: {'; '.join(f'{item!r} {found[item]}' for item in doubted)}. "
            "Choose the items with items=, or give such a column its role with id=, group= or covariates=. "
            f"If it is an item, give trust={doubted}."
        )


def require_people(data: Responses, rows: pd.Index) -> None:
    """Refuse a row of fractions among whole numbers, and an outer row that sums or averages the rest."""
    tallies = [(t.index.to_numpy(), t.to_numpy()) for t in data.score_counts.values()]
    sums, answered, fractions = np.array([(v @ k, k.sum(), k[v % 1 != 0].sum()) for v, k in tallies]).T
    rare = (fractions > 0) & (fractions <= 3) & (answered >= 5 * fractions)
    asked = [0, *range(len(rows))[-3:]]
    for item in (data.items[j] for j in np.flatnonzero(rare)[:5]):
        asked += list(np.flatnonzero((data.answer_scores[item] % 1 > 0)[data.answers[item].codes]))
    positions = np.unique(asked)
    scores = data.score_array(positions)
    for row, own in zip(positions, scores, strict=True):
        left = scores[positions >= row] if row else own[None]
        rest, count = sums - np.nansum(left, 0), answered - (~np.isnan(left)).sum(0)
        finer = own % 0.5 > 0  # half marks are common
        mean = finer & (count >= 4) & (np.abs(own - rest / np.maximum(count, 1)) <= 0.0051)
        total = (np.abs(own - rest) < 1e-6) & (own > 2) & (count >= (4 if data.people[row].isdigit() else 2))
        for reason, columns in [
            ("holds fractions where the others hold whole numbers", finer & rare),
            ("is the mean of the others", mean & (np.abs(own) > 0.05)),
            ("is the sum of the others", total),
        ]:
            if columns.sum() > max(1, (~np.isnan(own)).sum() / 2):
                raise DataError(
                    f"{str(rows.name).title()} {rows[row]} (ID {data.people[row]!r}) {reason}, and looks like no "
                    "person. Remove it, or give trust=True if it is one."
                )


def _by_name(data: Responses) -> Iterator[tuple[str, str]]:
    for pattern, reason in [
        (NEVER_ITEMS, "has the name of an ID, a total or a background variable"),
        (r"column\d+_*", "has no name in the header"),
    ]:
        named = [item for item in data.items if re.fullmatch(pattern, item)]
        # Columns that are nearly all totals are the parts of a battery.
        alike = Counter(re.sub(r"\d", "", item).lower()[-5:] for item in named)
        if 2 * max(alike.values(), default=0) <= len(data.items):
            yield from ((item, reason) for item in named)


def _unrelated(data: Responses, scores: np.ndarray, known: Collection[str]) -> Iterator[tuple[str, str]]:
    """Columns unlike the items in name or range, whose best correlation is about half of a usual item's."""
    names = [item for item, tally in data.score_counts.items() if len(tally) > 1 and item not in known]
    if len(names) < 4 or len(scores) < 12:
        return
    low, high = np.array([data.score_counts[item].index.to_numpy()[[0, -1]] for item in names]).T
    span, numbers = high - low, np.array([len(re.findall(r"\d+", item)) for item in names])
    series = pd.Index([re.split(r"[\W\d_]", item.lower())[0] for item in names]).duplicated(keep=False)
    named = (numbers < np.quantile(numbers, 1 / 3, method="higher")) | (~series & (series.mean() >= 2 / 3))
    narrow = ~series & (span < np.median(span) / 2)
    moved = ~series & (low != np.median(low)) & (high != np.median(high))
    ranged = narrow | moved | (span > np.median(span) * np.where(series, 4, 2))
    odd = named | ranged
    if not 0 < odd.mean() <= 0.5:
        return
    scores = scores[:, pd.Index(data.items).get_indexer(names)]
    seen = (~np.isnan(scores)).astype(float)
    z = np.nan_to_num(scores - np.nansum(scores, 0) / np.maximum(seen.sum(0), 1))
    asked = np.r_[np.flatnonzero(odd)[:50], np.flatnonzero(~odd)[:50]]
    n, spread = seen[:, asked].T @ seen, (z[:, asked].T ** 2 @ seen) * (seen[:, asked].T @ z**2)
    r = np.where(n >= min(30, 0.7 * len(z)), np.abs(z[:, asked].T @ z) / np.sqrt(spread + 1e-300), 0)
    r[np.arange(len(asked)), asked] = 0
    usual = np.median(r.max(1)[~odd[asked]])
    for j, best, overlap in zip(asked, r.max(1), n[np.arange(len(asked)), r.argmax(1)], strict=True):
        clearly = best < usual / 2 and (usual - best) ** 2 * overlap > 6
        # The more unlike a column is, the less its correlations need to show.
        twice = named[j] and ranged[j] and (best < 0.6 * usual or (narrow[j] and span[j] == 1))
        if odd[j] and best > 0 and (clearly or twice):
            yield names[j], f"is unlike the items, and correlates with none by more than {best:.2f}"


def _by_values(data: Responses) -> Iterator[tuple[str, str]]:
    varying = {
        item: (t.index.to_numpy(), t.to_numpy()) for item, t in data.score_counts.items() if len(t) > 1
    }
    whole = {item: tally for item, tally in varying.items() if not (tally[0] % 1).any()}
    tops = [values[-1] for values, _ in whole.values() if np.abs(values).max() <= SHORT_SCALE]
    mostly_short, top = len(tops) >= 2 and 2 * len(tops) > len(varying), max(tops, default=0)
    # Ranks also run from 1 to n, but then every column does.
    ranks = all(len(values) == len(data.people) for values, _ in whole.values())
    for item, (values, counts) in whole.items():
        n = counts.sum()
        counting = not ranks and n > SHORT_SCALE + 1 and values[-1] - values[0] == n - 1
        if n == len(values) == len(data.people) and (counting or (n >= 50 and mostly_short)):
            yield item, "is different for every person, as an ID is"
        elif mostly_short and values[0] > 1 and counts[values > 2 * top + 4].sum() >= 0.95 * n:
            yield item, f"runs from {values[0]:g} to {values[-1]:g} where the items stop at {top:g}"


def _totals(data: Responses, scores: np.ndarray) -> Iterator[tuple[str, str]]:
    """Columns that are a sum or mean of others, with or without reversals."""
    values = [tally.index.to_numpy() for tally in data.score_counts.values()]
    sizes, spans = np.array([(len(own), np.ptp(own) if len(own) else 0) for own in values]).T
    if len(sizes) < 3 or len(data.people) < 4:
        return
    filled, seen = np.nan_to_num(scores), ~np.isnan(scores)
    sums, answered = filled.sum(1), seen.sum(1)
    for position, item in enumerate(data.items):
        there = seen[:, position] & (answered > 2)
        own = filled[there, position]
        rest = sums[there] - own
        if len(np.unique(own)) > 2 and len(own) >= 4:
            if np.allclose(own, rest, rtol=1e-9, atol=0) and spans[position] == spans.max():
                yield item, "is the sum of the other items"
            mean = rest / (answered[there] - 1)
            if (own % 1).any() and np.abs(own - mean).max() <= min(0.0051, own.std() / 100):
                yield item, "is the mean of the other items"
    # A subscale's total has more values than its items, and a regression on them leaves nothing over.
    parts = sizes <= np.median(sizes)
    for position in np.flatnonzero(~parts)[np.argsort(-sizes[~parts], kind="stable")][:20]:
        there = seen[:, position] & (seen[:, parts].all(1) if seen.all(1).mean() > 0.5 else True)
        if there.sum() >= parts.sum() + 15 and parts.sum() <= 300 and sizes[position] > 2:
            own, design = filled[there, position], filled[there][:, parts]
            own, design = own - own.mean(), design - design.mean(0)
            left = own - design @ np.linalg.lstsq(design, own)[0]
            if (own != np.median(own)).sum() >= 10 and left.std() < 0.005 * own.std():
                yield data.items[position], "is a sum or mean of other items"
