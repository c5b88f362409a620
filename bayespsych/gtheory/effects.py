"""Recovering the random effects that the model integrated out."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from bayespsych.bootstrap import indicators
from bayespsych.cores import in_threads
from bayespsych.gtheory.allocation import Allocation
from bayespsych.gtheory.design import Effect
from bayespsych.gtheory.strata import Strata, reflect, stratify


def draw_effects(
    allocation: Allocation,
    terms: Sequence[Effect],
    variances: np.ndarray,
    means: np.ndarray,
    pairs: int,
    generator: np.random.Generator,
) -> np.ndarray:
    """Draws (draw, copy, level) of the sum of `terms` at each level of their union, given the scores.

    Effects and scores simulated from the model, less the effects predicted from those scores, are exact
    draws of the prediction's error. Each is used with both signs, in `pairs` pairs for each row of
    `variances`, so that the draws' centre has no simulation noise.
    """
    design, predictor = allocation.design, _Predictor(allocation, terms)
    levels = [allocation.levels(term) for term in design.terms]
    first = allocation.first_rows(frozenset[str]().union(*terms))
    codes = {design.terms.index(term): allocation.codes(term)[first] for term in terms}
    to_means = sparse.hstack(
        [
            predictor.averaging @ indicators(allocation.codes(t), n)
            for t, n in zip(design.terms, levels, strict=True)
        ],
        format="csr",
    )
    scores, ones = predictor.averaging @ allocation.scores, predictor.averaging.sum(axis=1)
    draws = np.empty((len(means), 2 * pairs, len(first)))

    def fill(piece: tuple[int, list[np.ndarray]]) -> None:
        k, simulated = piece
        averages = [scores - means[k] * ones, *(to_means @ copy for copy in np.hstack(simulated))]
        predicted = predictor(variances[k], np.array(averages))
        error = sum(simulated[term].take(code, axis=1) for term, code in codes.items()) - predicted[1:]
        draws[k, :pairs], draws[k, pairs:] = predicted[0] + error, predicted[0] - error

    pieces = (
        [generator.normal(0, v**0.5, (pairs, n)) for v, n in zip(variance, levels, strict=True)]
        for variance in variances
    )
    in_threads(fill, enumerate(pieces), "Drawing effects", len(means))
    return draws


class _Predictor:
    """The best prediction of the sum of some effects, from the means of scores that `averaging` takes."""

    def __init__(self, allocation: Allocation, terms: Sequence[Effect]) -> None:
        self._strata = strata = stratify(allocation)
        self._wanted = np.array([term in terms for term in allocation.design.terms])
        self._equations, union = _Equations(strata), frozenset[str]().union(*terms)
        # Of a complete facet outside the union, only the mean carries these effects.
        picked = tuple(slice(None) if facet in union else slice(1) for facet in strata.complete)
        self._membership = strata.membership.reshape(strata.index.shape[1:])[picked].squeeze()
        places = strata.index[:, *picked]
        spread = np.broadcast_to(np.arange(places.size).reshape(places.shape), strata.index.shape).ravel()
        share = np.full(len(spread), places.size / len(spread))
        self.averaging = sparse.csr_array((share, (spread, strata.index.ravel())))
        # A row for each level of what the union keeps of the other facets.
        rows = np.unique(strata.codes[strata.terms.index(union & strata.terms[-1])], return_index=True)[1]
        self._codes, self._order = (
            strata.codes[:, rows],
            np.argsort(allocation.codes(union)[places[rows]], None),
        )

    def __call__(self, variances: np.ndarray, averages: np.ndarray) -> np.ndarray:
        """From (copy, mean) to (copy, level)."""
        copies, shape, membership = len(averages), self._membership.shape, self._membership.ravel()
        columns = reflect(averages.reshape(copies, -1, *shape), len(shape)).reshape(
            copies, -1, len(membership)
        )
        found = np.zeros((copies, self._codes.shape[1], len(membership)))
        for stratum in np.unique(membership):
            inside, loadings = np.flatnonzero(membership == stratum), self._strata.loadings[stratum]
            whole, part = loadings @ variances, loadings @ (variances * self._wanted)
            given = columns.take(inside, axis=2).swapaxes(0, 1).reshape(columns.shape[1], -1)
            # A term of a stratum sums several effects, of which the wanted ones have their share.
            effects = self._equations.solve(whole, given)
            total = sum(
                part[t] / whole[t] * effects[t].take(self._codes[t], axis=0)
                for t in np.flatnonzero(part).tolist()
            )
            found[..., inside] = np.reshape(total, (-1, copies, len(inside))).swapaxes(0, 1)
        return reflect(found.reshape(copies, -1, *shape), len(shape)).reshape(copies, -1).take(self._order, 1)


class _Equations:
    """Henderson's mixed-model equations of a stratum. The term with most levels, the lead, is solved for last."""

    def __init__(self, strata: Strata) -> None:
        # Eliminating the terms with most levels first keeps the factors sparse.
        self._order = np.argsort(-strata.levels[:-1], kind="stable")
        self._levels = strata.levels[self._order]
        if self._order.size:
            parts = [indicators(strata.codes[k], strata.levels[k]) for k in self._order]
            self._design, n = sparse.hstack(parts, format="csr"), self._levels[0]
            counts = (self._design.T @ self._design).tocsr()
            self._sizes, self._links, self._rest = counts.diagonal()[:n], counts[:n, n:], counts[n:, n:]
            self._back = self._links.T.tocsr()

    def solve(self, variances: np.ndarray, columns: np.ndarray) -> dict[int, np.ndarray]:
        """Each term's predicted effects (level, column), with the residuals."""
        from scipy.sparse.linalg import splu

        if not self._order.size:
            return {0: columns}
        ridge = np.repeat(1 / np.maximum(variances[self._order] / variances[-1], 1e-30), self._levels)
        n, effects = self._levels[0], self._design.T @ columns
        inverse = sparse.diags_array(1 / (self._sizes + ridge[:n]), format="csr")
        if len(ridge) > n:
            left = (
                self._rest
                + sparse.diags_array(ridge[n:], format="csr")
                - self._back @ (inverse @ self._links)
            )
            factors = splu(left.T, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
            effects[n:] = factors.solve(effects[n:] - self._back @ (inverse @ effects[:n]))
        effects[:n] = inverse @ (effects[:n] - self._links @ effects[n:])
        parts = [*np.split(effects, np.cumsum(self._levels)[:-1]), columns - self._design @ effects]
        return dict(zip([*self._order, len(self._order)], parts, strict=True))
