"""Laying out one panel or one row for each item, under the items' labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayespsych.errors import ModelError
from bayespsych.plots.style import label, panels

MOST_PANELS = 200


def item_name(item: str, labels: Mapping[str, str]) -> str:
    """An item's name, and its stem if it has one."""
    stem = labels.get(item)
    return f"{item}: {stem}" if stem and stem != item else item


def item_panels(axes: Any, items: Sequence[str], labels: Mapping[str, str], *, one_range: bool) -> np.ndarray:
    """A titled panel for each item. With `one_range`, only the first column shows its scale.

    The caller sets that range: linking 60 axes would double the time that they take to draw.
    """
    if len(items) > MOST_PANELS:
        raise ModelError(
            f"One figure holds {MOST_PANELS} items, and these are {len(items)}. Choose with items=."
        )
    columns, size = (3, (2.7, 2.1)) if len(items) <= 6 else (5 if len(items) <= 40 else 6, (1.9, 1.45))
    stems = any(item in labels for item in items)
    titles = [label(item_name(item, labels), int(13 * size[0]), lines=2) for item in items]
    tall = any("\n" in title for title in titles)
    gaps = (0.16 if one_range else 0.4, 0.42 + 0.13 * tall) if len(items) > 6 else None
    grid = panels(axes, len(items), columns=columns, size=(size[0], size[1] + 0.15 * stems), gaps=gaps)
    for ax, title in zip(grid, titles, strict=True):
        ax.set_title(title, fontsize=8, y=1.0, pad=3)
        ax.locator_params(nbins=4)
        ax.tick_params(labelsize=7)
        if one_range and axes is None:
            ax.yaxis.set_visible(ax.get_subplotspec().is_first_col())
    return grid


def shared_labels(grid: np.ndarray, x: str, y: str) -> None:
    """Label the axes on the grid's left and bottom edges."""
    places = [ax.get_subplotspec() for ax in grid]
    lowest = {place.colspan.start: place for place in places if place is not None}
    for ax, place in zip(grid, places, strict=True):
        if place is None or place is lowest[place.colspan.start]:
            ax.set_xlabel(x)
        if place is None or place.colspan.start == min(lowest):
            ax.set_ylabel(y)


def item_rows(ax: Axes, names: Sequence[str]) -> None:
    """Label one row for each name, from the top, with faint lines that lead the eye across."""
    ax.set_yticks(range(len(names)), [label(name, 44) for name in names], parse_math=False, fontsize=8)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.grid(axis="y", color="#eeeeee")
    ax.set_axisbelow(True)
    ax.tick_params(axis="x", labeltop=len(names) > 30)
