"""A survey's replicates in the place of the Bayesian bootstrap."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayespsych.bootstrap import MOST_STRETCH, MOST_UNITS, Bootstrap, degrees_of_freedom, indicators
from bayespsych.ctt.answers import Answers
from bayespsych.data import SurveyWeights
from bayespsych.errors import DataError


def resampling(answers: Answers, shape: tuple[int, int], rng: np.random.Generator) -> Bootstrap:
    """What gives `shape` chains and draws of these people's coefficients."""
    if answers.survey is None:
        return Bootstrap.draw(len(answers.z), answers.cluster, shape, rng)
    if answers.survey.freedom < 2:
        raise DataError("An interval needs people with answers in at least 3 of the survey's sampling units.")
    units: Any = ReplicateTotals(answers.survey, rng)
    return DesignBootstrap(units, rng.standard_normal((*shape, units.count)), rng)


class ReplicateTotals:
    """The replicates as `Units`. Past so many, several add up to one under random signs."""

    def __init__(self, survey: SurveyWeights, rng: np.random.Generator) -> None:
        replicates, self.survey = len(survey.factors), survey
        self.count = min(replicates, MOST_UNITS)
        signed = np.sqrt(survey.factors) * rng.choice([-1, 1], replicates)
        self._added = indicators(np.arange(replicates) % self.count, self.count).T * signed

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Moves of the weighted totals of people's values, whose squares sum to the design's variance."""
        moves = self._added @ self.survey.changes(values.reshape(len(values), -1))
        return moves.reshape(-1, *values.shape[1:])


@dataclass(frozen=True, eq=False)
class DesignBootstrap(Bootstrap):
    """Its `weights` are standard normal, and its values are those under each replicate, to first order."""

    units: Any

    def leave_one_out(self, estimate: np.ndarray, influence: np.ndarray) -> np.ndarray:
        return np.vstack([estimate, estimate - influence])

    def draws(self, values: np.ndarray) -> np.ndarray:
        influence = values[0] - values[1:]
        moves, freedom = (
            self.weights @ influence,
            np.fmin(degrees_of_freedom(influence), self.units.survey.freedom),
        )
        stretch = np.sqrt(freedom / self.rng.chisquare(freedom, moves.shape))
        return values[0] + np.minimum(stretch, MOST_STRETCH) * moves
