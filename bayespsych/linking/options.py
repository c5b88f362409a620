"""What a link was asked for."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayespsych.irt import ItemBank, Layout
from bayespsych.irt.construction import parameter_set
from bayespsych.irt.options import IRTOptions
from bayespsych.irt.population import Population
from bayespsych.irt.reporting.rule import Scale, ScoringPrior


@dataclass(frozen=True)
class StoredBank:
    """All that a link keeps of a bank.

    Attributes
    ----------
    layout, parameters
        The items, at their point values.
    population : mapping
        The point values of the parameters of the bank's `Population`.
    error : float or None
        The error of the bank's own mean against the anchors; None if the bank had no draws.
    held : tuple of str or None
        The anchors. It is None in a file of the first release, which kept no other item.
    unscored, sd_stated, scale
        As in the bank.
    """

    layout: Layout
    parameters: dict[str, list[float]]
    population: dict[str, Any]
    error: float | None
    held: tuple[str, ...] | None = None
    unscored: tuple[str, ...] = ()
    sd_stated: bool = True
    scale: Scale | None = None

    @classmethod
    def of(cls, bank: ItemBank, items: Collection[str]) -> Self:
        """What a link of data with these `items` keeps."""
        held = [item for item in items if item in bank.items]
        anchors, point, scale = bank.select(held or bank.items), bank.point(), bank.scale
        location = (anchors.a * anchors.b).sum("item") / anchors.a.sum("item") - anchors.mean
        return cls(
            point.layout,
            {name: values.tolist() for name, values in point.arrays.items()},
            {str(name): values.to_numpy().tolist() for name, values in point.population.parameters.items()},
            float(location.std()) if location.ndim else None,
            anchors.items,
            bank.unscored,
            bank.sd_stated,
            scale and replace(scale, prior=scale.prior or ScoringPrior.of(bank.prior)),
        )

    @property
    def whole(self) -> ItemBank:
        """Every item that was kept, as a point bank."""
        arrays = {name: np.array(values) for name, values in self.parameters.items()}
        parts = self.layout, parameter_set(self.layout, arrays), Population.of(**self.population)
        return ItemBank.from_parameters(*parts, unscored=self.unscored, sd_stated=self.sd_stated)

    @property
    def anchors(self) -> ItemBank:
        """The anchors as a point bank."""
        return self.whole.select(self.held or self.layout.items).replace(unscored=(), sd_stated=True)


@dataclass(frozen=True, kw_only=True)
class LinkOptions(IRTOptions):
    """The keywords of `bayespsych.models.linking`, with the anchors and the groups named."""

    anchors: tuple[str, ...]
    bank: StoredBank | None = None
