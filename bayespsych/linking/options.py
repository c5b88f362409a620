"""What a link was asked for."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayespsych.irt import ItemBank, Layout
from bayespsych.irt.construction import parameter_set
from bayespsych.irt.options import IRTOptions
from bayespsych.irt.population import Population


@dataclass(frozen=True)
class StoredBank:
    """All that a link keeps of a bank.

    Attributes
    ----------
    layout, parameters
        The anchors, at their point values.
    population : mapping
        The point values of the parameters of the bank's `Population`.
    error : float or None
        The error of the bank's own mean against the anchors; None if the bank had no draws.
    """

    layout: Layout
    parameters: dict[str, list[float]]
    population: dict[str, Any]
    error: float | None

    @classmethod
    def of(cls, anchors: ItemBank) -> Self:
        location = (anchors.a * anchors.b).sum("item") / anchors.a.sum("item") - anchors.mean
        point = anchors.point()
        return cls(
            point.layout,
            {name: values.tolist() for name, values in point.arrays.items()},
            {str(name): values.to_numpy().tolist() for name, values in point.population.parameters.items()},
            float(location.std()) if location.ndim else None,
        )

    @property
    def anchors(self) -> ItemBank:
        """The anchors as a point bank."""
        arrays = {name: np.array(values) for name, values in self.parameters.items()}
        population = Population.of(**self.population)
        return ItemBank.from_parameters(self.layout, parameter_set(self.layout, arrays), population)


@dataclass(frozen=True, kw_only=True)
class LinkOptions(IRTOptions):
    """The keywords of `bayespsych.models.linking`, with the anchors and the groups named."""

    anchors: tuple[str, ...]
    bank: StoredBank | None = None
