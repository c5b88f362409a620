"""The logistic-regression tests of DIF (Swaminathan & Rogers, 1990)."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc, expit

from bayespsych.data import Responses
from bayespsych.irt.classical.mantel_haenszel import two_groups


def logistic_dif(data: Responses, reference: str | None = None, focal: str | None = None) -> pd.DataFrame:
    """Regress each item on the total score, then also on the group, and then on their product.

    The total includes the studied item. With gaps, it is the mean of a person's scores less those items'
    means. An item of more categories has a continuation-ratio logit, with an intercept for each step.

    Parameters
    ----------
    data, reference, focal
        As in `mantel_haenszel`.

    Returns
    -------
    DataFrame
        By item: the likelihood-ratio ``chi2_uniform`` for the group and ``chi2_nonuniform`` for the product,
        each with one degree of freedom, and their ``p_uniform`` and ``p_nonuniform``.

    Examples
    --------
    >>> import bayespsych as bp
    >>> data = bp.linking.join(bp.simulate.linked_forms(2000, slope_outlier=0.5, seed=1).forms)
    >>> bp.classical.logistic_dif(data)["chi2_nonuniform"].idxmax()
    'anchor01'
    """
    scores, is_focal = two_groups(data, reference, focal)
    total = (scores - scores.mean()).mean(axis=1).round(10).to_numpy()
    rows = [_item(column.to_numpy(), total, is_focal) for _, column in scores.items()]
    table = pd.DataFrame(rows, scores.columns, ["chi2_uniform", "chi2_nonuniform"])
    return table.join(chdtrc(1, table).set_axis(["p_uniform", "p_nonuniform"], axis=1))


def _item(score: np.ndarray, total: np.ndarray, is_focal: np.ndarray) -> np.ndarray:
    people = pd.DataFrame({"score": score, "total": total, "focal": is_focal}).value_counts().reset_index()
    steps = np.unique(people["score"])[:-1]
    if not len(steps):
        return np.full(2, np.nan)
    # Whoever reached a category either went past it or did not.
    person, step = np.nonzero(people[["score"]].to_numpy() >= steps)
    score, total, focal, count = people.to_numpy(float)[person].T
    design = np.column_stack([np.eye(len(steps))[step], total, focal, total * focal])
    deviances = [_deviance(design[:, : len(steps) + k], score > steps[step], count) for k in (1, 2, 3)]
    return np.maximum(-np.diff(deviances), 0)


def _deviance(design: np.ndarray, passed: np.ndarray, count: np.ndarray) -> float:
    from scipy.optimize import minimize

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logit = design @ weights
        return count @ (np.logaddexp(0, logit) - passed * logit), (count * (expit(logit) - passed)) @ design

    def curvature(weights: np.ndarray) -> np.ndarray:
        chance = expit(design @ weights)
        return (design.T * count * chance * (1 - chance)) @ design

    return 2 * minimize(loss, np.zeros(design.shape[1]), jac=True, hess=curvature, method="trust-ncg").fun
