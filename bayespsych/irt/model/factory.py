"""The item response model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm

from bayespsych.data import Responses, require_responses
from bayespsych.data.grouping import group_positions
from bayespsych.data.responses import require_no_survey
from bayespsych.data.traits import Traits
from bayespsych.data.weighting import stands_for
from bayespsych.engine.graphs import graph_work
from bayespsych.engine.priors import PriorChoices, Priors
from bayespsych.engine.specification import Specification
from bayespsych.errors import ModelError, require_known
from bayespsych.irt.bank import ItemBank
from bayespsych.irt.choice import ItemChoice, ModelChoice, OptionCounts, choose_items, model_keys
from bayespsych.irt.encoding import encode
from bayespsych.irt.item_covariates import ItemCovariates
from bayespsych.irt.layout import Layout
from bayespsych.irt.model.drift import with_drift
from bayespsych.irt.model.growth import growth_likelihood
from bayespsych.irt.model.items import item_tensors
from bayespsych.irt.model.joint import joint_likelihood, person_thetas
from bayespsych.irt.model.marginal import marginal_likelihood, sampler_hints
from bayespsych.irt.model.population import population_tensors
from bayespsych.irt.model.shape import priors_without, shape_evidence
from bayespsych.irt.model.survey import follow_survey, likelihood_weights
from bayespsych.irt.model.traits import require_possible, traits_likelihood
from bayespsych.irt.options import POPULATIONS, Counts, IRTOptions, IRTSetup
from bayespsych.irt.shape import ENOUGH
from bayespsych.irt.versions import Versions

ON_A_RIDGE = {"ridge": True, "target_accept": 0.95}


def irt(
    data: Responses,
    model: ModelChoice = "2pl",
    *,
    traits: Mapping[str, Any] | None = None,
    structure: str = "correlated",
    guessing: str = "item",
    options: OptionCounts = None,
    priors: PriorChoices = None,
    marginal: bool = True,
    reference: str | None = None,
    population: str = "auto",
    groups: Sequence[str] | None = None,
    drift: bool = False,
    item_covariates: Any = None,
    item_residual: bool = True,
) -> pm.Model:
    """Build a hierarchical item response model.

    Parameters
    ----------
    data : Responses
        Its group, covariates and clusters, if any, shape the distribution of theta.
    model : str, Family, or mapping of item to either
        "rasch", "1pl", "2pl", "3pl", "pcm", "gpcm", "graded" or "nominal". Under a binary model's name,
        items with more categories are (generalised) partial credit items. Under a polytomous model's,
        binary items are logistic. Items named "rasch", "pcm" or "1pl" share one slope, which is 1 unless
        some are "1pl".
    traits : mapping of name to items, optional
        Several traits, each with its items as ``items=`` takes them, such as ``{"A": "A*", "E": "E*"}``.
    structure : {"correlated", "bifactor", "testlet"}
        Whether each item measures its own trait, and the traits correlate; or a general trait too, with a slope
        on each; or a general trait plus each person's effect on the item's testlet.
    guessing : {"item", "common"}
        Whether the 3PL has a c for each item or one for all.
    options : int or mapping of item to int, optional
        The number of options, which centres the prior of c; 0 fixes c at zero, as for a short answer.
        It is counted for items read with ``key=``. Where it is unknown, c is pooled across items.
    priors : mapping, optional
        Replacements by name, such as ``{"a": "LogNormal(0, 0.5)"}`` or ``{"d_sd": pm.HalfNormal.dist(2)}``.
    marginal : bool
        False keeps one ``theta`` for each person, which is far slower but can be extended by person.
    reference : str, optional
        The group that sets the scale; the first by default.
    population : {"auto", "normal", "learned"}
        The shape of theta's distribution. "auto" learns it if the evidence for a shape is at least
        threefold, and otherwise keeps the normal, which is the textbook model.
    groups : list of str, optional
        The order of the groups, which are otherwise sorted.
    drift : bool
        Whether items' difficulties and slopes may differ between groups, as in the model of ``fit.dif()``.
    item_covariates : DataFrame or path, optional
        A table with the column ``item``. Difficulty is regressed on its other columns, whose effects are
        ``item_beta``. Text has an indicator for each level but the first, in sorted or categorical order.
    item_residual : bool
        Whether each item's difficulty may depart from that regression. False is the plain LLTM.

    Returns
    -------
    pm.Model
        Unsampled, with ``a``, ``b``, ``c`` and ``d`` by item, ``threshold`` and ``intercept`` by step,
        and ``group_mean`` and ``group_sd`` by group.

    Examples
    --------
    >>> import bayespsych as bp
    >>> model = bp.models.irt(bp.datasets.load("lsat7"), "2pl")
    >>> model.named_vars_to_dims["b"]
    ('item',)
    """
    if item_residual is not True and (item_residual is not False or item_covariates is None):
        raise ModelError("item_residual is True or False, and False needs item_covariates=.")
    order = None if groups is None else tuple(map(str, groups))
    chosen = IRTOptions(
        model=model_keys(model),
        guessing=guessing,
        options=options,
        reference=reference,
        population=population,
        groups=order,
        marginal=marginal,
        drift=drift,
        item_covariates=None if item_covariates is None else ItemCovariates.read(item_covariates),
        item_residual=item_residual,
        traits=traits,
        structure=structure,
    )
    return calibration("irt", data, chosen, priors)


@graph_work()
def calibration(
    construct: str, data: Responses, options: IRTOptions, chosen: PriorChoices, held: ItemBank | None = None
) -> pm.Model:
    """The model of every item response construct. The items of the point bank `held` set the scale."""
    if not isinstance(options.drift, bool | np.bool_):
        raise ModelError(
            f"drift is True or False, not {options.drift!r}. Its size is the prior of 'drift_scale'."
        )
    require_known(options.population, POPULATIONS, "population")
    require_responses(data)
    if not options.marginal:
        require_no_survey(data, "marginal=False", "Leave it out.")
    if traits := Traits.of(data, options.traits, options.structure):
        data, options = traits.select(data), replace(options, traits=traits.items)
    choice, held = _chosen_items(data, options, held)
    if traits:
        require_possible(data, options, traits, choice)
    build = partial(_built, construct, data, choice, held)
    if options.population == "normal" or traits or options.same_people:
        return build(chosen, options, None)[0]
    designed = bool(data.survey) or data.cluster is not None
    return with_shape(build, chosen, options, "c" in choice.layout.extras, designed)


def with_shape(
    build: Any, chosen: PriorChoices, options: IRTOptions, guesses: bool = False, designed: bool = False
) -> pm.Model:
    """A model with a learned shape, if that is asked for or the data call for one. `build` is as `_built`.

    The trial that weighs the evidence is not the model itself if the sample is `designed`.
    """
    others = priors_without(chosen)
    wanted = others is not chosen or options.population == "learned"
    if wanted and not guesses:
        return build(chosen, options, 0.0)[0]

    # The trial is made apart from any model of the user's that this one is to join.
    trial, strata = build(others, replace(options, marginal=True), None, apart=True)
    found = shape_evidence(trial, strata, guessing=guesses)
    if wanted or found is None or found.log_factor > np.log(ENOUGH):
        model = build(chosen, options, found.estimate if found else 0.0)[0]
        if found and found.others and options.marginal:
            start = {**model.specification.start, **found.others}
            replace(model.specification, start=start, sampler=ON_A_RIDGE).store(model)
    elif options.marginal and not designed and pm.Model.get_context(error_if_none=False) is None:
        hints = {**trial.specification.sampler, "frame": found.frame}
        model = replace(trial.specification, sampler=hints).store(trial)
    else:
        model = build(chosen, options, None)[0]
    if found and not wanted:
        setup = replace(model.specification.setup, shape_evidence=found.log_factor)
        replace(model.specification, setup=setup).store(model)
    return model


def _chosen_items(
    data: Responses, options: IRTOptions, held: ItemBank | None
) -> tuple[ItemChoice, ItemBank | None]:
    """Each item's model, and those of the `held` items that the data have, which keep their own."""
    choice = choose_items(data, options.model, guessing=options.guessing, options=options.options)
    if not held:
        return choice, held
    held = held.select([item for item in choice.layout.items if item in held.items] or held.items)
    own = {item: kind for each in (choice, held) for item, *kind in _kinds(each.layout)}
    layout = Layout(choice.layout.items, *zip(*(own[item] for item in choice.layout.items), strict=True))
    follows = (np.array(choice.shares_slope) & ~np.isin(layout.items, held.items)).any()
    unit_slope = choice.unit_slope or bool(follows and np.ptp(held.arrays["a"]) < 1e-9)
    return replace(choice, layout=layout, unit_slope=unit_slope), held


def _built(
    construct: str,
    data: Responses,
    choice: ItemChoice,
    held: ItemBank | None,
    chosen: PriorChoices,
    options: IRTOptions,
    shape: np.ndarray | float | None,
    apart: bool = False,
) -> tuple[pm.Model, np.ndarray]:
    """The model, and the group of each of its strata. It is normal unless `shape` gives the starting values of one."""
    if apart and data.cluster is not None:
        # At a joint mode of the clusters' effects, heavy tails gain by shrinking them all, whatever the data.
        data, chosen = replace(data, cluster=None), priors_without(chosen, ("icc", "cluster_correlation"))
    layout, priors, start = choice.layout, Priors(chosen), dict[str, Any]()
    codes = encode(data.select(items=list(layout.items)) if layout.items != data.items else data, layout)
    given, versions, source = codes >= 0, None, np.arange(len(layout.items))
    traits = Traits(options.traits, options.structure) if options.traits else None
    correlated = traits if traits and not traits.general else None

    with pm.Model(**{"model": None} if apart else {}) as built:
        built.add_coords({"trait": traits.names} if traits else {})
        items = item_tensors(
            choice, codes, priors, start, held, options.item_covariates, options.item_residual, correlated
        )
        scale = {"free_scale": choice.unit_slope or bool(held), "free_origin": bool(held)}
        people = population_tensors(
            data,
            priors,
            start,
            reference=options.reference,
            groups=options.groups,
            traits=correlated,
            shape=shape,
            **scale,
        )
        groups = built.coords["group"]
        group = group_positions(data, groups)
        if options.drift or construct != "irt":
            versions = Versions.of(data, groups, people.reference, layout.items, held.items if held else None)
        if versions and options.drift:
            if not versions.labels:
                raise ModelError("DIF compares groups, and this fit has one. Read the data with group=.")
            items = with_drift(items, versions, choice.shares_slope, priors, start)
            codes = versions.spread_codes(codes, group + versions.banked)
            source = np.append(source, versions.drifting[1])
        built.add_coords({} if options.same_people else {"person": data.people.tolist()})
        weights = likelihood_weights(data, for_evidence=apart)
        if options.same_people:
            growth_likelihood(data, items, codes, source, people, priors, start, options.marginal)
        elif traits:
            traits_likelihood(traits, items, codes, people, priors, start, options.marginal, weights)
        elif options.marginal:
            equal = all(choice.shares_slope) and np.ptp(items.rough["a"]) == 0
            marginal_likelihood(items, codes, people, source=source, equal_slopes=equal, weights=weights)
        else:
            joint_likelihood(items, codes, person_thetas(people), source)

    sizes = np.bincount(group[given.any(axis=1)], minlength=len(groups)).tolist()
    counts = Counts(sum(sizes), tuple(sizes), tuple(given.sum(axis=0).tolist()))
    concerns = (correlated.concerns(data) if correlated else data.concerns()) + (
        [] if apart else follow_survey(built, data, people.composition)
    )
    if data.survey:
        counts = replace(
            counts, weights=tuple(np.bincount(group, stands_for(data) * given.any(axis=1)).tolist())
        )
    setup = IRTSetup(choice, people.reference, people.identification, people.covariates, versions, counts)
    # With a theta for each person the mode has huge slopes and tiny thetas, and is no place to start.
    hints = sampler_hints(items.layout, codes) if options.marginal else {"whiten": False}
    options = replace(options, reference=None if options.reference is None else people.reference)
    specification = Specification(construct, data, options, setup, priors.table(), start, hints, concerns)
    return specification.attach(built), people.widening.group if people.widening else np.arange(len(groups))


def _kinds(layout: Layout) -> Any:
    return zip(layout.items, layout.families, layout.points, strict=True)
