"""The command line. Each module of `commands` is a subcommand, with ``add_arguments`` and ``run``."""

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
from bayespsych.errors import DataError, MeasurementWarning, ModelError
from bayespsych.version import __version__

USER_ERROR, INTERRUPTED = 2, 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bayespsych",
        description="A Bayesian workbench for psychometrics.",
        epilog="Exit status: 0 on success, 2 on an error in the input, 3 when diagnostics fail.",
    )
    parser.add_argument("--version", action="version", version=f"bayespsych {__version__}")
    subparsers = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        about = (module.__doc__ or "").strip()
        command = subparsers.add_parser(found.name, help=about.split("\n")[0], description=about)
        module.add_arguments(command)
        command.set_defaults(_run=module.run, _parser=command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status.

    Examples
    --------
    >>> main(["inspect", "no-such-file.csv"])
    2
    """
    console.use_stand_ins()
    args = build_parser().parse_args(argv)
    # Plots go to files, so no window system is needed.
    os.environ.setdefault("MPLBACKEND", "agg")

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        print(f"warning: {as_flags(str(message), args._parser)}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", MeasurementWarning)
            warnings.showwarning = show
            return int(args._run(args))
    except BrokenPipeError:  # as after `| head`
        console.stop_printing()
        return 0
    except (DataError, ModelError, OSError, KeyboardInterrupt) as error:
        interrupted = isinstance(error, KeyboardInterrupt)
        problem = str(error) if isinstance(error, OSError) else as_flags(str(error), args._parser)
        message = "Interrupted." if interrupted else f"bayespsych {args.command}: error: {problem}"
        print(message, *getattr(error, "__notes__", ()), file=sys.stderr)
        return INTERRUPTED if interrupted else USER_ERROR
