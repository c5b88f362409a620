"""Flags made from dataclasses of options, those options made from the flags, and messages that name them."""

import argparse
import os
import re
import shlex
from collections.abc import Collection
from dataclasses import MISSING, Field, fields, is_dataclass
from inspect import get_annotations
from typing import Any

from bayespsych.errors import ModelError
from bayespsych.procedures.options import Code
from bayespsych.procedures.words import listed

# The annotations whose flags take one word, and what makes the value of it.
ONE_WORD = {form: kind for kind in (str, int, float) for form in (kind, kind | None)} | {Code | None: str}


def add_flags(parser: argparse.ArgumentParser, kind: type, only: Collection[str] | None = None) -> None:
    """Add a flag for each field of a dataclass, or `only` for some, under the class that declares it."""
    waiting = {each.name: each for each in fields(kind) if only is None or each.name in only}
    for owner in kind.__mro__:
        group = parser.add_argument_group(str(owner.__doc__).partition(".")[0])
        for each in [waiting.pop(name) for name in get_annotations(owner) if name in waiting]:
            if is_dataclass(each.default):
                add_flags(parser, type(each.default))
            else:
                dest = f"{kind.__name__}.{each.name}"
                group.add_argument(*spellings(each), dest=dest, help=each.metadata["help"], **_form(each))


def spellings(option: Field[Any]) -> list[str]:
    """An option's flags."""
    return option.metadata.get(
        "flags", [f"--{'no-' * (option.default is True)}{option.name.replace('_', '-')}"]
    )


def _form(option: Field[Any]) -> dict[str, Any]:
    if option.type is bool:
        return {"action": "store_const", "const": not option.default}
    if option.type == bool | None:
        return {"action": argparse.BooleanOptionalAction}
    metavar = option.metadata["metavar"] or option.name.upper()
    form = {"metavar": metavar, "required": option.default is MISSING}
    if option.type in ONE_WORD:
        return form | {"type": ONE_WORD[option.type]}
    count = len(metavar) if isinstance(metavar, tuple) else option.metadata.get("nargs", "+")
    return form | {"nargs": count, "action": "extend"}


def from_flags[T](args: argparse.Namespace, kind: type[T]) -> T:
    """The options that the flags of `add_flags` give."""
    values: dict[str, Any] = {}
    for each in fields(kind):  # type: ignore[arg-type]
        value = getattr(args, f"{kind.__name__}.{each.name}", None)
        if is_dataclass(each.default):
            value = from_flags(args, type(each.default))
        elif isinstance(value, list):
            try:
                value = each.metadata.get("parse", listed)(value)
            except ValueError as error:
                raise ModelError(f"{spellings(each)[0]} {error}") from None
        if value is not None:
            values[each.name] = value
    try:
        return kind(**values)
    except ModelError as error:
        # Only here is it known whose keyword a message means, where its flag has another name.
        flags = {each.name: spellings(each)[0] for each in fields(kind)}  # type: ignore[arg-type]
        raise ModelError(re.sub(r"(\w+)=(\{.*?\})?", lambda m: flags.get(m[1], m[0]), str(error))) from None


def add_out_flag(parser: argparse.ArgumentParser, required: bool = True) -> None:
    about = "the folder to write to" if required else "also write tables, plots and a report to this folder"
    parser.add_argument("--out", metavar="DIR", required=required, type=_folder, help=about)


def _folder(path: str) -> str:
    """Refuse before any sampling a folder that could not be written to."""
    nearest = os.path.abspath(path)
    while not os.path.lexists(nearest):
        nearest = os.path.dirname(nearest)
    if not path or not os.path.isdir(nearest) or not os.access(nearest, os.W_OK):
        raise argparse.ArgumentTypeError(f"{path!r} is not a folder that can be written to")
    return path


def _mapping_as_flag(match: re.Match[str]) -> str:
    """``missing={'*': [9], 'age': [9]}`` as ``--missing 9 age=9``, and a range as ``q1=1:5``."""
    words = []
    for name, values in re.findall(r"'([^']*)': [\[(](.*?)[\])]", match[2]):
        joined = values.replace(", ", ":" if match[1] == "reverse" else ",")
        words.append(joined if name == "*" else f"{name}={joined}")
    return f"--{match[1]} {shlex.join(words)}"


def as_flags(message: str, parser: argparse.ArgumentParser) -> str:
    """A message of the library with its keywords spelled as this command's flags."""
    known = set(re.findall(r"--[A-Za-z-]+", parser.format_usage()))

    def flag(match: re.Match[str]) -> str:
        stem, value = match[1].replace("_", "-"), match[2] or ""
        name = f"--no-{stem}" if value.lower() == "false" else f"--{stem}"
        if name not in known:
            return match[0]
        if value.lower() in ("true", "false"):
            return f"{name} '*'" if name == "--trust" else name
        words = [quoted or bare for quoted, bare in re.findall(r"""['"](.*?)['"]|([^\s,\[\]]+)""", value)]
        return " ".join([name, *map(shlex.quote, words)])

    keyword = r"""(?<![\w'"-])([a-z_]+|D)=(\[[^\]]*\]|'[^']*'|"[^"]*"|[Tt]rue|[Ff]alse|-?\d+(?:\.\d+)?|(?![\w{(]))"""
    message = re.sub(r"\b(missing|reverse)=(\{'[^{}]*[\])]\})", _mapping_as_flag, message)
    return re.sub(keyword, flag, message).replace("use read_long", "add --long")
