"""What the structures of several traits share. Each method takes one draw of the parameters, as plain arrays."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from bayespsych.data.patterns import distinct
from bayespsych.irt import curves
from bayespsych.irt.curves import Arrays
from bayespsych.irt.layout import Layout

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_NODES = 400
PEOPLE_AT_ONCE = 3000


class Normals(NamedTuple):
    """People's priors: the `mean` ``(cell, trait)`` and `covariance` of the traits, and each person's `cell`."""

    mean: np.ndarray
    covariance: np.ndarray
    cell: np.ndarray

    @classmethod
    def of(cls, mean: np.ndarray, sd: np.ndarray, parameters: Arrays, cell: np.ndarray) -> Self:
        """From moments by cell, of the general trait or of each of the correlated ones."""
        mean, sd = (np.array(x, float).reshape(len(x), -1) for x in (mean, sd))
        return cls(mean, covariances(sd, parameters.get("correlation", np.ones((1, 1)))), cell)

    @property
    def sd(self) -> np.ndarray:
        return np.sqrt(np.einsum("ckk->ck", self.covariance))

    def among(self, who: Any) -> Self:
        cells, cell = np.unique(self.cell[who], return_inverse=True)
        return type(self)(self.mean[cells], self.covariance[cells], cell)

    def pooled(self, shares: np.ndarray, people: int) -> Self:
        """One prior for some `people`, with the moments of all the cells in these `shares`."""
        apart = self.mean - (mean := shares @ self.mean)
        covariance = np.tensordot(shares, self.covariance + apart[:, :, None] * apart[:, None, :], 1)
        return type(self)(mean[None], covariance[None], np.zeros(people, int))

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """``(person, trait)``."""
        noise = rng.standard_normal((len(self.cell), self.mean.shape[1], 1))
        return self.mean[self.cell] + (np.linalg.cholesky(self.covariance)[self.cell] @ noise)[..., 0]


class TraitAnswers(NamedTuple):
    """The distinct patterns of answers within each set of items. The last pattern is that of no answers.

    Attributes
    ----------
    rows : sparse (pattern, row)
        The rows of a table that each pattern has.
    owner : int array (pattern,)
        Its set.
    taken : int array (person, set)
        Each person's pattern.
    """

    rows: "csr_array"
    owner: np.ndarray
    taken: np.ndarray

    @property
    def entries(self) -> list[np.ndarray]:
        """Where each pattern's rows start, and the rows, for compiled code."""
        return [self.rows.indptr.astype(np.int64), self.rows.indices.astype(np.int64)]


class Part(NamedTuple):
    """People's `posterior` over the nodes of the `grid`, at which one set of `items` measures `theta` on average."""

    items: np.ndarray
    theta: np.ndarray
    posterior: np.ndarray


@dataclass(frozen=True, eq=False)
class Structure(ABC):
    """Items, each one's `trait` as a position among `count` traits, and the nodes `theta` once they are `laid`."""

    layout: Layout
    trait: np.ndarray
    count: int
    theta: np.ndarray = field(default_factory=lambda: np.empty(0))

    @abstractmethod
    def laid(
        self, parameters: Arrays, prior: Normals, reach: float, forms: np.ndarray, fineness: float = 1.0
    ) -> Self:
        """With nodes that reach this many SDs, and resolve the posterior of anyone who took one of the `forms`."""

    @abstractmethod
    def log_likelihood(self, parameters: Arrays, answers: TraitAnswers, prior: Normals) -> np.ndarray:
        """Each person's, with the traits integrated out."""

    @abstractmethod
    def marginals(
        self, parameters: Arrays, answers: TraitAnswers, prior: Normals, traits: Sequence[int]
    ) -> list[np.ndarray]:
        """People's posteriors ``(person, node)`` of some traits, each on its `nodes`."""

    @abstractmethod
    def draw(
        self, parameters: Arrays, answers: TraitAnswers, prior: Normals, rng: np.random.Generator
    ) -> np.ndarray:
        """One joint draw ``(person, trait)`` from each person's posterior."""

    @abstractmethod
    def parts(self, parameters: Arrays, answers: TraitAnswers, prior: Normals) -> Iterator[Part]:
        """One for each of the `sets`."""

    @abstractmethod
    def item_thetas(self, parameters: Arrays, values: Any) -> Any:
        """The theta ``(item, person)`` that each item takes, from the traits' `values` ``(person, trait)``."""

    def newcomers(self, prior: Normals, rng: np.random.Generator) -> np.ndarray:
        """The traits ``(person, trait)`` of new people."""
        return prior.draw(rng)

    def admits(self, parameters: Arrays) -> bool:
        """Whether a draw that has been moved a little still has its steps in order, and possible correlations."""
        possible = np.linalg.eigvalsh(covariances(np.ones((1, 1)), parameters.get("correlation", np.eye(1))))
        with np.errstate(invalid="ignore"):
            return bool(possible.min() > 0 and not np.isnan(self.table(np, parameters, np.zeros(1))).any())

    def chunks(self, people: int) -> list[slice]:
        """People who can be held at once."""
        return [slice(start, start + PEOPLE_AT_ONCE) for start in range(0, people, PEOPLE_AT_ONCE)]

    def grid(self, parameters: Arrays) -> Any:
        """The theta that the items take at each node: ``(node,)`` or ``(item, node)``."""
        return self.theta

    def scales(self, parameters: Arrays) -> np.ndarray:
        """The spread of each item's theta over the mean of those in its set."""
        return np.ones(len(self.trait))

    def nodes(self, trait: int) -> np.ndarray:
        return self.theta

    @cached_property
    def sets(self) -> list[np.ndarray]:
        """The positions of each trait's items."""
        return [np.flatnonzero(self.trait == k) for k in range(self.count)]

    @cached_property
    def first_row(self) -> np.ndarray:
        """Where each item's rows start in a `table`."""
        order = np.concatenate([block.items for block in self.layout.blocks()])
        sizes = self.layout.n_categories[order]
        return (np.cumsum(sizes) - sizes)[np.argsort(order)]

    def table(self, xp: Any, parameters: Arrays, theta: Any) -> Any:
        """Log-probabilities ``(row, node)``, block by block. `theta` is ``(node,)`` or ``(item, node)``."""
        tables = [
            block.log_probs(xp, theta[block.items][:, None] if theta.ndim > 1 else theta, parameters)
            for block in self.layout.blocks()
        ]
        return xp.concatenate([table.reshape((-1, theta.shape[-1])) for table in tables])

    def probabilities(self, parameters: Arrays, thetas: np.ndarray) -> np.ndarray:
        """``(item, category, node)``, zero beyond an item's last category."""
        category = np.arange(self.layout.n_categories.max())
        rows = np.where(category < self.layout.n_categories[:, None], self.first_row[:, None] + category, -1)
        return np.pad(np.exp(self.table(np, parameters, thetas)), [(0, 1), (0, 0)])[rows]

    def simulate(self, parameters: Arrays, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Category numbers ``(person, item)`` of people with these `values` of the traits."""
        thetas = self.item_thetas(parameters, values)
        chunks = np.array_split(thetas, thetas.size // 100_000 + 1, axis=1)
        return np.concatenate(
            [curves.draw_categories(self.probabilities(parameters, x), rng) for x in chunks]
        )

    def answers(self, codes: np.ndarray) -> TraitAnswers:
        """From category numbers ``(person, item)``, -1 for missing."""
        from scipy.sparse import csr_array

        rows, lengths, owner = [], [], list[int]()
        taken = np.full((len(codes), len(self.sets)), -1, np.int32)
        for k, items in enumerate(self.sets):
            who = np.flatnonzero((codes[:, items] >= 0).any(axis=1))
            patterns, pattern, _ = distinct(codes[np.ix_(who, items)])
            taken[who, k] = len(owner) + pattern
            rows.append((self.first_row[items] + patterns)[patterns >= 0])
            lengths.append(np.count_nonzero(patterns >= 0, axis=1))
            owner += [k] * len(patterns)
        entries, starts = np.concatenate(rows), np.cumsum(np.concatenate([[0], *lengths, [0]]))
        size = len(owner) + 1, self.layout.n_categories.sum()
        matrix = csr_array((np.ones(len(entries), np.float32), entries, starts), size)
        return TraitAnswers(matrix, np.array([*owner, 0]), np.where(taken < 0, len(owner), taken))

    def peak_information(self, parameters: Arrays, prior: Normals, weights: np.ndarray) -> np.ndarray:
        """The peak over theta of each weighted sum of the items' information, for `weights` ``(..., item)``."""
        items = {name: parameters[name] for name in self.layout.parameter_dims}
        theta = np.linspace((prior.mean - 4 * prior.sd).min(), (prior.mean + 4 * prior.sd).max(), 65)
        return (weights @ curves.information(self.layout, items, theta)).max(axis=-1)


def covariances(sd: Any, correlation: Any) -> Any:
    """``(cell, trait, trait)``, from arrays or tensors."""
    return sd[:, :, None] * (correlation + correlation.T) / 2 * sd[:, None, :]


def even_nodes(low: float, high: float, spacing: float) -> np.ndarray:
    """Equally spaced nodes, in the multiple of sixteen that compiled code takes."""
    return np.linspace(low, high, 16 * int(np.ceil(min((high - low) / spacing + 1, MOST_NODES) / 16)))
