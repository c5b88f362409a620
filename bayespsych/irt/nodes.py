"""The one rule for spacing nodes over theta."""

from typing import Any

import numpy as np

from bayespsych.data.patterns import distinct
from bayespsych.irt import curves
from bayespsych.irt.layout import Layout
from bayespsych.irt.population import Population

MOST_FORMS = 200


def node_spacing(
    layout: Layout, parameters: curves.Arrays, population: Population, forms: np.ndarray | None = None
) -> float:
    """The widest spacing at which a sum over nodes is as good as the integral.

    That is the smallest posterior SD of anyone who answers one of the `forms` ``(form, item)``, by default
    the whole test. A steep curve must be resolved too, even where few people's posteriors are narrow.
    """
    typical = {name: np.median(x.reshape(-1, x.shape[-1]), axis=0) for name, x in parameters.items()}
    forms = np.ones((1, len(layout.items))) if forms is None else forms
    theta = np.linspace(*population.span(5.5), 89)
    peak = (forms @ curves.information(layout, typical, theta)).max() if forms.any() else 0.0
    return min((peak + population.narrowest() ** -2) ** -0.5, 1.4 / curves.steepest(layout, parameters))


def spaced(population: Population, reach: float, spacing: float) -> np.ndarray:
    """Equally spaced nodes across the `Population.span`, no further apart than `spacing`."""
    low, high = population.span(reach)
    return np.linspace(low, high, 2 * int(np.ceil((high - low) / spacing / 2 - 1e-9)) + 1)


def fullest_forms(codes: np.ndarray) -> np.ndarray:
    """The sets of items that hold most of the responses, as `node_spacing` takes them."""
    forms, _, people = distinct(np.packbits(codes >= 0, axis=1))
    order = np.argsort(-people * np.bitwise_count(forms).sum(axis=1, dtype=int), kind="stable")
    return np.unpackbits(forms[order[:MOST_FORMS]], axis=1, count=codes.shape[1]).astype(float)


def normal_taps(xp: Any, sd: Any, half: int) -> Any:
    """Weights ``(..., 2 half + 1)`` on the whole numbers within `half` of zero, for a normal with each `sd`.

    Below an SD of 1 the heights of a normal have too little variance, and the middle three make it up.
    """
    offsets, sd = np.arange(-half, half + 1.0), sd[..., None] + 1e-6

    def heights(sd: Any) -> Any:
        found = xp.exp(-xp.minimum((offsets / sd) ** 2 / 2, 200.0))
        return found / found.sum(axis=-1, keepdims=True)

    small = xp.minimum(sd, 1.2)
    lacking = small**2 - (heights(small) * offsets**2).sum(axis=-1, keepdims=True)
    return heights(sd) + lacking * ((np.abs(offsets) == 1) / 2 - (offsets == 0))
