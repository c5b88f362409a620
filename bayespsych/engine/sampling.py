"""The one call to the sampler."""

import os
import secrets
from collections.abc import Callable
from typing import Any

import bayespsych.engine.backend.preload  # noqa: F401

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from bayespsych.draws import MAX_RHAT, SAMPLE_DIMS, TOTAL_LOG_LIKELIHOOD, convergence
from bayespsych.engine.backend.density import LogDensity
from bayespsych.engine.backend.nuts import run_nuts
from bayespsych.engine.backend.points import evaluate_at, starting_point
from bayespsych.engine.backend.threads import one_blas_thread
from bayespsych.engine.graphs import graph_work
from bayespsych.engine.warm_start import whiten
from bayespsych.errors import ModelError, listing, require_whole

# After divergences the run is repeated with these higher acceptance rates, which shorten the steps.
CAUTIOUS_RATES = (0.95, 0.99)
MOST_REFINEMENTS = 2
# Up to this R-hat, chains of at least this many draws in all are slow and not stuck, so running on will do.
SLOW_RHAT, FULL_RUN = 1.05, 4000
MOST_VALUES = 2 * 10**9


def sample(
    model: pm.Model,
    *,
    seed: int | None = None,
    draws: int = 1000,
    chains: int = 4,
    progress: bool = True,
    tune: int | None = None,
    target_accept: float | None = None,
    cores: int | None = None,
) -> xr.DataTree:
    """Draw from a model's posterior with nutpie's NUTS.

    The model is compiled once for each structure, and kept on disk for any data. A factory's chains start
    around the mode, in coordinates set by its curvature. A run with divergences is repeated with
    shorter steps, and one whose grid proves too coarse with a finer grid, at most twice each. A
    full-length run that narrowly misses its R-hat is run once more, twice as long, keeping every second draw.

    Parameters
    ----------
    model : pm.Model
        From a factory, extended or not, or any model whose free variables are continuous.
    seed : int, optional
        The same seed gives the same draws on any number of cores. Without one, a fresh seed is recorded.
    draws, chains : int
        The draws kept from each chain, and the number of chains.
    progress : bool
        Whether to show a progress bar.
    tune : int, optional
        Warm-up iterations of each chain.
    target_accept : float, optional
        The acceptance rate that sets the step size. Giving it turns off the repeats after divergences.
    cores : int, optional
        Chains run at once. The default is the variable BAYESPSYCH_CORES, or else every core.

    Returns
    -------
    DataTree
        ``posterior``, ``sample_stats``, and ``log_prior`` with each free variable's summed log density.
        ``sample_stats`` has the totals ``log_prior`` and ``total_log_likelihood``.

    Examples
    --------
    >>> import bayespsych as bp
    >>> model = bp.models.irt(bp.datasets.load("lsat7"), "2pl")
    >>> idata = bp.sample(model, seed=1, progress=False)
    >>> idata.posterior["a"].shape
    (4, 1000, 5)
    """
    seed = secrets.randbits(31) if seed is None else seed
    _check_request(model, seed, draws, chains, tune, cores, target_accept)
    specification = getattr(model, "specification", None)
    hints = getattr(specification, "sampler", {})
    grid = getattr(specification, "grid", None)
    rate = target_accept or hints.get("target_accept", 0.8)
    rates = [rate, *(higher for higher in CAUTIOUS_RATES if target_accept is None and higher > rate)]
    cores = cores or int(os.environ.get("BAYESPSYCH_CORES", 0)) or None
    settings: dict[str, Any] = {"seed": int(seed), "draws": int(draws), "chains": int(chains), "cores": cores}
    whitened, ridge = hints.get("whiten", specification is not None), hints.get("ridge", False)
    # On a ridge the start is a better centre than the mode, and warm-up must learn the ridge's direction.
    target = Target(model, getattr(specification, "start", {}), whitened, climb=not ridge)
    settings["adaptation"] = "low_rank" if ridge else "diag"
    if target.size * draws * chains > MOST_VALUES:
        raise ModelError(f"{chains} chains of {draws} draws would hold too many values. Lower draws=.")

    attempts, refinements, thinning = 0, 0, 1
    may_lengthen = chains > 1 and draws * chains >= FULL_RUN
    with one_blas_thread():
        density, start = target.prepare()
        # A look at the normal approximation saves most refits.
        if grid and density.centre.size and grid.refine(target.approximate(density)):
            density, start = target.prepare()
        while True:
            attempts += 1
            warm_up = tune or (hints.get("tune", 300) if density.centre.size else 500)
            points, statistics = run_nuts(
                density,
                start,
                tune=warm_up,
                thinning=thinning,
                target_accept=rates[0],
                progress_bar=progress,
                **settings,
            )
            idata = target.trace(points, statistics)
            posterior = idata["posterior"].to_dataset()
            if grid and refinements < MOST_REFINEMENTS and grid.refine(posterior):
                refinements += 1
                density, start = target.prepare()
            elif statistics["diverging"].any() and len(rates) > 1:
                rates.pop(0)
            elif may_lengthen and MAX_RHAT < convergence(posterior, ["rhat"])["rhat"].max() < SLOW_RHAT:
                may_lengthen, thinning = False, 2
            else:
                break
    idata["posterior"].attrs.update(
        inference_library="nutpie",
        seed=int(seed),
        tuning_steps=warm_up,
        target_accept=rates[0],
        attempts=attempts,
        thinning=thinning,
        **{f"asked_{name}": x for name, x in (("tune", tune), ("target_accept", target_accept)) if x},
    )
    return idata


def _check_request(
    model: pm.Model, seed: Any, draws: Any, chains: Any, tune: Any, cores: Any, target_accept: Any
) -> None:
    for name, value, least in (("seed", seed, 0), ("draws", draws, 4), ("chains", chains, 1)):
        require_whole(value, name, least)
    for name, value in (("tune", tune), ("cores", cores)):
        if value is not None:
            require_whole(value, name, 1)
    if target_accept is not None and not 0 < target_accept < 1:
        raise ModelError(f"target_accept must lie between 0 and 1; it is {target_accept!r}.")
    if not isinstance(model, pm.Model) or not model.free_RVs:
        raise ModelError("sample needs a PyMC model with free variables, such as bp.models.irt(data, '2pl').")
    if discrete := model.discrete_value_vars:
        raise ModelError(f"NUTS cannot move the discrete {listing(discrete)}. Use pm.sample for this model.")


class Target:
    """A model, seen as a density over flat points."""

    @graph_work()
    def __init__(self, model: pm.Model, start: Any, whitened: bool, climb: bool = True) -> None:
        self.model, self.whitened, self.climb = model, whitened, climb
        parts = starting_point(model, start)
        self.shapes = [part.shape for part in parts]
        self.start = np.concatenate([part.ravel() for part in parts])
        self.size = len(self.start)
        self.terms = [term.sum() for term in model.logp(sum=False)]
        self.variables = [*model.free_RVs, *model.deterministics]
        self.named = model.replace_rvs_by_values(self.variables)

    def prepare(self) -> tuple[LogDensity, Callable[[int], np.ndarray]]:
        """The compiled density, and a function from a chain's seed to its starting point."""
        with graph_work():
            density = LogDensity(pt.add(*self.terms), self.model.value_vars, self.shapes)
        if not np.isfinite(density(self.start)[0]):
            raise ModelError(
                "The model's density is not finite where sampling starts. Check that each prior's numbers "
                "are valid (an SD must be positive); model.debug() shows the term."
            )
        if self.whitened and whiten(density, self.start, self.climb):
            return density, lambda seed: np.random.default_rng(seed).uniform(-2, 2, self.size)
        return density, lambda seed: self.start + np.random.default_rng(seed).uniform(-0.3, 0.3, self.size)

    @graph_work()
    def approximate(self, density: LogDensity) -> xr.Dataset:
        """A few draws of the normal approximation."""
        points = density.unconstrained(np.random.default_rng(0).normal(size=(1, 20, self.size)))
        return self._dataset(self.variables, self._at(points, self.named))

    @graph_work()
    def values_at(self, point: np.ndarray) -> dict[str, np.ndarray]:
        """The free variables at one unconstrained point."""
        free = self.model.free_RVs
        values = self._at(point[None, None], self.named[: len(free)])
        return {rv.name: value[0, 0] for rv, value in zip(free, values, strict=True)}

    @graph_work()
    def trace(self, points: np.ndarray, statistics: dict[str, np.ndarray]) -> xr.DataTree:
        free = self.model.free_RVs
        priors = [term.sum() for term in self.model.logp(free, jacobian=False, sum=False)]
        with_jacobian, *results = self._at(points, [pt.add(*self.terms[: len(free)]), *priors, *self.named])
        log_prior = {rv.name: (SAMPLE_DIMS, values) for rv, values in zip(free, results, strict=False)}
        totals = {
            "log_prior": sum(results[: len(free)]),
            TOTAL_LOG_LIKELIHOOD: statistics["lp"] - with_jacobian,
        }
        posterior = self._dataset(self.variables, results[len(free) :])
        coords = {dim: posterior[dim] for dim in SAMPLE_DIMS}
        stats = {name: (SAMPLE_DIMS, values) for name, values in (statistics | totals).items()}
        groups = {"sample_stats": xr.Dataset(stats, coords), "log_prior": xr.Dataset(log_prior, coords)}
        return xr.DataTree.from_dict({"posterior": posterior, **groups})

    def _at(self, points: np.ndarray, outputs: list[Any]) -> list[np.ndarray]:
        results = evaluate_at(self.model.value_vars, outputs, points.reshape(-1, self.size), self.shapes)
        return [result.reshape(*points.shape[:2], *result.shape[1:]) for result in results]

    def _dataset(self, variables: list[Any], results: list[np.ndarray]) -> xr.Dataset:
        arrays = {}
        for variable, values in zip(variables, results, strict=True):
            given = self.model.named_vars_to_dims.get(variable.name) or [None] * variable.ndim
            dims = [dim or f"{variable.name}_dim_{k}" for k, dim in enumerate(given)]
            arrays[variable.name] = ((*SAMPLE_DIMS, *dims), values)
        dataset = xr.Dataset(arrays)
        labels = {dim: self.model.coords.get(dim) for dim in dataset.dims}
        return dataset.assign_coords(
            {
                dim: np.arange(dataset.sizes[dim]) if given is None else list(given)
                for dim, given in labels.items()
            }
        )
