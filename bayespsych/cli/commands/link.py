"""Put years or groups who took different forms on one scale, and report the trend.

It writes the fit (fit.nc), the trend (trend.csv), its error budget, each anchor's drift, the classical links,
equating tables, the items, each person's score, plots and report.html.
"""

import argparse
from contextlib import suppress
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayespsych.cli.flags import (
    MANY,
    add_data_flags,
    add_output_flags,
    add_sampler_flags,
    listed,
    read_data,
    sampler_options,
)
from bayespsych.cli.model_flags import add_model_flags, model_options
from bayespsych.cli.results import write_fit
from bayespsych.cli.scale_flags import add_scale_arguments, scale_options
from bayespsych.cli.score_flags import (
    add_plausible_values_flag,
    add_population_flags,
    add_score_flags,
    person_tables,
    population_options,
)
from bayespsych.errors import DataError, ModelError, listing, warn

if TYPE_CHECKING:
    from bayespsych.irt import ItemBank
    from bayespsych.linking.fit.link import LinkFit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a file for each group, or one with --group")
    add = parser.add_argument_group("link").add_argument
    add("--names", metavar="NAME", **MANY, help="a name for each file's group (default: the file's own)")
    add("--reference", metavar="GROUP", help="the group that sets the scale (default: the first)")
    add("--anchors", metavar="ITEM", **MANY, help="names, patterns or 'all' (default: the shared names)")
    add("--no-drift", action="store_true", help="take the anchors as exact, which omits linking error")
    add("--bank", metavar="FILE", help="hold the items of a saved fit, or of a table, fixed")
    add("--D", type=float, help="the scaling constant of a table in --bank, if it states none")
    add_population_flags(add)
    add(
        "--no-methods", action="store_true", help="skip the classical links, which calibrate each group again"
    )
    add("--dif", action="store_true", help="also set the anchors' drift beside Mantel-Haenszel")
    add_plausible_values_flag(add)
    add_model_flags(parser)
    add_data_flags(parser)
    add_score_flags(parser)
    add_scale_arguments(parser)
    add_sampler_flags(parser)
    add_output_flags(parser)


def run(args: argparse.Namespace) -> int:
    from bayespsych.data.table import matching
    from bayespsych.fits import small_groups
    from bayespsych.linking.fit.link import fit_link

    scale, sampler = scale_options(args), sampler_options(args)
    scores = person_tables(args, scaled=bool(scale))
    if args.bank and (args.scale_mean is not None or (args.dif and args.no_drift)):
        raise ModelError("With --bank, set a scale by --scale-points, and leave --no-drift out of --dif.")
    bank = _bank(args)
    forms = {name: read_data(args, path) for name, path in zip(_names(args), args.files, strict=True)}
    items = tuple(dict.fromkeys(item for form in forms.values() for item in form.items))
    anchors: Any = listed(args.anchors) or None
    if anchors is not None:
        anchors = "all" if anchors == ["all"] else matching(anchors, items, "anchor")
    data = next(iter(forms.values())) if len(forms) == 1 and args.group else forms
    sample = partial(
        fit_link,
        small_groups.leave_out(data) if args.no_people else data,
        reference=args.reference,
        anchors=anchors,
        drift=not args.no_drift,
        bank=bank,
        **model_options(args, items),
        **sampler,
    )
    return write_fit(
        args,
        sample,
        tables=_tables(args),
        scores=scores,
        plots={name: methodcaller(f"plot_{name}") for name in ("trend", "error_budget")},
        more_plots=partial(_group_plots, args=args),
        scale=scale,
        report={"methods": not args.no_methods, "dif": args.dif},
    )


def _names(args: argparse.Namespace) -> list[str]:
    paths = [Path(file) for file in args.files]
    names = listed(args.names) or [path.stem for path in paths]
    if len(set(names)) != len(paths) or len(names) != len(paths):
        raise DataError(f"The {len(paths)} files need a name each, not {listing(names)}. Give --names.")
    return names


def _bank(args: argparse.Namespace) -> "ItemBank | None":
    from bayespsych.fits.storage import load
    from bayespsych.irt import ItemBank
    from bayespsych.irt.fit.calibration import IRTFit

    if args.bank and not args.bank.lower().endswith(".nc"):
        return ItemBank.read(args.bank, D=args.D, **population_options(args))
    if args.D or population_options(args):
        raise ModelError("--D, --population-mean and --population-sd describe a table given as --bank.")
    stored = args.bank and load(args.bank)
    if stored and not isinstance(stored, IRTFit):
        raise ModelError(f"{args.bank!r} is a {stored.construct} fit. A bank comes from `irt` or `link`.")
    return stored.bank if stored else None


def _tables(args: argparse.Namespace) -> dict[str, Any]:
    import pandas as pd

    from bayespsych.draws import summarize
    from bayespsych.linking.report import equating_table

    def equating(fit: "LinkFit") -> pd.DataFrame:
        equated = {name: equating_table(fit, name, args.prob) for name in fit.trend().get_index("group")}
        return pd.concat(equated, names=["group"])

    def methods(fit: "LinkFit") -> pd.DataFrame | None:
        try:
            return fit.compare_methods(args.prob)
        except (DataError, ModelError) as error:
            warn(f"There are no classical links, since the groups cannot be calibrated apart. {error}")
            return None

    tables = {
        "trend": lambda fit: summarize(fit.trend(), args.prob),
        "error_budget": methodcaller("error_budget"),
        "anchors": methodcaller("anchors", args.prob),
        "items": methodcaller("item_table", args.prob),
        "equating": not args.bank and equating,
        "dif": args.dif and methodcaller("dif", args.prob),
        "methods": not args.no_methods and methods,
    }
    return {name: make for name, make in tables.items() if make}


def _group_plots(fit: "LinkFit", args: argparse.Namespace) -> dict[str, Any]:
    """With several trends, the plots of each group are numbered in its order."""

    def methods(fit: "LinkFit", group: str) -> None:
        # The table has already said why there are none.
        with suppress(DataError, ModelError):
            fit.plot_methods(group=group)

    groups, plots = list(fit.trend().get_index("group")), dict[str, Any]()
    for number, name in enumerate(groups, 1):
        drawn = {
            "anchors": methodcaller("plot_anchors", group=name),
            "methods": not args.no_methods and partial(methods, group=name),
            "dif": args.dif and methodcaller("plot_dif", group=name),
            "delta": not args.bank and methodcaller("plot_delta", group=name),
            "equating": not args.bank and methodcaller("plot_equating", new=name),
        }
        plots |= {kind + f"_{number}" * (len(groups) > 1): draw for kind, draw in drawn.items() if draw}
    return plots
