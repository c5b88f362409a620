"""The flags that put a reporting scale on a calibration."""

import argparse
from typing import Any

from bayespsych.errors import ModelError


def add_scale_arguments(parser: argparse.ArgumentParser) -> None:
    """Add a flag for each keyword of ``fit.scale``."""
    flags = parser.add_argument_group("reporting scale (saved with the fit, and applied by `score`)")
    flags.add_argument("--scale-mean", type=float, metavar="M", help="the reference population's mean")
    flags.add_argument("--scale-sd", type=float, metavar="SD", help="the reference population's SD")
    flags.add_argument(
        "--scale-points",
        type=float,
        nargs=4,
        metavar=("THETA", "SCORE", "THETA", "SCORE"),
        help="two fixed points, instead of a mean and SD",
    )
    flags.add_argument("--scale-method", metavar="METHOD", help="how reported scores are made (default: eap)")
    flags.add_argument("--cuts", nargs="+", type=_cut, metavar="LEVEL=SCORE", help="where each level starts")
    flags.add_argument("--below", metavar="LEVEL", help="the name of the level below the first cut")
    flags.add_argument("--round-to", type=float, metavar="STEP", help="round scores to multiples of this")
    flags.add_argument("--lowest", type=float, metavar="SCORE", help="the lowest reported score")
    flags.add_argument("--highest", type=float, metavar="SCORE", help="the highest reported score")


def scale_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords of ``fit.scale``, checked so that a mistake costs no sampling. Empty without a scale."""
    from bayespsych.irt.reporting.rule import define

    points = args.scale_points
    if args.cuts and len(dict(args.cuts)) < len(args.cuts):
        raise ModelError("--cuts names a level twice.")
    options = {
        "mean": args.scale_mean,
        "sd": args.scale_sd,
        "points": points and {points[0]: points[1], points[2]: points[3]},
        "method": args.scale_method,
        "cuts": args.cuts and dict(args.cuts),
        **{name: getattr(args, name) for name in ("below", "round_to", "lowest", "highest")},
    }
    given = {name: value for name, value in options.items() if value is not None}
    if given and bool(points) == (args.scale_mean is not None and args.scale_sd is not None):
        raise ModelError("A reporting scale needs either --scale-mean and --scale-sd, or --scale-points.")
    if given:
        define(**given)
    return given


def _cut(text: str) -> tuple[str, float]:
    level, _, score = text.rpartition("=")
    try:
        if level:
            return level, float(score)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not LEVEL=SCORE, such as Proficient=280")
