"""What the G-study tests share: the reference sets' designs, random small studies and a dense covariance."""

import numpy as np
import pandas as pd
from hypothesis import assume
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

import bayespsych as bp
from bayespsych.gtheory.allocation import allocate

DESIGNS = {
    "g_brennan1": "person x item",
    "g_brennan2": "item : person",
    "g_brennan3": "person x item x occasion",
    "g_brennan4": "person x (rater : task)",
    "g_brennan_missing": "person x item",
    "g_gleser": "person x item x rater",
    "g_rajaratnam": "person x (item : subtest)",
    "g_shavelson_webb": "person x item",
    "g_shrout_fleiss": "person x rater",
    "g_writing_ratings": "person x rater x criterion",
}
SHAPES = [
    "p x a",
    "a : p",
    "p x a x b",
    "p x (a : b)",
    "(a : p) x b",
    "a : (p x b)",
    "a : b : p",
    "(p : b) x a",
    "(a x b) : p",
    "p x a x b x c",
    "(a : p) x (b : c)",
]


def long(rows):
    """A person-by-item table as long scores."""
    wide = pd.DataFrame(rows).rename_axis(index="person", columns="item")
    return wide.stack().rename("score").reset_index()


@st.composite
def small_studies(draw):
    """Balanced, or with levels of a random effect removed, which leaves other facets complete."""
    design = bp.Design(draw(st.sampled_from(SHAPES)))
    n = {facet: draw(st.integers(2, 3)) for facet in design.facets} | {
        "p": draw(st.sampled_from([2, 3, 5, 14]))
    }
    seed = draw(st.integers(0, 10**6))
    scores = bp.simulate.gstudy(design, n, dict.fromkeys(design.effects, 1.0), mean=3, seed=seed)
    generator = np.random.default_rng(seed)
    level = scores.groupby(sorted(draw(st.sampled_from(design.terms[::-1])))).ngroup()
    scores = scores[generator.random(level.max() + 1)[level] >= draw(st.sampled_from([0.3, 0.1, 0]))]
    try:
        return allocate(scores.sample(frac=1, random_state=seed), design)
    except bp.DataError:
        assume(False)


def same_level(scores, term):
    """Which pairs of scores share a level of an effect."""
    labels = scores[sorted(term)].to_numpy(str)
    return (labels[:, None] == labels[None]).all(axis=2)


def covariance(scores, design, variances):
    return sum(v * same_level(scores, term) for v, term in zip(variances, design.terms, strict=True))


def given_the_others(deviations, dense, owner):
    """For each owner in turn, the log density of all scores less that of everyone else's."""

    def density(kept):
        return multivariate_normal.logpdf(deviations[kept], cov=dense[np.ix_(kept, kept)])

    return [density(np.full(len(owner), True)) - density(owner != each) for each in pd.unique(owner)]
