"""Giving a weighted posterior the spread of a survey's design (after Williams & Savitsky, 2021).

Weighting people's log-likelihoods gives the right centre and the wrong spread. A replicate needs no refit, since it
moves the estimate by H^-1 times its change in the gradient. So the unconstrained draws are stretched from the
variance H^-1 to H^-1 (J + P) H^-1. H is the posterior's curvature, P the prior's part of it, and J the gradient's
variance over the replicates.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.linalg import orth
from scipy.special import ndtri, stdtrit

from bayespsych.data import SurveyWeights
from bayespsych.engine.backend.density import LogDensity
from bayespsych.engine.graphs import graph_work
from bayespsych.engine.observed import likelihood_of, specification_in
from bayespsych.engine.target import Target
from bayespsych.errors import ModelError

# Each costs a gradient. More are added up into this many, which moves an SD by about 2%.
MOST_REPLICATES = 1000
# In posterior SDs.
STEP = 0.1
# The largest share of J that the model's own information supplies.
MOST_BORROWED = 0.2


@dataclass(frozen=True)
class Weighing:
    """How a model follows a survey. `attach` it to the finished model.

    Attributes
    ----------
    survey : SurveyWeights
        A row for each of the likelihood's, with the weights that it is to have.
    kept, averaged : names
        The headline variables, and those whose mean over elements is one. They keep the replicates' own variance.
        Names that the model lacks are passed over.
    errors : mapping
        For a standard normal variable that stands for the sampling error of a figure worked out beforehand, the
        function from a change of people's weights to its move.
    discount : float
        A design effect by which the weights are divided before sampling.
    """

    survey: SurveyWeights
    kept: Sequence[str] = ()
    averaged: Sequence[str] = ()
    errors: Mapping[str, Callable[[np.ndarray], np.ndarray]] = field(default_factory=dict)
    discount: float = 1.0

    def attach(self, model: pm.Model) -> None:
        found = likelihood_of(model)
        assert found is not None
        found[1].weigh(self.survey.weight.to_numpy() / self.discount)
        vars(found[1])["weighing"] = self


def weighing_of(target: Target) -> Weighing | None:
    """That of a model, if it has one. A model that would ignore its data's survey is refused."""
    weighing = getattr(target.likelihood, "weighing", None)
    data = getattr(specification_in(target.model), "data", None)
    if weighing is None and getattr(data, "survey", None):
        raise ModelError(
            "This model cannot follow a survey's design. To describe only the sample, read the data with survey=False."
        )
    return weighing


def corrected(target: Target, weighing: Weighing, points: np.ndarray) -> tuple[np.ndarray, float]:
    """The points ``(chain, draw, parameter)`` with the design's spread, and the typical design effect."""
    centre, spread = points.mean(axis=(0, 1)), points.std(axis=(0, 1)).clip(1e-12)
    exact, prior = target.exact(), target.density(pt.constant(0.0))
    whole, of_prior = (_curvature(density, centre, spread) for density in (exact, prior))
    # In the coordinates of `basis`, H is the identity. No direction has more variance than all parameters together.
    sizes, axes = np.linalg.eigh(whole)
    sds = np.maximum(abs(sizes), 1 / target.size) ** -0.5
    basis = axes * sds
    errors = [(_place(target, name), error) for name, error in weighing.errors.items()]
    moves = _moves(target, weighing, exact, errors, spread)
    for own, _ in errors:
        of_prior[own, own] -= spread[own] ** 2
    shares, directions = np.linalg.eigh(basis.T @ of_prior @ basis)
    of_prior = (directions * shares.clip(0, 1)) @ directions.T
    headline = _headline(target, weighing, centre, spread) @ basis
    variance, effect = mended(
        moves @ basis, np.eye(target.size) - of_prior, headline, weighing.survey.freedom
    )
    sizes, directions = np.linalg.eigh(variance + of_prior)
    stretch = (axes / sds) @ (directions * np.sqrt(sizes.clip(0))) @ directions.T @ basis.T
    return centre + ((points - centre) / spread) @ stretch * spread, effect * weighing.discount


def mended(
    moves: np.ndarray, information: np.ndarray, headline: np.ndarray, freedom: int
) -> tuple[np.ndarray, float]:
    """J at full rank, and the design effect apart from the `headline`, whose rows are linear functions.

    J is singular when the parameters outnumber the replicates, and noisy well before. So a share of it gives way to
    the likelihood's `information` times the design effect. The headline's variances and covariances stay as they are.
    """
    kept = orth(headline.T, rcond=1e-6) if len(headline) else headline.T
    rest = np.eye(len(information)) - kept @ kept.T
    information, others = rest @ information @ rest, moves @ rest
    effect = float((others**2).sum() / information.trace()) if information.trace() > 1e-6 else 1.0
    share = MOST_BORROWED * min(len(information) / freedom, 1)
    moves = moves - (1 - np.sqrt(1 - share)) * others
    # J is itself an estimate, so a 95% interval needs Student's width.
    student = (stdtrit(freedom, 0.975) / ndtri(0.975)) ** 2
    return student * (moves.T @ moves + share * effect * information), effect


def _curvature(density: LogDensity, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """In units of `spread`, to which the density is left rebased."""
    density.rebase(centre, np.diag(spread))
    gradients = density.at(STEP * np.eye(len(centre) + 1, len(centre), -1))[1]
    curvature = (gradients[0] - gradients[1:]) / STEP
    return (curvature + curvature.T) / 2


def _moves(
    target: Target, weighing: Weighing, exact: LogDensity, errors: list[Any], spread: np.ndarray
) -> np.ndarray:
    """Each replicate's change in the gradient, times the root of its factor."""
    assert target.likelihood is not None
    survey, origin = weighing.survey, np.zeros(len(spread))
    weights = survey.weight.to_numpy() / weighing.discount
    level, moves = exact(origin)[1], []
    try:
        for shift in survey.shifts(MOST_REPLICATES):
            # The gradient is linear in the weights, so any step will do that keeps them positive.
            step = 0.9 / max(float(abs(shift).max()), 1e-12)
            target.likelihood.weigh(weights * (1 + step * shift))
            moves.append(move := (exact(origin)[1] - level) / step)
            for own, error in errors:
                move[own] += spread[own] * error(weighing.discount * weights * shift)
    finally:
        target.likelihood.weigh(weights)
    return np.array(moves)


def _place(target: Target, name: str) -> np.ndarray:
    """Where a free variable that has no transform lies in a point."""
    return np.rint(target.values_at(np.arange(target.size) / target.size)[name].ravel() * target.size).astype(
        int
    )


@graph_work()
def _headline(target: Target, weighing: Weighing, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The slopes ``(quantity, parameter)`` of those that vary, each of unit length."""
    model = target.model
    parts = [model[name].ravel() for name in weighing.kept if name in model.named_vars]
    parts += [model[name].mean()[None] for name in weighing.averaged if name in model.named_vars]
    if not parts:
        return np.empty((0, len(centre)))
    points = centre + 1e-4 * spread * np.eye(len(centre) + 1, len(centre), -1)
    (values,) = target.at(points, model.replace_rvs_by_values([pt.concatenate(parts)]))
    slopes = (values[1:] - values[0]).T
    lengths = np.linalg.norm(slopes, axis=1)
    return slopes[lengths > 1e-12] / lengths[lengths > 1e-12, None]
