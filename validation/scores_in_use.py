"""Short forms and reliable change against simulated truth: ``python -m validation.scores_in_use [--write]``."""

import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import bayespsych as bp
from benchmarks.pages import fill

# The item model, the items, the short form's length and the people of each calibration.
CONDITIONS = [("2pl", 30, 10, 1000), ("2pl", 12, 4, 1000), ("2pl", 30, 10, 300), ("graded", 10, 4, 500)]
CONDITIONS += [("2pl", 12, 4, 5000)]
REPLICATIONS = 10
NEW_PEOPLE, RETESTED = 20_000, 1000


def called(fit: Any, bank: bp.ItemBank, rng: np.random.Generator) -> dict[str, float]:
    """The percent called changed among the unchanged, and called risen among those who rose by one SD."""

    def verdicts(theta: np.ndarray, gain: float) -> pd.Series:
        sittings = (
            bp.simulate.irt(bank=bank, theta=theta + x / 2, seed=rng.integers(2**31)) for x in (-gain, gain)
        )
        return fit.reliable_change(*sittings)["verdict"]

    everyone, high = rng.normal(size=RETESTED), rng.uniform(1.5, 2.5, RETESTED)
    return {
        "Unchanged, called changed": 100 * (verdicts(everyone, 0) != "no clear change").mean(),
        "The same, 1.5 to 2.5 SDs up": 100 * (verdicts(high, 0) != "no clear change").mean(),
        "Power for one SD": 100 * (verdicts(everyone, 1) == "rose").mean(),
    }


def replicate(model: str, items: int, length: int, people: int, seed: int) -> Iterator[dict[str, Any]]:
    rng, data = np.random.default_rng(seed), bp.simulate.irt(people, items, model, seed=seed)
    fit = bp.fit_irt(data, model, population="normal", draws=500, chains=2, seed=seed, progress=False)
    form, new = fit.short_form(length), bp.simulate.irt(NEW_PEOPLE, bank=data.bank, seed=seed + 10**6)
    counted = np.corrcoef(form.bank.score(new.select(items=form.items))["theta"], new.theta)[0, 1] ** 2
    stated = bp.summarize(form.reliability).iloc[0]
    test = {"Test": f"{items} {model} items, {people:,} people"}
    short = {"length": length, "stated": stated["median"], "counted": counted}
    short["covered"] = stated["lower"] <= counted <= stated["upper"]
    yield test | short | {"Fit": "IRT"} | called(fit, data.bank, rng)
    total = bp.fit_ctt(data, draws=500, chains=2, seed=seed, progress=False)
    yield test | {"Fit": "Reliability"} | called(total, data.bank, rng)


def tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    forms = rows.dropna(subset="stated").assign(error=lambda x: x["stated"] - x["counted"])
    short = forms.groupby("Test", sort=False).agg(
        **{
            "Items kept": ("length", lambda x: f"{x.iloc[0]:.0f}"),
            "Stated": ("stated", lambda x: f"{x.mean():.3f}"),
            "In new people": ("counted", lambda x: f"{x.mean():.3f}"),
            "Largest difference": ("error", lambda x: f"{x.abs().max():.3f}"),
            "Within .02": ("error", lambda x: f"{(x.abs() <= 0.02).sum()} of {len(x)}"),
            "Interval covers": ("covered", lambda x: f"{x.astype(int).sum()} of {len(x)}"),
        }
    )
    change = rows.groupby(["Test", "Fit"], sort=False)[list(rows.columns[-3:])].mean().map("{:.1f}%".format)
    return {"short_forms": short.reset_index(), "reliable_change": change.reset_index()}


if __name__ == "__main__":
    warnings.simplefilter("ignore", bp.MeasurementWarning)
    seeds = iter(range(1, 10**6))
    found = [row for each in CONDITIONS for _ in range(REPLICATIONS) for row in replicate(*each, next(seeds))]
    for name, table in tables(pd.DataFrame(found)).items():
        print(table.to_markdown(index=False, disable_numparse=True), end="\n\n")
        if "--write" in sys.argv:
            fill("scores-in-use.md", name, table)
