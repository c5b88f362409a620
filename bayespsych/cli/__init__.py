"""The command line. Each analysis in the table of constructs is a subcommand, and so is each module of `commands`.

Only the chosen command is given its flags, so that ``bayespsych --help`` imports no subject, and a command one.
"""

import argparse
import importlib
import os
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from bayespsych.cli import commands, console
from bayespsych.cli.flags import as_flags
from bayespsych.engine.backend.collector import seldom_collecting
from bayespsych.errors import DataError, MeasurementWarning, ModelError
from bayespsych.fits.constructs import TABLE
from bayespsych.progress import calling
from bayespsych.version import __version__

USER_ERROR, INTERRUPTED = 2, 130


def build_parser(words: Sequence[str] = ()) -> argparse.ArgumentParser:
    """The parser, with the flags of the command that `words` begin with."""
    parser = argparse.ArgumentParser(
        prog="bayespsych",
        description="A Bayesian workbench for psychometrics.",
        epilog="Exit status: 0 on success, 2 on an error in the input, 3 when diagnostics fail.",
    )
    parser.add_argument("--version", action="version", version=f"bayespsych {__version__}")
    subparsers = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    modules = {
        found.name: importlib.import_module(f"{commands.__name__}.{found.name}")
        for found in pkgutil.iter_modules(commands.__path__)
    }
    abouts = {name: row.purpose for name, row in TABLE.items()} | {n: m.__doc__ for n, m in modules.items()}
    for name, about in abouts.items():
        command = subparsers.add_parser(name, help=str(about).partition("\n")[0], description=about)
        if name in words[:1]:
            module = modules.get(name) or importlib.import_module("bayespsych.cli.analyses")
            command.set_defaults(command=name, run=module.run, parser=command)
            module.add_arguments(command)
            command.add_argument("--no-progress", action="store_true", help="show no line of progress")
    return parser


@seldom_collecting()
def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status.

    Examples
    --------
    >>> main(["inspect", "no-such-file.csv"])
    2
    """
    console.use_stand_ins()
    words = sys.argv[1:] if argv is None else argv
    args = build_parser(words).parse_args(words)
    # Plots go to files, so no window system is needed.
    os.environ.setdefault("MPLBACKEND", "agg")

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        print(f"warning: {as_flags(str(message), args.parser)}", file=sys.stderr)

    try:
        with warnings.catch_warnings(), calling(args.command, not args.no_progress):
            warnings.simplefilter("default", MeasurementWarning)
            warnings.showwarning = show
            return int(args.run(args))
    except BrokenPipeError:  # as after `| head`
        console.stop_printing()
        return 0
    except (DataError, ModelError, OSError, KeyboardInterrupt) as error:
        interrupted = isinstance(error, KeyboardInterrupt)
        problem = str(error) if isinstance(error, OSError) else as_flags(str(error), args.parser)
        message = "Interrupted." if interrupted else f"bayespsych {args.command}: error: {problem}"
        print(message, *getattr(error, "__notes__", ()), file=sys.stderr)
        return INTERRUPTED if interrupted else USER_ERROR
