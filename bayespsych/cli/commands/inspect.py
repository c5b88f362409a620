"""Show how a data file is understood, without fitting anything.

It lists the items, their scores and labels, what is missing, what was set aside, and what looks wrong.
If the file is refused, it lists every column as it was found.
"""

import argparse

from bayespsych.cli.flags import add_flags, from_flags
from bayespsych.errors import DataError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    from bayespsych.procedures.reading import Reading

    parser.add_argument("file", metavar="FILE", help="responses, or a saved fit (.nc)")
    add_flags(parser, Reading)


def run(args: argparse.Namespace) -> int:
    from bayespsych.data import describe
    from bayespsych.fits.storage import load
    from bayespsych.procedures.reading import Reading, is_saved_fit

    if is_saved_fit(args.file):
        print(repr(load(args.file)))
        return 0
    reading = from_flags(args, Reading)
    try:
        data = reading.read(args.file)
    except DataError:
        print(describe.columns_in_words(reading.open(args.file)), flush=True)
        raise
    print(describe.in_words(data, most=None))
    return 0
