"""Between a model's named variables and the flat points that the sampler moves."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pytensor.compile.mode import Mode
from pytensor.graph import Variable, clone_replace, rewrite_graph, vectorize_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.tensor.rewriting.basic import local_second_to_alloc, local_useless_elemwise

from bayespsych.engine.backend.graph_key import fingerprint

# These graphs run once for a fit, on whole arrays, so NumPy is quicker than any compiler.
PLAIN = Mode(linker="py", optimizer=None)
COPIES_AND_FILLS = in2out(local_useless_elemwise, local_second_to_alloc)
CELLS_AT_ONCE = 2_000_000

_batched: dict[str, Callable[..., Any]] = {}


def constant(value: Any, dtype: Any = float) -> pt.TensorVariable:
    """Data for a model's graph. Neither its values nor its shape enter the compiled code."""
    return pytensor.shared(np.array(value, dtype=dtype, order="C"))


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
    with np.errstate(all="ignore"):
        return [np.array(point) for point in pytensor.function([], points, mode=PLAIN)()]


def evaluate_at(
    values: Sequence[Variable],
    outputs: Sequence[Variable],
    points: np.ndarray,
    shapes: Sequence[tuple[int, ...]],
) -> list[np.ndarray]:
    """Evaluate `outputs` at each row of `points`, which holds the flattened `values`."""
    key, data = fingerprint(values, outputs)
    if key not in _batched:
        batches = [pt.tensor(shape=(None, *value.type.shape), dtype=value.dtype) for value in values]
        inputs = [array.type() for array in data]
        graph = clone_replace(list(outputs), dict(zip(data, inputs, strict=True)))
        graph = rewrite_graph(graph, include=["local_remove_check_parameter"], clone=False)
        graph = vectorize_graph(graph, dict(zip(values, batches, strict=True)))
        # NumPy has no ufunc for a copy or a fill, so each would loop in Python.
        graph = rewrite_graph(graph, include=[], custom_rewrite=COPIES_AND_FILLS, clone=False)
        _batched[key] = pytensor.function([*batches, *inputs], graph, mode=PLAIN, on_unused_input="ignore")
    arrays = [array.get_value(borrow=True) for array in data]
    ends = np.cumsum([int(np.prod(shape)) for shape in shapes])[:-1]
    chunks = []
    for rows in np.array_split(points, min(len(points), 1 + points.size // CELLS_AT_ONCE)):
        parts = [
            part.reshape(len(rows), *shape)
            for part, shape in zip(np.split(rows, ends, 1), shapes, strict=True)
        ]
        with np.errstate(all="ignore"):
            results = _batched[key](*parts, *arrays)
        # An output that depends on no free variable comes back without the draws' axis.
        chunks.append(
            [
                np.broadcast_to(result, (len(rows), *result.shape[result.ndim - output.ndim :]))
                for result, output in zip(results, outputs, strict=True)
            ]
        )
    return [np.concatenate(parts) for parts in zip(*chunks, strict=True)]
