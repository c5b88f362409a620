"""A link made the classical way, from one calibration for each group."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data import Responses
from bayespsych.draws import point, summarize
from bayespsych.errors import ModelError, listing, silenced, warn
from bayespsych.irt import ItemBank
from bayespsych.irt.fit.irt import IRTFit, fit_irt
from bayespsych.irt.fit.population import PopulationMethods
from bayespsych.irt.versions import BANK
from bayespsych.linking.fit.anchors import AnchorMethods

LINKED_DRAWS = 600
NOT_IN_ONE_GROUP = ("drift_scale", "group_mean", "group_sd", "beta", "cluster_correlation")


class SeparateMethods(AnchorMethods, PopulationMethods):
    """Separate calibrations, joined by the classical links."""

    @cached_property
    def separate_fits(self) -> dict[str, IRTFit]:
        """A calibration of each group alone, sampled on first use with this fit's model and priors."""
        fits = {}
        for number, (name, data) in enumerate(self._forms().items()):
            settings = self._settings(data.items, seed_offset=number + 1)
            settings["priors"] = {k: v for k, v in settings["priors"].items() if k not in NOT_IN_ONE_GROUP}
            # The data's own concerns were raised by this fit.
            with silenced():
                fits[name] = fit_irt(data, **settings)
        if failed := [name for name, fit in fits.items() if not fit.diagnostics().ok]:
            warn(
                f"The separate calibration of {listing(failed)} fails its diagnostics; see fit.separate_fits."
            )
        return fits

    def compare_methods(self, prob: float = 0.95) -> pd.DataFrame:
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
        trend = self.trend()
        own = {
            "trend": trend,
            "point": point(trend),
            "sd": self.posterior["group_sd"].sel(group=trend["group"]),
        }
        tables = []
        for method, found in {"concurrent": own, **self._classical_trends}.items():
            table = summarize(found["trend"], prob).assign(point=found["point"], group_sd=point(found["sd"]))
            tables.append(table.reset_index().assign(method=method))
        return pd.concat(tables).set_index("method")

    @cached_property
    def _classical_trends(self) -> dict[str, dict[str, xr.DataArray]]:
        from bayespsych.linking.classical import METHODS

        banks = {name: fit.bank.thin(LINKED_DRAWS) for name, fit in self.separate_fits.items()}
        points = {name: fit.bank.point() for name, fit in self.separate_fits.items()}
        trend = self.trend()
        # Against a bank this holds the error of the bank's own mean.
        base = (
            (self.posterior["group_mean"] - trend)
            .isel(group=0, drop=True)
            .sel(draw=next(iter(banks.values())).a["draw"])
        )
        found = {}
        for method in METHODS:
            drawn, single = self._linked(banks, method, base), self._linked(points, method, point(base))
            found[method] = {
                "trend": drawn["mean"] - base,
                "point": single["mean"] - point(base),
                "sd": drawn["sd"],
            }
        return found

    def _linked(self, banks: Mapping[str, ItemBank], method: str, like: xr.DataArray) -> xr.Dataset:
        """The other groups' ``mean`` and ``sd`` on the reference's scale, each linked through its nearest."""
        from bayespsych.linking.classical import link

        versions, names = self.versions, self.versions.groups
        banks = {**banks, BANK: self._point_banks[0]} if versions.banked else banks
        lines: dict[str, tuple[Any, Any]] = {versions.reference: (1.0, 0.0)}
        for k in np.argsort(versions.distance, kind="stable")[1:]:
            parent = versions.parent(names[k])
            new, base = banks[names[k]], banks[parent]
            # A category that one group never reached leaves that anchor without a counterpart.
            points = dict(zip(base.items, base.layout.n_categories, strict=True))
            anchors = [
                i for i, n in zip(new.items, new.layout.n_categories, strict=True) if points.get(i) == n
            ]
            try:
                slope, intercept = link(new, base, method, anchors=anchors) if anchors else (np.nan, np.nan)
            except ModelError:
                slope, intercept = np.nan, np.nan
            lines[names[k]] = (lines[parent][0] * slope, lines[parent][0] * intercept + lines[parent][1])
        others, zero = [name for name in names if name != versions.reference], xr.zeros_like(like)
        rows = [
            xr.Dataset({"mean": zero + lines[n][1], "sd": zero + lines[n][0] * banks[n].sd}) for n in others
        ]
        return xr.concat(rows, pd.Index(others, name="group", dtype=object))

    def _separate_ml(self) -> pd.Series:
        """Each group's mean and SD from separate maximum likelihood and Stocking-Lord links."""
        from bayespsych.irt.classical.marginal_ml import marginal_ml

        banks = {}
        for name, data in self._forms().items():
            settings = self._settings(data.items)
            banks[name] = marginal_ml(
                data, **{key: settings[key] for key in ("model", "guessing", "options")}
            ).bank
        found = self._linked(banks, "stocking-lord", xr.DataArray(0.0)).to_pandas()
        return pd.Series({f"group_{key}[{name}]": x for key in found for name, x in found[key].items()})

    def _forms(self) -> dict[str, Responses]:
        """Each group's own responses, with no groups or covariates."""
        data, versions = self._people("a separate calibration"), self.versions
        forms = {}
        for k in range(versions.banked, len(versions.groups)):
            items, name = np.array(versions.items)[versions.seen[k]].tolist(), versions.groups[k]
            form = data.select(items=items, people=(data.group == name).to_numpy())
            forms[name] = replace(form, group=None, covariates=pd.DataFrame())
        return forms
