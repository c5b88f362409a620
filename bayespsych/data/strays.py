"""Values that unused ones cut off from the rest, as undeclared codes and slips of the finger are."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np

from bayespsych.data.cells import tally, written

ENOUGH = 20

type Tally = tuple[np.ndarray, np.ndarray]  # sorted distinct values, and how many cells hold each


def stray_codes(values: np.ndarray, counts: np.ndarray, *, clearly: bool = False) -> list[float]:
    """The strays at either end of sorted distinct values. With `clearly`, only negatives and marks above 90."""
    below = int((values < 0).sum())
    low = below if below <= 4 and len(values) - below > 1 else 0
    high = low + _body(values[low:], counts[low:])
    if not (low and _negative_codes(values[:high], counts[:high], low)):
        low = high - _body(-values[:high][::-1], counts[:high][::-1])
    return [v for v in (*values[:low], *values[high:]) if not clearly or v < 0 or (v > 90 and _marker(v))]


def strays_by_item(tallies: Mapping[str, Tally], *, few: bool) -> dict[str, list[float]]:
    """Each item's strays. Other items can vouch for a value, or show up one too rare to judge alone."""
    pooled = stray_codes(*tally(*map(np.concatenate, zip(*tallies.values(), strict=True))))
    own = {item: stray_codes(v, n, clearly=n.sum() < ENOUGH) for item, (v, n) in tallies.items()}
    low, high = np.array([np.setdiff1d(v, own[item], True)[[0, -1]] for item, (v, _) in tallies.items()]).T
    codes = set()
    for code, holders in Counter(code for found in own.values() for code in found).items():
        vouching = ((low - (high - low) / 3 <= code) & (code <= high + (high - low) / 3)).sum()
        enough = len(tallies) / 3 if _marker(code) else holders
        if vouching < enough and (code < 0 or code > np.median(low)):
            codes.add(code)
    for values, counts in tallies.values() if pooled else ():
        apart = np.isin(values, pooled)
        # An item that mostly lies out there has a scale of its own.
        seldom = 4 * counts[apart].sum() <= counts.sum() and (~apart).sum() > 1
        if seldom or (apart.sum() == 1 and _marker(values[apart][0])):
            codes.update(values[apart])
    codes = {code for code in codes if abs(code) > 10 or not few}  # one person's 9 may be the top of a scale
    found = {i: [v for v in {*own[i], *pooled} & codes if v in tallies[i][0]] for i in tallies if codes}
    return {item: sorted(strays) for item, strays in found.items() if strays}


def _marker(value: float) -> bool:
    """Filling a field with a high digit (9, 99, 998, 88) is the usual mark, so these need less of a gap."""
    return bool(re.fullmatch(r"-?(9+(\.9+|[6-8])?|77+|88+)", written(value)))


def _negative_codes(values: np.ndarray, counts: np.ndarray, low: int) -> bool:
    """A scale that runs below zero does so without a gap, and tapers or is about as long on that side."""
    gap, inner = values[low] - values[low - 1], np.diff(values[low : low + 12]).max()
    lopsided = values[0] >= -2 and values[-1] >= 2 - values[0] and counts[low] >= counts.sum() / 20
    far = gap > 2 * inner or (values[0] < -2 and gap > inner and any(map(_marker, values[:low])))
    return bool(not (values[:low] % 1).any() and (far or (lopsided and counts[low] > 1)))


def _body(values: np.ndarray, counts: np.ndarray) -> int:
    """How many of the lowest values belong together."""
    gaps = np.diff(values)
    for size in np.flatnonzero(gaps[1:] > np.maximum.accumulate(gaps)[:-1]) + 2:
        if _cut_off(values[:size], counts[:size], values[size:], counts[size:]):
            return _body(values[:size], counts[:size])
    return len(values)


def _cut_off(body: np.ndarray, held: np.ndarray, tail: np.ndarray, repeats: np.ndarray) -> bool:
    gap, span, inner, n = tail[0] - body[-1], body[-1] - body[0], np.diff(body).max(), held.sum()
    short = span == len(body) - 1 <= 10 and inner == 1
    crowd = len(tail) > (len(body) + 2 if short else min(4, len(body))) and 10 * repeats.sum() > n
    halves = gap == 2 and len(tail) >= len(body) and (np.diff(tail) == 1).all()  # as in 1, 2, 4, 5
    if crowd or halves or (not short and gap <= max(2 * inner, span / 4)):
        return False
    marked = _marker(tail[-1]) or (short and _marker(tail[0]) and gap > 3)
    if marked and (abs(tail[0]) > 70 or (n > len(body) and max(held[-1], repeats.max()) > 1)):
        return True
    # Counts and times thin out towards a long tail, in which gaps are natural. A scale ends abruptly.
    blunt = held[body > body[-1] - span / 2].sum() >= n / 4 and gap > span * (0.7 if short else 1 + 50 / n)
    abrupt = short and max(held[-1], repeats.max()) >= 5 and held[-1] * repeats.max() * (gap - 1) >= 40
    return bool(n >= 12 and (blunt or abrupt or gap > span * (1 if repeats.max() >= 5 else 9)))
