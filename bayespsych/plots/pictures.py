"""A figure as the bytes of files."""

import io
from collections.abc import Collection

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

SCREEN_DPI, PRINT_DPI = 144, 300
# Along one side. A figure of a thousand items would otherwise pass what WebP can hold.
MOST_PIXELS = 16_000
# Lossless WebP is under half the size of PNG.
FOR_SCREEN: dict[str, dict] = {
    "webp": {"lossless": True, "quality": 10, "method": 1},
    "png": {"dpi": (SCREEN_DPI, SCREEN_DPI), "compress_level": 3},
}
FOR_PRINT = (".pdf", ".png")

type Pictures = dict[str, bytes]


def pictures(figure: Figure, kinds: Collection[str], source: str = "") -> Pictures:
    """The figure in each of `kinds`, which are among `FOR_SCREEN` and `FOR_PRINT`."""
    image, found, engine = rendered(figure), {}, figure.get_layout_engine()
    for kind in FOR_SCREEN.keys() & kinds:
        image.save(buffer := io.BytesIO(), kind, **FOR_SCREEN[kind])
        found[kind] = buffer.getvalue()
    # It is laid out now, and each export would do that twice more.
    figure.set_layout_engine(None)
    try:
        return found | {suffix: printed(figure, suffix, source) for suffix in FOR_PRINT if suffix in kinds}
    finally:
        if engine:
            figure.set_layout_engine(engine)


def rendered(figure: Figure) -> Image.Image:
    """A figure's pixels, from one pass over it where ``savefig`` makes two."""
    own, before = figure.canvas, {"dpi": figure.dpi, "facecolor": figure.get_facecolor()}
    try:
        agg = FigureCanvasAgg(figure)
        figure.set(dpi=_dpi(figure, SCREEN_DPI), facecolor="white")
        agg.draw()
        return Image.fromarray(np.asarray(agg.buffer_rgba())).convert("RGB")
    finally:
        figure.set(**before)
        figure.set_canvas(own)


def printed(figure: Figure, suffix: str, source: str) -> bytes:
    """A PDF or PNG file for print, with `source` in its metadata."""
    # With no date, a rerun gives the same file.
    metadata = {"Subject": source, "CreationDate": None} if suffix == ".pdf" else {"Description": source}
    buffer = io.BytesIO()
    figure.savefig(
        buffer, format=suffix[1:], dpi=_dpi(figure, PRINT_DPI), facecolor="white", metadata=metadata
    )
    return buffer.getvalue()


def _dpi(figure: Figure, wanted: float) -> float:
    return min(wanted, MOST_PIXELS / max(figure.get_size_inches()))
