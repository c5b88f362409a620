"""Simulated questionnaires."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayespsych.data import Responses
from bayespsych.errors import ModelError


def questionnaire(
    people: int,
    loadings: Sequence[float],
    *,
    thresholds: Sequence[float] | None = None,
    missing: float = 0.0,
    seed: int | None = None,
) -> Responses:
    """Simulate answers to the items ``q1``, ``q2``, ... of one scale.

    Parameters
    ----------
    people : int
    loadings : list of float
        Each item's correlation with the true score, before any cutting.
    thresholds : list of float, optional
        Cut the standard normal items here, into scores 0, 1, and so on. One threshold gives binary items, and
        thresholds to one side give skewed ones. A list of lists gives each item its own.
    missing : float
        The share of answers removed completely at random.
    seed : int, optional

    Examples
    --------
    >>> import bayespsych as bp
    >>> bp.simulate.questionnaire(200, [0.7] * 5, thresholds=[0, 0.7, 1.2, 1.7], seed=1).scores.shape
    (200, 5)
    """
    rng = np.random.default_rng(seed)
    scores = _answers(rng.standard_normal(people), loadings, thresholds, missing, rng)
    return Responses.from_array(scores, items=[f"q{j + 1}" for j in range(len(loadings))])


def scale_pair(
    people: int,
    loadings_x: Sequence[float],
    loadings_y: Sequence[float],
    correlation: float,
    *,
    thresholds: Sequence[float] | None = None,
    missing: float = 0.0,
    seed: int | None = None,
) -> Responses:
    """Simulate two `questionnaire` scales, ``x1``, ... and ``y1``, ..., whose true scores correlate.

    Examples
    --------
    >>> import bayespsych as bp
    >>> bp.simulate.scale_pair(200, [0.7] * 3, [0.6] * 3, 0.5, seed=1).items
    ('x1', 'x2', 'x3', 'y1', 'y2', 'y3')
    """
    if not -1 <= correlation <= 1:
        raise ModelError(f"correlation must lie between -1 and 1, not {correlation}.")
    rng = np.random.default_rng(seed)
    x, apart = rng.standard_normal((2, people))
    y = correlation * x + np.sqrt(1 - correlation**2) * apart
    scales = {"x": (x, loadings_x), "y": (y, loadings_y)}
    scores = np.hstack([_answers(*scale, thresholds, missing, rng) for scale in scales.values()])
    items = [f"{name}{j + 1}" for name, (_, loadings) in scales.items() for j in range(len(loadings))]
    return Responses.from_array(scores, items=items)


def subscales(
    people: int,
    loadings: Mapping[str, Sequence[float]],
    correlation: Any = 0.0,
    *,
    general: float | Sequence[float] = 0.0,
    thresholds: Sequence[float] | None = None,
    missing: float = 0.0,
    seed: int | None = None,
) -> Responses:
    """Simulate several `questionnaire` scales. The items of the scale ``A`` are ``A1``, ``A2``, and so on.

    Parameters
    ----------
    people : int
    loadings : mapping
        Each scale's name, and its items' loadings on its own trait.
    correlation : float or matrix
        Of those traits.
    general : float or list of float
        Every item's loading, or each one's, on a further trait that is independent of them.
    thresholds, missing, seed
        As in `questionnaire`.

    Examples
    --------
    >>> bp.simulate.subscales(200, {"A": [0.4] * 3, "B": [0.5] * 3}, general=0.6, seed=1).items
    ('A1', 'A2', 'A3', 'B1', 'B2', 'B3')
    """
    rng, matrix = np.random.default_rng(seed), np.where(np.eye(len(loadings)), 1, correlation)
    if not np.allclose(matrix, matrix.T) or np.linalg.eigvalsh(matrix)[0] <= 0:
        raise ModelError("correlation must give a valid matrix of correlations.")
    traits = rng.standard_normal((people, len(matrix))) @ np.linalg.cholesky(matrix).T
    own = np.concatenate([*loadings.values()])
    common = (
        traits.repeat([*map(len, loadings.values())], axis=1) * own
        + rng.standard_normal((people, 1)) * general
    )
    size = np.hypot(own, general)
    items = [f"{name}{j + 1}" for name, values in loadings.items() for j in range(len(values))]
    return Responses.from_array(
        _answers(common / size.clip(1e-12), size, thresholds, missing, rng), items=items
    )


def questionnaire_covariance(
    loadings: Sequence[float], *, thresholds: Sequence[float] | None = None
) -> np.ndarray:
    """The population covariance matrix of the scores that `questionnaire` simulates.

    Examples
    --------
    >>> import bayespsych as bp
    >>> bp.simulate.questionnaire_covariance([0.5, 0.5]).tolist()
    [[1.0, 0.25], [0.25, 1.0]]
    """
    from scipy.special import ndtr

    loading = _loadings(loadings)
    if thresholds is None:
        return np.outer(loading, loading) + np.diag(1 - loading**2)
    nodes = np.linspace(-8, 8, 2001)
    weights = np.exp(-(nodes**2) / 2) / np.exp(-(nodes**2) / 2).sum()
    cuts = np.sort(np.atleast_2d(thresholds))
    above = ndtr((np.outer(nodes, loading)[..., None] - cuts) / np.sqrt(1 - loading**2)[:, None])
    expected = above.sum(axis=-1)
    moments = expected.T * weights @ expected
    np.fill_diagonal(moments, weights @ above.dot(2 * np.arange(cuts.shape[1]) + 1))
    return moments - np.outer(weights @ expected, weights @ expected)


def _answers(
    true: np.ndarray,
    loadings: Sequence[float],
    thresholds: Sequence[float] | None,
    missing: float,
    rng: np.random.Generator,
) -> np.ndarray:
    if not 0 <= missing < 1:
        raise ModelError(f"missing must be a share from 0 up to 1, not {missing}.")
    loading = _loadings(loadings)
    errors = rng.standard_normal((len(true), len(loading)))
    scores = true.reshape(len(true), -1) * loading + np.sqrt(1 - loading**2) * errors
    if thresholds is not None:
        scores = (scores[..., None] > np.atleast_2d(thresholds)).sum(axis=-1)
    return np.where(rng.random(scores.shape) < missing, np.nan, scores)


def _loadings(loadings: Sequence[float]) -> np.ndarray:
    loading = np.asarray(loadings, dtype=float)
    if loading.ndim != 1 or not (abs(loading) < 1).all():
        raise ModelError("loadings must be a list with a number between -1 and 1 for each item.")
    return loading
