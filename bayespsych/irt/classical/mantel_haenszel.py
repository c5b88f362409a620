"""Mantel-Haenszel DIF."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from bayespsych.data import Responses
from bayespsych.data.grouping import ordered_labels
from bayespsych.data.responses import require_no_survey
from bayespsych.errors import DataError, listing, require_known

# Logits to the ETS delta scale, on which a negative value is against the focal group.
DELTA = -2.35


def mantel_haenszel(data: Responses, reference: str | None = None, focal: str | None = None) -> pd.DataFrame:
    """Compare two groups on each item, among people with one total score.

    The total runs over the items that both groups saw, the studied item included. People are matched only
    with others who answered the same items, so booklets are kept apart.

    Parameters
    ----------
    data : Responses
        Read with ``group=``.
    reference, focal : str, optional
        The first group in sorted order and the only other one, by default.

    Returns
    -------
    DataFrame
        By item: ``n``, the people in strata that hold both groups; the common ``odds_ratio`` of reference to
        focal, and ``se_log_odds_ratio``; ``delta`` on the ETS scale; ``chi2`` and ``p``; ``smd``, the focal
        group's matched mean score less the reference group's; and the class ``ets``, A, B or C.
        A binary item's ``chi2`` has the continuity correction. A polytomous item has Mantel's test and the
        Liu-Agresti odds ratio, and is classed by ``smd`` over the item's SD, at 0.17 and 0.25.

    Examples
    --------
    >>> import bayespsych as bp
    >>> data = bp.linking.join(bp.simulate.linked_forms(people=2000, outlier=0.8, seed=1).forms)
    >>> bp.classical.mantel_haenszel(data)["delta"].idxmin()
    'anchor01'
    """
    table, is_focal = two_groups(data, reference, focal)
    scores, seen = table.to_numpy(), table.notna().to_numpy()
    keys = pd.DataFrame(np.packbits(seen, axis=1)).assign(total=np.nansum(scores, axis=1))
    stratum = keys.groupby(list(keys.columns)).ngroup().to_numpy()
    rows = [_item(scores[rows, k], is_focal[rows], stratum[rows]) for k, rows in enumerate(seen.T)]
    columns = ["n", "odds_ratio", "se_log_odds_ratio", "delta", "chi2", "p", "smd", "ets"]
    return pd.DataFrame(rows, table.columns, columns)


def two_groups(data: Responses, reference: str | None, focal: str | None) -> tuple[pd.DataFrame, np.ndarray]:
    """Two groups' scores on the items that both saw, and who is in the focal group."""
    require_no_survey(data, "A classical test of DIF", "fit.dif() can.")
    if data.group is None:
        raise DataError("DIF compares groups. Read the data with group=.")
    groups = ordered_labels(data.group)
    reference = groups[0] if reference is None else str(reference)
    require_known(reference, groups, "reference group", DataError)
    others = [name for name in groups if name != reference]
    if focal is None and len(others) != 1:
        raise DataError(f"DIF compares two groups, and the data have {listing(groups)}. Name one as focal=.")
    focal = others[0] if focal is None else str(focal)
    require_known(focal, others, "focal group", DataError)

    chosen = data.group.isin([reference, focal]).to_numpy()
    scores, is_focal = data.scores.to_numpy()[chosen], (data.group == focal).to_numpy()[chosen]
    seen = ~np.isnan(scores)
    common = seen[is_focal].any(axis=0) & seen[~is_focal].any(axis=0)
    if not common.any():
        raise DataError(f"Groups {reference!r} and {focal!r} answered no item in common.")
    items = pd.Index(np.array(data.items)[common], name="item")
    return pd.DataFrame(scores[:, common], columns=items), is_focal


def _item(score: np.ndarray, is_focal: np.ndarray, stratum: np.ndarray) -> dict[str, float | str]:
    values, category = np.unique(score, return_inverse=True)
    table = np.zeros((2, stratum.max() + 1, len(values)))
    np.add.at(table, (is_focal.astype(int), stratum, category), 1)
    ref, foc = table[:, (table.sum(axis=2) > 0).all(axis=0)]
    n_ref, n_foc, both = ref.sum(axis=1), foc.sum(axis=1), ref + foc
    n = n_ref + n_foc
    mean = both @ values / n
    variance = (n_ref * n_foc / (n * (n - 1)) * (both * (values - mean[:, None]) ** 2).sum(axis=1)).sum()
    if not variance > 0:
        return {"n": int(n.sum())}

    binary = len(values) == 2
    excess = abs((foc @ values - n_foc * mean).sum())
    half = 0.5 * (values[1] - values[0])
    chi2 = (excess - (half if binary and excess >= half else 0)) ** 2 / variance
    p = chdtrc(1, chi2)
    # One 2 x 2 table for each stratum and each cut between categories.
    ref_low, foc_low = ref.cumsum(axis=1)[:, :-1], foc.cumsum(axis=1)[:, :-1]
    ref_high, foc_high = n_ref[:, None] - ref_low, n_foc[:, None] - foc_low
    r, s = (ref_high * foc_low).sum(axis=1) / n, (ref_low * foc_high).sum(axis=1) / n
    smd = (n_foc * (foc @ values / n_foc - ref @ values / n_ref)).sum() / n_foc.sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio, se = r.sum() / s.sum(), np.nan
        delta = DELTA * np.log(ratio)
        if binary:
            # Robins, Breslow and Greenland's variance.
            same = (ref_high + foc_low)[:, 0] / n
            mixed = (same @ s + (1 - same) @ r) / (r.sum() * s.sum())
            se = np.sqrt((same @ r / r.sum() ** 2 + mixed + (1 - same) @ s / s.sum() ** 2) / 2)
    if binary:
        # An infinite odds ratio has no standard error, and the test alone speaks for it.
        large = abs(delta) >= 1.5 and (np.isinf(delta) or abs(delta) - 1 > 1.645 * -DELTA * se)
        negligible = abs(delta) < 1
    else:
        size = abs(smd) / score.std(ddof=1)
        large, negligible = size > 0.25, size <= 0.17
    ets = "A" if negligible or p >= 0.05 else "C" if large else "B"
    return {
        "n": int(n.sum()), "odds_ratio": ratio, "se_log_odds_ratio": se, "delta": delta,
        "chi2": chi2, "p": p, "smd": smd, "ets": ets,
    }  # fmt: skip
