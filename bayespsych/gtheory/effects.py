"""Recovering the random effects that the model integrated out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from bayespsych.bootstrap import indicators
from bayespsych.cores import in_threads
from bayespsych.gtheory.allocation import Allocation
from bayespsych.gtheory.design import Effect
from bayespsych.gtheory.strata import Strata, reflect, stratify
from bayespsych.gtheory.targets import ByTarget


def draw_effects(
    allocation: Allocation,
    target: str,
    weights: Mapping[Effect, Any],
    components: np.ndarray,
    means: np.ndarray,
    pairs: int,
    generator: np.random.Generator,
) -> np.ndarray:
    """Draws (draw, copy, sum) of some weighted sums of effects, given the scores.

    Effects and scores simulated from the model, less the effects predicted from those scores, are exact
    draws of the prediction's error. Each is used with both signs, in `pairs` pairs for each draw of the
    `components` (draw, effect, variable, variable), so that the draws' centre has no simulation noise.

    `weights` has a sparse matrix (sum, level and variable) for some effects. Further levels have no scores.
    """
    terms, count = allocation.design.terms, len(allocation.variables)
    solver = ByTarget(allocation, target) if allocation.variable else _Equations(stratify(allocation))
    averaged = _Averaged(solver, frozenset[str]().union(*weights))
    widths = [weights[t].shape[1] if t in weights else allocation.levels(t) * count for t in terms]
    links = [averaged.matrix @ indicators(allocation.slots(t), n) for t, n in zip(terms, widths, strict=True)]
    scores, ones = (
        averaged.matrix @ allocation.scores,
        averaged.matrix @ indicators(allocation.slots(), count),
    )
    draws = np.empty((len(means), 2 * pairs, next(iter(weights.values())).shape[0]))

    def times(effects: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        return np.dot(effects.reshape(-1, count), matrix).reshape(effects.shape)

    def fill(piece: tuple[int, list[np.ndarray]]) -> None:
        k, noise = piece
        simulated = list(map(times, noise, np.linalg.cholesky(components[k]).mT))
        fakes = [
            sum(link @ each[copy] for link, each in zip(links, simulated, strict=True))
            for copy in range(pairs)
        ]
        solved = averaged.solve(components[k], np.array([scores - ones @ means[k], *fakes]))
        found = np.zeros((1 + pairs, draws.shape[-1]))
        for term, matrix in weights.items():
            e = terms.index(term)
            effects = times(np.array([row @ links[e] for row in solved]), components[k, e])
            effects[1:] = simulated[e] - effects[1:]
            found += [matrix @ row for row in effects]
        draws[k, :pairs], draws[k, pairs:] = found[0] + found[1:], found[0] - found[1:]

    pieces = ([generator.standard_normal((pairs, n)) for n in widths] for _ in means)
    in_threads(fill, enumerate(pieces), "Drawing effects", len(means))
    return draws


class _Averaged:
    """The scores' means over the complete facets that some effects lack, which are all that bear on those."""

    def __init__(self, solver: "ByTarget | _Equations", facets: Effect) -> None:
        self._solver, strata = solver, solver.strata
        picked = tuple(slice(None) if facet in facets else slice(1) for facet in strata.complete)
        self._membership = strata.membership.reshape(strata.index.shape[1:])[picked].squeeze()
        places = strata.index[:, *picked]
        spread = np.broadcast_to(np.arange(places.size).reshape(places.shape), strata.index.shape).ravel()
        self._repeats = len(spread) / places.size
        self.matrix = sparse.csr_array(
            (np.full(len(spread), 1 / self._repeats), (spread, strata.index.ravel()))
        )

    def solve(self, components: np.ndarray, averages: np.ndarray) -> np.ndarray:
        """Multiply `averages` (copy, mean) by the inverse of their covariance."""
        copies, shape, membership = len(averages), self._membership.shape, self._membership.ravel()
        columns = reflect(averages.reshape(copies, -1, *shape), len(shape)).reshape(
            copies, -1, len(membership)
        )
        for stratum in np.unique(membership):
            inside = np.flatnonzero(membership == stratum)
            given = columns.take(inside, axis=2).swapaxes(0, 1).reshape(columns.shape[1], -1)
            own = np.tensordot(self._solver.strata.loadings[stratum], components, 1) / self._repeats
            columns[..., inside] = (
                self._solver.solve(own, given).reshape(-1, copies, len(inside)).swapaxes(0, 1)
            )
        return reflect(columns.reshape(copies, -1, *shape), len(shape)).reshape(copies, -1)


class _Equations:
    """Henderson's mixed-model equations for one variable. The term with most levels, the lead, is solved for last."""

    def __init__(self, strata: Strata) -> None:
        # Eliminating the terms with most levels first keeps the factors sparse.
        self.strata, self._order = strata, np.argsort(-strata.levels[:-1], kind="stable")
        self._levels = strata.levels[self._order]
        if self._order.size:
            parts = [indicators(strata.codes[k], strata.levels[k]) for k in self._order]
            self._design, n = sparse.hstack(parts, format="csr"), self._levels[0]
            counts = (self._design.T @ self._design).tocsr()
            self._sizes, self._links, self._rest = counts.diagonal()[:n], counts[:n, n:], counts[n:, n:]
            self._back = self._links.T.tocsr()

    def solve(self, components: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """As `ByTarget.solve`."""
        from scipy.sparse.linalg import splu

        variances = components.ravel()
        if not self._order.size:
            return columns / variances[-1]
        ridge = np.repeat(1 / np.maximum(variances[self._order] / variances[-1], 1e-30), self._levels)
        n, effects = self._levels[0], self._design.T @ columns
        inverse = sparse.diags_array(1 / (self._sizes + ridge[:n]), format="csr")
        if len(ridge) > n:
            taken = self._back @ (inverse @ self._links)
            left = self._rest + sparse.diags_array(ridge[n:], format="csr") - taken
            factors = splu(left.T, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
            effects[n:] = factors.solve(effects[n:] - self._back @ (inverse @ effects[:n]))
        effects[:n] = inverse @ (effects[:n] - self._links @ effects[n:])
        return (columns - self._design @ effects) / variances[-1]
