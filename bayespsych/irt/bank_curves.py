"""A bank's curves, labelled. Each has the bank's draws, if it has any."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr

from bayespsych.cores import in_threads
from bayespsych.errors import ModelError, listing
from bayespsych.irt import curves, likelihood
from bayespsych.irt.nodes import node_spacing, spaced
from bayespsych.irt.parameters import ItemParameters

TABLE_CELLS = 2**18  # Draws are taken a few at a time, so that tables stay in the processor's cache.


@dataclass(frozen=True, init=False, repr=False, eq=False)
class ItemCurves(ItemParameters):
    """The curves of an `ItemBank`. `theta` defaults to 81 points within four SDs of the population's mean.

    Those of the whole test leave out the ``unscored`` items.
    """

    unscored: tuple[str, ...] = ()

    @property
    def is_scored(self) -> np.ndarray:
        """Which of the items count in a score."""
        return np.isin(self.items, self.unscored, invert=True)

    @property
    def scored(self) -> Self:
        """The bank without its ``unscored`` items."""
        if len(self.unscored) == len(self.items):
            raise ModelError(
                f"The items {listing(self.items)} are all unscored. To count them, use replace(unscored=[])."
            )
        return self.select([i for i in self.items if i not in self.unscored]) if self.unscored else self

    def log_probs(self, theta: Any) -> np.ndarray:
        """The plain table ``(..., row, node)`` of log-probabilities; see `bayespsych.irt.curves`."""
        return curves.log_probs(self.layout, self.arrays, np.atleast_1d(theta))

    def log_likelihood(self, codes: np.ndarray, theta: Any) -> np.ndarray:
        """The plain array ``(..., person, node)`` of log-likelihoods of encoded responses."""
        return likelihood.log_likelihood(self.layout, self.log_probs(theta), codes)

    def grid(self, reach: float = 7.0) -> np.ndarray:
        """Equally spaced nodes that `reach` so many SDs into the population's tails, fine enough for the test."""
        bank = self.point()
        spacing = min(
            node_spacing(bank.layout, bank.arrays, bank.population), bank.population.narrowest() / 4
        )
        return spaced(bank.population, reach, spacing)

    def probabilities(self, theta: Any = None) -> xr.DataArray:
        """Category probabilities ``(..., item, category, theta)``, zero beyond an item's last category."""
        coords = {"item": list(self.items), "category": np.arange(self.layout.n_categories.max())}
        return self._curve("probability", curves.probabilities, theta, coords)

    def expected_score(self, theta: Any = None) -> xr.DataArray:
        """Expected item scores ``(..., item, theta)`` in the data's own values; P(right) for 0/1 items."""
        return self._curve("expected_score", curves.expected_score, theta, {"item": list(self.items)})

    def information(self, theta: Any = None) -> xr.DataArray:
        """Item information ``(..., item, theta)``."""
        return self._curve("information", curves.information, theta, {"item": list(self.items)})

    def test_characteristic(self, theta: Any = None) -> xr.DataArray:
        """The expected sum score ``(..., theta)``."""
        if self.unscored:
            return self.scored.test_characteristic(theta)
        return self._curve("expected_score", lambda *at: curves.expected_score(*at).sum(axis=-2), theta, {})

    def test_information(self, theta: Any = None) -> xr.DataArray:
        """Test information ``(..., theta)``."""
        if self.unscored:
            return self.scored.test_information(theta)
        return self._curve("information", lambda *at: curves.information(*at).sum(axis=-2), theta, {})

    def sem(self, theta: Any = None) -> xr.DataArray:
        """The conditional standard error of measurement, ``1 / sqrt(test information)``."""
        return (self.test_information(theta) ** -0.5).rename("sem")

    def marginal_reliability(self) -> xr.DataArray:
        """The population's mean of ``I / (I + 1 / sd^2)``, I being test information."""
        nodes = spaced(self.population, 4.8, np.ptp(self.grid()[:2]))
        information = self.test_information(nodes)
        weighted = information / (information + self.prior.sd**-2) * self.prior.weights(nodes)
        return weighted.sum("theta", skipna=False).rename("marginal_reliability")

    def sum_score_likelihood(self, theta: Any = None) -> xr.DataArray:
        """The probability of each sum score ``(..., sum_score, theta)``, by Lord and Wingersky."""
        if self.unscored:
            return self.scored.sum_score_likelihood(theta)
        scores, _ = likelihood.sum_score_likelihood(
            self.layout, np.zeros((curves.first_row(self.layout)[-1], 1))
        )

        def chances(*at: Any) -> np.ndarray:
            return likelihood.sum_score_likelihood(self.layout, curves.log_probs(*at))[1]

        return self._curve("probability", chances, theta, {"sum_score": scores})

    def item_map(self, rp: float = 0.7) -> xr.DataArray:
        """Where each step is passed with probability `rp`, ``(..., step)``.

        A right-or-wrong item has one step. The location is NaN where guessing alone reaches `rp`.
        """
        if not 0 < rp < 1:
            raise ModelError(f"rp is a response probability between 0 and 1, such as 0.7; it is {rp!r}.")
        found = self.parameters["intercept"].copy(data=curves.locations(self.layout, self.arrays, rp))
        gains = np.concatenate([np.diff(points) for points in self.layout.points])
        return found.isel(step=gains > 0).rename("location")

    def _curve(
        self, name: str, function: Callable[..., np.ndarray], theta: Any, coords: dict[str, Any]
    ) -> xr.DataArray:
        if theta is None:
            theta = np.median(self.mean) + np.median(self.sd) * np.linspace(-4, 4, 81)
        nodes = np.atleast_1d(np.asarray(theta, dtype=float))
        if nodes.ndim > 1 or not nodes.size or not np.isfinite(nodes).all():
            raise ModelError("theta must be a finite number or a list of them.")
        lead, flat = self.a.shape[:-1], self.flat_arrays
        found = np.empty((len(flat["a"]), *map(len, coords.values()), len(nodes)))
        each = max(TABLE_CELLS // (len(nodes) * curves.first_row(self.layout)[-1]), 1)

        def fill(start: int) -> None:
            some = {key: values[start : start + each] for key, values in flat.items()}
            found[start : start + each] = function(self.layout, some, nodes)

        in_threads(fill, range(0, len(found), each))
        drawn = {dim: self.parameters[dim] for dim in self.draw_dims if dim in self.parameters.coords}
        dims = (*self.draw_dims, *coords, "theta")
        return xr.DataArray(
            found.reshape(*lead, *found.shape[1:]), drawn | coords | {"theta": nodes}, dims, name
        )
