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

from bayespsych.bootstrap import indicators
from bayespsych.data import SurveyWeights
from bayespsych.data.grouping import group_positions
from bayespsych.data.table import matching
from bayespsych.data.weighting import of_survey, stands_for, within_groups
from bayespsych.draws import summarize, thin
from bayespsych.errors import DataError, ModelError, listing, require_known
from bayespsych.files import PathLike
from bayespsych.fits.base import generator, people_of
from bayespsych.fits.subgroups import subgroups_of
from bayespsych.irt import ItemBank
from bayespsych.irt.fit.scores import calibrated, scored_codes
from bayespsych.irt.reporting import classification as decisions
from bayespsych.irt.reporting import conversion
from bayespsych.irt.reporting.rule import Scale
from bayespsych.methods import Plot, remembered
from bayespsych.scale.bending import mean_and_variance

if TYPE_CHECKING:
    from bayespsych.data import Responses
    from bayespsych.irt.fit.calibration import IRTFit

DRAWS = 400
PLAUSIBLE_CELLS = 5_000_000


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
            also the ``level`` of that score, the number of ``blank`` items on the person's form, and as
            ``p_<level>`` the probability that the true score is in each. Too few answers get no level, and
            ``reason`` says so. A frozen scale's score is from the items' point values, and its SD and
            interval from their draws.
        """
        if data is None:
            return of_survey(_scores(self, method or self.rule.method, prob).copy(), self.fit.data)
        return self.bank.score(calibrated(self.fit, data), method, prob=prob)

    def level_probabilities(self, data: "Responses | None" = None) -> pd.DataFrame:
        """Each person's posterior probability of each level. Equal answers get equal probabilities."""
        self._require_cuts()
        return self.scores(data)[[f"p_{level}" for level in self.rule.levels]].set_axis(
            self.rule.levels, axis=1
        )

    def conversion_table(
        self,
        method: str | None = None,
        *,
        items: Sequence[str] | None = None,
        group: str | None = None,
        prob: float = 0.95,
    ) -> pd.DataFrame:
        """The raw-to-scale table of the scored items. `follows_table` says whether it gives reported scores.

        Parameters
        ----------
        method : str, optional
            By default the scale's own if it gives one score for each raw score, and otherwise "sum-eap".
        items, group : optional
            One form: its items, or the group that took it. One is needed if nobody took every item.
        prob : float

        Returns
        -------
        DataFrame
            By ``sum_score``: ``theta``, ``scale_score``, the conditional ``sem`` from the test's information
            at that theta, the method's own ``scale_sd`` and interval, and the ``level``.
        """
        return conversion.conversion_table(self._form(items, group), self.rule, method, prob)

    def sem_at_cuts(self, group: str | None = None, *, items: Sequence[str] | None = None) -> xr.DataArray:
        """Draws of the conditional SEM at each ``cut``, in scale points, on a form as in `conversion_table`."""
        self._require_cuts()
        sem = self.rule.slope * self._form(items, group).sem(self.rule.theta_cuts)
        return sem.rename(theta="cut").assign_coords(cut=list(self.rule.cuts))

    def reported_levels(self, group: str | None = None) -> pd.DataFrame:
        """How many of the sample, or of one group, are reported in each level. A survey's percents are weighted.

        Returns
        -------
        DataFrame
            By ``level``: its ``people``, their ``percent`` of those who have a level, their mean number of
            ``blank`` items, and on every row the people with ``no_level``.
        """
        chosen = self._chosen(group)
        table = self.scores().assign(weight=self._weights)
        table = table if group is None else table[np.array(self.fit.groups)[self._group] == chosen[0]]
        found = table.groupby("level", observed=False)["blank"].agg(people="size", blank="mean")
        weights = table.groupby("level", observed=False)["weight"].sum()
        found.insert(1, "percent", 100 * weights / (weights.sum() or 1))
        return found.fillna(0).assign(no_level=table["level"].isna().sum())

    def subgroups(self, by: str | Sequence[str] | None = None) -> pd.DataFrame:
        """Reported scores and levels in everyone, and in each subgroup of at least five people.

        Parameters
        ----------
        by : names, optional
            By default the group, and each background column and covariate that has levels. In a link
            these divide each group, as in ``("sex in 2026", "F")``.

        Returns
        -------
        DataFrame
            By ``variable`` and ``group``: the ``people``, and the ``mean`` and ``sd`` of their reported scores.
            With cuts, also those with ``no_level``, and as ``percent_<level>`` how the rest divide. EAPs are
            shrunk, so take a gap from ``fit.gap``. A survey's figures are weighted.
        """
        scores, rows = self.scores().assign(weight=self._weights), {}
        counted, linked = scores["scale_score"].notna().to_numpy(), self.fit.construct == "link"
        for key, members in subgroups_of(self.fit.data, by, counted, within_groups=linked).items():
            own = scores[members]
            mean, variance = own["scale_score"].mean(), own["scale_score"].var()
            if self.fit.data.survey and (some := own.dropna(subset="scale_score"))["weight"].any():
                mean, variance = mean_and_variance(some["scale_score"].to_numpy(), some["weight"].to_numpy())
            rows[key] = {"people": len(own), "mean": mean, "sd": variance**0.5}
            if self.rule.cuts:
                shares = own.groupby("level", observed=False)["weight"].sum()
                shares = 100 * shares / (shares.sum() or 1)
                rows[key] |= {"no_level": own["level"].isna().sum(), **shares.add_prefix("percent_")}
        return pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(rows, names=["variable", "group"]))

    def percent_in_levels(self, group: str | None = None) -> xr.DataArray:
        """Draws of the percent of the sample, or of one group, whose true scores are in each ``level``.

        They are counted from plausible values. Counting reported scores instead would miss the tails. People
        with too few answers for a level are left out, and ``attrs["no_level"]`` counts them. Under a survey
        they are the population's percents, with the sampling error of its design.
        """
        chosen = self._chosen(group)
        counts = self._level_counts.sel(group=chosen).sum("group")
        left_out = np.isin(np.array(self.fit.groups)[self._group], chosen) & ~self._placed
        return (
            (100 * counts / counts.sum("level")).rename("percent").assign_attrs(no_level=int(left_out.sum()))
        )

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
    def bank(self) -> ItemBank:
        """The fit's items with this scale: what next year's ``fit_link(new, bank=)`` takes."""
        return self.fit.bank

    @property
    def follows_table(self) -> bool:
        """Whether `conversion_table` gives the reported score of everyone who answered its whole form."""
        return conversion.follows_sum_score(self.bank, self.rule.method)

    @cached_property
    def forms(self) -> list[str | None]:
        """Each ``group=`` that has a form of its own. It is ``[None]`` for one form, and empty for booklets."""

        def taken(items: Sequence[str]) -> bool:
            if not self.fit.record.people:
                return not self.rule.form_lengths or len(items) in self.rule.form_lengths
            return bool(self._answered[:, np.isin(self.bank.scored.items, items)].all(axis=1).any())

        if taken(self.bank.scored.items):
            return [None]
        return [name for name, items in self._group_items.items() if items and taken(items)]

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

    def _form(self, items: Sequence[str] | None, group: str | None) -> ItemBank:
        if items is not None:
            return self.bank.select(matching(items, self.bank.items, "item"))
        if None in self.forms:
            return self.bank
        if group is None or not self.forms:
            groups = f", or one of {listing(self.forms)} as group=" * bool(self.forms)
            raise DataError(
                f"Nobody answered every item, so there is no one raw score. Name a form's items={groups}."
            )
        require_known(str(group), self.forms, "group with one form:")
        return self.bank.select(self._group_items[str(group)])

    @cached_property
    def _group_items(self) -> dict[str, list[str]]:
        """The scored items that each group answered."""
        if versions := self.fit.setup.versions:
            seen = versions.seen[versions.banked :][:, np.isin(versions.items, self.bank.scored.items)]
        elif self.fit.record.people:
            seen = np.array(
                [self._answered[self._group == k].any(axis=0) for k in range(len(self.fit.groups))]
            )
        else:
            return {}
        items = np.array(self.bank.scored.items)
        return {name: items[own].tolist() for name, own in zip(self.fit.groups, seen, strict=True)}

    @cached_property
    def _group(self) -> np.ndarray:
        return group_positions(self.fit.data, self.fit.groups)

    @cached_property
    def _weights(self) -> np.ndarray:
        return stands_for(self.fit.data)

    @cached_property
    def _answered(self) -> np.ndarray:
        """Who answered which scored item."""
        return scored_codes(self.fit) >= 0

    @cached_property
    def _placed(self) -> np.ndarray:
        """Who answered enough for a level."""
        placed = conversion.blanks(self.rule, self._answered, self._answered.shape[1])[1]
        if lacking := [name for k, name in enumerate(self.fit.groups) if not placed[self._group == k].any()]:
            who = f" in {listing(lacking)}" * bool(self.groups)
            raise DataError(f"Nobody{who} answered enough items for a level. Lower min_answered=.")
        return placed

    @property
    def _unplaced(self) -> list[str]:
        people = int((~self._placed).sum()) if self._classifies else 0
        return (
            [f"{people:,} of {len(self._placed):,} people have too few answers for a level."]
            if people
            else []
        )

    @cached_property
    def _level_counts(self) -> xr.DataArray:
        data = people_of(self.fit, "the percent in each level")
        n = int(np.clip(PLAUSIBLE_CELLS // len(data.people), 50, DRAWS))
        values = self.fit.plausible_values(n=min(n, self.fit.posterior["group_mean"][..., 0].size)).to_numpy()
        some = self._placed
        size, group = len(self.rule.levels), self._group[some]
        width, weights = len(self.fit.groups) * size, self._weights[some]

        def cell(theta: np.ndarray) -> np.ndarray:
            return group * size + np.searchsorted(self.rule.theta_cuts, theta)

        moves = np.zeros(())
        if data.survey:
            values, moves = self._under_design(values, indicators(cell(values[some, 0]), width))
        counts = moves + [np.bincount(cell(theta), weights, width) for theta in values[some].T]
        if n < DRAWS:
            # So many people's counts are normal, and the tails of a few sets would give ragged intervals.
            mixtures = generator(self.fit).standard_normal((10 * DRAWS, len(counts)))
            centre = counts.mean(axis=0)
            counts = centre + mixtures @ (counts - centre) / max(len(counts) - 1, 1) ** 0.5
        coords = {
            "chain": [0],
            "draw": range(len(counts)),
            "group": self.fit.groups,
            "level": self.rule.levels,
        }
        return xr.DataArray(counts.clip(0).reshape(1, len(counts), -1, size), coords)

    def _under_design(self, values: np.ndarray, cells: Any) -> tuple[np.ndarray, np.ndarray]:
        """Plausible values, and the sampling error of the totals of the placed people's `cells`, for each set.

        A reference group that sets theta's origin or unit moves every score with its own sampling error. The sets
        hold that already, but apart from the totals' error, which in that group it cancels. So it is drawn anew.
        """
        fit, seed = self.fit, int(generator(self.fit).integers(2**31))
        survey, modelled = fit.data.survey, within_groups(fit.data)
        assert survey and modelled

        def moves(design: SurveyWeights, features: Any) -> np.ndarray:
            error = design.replicated([design.totals(features)])
            return error.draws(values.shape[1], seed) - error.estimate

        own = (np.array(fit.groups)[self._group] == fit.setup.reference) & ~np.isnan(values[:, 0])
        powers, reference = values[own].T[..., None] ** np.arange(3), modelled.select(own)
        size, total, squares = (reference.weight.to_numpy() @ powers + moves(reference, powers[0])).T
        mean, sd = total / size, np.sqrt(squares / size - (total / size) ** 2)
        origin, unit = (
            np.ptp(fit.posterior[name].sel(group=fit.setup.reference).to_numpy()) < 1e-9
            for name in ("group_mean", "group_sd")
        )
        return (values - mean * origin) / sd**unit, moves(survey.select(self._placed), cells)

    @cached_property
    def _level_tables(self) -> xr.DataArray:
        """Each group's `decisions.level_tables`, as shares of everyone."""
        people_of(self.fit, "classification accuracy")
        population = self.fit.populations.map(lambda draws: thin(draws, DRAWS))
        group = np.where(self._placed, self._group, -1)
        bank, rng, tables = conversion.scoring_bank(self.bank, self.rule).thin(DRAWS), generator(self.fit), []
        for k in range(len(self.fit.groups)):
            weight = self._weights[group == k] / self._weights[group >= 0].sum()
            found = decisions.level_tables(
                bank, self.rule, population.isel(group=k), self._answered[group == k], rng, weight
            )
            tables.append(weight.sum() * found.reshape(*population.sd.shape[:2], *found.shape[1:]))
        coords = {dim: population.sd[dim] for dim in ("group", "chain", "draw")}
        return xr.DataArray(np.array(tables), coords, [*coords, "table", "first", "second"])

    @property
    def _classifies(self) -> bool:
        return bool(self.rule.cuts) and self.fit.record.people

    def __repr__(self) -> str:
        table = [self.summary().to_string(float_format="{:.3f}".format)] if self._classifies else []
        return "\n".join([str(self.rule), *table, *self._unplaced])

    def _repr_html_(self) -> str:
        table = self.summary().to_html(float_format="{:.3f}".format, border=0) if self._classifies else ""
        note = "".join(f"<p>{line}</p>" for line in self._unplaced)
        return f'<div class="tex2jax_ignore"><p><b>{html.escape(str(self.rule))}</b></p>{table}{note}</div>'


@remembered
def _scores(scale: ReportingScale, method: str, prob: float) -> pd.DataFrame:
    people, codes = people_of(scale.fit, "scoring them").people, scored_codes(scale.fit)
    bank = conversion.scoring_bank(scale.bank, scale.rule)
    return conversion.people_on_scale(bank, scale.rule, codes, codes.shape[1], method, prob).set_axis(people)
