"""Coverage of a correlation between traits, of a general score under testlets, and of a person's gain."""

from typing import Any

import numpy as np
import pandas as pd

import bayespsych as bp

CONDITIONS = [{"structure": name} for name in ("correlated", "testlet", "growth")]
REPLICATIONS = 70
PAGE = "traits.md"
PEOPLE = 300
SAMPLER = {"chains": 2, "draws": 500, "progress": False}


def analyse(seed: int, structure: str) -> pd.DataFrame:
    fit, found = {"correlated": _correlated, "testlet": _testlet, "growth": _growth}[structure](seed)
    parts = [
        table.rename(columns={"theta": "median", "change": "median"})[
            ["median", "sd", "lower", "upper"]
        ].assign(quantity=quantity, truth=np.broadcast_to(truth, len(table)))
        for quantity, (table, truth) in found.items()
    ]
    # Short chains miss the limit on R-hat by chance, so this is about the integral and divergences.
    ok = not (fit.record.problems or fit.diagnostics().divergences)
    return pd.concat(parts, ignore_index=True).assign(classical=np.nan, ok=ok)


def _correlated(seed: int) -> tuple[Any, dict[str, Any]]:
    data = bp.simulate.traits(PEOPLE, dict.fromkeys("ABC", 6), correlation=0.6, seed=seed)
    fit = bp.fit_irt(data, traits=data.traits, seed=seed, **SAMPLER)
    return fit, {
        "correlation": (fit.summary().filter(like="correlation", axis=0), 0.6),
        "score on a trait": (fit.scores(trait="A"), data.theta["A"]),
    }


def _testlet(seed: int) -> tuple[Any, dict[str, Any]]:
    data = bp.simulate.traits(PEOPLE, dict.fromkeys("ABCD", 4), testlet_sd=0.8, seed=seed)
    fit = bp.fit_irt(data, traits=data.traits, structure="testlet", seed=seed, **SAMPLER)
    one = bp.fit_irt(data, population="normal", seed=seed, **SAMPLER)
    return fit, {
        "general score": (fit.scores(), data.theta["general"]),
        "general score, testlets ignored": (one.scores(), data.theta["general"]),
        "testlet SD": (bp.summarize(fit.posterior["testlet_sd"]), 0.8),
    }


def _growth(seed: int) -> tuple[Any, dict[str, Any]]:
    waves = bp.simulate.linked_forms(PEOPLE, gain=0.4, anchors=8, unique=4, correlation=0.85, seed=seed).forms
    fit = bp.fit_link(waves, same_people=True, seed=seed, **SAMPLER)
    return fit, {
        "person's gain": (fit.gains(), waves["2013"].theta - waves["2012"].theta),
        "SD of true gains": (bp.summarize(fit.true_gains()["sd"]), np.sqrt(2 * 0.15)),
    }
