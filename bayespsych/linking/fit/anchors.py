"""Where a trend's uncertainty comes from, and what each anchor does to it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from bayespsych.data.grouping import answered, cluster_units, group_positions
from bayespsych.data.weighting import within_groups
from bayespsych.draws import point, summarize, tails
from bayespsych.errors import ModelError, listing, require_known
from bayespsych.fits.base import people_of
from bayespsych.irt.fit.dif import (
    design_effect,
    drift_table,
    point_banks,
    precision,
    shift_table,
    slope_precision,
)
from bayespsych.irt.fit.groups import population_draws, shifts
from bayespsych.irt.fit.scores import priors_in_chunks
from bayespsych.irt.population import PersonPriors
from bayespsych.irt.shifts import leverage, shift_errors
from bayespsych.irt.versions import TYPICAL_DRIFT
from bayespsych.linking import budget, influence
from bayespsych.methods import remembered

if TYPE_CHECKING:
    from bayespsych.linking.fit.link import LinkFit


# The displacement, in logits, at which an anchor is commonly questioned.
CLEAR_DRIFT = 0.3
HOW = {"uniform": "", "non-uniform": " (slope)", "both": " (difficulty and slope)"}


def error_budget(fit: "LinkFit", group: str | None = None) -> pd.DataFrame:
    """The trend's variance by source.

    ``students`` is the sampling of people, and ``schools`` that of clusters. ``calibration`` is the cost
    of estimating items and abilities from a finite set of responses. ``anchors`` is linking error: what
    knowing each anchor's drift in difficulty and slope would remove. Under a survey, ``sampling`` is all but that.

    Parameters
    ----------
    group : str, optional
        With more than one trend and no group, the rows are by group and source.

    Returns
    -------
    DataFrame
        By source: ``variance``, its root ``sd``, and ``share``. The variances sum to the trend's.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_link(bp.simulate.linked_forms(500, seed=1).forms, seed=1, progress=False)
    >>> fit.error_budget().index.tolist()
    ['students', 'calibration', 'anchors']
    """
    trends, versions = fit.trend(), fit.versions
    if group is None and trends.sizes["group"] > 1:
        return pd.concat(
            {name: fit.error_budget(name) for name in trends.get_index("group")}, names=["group"]
        )
    group = other_group(fit, group, versions.reference, "group")
    sizes = dict(zip(fit.groups, fit.setup.counts.groups, strict=True))
    people = {name: sizes[name] for name in (versions.reference, group) if name in sizes}
    drift = []
    for name, known in {"drift": precision, "slope_drift": slope_precision}.items():
        if (draws := fit.posterior.get(name)) is not None:
            # Exact anchors weigh drift in the first way. Heavy tails pull towards the others.
            weights = leverage(versions, known(fit))[versions.groups.index(group)][versions.drifting]
            spread = draws.var(("chain", "draw")).to_numpy().clip(min=1e-12)
            ways = weights, weights / spread, np.sign(weights)
            drift += [draws @ xr.DataArray(w, dims="version") for w in ways]
    if "survey" in fit.record.data:
        return budget.design_budget(trends.sel(group=group, drop=True), drift)
    return budget.error_budget(
        trends.sel(group=group, drop=True),
        fit.posterior,
        people,
        drift,
        [mean for name in people for mean in _cluster_means(fit, name)],
        standardised_by(fit),
    )


def anchors(fit: "LinkFit", prob: float = 0.95) -> pd.DataFrame:
    """Each anchor's drift, and the trend without it.

    Returns
    -------
    DataFrame
        By item, with a row for each ``group`` that is compared ``against`` the anchor's home group.
        ``mean``, ``sd``, ``median``, ``lower`` and ``upper`` describe how much harder it is there, in
        units of theta; with exact anchors, the shift that it would show if freed. ``unshrunk`` is the
        shift from the anchor's own responses alone, and the interval is widened to hold that figure's.
        It is ``flagged`` if that is at least 0.3 logits and is clear, as in `dif`. Where anchors drift,
        ``slope_ratio``, ``unshrunk_ratio`` and ``kind`` are as there too, and a slope can raise the flag.
        ``trend_without``, with its interval, is that group's trend with the item freed, and ``influence``
        is the trend less that. These come from a normal approximation to each anchor's evidence, and are
        NaN where no other anchor makes the link.

    Examples
    --------
    >>> import bayespsych as bp
    >>> forms = bp.simulate.linked_forms(2000, outlier=0.8, seed=1).forms
    >>> bp.fit_link(forms, seed=1, progress=False).anchors()["median"].idxmax()
    'anchor01'
    """
    table, (group, item, _) = shifts_table(fit, prob), fit.versions.compared
    results = {i: _evidence(fit).without(i) for i in set(item.tolist())}
    change, added = np.array([[part[g] for part in results[i]] for g, i in zip(group, item, strict=True)]).T
    trend = summarize(fit.trend(), prob).loc[table["group"]].set_axis(table.index)
    centre, stretch = trend["median"] + change, np.sqrt(1 + added / trend["sd"] ** 2)
    ends = {
        f"trend_without_{end}": centre + (trend[end] - trend["median"]) * stretch
        for end in ("lower", "upper")
    }
    return table.assign(trend_without=centre, **ends, influence=-change)


def cautions(fit: "LinkFit") -> list[str]:
    """What the trend's interval leaves out or leans on, in sentences."""
    versions, found = fit.versions, []
    if fit.options.drift:
        drift = shifts_table(fit, 0.95)
        if drift["flagged"].any():
            moved = drift[drift["flagged"]]
            names = listing(f"{row.Index} in {row.group}{HOW[row.kind]}" for row in moved.itertuples())
            found.append(f"These anchors clearly drift: {names}.")
        count = (versions.seen & versions.is_anchor).sum(axis=1)
        if few := [name for name, n in zip(versions.groups, count, strict=True) if n < 5]:
            found.append(
                f"Group {listing(few)} has fewer than 5 anchors, so the linking error rests mostly on "
                "the prior for the size of drift."
            )
    else:
        found.append("The anchors are taken as exact, so the intervals leave out linking error.")
    if fit.options.bank and fit.options.bank.error is None:
        found.append("The bank has no draws, so the trend leaves out the error of the bank's own sample.")
    if "icc" not in fit.posterior and "survey" not in fit.record.data:
        mend = "take the trend from a link of separate samples, with" if fit.options.same_people else "give"
        found.append(f"People are taken as independent. If they were sampled in schools, {mend} cluster=.")
    return found


def standardised_by(fit: "LinkFit") -> str | None:
    """The group whose SD is the unit of theta, unless a bank or items with a slope of 1 set that."""
    reference = fit.versions.reference
    if fit.versions.banked or np.ptp(fit.posterior["group_sd"].sel(group=reference).to_numpy()) > 1e-12:
        return None
    return reference


def other_group(fit: "LinkFit", group: str | None, base: str, argument: str) -> str:
    """The named group, or the only one beside `base`."""
    others = [name for name in fit.versions.groups if name != base]
    if group is None and len(others) > 1:
        raise ModelError(f"Name one of {listing(others)} as {argument}=.")
    group = others[0] if group is None else str(group)
    require_known(group, others, "group")
    return group


def shifts_table(fit: "LinkFit", prob: float) -> pd.DataFrame:
    """Each anchor's drift or, with exact anchors, the shift that it would show if freed."""
    if fit.options.drift:
        return drift_table(fit, prob, CLEAR_DRIFT)
    # Measured against the bulk of the anchors, so that one outlier does not make the rest look odd.
    robust, (group, item, home) = (
        replace(_evidence(fit), scale=np.array([TYPICAL_DRIFT, 0.0])),
        fit.versions.compared,
    )
    freed = {i: robust.shifts(i) for i in set(item.tolist())}
    shift = np.array([freed[i][g] - freed[i][h] for g, h, i in zip(group, home, item, strict=True)])
    sd = shift_errors(fit.versions, precision(fit))
    lower, upper = shift + np.outer(ndtri(tails(prob)), sd)
    table = pd.DataFrame({"mean": shift, "sd": sd, "median": shift, "lower": lower, "upper": upper})
    return shift_table(fit, table, shift, sd, prob, CLEAR_DRIFT)


@remembered
def _evidence(fit: "LinkFit") -> influence.Evidence:
    versions, data, banks = fit.versions, people_of(fit, "the trend without each anchor"), point_banks(fit)
    group = group_positions(data, fit.groups) + versions.banked
    # An anchor that is freed takes its slope with it, unless all items have one.
    moves = 1 if all(fit.setup.choice.shares_slope) else 2
    place = np.zeros((*versions.seen.shape, moves))
    place[..., 0] = point(shifts(fit)).transpose("group", "item")
    typical, scale = point(fit.posterior.drop_dims(["step", "group"])), np.zeros((len(versions.items), 2))
    scale[:, 0] = float(typical.get("drift_scale", 0.0))
    if "slope_drift" in typical:
        steeper = point(shifts(fit, "slope_drift")).transpose("group", "item").to_numpy()
        place += steeper[..., None] * np.column_stack([typical["pivot"], -np.ones(len(scale))])
        scale[~np.array(fit.setup.choice.shares_slope), 1] = float(typical["slope_drift_scale"])
    known = precision(fit)[..., None, None] * np.eye(moves)
    survey = within_groups(data)
    weights = survey.weight.to_numpy() / design_effect(fit) if survey else np.ones(len(group))

    def people(k: int) -> Iterator[tuple[np.ndarray, PersonPriors, np.ndarray]]:
        members = np.flatnonzero(group == k)
        for rows in np.array_split(members, 1 + len(members) // 20_000):
            for who, priors in priors_in_chunks(fit, data.select(people=rows), point(population_draws(fit))):
                yield fit.codes[rows[who]][:, versions.seen[k]], priors, weights[rows[who]]

    for k in range(versions.banked, len(place)):
        step, known[k, versions.seen[k]] = influence.displacement(banks[k], people(k), moves)
        place[k, versions.seen[k]] += step
    return influence.Evidence(versions, place, known, np.array([bank.mean for bank in banks]), scale)


def _cluster_means(fit: "LinkFit", group: str) -> list[xr.DataArray]:
    """Draws of a group's cluster effects, averaged over its people, and of what goes with them."""
    posterior = fit.posterior
    if "cluster_effect" not in posterior:
        return []
    data = people_of(fit, "the schools' share of the error")
    sizes = cluster_units(data)[answered(data) & (data.group == group).to_numpy()].value_counts()
    effects = posterior["cluster_effect"].sel(cluster=list(sizes.index))
    mean = effects @ xr.DataArray(sizes.to_numpy(float), dims="cluster")
    others = [posterior[name].sel(group=group) for name in ("icc", "covariate_offset") if name in posterior]
    return [mean, *others]
