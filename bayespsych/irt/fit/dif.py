"""Differential item functioning: a link's drift, seen from the items."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.draws import SAMPLE_DIMS, thin, with_intervals
from bayespsych.irt import curves
from bayespsych.irt.classical.mantel_haenszel import DELTA, mantel_haenszel
from bayespsych.irt.versions import harder

if TYPE_CHECKING:
    from bayespsych.linking.fit.link import LinkFit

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


def dif_table(fit: "LinkFit", prob: float) -> DIFTable:
    """See ``IRTFit.dif``. `fit` is a link whose anchors drift."""
    (group, item), shift = fit._away, fit._drift_draws()
    table = fit._drift_table(prob, least=1 / -DELTA).drop(columns="mean")
    flagged = table.pop("flagged")
    table = table.rename(columns={"median": "shift", **{k: f"shift_{k}" for k in ("sd", "lower", "upper")}})
    chance = (shift > 0).mean(SAMPLE_DIMS).to_numpy()
    last = ["shift_sd", "unshrunk"]
    table = table[[*table.columns.drop(last), *last]].assign(p_harder=chance)
    effects = {"score_effect": _score_effects(fit), "gap_effect": -shift * fit._leverage[group, group, item]}
    # By position, since with several groups an item has several rows.
    table = table.assign(**{name: x.to_numpy() for name, x in with_intervals(effects, prob).items()})
    table["flagged"] = flagged

    data, known = fit._people("Mantel-Haenszel"), fit.posterior.get_index("group")
    data = data.select(items=list(fit.layout.items))
    pairs = {pair for pair in zip(table["against"], table["group"], strict=True) if pair[0] in known}
    if pairs:
        classical = pd.concat({pair: mantel_haenszel(data, *pair) for pair in pairs})
        rows = pd.MultiIndex.from_arrays([table["against"], table["group"], table.index])
        table = table.assign(**{new: classical[old].reindex(rows).array for old, new in CLASSICAL.items()})
    evidence = abs(shift.mean(SAMPLE_DIMS)) / shift.std(SAMPLE_DIMS)
    return DIFTable(table.iloc[np.argsort(-evidence.to_numpy(), kind="stable")])


def _score_effects(fit: "LinkFit") -> xr.DataArray:
    """Draws of the points that each version's group gains by its shift, on average over that group."""
    versions, (group, item) = fit.versions, fit._away
    standard = np.linspace(-4.5, 4.5, 31)
    weights = np.exp(-(standard**2) / 2) / np.exp(-(standard**2) / 2).sum()
    shifts, parts = thin(fit._drift_draws(), SCORE_DRAWS), []
    for k in np.unique(group):
        own = fit.bank_for(versions.groups[k]).thin(SCORE_DRAWS)
        own = own.select(np.array(versions.items)[item[group == k]].tolist())
        at_home = harder(own, -shifts.isel(row=group == k).rename(row="item"))
        mean, sd = own.population
        theta = mean[..., None] + sd[..., None] * standard
        here, there = (
            curves.expected_score(bank.layout, bank.arrays, theta) @ weights for bank in (own, at_home)
        )
        parts.append(here - there)
    return xr.DataArray(np.concatenate(parts, axis=-1), dims=(*SAMPLE_DIMS, "row"))
