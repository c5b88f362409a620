"""The ratings that can be set against each other, as both kinds of estimate of agreement take them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayespsych.bootstrap import FEWEST_UNITS
from bayespsych.data.grouping import ordered_labels
from bayespsych.data.limits import LIMITS
from bayespsych.data.ratings import Ratings, RatingsSource, read_ratings
from bayespsych.errors import DataError, ModelError, listing, require_known

COEFFICIENTS = ["exact", "adjacent", "kappa", "krippendorff", "gwet"]
LEVELS = ("nominal", "ordinal", "interval")
# Credit falls with this power of the distance.
POWERS = {"unweighted": 0, "linear": 1, "quadratic": 2}


class Pairable(NamedTuple):
    """One item's ratings of the targets that have two or more.

    Attributes
    ----------
    target, rater, category : int arrays (rating,)
        Targets keep their numbers from item to item.
    values : array (category,)
    credit, adjacent : arrays (category, category)
        The weights of kappa and of Gwet's coefficient, and which pairs are at most one step apart.
    """

    target: np.ndarray
    rater: np.ndarray
    category: np.ndarray
    values: np.ndarray
    credit: np.ndarray
    adjacent: np.ndarray


def read_pairs(
    source: RatingsSource,
    target: str,
    rater: str,
    score: str | Sequence[str],
    level: str,
    item: str | None,
    weights: Any,
    **reading: Any,
) -> tuple[Ratings, dict[str, Pairable]]:
    """The ratings, and those that can be paired by item, which is "" if there are no items."""
    require_known(level, LEVELS, "level")
    facets = distinct_columns(target=target, rater=rater, item=item)
    ratings = read_ratings(source, facets, score, nominal=level == "nominal", **reading)
    require_single(ratings, facets, "item=")
    table, scale = ratings.facets, np.union1d(ratings.scores, ratings.categories)
    if not 1 < len(scale) <= LIMITS["categories"]:
        raise DataError(
            f"The scores take {len(scale):,} value(s), and agreement needs 2 to {LIMITS['categories']} categories. "
            "For measurements, a G study gives the intraclass correlations."
        )
    step, pairable = 0 if level == "nominal" else np.diff(scale).min() * 1.001, {}
    items = table[item] if item else pd.Series("", table.index)
    numbered = pd.DataFrame({name: pd.factorize(table[name], sort=True)[0] for name in (target, rater)})
    for name in ordered_labels(items):
        own = (items == name).to_numpy()
        (who, by), scores = numbered[own].to_numpy().T, ratings.scores.to_numpy()[own]
        twice = np.bincount(who)[who] > 1
        if (count := len(set(who[twice]))) < FEWEST_UNITS:
            raise DataError(
                f"Agreement needs {FEWEST_UNITS} or more of {target!r} that two raters scored"
                f"{f' on {name!r}' if item else ''}, and there are {count}. Check target= and rater=."
            )
        values = scale if ratings.categories or not np.ptp(scores) else np.unique(scores)
        apart = np.abs(values[:, None] - values)
        category, credit = np.searchsorted(values, scores[twice]), _credit(apart, level, weights)
        pairable[name] = Pairable(who[twice], by[twice], category, values, credit, apart <= step)
    return ratings, pairable


def distinct_columns(**roles: str | Sequence[str] | None) -> list[str]:
    """The columns that have these roles, of which none may have two."""
    names = [name for role in roles.values() if role for name in ([role] if isinstance(role, str) else role)]
    if len({name.casefold() for name in names}) < len(names):
        raise DataError(f"{', '.join(f'{role}=' for role in roles)} must name different columns.")
    return names


def require_single(ratings: Ratings, facets: list[str], keyword: str) -> None:
    """Refuse two scores with the same labels, and name any column that would tell them apart."""
    labels = ratings.facets[facets]
    if not (again := labels.duplicated().to_numpy()).any():
        return
    first = labels.iloc[again.argmax()]
    rows = labels.index[(labels == first).all(axis=1)]
    cell = labels.groupby(facets).ngroup().to_numpy()
    telling = [n for n, codes in ratings.unused.items() if pd.MultiIndex.from_arrays([cell, codes]).is_unique]
    raise DataError(
        f"Rows {listing(rows, 4)} all have {', '.join(f'{name} {label!r}' for name, label in first.items())}, and "
        f"scores are never averaged. Keep one, or give {keyword} the column that tells them apart"
        f"{f', such as {telling[0]!r}' if telling else ''}."
    )


def weights_named(level: str, weights: Any) -> str:
    """The name of the weights, which by default follow the level."""
    if weights is None:
        return "unweighted" if level == "nominal" else "quadratic"
    return weights if isinstance(weights, str) else "own"


def _credit(apart: np.ndarray, level: str, weights: Any) -> np.ndarray:
    if weights is None or isinstance(weights, str):
        require_known(name := weights_named(level, weights), POWERS, "weights")
        if level == "nominal" and POWERS[name]:
            raise ModelError(f"Nominal scores have no distances, so they cannot have {name} weights=.")
        return 1 - (apart > 0) * (apart / apart.max()) ** POWERS[name]
    credit = np.asarray(weights, float)
    square = credit.shape == apart.shape and np.allclose(credit, credit.T) and (np.diag(credit) == 1).all()
    if not (square and credit.max() <= 1 and 0 <= credit.min() < 1):
        raise ModelError(
            f"weights= is {listing(POWERS)}, or a symmetric {len(apart)} by {len(apart)} table of credits from 0 "
            "to 1, with 1 on its diagonal. To fix the categories and their order, give categories=."
        )
    return credit
