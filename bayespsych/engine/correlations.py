"""A correlation matrix, from partial correlations that are free of each other.

Each pair's is given the traits before both (Lewandowski, Kurowicka & Joe, 2009). Any values make a valid
matrix with no factorisation, and turning a trait round negates just the values of its own pairs.
"""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import Any

import bayespsych.engine.backend.preload  # noqa: F401

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.engine.priors import Priors

FREE = "correlation_z"
MEANING = "each pair's correlation given the earlier ones, on Fisher's scale"


def correlation_matrix(
    priors: Priors, names: Sequence[str], each: Sequence[str] = (), *, uniform: bool = False
) -> TensorVariable:
    """Add ``correlation_z``, along the dim ``pair``, to the current model, and give the matrix that it makes.

    There is one for `each` label of some of the model's dims. The default prior is flat on matrices, which leaves
    little mass where many correlations are high together. With `uniform` it is flat on each correlation instead,
    as those of an inverse Wishart matrix are with one more degree of freedom than it has rows.
    """
    size, dims = len(names), (*each, "pair")
    pm.modelcontext(None).add_coord("pair", [f"{one}, {other}" for one, other in combinations(names, 2)])
    meaning = f"{MEANING}; the default is flat on {'each correlation' if uniform else 'matrices'}"
    if FREE in priors or size == 2:
        return _matrix(priors.variable(FREE, "Logistic(0, 0.5)", meaning, dims=dims), size)
    priors.listed(
        FREE, f"InverseWishart({size + 1}), scaled" if uniform else "LKJ(1)", meaning, source="default"
    )
    logp, random = (
        (partial(_uniform_logp, size), partial(_uniform_random, size)) if uniform else (_logp, _random)
    )
    shape = (size - np.triu_indices(size, 1)[0]) / 2
    return _matrix(pm.CustomDist(FREE, shape, logp=logp, random=random, dims=dims), size)


def _matrix(z: TensorVariable, size: int) -> TensorVariable:
    first, second = np.triu_indices(size, 1)
    identity = pt.broadcast_to(np.eye(size), (*tuple(z.shape)[:-1], size, size))
    partials = identity[..., second, first].set(pt.tanh(z))
    # The log of the SD that is left to each trait, once the earlier ones have explained their part.
    left = (0 * identity)[..., second, first + 1].set(-pt.log(pt.cosh(z)))
    root = partials * pt.exp(pt.cumsum(left, axis=z.ndim))
    pairs = (root[..., first, :] * root[..., second, :]).sum(axis=-1)
    return identity[..., first, second].set(pairs)[..., second, first].set(pairs)


def correlation_start(priors: Priors, estimate: np.ndarray) -> dict[str, np.ndarray]:
    """Starting values from a rough symmetric `estimate`, which need not be a valid matrix."""
    if FREE in priors:
        return {}
    sizes, axes = np.linalg.eigh(estimate)
    return {FREE: _partials(axes * sizes.clip(0.05) @ axes.T)}


def _partials(covariance: np.ndarray) -> np.ndarray:
    root = np.linalg.cholesky(covariance)
    left = np.sqrt(np.cumsum(root[..., ::-1] ** 2, axis=-1)[..., ::-1])
    first, second = np.triu_indices(root.shape[-1], 1)
    return np.arctanh(root[..., second, first] / left[..., second, first])


def _logp(z: TensorVariable, shape: TensorVariable) -> TensorVariable:
    """Of z, where ``(1 + tanh(z)) / 2`` is Beta(shape, shape)."""
    scale = pt.gammaln(shape + 0.5) - pt.gammaln(shape) - np.log(np.pi) / 2
    return scale - 2 * shape * pt.log(pt.cosh(z))


def _random(shape: np.ndarray, rng: np.random.Generator, size: Any = None) -> np.ndarray:
    return np.arctanh(2 * rng.beta(shape, shape, size) - 1)


def _uniform_logp(count: int, z: TensorVariable, shape: TensorVariable) -> TensorVariable:
    """The flat density times (det R^2 prod diag inv R)^(-(count + 1) / 2). The pairs share the last factor equally."""
    matrix, identity = _matrix(z, count), np.eye(count)
    # Sweeping every pivot gives minus the inverse.
    for k, unit in enumerate(identity):
        column = matrix[..., k] - unit
        matrix -= column[..., :, None] * column[..., None, :] / matrix[..., k, k, None, None] + 2 * np.diag(
            unit
        )
    diagonal = pt.log(-(matrix * identity).sum(axis=-1)).sum(axis=-1, keepdims=True)
    return _logp(z, shape) + (count + 1) * (2 * pt.log(pt.cosh(z)) - diagonal / (count * (count - 1)))


def _uniform_random(count: int, _shape: np.ndarray, rng: np.random.Generator, size: Any) -> np.ndarray:
    root = rng.normal(size=(*size[:-1], count, count + 1))
    return _partials(np.linalg.inv(root @ root.mT))
