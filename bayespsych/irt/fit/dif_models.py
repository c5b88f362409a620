"""Whom DIF compares, and the model that is sampled for each variable that divides them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from bayespsych.data import Responses
from bayespsych.data.grouping import answered, ordered_labels, response_counts
from bayespsych.engine.specification import Inherited
from bayespsych.errors import DataError, ModelError, listing, require_known, silenced, warn
from bayespsych.fits.base import fitted, inherited_priors, people_of, warn_of_additions
from bayespsych.fits.constructs import part
from bayespsych.fits.small_groups import FEWEST, in_small_group
from bayespsych.fits.subgroups import levels_by, variables_of
from bayespsych.methods import remembered

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit

type By = str | Sequence[str] | None

# Items that no one has vetted as anchors may differ more than anchors do. As inherited priors, these are passed
# over where they have no place, as that of slopes has none in a Rasch model.
SCALE_PRIORS = {
    "drift_scale": Inherited("LogNormal(-1.9, 0.8)"),
    "slope_drift_scale": Inherited("LogNormal(-2.3, 0.8)"),
}
MOST_LEVELS = 20


class Division(NamedTuple):
    """Each person's level of a variable, or NaN if they are left out; the reference; and why any are."""

    labels: pd.Series
    reference: str
    missing: int
    withheld: int


class DIFModel(NamedTuple):
    """A variable's name, the model in which items differ between its levels, and who is not in that."""

    by: str
    fit: "IRTFit"
    missing: int = 0
    withheld: int = 0


def comparisons(fit: "IRTFit", by: By) -> list[DIFModel]:
    """One for each entry of `by`, sampled on first use. With none, that of the fit's own groups."""
    own = group_name(fit.data)
    entries = [own] if by is None else entries_of(by)
    # Every name is checked before anything is sampled.
    for entry in set(entries) - {own}:
        divide(people_of(fit, "DIF"), entry)
    return [DIFModel(own, fit.dif_fit) if entry == own else _regrouped(fit, entry) for entry in entries]


def entries_of(by: Any) -> list[str]:
    entries = list(by) if pd.api.types.is_list_like(by) and not isinstance(by, dict) else [by]
    if not entries or not all(isinstance(entry, str) for entry in entries):
        raise ModelError(f"by= takes names, such as ['sex', 'language=English']; it is {by!r}.")
    if len({entry.partition("=")[0] for entry in entries}) < len(set(entries)):
        raise ModelError(f"by= names one variable twice: {listing(entries)}.")
    return list(dict.fromkeys(entries))


def group_name(data: Responses) -> str:
    return "group" if data.group is None else str(data.group.name)


def divide(data: Responses, entry: str) -> Division:
    """People by ``"variable"`` or ``"variable=reference"``, leaving out levels too small to show."""
    name, _, reference = (entry, "", "") if entry in variables_of(data) else entry.partition("=")
    counted = answered(data)
    column = levels_by(data, name).where(counted).rename(name)
    if column.nunique() > MOST_LEVELS:
        raise DataError(
            f"{name!r} has {column.nunique():,} levels, and DIF compares at most {MOST_LEVELS}. "
            "Put them in bands, and read those with background=."
        )
    small = in_small_group(column.to_frame(), counted)
    levels = ordered_labels(column.mask(small))
    if len(levels) < 2:
        raise DataError(f"DIF needs two levels of {name!r} with at least {FEWEST} people each.")
    require_known(reference or levels[0], levels, f"level of {name!r}:", DataError)
    missing = int((column.isna() & counted).sum())
    return Division(column.mask(small), reference or levels[0], missing, int(small.sum()))


def dif_fit(fit: "IRTFit") -> "IRTFit":
    """The same model with every item free to differ between groups, sampled on first use."""
    if fit.options.drift:
        return fit
    if len(fit.groups) < 2 and fit.setup.versions is None:
        raise ModelError(
            "DIF compares groups, and this fit has one. Read the data with group=, or with background= "
            "and name one of those columns as by=."
        )
    # The data's own concerns were raised by this fit.
    with silenced():
        # Without a residual, what the item covariates miss would pass for DIF.
        changes = {"drift": True, "marginal": True, "item_residual": True, "priors": SCALE_PRIORS}
        freed = fit.refit(people_of(fit, "DIF"), **changes)
    return _kept(fit, freed, "")


@remembered
def _regrouped(fit: "IRTFit", entry: str) -> DIFModel:
    """The fit's items, with a variable's levels as the groups."""
    data = fit.data.select(items=list(fit.layout.items))
    labels, reference, *left_out = divide(data, entry)
    data = replace(data, group=labels, cluster=None, covariates=_forms(fit, labels))
    # Priors on the fit's own groups say nothing of these, nor those on a link's anchors of DIF.
    apart = ["group_mean", "group_sd", "beta", "shape", *(SCALE_PRIORS if fit.construct == "link" else ())]
    priors = {name: prior for name, prior in inherited_priors(fit).items() if name not in apart}
    options = {
        name: getattr(fit.options, name)
        for name in ("model", "guessing", "options", "population", "item_covariates")
    }
    with silenced():
        model = part("irt", "factory")(
            data.select(people=labels.notna().to_numpy()),
            **options,
            reference=reference,
            drift=True,
            priors=SCALE_PRIORS | priors,
        )
        freed = fitted(part("irt", "fit"), model, **fit.record.sampler.settings)
    return DIFModel(str(labels.name), _kept(fit, freed, f" by {labels.name}"), *left_out)


def _forms(fit: "IRTFit", labels: pd.Series) -> pd.DataFrame:
    """The fit's groups as a covariate, if they decided who took which items and the levels cut across them."""
    from scipy.sparse.csgraph import connected_components

    if (group := fit.data.group) is None or response_counts(fit.data, fit.groups, fit.layout.items).all():
        return pd.DataFrame()
    met = pd.crosstab(group.to_numpy(), labels.to_numpy()).to_numpy()
    crossed = len(met) > 1 and connected_components(met @ met.T)[0] == 1
    return group.to_frame(group_name(fit.data)) if crossed else pd.DataFrame()


def _kept(fit: "IRTFit", freed: "IRTFit", by: str) -> "IRTFit":
    warn_of_additions(fit)
    if not freed.diagnostics().ok:
        warn(f"In the model of DIF{by}: {freed.diagnostics()!r}")
    fit.refits[f"the DIF model{by}"] = freed
    return freed
