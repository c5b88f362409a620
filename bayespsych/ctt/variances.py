"""Variances of weighted sums of items, under no model of the covariance matrix.

Alpha, item-rest correlations and split halves are all functions of such variances.
"""

import numpy as np

from bayespsych.bootstrap import Bootstrap, Units
from bayespsych.ctt.answers import Answers
from bayespsych.ctt.factor import unit_gradients
from bayespsych.ctt.likelihood import gradient
from bayespsych.ctt.sandwich import Implied
from bayespsych.ctt.starting_values import Mode, find_mode
from bayespsych.data.patterns import distinct


def sum_variances(answers: Answers, weights: np.ndarray, bootstrap: Bootstrap) -> np.ndarray:
    """The variance of each sum (rows of `weights`, on raw scores), then the same without each unit."""
    if isinstance(bootstrap, Implied):
        return bootstrap.variances(answers.items, weights)
    weights = weights * answers.spread
    n = answers.weights.sum()
    if answers.seen.all():
        squares = ((answers.z - answers.weights @ answers.z / n) @ weights.T) ** 2
        estimate = answers.weights @ squares / n
        influence = bootstrap.units.totals(squares - estimate) / n
    else:
        covariance = IncompleteCovariance(answers, bootstrap.units)
        estimate = np.sum(weights @ covariance.estimate * weights, axis=1)
        influence = np.column_stack([covariance.influence(row) for row in weights])
    return bootstrap.leave_one_out(estimate, influence) * n / (n - 1)


class IncompleteCovariance:
    """A free covariance matrix from incomplete answers, by generalised least squares.

    It solves ``sum(K (r r' - estimate) K) = 0`` over people, where ``r`` is a person's centred answers and
    ``K`` their inverse covariance under a one-factor model. That model only supplies weights: with answers
    missing completely at random the estimate is consistent however badly it fits. Where it does fit, this is
    full-information maximum likelihood, which also allows missingness to depend on other answers.

    Pairs of items that hardly anyone shares have no information of their own, and keep the model's value.
    """

    def __init__(self, answers: Answers, units: Units) -> None:
        mode = find_mode(answers)
        patterns, self._pattern, _ = distinct(answers.seen)
        counts, self._weights = np.bincount(self._pattern, answers.weights), answers.weights
        self._units, self._counts, self._loading = units, counts[:, None], mode.loading
        self._free = ~answers.unpaired

        # In each pattern, K = diag(d) - u u'. A nearly errorless item would take all the weight.
        error = np.maximum(mode.error, 0.02)
        self._d = patterns / error
        self._u = self._d * mode.loading / np.sqrt(1 + self._d @ mode.loading**2)[:, None]
        self._pair_weight = self._d.T @ (self._counts * self._d)
        residual = np.where(answers.seen, answers.z - mode.mean, 0.0)
        self._weighted = _solved(self._d[self._pattern], self._u[self._pattern], residual)

        model = np.outer(mode.loading, mode.loading) + np.diag(error)
        products = (self._weighted.T * answers.weights) @ self._weighted
        self.estimate = model + self._solve(products - self._sandwiched(model))

        self._mode_influence = _mode_influence(answers, mode, units)
        self._error_slope = mode.error * (mode.error == error)

    def influence(self, weights: np.ndarray) -> np.ndarray:
        """How far each unit moves the variance of one weighted sum, directly and through the model."""
        wanted = np.outer(weights, weights)
        adjoint = self._solve(wanted)
        d, u, z, counts = self._d, self._u, self._weighted, self._counts
        turned = z @ adjoint

        # With Y = estimate K adjoint, the diagonal of K Y K in each pattern.
        left, right = u @ self.estimate, u @ adjoint
        diagonal = d @ (self.estimate * adjoint) - left * right
        forward, backward = _solved(d, u, right) @ self.estimate, _solved(d, u, left) @ adjoint
        expected = np.sum(d * diagonal - u * forward, axis=1)
        direct = self._units.totals(np.sum(turned * z, axis=1) - expected[self._pattern])
        diagonal = d**2 * diagonal - d * u * (forward + backward) + u**2 * _dot(u, forward)

        # The equation's slopes in the model's parameters. They average zero unless missingness depends
        # on the answers, or pairs are borrowed.
        v = _solved(d[self._pattern], u[self._pattern], turned)
        v *= self._weights[:, None]
        factor = _solved(d, u, self._loading)
        both = _solved(d, u, factor @ adjoint) @ self.estimate
        both += _solved(d, u, factor @ self.estimate) @ adjoint
        by_loading = z.T @ (v @ self._loading) + v.T @ (z @ self._loading)
        borrowed = (wanted - self._sandwiched(adjoint)) * ~self._free
        by_loading -= np.sum(counts * _solved(d, u, both), axis=0) + borrowed @ self._loading
        by_error = self._error_slope * (np.sum(z * v, axis=0) - np.sum(counts * diagonal, axis=0))
        return direct - 2 * self._mode_influence @ np.concatenate([v.sum(axis=0), by_loading, by_error])

    def _sandwiched(self, matrix: np.ndarray) -> np.ndarray:
        """The sum over people of ``K matrix K``."""
        turned = self._u @ matrix
        half = self._u.T @ (self._counts * (self._d * turned - _dot(turned, self._u) * self._u / 2))
        return self._pair_weight * matrix - half - half.T

    def _solve(self, target: np.ndarray) -> np.ndarray:
        """Invert `_sandwiched` on the free pairs, by conjugate gradients."""
        from scipy.sparse.linalg import LinearOperator, cg

        scale = self._free / np.sqrt(np.where(self._free, self._pair_weight, 1))

        def apply(flat: np.ndarray) -> np.ndarray:
            matrix = scale * flat.reshape(scale.shape)
            return (scale * self._sandwiched((matrix + matrix.T) / 2)).ravel()

        operator = LinearOperator((scale.size, scale.size), apply, dtype=float)
        solution, _ = cg(operator, (scale * target).ravel(), rtol=1e-8)
        return scale * solution.reshape(scale.shape)


def _mode_influence(answers: Answers, mode: Mode, units: Units) -> np.ndarray:
    """How far each unit moves the means, loadings and log error variances, with a weak prior on each."""
    k, step = len(mode.mean), 1e-5
    point, rows = np.vstack([mode.mean, mode.loading, np.log(mode.error)]), answers.sufficient
    steps = step * np.eye(3 * k).reshape(-1, 3, k)
    hessian = np.array([np.ravel(gradient(point + h, rows) - gradient(point - h, rows)) for h in steps])
    sizes, axes = np.linalg.eigh(-(hessian + hessian.T) / (4 * step))
    return unit_gradients(units.totals, answers.z, point) @ (axes / (sizes.clip(0) + 1 / k)) @ axes.T


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("...j,...j->...", first, second)[:, None]


def _solved(d: np.ndarray, u: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each row of `vectors` times its ``K = diag(d) - u u'``."""
    return d * vectors - u * _dot(u, vectors)
