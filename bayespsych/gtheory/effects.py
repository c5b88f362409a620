"""Recovering the random effects that the model integrated out."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from bayespsych.bootstrap import indicators
from bayespsych.gtheory.allocation import Allocation
from bayespsych.gtheory.design import Effect
from bayespsych.gtheory.strata import Strata, stratify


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
    strata, design = stratify(allocation), allocation.design
    wanted = [design.terms.index(term) for term in terms]
    union = frozenset[str]().union(*terms)
    first = allocation.first_rows(union)
    codes = [allocation.codes(term) for term in design.terms]
    totals = {k: indicators(codes[k], allocation.levels(design.terms[k])) for k in wanted}
    solver = _Solver(strata, np.flatnonzero(strata.loadings[:, :, wanted].any(axis=(1, 2))))
    draws = np.empty((len(means), 2 * pairs, len(first)))
    for out, variance, mean in zip(draws, variances, means, strict=True):
        simulated = [
            generator.normal(0, v**0.5, (pairs, allocation.levels(term)))
            for v, term in zip(variance, design.terms, strict=True)
        ]
        scores = sum(effect[:, code] for effect, code in zip(simulated, codes, strict=True))
        weighted = solver.solve(variance, np.vstack([allocation.scores - mean, scores]))
        predicted = sum(variance[k] * (weighted @ totals[k])[:, codes[k][first]] for k in wanted)
        error = sum(simulated[k][:, codes[k][first]] for k in wanted) - np.asarray(predicted)[1:]
        out[:] = np.asarray(predicted)[0] + np.vstack([error, -error])
    return draws


class _Solver:
    """Multiplies scores by the inverse of their covariance, within the strata that are `needed`."""

    def __init__(self, strata: Strata, needed: np.ndarray) -> None:
        self.strata, self.needed = strata, needed
        # Eliminating the terms with most levels first keeps the factors sparse.
        self.order = np.argsort(-strata.levels[:-1], kind="stable")
        if self.order.size:
            self.indicators = sparse.hstack(
                [indicators(strata.codes[k], strata.levels[k]) for k in self.order], format="csc"
            )
            self.counts = self.indicators.T @ self.indicators

    def solve(self, variances: np.ndarray, scores: np.ndarray) -> np.ndarray:
        columns = np.moveaxis(self.strata.rotate(scores), 0, -1)
        solved = np.zeros_like(columns)
        for stratum in self.needed:
            variance = self.strata.loadings[stratum] @ variances
            inside = self.strata.membership == stratum
            part = columns[:, inside]
            if self.order.size:
                part = part - self._fitted(variance, part.reshape(len(part), -1)).reshape(part.shape)
            solved[:, inside] = part / variance[-1]
        return self.strata.unrotate(np.moveaxis(solved, -1, 0))

    def _fitted(self, variance: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Fitted values from Henderson's mixed-model equations."""
        from scipy.sparse.linalg import splu

        ratios = np.maximum(variance[self.order] / variance[-1], 1e-30)
        equations = self.counts + sparse.diags_array(np.repeat(1 / ratios, self.strata.levels[self.order]))
        factors = splu(equations.tocsc(), "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
        return self.indicators @ factors.solve(self.indicators.T @ columns)
