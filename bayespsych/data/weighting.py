"""The weights that analyses of responses give people, with or without a survey."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data.grouping import answered
from bayespsych.data.responses import Responses
from bayespsych.data.weights import SurveyWeights

# A few very large weights should not cost a subsample most of its people.
CAPPED_SHARE = 0.01
UNLIKE = 1.5
SUBSAMPLE = "drawn in proportion to their weights so that they need none, and taken as independent."


def population_weights(data: Responses) -> np.ndarray:
    """Their mean is 1 among those who answered, in each separately sampled country or year."""
    return data.survey.scaled(answered(data)).weight.to_numpy() if data.survey else np.ones(len(data.people))


def stands_for(data: Responses) -> np.ndarray:
    """The weights as they were read, under which each country counts by its population and not its sample."""
    return data.survey.weight.to_numpy() if data.survey else np.ones(len(data.people))


def within_groups(data: Responses) -> SurveyWeights | None:
    """The design for a model with a population for each group.

    Groups whose mean weights are `UNLIKE` are each scaled to 1 too, as separate samples are. Otherwise the priors
    would swamp a small country that is fitted beside a large one.
    """
    if not data.survey:
        return None
    survey = data.survey.scaled(counted := answered(data))
    if data.group is None:
        return survey
    group = pd.factorize(data.group, use_na_sentinel=False)[0]
    means = survey.weight[given := counted & (survey.weight.to_numpy() > 0)].groupby(group[given]).mean()
    return survey.scaled(counted, group) if means.max() > UNLIKE * means.min() else survey


def of_survey(table: pd.DataFrame, data: Responses) -> pd.DataFrame:
    """A table of these people's scores, marked so that no population figure is taken from it without their design."""
    table.attrs |= {"survey": True} if data.survey else {}
    return table


def for_file(table: pd.DataFrame | None, data: Any) -> pd.DataFrame | None:
    """A file has no mark, so there a survey's scores have their people's group, covariates and design beside them."""
    if table is None or not getattr(data, "survey", None):
        return table
    beside = pd.concat([data.group, data.covariates, data.survey.columns()], axis=1)
    return table.join(beside.loc[:, ~beside.columns.duplicated() & ~beside.columns.isin(table.columns)])


def self_weighting(data: Responses) -> Responses:
    """A subsample that needs no weights, since each person's chance of being in it follows theirs.

    It is systematic, and so the same each time. Data that have no survey are returned whole.
    """
    if not (survey := within_groups(data)):
        return data
    weight = survey.weight.to_numpy() * answered(data)
    chance = (weight / np.quantile(weight[weight > 0], 1 - CAPPED_SHARE)).clip(max=1)
    return replace(data, survey=None).select(people=np.diff(np.floor(np.r_[0, chance.cumsum()] + 0.5)) > 0)
