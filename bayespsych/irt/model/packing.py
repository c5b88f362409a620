"""People's answers as one of the two kernels takes them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from pytensor.tensor import TensorVariable

from bayespsych.engine.backend.lanes import WIDTH
from bayespsych.engine.backend.op import kernel_op
from bayespsych.irt.families import FAMILIES
from bayespsych.irt.layout import Layout
from bayespsych.irt.model.kernels.block_tables import block_tables
from bayespsych.irt.model.kernels.patterns import Patterns, as_records, pack
from bayespsych.irt.model.kernels.sufficient import sufficient_statistic
from bayespsych.irt.model.population import CellDesign
from bayespsych.irt.shape import Knots, knots

# A form's table costs about as much as this many people do under block tables.
PEOPLE_PER_FORM = 300
FORMS_ALWAYS_WORTH_IT = 8

type Nodes = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class People:
    """Category numbers ``(person, item)``, -1 for missing, with people's weights and cells, and cells' groups."""

    codes: np.ndarray
    weights: np.ndarray
    cell: np.ndarray
    group: np.ndarray
    design: CellDesign

    def among(self, who: np.ndarray, weights: np.ndarray) -> Self:
        """Some of them, with other weights. Every group must have someone."""
        cells, cell = np.unique(self.cell[who], return_inverse=True)
        design = CellDesign(self.design.columns[cells], self.design.weights[cells])
        return type(self)(self.codes[who], weights, cell, self.group[cells], design)

    @cached_property
    def mean_scores(self) -> np.ndarray:
        return np.maximum(self.codes, 0).sum(axis=1) / np.count_nonzero(self.codes >= 0, axis=1).clip(1)

    @cached_property
    def forms(self) -> tuple[np.ndarray, np.ndarray]:
        """One person of each group and set of items seen, and each person's number among those."""
        group = self.group[self.cell].astype(">u4")[:, None].view(np.uint8)
        labels = np.column_stack([group, np.packbits(self.codes >= 0, axis=1)])
        return np.unique(as_records(labels), return_index=True, return_inverse=True)[1:]


class PackedPeople(ABC):
    """Some people's log-likelihood, as a function of the `inputs` and of the nodes with their spacings."""

    kernel: Any
    # Nodes come in this multiple, and the population's rows lie this many SDs apart.
    multiple: int
    row_step: float
    patterns: Patterns
    _data: list[np.ndarray]

    def __init__(self, layout: Layout, people: People, equal_slopes: bool) -> None:
        """With `equal_slopes` every ``a`` is the same, so that only sum scores matter."""
        self.layout, self.people, self.equal_slopes = layout, people, equal_slopes
        self._pack()
        self.weigh(people.weights)

    @abstractmethod
    def _pack(self) -> None: ...

    @abstractmethod
    def weigh(self, weights: np.ndarray) -> None:
        """Change the people's weights, also in any density that has been made of them."""

    @abstractmethod
    def _items(self, xp: Any, parameters: Mapping[str, Any], theta: np.ndarray) -> list[Any]: ...

    def inputs(self, xp: Any, parameters: Mapping[str, Any], theta: np.ndarray) -> list[Any]:
        """The items as the kernel takes them, then the means' coefficients, the SDs and the three kinds of knots."""
        none = [np.empty((self.people.group[-1] + 1, 0))] * len(Knots._fields)
        shape = knots(xp, parameters["shape"]) if "shape" in parameters else none
        return [*self._items(xp, parameters, theta), parameters["coefficients"], parameters["sd"], *shape]

    def value(self, inputs: Sequence[Any], nodes: Nodes) -> TensorVariable:
        return kernel_op(self.kernel, self._by_cell(inputs), [*nodes, *self._data])

    def evaluate(self, inputs: Sequence[np.ndarray], nodes: Nodes) -> tuple[float, list[np.ndarray]]:
        """The value, and its gradient in each of the inputs."""
        arrays = (np.require(x, float, ["C", "W"]) for x in self._by_cell(inputs))
        value, *gradients = self.kernel(*arrays, *nodes, *self._data)
        gradients[-5] = self.people.design.pullback(gradients[-5], len(inputs[-5]))
        return value, gradients

    def _by_cell(self, inputs: Sequence[Any]) -> list[Any]:
        return [*inputs[:-5], self.people.design.means(inputs[-5]), *inputs[-4:]]


def packed(layout: Layout, people: People, equal_slopes: bool) -> PackedPeople:
    """The people, for the quicker kernel."""
    sufficient = all(FAMILIES[name].sufficient for name in layout.families)
    if sufficient and len(people.forms[0]) <= FORMS_ALWAYS_WORTH_IT + len(people.codes) / PEOPLE_PER_FORM:
        return BySumScore(layout, people, equal_slopes)
    return ByBlocks(layout, people, equal_slopes)


class ByBlocks(PackedPeople):
    kernel, multiple, row_step = staticmethod(block_tables), WIDTH, 0.15

    def _pack(self) -> None:
        codes, first_answer, n_answers = self.people.codes, np.empty(len(self.layout.items), int), 0
        for block in self.layout.blocks():
            categories = block.steps.shape[1] + 1
            first_answer[block.items] = n_answers + categories * np.arange(len(block.items))
            n_answers += categories * len(block.items)
        # Larger blocks mean fewer look-ups a person, but longer tables to build and to keep in cache.
        # In a sparse bank a person seldom has two answers in one block, so larger blocks save nothing.
        answered = np.count_nonzero(codes >= 0)
        most_leaves = min(
            np.clip(answered / codes.shape[1] / 78, 16, 100), 2500 * (answered / codes.size) ** 2
        )
        self.patterns = found = pack(codes, first_answer, self.people.cell, int(most_leaves))
        self._uses, self._count = np.empty(len(found.leaves)), np.empty(len(found.key))
        self._data = [found.parent, found.answer, found.leaves, self._uses, found.offsets, found.rows]
        self._data += [self._count, found.key, self.people.group.astype(np.int32)]

    def weigh(self, weights: np.ndarray) -> None:
        self._count[:] = self.patterns.count(weights)
        self._uses[:] = self.patterns.uses(self._count)

    def _items(self, xp: Any, parameters: Mapping[str, Any], theta: np.ndarray) -> list[Any]:
        tables = (block.log_probs(xp, theta, parameters) for block in self.layout.blocks())
        return [xp.concatenate([table.reshape((-1, len(theta))) for table in tables])]


class BySumScore(PackedPeople):
    # It blends rows in logarithms, which vary far less than weights do.
    kernel, multiple, row_step = staticmethod(sufficient_statistic), 4, 0.4

    def _pack(self) -> None:
        layout, people, codes = self.layout, self.people, self.people.codes
        (first_of_form, form), n_cells = people.forms, len(people.group)
        strata, stratum = np.unique(form * n_cells + people.cell, return_inverse=True)
        if self.equal_slopes:
            # One person's answers stand for all who have their sum score. `passed` holds the rest.
            total = np.maximum(codes, 0).sum(axis=1)
            _, example, alike = np.unique(
                stratum * (total.max() + 1) + total, return_index=True, return_inverse=True
            )
            codes = codes[example[alike]]
        first_answer = layout.first_step[:-1] + np.arange(len(layout.items))
        self.patterns = found = pack(codes, first_answer, stratum, int(np.clip(len(codes) / 16, 64, 2048)))
        item = np.repeat(np.arange(len(layout.items)), layout.n_categories)[found.answer]
        pattern_form, cell = np.divmod(strata[found.key], n_cells)
        # A form of no items has no patterns.
        forms, starts = np.unique(pattern_form, return_index=True)
        examples = first_of_form[forms]
        self._passed, self._count = np.empty(len(layout.step_item)), np.empty(len(found.key))
        data = [
            (layout.first_step, np.int64),
            (self._passed, float),
            (found.parent, np.uint32),
            (item, np.uint32),
            (found.answer - first_answer[item], float),
            (found.offsets, np.int64),
            (found.leaves[found.rows], np.uint32),
            (self._count, float),
            (cell, np.uint32),
            (np.append(starts, len(cell)), np.int64),
            (codes[examples] >= 0, np.uint8),
            (people.group[people.cell[examples]], np.int64),
            (people.group, np.int64),
        ]
        self._data = [np.ascontiguousarray(array, dtype) for array, dtype in data]
        self._columns = np.ascontiguousarray(people.codes.T)

    def weigh(self, weights: np.ndarray) -> None:
        self._count[:] = self.patterns.count(weights)
        steps = zip(self.layout.step_item, self.layout.step_number, strict=True)
        self._passed[:] = [weights @ (self._columns[item] >= number) for item, number in steps]

    def _items(self, xp: Any, parameters: Mapping[str, Any], theta: np.ndarray) -> list[Any]:
        return [parameters["a"], parameters["intercept"]]
