"""The look that every plot shares."""

import math
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayespsych.draws import summarize
from bayespsych.errors import ModelError
from bayespsych.keywords import checked

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
POSTERIOR, FLAGGED = COLOURS[:2]
OBSERVED, GUIDE = "#222222", "#999999"
# Print and some readers lose colour, so series differ in one of these too.
DASHES = ["-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1, 1, 1)), (0, (2, 2.5)), (0, (4, 1, 1, 1, 1, 1))]
DASHES += [(0, (9, 2)), (0, (1, 3))]
MARKERS = "oDs^vP*X"
HATCHES = ["", "////", "....", "xxxx"]

STYLE: dict[Any, Any] = {
    "axes.prop_cycle": plt.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "font.size": 9,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "hatch.linewidth": 0.5,
    # Users' labels may hold dollar signs.
    "text.parse_math": False,
}


type Drawings = dict[Any, Any]

_sharing: ContextVar[tuple[Drawings, bool] | None] = ContextVar("sharing", default=None)


@contextmanager
def sharing(drawings: Drawings, *, keep: bool) -> Iterator[None]:
    """With `keep`, plots are added to `drawings`. Without, the same call takes its plot back, and draws nothing."""
    token = _sharing.set((drawings, keep))
    try:
        yield
    finally:
        _sharing.reset(token)


@contextmanager
def overriding(settings: dict[Any, Any]) -> Iterator[None]:
    """rc_context would also undo what a notebook's backend sets on the first figure, and hide all later ones."""
    before = {key: plt.rcParams[key] for key in settings}
    plt.rcParams.update(settings)
    try:
        yield
    finally:
        plt.rcParams.update(before)


def styled[**P, R](plot: Callable[P, R]) -> Callable[P, R]:
    """Draw in the house style, leaving the user's matplotlib settings as they were."""

    @wraps(plot)
    def draw(*args: P.args, **kwargs: P.kwargs) -> R:
        drawings, keep = _sharing.get() or ({}, False)
        given = (*args, *kwargs.values())
        call = plot, *kwargs, *map(_known, given)
        if not keep and call in drawings:
            return drawings.pop(call)[0]
        with overriding(STYLE):
            made = plot(*args, **kwargs)
        if keep:
            drawings[call] = made, given
        return made

    return checked(draw)


def _known(value: Any) -> Any:
    """Names and numbers by value. All else is known by identity, which is why a drawing keeps its arguments."""
    if isinstance(value, list | tuple):
        return tuple(map(_known, value))
    return repr(value) if isinstance(value, str | float | int) else id(value)


def curve(k: int) -> dict[str, Any]:
    """The colour and dashes of the k-th of several curves."""
    return {"color": COLOURS[k % len(COLOURS)], "linestyle": DASHES[k % len(DASHES)]}


def mark(k: int) -> dict[str, Any]:
    """The colour and marker of the k-th of several sets of points. ``mark(1)`` is for what is flagged."""
    return {"color": COLOURS[k % len(COLOURS)], "marker": MARKERS[k % len(MARKERS)]}


def dots(ax: Axes, x: Any, y: Any, flagged: Any, *, color: str = OBSERVED, size: float = 3.5) -> None:
    """Draw points, of which the `flagged` are diamonds."""
    x, y, flagged = np.broadcast_arrays(x, y, flagged)
    for chosen, look in ((~flagged, {"color": color}), (flagged, mark(1))):
        if chosen.any():
            ax.scatter(x[chosen], y[chosen], size**2, zorder=3, **look)


def one_axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    """The user's axes, or new ones."""
    return ax if ax is not None else plt.subplots(figsize=size, layout="constrained")[1]


def row_axes(ax: Axes | None, rows: int) -> Axes:
    """Axes tall enough for one labelled row for each item or effect."""
    return one_axes(ax, (6.4, max(2.4, 1.0 + 0.19 * rows)))


def panels(
    axes: Any,
    count: int,
    *,
    columns: int = 5,
    size: tuple[float, float] = (2.1, 1.7),
    gaps: tuple[float, float] | None = None,
    **share: Any,
) -> np.ndarray:
    """A flat array of `count` axes: the user's, or a new grid of panels of the given size.

    `gaps` are the inches between columns and between rows. Otherwise matplotlib measures every label to find
    them, which for many panels takes longer than the drawing.
    """
    if axes is not None:
        given = np.ravel(axes)
        if len(given) < count:
            raise ModelError(f"This plot has {count} panels, but axes= holds {len(given)}.")
        return given[:count]
    rows = math.ceil(count / columns)
    columns = math.ceil(count / rows)
    width, height = size[0] * columns + 0.6, size[1] * rows + 0.6
    places = gaps and _places(width, height, columns, rows, *gaps)
    figure = plt.figure(figsize=(width, height), layout="none" if gaps else "constrained")
    grid = figure.subplots(rows, columns, squeeze=False, gridspec_kw=places, **share).ravel()
    for spare in grid[count:]:
        spare.remove()
    for lowest in grid[max(count - columns, 0) : count]:
        lowest.tick_params(labelbottom=True)
    return grid[:count]


def _places(
    width: float, height: float, columns: int, rows: int, across: float, down: float
) -> dict[str, float]:
    left, right, bottom, top = 0.65, 0.15, 0.48, down - 0.1
    return {
        "left": left / width,
        "right": 1 - right / width,
        "bottom": bottom / height,
        "top": 1 - top / height,
        "wspace": across * columns / (width - left - right - across * (columns - 1)),
        "hspace": down * rows / (height - bottom - top - down * (rows - 1)),
    }


def label(text: object, width: int = 28, lines: int = 1) -> str:
    """A user's label, cut to fit and safe from being read as mathematics."""
    whole = " ".join(str(text).split())
    wrapped = textwrap.wrap(whole, width) if lines > 1 else [whole]
    kept = [*wrapped[: lines - 1], " ".join(wrapped[lines - 1 :])]
    return "\n".join(line if len(line) <= width else line[: width - 1] + "…" for line in kept if line)


def band(ax: Axes, draws: xr.DataArray, *, prob: float = 0.95, color: str = POSTERIOR, **line: Any) -> None:
    """Draw the median of draws along their one other dim, with a band for the interval."""
    table = summarize(draws, prob)
    # A line keeps what it was drawn from, and plain arrays are quicker to send to the painter.
    x, (median, lower, upper) = table.index.to_numpy(), table.to_numpy().T[2:]
    ax.fill_between(x, lower, upper, color=color, alpha=0.2, linewidth=0)
    ax.plot(x, median, color=color, **line)


def intervals(ax: Axes, table: Any, *, color: str = POSTERIOR, offset: float = 0.0, **point: Any) -> None:
    """Draw each row's ``median``, ``lower`` and ``upper``, top to bottom, labelled by the index."""
    rows = np.arange(len(table))
    ax.hlines(rows + offset, table["lower"], table["upper"], color=color)
    look: dict[str, Any] = {"marker": "o", "markersize": 4, **point}
    ax.plot(table["median"], rows + offset, linestyle="", color=color, **look)
    ax.set_yticks(rows, [label(name, 40) for name in table.index], parse_math=False)
    ax.set_ylim(len(table) - 0.4, -0.6)
