"""Choosing the most informative items under constraints, and the reliability of their scores."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from bayespsych.data.patterns import distinct
from bayespsych.data.table import matching
from bayespsych.errors import ModelError, listing, require_whole
from bayespsych.irt import curves
from bayespsych.irt.bank import ItemBank
from bayespsych.irt.likelihood import indicators
from bayespsych.irt.nodes import node_spacing, spaced

type ContentRules = Mapping[Any, int | Sequence[int | None]]

SIMULATED_PEOPLE = 3000


class Blueprint(NamedTuple):
    """Sets of items ``(rule, item)``, and the least and most that a form takes from each."""

    members: np.ndarray
    least: np.ndarray
    most: np.ndarray

    @classmethod
    def of(
        cls,
        items: Sequence[str],
        n: int,
        content: ContentRules | None = None,
        include: Any = (),
        exclude: Any = (),
    ) -> Self:
        """The rules of ``fit.short_form``. Refuses those that no form meets."""
        if require_whole(n, "The length of a short form", 1) > len(items):
            raise ModelError(f"A short form of {n} items cannot come from {len(items)} scored items.")
        if not isinstance(content or {}, Mapping):
            raise ModelError(
                'content= maps items to how many the form takes, such as {"A*": 3, "B*": (2, 4)}.'
            )
        wanted = matching(include, items, "scored item in include=")
        rules = [
            (items, n, n),
            (wanted, len(wanted), n),
            (matching(exclude, items, "scored item in exclude="), 0, 0),
        ]
        for names, count in (content or {}).items():
            listed = names.split(",") if isinstance(names, str) and names not in items else names
            rules.append((matching(listed, items, "scored item in content="), *_limits(names, count, n)))
        members, least, most = zip(*rules, strict=True)
        found = cls(np.array([np.isin(items, names) for names in members]), np.array(least), np.array(most))
        found.best(np.ones(len(items)))
        return found

    def best(self, worth: np.ndarray) -> np.ndarray:
        """Which items the form with the highest total `worth` has."""
        # The best items often meet the rules as they are, and a form's chances take hundreds of solutions.
        top = (-worth).argsort().argsort() < self.least[0]
        taken = (self.members & top).sum(axis=1)
        if ((self.least <= taken) & (taken <= self.most)).all():
            return top
        from scipy.optimize import Bounds, LinearConstraint, milp

        # The solver's tolerances are absolute, so near ties need large numbers.
        found = milp(
            -1e6 * worth / worth.max(),
            constraints=LinearConstraint(self.members, self.least, self.most),
            integrality=np.ones(len(worth)),
            bounds=Bounds(0, 1),
            options={"mip_rel_gap": 0},
        )
        if not found.success:
            raise ModelError(
                f"No form of {self.least[0]} items meets all of content=, include= and exclude=. Loosen one."
            )
        return found.x > 0.5


def _limits(names: Any, count: Any, n: int) -> tuple[int, int]:
    ends = list(count) if isinstance(count, list | tuple) else [count, count]
    if len(ends) != 2 or not all(
        end is None or (isinstance(end, Integral) and int(end) >= 0) for end in ends
    ):
        raise ModelError(f"content= gives {count!r} for {listing([names])}. Give a count, or (least, most).")
    return ends[0] or 0, n if ends[1] is None else ends[1]


def score_reliability(bank: ItemBank, rng: np.random.Generator) -> np.ndarray:
    """Under each draw, the squared correlation of theta with the bank's EAPs in new people.

    On a short test the usual formula from information is too rough. One set of simulated answers is reweighted
    to each draw, which keeps the noise of simulation out of the interval.
    """
    draws, prior = bank.flat_arrays, bank.prior
    nodes = spaced(prior, 6, min(node_spacing(bank.layout, bank.arrays, prior), prior.narrowest() / 2))
    count, sd = len(draws["a"]), prior.sd.to_numpy().ravel()
    each = -(-SIMULATED_PEOPLE // count)
    ranks = (np.arange(each * count).reshape(each, count).T + 0.5) / (each * count)
    theta = prior.quantile(ranks.reshape(*prior.sd.shape, each))
    chances = curves.probabilities(bank.layout, draws, theta.reshape(count, each))
    patterns, _, people = distinct(curves.draw_categories(np.concatenate(list(chances), axis=-1), rng))
    given, found = indicators(bank.layout, patterns), []
    for table, weights in zip(
        curves.log_probs(bank.layout, draws, nodes), prior.weights(nodes).reshape(count, -1), strict=True
    ):
        logs = given @ table
        peak = logs.max(axis=1)
        mass, first, second = (
            np.exp(logs - peak[:, None]) @ (weights[:, None] * nodes[:, None] ** np.arange(3))
        ).T
        found.append([np.log(mass) + peak, first / mass, second / mass - (first / mass) ** 2])
    log_chance, mean, variance = np.swapaxes(found, 0, 1)
    chance = np.exp(log_chance - log_chance.max(axis=0))
    share = people * chance / chance.mean(axis=0)
    share /= share.sum(axis=1, keepdims=True)
    # A draw's own EAPs would be a little more reliable than those that are reported, which pool the draws.
    pairs = [np.cov(own, mean.mean(axis=0), aweights=w) for own, w in zip(mean, share, strict=True)]
    agreement = np.array([c[0, 1] ** 2 / (c[0, 0] * c[1, 1]) for c in pairs])
    return ((1 - (share * variance).sum(axis=1) / sd**2) * agreement).clip(0).reshape(prior.sd.shape)
