"""Gaps between two groups: in SDs, as a probability, and in percent above a cut."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import ndtri

from bayespsych.bootstrap import indicators
from bayespsych.errors import DataError, ModelError, warn
from bayespsych.scale.bending import standardized
from bayespsych.scale.reweighting import DRAWS, check_units, drawn, record, seeded
from bayespsych.scale.samples import Sample, group_samples

MOST_CUTS = 99
# Each bin costs a survey a total for every replicate, so it has fewer.
FINE_CUTS, SURVEY_CUTS = 1000, 250


def gap(
    scores_a: Any,
    scores_b: Any,
    *,
    cluster: Any = None,
    survey: Any = None,
    missing: Sequence[float] | None = None,
    plausible: bool = False,
    draws: int = DRAWS,
    seed: int | None = None,
) -> xr.Dataset:
    """The gap between two groups, a minus b, by the Bayesian bootstrap.

    Parameters
    ----------
    scores_a, scores_b : array, Series or DataFrame
        A score for each person, or a table with a column for each plausible value. People whose score is
        NaN are left out, with a warning. EAPs are refused, because they are shrunk: use ``fit.gap``.
    cluster : pair of arrays, or Series
        Each person's school or other sampling unit: an array for each group, or one Series that shares the
        index of the scores. Whole clusters are then reweighted.
    survey : ``data.survey``, or False
        The design of the data whose IDs index the scores. The draws are then design-based.
    missing : sequence of float
        Codes for a missing score. Unless this is ``[]``, a -99 or 999 far from the rest is refused.
    plausible : bool
        That a table's columns are plausible values, if their names do not hold "pv".
    draws, seed : int

    Returns
    -------
    Dataset
        Draws of ``d``, the difference of means over the root mean variance; ``p_superior``, the probability
        that a person of a outscores one of b, ties counting half; and ``v``, that probability on the scale
        of d. Its ``attrs`` hold the counts and the seed.

    Examples
    --------
    >>> import bayespsych as bp
    >>> rng = np.random.default_rng(1)
    >>> draws = bp.gap(rng.normal(0.5, 1, 400), rng.normal(0, 1, 400), seed=1)
    >>> list(bp.summarize(draws).index)
    ['d', 'p_superior', 'v']
    """
    samples, seed = two_groups(scores_a, scores_b, cluster, missing, plausible, survey), seeded(seed)
    features = partial(gap_features, fine=FINE_CUTS if samples[0].survey is None else SURVEY_CUTS)
    both = drawn(samples, features, gap_values, draws=draws, seed=seed, what=["d", "p_superior"])
    d, p = both.to_dataset("what").data_vars.values()
    a, b = (sample.columns[0] for sample in samples)
    if a.min() > b.max() or b.min() > a.max():
        warn("The groups' scores do not overlap, so V is infinite and P has no interval.")
        p = xr.full_like(p, float(a.min() > b.max()))
    p = p.clip(0, 1)
    return xr.Dataset({"d": d, "p_superior": p, "v": np.sqrt(2) * ndtri(p)}, attrs=record(samples, seed))


def percent_above(
    scores_a: Any,
    scores_b: Any,
    cuts: ArrayLike | None = None,
    *,
    cluster: Any = None,
    survey: Any = None,
    missing: Sequence[float] | None = None,
    plausible: bool = False,
    draws: int = DRAWS,
    seed: int | None = None,
) -> xr.Dataset:
    """Each group's percent at or above a cut, and the gap between them, along the range of cuts.

    Parameters
    ----------
    cuts : array, optional
        By default every score but the lowest, or the percentiles if there are more than 100.
    scores_a, scores_b, cluster, survey, missing, plausible, draws, seed
        As in `gap`.

    Returns
    -------
    Dataset
        Draws of ``percent_a``, ``percent_b`` and ``gap`` (in percentage points) along ``cut``.

    Examples
    --------
    >>> percent_above(range(5, 45), range(40), cuts=[10, 20], seed=1)["gap"].sizes["cut"]
    2
    """
    samples, seed = two_groups(scores_a, scores_b, cluster, missing, plausible, survey), seeded(seed)
    if cuts is None:
        scores = np.concatenate([sample.columns[0].ravel() for sample in samples])
        cuts = np.unique(scores)[1:]
        if len(cuts) > MOST_CUTS:
            cuts = np.quantile(scores, np.arange(1, MOST_CUTS + 1) / (MOST_CUTS + 1), method="higher")
    at = as_cuts(cuts)
    results = drawn(
        samples,
        lambda *groups: [bins(x, at) for x in groups],
        lambda shares, _: 100 * at_or_above(np.stack(shares, axis=1)),
        draws=draws,
        seed=seed,
        what=["percent_a", "percent_b"],
        cut=at,
    )
    percent = results.clip(0, 100).to_dataset("what")
    return percent.assign(gap=percent["percent_a"] - percent["percent_b"]).assign_attrs(record(samples, seed))


def two_groups(
    a: Any, b: Any, cluster: Any, missing: Sequence[float] | None, plausible: bool, survey: Any = None
) -> list[Sample]:
    """Two groups' scores, checked for all that a gap needs."""
    reading = {"missing": missing, "plausible": plausible, "survey": survey}
    samples = group_samples({"scores_a": a, "scores_b": b}, cluster, **reading)
    if not any(np.ptp(sample.columns[0]) for sample in samples):
        raise DataError("The scores do not vary within either group, so a gap has no unit. Check the column.")
    check_units(samples)
    return samples


def as_cuts(cuts: ArrayLike) -> np.ndarray:
    """Distinct cuts in rising order."""
    at = np.unique(np.asarray(cuts))
    if not len(at) or at.dtype.kind not in "iuf" or not np.isfinite(at).all():
        raise ModelError(f"cuts= takes a list of finite scores, such as [200, 250]; it is {cuts!r}.")
    return at.astype(float)


def bins(scores: np.ndarray, cuts: np.ndarray) -> Any:
    """Indicators of how many cuts each score reaches."""
    return indicators(np.searchsorted(cuts, scores, side="right"), len(cuts) + 1)


def at_or_above(shares: np.ndarray) -> np.ndarray:
    """From the shares in `bins` to the share that reaches each cut."""
    return np.cumsum(shares[..., :0:-1], axis=-1)[..., ::-1]


def moments(x: np.ndarray) -> np.ndarray:
    """Features whose means give a group's mean and variance."""
    centred = x - x.mean()
    return np.column_stack([x, centred, centred**2])


def standardized_difference(means: Sequence[np.ndarray], squares: Sequence[Any]) -> np.ndarray:
    """d from the means of two groups' `moments`, and their summed squared weights.

    Under equal weights the variances divide by n - 1. Unequal ones would otherwise shrink them, and inflate
    d.
    """
    variance = sum(
        np.abs(m[..., 2] - m[..., 1] ** 2) / np.maximum(1 - s, 1e-12)
        for m, s in zip(means, squares, strict=True)
    )
    return (means[0][..., 0] - means[1][..., 0]) / np.sqrt(variance / 2)


def gap_features(a: np.ndarray, b: np.ndarray, fine: int = SURVEY_CUTS) -> list[Any]:
    """Each group's `moments`, and its `bins` at about `fine` places."""
    cuts = np.union1d(a, b)[1:]
    if len(cuts) > 2 * fine:
        # Ties within so narrow a bin do not move P, as long as a score that many share has a bin to itself.
        ordered = np.sort(np.concatenate([a, b]))
        kept = np.searchsorted(cuts, ordered[:: len(ordered) // fine])
        cuts = cuts[np.union1d(kept, kept + 1).clip(max=len(cuts) - 1)]
    return [
        sparse.hstack([sparse.csr_array(moments(z)), bins(x, cuts)], format="csr")
        for x, z in zip((a, b), standardized([a, b], "together", paired=False), strict=True)
    ]


def gap_values(means: list[np.ndarray], squares: list[np.ndarray]) -> np.ndarray:
    """d and P from the means of `gap_features`."""
    share_a, share_b = (m[:, 3:] for m in means)
    superior = (share_a * (np.cumsum(share_b, axis=1) - share_b / 2)).sum(axis=1)
    return np.column_stack([standardized_difference(means, squares), superior])
