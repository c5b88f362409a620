"""A reporting scale: a fixed rule from theta to reported scores and performance levels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayespsych.errors import ModelError
from bayespsych.irt.population import Population
from bayespsych.irt.scoring import method_named

HALF = 0.5  # Of a form's scored items, which a level needs unless told otherwise


@dataclass(frozen=True)
class ScoringPrior:
    """The distribution of theta that a scale's scores assume, as `Population.of` takes it."""

    mean: float
    sd: float
    shape: tuple[float, ...] | None = None

    @classmethod
    def of(cls, population: Population) -> Self:
        """A population at its point values."""
        point = population.point()
        shape = None if point.normal else tuple(point.parameters["shape"].to_numpy().tolist())
        return cls(float(point.mean), float(point.sd), shape)

    @property
    def population(self) -> Population:
        return Population.of(self.mean, self.sd, self.shape)


@dataclass(frozen=True, kw_only=True)
class Scale:
    """``intercept + slope * theta``, then rounded, then held between the lowest and highest scores.

    Attributes
    ----------
    slope, intercept : float
    cuts : mapping of str to float
        The lowest reported score of each level but the first, in rising order.
    below : str or None
        The name of the first level; by default "Below" and the second level's name.
    round_to : float or None
        Scores are multiples of this. Halves round up.
    lowest, highest : float or None
    method : str
        How theta is estimated from a person's answers.
    prior : ScoringPrior or None
        With one the scale is frozen: every score takes this prior and the items' point values. Without, as
        in a file of the first release, scores are the bank's own.
    min_answered : float
        The answers that a level needs: a number or, below 1, a share of the scored items on a person's form.
    form_lengths : tuple of int
        How many scored items the forms of the latest calibration had.

    Examples
    --------
    >>> scale = Scale(slope=50, intercept=250, cuts={"Proficient": 280}, round_to=10)
    >>> scale.report([0.0, 0.5]).tolist(), list(scale.level([0.0, 0.5]))
    ([250.0, 280.0], ['Below Proficient', 'Proficient'])
    """

    slope: float
    intercept: float
    cuts: Mapping[str, float] = field(default_factory=dict)
    below: str | None = None
    round_to: float | None = None
    lowest: float | None = None
    highest: float | None = None
    method: str = "eap"
    prior: ScoringPrior | None = None
    min_answered: float = 0
    form_lengths: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        for name in ("slope", "intercept", "round_to", "lowest", "highest", "min_answered"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, finite(getattr(self, name), name))
        if not isinstance(self.cuts, Mapping):
            raise ModelError('cuts= maps each level to its lowest score, such as {"Proficient": 280}.')
        cuts = {str(name): finite(cut, f"The cut of {name!r}") for name, cut in self.cuts.items()}
        object.__setattr__(self, "cuts", dict(sorted(cuts.items(), key=lambda pair: pair[1])))
        object.__setattr__(self, "form_lengths", tuple(sorted(self.form_lengths)))
        if self.slope <= 0:
            raise ModelError("Reported scores must rise with theta: check sd= or points=.")
        if self.round_to is not None and self.round_to <= 0:
            raise ModelError(f"round_to= must be positive, such as 1 or 10; it is {self.round_to:g}.")
        if self._limits[0] >= self._limits[1]:
            raise ModelError(f"lowest= ({self.lowest:g}) must be below highest= ({self.highest:g}).")
        if self.min_answered < 0 or (self.min_answered > 1 and self.min_answered % 1):
            raise ModelError(
                f"min_answered= is a whole number of items, or a share below 1; it is {self.min_answered:g}."
            )
        self._check_levels()
        object.__setattr__(self, "method", method_named(self.method))

    def _check_levels(self) -> None:
        if len(set(self.levels)) < len(self.levels):
            raise ModelError(f"Two levels are named {self.levels[0]!r}. Give the first another with below=.")
        for name, cut in self.cuts.items():
            if not self._limits[0] < cut <= self._limits[1]:
                raise ModelError(
                    f"The cut of {name!r} ({cut:g}) must lie above lowest= and not above highest=. "
                    "The first level takes no cut: name it with below=."
                )
        for (name, cut), (_, following) in pairwise(self.cuts.items()):
            first = math.ceil(round(cut / self.round_to, 9)) * self.round_to if self.round_to else cut
            if round(first, 10) >= following:
                raise ModelError(f"No reported score falls in the level {name!r}: check cuts= and round_to=.")

    @property
    def _limits(self) -> tuple[float, float]:
        return (
            -math.inf if self.lowest is None else self.lowest,
            math.inf if self.highest is None else self.highest,
        )

    @property
    def levels(self) -> list[str]:
        """The performance levels from first to last; none without cuts."""
        names = list(self.cuts)
        return [self.below or f"Below {names[0]}", *names] if names else []

    @property
    def theta_cuts(self) -> np.ndarray:
        """Where the cuts lie on the theta scale."""
        return (np.array(list(self.cuts.values())) - self.intercept) / self.slope

    def report(self, theta: ArrayLike) -> np.ndarray:
        """The reported scores. An infinite theta takes the lowest or highest score, or is NaN without one."""
        score = self._held(theta)
        return np.where(np.isfinite(score), score, np.nan)

    def level(self, theta: ArrayLike) -> pd.Categorical:
        """The level of each reported score, so that a score and its level never disagree."""
        score = self._held(theta)
        codes = np.searchsorted(list(self.cuts.values()), score, side="right")
        return pd.Categorical.from_codes(np.where(np.isnan(score), -1, codes), self.levels, ordered=True)

    def needed(self, length: np.ndarray) -> np.ndarray:
        """The answers that a level needs on forms of this `length`."""
        wanted = self.min_answered * (length if self.min_answered < 1 else np.ones_like(length))
        return np.maximum(np.ceil(np.round(wanted, 9)), 1).astype(int)

    def rescaled(self, slope: float, intercept: float) -> Self:
        """The scale that gives the same scores once theta has become ``slope * theta + intercept``."""
        prior = self.prior and ScoringPrior.of(self.prior.population.rescaled(slope, intercept))
        unit = self.slope / slope
        return replace(self, slope=unit, intercept=self.intercept - unit * intercept, prior=prior)

    def _held(self, theta: ArrayLike) -> np.ndarray:
        score = self.intercept + self.slope * np.asarray(theta, dtype=float)
        if self.round_to:
            score = np.floor(np.round(score / self.round_to, 9) + 0.5) * self.round_to
        # Without the last rounding, a score that is at a cut could fall a bit short of it.
        return np.clip(np.round(score, 10), *self._limits)

    def __str__(self) -> str:
        parts = [f"Reported score = {self.intercept:.6g} + {self.slope:.6g} theta ({self.method.upper()})"]
        parts += [f"rounded to the nearest {self.round_to:g}"] if self.round_to else []
        parts += [f"at least {self.lowest:g}"] if self.lowest is not None else []
        parts += [f"at most {self.highest:g}"] if self.highest is not None else []
        cuts = ", ".join(f"{name} from {cut:g}" for name, cut in self.cuts.items())
        said = [", ".join(parts) + "."]
        if self.prior and self.method in ("eap", "map", "sum-eap"):
            said.append(f"Its prior is fixed, with mean {self.prior.mean:z.3f} and SD {self.prior.sd:.3f}.")
        if cuts:
            said.append(f"Levels: {self.levels[0]}, {cuts}.")
        if cuts and (least := self.min_answered):
            amount = f"{100 * least:g}%" if least < 1 else f"{least:g}"
            said.append(f"A level needs answers to {amount} of the scored items on a person's form.")
        return " ".join(said)


def finite(value: Any, what: str) -> float:
    """A user's number, refused unless it is finite."""
    if not isinstance(value, Real) or not math.isfinite(value):
        raise ModelError(f"{what} must be a finite number; it is {value!r}.")
    return float(value)


def define(
    population: tuple[float, float] = (0.0, 1.0),
    *,
    mean: float | None = None,
    sd: float | None = None,
    points: Mapping[float, float] | None = None,
    **rules: Any,
) -> Scale:
    """The scale that gives a population a mean and SD, or that passes through two points.

    Parameters
    ----------
    population : (float, float)
        The mean and SD of theta.
    mean, sd : float
    points : mapping
        Two values of theta, each with its score.
    **rules
        The other attributes of `Scale`.

    Examples
    --------
    >>> str(define(points={-1: 200, 1: 300}))
    'Reported score = 250 + 50 theta (EAP).'
    """
    if points is None and mean is not None and sd is not None:
        slope = finite(sd, "sd=") / population[1]
        return Scale(slope=slope, intercept=finite(mean, "mean=") - slope * population[0], **rules)
    if points is None or mean is not None or sd is not None:
        raise ModelError("A scale is set either by both mean= and sd=, or by points={theta: score, ...}.")
    if not isinstance(points, Mapping) or len(points) != 2:
        raise ModelError("points= maps two different values of theta to scores, such as {-1: 200, 1: 300}.")
    (x0, y0), (x1, y1) = ([finite(v, "Each of points=") for v in pair] for pair in points.items())
    slope = (y1 - y0) / (x1 - x0)
    return Scale(slope=slope, intercept=y0 - slope * x0, **rules)
