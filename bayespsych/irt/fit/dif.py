"""Each item's shift between groups: DIF, and in a link the anchors' drift."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from bayespsych.draws import SAMPLE_DIMS, point, summarize, thin, with_intervals
from bayespsych.errors import ModelError, silenced, warn
from bayespsych.fits.base import people_of, warn_of_additions
from bayespsych.irt import ItemBank, curves
from bayespsych.irt.classical.mantel_haenszel import DELTA, mantel_haenszel
from bayespsych.irt.fit.groups import shifts
from bayespsych.irt.shifts import leverage, unshrunk_shifts
from bayespsych.methods import remembered

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit


ASSUMPTION = (
    "Items' shifts are taken to centre on zero, so that the typical item is fair. A shift common to all "
    "items cannot be told from a true gap. Only difficulty shifts; slopes are the same in every group."
)
# Items that no one has vetted as anchors may differ more than anchors do.
SCALE_PRIOR = "LogNormal(-1.9, 0.8)"
SCORE_DRAWS = 1000
CLASSICAL = {"odds_ratio": "mh_odds_ratio", "delta": "mh_delta", "chi2": "mh_chi2", "p": "mh_p", "ets": "ets"}


class DIFTable(pd.DataFrame):
    """The table that ``fit.dif()`` returns, which prints with its assumption."""

    def __repr__(self) -> str:
        return f"{pd.DataFrame(self).round(3)!r}\n{ASSUMPTION}"

    def _repr_html_(self) -> str:
        table = self.to_html(float_format="{:.3f}".format, max_rows=130, border=0)
        return f'<div class="tex2jax_ignore">{table}<p>{ASSUMPTION}</p></div>'


def dif(fit: "IRTFit", prob: float = 0.95) -> pd.DataFrame:
    """Each item's shift in difficulty between groups and what it does, beside Mantel-Haenszel.

    The first call samples `dif_fit`, in which every item may shift. The shifts are taken to centre on
    zero, so a shift common to all items cannot be told from a true gap.

    Returns
    -------
    DataFrame
        By item, clearest first, with a row for each ``group`` that is compared ``against`` the reference.
        ``shift`` is how much harder the item is for that group, in units of theta, and ``p_harder`` the
        probability that it is harder at all. ``score_effect`` is the mean number of points that the group
        gains by the shift, and ``gap_effect`` what it adds to the group's mean in a model that ignores
        DIF. Each has an interval. ``unshrunk`` is the shift from the item's own responses alone. An item
        is ``flagged`` if that is at least one ETS delta, 0.43 logits, and is clear: the interval leaves
        out zero, or the unshrunk shift passes a Bonferroni bound. ``mh_odds_ratio``, ``mh_delta``,
        ``mh_chi2``, ``mh_p`` and ``ets`` are from `bayespsych.classical.mantel_haenszel`.

    Examples
    --------
    >>> import bayespsych as bp
    >>> data = bp.linking.join(bp.simulate.linked_forms(1000, outlier=0.8, seed=1).forms)
    >>> bp.fit_irt(data, "2pl", seed=1, progress=False).dif().index[0]
    'anchor01'
    """
    fit = fit.dif_fit
    (group, item, _), shift = fit.versions.compared, _shift_draws(fit)
    table = drift_table(fit, prob, least=1 / -DELTA).drop(columns="mean")
    flagged = table.pop("flagged")
    table = table.rename(columns={"median": "shift", **{k: f"shift_{k}" for k in ("sd", "lower", "upper")}})
    chance = (shift > 0).mean(SAMPLE_DIMS).to_numpy()
    last = ["shift_sd", "unshrunk"]
    table = table[[*table.columns.drop(last), *last]].assign(p_harder=chance)
    effects = {
        "score_effect": _score_effects(fit),
        "gap_effect": -shift * leverage(fit.versions, precision(fit))[group, group, item],
    }
    # By position, since with several groups an item has several rows.
    table = table.assign(**{name: x.to_numpy() for name, x in with_intervals(effects, prob).items()})
    table["flagged"] = flagged

    data, known = people_of(fit, "Mantel-Haenszel"), fit.groups
    data = data.select(items=list(fit.layout.items))
    pairs = {pair for pair in zip(table["against"], table["group"], strict=True) if pair[0] in known}
    if pairs:
        classical = pd.concat({pair: mantel_haenszel(data, *pair) for pair in pairs})
        rows = pd.MultiIndex.from_arrays([table["against"], table["group"], table.index])
        table = table.assign(**{new: classical[old].reindex(rows).array for old, new in CLASSICAL.items()})
    evidence = abs(shift.mean(SAMPLE_DIMS)) / shift.std(SAMPLE_DIMS)
    return DIFTable(table.iloc[np.argsort(-evidence.to_numpy(), kind="stable")])


def dif_fit(fit: "IRTFit") -> "IRTFit":
    """The same model with every item free to shift between groups, sampled on first use."""
    if fit.options.drift:
        return fit
    if len(fit.groups) < 2 and fit.setup.versions is None:
        raise ModelError("DIF compares groups, and this fit has one. Read the data with group=.")
    # The data's own concerns were raised by this fit.
    with silenced():
        changes = {"drift": True, "marginal": True, "priors": {"drift_scale": SCALE_PRIOR}}
        freed = fit.refit(people_of(fit, "DIF"), progress=False, **changes)
    warn_of_additions(fit)
    if not freed.diagnostics().ok:
        warn(f"In the model of DIF: {freed.diagnostics()!r}")
    fit.refits["the DIF model"] = freed
    return freed


def drift_table(fit: "IRTFit", prob: float, least: float) -> pd.DataFrame:
    """`shift_table` for a fit whose items drift."""
    versions, known = fit.versions, precision(fit)
    unshrunk, error = unshrunk_shifts(versions, fit.posterior, known, leverage(versions, known))
    return shift_table(fit, summarize(_shift_draws(fit), prob), unshrunk, error, prob, least)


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
    # One large shift among many tiny ones is shrunk hard, so its own evidence can make it clear too.
    alone = np.abs(unshrunk / error) > -ndtri((1 - prob) / (2 * len(table)))
    return table.assign(unshrunk=unshrunk, flagged=large & (alone | (table["lower"] * table["upper"] > 0)))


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
    return fit.versions.precision(information)


def _shift_draws(fit: "IRTFit") -> xr.DataArray:
    """Each version that is away from home, less the one at home, along ``row``."""
    group, item, home = (xr.DataArray(index, dims="row") for index in fit.versions.compared)
    draws = shifts(fit).drop_vars(["group", "item"])
    return draws.isel(group=group, item=item) - draws.isel(group=home, item=item)


def _score_effects(fit: "IRTFit") -> xr.DataArray:
    """Draws of the points that each version's group gains by its shift, on average over that group."""
    versions, (group, item, _) = fit.versions, fit.versions.compared
    draws, parts = thin(_shift_draws(fit), SCORE_DRAWS), []
    for k in np.unique(group):
        own = fit.bank_for(versions.groups[k]).thin(SCORE_DRAWS)
        own = own.select(np.array(versions.items)[item[group == k]].tolist())
        at_home = own.harder(-draws.isel(row=group == k).rename(row="item"))
        theta, weights = own.population.quadrature()
        here, there = (
            curves.expected_score(bank.layout, bank.arrays, theta) @ weights for bank in (own, at_home)
        )
        parts.append(here - there)
    return xr.DataArray(np.concatenate(parts, axis=-1), dims=(*SAMPLE_DIMS, "row"))
