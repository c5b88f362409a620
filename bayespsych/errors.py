"""Errors that a user can mend, and the one warning category."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from numbers import Integral
from pathlib import Path
from typing import Self


class DataError(ValueError):
    """The data cannot be used as given. The message says where, and what settles it."""


class ModelError(ValueError):
    """The model, or something asked of it, cannot be used as given."""


class KeywordError(DataError, ModelError, TypeError):
    """A function was given a keyword that it does not have. Either of our errors catches this one."""

    keyword: str = ""
    valid: Sequence[str] = ()

    @classmethod
    def of(cls, function: str, keyword: str, valid: Iterable[str]) -> Self:
        """The refusal of `keyword`, with the nearest of the `valid` ones."""
        names = list(dict.fromkeys(valid))
        choices = f"Choose from {listing(names, most=40)}." if names else "It takes none."
        error = cls(f"{function}() has no keyword {keyword!r}.{nearest(keyword, names)} {choices}")
        error.keyword, error.valid = keyword, names
        return error


class MeasurementWarning(UserWarning):
    """A result stands, but something about it deserves a look."""


_silenced: ContextVar[tuple[str, ...]] = ContextVar("silenced", default=())


@contextmanager
def silenced(start: str = "") -> Iterator[None]:
    """Drop this thread's warnings that begin with `start`. A warnings filter would drop other threads' too."""
    token = _silenced.set((*_silenced.get(), start))
    try:
        yield
    finally:
        _silenced.reset(token)


def warn(message: str) -> None:
    """Issue a `MeasurementWarning` that points at the user's own line."""
    if not message.startswith(_silenced.get()):
        warnings.warn(message, MeasurementWarning, skip_file_prefixes=(str(Path(__file__).parent),))


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quote and join names for a message, cutting a long list short."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def require_known(
    name: object, valid: Collection[object], what: str, error: type[ValueError] = ModelError
) -> None:
    """Refuse an unknown name, listing the valid ones."""
    if name in list(valid):
        return
    raise error(f"Unknown {what} {name!r}.{nearest(name, valid)} Choose from {listing(valid, most=40)}.")


def nearest(name: object, valid: Iterable[object]) -> str:
    """A sentence that offers the valid name most like `name`, or nothing if none is like it."""
    close = get_close_matches(str(name), [str(known) for known in valid], n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def require_whole(value: object, name: str, least: int) -> int:
    """Refuse anything but a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) < 2**63:
        raise ModelError(f"{name} must be a whole number of at least {least}; it is {value!r}.")
    return int(value)
