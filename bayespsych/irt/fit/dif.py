"""How each item differs between groups: DIF, and in a link the anchors' drift."""

import html
from collections.abc import Iterator
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from bayespsych.data.weighting import SUBSAMPLE, self_weighting
from bayespsych.draws import SAMPLE_DIMS, point, summarize, thin, with_intervals
from bayespsych.errors import ModelError
from bayespsych.fits.base import people_of
from bayespsych.fits.small_groups import FEWEST
from bayespsych.irt import ItemBank, curves
from bayespsych.irt.classical.logistic_dif import logistic_dif
from bayespsych.irt.classical.mantel_haenszel import DELTA, mantel_haenszel
from bayespsych.irt.fit.dif_models import By, DIFModel, comparisons
from bayespsych.irt.fit.groups import drifted, shifts
from bayespsych.irt.shifts import leverage, slope_information, unshrunk_shifts
from bayespsych.methods import remembered

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit


ASSUMPTION = (
    "Items' changes in difficulty and in log slope are taken to centre on zero, so that the typical item is "
    "fair. A change common to all items cannot be told from a true difference between the groups."
)
# The least ratio of two slopes, either way up, that is flagged.
CLEAR_RATIO = 1.25
KINDS = np.array(["none", "uniform", "non-uniform", "both"])
SCORE_DRAWS = 1000
CLASSICAL = {
    **{name: f"mh_{name}" for name in ("odds_ratio", "delta", "chi2", "p")},
    "ets": "ets",
    "chi2_nonuniform": "logistic_chi2",
    "p_nonuniform": "logistic_p",
}


class DIFTable(pd.DataFrame):
    """The table that ``fit.dif()`` returns, which prints with its assumption and its ``attrs["notes"]``."""

    def __repr__(self) -> str:
        return "\n".join([repr(pd.DataFrame(self).round(3)), *self.attrs.get("notes", ())])

    def _repr_html_(self) -> str:
        table = self.to_html(float_format="{:.3f}".format, max_rows=130, border=0)
        notes = "".join(f"<p>{html.escape(line)}</p>" for line in self.attrs.get("notes", ()))
        return f'<div class="tex2jax_ignore">{table}{notes}</div>'


def dif(fit: "IRTFit", prob: float = 0.95, by: By = None) -> pd.DataFrame:
    """How each item's difficulty and slope differ between groups, beside the classical tests.

    The first call for a variable samples a model in which every item may differ between its levels. For the
    fit's own groups that is `dif_fit`. A change common to all items cannot be told from a true difference.

    Parameters
    ----------
    prob : float
    by : str or list of str, optional
        Background variables, covariates with levels, or the group column, which is the default. Each is
        taken alone. Its reference is the first level, or is named as in ``"language=English"``. People with
        no value, or in a level of fewer than five, are left out of that comparison, and counted.

    Returns
    -------
    DataFrame
        By item, clearest first, with a row for each ``group`` of the variable ``by`` that is compared
        ``against`` the reference. ``shift`` is how much harder the item is for that group, in units of theta,
        and ``p_harder`` the probability that it is harder at all. ``slope_ratio`` is the group's slope over
        the reference's, and is 1 for items that share a slope. ``score_effect`` is the mean number of points
        that the group gains by both, and ``gap_effect`` what they add to its mean in a model that ignores
        DIF. Each has an interval. ``unshrunk`` and ``unshrunk_ratio`` are from the item's own responses alone.
        The intervals of the shift and the ratio are widened to hold those of these figures.

        An item is ``flagged`` if the first is at least one ETS delta, 0.43 logits, or the second beyond 0.8
        to 1.25, and that change is clear: its posterior leaves out no change, or the unshrunk figure passes a
        Bonferroni bound. ``kind`` is "uniform", "non-uniform", "both" or "none". The columns ``mh_*`` and
        ``ets`` are from `bayespsych.classical.mantel_haenszel`, and ``logistic_*`` are the non-uniform test
        of `bayespsych.classical.logistic_dif`. ``left_out`` counts the people who are not compared.

    Examples
    --------
    >>> import bayespsych as bp
    >>> data = bp.linking.join(bp.simulate.linked_forms(1000, outlier=0.8, seed=1).forms)
    >>> bp.fit_irt(data, "2pl", seed=1, progress=False).dif().index[0]
    'anchor01'
    """
    if not isinstance(prob, Real) or not 0 < prob < 1:
        raise ModelError(f"prob must lie between 0 and 1; it is {prob!r}. Name variables with by=.")
    found = comparisons(fit, by)
    parts = [
        _table(each.fit, prob).assign(by=each.by, left_out=each.missing + each.withheld) for each in found
    ]
    table = pd.concat(parts).sort_values("evidence", ascending=False, kind="stable").drop(columns="evidence")
    table.insert(table.columns.get_loc("group"), "by", table.pop("by"))
    table = DIFTable(table)
    table.attrs["notes"] = list(dict.fromkeys([ASSUMPTION, *(x for each in found for x in _notes(each))]))
    return table


def _notes(found: DIFModel) -> Iterator[str]:
    shares = found.fit.setup.choice.shares_slope
    if any(shares):
        yield (
            f"{'The items' if all(shares) else 'Some items'} share one slope in every group, so their "
            "slope_ratio is 1 by assumption. For non-uniform DIF see logistic_p, or give each its own slope."
        )
    elif "slope_drift" not in found.fit.posterior:
        yield "No slope drifts in this saved fit, so slope_ratio is 1 by assumption. fit.refit() frees them."
    if found.fit.data.survey:
        yield f"The model follows the survey's design. The classical tests are of some of the people, {SUBSAMPLE}"
    reasons = {"with no value": found.missing, f"in levels of fewer than {FEWEST}": found.withheld}
    if counts := [f"{n:,} {'person' if n == 1 else 'people'} {why}" for why, n in reasons.items() if n]:
        yield f"The comparison by {found.by} leaves out {' and '.join(counts)}."


@remembered
def _table(fit: "IRTFit", prob: float) -> pd.DataFrame:
    """The rows of a fit whose items drift, with the ``evidence`` by which they are sorted."""
    shift, table = differences(fit), drift_table(fit, prob, least=1 / -DELTA).drop(columns="mean")
    table = table.rename(columns={"median": "shift", **{k: f"shift_{k}" for k in ("sd", "lower", "upper")}})
    effects = with_intervals({"score_effect": _score_effects(fit), "gap_effect": _gap_effects(fit)}, prob)
    # By position, since with several groups an item has several rows.
    table = table.assign(**{name: x.to_numpy() for name, x in effects.items()})
    table["p_harder"] = (shift > 0).mean(SAMPLE_DIMS).to_numpy()
    first = ["label", "group", "against", "flagged", "kind", "shift", "shift_lower", "shift_upper"]
    table = table.filter(first).assign(**table)

    data = self_weighting(people_of(fit, "Mantel-Haenszel").select(items=list(fit.layout.items)))
    known = set(() if data.group is None else data.group.unique())
    pairs = {pair for pair in zip(table["against"], table["group"], strict=True) if known.issuperset(pair)}
    if pairs:
        classical = pd.concat({p: mantel_haenszel(data, *p).join(logistic_dif(data, *p)) for p in pairs})
        rows = pd.MultiIndex.from_arrays([table["against"], table["group"], table.index])
        table = table.assign(**{new: classical[old].reindex(rows).array for old, new in CLASSICAL.items()})
    changes = [differences(fit, name) for name in ("drift", "slope_drift") if name in fit.posterior]
    evidence = [abs(x.mean(SAMPLE_DIMS)) / x.std(SAMPLE_DIMS).clip(min=1e-12) for x in changes]
    return table.assign(evidence=np.max(evidence, axis=0))


def drift_table(fit: "IRTFit", prob: float, least: float) -> pd.DataFrame:
    """`shift_table` for a fit whose items drift, with the ratios of their slopes and the ``kind`` of flag.

    Shrinkage leaves an item that really differs short of the truth, so intervals are widened to hold the unshrunk ones.
    """
    versions, posterior = fit.versions, fit.posterior
    unshrunk, error = unshrunk_shifts(versions, posterior, "drift", precision(fit))
    table = shift_table(fit, summarize(differences(fit), prob), unshrunk, error, prob, least)
    uniform, slopes = table.pop("flagged").to_numpy(), np.zeros((len(table), 4))
    table[["lower", "upper"]] = _reaching(fit, table, unshrunk, error, prob)
    nonuniform = np.zeros(len(table), bool)
    if "slope_drift" in posterior:
        logs = summarize(differences(fit, "slope_drift"), prob)
        unshrunk, error = unshrunk_shifts(versions, posterior, "slope_drift", slope_precision(fit))
        nonuniform = (np.abs(unshrunk) >= np.log(CLEAR_RATIO)) & _clear(logs, unshrunk / error, prob)
        ends = _reaching(fit, logs, unshrunk, error, prob)
        slopes = np.column_stack([logs["median"], ends, unshrunk]).clip(-5, 5)
    table[["slope_ratio", "slope_ratio_lower", "slope_ratio_upper", "unshrunk_ratio"]] = np.exp(slopes)
    return table.assign(flagged=uniform | nonuniform, kind=KINDS[uniform + 2 * nonuniform])


def shift_table(
    fit: "IRTFit", table: pd.DataFrame, unshrunk: np.ndarray, error: np.ndarray, prob: float, least: float
) -> pd.DataFrame:
    """Summaries of the compared versions' shifts, labelled, and flagged if clear and of `least` logits."""
    versions, (group, item, home) = fit.versions, fit.versions.compared
    table = table.set_axis(pd.Index(np.array(versions.items)[item], name="item"))
    table.insert(0, "group", np.array(versions.groups)[group])
    table.insert(1, "against", np.array(versions.groups)[home])
    if fit.data.labels:
        table.insert(0, "label", table.index.map(fit.data.labels))
    large = np.abs(unshrunk * point(fit.bank.a).to_numpy()[item]) >= least
    return table.assign(unshrunk=unshrunk, flagged=large & _clear(table, unshrunk / error, prob))


def _reaching(
    fit: "IRTFit", table: pd.DataFrame, unshrunk: np.ndarray, error: np.ndarray, prob: float
) -> np.ndarray:
    """The intervals' ends. A change that is zero by assumption stays so."""
    ends, half = table[["lower", "upper"]].to_numpy(), ndtri((1 + prob) / 2) * error
    wider = np.column_stack(
        [np.minimum(ends[:, 0], unshrunk - half), np.maximum(ends[:, 1], unshrunk + half)]
    )
    return ends if fit.setup.drift_intervals else np.where(ends[:, :1] < ends[:, 1:], wider, ends)


def _clear(table: pd.DataFrame, unshrunk_z: np.ndarray, prob: float) -> np.ndarray:
    # One large change among many tiny ones is shrunk hard, so its own evidence can make it clear too.
    alone = np.abs(unshrunk_z) > -ndtri((1 - prob) / (2 * len(table)))
    return alone | (table["lower"] * table["upper"] > 0).to_numpy()


@remembered
def point_banks(fit: "IRTFit") -> list[ItemBank]:
    """Each group's form at its point values, in the order of the versions' groups."""
    return [fit.bank_for(name).point() for name in fit.versions.groups]


@remembered
def precision(fit: "IRTFit") -> np.ndarray:
    """How well each group's responses place each item, ``(group, item)``."""
    information = np.zeros(fit.versions.counts.shape)
    for own, seen, bank in zip(information, fit.versions.seen, point_banks(fit), strict=True):
        theta = bank.grid(reach=5.0)
        own[seen] = bank.information(theta).to_numpy() @ bank.population.weights(theta)
    return fit.versions.precision(information / design_effect(fit))


@remembered
def slope_precision(fit: "IRTFit") -> np.ndarray:
    """How well each group's responses tell each item's log slope, ``(group, item)``."""
    versions, information = fit.versions, np.zeros(fit.versions.counts.shape)
    for k, people in enumerate(fit.setup.counts.groups, versions.banked):
        seen = versions.seen[k]
        information[k, seen] = slope_information(point_banks(fit)[k], versions.counts[k, seen] / people)
    return versions.precision(information / design_effect(fit))


def design_effect(fit: "IRTFit") -> float:
    """How many of a survey's responses say as much of an item as one independent response does."""
    return fit.record.sampler.design_effect or 1.0


def differences(fit: "IRTFit", name: str = "drift") -> xr.DataArray:
    """The ``drift`` or ``slope_drift`` of each version away from home, less the one at home, along ``row``."""
    group, item, home = (xr.DataArray(index, dims="row") for index in fit.versions.compared)
    draws = shifts(fit, name).drop_vars(["group", "item"])
    return draws.isel(group=group, item=item) - draws.isel(group=home, item=item)


def _gap_effects(fit: "IRTFit") -> xr.DataArray:
    """Draws of what each version adds to its group's mean, to first order, if items are taken as exact."""
    versions, (group, item, _) = fit.versions, fit.versions.compared
    effects = -differences(fit) * leverage(versions, precision(fit))[group, group, item]
    if "slope_drift" not in fit.posterior:
        return effects
    # A steeper item stretches its group about the point that the items measure best.
    centre = np.average(point(fit.posterior["pivot"]), weights=precision(fit)[versions.banked :].sum(axis=0))
    distance = np.array([bank.mean for bank in point_banks(fit)])[group] - centre
    stretch = leverage(versions, slope_precision(fit))[group, group, item]
    return effects + differences(fit, "slope_drift") * (stretch * distance)


def _score_effects(fit: "IRTFit") -> xr.DataArray:
    """Draws of the points that each version's group gains by it, on average over that group."""
    versions, (group, item, home), parts = fit.versions, fit.versions.compared, []
    for k in np.unique(group):
        rows = group == k
        items = fit.bank.select(np.array(versions.items)[item[rows]].tolist())
        banks = [drifted(fit, items, owner[rows], item[rows]).thin(SCORE_DRAWS) for owner in (group, home)]
        population = fit.populations.sel(group=versions.groups[k]).map(lambda x: thin(x, SCORE_DRAWS))
        theta, weights = population.quadrature()
        here, there = (curves.expected_score(bank.layout, bank.arrays, theta) @ weights for bank in banks)
        parts.append(here - there)
    return xr.DataArray(np.concatenate(parts, axis=-1), dims=(*SAMPLE_DIMS, "row"))
