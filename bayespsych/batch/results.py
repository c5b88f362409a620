"""What a run of many fits gives back."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
import xarray as xr

from bayespsych.batch.tasks import Task
from bayespsych.batch.worker import Outcome
from bayespsych.draws import sample_dims, summarize
from bayespsych.errors import require_known
from bayespsych.fits.base import Fit


class Results(Mapping[Hashable, Any]):
    """The result of each task that succeeded, by name, in the order given.

    A data set's name is its key, and a condition's is its position. With ``replications=``, a name is a pair
    of that and the replication's number.
    """

    def __init__(
        self, tasks: Sequence[Task], outcomes: Mapping[Hashable, Outcome], reused: set[Hashable]
    ) -> None:
        self._tasks = {task.name: task for task in tasks}
        self._outcomes = {name: outcomes[name] for name in self._tasks}
        self._values = {name: outcome.value for name, outcome in self._outcomes.items() if not outcome.error}
        self._reused = reused

    def __getitem__(self, name: Hashable) -> Any:
        if name in self._outcomes and name not in self._values:
            raise KeyError(f"{name!r} failed: {self._outcomes[name].error}")
        return self._values[name]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    @property
    def failures(self) -> dict[Hashable, str]:
        """Why each failed task failed."""
        return {name: outcome.error for name, outcome in self._outcomes.items() if outcome.error}

    @property
    def log(self) -> pd.DataFrame:
        """A row for each task: its labels, ``seed``, ``status`` (done, reused or failed), ``seconds``,
        ``warnings`` and ``error``."""
        return pd.DataFrame(
            {
                **self._tasks[name].labels,
                "seed": self._tasks[name].seed,
                "status": "failed" if outcome.error else "reused" if name in self._reused else "done",
                "seconds": outcome.seconds,
                "warnings": "\n".join(outcome.warnings),
                "error": outcome.error,
            }
            for name, outcome in self._outcomes.items()
        )

    def traceback(self, name: Hashable) -> str:
        """Where a failed task failed."""
        require_known(name, self.failures, "failed task")
        return self._outcomes[name].traceback or self._outcomes[name].error

    def table(self) -> pd.DataFrame:
        """Every result in one table, each row beside its task's name or condition, and its seed.

        A fit gives its summary and ``diagnostics_ok``, draws their summary, a DataFrame its rows, a dict or a
        Series one row, and anything else a ``value``.
        """
        if not self._values:
            return pd.DataFrame()
        frames = [_rows(value) for value in self._values.values()]
        body = pd.concat(frames, ignore_index=True)
        labels = pd.DataFrame({**self._tasks[name].labels, "seed": self._tasks[name].seed} for name in self)
        labels = labels.loc[labels.index.repeat([len(frame) for frame in frames])].reset_index(drop=True)
        # A result may have a column of its own with a label's name.
        return labels.merge(body, left_index=True, right_index=True, suffixes=("_task", ""))

    def __repr__(self) -> str:
        done, reused, failed = len(self) - len(self._reused), len(self._reused), len(self.failures)
        lines = [f"{len(self._tasks):,} tasks: {done:,} done, {reused:,} reused, {failed:,} failed"]
        return "\n".join(lines + [f"- {name!r}: {error}" for name, error in list(self.failures.items())[:5]])


def _rows(value: Any) -> pd.DataFrame:
    if isinstance(value, Fit):
        value = value.summary().assign(diagnostics_ok=value.diagnostics().ok)
    if isinstance(value, xr.Dataset | xr.DataArray) and sample_dims(value):
        value = summarize(value)
    if isinstance(value, Mapping | pd.Series):
        return pd.DataFrame([dict(value)])
    if not isinstance(value, pd.DataFrame):
        return pd.DataFrame({"value": [value]})
    if value.index.names != [None]:
        return value.reset_index(drop=set(value.index.names) <= set(value.columns))
    if pd.api.types.is_integer_dtype(value.index.dtype):
        return value
    return value.reset_index(names="row" if "quantity" in value.columns else "quantity")
