"""Every key that a recipe may have, and the type of its value."""

import reprlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from bayespsych.errors import ModelError, require_known
from bayespsych.fits.constructs import TABLE, part
from bayespsych.procedures.job import Settings
from bayespsych.procedures.options import Names, marked
from bayespsych.procedures.reading import Reading
from bayespsych.report.content import SOURCES


def keys_of(kind: type) -> dict[str, Any]:
    """The type of each option of a dataclass, or of each within it."""
    return {
        each.name: keys_of(type(each.default)) if is_dataclass(each.default) else each.type
        for each in fields(kind)
    }


def own_reading(procedure: Any) -> list[str]:
    """The keys of ``[data]`` that an analysis may set for itself."""
    return [name for name in marked(Reading, "own") if name in Reading.heeded(procedure.reads)]


def table_of(procedure: Any) -> dict[str, Any]:
    """The keys of an analysis's table."""
    forms = {"forms": dict[str, str]} if procedure.takes_forms else {}
    return {"name": str, **keys_of(procedure), **{key: DATA[key] for key in own_reading(procedure)}, **forms}


PROCEDURES = {name.replace("-", "_"): part(name, "analysis") for name in TABLE}
DATA = {"file": str, "example": str, **keys_of(Reading)}
# The default for every analysis that samples.
SAMPLER = {"draws": int, "chains": int}
RECIPE = {**keys_of(Settings), **SAMPLER, "by": Names, "data": DATA, "evidence": dict.fromkeys(SOURCES, str)}

_WORDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


def check(table: Any, keys: Mapping[Any, Any], where: str) -> None:
    """Refuse a key that `keys` lacks, or a value of another type than it gives."""
    if not isinstance(table, dict):
        raise ModelError(f"{where} must be a table of keys and values, not {reprlib.repr(table)}.")
    for key, value in table.items():
        if key not in keys and key in RECIPE:
            raise ModelError(f"{key!r} does not belong in {where}. Put it above the recipe's first [table].")
        require_known(key, keys, f"key in {where}:")
        if isinstance(keys[key], dict):
            check(value, keys[key], f"{key!r} of {where}")
        elif not _is(value, keys[key]):
            raise ModelError(f"{key!r} in {where} must be {_in_words(keys[key])}, not {reprlib.repr(value)}.")


def _is(value: Any, kind: Any) -> bool:
    if isinstance(kind, UnionType):
        return any(_is(value, choice) for choice in get_args(kind))
    if origin := get_origin(kind):
        members = value.values() if isinstance(value, dict) else value
        return type(value) is origin and all(_is(member, get_args(kind)[-1]) for member in members)
    # TOML has nan, inf and integers of any size, and nothing here has a use for them.
    if kind in (int, float):
        return type(value) in (int, kind) and abs(value) < 2**63
    return type(value) is kind


def _in_words(kind: Any) -> str:
    if isinstance(kind, UnionType):
        unsaid = (NoneType, int) if float in get_args(kind) else (NoneType,)
        choices = [choice for choice in get_args(kind) if choice not in unsaid]
        return " or ".join(dict.fromkeys(map(_in_words, choices)))
    if origin := get_origin(kind):
        return f"a {'list' if origin is list else 'table'} (of {_in_words(get_args(kind)[-1])})"
    return _WORDS[kind]
