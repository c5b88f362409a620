"""A key for a graph's structure, which is the same for every data set that the graph is built on."""

import hashlib
import uuid
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import pytensor
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import Constant, Op, Variable
from pytensor.graph.traversal import toposort
from pytensor.scalar import ScalarOp
from scipy.sparse import issparse

# Ops of these packages are defined by their class, their properties and the package's version.
TRUSTED = ("pytensor", "pymc", "bayespsych")
VERSIONS = [version(name) for name in ("pytensor", "pymc", "numba", "numpy")]


def fingerprint(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> tuple[str, list[SharedVariable]]:
    """A hash of the computation, and its data in the order that the hash assumes.

    A graph with an Op whose behaviour cannot be read from outside gets a key that matches no other.
    """
    labels: dict[Variable, str] = {value: f"input {k} {value.type!r}" for k, value in enumerate(inputs)}
    data: list[SharedVariable] = []

    def label(value: Variable) -> str:
        if value not in labels:
            if isinstance(value, Constant):
                return f"constant {value.type!r} {_describe(value.data)}"
            labels[value] = f"data {len(data)} {value.type!r}"
            data.append(value)
        return labels[value]

    lines = [*VERSIONS, str(pytensor.config.numba__fastmath), *labels.values()]
    for number, node in enumerate(toposort(outputs, blockers=inputs)):
        lines.append(f"{_describe(node.op)} {[label(value) for value in node.inputs]}")
        labels.update({value: f"{number}.{k} {value.type!r}" for k, value in enumerate(node.outputs)})
    lines += [label(value) for value in outputs]
    return hashlib.sha256("\n".join(lines).encode()).hexdigest(), data


def _describe(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        return f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    if issparse(value):
        entries = value.tocoo()
        return _describe((entries.shape, entries.row, entries.col, entries.data))
    if isinstance(value, tuple | list):
        return f"({', '.join(map(_describe, value))})"
    if not isinstance(value, Op):
        # A default repr holds an address, which another object may get in another process.
        return str(uuid.uuid4()) if " at 0x" in repr(value) else repr(value)
    kind = type(value)
    described = hasattr(value, "__props__") or hasattr(value, "fgraph") or isinstance(value, ScalarOp)
    if kind.__module__.partition(".")[0] not in TRUSTED or not described or kind.__name__ in OPAQUE:
        return str(uuid.uuid4())
    parts = [_describe(getattr(value, name)) for name in getattr(value, "__props__", ())]
    if hasattr(value, "fgraph"):
        parts.append(fingerprint(value.fgraph.inputs, value.fgraph.outputs)[0])
    return f"{kind.__module__}.{kind.__qualname__}{parts}"


# These hold a user's own function, gradient or loop.
OPAQUE = ("FromFunctionOp", "OpFromGraph", "Scan", "ScalarLoop")
