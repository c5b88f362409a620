"""What a calibration says about itself, in words and in tables."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.draws import SAMPLE_DIMS, normal_scores, summarize
from bayespsych.errors import listing, require_known
from bayespsych.fits.sensitivity import prior_driven
from bayespsych.fits.small_groups import FEWEST
from bayespsych.irt import ItemBank
from bayespsych.irt.families import FAMILIES

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit


def title(fit: "IRTFit") -> str:
    model, counts = fit.options.model, fit.setup.counts
    name = (
        {"rasch": "Rasch", "graded": "Graded"}.get(model, model.upper())
        if isinstance(model, str)
        else "Mixed"
    )
    if isinstance(model, str) and "#" in model:
        name = FAMILIES[model].title[:1].upper() + FAMILIES[model].title[1:]
    groups = f" in {len(counts.groups)} groups" if len(counts.groups) > 1 else ""
    return f"{name} calibration of {len(fit.layout.items):,} items on {counts.people:,} people{groups}"


def population_note(fit: "IRTFit") -> str:
    """Which population the fit used, and why."""
    log_factor = fit.setup.shape_evidence
    why = ""
    if log_factor is not None:
        odds = "over 1,000" if abs(log_factor) > np.log(1000) else f"{np.exp(abs(log_factor)):.1f}"
        why = f": the evidence is {odds} to 1 {'against' if log_factor > 0 else 'for'} the normal"
    if fit.populations.normal:
        return f"Theta is taken as normal{why}."
    return (
        f"The shape of theta's distribution was learned{why}. A shape and the items' form can mimic each other, "
        "as guessing mimics skewness; population='normal' is the textbook model."
    )


def weighting_note(fit: "IRTFit") -> str:
    """Whom the population figures describe."""
    if survey := fit.record.data.get("survey"):
        return f"The figures follow the survey's design: {survey}."
    return "No sampling weights were used, so these figures describe the sample."


def covariate_notes(fit: "IRTFit") -> list[str]:
    """Who lacks a covariate, and how the coefficients were pooled and shrunk."""
    coding, posterior, found = fit.setup.covariates, fit.posterior, []
    if coding and (missing := coding.missing):
        each = ", ".join(f"{name}: {n:,}" for name, n in missing.by_covariate.items())
        found.append(
            f"A covariate is missing for {missing.people:,} of {fit.setup.counts.people:,} people ({each}). "
            f"They were {missing.treatment}."
        )
        if most := [name for name, n in missing.by_covariate.items() if 2 * n > fit.setup.counts.people]:
            found.append(
                f"Most people lack {listing(most)}. The covariates' own distribution is held at its estimate, "
                "so the coefficients' intervals may be too narrow."
            )
    if "group_beta" in posterior:
        found.append(
            "Each group has its own coefficients, partly pooled, and the overall one is their weighted "
            f"average. A group takes that where a term varies among fewer than {FEWEST} of its people."
        )
    if "beta_raw" in posterior:
        found.append("The covariates are many, so their coefficients were shrunk by a learned scale.")
    return found


def item_notes(fit: "IRTFit") -> list[str]:
    """What a reader should know about the items, in sentences."""
    found = []
    if len(kinds := Counter(fit.layout.families)) > 1:
        counts = ", ".join(f"{count} {FAMILIES[name].title}" for name, count in kinds.items())
        found.append(f"The items are {counts}.")
    found += [*fit.setup.choice.notes, *fit.record.concerns, *_leaning_on_priors(fit.bank, fit.idata)]
    return list(dict.fromkeys(found))


def _leaning_on_priors(bank: ItemBank, idata: xr.DataTree) -> list[str]:
    """Which items' parameters the priors decide as much as the data do."""
    layout, parts = bank.layout, []
    draws = {"slope": bank.a, "difficulty": bank.threshold}
    for name, array in (draws | {name: bank.parameters[name] for name in layout.extras}).items():
        marked = np.flatnonzero(prior_driven(idata, _made_normal(array)))
        items = np.array(layout.items)[
            np.unique(layout.step_item[marked]) if "step" in array.dims else marked
        ]
        if len(items):
            which = "every item" if len(items) == len(layout.items) else listing(items, 5)
            parts.append(f"the {name.replace('_', ' ')} of {which}")
    text = (
        f"The priors do much of the work for {'; '.join(parts)}. They give over half of the precision, or "
        "move the estimate by more than its SD."
    )
    return [text] if parts else []


def _made_normal(draws: xr.DataArray) -> xr.DataArray:
    """Each parameter's draws by their ranks, since a long tail would pass for the prior's precision."""
    values = draws.to_numpy().reshape(-1, draws.shape[-1])
    scores = np.apply_along_axis(normal_scores, 0, values)
    return draws.copy(data=(scores * (np.ptp(values, axis=0) > 1e-12)).reshape(draws.shape))


def summary(fit: "IRTFit", prob: float = 0.95) -> pd.DataFrame:
    """The item parameters and the estimated parts of the population, in rows such as ``a[item1]``."""
    return summarize(headline(fit), prob).rename_axis("quantity")


def headline(fit: "IRTFit") -> xr.Dataset:
    """The draws of the summary. What does not apply, or is held fixed, is left out."""
    posterior, layout = fit.posterior, fit.layout
    kept = {name: np.ones(len(layout.items), bool) for name in ("a", "b")}
    kept["threshold"] = layout.n_categories[layout.step_item] > 2
    for name in [*layout.extras, "group_mean", "group_sd", "skewness", "beta", "icc", "item_beta"]:
        if name in posterior:
            kept[name] = np.ptp(posterior[name].transpose(*SAMPLE_DIMS, ...).to_numpy(), axis=(0, 1)) > 1e-12
    chosen = {}
    for name, mask in kept.items():
        if mask.any():
            draws = posterior[name].transpose(*SAMPLE_DIMS, ...).reset_coords(drop=True)[..., mask]
            chosen[name] = draws.rename({draws.dims[-1]: f"{name}_of"})
    if (own := own_coefficients(fit)) is not None:
        labels = [", ".join(pair) for pair in own.get_index("pair")]
        own = own.reset_index("pair", drop=True).rename(pair="group_beta_of")
        chosen["group_beta"] = own.assign_coords(group_beta_of=labels)
    chosen |= {name: posterior[name] for name in ("item_intercept", "item_residual_sd") if name in posterior}
    return xr.Dataset(chosen)


def own_coefficients(fit: "IRTFit") -> xr.DataArray | None:
    """``group_beta`` along ``pair``, without those that are just ``beta``; None if that leaves none."""
    if "group_beta" not in (posterior := fit.posterior):
        return None
    pairs = posterior[["group_beta", "beta"]].stack(pair=["group", "covariate"])
    apart = abs(pairs["group_beta"] - pairs["beta"]).max(SAMPLE_DIMS) > 1e-9 * abs(pairs["beta"]).max(
        SAMPLE_DIMS
    )
    return pairs["group_beta"].isel(pair=apart.to_numpy()) if apart.any() else None


def item_table(fit: "IRTFit", prob: float = 0.95) -> pd.DataFrame:
    """A row for each item: its model, and each parameter's median, SD and interval, with D = 1."""
    bank, layout, responses = fit.bank, fit.layout, fit.setup.counts.responses
    table = pd.DataFrame(
        {"model": [FAMILIES[key].name for key in layout.families], "n": responses},
        pd.Index(layout.items, name="item"),
    )
    if bank.labels:
        table.insert(0, "label", pd.Series(bank.labels))
    draws = {"a": bank.a, "b": bank.b, **{name: bank.parameters[name] for name in layout.extras}, "d": bank.d}
    parts = [columns(name, array, prob) for name, array in draws.items() if "item" in array.dims]
    several = layout.n_categories[layout.step_item] > 2
    by_step = {"b": bank.threshold} | {name: array for name, array in draws.items() if "step" in array.dims}
    for name, array in by_step.items():
        for number in np.unique(layout.step_number[several]):
            steps = array.isel(step=several & (layout.step_number == number))
            parts.append(columns(f"{name}{number}", steps, prob).set_axis(steps["step_item"].to_numpy()))
    return pd.concat([table, *parts], axis=1).rename_axis("item")


def columns(name: str, draws: xr.DataArray, prob: float) -> pd.DataFrame:
    table = summarize(draws, prob)[["median", "sd", "lower", "upper"]]
    return table.set_axis([name, f"{name}_sd", f"{name}_lower", f"{name}_upper"], axis=1)


def unit_loading(fit: "IRTFit", item: str) -> xr.Dataset:
    """The same model identified by a slope of 1 on `item`, as factor analysis software reports it.

    Returns
    -------
    Dataset
        Draws of ``a``, ``b``, ``d``, ``threshold``, and the ``mean`` and ``variance`` of theta.
    """
    require_known(item, fit.layout.items, "item")
    bank = fit.bank.rescaled(fit.bank.a.sel(item=item, drop=True), 0.0)
    items = {name: getattr(bank, name) for name in ("a", "b", "d", "threshold")}
    return xr.Dataset({**items, "mean": bank.mean, "variance": bank.sd**2})
