"""The posterior of a person's change between two sittings."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayespsych.cores import in_threads
from bayespsych.draws import tails
from bayespsych.fits.change import CHANGE_SD, LEVEL_SD, with_verdict

if TYPE_CHECKING:
    from scipy.sparse import csr_array

PEOPLE_AT_ONCE = 256


def with_change(
    table: pd.DataFrame,
    logs: np.ndarray,
    given: Sequence["csr_array"],
    z: np.ndarray,
    unit: float,
    prob: float,
) -> pd.DataFrame:
    """A `paired` table with the posterior of each change.

    Parameters
    ----------
    logs : array (draw, row, node)
        Log-probabilities.
    given : two sparse matrices (person, row)
        The rows that make up each person's log-likelihood, before and after.
    z : array
        The nodes, equally spaced, in SDs from the population's mean.
    unit : float
        That SD, in the units of the scores.
    """
    from bayespsych.irt.scoring_loops import add_changes, rows_of

    lags = (z[1] - z[0]) * np.arange(1 - len(z), len(z))
    # The prior of level and change is a factor for each sitting times one for their difference.
    own, joint = -((z / LEVEL_SD) ** 2) / 4, np.exp((lags / LEVEL_SD) ** 2 / 8 - (lags / CHANGE_SD) ** 2 / 2)
    found, rows = np.full((len(table), 5), np.nan), np.flatnonzero(table["reason"] == "")

    def fill(start: int) -> None:
        some = rows[start : start + PEOPLE_AT_ONCE]
        before, after = (rows_of(sitting[some]) for sitting in given)
        mass, windows = np.zeros((len(some), len(lags))), np.tile([0, len(z)], (len(some), 2, 1))
        for each in logs:
            add_changes(mass, each, *before, *after, own, joint, windows)
        found[some] = _summaries(mass / len(logs), unit * lags, prob)

    in_threads(fill, range(0, len(rows), PEOPLE_AT_ONCE), "Each person's change")
    table = table.assign(**dict(zip(["change", "sd", "lower", "upper", "p_rose"], found.T, strict=True)))
    return with_verdict(table, prob)


def _summaries(mass: np.ndarray, change: np.ndarray, prob: float) -> np.ndarray:
    mean, below = mass @ change, mass.cumsum(axis=1)
    edges = change + (change[1] - change[0]) / 2
    ends = np.array([np.interp(tails(prob), row, edges) for row in below])
    rose = mass @ ((np.sign(change) + 1) / 2)
    return np.column_stack([mean, np.sqrt(mass @ change**2 - mean**2), ends, rose.clip(0, 1)])
