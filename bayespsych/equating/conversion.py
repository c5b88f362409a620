"""Draws of a conversion table, by the Bayesian bootstrap."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.bootstrap import Units, indicators, student_concentration
from bayespsych.draws import summarize
from bayespsych.equating.design import EquatingDesign, ScoreRange, checked_design
from bayespsych.equating.functions import METHODS
from bayespsych.errors import ModelError, require_whole
from bayespsych.scale.reweighting import CHUNK_CELLS, DRAWS, check_units, record, seeded
from bayespsych.scale.samples import Sample, group_samples

# With fewer people at or beyond a score, percentile ranks there rest on a handful, or on the smoothing alone.
FEW_BEYOND = 10


def equate(
    new: Any,
    base: Any,
    method: str,
    *,
    anchor: Any = None,
    weight: float = 1,
    external: bool = False,
    smooth: int | None = None,
    score_range: ScoreRange = None,
    base_range: ScoreRange = None,
    anchor_range: ScoreRange = None,
    cluster: Any = None,
    draws: int = DRAWS,
    seed: int | None = None,
) -> xr.DataArray:
    """The base form's equivalent of each score on the new form, with the error of equating.

    Parameters
    ----------
    new, base : array or Series
        The total of each person who took that form, as a whole number.
    method : str
        For random groups, "mean", "linear" or "equipercentile". With an anchor, "tucker", "levine" (observed
        scores), "frequency-estimation", "chained-linear" or "chained-equipercentile".
    anchor : pair of arrays
        The same people's scores on the anchor: the new form's, then the base form's.
    weight : float
        The share of the new form's group in the synthetic population. Chained methods and random groups give
        the same for any weight.
    external : bool
        That the anchor does not count in the totals. Only Levine's method depends on it.
    smooth : int, optional
        The degree of log-linear presmoothing, which keeps so many moments. For methods of percentile ranks.
    score_range, base_range, anchor_range : (lowest, highest), optional
        The possible scores; by default from 0 to the highest seen. `score_range` is for both forms, unless
        `base_range` is given too.
    cluster : pair of arrays, optional
        Each person's school or other sampling unit. A label that is in both groups is one unit.
    draws, seed : int

    Returns
    -------
    DataArray
        Draws by ``score``, neither rounded nor cut to the base form's range. The coordinates ``classical``,
        ``people`` and ``sparse`` are those of `conversion_table`, and ``attrs`` record what made the draws.

    Examples
    --------
    >>> import bayespsych as bp
    >>> rng = np.random.default_rng(1)
    >>> hard, easy = rng.binomial(20, 0.5, 2000), rng.binomial(20, 0.6, 2000)
    >>> round(bp.summarize(bp.equate(hard, easy, "equipercentile", smooth=3, seed=1)).loc[10, "median"])
    12
    """
    draws, seed = require_whole(draws, "draws=", 1), require_whole(seeded(seed), "seed=", 0)
    ranges = score_range, base_range, anchor_range
    design = checked_design(new, base, method, anchor, weight, external, smooth, ranges)
    samples = group_samples({"the new form": new, "the base form": base}, cluster, missing=[])
    check_units(samples)
    classical, rng = design.equivalents(), np.random.default_rng(seed)
    values = np.concatenate([design.equivalents(shares) for shares in _shares(design, samples, draws, rng)])
    people, others = (
        (group.of_total * sample.size).round().astype(int)
        for group, sample in zip(design.groups, samples, strict=True)
    )
    own, other = (np.minimum(n.cumsum(), n[::-1].cumsum()[::-1]) for n in (people, others))
    beyond = np.minimum(own, np.interp(classical.round(), design.groups[1].totals, other))
    coords = {
        "chain": [0],
        "draw": np.arange(draws),
        "score": design.groups[0].totals.astype(int),
        "classical": ("score", classical),
        "people": ("score", people),
        "sparse": ("score", beyond < FEW_BEYOND),
    }
    return xr.DataArray(
        values[None], coords, ("chain", "draw", "score"), "equivalent", _record(design, samples, seed)
    )


def conversion_table(draws: xr.DataArray, prob: float = 0.95) -> pd.DataFrame:
    """The draws of `equate`, summarised beside the classical values.

    Returns
    -------
    DataFrame
        By ``score``: the ``people`` who have it, the ``classical`` equivalent, the ``median``, ``lower`` and
        ``upper`` of the draws, their ``sd``, which is the standard error of equating, and ``sparse``, which marks
        scores with fewer than ten people at or beyond them, or their equivalents.

    Examples
    --------
    >>> draws = equate(range(20), range(3, 23), "mean", seed=1)
    >>> float(conversion_table(draws).loc[10, "classical"].round(6))
    13.0
    """
    if "classical" not in getattr(draws, "coords", ()):
        raise ModelError("Give the draws that bp.equate returns.")
    table = summarize(draws, prob).assign(**{name: draws[name] for name in ("people", "classical", "sparse")})
    return table[["people", "classical", "median", "lower", "upper", "sd", "sparse"]]


def side_by_side(draws: Sequence[xr.DataArray], prob: float) -> dict[str, pd.DataFrame]:
    """The conversion tables of several equatings of one form, each under a name of its own."""
    tables: dict[str, pd.DataFrame] = {}
    for place, each in enumerate(draws, 1):
        table, made = conversion_table(each, prob), each.attrs
        name = METHODS[made["method"]].title + f" (smoothed, {made['smooth']})" * bool(made["smooth"])
        tables[f"{name} no. {place}" if name in tables else name] = table
    if len({tuple(table.index) for table in tables.values()}) != 1:
        raise ModelError("Give one or more results of bp.equate, all for the same scores of the new form.")
    return tables


def _shares(
    design: EquatingDesign, samples: Sequence[Sample], draws: int, rng: np.random.Generator
) -> Iterator[list[np.ndarray]]:
    """Each group's shares ``(draw, cell)``, some draws at a time."""
    sizes = [group.shares.size for group in design.groups]
    if samples[0].cluster is None:
        # The weights of people who share a cell sum to one gamma variable, so their number costs nothing.
        shapes = [
            group.shares.ravel() * sample.size * student_concentration(sample.size)
            for group, sample in zip(design.groups, samples, strict=True)
        ]
        step = max(CHUNK_CELLS // max(sizes), 1)
        for start in range(0, draws, step):
            yield [rng.dirichlet(shape, min(step, draws - start)) for shape in shapes]
        return
    units = Units.shared([sample.cluster for sample in samples])
    parts = zip(units, design.cells, sizes, strict=True)
    totals = [own.totals(indicators(cells, size)) for own, cells, size in parts]
    shape = student_concentration(min(sample.effective_units for sample in samples))
    step = max(CHUNK_CELLS // max(*sizes, units[0].count), 1)
    for start in range(0, draws, step):
        weights = units[0].weights((min(step, draws - start),), rng, shape)
        yield [counts / counts.sum(axis=1, keepdims=True) for counts in (weights @ own for own in totals)]


def _record(design: EquatingDesign, samples: Sequence[Sample], seed: int) -> dict[str, Any]:
    """In a form that netCDF stores. Each pair is the new form's, then the base form's."""
    made, (x, y) = record(samples, seed), design.groups
    m = {
        name: np.concatenate(pair)
        for name, *pair in zip(x.moments()._fields, x.moments(), y.moments(), strict=True)
    }
    digest = hashlib.sha256(b"".join(a.tobytes() for g in (x, y) for a in (g.totals, g.anchors, g.shares)))
    found = {name: made[name] for name in ("n", "clusters", "effective_units", "seed") if name in made} | {
        "method": design.method,
        "smooth": design.smooth or 0,
        "score_range": x.totals[[0, -1]].astype(int),
        "base_range": y.totals[[0, -1]].astype(int),
        "total_mean": m["mean"],
        "total_sd": np.sqrt(m["variance"]),
        "checksum": digest.hexdigest(),
        "notes": "\n".join(design.notes),
    }
    if METHODS[design.method].anchored:
        found |= {
            "anchor": "external" if design.external else "internal",
            "weight": design.weight,
            "anchor_range": x.anchors[[0, -1]].astype(int),
            "anchor_mean": m["anchor_mean"],
            "anchor_sd": np.sqrt(m["anchor_variance"]),
            "correlation": m["covariance"] / np.sqrt(m["variance"] * m["anchor_variance"]),
        }
    return {name: np.asarray(value).tolist() for name, value in found.items()}
