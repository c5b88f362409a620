"""Run the analyses of a TOML recipe into one technical report.

It writes report.html, summary.csv, each analysis's fit and scores, and every table and figure as files.
"""

import argparse

from bayespsych.cli.console import say
from bayespsych.cli.results import DIAGNOSTICS_FAILED, require_no_failures


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("recipe", metavar="RECIPE.toml")
    add("--out", metavar="DIR", help="the folder to write to (default: output/RECIPE)")
    add("--seed", type=int, help="in place of the recipe's")
    add = parser.add_argument_group("for a recipe with `by`").add_argument
    add("--workers", type=int, metavar="N", help="local processes (default: one for each core)")
    add("--client", metavar="ADDRESS", help="a Dask scheduler to use instead")


def run(args: argparse.Namespace) -> int:
    from bayespsych.recipes import run_recipe

    progress = not args.no_progress
    cluster = {"client": args.client, "workers": args.workers}
    done = run_recipe(args.recipe, args.out, seed=args.seed, progress=progress, **cluster)
    say(repr(done))
    require_no_failures(done.errors)
    return DIAGNOSTICS_FAILED if done.failed_diagnostics else 0
