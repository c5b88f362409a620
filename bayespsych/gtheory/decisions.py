"""Decision studies: error variances and coefficients from variance components."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.draws import SAMPLE_DIMS
from bayespsych.errors import ModelError, listing, require_known
from bayespsych.gtheory.allocation import Weights
from bayespsych.gtheory.design import Design, Effect

MOST_DESIGNS = 2500
QUANTITIES = ("universe_variance", "relative_sem", "absolute_sem", "g", "phi")


def dstudy(
    components: xr.DataArray | pd.Series | Mapping[str, float],
    study: Design | str,
    n: Mapping[str, Any],
    *,
    target: str = "person",
    fixed: str | Sequence[str] = (),
    design: Design | str | None = None,
) -> xr.Dataset:
    """What a planned design would give, from any variance components.

    Parameters
    ----------
    components : DataArray, Series or mapping
        The variance of each effect of `study`, along ``effect``. Other dims, such as draws, are kept.
    study : Design or str
        The G study's design.
    n : mapping
        The planned levels of each facet but the target: a number, or a list that becomes a dim.
        A nested facet counts within each level of what it is nested in.
    target : str
    fixed : sequence of str
        Facets whose levels are the whole universe.
    design : Design or str, optional
        The planned design. It may nest facets that the G study crossed.

    Returns
    -------
    Dataset
        ``universe_variance``, ``relative_sem``, ``absolute_sem``, ``g`` and ``phi``, for the mean score.

    Examples
    --------
    >>> import bayespsych as bp
    >>> variances = {"person": 1.0, "item": 0.5, "residual": 2.0}
    >>> bp.gtheory.dstudy(variances, "person x item", {"item": [2, 8]})["g"].values
    array([0.5, 0.8])
    """
    study = Design(study)
    plan = planned_design(study, design, target)
    sizes = grid(plan, target, n, MOST_DESIGNS)
    _require_single(study, target, sizes)
    measured = plan.measured(target)
    terms = [plan.closure(study.as_written(term)) for term in study.terms]
    own = [1 / math.prod(sizes[f] for f in sizes if f in term) for term in terms]
    shared = [0.0 if term & measured else weight for term, weight in zip(terms, own, strict=True)]
    held = fixed_facets(plan, target, fixed, study.single_facets)
    result = coefficients(variances_of(components, study), terms, own, shared, measured, held)
    axes = [facet for facet, size in sizes.items() if size.ndim]
    return result.assign_coords({f: size.variable for f, size in sizes.items()}).transpose(..., *axes)


def as_allocated(
    components: xr.DataArray | pd.Series,
    study: Design,
    weights: Weights,
    target: str,
    fixed: str | Sequence[str] = (),
) -> xr.Dataset:
    """The D study of the G study's own scores, gaps and all, given `Allocation.weights`."""
    variances, measured = variances_of(components, study), study.measured(target)
    terms = [study.as_written(term) for term in study.terms]
    held = fixed_facets(study.written, target, fixed, study.single_facets)
    return coefficients(variances, terms, weights.own, weights.shared, measured, held)


def coefficients(
    variances: Sequence[xr.DataArray],
    terms: Sequence[Effect],
    own: Sequence[Any],
    shared: Sequence[Any],
    measured: Effect,
    fixed: frozenset[str],
) -> xr.Dataset:
    """Sort each effect's part of a mean score into universe variance and error.

    `own` is the fraction of a component in the variance of a target's mean score, and `shared` the
    fraction in its covariance with another target's, which drops out when the two are compared.
    """
    universe: Any = 0.0
    relative: Any = 0.0
    common: Any = 0.0
    for variance, term, whole, overlap in zip(variances, terms, own, shared, strict=True):
        generalised = term - measured - fixed
        if term & measured and not generalised:
            universe = universe + variance * whole
            continue
        relative = relative + variance * (whole - overlap)
        if generalised:
            common = common + variance * overlap
    universe, relative, absolute = xr.broadcast(universe, relative, relative + common)
    if (universe + relative == 0).any():
        raise ModelError(
            "Every variance component that involves the target is zero, so g would be 0 / 0. "
            "The targets' scores must differ."
        )
    values = [
        universe,
        relative**0.5,
        absolute**0.5,
        universe / (universe + relative),
        universe / (universe + absolute),
    ]
    return xr.Dataset(dict(zip(QUANTITIES, values, strict=True)))


def phi_at_cut(result: xr.Dataset, mean: xr.DataArray | float, cut: Any) -> xr.DataArray:
    """Brennan and Kane's dependability of decisions at a cut on the mean score, for a D study's `result`."""
    designs = math.prod(len(labels) for dim, labels in result.indexes.items() if dim not in SAMPLE_DIMS)
    distance = (mean - _numbers("cut", cut, "cut=", most=MOST_DESIGNS // designs)) ** 2
    signal = result["universe_variance"] + distance
    return (signal / (signal + result["absolute_sem"] ** 2)).rename("phi_cut")


def variances_of(components: Any, study: Design) -> list[xr.DataArray]:
    """Components in the order of the design's effects."""
    if isinstance(components, xr.DataArray):
        components = {name: components.sel(effect=name, drop=True) for name in components.get_index("effect")}
    found = {study.position(name): xr.DataArray(value) for name, value in components.items()}
    if len(found) != len(study.effects) or len(found) != len(components):
        raise ModelError(
            f"The design {str(study)!r} needs one variance for each of {listing(study.effects, 40)}."
        )
    if invalid := [study.effects[k] for k, value in found.items() if not (value.to_numpy() >= 0).all()]:
        raise ModelError(
            f"The variance of {listing(invalid)} is negative or missing. Count a negative one as 0."
        )
    return [found[k] for k in range(len(found))]


def planned_design(study: Design, design: Design | str | None, target: str) -> Design:
    """The D study's design, if the G study's components can speak to it."""
    plan = study if design is None else Design(design)
    # Targets who each had one rater of many would get a far higher g from a plan with one rater for all.
    plan = plan.nested(plan.single_facets, target) if plan.single else plan
    if set(plan.facets) != set(study.facets):
        raise ModelError(
            f"design={str(plan)!r} must have the G study's facets, {listing(study.facets)}. To plan for a "
            "single level of a facet, keep it and give it n=1."
        )
    for facet in study.facets:
        if lost := study.written.nesting[facet] - plan.nesting[facet]:
            raise ModelError(
                f"The G study nests {facet!r} in {listing(sorted(lost))}, so it cannot tell the main "
                f"effect from the interaction, which design={str(plan)!r} needs. A D study can nest more, "
                "but not less."
            )
    if plan.measured(target) != study.measured(target):
        raise ModelError(
            f"design={str(plan)!r} nests the target {target!r} in a facet that the G study crossed."
        )
    return plan


def with_sizes(n: Mapping[str, Any] | None, observed: Mapping[str, float]) -> dict[str, Any]:
    """The sizes that a user planned, and the `observed` ones for facets that they left out."""
    if n is not None and not isinstance(n, Mapping):
        raise ModelError(f"n must map facets to their sizes, such as n={{'rater': [1, 2, 4]}}; it is {n!r}.")
    return {**(n or {}), **{facet: size for facet, size in observed.items() if facet not in (n or {})}}


def grid(plan: Design, target: str, n: Mapping[str, Any], most: int) -> dict[str, xr.DataArray]:
    """The planned size of each facet, as a number or along a dim of its own."""
    facets = [facet for facet in plan.facets if facet not in plan.measured(target)]
    _require_facets(plan, target, with_sizes(n, {}), "n=")
    if absent := [facet for facet in facets if facet not in (n or {})]:
        raise ModelError(f"n= needs a size for {listing(absent)}.")
    if taken := [facet for facet in facets if facet in (*QUANTITIES, "phi_cut", "cut")]:
        raise ModelError(f"A D study has a result of its own called {listing(taken)}. Rename that column.")
    sizes = {facet: _numbers(facet, given, f"n= for {facet!r}", most) for facet, given in n.items()}
    if invalid := [facet for facet, size in sizes.items() if (size <= 0).any()]:
        raise ModelError(f"n= for {listing(invalid)} must be above zero.")
    if (count := math.prod(size.size for size in sizes.values())) > most:
        raise ModelError(f"n= makes {count:,} designs, and the limit is {most:,}. Use a coarser grid.")
    return sizes


def _numbers(dim: str, given: Any, what: str, most: int) -> xr.DataArray:
    """One finite number, or several along `dim`."""
    if isinstance(given, Sequence) and len(given[: most + 1]) > most:
        raise ModelError(f"{what} has too many values: the limit here is {most:,}. Use a coarser grid.")
    try:
        values = np.asarray(given)
    except ValueError:
        values = np.empty(0)
    if values.dtype.kind not in "iuf" or values.ndim > 1 or not values.size or not np.isfinite(values).all():
        raise ModelError(f"{what} must be a finite number or a list of them; it is {given!r}.")
    return xr.DataArray(values, coords=[(dim, values)]) if values.ndim else xr.DataArray(values)


def _require_single(study: Design, target: str, sizes: Mapping[str, xr.DataArray]) -> None:
    if more := [facet for facet in study.single_facets if (sizes[facet] != 1).any()]:
        raise ModelError(
            f"Each {target!r} had one level of {more[0]!r}, so the G study cannot say how far two would "
            f"disagree, nor what a second would add. Leave {more[0]!r} out of n=, or repeat the study with "
            f"two levels for some of the targets."
        )


def fixed_facets(
    plan: Design, target: str, fixed: str | Sequence[str], single: Sequence[str]
) -> frozenset[str]:
    """The facets in a user's ``fixed=``, if they can be fixed."""
    names = [fixed] if isinstance(fixed, str) else list(fixed or ())
    _require_facets(plan, target, names, "fixed=")
    settled = plan.measured(target).union(names)
    if partial := [facet for facet in names if facet in single]:
        raise ModelError(
            f"{listing(partial)} cannot be in fixed=: each {target!r} had only one of the levels, so no "
            "score covers them all."
        )
    if settled.union(single) == plan.terms[-1]:
        which = f"facet but {listing(single)}, of which each {target!r} had one level," if single else "facet"
        raise ModelError(
            f"With every {which} in fixed= no error is left to estimate. Leave at least one random."
        )
    for facet in names:
        if random := plan.nesting[facet] - settled:
            raise ModelError(
                f"{facet!r} cannot be fixed while {listing(sorted(random))}, in which it is nested, is "
                "random: new levels of the one bring new levels of the other. Change fixed=."
            )
    return frozenset(names)


def _require_facets(plan: Design, target: str, names: Iterable[str], argument: str) -> None:
    measured = plan.measured(target)
    for name in names:
        if name in plan.facets and name in measured:
            raise ModelError(
                f"{name!r} is part of the object of measurement, {plan.write(measured)!r}, and scores are "
                f"not averaged over it. Leave it out of {argument}."
            )
        require_known(name, [facet for facet in plan.facets if facet not in measured], f"facet in {argument}")


def intraclass(components: xr.DataArray, study: Design, weights: Weights, target: str) -> xr.Dataset:
    """Shrout and Fleiss's intraclass correlations, for one rater and for the mean of the study's raters."""
    if len(study.facets) != 2:
        raise ModelError(
            f"Intraclass correlations are for a target and one facet, and {str(study)!r} has more. "
            "dstudy() gives their counterparts: g for consistency and phi for agreement."
        )
    variances = variances_of(components, study)
    own, residual = variances[study.position(target)], variances[-1]
    if len(variances) == 2:
        ratios = {"ICC1": (own, residual)}
    else:
        other = 1 - study.position(target)
        within = variances[other] + residual
        # A one-way analysis takes raters who score every target for error that differs between targets.
        between = own - variances[other] * weights.shared[other]
        ratios = {"ICC1": (between, within), "ICC2": (own, within), "ICC3": (own, residual)}
    return xr.Dataset(
        {
            name + suffix: signal / (signal + error * share)
            for suffix, share in (("", 1.0), ("k", weights.own[-1]))
            for name, (signal, error) in ratios.items()
        }
    )
