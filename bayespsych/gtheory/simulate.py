"""Simulated G studies."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.errors import ModelError, listing, require_known
from bayespsych.gtheory.design import Design

MOST_SCORES = 20_000_000


def gstudy(
    design: Design | str,
    n: Mapping[str, int],
    variances: Mapping[str, Any],
    *,
    mean: Any = 0.0,
    variables: Sequence[str] | None = None,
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
    variables : list of str, optional
        Names of several scores, for a column ``variable``. Each variance is then a covariance matrix, or a number
        for variables that are independent, and `mean` may be a list.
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
    count = len(variables or [None])
    if (size := math.prod(shape) * count) > MOST_SCORES:
        raise ModelError(f"This design has {size:,} scores, and the limit is {MOST_SCORES:,}.")
    named = {design.effects[design.position(name)]: value for name, value in variances.items()}
    roots = [_root(named.get(effect, 0.0), count, effect) for effect in design.effects]
    if np.shape(mean) not in ((), (count,)):
        raise ModelError(f"mean= must be a number, or one for each of variables=; it is {mean!r}.")

    generator = np.random.default_rng(seed)
    table = pd.DataFrame(np.indices(shape).reshape(len(shape), -1).T, columns=list(design.facets))
    for facet, number in each.items():
        owner = table.groupby(sorted(measured)).ngroup().to_numpy()
        chosen = np.sort([generator.choice(n[facet], number, replace=False) for _ in range(owner.max() + 1)])
        table[facet] = chosen[owner, table[facet]]
    scores = np.full((len(table), count), mean, float)
    for term, root in zip(design.terms, roots, strict=True):
        level = table.groupby(sorted(term)).ngroup().to_numpy()
        scores += (generator.standard_normal((level.max() + 1, count)) @ root.T)[level]
    table = (
        (table + 1).merge(pd.DataFrame({"variable": list(variables)}), "cross") if variables else table + 1
    )
    return table.assign(score=scores.ravel())[generator.random(len(table)) >= missing].reset_index(drop=True)


def _root(given: Any, count: int, effect: str) -> np.ndarray:
    """A square root of an effect's covariance matrix."""
    matrix = np.array(given, float) if np.ndim(given) else given * np.eye(count)
    if matrix.shape == (count, count) and np.allclose(matrix, matrix.T):
        sizes, axes = np.linalg.eigh(matrix)
        if sizes[0] >= -1e-12 * sizes[-1]:
            return axes * sizes.clip(0) ** 0.5 @ axes.T
    raise ModelError(
        f"The variance of {effect!r} is negative or missing, or is no covariance matrix of variables=; it is {given!r}."
    )
