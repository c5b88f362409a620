"""The many-facet model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy.linalg import block_diag, helmert

from bayespsych.data import Responses
from bayespsych.data.grouping import group_positions
from bayespsych.data.ratings import Ratings, RatingsSource
from bayespsych.data.table import several
from bayespsych.engine.graphs import graph_work
from bayespsych.engine.observed import observed
from bayespsych.engine.parameters import Law, parameter
from bayespsych.engine.priors import PriorChoices, Priors
from bayespsych.engine.specification import Specification
from bayespsych.errors import ModelError, require_known
from bayespsych.irt.layout import Layout
from bayespsych.irt.model.factory import with_shape
from bayespsych.irt.model.population import population_tensors
from bayespsych.irt.model.regression import effects
from bayespsych.irt.options import POPULATIONS, IRTOptions
from bayespsych.raters import design
from bayespsych.raters.model.likelihood import ManyFacets
from bayespsych.raters.options import MODELS, FacetsOptions, FacetsSetup
from bayespsych.raters.sheets import Scoresheets


def facets(
    source: RatingsSource,
    person: str = "person",
    item: str | None = design.CRITERION,
    facets: str | Sequence[str] = ("rater",),
    score: str | Sequence[str] = "score",
    model: str = "rating-scale",
    halo: bool = True,
    *,
    rater: str | None = None,
    group: str | None = None,
    reference: str | None = None,
    population: str = "auto",
    priors: PriorChoices = None,
    **reading: Any,
) -> pm.Model:
    """Build a many-facet Rasch model. The arguments are those of `bayespsych.fit_facets`.

    Returns
    -------
    pm.Model
        Unsampled, with ``b`` by criterion, ``tau`` and ``threshold`` by step, ``severity`` by level,
        ``severity_sd`` by facet, any ``halo_sd``, and ``group_mean`` and ``group_sd`` by group.

    Examples
    --------
    >>> model = bp.models.facets(bp.simulate.ratings(50, 4, seed=1), population="normal")
    >>> model.named_vars_to_dims["responses"]
    ('person', 'item')
    """
    require_known(model, MODELS, "model")
    require_known(population, POPULATIONS, "population")
    if not isinstance(halo, bool | np.bool_):
        raise ModelError(f"halo is True or False, not {halo!r}. Its size is the prior of 'halo_sd'.")
    if not (named := tuple(map(str, several(facets)))):
        raise ModelError("facets= needs the column of raters. Without one, use fit_irt.")
    if len(several(group)) > 1:
        raise ModelError("The many-facet model takes one column as its group. Cross them in the file.")
    rater = rater or next((name for name in named if name.casefold() == "rater"), named[0])
    require_known(rater, named, "facet for rater=")
    options = FacetsOptions(
        person=person,
        item=item or None,
        facets=named,
        score="score",
        model=model,
        halo=bool(halo),
        rater=rater,
        group=next(iter(several(group)), None),
        reference=None if reference is None else str(reference),
        population=population,
    )
    ratings = design.read_design(source, options, score, **reading)
    options = replace(options, item=item if item in ratings.facets else None, score=str(ratings.scores.name))
    design.require_fittable(ratings, options)
    build = partial(_built, ratings, options)
    with graph_work():
        if population == "normal":
            return build(priors, None, None)[0]
        return with_shape(build, priors, IRTOptions(population=population))


def _built(
    ratings: Ratings, options: FacetsOptions, chosen: PriorChoices, _: Any, shape: Any, apart: bool = False
) -> tuple[pm.Model, np.ndarray]:
    """The model and its groups' positions. It is normal unless `shape` gives the starting values of one."""
    (layout, doubts), (halo, notes) = design.rubric(ratings, options), design.has_halo(ratings, options)
    levels, members = design.ranked_levels(ratings, options), design.groups_of(ratings, options)
    sheets = Scoresheets.of(ratings, options, layout, levels.index)
    sizes = {facet: len(levels.loc[facet]) for facet in options.ordered}
    guess, priors, start = _guess(sheets, halo), Priors(chosen), dict[str, Any]()
    # A population needs only to know who is in which group.
    people = Responses.from_array(np.zeros((len(members), 1)), people=members.index)
    people = replace(people, group=members) if options.group else people

    with pm.Model(**{"model": None} if apart else {}) as built:
        built.add_coords({"level": levels.tolist(), "facet": list(sizes)})
        values = {
            "threshold": _thresholds(layout, options.model == MODELS[0], guess, priors, start),
            "severity": _severities(list(sizes.values()), guess, priors, start),
        }
        if halo:
            meaning = "SD of the effect that one rater's scores of one person share"
            values["halo_sd"] = priors.variable("halo_sd", "HalfNormal(1)", meaning, support="positive")
        found = population_tensors(
            people, priors, start, reference=options.reference, free_scale=True, shape=shape
        )
        groups = built.coords["group"]
        group, each = group_positions(people, groups), np.ones(len(groups))
        values |= {"mean": found.coefficients, "sd": found.sd}
        rough: dict[str, Any] = {"mean": 0 * each, "sd": 1.1 * guess.sd * each, "severity": guess.severity}
        rough["threshold"] = guess.b[layout.step_item] + guess.gap * (
            layout.step_number - layout.n_categories[layout.step_item] / 2
        )
        start |= {} if "group_sd" in priors else {"group_sd_free": guess.sd * each}
        if halo:
            rough["halo_sd"] = 0.25 * guess.sd
            start |= {} if "halo_sd" in priors else {"halo_sd": rough["halo_sd"]}
        values |= dict.fromkeys(found.rough, found.shape)
        likelihood = ManyFacets(sheets, group, {**rough, **found.rough})
        built.add_coords({"person": members.index.tolist(), "item": likelihood.columns})
        observed("responses", likelihood, values, ("person", "item"))

    counts = dict(zip(groups, np.bincount(group).tolist(), strict=True))
    concerns = [*doubts, *design.disconnections(ratings, options)]
    setup = FacetsSetup(layout, sizes, counts, found.reference, (*notes, *concerns))
    specification = Specification("facets", ratings, options, setup, priors.table(), start, {}, concerns)
    return specification.attach(built), np.arange(len(groups))


class _Guess(NamedTuple):
    """Rough values, and the precision of a severity that one level would have if it gave every rating."""

    b: np.ndarray
    severity: np.ndarray
    gap: float
    sd: float
    precision: float


def _guess(sheets: Scoresheets, halo: bool) -> _Guess:
    """A mean score rises with theta as fast as a single score varies, which turns scores into logits."""
    left = pd.Series(sheets.code - (sheets.layout.n_categories[sheets.criterion] - 1) / 2)
    b = -left.groupby(sheets.criterion).mean().to_numpy()
    left += b[sheets.criterion]
    severity = np.zeros(sheets.level.max() + 1)
    for level in sheets.level.T:
        by_level = left.groupby(level)
        shrunk = by_level.sum() / (by_level.size() + 10)
        severity[shrunk.index] = -shrunk
        left += severity[level]
    within = left.groupby(sheets.sheet if halo else sheets.person)
    error = max(((left - within.transform("mean")) ** 2).sum() / (len(left) - within.ngroups), 0.15)
    sd = np.sqrt(max(left.var() - error, 0.1 * error)) / error
    precision = len(sheets.owner) / (2 * len(sheets.owner) / (len(left) * error) + halo * sd**2 / 8)
    return _Guess(b / error, severity / error, 1 / error, sd, precision)


def _thresholds(layout: Layout, shared: bool, guess: _Guess, priors: Priors, start: dict) -> TensorVariable:
    """Each criterion's difficulty plus its steps, which sum to zero and may be `shared` by all."""
    model, steps = pm.modelcontext(None), layout.step_coords["step"]
    model.add_coords({"criterion": layout.items, "step": steps})
    free = priors.variable(
        "b", "StudentT(4, 0, sigma=3)", "a criterion's difficulty", dims="criterion", variable="b_free"
    )
    start |= {} if "b" in priors else {"b_free": guess.b}
    thresholds = parameter("b", free, "criterion", [Law(np.ones(len(guess.b), bool), free)])[layout.step_item]
    counts = (layout.n_categories - 1)[: 1 if shared else None]
    if counts.max() > 1:
        dim, names = ("category", [f"{x:g}" for x in layout.points[0][1:]]) if shared else ("step", steps)
        later = [name for name, number in zip(names, layout.step_number, strict=False) if number > 1]
        model.add_coords({dim: names, "later_step": later})
        gaps = priors.variable(
            "step_gap", "StudentT(4, 1, sigma=2)", "rise from one step to the next", dims="later_step"
        )
        start |= {} if "step_gap" in priors else {"step_gap": np.full(len(later), guess.gap)}
        risen = [np.tri(count, count - 1, -1) for count in counts]
        tau = parameter("tau", block_diag(*(x - x.mean(axis=0) for x in risen)) @ gaps, dim)
        thresholds += tau[layout.step_number - 1] if shared else tau
    pm.Deterministic("threshold", thresholds, dims="step")
    return thresholds


def _severities(sizes: list[int], guess: _Guess, priors: Priors, start: dict) -> TensorVariable:
    """The levels of each facet, pooled about their mean, which is zero."""
    facet = np.repeat(np.arange(len(sizes)), np.subtract(sizes, 1))
    pm.modelcontext(None).add_coord("contrast", range(len(facet)))
    sd = priors.variable(
        "severity_sd", "Gamma(2, 2)", "SD of a facet's levels", support="positive", dims="facet"
    )
    priors.fixed("severity", "Normal(0, severity_sd), less their mean", "how much lower a level scores")
    contrasts = effects(
        "severity_raw",
        "contrast",
        sd[facet] ** 2,
        pt.as_tensor(guess.precision / np.array(sizes)[facet]),
        start,
    )
    if "severity_sd" not in priors:
        start["severity_sd"] = np.array(
            [x.std() + 0.1 for x in np.split(guess.severity, np.cumsum(sizes)[:-1])]
        )
    return parameter("severity", contrasts @ block_diag(*map(helmert, sizes)), "level")
