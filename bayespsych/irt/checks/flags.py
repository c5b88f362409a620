"""The short list. An entry needs both evidence, allowing for the number of tests, and a size that matters."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayespsych.errors import listing
from bayespsych.irt.checks.item_fit import falls

FALSE_DISCOVERIES = 0.05
LEAST_RMSD = 0.05
LEAST_RATIO, STRONG_RATIO = 1.5, 3.0
# With this many pairs, their own spread shows how much dependence is usual in the test.
MANY_PAIRS = 45
FLAT_SLOPE = 0.35
ABERRANT = 0.01


class Flag(NamedTuple):
    kind: str
    involves: tuple[str, ...]
    reason: str


def adjusted(p: pd.Series) -> pd.Series:
    """Benjamini and Hochberg's adjusted p-values. A test that could not be made stays NaN."""
    from scipy.stats import false_discovery_control

    made = p.dropna()
    return pd.Series(false_discovery_control(made) if len(made) else [], made.index, float).reindex(p.index)


def mark_pairs(pairs: pd.DataFrame, misfitting: Collection[str]) -> pd.DataFrame:
    """Add ``p_adjusted`` and ``flagged``, and put the strongest dependence first."""
    from scipy.stats import median_abs_deviation, norm

    def without(items: Collection[str]) -> np.ndarray:
        return ~(pairs.index.isin(items, level=0) | pairs.index.isin(items, level=1))

    # Bonferroni's bound: a false pair accuses two items, and real ones come in crowds that would loosen
    # a false discovery rate.
    p = (pairs["p"] * len(pairs)).clip(upper=1.0)
    evident = p < FALSE_DISCOVERIES
    # Milder dependence is listed if it stands out from the other pairs, and no wrong curve explains it.
    usual = median_abs_deviation(pairs["z"], scale="normal") if len(pairs) >= MANY_PAIRS else 0.0
    notable = evident & (pairs["z"].abs() > usual * norm.isf(FALSE_DISCOVERIES / 2 / max(len(pairs), 1)))
    notable &= without(misfitting)
    positive = evident & (pairs["ratio"] >= STRONG_RATIO) | notable & (pairs["ratio"] >= LEAST_RATIO)
    # A cluster pulls theta towards itself, which leaves its items too little in common with the others.
    clustered = {item for pair in pairs.index[positive] for item in pair}
    negative = notable & (pairs["ratio"] <= 1 / LEAST_RATIO) & without(clustered)
    return pairs.assign(p_adjusted=p, flagged=positive | negative).sort_values("z", ascending=False)


def distractor_flags(distractors: pd.DataFrame) -> Iterator[Flag]:
    for item, rows in distractors[distractors["flagged"]].groupby("item", sort=False):
        row = rows.loc[rows["rest_r"].idxmax()]
        yield Flag(
            "distractor",
            (str(item),),
            f"On {item!r}, option {row['option']!r} correlates more with the rest score "
            f"({row['rest_r']:.2f}) than the key {row['key']!r} does ({row['key_r']:.2f}). Check the key.",
        )


def slope_flags(items: pd.DataFrame, against: Collection[str]) -> Iterator[Flag]:
    """Items that are flat, or among those that run `against` the others."""
    for item, row in items[items["n"] > 0].iterrows():
        # A slope is positive by assumption, and pooled or shared, so alone it can hide either fault.
        z = row["item_rest"] * np.sqrt(row["n"])
        held_up = row["tilt"] < -2 and row["item_rest"] < 0.1 and z < 2
        if item in against:
            yield Flag(
                "reversed",
                (str(item),),
                f"{item!r} runs against the other items (item-rest correlation {row['item_rest']:.2f}). "
                "Check its key, or give it to reverse=.",
            )
        elif row["slope"] < FLAT_SLOPE or held_up:
            slope = f"{row['slope']:.2f}{', held up by the other items' if held_up else ''}"
            yield Flag(
                "flat",
                (str(item),),
                f"{item!r} has a slope near zero (fitted as {slope}; item-rest correlation "
                f"{row['item_rest']:z.2f}), so it says little about theta. Check its key and wording.",
            )


def misfit_flags(items: pd.DataFrame, bins: pd.DataFrame) -> Iterator[Flag]:
    """One entry for each way of misfitting."""
    misfits = items[(items["p_adjusted"] < FALSE_DISCOVERIES) & (items["rmsd"] >= LEAST_RMSD)]
    ways: dict[str, list[str]] = {}
    for item, row in misfits.sort_values("rmsd", ascending=False).iterrows():
        if falls(bins.xs(item)):
            way = "the score falls in places as theta rises"
        elif row["tilt"] ** 2 > row["chi2"] / 2:
            pace = "steeply" if row["tilt"] > 0 else "slowly"
            way = f"the responses rise more {pace} than the fitted curve"
        else:
            way = "the responses follow another shape than the fitted curve"
        ways.setdefault(way, []).append(str(item))
    for way, names in ways.items():
        size = f"{'up to ' if len(names) > 1 else ''}{misfits.loc[names[0], 'rmsd']:.0%}"
        reason = f"On {listing(names)} {way}; the typical gap is {size} of the score range."
        yield Flag("misfit", tuple(names), reason)


def dependence_flags(pairs: pd.DataFrame, tilt: pd.Series) -> Iterator[Flag]:
    """One entry for each connected set of flagged pairs."""
    from scipy.cluster.hierarchy import DisjointSet

    flagged = pairs[pairs["flagged"]]
    for sign, part in ((1, flagged[flagged["ratio"] > 1]), (-1, flagged[flagged["ratio"] < 1])):
        sets = DisjointSet(item for pair in part.index for item in pair)
        for pair in part.index:
            sets.merge(*pair)
        for members in sets.subsets():
            within = part[part.index.get_level_values("first").isin(members)]
            first, second = (within["ratio"] ** sign).idxmax()
            row = within.loc[(first, second)]
            names = tuple(item for item in sets if item in members)
            where = f" of {first!r} and {second!r}" if len(names) > 2 else ""
            if sign < 0:
                advice = "Look for items that exclude each other, or a second dimension."
            elif tilt[list(names)].max() > 2:
                advice = "They may be steeper than this model allows, or share a passage or a clue."
            else:
                advice = "Look for a shared passage or a clue, and consider scoring them as one item."
            yield Flag(
                "dependence",
                names,
                f"{listing(names)} go together {'more' if sign > 0 else 'less'} than theta explains: the "
                f"odds ratio{where} is {row['odds_ratio']:,.1f} where the model predicts "
                f"{row['predicted']:,.1f}. {advice}",
            )


def overall_flags(overall: pd.DataFrame) -> Iterator[Flag]:
    distance, eigenvalue, people = (row for _, row in overall.iterrows())
    if eigenvalue["p"] <= 0.01 and eigenvalue["observed"] >= 1.15 * eigenvalue["predicted"]:
        yield Flag(
            "dimension",
            (),
            f"Theta is not all that the items share: the {eigenvalue.name} of their correlations is "
            f"{eigenvalue['observed']:.2f} where the model predicts {eigenvalue['predicted']:.2f}. "
            "bp.dimensionality (the command dimensionality) shows which items go together.",
        )
    if distance["p"] <= 0.01 and distance["observed"] >= 0.02:
        yield Flag(
            "sum scores",
            (),
            f"The share of people at or below a sum score is off by up to {distance['observed']:.1%}. Theta "
            "may not be normal, or the model may miss guessing, a floor or a ceiling.",
        )
    if people["p"] <= 0.001 and people["observed"] >= 2 * ABERRANT:
        yield Flag(
            "people",
            (),
            f"{people['observed']:.1%} of people have patterns that the model gives only {ABERRANT:.0%}. "
            "Look for careless answers, lack of time or foreknowledge.",
        )
