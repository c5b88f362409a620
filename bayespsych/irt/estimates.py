"""Scores that solve an equation in theta: ML, WLE, MAP and the inverse test characteristic curve.

Each equation is a sum over a person's responses, so it is tabulated once on a grid that follows the bank.
The table shows every root, which matters when a 3PL likelihood has several peaks, and a polynomial through
six neighbouring nodes then places the best one to about six digits.
"""

from typing import NamedTuple

import numpy as np

from bayespsych.irt import curves
from bayespsych.irt.likelihood import incidence, indicators
from bayespsych.irt.parameters import ItemParameters
from bayespsych.irt.population import PersonPriors

STENCIL = 6
CELLS = 2**19  # People times nodes handled at a time
FLAT = 1e-9  # A change of log-likelihood or expected score that counts as none


class Estimates(NamedTuple):
    """Each person's `theta` and standard error, NaN where `reason` says why."""

    theta: np.ndarray
    se: np.ndarray
    reason: np.ndarray


def estimate(bank: ItemParameters, codes: np.ndarray, method: str, priors: PersonPriors | None) -> Estimates:
    """Score people who gave at least one response, on a point bank. Only MAP uses the `priors`."""
    tables, parts = _Tables(bank), []
    if method == "map":
        priors = priors or PersonPriors.shared(bank.prior, len(codes))
    each = max(CELLS // len(tables.nodes), 1)
    for start in range(0, max(len(codes), 1), each):
        prior = [priors.among(slice(start, start + each))] if priors and method == "map" else []
        with np.errstate(divide="ignore", invalid="ignore"):
            parts.append(getattr(tables, method)(codes[start : start + each], *prior))
    theta, se, reason = map(np.concatenate, zip(*parts, strict=True))
    return Estimates(np.where(reason == "", theta, np.nan), np.where(reason == "", se, np.nan), reason)


class _Tables:
    """The terms of each equation, by response or by item, along the grid."""

    def __init__(self, bank: ItemParameters) -> None:
        self.layout = bank.layout
        self.nodes = _nodes(bank)
        self.log_p, self.slope, bend = curves.derivatives(bank.layout, bank.arrays, self.nodes)
        p, self.points = np.exp(self.log_p), np.concatenate(bank.layout.points)
        self.information = curves.by_item(bank.layout, p * self.slope**2)
        # Warm's J, the sum of P' P'' / P.
        self.skew = curves.by_item(bank.layout, p * self.slope * (bend + self.slope**2))
        self.expected = curves.by_item(bank.layout, p * self.points[:, None])
        centred = self.points[:, None] - np.repeat(self.expected, bank.layout.n_categories, axis=0)
        self.variance = curves.by_item(bank.layout, p * centred**2)
        self.rise = curves.by_item(bank.layout, p * self.slope * centred)

    def ml(self, codes: np.ndarray) -> Estimates:
        given = indicators(self.layout, codes)
        height = given @ self.log_p
        theta, information = self._root(given @ self.slope, height, incidence(codes >= 0) @ self.information)
        lowest, highest = (height[:, end] >= height.max(axis=1) - FLAT for end in (0, -1))
        reason = np.select(
            [highest, lowest],
            [
                "ML is infinite: the likelihood rises without end as theta " + way
                for way in ("rises", "falls")
            ],
            "",
        )
        return Estimates(theta, information**-0.5, reason.astype(object))

    def map(self, codes: np.ndarray, priors: PersonPriors) -> Estimates:
        given, sd = indicators(self.layout, codes), priors.population.sd.to_numpy()[priors.cell, 0]
        step = 1e-3 * priors.population.narrowest()
        below, above = (priors.log_density(self.nodes + shift) for shift in (-step, step))
        slope, height = given @ self.slope + (above - below) / (2 * step), given @ self.log_p + above
        theta, information = self._root(slope, height, incidence(codes >= 0) @ self.information)
        return Estimates(theta, (information + sd**-2) ** -0.5, np.full(len(codes), "", dtype=object))

    def wle(self, codes: np.ndarray) -> Estimates:
        answered = incidence(codes >= 0)
        information = answered @ self.information
        # Where there is next to no information, the correction is rounding error over rounding error.
        informed = information > 1e-7 * information.max(axis=1, keepdims=True)
        slope = indicators(self.layout, codes) @ self.slope + answered @ self.skew / (2 * information)
        slope = np.where(informed, slope, 0.0)
        gains = (slope[:, 1:] + slope[:, :-1]) * np.diff(self.nodes) / 2
        height = np.pad(gains.cumsum(axis=1), ((0, 0), (1, 0)))
        theta, information = self._root(np.where(informed, slope, np.nan), height, information)
        reason = np.where(np.isnan(theta), "the weighted likelihood has no peak", "")
        return Estimates(theta, information**-0.5, reason.astype(object))

    def tcc(self, codes: np.ndarray) -> Estimates:
        answered = incidence(codes >= 0)
        excess = (indicators(self.layout, codes) @ self.points)[:, None] - answered @ self.expected
        theta, variance, rise = self._root(
            excess, np.zeros_like(excess), answered @ self.variance, answered @ self.rise
        )
        over, under = excess > 100 * FLAT, excess < -100 * FLAT
        reason = np.select(
            [
                ~under.any(axis=1),
                ~over.any(axis=1),
                (np.maximum.accumulate(under, axis=1) & over).any(axis=1),
            ],
            [
                "the sum score is the highest that the test characteristic curve approaches",
                "the sum score is at or below the lowest that the test characteristic curve approaches",
                "the test characteristic curve falls through this sum score",
            ],
            "",
        )
        return Estimates(theta, np.sqrt(variance) / rise, reason.astype(object))

    def _root(self, equation: np.ndarray, height: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
        """Where `equation` falls through zero at the greatest `height`, and the `others` at that place."""
        falls = (equation[:, :-1] > 0) & (equation[:, 1:] <= 0)
        cell = np.where(falls, np.maximum(height[:, :-1], height[:, 1:]), -np.inf).argmax(axis=1)
        first = np.clip(cell - STENCIL // 2 + 1, 0, len(self.nodes) - STENCIL)
        around = first[:, None] + np.arange(STENCIL)
        differences = _differences(np.take_along_axis(equation, around, axis=1))
        position = cell - first + 0.5
        for halving in range(2, 36):
            position += np.where(_polynomial(differences, position) > 0, 1, -1) * 0.5**halving
        position[~falls.any(axis=1) | np.isnan(differences[-1])] = np.nan
        nearby = [self.nodes[around], *(np.take_along_axis(other, around, axis=1) for other in others)]
        return [_polynomial(_differences(values), position) for values in nearby]


def _nodes(bank: ItemParameters) -> np.ndarray:
    """Nodes that are close among the items and spread out beyond them, until every curve is flat."""
    slopes, thresholds = np.abs(bank.arrays["a"])[bank.layout.step_item], bank.threshold.to_numpy()
    centre = np.average(thresholds, weights=slopes**2)
    reach = max(
        (np.abs(thresholds - centre) + 30 / slopes).max(), abs(bank.mean - centre) + 8 * float(bank.sd)
    )
    scale = max(4 / np.median(slopes), 3 * np.sqrt(np.average((thresholds - centre) ** 2, weights=slopes**2)))
    end, steepest = np.arcsinh(reach / scale), curves.steepest(bank.layout, bank.arrays)
    return centre + scale * np.sinh(
        np.linspace(-end, end, int(min(12 * end * scale * steepest, 20_000)) + 50)
    )


def _differences(values: np.ndarray) -> list[np.ndarray]:
    return [np.diff(values[:, : order + 1], order)[:, 0] for order in range(STENCIL)]


def _polynomial(differences: list[np.ndarray], position: np.ndarray) -> np.ndarray:
    """Newton's forward formula."""
    value = differences[-1]
    for order in range(STENCIL - 1, 0, -1):
        value = differences[order - 1] + value * (position - order + 1) / order
    return value
