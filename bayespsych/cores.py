"""Sharing arithmetic among the cores. NumPy and the compiled loops let other threads run meanwhile."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import partial

from bayespsych.progress import working

# Each thread holds a piece's working arrays, and memory soon limits the gain.
MOST_THREADS = 8

_sharing: ContextVar[bool] = ContextVar("sharing", default=False)


def cores() -> int:
    """The variable BAYESPSYCH_CORES, or else every core."""
    return int(os.environ.get("BAYESPSYCH_CORES", 0)) or os.cpu_count() or 1


def in_threads[T, R](
    function: Callable[[T], R], pieces: Iterable[T], name: str = "", total: int | None = None
) -> list[R]:
    """`function` of each piece, in order, with a display of progress under `name`.

    The caller's own thread takes the pieces from their iterator, a few ahead. Draw random numbers there, and
    the results are the same on any number of cores.
    """
    total = len(pieces) if isinstance(pieces, Sized) else total
    found = []
    with working(name, total) as stage:
        for result in map(function, pieces) if total == 1 else each_in_threads(function, pieces):
            found.append(result)
            stage.done += 1
    return found


def each_in_threads[T, R](
    function: Callable[[T], R], pieces: Iterable[T], threads: int | None = None
) -> Iterator[R]:
    """`in_threads`, for results too large to keep together."""
    if (threads := min(threads or cores(), MOST_THREADS)) == 1 or _sharing.get():
        yield from map(function, pieces)
        return

    def run(piece: T) -> R:
        _sharing.set(True)
        return function(piece)

    waiting: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for piece in pieces:
            # The context carries NumPy's handling of errors, and which warnings are silenced.
            waiting.append(pool.submit(partial(copy_context().run, run, piece)))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        yield from (each.result() for each in waiting)
