"""Setting a calibration's reporting scale."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayespsych.errors import ModelError, require_known
from bayespsych.irt.fit.reporting_scale import ReportingScale
from bayespsych.irt.fit.scores import scored_codes
from bayespsych.irt.reporting.forms import NEARLY_ALL, form_lengths
from bayespsych.irt.reporting.rule import HALF, Scale, ScoringPrior, define

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit


# A cut this many SDs from every group was given in other units.
FARTHEST_CUT = 4.5
EVERYONE = ("everyone", "all")


def scale(
    fit: "IRTFit",
    *,
    mean: float | None = None,
    sd: float | None = None,
    group: str | None = None,
    points: Mapping[float, float] | None = None,
    cuts: Mapping[str, float] | None = None,
    below: str | None = None,
    round_to: float | None = None,
    lowest: float | None = None,
    highest: float | None = None,
    method: str | None = None,
    min_answered: float | None = None,
) -> ReportingScale:
    """Set a reporting scale. With no arguments, get the one that this fit was saved with, or its bank had.

    A scale is frozen: its rule, cuts, scoring prior and item values hold in every later link onto its ``bank``.
    Without `mean`, `sd` or `points`, the other arguments amend the fit's scale. This fit does not change. The
    result's ``save`` and ``report`` write the fit with its scale.

    Parameters
    ----------
    mean, sd : float
        Of the reference group's true scores. EAPs spread less, and other estimates more.
    group : str
        Another group for `mean` and `sd` to describe, or "everyone".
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
    min_answered : float
        The answers that a level needs: a number or, below 1, a share of the scored items on a person's form.
        The default is half.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=1, progress=False)
    >>> fit.scale(mean=250, sd=50, cuts={"Pass": 230}, round_to=1).rule.levels
    ['Below Pass', 'Pass']
    """
    placing: dict[str, Any] = {"mean": mean, "sd": sd, "points": points}
    rules: dict[str, Any] = {"cuts": cuts, "below": below, "round_to": round_to, "lowest": lowest}
    rules |= {"highest": highest, "method": method, "min_answered": min_answered}
    rules = {name: value for name, value in rules.items() if value is not None}
    if group is not None and mean is None:
        raise ModelError("group= names the people whom mean= and sd= describe. Give those too.")
    if any(value is not None for value in placing.values()):
        population = (0.0, 1.0) if points is not None else _moments(fit, group)
        rules.setdefault("min_answered", HALF)
        rule = define(population, **placing, **rules, prior=fit.scoring_prior())
    elif fit.scale_rule is None:
        raise ModelError(
            "This fit has no reporting scale. Set one with both mean= and sd=, or with points=, and keep it "
            "with scale.save(path)."
        )
    elif not rules:
        return ReportingScale(fit, fit.scale_rule)
    else:
        rule = replace(fit.scale_rule, **rules)
    groups = fit.populations.point()
    for (name, cut), theta in zip(rule.cuts.items(), rule.theta_cuts, strict=True):
        if cuts is not None and (abs(theta - groups.mean) > FARTHEST_CUT * groups.sd).all():
            raise ModelError(
                f"The cut of {name!r} ({cut:g}) is at theta = {theta:.1f}, far from everyone. Give "
                "cuts= on the reporting scale, not on theta's; the first level takes no cut, and is "
                "named by below=."
            )
    return with_scale(fit, rule).scale()


def with_scale[F: IRTFit](fit: F, rule: Scale) -> F:
    """The fit with a scale, which learns how long this calibration's forms are."""
    if fit.record.people:
        answered = scored_codes(fit) >= 0
        lengths = form_lengths(answered[answered.any(axis=1)], answered.shape[1])
    else:
        # Only the count of each item's responses is left, which gives the mean length.
        counted = fit.bank.is_scored
        responses = np.array(fit.setup.counts.responses)[counted].sum() / fit.setup.counts.people
        mean = counted.sum() if responses >= NEARLY_ALL * counted.sum() else round(responses)
        lengths = np.array(rule.form_lengths or [mean])
    return replace(fit, scale_rule=replace(rule, form_lengths=tuple(np.unique(lengths).tolist())))


def scoring_prior(fit: "IRTFit") -> ScoringPrior:
    """The prior that a new scale freezes: that of the fit's scale so far, or else everyone's distribution."""
    return (fit.scale_rule and fit.scale_rule.prior) or ScoringPrior.of(fit.bank.population)


def _moments(fit: "IRTFit", group: str | None) -> tuple[float, float]:
    if group is None and fit.setup.versions and fit.setup.versions.banked:
        raise ModelError(
            "This fit is on a stored bank's scale, and centring it on these people would erase their "
            "trend. Link onto a bank that has its reporting scale, or carry that over with points=, such as "
            "{0: 250, 1: 300}. To start a new scale all the same, name these people as group=."
        )
    name = fit.setup.reference if group is None else str(group)
    if name not in fit.groups and name.lower() in EVERYONE:
        population = fit.bank.population.point()
    else:
        require_known(name, [*fit.groups, EVERYONE[0]], "group")
        population = fit.populations.point().sel(group=name)
    return float(population.mean), float(population.sd)
