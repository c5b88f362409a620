"""The one loop that checks an integral over people against a better one, and refines it."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from bayespsych.engine.observed import Arrays, Likelihood

# An error in the log-likelihood that varies over the draws with this SD can move the posterior mean of
# any quantity by at most this many of its SDs. A constant error moves nothing.
TOLERANCE = 0.05
FINER = 1.4


class Refined(Likelihood):
    """A likelihood that sums over nodes, which are `fineness` times as close as its rule lays them."""

    fineness, tolerance = 1.0, TOLERANCE
    _measured = b"", 0.0

    @abstractmethod
    def lay(self, parameters: Arrays) -> None:
        """Space the nodes for these parameters, at the present `fineness`."""

    @abstractmethod
    def errors(self, draws: Sequence[Arrays]) -> Sequence[float]:
        """How far the `total` is from a far better integral, under each draw."""

    @abstractmethod
    def advice(self, parameters: Arrays) -> str:
        """What may make the integral so hard, and what to do."""

    def refine(self, draws: Sequence[Arrays]) -> bool:
        if not self._error(draws) > self.tolerance:
            return False
        self.improve(draws)
        return True

    def improve(self, draws: Sequence[Arrays]) -> None:
        """Lay the nodes for these draws, and closer until there is room to spare."""

        def error_at(fineness: float) -> float:
            self.fineness = fineness
            self.lay(typical(draws))
            self.forget()
            return self._error(draws)

        tried = {}
        for fineness in self.fineness * FINER ** np.arange(3):
            tried[fineness] = error_at(fineness)
            if tried[fineness] <= self.tolerance / 2:
                return
        # Nodes that are at their limit in number get only further apart as they reach further.
        error_at(min(tried, key=tried.__getitem__))

    def problems(self, draws: Sequence[Arrays]) -> list[str]:
        if self._error(draws) <= self.tolerance:
            return []
        return [
            f"A finer grid over theta would move the posterior. {self.advice(typical(draws))} "
            "bayespsych.sample refines the grid twice before it gives up; pm.sample does not."
        ]

    def forget(self) -> None:
        """Drop the error that was last measured, which the sampler and the diagnostics otherwise share."""
        self._measured = b"", 0.0

    def _error(self, draws: Sequence[Arrays]) -> float:
        key = b"".join(x.tobytes() for x in (*draws[0].values(), *draws[-1].values()))
        if self._measured[0] != key:
            with np.errstate(all="ignore"):
                self._measured = key, float(np.std(self.errors(draws), ddof=1))
        return self._measured[1]


def finer(theta: np.ndarray, margin: int = 0) -> np.ndarray:
    """Nodes twice as close and half again as wide, and a `margin` of them beyond each end."""
    places = np.arange(-margin, 3 * len(theta) + margin) - len(theta) // 2
    return theta[0] + (theta[1] - theta[0]) / 2 * places


def typical(draws: Sequence[Arrays]) -> Arrays:
    """The mean, which keeps steps in order and a correlation matrix possible."""
    return {name: np.mean([draw[name] for draw in draws], axis=0) for name in draws[0]}


def steepest_item(items: Sequence[str], slopes: np.ndarray) -> str:
    return (
        f"The steepest item is {items[int(slopes.argmax())]!r}, with a slope of {slopes.max():.1f}: it may repeat or "
        "depend on another item. Leave it out or merge the two, or give its slope a tighter prior."
    )
