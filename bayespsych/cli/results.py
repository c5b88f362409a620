"""A command's results: from its flags to the publisher, and from the publisher to its exit status."""

import argparse
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayespsych.cli.console import say
from bayespsych.errors import DataError

if TYPE_CHECKING:
    from bayespsych.publishing.folder import Folder
    from bayespsych.publishing.output import Output

DIAGNOSTICS_FAILED = 3

type OfFit = Mapping[str, Callable[[Any], Any]]


def folder_for(args: argparse.Namespace, names: Iterable[str]) -> "Folder":
    """The folder ``--out``, in which `names` must be free. Any file that an argument names is an input."""
    from bayespsych.publishing.folder import Folder

    values = [
        each for value in vars(args).values() for each in (value if isinstance(value, list) else [value])
    ]
    words = [str(value) for value in values if isinstance(value, str | Path)]
    inputs = [Path(name) for word in words for name in {word, word.partition("=")[2]} if os.path.isfile(name)]
    folder = Folder(Path(args.out), args.command, inputs, not getattr(args, "no_people", False))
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


def write_fit(
    args: argparse.Namespace,
    sample: Callable[[], Any],
    *,
    tables: OfFit,
    plots: OfFit,
    scores: OfFit | None = None,
    more_plots: Callable[[Any], OfFit] | None = None,
    scale: Mapping[str, Any] | None = None,
    report: Mapping[str, Any] | None = None,
) -> int:
    """Check ``--out``, sample a fit, print and write it with its report, and return the exit status.

    Parameters
    ----------
    sample : function
        Makes the fit.
    tables, scores, plots : mapping of name to function of the fit
        Each becomes NAME.csv or NAME.png, unless it gives nothing. `scores` are tables of people.
    more_plots : function of the fit
        The plots whose names depend on it.
    scale, report : mapping
        Keywords of ``fit.scale`` and ``fit.report``.
    """
    from bayespsych.fits import small_groups
    from bayespsych.publishing.output import score_files
    from bayespsych.report import Report

    scores, report = {} if args.no_people else scores or {}, report or {}
    names = [*(f"{name}.csv" for name in tables), *(f"{name}.png" for name in plots)]
    names += [file for name in scores for file in score_files(name)]
    folder = folder_for(args, ["fit.nc", "report.html", *names])
    fit = sample()
    with folder.writing() as output:
        fit = output.fit(fit, scale=scale)
        if shown := output.attempt("the summary", partial(repr, fit)):
            say("\n".join([shown, *(note for note in small_groups.notes(fit) if note not in shown)]))
        if more_plots:
            plots = {**plots, **(output.attempt("the plots", partial(more_plots, fit)) or {})}
        if report.get("dif") and not output.dif(fit):
            output.missing |= {"dif.csv", "dif.png"}
            tables, plots = (
                {n: f for n, f in part.items() if n.split("_")[0] != "dif"} for part in (tables, plots)
            )
        for name, make in tables.items():
            output.table(name, partial(make, fit))
        for name, make in scores.items():
            output.scores(name, partial(make, fit), fit.provenance)
        for name, draw in plots.items():
            output.plot(name, partial(draw, fit))
        analysis = output.analysis(fit, **report)
        output.report(Report(analysis.content.title, [analysis]))
    for line in analysis.failed:
        if line not in fit.diagnostics().advice:
            say(f"DIAGNOSTICS FAIL. {line}")
    announce(folder, output)
    return DIAGNOSTICS_FAILED if analysis.failed else 0
