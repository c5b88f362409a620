"""The likelihood of ratings, with people and halo integrated out."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import xarray as xr
from pytensor.tensor import TensorVariable
from scipy.special import log_softmax, logsumexp

from bayespsych.engine.backend.lanes import WIDTH
from bayespsych.engine.backend.op import kernel_op
from bayespsych.engine.observed import Arrays, Tensors
from bayespsych.errors import DataError
from bayespsych.irt.encoding import padded_points
from bayespsych.irt.model.grid import MOST_NODES, REACH
from bayespsych.irt.model.kernels.patterns import Patterns
from bayespsych.irt.model.refining import Refined, finer
from bayespsych.irt.population import Population
from bayespsych.irt.shape import Knots, knots
from bayespsych.raters.model.kernel import shifted_curves
from bayespsych.raters.sheets import Scoresheets, halo_taps

# The nodes of theta, and the longer lattice of the sheets' curves.
type Lattices = tuple[np.ndarray, np.ndarray]


class ManyFacets(Refined):
    """Its parameters are the `FacetValues`, and each group's ``mean``, ``sd`` and any ``shape``.

    A column of the `values` is a criterion's first rating, or its second, and so on; `columns` names them.
    """

    discrete = True

    def __init__(self, sheets: Scoresheets, group: np.ndarray, rough: Arrays) -> None:
        self._sheets, self._group = sheets, group
        self.lay(rough)
        found = _patterns(sheets, group)
        count = found.count(np.ones(len(group)))
        self._data = [sheets.rows, found.parent, found.answer, found.leaves, found.uses(count), found.offsets]
        self._data += [found.rows, count, found.key, np.arange(group.max() + 1, dtype=np.int32)]

        items, self._points = sheets.layout.items, padded_points(sheets.layout, np.nan)[sheets.criterion]
        turn = pd.Series(sheets.person).groupby([sheets.person, sheets.criterion]).cumcount().to_numpy()
        self.columns = [f"{item} ({k + 1})" for k in range(turn.max() + 1) for item in items]
        self._cells = sheets.person, turn * len(items) + sheets.criterion
        self.values = self._spread(sheets.code)

    def total(self, parameters: Tensors) -> TensorVariable:
        theta, lattice = self._lattices
        found = kernel_op(shifted_curves, self._inputs(pt, parameters, lattice), [theta, *self._data])
        return found + self._sheets.parameters(parameters)["intercept"] @ self._sheets.passed.sum(axis=0)

    def pointwise(self, parameters: Arrays) -> np.ndarray:
        sheets, theta = self._sheets, self._laid(parameters, 1.2)[0]
        prior = log_softmax(_groups(parameters).log_density(theta), axis=1)[self._group]
        logs = sheets.given @ sheets.table(parameters, theta[0], theta[-1])(theta) + prior
        return logsumexp(logs, axis=1) + sheets.passed @ sheets.parameters(parameters)["intercept"]

    def simulate(self, parameters: Arrays, rng: np.random.Generator) -> np.ndarray:
        theta = _groups(parameters).members(self._group).draw(rng)
        return self._spread(self._sheets.simulate(parameters, theta, rng))

    def of(self, values: np.ndarray) -> Self:
        old, matches = self._sheets, values[self._cells][:, None] == self._points
        if not (matches.any(axis=1).all() and np.count_nonzero(~np.isnan(values)) == len(matches)):
            raise DataError(
                "Other ratings must be scores of the rubric, with NaN just where these have none."
            )
        sheets = Scoresheets(old.layout, old.person, old.criterion, old.level, matches.argmax(axis=1))
        return type(self)(sheets, self._group, self._rough)

    def lay(self, parameters: Arrays) -> None:
        self._rough, self._lattices = parameters, self._laid(parameters, self.fineness)

    def errors(self, draws: Sequence[Arrays]) -> list[float]:
        theta, lattice = self._lattices
        better = finer(theta), finer(theta, 2 * (len(lattice) - len(theta)))

        def value(draw: Arrays, nodes: np.ndarray, lattice: np.ndarray) -> float:
            inputs = (np.array(x, float, order="C") for x in self._inputs(np, draw, lattice))
            return shifted_curves(*inputs, nodes, *self._data)[0]

        return [value(draw, *better) - value(draw, theta, lattice) for draw in draws]

    def advice(self, parameters: Arrays) -> str:
        return "Raters or criteria may repeat each other's scores: leave out the copies."

    def _laid(self, values: Arrays, fineness: float) -> Lattices:
        groups = _groups(values)
        low, high = groups.span(REACH + np.log2(fineness))
        size = min(fineness * (high - low) / self._sheets.spacing(values, groups.narrowest()), MOST_NODES)
        theta, spacing = np.linspace(low, high, WIDTH * int(np.ceil(size / WIDTH)), retstep=True)
        # Room for severities well beyond these.
        beyond = self._sheets.margin(values) + 1.5 * np.abs(self._sheets.shifts(values)).max()
        margin = min(int(beyond / spacing), MOST_NODES // 2) + 5
        return theta, low + spacing * np.arange(-margin, len(theta) + margin)

    def _inputs(self, xp: Any, values: Any, lattice: np.ndarray) -> list[Any]:
        none = [np.empty((self._group.max() + 1, 0))] * len(Knots._fields)
        shape = knots(xp, values["shape"]) if "shape" in values else none
        taps = halo_taps(xp, values["halo_sd"], lattice) if "halo_sd" in values else np.empty(0)
        curves, shifts = self._sheets.curves(xp, values, lattice), self._sheets.shifts(values)
        return [curves, taps, shifts, values["mean"], values["sd"], *shape]

    def _spread(self, codes: np.ndarray) -> np.ndarray:
        values = np.full((len(self._group), len(self.columns)), np.nan, np.float32)
        values[self._cells] = self._points[np.arange(len(codes)), codes]
        return values


def _groups(values: Arrays) -> Population:
    shape = xr.DataArray(values["shape"], dims=("group", "cosine")) if "shape" in values else None
    return Population.of(
        xr.DataArray(values["mean"], dims="group"), xr.DataArray(values["sd"], dims="group"), shape
    )


def _patterns(sheets: Scoresheets, group: np.ndarray) -> Patterns:
    """People of one group with the same rows are counted once. Each row is a leaf of its own."""
    lengths, count = np.diff(sheets.given.indptr), len(sheets.rows)
    padded = np.full((len(group), lengths.max()), -1)
    padded[np.arange(lengths.max()) < lengths[:, None]] = sheets.given.sorted_indices().indices
    found, pattern = np.unique(np.column_stack([group, padded]), axis=0, return_inverse=True)
    rows, nodes = found[:, 1:], np.arange(count + 1, dtype=np.int32)
    offsets = np.append(0, np.count_nonzero(rows >= 0, axis=1).cumsum())
    entries, key = rows[rows >= 0].astype(np.uint32), found[:, 0].astype(np.int32)
    return Patterns(0 * nodes, (nodes - 1).clip(0), nodes[1:], offsets, entries, key, pattern)
