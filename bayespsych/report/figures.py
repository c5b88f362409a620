"""Figures for the page, and as PNG and PDF files."""

import base64
import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from PIL import Image

from bayespsych.errors import require_known
from bayespsych.files import PathLike, atomic
from bayespsych.plots.style import STYLE, overriding
from bayespsych.report.content import Figure

FORMATS = (".pdf", ".png")
SCREEN_DPI, PRINT_DPI = 144, 300
# Along one side. A figure of a thousand items would otherwise pass what WebP can hold.
MOST_PIXELS = 16_000


# Pixels that were made for a file, until the page takes them.
_spare: WeakKeyDictionary[Canvas, Image.Image] = WeakKeyDictionary()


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


@contextmanager
def drawn(figure: Figure) -> Iterator[tuple[Canvas, Image.Image]]:
    """Draw a figure without showing it, and yield it with its pixels."""
    with _unshown(), _style():
        canvas = _canvas(figure.draw())
        image, engine = _spare.pop(canvas, None) or rendered(canvas), canvas.get_layout_engine()
        # It is laid out now, and each export would do that twice more.
        canvas.set_layout_engine(None)
        try:
            yield canvas, image
        finally:
            if engine:
                canvas.set_layout_engine(engine)


def write_png(draw: Callable[[], Any], path: Path) -> None:
    """Write the figure that `draw` opens, if it opens one."""
    with _unshown() as opened, _style():
        draw()
        if opened():
            canvas = plt.figure(max(opened()))
            image = _spare[canvas] = rendered(canvas)
            with atomic(path) as scratch:
                image.save(scratch, "png", dpi=(SCREEN_DPI, SCREEN_DPI), compress_level=3)


def _canvas(plot: Any) -> Canvas:
    return np.ravel(plot)[0].get_figure(root=True)


def _style() -> AbstractContextManager[None]:
    # Tick labels are made while saving, so the style must hold here too. Journals refuse Type 3 fonts.
    return overriding(
        STYLE | {"pdf.fonttype": 42, "figure.autolayout": False, "figure.constrained_layout.use": False}
    )


def _dpi(canvas: Canvas, wanted: float) -> float:
    return min(wanted, MOST_PIXELS / max(canvas.get_size_inches()))


def rendered(canvas: Canvas) -> Image.Image:
    """A figure's pixels, from one pass over it where ``savefig`` makes two."""
    own, before = canvas.canvas, {"dpi": canvas.dpi, "facecolor": canvas.get_facecolor()}
    try:
        agg = FigureCanvasAgg(canvas)
        canvas.set(dpi=_dpi(canvas, SCREEN_DPI), facecolor="white")
        agg.draw()
        return Image.fromarray(np.asarray(agg.buffer_rgba())).convert("RGB")
    finally:
        canvas.set(**before)
        canvas.set_canvas(own)


def embedded(image: Image.Image) -> str:
    """Pixels as lossless WebP, which is a third the size of PNG, in base 64."""
    buffer = io.BytesIO()
    image.save(buffer, "webp", lossless=True, quality=30, method=2)
    return base64.b64encode(buffer.getvalue()).decode()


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
    require_known(path.suffix, FORMATS, "figure format")
    # With no date, a rerun gives the same file.
    metadata = {"Subject": source, "CreationDate": None} if path.suffix == ".pdf" else {"Description": source}
    canvas = _canvas(plot)
    with atomic(path) as scratch, scratch.open("wb") as file, _style():
        canvas.savefig(
            file, format=path.suffix[1:], dpi=_dpi(canvas, PRINT_DPI), facecolor="white", metadata=metadata
        )
    return path
