"""The G-study model: a variance component for each effect, with the effects integrated out."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Transform
from pytensor.graph import ancestors
from pytensor.tensor import TensorVariable
from scipy.optimize import minimize

from bayespsych.data.ratings import RatingsSource
from bayespsych.engine.backend.op import kernel_op
from bayespsych.engine.backend.variables import LogTransform
from bayespsych.engine.graphs import graph_work
from bayespsych.engine.priors import PriorChoices, Priors, constant
from bayespsych.engine.specification import Prior, Specification
from bayespsych.errors import DataError, ModelError
from bayespsych.gtheory.allocation import Allocation, allocate
from bayespsych.gtheory.design import Design
from bayespsych.gtheory.model.reduction import Balanced, reduce
from bayespsych.gtheory.options import GStudyOptions, GStudySetup
from bayespsych.gtheory.strata import stratify

# The default half-t prior on each SD, with scales in units of the scores' SD. Effects without the target have
# few levels, and at the wider scale their prior pulls phi's interval below the truth too often.
PRIOR_DF, WITH_TARGET, WITHOUT_TARGET = 4, 0.5, 0.35
# A residual SD this small, in the same units, is rounding error.
NO_RESIDUAL = 1e-5
# With this many levels of every effect the posterior is near normal. Longer steps then save a third of the
# gradients, and a short warm-up finds them. With fewer they diverge.
ENOUGH_LEVELS, LONG_STEPS = 4, {"target_accept": 0.65, "tune": 150}


@graph_work()
def gstudy(
    source: RatingsSource,
    design: Design | str,
    score: str = "score",
    target: str = "person",
    *,
    priors: PriorChoices = None,
    **reading: Any,
) -> pm.Model:
    """A G study's model, unsampled.

    A score is a grand mean plus a normal effect for each term of the design. The posterior holds ``sd`` and
    ``variance`` along ``effect``, and ``mean``.

    Parameters
    ----------
    source, design, score, target, **reading
        As for `bayespsych.fit_gstudy`.
    priors : mapping, optional
        Priors on SDs, in the scores' units: ``"sd"`` for every effect, or an effect's name for one.

    Examples
    --------
    >>> import bayespsych as bp
    >>> model = bp.models.gstudy(bp.datasets.load("shrout_fleiss"), "person x rater")
    >>> model.coords["effect"]
    ('person', 'rater', 'residual')
    """
    Design(design).measured(target)
    allocation = allocate(source, design, score, target, **reading)
    design = allocation.design
    centre, scale = allocation.scores.mean(), allocation.scores.std(ddof=1)
    widths = prior_scales(design, target)
    kernel, data = reduce(stratify(allocation), (allocation.scores - centre) / scale)
    typical = scale * _typical_sds(kernel, data, widths)
    in_mean = [allocation.concentration(term, frozenset()) for term in design.terms]

    with pm.Model() as model:
        sd, table, start = _standard_deviations(allocation, priors, scale * widths, typical)
        variance = pm.Deterministic("variance", sd**2, dims="effect")
        # The mean is sampled in units of its standard error, or a facet with few levels makes a funnel.
        error = pt.sqrt((variance * constant(in_mean)).sum())
        offset = pm.Flat("mean_offset") * error
        pm.Deterministic("mean", constant(centre) + offset)
        parameters = [sd / constant(scale), pt.atleast_1d(offset / constant(scale))]
        standardised = kernel_op(kernel, parameters, data)
        pm.Potential("scores", standardised - constant(len(allocation.scores) * np.log(scale)))
        pm.Potential("mean_jacobian", pt.log(error))

    levels = [allocation.levels(term) for term in design.terms]
    sampler = LONG_STEPS if not isinstance(data, Balanced) and min(levels) >= ENOUGH_LEVELS else {}
    options = GStudyOptions(design=str(design), score=str(allocation.ratings.scores.name), target=target)
    setup = GStudySetup(
        single={owner: list(facets) for owner, facets in design.single.items()},
        balanced=isinstance(data, Balanced),
        levels=tuple(levels),
        sizes=allocation.sizes(target),
        weights=allocation.weights(target),
        relabelled=tuple(
            facet
            for facet in design.facets
            if allocation.levels(design.written.closure([facet])) > allocation.levels(frozenset([facet]))
        ),
    )
    return Specification("gstudy", allocation.ratings, options, setup, table, start, sampler).attach(model)


def prior_scales(design: Design, target: str) -> np.ndarray:
    """The scale of each effect's default prior, in units of the scores' SD."""
    measured = design.measured(target)
    return np.array([WITH_TARGET if term & measured else WITHOUT_TARGET for term in design.terms])


def _standard_deviations(
    allocation: Allocation, chosen: PriorChoices, scales: np.ndarray, typical: np.ndarray
) -> tuple[TensorVariable, list[Prior], dict[str, Any]]:
    """The SD of each effect, the table of priors, and starting values."""
    design, model = allocation.design, pm.modelcontext(None)
    priors = Priors(chosen)
    if "mean" in priors:
        raise ModelError("The grand mean has a flat prior, which cannot be replaced.")
    places = {name: design.position(name) for name in priors.replaced if name != "sd"}
    if len(set(places.values())) < len(places):
        raise ModelError("priors= names one effect twice.")
    resolution, start = _resolution(allocation, typical), {}

    def free(name: str, meaning: str, at: list[int], suffix: str = "") -> TensorVariable:
        transform = MeanSquareScale(constant(resolution[:, at]))
        transform.resolution.name = f"sd{suffix}_resolution"
        # PyMC lets a transform use only data that its variable depends on, so the data give the length.
        model.add_coord(
            f"effect{suffix}", [design.effects[k] for k in at], length=transform.resolution.shape[1]
        )
        default = f"HalfStudentT(nu={PRIOR_DF}, sigma=scale)"
        if name not in priors:
            meaning += f" (scale is {scales.max():.4g}"
            meaning += f", or {scales.min():.4g} for effects without the target)" if np.ptp(scales) else ")"
        created = priors.variable(
            name,
            default,
            meaning,
            support="positive",
            dims=f"effect{suffix}",
            variable=f"sd{suffix}",
            scale=scales[at],
        )
        if isinstance(model.rvs_to_transforms[created], LogTransform):
            del model.values_to_rvs[model.rvs_to_values[created]]
            model.create_value_var(created, default_transform=transform, transform=pm.util.UNSET)
        start[f"sd{suffix}"] = typical[at]
        return created

    rest = [k for k in range(len(typical)) if k not in places.values()]
    if not places:
        sd = free("sd", "the SD of each effect", rest)
    else:
        parts = [free(name, f"the SD of {design.effects[k]}", [k], f"_{k}") for name, k in places.items()]
        parts += [free("sd", "the SD of each other effect", rest, "_other")] if rest else []
        model.add_coord("effect", design.effects)
        order = constant(np.argsort([*places.values(), *rest]), int)
        sd = pm.Deterministic("sd", pt.concatenate(parts)[order], dims="effect")
    priors.fixed("mean", "Flat()", "the grand mean")
    return sd, priors.table(), start


def _typical_sds(kernel: Callable[..., Any], data: Sequence[np.ndarray], scales: np.ndarray) -> np.ndarray:
    """The mode of the log SDs under the default prior, in units of the scores' SD."""
    count = len(scales)

    def loss(log_sd: np.ndarray) -> tuple[float, np.ndarray]:
        sd = np.exp(log_sd)
        value, gradient, _ = kernel(sd, np.zeros(1), *data)
        tail = sd**2 / (PRIOR_DF * scales**2)
        value += (log_sd - (PRIOR_DF + 1) / 2 * np.log1p(tail)).sum()
        gradient = gradient * sd + 1 - (PRIOR_DF + 1) * tail / (1 + tail)
        return (-value, -gradient) if np.isfinite(value) else (1e100, np.zeros(count))

    bounds = [(np.log(NO_RESIDUAL), 2.0)] * count
    found = minimize(loss, np.full(count, -0.5 * np.log(count)), jac=True, method="L-BFGS-B", bounds=bounds)
    # With no residual the density does not fall as its SD goes to zero, so there is no posterior.
    without_residual, _ = loss(np.append(found.x[:-1], np.log(NO_RESIDUAL)))
    if found.x[-1] < np.log(10 * NO_RESIDUAL) or without_residual < found.fun + 3:
        raise DataError(
            "The other effects fit these scores exactly, as when raters never disagree, so "
            "the residual variance is zero and has no posterior. bp.classical.anova_components still applies."
        )
    return np.exp(found.x)


def _resolution(allocation: Allocation, sd: np.ndarray) -> np.ndarray:
    """Roughly, the variance that higher effects add to each effect's levels, and the error of its log."""
    terms = allocation.design.terms
    levels = np.array([allocation.levels(term) for term in terms])
    above = np.array([[term < other for other in terms] for term in terms])
    floor = levels * (above @ (sd**2 / levels))
    df = levels - np.max(above.T * levels, axis=1).clip(min=1)
    # The residual has nothing above it, and a low floor leaves it on the log scale.
    return np.array([np.maximum(floor, 1e-3 * sd**2), np.sqrt(2 / (df + 2))])


class MeanSquareScale(Transform):
    """Samples an SD through log(1 + variance / floor) = step * softplus(value).

    The data inform log(floor + variance), the log of a mean square, with an error of about `step`. On the
    log of the SD alone, a component near zero has a long flat tail that ends in a cliff, where the sampler
    diverges. On this scale the tail is exponential and the cliff is a unit normal.
    """

    name = "mean_square"

    def __init__(self, resolution: TensorVariable) -> None:
        self.resolution = resolution

    def _floor_and_step(self, inputs: Sequence[Any]) -> tuple[TensorVariable, TensorVariable]:
        # A copy of the model has its own copy of the data, which only the variable's inputs lead to.
        named = (found for found in ancestors(inputs) if found.name == self.resolution.name)
        resolution = next(named, self.resolution)
        return resolution[0], resolution[1]

    def forward(self, sd: TensorVariable, *inputs: Any) -> TensorVariable:
        floor, step = self._floor_and_step(inputs)
        softplus = pt.log1p(sd**2 / floor) / step
        return softplus + pt.log(-pt.expm1(-softplus))

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        floor, step = self._floor_and_step(inputs)
        return pt.sqrt(floor * pt.expm1(step * pt.softplus(value)))

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        floor, step = self._floor_and_step(inputs)
        rise = step * pt.softplus(value)
        return pt.log(step / 2) + (pt.log(floor) - pt.log(pt.expm1(rise))) / 2 + rise - pt.softplus(-value)
