"""How an item response model follows a survey's design."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
import pymc as pm

from bayespsych.bootstrap import indicators
from bayespsych.data import Responses, SurveyWeights
from bayespsych.data.covariates import rough_scores
from bayespsych.data.grouping import answered, group_positions
from bayespsych.data.weighting import within_groups
from bayespsych.engine.design import Weighing
from bayespsych.errors import DataError, listing
from bayespsych.scale.reweighting import FEW_UNITS, NO_VARIANCE

POPULATION = ("group_mean", "group_sd", "skewness", "beta", "group_beta", "correlation", "testlet_sd")
# Their means are where the reference group lies, and how it spreads, against the items.
ITEMS = ("a", "d")
# So many bands of scores, and so many items, show the items' design effect.
BANDS, MOST_ITEMS = 5, 50


def likelihood_weights(data: Responses, *, for_evidence: bool = False) -> np.ndarray | None:
    """People's weights, if they have any. Evidence takes them for counts, so it gets them over a design effect."""
    if not (survey := within_groups(data)):
        return None
    weights = survey.weight.to_numpy()
    if not for_evidence:
        return weights
    # That of the scores' skewness, which is most of what a shape explains.
    counted = answered(data)
    z = pd.Series(rough_scores(data)[counted])
    z -= z.groupby(np.zeros(len(z)) if data.group is None else data.group[counted].to_numpy()).transform(
        "mean"
    )
    z /= max(z.std(), 1e-12)
    return weights / max(survey.select(counted).effect((z**3 - 3 * z).to_numpy()), 1)


def follow_survey(
    model: pm.Model, data: Responses, composition: tuple[np.ndarray, np.ndarray] | None = None
) -> list[str]:
    """Make a finished model follow its data's survey, if they have one, and return any concerns.

    `composition` has people's centred covariates, and the root of the variance of ``covariate_error``.
    """
    if not (survey := within_groups(data)):
        return []
    groups, counted = model.coords["group"], answered(data) & (survey.weight.to_numpy() > 0)
    group, errors = group_positions(data, groups), {}
    concerns = _few_units(survey, groups, np.where(counted, group, -1))
    if composition:
        x, root = composition
        totals = np.bincount(group, survey.weight * counted)
        each = x * (counted / totals[group])[:, None]
        errors["covariate_error"] = partial(_covariate_error, each, group, np.linalg.pinv(root, rtol=1e-6))
    # A scale of drift is learned before the correction, and would take the design's extra noise for drift.
    discount = _item_effect(data, survey, group) if "version" in model.coords else 1.0
    Weighing(survey, POPULATION, ITEMS, errors, discount).attach(model)
    return concerns


def _item_effect(data: Responses, survey: SurveyWeights, group: np.ndarray) -> float:
    """The design effect of a group's scores on an item, given its people's scores on the test. It is at least 1."""
    weight, groups = survey.weight.to_numpy(), indicators(group, group.max() + 1)
    band = pd.Series(rough_scores(data)).groupby(group).rank(pct=True).to_numpy() * BANDS
    cell, by_design, by_model = group * (BANDS + 1) + band.astype(int), 0.0, 1e-12
    for item in data.items[:: len(data.items) // MOST_ITEMS + 1]:
        scores = data.answer_scores[item][data.answers[item].codes]
        seen, scores = weight * ~np.isnan(scores), np.nan_to_num(scores)
        usual = np.bincount(cell, seen * scores) / np.bincount(cell, seen).clip(1e-12)
        left = (scores - usual[cell]) * (seen > 0)
        by_design += (survey.factors @ survey.changes(groups * left[:, None]) ** 2).sum()
        by_model += weight @ left**2
    return max(float(by_design / by_model), 1.0)


def _covariate_error(
    each: np.ndarray, group: np.ndarray, inverse: np.ndarray, change: np.ndarray
) -> np.ndarray:
    """Where a replicate raises the covariates' weighted means, their centre lies that far below those."""
    return -inverse @ np.column_stack([np.bincount(group, change * column) for column in each.T]).ravel()


def _few_units(survey: SurveyWeights, groups: Sequence[str], group: np.ndarray) -> list[str]:
    freedom = np.array([survey.select(group == k).freedom for k in range(len(groups))])
    if not freedom.all():
        raise DataError(
            f"There is no standard error for group {listing(np.array(groups)[freedom == 0])}, {NO_VARIANCE} or has "
            "no weight. Merge it with another, or leave it out."
        )
    few = np.array(groups)[freedom < FEW_UNITS]
    return [f"Group {listing(few)} lies in so few sampling units that its intervals are rough."] * bool(
        len(few)
    )
