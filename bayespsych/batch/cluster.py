"""Running tasks on a local cluster or on the user's."""

import logging
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from itertools import islice
from typing import Any
from unittest.mock import patch

from bayespsych.batch.tasks import Task
from bayespsych.batch.worker import Outcome, perform
from bayespsych.errors import ModelError

LOOPBACK = "127.0.0.1"
# Tasks handed to the scheduler at a time, which bounds the copies of data in memory.
BACKLOG = 256
SET_BY_DASK = ("PYTHONHASHSEED", "__DASK_PARENT_PID")
DIED = "Its worker died each time it ran, as happens when memory runs out. Try fewer workers."


def require_dask() -> None:
    """Refuse, saying what to install, if the extra is missing."""
    if find_spec("distributed") is None:
        raise ModelError(
            "Running many fits needs dask.distributed, which is the `dask` extra of bayespsych. "
            'Install it with: pip install "dask[distributed]"'
        )


@contextmanager
def connect(client: Any, workers: int | None, tasks: int) -> Iterator[Any]:
    """The user's client, which stays open, or one of our own, which does not."""
    from distributed import Client

    if isinstance(client, Client):
        yield client
    elif client is None:
        with _local(workers, tasks) as cluster, Client(cluster, set_as_default=False) as ours:
            yield ours
    else:
        try:
            ours = Client(client, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise ModelError(f"No Dask scheduler answers at client={client!r}: {error}") from error
        with ours:
            yield ours


@contextmanager
def _local(workers: int | None, tasks: int) -> Iterator[Any]:
    import dask
    from dask.system import CPU_COUNT
    from distributed import LocalCluster

    workers = min(workers or CPU_COUNT, tasks)
    # A worker that is compiling answers late, and is not dead.
    settings = {"distributed.scheduler.worker-ttl": None, "distributed.worker.profile.enabled": False}
    # Handing memory back at once makes every array that a fit allocates slow to fill.
    settings["distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_"] = None
    with (
        dask.config.set(settings),
        # multiprocessing does not run a main module of this name again in new processes, so the user's script
        # needs no `__main__` guard. Its functions travel by value.
        patch.object(sys.modules["__main__"], "__spec__", ModuleSpec("__main__", None), create=True),
        _environment_kept([*dask.config.get("distributed.nanny.pre-spawn-environ"), *SET_BY_DASK]),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=LOOPBACK,
            # The scheduler serves its health page even with no dashboard, by default on every interface.
            dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            # Dask would pause a worker whose one fit is large, and the run would never end.
            memory_limit=None,
            silence_logs=logging.CRITICAL,
            env={"BAYESPSYCH_CORES": str(max(CPU_COUNT // workers, 1)), "MPLBACKEND": "agg"},
        ) as cluster,
    ):
        yield cluster


@contextmanager
def _environment_kept(names: Sequence[str]) -> Iterator[None]:
    """Dask sets these variables in this process each time that it starts a worker, and leaves them."""
    before = {name: os.environ.get(name) for name in names}
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def completed(
    client: Any, analysis: Callable[..., Any], tasks: Sequence[Task]
) -> Generator[tuple[Task, bytes], None, None]:
    """Each task with its pickled `Outcome`, as it finishes."""
    code = _packed(analysis, "The analysis")
    suspects = []
    for task, outcome in _completed(client, code, tasks):
        if outcome is None:
            suspects.append(task)
        else:
            yield task, outcome
    # Dask also blames the tasks that were waiting behind one that kills its worker, so each gets a run alone.
    for suspect in suspects:
        for task, outcome in _completed(client, code, [suspect]):
            yield task, outcome or pickle.dumps(Outcome(error=DIED))


def _completed(client: Any, code: bytes, tasks: Sequence[Task]) -> Iterator[tuple[Task, bytes | None]]:
    from distributed import KilledWorker, as_completed

    waiting = iter(tasks)
    running = {}
    finished = as_completed(loop=client.loop)

    def submit(count: int) -> None:
        for task in islice(waiting, count):
            arguments = _packed((task.args, task.keywords), f"The arguments of {task.name!r}")
            future = client.submit(perform, code, arguments, task.seed, key=f"fit-{uuid.uuid4().hex}")
            running[future] = task
            finished.add(future)

    try:
        submit(max(BACKLOG, 4 * sum(client.nthreads().values())))
        for future in finished:
            try:
                outcome = future.result()
            except KilledWorker:
                outcome = None
            task = running.pop(future)
            future.release()
            submit(1)
            yield task, outcome
    finally:
        # After Ctrl-C, the user's cluster should not go on with work that nobody will collect.
        if running and client.status == "running":
            client.cancel(list(running))


def _packed(value: Any, what: str) -> bytes:
    import cloudpickle

    try:
        return cloudpickle.dumps(value)
    except (TypeError, pickle.PicklingError) as error:
        raise ModelError(f"{what} cannot be sent to a worker: {error}") from error
