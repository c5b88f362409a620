"""A link made the classical way, from one calibration for each group."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data import Responses
from bayespsych.draws import point, summarize
from bayespsych.errors import ModelError, listing, silenced, warn
from bayespsych.fits.base import inherited_priors, people_of, warn_of_additions
from bayespsych.irt import ItemBank
from bayespsych.irt.fit.calibration import IRTFit, fit_irt
from bayespsych.irt.fit.dif import point_banks
from bayespsych.irt.versions import BANK
from bayespsych.linking.classical import METHODS, link
from bayespsych.methods import remembered

if TYPE_CHECKING:
    from bayespsych.linking.fit.link import LinkFit


LINKED_DRAWS = 600


def separate_fits(fit: "LinkFit") -> dict[str, IRTFit]:
    """A calibration of each group alone, sampled on first use with this fit's model and priors."""
    fits, sampler = {}, fit.record.sampler
    warn_of_additions(fit)
    for number, (name, data) in enumerate(_forms(fit).items(), 1):
        settings: dict[str, Any] = sampler.settings | {
            "population": fit.options.population,
            "seed": (sampler.seed or 0) + number,
        }
        # The data's own concerns were raised by this fit.
        with silenced():
            fits[name] = fit_irt(data, **_narrowed(fit, data.items), priors=inherited_priors(fit), **settings)
    fit.refits.update({f"the separate calibration of {name}": own for name, own in fits.items()})
    if failed := [name for name, own in fits.items() if not own.diagnostics().ok]:
        warn(f"The separate calibration of {listing(failed)} fails its diagnostics; see fit.separate_fits.")
    return fits


def compare_methods(fit: "LinkFit", prob: float = 0.95) -> pd.DataFrame:
    """The trend under this model, and under each classical link of separate calibrations.

    The classical links are made draw by draw. They take the anchors as exact, so their intervals leave
    out linking error. A group that shares no anchor with the reference is linked through those between.

    Returns
    -------
    DataFrame
        By ``method``, for each ``group``: the trend's ``mean``, ``sd``, ``median``, ``lower`` and
        ``upper``; ``point``, the trend from linking point estimates; and the median ``group_sd``. A
        method that cannot be used, as mean-sigma with one anchor, is NaN.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_link(bp.simulate.linked_forms(500, seed=1).forms, seed=1, progress=False)
    >>> fit.compare_methods().index.tolist()
    ['concurrent', 'mean-mean', 'mean-sigma', 'haebara', 'stocking-lord']
    """
    trend = fit.trend()
    own = {
        "trend": trend,
        "point": point(trend),
        "sd": fit.posterior["group_sd"].sel(group=trend["group"]),
    }
    tables = []
    for method, found in {"concurrent": own, **_classical_trends(fit)}.items():
        table = summarize(found["trend"], prob).assign(point=found["point"], group_sd=point(found["sd"]))
        tables.append(table.reset_index().assign(method=method))
    return pd.concat(tables).set_index("method")


@remembered
def _classical_trends(fit: "LinkFit") -> dict[str, dict[str, xr.DataArray]]:
    banks = {name: own.bank.thin(LINKED_DRAWS) for name, own in fit.separate_fits.items()}
    points = {name: own.bank.point() for name, own in fit.separate_fits.items()}
    trend = fit.trend()
    # Against a bank this holds the error of the bank's own mean.
    base = (
        (fit.posterior["group_mean"] - trend)
        .isel(group=0, drop=True)
        .sel(draw=next(iter(banks.values())).a["draw"])
    )
    found = {}
    for method in METHODS:
        drawn, single = _linked(fit, banks, method, base), _linked(fit, points, method, point(base))
        found[method] = {
            "trend": drawn["mean"] - base,
            "point": single["mean"] - point(base),
            "sd": drawn["sd"],
        }
    return found


def _linked(fit: "LinkFit", banks: Mapping[str, ItemBank], method: str, like: xr.DataArray) -> xr.Dataset:
    """The other groups' ``mean`` and ``sd`` on the reference's scale, each linked through its nearest."""
    versions, names = fit.versions, fit.versions.groups
    banks = {**banks, BANK: point_banks(fit)[0]} if versions.banked else banks
    lines: dict[str, tuple[Any, Any]] = {versions.reference: (1.0, 0.0)}
    for k in np.argsort(versions.distance, kind="stable")[1:]:
        parent = versions.parent(names[k])
        new, base = banks[names[k]], banks[parent]
        # A category that one group never reached leaves that anchor without a counterpart.
        points = dict(zip(base.items, base.layout.n_categories, strict=True))
        anchors = [i for i, n in zip(new.items, new.layout.n_categories, strict=True) if points.get(i) == n]
        try:
            slope, intercept = link(new, base, method, anchors=anchors) if anchors else (np.nan, np.nan)
        except ModelError:
            slope, intercept = np.nan, np.nan
        lines[names[k]] = (lines[parent][0] * slope, lines[parent][0] * intercept + lines[parent][1])
    others, zero = [name for name in names if name != versions.reference], xr.zeros_like(like)
    rows = [xr.Dataset({"mean": zero + lines[n][1], "sd": zero + lines[n][0] * banks[n].sd}) for n in others]
    return xr.concat(rows, pd.Index(others, name="group", dtype=object))


def separate_ml(fit: "LinkFit") -> pd.Series:
    """Each group's mean and SD from separate maximum likelihood and Stocking-Lord links."""
    from bayespsych.irt.classical.marginal_ml import marginal_ml

    banks = {name: marginal_ml(data, **_narrowed(fit, data.items)).bank for name, data in _forms(fit).items()}
    found = _linked(fit, banks, "stocking-lord", xr.DataArray(0.0)).to_pandas()
    return pd.Series({f"group_{key}[{name}]": x for key in found for name, x in found[key].items()})


def _forms(fit: "LinkFit") -> dict[str, Responses]:
    """Each group's own responses, with no groups or covariates."""
    data, versions = people_of(fit, "a separate calibration"), fit.versions
    forms = {}
    for k in range(versions.banked, len(versions.groups)):
        items, name = np.array(versions.items)[versions.seen[k]].tolist(), versions.groups[k]
        form = data.select(items=items, people=(data.group == name).to_numpy())
        forms[name] = replace(form, group=None, covariates=pd.DataFrame())
    return forms


def _narrowed(fit: "LinkFit", items: Collection[str]) -> dict[str, Any]:
    """The fit's choice of item models, for some of its items."""
    model, options = (
        {item: value for item, value in choice.items() if item in items}
        if isinstance(choice, Mapping)
        else choice
        for choice in (fit.options.model, fit.options.options)
    )
    guessed = fit.layout.having("c")[np.isin(fit.layout.items, list(items))].any()
    return {"model": model} | ({"guessing": fit.options.guessing, "options": options} if guessed else {})
