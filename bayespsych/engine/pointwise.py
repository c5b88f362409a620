"""A factory's likelihood under the draws of a fit: each person's log-likelihood, and new data."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.graph.traversal import ancestors

from bayespsych.draws import SAMPLE_DIMS, thin
from bayespsych.engine.backend.threads import one_blas_thread
from bayespsych.engine.graphs import graph_work
from bayespsych.engine.observed import Arrays, likelihood_of
from bayespsych.engine.target import CHECKED_DRAWS, parameters_under
from bayespsych.errors import ModelError, listing, warn
from bayespsych.progress import counted

MOST_REFINEMENTS = 3


class Observations:
    """A model's observed variable, for the people of whom anything was observed.

    It reads the likelihood's parameters off their nearest names, so the draws may come from other priors.
    """

    def __init__(self, model: pm.Model, posterior: xr.Dataset) -> None:
        found = likelihood_of(model)
        assert found
        self._model, (variable, self._likelihood, self._parameters) = model, found
        values, dims = self._likelihood.values, model.named_vars_to_dims[variable.name]
        self._seen = ~np.isnan(values).reshape(len(values), -1).all(axis=1)
        coords = {dim: list(model.coords[dim]) for dim in dims}
        self.observed = xr.DataArray(values, coords, dims, variable.name)[self._seen]
        # ArviZ tells counts from measurements by their type, which has no room for a gap.
        whole = self._likelihood.discrete and np.isin(self.observed, np.arange(-128, 128)).all()
        self.observed = self.observed.astype(np.int8 if whole else values.dtype)
        few = self._at(thin(posterior, CHECKED_DRAWS))
        for _ in range(MOST_REFINEMENTS):
            if not self._likelihood.refine(few):
                break
        for problem in self._likelihood.problems(few):
            warn(problem)

    def log_likelihood(self, posterior: xr.Dataset) -> xr.DataArray:
        people = self.observed.isel(dict.fromkeys(self.observed.dims[1:], 0), drop=True).astype(float)
        return self._under(posterior, people, self._likelihood.pointwise, "Log-likelihood")

    def replicates(self, posterior: xr.Dataset, rng: np.random.Generator) -> xr.DataArray:
        return self._under(
            posterior, self.observed, partial(self._likelihood.simulate, rng=rng), "Simulating"
        )

    def _under(
        self, posterior: xr.Dataset, like: xr.DataArray, function: Callable[[Arrays], np.ndarray], stage: str
    ) -> xr.DataArray:
        draws = self._at(posterior)
        found = np.empty((len(draws), *like.shape), like.dtype)
        with one_blas_thread():
            for k, draw in enumerate(counted(draws, stage)):
                found[k] = function(draw)[self._seen]
        coords = {dim: posterior[dim] for dim in SAMPLE_DIMS} | {dim: like[dim] for dim in like.dims}
        return xr.DataArray(found.reshape(*map(len, coords.values())), coords, list(coords), like.name)

    @graph_work()
    def _at(self, posterior: xr.Dataset) -> list[Arrays]:
        model, outputs = self._model, list(self._parameters.values())
        known = [each for each in (*model.deterministics, *model.free_RVs) if each.name in posterior]
        needed = [each for each in ancestors(outputs, blockers=known) if each in (*known, *model.free_RVs)]
        if lacking := [each.name for each in needed if each not in known]:
            raise ModelError(
                f"This fit's draws lack {listing(lacking)}, which its likelihood takes. Fit it again."
            )
        arrays = [
            posterior[each.name]
            .transpose(*SAMPLE_DIMS, *model.named_vars_to_dims.get(each.name, [...]))
            .to_numpy()
            for each in needed
        ]
        return parameters_under(needed, arrays, self._parameters)
