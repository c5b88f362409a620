"""The scale that each item was answered on, where nobody chose some of its categories."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayespsych.data.coding import Coding
from bayespsych.data.limits import require_within
from bayespsych.errors import DataError

if TYPE_CHECKING:
    from bayespsych.data.responses import Responses

type Range = tuple[float, float]

# A category that this many people were expected to choose is empty by chance less than 1% of the time.
EXPECTED_UNSEEN = 5


def shared_range(own: Range, observed: Counter[Range]) -> Range:
    """The commonest range that holds an item's own, among the ranges observed on all items."""
    holding = [span for span in observed if span[0] <= own[0] and own[1] <= span[1]]
    usual = max(holding, key=lambda span: (observed[span], span[1] - span[0], span))
    unused = (usual[1] - usual[0]) - (own[1] - own[0])
    # Several items that all stop well short of the rest have a shorter scale of their own.
    return own if own == (0, 1) or (observed[own] > 1 and unused > 1 and own[0] < own[1]) else usual


def category_values(data: "Responses") -> dict[str, tuple[float, ...]]:
    """Each item's possible scores from lowest to highest, with those that nobody chose.

    Declared categories are taken as they are. A constant item among right-or-wrong items gets their
    two values; any other has one value, and an item with no responses has none. Fractions are refused.
    """
    counts, coding = data.score_counts, data.coding
    known = {item: np.union1d(tally.index, _declared(item, coding)) for item, tally in counts.items()}
    for item, values in known.items():
        if (fractions := values[values != np.round(values)]).size:
            raise DataError(
                f"Item {item!r} has the score {fractions[0]:g}, and item response models need whole-number "
                "categories. Number its answers with categories=, cut it with data.cut(), or leave it out "
                "with items=."
            )
    free = {item: values for item, values in known.items() if not len(_declared(item, coding))}
    # One step for the whole test, so that 1, 3, 5 beside items scored 1 to 5 has two unchosen categories.
    step = int(np.gcd.reduce(np.concatenate([[0], *map(np.diff, free.values())]).astype(np.int64))) or 1
    varying = [values for values in known.values() if len(values) > 1]
    pairs = Counter((v[0], v[1]) for v in varying if len(v) == 2 and v[1] - v[0] == step)
    observed = Counter((values[0], values[-1]) for values in varying)
    for item, values in free.items():
        if len(values) == 1:
            binary = [pair for pair, _ in pairs.most_common() if values[0] in pair]
            if values[0] in (0, 1) and all(v[0] == 0 for v in varying) and step == 1:
                binary.append((0, 1))
            known[item] = np.array(binary[0]) if binary else values
        elif len(values):
            advice = "Declare any codes with missing=, or cut the item with data.cut()."
            low, high = _ends(counts[item].sort_index(), observed, step)
            require_within("categories", int((high - low) / step) + 1, f"Item {item!r}", advice)
            known[item] = np.arange(low, high + step, step)
    return {item: tuple(map(float, values)) for item, values in known.items()}


def _ends(tally: pd.Series, observed: Counter[Range], step: int) -> Range:
    """An item's lowest and highest categories: those of like items, unless it is plainly a shorter item."""
    own = tally.index[0], tally.index[-1]
    usual = shared_range(own, observed)
    if (own[0] - usual[0]) % step:
        return own
    uniform = observed[usual] >= max(0.75 * (observed.total() - 1), 2)

    def unchosen(short: float, last: int, before: int) -> bool:
        # Either the item's own counts were dying away, or nearly every other item goes one further.
        return last * min(last / before, 1) < EXPECTED_UNSEEN or (uniform and short == step)

    low = own[0] not in (0, 1) or unchosen(own[0] - usual[0], *tally.iloc[:2])
    high = unchosen(usual[1] - own[1], *tally.iloc[:-3:-1])
    return usual[0] if low else own[0], usual[1] if high else own[1]


def _declared(item: str, coding: Coding) -> np.ndarray:
    if item in coding.cuts:
        return np.arange(len(coding.cuts[item]) + 1.0)
    if item in coding.key:
        return np.array([0.0, 1.0])
    return coding.transformed(item, np.array(list(coding.categories.get(item, {}).values()), float))
