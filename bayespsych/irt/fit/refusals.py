"""A kind of fit that refuses whatever it inherits from a calibration, unless it says that the method still holds."""

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any, NoReturn

from bayespsych.errors import ModelError
from bayespsych.fits.base import Fit
from bayespsych.methods import Plot


def inheriting_only[T: type](kept: str, reason: str) -> Callable[[T], T]:
    """Keep the inherited members named in `kept`. For any other, the refusal is its name and the `reason`."""

    def decorate(kind: T) -> T:
        for name in set(dir(kind)).difference(vars(kind), kept.split()):
            member = inspect.getattr_static(kind, name)
            if not name.startswith("_") and member is not inspect.getattr_static(Fit, name, ...):
                called = isinstance(member, FunctionType | Plot)
                refuse = refusal(f"fit.{name}{'()' * called} {reason}")
                setattr(kind, name, refuse if called else property(refuse))
        return kind

    return decorate


def refusal(message: str) -> Callable[..., NoReturn]:
    """A method that only refuses."""

    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise ModelError(message)

    refuse.__doc__, vars(refuse)["refuses"] = message, True
    return refuse
