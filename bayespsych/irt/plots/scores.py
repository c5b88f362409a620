"""Item scores and people's scores."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayespsych.data.grouping import cluster_units
from bayespsych.data.weighting import population_weights
from bayespsych.errors import DataError, ModelError
from bayespsych.fits.base import people_of
from bayespsych.irt.plots.panels import item_name, item_panels, item_rows, shared_labels
from bayespsych.plots.style import OBSERVED, POSTERIOR, intervals, label, panels, row_axes, styled

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit

MOST_DOTS = 5000


@styled
def proportions(fit: "IRTFit", *, sort: bool = True, ax: Axes | None = None) -> Axes:
    """Each item's proportion correct, or its mean as a share of its range, with Wilson's 95% interval.

    It allows for a survey's design or for clusters, and with more than two categories is a little wide.
    ``sort=False`` keeps the test's order.
    """
    scores = people_of(fit, "a plot of the responses").scores.to_pandas()[list(fit.bank.items)]
    lowest, highest = fit.layout.score_range
    scores = (scores - lowest) / (highest - lowest)
    share, n, z = scores.mean(), scores.count().astype(float), 1.96
    design: Any = fit.data.survey and fit.data.survey.scaled(scores.notna().any(axis=1).to_numpy())
    for item, own in scores.items() if design else ():
        survey, given = design.select(own.notna().to_numpy()), own.dropna().to_numpy()
        share[item] = np.average(given, weights=survey.weight)
        # As many people as a simple random sample would need.
        n[item] = max(round(len(given) / max(survey.effect(given), 0.1)), 1)
    if fit.data.cluster is not None and not design:
        totals = (scores - share).groupby(cluster_units(fit.data).to_numpy()).sum(min_count=1)
        n /= (totals.count() * totals.var() / (n * scores.var())).clip(lower=1).fillna(1)
    centre, half = (
        (share * n + z**2 / 2) / (n + z**2),
        z * np.sqrt(n * share * (1 - share) + z**2 / 4) / (n + z**2),
    )
    table = pd.DataFrame({"median": share, "lower": centre - half, "upper": centre + half})
    table = table.sort_values("median", ascending=False) if sort else table
    ax = row_axes(ax, len(table))
    intervals(ax, table, color=OBSERVED)
    item_rows(ax, [item_name(item, fit.bank.labels) for item in table.index])
    binary = all(len(set(points)) == 2 for points in fit.bank.layout.points)
    ax.set(
        xlim=(0, 1), xlabel="Proportion correct" if binary else "Mean score, as a share of the item's range"
    )
    return ax


@styled
def item_total(fit: "IRTFit", items: Sequence[str] | None = None, *, axes: Any = None) -> np.ndarray:
    """Each item's mean score at each total score. A dot's area follows the number of people.

    The total of someone with gaps is prorated from their share of the points that they could have earned.
    """
    bank = fit.bank.select(fit.bank.items if items is None else items)
    scores = people_of(fit, "a plot of the responses").scores.to_pandas()[list(fit.bank.items)]
    counted = scores[list(fit.bank.scored.items)]
    total = _totals(fit, counted)
    width = max(1, round((total.max() - total.min()) / 30))
    groups = scores.groupby((total / width).round() * width)
    means, counts = groups.mean(), groups.count()
    grid = item_panels(axes, bank.items, bank.labels, one_range=len(set(bank.layout.points)) == 1)
    for ax, item, points in zip(grid, bank.items, bank.layout.points, strict=True):
        area = 1 + 24 * counts[item] / max(counts[item].max(), 1)
        ax.scatter(means.index, means[item], area, color=OBSERVED, linewidths=0)
        ax.set_ylim(min(points) - 0.06 * np.ptp(points), max(points) + 0.06 * np.ptp(points))
    prorated = counted.dropna(how="all").isna().any(axis=None)
    shared_labels(grid, "Total (prorated)" if prorated else "Total score", "Mean item score")
    return grid


@styled
def distributions(fit: "IRTFit", *, axes: Any = None) -> np.ndarray:
    """Histograms of the sum scores and the EAPs, with their skewness and excess kurtosis.

    Ticks under the EAPs mark the mean EAP at each sum score. They spread out where the scale is sparse.
    """
    table = _score_table({"EAP": fit})
    total, eap = (table[column] for column in table)
    grid, weight = panels(axes, 2, size=(3.9, 2.8)), population_weights(fit.data)[table.index]
    width = max(1, round(np.ptp(total) / 60))
    edges = np.arange(total.min().round() - 0.5, total.max() + width + 0.5, width)
    for ax, values, bins in zip(grid, (total, eap), (edges, 40), strict=True):
        ax.hist(values, bins, weights=weight, color=POSTERIOR, edgecolor="white", linewidth=0.4)
        away = values - np.average(values, weights=weight)
        second, third, fourth = (np.average(away**power, weights=weight) for power in (2, 3, 4))
        shape = f"Skewness {third / second**1.5:z.2f}, excess kurtosis {fourth / second**2 - 3:z.2f}"
        ax.set(title=shape, xlabel=values.name, ylabel="People" + ", weighted" * bool(fit.data.survey))
    grid[0].locator_params(axis="x", integer=True)
    ticks, top = eap.groupby(total.round()).mean(), grid[1].get_ylim()[1]
    grid[1].vlines(ticks, -0.06 * top, -0.015 * top, color=OBSERVED, linewidth=0.7)
    grid[1].set(ylim=(-0.07 * top, top), xlabel="EAP (ticks: one for each sum score)")
    return grid


@styled
def score_comparison(fits: Mapping[str, "IRTFit"], *, axes: Any = None) -> np.ndarray:
    """The EAPs under each model against each other and against the sum score: a panel for each pair.

    Correlations use everyone, and the dots are at most 5,000 evenly spaced people.

    Examples
    --------
    >>> import bayespsych as bp
    >>> data = bp.datasets.load("lsat7")
    >>> fits = {name: bp.fit_irt(data, name, seed=1, progress=False) for name in ("1pl", "2pl")}
    >>> len(bp.plots.irt_scores.score_comparison(fits))
    3
    """
    if not isinstance(fits, Mapping) or not fits:
        raise ModelError("Give the fits by name, such as {'1pl': fit1, '2pl': fit2}.")
    table = _score_table({f"EAP, {name}": fit for name, fit in fits.items()})
    dots = table.iloc[:: -(-len(table) // MOST_DOTS)]
    pairs = [(x, y) for k, x in enumerate(table) for y in table.columns[k + 1 :]]
    grid = panels(axes, len(pairs), columns=3, size=(2.9, 2.7))
    for ax, (x, y) in zip(grid, pairs, strict=True):
        ax.scatter(dots[x], dots[y], 6, color=POSTERIOR, alpha=0.35, linewidths=0, rasterized=True)
        ax.set(title=f"r = {table[x].corr(table[y]):.3f}", xlabel=label(x, 36), ylabel=label(y, 36))
    return grid


def against_others(
    fit: "IRTFit", others: Mapping[str, "IRTFit"] | None = None, *, axes: Any = None
) -> np.ndarray:
    """A fit's EAPs against the sum score and other fits' EAPs; see `score_comparison`."""
    return score_comparison(beside(fit, others), axes=axes)


def beside(fit: "IRTFit", others: Mapping[str, "IRTFit"] | None) -> dict[str, "IRTFit"]:
    """The named fits, with this one first unless it is among them."""
    if fit in (named := dict(others or {})).values():
        return named
    model = fit.options.model
    model = model.partition("#")[0] if isinstance(model, str) else model
    return {model if isinstance(model, str) and model not in named else "this fit": fit, **named}


def _score_table(fits: Mapping[str, "IRTFit"]) -> pd.DataFrame:
    """Sum scores and each fit's EAPs, for the people who have all of them."""
    first, *others = fits.values()
    scores = people_of(first, "a plot of scores").scores.to_pandas()
    scores = scores[[item for item in first.layout.items if item not in first.data.unscored]]
    if not all(people_of(other, "a plot of scores").people.equals(first.data.people) for other in others):
        raise DataError("These fits are of different people, so their scores cannot be paired.")
    name = "Sum score (prorated)" if scores.dropna(how="all").isna().any(axis=None) else "Sum score"
    eaps = {model: fit.scores()["theta"].to_numpy() for model, fit in fits.items()}
    return pd.DataFrame({name: _totals(first, scores).to_numpy(), **eaps}).dropna()


def _totals(fit: "IRTFit", scores: pd.DataFrame) -> pd.Series:
    lowest, highest = fit.layout.take([fit.layout.items.index(item) for item in scores])[0].score_range
    share = (scores - lowest).sum(axis=1, min_count=1) / (scores.notna() @ (highest - lowest))
    return (lowest.sum() + share * (highest - lowest).sum()).round(6)
