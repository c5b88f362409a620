"""Two groups' scores and the choices of an equating, checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data.strays import ENOUGH, stray_codes
from bayespsych.equating.functions import EXTERNAL_LEVINE, METHODS, ScoreDistribution
from bayespsych.equating.smoothing import smoothed
from bayespsych.errors import DataError, ModelError, listing, require_known, require_whole, warn
from bayespsych.scale.samples import lined_up

MOST_SCORES, MOST_CELLS, MOST_DEGREE = 2_000, 50_000, 10
LEAST_CORRELATION = 0.2

type ScoreRange = Sequence[float] | None


@dataclass(frozen=True, eq=False)
class EquatingDesign:
    """What is to be equated, and how.

    Attributes
    ----------
    groups : the new form's and the base form's observed distributions
    cells : for each of those, every person's place in its flattened shares
    method, weight, external, smooth
        As in `bayespsych.equate`.
    notes : what has been warned of
    """

    groups: list[ScoreDistribution]
    cells: list[np.ndarray]
    method: str
    weight: float
    external: bool
    smooth: int | None
    notes: list[str]

    def equivalents(self, shares: Sequence[np.ndarray] | None = None) -> np.ndarray:
        """``(..., score)``, from the observed shares or from draws of them, ``(draw, cell)``."""
        groups = self.groups
        if shares is not None:
            pairs = zip(groups, shares, strict=True)
            groups = [replace(group, shares=drawn.reshape(-1, *group.shares.shape)) for group, drawn in pairs]
        new, base = (smoothed(group, self.smooth) if self.smooth else group for group in groups)
        levine = self.external and self.method == "levine"
        with np.errstate(invalid="ignore", divide="ignore"):
            found = (EXTERNAL_LEVINE if levine else METHODS[self.method].function)(new, base, self.weight)
        if not np.isfinite(found).all():
            raise ModelError(
                f"Under {self.method!r} a form's variance in the synthetic population is not surely positive: "
                "the groups are too small, or their spreads on the anchor too unlike. Use method='tucker'."
            )
        return found


def checked_design(
    new: Any,
    base: Any,
    method: str,
    anchor: Any,
    weight: float,
    external: bool,
    smooth: int | None,
    ranges: tuple[ScoreRange, ScoreRange, ScoreRange],
) -> EquatingDesign:
    """Refuse what cannot be equated. `ranges` are those of the new form, the base form and the anchor."""
    _check_choices(method, anchor, weight, external, smooth, ranges[2])
    curved = METHODS[method].curved
    totals = {"the new form": _whole(new, "the new form"), "the base form": _whole(base, "the base form")}
    (x, y), base_range = totals.values(), ranges[0] if ranges[1] is None else ranges[1]
    scales = [
        _scale(x, ranges[0], "the new form", "score_range", curved),
        _scale(y, base_range, "the base form", "base_range", curved),
    ]
    anchors, anchor_scale, notes = [np.zeros_like(x), np.zeros_like(y)], np.zeros(1), []
    if anchor is not None:
        names = [f"the anchor of {name}" for name in totals]
        given = zip(anchor, (new, base), names, strict=True)
        anchors = [_whole(lined_up(own, total, name), name) for own, total, name in given]
        anchor_scale = _scale(np.concatenate(anchors), ranges[2], "the anchor", "anchor_range", curved)
        notes = _anchor_notes(totals, anchors, method, external)
        if method == "frequency-estimation" and not smooth:
            notes += _unmatched(anchors, weight)
    if (size := max(map(len, scales)) * len(anchor_scale)) > MOST_CELLS:
        raise DataError(
            f"Total and anchor have {size:,} pairs of scores, and the limit is {MOST_CELLS:,}. Equate raw scores."
        )
    if smooth and smooth >= (fewest := min(len(np.unique(v)) for v in (x, y, *anchors) if v.any())):
        raise ModelError(f"smooth= must be below {fewest}, the fewest distinct scores in a total or anchor.")
    groups, cells = [], []
    for total, own, scale in zip((x, y), anchors, scales, strict=True):
        cells.append(((total - scale[0]) * len(anchor_scale) + own - anchor_scale[0]).astype(int))
        counts = np.bincount(cells[-1], minlength=len(scale) * len(anchor_scale))
        groups.append(ScoreDistribution(scale, anchor_scale, counts.reshape(len(scale), -1) / len(total)))
    for note in notes:
        warn(note)
    return EquatingDesign(groups, cells, method, float(weight), bool(external), smooth, notes)


def _check_choices(
    method: str, anchor: Any, weight: float, external: bool, smooth: int | None, anchor_range: ScoreRange
) -> None:
    require_known(method, METHODS, "method of equating")
    kind = METHODS[method]
    others = listing(name for name, other in METHODS.items() if other.anchored != kind.anchored)
    if kind.anchored and anchor is None:
        raise ModelError(f"{method!r} needs an anchor. Give anchor=, or for random groups use {others}.")
    if not kind.anchored and (anchor is not None or external or anchor_range is not None):
        raise ModelError(
            f"{method!r} is for random groups, and takes no anchor=, external= or anchor_range=. "
            f"With an anchor, use {others}."
        )
    if anchor is not None and not (isinstance(anchor, list | tuple) and len(anchor) == 2):
        raise DataError(
            "anchor= takes a pair: the anchor scores of the new form's people, and the base form's."
        )
    if not isinstance(weight, Real) or not 0 <= weight <= 1:
        raise ModelError(f"weight= is the new form's share of the population, from 0 to 1; it is {weight!r}.")
    if external not in (True, False):
        raise ModelError(f"external= is True or False; it is {external!r}.")
    if smooth is not None and require_whole(smooth, "smooth=", 2) > MOST_DEGREE:
        raise ModelError(f"smooth= is the number of moments to keep, at most {MOST_DEGREE}; it is {smooth}.")
    if smooth and not kind.curved:
        curved = listing(name for name, other in METHODS.items() if other.curved)
        raise ModelError(
            f"Smoothing keeps means and SDs, so it cannot change {method!r}. smooth= is for {curved}."
        )


def _whole(scores: Any, name: str) -> np.ndarray:
    """One whole number for each person."""
    if np.ndim(scores) != 1:
        raise DataError(f"Give {name} as one score for each person, such as the sum of their item scores.")
    given = pd.Series(scores)
    if (absent := given.isna()).any():
        raise DataError(
            f"There is no score on {name} for {absent.sum():,} of {len(given):,} people "
            f"({listing(given.index[absent], 4)}). Leave them out, or score them."
        )
    values = pd.to_numeric(given, errors="coerce").to_numpy(float, na_value=np.nan)
    if (bad := ~np.isfinite(values) | (values != values.round())).any():
        raise DataError(
            f"Scores on {name} must be whole numbers, not {listing(given[bad].unique(), 4)}. "
            "If there are half points, double every score."
        )
    if len(np.unique(values)) < 2:
        raise DataError(f"Scores on {name} do not vary among its {len(values):,} people. Check the column.")
    return values


def _scale(scores: np.ndarray, ends: ScoreRange, name: str, keyword: str, curved: bool) -> np.ndarray:
    """Every possible score. Unless the user gave their `ends`, gaps among the scores are doubted."""
    seen, counts = np.unique(scores, return_counts=True)
    if ends is None:
        low, high = min(seen[0], 0), seen[-1]
    elif np.shape(ends) == (2,) and all(isinstance(end, Real) and float(end).is_integer() for end in ends):
        low, high = ends
    else:
        raise ModelError(
            f"{keyword}= takes the lowest and highest possible score, both whole; it is {ends!r}."
        )
    if len(outside := seen[(seen < low) | (seen > high)]):
        raise DataError(
            f"Scores on {name} include {listing(map(int, outside), 4)}, outside {low:g} to {high:g}. "
            f"Leave those people out, or give its true range with {keyword}=."
        )
    # Totals thin out towards their ends, so only a plain code, or a slip such as 250 for 25, is doubted.
    slips = seen[1:][seen[1:] > 2 * np.abs(seen[:-1]) + 20]
    slips = slips[slips > np.median(scores)]
    if ends is None and len(strays := np.union1d(stray_codes(seen, counts, clearly=True), slips)):
        raise DataError(
            f"Scores on {name} include {listing(map(int, strays), 4)}, far from the rest. Leave those people "
            f"out if that marks a missing score, or give {keyword}= if it is a real one."
        )
    if high - low >= MOST_SCORES:
        raise DataError(
            f"Scores on {name} run from {low:g} to {high:g}, and the limit is {MOST_SCORES:,} scores. "
            f"Equate raw scores, or give a narrower {keyword}=."
        )
    step = np.gcd.reduce(np.diff(seen).astype(int))
    if ends is None and curved and step > 1 and len(scores) >= ENOUGH:
        raise DataError(
            f"Scores on {name} rise in steps of {step}, and percentile ranks need steps of 1. Count in those "
            f"steps, or give {keyword}= if the scores between are possible."
        )
    return np.arange(low, high + 1.0)


def _anchor_notes(
    totals: dict[str, np.ndarray], anchors: list[np.ndarray], method: str, external: bool
) -> list[str]:
    notes = []
    for (name, total), anchor in zip(totals.items(), anchors, strict=True):
        if (r := np.corrcoef(total, anchor)[0, 1]) < LEAST_CORRELATION:
            raise DataError(
                f"The anchor correlates {r:.2f} with the total on {name}, too little to equate by. "
                "Check that anchor= holds the same people in the same order."
            )
        if not external and total.min() >= 0 and (above := (anchor > total).sum()):
            notes.append(
                f"On {name}, the anchor score is above the total for {above:,} of {len(total):,} people. "
                "If the anchor does not count in the total, give external=True."
            )
    if notes and method == "levine":
        raise DataError(notes[0])
    if max(own.min() for own in anchors) > min(own.max() for own in anchors):
        raise DataError(
            "The two groups' anchor scores do not overlap. Check that anchor= is one test for both."
        )
    return notes


def _unmatched(anchors: list[np.ndarray], weight: float) -> list[str]:
    sides = zip(anchors, anchors[::-1], ("new", "base"), (weight, 1 - weight), strict=True)
    return [
        f"Of the {name} form's people, {len(alone):,} have an anchor score that nobody in the other group has "
        f"({listing(np.unique(alone).astype(int), 4)}), so the nearest stood in for it. smooth= avoids that."
        for own, other, name, share in sides
        if share and len(alone := own[~np.isin(own, other)])
    ]
