"""The marginal likelihood by fixed quadrature, and the search for its maximum.

It shares only the formulas of families and shapes with the Bayesian models. A person's group is one more
response, whose row of the table holds that group's log weights.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import linalg, optimize, sparse
from scipy.special import logsumexp

from bayespsych.data import SurveyWeights
from bayespsych.data.patterns import distinct
from bayespsych.irt.choice import ItemChoice
from bayespsych.irt.population import Population

SLOPE_LIMIT, INTERCEPT_LIMIT = 12.0, 40.0
STEP = 1e-5
PATTERNS_AT_A_TIME = 2000
HESSIAN_BUDGET = 1e8  # Responses times parameters

# Free numbers become parameters through one of these. Squares let an estimate rest on zero.
TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "real": lambda x: x,
    "positive": np.square,
    "unit": lambda x: (x**2 + 1e-7) / (1.001 + x**2),
    "log": np.exp,
}


class Problem:
    """One data set under one model. The parameters are ``offset + sharing @ transformed(free)``."""

    def __init__(
        self,
        choice: ItemChoice,
        codes: np.ndarray,
        group: np.ndarray,
        reference: int,
        shapes: Population | None,
        survey: SurveyWeights | None = None,
    ) -> None:
        """`shapes` holds each group's at a point; without them the groups are normal."""
        self.shapes = (shapes or Population.of()).placed(0.0, 1.0)
        self.layout, self.blocks = choice.layout, list(choice.layout.blocks())
        self.first_row = np.concatenate([[0], np.cumsum(self.layout.n_categories)])
        self.n_groups = int(group.max()) + 1
        self.counts = [
            np.bincount(column[column >= 0], minlength=n)
            for column, n in zip(codes.T, self.layout.n_categories, strict=True)
        ]
        self.survey = survey
        self._tabulate(codes, group)
        self._parameterise(reference, np.array(choice.shares_slope), choice.guessing == "common")
        self.nodes = np.linspace(-6, 6, 61)

    def _tabulate(self, codes: np.ndarray, group: np.ndarray) -> None:
        patterns, self._pattern, size = distinct(np.column_stack([codes, group]))
        size = np.bincount(self._pattern, self.survey.weight) if self.survey else size
        # Each chunk is spread over all the patterns, so that a few chunks are a fair sample.
        self.chunks, count = [], -(-len(patterns) // PATTERNS_AT_A_TIME)
        for start in range(count):
            some = patterns[start::count]
            person, item = np.nonzero(some >= 0)
            rows = self.first_row[item] + some[person, item]
            places = (person.astype(np.int32), rows.astype(np.int32))
            shape = (len(some), self.first_row[-1] + self.n_groups)
            given = sparse.csr_array((np.ones(len(rows), np.int8), places), shape)
            self.chunks.append((given, size[start::count]))

    def _parameterise(self, reference: int, tied: np.ndarray, common_extras: bool) -> None:
        layout = self.layout
        sizes = {"item": len(layout.items), "step": layout.first_step[-1]}
        lengths = {name: sizes[dim] for name, dim in layout.parameter_dims.items()}
        lengths |= {"mean": self.n_groups, "sd": self.n_groups}
        ends = np.cumsum(list(lengths.values()))
        self.place = {
            name: np.arange(end - n, end) for (name, n), end in zip(lengths.items(), ends, strict=True)
        }
        self.offset = np.zeros(ends[-1])
        self.offset[self.place["sd"][reference]] = 1.0
        free: list[tuple[Any, float, str, float]] = []  # The parameters that it moves, sign, transform, start

        slopes = self.place["a"]
        free += [(moved, 1, "real", 1.0) for moved in [*slopes[~tied], slopes[tied]] if moved.size]
        users: dict[str, list[int]] = {name: [] for name in layout.extras}
        for block in self.blocks:
            for item, steps in zip(block.items, self.place["intercept"][block.steps], strict=True):
                counts = self.counts[item] + 0.5
                if block.family.ordered:
                    below = counts.cumsum()[:-1]
                    logits = 1.2 * np.log((counts.sum() - below) / below)
                    free.append((steps, 1, "real", logits[0]))
                    free += [
                        (steps[k + 1 :], -1, "positive", gap**0.5) for k, gap in enumerate(-np.diff(logits))
                    ]
                else:
                    free += [(k, 1, "real", x) for k, x in zip(steps, np.diff(np.log(counts)), strict=True)]
            for name, extra in block.family.extras.items():
                at = block.items if extra.per == "item" else block.steps.ravel()
                users[name].extend(self.place[name][at])
        for name, extra in layout.extras.items():
            self.offset[np.setdiff1d(self.place[name], users[name])] = extra.neutral
            starts = {"real": extra.neutral, "positive": max(extra.neutral, 0.1) ** 0.5, "unit": 0.4}
            together = [users[name]] if common_extras and extra.per == "item" else users[name]
            free += [(moved, 1, extra.support, starts[extra.support]) for moved in together]
        for name, transform in (("mean", "real"), ("sd", "log")):
            free += [(moved, 1, transform, 0.0) for moved in np.delete(self.place[name], reference)]

        sharing = sparse.lil_array((len(self.offset), len(free)))
        for column, (moved, sign, _, _) in enumerate(free):
            sharing[moved, column] = sign
        self.sharing = sharing.tocsr()
        self.kinds, self.start = np.array([each[2] for each in free]), np.array([each[3] for each in free])
        self.limits = np.full(len(self.offset), np.inf)
        self.limits[slopes], self.limits[self.place["intercept"]] = SLOPE_LIMIT, INTERCEPT_LIMIT

    def _transformed(self, free: np.ndarray) -> np.ndarray:
        values = np.empty(len(free))
        for kind, transform in TRANSFORMS.items():
            values[self.kinds == kind] = transform(free[self.kinds == kind])
        # Thresholds that meet would give a category no probability at all.
        return values + 10 * STEP * (self.kinds == "positive")

    def _flat(self, free: np.ndarray) -> np.ndarray:
        return self.offset + self.sharing @ self._transformed(free)

    def parameters(self, free: np.ndarray) -> dict[str, np.ndarray]:
        """``a``, ``intercept``, the extras, and each group's ``mean`` and ``sd``."""
        flat = self._flat(free)
        return {name: flat[place] for name, place in self.place.items()}

    def at_limit(self, free: np.ndarray) -> np.ndarray:
        """Whether each item has a parameter that was stopped from growing without end."""
        far = np.abs(self._flat(free)) > 0.95 * self.limits
        return far[self.place["a"]] | (np.bincount(self.layout.step_item, far[self.place["intercept"]]) > 0)

    def _pieces(self) -> Iterator[tuple[np.ndarray, Any, list[tuple[str, np.ndarray]]]]:
        """Parts of the table: their rows, their function, and the parameters that can be moved together."""
        for block in self.blocks:
            places = {"item": [block.items], "step": list(block.steps.T)}
            slots = [(name, at) for name, dim in block.parameter_dims.items() for at in places[dim]]
            rows = self.first_row[block.items, None] + np.arange(block.steps.shape[1] + 1)
            yield rows, lambda at, block=block: block.log_probs(np, self.nodes, at), slots
        groups = np.arange(self.n_groups)
        yield self.first_row[-1] + groups[:, None], self._log_weights, [("mean", groups), ("sd", groups)]

    def _log_weights(self, values: dict[str, np.ndarray]) -> np.ndarray:
        standard = (self.nodes - values["mean"][:, None]) / values["sd"][:, None]
        density = self.shapes.log_density(standard)[:, None]
        return density - logsumexp(density, axis=-1, keepdims=True)

    def _table(self, free: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Log-probabilities ``(row, node)``, and their derivatives with the row and parameter of each."""
        values = self.parameters(free)
        table, entries = np.empty((self.first_row[-1] + self.n_groups, len(self.nodes))), []
        for rows, function, slots in self._pieces():
            table[rows] = function(values)
            for name, at in slots:
                # Steps in a bounded parameter are relative, so that they never cross zero.
                bounded = name in self.layout.extras and self.layout.extras[name].support != "real"
                step = np.zeros(len(values[name]))
                step[at] = STEP * (values[name][at] if bounded else 1.0)
                above, below = (function(values | {name: values[name] + move}) for move in (step, -step))
                slope = ((above - below) / (2 * step[at, None, None])).reshape(rows.size, -1)
                entries.append((slope, rows.ravel(), np.repeat(self.place[name][at], rows.shape[1])))
        slope, row, parameter = map(np.concatenate, zip(*entries, strict=True))
        return table, slope, row, parameter

    def _posteriors(
        self, table: np.ndarray, chunks: Any
    ) -> Iterator[tuple[Any, np.ndarray, np.ndarray, np.ndarray]]:
        for given, size in chunks:
            given = given.toarray().astype(float) if given.nnz > 0.1 * np.prod(given.shape) else given
            weights = given @ table
            peak = weights.max(axis=1, keepdims=True)
            weights = np.exp(np.maximum(weights - peak, -100))
            mass = weights.sum(axis=1, keepdims=True)
            yield given, size, weights / mass, (peak + np.log(mass))[:, 0]

    def evaluate(self, free: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-likelihood, and its gradient in the parameters from the expected counts."""
        table, slope, row, parameter = self._table(free)
        loglik, expected = 0.0, np.zeros(table.shape)
        for given, size, weights, marginal in self._posteriors(table, self.chunks):
            loglik += size @ marginal
            expected += given.T @ (weights * size[:, None])
        return loglik, np.bincount(parameter, (slope * expected[row]).sum(axis=1), len(self.offset))

    def _loss(self, free: np.ndarray) -> tuple[float, np.ndarray]:
        flat = self._flat(free)
        beyond = np.sign(flat) * np.maximum(np.abs(flat) - self.limits, 0)
        loglik, gradient = self.evaluate(free)
        return 5 * beyond @ beyond - loglik, self._jacobian(free).T @ (10 * beyond - gradient)

    def _jacobian(self, free: np.ndarray) -> Any:
        return self.sharing * (self._transformed(free + STEP) - self._transformed(free - STEP)) / (2 * STEP)

    def _scores(self, free: np.ndarray, chunks: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each chunk's score vectors, and its patterns' sizes."""
        table, slope, row, parameter = self._table(free)
        gather = self._jacobian(free).tocsr()[parameter]
        for given, size, weights, _ in self._posteriors(table, chunks):
            scores = (given[:, row] * (weights @ slope.T)) @ gather
            yield scores.toarray() if sparse.issparse(scores) else scores, size

    def person_scores(self, free: np.ndarray) -> np.ndarray:
        """Each person's score vector."""
        found = np.empty((self._pattern.max() + 1, len(free)))
        for start, (scores, _) in enumerate(self._scores(free, self.chunks)):
            found[start :: len(self.chunks)] = scores
        return found[self._pattern]

    def _cross_product(self, free: np.ndarray, chunks: Any) -> np.ndarray:
        """The information, as the sum of the outer products of people's score vectors."""
        total = np.zeros((len(free), len(free)))
        for scores, size in self._scores(free, chunks):
            scores *= np.sqrt(size)[:, None]
            total += scores.T @ scores
        return total * sum(size.sum() for _, size in self.chunks) / sum(size.sum() for _, size in chunks)

    def _curvature(self, free: np.ndarray) -> np.ndarray:
        """A rough information from some of the people, with a ridge for what the data leave open."""
        ridge = np.diag(np.where(self.kinds == "real", 0.05, 5.0))
        return self._cross_product(free, self.chunks[: 4 + len(free) // 200]) + ridge

    def information(self, free: np.ndarray) -> np.ndarray:
        """The observed information, or where that would be slow its cross-product estimate."""
        if sum(given.nnz for given, _ in self.chunks) * len(free) > HESSIAN_BUDGET:
            return self._cross_product(free, self.chunks)
        gradient, steps = self._loss(free)[1], 1e-4 * np.eye(len(free))
        hessian = np.array([(self._loss(free + step)[1] - gradient) / 1e-4 for step in steps])
        return (hessian + hessian.T) / 2

    def _regrid(self, free: np.ndarray) -> bool:
        """Widen the nodes to cover every group, and refine them until they resolve people's posteriors."""
        values, (table, *_) = self.parameters(free), self._table(free)
        spacing, low, high = self.nodes[1] - self.nodes[0], self.nodes[0], self.nodes[-1]
        _, _, weights, _ = next(self._posteriors(table, self.chunks))
        spread = np.sqrt(np.maximum(weights @ self.nodes**2 - (weights @ self.nodes) ** 2, 0))
        narrowest, reach = self.shapes.narrowest() * values["sd"].min(), self.shapes.span(5.5)
        coarse = min(np.quantile(spread, 0.1), narrowest) < 0.8 * spacing and len(self.nodes) < 500
        lowest = max((values["mean"] + reach[0] * values["sd"]).min(), -30)
        highest = min((values["mean"] + reach[1] * values["sd"]).max(), 30)
        if not coarse and low <= lowest and highest <= high:
            return False
        spacing /= 1 + coarse
        low, high = min(low, np.floor(lowest)), max(high, np.ceil(highest))
        self.nodes = np.arange(low, high + spacing / 2, spacing)
        return True

    def maximum(self) -> tuple[np.ndarray, float, bool]:
        """The free numbers at the maximum, the log-likelihood there, and whether the search converged."""
        free = self.start
        if len(self.chunks) > 2 and len(free) < 500:
            # With many people the cross-product is near the Hessian, and scoring steps go most of the way.
            steps = {"maxiter": 15 if self.layout.extras else 6}
            free = optimize.minimize(
                self._loss, free, jac=True, hess=self._curvature, method="trust-exact", options=steps
            ).x
        for attempt in range(30):
            while self._regrid(free):
                pass
            # In coordinates where the information is the identity, a quasi-Newton search needs few steps.
            root = linalg.cholesky(self._curvature(free))

            def whitened(z: np.ndarray, origin: np.ndarray = free, root: np.ndarray = root) -> Any:
                loss, gradient = self._loss(origin + linalg.solve_triangular(root, z, check_finite=False))
                return loss, linalg.solve_triangular(root, gradient, trans="T", check_finite=False)

            settings = {"maxiter": 8 if attempt == 0 else 40, "maxcor": 40, "gtol": 1e-3, "ftol": 0.0}
            found = optimize.minimize(
                whitened, np.zeros(len(free)), jac=True, method="L-BFGS-B", options=settings
            )
            free = free + linalg.solve_triangular(root, found.x)
            if converged := np.abs(found.jac).max() < 2e-3 and not self._regrid(free):
                break
        return free, float(self.evaluate(free)[0]), bool(converged)
