"""A computation and its gradient as a table of steps, which `replay` runs without compiling anything.

Every shape and index is known while a tape is recorded. So whatever depends on the data alone is done at once, and
slicing, joining and broadcasting only rearrange the numbers of cells.
"""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayespsych.engine.backend.addresses import inner_loop, kernel_call
from bayespsych.engine.backend.replay import WIDTH, Instruction, replay

CALLBACK = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)


@dataclass(frozen=True, eq=False)
class Cells:
    """An array that depends on the point: the number of the cell that holds each of its values."""

    at: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.at.shape


class Run(NamedTuple):
    """Consecutive cells. A run of one serves for any length."""

    start: int
    size: int


type Array = Cells | np.ndarray
type Operand = Run | np.ndarray | float


class Program(NamedTuple):
    """The `table` that `replay` takes, and whatever its addresses point to."""

    table: np.ndarray
    held: list[Any]


class Tape:
    """Records steps. Its inputs are the first cells, and `point` is a value of them at which it can be tried."""

    def __init__(self, point: np.ndarray) -> None:
        self.point, self._n_cells, self._n_constants = point, len(point), 0
        self._constants: list[np.ndarray] = [np.empty(0)]
        self._forward: list[Sequence[int]] = []
        self._backward: list[Sequence[int]] = []
        self._held: list[Any] = []
        self._done: dict[Any, Run] = {}
        self._chained: set[Run] = set()

    def numbers(self, array: Array) -> np.ndarray:
        """The cells of an array. Known values are given some."""
        if isinstance(array, Cells):
            return array.at
        run = self._run(np.ravel(array))
        return np.arange(run.start, run.start + np.size(array)).reshape(np.shape(array))

    def operand(self, array: Array, shape: tuple[int, ...]) -> Operand:
        """An array broadcast to `shape` and flattened, unless all of its values are one."""
        values = array.at if isinstance(array, Cells) else np.asarray(array, dtype=float)
        alike = values.size > 0 and (values == values.flat[0]).all()
        flat = values.ravel()[:1] if alike else np.broadcast_to(values, shape).ravel()
        return self.gathered(flat) if isinstance(array, Cells) else flat

    def shaped(self, operand: Operand, shape: tuple[int, ...]) -> Array:
        """The inverse of `operand`."""
        flat = np.arange(operand.start, sum(operand)) if isinstance(operand, Run) else np.ravel(operand)
        values = np.broadcast_to(flat[0], shape) if flat.size == 1 else flat.reshape(shape)
        return Cells(values) if isinstance(operand, Run) else values

    def gathered(self, numbers: np.ndarray) -> Run:
        """Consecutive cells with the values of these."""
        numbers = np.ascontiguousarray(numbers, np.int32).ravel()
        if (np.diff(numbers) == 1).all():
            return Run(int(numbers[0]) if numbers.size else 0, numbers.size)
        if (key := ("gathered", numbers.tobytes())) not in self._done:
            self._done[key] = self._linear(Instruction.GATHER, Instruction.SCATTER, numbers.size, numbers)
        return self._done[key]

    def sums(self, numbers: np.ndarray, counts: Any, shape: tuple[int, ...], weights: Any = 1.0) -> Cells:
        """Weighted sums of cells, of which each in turn takes its count."""
        size = int(np.prod(shape))
        starts = np.concatenate([[0], np.cumsum(np.broadcast_to(counts, size))]).astype(np.int64)
        weights = np.array(np.broadcast_to(weights, numbers.shape), float, order="C")
        out = self._linear(
            Instruction.LINEAR, Instruction.TRANSPOSED, size, numbers.astype(np.int32, "C"), starts, weights
        )
        return Cells(np.arange(out.start, sum(out)).reshape(shape))

    def apply(self, function: Callable[..., Any], *operands: Operand) -> Operand:
        """The value of a ufunc or of ``np.where``. Its derivatives are the business of `chain`."""
        if not any(isinstance(each, Run) for each in operands):
            return np.atleast_1d(function(*operands)).astype(float)
        if function is np.where and (_equals(operands[0], 1) or _equals(operands[0], 0)):
            return operands[1 if _equals(operands[0], 1) else 2]
        if function is np.power and _equals(operands[1], 2):
            function, operands = np.multiply, (operands[0], operands[0])
        for k, neutral in NEUTRAL.get(function, ()):
            if _equals(operands[k], neutral):
                return operands[1 - k]
        runs = [self._run(each) for each in operands]
        if (key := (function, *runs)) not in self._done:
            out = self._done[key] = self._fresh(max(run.size for run in runs) * all(run.size for run in runs))
            places = [n for run in [*runs, out, out][:3] for n in (run.start, run.size > 1)]
            if loop := inner_loop(function):
                kind = Instruction.TEST if loop.boolean else Instruction.UFUNC
                self._forward.append(
                    [kind, out.size, out.start, *places, len(runs), loop.function, loop.data]
                )
            else:
                self._forward.append([Instruction.SWITCH, out.size, out.start, *places])
        return self._done[key]

    def is_new(self, out: Operand, operands: Sequence[Operand]) -> bool:
        """Whether a result still needs its derivatives. It says so once."""
        if not isinstance(out, Run) or out in self._chained:
            return False
        self._chained.add(out)
        return not any(isinstance(each, Run) and each == out for each in operands)

    def chain(self, out: Run, operand: Run, partial: Operand) -> None:
        """Note the derivative of a result in one of its operands."""
        if _equals(partial, 0):
            return
        slope, size = self._run(partial), max(out.size, operand.size) * bool(out.size and operand.size)
        places = [n for run in (operand, slope) for n in (run.start, run.size > 1)]
        self._backward.append([Instruction.CHAIN, size, out.start, out.size > 1, *places])

    def kernel(self, kernel: Any, parameters: Sequence[Array], data: Sequence[np.ndarray]) -> Cells:
        """The value of a kernel; see `bayespsych.engine.backend.op.kernel_op`."""
        runs = [self.gathered(self.numbers(each)) for each in parameters]
        out = self._fresh(1 + sum(run.size for run in runs))
        kinds = [("float64", len(each.shape)) for each in parameters] + [(x.dtype.name, x.ndim) for x in data]
        caller, address = kernel_call(kernel, kinds)
        table = [address, out.start]
        table += [n for run, each in zip(runs, parameters, strict=True) for n in (run.start, 0, *each.shape)]
        table += [n for array in data for n in (0, self._address(array), *array.shape)]
        self._forward.append([Instruction.CALL, 0, 0, caller, self._address(np.array(table, np.int64))])
        place = out.start + 1
        for run in runs:
            self.chain(Run(out.start, 1), run, Run(place, run.size))
            place += run.size
        return Cells(np.array(out.start))

    def python(
        self, function: Callable[..., Sequence[Any]], pullback: Callable[..., Sequence[Any]], *inputs: Cells
    ) -> list[Cells]:
        """The results of a Python `function`. From the inputs and the results' derivatives, `pullback` gives theirs."""
        tried = function(*(self.values(each, self.point[None])[0] for each in inputs))
        outputs = [Cells(self.numbers(self.shaped(self._fresh(np.size(x)), np.shape(x)))) for x in tried]
        given, made = [_Memory(each.at) for each in inputs], [_Memory(each.at) for each in outputs]

        def forwards(cells: int, *_: int) -> None:
            try:
                results = function(*(each.read(cells) for each in given))
            except Exception:
                # The sampler rejects such a point, as it does any with no density.
                results = [np.nan] * len(made)
            for each, result in zip(made, results, strict=True):
                each.view(cells)[each.places] = result

        def backwards(cells: int, slopes: int, *_: int) -> None:
            try:
                results = pullback(
                    *(each.read(cells) for each in given), *(each.read(slopes) for each in made)
                )
            except Exception:
                results = [np.nan] * len(given)
            for each, result in zip(given, results, strict=True):
                np.add.at(each.view(slopes), each.places, result)

        for steps, callback in ((self._forward, CALLBACK(forwards)), (self._backward, CALLBACK(backwards))):
            self._held.append(callback)
            steps.append([Instruction.CALL, 0, 0, ctypes.cast(callback, ctypes.c_void_p).value or 0])
        return outputs

    def plan(self, result: Array, *, gradient: bool) -> Program:
        """The steps so far. Its table ends with room for a centre, a float32 basis, and whether that is triangular."""
        run = self.gathered(self.numbers(result))
        forward, backward = (
            np.array([[*row, *[0] * (WIDTH - len(row))] for row in rows], np.int64)
            for rows in (self._forward, self._backward[::-1] if gradient else [])
        )
        constants = np.concatenate(self._constants[::-1])
        table = [forward.ctypes.data, len(forward), backward.ctypes.data * gradient, len(backward)]
        table += [constants.ctypes.data, len(constants), self._n_cells, len(self.point), *run, 0, 0, 0]
        return Program(np.array(table, np.int64), [forward, backward, constants, *self._held])

    def values(self, result: Array, points: np.ndarray) -> np.ndarray:
        """An array's value at each row of `points`."""
        plan, points = self.plan(result, gradient=False), np.ascontiguousarray(points, float)
        found, function, table = (
            np.empty((len(points), *result.shape)),
            replay().ctypes,
            plan.table.ctypes.data,
        )
        source, target = points.ctypes.data, found.ctypes.data
        for k in range(len(points)):
            if function(
                points.shape[1], source + k * points.strides[0], target + k * found.strides[0], 0, table
            ):
                raise MemoryError
        return found

    def _fresh(self, size: int) -> Run:
        # NumPy leaves its vector loops if a result touches an operand.
        self._n_cells += size + 1
        return Run(self._n_cells - size, size)

    def _run(self, operand: Operand) -> Run:
        if isinstance(operand, Run):
            return operand
        values = np.ravel(operand).astype(float)
        if (key := ("known", values.tobytes())) not in self._done:
            self._constants.append(values)
            self._n_constants += len(values)
            self._done[key] = Run(-self._n_constants, len(values))
        return self._done[key]

    def _address(self, array: np.ndarray) -> int:
        self._held.append(array)
        return array.ctypes.data

    def _linear(self, forwards: Instruction, backwards: Instruction, size: int, *arrays: np.ndarray) -> Run:
        out = self._fresh(size)
        row = [size, out.start, *map(self._address, arrays)]
        self._forward.append([forwards, *row])
        self._backward.append([backwards, *row])
        self._chained.add(out)
        return out


# The operand, and its value, with which a function gives back the other.
NEUTRAL: dict[Any, tuple[tuple[int, int], ...]] = {
    np.add: ((0, 0), (1, 0)),
    np.subtract: ((1, 0),),
    np.multiply: ((0, 1), (1, 1)),
    np.true_divide: ((1, 1),),
    np.power: ((1, 1),),
}


def _equals(operand: Operand, number: float) -> bool:
    return not isinstance(operand, Run) and np.size(operand) == 1 and bool(np.ravel(operand)[0] == number)


class _Memory:
    """Some cells, as their `places` in a `view` of the memory that spans them."""

    def __init__(self, at: np.ndarray) -> None:
        self._low = int(at.min(initial=0))
        self.places, self._kind = at - self._low, ctypes.c_double * (int(at.max(initial=0)) - self._low + 1)

    def view(self, origin: int) -> np.ndarray:
        return np.frombuffer(self._kind.from_address(origin + 8 * self._low))

    def read(self, origin: int) -> np.ndarray:
        return np.asarray(self.view(origin)[self.places])
