"""What is to be done: each task's name, seed and arguments."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.batch.digest import dependency_hash, short_hash
from bayespsych.errors import ModelError, listing, require_whole

MOST_TASKS = 1_000_000


@dataclass(frozen=True, eq=False)
class Task:
    """One call of the analysis."""

    # Its key among the results.
    name: Hashable
    # The columns that describe it in a table.
    labels: Mapping[str, Any]
    # What it is, whatever else is run with it. It stays the same when the data or the code change.
    identity: str
    # A digest of its seed, data, arguments and code.
    version: str
    seed: int
    args: tuple[Any, ...]
    keywords: Mapping[str, Any]


def plan(over: Any, replications: int | None, seed: int, shared: Mapping[str, Any], code: str) -> list[Task]:
    """One task for each data set or condition, and each replication."""
    require_whole(seed, "seed", 0)
    repeats = 1 if replications is None else require_whole(replications, "replications", 1)
    cases = _cases(over)
    if not 0 < len(cases) * repeats <= MOST_TASKS:
        raise ModelError(f"A run takes 1 to {MOST_TASKS:,} tasks, and this has {len(cases) * repeats:,}.")

    tasks = []
    first: dict[str, Hashable] = {}
    for name, labels, args, keywords in cases:
        if clash := set(keywords) & {"seed", *shared}:
            raise ModelError(f"Condition {name} sets {listing(sorted(clash))}, which map_fits passes itself.")
        case = short_hash(sorted((key, _label(value)) for key, value in labels.items()))
        if first.setdefault(case, name) != name:
            raise ModelError(
                f"Conditions {first[case]} and {name} are the same. Repeat one with replications=."
            )
        inputs = dependency_hash((args, dict(sorted(keywords.items()))))
        for replication in range(repeats):
            identity = short_hash(case, replication)
            own_seed = int(short_hash(int(seed), identity), 16) % 2**32
            key, row = name, labels
            if replications is not None:
                key, row = (name, replication), {**labels, "replication": replication}
            version = short_hash(own_seed, inputs, code)
            tasks.append(Task(key, row, identity, version, own_seed, args, {**shared, **keywords}))
    return tasks


def _cases(over: Any) -> list[tuple[Hashable, Mapping[str, Any], tuple[Any, ...], Mapping[str, Any]]]:
    if isinstance(over, Mapping):
        return [(name, {"name": name}, (data,), {}) for name, data in over.items()]
    if isinstance(over, pd.DataFrame):
        over = over.to_dict("records")
    conditions = list(islice(over, MOST_TASKS + 1)) if isinstance(over, Iterable) else [over]
    named = (isinstance(case, Mapping) and all(isinstance(key, str) for key in case) for case in conditions)
    if not all(named):
        raise ModelError(
            "Give data sets as a mapping from name to data, such as {'grade 3': third, 'grade 4': fourth}, "
            "or conditions as a list of dicts, such as [{'people': 200}, {'people': 500}]."
        )
    return [(place, condition, (), condition) for place, condition in enumerate(conditions)]


def _label(value: Any) -> str:
    """A value as it names a task, so that 200 from a DataFrame and 200 from a list get one seed."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, list | tuple):
        return repr([_label(member) for member in value])
    return repr(value) if isinstance(value, str | int | float | None) else dependency_hash(value)
