"""What a true-score model was asked for, and what its factory found in the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from bayespsych.ctt.answers import MODELS, Answers
from bayespsych.data import Responses, require_responses
from bayespsych.data.traits import Traits
from bayespsych.errors import ModelError, require_known


def structure_of(
    data: Responses, traits: Any, structure: str, model: str = "congeneric"
) -> tuple[Responses, Traits | None]:
    """The data that a linear model takes, and its traits if it has several."""
    require_responses(data)
    require_known(model, MODELS, "model")
    if structure == "testlet":
        raise ModelError("A linear model has no testlet structure. Use structure='bifactor', or bp.fit_irt.")
    layout = Traits.of(data := data.scored(), traits, structure, ("correlated", "bifactor"))
    if layout and layout.general and model != "congeneric":
        raise ModelError(f"A bifactor model's loadings are free, so it cannot be {model}. Leave out model=.")
    return layout.select(data) if layout else data, layout


@dataclass(frozen=True, kw_only=True)
class CTTOptions:
    """The keywords of `bayespsych.models.true_score`, with patterns spelt out as items."""

    model: str = "congeneric"
    traits: Mapping[str, tuple[str, ...]] | None = None
    structure: str = "correlated"

    @property
    def layout(self) -> Traits | None:
        return Traits(self.traits, self.structure) if self.traits else None


@dataclass(frozen=True, kw_only=True)
class TwoScalesOptions:
    """The keywords of `bayespsych.models.two_scales`, with patterns spelt out as items."""

    model: str = "congeneric"
    scales: Mapping[str, tuple[str, ...]]

    @property
    def layout(self) -> Traits:
        return Traits(self.scales)


@dataclass(frozen=True)
class CTTSetup:
    """What was modelled and what was set aside, in figures that name nobody.

    Attributes
    ----------
    people, complete : int
        Those who answered anything, and everything.
    clusters : int
        0 if there are none.
    set_aside : tuple of str
        Items whose scores do not vary.
    unpaired : int
        The pairs of items that hardly anyone answered together.
    both : int or None
        Of two scales, the people who answered items of each.
    """

    people: int
    complete: int
    clusters: int
    set_aside: tuple[str, ...]
    unpaired: int
    both: int | None = None
    identification: str = "True scores have mean 0 and variance 1, and rise with the total score."

    @classmethod
    def of(cls, answers: Answers, both: int | None = None) -> Self:
        complete, unpaired = int(answers.seen.all(axis=1).sum()), int(answers.unpaired.sum()) // 2
        clusters = 0 if answers.cluster is None else len(set(answers.cluster))
        return cls(len(answers.z), complete, clusters, answers.set_aside, unpaired, both)
