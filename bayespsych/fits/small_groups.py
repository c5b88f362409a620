"""Withholding groups so small that a figure for the group is a figure for its people.

A level of a covariate counts as a group, since its coefficient is its people's distance from the others.
"""

from collections.abc import Collection, Mapping
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data import Responses
from bayespsych.data.grouping import answered, cluster_units
from bayespsych.errors import DataError

if TYPE_CHECKING:
    from bayespsych.fits.base import Fit

FEWEST = 5
WITHHELD = f"of fewer than {FEWEST} people are withheld"
GROUPS = f"Groups {WITHHELD}."
LEFT_OUT = f"Groups and levels of covariates {WITHHELD}"


def notes(fit: "Fit") -> list[str]:
    """What was withheld from a fit, in sentences."""
    return [line for line in fit.record.data.get("recodes", ()) if WITHHELD in line]


def leave_out(data: Any) -> Any:
    """Responses, or forms by name, without the people of small groups, who then reach no estimate."""
    forms = dict(data) if isinstance(data, Mapping) else {"": data}
    labels = pd.concat([levels_of(form) for form in forms.values()], keys=list(forms))
    if len(forms) > 1:
        labels[None] = labels.index.get_level_values(0)
    small = in_small_group(labels, np.concatenate([answered(form) for form in forms.values()]))
    if not small.any():
        return data
    if small.all():
        raise DataError(f"{LEFT_OUT} from output without people, which leaves nobody. Merge the groups.")
    kept = {
        name: form.select(people=stays)
        for name, form in forms.items()
        if (stays := ~small[labels.index.get_level_values(0) == name]).any()
    }
    name, first = next(iter(kept.items()))
    note = f"{LEFT_OUT}: the fit leaves out {small.sum():,} of {len(small):,} people."
    kept[name] = replace(first, notes=(*first.notes, note))
    return kept if isinstance(data, Mapping) else kept[name]


def without_labels[F: Fit](fit: F) -> F:
    """The fit without the labels of groups so small that their figures are people's."""
    group = getattr(fit.data, "group", None)
    if group is None:
        return fit
    small = in_small_group(group.to_frame(), answered(fit.data))
    if not small.any():
        return fit
    # The model has no groups, so these people still count in all that is not by group.
    data = replace(fit.data, group=None if small.all() else group.mask(small))
    return noted(fit, replace(fit, data=data), GROUPS, group[small].unique())


def unwithheld[F: Fit](fit: F) -> F:
    """The fit, with a warning that its small groups show. It is for output that holds people anyway."""
    note = f"Groups {WITHHELD} where they can be, but this fit rests on them. Treat this report as the data."
    shown = copy(fit)
    vars(shown)["record"] = noted(fit, fit, note, ()).record
    return shown


def for_sharing[F: Fit](fit: F) -> F:
    """Withhold small groups, and also hide small clusters' effects, which only a saved file would show."""
    shown = fit.without_small_groups()
    data, posterior = shown.data, shown.posterior
    if "cluster" in posterior.dims and len(data.people):
        hidden = []
        for dim, units in {"cluster": cluster_units(data), "shared_cluster": data.cluster}.items():
            if dim in posterior.dims:
                sizes = units[answered(data)].value_counts().reindex(posterior.get_index(dim), fill_value=0)
                hidden += list(small := sizes.index[sizes < FEWEST])
                posterior = _blanked(posterior, dim, small)
        if hidden:
            note = f"Clusters {WITHHELD}: each has a stand-in name, and 0 for its effect."
            names = [*hidden, *data.cluster[cluster_units(data).isin(hidden)].unique()]
            shown = noted(shown, replace(shown, idata=with_posterior(shown.idata, posterior)), note, names)
    if shown is fit:
        return fit
    # A total of log priors, less the terms that are kept, would give away the one that is not.
    groups = {node.path: node.to_dataset(inherit=False) for node in shown.idata.subtree}
    groups.pop("/log_prior", None)
    if (stats := groups.get("/sample_stats")) is not None:
        groups["/sample_stats"] = stats.drop_vars([name for name in stats.data_vars if "log_" in str(name)])
    return replace(shown, idata=xr.DataTree.from_dict(groups))


def levels_of(data: Responses) -> pd.DataFrame:
    """Each person's level of every covariate that has levels, and under None their group."""
    table = data.covariates
    levelled = [c for c in table if not pd.api.types.is_numeric_dtype(table[c]) or table[c].nunique() <= 2]
    return pd.DataFrame({None: data.group, **{column: table[column] for column in levelled}}, data.people)


def in_small_group(labels: pd.DataFrame, counted: np.ndarray) -> np.ndarray:
    small = np.zeros(len(labels), bool)
    # Leaving people out can make another group small.
    while True:
        found = small.copy()
        for _, column in labels.items():
            if column.nunique() > 1:
                sizes = column[counted & ~small].value_counts()
                found |= (column.notna() & ~column.isin(sizes.index[sizes >= FEWEST])).to_numpy()
        if (found == small).all():
            return small
        small = found


def _blanked(posterior: xr.Dataset, dim: str, labels: pd.Index) -> xr.Dataset:
    """Zeros under stand-in names, last so that their place tells nothing. The count of clusters holds."""
    kept = posterior.get_index(dim).difference(labels, sort=False)
    stand_ins = [f"(withheld {number})" for number in range(1, len(labels) + 1)]
    return posterior.reindex({dim: [*kept, *stand_ins]}, fill_value=0.0)


def with_posterior(idata: xr.DataTree, posterior: xr.Dataset) -> xr.DataTree:
    idata = idata.copy()
    idata["posterior"] = xr.DataTree(posterior)
    return idata


def noted[F: Fit](fit: F, shown: F, note: str, names: Collection[str]) -> F:
    """`shown` with the note, without concerns that name the withheld, and failing if `fit` does."""
    record = shown.record
    said = [line for line in record.concerns if not any(repr(name) in line for name in names)]
    data = {**record.data, "recodes": [*record.data.get("recodes", ()), note]}
    record = replace(record, data=data, concerns=(*said, note))
    if not fit.diagnostics().ok and shown.diagnostics().ok:
        problem = "The diagnostics fail on a group or cluster that is withheld. Refit with more draws=."
        record = replace(record, problems=(*record.problems, problem))
    return replace(shown, record=record)
