"""Growth: the waves of a link as correlated traits of the same people."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayespsych.data import Responses
from bayespsych.data.traits import Traits
from bayespsych.engine.priors import Priors
from bayespsych.irt.model.population import CellDesign, PopulationTensors
from bayespsych.irt.model.terms import ItemTensors
from bayespsych.irt.model.traits import traits_likelihood
from bayespsych.irt.traits.waves import rows_by_wave


def growth_likelihood(
    data: Responses,
    items: ItemTensors,
    codes: np.ndarray,
    source: np.ndarray,
    population: PopulationTensors,
    priors: Priors,
    start: dict[str, Any],
    marginal: bool,
) -> None:
    """Add ``correlation``, ``gain_sd``, and ``responses`` along ``person`` and ``wave_item``.

    The `codes` have a row for each person in each wave, and `source` is the item of each of their columns.
    """
    model = pm.modelcontext(None)
    waves = list(model.coords["group"])
    people, rows = rows_by_wave(data, waves)
    by_wave = [np.where(own[:, None] >= 0, codes[own], -1) for own in rows.T]
    seen = [np.flatnonzero((own >= 0).any(axis=0)) for own in by_wave]
    named = {
        wave: tuple(f"{items.layout.items[source[k]]} ({wave})" for k in own)
        for wave, own in zip(waves, seen, strict=True)
    }
    names = [name for own in named.values() for name in own]
    model.add_coords({"person": people.tolist(), "trait": waves, "wave_item": names})
    together = replace(
        population,
        coefficients=population.coefficients[None],
        sd=population.sd[None],
        design=CellDesign.own(1),
        cell=np.zeros(len(people), int),
        group=np.zeros(1, int),
    )
    wide = np.hstack([own[:, columns] for own, columns in zip(by_wave, seen, strict=True)])
    taken, dims = items.taken(np.concatenate(seen), names), ("person", "wave_item")
    traits_likelihood(Traits(named), taken, wide, together, priors, start, marginal, dims=dims)
    before, after = population.sd[:, None], population.sd
    variance = (before - after) ** 2 + 2 * before * after * (1 - model["correlation"])
    pm.Deterministic("gain_sd", pt.sqrt(variance), dims=("trait", "other_trait"))
