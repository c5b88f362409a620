"""A calibration's norms, and people's change between two sittings."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayespsych.data import Responses
from bayespsych.data.table import matching, several
from bayespsych.fits import change
from bayespsych.fits.base import generator, people_of
from bayespsych.fits.norms import norm_table
from bayespsych.fits.subgroups import levels_by
from bayespsych.irt import ItemBank, curves
from bayespsych.irt.change import with_change
from bayespsych.irt.encoding import padded_points
from bayespsych.irt.fit.scores import calibrated, encoded, plausible_attrs, plausible_within
from bayespsych.irt.likelihood import indicators
from bayespsych.irt.posteriors import FEWEST_DRAWS, table_of
from bayespsych.irt.reporting.conversion import conversion_table, scoring_bank

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit

IMPUTATIONS = 20
# Filling in this share of the answers without regard to a variable takes under 1% off its differences.
FEW_BLANKS = 0.02
REACH = 9.0  # In population SDs


def reliable_change(
    fit: "IRTFit", before: Responses, after: Responses, *, prob: float = 0.95
) -> pd.DataFrame:
    """The probability that each person's true score rose or fell between two sittings.

    People are matched by ID. The sittings may have different items, and their errors are taken as independent.

    Parameters
    ----------
    before, after : Responses
    prob : float
        The probability inside the interval.

    Returns
    -------
    DataFrame
        By person, on theta: the EAPs ``before`` and ``after``; the posterior mean of the ``change``, with its
        ``sd``, ``lower`` and ``upper``; ``p_rose`` and ``p_fell``; the ``verdict``, which is "rose" or "fell" if
        the interval leaves out zero; and the ``reason`` for a NaN. With a reporting scale, ``scale_before`` and
        ``scale_after`` are the reported scores, and ``scale_change`` and its interval are in their points.

    Examples
    --------
    >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=1, progress=False)
    >>> before, after = (bp.Responses.from_array([[score] * 5]) for score in (0, 1))
    >>> bool(fit.reliable_change(before, after)["p_rose"].iloc[0] > 0.9)
    True
    """
    change.require_same_people(before, after)
    rule, pool, sittings = fit.scale_rule, fit.bank.pool, [calibrated(fit, data) for data in (before, after)]
    scored = [fit.bank.score(data, "eap") for data in sittings]
    table = change.paired(*(each["theta"] for each in scored))
    bank = scoring_bank(pool, rule) if rule else pool.scored
    given = [
        indicators(bank.layout, pool.scored_codes(data)[0])[data.people.get_indexer(table.index)]
        for data in sittings
    ]
    mean, sd = float(np.median(bank.mean)), float(np.median(bank.sd))
    spacing = min(float(bank.point().sem().min()) / sd / 3, 1 / 10)
    z = np.arange(-REACH, REACH + spacing, spacing)
    tables = table_of(bank.representative(FEWEST_DRAWS))(mean + sd * z).clip(-1e6)
    table = with_change(table, tables, given, z, sd, prob)
    if rule:
        for name, data, eap in zip(("before", "after"), sittings, scored, strict=True):
            table[f"scale_{name}"] = (eap if rule.method == "eap" else fit.bank.score(data))["scale_score"]
        for name in ("change", "lower", "upper"):
            table[f"scale_{name}"] = rule.slope * table[name]
    return table


def norms(
    fit: "IRTFit",
    by: str | Sequence[str] | None = None,
    *,
    items: Sequence[str] | None = None,
    prob: float = 0.95,
) -> pd.DataFrame:
    """The percentile rank of each score among the fit's people: the percent below it, and half of those at it.

    The interval is the error of the norms, from sampling people or their clusters. It is not the error of one
    person's score. Blanks are filled in from plausible values that know the variable in `by`.

    Parameters
    ----------
    by : names, optional
        The group, or columns of the background or covariates. Each level with five people gets its own norms.
    items : names or patterns, optional
        One form, such as a short one; by default every scored item.
    prob : float

    Returns
    -------
    DataFrame
        By ``sum_score``: its ``theta`` and any ``scale_score``, the ``percentile_rank`` with its ``_lower`` and
        ``_upper`` ends, and the ``people`` behind them. If nobody took every item and no form is named, the rows are
        values of ``theta``, ranked among true scores. With `by`, the index starts with ``variable`` and ``group``.

    Examples
    --------
    >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=1, progress=False)
    >>> fit.norms()["percentile_rank"].round(2).tolist()
    [0.6, 3.2, 10.9, 26.85, 53.15, 84.6]
    """
    data, rule, rng = people_of(fit, "a table of norms"), fit.scale_rule, generator(fit)
    bank = fit.bank if items is None else fit.bank.select(matching(items, fit.bank.items, "item"))
    bank, every = bank.scored, encoded(fit, None, "this")[1]
    codes, silent = every[:, pd.Index(fit.layout.items).get_indexer(bank.items)], (every < 0).all(axis=1)
    blank, on_theta = (codes[~silent] < 0).mean(), items is None and not (codes >= 0).all(axis=1).any()
    if on_theta:
        grid = (np.median(bank.mean) + np.median(bank.sd) * np.linspace(-3, 3, 25)).round(2)
        scores = pd.DataFrame(
            {"scale_score": rule.report(grid)} if rule else {}, pd.Index(grid, name="theta")
        )
    else:
        scores = (conversion_table(bank, rule) if rule else bank.score_table()).filter(
            ["theta", "scale_score"]
        )
    sets, point = min(IMPUTATIONS, fit.bank.a[..., 0].size), bank.point()
    plain = fit.plausible_values(sets).to_numpy() if blank else np.zeros((len(codes), 1))

    def table(name: str | None) -> pd.DataFrame:
        values = plain
        if name and blank > FEW_BLANKS and name not in plausible_attrs(fit)["conditioned_on"]:
            values = plausible_within(fit, sets, levels_by(data, name))
        if not on_theta:
            values = np.column_stack([_totals(point, codes, np.nan_to_num(each), rng) for each in values.T])
        return norm_table(np.where(silent[:, None], np.nan, values), scores, data, name, prob, rng)

    tables = pd.concat(map(table, several(by) or [None]))
    return tables[~tables.index.duplicated()]


def _totals(bank: ItemBank, codes: np.ndarray, theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sum scores, with each blank answered at random by someone of that theta."""
    filled, gaps = codes.copy(), np.flatnonzero((codes < 0).any(axis=1))
    for start in range(0, len(gaps), each := max(2**18 // len(bank.items), 1)):
        who = gaps[start : start + each]
        drawn = curves.draw_categories(curves.probabilities(bank.layout, bank.arrays, theta[who]), rng)
        filled[who] = np.where(codes[who] < 0, drawn, codes[who])
    return padded_points(bank.layout, 0.0)[np.arange(len(bank.items)), filled].sum(axis=1)
