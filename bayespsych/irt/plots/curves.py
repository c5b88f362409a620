"""What a calibration says: item and test curves, the item map, and one pattern's posterior."""

from collections.abc import Sequence
from itertools import batched
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from bayespsych.draws import summarize
from bayespsych.fits.base import people_of
from bayespsych.irt.bank import ItemBank
from bayespsych.irt.plots.panels import item_name, item_panels, item_rows, shared_labels
from bayespsych.plots.style import (
    FLAGGED,
    GUIDE,
    POSTERIOR,
    band,
    curve,
    intervals,
    label,
    one_axes,
    panels,
    row_axes,
    styled,
)

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit

# Bands are drawn from this many draws, beyond which the eye sees no change.
DRAWS = 500


@styled
def item_curves(
    bank: ItemBank,
    items: Sequence[str] | None = None,
    *,
    logit: bool = False,
    theta: Any = None,
    prob: float = 0.95,
    axes: Any = None,
) -> np.ndarray:
    """Each item's curve with its band: P(right), or one curve for each of several categories.

    Parameters
    ----------
    bank : ItemBank
    items : list of str, optional
    logit : bool
        Draw the log odds of passing each step. They are straight lines for logistic and graded items.
    theta : array, optional
    prob : float
    axes : array of Axes, optional

    Examples
    --------
    >>> import bayespsych as bp
    >>> len(item_curves(bp.ItemBank(a=[1, 2], b=[0, 1], D=1)))
    2
    """
    bank = bank.select(bank.items if items is None else items).thin(DRAWS)
    grid = item_panels(axes, bank.items, bank.labels, one_range=True)
    explained = None
    batches = (bank.select(some).probabilities(theta) for some in batched(bank.items, 12))
    every = (each for batch in batches for each in batch.transpose("item", ...))
    for ax, chances, points in zip(grid, every, bank.layout.points, strict=True):
        # Options share points, so they go by their position, the key last.
        names = (
            [f"{x:g}" for x in points] if len(set(points)) == len(points) else [*range(1, len(points)), "key"]
        )
        shown = range(1 if logit or len(points) == 2 else 0, len(points))
        for k in shown:
            if logit:
                above, below = (chances.isel(category=s).sum("category") for s in (slice(k, None), slice(k)))
                drawn = above.copy(data=np.log(above.clip(1e-300) / below.clip(1e-300)))
            else:
                drawn = chances.isel(category=k)
            look = curve(k if len(points) > 2 else 0)
            band(ax, drawn, prob=prob, label=f"{'≥ ' if logit else ''}{names[k]}", **look)
        if len(points) > 2 and names != explained:
            spacing = {"labelspacing": 0.1, "handletextpad": 0.3, "columnspacing": 0.6, "borderaxespad": 0.0}
            ax.legend(loc="upper left", ncols=3, fontsize=7, borderpad=0.2, **spacing)
            explained = names
    for ax in grid:
        if logit:
            ax.set_ylim(-6, 6)
        else:
            ax.set(ylim=(-0.02, 1.35 if explained else 1.02), yticks=[0, 0.5, 1])
    shared_labels(grid, "Theta", "Log odds" if logit else "Probability")
    return grid


@styled
def item_information(
    bank: ItemBank,
    items: Sequence[str] | None = None,
    *,
    theta: Any = None,
    prob: float = 0.95,
    axes: Any = None,
) -> np.ndarray:
    """Each item's information, with its band. The options are those of `item_curves`."""
    bank = bank.select(bank.items if items is None else items).thin(DRAWS)
    grid = item_panels(axes, bank.items, bank.labels, one_range=True)
    information = bank.information(theta)
    for ax, item in zip(grid, bank.items, strict=True):
        band(ax, information.sel(item=item), prob=prob)
    top = max(ax.get_ylim()[1] for ax in grid)
    for ax in grid:
        ax.set_ylim(0, top)
    shared_labels(grid, "Theta", "Information")
    return grid


@styled
def whole_test(bank: ItemBank, *, theta: Any = None, prob: float = 0.95, axes: Any = None) -> np.ndarray:
    """The test characteristic curve, test information and the conditional SEM, in three panels.

    The middle 95% of the population is shaded. The options are those of `item_curves`.
    """
    bank = bank.thin(DRAWS)
    grid = panels(axes, 3, size=(2.9, 2.5), sharex=True)
    information = bank.test_information(theta)
    curves = {
        "Expected sum score": bank.test_characteristic(theta),
        "Test information": information,
        "Standard error of measurement": information**-0.5,
    }
    sd, middle = np.median(bank.sd), bank.population.point().span(1.96)
    for ax, (title, drawn) in zip(grid, curves.items(), strict=True):
        ax.axvspan(*middle, color=GUIDE, alpha=0.12, linewidth=0)
        band(ax, drawn, prob=prob)
        ax.set(title=title, xlabel="Theta")
    grid[0].set_ylim(*np.sum(bank.scored.layout.score_range, axis=1))
    grid[1].set_ylim(bottom=0)
    # The error grows without bound in the tails, and would flatten the part that matters.
    grid[2].set_ylim(0, min(grid[2].get_ylim()[1], max(2 * sd, 3 * float(information.max()) ** -0.5)))
    return grid


@styled
def item_map(bank: ItemBank, *, rp: float = 0.7, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """Where each item, or each of its steps, is passed with probability `rp`, hardest at the top.

    The middle 95% of the population is shaded. Locations beyond five SDs are written at the edge.
    """
    locations = bank.thin(DRAWS).item_map(rp)
    owners, numbers = locations["step_item"].values, locations["step_number"].values
    # In a draw where guessing alone reaches rp, the step is passed everywhere.
    table = summarize(locations.fillna(-1e9), prob)
    points = dict(zip(bank.items, bank.layout.points, strict=True))
    table.index = [
        (f"[≥ {points[item][k]:g}] " if len(set(points[item])) > 2 else "") + item_name(item, bank.labels)
        for item, k in zip(owners, numbers, strict=True)
    ]
    table = table.sort_values("median", ascending=False)
    ax = row_axes(ax, len(table))
    mean, sd = np.median(bank.mean), np.median(bank.sd)
    left = max(min(table["lower"].min(), mean - 2.5 * sd), mean - 5 * sd) - 0.1 * sd
    right = min(max(table["upper"].max(), mean + 2.5 * sd), mean + 5 * sd) + 0.1 * sd
    ax.axvspan(*bank.population.point().span(1.96), color=GUIDE, alpha=0.12, linewidth=0)
    intervals(ax, table.clip(left - sd, right + sd))
    item_rows(ax, list(table.index))
    for row, location in enumerate(table["median"]):
        if not left <= location <= right:
            text = "reached by guessing" if location < -1e8 else f"{location:.1f}"
            side, edge, text = (
                ("left", left, f"← {text}") if location < left else ("right", right, f"{text} →")
            )
            ax.text(edge, row, text, ha=side, va="center", fontsize=7, bbox={"color": "white", "pad": 0.5})
    ax.set(xlim=(left, right), xlabel=f"Theta at which the probability reaches {rp:g}")
    return ax


@styled
def pattern(fit: "IRTFit", responses: Any, *, theta: Any = None, ax: Axes | None = None) -> Axes:
    """One response pattern's prior, likelihood and posterior, at the items' point values.

    Parameters
    ----------
    fit : IRTFit
    responses : list, mapping, Responses or str
        A pattern as `ItemBank.eap_table` takes it, or the ID of one of the fit's people.
    theta : array, optional
        Equally spaced values.
    ax : Axes, optional
    """
    bank = fit.bank.point()
    if isinstance(responses, str):
        title = f"Person {responses}"
        responses = people_of(fit, "a person's pattern").select(items=bank.items, people=[responses])
    else:
        title = "One response pattern"
    theta = np.linspace(*bank.prior.span(5), 401) if theta is None else np.asarray(theta, dtype=float)
    table = bank.eap_table(responses, theta=theta)
    prior = table["prior"]
    eap, sd = table.attrs["eap"], table.attrs["sd"]
    # The likelihood itself underflows on a long test.
    shapes = {"Prior": prior, "Likelihood": table["posterior"] / prior, "Posterior": table["posterior"]}
    ax = one_axes(ax, (6.4, 3.4))
    for (name, shape), colour, line in zip(
        shapes.items(), (GUIDE, FLAGGED, POSTERIOR), (":", "--", "-"), strict=True
    ):
        ax.plot(theta, shape / shape.max(), line, color=colour, label=name)
    ax.fill_between(
        theta, table["posterior"] / table["posterior"].max(), color=POSTERIOR, alpha=0.2, linewidth=0
    )
    ax.set(
        title=f"{label(title, 40)}: EAP {eap:.2f}, SD {sd:.2f}", xlabel="Theta", ylabel="Share of its peak"
    )
    ax.set_ylim(0, 1.18)
    ax.legend(ncols=3, loc="upper left", borderaxespad=0.0)
    return ax
