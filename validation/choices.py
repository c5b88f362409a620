"""Multiple-choice answers from Bock's own formula, which shares no code with the nominal family."""

import numpy as np
import pandas as pd

import bayespsych as bp


def choices(
    rng: np.random.Generator, people: int, slopes: np.ndarray, intercepts: np.ndarray
) -> bp.Responses:
    """`slopes` and `intercepts` ``(item, distractor)`` give the log odds of the key, which is the last option."""
    against = np.pad(-(slopes * rng.normal(size=(people, 1, 1)) + intercepts), [(0, 0), (0, 0), (0, 1)])
    options = np.array(list("ABCDE"))[: against.shape[-1]]
    table = pd.DataFrame(options[(against + rng.gumbel(size=against.shape)).argmax(axis=-1)]).add_prefix("q")
    key = dict.fromkeys(table, str(options[-1]))
    return bp.read_responses(table.assign(person=range(people)), id="person", key=key)
