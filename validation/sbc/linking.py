"""Links between forms."""

from functools import cache, partial
from typing import Any

import numpy as np

import bayespsych as bp
from validation.sbc.cases import CENTRES, GROUPS, SLOPES, Case, Factories, from_prior, last_of_each


def _forms(bank: bp.ItemBank, new_bank: bp.ItemBank, theta: np.ndarray, rng: Any) -> dict[str, bp.Responses]:
    """Two forms of seven items, five of them anchors."""
    new = bp.simulate.irt(bank=new_bank.select(bank.items[:5] + bank.items[7:]), theta=theta, seed=rng)
    return {"old": bp.simulate.irt(len(theta), bank.select(bank.items[:7]), seed=rng), "new": new}


def _link(forms: dict[str, bp.Responses]) -> Any:
    return bp.models.linking(forms, reference="old", population="normal", priors=CENTRES | SLOPES | GROUPS)


@cache
def _link_template() -> Any:
    bank = bp.simulate.item_bank(9, seed=1)
    return _link(_forms(bank, bank, np.random.default_rng(1).normal(size=300), 1))


def linking(rng: np.random.Generator) -> Case:
    names = ["a", "intercept", "log_a_sd", "group_mean", "group_sd", "drift", "drift_scale"]
    names += ["slope_drift", "slope_drift_scale"]
    truth, bank = from_prior(_link_template(), [*names, "pivot"], rng)
    shift, ratio = (
        np.append(truth["drift"], np.zeros(4)),
        np.exp(np.append(truth["slope_drift"], np.zeros(4))),
    )
    pivot = truth["pivot"].to_numpy()
    b = pivot + (bank.b.to_numpy() + shift - pivot) / ratio
    drifted = bp.ItemBank(a=bank.a.to_numpy() * ratio, b=b, items=bank.items, D=1)
    theta = rng.normal(truth["group_mean"][-1], truth["group_sd"][-1], 300)
    return _link(_forms(bank, drifted, theta, rng)), truth, partial(last_of_each, names)


FACTORIES: Factories = {"linking": linking}
