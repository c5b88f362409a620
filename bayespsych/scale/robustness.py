"""Whether a finding survives the plausible transformations of its scale."""

from collections.abc import Callable, Sequence
from inspect import unwrap
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.draws import point
from bayespsych.errors import DataError, ModelError, require_known
from bayespsych.scale.bending import bend, standardized
from bayespsych.scale.findings import PLAUSIBLE, Pliability, UnitPliability, bends, smallest_reversal
from bayespsych.scale.gaps import gap
from bayespsych.scale.reweighting import DRAWS, check_units, drawn, record, seeded
from bayespsych.scale.samples import Sample, group_samples, imputations, lined_up, paired_sample
from bayespsych.scale.statistics import READY, OfMeans, Ready, build


def pliability(
    statistic: str | Callable[..., Any],
    *scores: Any,
    limit: float = PLAUSIBLE,
    standardize: str | None = None,
    null: float | None = None,
    by: Any = None,
    covariates: Any = None,
    term: str | None = None,
    paired: bool | None = None,
    cluster: Any = None,
    survey: Any = None,
    missing: Sequence[float] | None = None,
    plausible: bool = False,
    draws: int = DRAWS,
    seed: int | None = None,
) -> Pliability | UnitPliability:
    """Follow a statistic as its scores are bent, and find where its conclusion changes.

    Parameters
    ----------
    statistic : str or callable
        "gap" of ``a, b``; "gap_change" of ``a_before, b_before, a_after, b_after``; "correlation" of
        ``x, y``; "regression" of ``outcome, predictor, ...``; "residuals" or "residual_ranks" of
        ``outcome, prior, ...`` with `by`. Or a function of the bent scores that gives a number, or a Series
        with a number for each unit.
    *scores : array, Series or DataFrame
        Columns of scores or tables of plausible values. All are bent by the same c.
    limit : float
        The largest plausible ``|c|``.
    standardize : {"together", "each", "normal", "none"}
        What is done before bending: one linear transformation for all (the default for gaps and functions),
        one for each column (the default otherwise), normal scores, or nothing.
    null : float
        The value at which the conclusion changes: 0, or 50 for "residual_ranks".
    by : array or Series
        Each person's district or school.
    covariates : DataFrame or Series
        Predictors that are not bent. Text becomes indicators.
    term : str
        The covariate whose coefficient "regression" follows, instead of the first bent predictor's. For text
        it is ``column_label``, the contrast of that label with the first in sorted order.
    paired : bool
        Whether a function's scores are of the same people. It is needed when some are missing.
    cluster, survey, missing, plausible, draws, seed
        As in `gap`. A survey goes with "gap", "gap_change" and "correlation".

    Returns
    -------
    Pliability or UnitPliability
        With ``.table()``, ``.reversal`` and ``.sentence``, and for one result its ``.range``.

    Examples
    --------
    >>> import bayespsych as bp
    >>> rng = np.random.default_rng(1)
    >>> bp.pliability("gap", rng.normal(1, 1, 400), rng.normal(0, 1, 400), seed=1).robust
    True
    """
    statistic = "gap" if callable(statistic) and unwrap(statistic) is unwrap(gap) else statistic
    ready = _describe(statistic, scores, paired)
    options = {"by": by, "covariates": covariates, "term": term, "cluster": cluster, "survey": survey or None}
    _check_options(statistic, ready, scores, **options)
    names = [*ready.scores, *(f"{ready.scores[-1]} {k}" for k in range(2, len(scores)))]
    named = dict(zip(names, scores, strict=False))
    reading: dict[str, Any] = {"missing": missing, "plausible": plausible, "survey": survey}
    beside = pd.DataFrame(() if covariates is None else lined_up(covariates, scores[0], "covariates="))
    units = None if by is None else np.asarray(lined_up(by, scores[0], "by="))
    if ready.paired:
        beside = beside.reset_index(drop=True).reindex(range(np.size(scores[0], 0))).rename(columns=str)
        needed = beside if units is None else pd.concat([beside, pd.Series(units)], axis=1)
        samples = [paired_sample(named, cluster, beside=needed, **reading)]
        beside, units = beside[samples[0].kept], None if units is None else units[samples[0].kept]
    else:
        samples = group_samples(named, cluster, **reading)
    if callable(statistic):
        _check_guesses(samples, paired, standardize)
    function = statistic if callable(statistic) else build(statistic, beside, term, units)
    how = standardize or ("each" if ready.paired and not callable(statistic) else "together")
    if statistic == "regression" and any(len(np.unique(x)) == 2 for x in samples[0].columns[1:]):
        raise DataError(
            "A predictor with two values has no scale to bend. Give it in covariates=, with term=."
        )

    weights = [weight for sample in samples for _ in sample.columns if (weight := sample.weight) is not None]
    weighted = {"weights": weights} if weights else {}

    def bender(*columns: np.ndarray) -> Callable[[float], list[np.ndarray]]:
        standard = standardized(columns, how, ready.paired, weights)
        restore = ready.regression and how == "each"
        units = [x.std(ddof=1) if restore else 1.0 for x in columns]
        return lambda c: [unit * bend(z, c) for unit, z in zip(units, standard, strict=True)]

    benders = [bender(*columns) for columns in imputations(samples)]

    def along(c: float) -> Any:
        return sum(_result(function(*bent(c), **weighted)) for bent in benders) / len(benders)

    grid, null, seed = bends(limit), ready.null if null is None else null, seeded(seed)
    results = [along(c) for c in grid]
    made = record(samples, seed) | {"standardize": how}
    if isinstance(results[0], pd.Series):
        estimate = xr.DataArray(pd.DataFrame(results, grid), dims=["c", "unit"])
        sizes = None if units is None else pd.Series(units).value_counts().sort_index()
        return UnitPliability(ready.title, estimate, null, made | {"method": "point estimates"}, sizes)
    if not np.isfinite(results).all():
        raise DataError(
            f"The {ready.title} is not a finite number at c = {grid[~np.isfinite(results)][0]:g}."
        )
    posterior = None
    if isinstance(function, OfMeans):
        posterior = _draws(function, samples, bender, grid, draws, seed)
    else:
        made["method"] = "point estimates"
    title = ready.title + (f" of {term}" if term else "")
    reversal = smallest_reversal(along, null)
    return Pliability(title, xr.DataArray(results, {"c": grid}), posterior, reversal, null, made)


def _draws(
    statistic: OfMeans, samples: list[Sample], bender: Callable, grid: np.ndarray, draws: int, seed: int
) -> xr.DataArray:
    """Draws at every bend under the same weights, so that each draw is a smooth curve."""
    check_units(samples)

    def features(*columns: np.ndarray) -> list[np.ndarray]:
        bent = bender(*columns)
        return [np.hstack(parts) for parts in zip(*(statistic.features(*bent(c)) for c in grid), strict=True)]

    def value(means: list[np.ndarray], squares: list[np.ndarray]) -> np.ndarray:
        by_bend = [m.reshape(len(m), len(grid), -1) for m in means]
        return statistic.value(by_bend, [s[:, None] for s in squares])

    return drawn(samples, features, value, draws=draws, seed=seed, c=grid)


def _describe(statistic: Any, scores: Sequence[Any], paired: bool | None) -> Ready:
    if callable(statistic):
        if not scores:
            raise ModelError(
                "Give the scores after the statistic: pliability(statistic, scores_a, scores_b)."
            )
        return Ready("statistic", tuple(f"scores {k + 1}" for k in range(len(scores))), bool(paired))
    if not isinstance(statistic, str):
        raise ModelError('The statistic comes first, as a name or a function: pliability("gap", a, b).')
    require_known(statistic, READY, "statistic")
    ready = READY[statistic]
    if not scores or (len(scores) != len(ready.scores) and not ready.regression):
        raise ModelError(
            f"{statistic!r} takes the scores {', '.join(ready.scores)}; {len(scores)} were given."
        )
    return ready


def _check_options(statistic: Any, ready: Ready, scores: Sequence[Any], **options: Any) -> None:
    """Refuse a keyword that this statistic would ignore, or lacks."""
    by_unit = statistic in ("residuals", "residual_ranks")
    used = {
        "by": by_unit,
        "covariates": ready.regression,
        "term": statistic == "regression",
        "cluster": not by_unit and not callable(statistic),
        "survey": not ready.regression and not callable(statistic),
    }
    for name, value in options.items():
        if value is not None and not used[name]:
            raise ModelError(f"{name}= does not apply to the {ready.title} that was asked for. Leave it out.")
    if by_unit and options["by"] is None:
        raise ModelError(f"{statistic!r} needs by=, each person's district or school.")
    if statistic == "regression" and len(scores) == 1 and options["term"] is None:
        raise ModelError("'regression' needs a predictor after the outcome, or covariates= with term=.")


def _check_guesses(samples: list[Sample], paired: bool | None, standardize: str | None) -> None:
    """Refuse to guess what a user's function means, where the guess would change the answer."""
    if paired is None and len(samples) > 1 and not all(sample.kept.all() for sample in samples):
        raise DataError(
            "Some scores are missing. Give paired=True if the columns are about the same people, "
            "or paired=False if they are separate groups."
        )
    means, sds = np.array([(x.mean(), x.std()) for x in imputations(samples)[0]]).T
    if standardize is None and (sds.max() > 4 * sds.min() or np.ptp(means) > 6 * sds.max()):
        raise DataError(
            'The scores seem to be on different scales. Give standardize="each" if they are, '
            'or standardize="together" if they are on one.'
        )


def _result(value: Any) -> Any:
    """What a statistic gave, as a number or a Series."""
    if isinstance(value, xr.DataArray):
        value = point(value).to_pandas()
    if isinstance(value, xr.Dataset | tuple | dict) or np.ndim(value) > 1 or value is None:
        raise ModelError(f"The statistic must give one number or a Series; it gave a {type(value).__name__}.")
    return pd.Series(value, dtype=float) if np.ndim(value) else float(value)
