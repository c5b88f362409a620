"""The interval of a short form's reliability, and those of people's change between two sittings."""

from typing import Any

import numpy as np
import pandas as pd

import bayespsych as bp
from validation import summaries

TITLE = "Short forms and reliable change"
CONDITIONS = [
    {"model": "2pl", "items": 12, "people": 500, "kept": 4},
    {"model": "graded", "items": 10, "people": 300},
    {"model": "2pl", "items": 30, "people": 300},
    {"model": "totals", "items": 12, "people": 500},
]
REPLICATIONS = [220, 20, 20, 20]
NEW_PEOPLE, EACH = 20_000, 60


def analyse(seed: int, model: str, items: int, people: int, kept: int | None = None) -> pd.DataFrame:
    rng, totals = np.random.default_rng([seed, 1]), model == "totals"
    data = bp.simulate.irt(people, items, "2pl" if totals else model, seed=seed)
    sampler: dict[str, Any] = {"seed": seed, "draws": 500, "chains": 2, "progress": False}
    fit = bp.fit_ctt(data, **sampler) if totals else bp.fit_irt(data, model, **sampler)
    parts = [short_form(fit, data.bank, kept, rng)] if kept else []
    return pd.concat([*parts, changes(fit, data.bank, totals, rng)])


def short_form(fit: Any, bank: bp.ItemBank, kept: int, rng: np.random.Generator) -> pd.DataFrame:
    form = fit.short_form(kept)
    new = bp.simulate.irt(NEW_PEOPLE, bank=bank.select(form.items), seed=rng.integers(2**31))
    truth = np.corrcoef(form.bank.score(new)["theta"], new.theta)[0, 1] ** 2
    return bp.summarize(form.reliability).assign(quantity="reliability", truth=truth, control=False)


def changes(fit: Any, bank: bp.ItemBank, totals: bool, rng: np.random.Generator) -> pd.DataFrame:
    """An interval is to hold 95% of changes that vary. Given one fixed change, it need not."""
    usual, none = rng.normal(size=EACH), np.zeros(EACH)
    people = {
        "change": (usual, rng.normal(size=EACH)),
        "no change": (usual, none),
        "no change, 2 SDs up": (rng.uniform(1.5, 2.5, EACH), none),
        "a rise of 1 SD": (usual, none + 1),
    }
    level, gain = np.concatenate(list(people.values()), axis=1)
    thetas, quantity = (level - gain / 2, level + gain / 2), np.repeat(list(people), EACH)
    table = fit.reliable_change(
        *(bp.simulate.irt(bank=bank, theta=x, seed=rng.integers(2**31)) for x in thetas)
    )
    before, after = (bank.test_characteristic(x).to_numpy() if totals else x for x in thetas)
    return table[["sd", "lower", "upper"]].assign(
        median=table["change"],
        quantity=quantity,
        truth=after - before,
        called=100.0 * (table["verdict"] != "no clear change"),
        control=quantity != "change",
    )


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """The coverage of the intervals that have a target, and how many people of each kind are called changed."""
    table = summaries.coverage(rows[~rows["control"]])
    called = rows[rows["control"]].pivot_table("called", "condition", "quantity", sort=False)
    for name, percent in called.items():
        shown = table["Condition"].map(percent).map("{:.1f}".format)
        table[f"Called changed, %: {name}"] = shown.where(table["Quantity"] == "change", "")
    return table
