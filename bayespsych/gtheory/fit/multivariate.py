"""What a fitted multivariate G study says about its variables."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.engine.matrices import by_pair
from bayespsych.errors import ModelError, listing
from bayespsych.gtheory.composites import PAIR, CompositeWeights, Study
from bayespsych.gtheory.design import Design

if TYPE_CHECKING:
    from bayespsych.gtheory.fit.study import GStudyFit


def study_of(fit: "GStudyFit") -> Study:
    components = fit.posterior["covariance" if fit.variables else "variance"]
    return Study(components, fit.design, fit.target, fit.sizes, fit.setup.weights, fit.setup.variables)


def named_weights(fit: "GStudyFit", weights: CompositeWeights) -> dict[str, float] | None:
    """Every variable's weight in a composite, or None if the study has no variables."""
    return dict(zip(fit.variables, study_of(fit).vector(weights).tolist(), strict=False)) or None


def correlations(fit: "GStudyFit") -> xr.DataArray:
    """Draws of the correlation of each two variables' universe scores, along ``pair``.

    They are free of error, also of error that the variables share, such as a rater's halo.

    Examples
    --------
    >>> import bayespsych as bp
    >>> scores = bp.datasets.load("brennan3")
    >>> fit = bp.fit_gstudy(scores, "person x item", variable="occasion", seed=1, progress=False)
    >>> fit.correlations()["pair"].values.tolist()
    ['1 and 2']
    """
    _names(fit)
    return pairs_of(fit.posterior["correlation"])


def pairs_of(matrix: xr.DataArray) -> xr.DataArray:
    return by_pair(matrix, PAIR[0], " and ")


def by_variable(
    fit: "GStudyFit",
    n: Mapping[str, Any] | None = None,
    fixed: str | Sequence[str] = (),
    design: Design | str | None = None,
) -> xr.Dataset:
    """The `dstudy` of each variable alone, along ``variable``.

    Examples
    --------
    >>> import bayespsych as bp
    >>> scores = bp.datasets.load("brennan3")
    >>> fit = bp.fit_gstudy(scores, "person x item", variable="occasion", seed=1, progress=False)
    >>> fit.by_variable({"item": 8})["g"].dims
    ('chain', 'draw', 'variable')
    """
    each = [fit.dstudy(n, fixed, design, weights=name) for name in _names(fit)]
    return xr.concat(each, pd.Index(fit.variables, name="variable")).transpose(
        "chain", "draw", "variable", ...
    )


def sharing(fit: "GStudyFit") -> list[str]:
    """Which effects the labels made the variables share, in sentences."""
    if not (found := fit.setup.variables):
        return []
    effects, counts = np.array(fit.design.effects), np.array([len(set(each)) for each in found.groups])
    notes = [
        f"The variables covary in {listing(effects[counts == 1].tolist(), 30)}, whose levels they share."
    ]
    if (counts > 1).any():
        notes[0] += (
            f" Those that share no level of {listing(effects[counts > 1].tolist(), 30)} are independent there."
        )
    if shared := [facet for facet in fit.sizes if facet not in found.sizes]:
        notes[0] += (
            f" A label of {listing(shared)} that recurs in another variable is taken as the same level."
        )
    return notes


def _names(fit: "GStudyFit") -> tuple[str, ...]:
    if not fit.variables:
        raise ModelError("This is for a multivariate G study, whose column of variables is variable=.")
    return fit.variables
