"""What a calibration was asked for, and what its factory made of that."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from bayespsych.data.covariates import Regressors
from bayespsych.irt.choice import ItemChoice
from bayespsych.irt.item_covariates import ItemCovariates
from bayespsych.irt.versions import Versions

POPULATIONS = ("auto", "normal", "learned")


@dataclass(frozen=True, kw_only=True)
class IRTOptions:
    """The keywords of `bayespsych.models.irt`."""

    model: str | Mapping[str, str] = "2pl"
    guessing: str = "item"
    options: int | Mapping[str, int] | None = None
    reference: str | None = None
    population: str = "auto"
    groups: tuple[str, ...] | None = None
    marginal: bool = True
    drift: bool = False
    item_covariates: ItemCovariates | None = None
    item_residual: bool = True
    traits: Mapping[str, tuple[str, ...]] | None = None
    structure: str = "correlated"

    # No keyword here, but one of a link, whose waves may be of the same people.
    same_people = False


@dataclass(frozen=True)
class Counts:
    """Who was fitted, in figures that name nobody: the people in all, by group and by item."""

    people: int
    groups: tuple[int, ...]
    responses: tuple[int, ...]
    # Under a survey, each group's summed weights.
    weights: tuple[float, ...] = ()


@dataclass(frozen=True)
class IRTSetup:
    """What follows from the options and the data.

    Attributes
    ----------
    choice : ItemChoice
    reference, identification : str
        The group that sets the scale, and a sentence on how.
    covariates : Regressors or None
    versions : Versions or None
        Which groups saw which items, in a link or where items drift.
    counts : Counts
    shape_evidence : float or None
        The log Bayes factor for a shape, where "auto" could weigh one.
    drift_intervals : "shrunk" or None
        A fit from format 1 keeps the posterior's own intervals of drift. Others widen them to hold the unshrunk ones.
    """

    choice: ItemChoice
    reference: str
    identification: str
    covariates: Regressors | None
    versions: Versions | None
    counts: Counts
    shape_evidence: float | None = None
    drift_intervals: Literal["shrunk"] | None = None
