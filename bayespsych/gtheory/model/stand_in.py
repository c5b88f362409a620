"""A made-up balanced study that stands in for an unbalanced one while sampling.

A balanced likelihood is linear in its strata's df and sums of squares. So, given many candidate strata around each
effect's mean square, least squares finds the study that best follows the exact values and gradients at a few
points. With no df or sum below zero it is a true likelihood, whose tails fall as they should.

With several variables each effect has one stratum, whose sums of products follow from the exact gradient at the mode.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from bayespsych.gtheory.allocation import Allocation
from bayespsych.gtheory.model.kernels import Result
from bayespsych.gtheory.model.multivariate import BlockPatterns
from bayespsych.gtheory.model.reduction import Balanced, Unbalanced

# The numbers of points to try, each with half as many candidates for each effect.
POINTS = (40, 100)
# The points are this many times as widely spread as a posterior.
SPREAD = 1.3
# The SD of the log of a candidate's loadings, and the share of the other effects that leak into it.
SCATTER, LEAKS = 0.4, 0.2
# A gradient that reads fewer numbers is quick enough as it is.
LEAST_WORK = 7000


class MeanSquares(NamedTuple):
    """Roughly, each effect's mean square if the scores were spread evenly. Row 0 is for the grand mean."""

    # (1 + effect, effect): how much of each variance is left in the mean score of a level.
    shares: np.ndarray
    # The same shape: whether the second effect holds the first, and so belongs in its mean square.
    holds: np.ndarray
    df: np.ndarray

    @classmethod
    def of(cls, allocation: Allocation) -> Self:
        terms = allocation.design.terms
        counts = {term: allocation.levels(term) for term in terms}
        shares = [[allocation.concentration(term, frozenset()) for term in terms]]
        shares += [[counts[term] / counts[term | other] for other in terms] for term in terms]
        holds = [[term <= other for other in terms] for term in (frozenset[str](), *terms)]
        df = [n - max((counts[lower] for lower in terms if lower < t), default=1) for t, n in counts.items()]
        return cls(np.array(shares), np.array(holds), np.array(df))

    @property
    def errors(self) -> np.ndarray:
        """The standard error of the log of each."""
        return np.sqrt(2 / (self.df + 2))

    @property
    def loadings(self) -> np.ndarray:
        """(effect, effect): takes the variances to the mean squares, on the scale of a level's mean."""
        return (self.shares * self.holds)[1:]


def useful_sizes(data: Unbalanced) -> list[int]:
    """The numbers of points whose least squares would take far less time than sampling without."""
    work = len(data.strata) * (len(data.base) + len(data.crossed_terms) ** 3 / 30)
    return [n for n in POINTS if work > max(LEAST_WORK, (n * data.loadings.shape[-1]) ** 3 / 10**5)]


def balanced_like(
    exact: Callable[..., Result], squares: MeanSquares, variance: np.ndarray, mean: np.ndarray, size: int
) -> Balanced:
    """The study whose log-likelihood is nearest the `exact` one, less a constant, at points around these."""
    rng, count = np.random.default_rng(size), len(variance)
    # A mean square's posterior is about an inverse chi-square, whose long tail must be reached.
    df = np.maximum((squares.df - 1) / SPREAD**2, 1)
    scattered = squares.loadings @ variance * df / rng.chisquare(df, (size, count))
    variances = np.abs(scattered @ np.linalg.inv(squares.loadings).T)
    error = np.sqrt(variances @ squares.shares[0])
    means = mean + SPREAD * rng.normal(0, error)[:, None]
    found = np.array([np.hstack(exact(*point)) for point in zip(variances, means, strict=True)])

    own = np.repeat(np.arange(1 + count), size // 2)
    shape = len(own), count
    scatter = np.exp(SCATTER * (rng.normal(size=shape) + rng.normal(size=(len(own), 1))))
    leaks = rng.random(shape) * (rng.random(shape) < LEAKS)
    scatter[:: size // 2], leaks[:: size // 2] = 1, 0
    loadings = squares.shares[own] * np.where(squares.holds[own], scatter, leaks)
    loadings[own > 0, own[own > 0] - 1] = 1
    centres = mean + rng.normal(size=len(own)) * np.sqrt(squares.shares[0] @ variance)

    # (point, value and gradient, candidate and part of its `sums`), with the exact ones last.
    table = np.dstack([_parts(loadings, variances, means - centres, own == 0), found])
    table[:, 0] -= table[:, 0].mean(axis=0)
    # A gradient counts as the change that it makes over one standard error.
    table[:, 1:] *= np.column_stack([variances @ squares.loadings.T * squares.errors, error])[..., None]
    *columns, wanted = table.reshape(-1, table.shape[-1]).T
    lengths = np.linalg.norm(columns, axis=1)
    amounts = nnls(np.transpose(columns) / lengths, wanted, maxiter=100 * len(lengths))[0] / lengths
    sums = np.append(amounts, np.zeros((own > 0).sum())).reshape(3, -1).T
    used = sums.any(axis=1)
    return Balanced(loadings[used], np.column_stack([sums, centres])[used])


def _parts(loadings: np.ndarray, variances: np.ndarray, gaps: np.ndarray, pulls: np.ndarray) -> np.ndarray:
    """The log-likelihood of one unit of each stratum's df, of its a, and of its b if it `pulls` at the mean."""
    expected = variances @ loadings.T

    def part(value: np.ndarray, slope: np.ndarray, d_mean: np.ndarray) -> np.ndarray:
        return -np.hstack([value[:, None], slope[:, None] * loadings.T, d_mean[:, None]]) / 2

    parts = [part(np.log(expected), 1 / expected, 0 * gaps), part(1 / expected, -(expected**-2), 0 * gaps)]
    pull = part(gaps**2 / expected, -((gaps / expected) ** 2), 2 * gaps / expected)
    return np.dstack([*parts, pull[..., pulls]])


def is_slow(data: BlockPatterns) -> bool:
    return bool(len(data.sums) + (data.strata[:, 0] ** 3.0).sum() / 30 > LEAST_WORK)


class WishartStrata(NamedTuple):
    """`MeanSquares` for several variables. Stratum 0 is for the grand means."""

    # (1 + effect, effect, variable, variable): takes the components to each stratum's expected mean products.
    loadings: np.ndarray
    df: np.ndarray

    @classmethod
    def of(cls, allocation: Allocation) -> Self:
        terms, count = [frozenset[str](), *allocation.design.terms], len(allocation.variables)
        # For each effect and two variables, the levels that have scores of both.
        scored = (np.bincount(allocation.slots(t), minlength=allocation.levels(t) * count) > 0 for t in terms)
        both = np.array([(own := 1.0 * each.reshape(-1, count)).T @ own for each in scored])
        levels, holds = both.diagonal(0, 1, 2), np.array([[s <= t for t in terms] for s in terms])
        overlap = both.clip(1) / np.sqrt(levels[:, :, None] * levels[:, None])
        squares = [MeanSquares.of(part) for part in allocation.parts]
        roots = np.stack([np.sqrt(each.shares * each.holds) for each in squares], axis=-1)
        loadings = roots[..., None] * roots[..., None, :] * overlap[1:] / overlap[:, None]
        return cls(loadings, np.linalg.solve(holds.T, levels.mean(axis=1)).clip(1))

    def expected(self, components: Any) -> Any:
        return (components * self.loadings).sum(axis=1)

    def matching(
        self, components: np.ndarray, mean: np.ndarray, slopes: np.ndarray, d_mean: np.ndarray
    ) -> BlockPatterns:
        """The balanced study that has these gradients at these flat `components` and means."""
        loadings, k = self.loadings, len(mean)
        expected, slopes = self.expected(components.reshape(-1, k, k)), slopes.reshape(-1, k, k)
        centre = mean + expected[0] @ d_mean
        # Twice the gradient in each effect's mean products, once that of the means' stratum is taken out.
        slopes = slopes + slopes.mT - loadings[0] * (np.outer(d_mean, d_mean) - np.linalg.inv(expected[0]))
        slopes = np.linalg.solve(loadings[1:].T, slopes.T[..., None])[..., 0].T
        products = self.df[1:, None, None] * expected[1:] + expected[1:] @ slopes @ expected[1:]
        loads = sparse.block_array([[sparse.diags_array(x.ravel()) for x in row] for row in loadings])
        of_means = np.vstack([np.eye(k * k), np.kron(centre, np.eye(k))])
        sums = np.vstack(
            [np.pad(of_means, [(0, 0), (0, products.size)]), np.append(np.outer(centre, centre), products)]
        )
        return BlockPatterns.of(
            [k] * len(self.df), self.df, loads, sparse.coo_array(sums), [(0, k, 1, 1, len(sums))]
        )
