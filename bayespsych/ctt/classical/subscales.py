"""Haberman's added value of subscores, and the steps of measurement invariance."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.ctt.classical.factor_analysis import varying_items
from bayespsych.ctt.classical.likelihood import STEPS, Points, maximise
from bayespsych.ctt.classical.reliability import covariance_of
from bayespsych.ctt.groups import compared
from bayespsych.ctt.options import structure_of
from bayespsych.data import Responses
from bayespsych.errors import DataError, ModelError, listing, warn


def added_value(data: Responses, traits: Mapping[str, Any], *, missing: str = "listwise") -> pd.DataFrame:
    """Haberman's (2008) PRMSEs of each subscale's true score, with alpha as the subscore's reliability.

    Parameters
    ----------
    data : Responses
        The total is over all their items.
    traits : mapping
        Each subscale's name, and its items.
    missing : {"listwise", "pairwise"}

    Returns
    -------
    DataFrame
        By ``trait``: the share of the true score's variance that is predicted by the subscore (``prmse_subscore``),
        by the total (``prmse_total``), by both (``prmse_both``) and by every subscore (``prmse_all_subscores``);
        ``weight_subscore`` and ``weight_total`` of that prediction from both, for deviations from the means; and
        ``value_added_ratio``, the first PRMSE over the second.

    Examples
    --------
    >>> data = bp.simulate.subscales(400, {"A": [0.8] * 4, "B": [0.8] * 4}, 0.2, seed=1)
    >>> (bp.classical.added_value(data, {"A": "A*", "B": "B*"})["value_added_ratio"] > 1).tolist()
    [True, True]
    """
    data, layout = structure_of(data, traits, "bifactor")
    sample = varying_items(data, missing, ("listwise", "pairwise"))
    if layout is None:
        raise ModelError("Subscores need traits=.")
    covariance, members, rows = covariance_of(sample), layout.members(list(sample.scores)), []
    sums = np.vstack([members, np.ones(len(covariance))])
    between = sums @ covariance @ sums.T
    for s, own in enumerate(members):
        true = own.sum() / (own.sum() - 1) * (between[s, s] - covariance.diagonal() @ own)
        if true <= 0:
            raise DataError(
                f"The alpha of {listing([layout.names[s]])} is not above 0. See reverse= and traits=."
            )
        with_true = between[s] - np.isin(range(len(sums)), [s, len(members)]) * (between[s, s] - true)
        pair, every = [s, -1], slice(-1)
        weights = np.linalg.solve(between[np.ix_(pair, pair)], with_true[pair])
        row = {
            "prmse_subscore": true / between[s, s],
            "prmse_total": with_true[-1] ** 2 / true / between[-1, -1],
        }
        row["prmse_both"] = weights @ with_true[pair] / true
        row["prmse_all_subscores"] = (
            with_true[every] @ np.linalg.solve(between[every, every], with_true[every]) / true
        )
        rows.append(row | {"weight_subscore": weights[0], "weight_total": weights[1]})
    table = pd.DataFrame(rows, pd.Index(layout.names, name="trait"))
    return table.assign(value_added_ratio=table["prmse_subscore"] / table["prmse_total"])


def invariance(
    data: Responses,
    by: str | None = None,
    model: str = "congeneric",
    *,
    traits: Mapping[str, Any] | None = None,
    structure: str = "correlated",
) -> pd.DataFrame:
    """The configural, metric, scalar and strict steps, by full-information maximum likelihood.

    Each step holds one more thing equal across the groups: nothing, the loadings, the intercepts, the error
    variances. The tests assume normal items and independent people.

    Parameters
    ----------
    data : Responses
    by : str, optional
        A background column, in place of the data's ``group``.
    model, traits, structure
        As in `bayespsych.fit_ctt`.

    Returns
    -------
    DataFrame
        By ``step``: ``loglik``, ``n_parameters``, ``chi2``, ``df``, ``cfi``, ``rmsea``, ``aic`` and ``bic``; and
        against the step before, ``delta_chi2``, ``delta_df``, ``p`` and ``delta_cfi``.

    Examples
    --------
    >>> scores = bp.simulate.questionnaire(300, [0.7] * 4, seed=1).scores
    >>> bp.classical.invariance(bp.Responses.from_array(scores, group=["f", "m"] * 150))["df"].tolist()
    [4, 7, 10, 14]
    """
    from scipy.special import chdtrc

    data, layout = structure_of(data, traits, structure, model)
    scores, weights = varying_items(data, "fiml", ("fiml",))
    (_, level, left_out), k = compared(data, scores, by), scores.shape[1]
    for note in left_out:
        warn(note)
    scores, weights, level = scores[level.notna()], weights[level.notna()], level.dropna()
    z, sd, n = ((scores - scores.mean()) / scores.std()).to_numpy(), scores.std().to_numpy(), len(scores)
    groups = [Points.of(z[level == name], weights[level == name]) for name in level.cat.categories]
    members = layout.members(list(scores)) if layout else np.ones((1, k), bool)
    found = [maximise(groups, members, bool(layout and layout.general), model, sd, step) for step in STEPS]
    deviance, size = (
        np.array([each.deviance for each in found]),
        np.array([each.n_parameters for each in found]),
    )
    pairs = sum(np.count_nonzero(np.triu(group.seen.T @ group.seen, 1)) for group in groups)
    if (df := pairs + 2 * k * len(groups) - size)[0] < 0:
        raise ModelError("These items are too few for the model in each group. Use model='tau-equivalent'.")
    best, loglik = sum(group.saturated() for group in groups), -deviance / 2 - scores.count() @ np.log(sd)
    chi2 = (deviance - best).clip(0)
    excess, worst = (chi2 - df).clip(0) * (df > 0), sum(group.unrelated() for group in groups) - best - pairs
    table = pd.DataFrame({"loglik": loglik, "n_parameters": size, "chi2": chi2, "df": df}, list(STEPS))
    table["cfi"] = 1 - excess / np.maximum(excess, worst).clip(1e-12)
    table["rmsea"] = np.sqrt(len(groups) * excess / (n * df.clip(1)))
    table["aic"], table["bic"] = 2 * size - 2 * loglik, np.log(n) * size - 2 * loglik
    table["delta_chi2"], table["delta_df"] = (-2 * table["loglik"].diff()).clip(0), table["df"].diff()
    table["p"] = chdtrc(table["delta_df"].where(table["delta_df"] > 0), table["delta_chi2"])
    return table.assign(delta_cfi=table["cfi"].diff()).rename_axis("step")
