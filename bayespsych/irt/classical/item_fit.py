"""Orlando and Thissen's S-X2 and Yen's Q3, with the item parameters held at their point values."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from bayespsych.data import Responses
from bayespsych.data.responses import require_no_survey
from bayespsych.errors import DataError
from bayespsych.irt.bank import ItemBank
from bayespsych.irt.encoding import encode, padded_points

LEAST_EXPECTED = 1.0


def q3(data: Responses, bank: ItemBank) -> pd.DataFrame:
    """Yen's (1984) Q3: correlations of the items' residuals at each person's EAP.

    Under local independence the values centre a little below zero, near -1 / (items - 1). Each pair uses
    the people who answered both.

    Examples
    --------
    >>> import bayespsych as bp
    >>> bank = bp.ItemBank(a=[0.99, 1.08, 1.71, 0.76, 0.74], d=[1.86, 0.81, 1.81, 0.49, 1.85])
    >>> round(float(bp.classical.q3(bp.datasets.load("lsat7"), bank).loc["item1", "item3"]), 2)
    -0.21
    """
    require_no_survey(data, "Q3", "fit.check() can.")
    bank = bank.point()
    codes = encode(data, bank.layout)
    theta, weights = _quadrature(bank)
    logs = np.log(np.maximum(bank.probabilities(theta).to_numpy(), 1e-300))
    points = padded_points(bank.layout, np.nan)
    fine = np.linspace(theta[0], theta[-1], 2001)
    eap = np.empty(len(codes))
    for start in range(0, len(codes), 10_000):
        some = codes[start : start + 10_000]
        joint = np.log(weights) + sum((some == k) @ logs[:, k] for k in range(logs.shape[1]))
        posterior = np.exp(joint - joint.max(axis=1, keepdims=True))
        eap[start : start + 10_000] = posterior @ theta / posterior.sum(axis=1)
    residuals = np.empty(codes.shape[::-1])
    for k, expected in enumerate(bank.expected_score(fine).to_numpy()):
        scores = np.where(codes[:, k] < 0, np.nan, points[k, codes[:, k]])
        residuals[k] = scores - np.interp(eap, fine, expected)
    return pd.DataFrame(residuals.T, columns=bank.items).corr()


def s_x2(data: Responses, bank: ItemBank, *, fixed_slopes: ArrayLike = False) -> pd.DataFrame:
    """Item fit within sum scores (Orlando & Thissen, 2000; for more categories, Kang & Chen, 2008).

    Only people who answered every item have a sum score, so only they are used. Sparse cells are merged until
    one response is expected in each, by the rules of R's mirt.

    Parameters
    ----------
    data : Responses
    bank : ItemBank
    fixed_slopes : bool, or one for each item
        Whether the slopes were fixed, as in the Rasch model, and so cost no degree of freedom.

    Returns
    -------
    DataFrame
        By item: ``statistic``, ``df``, ``p`` and ``n``. With no degree of freedom left, ``p`` is NaN.

    Examples
    --------
    >>> import bayespsych as bp
    >>> bank = bp.ItemBank(a=[0.99, 1.08, 1.71, 0.76, 0.74], d=[1.86, 0.81, 1.81, 0.49, 1.85])
    >>> bp.classical.s_x2(bp.datasets.load("lsat7"), bank)["p"].idxmin()
    'item2'
    """
    require_no_survey(data, "S-X2", "fit.check() can.")
    bank = bank.point()
    codes = encode(data, bank.layout)
    codes = codes[(codes >= 0).all(axis=1)]
    if not len(codes):
        raise DataError(
            "S-X2 needs people who answered every item, and there are none. Take one booklet with "
            "data.select and bank.select, or use a fit's check(), which allows gaps."
        )
    theta, weights = _quadrature(bank)
    # Categories of equal points, such as a keyed item's wrong options, are one score.
    ranks = [np.unique(points, return_inverse=True)[1] for points in bank.layout.points]
    chances = [
        np.eye(rank.max() + 1)[rank].T @ curves[: len(rank)]
        for rank, curves in zip(ranks, bank.probabilities(theta).to_numpy(), strict=True)
    ]
    scores = [rank[codes[:, k]] for k, rank in enumerate(ranks)]
    total = np.sum(scores, axis=0)
    sizes = _parameter_counts(bank) - np.asarray(fixed_slopes, bool)

    rows = []
    rests = _without_each(weights[None], chances)
    for score, own, rest, size in zip(scores, chances, rests, sizes, strict=True):
        joint, observed = np.zeros((2, len(rest) + len(own) - 1, len(own)))
        for k, chance in enumerate(own):
            joint[k : k + len(rest), k] = rest @ chance
        np.add.at(observed, (total, score), 1)
        given = joint / np.maximum(joint.sum(axis=1, keepdims=True), 1e-300)
        observed, expected = _merged(np.stack([observed, given * observed.sum(axis=1, keepdims=True)]))
        used = expected > 0
        statistic = ((observed - expected)[used] ** 2 / expected[used]).sum() if used.any() else np.nan
        df = max(used.sum() - len(used) - size, 0)
        rows.append((statistic, df, chdtrc(df, statistic) if df else np.nan, len(codes)))
    return pd.DataFrame(rows, pd.Index(bank.items, name="item"), ["statistic", "df", "p", "n"])


def _quadrature(bank: ItemBank) -> tuple[np.ndarray, np.ndarray]:
    """The customary 61 nodes within six SDs, or more if a long test's posteriors are narrower than that."""
    peak = float(bank.test_information().max())
    theta = np.linspace(*bank.prior.span(6), max(61, int(7 * float(bank.sd) * np.sqrt(peak))))
    return theta, bank.prior.weights(theta)


def _parameter_counts(bank: ItemBank) -> np.ndarray:
    counts = bank.layout.n_categories.copy()
    for name, extra in bank.layout.extras.items():
        free = bank.arrays[name] != extra.neutral
        owners = np.arange(len(counts)) if extra.per == "item" else bank.layout.step_item
        counts += np.bincount(owners[free], minlength=len(counts))
    return counts


def _without_each(partial: np.ndarray, chances: list[np.ndarray]) -> Iterator[np.ndarray]:
    """For each item, the joint chances (rest score, node). Halving saves redoing the recursion for each."""
    if len(chances) == 1:
        yield partial
        return
    half = len(chances) // 2
    for kept, added in ((chances[:half], chances[half:]), (chances[half:], chances[:half])):
        grown = partial
        for item in added:
            before, grown = grown, np.zeros((len(grown) + len(item) - 1, grown.shape[1]))
            for k, chance in enumerate(item):
                grown[k : k + len(before)] += before * chance
        yield from _without_each(grown, kept)


def _merged(cells: np.ndarray) -> np.ndarray:
    """Merge the sparse cells of (observed or expected, sum score, category)."""
    # The lowest and highest scores say nothing. Those next to them cannot hold every category.
    edge = cells.shape[2] - 1
    if cells.shape[1] <= 2 * edge:
        return cells[:, :0]
    cells[:, edge] += cells[:, 1:edge].sum(axis=1)
    cells[:, -edge - 1] += cells[:, -edge:-1].sum(axis=1)
    rows = [row for row in cells[:, edge:-edge].transpose(1, 0, 2) if row[0].any()]

    position = 0
    while position < len(rows) and len(rows) > 1:
        if rows[position][0].sum() == 1:
            lone = rows.pop(position)
            rows[min(position, len(rows) - 1)] += lone
        else:
            position += 1
    rows = [_merged_categories(row) for row in rows]

    position = 0
    while position < len(rows) and len(rows) > 1:
        expected = rows[position][1]
        if ((expected > 0) & (expected < LEAST_EXPECTED)).any():
            position = _fold(rows, position, lambda row: row[0].sum())
        else:
            position += 1
    return np.stack(rows, axis=1) if rows else cells[:, :0]


def _merged_categories(row: np.ndarray) -> np.ndarray:
    cells = list(row.T.copy())
    while len(cells) > 2 and (expected := np.array(cells)[:, 1]).min() < LEAST_EXPECTED:
        _fold(cells, int(expected.argmin()), lambda cell: cell[1])
    return np.pad(np.transpose(cells), ((0, 0), (0, row.shape[1] - len(cells))))


def _fold(cells: list[np.ndarray], position: int, size: Callable[[np.ndarray], float]) -> int:
    """Add a cell to the smaller of its neighbours, and return where that now is."""
    last = position == len(cells) - 1
    earlier = last or (position > 0 and size(cells[position - 1]) <= size(cells[position + 1]))
    folded = cells.pop(position)
    cells[position - earlier] += folded
    return position - earlier
