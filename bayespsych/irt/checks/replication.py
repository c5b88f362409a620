"""New people, drawn from the model, who are asked what the real ones were."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import xarray as xr

from bayespsych.data import Responses
from bayespsych.data.grouping import group_positions
from bayespsych.irt import curves
from bayespsych.irt.bank import ItemBank
from bayespsych.irt.population import Population
from bayespsych.progress import counted

# Replicated thetas are rounded to this many nodes, which adds under 0.1% to their variance.
NODES = 201


@dataclass(frozen=True)
class Respondents:
    """People's responses, and the population of each one's group."""

    # (person, item) and (person,)
    codes: np.ndarray
    group: np.ndarray
    # Along `group` and `draw`, with each draw of the bank that goes with the sample.
    population: Population

    @classmethod
    def of(cls, data: Responses, codes: np.ndarray, draws: xr.Dataset) -> Self:
        """The people who gave any response, with their groups' populations in `draws`."""
        answered = (codes >= 0).any(axis=1)
        group = group_positions(data, list(draws.get_index("group")))
        return cls(codes[answered], group[answered], Population.of_groups(draws).flat("group"))

    def at_most(self, people: int, rng: np.random.Generator) -> Self:
        """These people, or a random sample of them if there are more."""
        if len(self.codes) <= people:
            return self
        chosen = np.sort(rng.choice(len(self.codes), people, replace=False))
        return replace(self, codes=self.codes[chosen], group=self.group[chosen])


def replicates(bank: ItemBank, sample: Respondents, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """One set of codes for each draw, missing where the sample's are."""
    flat, missing = bank.flat_arrays, sample.codes < 0
    for draw in counted(range(len(flat["a"])), "Replicating the data"):
        theta = sample.population.isel(draw=draw).members(sample.group).draw(rng)
        nodes, spacing = np.linspace(theta.min(), theta.max() + 1e-9, NODES, retstep=True)
        node = np.rint((theta - nodes[0]) / spacing).astype(int)
        chances = curves.probabilities(bank.layout, {name: x[draw] for name, x in flat.items()}, nodes)
        # The chance of each category or a later one, which is exactly zero beyond an item's last.
        at_least = chances[:, ::-1].cumsum(axis=1)[:, -2::-1].transpose(1, 2, 0)
        uniform = rng.random(missing.shape, dtype=np.float32)
        codes = np.zeros(missing.shape, dtype=np.int8)
        for table in np.ascontiguousarray(at_least, dtype=np.float32):
            codes += uniform < table[node]
        codes[missing] = -1
        yield codes
