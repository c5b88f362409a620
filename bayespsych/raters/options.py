"""What a many-facet fit was asked for, and what its factory made of that."""

from dataclasses import dataclass

from bayespsych.irt.layout import Layout

MODELS = ("rating-scale", "partial-credit")


@dataclass(frozen=True, kw_only=True)
class FacetsOptions:
    """The keywords of `bayespsych.models.facets`. Where several columns held scores, their names are not kept."""

    person: str
    item: str | None
    facets: tuple[str, ...]
    score: str
    model: str
    halo: bool
    rater: str
    group: str | None
    reference: str | None
    population: str

    @property
    def ordered(self) -> list[str]:
        """The facets, with the raters first."""
        return sorted(self.facets, key=lambda facet: facet != self.rater)

    @property
    def labels(self) -> list[str]:
        """The columns that tell one score from another."""
        return [self.person, *self.ordered, *filter(None, [self.item])]


@dataclass(frozen=True)
class FacetsSetup:
    """What follows from the options and the data. It names no person and no rater.

    Attributes
    ----------
    layout : Layout
        The criteria and their scores.
    levels, groups : dict
        The number of levels of each facet, and of people in each group.
    reference : str
    notes : tuple of str
    shape_evidence : float or None
        The log Bayes factor for a shape, where "auto" could weigh one.
    """

    layout: Layout
    levels: dict[str, int]
    groups: dict[str, int]
    reference: str
    notes: tuple[str, ...]
    shape_evidence: float | None = None
