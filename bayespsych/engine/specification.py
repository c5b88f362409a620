"""What a factory attaches to its model, so that draws can be turned into a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bayespsych.errors import ModelError, listing


@dataclass(frozen=True)
class Prior:
    """One row of a fit's priors. Its `source` is "default", "user" or "fixed"."""

    parameter: str
    prior: str
    source: str
    meaning: str


class Inherited(str):
    """A user's prior as a refit takes it over. The refit's model may have no place for it."""


@dataclass(frozen=True)
class Specification:
    """A model's data and choices. `attach` stores it as ``model.specification``."""

    # Which kind of fit the draws make, such as "irt".
    construct: str
    # Responses or Ratings.
    data: Any
    # Frozen dataclasses, both saved with the fit: the factory's keywords but for the priors, and what it
    # worked out from them and the data.
    options: Any
    setup: Any
    priors: Sequence[Prior]
    # Starting values of free variables, on their own scale. Others start at their prior's centre.
    start: Mapping[str, Any] = field(default_factory=dict)
    # Settings of `bayespsych.sample` that suit this model, such as `target_accept`.
    sampler: Mapping[str, Any] = field(default_factory=dict)
    # What looks wrong in the data, of which the fit warns.
    concerns: Sequence[str] = ()
    # The names that the factory made, and those of the priors' hyperparameters; and which of them it samples.
    variables: frozenset[str] = frozenset()
    free: frozenset[str] = frozenset()

    def attach(self, model: Any) -> Any:
        """Store this on a finished model, and return it: or, if it was built inside a user's model, that one."""
        hyperparameters = {row.parameter for row in self.priors if row.source == "user"}
        variables = frozenset({*model.named_vars, *hyperparameters})
        free = variables & {rv.name for rv in model.root.free_RVs}
        return replace(self, variables=variables, free=free).store(model)

    def store(self, model: Any) -> Any:
        """Take the place of the specification that was attached to a model, also in copies that are made of it."""
        from bayespsych.engine.observed import carry

        carry(model, self)
        model.root.specification = self
        return model.root

    def additions(self, model: Any) -> list[str]:
        """The random variables and potentials that a user has added, which may change the posterior."""
        terms = (*model.basic_RVs, *model.potentials)
        return [term.name for term in terms if term.name not in self.variables]


def specification_of(model: Any, construct: str) -> Specification:
    """The specification of a model from the factory of `construct`, which may be copied or extended."""
    from pymc import Model

    from bayespsych.engine.observed import interventions, specification_in

    found = specification_in(model) if isinstance(model, Model) else None
    if not isinstance(found, Specification):
        raise ModelError(
            "This model was not made by a factory of bayespsych.models, or has lost its responses."
        )
    if found.construct != construct:
        raise ModelError(f"This is a {found.construct!r} model, and cannot make a {construct!r} fit.")
    if changed := interventions(model):
        raise ModelError(
            f"In this model {listing(changed)} is set by pm.do or pm.observe, which a fit's cross-check, refits "
            "and report would not know. Use its draws with PyMC and ArviZ. For a fit, give a narrow prior in "
            "priors=, hold items with bank=, or build the model from the other data."
        )
    return found
