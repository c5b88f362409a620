"""How far raters agree, as draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from bayespsych.bootstrap import MOST_UNITS, Units, student_concentration
from bayespsych.data.ratings import RatingsSource
from bayespsych.draws import SAMPLE_DIMS
from bayespsych.errors import listing, require_whole, warn
from bayespsych.raters.pairs import COEFFICIENTS, Pairable, read_pairs, weights_named
from bayespsych.scale.reweighting import DRAWS, seeded


def agreement(
    source: RatingsSource,
    target: str = "person",
    rater: str = "rater",
    score: str | Sequence[str] = "score",
    level: str = "ordinal",
    *,
    item: str | None = None,
    weights: Any = None,
    draws: int = DRAWS,
    seed: int | None = None,
    **reading: Any,
) -> xr.Dataset:
    """How far raters agree, whoever rated whom, by the Bayesian bootstrap of the targets.

    Targets with one rating are left out. The raters are taken as fixed, so the intervals describe these raters
    on more targets, and not other raters.

    Parameters
    ----------
    source : path or DataFrame
    target, rater : str
        The columns that say what was rated, and by whom.
    score : str or list of str
        The column of scores; or, by name or pattern, a column for each rater or for each `item`.
    level : {"ordinal", "nominal", "interval"}
        Nominal scores may be any text.
    item : str, optional
        The column of criteria, each of which gets its own coefficients.
    weights : {"quadratic", "linear", "unweighted"} or square array, optional
        The credit for near misses in ``kappa`` and ``gwet``: quadratic by default, and none if nominal.
    draws, seed : int
    **reading
        ``missing``, ``categories``, ``trust``, ``survey=False`` and the file's layout.

    Returns
    -------
    Dataset
        Draws of ``exact`` and ``adjacent``, the shares of a target's pairs of ratings that are equal or at most
        one step apart; ``kappa``, Cohen's for two raters and Fleiss's for more; ``krippendorff``, alpha at the
        `level`; and ``gwet``, AC1 or with weights AC2. `bayespsych.classical.agreement` gives the point values.

    Examples
    --------
    >>> marks = pd.DataFrame({"ann": [1, 2, 2, 3, 4, 4, 3, 1], "bob": [1, 2, 3, 3, 4, 3, 3, 2]})
    >>> draws = bp.agreement(marks, score=["ann", "bob"], seed=1)
    >>> bp.summarize(draws).index.tolist()
    ['exact', 'adjacent', 'kappa', 'krippendorff', 'gwet']
    """
    require_whole(draws, "draws", 4)
    ratings, pairable = read_pairs(source, target, rater, score, level, item, weights, **reading)
    rng = np.random.default_rng(seed := seeded(seed))
    # One set of weights serves every item, so that their differences have the right spread.
    targets = np.unique(np.concatenate([own.target for own in pairable.values()]))
    units = Units.of(len(targets)).batched(MOST_UNITS, rng)
    drawn = units.weights((draws,), rng, student_concentration(units.count))
    found = np.array([_drawn(own, targets, units, drawn, level, rng) for own in pairable.values()])
    if alike := [name for name, own in pairable.items() if not np.ptp(own.category)]:
        found[np.isin(list(pairable), alike), 2:4] = np.nan
        where = f" on {listing(alike)}" if item else ""
        warn(f"All paired ratings{where} are alike, so kappa and Krippendorff's alpha are not defined.")
    dims = (*SAMPLE_DIMS, "item")
    variables = {name: (dims, x.T[None]) for name, x in zip(COEFFICIENTS, found.swapaxes(0, 1), strict=True)}
    about = {
        "level": level,
        "weights": weights_named(level, weights),
        "targets": [len(set(own.target)) for own in pairable.values()],
        "raters": [len(set(own.rater)) for own in pairable.values()],
        "unpaired": len(ratings.scores) - sum(len(own.target) for own in pairable.values()),
        "seed": seed,
    }
    dataset = xr.Dataset(variables, {"item": list(pairable)}, about)
    return dataset if item else dataset.isel(item=0, drop=True)


def _drawn(
    own: Pairable,
    targets: np.ndarray,
    units: Units,
    weights: np.ndarray,
    level: str,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """The coefficients under each draw of the units' `weights`."""
    size, place = len(own.values), np.searchsorted(targets, own.target)
    counts, first = np.zeros((2, len(targets), size))
    np.add.at(counts, (place, own.category), 1)
    np.add.at(first, (place, own.category), own.rater == own.rater.min())
    raters = counts.sum(axis=1, keepdims=True).clip(2)

    def pairs(left: np.ndarray, right: np.ndarray, selves: np.ndarray | None = None) -> np.ndarray:
        table = np.stack([units.totals(left[:, [k]] * right) for k in range(size)], axis=1)
        if selves is not None:
            table -= units.totals(selves)[:, :, None] * np.eye(size)
        return np.tensordot(weights, table, 1)

    # Without a prior, a kind of pair that few targets happen not to show would be impossible. This one weighs as
    # much as one target, half of it agreeing. The rest is mostly near misses, where categories have an order.
    apart = np.abs(np.subtract.outer(*[np.arange(size)] * 2))
    misses = (apart > 0) / apart.clip(1) ** (0 if level == "nominal" else 2)
    prior = rng.standard_gamma((np.eye(size) / size + misses / misses.sum()) / 2, (len(weights), size, size))

    # Krippendorff counts each rating once, and the others each target. Only Cohen tells two raters apart.
    shares = counts / (raters - 1)
    coincident = pairs(shares, counts, shares) + prior + prior.mT
    if len(set(own.rater)) == 2:
        table = pairs(first, counts - first) + prior
    else:
        table = pairs(shares / raters, counts, shares / raters) + (prior + prior.mT) / 2
    table /= table.sum(axis=(1, 2), keepdims=True)
    exact, adjacent, credited = ((table * x).sum(axis=(1, 2)) for x in (apart == 0, own.adjacent, own.credit))
    rows, columns = table.sum(axis=2), table.sum(axis=1)
    cohen = (rows @ own.credit * columns).sum(axis=1)
    gwet = _beyond_chance((rows + columns) / 2, own.credit)
    alpha = _alpha(coincident, own.values, level, len(own.target))
    return [exact, adjacent, (credited - cohen) / (1 - cohen), alpha, 1 - (1 - credited) / gwet]


def _beyond_chance(shares: np.ndarray, credit: np.ndarray) -> np.ndarray:
    """One less Gwet's chance agreement, from draws of the categories' `shares`.

    Shares look less even in a sample than they are, and less even again in a draw. The second bias shows the size of
    the first, and both are taken out.
    """
    most = credit.sum() / (len(credit) * (len(credit) - 1))
    drawn, centre = (1 - most * (1 - (x**2).sum(axis=-1)) for x in (shares, shares.mean(axis=0)))
    return drawn * (centre / drawn.mean()) ** 2


def _alpha(coincident: np.ndarray, values: np.ndarray, level: str, ratings: int) -> np.ndarray:
    coincident = coincident / coincident.sum(axis=(1, 2), keepdims=True)
    shares = coincident.sum(axis=2)
    places = shares.cumsum(axis=1) - shares / 2 if level == "ordinal" else values[None]
    distance = (places[:, :, None] - places[:, None, :]) ** 2
    distance = distance > 0 if level == "nominal" else distance
    chance = shares[:, :, None] * shares[:, None, :] * ratings / (ratings - 1)
    return 1 - (coincident * distance).sum(axis=(1, 2)) / (chance * distance).sum(axis=(1, 2))
