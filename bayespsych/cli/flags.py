"""The flags that commands share, and their meaning as keywords of the library."""

import argparse
import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from bayespsych.errors import DataError

if TYPE_CHECKING:
    from bayespsych.data import Responses

MANY: dict[str, Any] = {"nargs": "+", "action": "extend"}


def add_data_flags(parser: argparse.ArgumentParser, *, coding: bool = True) -> None:
    """The keywords of `read_responses`. Without `coding`, those that a bank settles are left out."""
    add = parser.add_argument_group("columns").add_argument
    add("--id", metavar="COLUMN", help="the column of IDs (default: 'person', if there is one)")
    add(
        "--items",
        metavar="NAME",
        **MANY,
        help="names, patterns ('q*') or runs (q1:q20); default: all the rest",
    )
    add("--group", metavar="COLUMN", help="the populations to compare")
    add("--cluster", metavar="COLUMN", help="sampling units, such as schools")
    add("--covariates", metavar="COLUMN", **MANY, help="background variables")
    add("--drop-ungrouped", action="store_true", help="leave out people who have no group or cluster")
    add("--long", action="store_true", help="the file has a row for each response")
    add("--item", metavar="COLUMN", help="with --long, the column of item names (default: 'item')")
    add("--score", metavar="COLUMN", help="with --long, the column of answers (default: 'score')")
    add = parser.add_argument_group("answers").add_argument
    add("--missing", metavar="CODE", **MANY, help="codes or value labels that are missing, or COLUMN=CODE")
    add("--wrong", metavar="CODE", **MANY, help="codes that score zero, or ITEM=CODE; '' is a blank")
    if coding:
        add("--reverse", metavar="ITEM", **MANY, help="items to reverse, ITEM=LOWEST:HIGHEST, or a file")
        add(
            "--key",
            metavar="KEY",
            **MANY,
            help="a file, the ID of the key's row, the right options in item order, or ITEM=OPTION",
        )
        add(
            "--categories",
            metavar="TEXT",
            **MANY,
            help="answers from lowest to highest, TEXT=VALUE, or a file",
        )
        add(
            "--cut",
            metavar="SCORE",
            nargs="+",
            type=float,
            help="score the number of these thresholds reached",
        )
    add("--labels", metavar="LABEL", **MANY, help="a file of items' stems, or ITEM=TEXT")
    add("--trust", metavar="COLUMN", **MANY, help="columns whose values are real, though a guard doubts them")
    add_layout_flags(parser)


def add_layout_flags(parser: argparse.ArgumentParser) -> None:
    """The keywords of `open_table`."""
    add = parser.add_argument_group("file layout, where it cannot be told from the content").add_argument
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--header", metavar="ROW", type=int, help="the row of column names, from 1; 0 for none")
    add("--sep", metavar="CHARACTER", help="the separator, such as ';' or tab")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--encoding", metavar="NAME", help="such as cp1251 or shift_jis")


def add_sampler_flags(parser: argparse.ArgumentParser) -> None:
    """The keywords that every ``fit_*`` takes."""
    add = parser.add_argument_group("sampler").add_argument
    add("--seed", type=int, help="the same seed gives the same numbers (default: a new one, recorded)")
    add("--draws", type=int, default=1000, help="draws kept from each chain (default: 1000)")
    add("--chains", type=int, default=4, help="default: 4")
    add("--priors", metavar="NAME=PRIOR", **MANY, help="such as 'a=LogNormal(0, 0.5)'")
    add("--no-progress", action="store_true", help="show no progress bar")


def add_prob_flag(add: Callable[..., object]) -> None:
    """``--prob``, through a parser's or a group's ``add_argument``."""
    add("--prob", type=float, default=0.95, help="the probability inside tables' intervals (default: 0.95)")


def add_output_flags(parser: argparse.ArgumentParser, *, fit: bool = True) -> None:
    """``--out``, and for commands that save a fit ``--no-people``."""
    add = parser.add_argument_group("output").add_argument
    add("--out", metavar="DIR", required=True, type=_folder, help="the folder to write to")
    if fit:
        add("--no-people", action="store_true", help="write no IDs, responses or scores of people")


def _folder(path: str) -> str:
    """Refuse before any sampling a folder that could not be written to."""
    nearest = os.path.abspath(path)
    while not os.path.lexists(nearest):
        nearest = os.path.dirname(nearest)
    if not path or not os.path.isdir(nearest) or not os.access(nearest, os.W_OK):
        raise argparse.ArgumentTypeError(f"{path!r} is not a folder that can be written to")
    return path


def layout_options(args: argparse.Namespace) -> dict[str, Any]:
    names = ("sheet", "header", "sep", "decimal", "encoding")
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def sampler_options(args: argparse.Namespace) -> dict[str, Any]:
    priors = pairs(args.priors or [], "--priors") or None
    progress = not args.no_progress and sys.stdout.isatty()
    return {
        "seed": args.seed,
        "draws": args.draws,
        "chains": args.chains,
        "priors": priors,
        "progress": progress,
    }


def listed(words: Sequence[str] | None) -> list[str]:
    """A flag's values, given apart or as one word with commas."""
    return [word.strip() for word in words[0].split(",")] if words and len(words) == 1 else list(words or ())


def pairs(words: Sequence[str], flag: str) -> dict[str, str]:
    """A flag's NAME=VALUE words."""
    for word in words:
        if "=" not in word[1:]:
            raise DataError(f"{flag} takes NAME=VALUE here, not {word!r}.")
    return dict(_split(word) for word in words)


def _split(word: str) -> tuple[str, str]:
    name, _, value = word[1:].partition("=")  # a name may begin with "="
    return (word[:1] + name).strip(), value.strip()


def _file_or_words(words: list[str] | None, flag: str) -> Any:
    if not words:
        return None
    if len(words) == 1 and (os.path.isfile(words[0]) or not set(words[0]) & set(",=")):
        return words[0]
    words = listed(words) if words[0].count("=") != 1 else words
    return pairs(words, flag) if "=" in words[0][1:] else words


def _codes(words: list[str] | None) -> Any:
    if not any("=" in word[1:] for word in words or ()):
        return listed(words)
    everywhere = [word for word in words or () if "=" not in word[1:]]
    codes = {"*": everywhere} if everywhere else {}
    for name, values in (_split(word) for word in words or () if "=" in word[1:]):
        codes[name] = [*codes.get(name, everywhere), *listed([values])]
    return codes


def data_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `read_responses` that the flags give."""
    options = {
        "items": listed(args.items) or None,
        "group": args.group,
        "cluster": args.cluster,
        "covariates": listed(args.covariates),
        "missing": _codes(args.missing),
        "wrong": _codes(args.wrong),
        "labels": _file_or_words(args.labels, "--labels"),
        "trust": listed(args.trust),
        "drop_ungrouped": args.drop_ungrouped,
    }
    if "key" in args:
        key = _file_or_words(args.key, "--key")
        reverse = args.reverse[0] if args.reverse and os.path.isfile(args.reverse[0]) else None
        ranges = dict(map(_split, listed(args.reverse)))
        options |= {
            "key": {item: right.split("|") for item, right in key.items()} if isinstance(key, dict) else key,
            "categories": _file_or_words(args.categories, "--categories"),
            "reverse": reverse or {item: ends.split(":") if ends else None for item, ends in ranges.items()},
        }
    return options | layout_options(args)


def read_data(args: argparse.Namespace, path: str, **overrides: Any) -> "Responses":
    """Read a file as the flags of `add_data_flags` say. `overrides` are further keywords."""
    from bayespsych.data import read_long, read_responses

    options = data_options(args) | overrides
    if args.long:
        data = read_long(path, args.id or "person", args.item or "item", args.score or "score", **options)
    elif args.item or args.score:
        raise DataError("--item and --score name the columns of a long file. Add --long, or use --items.")
    else:
        data = read_responses(path, args.id, **options)
    return data.cut(args.cut) if getattr(args, "cut", None) else data


def _mapping_as_flag(match: re.Match[str]) -> str:
    """``missing={'*': [9], 'age': [9]}`` as ``--missing 9 age=9``, and a range as ``q1=1:5``."""
    words = []
    for name, values in re.findall(r"'([^']*)': [\[(](.*?)[\])]", match[2]):
        joined = values.replace(", ", ":" if match[1] == "reverse" else ",")
        words.append(joined if name == "*" else f"{name}={joined}")
    return f"--{match[1]} {shlex.join(words)}"


def as_flags(message: str, parser: argparse.ArgumentParser) -> str:
    """A message of the library with its keywords spelled as this command's flags."""
    known = set(re.findall(r"--[a-z-]+", parser.format_usage()))

    def flag(match: re.Match[str]) -> str:
        name, value = "--" + match[1].replace("_", "-"), match[2] or ""
        if name not in known or value == "False":
            return match[0]
        if value == "True":
            return f"{name} '*'" if name == "--trust" else name
        words = [quoted or bare for quoted, bare in re.findall(r"""['"](.*?)['"]|([^\s,\[\]]+)""", value)]
        return " ".join([name, *map(shlex.quote, words)])

    keyword = r"""(?<![\w'"-])([a-z_]+)=(\[[^\]]*\]|'[^']*'|"[^"]*"|True|False|-?\d+(?:\.\d+)?|(?![\w{(]))"""
    message = re.sub(r"\b(missing|reverse)=(\{'[^{}]*[\])]\})", _mapping_as_flag, message)
    return re.sub(keyword, flag, message).replace("use read_long", "add --long")
