"""A linear model whose loadings and intercepts may differ between groups, under a sparse prior."""

from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.ctt.answers import Answers
from bayespsych.ctt.factor import FactorPattern
from bayespsych.ctt.likelihood import ERROR_FLOOR, factor_likelihood
from bayespsych.ctt.model.items import ScaleModel
from bayespsych.engine.backend.op import kernel_op
from bayespsych.engine.graphs import graph_work
from bayespsych.engine.priors import Priors
from bayespsych.engine.shifts import ShiftUnits
from bayespsych.engine.specification import Specification

# The typical difference between two groups, in an item's SDs: its prior's median, and the SD of its log.
TYPICAL_SHIFT, SHIFT_SPREAD = 0.06, 0.7


@graph_work()
def invariance(answers: Answers, groups: Sequence[Answers], pattern: FactorPattern, model: str) -> pm.Model:
    """The first of the `groups` is the reference. The `pattern` has one trait, or a general one.

    Its Deterministics are by group, in the units of `answers`: the items' ``intercept``, ``loading`` by factor and
    ``error`` variance, and the factors' ``level`` and ``spread``.
    """
    priors, k, others = Priors(None), len(answers.items), len(groups) - 1
    m = len(pattern.members) + pattern.general
    coords = {"item": answers.items, "trait": range(len(pattern.members)), "group": range(len(groups))}
    with pm.Model(coords=coords | {"factor": range(m)}) as built:
        items = ScaleModel(priors, model, answers, pattern)
        start, counts = items.start, np.array([group.seen.sum(axis=0) for group in groups])
        error = np.sqrt(items.mode.error.clip(0.05) * (1 / counts[0] + 1 / counts[1:]))

        def shifts(name: str) -> TensorVariable:
            scale = pm.LogNormal(f"{name}_scale", np.log(TYPICAL_SHIFT), SHIFT_SPREAD)
            raw = pm.StudentT(f"{name}_raw", nu=4, sigma=scale / error, default_transform=ShiftUnits())
            start.update({scale.name: TYPICAL_SHIFT, raw.name: np.zeros_like(error)})
            return after_reference(raw * error, k)

        def after_reference(values: TensorVariable, size: int) -> TensorVariable:
            return pt.concatenate([np.zeros((1, size)), values])

        def free(name: str, sd: float, size: int) -> TensorVariable:
            return after_reference(pm.Normal(f"{name}_raw", 0, sd, shape=(others, size)), size)

        own = {"loading": items.loading + shifts("loading_shift")}
        own |= (
            {"loading_specific": pt.broadcast_to(items.specific, (len(groups), k))} if pattern.general else {}
        )
        by_item, by_factor = ("group", "item"), ("group", "factor")
        intercept = pm.Deterministic("intercept", items.mean + shifts("intercept_shift"), dims=by_item)
        loading = pm.Deterministic("loading", pattern.by_trait(pt, own), dims=(*by_factor, "item"))
        variance = (items.error - ERROR_FLOOR) * pt.exp(free("error", 1, k)) + ERROR_FLOOR
        variance = pm.Deterministic("error", variance, dims=by_item)
        level = pm.Deterministic("level", free("level", 2, m), dims=by_factor)
        spread = pm.Deterministic("spread", pt.exp(free("spread", 0.5, m)), dims=by_factor)
        for g, group in enumerate(groups):
            parts = [intercept[g] + level[g] @ loading[g], spread[g][:, None] * loading[g], variance[g]]
            pm.Potential(f"responses_{g}", kernel_op(factor_likelihood, parts, group.sufficient))
    return Specification("invariance", None, None, None, priors.table(), start).attach(built)
