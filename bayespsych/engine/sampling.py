"""The one call to the sampler."""

import secrets
from collections.abc import Mapping
from typing import Any

import bayespsych.engine.backend.preload  # noqa: F401

import numpy as np
import pymc as pm
import xarray as xr

from bayespsych.draws import MAX_RHAT, MIN_ESS, convergence
from bayespsych.engine.backend.nuts import Chains, run_nuts
from bayespsych.engine.backend.threads import one_blas_thread
from bayespsych.engine.copies import for_sampling
from bayespsych.engine.design import corrected, weighing_of
from bayespsych.engine.observed import specification_in
from bayespsych.engine.stand_in import StandIns
from bayespsych.engine.target import CHECKED_DRAWS, Target, checked_draws
from bayespsych.engine.warm_start import FEW_PARAMETERS, Frame, normal_frame
from bayespsych.errors import ModelError, listing, require_whole
from bayespsych.progress import show_progress, working

# After divergences the run is repeated with these higher acceptance rates, which shorten the steps.
CAUTIOUS_RATES = (0.95, 0.99)
MOST_REFINEMENTS = 2
# Up to this R-hat, chains of at least this many draws in all are slow and not stuck, so running on will do.
SLOW_RHAT, FULL_RUN = 1.05, 4000
MOST_THINNING = 4
# In a near normal of this many dimensions NUTS takes 15 steps, and ends about as far from the mean as it began. Seven
# mix that distance better, unless the steps prove shorter than this.
MANY_PARAMETERS, SHALLOW, SHORTEST_STEP = 200, 3, 0.2
DEEPEST = 10
# Past this many, seven steps go far enough only at the lower acceptance rate.
VERY_MANY_PARAMETERS, BOLD_RATE, USUAL_RATE = 1000, 0.65, 0.8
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
    stand_in: bool = True,
) -> xr.DataTree:
    """Draw from a model's posterior with nutpie's NUTS.

    A factory's chains start around the mode, in coordinates set by its curvature. A run with divergences is
    repeated with shorter steps, and one whose grid proves too coarse with a finer grid, at most twice each. A
    full-length run that narrowly misses its R-hat or ESS is doubled and thinned, also at most twice.

    Parameters
    ----------
    model : pm.Model
        From a factory, extended or not, or any model whose free variables are continuous.
    seed : int, optional
        The same seed gives the same draws on any number of cores. Without one, a fresh seed is recorded.
    draws, chains : int
        The draws kept from each chain, and the number of chains.
    progress : bool
        Whether to show the progress of a run that lasts.
    tune : int, optional
        Warm-up iterations of each chain.
    target_accept : float, optional
        The acceptance rate that sets the step size. Giving it turns off the repeats after divergences.
    cores : int, optional
        Chains run at once. The default is the variable BAYESPSYCH_CORES, or else every core.
    stand_in : bool
        Whether a few people, or for a G study a balanced one, may stand in for the data. The error is measured
        afterwards, and a run in which it could move a mean by a tenth of its SD is repeated, in the end without one.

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
    specification, model = specification_in(model), for_sampling(model)
    hints = getattr(specification, "sampler", {})
    rate = target_accept or hints.get("target_accept", 0)
    rates = [rate, *(higher for higher in CAUTIOUS_RATES if target_accept is None and higher > rate)]
    target = Target(model, getattr(specification, "start", {}), cores)
    weighing = weighing_of(target)
    design = {"discount": weighing.discount} if weighing and weighing.discount > 1 else {}
    settings: dict[str, Any] = {"draws": int(draws), "chains": int(chains)}
    settings |= {"cores": target.cores, "adaptation": "low_rank" if hints.get("ridge") else "diag"}
    if target.size * draws * chains > MOST_VALUES:
        raise ModelError(f"{chains} chains of {draws} draws would hold too many values. Lower draws=.")

    attempts, refinements, thinning = 0, 0, 1
    may_lengthen = chains > 1 and draws * chains >= FULL_RUN
    runs: list[Chains] = []
    with one_blas_thread(), show_progress(progress), working("Sampling"):
        course = Course(target, hints, hints.get("whiten", specification is not None), stand_in)
        while True:
            attempts += 1
            settings |= {"tune": tune or course.warm_up, "maxdepth": course.depth}
            settings["target_accept"] = rates[0] or course.rate
            for k in range(len(runs), thinning):
                runs.append(run_nuts(course.density, course.start, seed=int(seed) + (k << 32), **settings))
            points, statistics = _thinned(runs)
            if not course.passes(points, statistics):
                runs.clear()
                continue
            idata = target.trace(points, statistics)
            if weighing:
                # The totals stay those of the weighted posterior, in which the priors did their work.
                points, design["design_effect"] = corrected(target, weighing, points)
                idata["posterior"] = target.trace(points, statistics)["posterior"]
            posterior = idata["posterior"].to_dataset()
            refinable = target.likelihood if refinements < MOST_REFINEMENTS else None
            if refinable and refinable.refine(checked_draws(model, posterior)):
                refinements += 1
                course.lay()
                runs.clear()
            elif statistics["diverging"].any() and len(rates) > 1:
                rates.pop(0)
                runs.clear()
            elif may_lengthen and thinning < MOST_THINNING and _mixes_slowly(posterior):
                thinning *= 2
            else:
                break
    idata["posterior"].attrs.update(
        inference_library="nutpie",
        seed=int(seed),
        tuning_steps=settings["tune"],
        target_accept=settings["target_accept"],
        attempts=attempts,
        thinning=thinning,
        **course.record,
        **design,
        **{} if stand_in else {"asked_stand_in": 0},
        **{f"asked_{name}": x for name, x in (("tune", tune), ("target_accept", target_accept)) if x},
    )
    return idata


def _thinned(runs: list[Chains]) -> Chains:
    """Runs end to end, thinned to the length of one."""
    step, (chains, draws, _) = len(runs), runs[0][0].shape
    every = {name: np.hstack([statistics[name] for _, statistics in runs]) for name in runs[0][1]}
    kept = {name: values[:, ::step] for name, values in every.items()}
    # A divergence counts even when its draw is not kept.
    kept["diverging"] = every["diverging"].reshape(chains, draws, step).any(-1)
    return np.ascontiguousarray(np.hstack([points for points, _ in runs])[:, ::step]), kept


def _mixes_slowly(posterior: xr.Dataset) -> bool:
    found = convergence(posterior)
    rhat = found["rhat"].max()
    return bool(rhat < SLOW_RHAT and (rhat > MAX_RHAT or found["ess_bulk"].min() < MIN_ESS))


class Course:
    """The `density` that chains follow, in their coordinates: the model's own, or that of a stand-in."""

    def __init__(self, target: Target, hints: Mapping[str, Any], whitened: bool, stand_in: bool) -> None:
        self._target, self._whitened, self._stand_in = target, whitened, stand_in
        # On a ridge the start is a better centre than the mode, and warm-up must learn the ridge's direction.
        self._climb = not hints.get("ridge")
        # A factory's own frame saves a large model some seconds, unless it has since gained or lost a parameter.
        given = hints.get("frame")
        large = target.size > FEW_PARAMETERS or target.sketch_sizes
        usable = whitened and large and given and len(given.centre) == target.size
        self._frame: Frame | None = given if usable else None
        self._tune, self.depth = hints.get("tune", 300), DEEPEST
        self.lay()

    def lay(self) -> None:
        """Make the density for the likelihood as it now stands."""
        target = self._target
        for last in (False, True):
            self._exact = exact = target.exact()
            if self._whitened:
                centre, basis = self._frame or (target.start, None)
                self._frame = normal_frame(exact, target.near, centre, target.size, basis, self._climb)
            if last or not (self._frame and target.likelihood):
                break
            # A look at the normal approximation saves most refits.
            draws = exact.unconstrained(np.random.default_rng(0).normal(size=(CHECKED_DRAWS, target.size)))
            if not target.likelihood.refine(target.parameters_at(draws)):
                break
        possible = self._frame and self._stand_in and target.sketch_sizes
        self._stand_ins = StandIns(target, exact, self._frame) if self._frame and possible else None
        self._choose()

    @property
    def warm_up(self) -> int:
        """Where a stand-in serves, the posterior is so near a normal that only the step size is left to find."""
        return (150 if self.record and self._climb else self._tune) if self._frame else 500

    @property
    def rate(self) -> float:
        """The acceptance rate, unless the user or the factory asks for one."""
        return BOLD_RATE if self.depth == SHALLOW and self._target.size > VERY_MANY_PARAMETERS else USUAL_RATE

    def start(self, seed: int) -> np.ndarray:
        noise = np.random.default_rng(seed).uniform(-1, 1, self._target.size)
        return 2 * noise if self._frame else self._target.start + 0.3 * noise

    def passes(self, points: np.ndarray, statistics: Mapping[str, np.ndarray]) -> bool:
        """Whether draws from the density are as good as the model's own. If not, it gives way to a better one."""
        if self.depth < DEEPEST and statistics["step_size"].mean() < SHORTEST_STEP:
            self.depth = DEEPEST
            return False
        if not (self._stand_ins and self.record):
            return True
        if (error := self._stand_ins.error(points, statistics["lp"])) is None:
            self._choose()
            return False
        self.record["stand_in_error"] = error
        return True

    def _choose(self) -> None:
        found = self._stand_ins.next() if self._stand_ins else None
        self.record: dict[str, float] = {"stand_in": found.size} if found else {}
        self.density = found.density if found else self._exact
        self.depth = SHALLOW if found and self._climb and self._target.size > MANY_PARAMETERS else DEEPEST
        if self._frame and not found:
            self.density.rebase(*(self._stand_ins.frame() if self._stand_ins else self._frame.aligned()))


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
