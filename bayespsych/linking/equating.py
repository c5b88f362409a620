"""Tables that turn one form's sum scores into another's."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from bayespsych.draws import sample_dims
from bayespsych.errors import ModelError
from bayespsych.irt import ItemBank


def paired(first: ItemBank, second: ItemBank) -> tuple[ItemBank, ItemBank]:
    """Two banks with equally many chains and draws, so that their draws pair off."""
    sizes = [{dim: bank.parameters.sizes[dim] for dim in bank.draw_dims} for bank in (first, second)]
    if not all(sizes) or sizes[0] == sizes[1]:
        if all(sizes) and not all(first.a[dim].equals(second.a[dim]) for dim in sizes[0]):
            return _first_draws(first, sizes[0]), _first_draws(second, sizes[0])
        return first, second
    kept = {dim: min(size.get(dim, 1) for size in sizes) for dim in sizes[0] | sizes[1]}
    return _first_draws(first, kept), _first_draws(second, kept)


def _first_draws(bank: ItemBank, sizes: dict[str, int]) -> ItemBank:
    def cut(draws: Any) -> Any:
        dims = sample_dims(draws)
        return draws.isel({d: slice(sizes[d]) for d in dims}).assign_coords(
            {d: range(sizes[d]) for d in dims}
        )

    return bank.map(cut)


def true_score_equating(new: ItemBank, base: ItemBank) -> xr.DataArray:
    """For each sum score on the new form, the base form's expected score at the same theta.

    Below the score that guessing alone gives, the table is a straight line from the lowest score to the two
    forms' chance scores. A perfect score maps to a perfect score.

    Parameters
    ----------
    new, base : ItemBank
        The items of each form, on one scale.

    Returns
    -------
    DataArray
        Along ``sum_score``, with the banks' draws.

    Examples
    --------
    >>> import bayespsych as bp
    >>> hard, easy = bp.ItemBank(a=1, b=[1, 1], D=1), bp.ItemBank(a=1, b=[0, 0], D=1)
    >>> bp.linking.true_score_equating(hard, easy).round(3).values.tolist()
    [0.0, 1.462, 2.0]
    """
    new, base = paired(new.scored, base.scored)
    # Close together where the curves are steep, and far enough out to reach their asymptotes.
    theta = np.median(base.mean) + np.median(base.sd) * np.sinh(np.linspace(-5, 5, 401))
    scores = new.point().sum_score_likelihood(0.0)["sum_score"].to_numpy()
    ends = [np.sum(bank.layout.score_range, axis=1) for bank in (new, base)]

    def convert(own: np.ndarray, other: np.ndarray) -> np.ndarray:
        inside = np.interp(
            scores[1:-1], np.r_[ends[0][0], own, ends[0][1]], np.r_[ends[1][0], other, ends[1][1]]
        )
        return np.r_[ends[1][0], inside, ends[1][1]]

    curves = (bank.test_characteristic(theta) for bank in (new, base))
    return _by_draw(convert, *curves, dims=("theta", "theta"), scores=scores)


def observed_score_equating(
    new: ItemBank, base: ItemBank, theta: Any = None, weights: Any = None
) -> xr.DataArray:
    """For each sum score on the new form, the base form's score with the same percentile rank.

    Both forms' score distributions are those that the model implies in one population.

    Parameters
    ----------
    new, base : ItemBank
        The items of each form, on one scale.
    theta, weights : array, optional
        The population, as nodes and their weights. By default it is the new bank's population.

    Returns
    -------
    DataArray
        Along ``sum_score``, with the banks' draws. Scores are spread evenly over their unit, so the table
        can reach half a point beyond the base form's range.

    Examples
    --------
    >>> import bayespsych as bp
    >>> form = bp.ItemBank(a=1, b=[0, 1], D=1)
    >>> bp.linking.observed_score_equating(form, form).round(6).values.tolist()
    [0.0, 1.0, 2.0]
    """
    new, base = paired(new.scored, base.scored)
    density: Any
    if theta is None and weights is None:
        theta = max(new.grid(reach=6.0), base.point().replace(population=new.prior).grid(reach=6.0), key=len)
        density = xr.DataArray(new.prior.weights(theta), dims=(*new.draw_dims, "theta"))
    else:
        theta, checked = quadrature(theta, weights)
        density = xr.DataArray(checked, dims="theta")
    own, other = (xr.dot(bank.sum_score_likelihood(theta), density, dim="theta") for bank in (new, base))
    values = other["sum_score"].to_numpy()
    half = np.diff(values).min() / 2
    edges = np.column_stack([values - half, values + half]).ravel()

    def convert(mine: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        # Each tail is summed from its own end, where tiny probabilities keep their digits.
        def from_below(p: np.ndarray, q: np.ndarray, at: np.ndarray) -> np.ndarray:
            return np.interp(p.cumsum() - p / 2, np.r_[0, q.cumsum()].repeat(2)[1:-1], at)

        upper = from_below(mine[::-1], theirs[::-1], edges[::-1])[::-1]
        return np.where(mine.cumsum() < 0.5, from_below(mine, theirs, edges), upper)

    other = other.rename(sum_score="base_score")
    return _by_draw(convert, own, other, dims=("sum_score", "base_score"), scores=own["sum_score"].to_numpy())


def quadrature(theta: Any, weights: Any) -> tuple[np.ndarray, np.ndarray]:
    """A user's nodes and weights, checked. The weights sum to one, and are equal if none are given."""
    nodes = np.asarray(np.nan if theta is None else theta, dtype=float)
    mass = np.ones_like(nodes) if weights is None else np.asarray(weights, dtype=float)
    if nodes.ndim != 1 or mass.shape != nodes.shape or not np.isfinite(nodes + mass).all():
        raise ModelError("Give theta= as a list of finite nodes, and weights= as one number for each.")
    if (mass < 0).any() or not mass.sum() > 0:
        raise ModelError("No weight can be negative, and some must be positive.")
    return nodes, mass / mass.sum()


def _by_draw(
    convert: Callable[..., np.ndarray], *curves: xr.DataArray, dims: tuple[str, str], scores: np.ndarray
) -> xr.DataArray:
    core = [[dim] for dim in dims]
    table = xr.apply_ufunc(convert, *curves, input_core_dims=core, output_core_dims=[["to"]], vectorize=True)
    return table.rename(to="sum_score").assign_coords(sum_score=scores).rename("equivalent")
