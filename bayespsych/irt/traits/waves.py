"""Who is who, when each group of joined data is a wave of the same people."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayespsych.data import Responses
from bayespsych.data.grouping import answered, group_positions
from bayespsych.errors import DataError, listing


def rows_by_wave(data: Responses, waves: Sequence[str]) -> tuple[pd.Index, np.ndarray]:
    """People's own IDs, and each one's row ``(person, wave)`` of the data, or -1. A row's ID has its wave first."""
    from scipy.sparse.csgraph import connected_components

    wave, prefixes = group_positions(data, waves), [f"{name.replace(':', '::')}: " for name in waves]
    person, ids = pd.factorize(
        pd.Index([name.removeprefix(prefixes[k]) for name, k in zip(data.people, wave, strict=True)])
    )
    rows = np.full((len(ids), len(waves)), -1)
    rows[person, wave] = np.arange(len(person))
    present = (rows >= 0) & answered(data)[rows]
    count, island = connected_components(present.T.astype(int) @ present)
    if count > 1:
        raise DataError(
            f"same_people=True, but nobody who answered in {listing(np.array(waves)[island == 0])} has an ID that "
            f"is also in {listing(np.array(waves)[island > 0])}. Give each wave as a file or table of its own, "
            "read with the same id=."
        )
    return pd.Index(ids, dtype="str", name="person"), rows
