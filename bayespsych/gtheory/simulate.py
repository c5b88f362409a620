"""Simulated G studies."""

import math
from collections.abc import Mapping
from numbers import Integral

import numpy as np
import pandas as pd

from bayespsych.errors import ModelError, listing, require_known
from bayespsych.gtheory.decisions import variances_of
from bayespsych.gtheory.design import Design

MOST_SCORES = 20_000_000


def gstudy(
    design: Design | str,
    n: Mapping[str, int],
    variances: Mapping[str, float],
    *,
    mean: float = 0.0,
    each: Mapping[str, int] | None = None,
    missing: float = 0.0,
    target: str = "person",
    seed: int | None = None,
) -> pd.DataFrame:
    """Simulate long scores from normal random effects.

    Parameters
    ----------
    design : str or Design
    n : mapping
        The levels of each facet. A nested facet counts within each level of what it is nested in.
    variances : mapping
        The variance of each effect. Those left out are zero.
    mean : float
    each : mapping, optional
        How many levels of a facet each target gets, chosen at random: ``{"rater": 2}`` for a sparse design.
    missing : float
        The probability that a score is then left out.
    target : str
        Needed only with `each`.
    seed : int, optional

    Returns
    -------
    DataFrame
        A column for each facet, with levels numbered from 1, and ``score``.

    Examples
    --------
    >>> import bayespsych as bp
    >>> variances = {"person": 1.0, "rater": 0.2, "residual": 0.5}
    >>> bp.simulate.gstudy("person x rater", {"person": 30, "rater": 8}, variances, each={"rater": 2}).shape
    (60, 3)
    """
    design, each = Design(design), dict(each or {})
    if set(n) != set(design.facets) or not all(isinstance(v, Integral) and v > 0 for v in n.values()):
        raise ModelError(f"n= needs a whole number above zero for each of {listing(design.facets)}.")
    measured = design.measured(target) if each else frozenset()
    for facet, count in each.items():
        require_known(facet, [f for f in design.facets if f not in measured], "facet in each=")
        if count not in range(1, n[facet] + 1):
            raise ModelError(f"each= for {facet!r} must be a whole number from 1 to {n[facet]}.")
    if not 0 <= missing < 1:
        raise ModelError(f"missing is a probability below 1; it is {missing!r}.")
    shape = [each.get(facet, n[facet]) for facet in design.facets]
    if math.prod(shape) > MOST_SCORES:
        raise ModelError(f"This design has {math.prod(shape):,} scores, and the limit is {MOST_SCORES:,}.")
    named = {design.effects[design.position(name)]: value for name, value in variances.items()}
    components = variances_of(dict.fromkeys(design.effects, 0.0) | named, design)

    generator = np.random.default_rng(seed)
    table = pd.DataFrame(np.indices(shape).reshape(len(shape), -1).T, columns=list(design.facets))
    for facet, count in each.items():
        owner = table.groupby(sorted(measured)).ngroup().to_numpy()
        chosen = np.sort([generator.choice(n[facet], count, replace=False) for _ in range(owner.max() + 1)])
        table[facet] = chosen[owner, table[facet]]
    scores = np.full(len(table), float(mean))
    for term, variance in zip(design.terms, components, strict=True):
        level = table.groupby(sorted(term)).ngroup().to_numpy()
        scores += generator.normal(0, float(variance) ** 0.5, level.max() + 1)[level]
    return (table + 1).assign(score=scores)[generator.random(len(table)) >= missing].reset_index(drop=True)
