"""Finished tasks on disk."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from bayespsych.batch.tasks import Task
from bayespsych.batch.worker import Outcome
from bayespsych.files import atomic


class Store(Protocol):
    """Where `map_fits` keeps what has been done."""

    def load(self, task: Task) -> Outcome | None:
        """The outcome of this very version of a task, if it was kept."""

    def save(self, task: Task, outcome: Outcome) -> Outcome:
        """Keep an outcome, and return what is to stay in memory."""


@dataclass(frozen=True)
class PickleFolder:
    """A pickle for each version of each task, so that analyses can share a folder."""

    path: Path

    def _file(self, task: Task) -> Path:
        return self.path / f"{task.version}.pickle"

    def load(self, task: Task) -> Outcome | None:
        try:
            return pickle.loads(self._file(task).read_bytes())
        except Exception:
            # Missing, or damaged in any of the ways that pickle has errors for: the task runs again.
            return None

    def save(self, task: Task, outcome: Outcome) -> Outcome:
        import cloudpickle

        with atomic(self._file(task)) as scratch:
            scratch.write_bytes(cloudpickle.dumps(outcome))
        return outcome
