"""Concurrent calibration of several groups, with anchors that may drift."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable

from bayespsych.data.grouping import group_positions
from bayespsych.engine.graphs import graph_work
from bayespsych.engine.priors import PriorChoices, Priors, constant
from bayespsych.errors import DataError, ModelError
from bayespsych.irt import ItemBank, Layout, curves
from bayespsych.irt.choice import ModelChoice, OptionCounts, design_for
from bayespsych.irt.encoding import encode
from bayespsych.irt.likelihood import normal_weights
from bayespsych.irt.model.items import effective, item_parameters, record_items
from bayespsych.irt.model.marginal import marginal_likelihood, sampler_hints
from bayespsych.irt.model.population import population
from bayespsych.irt.versions import TYPICAL_DRIFT, Versions
from bayespsych.linking import fixed
from bayespsych.linking.joining import Anchors, Forms, group_names, join, models_by_column
from bayespsych.specification import Specification


@graph_work()
def linking(
    data: Forms,
    model: ModelChoice = "2pl",
    *,
    reference: str | None = None,
    anchors: Anchors = None,
    drift: bool = True,
    bank: ItemBank | None = None,
    guessing: str = "item",
    options: OptionCounts = None,
    priors: PriorChoices = None,
) -> pm.Model:
    """Build one model of every group's responses. The arguments are those of `bayespsych.fit_link`.

    Returns
    -------
    pm.Model
        Unsampled, with the variables of `bayespsych.models.irt`, and ``drift`` by version with its
        ``drift_scale``.

    Examples
    --------
    >>> import bayespsych as bp
    >>> model = bp.models.linking(bp.simulate.linked_forms(200, seed=1).forms, "2pl")
    >>> model.coords["version"][0]
    'anchor01 in 2013'
    """
    if not isinstance(drift, bool | np.bool_):
        raise ModelError(f"drift is True or False, not {drift!r}. Its size is the prior of 'drift_scale'.")
    if bank is None:
        groups = group_names(data)
        if len(groups) < 2:
            raise DataError(f"A link needs two groups, or a bank=, and there is only {groups[0]!r}.")
        joined = join(data, anchors, reference)
    else:
        joined, groups = fixed.join_to_bank(data, bank, anchors, reference)
    model, options = (models_by_column(choice, joined, groups) for choice in (model, options))
    design, held = design_for(joined, model, guessing=guessing, options=options), None
    if bank is not None:
        design, held, slopes = fixed.holding(design, bank)
    layout, chosen = design.layout, Priors(priors)
    codes = encode(joined.select(items=list(layout.items)), layout)
    reference = groups[0] if reference is None else str(reference)
    versions = Versions.of(joined, groups, reference, layout.items, None if bank is None else bank.items)

    with pm.Model() as built:
        items = item_parameters(design, codes, chosen, held)
        tensors, rough, start = items.tensors, items.rough, items.start
        if bank is not None:
            tensors, rough = (
                tensors | {"a": tensors["a"] * constant(slopes)},
                rough | {"a": rough["a"] * slopes},
            )
        record_items(layout, tensors)
        people = population(
            joined,
            chosen,
            reference=reference,
            free_scale=design.unit_slope or versions.banked,
            free_origin=versions.banked,
            groups=groups,
        )
        if drift:
            shift = _drift(versions, layout, rough, chosen)
            start = start | {"drift_scale": TYPICAL_DRIFT, "drift_raw": np.zeros(len(versions.labels))}
            codes = versions.spread_codes(codes, group_positions(joined, groups) + versions.banked)
            layout, tensors, rough = _with_versions(versions, layout, tensors, rough, shift)
        equal = all(design.shares_slope) and np.ptp(rough["a"]) == 0
        grid = marginal_likelihood(layout, codes, tensors, people, rough, equal_slopes=equal)

    choices = design.to_json() | people.options | {"drift": bool(drift), "versions": versions.to_json()}
    if bank is not None:
        choices["bank"] = fixed.record(bank, design.layout)
    start, hints = start | people.start, sampler_hints(layout, codes)
    return Specification("link", joined, choices, chosen.table(), start, hints, grid).attach(built)


class _DriftUnits(Transform):
    """Samples drift, given in standard errors, in units of its posterior SD near zero and as it is far off.

    The first removes the funnel at a small scale of drift. The second keeps an outlier from being tied to
    that scale, so no anchor has to be picked out beforehand.
    """

    name = "units"
    ndim_supp = 0
    BEND = 2.0  # About how many units from zero the change happens

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return self.BEND * pt.arcsinh(pt.sinh(value / self.BEND) / _posterior_sd(inputs[-1]))

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return self.BEND * pt.arcsinh(pt.sinh(value / self.BEND) * _posterior_sd(inputs[-1]))

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        sd = _posterior_sd(inputs[-1])
        return pt.log(sd) - pt.log1p((sd**2 - 1) * pt.tanh(value / self.BEND) ** 2) / 2


def _posterior_sd(prior_sd: TensorVariable) -> TensorVariable:
    return prior_sd / pt.sqrt(1 + prior_sd**2)


def _drift(
    versions: Versions, layout: Layout, rough: Mapping[str, np.ndarray], priors: Priors
) -> TensorVariable:
    pm.modelcontext(None).add_coord("version", versions.labels)
    meaning = "typical difference in an anchor's difficulty between two groups, in units of theta"
    scale = priors.variable("drift_scale", "LogNormal(-2.81, 0.7)", meaning, support="positive")
    priors.fixed("drift", "StudentT(4, 0, drift_scale)", "how much harder an anchor is in a group")
    theta = np.linspace(-4, 4, 17)
    typical = curves.information(layout, rough, theta) @ normal_weights(theta, 0.0, 1.0)
    information = versions.precision(typical)
    own, everyone = information[versions.drifting], information.sum(axis=0)[versions.drifting[1]]
    error = np.sqrt(1 / own + 1 / (everyone - own))
    sigma = scale * constant(versions.spread[versions.drifting] / error)
    raw = pm.StudentT("drift_raw", nu=4, sigma=sigma, dims="version", default_transform=_DriftUnits())
    return pm.Deterministic("drift", raw * constant(error), dims="version")


def _with_versions(
    versions: Versions,
    layout: Layout,
    tensors: Mapping[str, TensorVariable],
    rough: Mapping[str, np.ndarray],
    drift: TensorVariable,
) -> tuple[Layout, dict[str, TensorVariable], dict[str, np.ndarray]]:
    """The items followed by their drifting versions, which share all but their place on the scale."""
    expanded, items, steps = versions.expand(layout)
    per = {"a": "item", "intercept": "step"} | {name: extra.per for name, extra in layout.extras.items()}
    source = {name: items if dim == "item" else steps for name, dim in per.items()}
    tensors = {**tensors, **{name: effective(layout, tensors, name) for name in layout.extras}}
    copies = {name: tensors[name][constant(index, int)] for name, index in source.items()}
    owner = constant(expanded.step_item, int)
    slopes = ["a", *(name for name, extra in layout.extras.items() if extra.slope)]
    multiplier = sum(copies[name][owner] if per[name] == "item" else copies[name] for name in slopes)
    shift = pt.concatenate([pt.zeros_like(tensors["a"]), drift])
    copies["intercept"] -= multiplier * shift[owner]
    return expanded, copies, {**rough, **{name: rough[name][index] for name, index in source.items()}}
