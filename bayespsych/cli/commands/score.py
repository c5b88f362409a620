"""Score new people with a saved fit or an item bank.

Items are matched by name, and take the calibration's key, reversals and codes. A reporting scale that was
saved with the fit or the bank is applied. It writes scores.csv, and beside it the record of what made the scores.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from bayespsych.cli.console import say
from bayespsych.cli.flags import add_flags, add_out_flag, from_flags
from bayespsych.cli.results import DIAGNOSTICS_FAILED, announce, folder_for
from bayespsych.errors import ModelError, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    from bayespsych.irt.analysis import MIN_ANSWERED, Scoring, StoredItems
    from bayespsych.procedures.reading import Reading

    parser.add_argument("fit", metavar="FIT", help="a saved fit (.nc), or a table of item parameters")
    parser.add_argument("file", metavar="FILE", help="the responses")
    parser.add_argument("--model", help="the model of a table's items with over two categories, such as gpcm")
    parser.add_argument("--min-answered", metavar="N", type=float, help=MIN_ANSWERED.partition(" (")[0])
    add_out_flag(parser)
    for kind in (StoredItems, Scoring, Reading):
        add_flags(parser, kind)


def run(args: argparse.Namespace) -> int:
    from bayespsych.data import Coding
    from bayespsych.data.weighting import for_file
    from bayespsych.files import checksum
    from bayespsych.fits.record import software
    from bayespsych.irt.analysis import Scoring, StoredItems
    from bayespsych.irt.fit.calibration import IRTFit
    from bayespsych.irt.reporting.conversion import TOO_FEW
    from bayespsych.procedures.reading import Reading
    from bayespsych.publishing.output import score_files

    how, reading, described = (
        from_flags(args, Scoring),
        from_flags(args, Reading),
        from_flags(args, StoredItems),
    )
    reading = replace(reading, no_survey=not reading.design)  # A person's score needs no weights.
    options, folder = how.scoring(scaled=False), folder_for(args, score_files("scores"))
    stored = described.stored(Path(args.fit), model=args.model)
    rule = stored.scale_rule if isinstance(stored, IRTFit) else stored.scale
    if args.min_answered is not None:
        if rule is None:
            raise ModelError("--min-answered goes with a reporting scale, and these items have none.")
        rule = replace(rule, min_answered=args.min_answered)
    if isinstance(stored, IRTFit):
        stored = replace(stored, scale_rule=rule)
        pool = None if stored.options.traits else stored.bank.pool.coding
        coding = (pool or Coding()) | stored.data.coding
        data = reading.read(args.file, coding=coding)
        table, record, advice = how.scores(stored, data), stored.provenance, stored.diagnostics().advice
    else:
        if how.conditional:
            raise ModelError("--conditional needs a saved fit, since a table of items has one population.")
        data = reading.read(args.file, coding=stored.pool.coding)
        table, advice = stored.replace(scale=rule).score(data, **options), ()
        table["method"] = table.attrs["method"]
        record = {"bank": {"D": described.D, "model": args.model, "mean": stored.mean, "sd": stored.sd}}
        record |= {"scale": rule} if rule else {}
    source = {"source": Path(args.fit).name, "checksum": checksum(Path(args.fit))}
    scoring = {"items": source, "data": data.provenance(), **options, "method": table.attrs["method"]}
    say(f"Scored {table.iloc[:, 0].notna().sum():,} of {len(table):,} people by {scoring['method']}.")
    for reason, count in table["reason"][table["reason"] != ""].value_counts().items():
        say(f"{count:,} have {reason}." if reason == TOO_FEW else f"{count:,} have no score: {reason}.")
    with folder.writing() as output:
        output.scores(
            "scores", lambda: for_file(table, data), record | {"scoring": scoring | {"software": software()}}
        )
    announce(folder, output)
    if advice:
        warn(f"These scores come from a fit whose diagnostics fail. {advice[0]}")
    return DIAGNOSTICS_FAILED if advice else 0
