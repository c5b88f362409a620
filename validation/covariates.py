"""Coefficients when covariates have gaps, and gaps in plausible values when groups' coefficients differ."""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit

import bayespsych as bp

TITLE = "Covariates with gaps"
# 500 people and 15 items. A fifth lack `wealth`, and a fifth `home`; `age` is complete, and all are correlated.
# In the second condition three countries of 500 have their own gaps between the sexes, a fifth of which are missing.
CONDITIONS = [{"gaps": "by sum score"}, {"gaps": "by sum score, in three countries"}]
REPLICATIONS = 200
SHORT = {"chains": 1, "draws": 600}
EFFECTS = {"wealth": 0.4, "age": 0.3, "home=town": 0.4, "home=village": -0.2}
SEX_GAPS = {"A": 0.6, "B": 0.0, "C": -0.3}
# In each country. The error of its gap adds 1% to the variance of a sample's.
POPULATION = 40_000


def analyse(seed: int, gaps: str, people: int = 500) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    if "countries" in gaps:
        return _countries(rng, seed)
    table, explained = _background(rng, people)
    mean, variance = _explained()
    theta = explained - mean + rng.normal(0, np.sqrt(1 - variance), people)
    scores = bp.simulate.irt(items=15, theta=theta, seed=rng).scores.to_numpy()
    for column in ("wealth", "home"):
        table[column] = table[column].mask(_lost(rng, scores.sum(axis=1)))
    data = bp.Responses.from_array(scores, covariates=table)
    fit = bp.fit_irt(data, "2pl", seed=seed, progress=False)
    rows = _rows(fit, {f"beta[{name}]": effect for name, effect in EFFECTS.items()})
    return rows.assign(ok=fit.diagnostics().ok)


def _background(rng: np.random.Generator, people: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Covariates, and their part of theta."""
    wealth, age, urban = rng.multivariate_normal(np.zeros(3), 0.5 + 0.5 * np.eye(3), people).T
    level = np.digitize(urban, [-0.5, 0.5])
    table = pd.DataFrame({"wealth": wealth, "age": age, "home": np.array(["village", "farm", "town"])[level]})
    by_level = np.array([EFFECTS["home=village"], 0, EFFECTS["home=town"]])
    return table, EFFECTS["wealth"] * wealth + EFFECTS["age"] * age + by_level[level]


@cache
def _explained() -> tuple[float, float]:
    """The mean and variance of the covariates' part of theta in the population."""
    part = _background(np.random.default_rng(0), 2 * 10**6)[1]
    return part.mean(), part.var()


def _lost(rng: np.random.Generator, cause: np.ndarray) -> np.ndarray:
    """A fifth of the people: 40% of those one SD below the mean of the `cause`, and 3% of those one above."""
    return rng.random(len(cause)) < expit(-1.9 - 1.5 * (cause - cause.mean()) / cause.std())


def _pupils(rng: np.random.Generator, bank: bp.ItemBank, each: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Each pupil's country, theta and sex, where that is known; and their scores."""
    country, gap = np.repeat(list(SEX_GAPS), each), np.repeat(list(SEX_GAPS.values()), each)
    girl = rng.integers(0, 2, len(gap))
    theta = gap * (girl - 0.5) + rng.normal(0, np.sqrt(1 - gap**2 / 4))
    scores = bp.simulate.irt(bank=bank, theta=theta, seed=rng).score_array()
    known = np.where(_lost(rng, scores.sum(axis=1)), np.nan, girl)
    return pd.DataFrame({"country": country, "theta": theta, "girl": known}), scores


def _gaps(pupils: pd.DataFrame, values: pd.Series) -> tuple[pd.Series, pd.Series]:
    by = pupils.assign(value=values.to_numpy()).groupby(["country", "girl"])["value"]
    return by.mean().unstack().diff(axis=1)[1], np.hypot(*by.sem().unstack().to_numpy().T)


def _countries(rng: np.random.Generator, seed: int) -> pd.DataFrame:
    bank = bp.simulate.item_bank(15, seed=rng)
    pupils, scores = _pupils(rng, bank, 500)
    data = bp.Responses.from_array(scores, group=pupils["country"].to_numpy(), covariates=pupils[["girl"]])
    fit = bp.fit_irt(data, "2pl", seed=seed, progress=False, **SHORT)
    pooled = bp.pool(fit.plausible_values(10), partial(_gaps, pupils))
    pooled = pooled.rename(columns={"estimate": "median", "se": "sd"})[["sd", "median", "lower", "upper"]]
    # Plausible values are held to the population's gap among those whose sex is known.
    everyone = _pupils(rng, bank, POPULATION)[0]
    pooled = pooled.assign(
        quantity="plausible gap in " + pooled.index, truth=_gaps(everyone, everyone["theta"])[0]
    )
    rows = _rows(fit, {f"group_beta[{name}, girl]": value for name, value in SEX_GAPS.items()})
    return pd.concat([rows, pooled], ignore_index=True)


def _rows(fit: bp.IRTFit, truth: dict[str, float]) -> pd.DataFrame:
    table = fit.summary().loc[list(truth)].drop(columns="mean")
    return table.assign(truth=truth.values()).reset_index()
