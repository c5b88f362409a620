"""A general trait, and a specific one for each cluster of items: testlets and bifactor structure.

Given the general trait the clusters are independent, so each integrates out alone (Gibbons & Hedeker, 1992).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax, logsumexp

from bayespsych.irt import curves
from bayespsych.irt.curves import Arrays
from bayespsych.irt.population import normalised
from bayespsych.irt.traits.structure import Normals, Part, Structure, TraitAnswers, even_nodes

# Items in no cluster go in sets of this many, so that people share their patterns.
LOOSE_SET = 5
MOST_SPECIFIC_NODES = 75


@dataclass(frozen=True, eq=False)
class Nested(Structure):
    """An item takes the general trait plus its `ratios` times its cluster's trait, which is standard normal.

    The general trait comes last, so that -1 is its position, and the `trait` of an item in no cluster. `z` are
    the nodes of the specific traits, and `narrowest` is the least SD of the priors that they were laid for.
    """

    z: np.ndarray = field(default_factory=lambda: np.empty(0))
    narrowest: float = 1.0

    @cached_property
    def sets(self) -> list[np.ndarray]:
        loose = np.flatnonzero(self.trait < 0)
        clusters = [np.flatnonzero(self.trait == k) for k in range(self.count)]
        return clusters + [loose[k : k + LOOSE_SET] for k in range(0, len(loose), LOOSE_SET)]

    def ratios(self, parameters: Arrays) -> Any:
        if "testlet_sd" in parameters:
            return parameters["testlet_sd"][self.trait.clip(0)] * (self.trait >= 0)
        return parameters["a_specific"] / parameters["a"] * (self.trait >= 0)

    def nodes(self, trait: int) -> np.ndarray:
        return self.theta if trait < 0 else self.z

    def grid(self, parameters: Arrays) -> Any:
        """Each item's theta at every node of `z` and, within those, of `theta`."""
        z, theta = np.repeat(self.z, len(self.theta)), np.tile(self.theta, len(self.z))
        return theta + self.ratios(parameters)[:, None] * z

    def scales(self, parameters: Arrays) -> np.ndarray:
        spread = np.hypot(1, self.ratios(parameters))
        for items in self.sets:
            spread[items] /= spread[items].mean()
        return spread

    def laid(
        self, parameters: Arrays, prior: Normals, reach: float, forms: np.ndarray, fineness: float = 1.0
    ) -> Self:
        ratios, own = self.ratios(parameters), self.trait == np.arange(self.count)[:, None]
        general = self.peak_information(parameters, prior, forms).max() + prior.sd.min() ** -2
        specific = self.peak_information(parameters, prior, own * ratios**2).max() + 1
        steepest = curves.steepest(self.layout, parameters)
        spacing = min(1.2 * general**-0.5, 1.6 / steepest) / fineness
        step = 1 / max(specific**0.5 / 1.1, np.abs(ratios * parameters["a"]).max() / 2) / fineness
        half = min(int(np.ceil(0.85 * reach / step)), MOST_SPECIFIC_NODES // 2)
        # Under testlets the compiled likelihood also uses these nodes for the sum of the two traits.
        sd = np.hypot(prior.sd, np.max(parameters.get("testlet_sd", 0.0)))
        theta = even_nodes((prior.mean - reach * sd).min(), (prior.mean + reach * sd).max(), spacing)
        z = 0.85 * reach * np.arange(-half, half + 1) / half
        return replace(self, theta=theta, z=z, narrowest=prior.sd.min())

    def item_thetas(self, parameters: Arrays, values: Any) -> Any:
        return values[:, -1] + self.ratios(parameters)[:, None] * values.T[self.trait.clip(0)]

    def newcomers(self, prior: Normals, rng: np.random.Generator) -> np.ndarray:
        return np.hstack([rng.standard_normal((len(prior.cell), self.count)), prior.draw(rng)])

    def log_likelihood(self, parameters: Arrays, answers: TraitAnswers, prior: Normals) -> np.ndarray:
        return logsumexp(self._joint(parameters, answers, prior)[0], axis=1)

    def marginals(
        self, parameters: Arrays, answers: TraitAnswers, prior: Normals, traits: Sequence[int]
    ) -> list[np.ndarray]:
        general, specific = self._posterior(parameters, answers, prior)
        return [
            general if k < 0 else (specific[answers.taken[:, k]] @ general[:, :, None])[:, :, 0]
            for k in traits
        ]

    def draw(
        self, parameters: Arrays, answers: TraitAnswers, prior: Normals, rng: np.random.Generator
    ) -> np.ndarray:
        def chosen(chances: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            node = (chances.cumsum(axis=1)[:, :-1] < rng.random((len(chances), 1))).sum(axis=1)
            return node, nodes[node] + (nodes[1] - nodes[0]) * rng.uniform(-0.5, 0.5, len(node))

        general, specific = self._posterior(parameters, answers, prior)
        node, theta = chosen(general, self.theta)
        own = [chosen(specific[answers.taken[:, k], :, node], self.z)[1] for k in range(self.count)]
        return np.column_stack([*own, theta])

    def parts(self, parameters: Arrays, answers: TraitAnswers, prior: Normals) -> Iterator[Part]:
        general, specific = self._posterior(parameters, answers, prior)
        thetas = self.grid(parameters)
        for items, taken in zip(self.sets, answers.taken.T, strict=True):
            posterior = (specific[taken] * general[:, None, :]).reshape(len(taken), -1)
            yield Part(items, thetas[items].mean(axis=0), posterior)

    def _posterior(
        self, parameters: Arrays, answers: TraitAnswers, prior: Normals
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each person's over `theta`, and each pattern's ``(pattern, z, theta)`` over `z` given that."""
        logs, joint, sums = self._joint(parameters, answers, prior)
        return normalised(logs).astype(np.float32), joint / sums[:, None, :]

    def _joint(self, parameters: Arrays, answers: TraitAnswers, prior: Normals) -> tuple[np.ndarray, ...]:
        table = self.table(np, parameters, self.grid(parameters)).clip(-1e6).astype(np.float32)
        joint = (answers.rows @ table).reshape(-1, len(self.z), len(self.theta))
        joint += log_softmax(-(self.z**2) / 2).astype(np.float32)[:, None]
        peak = joint.max(axis=1, keepdims=True)
        joint = np.exp(np.maximum(joint - peak, -60))
        by_pattern = np.log(sums := joint.sum(axis=1), dtype=float) + peak[:, 0]
        logs = log_softmax(-(((self.theta - prior.mean) / prior.sd) ** 2) / 2, axis=1)[prior.cell]
        for taken in answers.taken.T:
            logs += by_pattern[taken]
        return logs, joint, sums
