"""The G-study model: a variance component for each effect, with the effects integrated out."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.distributions.transforms import Transform
from pytensor.tensor import TensorVariable
from scipy.optimize import minimize

from bayespsych.data.ratings import RatingsSource
from bayespsych.engine.backend.variables import LogTransform
from bayespsych.engine.correlations import FREE, correlation_matrix
from bayespsych.engine.graphs import graph_work
from bayespsych.engine.matrices import cholesky
from bayespsych.engine.observed import observed
from bayespsych.engine.parameters import Law, parameter
from bayespsych.engine.priors import PriorChoices, Priors
from bayespsych.engine.specification import Specification
from bayespsych.errors import DataError, ModelError, listing
from bayespsych.gtheory.allocation import Allocation, allocate
from bayespsych.gtheory.composites import MODEL_PAIR, ScoreVariables
from bayespsych.gtheory.design import Design
from bayespsych.gtheory.model.likelihood import Multivariate, Univariate
from bayespsych.gtheory.options import GStudyOptions, GStudySetup

# The default half-t prior on each SD, with scales in units of the scores' SD. Effects without the target have
# few levels, and at the wider scale their prior pulls phi's interval below the truth too often.
PRIOR_DF, WITH_TARGET, WITHOUT_TARGET = 4, 0.5, 0.42
# The SD of the grand mean's normal prior, in the same units. It is flat wherever a posterior lies.
MEAN_WIDTH = 100
# A residual SD this small, in the same units, is rounding error.
NO_RESIDUAL = 1e-5


@graph_work()
def gstudy(
    source: RatingsSource,
    design: Design | str,
    score: str | Sequence[str] = "score",
    target: str = "person",
    *,
    variable: str | None = None,
    priors: PriorChoices = None,
    **reading: Any,
) -> pm.Model:
    """A G study's model, unsampled.

    A score is a grand mean plus a normal effect for each term of the design. The posterior holds ``sd`` and
    ``variance`` along ``effect``, and ``mean``. With `variable`, these have the dim ``variate`` too, and there are
    also each effect's ``covariance`` and the universe scores' ``correlation``. The observed variable ``scores``
    has a row for each target, whose log-likelihood is given the other rows.

    Parameters
    ----------
    source, design, score, target, variable, **reading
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
    allocation = allocate(source, design, score, target, variable, **reading)
    design, chosen = allocation.design, Priors(priors)
    parts = [Univariate(part, target) for part in allocation.parts]
    several = Multivariate(allocation, target) if variable else None
    likelihood, widths = several or parts[0], prior_scales(design, target)
    if several:
        _require_no_total(allocation)
    figures = [_Figures.of(part, widths) for part in parts]
    found = (
        _Figures(*(np.stack(each, axis=-1) for each in zip(*figures, strict=True))) if several else figures[0]
    )

    with pm.Model() as model:
        along = MODEL_PAIR[: bool(several)]
        model.add_coords(dict.fromkeys(MODEL_PAIR, allocation.variables) if several else {})
        variance, start = _variances(design, chosen, found, along)
        components = {"variance": variance}
        if several:
            components = {"covariance": _covariances(design, target, chosen, variance, several.variables)}
        mean = _grand_mean(chosen, likelihood.components(components), found, along)
        # ArviZ takes no slash in a name, and PyMC no dim that is named like a variable.
        names = (str(labels.name).replace("/", "_") for labels in likelihood.labels)
        dims = [name + "_" * (name in (*model.named_vars, *model.coords, "scores")) for name in names]
        model.add_coords(dict(zip(dims, likelihood.labels, strict=True)))
        observed("scores", likelihood, components | {"mean": mean}, dims)

    name = str(allocation.ratings.scores.name)
    options = GStudyOptions(design=str(design), score=name, target=target, variable=variable)
    measured = design.measured(target)
    everyone = all(part.levels(measured) == allocation.levels(measured) for part in allocation.parts)
    setup = GStudySetup(
        single={owner: list(facets) for owner, facets in design.single.items()},
        balanced=all(part.is_balanced for part in parts) and everyone,
        levels=tuple(map(allocation.levels, design.terms)),
        sizes=allocation.sizes(target),
        weights=allocation.weights(target),
        relabelled=tuple(
            facet
            for facet in design.facets
            if allocation.levels(design.written.closure([facet])) > allocation.levels(frozenset([facet]))
        ),
        variables=several.variables if several else None,
    )
    return Specification("gstudy", allocation.ratings, options, setup, chosen.table(), start).attach(model)


def prior_scales(design: Design, target: str) -> np.ndarray:
    """The scale of each effect's default prior, in units of the scores' SD."""
    measured = design.measured(target)
    return np.array([WITH_TARGET if term & measured else WITHOUT_TARGET for term in design.terms])


class _Figures(NamedTuple):
    """What priors and coordinates take from the scores, in their units. Any variables are along a last axis."""

    centre: np.ndarray
    scale: np.ndarray
    # For each effect: its prior's scale, its likely SD, its share in the scores' mean, and its `MeanSquareScale`.
    widths: np.ndarray
    typical: np.ndarray
    in_mean: np.ndarray
    floor: np.ndarray
    step: np.ndarray

    @classmethod
    def of(cls, scores: Univariate, widths: np.ndarray) -> Self:
        (centre,), (scale,), squares = scores.centre, scores.scale, scores.mean_squares
        typical = scale * _typical_sds(scores.standardised, widths)
        # What higher effects add to each one's levels. A low floor leaves the residual on the log scale.
        floor = np.maximum(squares.loadings @ typical**2 - typical**2, 1e-3 * typical**2)
        return cls(centre, scale, scale * widths, typical, squares.shares[0], floor, squares.errors)


def _variances(
    design: Design, priors: Priors, found: _Figures, along: tuple[str, ...]
) -> tuple[TensorVariable, dict[str, Any]]:
    """The variance of each effect, from its SD, and starting values."""
    model, count = pm.modelcontext(None), len(design.terms)
    places = {name: design.position(name) for name in priors.replaced if name not in ("sd", "mean", FREE)}
    if len(set(places.values())) < len(places):
        raise ModelError("priors= names one effect twice.")
    start, laws = {}, list[Law]()

    def free(name: str, meaning: str, at: list[int], suffix: str = "") -> TensorVariable:
        model.add_coord(f"effect{suffix}", [design.effects[k] for k in at])
        default = f"HalfStudentT(nu={PRIOR_DF}, sigma=scale)"
        if name not in priors:
            wide, narrow = _written(found.widths.max(axis=0)), _written(found.widths.min(axis=0))
            meaning += (
                f" (scale is {wide}{f', or {narrow} for effects without the target' * (narrow != wide)})"
            )
        created = priors.variable(
            name,
            default,
            meaning,
            support="positive",
            dims=(f"effect{suffix}", *along),
            variable=f"sd{suffix}",
            scale=found.widths[at],
        )
        if isinstance(model.rvs_to_transforms[created], LogTransform):
            del model.values_to_rvs[model.rvs_to_values[created]]
            transform = MeanSquareScale(found.floor[at], found.step[at])
            model.create_value_var(created, default_transform=transform, transform=pm.util.UNSET)
        start[f"sd{suffix}"] = found.typical[at]
        laws.append(Law(np.isin(range(count), at), created))
        return created

    rest, dims = [k for k in range(count) if k not in places.values()], ("effect", *along)
    if not places:
        sd = free("sd", "the SD of each effect", rest)
    else:
        parts = [free(name, f"the SD of {design.effects[k]}", [k], f"_{k}") for name, k in places.items()]
        parts += [free("sd", "the SD of each other effect", rest, "_other")] if rest else []
        model.add_coord("effect", design.effects)
        sd = parameter("sd", pt.concatenate(parts)[np.argsort([*places.values(), *rest])], dims, laws)
    squared = [Law(law.reaches, change_dist_size(law.prior, (), expand=True) ** 2) for law in laws]
    return parameter("variance", sd**2, dims, squared), start


def _covariances(
    design: Design, target: str, priors: Priors, variance: TensorVariable, variables: ScoreVariables
) -> TensorVariable:
    """Each effect's matrix, with the universe scores' ``correlation``.

    Variables that share none of an effect's levels have no covariance in it.
    """
    linked, identity = variables.linked, np.eye(len(variables.names))
    shared = np.flatnonzero((linked > identity).any(axis=(1, 2)))
    pm.modelcontext(None).add_coord("shared_effect", [design.effects[k] for k in shared])
    matrices = correlation_matrix(priors, variables.names, ["shared_effect"], uniform=True)
    correlation, sd = (
        pt.as_tensor(linked * identity)[shared].set(matrices * linked[shared]),
        pt.sqrt(variance),
    )
    covariance = parameter("covariance", sd[:, :, None] * sd[:, None] * correlation, ("effect", *MODEL_PAIR))
    own = [design.as_written(term) <= design.measured(target) for term in design.terms]
    universe = covariance[np.flatnonzero(own)].sum(axis=0)
    sd = pt.sqrt(universe.diagonal())
    pm.Deterministic(
        "correlation", universe / (sd[:, None] * sd) * (1 - identity) + identity, dims=MODEL_PAIR
    )
    return covariance


def _grand_mean(
    priors: Priors, components: TensorVariable, found: _Figures, along: tuple[str, ...]
) -> TensorVariable:
    if "mean" in priors:
        raise ModelError(
            "The grand mean's wide prior cannot be replaced. pm.do(model, {'mean': 3}) fixes it."
        )
    width = MEAN_WIDTH * found.scale
    priors.fixed("mean", f"Normal({_written(found.centre)}, {_written(width)})", "the grand mean")
    shares = np.sqrt(found.in_mean).reshape(len(found.in_mean), -1) / found.scale
    errors = (components * shares[:, :, None] * shares[:, None]).sum(axis=0)
    return pm.CustomDist(
        "mean",
        found.centre,
        width,
        cholesky(pt, errors, found.scale.size) * found.scale,
        logp=lambda value, centre, width, _: pm.logp(pm.Normal.dist(centre, width), value),
        random=lambda centre, width, _, rng, size: rng.normal(centre, width, size),
        support_point=lambda rv, _, centre, *__: centre + pt.zeros_like(rv),
        signature="(),(),(k,k)->()",
        transform=StandardErrors(found.scale.size),
        dims=along or None,
    )


def _written(values: np.ndarray) -> str:
    return f"[{', '.join(map(_written, values))}]" if values.ndim else f"{values:.4g}"


def _require_no_total(allocation: Allocation) -> None:
    """A variable that is made of the others leaves a singular matrix, which has no posterior."""
    table = np.full(
        (allocation.levels(whole := allocation.design.terms[-1]), len(allocation.variables)), np.nan
    )
    table.flat[allocation.slots(whole)] = allocation.scores
    rows = table[~np.isnan(table).any(axis=1)]
    if len(rows) > 2 * table.shape[1] and np.ptp(rows, axis=0).all():
        sizes, directions = np.linalg.eigh(np.corrcoef(rows.T))
        if sizes[0] < NO_RESIDUAL**2:
            tied = list(compress(allocation.variables, np.abs(directions[:, 0]) > NO_RESIDUAL))
            raise DataError(
                f"One of {listing(tied)} is an exact function of the rest, as a total or a copy is. Remove its "
                "rows: weights= gives any composite."
            )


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
    """Samples the grand means in units of their joint error, or a facet with few levels makes a funnel.

    A transform sees only its variable's arguments, so the last of those is the upper root of the errors' covariance.
    """

    name = "standardised"

    def __init__(self, count: int) -> None:
        self.count = count

    def _root(self, inputs: Sequence[TensorVariable]) -> TensorVariable:
        return inputs[-1].reshape((self.count, self.count))

    def forward(self, mean: TensorVariable, *inputs: Any) -> TensorVariable:
        return ((mean - inputs[-3]).ravel() @ pt.linalg.inv(self._root(inputs))).reshape(mean.shape)

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return inputs[-3] + (value.ravel() @ self._root(inputs)).reshape(value.shape)

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return pt.log(self._root(inputs).diagonal()).reshape(value.shape)
