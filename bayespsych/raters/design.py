"""Who rated whom on what: reading it, refusing what cannot be fitted, and saying what is only assumed."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from bayespsych.data.grouping import UNGROUPED, ordered_labels
from bayespsych.data.limits import require_within
from bayespsych.data.ratings import Ratings, RatingsSource, read_ratings, score_columns
from bayespsych.data.readers import LAYOUT
from bayespsych.data.responses import Responses
from bayespsych.data.table import open_table
from bayespsych.errors import DataError, ModelError, listing
from bayespsych.fits.small_groups import FEWEST
from bayespsych.irt.layout import Layout
from bayespsych.raters.options import FacetsOptions
from bayespsych.raters.pairs import distinct_columns, require_single

CRITERION = "criterion"


def read_design(
    source: RatingsSource, options: FacetsOptions, score: str | Sequence[str], **reading: Any
) -> Ratings:
    """The ratings, with no column of criteria if that has its default name and the file does without."""
    require_no_regression(reading)
    columns = distinct_columns(
        person=options.person, facets=options.facets, item=options.item, group=options.group
    )
    if isinstance(source, Responses):
        raise DataError("Responses have no raters. Give the file or table of ratings, or use fit_irt.")
    if isinstance(source, Ratings):
        lacking, several = [name for name in columns if name not in source.facets], False
    else:
        layout = {key: reading.pop(key) for key in LAYOUT if key in reading}
        source = open_table(source, **layout).respelled(columns)
        lacking = [name for name in columns if name not in source.columns]
        several = len(score_columns(source, columns, score)) > 1
    if options.item == CRITERION and CRITERION in lacking and len(lacking) > several:
        columns.remove(CRITERION)
    ratings = read_ratings(source, columns, score, **reading)
    require_single(ratings, [name for name in columns if name != options.group], "item= or facets=")
    return ratings


def require_no_regression(keywords: Iterable[str]) -> None:
    if asked := [name for name in keywords if name in ("cluster", "covariates")]:
        raise ModelError(
            f"The many-facet model takes a group, but not {listing(asked)}. Give one column of categories as group=."
        )


def criteria(ratings: Ratings, options: FacetsOptions) -> pd.Series:
    """Each score's criterion."""
    return ratings.facets[options.item] if options.item else pd.Series(options.score, ratings.scores.index)


def rubric(ratings: Ratings, options: FacetsOptions) -> tuple[Layout, list[str]]:
    """The criteria with every score from their lowest to their highest, and any doubt about that."""
    scores = ratings.scores
    if (broken := (scores % 1 > 0).to_numpy()).any():
        raise DataError(
            f"Row {scores.index[broken.argmax()]} has the score {scores[broken].iloc[0]:g}, which is no whole number. "
            "If the rubric has such steps, list all of its scores in categories=. For measurements, use fit_gstudy."
        )
    own = scores.groupby(criteria(ratings, options).to_numpy())
    ends = own.agg(["min", "max"]).loc[ordered_labels(criteria(ratings, options))]
    if len(alike := ends.index[ends["min"] == ends["max"]]):
        raise DataError(f"Every score on {listing(alike)} is the same, which says nothing. Leave it out.")
    step, doubts = np.gcd.reduce((scores - scores.min()).to_numpy(int)), []
    require_within(
        "categories", int(np.ptp(scores) / step) + 1, "The rubric", "For measurements, use fit_gstudy."
    )
    if options.model == "rating-scale":
        # A hard criterion thins out towards the top. One with a shorter scale stops there.
        at_end = (scores == own.transform("min")) | (scores == own.transform("max"))
        inside = at_end & scores.between(scores.min(), scores.max(), "neither")
        piled = inside.groupby(criteria(ratings, options).to_numpy()).sum() > 10 + own.size() / 10
        if piled.any():
            doubts.append(
                f"The scores on {listing(piled.index[piled])} stop short of the others' range. If criteria have "
                "different scales, give model='partial-credit'."
            )
        ends = ends.assign(min=scores.min(), max=scores.max())
    points = tuple(tuple(np.arange(low, high + 1, step).tolist()) for low, high in ends.to_numpy())
    return Layout(tuple(ends.index), ("gpcm",) * len(ends), points), doubts


def groups_of(ratings: Ratings, options: FacetsOptions) -> pd.Series:
    """Each person's group, in the order in which people first appear."""
    group = ratings.facets[options.group] if options.group else UNGROUPED
    pairs = pd.DataFrame({"person": ratings.facets[options.person], "group": group}).drop_duplicates()
    if (again := pairs["person"].duplicated()).any():
        raise DataError(
            f"Person {pairs['person'][again].iloc[0]!r} has more than one {options.group!r}; see row "
            f"{pairs.index[again][0]}. If IDs start again in each group, make them distinct."
        )
    return pairs.set_index("person")["group"]


def ranked_levels(ratings: Ratings, options: FacetsOptions) -> pd.Series:
    """The name in a posterior of each ``(facet, level)``. It gives a rank, from the lowest mean score, and no label."""
    parts = {}
    for facet in options.ordered:
        ranked = ratings.scores.groupby(ratings.facets[facet].to_numpy()).mean().sort_values(kind="stable")
        parts[facet] = pd.Series(rank_names(facet, len(ranked)), ranked.index)
    return pd.concat(parts)


def rank_names(facet: str, count: int) -> list[str]:
    return [f"{facet} rank {k + 1}" for k in range(count)]


def require_fittable(ratings: Ratings, options: FacetsOptions) -> None:
    table = ratings.facets
    for facet in options.facets:
        if table[facet].nunique() < 2:
            raise DataError(
                f"{facet!r} has one level, and so no effect. Leave it out of facets=, or use fit_irt."
            )
    for one, other in combinations(options.labels, 2):
        if len(table.drop_duplicates([one, other])) == table[one].nunique() == table[other].nunique():
            raise DataError(
                f"{one!r} and {other!r} always vary together, so their effects are one. Leave one out."
            )
    if table[options.person].is_unique:
        raise DataError("Nobody has two scores, so people cannot be told from error. Check person=.")
    sizes = groups_of(ratings, options).value_counts()
    if sizes.min() < FEWEST:
        who = f"Group {listing(sizes.index[sizes < FEWEST])} has" if options.group else "There are"
        raise DataError(f"{who} fewer than {FEWEST} people. Merge groups, or give more ratings.")


def has_halo(ratings: Ratings, options: FacetsOptions) -> tuple[bool, list[str]]:
    """Whether halo is wanted and can be estimated, and a sentence on it where it is not."""
    sheets = ratings.facets[[options.person, options.rater]].drop_duplicates()
    if len(sheets) == len(ratings.scores):
        return False, [
            "Each rater gives a person one score, so halo cannot be told from error, and stays in the score."
        ]
    if sheets[options.person].is_unique:
        return False, [
            "Nobody has two raters, so halo cannot be estimated and stays in the score. Scores are less precise than "
            "their intervals say."
        ]
    off = "With halo=False a rater's scores of one person count as independent, which overstates their precision."
    return options.halo, [off] * (not options.halo)


def disconnections(ratings: Ratings, options: FacetsOptions) -> list[str]:
    """Where the data alone cannot tell one effect from another, in sentences."""
    found = []
    for one, other in combinations(options.labels, 2):
        if (sets := _sets(ratings, one, other)) == 1:
            continue
        if one == options.person:
            found.append(
                f"The levels of {other!r} fall into {sets:,} sets that no person joins. Their effects are told apart "
                f"only by assuming that people were assigned to them at random"
                f"{', within groups' * bool(options.group)}."
            )
        else:
            found.append(
                f"{one!r} and {other!r} fall into {sets:,} separate sets, between which only the priors tell their "
                "effects apart."
            )
    if options.group and _sets(ratings, options.group, options.rater) > 1:
        found.append(
            "Some groups have no rater in common, so their gap assumes that raters were assigned to groups at random."
        )
    return found


def _sets(ratings: Ratings, one: str, other: str) -> int:
    """Into how many unconnected sets the levels of two columns fall."""
    from scipy.sparse.csgraph import connected_components

    left, right = (pd.factorize(ratings.facets[name])[0] for name in (one, other))
    size = left.max() + right.max() + 2
    graph = coo_array((np.ones(len(left)), (left, left.max() + 1 + right)), (size, size))
    return connected_components(graph, directed=False)[0]
