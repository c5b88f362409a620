"""A link's trend, where its uncertainty comes from, and what each anchor does to it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from bayespsych.data.grouping import answered, cluster_units, group_positions
from bayespsych.draws import point, summarize, tails
from bayespsych.errors import ModelError, listing, require_known
from bayespsych.irt import ItemBank
from bayespsych.irt.fit.calibration import Calibration
from bayespsych.irt.versions import BANK, TYPICAL_DRIFT, Versions, harder
from bayespsych.linking import budget, influence
from bayespsych.linking.influence import shift_errors, unshrunk_shifts

# The displacement, in logits, at which an anchor is commonly questioned.
CLEAR_DRIFT = 0.3


class AnchorMethods(Calibration):
    """A link's trend, its error budget and its anchors."""

    @cached_property
    def versions(self) -> Versions:
        """Which groups saw which items."""
        return Versions.from_json(self.options["versions"])

    def bank_for(self, group: str) -> ItemBank:
        """One group's form: the items that it answered, as it saw them, and its own population."""
        group = str(group)
        require_known(group, self.versions.groups, "group")
        bank = harder(self.bank, self._shifts.sel(group=group, drop=True))
        seen = self.versions.seen[self.versions.groups.index(group)]
        if self.versions.banked and group == BANK:
            mean, sd = (self.options["bank"][name] for name in ("mean", "sd"))
        else:
            mean, sd = (
                self.posterior[name].sel(group=group, drop=True) for name in ("group_mean", "group_sd")
            )
        return bank.select(np.array(bank.items)[seen].tolist()).replace(mean=mean, sd=sd)

    def trend(self, reference: str | None = None) -> xr.DataArray:
        """Draws of each other group's mean less the reference's, along ``group``, in units of theta.

        Drift that is common to all anchors cannot be told from a true change. Against a stored bank that has
        draws, the trend includes the error of the bank's own sample.

        Parameters
        ----------
        reference : str, optional
            Another group to compare with. The unit stays the same.

        Examples
        --------
        >>> import bayespsych as bp
        >>> fit = bp.fit_link(bp.simulate.linked_forms(500, seed=1).forms, seed=1, progress=False)
        >>> bp.summarize(fit.trend()).index.tolist()
        ['2013']
        """
        means = self.posterior["group_mean"]
        reference = self.versions.reference if reference is None else str(reference)
        require_known(reference, self.versions.groups, "reference group")
        if reference in means.get_index("group"):
            return (means.drop_sel(group=reference) - means.sel(group=reference, drop=True)).rename("trend")
        stored, like = self.options["bank"], means.isel(group=0, drop=True)
        base = self._generator().normal(stored["mean"], stored["error"] or 0.0, like.shape)
        return (means - like.copy(data=base)).rename("trend")

    def error_budget(self, group: str | None = None) -> pd.DataFrame:
        """The trend's variance by source.

        ``students`` is the sampling of people, and ``schools`` that of clusters. ``calibration`` is the cost
        of estimating items and abilities from a finite set of responses. ``anchors`` is linking error: what
        knowing each anchor's drift would remove.

        Parameters
        ----------
        group : str, optional
            With more than one trend and no group, the rows are by group and source.

        Returns
        -------
        DataFrame
            By source: ``variance``, its root ``sd``, and ``share``. The variances sum to the trend's.

        Examples
        --------
        >>> import bayespsych as bp
        >>> fit = bp.fit_link(bp.simulate.linked_forms(500, seed=1).forms, seed=1, progress=False)
        >>> fit.error_budget().index.tolist()
        ['students', 'calibration', 'anchors']
        """
        trends, versions = self.trend(), self.versions
        if group is None and trends.sizes["group"] > 1:
            return pd.concat(
                {name: self.error_budget(name) for name in trends.get_index("group")}, names=["group"]
            )
        group = self._other(group, versions.reference, "group")
        sizes = dict(zip(self.posterior.get_index("group"), self._sample["groups"], strict=True))
        people = {name: sizes[name] for name in (versions.reference, group) if name in sizes}
        drift = []
        if self.options["drift"]:
            # Exact anchors weigh drift in the first way. Heavy tails pull towards the others.
            weights = self._leverage[versions.groups.index(group)][versions.drifting]
            draws = self.posterior["drift"]
            spread = draws.var(("chain", "draw")).to_numpy()
            drift = [
                draws @ xr.DataArray(w, dims="version") for w in (weights, weights / spread, np.sign(weights))
            ]
        return budget.error_budget(
            trends.sel(group=group, drop=True),
            self.posterior,
            people,
            drift,
            [mean for name in people for mean in self._cluster_means(name)],
            self._standardised_by,
        )

    def anchors(self, prob: float = 0.95) -> pd.DataFrame:
        """Each anchor's drift, and the trend without it.

        Returns
        -------
        DataFrame
            By item, with a row for each ``group`` that is compared ``against`` the anchor's home group.
            ``mean``, ``sd``, ``median``, ``lower`` and ``upper`` describe how much harder it is there, in
            units of theta; with exact anchors, the shift that it would show if freed. ``unshrunk`` is the
            shift from the anchor's own responses alone. It is ``flagged`` if that is at least 0.3 logits and
            is clear, as in `dif`. ``trend_without``, with its
            interval, is that group's trend with the item freed, and ``influence`` is the trend less that.
            These come from a normal approximation to each anchor's evidence, and are NaN where no other
            anchor makes the link.

        Examples
        --------
        >>> import bayespsych as bp
        >>> forms = bp.simulate.linked_forms(2000, outlier=0.8, seed=1).forms
        >>> bp.fit_link(forms, seed=1, progress=False).anchors()["median"].idxmax()
        'anchor01'
        """
        table, (group, item) = self._drift_table(prob), self._away
        results = {i: self._evidence.without(i) for i in set(item.tolist())}
        change, added = np.array(
            [[part[g] for part in results[i]] for g, i in zip(group, item, strict=True)]
        ).T
        trend = summarize(self.trend(), prob).loc[table["group"]].set_axis(table.index)
        centre, stretch = trend["median"] + change, np.sqrt(1 + added / trend["sd"] ** 2)
        ends = {
            f"trend_without_{end}": centre + (trend[end] - trend["median"]) * stretch
            for end in ("lower", "upper")
        }
        return table.assign(trend_without=centre, **ends, influence=-change)

    @property
    def _standardised_by(self) -> str | None:
        """The group whose SD is the unit of theta, unless a bank or items with a slope of 1 set that."""
        reference = self.versions.reference
        if self.versions.banked or np.ptp(self.posterior["group_sd"].sel(group=reference).to_numpy()) > 1e-12:
            return None
        return reference

    def _other(self, group: str | None, base: str, argument: str) -> str:
        """The named group, or the only one beside `base`."""
        others = [name for name in self.versions.groups if name != base]
        if group is None and len(others) > 1:
            raise ModelError(f"Name one of {listing(others)} as {argument}=.")
        group = others[0] if group is None else str(group)
        require_known(group, others, "group")
        return group

    @cached_property
    def _shifts(self) -> xr.DataArray:
        return self.versions.shifts(self.posterior)

    @cached_property
    def _away(self) -> tuple[np.ndarray, np.ndarray]:
        group, item = np.nonzero(self.versions.away)
        return group, item

    def _drift_draws(self) -> xr.DataArray:
        """Each version that is away from home, less the one at home, along ``row``."""
        group, item = (xr.DataArray(index, dims="row") for index in self._away)
        home = xr.DataArray(self.versions.home[item], dims="row")
        shifts = self._shifts.drop_vars(["group", "item"])
        return shifts.isel(group=group, item=item) - shifts.isel(group=home, item=item)

    def _drift_table(self, prob: float, least: float = CLEAR_DRIFT) -> pd.DataFrame:
        versions, (group, item) = self.versions, self._away
        home = versions.home[item]
        if self.options["drift"]:
            table = summarize(self._drift_draws(), prob)
            shift, sd = unshrunk_shifts(versions, self.posterior, self._precision, self._leverage)
        else:
            # Measured against the bulk of the anchors, so that one outlier does not make the rest look odd.
            robust, precision = replace(self._evidence, scale=TYPICAL_DRIFT), self._precision
            freed = {i: robust.shifts(i) for i in set(item.tolist())}
            shift = np.array([freed[i][g] - freed[i][h] for g, h, i in zip(group, home, item, strict=True)])
            sd = shift_errors(versions, precision, self._leverage)
            lower, upper = shift + np.outer(ndtri(tails(prob)), sd)
            table = pd.DataFrame({"mean": shift, "sd": sd, "median": shift, "lower": lower, "upper": upper})
        table = table.set_axis(pd.Index(np.array(versions.items)[item], name="item"))
        table.insert(0, "group", np.array(versions.groups)[group])
        table.insert(1, "against", np.array(versions.groups)[home])
        if self.data.labels:
            table.insert(0, "label", table.index.map(self.data.labels))
        large = np.abs(shift * point(self.bank.a).to_numpy()[item]) >= least
        # One large shift among many tiny ones is shrunk hard, so its own evidence can make it clear too.
        alone = np.abs(shift / sd) > -ndtri((1 - prob) / (2 * len(table)))
        return table.assign(unshrunk=shift, flagged=large & (alone | (table["lower"] * table["upper"] > 0)))

    @cached_property
    def _point_banks(self) -> list[ItemBank]:
        return [self.bank_for(name).point() for name in self.versions.groups]

    @cached_property
    def _precision(self) -> np.ndarray:
        information = np.zeros(self.versions.counts.shape)
        information[self.versions.seen] = np.concatenate(
            [*map(influence.mean_information, self._point_banks)]
        )
        return self.versions.precision(information)

    @cached_property
    def _leverage(self) -> np.ndarray:
        return influence.leverage(self.versions, self._precision)

    @cached_property
    def _evidence(self) -> influence.Evidence:
        versions, data = self.versions, self._people("the trend without each anchor")
        group = group_positions(data, list(self.posterior.get_index("group"))) + versions.banked
        # An anchor that is freed takes its slope with it, unless all items have one.
        moves = 1 if self.options["common_slope"] or self.options["unit_slope"] else 2
        place = np.zeros((*versions.seen.shape, moves))
        place[..., 0] = point(self._shifts).transpose("group", "item")
        precision = self._precision[..., None, None] * np.eye(moves)

        def people(k: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
            members = np.flatnonzero(group == k)
            for rows in np.array_split(members, 1 + len(members) // 20_000):
                for who, priors in self._priors(data.select(people=rows), point(self._population())):
                    mean, sd = priors.mean[priors.cell, 0], priors.sd[priors.cell, 0]
                    yield self.codes[rows[who]][:, versions.seen[k]], mean, sd

        for k in range(versions.banked, len(place)):
            step, precision[k, versions.seen[k]] = influence.displacement(
                self._point_banks[k], people(k), moves
            )
            place[k, versions.seen[k]] += step
        scale = float(point(self.posterior["drift_scale"])) if self.options["drift"] else 0.0
        means = np.array([bank.mean for bank in self._point_banks])
        return influence.Evidence(versions, place, precision, means, scale)

    def _cluster_means(self, group: str) -> list[xr.DataArray]:
        """Draws of a group's cluster effects, averaged over its people, and of what goes with them."""
        posterior = self.posterior
        if "cluster_effect" not in posterior:
            return []
        data = self._people("the schools' share of the error")
        sizes = cluster_units(data)[answered(data) & (data.group == group).to_numpy()].value_counts()
        effects = posterior["cluster_effect"].sel(cluster=list(sizes.index))
        mean = effects @ xr.DataArray(sizes.to_numpy(float), dims="cluster")
        others = [
            posterior[name].sel(group=group) for name in ("icc", "covariate_offset") if name in posterior
        ]
        return [mean, *others]
