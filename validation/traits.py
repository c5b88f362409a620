"""Coverage of what relates several traits, of people's scores on them, and of their gains."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import bayespsych as bp
from bayespsych.engine.matrices import by_pair

TITLE = "Several traits and growth"
CONDITIONS = [{"model": name} for name in ("correlated", "testlet", "bifactor", "growth", "testlets ignored")]
REPLICATIONS = [100, 100, 100, 100, 20]
PEOPLE = 120

# A fit, and each quantity's table beside its truth.
type Found = tuple[Any, dict[str, tuple[pd.DataFrame, Any]]]


def analyse(seed: int, model: str) -> pd.DataFrame:
    studies = {"correlated": _correlated, "testlet": _testlet, "bifactor": _bifactor, "growth": _growth}
    fit, found = studies.get(model, _ignored)(seed)
    parts = [
        table.rename(columns={"theta": "median", "change": "median"})[
            ["median", "sd", "lower", "upper"]
        ].assign(quantity=quantity, truth=np.broadcast_to(truth, len(table)))
        for quantity, (table, truth) in found.items()
    ]
    return pd.concat(parts, ignore_index=True).assign(ok=fit.diagnostics().ok, control=model not in studies)


def _correlated(seed: int) -> Found:
    data = bp.simulate.traits(PEOPLE, dict.fromkeys("ABC", 5), correlation=0.6, seed=seed)
    fit = bp.fit_irt(data, traits=data.traits, seed=seed, progress=False)
    return fit, {
        "correlation": (bp.summarize(by_pair(fit.posterior["correlation"])), 0.6),
        "score on a trait": (fit.scores(trait="A"), data.theta["A"]),
    }


def _passages(seed: int) -> Any:
    return bp.simulate.traits(PEOPLE, dict.fromkeys("ABCD", 4), testlet_sd=0.8, seed=seed)


def _testlet(seed: int) -> Found:
    data = _passages(seed)
    fit = bp.fit_irt(data, traits=data.traits, structure="testlet", seed=seed, progress=False)
    return fit, {
        "general score": (fit.scores(), data.theta["general"]),
        "testlet SD": (bp.summarize(fit.posterior["testlet_sd"]), 0.8),
    }


def _ignored(seed: int) -> Found:
    data = _passages(seed)
    fit = bp.fit_irt(data, seed=seed, progress=False)
    return fit, {"general score": (fit.scores(), data.theta["general"])}


def _bifactor(seed: int) -> Found:
    rng, trait = np.random.default_rng(seed), np.arange(12) // 4
    a, specific, d = rng.lognormal(0.2, 0.3, 12), rng.uniform(0.3, 1.5, 12), rng.normal(size=12)
    theta = rng.normal(size=(PEOPLE, 4))
    right = rng.random((PEOPLE, 12)) < expit(a * theta[:, 3:] + specific * theta[:, trait] + d)
    data = bp.Responses.from_array(right.astype(int), items=[f"{'ABC'[k]}{i}" for i, k in enumerate(trait)])
    traits = {name: f"{name}*" for name in "ABC"}
    fit = bp.fit_irt(data, traits=traits, structure="bifactor", seed=seed, progress=False)
    return fit, {
        "general slope": (bp.summarize(fit.posterior["a"]), a),
        "specific slope": (bp.summarize(fit.posterior["a_specific"]), specific),
        "general score": (fit.scores(), theta[:, 3]),
        "specific score": (fit.scores(trait="A"), theta[:, 0]),
    }


def _growth(seed: int) -> Found:
    means = {"first": 0.0, "second": 0.2, "third": 0.4}
    waves = bp.simulate.linked_forms(
        PEOPLE, means=means, anchors=6, unique=2, correlation=0.8, seed=seed
    ).forms
    fit = bp.fit_link(waves, same_people=True, seed=seed, progress=False)
    return fit, {
        "person's gain": (fit.gains(), waves["third"].theta - waves["first"].theta),
        "mean gain": (bp.summarize(fit.trend()), [0.2, 0.4]),
        "SD of true gains": (bp.summarize(by_pair(fit.posterior["gain_sd"])), np.sqrt(2 * 0.2)),
    }
