"""The G-study model: a variance component for each effect, with the effects integrated out."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.distributions.transforms import Transform
from pytensor.tensor import TensorVariable
from scipy.optimize import minimize

from bayespsych.data.ratings import RatingsSource
from bayespsych.engine.backend.variables import LogTransform
from bayespsych.engine.graphs import graph_work
from bayespsych.engine.observed import observed
from bayespsych.engine.parameters import Law, parameter
from bayespsych.engine.priors import PriorChoices, Priors
from bayespsych.engine.specification import Prior, Specification
from bayespsych.errors import DataError, ModelError
from bayespsych.gtheory.allocation import Allocation, allocate
from bayespsych.gtheory.design import Design
from bayespsych.gtheory.model.likelihood import ScoresLikelihood
from bayespsych.gtheory.model.stand_in import MeanSquares
from bayespsych.gtheory.options import GStudyOptions, GStudySetup

# The default half-t prior on each SD, with scales in units of the scores' SD. Effects without the target have
# few levels, and at the wider scale their prior pulls phi's interval below the truth too often.
PRIOR_DF, WITH_TARGET, WITHOUT_TARGET = 4, 0.5, 0.35
# The SD of the grand mean's normal prior, in the same units. It is flat wherever a posterior lies.
MEAN_WIDTH = 100
# A residual SD this small, in the same units, is rounding error.
NO_RESIDUAL = 1e-5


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
    ``variance`` along ``effect``, and ``mean``. The observed variable ``scores`` has a row for each target, whose
    log-likelihood is given the other rows.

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
    likelihood = ScoresLikelihood(allocation, target)
    typical = scale * _typical_sds(likelihood.standardised, widths)
    squares = likelihood.mean_squares

    with pm.Model() as model:
        variance, table, start = _variances(allocation, priors, scale * widths, typical, squares)
        spread = pt.sqrt((MEAN_WIDTH * scale) ** 2 + (variance * squares.shares[0]).sum())
        mean = pm.Normal("mean", centre, spread, transform=StandardErrors(MEAN_WIDTH * scale))
        # ArviZ takes no slash in a name, and PyMC no dim that is named like a variable.
        names = (str(labels.name).replace("/", "_") for labels in likelihood.labels)
        dims = [name + "_" * (name in (*model.named_vars, "scores")) for name in names]
        model.add_coords(dict(zip(dims, likelihood.labels, strict=True)))
        observed("scores", likelihood, {"variance": variance, "mean": mean}, dims)

    options = GStudyOptions(design=str(design), score=str(allocation.ratings.scores.name), target=target)
    setup = GStudySetup(
        single={owner: list(facets) for owner, facets in design.single.items()},
        balanced=likelihood.is_balanced,
        levels=tuple(map(allocation.levels, design.terms)),
        sizes=allocation.sizes(target),
        weights=allocation.weights(target),
        relabelled=tuple(
            facet
            for facet in design.facets
            if allocation.levels(design.written.closure([facet])) > allocation.levels(frozenset([facet]))
        ),
    )
    return Specification("gstudy", allocation.ratings, options, setup, table, start).attach(model)


def prior_scales(design: Design, target: str) -> np.ndarray:
    """The scale of each effect's default prior, in units of the scores' SD."""
    measured = design.measured(target)
    return np.array([WITH_TARGET if term & measured else WITHOUT_TARGET for term in design.terms])


def _variances(
    allocation: Allocation,
    chosen: PriorChoices,
    scales: np.ndarray,
    typical: np.ndarray,
    squares: MeanSquares,
) -> tuple[TensorVariable, list[Prior], dict[str, Any]]:
    """The variance of each effect, from its SD, with the table of priors and starting values."""
    design, model = allocation.design, pm.modelcontext(None)
    priors = Priors(chosen)
    if "mean" in priors:
        raise ModelError(
            "The grand mean's wide prior cannot be replaced. pm.do(model, {'mean': 3}) fixes it."
        )
    places = {name: design.position(name) for name in priors.replaced if name != "sd"}
    if len(set(places.values())) < len(places):
        raise ModelError("priors= names one effect twice.")
    # What higher effects add to each one's levels. A low floor leaves the residual on the log scale.
    floor, start = np.maximum(squares.loadings @ typical**2 - typical**2, 1e-3 * typical**2), {}
    laws: list[Law] = []

    def free(name: str, meaning: str, at: list[int], suffix: str = "") -> TensorVariable:
        model.add_coord(f"effect{suffix}", [design.effects[k] for k in at])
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
            transform = MeanSquareScale(floor[at], squares.errors[at])
            model.create_value_var(created, default_transform=transform, transform=pm.util.UNSET)
        start[f"sd{suffix}"] = typical[at]
        laws.append(Law(np.isin(range(len(typical)), at), created))
        return created

    rest = [k for k in range(len(typical)) if k not in places.values()]
    if not places:
        sd = free("sd", "the SD of each effect", rest)
    else:
        parts = [free(name, f"the SD of {design.effects[k]}", [k], f"_{k}") for name, k in places.items()]
        parts += [free("sd", "the SD of each other effect", rest, "_other")] if rest else []
        model.add_coord("effect", design.effects)
        order = np.argsort([*places.values(), *rest])
        sd = parameter("sd", pt.concatenate(parts)[order], "effect", laws)
    squared = [Law(law.reaches, change_dist_size(law.prior, (), expand=True) ** 2) for law in laws]
    width = MEAN_WIDTH * allocation.scores.std(ddof=1)
    priors.fixed("mean", f"Normal({allocation.scores.mean():.4g}, {width:.4g})", "the grand mean")
    return parameter("variance", sd**2, "effect", squared), priors.table(), start


def _typical_sds(kernel: Callable[..., Any], scales: np.ndarray) -> np.ndarray:
    """The mode of the log SDs under the default prior, in units of the scores' SD."""
    count = len(scales)

    def loss(log_sd: np.ndarray) -> tuple[float, np.ndarray]:
        sd = np.exp(log_sd)
        value, gradient, _ = kernel(sd**2, np.zeros(1))
        tail = sd**2 / (PRIOR_DF * scales**2)
        value += (log_sd - (PRIOR_DF + 1) / 2 * np.log1p(tail)).sum()
        gradient = 2 * gradient * sd**2 + 1 - (PRIOR_DF + 1) * tail / (1 + tail)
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


class MeanSquareScale(Transform):
    """Samples an SD through log(1 + variance / floor) = step * softplus(value).

    The data inform log(floor + variance), the log of a mean square, with an error of about `step`. On the
    log of the SD alone, a component near zero has a long flat tail that ends in a cliff, where the sampler
    diverges. On this scale the tail is exponential and the cliff is a unit normal.
    """

    name = "meansquare"

    def __init__(self, floor: np.ndarray, step: np.ndarray) -> None:
        self.floor, self.step = floor, step

    def forward(self, sd: TensorVariable, *_: Any) -> TensorVariable:
        softplus = pt.log1p(sd**2 / self.floor) / self.step
        return softplus + pt.log(-pt.expm1(-softplus))

    def backward(self, value: TensorVariable, *_: Any) -> TensorVariable:
        return pt.sqrt(self.floor * pt.expm1(self.step * pt.softplus(value)))

    def log_jac_det(self, value: TensorVariable, *_: Any) -> TensorVariable:
        rise, level = self.step * pt.softplus(value), np.log(self.step * np.sqrt(self.floor) / 2)
        return level - pt.log(pt.expm1(rise)) / 2 + rise - pt.softplus(-value)


class StandardErrors(Transform):
    """Samples the grand mean in units of its standard error, or a facet with few levels makes a funnel.

    A transform sees only its variable's arguments, so the prior's variance is `width` squared plus the squared error.
    """

    name = "standardised"

    def __init__(self, width: float) -> None:
        self.width = width

    def _error(self, inputs: Sequence[TensorVariable]) -> TensorVariable:
        return pt.sqrt(inputs[-1] ** 2 - self.width**2)

    def forward(self, mean: TensorVariable, *inputs: Any) -> TensorVariable:
        return (mean - inputs[-2]) / self._error(inputs)

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return inputs[-2] + value * self._error(inputs)

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return pt.log(self._error(inputs))
