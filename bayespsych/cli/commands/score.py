"""Score new people with a saved fit or an item bank.

Items are matched by name, and take the calibration's key, reversals and codes. A reporting scale that was
saved with the fit is applied. It writes scores.csv, and beside it the record of what made the scores.
"""

import argparse
from pathlib import Path

from bayespsych.cli.console import say
from bayespsych.cli.flags import add_data_flags, add_output_flags, read_data
from bayespsych.cli.results import DIAGNOSTICS_FAILED, announce, folder_for
from bayespsych.cli.score_flags import (
    add_population_flags,
    add_score_flags,
    population_options,
    require_one_prior,
    score_options,
)
from bayespsych.errors import ModelError, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fit", metavar="FIT", help="a saved fit (.nc), or a table of item parameters")
    parser.add_argument("file", metavar="FILE", help="the responses")
    add = parser.add_argument_group("what a table of item parameters does not state").add_argument
    add("--D", type=float, help="the scaling constant of its a and b, such as 1 or 1.7")
    add("--model", help="the model of its items with more than two categories, such as graded or gpcm")
    add_population_flags(add)
    add_data_flags(parser)
    add_score_flags(parser)
    add_output_flags(parser, fit=False)


def run(args: argparse.Namespace) -> int:
    from bayespsych.files import checksum
    from bayespsych.fits.record import software
    from bayespsych.fits.storage import load
    from bayespsych.irt import ItemBank
    from bayespsych.irt.fit.calibration import IRTFit
    from bayespsych.publishing.output import score_files, scores_of

    options, population = score_options(args), population_options(args)
    folder = folder_for(args, score_files("scores"))
    if args.fit.lower().endswith(".nc"):
        fit = load(args.fit)
        if not isinstance(fit, IRTFit):
            raise ModelError(
                f"{args.fit!r} is a {fit.construct} fit. Scoring needs one from `irt` or `link`."
            )
        if args.D or args.model or population:
            raise ModelError("--D, --model and --population-* describe a table of items, not a saved fit.")
        require_one_prior(options, fit.scale_rule is not None)
        data = read_data(args, args.file, coding=fit.data.coding)
        table, record = scores_of(fit, data, **options), dict(fit.provenance)
        advice = fit.diagnostics().advice
    else:
        if args.conditional:
            raise ModelError("--conditional needs a saved fit, since a table of items has one population.")
        bank = ItemBank.read(args.fit, D=args.D, model=args.model, **population)
        data = read_data(args, args.file, coding=bank.coding)
        table, advice = bank.score(data, **options), ()
        table["method"] = table.attrs["method"]
        record = {"bank": {"D": args.D, "model": args.model, "mean": bank.mean, "sd": bank.sd}}
    source = {"source": Path(args.fit).name, "checksum": checksum(Path(args.fit))}
    scoring = {"items": source, "data": data.provenance(), **options, "method": table.attrs["method"]}
    say(f"Scored {table['theta'].notna().sum():,} of {len(table):,} people by {scoring['method']}.")
    for reason, count in table["reason"][table["reason"] != ""].value_counts().items():
        say(f"{count:,} have no score: {reason}.")
    with folder.writing() as output:
        output.scores("scores", lambda: table, record | {"scoring": scoring | {"software": software()}})
    announce(folder, output)
    if advice:
        warn(f"These scores come from a fit whose diagnostics fail. {advice[0]}")
    return DIAGNOSTICS_FAILED if advice else 0
