"""What PyMC's random variables are made of."""

import pymc as pm
from pymc.distributions.shape_utils import convert_dims as convert_dims
from pymc.distributions.transforms import _default_transform
from pymc.logprob.abstract import MeasurableOp, _logprob
from pymc.logprob.transforms import LogTransform as LogTransform
from pytensor.graph.traversal import walk
from pytensor.scalar import Reciprocal
from pytensor.tensor import TensorVariable
from pytensor.tensor.elemwise import DimShuffle

register_logp = _logprob.register


def is_random(value: object) -> bool:
    return isinstance(value, TensorVariable) and isinstance(getattr(value.owner, "op", None), MeasurableOp)


def nearest_random(outputs: list[TensorVariable]) -> list[TensorVariable]:
    """The random variables on which `outputs` depend directly, in the order of their making."""
    found = walk(outputs, lambda value: value.owner.inputs if value.owner and not is_random(value) else None)
    return sorted(filter(is_random, found), key=lambda value: int(value.auto_name.partition("_")[2]))


def is_taken(name: str) -> bool:
    """Whether the current model, or one around it, has a variable of this name."""
    return pm.modelcontext(None).named_vars.tree_contains(name)


def has_own_transform(model: pm.Model, variable: TensorVariable) -> bool:
    usual = _default_transform(variable.owner.op, variable)
    return type(model.rvs_to_transforms[variable]) is not type(usual)


def arguments_of(prior: TensorVariable, name: str) -> list[TensorVariable]:
    """The arguments of the distribution `name`, as PyMC takes them."""
    # PyTensor gives a half-normal a location, and holds a rate as a scale.
    *values, last = prior.owner.op.dist_params(prior.owner)[name == "HalfNormal" :]
    if name in ("Exponential", "Gamma"):
        last = _bare(last)
        inverted = last.owner and isinstance(getattr(last.owner.op, "scalar_op", None), Reciprocal)
        last = last.owner.inputs[0] if inverted else 1 / last
    return [_bare(value) for value in (*values, last)]


def _bare(value: TensorVariable) -> TensorVariable:
    """Without the axes that were added for broadcasting."""
    padded = value.owner and isinstance(value.owner.op, DimShuffle) and value.owner.op.is_left_expand_dims
    return _bare(value.owner.inputs[0]) if padded else value
