"""The gap between two groups, and whether it survives another scale.

FILE is a table with a row for each person, or a saved fit (.nc) whose population model has groups.
"""

import argparse
import os
from typing import TYPE_CHECKING

from bayespsych.cli.console import say
from bayespsych.cli.flags import MANY, add_layout_flags, layout_options, listed
from bayespsych.cli.results import DIAGNOSTICS_FAILED, announce, folder_for
from bayespsych.errors import DataError

if TYPE_CHECKING:
    from bayespsych.fits.base import Fit
    from bayespsych.scale import GapStudy

TABLE_FLAGS = ("score", "group", "cluster", "missing", "plausible", "draws", "seed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="scores, or a saved fit")
    add("--score", metavar="COLUMN", **MANY, help="the scores, or the columns of plausible values ('pv*')")
    add("--group", metavar="COLUMN", help="each person's group")
    add("--groups", nargs=2, metavar=("A", "B"), help="the gap is A minus B (default: the only two, sorted)")
    add("--cluster", metavar="COLUMN", help="sampling units, such as schools")
    add("--missing", metavar="CODE", nargs="*", help="codes for no score; with none, every value is a score")
    add("--plausible", action="store_true", default=None, help="the score columns are plausible values")
    add("--cuts", metavar="SCORE", nargs="+", type=float, help="for percent above (default: the whole range)")
    add("--limit", metavar="C", type=float, help="the largest plausible bend (default: 0.5)")
    add("--draws", type=int, help="bootstrap draws (default: 2000)")
    add("--seed", type=int, help="the same seed gives the same numbers (default: a new one, recorded)")
    add_layout_flags(parser)
    parser.add_argument("--out", metavar="DIR", help="also write tables, plots and a report to this folder")


def run(args: argparse.Namespace) -> int:
    study, fit = _study(args)
    say(repr(study))
    if args.out:
        _write(args, study, fit)
    if fit is not None and not fit.diagnostics().ok:
        say(repr(fit.diagnostics()))
        return DIAGNOSTICS_FAILED
    return 0


def _study(args: argparse.Namespace) -> tuple["GapStudy", "Fit | None"]:
    from bayespsych.fits.storage import load
    from bayespsych.scale import GapStudy, study_gap

    shared = {name: getattr(args, name) for name in ("cuts", "limit") if getattr(args, name) is not None}
    given = {name: getattr(args, name) for name in TABLE_FLAGS if getattr(args, name) is not None}
    if os.path.splitext(args.file)[1].lower() == ".nc":
        if given or not args.groups:
            raise DataError(
                "A saved fit has its own scores and groups: give --groups A B, and no columns or seed."
            )
        fit = load(args.file)
        if not hasattr(fit, "gap"):
            raise DataError(f"{args.file!r} is a {fit.construct} fit. A gap needs an IRT or linking fit.")
        return GapStudy.of(fit, *args.groups, **shared), fit
    if not (args.score and args.group):
        raise DataError("Name the columns with --score and --group.")
    given |= {name: listed(given[name]) for name in ("score", "missing") if name in given}
    return study_gap(args.file, groups=args.groups, **given, **shared, **layout_options(args)), None


def _write(args: argparse.Namespace, study: "GapStudy", fit: "Fit | None") -> None:
    from bayespsych.report import Report
    from bayespsych.report.assembly import failed_diagnostics
    from bayespsych.scale.report import analysis, figures, tables

    made, drawn = tables(study), figures(study)
    folder = folder_for(args, ["report.html", *(f"{n}.csv" for n in made), *(f"{n}.png" for n in drawn)])
    with folder.writing() as output:
        for name, table in made.items():
            output.table(name, table.frame.copy)
        for name, figure in drawn.items():
            output.plot(name, figure.draw)
        part = analysis(study, [] if fit is None else failed_diagnostics(fit))
        output.report(Report(part.content.title, [part]))
    announce(folder, output)
