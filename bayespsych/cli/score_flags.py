"""The flags that say how people are scored."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bayespsych.cli.flags import add_prob_flag
from bayespsych.errors import ModelError

if TYPE_CHECKING:
    import pandas as pd


def add_score_flags(parser: argparse.ArgumentParser) -> None:
    """The keywords of ``fit.scores``."""
    add = parser.add_argument_group("scores").add_argument
    add("--method", help="eap (default, unless a reporting scale has another), map, ml, wle, tcc or sum-eap")
    add_prob_flag(add)
    add("--conditional", action="store_true", help="take each person's prior from their group and covariates")


def score_options(args: argparse.Namespace) -> dict[str, Any]:
    """Those keywords, checked so that a mistake costs no sampling."""
    from bayespsych.draws import tails
    from bayespsych.irt.scoring import method_named

    tails(args.prob)
    options = {"prob": args.prob} | ({"method": method_named(args.method)} if args.method else {})
    if args.conditional and options.get("method", "eap") not in ("eap", "map"):
        raise ModelError("--conditional goes with --method eap or map.")
    return options | ({"conditional": True} if args.conditional else {})


def add_plausible_values_flag(add: Callable[..., Any]) -> None:
    add("--plausible-values", metavar="N", type=int, help="also write N plausible values for each person")


def person_tables(args: argparse.Namespace, scaled: bool) -> dict[str, Callable[[Any], "pd.DataFrame"]]:
    """Check the flags now, and return what makes a fit's scores and plausible values once it is sampled."""
    from bayespsych.publishing.output import scores_of, with_groups

    options = score_options(args)
    require_one_prior(options, scaled)
    if args.plausible_values is not None and (args.plausible_values < 1 or args.no_people):
        raise ModelError("--plausible-values takes a positive number, and does not go with --no-people.")
    tables: dict[str, Callable[[Any], pd.DataFrame]] = {"scores": lambda fit: scores_of(fit, **options)}
    if args.plausible_values:
        tables["plausible_values"] = lambda fit: with_groups(fit, fit.plausible_values(args.plausible_values))
    return tables


def add_population_flags(add: Callable[..., Any]) -> None:
    """What a table of item parameters may leave unsaid about the people it was made for."""
    add("--population-mean", type=float, metavar="MEAN", help="the mean of theta on the table's scale")
    add("--population-sd", type=float, metavar="SD", help="the SD of theta on the table's scale")


def population_options(args: argparse.Namespace) -> dict[str, Any]:
    """Those of the flags that were given, as keywords of ``ItemBank.read``."""
    given = {"mean": args.population_mean, "sd": args.population_sd}
    return {name: value for name, value in given.items() if value is not None}


def require_one_prior(options: dict[str, Any], scaled: bool) -> None:
    if scaled and options.get("conditional"):
        raise ModelError("A reporting scale gives equal answers equal scores. Leave out --conditional.")
