"""A calibration on a reporting scale: scores, levels, and how far to trust them."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data.grouping import group_positions
from bayespsych.draws import summarize, thin
from bayespsych.errors import DataError, ModelError, require_known
from bayespsych.files import PathLike
from bayespsych.fits.base import generator, people_of
from bayespsych.irt.fit.scores import encoded
from bayespsych.irt.reporting import classification as decisions
from bayespsych.irt.reporting import conversion
from bayespsych.irt.reporting.rule import Scale
from bayespsych.methods import Plot

if TYPE_CHECKING:
    from bayespsych.data import Responses
    from bayespsych.irt.fit.calibration import IRTFit

DRAWS = 400
PLAUSIBLE_CELLS = 20_000_000


@dataclass(frozen=True, repr=False, eq=False)
class ReportingScale:
    """What ``fit.scale`` returns.

    Attributes
    ----------
    fit : IRTFit or LinkFit
        A copy of the fit that carries this scale into its saved file and its report.
    rule : Scale
        The transformation, rounding, limits and cuts.
    """

    fit: "IRTFit"
    rule: Scale

    def scores(
        self, data: "Responses | None" = None, method: str | None = None, *, prob: float = 0.95
    ) -> pd.DataFrame:
        """People's reported scores and levels.

        Parameters
        ----------
        data : Responses, optional
            New people; by default the fit's own.
        method : str, optional
            Another scoring method than the scale's.
        prob : float

        Returns
        -------
        DataFrame
            ``fit.scores`` with ``scale_score``, ``scale_sd``, ``scale_lower`` and ``scale_upper``. With cuts,
            also the ``level`` of that score, and as ``p_<level>`` the probability that the true score is in
            each.
        """
        table = conversion.on_scale(
            self.fit.scores(data, method=method or self.rule.method, prob=prob), self.rule
        )
        if self.rule.cuts:
            for level, chances in self.level_probabilities(data).items():
                table[f"p_{level}"] = chances
        return table

    def level_probabilities(self, data: "Responses | None" = None) -> pd.DataFrame:
        """Each person's posterior probability of each level. Equal answers get equal probabilities."""
        self._require_cuts()
        data, codes = encoded(self.fit, data, "scoring")
        table = conversion.level_probabilities(self.fit.bank, codes, self.rule)
        return table.set_axis(data.people)

    def conversion_table(
        self, method: str | None = None, *, items: Sequence[str] | None = None, prob: float = 0.95
    ) -> pd.DataFrame:
        """The raw-to-scale table.

        Parameters
        ----------
        method : str, optional
            By default the scale's own if it gives one score for each raw score, and otherwise "sum-eap".
        items : list of str, optional
            One form's items. They are needed if nobody took every item.
        prob : float

        Returns
        -------
        DataFrame
            By ``sum_score``: ``theta``, ``scale_score``, the conditional ``sem`` from the test's information
            at that theta, the method's own ``scale_sd`` and interval, and the ``level``.
        """
        if items is None and not self._answered.all(axis=1).any():
            raise DataError("Nobody answered every item, so there is no one raw score. Name a form's items=.")
        bank = self.fit.bank if items is None else self.fit.bank.select(items)
        return conversion.conversion_table(bank, self.rule, method, prob)

    def percent_in_levels(self, group: str | None = None) -> xr.DataArray:
        """Draws of the percent of the sample, or of one group, whose true scores are in each ``level``.

        They are counted from plausible values. Counting reported scores instead would miss the tails.
        """
        chosen = self._chosen(group)
        counts = self._level_counts.sel(group=chosen).sum("group")
        return (100 * counts / counts.sum("level")).rename("percent")

    def classification(self, group: str | None = None) -> xr.Dataset:
        """How far the levels that this scale reports can be trusted, in everyone or in one group.

        Returns
        -------
        Dataset
            Draws of ``accuracy``, the chance that a reported level is the true one; ``consistency``, the
            chance of the same level on a retest; Cohen's ``kappa`` for that retest; and along ``cut``, the
            share of everyone who is wrongly placed above it (``false_positive``) or below it
            (``false_negative``).
        """
        chosen = self._chosen(group)
        tables = self._level_tables.sel(group=chosen).sum("group")
        return decisions.agreement(tables / tables.sum(["first", "second"]), self.rule)

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """Accuracy, consistency and kappa, and the percent in each level."""
        draws = (
            self.classification()[["accuracy", "consistency", "kappa"]],
            self.percent_in_levels().to_dataset(),
        )
        return pd.concat([summarize(each, prob) for each in draws]).rename_axis("quantity")

    def save(self, path: PathLike, *, people: bool = True) -> Path:
        """Save the fit with this scale. ``bp.load(path).scale()`` gets it back, and `score` applies it."""
        return self.fit.save(path, people=people)

    def report(self, path: PathLike, **options: Any) -> Path:
        """Write the fit's report, with this scale in it."""
        return self.fit.report(path, **options)

    plot_conversion = Plot("irt.plots.scale:conversion")
    plot_levels = Plot("irt.plots.scale:levels")
    plot_level_probabilities = Plot("irt.plots.scale:level_probabilities")
    plot_classification = Plot("irt.plots.scale:classification")

    @property
    def groups(self) -> list[str]:
        """The fit's groups; none if it has one population."""
        return self.fit.groups if len(self.fit.groups) > 1 else []

    def _chosen(self, group: str | None) -> list[str]:
        self._require_cuts()
        if group is None:
            return self.fit.groups
        require_known(str(group), self.fit.groups, "group")
        return [str(group)]

    def _require_cuts(self) -> None:
        if not self.rule.cuts:
            raise ModelError('This scale has no levels. Give fit.scale cuts=, such as {"Proficient": 280}.')

    @cached_property
    def _answered(self) -> np.ndarray:
        """Who answered what. A fit saved without its people knows only the whole test."""
        if not self.fit.record.people:
            return np.ones((1, len(self.fit.bank.items)), dtype=bool)
        return self.fit.codes >= 0

    @cached_property
    def _level_counts(self) -> xr.DataArray:
        data = people_of(self.fit, "the percent in each level")
        n = int(np.clip(PLAUSIBLE_CELLS // len(data.people), 50, DRAWS))
        values = self.fit.plausible_values(n=min(n, self.fit.posterior["group_mean"][..., 0].size)).to_numpy()
        some = self._answered.any(axis=1)
        size, group = len(self.rule.levels), group_positions(data, self.fit.groups)[some]
        cells = (group * size + np.searchsorted(self.rule.theta_cuts, theta) for theta in values[some].T)
        counts = np.array([np.bincount(cell, minlength=len(self.fit.groups) * size) for cell in cells])
        coords = {
            "chain": [0],
            "draw": range(len(counts)),
            "group": self.fit.groups,
            "level": self.rule.levels,
        }
        return xr.DataArray(counts.reshape(1, len(counts), -1, size), coords)

    @cached_property
    def _level_tables(self) -> xr.DataArray:
        """Each group's `decisions.level_tables`, as shares of everyone."""
        data = people_of(self.fit, "classification accuracy")
        population = self.fit.populations.map(lambda draws: thin(draws, DRAWS))
        group = np.where(self._answered.any(axis=1), group_positions(data, self.fit.groups), -1)
        bank, rng, tables = self.fit.bank.thin(DRAWS), generator(self.fit), []
        for k in range(len(self.fit.groups)):
            share = (group == k).sum() / (group >= 0).sum()
            found = decisions.level_tables(
                bank, self.rule, population.isel(group=k), self._answered[group == k], rng, share
            )
            tables.append(share * found.reshape(*population.sd.shape[:2], *found.shape[1:]))
        coords = {dim: population.sd[dim] for dim in ("group", "chain", "draw")}
        return xr.DataArray(np.array(tables), coords, [*coords, "table", "first", "second"])

    @property
    def _classifies(self) -> bool:
        return bool(self.rule.cuts) and self.fit.record.people

    def __repr__(self) -> str:
        table = [self.summary().to_string(float_format="{:.3f}".format)] if self._classifies else []
        return "\n".join([str(self.rule), *table])

    def _repr_html_(self) -> str:
        table = self.summary().to_html(float_format="{:.3f}".format, border=0) if self._classifies else ""
        return f'<div class="tex2jax_ignore"><p><b>{html.escape(str(self.rule))}</b></p>{table}</div>'
