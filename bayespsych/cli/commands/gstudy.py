"""Split score variance among people, raters and tasks, and plan how many of each are needed.

The file has one score to a row, and a column for each facet of the design.
"""

import argparse
from functools import cache, partial
from operator import methodcaller
from typing import Any

from bayespsych.cli import flags
from bayespsych.cli.console import say
from bayespsych.cli.results import write_fit
from bayespsych.errors import ModelError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="the scores")
    add("--design", required=True, help="such as 'person x (rater : task)'; x crosses, and : nests")
    add("--score", default="score", metavar="COLUMN", help="default: 'score'")
    add("--target", "--id", default="person", metavar="COLUMN", help="what is measured (default: 'person')")
    add("--missing", metavar="CODE", **flags.MANY, help="codes of the score column that mean no score")
    add(
        "--trust",
        metavar="COLUMN",
        **flags.MANY,
        help="columns whose values are real, though they look like codes",
    )
    flags.add_prob_flag(add)
    add = parser.add_argument_group("D study").add_argument
    add("--n", metavar="FACET=SIZES", **flags.MANY, help="such as rater=1,2,4 task=3 (default: a few sizes)")
    add("--fixed", metavar="FACET", **flags.MANY, help="facets whose levels are the whole universe")
    add("--planned", metavar="DESIGN", help="the planned design, if it nests more than --design")
    add("--cut", type=float, metavar="SCORE", help="add phi at this cut on the mean score")
    add("--g", type=float, metavar="VALUE", help="find the cheapest design that reaches this g")
    add("--phi", type=float, metavar="VALUE", help="find the cheapest design that reaches this phi")
    add("--assurance", type=float, default=0.9, help="the probability with which it must (default: 0.9)")
    add("--cost", metavar="UNIT=PRICE", **flags.MANY, help="such as lesson=40 'lesson x rater=15'")
    flags.add_layout_flags(parser)
    flags.add_sampler_flags(parser)
    flags.add_output_flags(parser)


def _numbers(words: list[str] | None, flag: str) -> dict[str, Any]:
    """NAME=1,2,4 as a list of numbers, and NAME=3 as one."""
    numbers = {}
    for name, text in flags.pairs(words or [], flag).items():
        try:
            values = [int(word) if word.isdecimal() else float(word) for word in flags.listed([text])]
        except ValueError:
            raise ModelError(f"{flag} takes numbers after {name!r}, not {text!r}.") from None
        numbers[name] = values if len(values) > 1 else values[0]
    return numbers


def run(args: argparse.Namespace) -> int:
    import pandas as pd

    from bayespsych.draws import summarize, tails, with_intervals
    from bayespsych.gtheory import Design, decisions, planning
    from bayespsych.gtheory.allocation import allocate
    from bayespsych.gtheory.fit.study import fit_gstudy
    from bayespsych.gtheory.plots import can_plot
    from bayespsych.publishing.output import severity_of

    tails(args.prob)
    reading: dict[str, Any] = {"missing": flags.listed(args.missing), "trust": flags.listed(args.trust)}
    study, fixed = Design(args.design), flags.listed(args.fixed)
    allocation = allocate(args.file, study, args.score, args.target, **reading, **flags.layout_options(args))
    study = allocation.design
    sizes = allocation.sizes(args.target)
    n = _numbers(args.n, "--n") or planning.usual_grid(sizes, fixed)
    plan: dict[str, Any] = {"fixed": fixed, "design": args.planned}
    goal = {
        "cost": _numbers(args.cost, "--cost") or None,
        "g": args.g,
        "phi": args.phi,
        "assurance": args.assurance,
    }
    try:
        # A trial on made-up components refuses a bad plan before the wait for the sampler.
        decisions.dstudy(dict.fromkeys(study.effects, 1.0), study, sizes | n, target=args.target, **plan)
    except ModelError as error:
        raise ModelError(str(error).replace("design=", "planned=")) from None

    @cache
    def planned(fit: Any) -> Any:
        return fit.dstudy(n, **plan, cut=args.cut)

    def cheapest(fit: Any) -> pd.DataFrame:
        found = fit.cheapest(n, **goal, **plan)
        say(repr(found))
        return found.table

    tabulate = partial(with_intervals, prob=args.prob)
    tables: dict[str, Any] = {
        "summary": methodcaller("summary", args.prob),
        "components": lambda fit: tabulate(fit.components()).join(tabulate(fit.shares())),
        "dstudy": lambda fit: tabulate(planned(fit)),
        "anova": methodcaller("anova"),
        "crosscheck": methodcaller("crosscheck", args.prob),
    }
    if len(study.facets) == 2:
        tables["icc"] = lambda fit: summarize(fit.icc(), args.prob).rename_axis("quantity")
    if args.cost or args.g is not None or args.phi is not None:
        tables["cheapest"] = cheapest
    plots: dict[str, Any] = {
        "components": methodcaller("plot_components"),
        "dstudy": lambda fit: can_plot(planned(fit)) and fit.plot_dstudy(n, **plan, goal=args.phi or args.g),
    }
    scores: dict[str, Any] = {
        "universe_scores": methodcaller("universe_scores", args.prob),
        "severity": partial(severity_of, prob=args.prob),
    }
    report = {"severity": not args.no_people, "n": n, "cut": args.cut, **plan, **goal}
    sample = partial(fit_gstudy, allocation.ratings, study, target=args.target, **flags.sampler_options(args))
    return write_fit(args, sample, tables=tables, scores=scores, plots=plots, report=report)
