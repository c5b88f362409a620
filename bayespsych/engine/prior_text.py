"""A prior as text, such as ``"Normal(0, 1)"``: reading it, and writing a PyMC distribution as it."""

import ast
import inspect
from collections.abc import Collection, Mapping
from keyword import iskeyword
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pymc.printing import str_for_dist
from pytensor.graph import Constant
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor import TensorVariable

from bayespsych.engine.backend.points import PLAIN, constant
from bayespsych.engine.backend.variables import arguments_of, convert_dims
from bayespsych.errors import ModelError, require_known

DISTRIBUTIONS = {
    name: getattr(pm, name)
    for name in (
        "Beta", "Cauchy", "Exponential", "Gamma", "HalfCauchy", "HalfNormal", "HalfStudentT",
        "InverseGamma", "Laplace", "Logistic", "LogitNormal", "LogNormal", "Normal", "StudentT",
        "TruncatedNormal", "Uniform", "Weibull",
    )
}  # fmt: skip

# Ends a description from which the prior cannot be made again.
ONLY_DESCRIBED = " [a PyMC object]"


def from_text(name: str, text: str, dims: Any, values: Mapping[str, Any]) -> TensorVariable:
    """Add the variable `name` to the current model. The text may name `values`."""
    if text.endswith(ONLY_DESCRIBED):
        raise ModelError(
            f"The prior for {name.removesuffix('_free')!r} was {text}. A fit keeps only its description, so "
            "it cannot be used again from there. Fit this model yourself, and give the object in priors=."
        )

    def argument(node: ast.expr) -> TensorVariable:
        if isinstance(node, ast.Name) and node.id in values:
            value = values[node.id]
            return value if isinstance(value, TensorVariable) else constant(value)
        numbers = np.array(ast.literal_eval(node), float).squeeze()
        if np.isnan(numbers).any():
            raise ValueError
        check_length(text, numbers.shape, dims)
        return constant(numbers)

    try:
        call = ast.parse(text.strip(), mode="eval").body
        if not isinstance(call, ast.Call):
            raise SyntaxError
        args = [argument(node) for node in call.args]
        kwargs = {str(keyword.arg): argument(keyword.value) for keyword in call.keywords}
    except ModelError:
        raise
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise ModelError(
            f"Cannot read the prior {text!r} for {name!r}. Write it like 'Normal(0, 1)', with plain numbers, "
            "or with names that have priors of their own: {'b': 'Normal(mu, 1)', 'mu': 'Normal(0, 2)'}."
        ) from None
    require_known(ast.unparse(call.func), DISTRIBUTIONS, "distribution")
    distribution = DISTRIBUTIONS[ast.unparse(call.func)]
    # By name, since PyMC reads bounds from keywords, and some `dist` methods take the size by position.
    parameters = inspect.signature(distribution.dist).parameters
    known = [parameter for parameter in parameters if parameter not in ("args", "kwargs", "size")]
    for keyword in kwargs:
        require_known(keyword, known, f"argument of the prior for {name!r}:")
    try:
        return distribution(name, **dict(zip(known[: len(args)], args, strict=True)), **kwargs, dims=dims)
    except (TypeError, ValueError) as error:
        raise ModelError(f"The prior {text!r} for {name!r} is not valid: {error}") from None


def names_in(prior: Any) -> set[str]:
    """The names among a text prior's arguments."""
    try:
        nodes = list(ast.walk(ast.parse(prior.strip()))) if isinstance(prior, str) else []
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return set()
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    return {node.id for node in nodes if isinstance(node, ast.Name) and node not in called}


def check_length(text: str, given: tuple[int, ...], dims: Any) -> None:
    """Refuse an argument that is neither one number nor one for each of the variable's elements."""
    dims = convert_dims(dims) or ()
    shape = tuple(len(pm.modelcontext(None).coords[dim]) for dim in dims) if given else ()
    if given != shape[-len(given) :]:
        each = f", or one for each {dims[-1]} ({shape[-1]})" if dims else ""
        raise ModelError(f"The prior {text!r} has a list of {np.prod(given)}. Give one number{each}.")


def as_text(prior: TensorVariable, hyperparameters: Collection[TensorVariable]) -> str | None:
    """A PyMC distribution as text that `from_text` reads back exactly, if there is such a text."""
    name = next((name for name, kind in DISTRIBUTIONS.items() if isinstance(prior.owner.op, kind)), None)
    if name is None:
        return None
    arguments = [_argument(value, hyperparameters) for value in arguments_of(prior, name)]
    if name == "TruncatedNormal" and all(arguments):
        bounds = zip(("lower", "upper"), arguments[2:], strict=True)
        arguments[2:] = [f"{key}={text}" for key, text in bounds if text not in ("inf", "-inf")]
    listed = ", ".join(arguments)
    return f"{name}({listed})" if all(arguments) and "inf" not in names_in(listed) else None


def described(prior: TensorVariable) -> str:
    """PyMC's own account of a distribution, which rounds its numbers and shortens its formulas."""
    return str(str_for_dist(prior)).split("~", 1)[-1].strip() + ONLY_DESCRIBED


def _argument(value: TensorVariable, hyperparameters: Collection[TensorVariable]) -> str:
    """A name or numbers; empty for anything else that can vary, which evaluating would freeze."""
    if value in hyperparameters:
        return value.name if value.name.isidentifier() and not iskeyword(value.name) else ""
    if not all(isinstance(root, Constant) for root in graph_inputs([value])):
        return ""
    return repr(np.squeeze(pytensor.function([], value, mode=PLAIN)()).astype(float).tolist())
