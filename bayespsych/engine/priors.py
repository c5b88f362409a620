"""Named priors: a factory states its defaults, and a user replaces any of them by name."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import bayespsych.engine.backend.preload  # noqa: F401

import numpy as np
import pymc as pm
import pytensor
from pymc.distributions.shape_utils import change_dist_size
from pytensor.graph import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from bayespsych.engine.backend.points import PLAIN, constant
from bayespsych.engine.backend.variables import (
    convert_dims,
    has_own_transform,
    is_random,
    is_taken,
    nearest_random,
)
from bayespsych.engine.prior_text import as_text, check_length, described, from_text, names_in
from bayespsych.engine.specification import Inherited, Prior
from bayespsych.errors import ModelError, require_known

__all__ = ["PriorChoices", "Priors", "constant"]

type PriorChoices = Mapping[str, Any] | None

# The range that a prior's draws may take, by the name a factory uses for it.
SUPPORTS = {"real": (-np.inf, np.inf), "positive": (0.0, np.inf), "unit": (0.0, 1.0)}
FAR = 50.0
# A fit takes a variable of one of these names as a sign that its model has that part.
RESERVED = (
    "beta",
    "cluster_effect",
    "correlation_z",
    "drift",
    "group_beta",
    "icc",
    "loading_z",
    "residual_sd",
    "shape",
    "skewness",
    "slope_drift",
)
HYPERPARAMETER = "a hyperparameter of your own"


class Priors:
    """Creates a model's free variables, and keeps the table of their priors.

    A user's prior is text such as ``"Normal(0, 1)"`` or ``"HalfStudentT(nu=4, sigma=2)"``, or an
    unnamed PyMC distribution such as ``pm.Normal.dist(0, 1)``. Its arguments may be random: names that
    have priors of their own, or PyMC variables. These hyperparameters join the model and the table.
    """

    def __init__(self, chosen: PriorChoices) -> None:
        if chosen is not None and not isinstance(chosen, Mapping):
            raise ModelError("priors must map names to priors, such as {'a': 'LogNormal(0, 0.5)'}.")
        outer = pm.Model.get_context(error_if_none=False)
        if outer is not None and (outer.prefix or hasattr(outer.root, "specification")):
            raise ModelError(
                "A factory or fit called inside `with pm.Model():` adds to that model, which must have no name "
                "and no other construct. Call it after the block; priors= can still use the block's variables."
            )
        self._chosen = dict(chosen or {})
        self._rows: list[Prior] = []
        # The model's variable for each name in a text, and for each of the user's PyMC variables.
        self._hyperparameters: dict[str | TensorVariable, TensorVariable] = {}
        self._pending: set[str] = set()

    @property
    def replaced(self) -> list[str]:
        """The names in ``priors=`` that are not those of hyperparameters."""
        mentioned = set().union(*map(names_in, self._chosen.values()))
        return [name for name in self._chosen if name not in mentioned]

    def __contains__(self, name: str) -> bool:
        """Whether the user replaced this prior."""
        return name in self.replaced

    def variable(
        self,
        name: str,
        default: str,
        meaning: str,
        *,
        support: str = "real",
        dims: Any = None,
        variable: str | None = None,
        **values: Any,
    ) -> TensorVariable:
        """Add a free variable to the current model.

        Parameters
        ----------
        name : str
            The name by which a user replaces the prior.
        default : str
            The default prior. Its arguments are numbers, or names given in `values`.
        meaning : str
            A few words for the table of priors.
        support : {"real", "positive", "unit"}
            A user's prior that reaches outside this is refused.
        variable : str, optional
            The variable's name in the model, where it differs from `name`.
        **values
            Tensors or arrays that `default` names.
        """
        if name not in self:
            self.listed(name, default, meaning, source="default")
            return from_text(variable or name, default, dims, values)
        prior = self._chosen[name]
        if not isinstance(prior, str) and (not is_random(prior) or prior.name is not None):
            raise ModelError(
                f"The prior for {name!r} must be text such as 'Normal(0, 1)', or an unnamed distribution such "
                "as pm.Normal.dist(0, 1). Your own variables can be its arguments: pm.Normal.dist(mu, s)."
            )
        created, text = self._create(name, variable or name, prior, dims, values)
        _check_support(name, text, created, support)
        self.listed(name, text, meaning, source="user")
        return created

    def fixed(self, name: str, prior: str, meaning: str) -> None:
        """List a prior that is part of the model's structure, and cannot be replaced."""
        self.listed(name, prior, meaning, source="fixed")

    def listed(self, name: str, prior: str, meaning: str, *, source: str) -> None:
        """List a prior whose variable the factory made itself."""
        if any(row.parameter == name and HYPERPARAMETER in (meaning, row.meaning) for row in self._rows):
            raise _taken(name)
        if meaning == HYPERPARAMETER and name in RESERVED:
            raise _taken(name)
        self._rows.append(Prior(name, str(prior), source, meaning))

    def table(self) -> list[Prior]:
        """The priors that were used. Refuses a user's prior that the model has no place for."""
        valid = [row.parameter for row in self._rows if row.source != "fixed"]
        for name, prior in self._chosen.items():
            if not isinstance(prior, Inherited):
                require_known(name, valid, "prior")
        return self._rows

    def _create(
        self, name: str, variable: str, prior: Any, dims: Any, values: Mapping[str, Any]
    ) -> tuple[TensorVariable, str]:
        """Add a variable with a user's prior, after its hyperparameters. Also gives the prior's text."""
        if isinstance(prior, str):
            named = {key: self._define(key) for key in sorted(names_in(prior) & set(self._chosen))}
            return from_text(variable, prior, dims, {**values, **named}), prior
        prior, text = self._attached(name, prior)
        if text:
            named = {each.name: each for each in self._hyperparameters.values()}
            return from_text(variable, text, dims, named), text
        if None not in prior.type.shape:
            check_length(described(prior), tuple(n for n in prior.type.shape if n != 1), dims)
        model, dims = pm.modelcontext(None), convert_dims(dims)
        sized = change_dist_size(prior, [model.dim_lengths[dim] for dim in dims or ()])
        return model.register_rv(sized, variable, dims=dims), described(prior)

    def _define(self, name: str) -> TensorVariable:
        """The hyperparameter that a text names."""
        if name not in self._hyperparameters:
            prior = self._chosen[name]
            if name in self._pending or not (isinstance(prior, str) or is_random(prior)):
                raise ModelError(
                    f"{name!r} needs a prior such as 'Normal(0, 1)', which does not depend on itself."
                )
            if is_taken(name):
                raise _taken(name)
            self._pending.add(name)
            self._hyperparameters[name], text = self._create(name, name, prior, None, {})
            self.listed(name, text, HYPERPARAMETER, source="user")
        return self._hyperparameters[name]

    def _attached(self, name: str, prior: TensorVariable) -> tuple[TensorVariable, str | None]:
        """A distribution whose random arguments are variables of the current model, and its exact text."""
        # Asking the density leaves out the parts of a mixture or a truncation, which are no arguments.
        parents = nearest_random([pm.logp(prior, prior.type(), warn_rvs=False)])
        adopted = {parent: self._adopt(name, parent) for parent in parents}
        if changes := {old: new for old, new in adopted.items() if old is not new}:
            prior = graph_replace(prior, changes, strict=False)
        return prior, as_text(prior, set(adopted.values()))

    def _adopt(self, child: str, given: TensorVariable) -> TensorVariable:
        """A user's variable itself, if the factory was called inside its model, and otherwise a copy."""
        if given in self._hyperparameters:
            return self._hyperparameters[given]
        if hasattr(given.tag, "observations"):
            raise ModelError(
                f"The prior for {child!r} depends on {given.name!r}, which is observed. Give its values."
            )
        model = pm.modelcontext(None)
        prior, text = self._attached(child, given)
        name = given.name or f"{child}_hyper{len(self._hyperparameters) + 1}"
        if given in model.root.free_RVs:
            own = given
            # A transform, such as an ordering, can change what a distribution means.
            if has_own_transform(model.root, given):
                text = None
        elif is_taken(name) or name in self._chosen:
            raise _taken(name)
        else:
            own = model.register_rv(change_dist_size(prior, (), expand=True), name)
        # Text would not keep its shape.
        self.listed(name, text if text and not own.ndim else described(prior), HYPERPARAMETER, source="user")
        self._hyperparameters[given] = own
        return own


def _taken(name: str) -> ModelError:
    return ModelError(f"The hyperparameter {name!r} has a name that the model uses. Give it another.")


def _check_support(name: str, text: str, variable: TensorVariable, support: str) -> None:
    lowest, highest = SUPPORTS[support]
    low, high = _reach(variable)
    if low < lowest or high > highest:
        example = "'LogNormal(0, 0.5)'" if support == "positive" else "'Beta(5, 17)'"
        raise ModelError(
            f"{name!r} lies between {lowest:g} and {highest:g}, but the prior {text} reaches outside. "
            f"Use one such as {example}."
        )


def _reach(variable: TensorVariable) -> tuple[float, float]:
    """A variable's bounds, wherever its hyperparameters lie."""
    model = pm.modelcontext(None).root
    # The sampler moves on the whole line, so the transform's far ends are the prior's bounds.
    if (transform := model.rvs_to_transforms[variable]) is None or variable.owner.op.ndim_supp:
        return -FAR, FAR
    ends = [transform.backward(constant(end), *variable.owner.inputs).ravel() for end in (-FAR, FAR)]
    parents = [each for each in ancestors(ends, blockers=model.free_RVs) if each in model.free_RVs]
    evaluate = pytensor.function(parents, ends, mode=PLAIN)
    corners = product(*([np.full([n or 1 for n in p.type.shape], end) for end in _reach(p)] for p in parents))
    values = np.concatenate([end for corner in corners for end in evaluate(*corner)])
    return values.min(), values.max()
