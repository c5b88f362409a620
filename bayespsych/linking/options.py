"""What a link was asked for."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from bayespsych.data import Coding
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
    unscored, sd_stated, scale, coding, labels
        As in the bank.
    resting : tuple of str
        The items that were not on the bank's latest form.
    """

    layout: Layout
    parameters: dict[str, list[float]]
    population: dict[str, Any]
    error: float | None
    held: tuple[str, ...] | None = None
    unscored: tuple[str, ...] = ()
    sd_stated: bool = True
    scale: Scale | None = None
    coding: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    resting: tuple[str, ...] = ()

    @classmethod
    def of(cls, bank: ItemBank, items: Collection[str]) -> Self:
        """What a link of data with these `items` keeps."""
        resting, bank = bank.resting.items if bank.resting else (), bank.pool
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
            bank.coding.to_json() if bank.coding else {},
            dict(bank.labels),
            resting,
        )

    @property
    def whole(self) -> ItemBank:
        """Every item that was kept, as a point bank."""
        arrays = {name: np.array(values) for name, values in self.parameters.items()}
        parts = self.layout, parameter_set(self.layout, arrays), Population.of(**self.population)
        return ItemBank.from_parameters(*parts, unscored=self.unscored, sd_stated=self.sd_stated)

    def without(self, items: Collection[str]) -> ItemBank | None:
        """The items that are not among these, with their keys and labels; None if there are none."""
        others = [item for item in self.layout.items if item not in items]
        if not others:
            return None
        return self.whole.select(others).replace(coding=Coding.from_json(self.coding), labels=self.labels)

    @property
    def anchors(self) -> ItemBank:
        """The anchors as a point bank."""
        return self.whole.select(self.held or self.layout.items).replace(unscored=(), sd_stated=True)


@dataclass(frozen=True, kw_only=True)
class LinkOptions(IRTOptions):
    """The keywords of `bayespsych.models.linking`, with the anchors and the groups named."""

    anchors: tuple[str, ...]
    bank: StoredBank | None = None
    same_people: bool = False
