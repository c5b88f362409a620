"""One person's change between two sittings, whatever model says what each sitting shows."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from bayespsych.data import Responses, require_responses
from bayespsych.draws import tails
from bayespsych.errors import DataError, listing

VERDICTS = ["fell", "no clear change", "rose"]
# In population SDs. A change may be as large as the gap between two strangers. The person's level is left nearly
# free, or else a shorter second sitting, being shrunk further, would look like a move towards the mean.
CHANGE_SD, LEVEL_SD = np.sqrt(2), 3.0
CELLS = 2**20  # People times nodes handled at a time

type Likelihoods = Callable[[np.ndarray], Iterable[tuple[np.ndarray, np.ndarray]]]


def require_same_people(before: Responses, after: Responses) -> None:
    """Refuse two sittings whose IDs cannot match people."""
    for data in (before, after):
        require_responses(data)
    if not before.people.isin(after.people).any():
        raise DataError(
            f"No ID is in both sittings: one has {listing(before.people, 3)}, and the other "
            f"{listing(after.people, 3)}. Read both with the same id=."
        )
    numbered = [
        list(data.people) == [str(k + 1) for k in range(len(data.people))] for data in (before, after)
    ]
    if all(numbered) and len(before.people) != len(after.people):
        raise DataError(
            f"The sittings have {len(before.people):,} and {len(after.people):,} people, known only by their row "
            "numbers, so they cannot be matched. Read both with id=, or select the same people from each."
        )


def paired(before: pd.Series, after: pd.Series) -> pd.DataFrame:
    """Each person's two scores, and the ``reason`` if one is lacking."""
    table = pd.concat({"before": before, "after": after}, axis=1).rename_axis("person")
    lacking = [table.isna().all(axis=1), table["before"].isna(), table["after"].isna()]
    reasons = ["no responses", "no responses before", "no responses after"]
    return table.assign(reason=np.select(lacking, reasons, ""))


def with_change(
    table: pd.DataFrame, likelihoods: Likelihoods, z: np.ndarray, unit: float, prob: float
) -> pd.DataFrame:
    """A `paired` table with the posterior of each change.

    Parameters
    ----------
    likelihoods : callable
        For some rows of the table, both sittings' log-likelihoods ``(person, node)`` under each draw.
    z : array
        The nodes, equally spaced, in SDs from the population's mean.
    unit : float
        That SD, in the units of the scores.
    """
    from scipy.signal import fftconvolve

    lags = (z[1] - z[0]) * np.arange(1 - len(z), len(z))
    # The prior of level and change is a factor for each sitting times one for their difference.
    own, joint = -((z / LEVEL_SD) ** 2) / 4, np.exp((lags / LEVEL_SD) ** 2 / 8 - (lags / CHANGE_SD) ** 2 / 2)
    found, rows = np.full((len(table), 5), np.nan), np.flatnonzero(table["reason"] == "")
    for start in range(0, len(rows), each := max(CELLS // len(z), 1)):
        some = rows[start : start + each]
        mass = np.zeros((len(some), len(lags)))
        for logs in likelihoods(some):
            first, second = (np.exp(x + own - (x + own).max(axis=1, keepdims=True)) for x in logs)
            density = fftconvolve(second, first[:, ::-1], axes=1).clip(0) * joint
            mass += density / density.sum(axis=1, keepdims=True)
        found[some] = _summaries(mass / mass.sum(axis=1, keepdims=True), unit * lags, prob)
    table = table.assign(**dict(zip(["change", "sd", "lower", "upper", "p_rose"], found.T, strict=True)))
    return with_verdict(table, prob)


def with_verdict(table: pd.DataFrame, prob: float) -> pd.DataFrame:
    """The table with ``p_fell``, and the ``verdict`` of each interval."""
    codes = np.select([table["change"].isna(), table["lower"] > 0, table["upper"] < 0], [-1, 2, 0], 1)
    table = table.assign(p_fell=1 - table["p_rose"], verdict=pd.Categorical.from_codes(codes, VERDICTS))
    table = table[[*table.columns.drop("reason"), "reason"]]
    table.attrs = {"prob": prob}
    return table


def _summaries(mass: np.ndarray, change: np.ndarray, prob: float) -> np.ndarray:
    mean, below = mass @ change, mass.cumsum(axis=1)
    edges = change + (change[1] - change[0]) / 2
    ends = np.array([np.interp(tails(prob), row, edges) for row in below])
    rose = mass @ ((np.sign(change) + 1) / 2)
    return np.column_stack([mean, np.sqrt(mass @ change**2 - mean**2), ends, rose.clip(0, 1)])
