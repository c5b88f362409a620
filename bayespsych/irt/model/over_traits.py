"""The likelihoods of item responses with several traits integrated out."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.data.patterns import distinct
from bayespsych.engine import stand_in
from bayespsych.engine.backend.op import kernel_op
from bayespsych.engine.observed import Arrays, Sketch, Tensors
from bayespsych.irt.model.grid import REACH
from bayespsych.irt.model.kernels.clusters import clusters
from bayespsych.irt.model.marginal import FEWEST_STANDING_IN, WORTH_A_STAND_IN
from bayespsych.irt.model.packing import ByBlocks, People
from bayespsych.irt.model.refining import FINER, Refined, steepest_item, typical
from bayespsych.irt.model.sketch import representatives
from bayespsych.irt.model.values import Values
from bayespsych.irt.nodes import fullest_forms, normal_taps
from bayespsych.irt.traits.correlated import POOL, Correlated
from bayespsych.irt.traits.nested import Nested
from bayespsych.irt.traits.propagation import propagate
from bayespsych.irt.traits.structure import Normals, Structure, TraitAnswers, covariances
from bayespsych.progress import counted

# Each person's points in the exact integral over correlated traits, at first.
POINTS = 256
# About the most patterns that the last answers in a cluster may have.
MOST_TAILS = 40
# The correction levels off this far out. A line without end would outgrow any prior, and draw a slope after it.
CORRECTED_SDS = 10


class OverTraits[S: Structure](Refined):
    """Its parameters are the items', the structure's, and the population's ``coefficients`` and ``sd``."""

    discrete = True
    kernel: Any

    def __init__(self, structure: S, people: People, coding: Values) -> None:
        self.structure, self.people, self._coding = structure, people, coding
        self.values, self._answers = coding.of(people.codes), structure.answers(people.codes)
        # People with one prior and the same answers are counted once, and each cell's come together.
        keys, self._alike, _ = distinct(np.column_stack([people.cell.astype(np.int32), self._answers.taken]))
        self._cell, self._taken, self._count = keys[:, 0].copy(), keys[:, 1:].copy(), np.empty(len(keys))
        self._pack()
        self.weigh(people.weights)

    def _pack(self) -> None:
        """Make whatever else the kernel reads."""

    @abstractmethod
    def inputs(self, xp: Any, parameters: Any) -> list[Any]:
        """What the kernel is a function of, whoever the people are."""

    @abstractmethod
    def arguments(self, inputs: Sequence[Any]) -> tuple[list[Any], list[np.ndarray]]:
        """The kernel's parameters and its data."""

    def _means(self, coefficients: Any) -> Any:
        return coefficients

    def prior(self, parameters: Arrays) -> Normals:
        mean, sd = self._means(parameters["coefficients"]), parameters["sd"][self.people.group]
        return Normals.of(mean, sd, parameters, self.people.cell)

    def lay(self, parameters: Arrays) -> None:
        reach, forms = REACH + np.log2(self.fineness), fullest_forms(self.people.codes)
        self.structure = self.structure.laid(parameters, self.prior(parameters), reach, forms, self.fineness)

    def total(self, parameters: Tensors) -> TensorVariable:
        return kernel_op(self.kernel, *self.arguments(self.inputs(pt, parameters)))

    def evaluate(self, parameters: Arrays) -> tuple[float, list[np.ndarray]]:
        """The kernel's value, and its gradient in each of the inputs."""
        arrays, data = self.arguments(inputs := self.inputs(np, parameters))
        value, *gradients = self.kernel(*(np.require(x, float, ["C", "W"]) for x in arrays), *data)
        return value, gradients[: len(inputs)]

    def pointwise(self, parameters: Arrays) -> np.ndarray:
        return self._by_person(self.structure.log_likelihood, parameters)

    def simulate(self, parameters: Arrays, rng: np.random.Generator) -> np.ndarray:
        drawn = self.structure.simulate(
            parameters, self.structure.newcomers(self.prior(parameters), rng), rng
        )
        return self._coding.of(np.where(self.people.codes >= 0, drawn, -1))

    def of(self, values: np.ndarray) -> Self:
        people = replace(self.people, codes=self._coding.codes(values, self.people.codes))
        return type(self)(self.structure, people, self._coding)

    def weigh(self, weights: np.ndarray) -> None:
        self.people = replace(self.people, weights=weights)
        self._count[:] = np.bincount(self._alike, weights, len(self._count))

    def advice(self, parameters: Arrays) -> str:
        return steepest_item(self.structure.layout.items, parameters["a"])

    def sketch_sizes(self) -> list[int]:
        sizes = FEWEST_STANDING_IN * 2 ** np.arange(12)
        return sizes[WORTH_A_STAND_IN * sizes <= len(self._count)].tolist()

    def sketch(self, size: int, parameters: Tensors, at: Arrays) -> Sketch:
        few = type(self)(self.structure, representatives(self.people, size), self._coding)
        (level, wanted), (own_level, own) = self.evaluate(at), few.evaluate(at)
        inputs, value = self.inputs(pt, parameters), level - own_level
        for x, held, one, other in zip(inputs, self.inputs(np, at), wanted, own, strict=True):
            value += pt.as_tensor(x).ravel() @ (lacking := (one - other).ravel()) - held.ravel() @ lacking
        value += kernel_op(self.kernel, *few.arguments(inputs))
        return Sketch(value, pt.concatenate([x.ravel() for x in parameters.values()]))

    def _by_person(self, integral: Callable[..., np.ndarray], parameters: Arrays) -> np.ndarray:
        prior, codes = self.prior(parameters), self.people.codes
        chunks = self.structure.chunks(len(codes))
        answers = [self.structure.answers(codes[who]) for who in chunks] if chunks[1:] else [self._answers]
        return np.concatenate(
            [integral(parameters, own, prior.among(who)) for own, who in zip(answers, chunks, strict=True)]
        )


class OverClusters(OverTraits[Nested]):
    kernel = staticmethod(clusters)

    def _pack(self) -> None:
        # To `block_tables`, each pattern within a set is one answer, and a block of its own.
        patterns, given = len(self._answers.owner) - 1, self._taken < len(self._answers.owner) - 1
        self._uses, self._rows = np.empty(patterns), self._taken[given].astype(np.uint32)
        self._offsets, place = (
            np.append(0, given.sum(axis=1).cumsum()),
            np.arange(patterns + 1, dtype=np.int32),
        )
        self._tree = [0 * place, (place - 1).clip(0), place[1:].copy()]
        self._halves = _halves(self._answers, self.structure.layout.n_categories.max())

    def weigh(self, weights: np.ndarray) -> None:
        super().weigh(weights)
        self._uses[:] = np.bincount(self._rows, np.repeat(self._count, np.diff(self._offsets)))

    def _means(self, coefficients: Any) -> Any:
        return self.people.design.means(coefficients)

    def inputs(self, xp: Any, parameters: Any) -> list[Any]:
        structure, theta = self.structure, self.structure.theta
        if "testlet_sd" in parameters:
            # A testlet's items share one sum of the two traits, so one row of nodes serves.
            taps = normal_taps(xp, parameters["testlet_sd"] / (theta[1] - theta[0]), len(theta) // 2)
            windows = len(theta) + 1
        else:
            weights, windows = np.exp(-(structure.z**2) / 2), len(structure.z)
            taps, theta = np.tile(weights / weights.sum(), (structure.count, 1)), structure.grid(parameters)
        # Items in no cluster take the middle window.
        taps = xp.concatenate([taps, np.eye(windows)[[windows // 2]]])
        return [structure.table(xp, parameters, theta), taps, parameters["coefficients"], parameters["sd"]]

    def arguments(self, inputs: Sequence[Any]) -> tuple[list[Any], list[np.ndarray]]:
        table, taps, coefficients, sd = inputs
        no_shape = [np.empty((self.people.group[-1] + 1, 0))] * 3
        spacings = np.full(2, ByBlocks.row_step * self.structure.narrowest / self.fineness)
        sets = [*self._halves, self._answers.owner[:-1].clip(max=self.structure.count)]
        people = [
            self._uses,
            self._offsets,
            self._rows,
            self._count,
            self._cell,
            self.people.group.astype(np.int32),
        ]
        data = [self.structure.theta, spacings, *sets, *self._tree, *people]
        return [table, taps, self._means(coefficients), sd, *no_shape], data

    def evaluate(self, parameters: Arrays) -> tuple[float, list[np.ndarray]]:
        value, gradients = super().evaluate(parameters)
        gradients[2] = self.people.design.pullback(gradients[2], len(parameters["coefficients"]))
        return value, gradients

    def errors(self, draws: Sequence[Arrays]) -> list[float]:
        finer = copy(self)
        finer.fineness *= 1.8
        finer.lay(typical(draws))
        return [finer.evaluate(draw)[0] - self.evaluate(draw)[0] for draw in draws]


class OverCorrelated(OverTraits[Correlated]):
    """Expectation propagation, and if need be a linear term that restores the exact integral's gradient.

    Its error is a smooth function of the parameters, and nearly all linear over the posterior. What is left does
    not grow with the number of people.
    """

    kernel = staticmethod(propagate)

    def _pack(self) -> None:
        self._slopes: Arrays = {}
        self._at: Arrays = {}
        self._reach: Arrays = {}
        self._points = POINTS

    def inputs(self, xp: Any, parameters: Any) -> list[Any]:
        table = self.structure.table(xp, parameters, self.structure.theta)
        return [table, parameters["coefficients"], covariances(parameters["sd"], parameters["correlation"])]

    def arguments(self, inputs: Sequence[Any]) -> tuple[list[Any], list[np.ndarray]]:
        nodes, none = (
            [self.structure.theta, np.array([self.structure.sweeps])],
            np.empty((0, 0, 0), np.float32),
        )
        people = [self._taken, self._count, self._cell.astype(np.int64)]
        return list(inputs), [*nodes, *self._answers.entries, *people, np.empty((0, 0)), none]

    def total(self, parameters: Tensors) -> TensorVariable:
        return super().total(parameters) + self._correction(parameters)

    def sketch(self, size: int, parameters: Tensors, at: Arrays) -> Sketch:
        value, coordinates = super().sketch(size, parameters, at)
        return Sketch(value + self._correction(parameters), coordinates)

    def advice(self, parameters: Arrays) -> str:
        return "The traits may have too few items each: join some, or fit with marginal=False."

    def improve(self, draws: Sequence[Arrays]) -> None:
        if self._slopes:
            self.fineness, self._points = FINER * self.fineness, 4 * self._points
        # What the correction leaves is a stand-in's kind of error.
        self.tolerance = stand_in.TOLERANCE
        self.forget()
        at = self._at = typical(draws)
        self.lay(at)
        level, self._slopes = self._lacking(at, True), {name: np.zeros(x.shape) for name, x in at.items()}
        steps = {name: np.std([draw[name] for draw in draws], axis=0) / 2 for name in at}
        self._reach = {name: 2 * CORRECTED_SDS * step for name, step in steps.items()}
        places = [(name, tuple(place)) for name, step in steps.items() for place in np.argwhere(step > 1e-9)]
        for name, place in counted(places, "Correcting the integral"):
            moved = {**at, name: at[name].copy()}
            for step in steps[name][place] / 4 ** np.arange(8):
                moved[name][place] = at[name][place] + step
                if self.structure.admits(moved):
                    self._slopes[name][place] = (self._lacking(moved, True) - level) / step
                    break

    def _correction(self, parameters: Any) -> Any:
        return sum(
            ((parameters[name] - self._at[name]).clip(-self._reach[name], self._reach[name]) * x).sum()
            for name, x in self._slopes.items()
        )

    def errors(self, draws: Sequence[Arrays]) -> list[float]:
        return [self._lacking(draw, False) - self._correction(draw) for draw in draws]

    def _lacking(self, parameters: Arrays, fitting: bool) -> float:
        """The exact log-likelihood less the kernel's. A correction is checked on other points than made it."""
        first = fitting * (POOL // self._points // 2)
        exact = self._by_person(partial(self.structure.exact, size=self._points, first=first), parameters)
        return float(self.people.weights @ exact - self.evaluate(parameters)[0])


def _halves(answers: TraitAnswers, categories: int) -> list[np.ndarray]:
    """The distinct halves of some patterns, as starts and rows, and each pattern's head and tail among them."""
    starts, rows = answers.entries
    # The last pattern, of no answers, is nobody's in the kernel.
    lengths = np.diff(starts[:-1])[:, None]
    place, padded = np.arange(lengths.max()), np.full((len(lengths), lengths.max()), -1)
    padded[place < lengths] = rows
    in_tail = place >= lengths - np.minimum(lengths // 2, int(np.emath.logn(categories, MOST_TAILS)))
    (tails, tail, _), (heads, head, _) = (distinct(np.where(x, padded, -1)) for x in (in_tail, ~in_tail))
    halves = np.vstack([tails, heads])
    return [np.append(0, (halves >= 0).sum(axis=1).cumsum()), halves[halves >= 0], len(tails) + head, tail]
