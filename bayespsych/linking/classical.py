"""Classical links between two banks."""

from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from bayespsych.data import Responses
from bayespsych.data.weighting import population_weights
from bayespsych.errors import DataError, ModelError, listing, require_known, warn
from bayespsych.irt import ItemBank, curves
from bayespsych.linking.equating import paired, quadrature
from bayespsych.linking.joining import Anchors, chosen_anchors, numbered, require_distinct_names

METHODS = ("mean-mean", "mean-sigma", "haebara", "stocking-lord")
# Two calibrations of the same items place them far more alike than this.
LEAST_CORRELATION = 0.8


def link(
    new_bank: ItemBank,
    base_bank: ItemBank,
    method: str = "stocking-lord",
    *,
    anchors: Anchors = None,
    theta: Any = None,
    weights: Any = None,
    symmetric: bool = False,
    new_weights: Any = None,
) -> tuple[Any, Any]:
    """The change of scale that carries one separate calibration onto another.

    Parameters
    ----------
    new_bank, base_bank : ItemBank
        If either has draws, the link is made draw by draw.
    method : {"mean-mean", "mean-sigma", "haebara", "stocking-lord"}
        The first two match moments of the anchors' slopes and thresholds. Haebara matches their curves one by
        one, and Stocking-Lord their sum.
    anchors : "all" or list of str, optional
        By default the shared names.
    theta, weights : array, optional
        Where the curves are compared: by default at 61 points within six SDs of the base population's mean,
        with normal weights. Nodes given alone are weighted equally.
    symmetric : bool
        Whether to add the loss on the new scale to that on the base scale.
    new_weights : array, optional
        The nodes' weights on the new scale, where they differ from `weights`.

    Returns
    -------
    slope, intercept : float or DataArray
        ``base theta = slope * new theta + intercept``; see ``new_bank.rescaled(slope, intercept)``.

    Examples
    --------
    >>> import bayespsych as bp
    >>> base = bp.ItemBank(a=[2, 2], b=[0, 1], items=["u", "v"], D=1)
    >>> new = bp.ItemBank(a=[1, 1], b=[-1, 1], items=["u", "v"], D=1)
    >>> bp.classical.link(new, base, "mean-sigma")
    (0.5, 0.5)
    """
    method = str(method).lower().replace("_", "-")
    require_known(method, METHODS, "linking method")
    new, base = paired(*_anchors(new_bank, base_bank, anchors))
    if method == "mean-sigma":
        spreads = [bank.threshold.std("step") for bank in (base, new)]
        if not all((spread > 1e-12).all() for spread in spreads):
            raise ModelError("Mean-sigma needs anchors of different difficulty. Use another method.")
        slope = spreads[0] / spreads[1]
    else:
        slope = new.a.mean("item") / base.a.mean("item")
    intercept = base.threshold.mean("step") - slope * new.threshold.mean("step")
    if method in ("haebara", "stocking-lord"):
        if theta is None and weights is None and new_weights is None:
            standard = np.linspace(-6, 6, 61)
            grids = [
                quadrature(np.median(bank.mean) + np.median(bank.sd) * standard, np.exp(-(standard**2) / 2))
                for bank in (base, new)
            ]
        else:
            new_weights = weights if new_weights is None else new_weights
            grids = [quadrature(theta, weights), quadrature(theta, new_weights)]
        # The thresholds of flat items are wild, and their intercepts are not.
        start = (slope * new.d - slope * base.d).mean("item") / new.a.mean("item")
        slope, intercept = _match_curves(new, base, slope, start, method, grids[: 1 + symmetric])
    if slope.ndim:
        return slope.rename("slope"), intercept.rename("intercept")
    return float(slope), float(intercept)


def _anchors(new: ItemBank, base: ItemBank, anchors: Anchors) -> tuple[ItemBank, ItemBank]:
    if not (isinstance(new, ItemBank) and isinstance(base, ItemBank)):
        raise ModelError("A classical link takes two banks, such as fit.bank or bp.ItemBank(...).")
    shared = [item for item in base.items if item in new.items]
    if not shared:
        raise DataError("The banks have no item in common. Give the anchors one name in both.")
    every_name = len(shared) == min(len(new.items), len(base.items))
    chosen = chosen_anchors(shared, anchors)
    one, other = new.select(chosen), base.select(chosen)
    if unlike := list(compress(chosen, one.layout.n_categories != other.layout.n_categories)):
        raise DataError(
            f"The anchor {listing(unlike)} has other categories in each bank. Choose with anchors=."
        )
    if anchors is None and every_name and len(shared) > 4:
        # Banks often hold the anchors alone, so the parameters decide whether the names can be trusted.
        if pd.Series(one.point().b).corr(pd.Series(other.point().b), "spearman") < LEAST_CORRELATION:
            require_distinct_names(new.items, base.items, "The banks differ in their difficulties, yet")
        elif numbered(shared):
            warn(f"All of {listing(shared, 3)} were taken for anchors. Confirm or narrow that with anchors=.")
    return one, other


def _match_curves(
    new: ItemBank,
    base: ItemBank,
    slope: xr.DataArray,
    intercept: xr.DataArray,
    method: str,
    grids: list[tuple[np.ndarray, np.ndarray]],
) -> tuple[xr.DataArray, xr.DataArray]:
    intercept = intercept.transpose(*slope.dims)
    found = np.column_stack([np.log(slope.to_numpy()).ravel(), intercept.to_numpy().ravel()])
    flat = [
        {
            name: values.broadcast_like(slope).transpose(*slope.dims, ...).to_numpy().reshape(len(found), -1)
            for name, values in bank.parameters.items()
        }
        for bank in (base, new)
    ]
    gains = np.concatenate([np.subtract(points, min(points)) for points in base.layout.points])

    def residuals_of(some: slice) -> Callable[[np.ndarray], np.ndarray]:
        def curve(side: int, nodes: np.ndarray) -> np.ndarray:
            parameters: Any = {name: values[some] for name, values in flat[side].items()}
            table = np.exp(curves.log_probs((base, new)[side].layout, parameters, nodes))
            return table if method == "haebara" else (gains @ table)[:, None]

        targets = [curve(side, nodes) for side, (nodes, _) in enumerate(grids)]

        def residuals(line: np.ndarray) -> np.ndarray:
            a, b = np.exp(line[:, :1]), line[:, 1:]
            parts = [
                (targets[side] - curve(1 - side, a * nodes + b if side else (nodes - b) / a)) * np.sqrt(mass)
                for side, (nodes, mass) in enumerate(grids)
            ]
            return np.concatenate(parts, axis=-1).reshape(len(line), -1)

        return residuals

    each = max(2**17 // (len(gains) * len(grids[0][0])), 1)
    for first in range(0, len(found), each):
        some = slice(first, first + each)
        found[some] = _least_squares(residuals_of(some), found[some])
    log_slopes, intercepts = found.T.reshape(2, *slope.shape)
    return slope.copy(data=np.exp(log_slopes)), slope.copy(data=intercepts)


def _least_squares(residuals: Callable[[np.ndarray], np.ndarray], line: np.ndarray) -> np.ndarray:
    """Gauss-Newton steps on many small problems at once, one to a row."""
    now, reach = residuals(line), np.ones((len(line), 1))
    for _ in range(200):
        jacobian = np.stack([(residuals(line + nudge) - now) / 1e-6 for nudge in 1e-6 * np.eye(2)], axis=1)
        step = -(np.linalg.pinv(jacobian @ jacobian.mT) @ (jacobian @ now[..., None]))[..., 0]
        step *= reach / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
        if np.abs(step).max() < 1e-5:
            return line + step
        tried = residuals(line + step)
        better = (tried**2).sum(axis=1, keepdims=True) <= (now**2).sum(axis=1, keepdims=True)
        line, now = np.where(better, line + step, line), np.where(better, tried, now)
        reach = np.where(better, np.minimum(2 * reach, 1), reach / 4)
    raise ModelError(
        "The anchors' curves could not be matched. Look at the delta plot for items that differ."
    )


def delta_plot(data: Responses, reference: str, focal: str, *, threshold: float = 3.0) -> pd.DataFrame:
    """Angoff's delta plot: common items' difficulties in two groups, and their distance from a line.

    A difficulty is ``13 - 4 probit(p)``, p being the mean score as a share of the item's range. The line is
    the major axis of the items that are not outliers.

    Parameters
    ----------
    data : Responses
        Read with ``group=``, or from `bayespsych.linking.join`.
    reference, focal : str
    threshold : float
        An outlier lies this many robust SDs from the line, and this many standard errors.

    Returns
    -------
    DataFrame
        By item: ``reference`` and ``focal`` deltas, ``distance`` (positive if harder for the focal group)
        and ``outlier``. Its ``attrs`` hold the line's ``slope`` and ``intercept``.

    Examples
    --------
    >>> import bayespsych as bp
    >>> data = bp.linking.join(bp.simulate.linked_forms(outlier=0.8, seed=1).forms)
    >>> bp.classical.delta_plot(data, "2012", "2013")["distance"].idxmax()
    'anchor01'
    """
    if data.group is None:
        raise DataError("A delta plot compares groups. Read the data with group=.")
    scores = data.scores.to_pandas()
    weights = scores.notna().mul(population_weights(data), axis=0)
    weights /= weights.where(scores.notna()).groupby(data.group).transform("mean")
    shares = (weights * (scores - scores.min()) / (scores.max() - scores.min())).groupby(data.group)
    for name in (reference, focal):
        require_known(name, list(shares.groups), "group", DataError)
    n = shares.count().loc[[reference, focal]].T
    n = n[(n > 0).all(axis=1)]
    if n.empty:
        raise DataError(f"Groups {reference!r} and {focal!r} answered no item in common.")
    # Half a response each way keeps an item that everyone passed finite.
    p = ((shares.sum().T.loc[n.index, n.columns] + 0.5) / (n + 1)).to_numpy()
    delta = 13 - 4 * ndtri(p)
    se = np.sqrt((32 * np.pi * np.exp(ndtri(p) ** 2) * p * (1 - p) / n.to_numpy()).mean(axis=1))

    outlier, slope = np.zeros(len(delta), bool), 1.0
    for _ in range(10):
        kept = delta[~outlier]
        if len(kept) > 2:
            direction = np.linalg.eigh(np.cov(kept.T))[1][:, -1]
            slope = direction[1] / direction[0] if direction.prod() > 0 else 1.0
        intercept = kept[:, 1].mean() - slope * kept[:, 0].mean()
        distance = (delta[:, 1] - intercept - slope * delta[:, 0]) / np.hypot(slope, 1)
        off = np.abs(distance - np.median(distance))
        found = (off > threshold * np.maximum(1.4826 * np.median(off), se)) & (len(delta) > 3)
        if (found == outlier).all():
            break
        outlier = found
    columns = {"reference": delta[:, 0], "focal": delta[:, 1], "distance": distance, "outlier": outlier}
    table = pd.DataFrame(columns, n.index)
    table.attrs = {"slope": float(slope), "intercept": float(intercept)}
    return table
