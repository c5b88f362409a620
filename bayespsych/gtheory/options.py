"""What a G study was asked for, and what its factory found in the data."""

from dataclasses import dataclass

from bayespsych.gtheory.allocation import Weights
from bayespsych.gtheory.composites import ScoreVariables


@dataclass(frozen=True, kw_only=True)
class GStudyOptions:
    """The keywords of `bayespsych.models.gstudy`, apart from those that read the data."""

    design: str
    score: str = "score"
    target: str = "person"
    variable: str | None = None


@dataclass(frozen=True, kw_only=True)
class GStudySetup:
    """How the scores fill the design, in figures that name nobody.

    Attributes
    ----------
    single : dict
        See `Design.with_single`.
    levels : tuple of int
        Of each effect.
    sizes, weights
        See `Allocation`.
    relabelled : tuple of str
        The nested facets whose labels recur under other parents.
    variables : ScoreVariables or None
        Those of a multivariate study.
    """

    single: dict[str, list[str]]
    balanced: bool
    levels: tuple[int, ...]
    sizes: dict[str, float]
    weights: Weights
    relabelled: tuple[str, ...]
    variables: ScoreVariables | None = None
