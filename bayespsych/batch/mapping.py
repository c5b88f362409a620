"""The one call that maps an analysis over data sets or conditions."""

import inspect
import os
import pickle
from collections.abc import Callable, Hashable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from bayespsych.batch import cluster
from bayespsych.batch.digest import dependency_hash, short_hash, source_hash
from bayespsych.batch.results import Results
from bayespsych.batch.store import PickleFolder, Store
from bayespsych.batch.tasks import Task, plan
from bayespsych.batch.worker import Outcome
from bayespsych.errors import ModelError, nearest, require_whole, warn
from bayespsych.files import PathLike
from bayespsych.progress import show_progress, working


def map_fits(
    analysis: Callable[..., Any],
    over: Any,
    /,
    *,
    replications: int | None = None,
    seed: int = 0,
    store: PathLike | Store | None = None,
    client: Any = None,
    workers: int | None = None,
    progress: bool = True,
    **arguments: Any,
) -> Results:
    """Run one analysis on many data sets, or under many simulation conditions, in parallel.

    Parameters
    ----------
    analysis : callable
        Called as ``analysis(data, seed=...)`` for a data set, or ``analysis(seed=..., **condition)``.
    over : mapping, list of dict, or DataFrame
        Data sets by name, or conditions (a DataFrame has one in each row).
    replications : int, optional
        Run each this many times, with different seeds.
    seed : int
        Each task's seed follows from this and the task's own name or condition, so it does not depend on
        the other tasks, their order or the number of workers.
    store : path, optional
        A folder that keeps each result as it arrives. A rerun does only the tasks that are missing, that
        failed, or whose data, arguments or code have changed. It holds pickles: use no folder you distrust.
    client : distributed.Client or str, optional
        A client, or a scheduler's address. By default a local cluster runs for the length of the call.
    workers : int, optional
        The size of the local cluster, by default one process for each core.
    progress : bool
    **arguments
        Passed to every call of `analysis`.

    Returns
    -------
    Results
        A mapping from name to result, with ``table()``, ``failures`` and ``log``.

    Examples
    --------
    >>> import bayespsych as bp
    >>> tests = {name: bp.datasets.load(name) for name in ["lsat6", "lsat7"]}
    >>> fits = bp.map_fits(bp.fit_irt, tests, model="2pl", seed=1, progress=False)
    >>> list(fits)
    ['lsat6', 'lsat7']
    """
    cluster.require_dask()
    if not callable(analysis):
        raise ModelError(f"The analysis must be a function, such as bp.fit_irt; it is {analysis!r}.")
    if workers is not None and require_whole(workers, "workers", 1) and client is not None:
        raise ModelError("workers= sizes a local cluster, so it cannot go with client=.")
    signature = inspect.signature(analysis)
    # The workers' own bars would write over each other.
    shared = arguments | ({"progress": False} if "progress" in signature.parameters else {})
    code = short_hash(source_hash(), dependency_hash((analysis, dict(sorted(arguments.items())))))
    tasks = plan(over, replications, seed, shared, code)
    _check_calls(signature, tasks)

    if isinstance(store, str | os.PathLike):
        # Made now, so that a folder that cannot be written is found before any work.
        Path(store).mkdir(parents=True, exist_ok=True)
        store = PickleFolder(Path(store))
    outcomes: dict[Hashable, Outcome] = {
        task.name: kept for task in tasks if store and (kept := store.load(task))
    }
    reused = set(outcomes)
    if missing := [task for task in tasks if task.name not in reused]:
        with (
            show_progress(progress),
            working("Fitting", len(missing)) as stage,
            cluster.connect(client, workers, len(missing)) as connected,
            closing(cluster.completed(connected, analysis, missing)) as finished,
        ):
            for task, packed in finished:
                stage.done += 1
                outcome = pickle.loads(packed)
                outcomes[task.name] = store.save(task, outcome) if store and not outcome.error else outcome

    results = Results(tasks, outcomes, reused)
    _speak(results.failures, "failed", len(tasks), "failures")
    warned = {task.name: said[0] for task in tasks if (said := outcomes[task.name].warnings)}
    _speak(warned, "gave warnings", len(tasks), "log")
    return results


def _check_calls(signature: inspect.Signature, tasks: Sequence[Task]) -> None:
    """Refuse a mistyped argument once, not once in every task."""
    open_ended = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
    for args, keywords in {(len(task.args), tuple(task.keywords)) for task in tasks}:
        hint = ""
        if not open_ended and (unknown := [name for name in keywords if name not in signature.parameters]):
            hint = nearest(unknown[0], [*signature.parameters, *inspect.signature(map_fits).parameters])
        try:
            signature.bind(*[None] * args, seed=0, **dict.fromkeys(keywords))
        except TypeError as error:
            call = ", ".join([*["data"] * args, *(f"{name}=..." for name in ["seed", *keywords])])
            raise ModelError(f"The analysis cannot be called as analysis({call}): {error}.{hint}") from error


def _speak(messages: dict[Hashable, str], what: str, total: int, where: str) -> None:
    if messages:
        name, message = next(iter(messages.items()))
        warn(f"{len(messages):,} of {total:,} tasks {what}; see `.{where}`. The first is {name!r}: {message}")
