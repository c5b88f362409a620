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
from bayespsych.data.grouping import Regressors, answered, cluster_units, given
from bayespsych.errors import DataError

if TYPE_CHECKING:
    from bayespsych.fits.base import Fit

FEWEST = 5
WITHHELD = f"of fewer than {FEWEST} people are withheld"
GROUPS = f"Groups {WITHHELD}."
LEFT_OUT = f"Groups and levels of covariates {WITHHELD}"


def notes(fit: "Fit") -> list[str]:
    """What was withheld from a fit, in sentences."""
    return [line for line in fit.provenance["data"].get("recodes", ()) if WITHHELD in line]


def leave_out(data: Any) -> Any:
    """Responses, or forms by name, without the people of small groups, who then reach no estimate."""
    forms = dict(data) if isinstance(data, Mapping) else {"": data}
    labels = pd.concat([_labels(form) for form in forms.values()], keys=list(forms))
    if len(forms) > 1:
        labels[None] = labels.index.get_level_values(0)
    small = _in_small_group(labels, np.concatenate([answered(form) for form in forms.values()]))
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
    kept[name] = replace(
        first,
        notes=(*first.notes, f"{LEFT_OUT}: the fit leaves out {small.sum():,} of {len(small):,} people."),
    )
    return kept if isinstance(data, Mapping) else kept[name]


def withhold[F: Fit](fit: F) -> F:
    """The fit without its small groups' names, draws and rows. A fit that has none is returned as it is."""
    if "group" in fit.posterior.dims:
        return _without_populations(fit)
    group = getattr(fit.data, "group", None)
    if group is None:
        return fit
    small = _in_small_group(group.to_frame(), answered(fit.data))
    if not small.any():
        return fit
    # The model has no groups, so these people still count in all that is not by group.
    data = replace(fit.data, group=None if small.all() else group.mask(small))
    return _noted(fit, replace(fit, data=data), GROUPS, group[small].unique())


def unwithheld[F: Fit](fit: F) -> F:
    """The fit, with a warning that its small groups show. It is for output that holds people anyway."""
    note = f"Groups {WITHHELD} where they can be, but this fit rests on them. Treat this report as the data."
    shown = copy(fit)
    vars(shown)["provenance"] = _noted(fit, fit, note, ()).provenance
    return shown


def for_sharing[F: Fit](fit: F) -> F:
    """`withhold`, and also hide small clusters' effects, which only a saved file would show."""
    shown = withhold(fit)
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
            shown = _noted(shown, replace(shown, idata=_with_posterior(shown.idata, posterior)), note, names)
    if shown is fit:
        return fit
    # A total of log priors, less the terms that are kept, would give away the one that is not.
    groups = {node.path: node.to_dataset(inherit=False) for node in shown.idata.subtree}
    groups.pop("/log_prior", None)
    if (stats := groups.get("/sample_stats")) is not None:
        groups["/sample_stats"] = stats.drop_vars([name for name in stats.data_vars if "log_" in str(name)])
    return replace(shown, idata=xr.DataTree.from_dict(groups))


def _labels(data: Responses) -> pd.DataFrame:
    """Each person's level of every covariate that has levels, and under None their group."""
    table = data.covariates
    levelled = [c for c in table if not pd.api.types.is_numeric_dtype(table[c]) or table[c].nunique() <= 2]
    return pd.DataFrame({None: data.group, **{column: table[column] for column in levelled}}, data.people)


def _in_small_group(labels: pd.DataFrame, counted: np.ndarray) -> np.ndarray:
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


def _without_populations(fit: Any) -> Any:
    data, options, sample = fit.data, dict(fit.options), dict(fit._sample)
    groups, sizes = fit.posterior.get_index("group"), np.array(sample["groups"])
    small = _in_small_group(_labels(data), answered(data))
    if small.any():
        counted = answered(data) & ~small
        sizes = np.array(
            [counted.sum()] if len(groups) == 1 else [(data.group[counted] == g).sum() for g in groups]
        )
        lost = [given(data, item)[small].sum() for item in fit.layout.items]
        sample["responses"] = np.subtract(sample["responses"], lost).tolist()
    elif len(groups) == 1 or (sizes >= FEWEST).all():
        return fit
    kept = sizes >= FEWEST
    gone = list(groups[~kept])
    if "versions" in options:
        raise _inseparable("a link's anchors are tied to all of its groups")
    if options["reference"] in gone:
        raise _inseparable("the reference group, against which all else is measured, is one of them")
    data = data.select(people=~small)
    posterior = fit.posterior
    for dim in [dim for dim in posterior.dims if str(dim).endswith("group")]:
        posterior = posterior.drop_sel({dim: gone}, errors="ignore")
    if "cluster" in posterior.dims:
        prefixes = tuple(f"{name.replace(':', '::')}: " for name in gone)
        posterior = posterior.isel(cluster=~posterior.get_index("cluster").str.startswith(prefixes))
    if options.get("covariates"):
        coding = _coding_of(Regressors.from_json(options["covariates"]), data, kept)
        options["covariates"] = coding.to_json() if coding.terms else None
        posterior = (
            posterior.sel(covariate=coding.names) if coding.terms else posterior.drop_dims("covariate")
        )
        data = replace(data, covariates=data.covariates[list(dict(coding.terms))])
    sample |= {"groups": sizes[kept].tolist(), "people": int(sizes[kept].sum())}
    provenance = {**fit.provenance, "model": options, "sample": sample}
    shown = replace(fit, idata=_with_posterior(fit.idata, posterior), data=data, provenance=provenance)
    note = f"{LEFT_OUT}. Their answers went into the items' estimates, but no count or population holds them."
    return _noted(fit, shown, note, gone)


def _coding_of(coding: Regressors, data: Responses, groups: np.ndarray) -> Regressors:
    """The terms that the people who remain still have."""
    kept, levels = np.ones(len(coding.terms), bool), dict(coding.levels)
    for place, (column, level) in enumerate(coding.terms if len(data.people) else ()):
        present = set(data.covariates[column].astype(str))
        if level is not None:
            levels[column] = [name for name in coding.levels[column] if name in present]
            if len(present) > 1 and coding.levels[column][0] not in present:
                raise _inseparable(f"the first level of {column!r}, its baseline, is one of them")
        kept[place] = len(present) > 1 and (level is None or level in present)
    terms = [term for term, keep in zip(coding.terms, kept, strict=True) if keep]
    levels = {column: names for column, names in levels.items() if column in dict(terms)}
    return Regressors(terms, levels, np.array(coding.centres)[groups][:, kept].tolist())


def _inseparable(why: str) -> DataError:
    return DataError(
        f"{LEFT_OUT} from output without people, but here {why}. Fit again with those people merged into "
        "another group or left out (data.select), or give people=True for output that you will not share."
    )


def _blanked(posterior: xr.Dataset, dim: str, labels: pd.Index) -> xr.Dataset:
    """Zeros under stand-in names, last so that their place tells nothing. The count of clusters holds."""
    kept = posterior.get_index(dim).difference(labels, sort=False)
    stand_ins = [f"(withheld {number})" for number in range(1, len(labels) + 1)]
    return posterior.reindex({dim: [*kept, *stand_ins]}, fill_value=0.0)


def _with_posterior(idata: xr.DataTree, posterior: xr.Dataset) -> xr.DataTree:
    idata = idata.copy()
    idata["posterior"] = xr.DataTree(posterior)
    return idata


def _noted[F: Fit](fit: F, shown: F, note: str, names: Collection[str]) -> F:
    """`shown` with the note, without concerns that name the withheld, and failing if `fit` does."""
    provenance = dict(shown.provenance)
    provenance["data"] = {**provenance["data"], "recodes": [*provenance["data"].get("recodes", ()), note]}
    for part in ("model", "sample"):
        if "concerns" in provenance.get(part, ()):
            said = [line for line in provenance[part]["concerns"] if not any(repr(n) in line for n in names)]
            provenance[part] = {**provenance[part], "concerns": [*said, note]}
    if not fit.diagnostics().ok and shown.diagnostics().ok:
        problem = "The diagnostics fail on a group or cluster that is withheld. Refit with more draws=."
        provenance["problems"] = [*provenance.get("problems", ()), problem]
    return replace(shown, provenance=provenance)
