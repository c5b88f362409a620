"""Reporting scales and gaps from a calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bayespsych.draws import point
from bayespsych.errors import ModelError, require_known
from bayespsych.irt.fit.calibration import Calibration
from bayespsych.irt.fit.reporting_scale import ReportingScale
from bayespsych.irt.reporting.rule import Scale, define
from bayespsych.scale import Pliability
from bayespsych.scale.findings import PLAUSIBLE
from bayespsych.scale.gaps import MOST_CUTS, normal_gap, normal_percent_above
from bayespsych.scale.robustness import normal_pliability

# A cut this many SDs from every group was given in other units.
FARTHEST_CUT = 4.5


class ScaleMethods(Calibration):
    """Reporting scales and gaps from a calibration."""

    def scale(
        self,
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
            if "scale" not in self.provenance:
                raise ModelError(
                    "This fit has no reporting scale. Set one with scale = fit.scale(mean=, sd=), "
                    "and keep it with scale.save(path)."
                )
            return ReportingScale(self, Scale(**self.provenance["scale"]))
        if self.options.get("bank") and points is None:
            raise ModelError(
                "This fit is on a stored bank's scale, and centring it on these people would erase their "
                "trend. Carry the bank's scale over with points=, such as {0: 250, 1: 300}."
            )
        groups = point(self.posterior[["group_mean", "group_sd"]])
        reference = groups.sel(group=self.options["reference"])
        rule = define((float(reference["group_mean"]), float(reference["group_sd"])), **given)
        for (name, cut), theta in zip(rule.cuts.items(), rule.theta_cuts, strict=True):
            if (abs(theta - groups["group_mean"]) > FARTHEST_CUT * groups["group_sd"]).all():
                raise ModelError(
                    f"The cut of {name!r} ({cut:g}) is at theta = {theta:.1f}, far from everyone. Give "
                    "cuts= on the reporting scale, not on theta's; the first level takes no cut, and is "
                    "named by below=."
                )
        return ReportingScale(replace(self, provenance={**self.provenance, "scale": rule.to_json()}), rule)

    def gap(self, a: str, b: str) -> xr.Dataset:
        """The gap between two groups, a minus b, in the fit's population model.

        Returns
        -------
        Dataset
            Draws of ``d``, ``p_superior`` and ``v``, as from `bayespsych.gap`. The model's groups are normal,
            so V equals d.

        Examples
        --------
        >>> import bayespsych as bp
        >>> data = bp.simulate.irt(400, 10, group=["a", "b"] * 200, seed=1)
        >>> list(bp.fit_irt(data, "2pl", seed=1, progress=False).gap("a", "b"))
        ['d', 'p_superior', 'v']
        """
        return normal_gap(*self._groups([a, b]))

    def percent_above(self, a: str, b: str, cuts: ArrayLike | None = None) -> xr.Dataset:
        """Two groups' percent of true scores above each cut on theta, by default along the whole range.

        Returns
        -------
        Dataset
            Draws of ``percent_a``, ``percent_b`` and ``gap`` along ``cut``.
        """
        mean, sd = self._groups([a, b])
        if cuts is None:
            cuts = np.linspace(
                float(point(mean - 3 * sd).min()), float(point(mean + 3 * sd).max()), MOST_CUTS
            )
        return normal_percent_above(mean, sd, cuts)

    def pliability(self, *groups: str, limit: float = PLAUSIBLE) -> Pliability:
        """How a gap between groups, or a change in one, fares as theta is bent.

        `groups` are ``a, b`` or ``a_before, b_before, a_after, b_after``.
        See `bayespsych.pliability`, which also takes this fit's plausible values.
        """
        if len(groups) not in (2, 4):
            raise ModelError(
                f"Name two groups for a gap, or four for a change in one; {len(groups)} were named."
            )
        return normal_pliability(*self._groups(groups), limit)

    def _groups(self, names: Sequence[str]) -> tuple[xr.DataArray, xr.DataArray]:
        """Draws of some groups' means and SDs."""
        known, chosen = self.posterior.get_index("group"), [str(name) for name in names]
        if len(known) < 2:
            raise ModelError("This fit has one population. Read the data with group=, and fit them again.")
        for name in chosen:
            require_known(name, known, "group")
        if any(a == b for a, b in zip(chosen[::2], chosen[1::2], strict=True)):
            raise ModelError("A gap is between two different groups, and one is named twice.")
        return self.posterior["group_mean"].sel(group=chosen), self.posterior["group_sd"].sel(group=chosen)
