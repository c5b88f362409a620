"""A calibration's groups: their means, their forms, and their own versions of the items."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from bayespsych.data import Responses
from bayespsych.data.grouping import apart, group_positions
from bayespsych.errors import ModelError, require_known
from bayespsych.fits.base import people_of
from bayespsych.fits.constructs import part
from bayespsych.irt import ItemBank
from bayespsych.irt.population_model import VARIABLES
from bayespsych.methods import remembered

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit


def population_draws(fit: "IRTFit") -> xr.Dataset:
    """The part of the posterior that describes the population."""
    return fit.posterior[[name for name in VARIABLES if name in fit.posterior]]


def trend(fit: "IRTFit", reference: str | None = None) -> xr.DataArray:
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
    reference = fit.setup.reference if reference is None else str(reference)
    require_known(reference, fit.groups, "reference group")
    if len(fit.groups) < 2:
        raise ModelError("A trend is between groups, and this fit has one. Read the data with group=.")
    means = fit.posterior["group_mean"]
    return (means.drop_sel(group=reference) - means.sel(group=reference, drop=True)).rename("trend")


def bank_for(fit: "IRTFit", group: str) -> ItemBank:
    """One group's form: the items that it answered, as it saw them, and its own population."""
    require_known(group := str(group), fit.groups, "group")
    bank = fit.bank
    if (versions := fit.setup.versions) is not None:
        k = versions.groups.index(group)
        item = np.flatnonzero(versions.seen[k])
        bank = drifted(fit, bank.select([bank.items[i] for i in item]), np.full(len(item), k), item)
    return bank.replace(population=fit.populations.sel(group=group))


@remembered
def shifts(fit: "IRTFit", name: str = "drift") -> xr.DataArray:
    """How much harder each item is in each group than its parameters say, or its ``slope_drift``."""
    return fit.versions.shifts(fit.posterior, name)


def drifted(fit: "IRTFit", bank: ItemBank, group: np.ndarray, item: np.ndarray) -> ItemBank:
    """A bank of the fit's items at the positions `item`, each as the group at that place in `group` saw it."""
    index = {"group": xr.DataArray(group, dims="row"), "item": xr.DataArray(item, dims="row")}

    def own(draws: xr.DataArray) -> xr.DataArray:
        return draws.isel(index, missing_dims="ignore").reset_coords(drop=True).rename(row="item")

    bank = bank.harder(own(shifts(fit)))
    if "slope_drift" not in fit.posterior:
        return bank
    return bank.steeper(np.e ** own(shifts(fit, "slope_drift")), own(fit.posterior["pivot"]))


@remembered
def by_version(fit: "IRTFit") -> "IRTFit":
    """The same draws, with each group's version of a common item as an item of its own."""
    if (versions := fit.setup.versions) is None:
        return fit
    group, item = _answered_versions(fit)
    columns = {
        versions.items[i] + f" ({versions.groups[g]})" * int(versions.is_anchor[i]): (
            versions.items[i],
            [versions.groups[g]],
        )
        for g, i in zip(group, item, strict=True)
    }
    layout, steps = fit.layout.take(item)
    layout = replace(layout, items=tuple(columns))
    bank = ItemBank.from_parameters(layout, fit.bank.parameters.isel(item=item, step=steps))
    bank = drifted(fit, bank, group, item)
    posterior = fit.posterior.drop_dims(["item", "step"]).assign(bank.parameters)
    idata = fit.idata.copy()
    idata["posterior"] = xr.DataTree(
        posterior.assign({n: getattr(bank, n) for n in ("b", "c", "d", "threshold")})
    )
    counts = replace(fit.setup.counts, responses=tuple(versions.counts[group, item].tolist()))
    setup = replace(fit.setup, choice=fit.setup.choice.take(item, layout), versions=None, counts=counts)
    return part("irt", "fit")(idata, apart(people_of(fit, "this"), columns), fit.options, setup, fit.record)


def as_seen(fit: "IRTFit", data: Responses, codes: np.ndarray) -> tuple["IRTFit", np.ndarray]:
    """`by_version`, and responses in its columns. An item new to a group takes its home version."""
    if (versions := fit.setup.versions) is None:
        return fit, codes
    group, item = _answered_versions(fit)
    column = np.empty(versions.counts.shape, int)
    column[:, item[::-1]] = np.arange(len(item))[::-1]
    at_home = group == versions.home[item]
    column[:, item[at_home]] = np.flatnonzero(at_home)
    column[group, item] = np.arange(len(item))
    spread, given = np.full((len(codes), len(item)), -1, np.int8), np.unique(item)
    own = group_positions(data, fit.groups) + versions.banked
    np.put_along_axis(spread, column[:, given][own], codes[:, given], axis=1)
    return by_version(fit), spread


def _answered_versions(fit: "IRTFit") -> tuple[np.ndarray, np.ndarray]:
    item, group = np.nonzero(fit.versions.seen[fit.versions.banked :].T)
    return group + fit.versions.banked, item
