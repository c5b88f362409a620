"""The distribution of theta. No scorer, check, equating or gap knows more of it than this."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr
from scipy.special import ndtr, ndtri

from bayespsych.draws import point
from bayespsych.errors import ModelError

type Number = float | xr.DataArray


class Packed(NamedTuple):
    """Populations ``(cell, draw)`` as `population_loops` takes them."""

    mean: np.ndarray
    inverse_sd: np.ndarray
    log_sd: np.ndarray


@dataclass(frozen=True, eq=False)
class Population:
    """Distributions of theta: one, or one for each draw, group or cell.

    Methods give plain arrays along `dims`, followed by the last axis of their argument.

    Attributes
    ----------
    parameters : Dataset
        ``mean`` and ``sd``, along the same dims.

    Examples
    --------
    >>> Population.of(mean=1, sd=2).cdf([1.0, 3.0]).round(3).tolist()
    [0.5, 0.841]
    """

    parameters: xr.Dataset

    @classmethod
    def of(cls, mean: Number = 0.0, sd: Number = 1.0) -> Self:
        """Normal populations."""
        mean, sd = xr.broadcast(*(xr.DataArray(x).astype(float).reset_coords(drop=True) for x in (mean, sd)))
        if not (np.isfinite(mean.data) & np.isfinite(sd.data) & (sd.data > 0)).all():
            raise ModelError("The population needs a finite mean= and a positive sd=.")
        return cls(xr.Dataset({"mean": mean, "sd": sd}))

    @classmethod
    def of_groups(cls, draws: xr.Dataset) -> Self:
        """The whole groups of a posterior, along ``group``."""
        return cls.of(draws["group_mean"], draws["group_sd"])

    @property
    def mean(self) -> xr.DataArray:
        return self.parameters["mean"]

    @property
    def sd(self) -> xr.DataArray:
        return self.parameters["sd"]

    @property
    def dims(self) -> tuple[str, ...]:
        return tuple(map(str, self.mean.dims))

    def map(self, function: Callable[[xr.Dataset], xr.Dataset]) -> Self:
        """The populations that a selection or summary of the parameters leaves."""
        return type(self)(function(self.parameters))

    def isel(self, **positions: Any) -> Self:
        return self.map(lambda parameters: parameters.isel(positions, drop=True))

    def sel(self, **labels: Any) -> Self:
        return self.map(lambda parameters: parameters.sel(labels, drop=True))

    def point(self) -> Self:
        return self.map(point)

    def placed(self, mean: Number, sd: Number) -> Self:
        """The same form with another mean and SD."""
        return self.of(mean, sd)

    def rescaled(self, slope: Number, intercept: Number) -> Self:
        """The distribution of ``slope * theta + intercept``."""
        return self.placed(slope * self.mean + intercept, slope * self.sd)

    def pooled(self, shares: xr.DataArray) -> Self:
        """One distribution with the mean and variance of all the groups, in these `shares`."""
        mean = (shares * self.mean).sum("group")
        return self.placed(mean, (shares * (self.sd**2 + (self.mean - mean) ** 2)).sum("group") ** 0.5)

    def flat(self, dim: str) -> Self:
        """The same along just `dim`, which is added if need be, and ``draw``."""
        held = self.parameters if dim in self.dims else self.parameters.expand_dims(dim)
        drawn = [name for name in self.dims if name != dim]
        arrays = {}
        for name, array in held.transpose(dim, *drawn, ...).items():
            own = array.dims[1 + len(drawn) :]
            shape = (
                held.sizes[dim],
                int(np.prod([held.sizes[each] for each in drawn])),
                *(array.sizes[d] for d in own),
            )
            arrays[name] = (dim, "draw", *own), array.to_numpy().reshape(shape)
        return type(self)(xr.Dataset(arrays))

    def packed(self) -> Packed:
        """Populations along ``cell`` and ``draw``, for compiled code."""
        mean, sd = (np.array(x, order="C") for x in (self.mean, self.sd))
        return Packed(mean, 1 / sd, np.log(sd))

    def at(self, z: Any) -> np.ndarray:
        """The theta that has the percentile rank of each standard normal `z`."""
        return self.mean.to_numpy()[..., None] + self.sd.to_numpy()[..., None] * z

    def quantile(self, p: Any) -> np.ndarray:
        return self.at(ndtri(p))

    def cdf(self, theta: Any) -> np.ndarray:
        return ndtr(self._standardised(theta))

    def log_density(self, theta: Any) -> np.ndarray:
        return (
            -0.5 * self._standardised(theta) ** 2 - np.log(np.sqrt(2 * np.pi) * self.sd.to_numpy())[..., None]
        )

    def weights(self, nodes: np.ndarray) -> np.ndarray:
        """Weights that sum to one, on equally spaced nodes."""
        return normalised(self.log_density(nodes))

    def quadrature(self) -> tuple[np.ndarray, np.ndarray]:
        """Each population's own nodes, and the weights that they all share, for a smooth function's mean."""
        z = np.linspace(-6, 6, 41)
        return self.at(z), normalised(-(z**2) / 2)

    def chance_above(self, other: Self) -> np.ndarray:
        """The probability that someone of this population is above someone of the `other`."""
        return ndtr((self.mean - other.mean) / np.hypot(self.sd, other.sd)).to_numpy()

    def cumulant(self, c: float) -> np.ndarray:
        """The logarithm of the mean of ``exp(c theta)``."""
        return c * self.mean.to_numpy() + (c * self.sd.to_numpy()) ** 2 / 2

    def span(self, reach: float) -> tuple[float, float]:
        """The range beyond which no population has more than a normal has past `reach` SDs."""
        ends = self.at(np.array([-reach, reach]))
        return float(ends.min()), float(ends.max())

    def narrowest(self) -> float:
        """The least distance over which any of the densities bends: for a normal, its SD."""
        return float(self.sd.min())

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """One random theta from each."""
        return self.at(rng.standard_normal((*self.mean.shape, 1)))[..., 0]

    def _standardised(self, theta: Any) -> np.ndarray:
        return (theta - self.mean.to_numpy()[..., None]) / self.sd.to_numpy()[..., None]


class PersonPriors(NamedTuple):
    """Populations along ``cell`` and ``draw``, and each person's `cell`."""

    population: Population
    cell: np.ndarray

    @classmethod
    def shared(cls, population: Population, people: int) -> Self:
        """One prior for everyone."""
        return cls(population.flat("cell"), np.zeros(people, dtype=int))

    def among(self, who: Any) -> Self:
        return self._replace(cell=self.cell[who])

    def log_density(self, theta: np.ndarray) -> np.ndarray:
        """``(person, node)``, under the first draw."""
        cells, person = np.unique(self.cell, return_inverse=True)
        return self.population.isel(cell=cells, draw=0).log_density(theta)[person]


def normalised(log_density: np.ndarray) -> np.ndarray:
    """Weights that sum to one along the last axis."""
    weights = np.exp(log_density - log_density.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
