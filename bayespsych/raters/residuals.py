"""Each rater's scores against what the model and the other raters lead one to expect, at point values."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayespsych.bootstrap import indicators
from bayespsych.irt import curves
from bayespsych.irt.checks.item_fit import squared_residuals
from bayespsych.irt.encoding import padded_points
from bayespsych.irt.likelihood import log_likelihood
from bayespsych.irt.population import Population, normalised
from bayespsych.raters.sheets import FacetValues, Scoresheets, blur

# The chance that a sound rater fails any one of the tests below.
CHANCE = 0.002
# The flag that each statistic raises, if it is also this far from the typical rater's.
TESTS = [
    ("central", "spread", 0.87),
    ("erratic", "infit", 1.2),
    ("erratic", "disagreement", 1.5),
    ("erratic", "discrimination", 0.7),
    ("extreme", "spread", 1.15),
    ("uniform", "infit", 0.7),
]
MOST_ROUNDS = 6


class RaterChecks(NamedTuple):
    """By rater: the statistics with any ``flag``; and the shares of each score, `observed` and `expected`."""

    table: pd.DataFrame
    observed: pd.DataFrame
    expected: pd.DataFrame


def check_raters(
    sheets: Scoresheets, values: FacetValues, groups: Population, group: np.ndarray
) -> RaterChecks:
    """A bad rater makes their partners look bad too. So the worst are set aside, and the rest judged again."""
    low, high = groups.span(6)
    halo = 4 * values.get("halo_sd", 0.0)
    theta = np.arange(low - halo, high + halo, sheets.spacing(values, groups.narrowest()) / 1.2)
    table, prior = sheets.table(values, theta[0], theta[-1])(theta), groups.log_density(theta)[group]
    aside = np.zeros(sheets.rater.max() + 1, bool)
    for _ in range(MOST_ROUNDS):
        found, evidence = _judged(sheets, values, theta, table, prior, ~aside[sheets.rater])
        if not (evidence := evidence * ~aside).any():
            break
        aside |= evidence >= 0.75 * evidence.max()
    return found


def _judged(
    sheets: Scoresheets,
    values: FacetValues,
    theta: np.ndarray,
    table: np.ndarray,
    prior: np.ndarray,
    trusted: np.ndarray,
) -> tuple[RaterChecks, np.ndarray]:
    """The checks, with only the `trusted` sheets to say where people stand; and the z of each rater's flag."""
    layout, parameters, seen = sheets.items, sheets.parameters(values), sheets.codes >= 0
    points, scores = padded_points(layout, np.nan), np.unique(np.concatenate(layout.points))
    is_score, points = points[:, :, None] == scores, np.nan_to_num(points)
    counted = indicators(sheets.owner, len(prior)).T * trusted
    logs = prior + counted @ indicators(sheets.row, len(table)) @ table
    smooth = blur(values.get("halo_sd", 0.0), theta)
    observed = indicators(sheets.sheet, len(seen)).T @ (1.0 * is_score[sheets.item, sheets.code])
    squares, expected = np.empty((3, len(seen))), np.empty(observed.shape)
    variance, unknown = np.empty((2, len(seen)))
    shifts = sheets.shifts(values)
    for condition, own in pd.Series(sheets.condition).groupby(sheets.condition).indices.items():
        # Theta plus halo: given the other raters' scores, and then this rater's too.
        others = normalised(logs[sheets.owner[own]] - trusted[own, None] * table[sheets.row[own]]) @ smooth
        at = layout, parameters, theta - shifts[condition]
        chances, codes = curves.probabilities(*at), sheets.codes[own]
        posterior = normalised(
            np.log(others.clip(1e-300)) + log_likelihood(layout, curves.log_probs(*at), codes)
        )
        squares[:, own] = squared_residuals(chances, points, codes, posterior).sum(axis=2)
        expected[own] = np.einsum(
            "si,siv->sv", seen[own], np.tensordot(others, is_score.mT @ chances, (1, 2))
        )
        mean, square = (np.einsum("ik,ikq->iq", points**power, chances) for power in (1, 2))
        totals = seen[own] @ mean
        variance[own] = (others * (seen[own] @ (square - mean**2) + totals**2)).sum(axis=1)
        unknown[own] = (normalised(prior[sheets.owner[own]]) @ smooth * totals).sum(axis=1)

    # Each sheet's total: as given, and as the other raters' predict, both less that of an unknown person.
    variance -= (expected @ scores) ** 2
    given, predicted = observed @ scores - unknown, expected @ scores - unknown
    by_rater = indicators(sheets.rater, sheets.rater.max() + 1).T
    n, shared = by_rater @ seen.sum(axis=1), counted.sum(axis=1)[sheets.owner] > trusted
    distance = (scores - (by_rater @ expected @ scores / n)[sheets.rater, None]) ** 2
    parts: dict[str, Any] = {
        "infit": squares[:2],
        "disagreement": ((given - predicted) ** 2 / variance.clip(1e-9) * shared, 1.0 * shared),
        "discrimination": (given * predicted * shared, predicted**2 * shared),
        "spread": ((observed * distance).sum(axis=1), (expected * distance).sum(axis=1)),
    }
    found, sizes, z = {"n": n.astype(int)}, {}, {}
    with np.errstate(invalid="ignore", divide="ignore"):
        for name, (actual, usual) in parts.items():
            found[name] = (by_rater @ actual) / (by_rater @ usual)
            typical = (actual @ trusted) / (usual @ trusted)
            # People are independent. Wilson and Hilferty's cube root takes out the skew of squares.
            sd = np.sqrt((actual / typical - usual) ** 2 @ trusted / (usual @ trusted) / (by_rater @ usual))
            sizes[name] = found[name] / typical
            skewed = (np.cbrt(sizes[name]) - 1) * 3 / sd + sd / 3
            z[name] = (sizes[name] - 1) / sd if name == "discrimination" else skewed
    found["spread"], sizes["spread"] = np.sqrt([found["spread"], sizes["spread"]])
    flags, evidence = np.full(len(n), "", object), np.zeros(len(n))
    # Severity can account for a rater who only ever gives the lowest score, so no statistic shows it.
    commonest = (by_rater @ observed).max(axis=1) / n
    constant = (commonest == 1) & (np.median(commonest) ** n < CHANCE**2)
    flags[constant], evidence[constant] = "constant", 100
    for flag, name, size in TESTS:
        sign = np.sign(size - 1)
        new = (sign * z[name] > -ndtri(CHANCE)) & (sign * (sizes[name] - size) > 0) & (flags == "")
        flags[new], evidence[new] = flag, sign * z[name][new]
    frame = pd.DataFrame(found).assign(flag=pd.array(flags, "str"))
    frame.insert(2, "outfit", by_rater @ squares[2] / n)
    shares = (
        pd.DataFrame(by_rater @ x / n[:, None], columns=pd.Index(scores.astype(int), name="score"))
        for x in (observed, expected)
    )
    return RaterChecks(frame, *shares), evidence
