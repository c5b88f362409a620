"""Coverage of gaps in plain scores, for independent and for clustered people."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

import bayespsych as bp

TITLE = "Gaps in plain scores"
# `people` are in each group. Schools hold one group each ("nested") or a varying mix of both ("mixed").
CONDITIONS = [
    {"people": 20},
    {"people": 100},
    {"people": 1000},
    {"people": 100, "skew": 0.5},
    {"people": 250, "schools": 10, "design": "nested"},
    {"people": 1000, "schools": 40, "design": "nested"},
    {"people": 1000, "schools": 40, "design": "mixed"},
]
REPLICATIONS = 250
GAP, ICC = 0.5, 0.2


def analyse(seed: int, people: int, skew: float = 0.0, schools: int = 0, design: str = "") -> pd.DataFrame:
    """Two unit normals half an SD apart, bent by `skew`, in schools of unequal size."""
    rng = np.random.default_rng(seed)
    noise, cluster = rng.normal(size=(2, people)), None
    if schools:
        shares = rng.dirichlet(np.full(schools, 4.0), size=2)
        cluster = [rng.choice(schools, people, p=share) for share in shares]
        cluster[1] += schools * (design == "nested")
        noise = np.sqrt(1 - ICC) * noise + np.sqrt(ICC) * rng.normal(size=2 * schools)[np.array(cluster)]
    centres = np.array([GAP, -GAP]) / 2
    a, b = bp.bend(centres[:, None] + noise, skew)

    # Bent normals are lognormals, whose variance here is the square of this level.
    level = np.exp(skew * centres)
    d = (level[0] - level[1]) / np.sqrt((level**2).mean() * np.expm1(skew**2)) if skew else GAP
    p = ndtr(GAP / np.sqrt(2))
    table = bp.summarize(bp.gap(a, b, cluster=cluster, seed=seed)).drop(columns="mean")
    table.insert(0, "truth", [d, p, np.sqrt(2) * ndtri(p)])
    return table.assign(classical=bp.classical.gap(a, b)).rename_axis("quantity").reset_index()
