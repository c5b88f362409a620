"""Setting a calibration's reporting scale."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from bayespsych.errors import ModelError
from bayespsych.irt.fit.reporting_scale import ReportingScale
from bayespsych.irt.reporting.rule import define

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit


# A cut this many SDs from every group was given in other units.
FARTHEST_CUT = 4.5


def scale(
    fit: "IRTFit",
    *,
    mean: float | None = None,
    sd: float | None = None,
    points: Mapping[float, float] | None = None,
    cuts: Mapping[str, float] | None = None,
    below: str | None = None,
    round_to: float | None = None,
    lowest: float | None = None,
    highest: float | None = None,
    method: str | None = None,
) -> ReportingScale:
    """Set a reporting scale. With no arguments, get the one that this fit was saved with.

    This fit does not change. The result's ``save`` and ``report`` write the fit with its scale.

    Parameters
    ----------
    mean, sd : float
        Of the reference group's true scores. EAPs spread less, and other estimates more.
    points : mapping
        Instead, two values of theta, each with its score.
    cuts : mapping of str to float
        The lowest score of each performance level but the first, on the new scale.
    below : str
        The name of the first level.
    round_to : float
        Scores are rounded to multiples of this; by default they are not rounded.
    lowest, highest : float
        The limits of reported scores.
    method : str
        How theta is estimated for reported scores; "eap" by default. See `scores`.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=1, progress=False)
    >>> fit.scale(mean=250, sd=50, cuts={"Pass": 230}, round_to=1).rule.levels
    ['Below Pass', 'Pass']
    """
    options: dict = {"mean": mean, "sd": sd, "points": points, "cuts": cuts, "below": below}
    options |= {"round_to": round_to, "lowest": lowest, "highest": highest, "method": method}
    given = {name: value for name, value in options.items() if value is not None}
    if not given:
        if fit.scale_rule is None:
            raise ModelError(
                "This fit has no reporting scale. Set one with scale = fit.scale(mean=, sd=), "
                "and keep it with scale.save(path)."
            )
        return ReportingScale(fit, fit.scale_rule)
    if fit.setup.versions and fit.setup.versions.banked and points is None:
        raise ModelError(
            "This fit is on a stored bank's scale, and centring it on these people would erase their "
            "trend. Carry the bank's scale over with points=, such as {0: 250, 1: 300}."
        )
    groups = fit.populations.point()
    reference = groups.sel(group=fit.setup.reference)
    rule = define((float(reference.mean), float(reference.sd)), **given)
    for (name, cut), theta in zip(rule.cuts.items(), rule.theta_cuts, strict=True):
        if (abs(theta - groups.mean) > FARTHEST_CUT * groups.sd).all():
            raise ModelError(
                f"The cut of {name!r} ({cut:g}) is at theta = {theta:.1f}, far from everyone. Give "
                "cuts= on the reporting scale, not on theta's; the first level takes no cut, and is "
                "named by below=."
            )
    return ReportingScale(replace(fit, scale_rule=rule), rule)
