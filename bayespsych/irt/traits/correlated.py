"""Correlated traits, each item on one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import logsumexp, ndtri

from bayespsych.irt import curves
from bayespsych.irt.curves import Arrays
from bayespsych.irt.population import normalised
from bayespsych.irt.traits.structure import Normals, Part, Structure, TraitAnswers, even_nodes

# The points of the exact integral, which people take in blocks, and how much their tails are stretched.
POOL, STRETCH = 2**16, 0.25


class Weighted(NamedTuple):
    """Points ``centre + root @ offsets[block]`` whose mean weight is each person's likelihood."""

    log_weights: np.ndarray
    centre: np.ndarray
    root: np.ndarray
    offsets: np.ndarray
    block: np.ndarray


@dataclass(frozen=True, eq=False)
class Correlated(Structure):
    """Integrated by some `sweeps` of expectation propagation, or exactly by `weighted` points around its result."""

    sweeps: int = 3

    def laid(
        self, parameters: Arrays, prior: Normals, reach: float, forms: np.ndarray, fineness: float = 1.0
    ) -> Self:
        own = self.trait == np.arange(self.count)[:, None]
        information = self.peak_information(parameters, prior, forms[:, None] * own).max(axis=0)
        posterior = np.linalg.inv(np.linalg.inv(prior.covariance) + np.diag(information))
        narrowest = np.sqrt(np.einsum("ckk->ck", posterior).min())
        spacing = min(1.2 * narrowest, 1.6 / curves.steepest(self.layout, parameters)) / fineness
        theta = even_nodes(
            (prior.mean - reach * prior.sd).min(), (prior.mean + reach * prior.sd).max(), spacing
        )
        return replace(self, theta=theta, sweeps=round(3 * fineness))

    def item_thetas(self, parameters: Arrays, values: Any) -> Any:
        return values.T[self.trait]

    def log_likelihood(self, parameters: Arrays, answers: TraitAnswers, prior: Normals) -> np.ndarray:
        return self._propagated(parameters, answers, prior)[0][:, 0]

    def exact(
        self, parameters: Arrays, answers: TraitAnswers, prior: Normals, size: int, first: int
    ) -> np.ndarray:
        """Each person's log-likelihood from `size` points, the people taking blocks in turn from the `first`."""
        found = self.weighted(parameters, answers, prior, size, first + np.arange(len(prior.cell)))
        return logsumexp(found.log_weights, axis=1) - np.log(size)

    def weighted(
        self, parameters: Arrays, answers: TraitAnswers, prior: Normals, size: int, block: np.ndarray
    ) -> Weighted:
        """Importance sampling of each person's posterior, on one `block` of quasi-random points."""
        from bayespsych.irt.traits.propagation import log_densities, summed

        kept, k = self._propagated(parameters, answers, prior)[0], self.count
        centre, root = kept[:, 1 : 1 + k].copy(), np.linalg.cholesky(kept[:, 1 + k :].reshape(-1, k, k))
        offsets, spread = _offsets(k, size)
        theta = self.theta.mean() + np.ptp(self.theta) * np.linspace(-0.6, 0.6, 4 * len(self.theta))
        patterns = summed(self.table(np, parameters, theta).clip(-1e6), *answers.entries)
        moments = prior.mean[prior.cell], np.linalg.inv(prior.covariance)[prior.cell]
        block = block % len(offsets)
        logs = log_densities(patterns, theta, answers.taken, centre, root, *moments, offsets, block)
        volume = np.log(np.einsum("pkk->pk", root)).sum(axis=1)
        volume -= np.linalg.slogdet(prior.covariance)[1][prior.cell] / 2
        return Weighted(logs + spread[block] + volume[:, None], centre, root, offsets, block)

    def marginals(
        self, parameters: Arrays, answers: TraitAnswers, prior: Normals, traits: Sequence[int]
    ) -> list[np.ndarray]:
        found = self._propagated(parameters, answers, prior)[1]
        return [found[:, k] for k in traits]

    def draw(
        self, parameters: Arrays, answers: TraitAnswers, prior: Normals, rng: np.random.Generator
    ) -> np.ndarray:
        found = self.weighted(parameters, answers, prior, 256, rng.integers(POOL, size=len(prior.cell)))
        reached = normalised(found.log_weights).cumsum(axis=1)[:, :-1]
        point = (reached < rng.random((len(reached), 1))).sum(axis=1)
        return found.centre + (found.root @ found.offsets[found.block, :, point][:, :, None])[:, :, 0]

    def parts(self, parameters: Arrays, answers: TraitAnswers, prior: Normals) -> Iterator[Part]:
        found = self._propagated(parameters, answers, prior)[1]
        for k, items in enumerate(self.sets):
            yield Part(items, self.theta, found[:, k])

    def _propagated(
        self, parameters: Arrays, answers: TraitAnswers, prior: Normals
    ) -> tuple[np.ndarray, np.ndarray]:
        from bayespsych.irt.traits.propagation import propagate

        people, k = len(prior.cell), self.count
        kept = np.empty((people, 1 + k + k * k)), np.empty((people, k, len(self.theta)), np.float32)
        moments = (np.array(x, order="C") for x in (self.table(np, parameters, self.theta), *prior[:2]))
        who = answers.taken, np.ones(people), prior.cell.astype(np.int64)
        propagate(*moments, self.theta, np.array([self.sweeps]), *answers.entries, *who, *kept)
        return kept


@cache
def _offsets(traits: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Blocks ``(block, trait, point)`` of Sobol points, and their log weights less the standard normal's kernel.

    A curve's tails are longer than a normal's, so those of the points are too. Each block's weights are scaled to
    integrate a normal exactly, which leaves an error only in what is not normal.
    """
    from scipy.stats import qmc

    z = ndtri(qmc.Sobol(traits, rng=0).random(POOL // 2) + 2.0**-31).reshape(-1, size // 2, traits)
    z = np.concatenate([z, -z], axis=1)
    offsets = np.sinh(STRETCH * z) / STRETCH
    spread = (np.log(np.cosh(STRETCH * z)) + z**2 / 2).sum(axis=2)
    spread -= logsumexp(spread - (offsets**2).sum(axis=2) / 2, axis=1, keepdims=True) - np.log(size)
    return np.ascontiguousarray(offsets.mT), spread
