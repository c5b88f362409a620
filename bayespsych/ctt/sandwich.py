"""A Gaussian model's uncertainty, where the items are not normal."""

from dataclasses import dataclass

import numpy as np

from bayespsych.bootstrap import Bootstrap, degrees_of_freedom
from bayespsych.ctt.factor import Factors


@dataclass(frozen=True, eq=False)
class Sandwich:
    """Widens a Gaussian model's draws to the sampling variance that the actual answers imply.

    A unit moves a posterior mean by the posterior covariance of that quantity with the unit's log-likelihood
    (the infinitesimal jackknife). For normal items the squared moves add up to the posterior variance. For
    skewed, binary or clustered answers they can add up to more, and then the draws are stretched to match.
    """

    # (sample, parameter): draws of `Factors.points`.
    parameters: np.ndarray
    # (unit, parameter)
    gradients: np.ndarray
    bootstrap: Bootstrap
    # Draws that follow a survey's design have the answers' own variance already.
    corrected: bool = False

    def paired(self, draws: np.ndarray) -> Bootstrap:
        """The bootstrap, reordered so that it moves with these draws of one quantity."""
        return self.bootstrap.paired(draws, self.influence(draws)[:, 0])

    def reliability(self, log_unreliability: np.ndarray) -> np.ndarray:
        """Widened draws of a reliability, from those of log(1 - reliability)."""
        return 1 - np.exp(self.widen(log_unreliability).clip(max=0))

    def share(self, draws: np.ndarray) -> np.ndarray:
        """Widened draws of a share of a variance, which may be near 0."""
        return np.sin(self.widen(np.arcsin(np.sqrt(draws.clip(0, 1)))).clip(0, np.pi / 2)) ** 2

    def influence(self, draws: np.ndarray, part: slice = slice(None)) -> np.ndarray:
        """How far each unit moves each quantity (unit, quantity), judged from `part` of the draws."""
        values = draws.reshape(len(self.parameters), -1)[part]
        return self.gradients @ (self.parameters[part].T @ (values - values.mean(axis=0))) / len(values)

    def widen(self, draws: np.ndarray) -> np.ndarray:
        """Stretch draws (chain, draw, ...) on an unbounded scale about their median. Never narrows them."""
        from scipy.special import ndtri, stdtrit

        if self.corrected:
            return draws
        half, units = len(self.parameters) // 2, len(self.gradients)
        # Two halves of the draws have independent Monte Carlo errors, which a square would add up.
        moves = self.influence(draws, slice(half)) * self.influence(draws, slice(half, None))
        student = stdtrit(degrees_of_freedom(self.influence(draws)), 0.975) / ndtri(0.975)
        variance = units / (units - 1) * student**2 * moves.sum(axis=0)
        ratio = variance.reshape(draws.shape[2:]) / draws.var(axis=(0, 1)).clip(np.finfo(float).tiny)
        median = np.median(draws, axis=(0, 1))
        return median + np.sqrt(np.fmax(ratio, 1)) * (draws - median)


@dataclass(frozen=True, eq=False)
class Implied(Bootstrap):
    """In the bootstrap's place, the covariances that the model implies. Its values are by sample, not by unit."""

    sandwich: Sandwich
    factors: Factors
    items: tuple[str, ...]

    def variances(self, items: tuple[str, ...], weights: np.ndarray) -> np.ndarray:
        """Of weighted sums of some `items`: the medians, then those of each sample."""
        own = [*map(self.items.index, items)]
        true = np.sum((self.factors.loading[..., own] @ weights.T) ** 2, axis=1)
        found = true + self.factors.error[:, own] @ weights.T**2
        return np.vstack([np.median(found, axis=0), found])

    def draws(self, values: np.ndarray) -> np.ndarray:
        return self.sandwich.widen(values[1:].reshape(*self.weights.shape[:2], *values.shape[1:]))
