"""Coverage of equating without IRT, against each method's own function in the population.

Those functions are written again here, one score at a time and from the textbook's equations, so that they also
audit the package's.
"""

from functools import cache

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

import bayespsych as bp

TITLE = "Equating without IRT"
# `people` take each form. Each school takes one form.
CONDITIONS = [{"people": 200}, {"people": 2000}, {"people": 1000, "schools": 40}]
REPLICATIONS, DRAWS = 200, 500
RANDOM = ("mean", "linear", "equipercentile")
VARIANTS = {
    **{method: {"method": method} for method in RANDOM},
    "equipercentile, smooth 4": {"method": "equipercentile", "smooth": 4},
    "tucker": {"method": "tucker"},
    "levine": {"method": "levine"},
    "levine, external, weight 0.5": {"method": "levine", "external": True, "weight": 0.5},
    "frequency-estimation": {"method": "frequency-estimation"},
    "frequency-estimation, smooth 4, weight 0.5": {
        "method": "frequency-estimation",
        "smooth": 4,
        "weight": 0.5,
    },
    "chained-linear": {"method": "chained-linear"},
    "chained-equipercentile": {"method": "chained-equipercentile"},
    "chained-equipercentile, smooth 4": {"method": "chained-equipercentile", "smooth": 4},
}
# The slope and difficulties of each form's 24 own items, and of the anchor's 12. All have a guessing floor.
FORMS = [(1.0, np.linspace(-1.5, 2.1, 24)), (1.3, np.linspace(-2, 2, 24))]
ANCHOR, GUESSING, ICC = (1.2, np.linspace(-1.7, 1.7, 12)), 0.15, 0.2
# The mean and SD of ability in the new form's group and the base form's, where the groups are not random.
GROUPS = [(-0.3, 1.1), (0.0, 1.0)]


def chances(theta: np.ndarray, items: tuple[float, np.ndarray]) -> np.ndarray:
    return GUESSING + (1 - GUESSING) * special.expit(items[0] * (theta[:, None] - items[1]))


@cache
def population(form: int, group: int, external: bool = False) -> np.ndarray:
    """The exact shares ``(total, anchor)`` of a form in a group."""
    z, weights = np.polynomial.hermite_e.hermegauss(81)
    theta, given = GROUPS[group][0] + GROUPS[group][1] * z, []
    for items in (FORMS[form], ANCHOR):
        given.append(np.array([stats.poisson_binom(p).pmf(range(len(p) + 1)) for p in chances(theta, items)]))
    shares = given[0].T @ (given[1] * weights[:, None]) / weights.sum()
    return shares if external else np.column_stack([np.pad(shares[:, v], (v, 12 - v)) for v in range(13)])


def loglinear(shares: np.ndarray, degree: int) -> np.ndarray:
    x, v = np.meshgrid(*(np.linspace(-1, 1, size) for size in shares.shape), indexing="ij")
    powers = [(i, 0) for i in range(1, degree + 1)]
    if shares.shape[1] > 1:
        powers += [(0, j) for j in range(1, degree + 1)] + [(1, 1), (1, 2), (2, 1), (2, 2)]
    terms = np.array([(x**i * v**j).ravel() for i, j in powers])
    found = optimize.root(
        lambda b: terms @ (special.softmax(b @ terms) - shares.ravel()), np.zeros(len(terms)), method="lm"
    )
    assert np.abs(found.fun).max() < 1e-9
    return special.softmax(found.x @ terms).reshape(shares.shape)


def same_rank(x: float, own: np.ndarray, other: np.ndarray) -> float:
    def rank(at: float, shares: np.ndarray) -> float:
        return shares @ np.clip(at + 0.5 - np.arange(len(shares)), 0, 1)

    return optimize.brentq(lambda y: rank(y, other) - rank(x, own), -0.5, len(other) - 0.5)


def textbook(
    f: np.ndarray, g: np.ndarray, method: str, weight: float = 1, external: bool = False, smooth: int = 0
) -> np.ndarray:
    """The equivalent of each score, from the shares ``(total, anchor)`` of the new form and the base form."""
    if method in RANDOM:
        f, g = f.sum(axis=1, keepdims=True), g.sum(axis=1, keepdims=True)
    if smooth:
        f, g = loglinear(f, smooth), loglinear(g, smooth)
    x, w1, w2 = np.arange(len(f)), weight, 1 - weight
    (h1, f1), (h2, g2) = ((t.sum(axis=0), t.sum(axis=1)) for t in (f, g))
    if method == "chained-equipercentile":
        return np.array([same_rank(same_rank(score, f1, h1), h2, g2) for score in x])
    if method in ("equipercentile", "frequency-estimation"):
        fs, gs = w1 * f1 + w2 * f / h1 @ h2, w1 * g / h2 @ h1 + w2 * g2
        return np.array([same_rank(score, fs, gs) for score in x])
    grids = [(np.indices(t.shape).reshape(2, -1), t.ravel()) for t in (f, g)]
    (mx, m1), (my, m2) = (grid @ shares for grid, shares in grids)
    ((vx, c1), (_, v1)), ((vy, c2), (_, v2)) = (np.cov(grid, aweights=p, ddof=0) for grid, p in grids)
    if method in RANDOM:
        return my + (x - mx) * (np.sqrt(vy / vx) if method == "linear" else 1)
    if method == "chained-linear":
        return my + np.sqrt(vy / v2) * (m1 + np.sqrt(v1 / vx) * (x - mx) - m2)
    if method == "tucker":
        a, b = c1 / v1, c2 / v2
    else:
        a, b = ((vx + c1) / (v1 + c1), (vy + c2) / (v2 + c2)) if external else (vx / c1, vy / c2)
    vx += -w2 * a**2 * (v1 - v2) + w1 * w2 * a**2 * (m1 - m2) ** 2
    vy += w1 * b**2 * (v1 - v2) + w1 * w2 * b**2 * (m1 - m2) ** 2
    return my + w1 * b * (m1 - m2) + np.sqrt(vy / vx) * (x - mx + w2 * a * (m1 - m2))


@cache
def truth(variant: str) -> pd.Series:
    """Over the middle of the range: the scores from the new form's 5th percentile to its 95th."""
    options = VARIANTS[variant]
    external = bool(options.get("external"))
    f, g = population(0, int(options["method"] in RANDOM), external), population(1, 1, external)
    low, high = np.searchsorted(f.sum(axis=1).cumsum(), [0.05, 0.95])
    return pd.Series(textbook(f, g, **options)).loc[low:high]


def sample(form: int, group: int, people: int, schools: int, rng: np.random.Generator) -> tuple:
    """Scores on a form's own items and on the anchor, and the schools."""
    z, school = rng.normal(size=people), None
    if schools:
        school = rng.choice(schools, people, p=rng.dirichlet(np.full(schools, 4.0)))
        z = np.sqrt(1 - ICC) * z + np.sqrt(ICC) * rng.normal(size=schools)[school]
        school += form * schools
    theta = GROUPS[group][0] + GROUPS[group][1] * z
    return *(rng.binomial(1, chances(theta, items)).sum(axis=1) for items in (FORMS[form], ANCHOR)), school


def analyse(seed: int, people: int, schools: int = 0) -> pd.DataFrame:
    rng, tables = np.random.default_rng(seed), {}
    unlike, alike, base = (sample(*which, people, schools, rng) for which in ((0, 0), (0, 1), (1, 1)))
    for variant, options in VARIANTS.items():
        random, internal = options["method"] in RANDOM, not options.get("external")
        own, anchor, school = zip(alike if random else unlike, base, strict=True)
        draws = bp.equate(
            *(np.array(own) + internal * np.array(anchor)),
            **options,
            **{} if random else {"anchor": anchor, "anchor_range": (0, 12)},
            score_range=(0, 24 + 12 * internal),
            cluster=school if schools else None,
            draws=DRAWS,
            seed=seed,
        )
        table = bp.equating.conversion_table(draws).loc[truth(variant).index.rename("score")]
        tables[variant] = table[["lower", "upper"]].assign(truth=truth(variant))
    return pd.concat(tables, names=["quantity"]).reset_index()


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """Coverage over the middle scores, and in brackets that of the worst and the best single score."""
    by_score = 100 * rows.groupby(["quantity", "condition", "score"], sort=False)["covered"].mean()
    cells = by_score.groupby(level=[0, 1], sort=False).agg(
        lambda c: f"{c.mean():.1f} ({c.min():.1f}-{c.max():.1f})"
    )
    return cells.unstack(sort=False).rename_axis(index="Method", columns=None).reset_index()
