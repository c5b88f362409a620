"""A short form of a calibrated test."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.draws import summarize
from bayespsych.errors import ModelError, listing
from bayespsych.fits.base import generator
from bayespsych.irt import ItemBank
from bayespsych.irt.assembly import Blueprint, ContentRules, score_reliability
from bayespsych.methods import Plot

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit

# With 200 draws, the noise in its ends would cost the interval a point of coverage.
CHOOSING_DRAWS, JUDGING_DRAWS, CHANCE_DRAWS = 1000, 500, 200


@dataclass(frozen=True, repr=False, eq=False)
class ShortForm:
    """What ``fit.short_form`` returns.

    Attributes
    ----------
    table : DataFrame
        By scored item: whether it is ``chosen``, its expected ``information`` where that is wanted, and its
        ``chance`` of being chosen if the items' true values were known.
    reliability : DataArray
        Draws of the squared correlation between theta and the form's EAPs, in the fit's population.
    theta : tuple of float or None
        Where information was wanted; None for the whole population.
    source : ItemBank
        The items that it was chosen from.
    """

    table: pd.DataFrame
    reliability: xr.DataArray
    theta: tuple[float, ...] | None
    source: ItemBank

    @property
    def items(self) -> list[str]:
        """The form's items, in the test's order."""
        return self.table.index[self.table["chosen"]].tolist()

    @property
    def bank(self) -> ItemBank:
        """The form's items, with any reporting scale, to score people with."""
        return self.source.select(self.items)

    plot = Plot("irt.plots.short_form:short_form")

    def __repr__(self) -> str:
        row = summarize(self.reliability).iloc[0]
        return (
            f"Short form of {len(self.items)} of {len(self.table)} items: {listing(self.items, 60)}\n"
            f"Reliability {row['median']:.3f} (95% interval {row['lower']:.3f} to {row['upper']:.3f})"
        )


def short_form(
    fit: "IRTFit",
    n: int,
    *,
    theta: Any = None,
    content: ContentRules | None = None,
    include: Any = (),
    exclude: Any = (),
) -> ShortForm:
    """Choose the `n` scored items with the most expected information.

    Half of the draws choose the form, and the other half give its reliability and each item's chance.

    Parameters
    ----------
    n : int
    theta : number, list or "cuts", optional
        Where information is wanted: its mean over these values of theta, or over the reporting scale's cuts.
        By default it is the mean over the population.
    content : mapping, optional
        From some items, named as in ``items=``, to how many of them the form takes, or to ``(least, most)``:
        ``{"A*": 3, "B*": (2, None), ("q4", "q9"): (0, 1)}``.
    include, exclude : names or patterns
        Items that the form must have, or must not.

    Examples
    --------
    >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=1, progress=False)
    >>> fit.short_form(2, include="item5", content={"item2:item4": 0}).items
    ['item1', 'item5']
    """
    bank, half = fit.bank.scored, fit.posterior.sizes["draw"] // 2
    blueprint, theta = Blueprint.of(bank.items, n, content, include, exclude), _target(fit, theta)
    choosing = bank.map(lambda draws: draws.isel(draw=slice(half))).thin(CHOOSING_DRAWS)
    judging = bank.map(lambda draws: draws.isel(draw=slice(half, None))).thin(JUDGING_DRAWS)
    information = _information(choosing, theta).mean(axis=0)
    chosen = blueprint.best(information)
    chance = np.mean([blueprint.best(x) for x in _information(judging.thin(CHANCE_DRAWS), theta)], axis=0)
    table = pd.DataFrame(
        {"chosen": chosen, "information": information, "chance": chance}, bank.a.get_index("item")
    )
    if bank.labels:
        table.insert(0, "label", [bank.labels.get(item, "") for item in bank.items])
    form = judging.select(table.index[chosen].tolist())
    reliability = form.population.sd.copy(data=score_reliability(form, generator(fit))).rename("reliability")
    return ShortForm(table, reliability, theta, bank)


def _target(fit: "IRTFit", theta: Any) -> tuple[float, ...] | None:
    if isinstance(theta, str):
        if theta != "cuts" or not (fit.scale_rule and fit.scale_rule.cuts):
            raise ModelError(
                'theta= takes values of theta, or "cuts" if the fit has a reporting scale with cuts.'
            )
        theta = fit.scale_rule.theta_cuts
    return None if theta is None else tuple(np.ravel(theta).astype(float).tolist())


def _information(bank: ItemBank, theta: tuple[float, ...] | None) -> np.ndarray:
    """Each item's mean information where it is wanted, ``(draw, item)``."""
    if theta is None:
        nodes = bank.grid(reach=5.0)
        weights = bank.prior.weights(nodes)[..., None]
        found = (bank.information(nodes).to_numpy() @ weights)[..., 0]
    else:
        found = bank.information(theta).mean("theta").to_numpy()
    return found.reshape(-1, len(bank.items))
