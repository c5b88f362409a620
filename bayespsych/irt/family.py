"""What an item family declares, and the arithmetic that families share."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayespsych.errors import ModelError
from bayespsych.irt.own_family import fingerprint


@dataclass(frozen=True)
class Parameter:
    """A parameter that a family needs besides each item's slope and intercepts.

    Attributes
    ----------
    meaning : str
    prior : str
        The default prior.
    per : {"item", "step"}
    neutral : float
        The value that items of other families carry, and where estimation starts.
    support : {"real", "positive", "unit"}
    slope : bool
        Whether it multiplies theta, and so is divided by the slope of a change of scale.
    centred : bool
        Whether only its differences within an item count, so that it is reported less its item's mean.

    Examples
    --------
    >>> slip = bp.irt.Parameter("chance of a wrong answer at the highest theta", "Beta(1, 20)", support="unit")
    """

    meaning: str
    prior: str
    per: str = "item"
    neutral: float = 0.0
    support: str = "real"
    slope: bool = False
    centred: bool = False


@dataclass(frozen=True)
class Family:
    """An item family, as data. Curves, scores, simulation, checks and the sampler derive from it.

    Attributes
    ----------
    name, title, equation : str
        The name that users choose it by, and its name and formula for reports.
    log_probs : callable
        ``log_probs(xp, theta, a, intercept, **extras)`` gives log-probabilities of shape
        ``(..., item, category, node)``, for items with one number of categories. ``xp`` is NumPy or
        ``pytensor.tensor``. The arguments broadcast to that shape: `theta` is ``(node,)`` or
        ``(..., 1, 1, node)``, a parameter of each item is ``(..., item, 1, 1)``, and one of each step is
        ``(..., item, step, 1)``. An item has one step fewer than it has categories, and a step's
        threshold is ``-intercept / a``.
    extras : mapping of str to Parameter
    gap_prior : str or None
        The default prior of the fall from one intercept to the next. None for two categories only.
    ordered : bool
        Whether intercepts must fall from step to step.
    sufficient : bool
        Whether the log-probability of category k is ``k a theta + sum(intercept[:k])`` less a normaliser,
        so that the weighted sum score is sufficient for theta.
    options : bool
        Whether the categories are a keyed item's options, the key last, instead of its scores.

    Examples
    --------
    >>> def log_probs(xp, theta, a, intercept):
    ...     rate = xp.exp(a * theta + intercept)
    ...     return xp.concatenate([-rate, xp.log(-xp.expm1(-rate))], axis=-2)
    >>> family = bp.irt.Family("cloglog", "complementary log-log", "P(wrong) = exp(-exp(a (theta - b)))", log_probs)
    >>> bp.fit_irt(bp.datasets.load("lsat7"), family, seed=1, progress=False).title
    'Complementary log-log calibration of 5 items on 1,000 people'
    """

    name: str
    title: str
    equation: str
    log_probs: Callable[..., Any]
    extras: Mapping[str, Parameter] = field(default_factory=dict)
    gap_prior: str | None = None
    ordered: bool = False
    sufficient: bool = False
    options: bool = False

    def __str__(self) -> str:
        """Its key in layouts and files. A user's own has a digest, so two of one name are never confused."""
        if FAMILIES.get(self.name) is self:
            return self.name
        import cloudpickle

        key = f"{self.name.lower()}#{fingerprint(self)}"
        # A copy, which keeps the values that a notebook's variables have now.
        FAMILIES.own[key] = replace(self, log_probs=cloudpickle.loads(cloudpickle.dumps(self.log_probs)))
        return key


class Families(dict[str, Family]):
    """The package's families by name. It also finds, but does not list, the user's `own` that have been used."""

    def __init__(self) -> None:
        self.own: dict[str, Family] = {}

    def __missing__(self, key: str) -> Family:
        if key not in self.own:
            raise ModelError(
                f"The family {key!r} is a user's own, and no file holds its code. Give it as model=."
            )
        return self.own[key]

    def with_own(self, keys: Iterable[object]) -> dict[str, Family]:
        """The package's families, and those of the `keys` that are a user's own."""
        return self | {key: self[key] for key in map(str, keys) if "#" in key}


# Filled by the folder `families`.
FAMILIES = Families()


def softplus(xp: Any, x: Any) -> Any:
    """``log(1 + exp(x))`` without overflow."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))) if xp is np else xp.softplus(x)


def normalise(xp: Any, logits: Any) -> Any:
    """Log-probabilities from logits that run along the category axis."""
    if xp is not np:
        return xp.special.log_softmax(logits, axis=-2)
    shifted = logits - logits.max(axis=-2, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-2, keepdims=True))
