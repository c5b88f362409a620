"""Figures for the page, and as PNG and PDF files."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure as Canvas

from bayespsych.errors import require_known
from bayespsych.files import PathLike, atomic
from bayespsych.plots.painter import paint
from bayespsych.plots.pictures import FOR_PRINT, FOR_SCREEN, Pictures, printed
from bayespsych.plots.style import STYLE, overriding
from bayespsych.report.content import Figure

type Awaited = Callable[[], Pictures]

# Pictures that were made for a file, until the page takes them.
_spare: WeakKeyDictionary[Canvas, Awaited] = WeakKeyDictionary()


@contextmanager
def _unshown() -> Iterator[Callable[[], set[int]]]:
    """Yield what tells the figures opened since. They are closed afterwards."""
    before = set(plt.get_fignums())

    def opened() -> set[int]:
        return set(plt.get_fignums()) - before

    try:
        with plt.ioff():
            yield opened
    finally:
        for number in opened():
            plt.close(number)


def for_page(figure: Figure, *, export: bool, source: str) -> tuple[Awaited, np.ndarray]:
    """A figure's coming pictures, with those for print if it is for `export`, and its size in inches."""
    with _style():
        with _unshown():
            canvas = _canvas(figure.draw())
        made = None if export else _spare.pop(canvas, None)
        return made or paint(canvas, ["webp", *FOR_PRINT * export], source), canvas.get_size_inches()


def for_folder(draw: Callable[[], Any]) -> Awaited | None:
    """The coming pictures of the figure that `draw` opens, if it opens one."""
    with _style():
        with _unshown() as opened:
            draw()
            if not opened():
                return None
            canvas = plt.figure(max(opened()))
        made = _spare[canvas] = paint(canvas, list(FOR_SCREEN))
        return made


def _canvas(plot: Any) -> Canvas:
    return np.ravel(plot)[0].get_figure(root=True)


def _style() -> AbstractContextManager[None]:
    # Tick labels are made while saving, so the style must hold here too. Journals refuse Type 3 fonts.
    return overriding(
        STYLE | {"pdf.fonttype": 42, "figure.autolayout": False, "figure.constrained_layout.use": False}
    )


def export_figure(plot: Any, path: PathLike, *, source: str = "") -> Path:
    """Write a plot as PDF, or as PNG at 300 dots an inch, by the path's suffix.

    Parameters
    ----------
    plot : Axes, array of Axes or matplotlib Figure
        What a ``plot_*`` method returns.
    path : path
    source : str
        What made the numbers. It goes into the file's metadata.

    Examples
    --------
    >>> import bayespsych as bp
    >>> import matplotlib.pyplot as plt
    >>> bp.report.export_figure(plt.subplots()[1], "empty.pdf").name
    'empty.pdf'
    """
    path = Path(path)
    require_known(path.suffix, FOR_PRINT, "figure format")
    with _style():
        return write_picture(printed(_canvas(plot), path.suffix, source), path)


def write_picture(content: bytes, path: Path) -> Path:
    with atomic(path) as scratch:
        scratch.write_bytes(content)
    return path
