"""The distribution of theta. No scorer, check, equating or gap knows more of it than this."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import xarray as xr
from scipy.special import ndtr, ndtri

from bayespsych.draws import point
from bayespsych.errors import ModelError
from bayespsych.irt import shape as shapes

if TYPE_CHECKING:
    from bayespsych.irt.population_loops import Packed

type Number = float | xr.DataArray

# Far enough for the mean of exp(c theta) at any bend c that is searched.
FAR_Z = np.linspace(-16, 16, 65)


@dataclass(frozen=True, eq=False)
class Population:
    """Distributions of theta: one, or one for each draw, group or cell.

    Methods give plain arrays along `dims`, followed by the last axis of their argument.

    Attributes
    ----------
    parameters : Dataset
        ``mean`` and ``sd`` along the same dims and, unless the distributions are normal, the ``shape`` of
        `bayespsych.irt.shape` along those and ``cosine``. Cells share the shape of the group in ``member_of``.

    Examples
    --------
    >>> Population.of(mean=1, sd=2).cdf([1.0, 3.0]).round(3).tolist()
    [0.5, 0.841]
    """

    parameters: xr.Dataset

    @classmethod
    def of(cls, mean: Number = 0.0, sd: Number = 1.0, shape: Any = None) -> Self:
        """Populations with these moments, which are normal unless they have a `shape`."""
        if shape is None:
            return cls(xr.Dataset()).placed(mean, sd)
        if not isinstance(shape, xr.DataArray):
            shape = xr.DataArray(np.ravel(shape).astype(float), dims="cosine")
        if shape.sizes["cosine"] != shapes.TERMS or not np.isfinite(shape.data).all():
            raise ModelError(f"A population's shape is {shapes.TERMS} finite numbers.")
        return cls(xr.Dataset({"shape": shape.reset_coords(drop=True)})).placed(mean, sd)

    @classmethod
    def of_groups(cls, draws: xr.Dataset) -> Self:
        """The whole groups of a posterior, along ``group``."""
        mean, sd, shape = draws["group_mean"], draws["group_sd"], draws.get("shape")
        if shape is not None and "residual_sd" in draws:
            shape = shape * dilution(draws["residual_sd"], sd)
        return cls.of(mean, sd, shape)

    @property
    def normal(self) -> bool:
        return "shape" not in self.parameters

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
        given = [xr.DataArray(x).astype(float).reset_coords(drop=True) for x in (mean, sd)]
        if self.normal:
            moments = list(xr.broadcast(*given))
            parameters = xr.Dataset(dict(zip(("mean", "sd"), moments, strict=True)))
        else:
            shape = self.parameters["shape"]
            apart = {"cell", "group"} if "member_of" in self.parameters.coords else set()
            *moments, _ = xr.broadcast(
                *given, shape.isel(dict.fromkeys(apart & set(shape.dims) | {"cosine"}, 0), drop=True)
            )
            shape = xr.broadcast(moments[0], shape, exclude=[*apart, "cosine"])[1].transpose(..., "cosine")
            parameters = self.parameters.drop_vars(["mean", "sd", "shape"], errors="ignore")
            parameters = parameters.assign(mean=moments[0], sd=moments[1], shape=shape)
        if not (np.isfinite(moments[0].data) & np.isfinite(moments[1].data) & (moments[1].data > 0)).all():
            raise ModelError("The population needs a finite mean= and a positive sd=.")
        return type(self)(parameters)

    def members(self, group: np.ndarray) -> Self:
        """One population along ``cell`` for each of these positions among the groups."""
        index, held = xr.DataArray(group, dims="cell"), self.parameters.drop_vars("group", errors="ignore")
        cells = held[["mean", "sd"]].isel(group=index)
        return type(self)(
            cells if self.normal else cells.assign(shape=held["shape"]).assign_coords(member_of=index)
        )

    def rescaled(self, slope: Number, intercept: Number) -> Self:
        """The distribution of ``slope * theta + intercept``."""
        return self.placed(slope * self.mean + intercept, slope * self.sd)

    def pooled(self, shares: xr.DataArray) -> Self:
        """One distribution with the mean and variance of all the groups, in these `shares`."""
        mean = (shares * self.mean).sum("group")
        sd = (shares * (self.sd**2 + (self.mean - mean) ** 2)).sum("group") ** 0.5
        if self.normal:
            return self.of(mean, sd)
        return self.of(mean, sd, (shares * dilution(self.sd, sd) * self.parameters["shape"]).sum("group"))

    def flat(self, dim: str) -> Self:
        """The same along just `dim`, which is added if need be, and ``draw``."""
        held = self.parameters if dim in self.dims else self.parameters.expand_dims(dim)
        drawn, arrays = [name for name in self.dims if name != dim], {}
        for name, array in held.items():
            array = array.transpose(
                *(each for each in array.dims if each not in (*drawn, "cosine")), *drawn, ...
            )
            own = array.dims[1 + len(drawn) :]
            size = (
                array.shape[0],
                int(np.prod(array.shape[1 : 1 + len(drawn)])),
                *array.shape[1 + len(drawn) :],
            )
            arrays[name] = (array.dims[0], "draw", *own), array.to_numpy().reshape(size)
        return type(self)(
            xr.Dataset(arrays, {name: held[name].variable for name in ["member_of"] if name in held.coords})
        )

    def packed(self) -> "Packed":
        """Populations along ``cell`` and ``draw``, for compiled code."""
        from bayespsych.irt.population_loops import Packed

        mean, sd = (np.array(x, order="C") for x in (self.mean, self.sd))
        if self.normal:
            return Packed(mean, 1 / sd, np.log(sd), np.empty((0, 0), np.int64), *np.empty((3, 0, 0)))
        return Packed(mean, 1 / sd, np.log(sd), self._rows, *self._knots)

    def at(self, z: Any) -> np.ndarray:
        """The theta that has the percentile rank of each standard normal `z`."""
        if not self.normal:
            z = self._interpolated(shapes.Z, self._knots.x, shapes.rise(self._knots), z)
        return self.mean.to_numpy()[..., None] + self.sd.to_numpy()[..., None] * z

    def quantile(self, p: Any) -> np.ndarray:
        return self.at(ndtri(p))

    def cdf(self, theta: Any) -> np.ndarray:
        z = self._standardised(theta)
        return ndtr(
            z if self.normal else self._interpolated(self._knots.x, shapes.Z, 1 / shapes.rise(self._knots), z)
        )

    def log_density(self, theta: Any) -> np.ndarray:
        x = self._standardised(theta)
        standard = -(x**2 + np.log(2 * np.pi)) / 2 if self.normal else self._interpolated(*self._knots, x)
        return standard - np.log(self.sd.to_numpy())[..., None]

    def weights(self, nodes: np.ndarray) -> np.ndarray:
        """Weights that sum to one, on equally spaced nodes."""
        return normalised(self.log_density(nodes))

    def quadrature(self) -> tuple[np.ndarray, np.ndarray]:
        """Each population's own nodes, and the weights that they all share, for a smooth function's mean."""
        z = np.linspace(-6, 6, 41)
        return self.at(z), normalised(-(z**2) / 2)

    def chance_above(self, other: Self) -> np.ndarray:
        """The probability that someone of this population is above someone of the `other`."""
        if self.normal and other.normal:
            return ndtr((self.mean - other.mean) / np.hypot(self.sd, other.sd)).to_numpy()
        theta, weights = self.quadrature()
        return other.cdf(theta) @ weights

    def cumulant(self, c: float) -> np.ndarray:
        """The logarithm of the mean of ``exp(c theta)``."""
        if self.normal:
            return c * self.mean.to_numpy() + (c * self.sd.to_numpy()) ** 2 / 2
        return np.log(np.exp(c * self._far_nodes) @ normalised(-(FAR_Z**2) / 2))

    def span(self, reach: float) -> tuple[float, float]:
        """The range beyond which no population has more than a normal has past `reach` SDs."""
        ends = self.at(np.array([-reach, reach]))
        return float(ends.min()), float(ends.max())

    def narrowest(self) -> float:
        """The least distance over which any of the densities bends: for a normal, its SD."""
        if self.normal:
            return float(self.sd.min())
        # Ripples need closer nodes than their curvature says. Past three SDs a coarse grid moves nothing.
        bend = np.abs(np.diff(self._knots.slope) / np.diff(self._knots.x))[:, np.abs(shapes.Z[1:]) < 3]
        local = 0.75 * bend.max(axis=1) ** -0.5
        return float((self.sd.to_numpy() * local[self._rows]).min())

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """One random theta from each."""
        return self.at(rng.standard_normal((*self.mean.shape, 1)))[..., 0]

    @cached_property
    def _knots(self) -> shapes.Knots:
        return shapes.knots(
            np, self.parameters["shape"].transpose(..., "cosine").to_numpy().reshape(-1, shapes.TERMS)
        )

    @cached_property
    def _rows(self) -> np.ndarray:
        """Each population's row of `_knots`."""
        first = self.parameters["shape"].isel(cosine=0, drop=True).reset_coords(drop=True)
        rows = first.copy(data=np.arange(first.size).reshape(first.shape))
        if "member_of" in self.parameters.coords:
            rows = rows.isel(group=self.parameters["member_of"].variable)
        return np.array(rows.transpose(*self.dims), np.int64, order="C")

    @cached_property
    def _far_nodes(self) -> np.ndarray:
        return self.at(FAR_Z)

    def _interpolated(self, xs: np.ndarray, ys: np.ndarray, slopes: np.ndarray, at: Any) -> np.ndarray:
        from bayespsych.irt.population_loops import interpolated

        size = (*self.mean.shape, np.shape(at)[-1])
        curves = (np.array(np.broadcast_to(x, slopes.shape), order="C") for x in (xs, ys, slopes))
        lines = np.array(np.broadcast_to(at, size), float, order="C").reshape(-1, size[-1])
        return interpolated(*curves, self._rows.ravel(), lines).reshape(size)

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


def dilution(part_sd: Any, whole_sd: Any) -> Any:
    """How much of a part's shape is left in a sum whose other parts are symmetric. It is exact for skewness."""
    return (part_sd / whole_sd) ** 3


def normalised(log_density: np.ndarray) -> np.ndarray:
    """Weights that sum to one along the last axis."""
    weights = np.exp(log_density - log_density.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
