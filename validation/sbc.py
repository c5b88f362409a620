"""Simulation-based calibration: a truth drawn from the prior must have a uniform rank among its posterior draws.

Each replication draws parameters from a factory's prior, simulates data from them, and samples. Data that
the factory refuses, or in which a category goes unused, are drawn again: selecting on the data alone
leaves every posterior, and so the ranks, as they were.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import bayespsych as bp
from bayespsych.draws import thin
from bayespsych.engine.prior_draws import prior_draws

REPLICATIONS = 300
RANKS = 100
WRONG = "2PL, likelihood counted twice"
# Narrower than the defaults, which would often draw a test that nearly everyone passes or fails.
CENTRES = {"d_mean": "Normal(0, 1)"}
SLOPES = {"log_a_mean": "Normal(0.2, 0.3)"}
GROUPS = {"group_mean": "Normal(0, 0.5)", "group_sd": "LogNormal(0, 0.2)"}
SD_PRIOR = {"sd": "HalfStudentT(nu=4, sigma=1)"}

type Case = tuple[Any, xr.Dataset, Callable[[xr.Dataset], dict[str, Any]]]


@cache
def _true_score_template() -> Any:
    return bp.models.true_score(bp.simulate.questionnaire(200, [0.6] * 6, seed=1))


def true_score(rng: np.random.Generator) -> Case:
    """The priors of means and SDs follow the data's units, so only unit-free quantities are ranked."""
    drawn = prior_draws(_true_score_template(), ["loading_z", "loading_spread"], 2, rng).isel(chain=0, draw=0)
    fisher, spread = drawn["loading_z"].to_numpy(), float(drawn["loading_spread"])
    loading, error = np.tanh(fisher), 1 / np.cosh(fisher)
    scores = rng.normal(size=(200, 1)) * loading + rng.normal(size=(200, 6)) * error
    truth = xr.Dataset({"loading": ("item", loading), "error_sd": ("item", error), "loading_spread": spread})

    def quantities(draws: xr.Dataset) -> dict[str, Any]:
        common = draws["loading"].sum("item") ** 2
        return {
            "omega": common / (common + (draws["error_sd"] ** 2).sum("item")),
            "signal of one item": abs(draws["loading"] / draws["error_sd"]).isel(item=0),
            "loading_spread": draws["loading_spread"],
        }

    return bp.models.true_score(bp.Responses.from_array(scores)), truth, quantities


def gstudy(rng: np.random.Generator, missing: float) -> Case:
    design = bp.Design("person x task x rater")
    sd = np.abs(rng.standard_t(4, len(design.effects)))
    variances, sizes = dict(zip(design.effects, sd**2, strict=True)), {"person": 15, "task": 3, "rater": 3}
    scores = bp.simulate.gstudy(design, sizes, variances, missing=missing, seed=int(rng.integers(2**31)))
    model = bp.models.gstudy(scores, design, priors=SD_PRIOR)
    ranked = {f"sd[{effect}]": k for k, effect in enumerate(design.effects)}
    return (
        model,
        xr.Dataset({"sd": ("effect", sd)}),
        lambda x: {n: x["sd"].isel(effect=k) for n, k in ranked.items()},
    )


def _irt(data: bp.Responses, name: str) -> Any:
    priors = CENTRES | ({"a": "LogNormal(0.2, 0.3)"} if name == "1pl" else SLOPES)
    return bp.models.irt(data, name, population="normal", priors=priors)


@cache
def _template(name: str) -> Any:
    return _irt(bp.simulate.irt(2000, 6, name, categories=3, seed=1), name)


def _from_prior(model: Any, names: list[str], rng: np.random.Generator) -> tuple[xr.Dataset, bp.ItemBank]:
    truth = prior_draws(model, [name for name in names if name in model.named_vars], 2, rng).isel(
        chain=0, draw=0, drop=True
    )
    layout = model.specification.setup.choice.layout
    return truth, bp.ItemBank.from_parameters(layout, truth[["a", "intercept", *layout.extras]])


def _first_of_each(names: list[str], draws: xr.Dataset) -> dict[str, Any]:
    """Each variable's last element, and the mean slope, which an error common to all items would move."""
    chosen = {name: draws[name] for name in names if name in draws and name != "c"}
    ranked = {
        name: x.isel({dim: -1 for dim in x.dims if dim not in ("chain", "draw")})
        for name, x in chosen.items()
    }
    guessing = {"c": draws["c"].isel(item=-1)} if "logit_c_sd" in draws else {}
    return ranked | guessing | ({"mean a": draws["a"].mean("item")} if "log_a_sd" in draws else {})


def irt(rng: np.random.Generator, name: str, copies: int = 1) -> Case | None:
    names = ["a", "intercept", "c", "log_a_sd", "d_sd", "logit_c_sd", "graded_gap_free", "gpcm_gap_free"]
    truth, bank = _from_prior(_template(name), names, rng)
    scores = bp.simulate.irt(200, bank, seed=rng).score_array()
    if any(len(np.unique(column)) < k for column, k in zip(scores.T, bank.layout.n_categories, strict=True)):
        return None
    data = bp.Responses.from_array(np.tile(scores, (copies, 1)))
    return _irt(data, name), truth, partial(_first_of_each, names)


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
    truth, bank = _from_prior(_link_template(), [*names, "pivot"], rng)
    shift, ratio = (
        np.append(truth["drift"], np.zeros(4)),
        np.exp(np.append(truth["slope_drift"], np.zeros(4))),
    )
    pivot = truth["pivot"].to_numpy()
    b = pivot + (bank.b.to_numpy() + shift - pivot) / ratio
    drifted = bp.ItemBank(a=bank.a.to_numpy() * ratio, b=b, items=bank.items, D=1)
    theta = rng.normal(truth["group_mean"][-1], truth["group_sd"][-1], 300)
    return _link(_forms(bank, drifted, theta, rng)), truth, partial(_first_of_each, names)


FACTORIES: dict[str, Callable[[np.random.Generator], Case | None]] = {
    "true score": true_score,
    "G study, balanced": partial(gstudy, missing=0.0),
    "G study, unbalanced": partial(gstudy, missing=0.2),
    **{title: partial(irt, name=title.lower()) for title in ("1PL", "2PL", "3PL", "graded", "GPCM")},
    "linking": linking,
    WRONG: partial(irt, name="2pl", copies=2),
}
CONDITIONS = [{"factory": name} for name in FACTORIES]


def analyse(seed: int, factory: str) -> pd.DataFrame:
    """The truth's rank among thinned draws, spread evenly over the unit interval."""
    rng, case = np.random.default_rng(seed), None
    while case is None:
        try:
            case = FACTORIES[factory](rng)
        except bp.DataError:
            continue
    model, truth, quantities = case
    idata = bp.sample(model, seed=seed, chains=1, draws=5 * RANKS, progress=False)
    draws, true = quantities(thin(idata["posterior"].to_dataset(), RANKS)), quantities(truth)
    ranks = np.array([int((draws[name].to_numpy() < float(true[name])).sum()) for name in draws])
    return pd.DataFrame({"quantity": list(draws), "rank": (ranks + rng.random(len(ranks))) / (RANKS + 1)})
