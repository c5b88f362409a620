"""Links between two forms of seven items, five of them anchors."""

from functools import cache, partial
from typing import Any

import numpy as np

import bayespsych as bp
from validation.sbc.cases import CENTRES, GROUPS, SLOPES, Case, Factories, from_prior
from validation.sbc.traits import with_pairs

PEOPLE, ANCHORS = 100, 5
ITEMS = bp.simulate.item_bank(9, seed=1)
OLD, NEW = ITEMS.items[:7], ITEMS.items[:ANCHORS] + ITEMS.items[7:]
NAMES = ["a", "intercept", "log_a_sd", "group_mean", "group_sd", "correlation"]
NAMES += ["drift", "drift_scale", "slope_drift", "slope_drift_scale"]


def _link(kind: str, old: bp.ItemBank, new: bp.ItemBank, theta: np.ndarray, rng: Any) -> Any:
    """`theta` has a column for each form."""
    forms = {"new": bp.simulate.irt(bank=new.select(NEW), theta=theta[:, 1], seed=rng)}
    options: dict[str, Any] = {"population": "normal", "priors": CENTRES | SLOPES | GROUPS}
    if kind == "bank":
        return bp.models.linking(forms, bank=ITEMS.select(OLD), **options)
    forms = {"old": bp.simulate.irt(bank=old.select(OLD), theta=theta[:, 0], seed=rng), **forms}
    return bp.models.linking(forms, same_people=kind == "growth", **options)


@cache
def _template(kind: str) -> Any:
    return _link(kind, ITEMS, ITEMS, np.random.default_rng(1).normal(size=(PEOPLE, 2)), 1)


def linking(kind: str, rng: np.random.Generator) -> Case | None:
    truth, bank = from_prior(_template(kind), [*NAMES, "pivot"], rng)
    shift, steeper = (
        np.pad(truth[name], (0, len(bank.items) - ANCHORS)) for name in ("drift", "slope_drift")
    )
    pivot, ratio = truth["pivot"].to_numpy(), np.exp(steeper)
    b = pivot + (bank.b.to_numpy() + shift - pivot) / ratio
    drifted = bp.ItemBank(a=bank.a.to_numpy() * ratio, b=b, items=bank.items, D=1)
    theta = rng.multivariate_normal(np.zeros(2), truth.get("correlation", np.eye(2)), PEOPLE)
    theta[:, 1] = float(truth["group_mean"][-1]) + float(truth["group_sd"][-1]) * theta[:, 1]
    model = _link(kind, bank, drifted, theta, rng)
    return (model, truth, partial(with_pairs, NAMES)) if model.coords["item"] == bank.items else None


FACTORIES: Factories = {
    "linking": partial(linking, "samples"),
    "link onto a bank": partial(linking, "bank"),
    "growth": partial(linking, "growth"),
}
