"""Scores on a reporting scale: for people, and for each raw score."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayespsych.data.patterns import distinct
from bayespsych.errors import ModelError
from bayespsych.irt import posteriors
from bayespsych.irt.families import FAMILIES
from bayespsych.irt.layout import Layout
from bayespsych.irt.reporting.forms import form_lengths
from bayespsych.irt.reporting.rule import Scale
from bayespsych.irt.scoring import method_named

if TYPE_CHECKING:
    from bayespsych.irt.bank import ItemBank

BY_SUM_SCORE = ("sum-eap", "tcc")
TOO_FEW = "too few answers for a level"


def scoring_bank(bank: "ItemBank", scale: Scale) -> "ItemBank":
    """The items that count towards a scale's scores, with its prior."""
    scored = bank.scored
    return scored.replace(population=scale.prior.population, sd_stated=True) if scale.prior else scored


def thetas(
    bank: "ItemBank", scale: Scale, codes: np.ndarray, method: str, prob: float, draws: int | None = None
) -> pd.DataFrame:
    """The scores on theta that a scale reports, for answers to its `scoring_bank`."""
    table = bank.score_codes(codes, method, prob=prob, draws=draws)
    if scale.prior and bank.draw_dims and table.attrs["method"].endswith("eap"):
        # A later year, and a bank's CSV file, have only the point values. The interval keeps the draws.
        table["theta"] = bank.point().score_codes(codes, method)["theta"]
    return table


def blanks(scale: Scale, answered: np.ndarray, offered: int) -> tuple[np.ndarray, np.ndarray]:
    """Each person's blanks, and whether they answered enough for a level. See `form_lengths`."""
    length, count = form_lengths(answered, offered, scale.form_lengths), answered.sum(axis=1)
    return length - count, count >= scale.needed(length)


def people_on_scale(
    bank: "ItemBank",
    scale: Scale,
    codes: np.ndarray,
    offered: int,
    method: str | None = None,
    prob: float = 0.95,
    draws: int | None = None,
) -> pd.DataFrame:
    """`on_scale`, and with cuts each person's blanks and chances of each level. Too few answers get none."""
    table = on_scale(thetas(bank, scale, codes, method or scale.method, prob, draws), scale)
    if scale.cuts:
        table["blank"], enough = blanks(scale, codes >= 0, offered)
        table["level"] = table["level"].where(enough)
        table.loc[~enough & (table["answered"] > 0), "reason"] = TOO_FEW
        for level, chances in level_probabilities(bank, codes, scale).items():
            table[f"p_{level}"] = chances.where(enough)
    return table


def signed_theta(scores: pd.DataFrame) -> np.ndarray:
    """A score table's theta, infinite where the answers lie beyond what the method can place."""
    beyond = [
        scores["reason"].str.contains(end) for end in ("theta rises|the highest", "theta falls|the lowest")
    ]
    return np.select(beyond, [np.inf, -np.inf], scores["theta"])


def on_scale(scores: pd.DataFrame, scale: Scale) -> pd.DataFrame:
    """A score table with ``scale_score``, its SD and interval, and its ``level`` added."""
    theta = signed_theta(scores)
    scaled = scores.assign(
        scale_score=scale.report(theta),
        scale_sd=scale.slope * scores["sd"],
        scale_lower=scale.report(scores["lower"]),
        scale_upper=scale.report(scores["upper"]),
    )
    return scaled.assign(level=scale.level(theta)) if scale.cuts else scaled


def level_probabilities(bank: "ItemBank", codes: np.ndarray, scale: Scale) -> pd.DataFrame:
    """Each person's posterior probability that their true score is in each level; NaN with no answers."""
    patterns, person, _ = distinct(codes)
    below = posteriors.summarise(bank.representative(), patterns, cuts=list(scale.theta_cuts)).below
    chances = np.diff(below, prepend=0, append=1).clip(0, 1)
    chances[(patterns < 0).all(axis=1)] = np.nan
    return pd.DataFrame(chances[person], columns=scale.levels)


def follows_sum_score(bank: "ItemBank", method: str) -> bool:
    """Whether people with one sum score on these items get one score."""
    layout, slopes = bank.scored.layout, bank.scored.arrays["a"]
    steps = np.concatenate([np.diff(points) for points in layout.points])
    sufficient = all(FAMILIES[name].sufficient for name in layout.families)
    return method in BY_SUM_SCORE or bool(
        sufficient and not np.ptp(slopes, axis=-1).any() and not np.ptp(steps)
    )


def conversion_table(
    bank: "ItemBank", scale: Scale, method: str | None = None, prob: float = 0.95
) -> pd.DataFrame:
    """The reported score of each raw score, by the scale's method if that follows the sum score."""
    bank = scoring_bank(bank, scale)
    if method is None:
        method = scale.method if follows_sum_score(bank, scale.method) else "sum-eap"
    if not follows_sum_score(bank, method_named(method)):
        raise ModelError(
            f"On these items {method!r} scores do not follow the raw score. Use 'sum-eap' or 'tcc'."
        )
    sums, patterns = _one_pattern_each(bank.layout)
    table = on_scale(thetas(bank, scale, patterns, method, prob), scale)
    placed = table["theta"].dropna()
    table["sem"] = (
        pd.Series(scale.slope * bank.point().sem(placed).to_numpy(), placed.index) if len(placed) else np.nan
    )
    first = ["theta", "scale_score", "sem", "scale_sd", "scale_lower", "scale_upper"]
    table = table[first + ["level"] * bool(scale.cuts) + ["reason"] * bool(table["reason"].any())]
    return table.set_axis(pd.Index(pd.to_numeric(sums, downcast="integer"), name="sum_score"))


def _one_pattern_each(layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """Every possible sum score, and a pattern of answers that has it."""
    sums, patterns = np.zeros(1), np.zeros((1, 0), dtype=np.int8)
    for points in layout.points:
        sums, first = np.unique(np.add.outer(sums, points).round(6), return_index=True)
        earlier, category = np.divmod(first, len(points))
        patterns = np.column_stack([patterns[earlier], category.astype(np.int8)])
    return sums, patterns
