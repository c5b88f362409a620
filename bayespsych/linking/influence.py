"""What each anchor says about the groups' difference, and what the others would say without it.

With thousands of responses, an anchor's place in a group is a normal measurement. That leaves a small robust
two-way analysis, of items by groups, which can be repeated without each anchor at almost no cost.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayespsych.irt import ItemBank, curves
from bayespsych.irt.likelihood import indicators
from bayespsych.irt.population import PersonPriors, normalised
from bayespsych.irt.shifts import group_information
from bayespsych.irt.versions import Versions

# A t distribution with 4 degrees of freedom, as normals whose precisions are Gamma(2, 2).
PRECISIONS = np.geomspace(2e-5, 8, 24)
LOG_MIXING = 2 * np.log(PRECISIONS) - 2 * PRECISIONS


def displacement(
    bank: ItemBank, people: Iterable[tuple[np.ndarray, PersonPriors, np.ndarray]], moves: int
) -> tuple[np.ndarray, np.ndarray]:
    """One Fisher step for each item of a point bank. `people` yields codes with their priors and weights.

    An item's curves may be read at ``theta - shift - flattening * theta``. One move is the shift alone.

    Returns
    -------
    step, precision : arrays (item, move) and (item, move, move)
    """
    theta = bank.grid()
    table, slope, _ = curves.derivatives(bank.layout, bank.arrays, theta)
    counts = np.zeros_like(table)
    for codes, priors, weights in people:
        given = indicators(bank.layout, codes)
        counts += given.T @ (weights[:, None] * normalised(given @ table + priors.log_density(theta)))
    basis = np.vander(theta, moves, increasing=True)
    score = -curves.by_item(bank.layout, counts * slope) @ basis
    information = curves.by_item(bank.layout, counts) * curves.information(bank.layout, bank.arrays, theta)
    precision = np.einsum("iq,qk,ql->ikl", information, basis, basis) + 1e-6 * np.eye(moves)
    return np.linalg.solve(precision, score[..., None])[..., 0], precision


@dataclass(frozen=True)
class Evidence:
    """Where each group places each anchor, in the moves of `displacement`.

    Attributes
    ----------
    versions : Versions
    place, precision : arrays (group, item, move) and (group, item, move, move)
    means : array (group,)
        The fit's means of theta.
    scale : array (2,) or (item, 2)
        The scales of drift in difficulty and in slope; 0 for none.
    """

    versions: Versions
    place: np.ndarray
    precision: np.ndarray
    means: np.ndarray
    scale: np.ndarray

    def without(self, item: int) -> tuple[np.ndarray, np.ndarray]:
        """The change in each group's trend if an item were no anchor, and the variance that this would add.

        Both are NaN for a group that only this item links.
        """
        (lines, variances), (before, variances_before) = self._solve(item), self._whole
        return ((lines - before) * self._at_means).sum(axis=1), np.maximum(variances - variances_before, 0)

    def shifts(self, item: int) -> np.ndarray:
        """An item's shift in each group at its common slope, on the scale that the other anchors set."""
        precision, moved = self.precision[:, item, 0], self.place[:, item] + self._solve(item)[0]
        return (moved * precision).sum(axis=1) / np.maximum(precision[:, 0], 1e-300)

    @cached_property
    def _whole(self) -> tuple[np.ndarray, np.ndarray]:
        return self._solve(None)

    @property
    def _at_means(self) -> np.ndarray:
        return np.vander(self.means, self.place.shape[-1], increasing=True)

    def _solve(self, left_out: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Each group's change of origin and unit, by reweighted least squares, and its trend's variance."""
        from scipy.sparse.csgraph import connected_components

        versions, (groups, items, moves) = self.versions, self.place.shape
        kept = versions.is_anchor & (np.arange(items) != left_out)
        place, seen, weight = self.place[:, kept], versions.seen[:, kept], self.precision[:, kept]
        reference = versions.groups.index(versions.reference)
        island = connected_components(seen.astype(int) @ seen.T > 0)[1]
        linked = island == island[reference]
        free = np.repeat(linked & (np.arange(groups) != reference), moves)

        # Each kind of drift blurs one of two independent measurements: of the shift where the version is best
        # measured, and of the slope. So each changes the version's precision by a matrix of rank one.
        root = np.linalg.cholesky(weight[seen])
        own = np.diagonal(root, axis1=1, axis2=2)
        error, along = own[..., None] ** -2, root / own[:, None]
        scale = (versions.spread[..., None] * self.scale[..., :moves])[:, kept][seen]
        variance = error + scale[..., None] ** 2 / PRECISIONS
        lines = np.zeros((groups, moves)) if left_out is None else np.nan_to_num(self._whole[0])
        lines[~linked], trust, covariance = 0.0, 1 / error, np.zeros((groups * moves, groups * moves))
        for _ in range(200):
            off = along.mT @ _residuals(place + lines[:, None], weight)[seen][..., None]
            mixing = normalised(LOG_MIXING - (np.log(variance) + off**2 / variance) / 2)
            before, trust = trust, (mixing / variance).sum(axis=-1, keepdims=True)
            weight[seen] = along @ (trust * along.mT)
            pull = (weight @ _residuals(place + lines[:, None], weight)[..., None]).sum(axis=1)
            covariance[np.ix_(free, free)] = np.linalg.inv(group_information(weight)[np.ix_(free, free)])
            step = (covariance @ pull.ravel()).reshape(groups, moves)
            lines -= step
            if np.abs(step).max() < 1e-6 and np.allclose(before, trust, rtol=1e-3):
                break
        blocks = covariance.reshape(groups, moves, groups, moves)
        variances = np.einsum("gk,gkgl,gl->g", self._at_means, blocks, self._at_means)
        return np.where(linked[:, None], lines, np.nan), np.where(linked, variances, np.nan)


def _residuals(place: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Each version's place less its item's weighted mean."""
    return place - np.linalg.solve(weight.sum(axis=0), (weight @ place[..., None]).sum(axis=0))[..., 0]
