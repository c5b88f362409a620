"""The item response model."""

import pymc as pm

from bayespsych.data import Responses
from bayespsych.engine.graphs import graph_work
from bayespsych.engine.priors import PriorChoices, Priors
from bayespsych.irt.choice import ModelChoice, OptionCounts, design_for
from bayespsych.irt.encoding import encode
from bayespsych.irt.model.items import item_parameters, record_items
from bayespsych.irt.model.joint import joint_likelihood, person_thetas
from bayespsych.irt.model.marginal import marginal_likelihood, sampler_hints
from bayespsych.irt.model.population import population
from bayespsych.specification import Specification


@graph_work()
def irt(
    data: Responses,
    model: ModelChoice = "2pl",
    *,
    guessing: str = "item",
    options: OptionCounts = None,
    priors: PriorChoices = None,
    marginal: bool = True,
    reference: str | None = None,
) -> pm.Model:
    """Build a hierarchical item response model.

    Parameters
    ----------
    data : Responses
        Its group, covariates and clusters, if any, shape the distribution of theta.
    model : str or mapping of item to str
        "rasch", "1pl", "2pl", "3pl", "pcm", "gpcm", "graded" or "nominal". Under a binary model's name,
        items with more categories are (generalised) partial credit items. Under a polytomous model's,
        binary items are logistic. Items named "rasch", "pcm" or "1pl" share one slope, which is 1 unless
        some are "1pl".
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
    design = design_for(data, model, guessing=guessing, options=options)
    layout, chosen = design.layout, Priors(priors)
    codes = encode(data.select(items=list(layout.items)) if layout.items != data.items else data, layout)
    with pm.Model() as built:
        items = item_parameters(design, codes, chosen)
        record_items(layout, items.tensors)
        people = population(data, chosen, reference=reference, free_scale=design.unit_slope)
        grid = None
        if marginal:
            equal = all(design.shares_slope)
            grid = marginal_likelihood(layout, codes, items.tensors, people, items.rough, equal_slopes=equal)
        else:
            built.add_coord("person", data.people.tolist())
            joint_likelihood(layout, codes, items.tensors, person_thetas(people))
    choices = design.to_json() | people.options | {"marginal": marginal}
    # With a theta for each person the mode has huge slopes and tiny thetas, and is no place to start.
    hints = {"whiten": marginal} | (sampler_hints(layout, codes) if marginal else {})
    return Specification(
        "irt", data, choices, chosen.table(), items.start | people.start, hints, grid
    ).attach(built)
