"""One person's change between two sittings, whatever model says what each sitting shows."""

import numpy as np
import pandas as pd

from bayespsych.data import Responses, require_responses
from bayespsych.errors import DataError, listing

VERDICTS = ["fell", "no clear change", "rose"]
# In population SDs. A change may be as large as the gap between two strangers. The person's level is left nearly
# free, or else a shorter second sitting, being shrunk further, would look like a move towards the mean.
CHANGE_SD, LEVEL_SD = np.sqrt(2), 3.0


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


def with_verdict(table: pd.DataFrame, prob: float) -> pd.DataFrame:
    """The table with ``p_fell``, and the ``verdict`` of each interval."""
    codes = np.select([table["change"].isna(), table["lower"] > 0, table["upper"] < 0], [-1, 2, 0], 1)
    table = table.assign(p_fell=1 - table["p_rose"], verdict=pd.Categorical.from_codes(codes, VERDICTS))
    table = table[[*table.columns.drop("reason"), "reason"]]
    table.attrs = {"prob": prob}
    return table
