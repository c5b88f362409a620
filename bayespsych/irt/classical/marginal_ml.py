"""Marginal maximum likelihood for item response models, as the textbook has it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data import Responses, SurveyWeights
from bayespsych.data.grouping import UNGROUPED, ordered_labels
from bayespsych.data.weighting import within_groups
from bayespsych.errors import listing, require_known
from bayespsych.irt import ItemBank, Layout
from bayespsych.irt.choice import ItemChoice, choose_items
from bayespsych.irt.classical.quadrature import Problem
from bayespsych.irt.construction import parameter_set
from bayespsych.irt.encoding import encode
from bayespsych.irt.population import Population


@dataclass(frozen=True, repr=False, eq=False)
class MarginalML:
    """Marginal maximum likelihood estimates.

    Attributes
    ----------
    estimates : DataFrame
        ``estimate`` in rows named as in a fit's summary, such as ``a[item1]``. NaN where ML is not finite.
    bank : ItemBank
        The items where the search stopped, with the reference group as the population.
    loglik : float
    n_parameters, n_people : int
    converged : bool
    notes : tuple of str
        Which estimates are not finite, and why.
    """

    estimates: pd.DataFrame
    bank: ItemBank
    loglik: float
    n_parameters: int
    n_people: int
    converged: bool
    notes: tuple[str, ...]
    _errors: Callable[[], np.ndarray] = field(kw_only=True)

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return float(np.log(self.n_people)) * self.n_parameters - 2 * self.loglik

    @cached_property
    def se(self) -> pd.Series:
        """Standard errors from the observed information, or in large data from people's score vectors.

        Under a survey they are design-based, by linearisation over its replicates.
        """
        errors = pd.Series(self._errors(), self.estimates.index, name="se")
        return errors.mask(self.estimates["estimate"].isna())

    def summary(self) -> pd.DataFrame:
        """Each ``estimate`` and its ``se``."""
        return self.estimates.assign(se=self.se)

    def __repr__(self) -> str:
        head = f"Marginal ML: log-likelihood {self.loglik:.3f} with {self.n_parameters} parameters"
        table = self.estimates.to_string(float_format="{:.3f}".format, max_rows=130)
        return "\n".join([head, table, *self.notes])


def marginal_ml(
    data: Responses,
    model: str | Mapping[str, str] = "2pl",
    *,
    guessing: str = "item",
    options: int | Mapping[str, int] | None = None,
    reference: str | None = None,
) -> MarginalML:
    """Estimate items by marginal maximum likelihood, with a normal population in each group.

    There are no priors. A lower asymptote may come to rest at zero. Where the likelihood keeps rising with a
    slope, as it often does in the 3PL, that slope is stopped near 12, the other items are estimated as usual,
    and the item's estimates are NaN with a note. So are those of a constant item or an unchosen category.

    Parameters
    ----------
    data, model, guessing, options, reference
        As in `bayespsych.fit_irt`. Covariates and clusters are not used. A survey's weights are.

    Examples
    --------
    >>> import bayespsych as bp
    >>> round(bp.classical.marginal_ml(bp.datasets.load("lsat7"), "2pl").loglik, 2)
    -2658.81
    """
    choice = choose_items(data, model, guessing=guessing, options=options)
    labels = pd.Series(UNGROUPED, data.people) if data.group is None else data.group
    codes = encode(data.select(items=choice.layout.items), choice.layout)
    return maximise(
        codes, pd.Categorical(labels, ordered_labels(labels)), choice, reference, survey=within_groups(data)
    )


def maximise(
    codes: np.ndarray,
    group: pd.Categorical,
    choice: ItemChoice,
    reference: str | None,
    shapes: Population | None = None,
    survey: SurveyWeights | None = None,
) -> MarginalML:
    """`marginal_ml` for encoded responses, and with `shapes` for groups held at those."""
    layout = choice.layout
    groups = list(group.categories)
    reference = groups[0] if reference is None else str(reference)
    require_known(reference, groups, "reference group")
    counted = (codes >= 0).any(axis=1)
    # Unit slopes and a free variance are one shared slope and a unit variance, on another scale.
    survey = survey.select(counted) if survey else None
    problem = Problem(choice, codes[counted], group.codes[counted], groups.index(reference), shapes, survey)
    free, loglik, converged = problem.maximum()

    unit = int(np.argmax(choice.shares_slope)) if choice.unit_slope else None
    values = _on_scale(problem, free, unit)
    reported = _reported(layout, values)
    notes = _mark_infinite(problem, free, reported)
    if not converged:
        notes.append("The search for the maximum likelihood stopped before it converged.")
    labels = {"item": layout.items, "step": layout.step_coords["step"], "group": groups}
    dims = layout.parameter_dims | {"threshold": "step", "group_mean": "group", "group_sd": "group"}
    rows = [f"{name}[{label}]" for name in reported for label in labels[dims.get(name, "item")]]
    population = Population.of(*(values[name][groups.index(reference)] for name in ("mean", "sd")))
    return MarginalML(
        pd.DataFrame({"estimate": np.concatenate(list(reported.values()))}, rows),
        ItemBank.from_parameters(layout, parameter_set(layout, values), population),
        loglik,
        len(free),
        int(counted.sum()),
        converged,
        tuple(notes),
        _errors=partial(_standard_errors, problem, free, unit),
    )


def _on_scale(problem: Problem, free: np.ndarray, unit: int | None) -> dict[str, np.ndarray]:
    """The parameters, on the scale where the item at position `unit`, if any, has a slope of 1."""
    values = problem.parameters(free)
    slope = 1.0 if unit is None else abs(values["a"][unit])
    return values | {"a": values["a"] / slope, "mean": values["mean"] * slope, "sd": values["sd"] * slope}


def _standard_errors(problem: Problem, free: np.ndarray, unit: int | None) -> np.ndarray:
    """By the delta method."""

    def flat(at: np.ndarray) -> np.ndarray:
        return np.concatenate(list(_reported(problem.layout, _on_scale(problem, at, unit)).values()))

    steps = 1e-6 * np.eye(len(free))
    slopes = np.transpose([(flat(free + step) - flat(free - step)) / 2e-6 for step in steps])
    moves = slopes @ np.linalg.pinv(problem.information(free), hermitian=True)
    variances = (moves * slopes).sum(axis=1)
    if problem.survey:
        variances = (
            problem.survey.factors @ problem.survey.changes(problem.person_scores(free) @ moves.T) ** 2
        )
    return np.sqrt(np.where(variances > 0, variances, np.nan))


def _reported(layout: Layout, values: Mapping[str, np.ndarray]) -> dict[str, Any]:
    a, intercept = values["a"], values["intercept"]
    d = np.bincount(layout.step_item, intercept) / (layout.n_categories - 1)
    found = {"a": a, "b": -d / a, "d": d, "threshold": -intercept / a[layout.step_item]}
    found |= {name: values[name] for name in layout.extras}
    found |= {"group_mean": values["mean"], "group_sd": values["sd"]}
    return {name: np.array(x) for name, x in found.items()}


def _mark_infinite(problem: Problem, free: np.ndarray, reported: dict[str, np.ndarray]) -> list[str]:
    """Put NaN where the likelihood has no finite maximum, and say where."""
    layout, names = problem.layout, np.array(problem.layout.items)
    if np.log(layout.n_categories).sum() < np.log((len(free) + 0.5) / len(reported["group_mean"])):
        for values in reported.values():
            values[:] = np.nan
        return [
            "This model has more parameters than these items have response patterns, so ML has no answer."
        ]
    constant = np.array([np.count_nonzero(counts) < 2 for counts in problem.counts])
    endless = problem.at_limit(free) & ~constant
    gapped = np.array([not counts.all() for counts in problem.counts]) & ~constant
    lost = constant | endless
    for name in ("a", *layout.extras):
        reported[name][lost if len(reported[name]) == len(lost) else lost[layout.step_item]] = np.nan
    reported["b"][lost | gapped] = reported["d"][lost | gapped] = np.nan
    beside_empty = np.concatenate([(counts[:-1] == 0) | (counts[1:] == 0) for counts in problem.counts])
    reported["threshold"][lost[layout.step_item] | beside_empty] = np.nan
    reasons = [
        (constant, "ML is not finite for {}: everyone has the same score."),
        (
            endless,
            "ML is not finite for {}: the likelihood still rises at a slope or intercept beyond belief.",
        ),
        (gapped, "ML is not finite beside the categories of {} that nobody chose."),
    ]
    return [text.format(listing(names[which])) for which, text in reasons if which.any()]
