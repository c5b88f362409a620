"""Variance components by expected mean squares."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data.ratings import RatingsSource
from bayespsych.draws import tails
from bayespsych.errors import DataError, ModelError
from bayespsych.gtheory.allocation import Allocation, allocate
from bayespsych.gtheory.composites import PAIR, CompositeWeights, ScoreVariables, Study
from bayespsych.gtheory.design import Design, Effect

ROUNDING = 1e-13


def anova_table(
    source: RatingsSource,
    design: Design | str,
    score: str = "score",
    *,
    target: str = "person",
    variable: str | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """The random-effects analysis of variance, by Henderson's Method 1.

    With balanced data this is the usual ANOVA. With unbalanced data the sums of squares are its
    analogues, and can be negative.

    Parameters
    ----------
    source : path or DataFrame
        One score to a row.
    design : str or Design
    score : str
    target : str
        It matters only where each target has one level of a facet, such as one rater.
    variable : str, optional
        The column that says what each score is of. Each of its labels gets its own rows.
    **reading
        ``missing``, ``trust`` and the file's layout; see `bayespsych.gtheory.read_ratings`.

    Returns
    -------
    DataFrame
        By effect: ``df``, ``ss``, ``ms``, and ``variance``, which stays negative if it comes out so.

    Examples
    --------
    >>> import bayespsych as bp
    >>> bp.classical.anova_table(bp.datasets.load("shrout_fleiss"), "person x rater")["df"].tolist()
    [5, 3, 15]
    """
    allocation = allocate(source, design, score, target, variable, **reading)
    tables = list(map(_henderson, allocation.parts))
    return pd.concat(tables, keys=allocation.variables, names=["variable"]) if variable else tables[0]


def _henderson(allocation: Allocation) -> pd.DataFrame:
    terms = [frozenset[str](), *allocation.design.terms]
    deviations = allocation.scores - allocation.scores.mean()
    # Each effect's uncorrected sum of squares, and the multiple of each component in its expectation.
    uncorrected, expected = np.empty(len(terms)), np.empty((len(terms), len(terms) - 1))
    for row, term in enumerate(terms):
        codes = allocation.codes(term)
        counts = np.bincount(codes)
        uncorrected[row] = (np.bincount(codes, deviations) ** 2 / counts).sum()
        for column, other in enumerate(terms[1:]):
            joint = allocation.codes(term | other)
            expected[row, column] = (np.bincount(joint)[joint] / counts[codes]).sum()
    # An uncorrected sum is the total of the corrected sums of the effects that it contains.
    correct = np.linalg.inv([[lower <= term for lower in terms] for term in terms]).round()[1:]
    df = (correct @ [allocation.levels(term) for term in terms]).astype(int)
    ss, multiples = correct @ uncorrected, correct @ expected
    # Differences of large sums leave rounding error where an effect is exactly absent.
    ss[np.abs(ss) < ROUNDING * uncorrected[-1]] = 0
    if np.linalg.matrix_rank(multiples / np.abs(multiples).max(axis=0), tol=1e-9) < len(ss):
        raise DataError(
            f"These scores are too sparse to separate the components of {str(allocation.design)!r}. "
            "Use a design with fewer facets."
        )
    columns = {
        "df": df,
        "ss": ss,
        "ms": ss / np.where(df > 0, df, np.nan),
        "variance": np.linalg.solve(multiples, ss),
    }
    return pd.DataFrame(columns, pd.Index(allocation.design.effects, name="effect"))


def _covariances(allocation: Allocation) -> xr.DataArray:
    """Henderson's method for each pair of variables, with the products of a level's two means for its square."""
    design, names, variables = allocation.design, allocation.variables, allocation.slots()
    terms, count = [frozenset[str](), *design.terms], len(names)
    deviations = allocation.scores - np.array([part.scores.mean() for part in allocation.parts])[variables]

    def totals(term: Effect, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(allocation.slots(term), values, allocation.levels(term) * count).reshape(-1, count)

    # A level counts by the geometric mean of its two numbers of scores. The empty effect stands for the means.
    products, expected = (
        np.empty((len(terms), count, count)),
        np.empty((len(terms), len(terms), count, count)),
    )
    for row, term in enumerate(terms):
        roots = totals(term).clip(1) ** 0.5
        products[row] = (scaled := totals(term, deviations) / roots).T @ scaled
        for column, other in enumerate(terms):
            scaled = totals(term | other) / roots[allocation.codes(term)[allocation.first_rows(term | other)]]
            expected[row, column] = scaled.T @ scaled
    found = np.zeros((len(terms), count, count))
    for one, other in np.ndindex(count, count):
        met = np.flatnonzero(expected[..., one, other].diagonal())
        system = expected[met[:, None], met, one, other]
        if np.linalg.matrix_rank(system / system.max(axis=0), tol=1e-9) < len(met):
            raise DataError(
                f"{names[one]!r} and {names[other]!r} share too few levels to separate their covariances."
            )
        found[met, one, other] = np.linalg.solve(system, products[met, one, other])
    coords = {"effect": list(design.effects)} | dict.fromkeys(PAIR, names)
    return xr.DataArray(found[1:], coords, list(coords), name="covariance")


def anova_components(
    source: RatingsSource,
    design: Design | str,
    score: str = "score",
    *,
    target: str = "person",
    variable: str | None = None,
    **reading: Any,
) -> pd.Series:
    """The variance of each effect, from `anova_table`. A negative estimate stays negative.

    With `variable`, these are covariance components, by ``effect``, ``variable`` and ``other_variable``. They come
    from mean products, and are zero where two variables share no level of an effect.

    Examples
    --------
    >>> import bayespsych as bp
    >>> bp.classical.anova_components(bp.datasets.load("shrout_fleiss"), "person x rater").round(2).tolist()
    [2.56, 5.24, 1.02]
    """
    allocation = allocate(source, design, score, target, variable, **reading)
    return _covariances(allocation).to_series() if variable else _henderson(allocation)["variance"]


def anova_dstudy(
    source: RatingsSource,
    study: Design | str,
    n: Mapping[str, Any] | None = None,
    *,
    fixed: str | Sequence[str] = (),
    design: Design | str | None = None,
    score: str = "score",
    target: str = "person",
    variable: str | None = None,
    weights: CompositeWeights = None,
    **reading: Any,
) -> xr.Dataset:
    """The textbook D study: from ANOVA components, counting a negative one as zero.

    `study` is the G study's design. The other arguments and the result are those of `GStudyFit.dstudy`,
    without draws.

    Examples
    --------
    >>> import bayespsych as bp
    >>> ratings = bp.datasets.load("shrout_fleiss")
    >>> round(float(bp.classical.anova_dstudy(ratings, "person x rater", {"rater": 4})["g"]), 2)
    0.91
    """
    allocation = allocate(source, study, score, target, variable, **reading)
    found = (
        _covariances(allocation)
        if variable
        else xr.DataArray(_henderson(allocation)["variance"].clip(lower=0))
    )
    variables = ScoreVariables.of(allocation, target) if variable else None
    whole = Study(
        found, allocation.design, target, allocation.sizes(target), allocation.weights(target), variables
    )
    return whole.dstudy(n, fixed, design, weights)


def icc(
    source: RatingsSource,
    design: Design | str = "person x rater",
    score: str = "score",
    *,
    target: str = "person",
    prob: float = 0.95,
    **reading: Any,
) -> pd.DataFrame:
    """Shrout and Fleiss's six intraclass correlations, with their F-based confidence intervals.

    They need two facets and no missing score. With raters nested in the target only ICC1 and ICC1k exist.

    Returns
    -------
    DataFrame
        ``value``, ``lower`` and ``upper``.

    Examples
    --------
    >>> import bayespsych as bp
    >>> bp.classical.icc(bp.datasets.load("shrout_fleiss"))["value"].round(2).tolist()
    [0.17, 0.29, 0.71, 0.44, 0.62, 0.91]
    """
    from scipy.stats import f

    allocation = allocate(source, design, score, target, None, **reading)
    facet, *others = allocation.sizes(target)
    if others or len(allocation.design.facets) > 2:
        raise ModelError("Intraclass correlations are for a target and one facet. Use anova_dstudy.")
    if not allocation.is_complete(facet, allocation.design.terms[-1]):
        raise DataError(
            "The textbook intraclass correlations need every score. fit_gstudy(...).icc() takes gaps."
        )
    table = _henderson(allocation)
    own = allocation.design.effects[allocation.design.position(target)]
    between, n = table["ms"][own], table["df"][own] + 1
    k = len(allocation.scores) / n
    if between == 0:
        raise DataError(
            f"Every {target!r} has the same mean score, so there is nothing for raters to agree on."
        )

    def bounds(df: float) -> np.ndarray:
        """What the targets' mean square is divided by for the estimate and for each limit."""
        return np.array([1.0, *f.ppf(tails(prob)[::-1], n - 1, df)])

    def one_ratio(error: float, df: float) -> np.ndarray:
        return (between / bounds(df) - error) / (between / bounds(df) + (k - 1) * error)

    single = {"ICC1": one_ratio(table["ss"].drop(own).sum() / (n * (k - 1)), n * (k - 1))}
    if len(table) == 3:
        raters, error = table["ms"].drop(own)
        drag = (k - 1) * error + k * (raters - error) / n
        value = (between - error) / (between + drag)
        # Satterthwaite's degrees of freedom for the mixture of two mean squares.
        parts = np.array([k * value * raters, (n * (1 + (k - 1) * value) - k * value) * error])
        spread = (parts**2 / [k - 1, (n - 1) * (k - 1)]).sum()
        # Raters who never differ leave no mixture, and the limits are 1 whatever its degrees of freedom.
        scaled = between / bounds(parts.sum() ** 2 / spread if spread else 1)
        with np.errstate(divide="ignore"):
            single["ICC2"] = (scaled - error) / (scaled + drag)
        single["ICC3"] = one_ratio(error, (n - 1) * (k - 1))
    # The Spearman-Brown formula falls without bound as r nears -1 / (k - 1), and has no value below that.
    averaged = {
        f"{name}k": np.divide(k * r, 1 + (k - 1) * r, out=np.full(3, -np.inf), where=1 + (k - 1) * r > 0)
        for name, r in single.items()
    }
    return pd.DataFrame(single | averaged, ["value", "lower", "upper"]).T
