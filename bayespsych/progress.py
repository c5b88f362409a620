"""One line that says what a long call is doing, in a terminal or a notebook.

It appears once the outermost step has lasted two seconds, and goes when that ends. A file or a pipe gets nothing.
Only the main thread's steps show, so that neither threads nor Dask's workers write over each other.
"""

import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass

DELAY, TICK = 2.0, 0.2


@dataclass
class Stage:
    """Work in hand. Any thread may set how much of its `total` is `done`."""

    name: str
    total: float | None = None
    done: float = 0


_stages: list[Stage] = []
_wanted: ContextVar[bool] = ContextVar("progress", default=True)


@contextmanager
def show_progress(wanted: bool) -> Iterator[None]:
    """Within the block, False turns off every call's display of progress.

    Examples
    --------
    >>> with bp.show_progress(False):
    ...     data = bp.datasets.load("lsat7")
    """
    token = _wanted.set(wanted and _wanted.get())
    try:
        yield
    finally:
        _wanted.reset(token)


@contextmanager
def working(name: str, total: float | None = None) -> Iterator[Stage]:
    """Name the work of a block or, as a decorator, of a function."""
    stage = Stage(name, total)
    if not _shows():
        yield stage
        return
    finished = threading.Event()
    display = None if _stages else threading.Thread(target=_display, args=[finished], daemon=True)
    _stages.append(stage)
    try:
        if display:
            display.start()
        yield stage
    finally:
        _stages[:] = [] if display else [other for other in _stages if other is not stage]
        finished.set()
        if display and display.is_alive():
            display.join()


def calling(name: str, progress: object = True) -> AbstractContextManager[object]:
    """The stage of a public call that a user made, given its ``progress=``. Our own calls add none."""
    if not progress:
        return show_progress(False)
    return nullcontext() if _stages or not _shows() else working(name.strip("_"))


def _shows() -> bool:
    try:
        watched = bool(_stages) or "ipykernel" in sys.modules or sys.stderr.isatty()
    except (AttributeError, ValueError):  # It may be absent, closed, or a logger's stand-in.
        return False
    return watched and _wanted.get() and threading.current_thread() is threading.main_thread()


def counted[T](things: Collection[T], name: str) -> Iterator[T]:
    """Yield each of `things`, and show how many are done."""
    with working(name, len(things)) as stage:
        for thing in things:
            yield thing
            stage.done += 1


def _display(finished: threading.Event) -> None:
    began = time.monotonic()
    if finished.wait(DELAY):
        return
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    def line() -> Table:
        stages, row = list(_stages), Table.grid(padding=(0, 1))
        measured = next((each for each in reversed(stages) if (each.total or 0) > 1), Stage(""))
        names = Text(": ".join(dict.fromkeys(each.name for each in stages if each.name)), no_wrap=True)
        row.add_row(
            ProgressBar(measured.total, measured.done, 20), f"{time.monotonic() - began:.0f} s", names
        )
        return row

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    if console.is_jupyter:
        # rich's own display would need ipywidgets.
        from IPython.display import display

        shown = display(line(), display_id=True)
        while not finished.wait(TICK):
            shown.update(line())
        shown.update({"text/plain": ""}, raw=True)
    elif console.is_interactive:
        # What is printed meanwhile goes above the line, unless it is bound for a file.
        above = Console().is_terminal
        with Live(console=console, transient=True, redirect_stdout=above, get_renderable=line):
            finished.wait()
