"""Between a model's named variables and the flat points that the sampler moves."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pytensor.compile.mode import Mode
from pytensor.graph import Variable

from bayespsych.engine.backend.recording import Recorder
from bayespsych.engine.backend.tape import Cells

# For a graph that runs seldom, NumPy is quicker than any compiler.
PLAIN = Mode(linker="py", optimizer=None)


def constant(value: Any) -> pt.TensorVariable:
    """Numbers for a model's graph, in double precision. PyTensor would narrow a plain one."""
    return pt.constant(np.array(value, dtype=float, order="C"))


def starting_point(model: pm.Model, start: Mapping[str, Any]) -> list[np.ndarray]:
    """Each free variable's unconstrained start: the model's own, that in `start`, or its prior's centre."""
    strategies = {
        rv: start.get(rv.name) if chosen is None else None if isinstance(chosen, str) else chosen
        for rv, chosen in model.rvs_to_initial_values.items()
    }
    points = _transformed(model, strategies)
    outside = [rv for rv, point in zip(model.free_RVs, points, strict=True) if not np.isfinite(point).all()]
    # A user's prior may leave out the factory's starting value.
    return _transformed(model, strategies | dict.fromkeys(outside)) if outside else points


def _transformed(model: pm.Model, strategies: Mapping[Variable, Any]) -> list[np.ndarray]:
    points = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies=strategies,
        return_transformed=True,
    )
    return [np.array(point) for point in Recorder([], [], gradient=False).record(points)]


def evaluate_at(
    values: Sequence[Variable], start: Sequence[np.ndarray], outputs: Sequence[Variable], points: np.ndarray
) -> list[np.ndarray]:
    """Evaluate `outputs` at `points`, whose last axis holds the flattened `values`, of which `start` is one."""
    recorder = Recorder(values, start, gradient=False)
    results = recorder.record(outputs)
    joined = Cells(np.concatenate([recorder.tape.numbers(each).ravel() for each in results]))
    found = recorder.tape.values(joined, points.reshape(-1, points.shape[-1]))
    parts = np.split(found, np.cumsum([int(np.prod(each.shape)) for each in results])[:-1], axis=1)
    return [
        part.astype(output.dtype).reshape(points.shape[:-1] + each.shape)
        for part, each, output in zip(parts, results, outputs, strict=True)
    ]
