"""Describe the items of a scale, and estimate the reliability of its total.

With --scales, estimate instead how two scales relate once measurement error is taken out.
"""

import argparse
from functools import partial
from operator import methodcaller
from typing import Any

from bayespsych.cli import flags
from bayespsych.cli.results import write_fit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="the responses")
    add("--model", default="congeneric", help="congeneric (default), tau-equivalent or parallel")
    add("--goal", type=float, default=0.8, help="the reliability that the use calls for (default: 0.8)")
    add("--scales", nargs=2, metavar="NAME=ITEMS", help="two scales, such as A=A1,A2,A3 'C=C*'")
    flags.add_prob_flag(add)
    flags.add_data_flags(parser)
    flags.add_sampler_flags(parser)
    flags.add_output_flags(parser)


def run(args: argparse.Namespace) -> int:
    from bayespsych import ctt
    from bayespsych.ctt import plots
    from bayespsych.ctt.fit.one_scale import fit_ctt
    from bayespsych.ctt.fit.two_scales import fit_two_scales
    from bayespsych.ctt.formulas import require_goal
    from bayespsych.draws import summarize, tails

    require_goal(args.goal, "--goal")
    tails(args.prob)
    sampler = flags.sampler_options(args)
    tables: dict[str, Any] = {name: methodcaller(name, args.prob) for name in ("summary", "crosscheck")}
    if args.scales:
        scales = {name: flags.listed([items]) for name, items in flags.pairs(args.scales, "--scales").items()}
        items = flags.listed(args.items) or [item for items in scales.values() for item in items]
        pair = partial(
            fit_two_scales, flags.read_data(args, args.file, items=items), scales, args.model, **sampler
        )
        return write_fit(args, pair, tables=tables, plots={"correlation": methodcaller("plot_correlation")})

    def groups(fit: Any) -> Any:
        # Every group may have been withheld.
        if fit.data.group is not None:
            return summarize(fit.by_group(), args.prob).rename_axis("quantity")
        return None

    data = flags.read_data(args, args.file)
    tables |= {
        "items": methodcaller("item_table", args.prob),
        "descriptives": lambda _: ctt.describe(data),
        "missingness": lambda _: ctt.missingness(data),
        "residuals": lambda fit: fit.check(args.prob).pairs,
    }
    if data.coding.key:
        tables["distractors"] = lambda _: ctt.distractors(data)
    if data.group is not None:
        tables["groups"] = groups
    figures: dict[str, Any] = {
        "reliability": methodcaller("plot_reliability", goal=args.goal),
        "items": methodcaller("plot_items"),
        "histograms": lambda _: plots.histograms(data, items=data.items[: plots.MOST_PANELS]),
    }
    sample, scores = (
        partial(fit_ctt, data, args.model, **sampler),
        {"scores": methodcaller("true_scores", args.prob)},
    )
    return write_fit(args, sample, tables=tables, scores=scores, plots=figures, report={"goal": args.goal})
