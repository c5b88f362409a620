"""The variables of a multivariate G study. A weighted composite of them has the D study of a single score."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.errors import ModelError, listing, require_known
from bayespsych.gtheory import decisions
from bayespsych.gtheory.allocation import Allocation, Weights
from bayespsych.gtheory.design import Design

PAIR = ("variable", "other_variable")
# Their names in a model and its DataTree. ArviZ cannot summarise or plot along a dim called "variable".
MODEL_PAIR = ("variate", "other_variate")

# Each variable's weight, the name of one alone, or None for their mean.
type CompositeWeights = Mapping[str, float] | str | None


@dataclass(frozen=True)
class ScoreVariables:
    """How the variables fill a design.

    Attributes
    ----------
    groups : list of list
        For each effect, a number for each variable. Those with the same number are linked by shared levels.
    sizes : dict
        For each facet of which every variable has its own levels, each variable's `Allocation.sizes`.
    own, shared : nested lists
        `Weights` for each effect and pair of variables.
    """

    names: tuple[str, ...]
    groups: list[list[int]]
    sizes: dict[str, list[float]]
    own: list[list[list[float]]]
    shared: list[list[list[float]]]

    @classmethod
    def of(cls, allocation: Allocation, target: str) -> Self:
        design, each = allocation.design, [part.sizes(target) for part in allocation.parts]
        apart = [facet for facet in each[0] if not allocation.is_shared(design.closure([facet]))]
        return cls(
            tuple(allocation.variables),
            [allocation.groups(term).tolist() for term in design.terms],
            {facet: [sizes[facet] for sizes in each] for facet in apart},
            *(fractions.tolist() for fractions in allocation.fractions(target)),
        )

    @property
    def linked(self) -> np.ndarray:
        """(effect, variable, variable): whether that component can be other than zero."""
        groups = np.array(self.groups)
        return groups[:, :, None] == groups[:, None]

    def vector(self, weights: CompositeWeights) -> np.ndarray:
        """Each variable's weight. Those left out have none."""
        if weights is None:
            return np.full(len(self.names), 1 / len(self.names))
        if not isinstance(weights, Mapping | pd.Series | str):
            raise ModelError(f"weights= must map variables to numbers, or name one of {listing(self.names)}.")
        found = self._by_name({weights: 1.0} if isinstance(weights, str) else weights, "weights=")
        if not found.any():
            raise ModelError("weights= must give some variable a weight other than zero.")
        return found

    def _by_name(self, given: Mapping[Any, Any], what: str) -> np.ndarray:
        given = {str(name): value for name, value in given.items()}
        for name, value in given.items():
            require_known(name, self.names, f"variable in {what}")
            if not isinstance(value, Real) or not math.isfinite(value):
                raise ModelError(f"{what} needs one finite number for {name!r}; it has {value!r}.")
        return np.array([given.get(name, 0.0) for name in self.names], float)

    def sizes_in(self, n: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """Each variable's size, for the facets of which `n` gives those or nothing, and that variables do not share."""
        each = {facet: np.array(own) for facet, own in self.sizes.items() if facet not in n}
        for facet in (facet for facet, given in n.items() if isinstance(given, Mapping)):
            if facet not in self.sizes:
                raise ModelError(
                    f"n= takes a size for each variable only if none shares a level of {facet!r}."
                )
            each[facet] = self._by_name(n[facet], f"n= for {facet!r}")
            if lacking := list(compress(self.names, each[facet] <= 0)):
                raise ModelError(f"n= for {facet!r} needs a size above zero for {listing(lacking)}.")
        return each


@dataclass(frozen=True)
class Study:
    """What D studies need of a G study. The `components` are variances, or with `variables` covariances."""

    components: xr.DataArray
    design: Design
    target: str
    sizes: Mapping[str, float]
    weights: Weights
    variables: ScoreVariables | None

    def vector(self, weights: CompositeWeights) -> np.ndarray:
        """Each variable's weight."""
        if self.variables:
            return self.variables.vector(weights)
        if weights is not None:
            raise ModelError(
                "weights= is for a multivariate G study, whose column of variables is variable=."
            )
        return np.ones(1)

    def composite(self, weights: CompositeWeights, fractions: Any = 1.0) -> xr.DataArray:
        """Each effect's variance in the composite, where `fractions` of its components are left."""
        vector = self.vector(weights)
        if not self.variables:
            return self.components
        products = xr.DataArray(
            np.outer(vector, vector) * fractions * self.variables.linked, dims=["effect", *PAIR]
        )
        # An ANOVA's matrix can give a negative variance, which counts as zero.
        return xr.dot(self.components, products, dim=PAIR).clip(min=0).rename("variance")

    def planned(
        self, n: Mapping[str, Any] | None, design: Design | str | None, weights: CompositeWeights
    ) -> tuple[xr.DataArray, Design, dict[str, Any]]:
        """The first three arguments of `decisions.dstudy`.

        A facet with a size for each variable takes their mean, and the components make up the difference.
        """
        sizes = decisions.with_sizes(n, self.sizes)
        if not self.variables:
            return self.composite(weights), self.design, sizes
        plan, each = (
            decisions.planned_design(self.design, design, self.target),
            self.variables.sizes_in(n or {}),
        )
        fractions = np.ones(self.variables.linked.shape)
        for own, term in zip(fractions, self.design.terms, strict=True):
            for facet in plan.closure(self.design.as_written(term)).intersection(self.variables.sizes):
                own *= np.diag(each[facet].mean() / each[facet]) if facet in each else np.eye(len(own))
        means = {facet: float(own.mean()) for facet, own in each.items()}
        return self.composite(weights, fractions), self.design, sizes | means

    def dstudy(
        self,
        n: Mapping[str, Any] | None = None,
        fixed: str | Sequence[str] = (),
        design: Design | str | None = None,
        weights: CompositeWeights = None,
    ) -> xr.Dataset:
        """See `GStudyFit.dstudy`."""
        if n is not None or design is not None:
            return decisions.dstudy(
                *self.planned(n, design, weights), target=self.target, fixed=fixed, design=design
            )
        if not self.variables:
            return decisions.as_allocated(
                self.composite(weights), self.design, self.weights, self.target, fixed
            )
        own, shared = (
            self.composite(weights, np.array(x)) for x in (self.variables.own, self.variables.shared)
        )
        common = (shared / own.where(own > 0, 1)).clip(max=1)
        left = Weights([1.0] * len(self.design.terms), list[Any](decisions.variances_of(common, self.design)))
        return decisions.as_allocated(own, self.design, left, self.target, fixed)
