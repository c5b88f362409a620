"""Calibrate items and score people by item response theory.

It writes the fit (fit.nc), the items with their intervals (items.csv), a bank to score with (bank.csv),
each person's score (scores.csv), the summary, the sum-score table, the cross-check, plots and report.html.
"""

import argparse
from functools import partial
from operator import methodcaller
from typing import Any

from bayespsych.cli.flags import (
    add_data_flags,
    add_output_flags,
    add_sampler_flags,
    read_data,
    sampler_options,
)
from bayespsych.cli.model_flags import add_model_flags, model_options
from bayespsych.cli.results import write_fit
from bayespsych.cli.scale_flags import add_scale_arguments, scale_options
from bayespsych.cli.score_flags import add_plausible_values_flag, add_score_flags, person_tables
from bayespsych.errors import ModelError

ITEMS_A_PAGE = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the responses")
    add_model_flags(parser)
    add = parser.add_argument_group("groups").add_argument
    add("--reference", metavar="GROUP", help="the group that sets the scale (default: the first)")
    add("--dif", action="store_true", help="with --group, also estimate each item's shift between groups")
    add_plausible_values_flag(add)
    add_data_flags(parser)
    add_score_flags(parser)
    add_scale_arguments(parser)
    add_sampler_flags(parser)
    add_output_flags(parser)


def run(args: argparse.Namespace) -> int:
    from bayespsych.fits import small_groups
    from bayespsych.irt.bank_table import SETTINGS
    from bayespsych.irt.fit.irt import fit_irt

    scale, sampler = scale_options(args), sampler_options(args)
    scores = person_tables(args, scaled=bool(scale))
    data = read_data(args, args.file)
    data = small_groups.leave_out(data) if args.no_people else data
    if args.dif and (data.group is None or data.group.nunique() < 2):
        few = f" With --no-people each needs {small_groups.FEWEST} people." * args.no_people
        raise ModelError(f"--dif compares two or more groups. Name their column with --group.{few}")
    tables = {
        "summary": lambda fit: fit.summary(args.prob),
        "items": lambda fit: fit.item_table(args.prob).join(fit.bank.to_frame()[SETTINGS]),
        "bank": lambda fit: fit.bank.to_frame(),
        "score_table": lambda fit: fit.score_table(prob=args.prob),
        "crosscheck": lambda fit: fit.crosscheck(args.prob),
    }
    plots: dict[str, Any] = {name: methodcaller(f"plot_{name}") for name in ("test", "scores", "trace")}
    for page, start in enumerate(range(0, len(data.items), ITEMS_A_PAGE), 1):
        plots["items" if page == 1 else f"items_{page}"] = partial(_plot_items, start=start)
    if len(data.items) <= ITEMS_A_PAGE:
        plots["forest"] = methodcaller("plot_forest", ["a", "b"])
    if args.dif:
        tables["dif"], plots["dif"] = lambda fit: fit.dif(args.prob), methodcaller("plot_dif")
    sample = partial(fit_irt, data, **model_options(args, data.items), reference=args.reference, **sampler)
    report = {"dif": args.dif}
    return write_fit(args, sample, tables=tables, scores=scores, plots=plots, scale=scale, report=report)


def _plot_items(fit: Any, start: int) -> None:
    if items := fit.layout.items[start : start + ITEMS_A_PAGE]:
        fit.plot_items(list(items))
