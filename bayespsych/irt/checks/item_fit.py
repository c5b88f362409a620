"""Item fit: each response against what the model predicts from the person's other responses.

Given the item parameters, that prediction's mean and variance are exact, so residuals need no replication.
That holds under booklets and groups, and under routing for any item that did not itself decide the route.
"""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

MOST_BINS = 10
# A bin's residual is near enough normal once its variance is this, in squared score steps.
LEAST_VARIANCE = 5.0


def rest_predictions(
    curves: np.ndarray, points: np.ndarray, codes: np.ndarray, posterior: np.ndarray, theta: np.ndarray
) -> np.ndarray:
    """Theta's mean, and the item score's mean and variance, given each person's other responses.

    `curves` is (item, category, node), and `posterior` is (person, node), given all of a person's `codes`.
    The result is (3, person, item), and NaN where the response is missing.
    """
    first, second = (np.einsum("ik,ikq->iq", points**power, curves) for power in (1, 2))
    integrands = np.stack(np.broadcast_arrays(1.0, theta, first, second))
    moments = np.full((4, *codes.shape), np.nan)
    for category in range(curves.shape[1]):
        # Dividing by the chance of the response that was given takes it out of the posterior.
        divided = integrands / np.maximum(curves[:, category], 1e-250)
        np.copyto(moments, posterior @ divided.transpose(0, 2, 1), where=codes == category)
    rest_theta, mean, square = moments[1:] / moments[0]
    return np.stack([rest_theta, mean, np.maximum(square - mean**2, 0.0)])


def squared_residuals(
    curves: np.ndarray, points: np.ndarray, codes: np.ndarray, posterior: np.ndarray
) -> np.ndarray:
    """Each response's squared residual, its variance, and their ratio, each averaged over the posterior of theta.

    Infit is the sum of the first over that of the second, and outfit the mean of the third. Both are 1 under the
    model, however short the test. The arguments and the shape are those of `rest_predictions`, with 0 for NaN.
    """
    squares = (points[:, :, None] - np.einsum("ik,ikq->iq", points, curves)[:, None]) ** 2
    variance, found = (squares * curves).sum(axis=1), np.zeros((3, *codes.shape))
    found[1] = posterior @ variance.T * (codes >= 0)
    for category, square in enumerate(squares.swapaxes(0, 1)):
        both = np.stack([square, square / np.maximum(variance, 1e-12)])
        np.copyto(found[::2], posterior @ both.mT, where=codes == category)
    return found


def item_fit(
    score: np.ndarray, predictions: np.ndarray, step: float, span: float
) -> tuple[dict[str, float], pd.DataFrame]:
    """One item's tests and size of misfit, and the bins of people behind them.

    The scores and `rest_predictions` are of those who answered the item. `step` is its least score difference,
    `span` its range.
    """
    if not len(score):
        return {"n": 0}, pd.DataFrame()
    rest_theta, mean, variance = predictions
    residual = score - mean
    member = _bins(rest_theta, variance / step**2)
    n = np.bincount(member)
    theta, observed, predicted, spread = (
        np.bincount(member, x) / n for x in (rest_theta, score, mean, variance)
    )
    se = np.sqrt(spread / n)
    bins = pd.DataFrame({"n": n, "theta": theta, "observed": observed, "predicted": predicted, "se": se})
    if len(n) < 2:
        return {"n": len(score)}, bins

    gap = observed - predicted
    # The fit matches the item's mean, which costs a degree of freedom.
    chi2, df = ((gap / se) ** 2).sum(), len(n) - 1
    # A wrong slope tilts the residuals, which one contrast finds sooner than the chi-square does.
    centred = theta[member] - np.average(theta[member], weights=variance)
    tilt = residual @ centred / np.sqrt(variance @ centred**2)
    rmsd = np.sqrt(max(np.average(gap**2 - se**2, weights=n), 0.0)) / span
    p = min(1.0, 2 * min(chdtrc(df, chi2), chdtrc(1, tilt**2)))
    return {"n": len(score), "rmsd": rmsd, "chi2": chi2, "df": df, "tilt": tilt, "p": p}, bins


def _bins(theta: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Bins of about equal variance along theta."""
    # Ties stay together: rounding error or file order would split them by the response itself.
    _, tie = np.unique(theta.round(5), return_inverse=True)
    mass = np.bincount(tie, variance)
    count = int(np.clip(mass.sum() // LEAST_VARIANCE, 1, MOST_BINS))
    middle = (np.cumsum(mass) - mass / 2) / max(mass.sum(), 1e-300)
    return np.unique(np.minimum((middle * count).astype(int), count - 1), return_inverse=True)[1][tie]


def falls(bins: pd.DataFrame) -> bool:
    """Whether some bin scores clearly less than a bin of lower theta does."""
    observed, se = bins["observed"].to_numpy(), bins["se"].to_numpy()
    drop = (observed[:, None] - observed) / np.hypot(se[:, None], se)
    return bool(np.triu(drop, 1).max() > 3)
