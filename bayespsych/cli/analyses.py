"""The command of any analysis, made from its dataclass of options."""

import argparse
import os
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from bayespsych.cli.console import say
from bayespsych.cli.flags import add_flags, add_out_flag, from_flags
from bayespsych.cli.results import DIAGNOSTICS_FAILED, announce, folder_for
from bayespsych.errors import DataError, ModelError, listing
from bayespsych.fits.constructs import CONSTRUCTS, part
from bayespsych.plots.painter import painting
from bayespsych.procedures.job import Job, Settings
from bayespsych.procedures.reading import Reading
from bayespsych.procedures.words import listed
from bayespsych.publishing.output import Output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    command, add = parser.get_default("command"), parser.add_argument
    kind = part(command, "analysis")
    parser.description += kind.__doc__.partition(".")[2]
    add("files", nargs="+" if kind.takes_forms else 1, metavar="FILE", help="the data")
    if kind.takes_forms:
        about = "a name for each file's group (default: the file's own)"
        add("--names", metavar="NAME", nargs="+", action="extend", help=about)
    add_out_flag(parser, required=command in CONSTRUCTS)
    add_flags(parser, kind)
    add_flags(parser, Reading, Reading.heeded(kind.reads))
    add_flags(parser, Settings)


def run(args: argparse.Namespace) -> int:
    with painting() if args.out else nullcontext():
        return _run(args)


def _run(args: argparse.Namespace) -> int:
    from bayespsych.report import Report

    procedure, settings = from_flags(args, part(args.command, "analysis")), from_flags(args, Settings)
    if settings.export and args.out is None:
        raise ModelError("--export writes files, so it needs --out.")
    sources = _forms(args) if procedure.takes_forms else {"": args.files[0]}
    progress = not args.no_progress
    work = procedure.check(Job(settings, from_flags(args, Reading), sources, progress, say=say))
    if args.out is None:
        analysis = procedure.run(replace(work, tables={}, plots={}), Output(Path(os.devnull))).analysis
    else:
        folder = folder_for(args, ["report.html", *work.files()], settings.save_people)
        with folder.writing() as output:
            analysis = procedure.run(work, output).analysis
            report = Report(settings.title or analysis.content.title, [analysis], settings.use)
            output.report(
                report, people=settings.name_people, export=output.path if settings.export else None
            )
        announce(folder, output)
    return DIAGNOSTICS_FAILED if analysis.failed else 0


def _forms(args: argparse.Namespace) -> dict[str, str]:
    files = args.files
    names = listed(args.names or []) or [Path(file).stem for file in files]
    if len(set(names)) != len(files) or len(names) != len(files):
        raise DataError(f"The {len(files)} files need a name each, not {listing(names)}. Give --names.")
    return dict(zip(names, files, strict=True))
