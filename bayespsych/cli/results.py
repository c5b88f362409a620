"""A command's results: from its flags to the publisher, and from the publisher to its exit status."""

import argparse
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from bayespsych.cli.console import say
from bayespsych.errors import DataError

if TYPE_CHECKING:
    from bayespsych.publishing.folder import Folder
    from bayespsych.publishing.output import Output

DIAGNOSTICS_FAILED = 3


def folder_for(args: argparse.Namespace, names: Iterable[str], people: bool = True) -> "Folder":
    """The folder ``--out``, in which `names` must be free. Any file that an argument names is an input."""
    from bayespsych.publishing.folder import Folder

    values = [
        each for value in vars(args).values() for each in (value if isinstance(value, list) else [value])
    ]
    words = [str(value) for value in values if isinstance(value, str | Path)]
    inputs = [Path(name) for word in words for name in {word, word.partition("=")[2]} if os.path.isfile(name)]
    folder = Folder(Path(args.out), args.command, inputs, people)
    folder.require_free(names)
    return folder


def announce(folder: "Folder", output: "Output") -> None:
    """Say what was written, and raise what went wrong on the way."""
    say(f"Wrote to {folder.path}: {', '.join(output.written)}")
    if output.leftovers:
        earlier = ", ".join(output.leftovers)
        print(f"warning: these files in {folder.path} are not from this run: {earlier}", file=sys.stderr)
    require_no_failures(output.failures)


def require_no_failures(failures: Mapping[str, str]) -> None:
    if failures:
        lines = [f"- {step}: {why}" for step, why in failures.items()]
        raise DataError("\n".join(["These could not be made. Everything else was written.", *lines]))
