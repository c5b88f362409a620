"""Do 95% intervals for item parameters and theta hold the simulated truth 95% of the time?"""

import numpy as np
import pandas as pd

import bayespsych as bp
from validation import summaries
from validation.choices import choices

TITLE = "Slopes, difficulties and scores"
CONDITIONS = [
    {"model": "2pl", "people": 1000, "items": 20, "missing": 0.3},
    {"model": "2pl", "people": 100, "items": 10},
    {"model": "3pl", "people": 200, "items": 15},
    {"model": "graded", "people": 200, "items": 6},
    {"model": "gpcm", "people": 200, "items": 6},
    {"model": "nominal", "people": 300, "items": 5},
    {"model": "rasch with item covariates", "people": 200, "items": 16},
]
REPLICATIONS = [30, 40, 100, 50, 50, 50, 100]
PEOPLE_KEPT = 50
EFFECTS = {"words": 0.5, "picture": -0.6, "steps": 0.0}


def analyse(seed: int, model: str, people: int, items: int, missing: float = 0.0) -> pd.DataFrame:
    """One simulated test and its fit, with a row for each item's parameters and for some people."""
    rng = np.random.default_rng(seed)
    if model == "nominal":
        return _nominal(rng, seed, people, items)
    if "covariates" in model:
        return _explained(rng, seed, people, items)
    c = rng.uniform(0.05, 0.35, items)
    data = bp.simulate.irt(people, items, model, categories=4, c=c, missing=missing, seed=rng)
    fit = bp.fit_irt(data, model, seed=seed, progress=False)
    classical, some = bp.classical.marginal_ml(data, model), data.select(people=slice(PEOPLE_KEPT))
    table = _rows(fit, a=data.bank.a, b=data.bank.b)
    table["classical"] = classical.estimates["estimate"][
        [f"{x}[{i}]" for x in "ab" for i in data.items]
    ].array
    # A person's point value is their EAP.
    scores = fit.scores(some).rename(columns={"theta": "median"}).query("answered > 0")
    scores = scores.assign(quantity="theta", truth=data.theta, classical=classical.bank.score(some)["theta"])
    return pd.concat([table, scores.assign(ok=table["ok"].all())], join="inner", ignore_index=True)


def _nominal(rng: np.random.Generator, seed: int, people: int, items: int) -> pd.DataFrame:
    slopes = rng.lognormal(0.25, 0.3, (items, 1)) * rng.uniform(0.4, 1.6, (items, 3))
    intercepts = rng.normal(1, 0.6, (items, 1)) + rng.normal(0, 0.5, (items, 3))
    fit = bp.fit_irt(choices(rng, people, slopes, intercepts), "nominal", seed=seed, progress=False)
    a = slopes.mean(axis=1, keepdims=True)
    return _rows(fit, a=a, distractor_slope=slopes - a, intercept=intercepts)


def _explained(rng: np.random.Generator, seed: int, people: int, items: int) -> pd.DataFrame:
    table = pd.DataFrame(rng.normal(size=(items, 3)), columns=list(EFFECTS)).assign(
        picture=np.arange(items) % 2
    )
    b = (table @ pd.Series(EFFECTS)).to_numpy() + rng.normal(0, 0.4, items)
    data = bp.simulate.irt(people, bp.ItemBank(np.ones(items), b, D=1), seed=rng)
    fit = bp.fit_irt(data, "rasch", item_covariates=table.assign(item=data.items), seed=seed, progress=False)
    return _rows(fit, b=b, item_beta=list(EFFECTS.values()))


def _rows(fit: bp.IRTFit, **truth: object) -> pd.DataFrame:
    parts = [
        bp.summarize(fit.posterior[name]).assign(quantity=name, truth=np.ravel(x))
        for name, x in truth.items()
    ]
    return pd.concat(parts, ignore_index=True).assign(ok=fit.diagnostics().ok)


def plot(rows: pd.DataFrame) -> None:
    summaries.plot_along_the_scale(rows[rows["quantity"].isin(["a", "b", "theta"])])
