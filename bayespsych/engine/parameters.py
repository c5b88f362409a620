"""Named parameters that ``pm.do`` and ``pm.observe`` can set. On a factory's other Deterministics they are refused."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from bayespsych.engine.backend.marks import Labelled, label_of


class Law(NamedTuple):
    """The elements of a parameter that it `reaches`, times a `factor`, have this `prior` given what is above them.

    The prior is a free variable or an unnamed distribution.
    """

    reaches: np.ndarray
    prior: TensorVariable
    factor: Any = 1.0


def parameter(
    name: str, value: Any, dims: Any = None, laws: Sequence[Law] | None = None, alone: bool = False
) -> TensorVariable:
    """Add a Deterministic that a user may set. Build the likelihood, and all that is derived, on what this returns.

    To observe it is to condition on it, which takes its prior density: the `laws`.
    Elements with no law are simply set. Without `laws`, only ``pm.do`` is allowed.
    It is `alone` if nothing else is made of the free variables behind it, but for those of earlier parameters.
    """
    value, model = pt.as_tensor(value), pm.modelcontext(None).root
    earlier = [each for each in model.deterministics if label_of(each)]
    behind = (
        set(ancestors([value])).difference(ancestors(earlier)).intersection(model.free_RVs) if alone else ()
    )
    own = frozenset(rv.name for rv in behind)
    if laws is None:
        return pm.Deterministic(name, Labelled(name, None, own)(value), dims=dims)
    # Each copy of the model has its own variables, so the laws are kept with blanks in their place.
    named = list(model.named_vars.values())
    inputs = [x for law in laws for x in (*law.prior.owner.inputs, pt.as_tensor(law.factor))]
    blanks = {each: each.type() for each in ancestors(inputs, blockers=named) if each in named}
    blanked = partial(graph_replace, replace=blanks, strict=False)
    laws = [Law(law.reaches, *blanked([law.prior, pt.as_tensor(law.factor)])) for law in laws]
    density = partial(_log_density, laws, list(blanks.values()))
    return pm.Deterministic(name, Labelled(name, density, own)(value, *blanks), dims=dims)


def _log_density(laws: Sequence[Law], blanks: Sequence[Any], value: TensorVariable, *parents: Any) -> Any:
    total = pt.constant(np.zeros(()))
    for reaches, prior, factor in laws:
        own = value[np.flatnonzero(reaches)] * factor
        # A free variable that several elements share counts once.
        own = own.mean() if prior.name and not prior.ndim else own
        total += (pm.logp(prior, own, warn_rvs=False) + pt.log(abs(factor))).sum()
    return graph_replace(total, dict(zip(blanks, parents, strict=True)), strict=False)
