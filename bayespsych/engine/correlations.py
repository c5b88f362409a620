"""A correlation matrix, from partial correlations that are free of each other.

Each pair's is given the traits before both (Lewandowski, Kurowicka & Joe, 2009). Any values make a valid
matrix with no factorisation, and turning a trait round negates just the values of its own pairs.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import bayespsych.engine.backend.preload  # noqa: F401

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.engine.priors import Priors

FREE = "correlation_z"
MEANING = "each pair's correlation given the earlier ones, on Fisher's scale; the default is flat on matrices"


def correlation_matrix(priors: Priors, names: Sequence[str]) -> TensorVariable:
    """Add ``correlation_z``, along the dim ``pair``, to the current model, and give the matrix that it makes."""
    size = len(names)
    first, second = np.triu_indices(size, 1)
    pm.modelcontext(None).add_coord("pair", [f"{one}, {other}" for one, other in combinations(names, 2)])
    if FREE in priors or size == 2:
        z = priors.variable(FREE, "Logistic(0, 0.5)", MEANING, dims="pair")
    else:
        priors.listed(FREE, "LKJ(1)", MEANING, source="default")
        z = pm.CustomDist(FREE, (size - first) / 2, logp=_logp, random=_random, dims="pair")
    partial = pt.as_tensor(np.eye(size))[second, first].set(pt.tanh(z))
    # The log of the SD that is left to each trait, once the earlier ones have explained their part.
    left = pt.as_tensor(np.zeros((size, size)))[second, first + 1].set(-pt.log(pt.cosh(z)))
    root = partial * pt.exp(pt.cumsum(left, axis=1))
    pairs = (root[first] * root[second]).sum(axis=1)
    return pt.as_tensor(np.eye(size))[first, second].set(pairs)[second, first].set(pairs)


def correlation_start(priors: Priors, estimate: np.ndarray) -> dict[str, np.ndarray]:
    """Starting values from a rough symmetric `estimate`, which need not be a valid matrix."""
    if FREE in priors:
        return {}
    sizes, axes = np.linalg.eigh(estimate)
    root = np.linalg.cholesky(axes * sizes.clip(0.05) @ axes.T)
    left = np.sqrt(np.cumsum(root[:, ::-1] ** 2, axis=1)[:, ::-1])
    first, second = np.triu_indices(len(root), 1)
    return {FREE: np.arctanh(root[second, first] / left[second, first])}


def _logp(z: TensorVariable, shape: TensorVariable) -> TensorVariable:
    """Of z, where ``(1 + tanh(z)) / 2`` is Beta(shape, shape)."""
    scale = pt.gammaln(shape + 0.5) - pt.gammaln(shape) - np.log(np.pi) / 2
    return scale - 2 * shape * pt.log(pt.cosh(z))


def _random(shape: np.ndarray, rng: np.random.Generator, size: Any = None) -> np.ndarray:
    return np.arctanh(2 * rng.beta(shape, shape, size) - 1)
