"""A second process that turns figures into pictures while this one builds the next.

Matplotlib is Python throughout, so a thread would gain nothing. This file is that process's program: unlike one of
`multiprocessing`, it neither forks nor runs the user's script again. What it cannot do cleanly is done here instead.
"""

import gc
import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayespsych.cores import cores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayespsych.plots.pictures import Pictures

_painter: ContextVar["Painter | None"] = ContextVar("painter", default=None)


class Painter:
    """The process, and the thread that talks to it."""

    def __init__(self) -> None:
        paths = os.pathsep.join(map(str, sys.path))
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": paths, "MPLBACKEND": "agg"},
        )
        self.line = ThreadPoolExecutor(1)
        self.ready = self.line.submit(self._exchange, b"")
        self.waiting: list[tuple[Future[Any], Callable[[], Any]]] = []

    def send(self, job: bytes) -> Callable[[], "Pictures"]:
        """Queue a job, and return what waits for its pictures."""
        answer, here = self.line.submit(self._exchange, job), cache(partial(_carry_out, job))
        self.waiting.append((answer, here))

        def wait() -> "Pictures":
            # Sooner than sit idle, take jobs from the far end of the queue. One that fails will do so in its turn.
            while self.waiting and not answer.done():
                last, instead = self.waiting.pop()
                if last.cancel():
                    with suppress(Exception):
                        instead()
            return here() if answer.cancelled() else answer.result() or here()

        return wait

    def _exchange(self, job: bytes) -> "Pictures | None":
        assert self.process.stdin and self.process.stdout
        with suppress(Exception):
            pickle.dump(job, self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        # It has died, or is out of step.
        self.process.kill()
        return None

    def close(self) -> None:
        self.process.kill()
        self.line.shutdown(cancel_futures=True)
        with suppress(OSError), self.process:
            pass


def has_use() -> bool:
    """In a frozen or embedded Python, the executable is some other program."""
    return cores() > 1 and Path(sys.executable or "").name.lower().startswith("python")


@contextmanager
def painting() -> Iterator[None]:
    """Within the block, `paint` has the second process. Enter early, since that takes half a second to start."""
    own = None
    if _painter.get() is None and has_use():
        with suppress(OSError):
            own = Painter()
    token = _painter.set(own or _painter.get())
    try:
        yield
    finally:
        _painter.reset(token)
        if own:
            own.close()


def paint(figure: "Figure", *asked: Any) -> Callable[[], "Pictures"]:
    """Start on `pictures` of a figure under matplotlib's present settings, and return what waits for them."""
    from matplotlib import font_manager, rcParams

    from bayespsych.plots.pictures import pictures

    if painter := _painter.get():
        settings = {key: rcParams[key] for key in rcParams if key not in ("backend", "interactive")}
        # A user's figure may hold a lambda.
        with suppress(pickle.PicklingError, AttributeError, TypeError):
            return painter.send(pickle.dumps((settings, font_manager.fontManager.ttflist, figure, asked)))
    found = pictures(figure, *asked)
    return lambda: found


def _carry_out(job: bytes) -> "Pictures":
    from matplotlib import font_manager, rc_context

    from bayespsych.plots.pictures import pictures

    settings, fonts, figure, asked = pickle.loads(job)
    # The user may have added some.
    font_manager.fontManager.ttflist = fonts
    with rc_context(settings):
        return pictures(figure, *asked)


def _serve() -> None:
    gc.set_threshold(100_000)
    # Lines keep the pandas objects that they were drawn from.
    import_module("pandas")
    from matplotlib.figure import Figure

    from bayespsych.plots.pictures import FOR_SCREEN, pictures

    # The first figure loads fonts and encoders, and there is time for that while the model is sampled.
    pictures(Figure((1, 1)).subplots().figure, FOR_SCREEN)  # type: ignore[arg-type]
    # A warning, such as of a letter that the font lacks, is for the user's own process to give.
    warnings.simplefilter("error", UserWarning)
    while True:
        job, found = pickle.load(sys.stdin.buffer), None
        with suppress(Exception):
            found = _carry_out(job)
        pickle.dump(found, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
