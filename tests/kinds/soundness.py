"""What makes a result sound. Each function yields a sentence for each fault."""

import html
import re
from collections.abc import Mapping
from numbers import Real
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.text import Text

import bayespsych as bp
from tests.kinds import legibility
from tests.kinds.blanks import explained
from tests.kinds.table import ID

# How a number that went wrong, or an empty list of choices, is printed. A table's own "NaN" is judged as a table.
BROKEN_TEXT = re.compile(r".{0,40}(\b(nan|inf)\b|np\.(float|int|str)|<NA>%|Choose from \.).{0,40}")
ROUNDING = 1e-9


def faults(value, name, fit):
    """The faults of `value`, which the member `name` of `fit`, or of one of its results, returned."""
    if isinstance(value, bp.Fit):
        yield from faults(value.summary(), "Fit.summary", value)
    elif isinstance(value, str):
        yield from text_faults(value)
    elif isinstance(value, Path):
        yield from _file_faults(value)
    elif figures := figures_of(value):
        for figure in figures:
            yield from figure_faults(figure)
    elif isinstance(value, pd.DataFrame | pd.Series):
        yield from _table_faults(value.to_frame() if value.ndim == 1 else value, name, fit)
    elif isinstance(value, xr.DataTree):
        yield from faults(value["posterior"].to_dataset(), name, fit)
    elif isinstance(value, xr.Dataset):
        if not value.data_vars:
            yield "is empty"
        for array in value.data_vars.values():
            yield from faults(array, name, fit)
    elif isinstance(value, xr.DataArray | np.ndarray | Real):
        yield from _array_faults(value, name, fit)
    elif isinstance(value, Mapping):
        yield from faults(list(value.values()), name, fit)
    elif isinstance(value, list | tuple):
        for part in value:
            yield from faults(part, name, fit)


def text_faults(text):
    if found := BROKEN_TEXT.search(text):
        yield f"says {found[0]!r}"


def _array_faults(array, name, fit):
    values, part = np.asarray(array), str(getattr(array, "name", None) or "")
    if not values.size:
        yield f"{part} is empty"
    elif values.dtype.kind == "f":
        blank = ~np.isfinite(values)
        if blank.any() and (blank & ~np.asarray(explained(name, part, array, fit))).any():
            yield f"{part} has {blank.sum()} of {blank.size} values that are not finite"


def _table_faults(table, name, fit):
    if table.empty and not np.all(explained(name, "rows", table, fit)):
        yield "is empty"
    numbers = table.select_dtypes("number").astype(float)
    unexplained = [
        column
        for column, blank in (~np.isfinite(numbers)).items()
        if blank.any() and (blank & ~np.asarray(explained(name, str(column), table, fit))).any()
    ]
    if unexplained:
        rows = list(table.index[~np.isfinite(numbers[unexplained]).all(axis=1)][:3])
        yield f"{unexplained} are not finite, as in rows {rows}"
    for lower in numbers.filter(regex=r"(^|_)lower$"):
        stem = lower.removesuffix("lower")
        middle = [stem[:-1]] if stem else ["median", "posterior", "predicted", "theta"]
        # A check's interval is that of the replicates, which the observed value may well leave.
        middle = [f"{stem}predicted"] if f"{stem}predicted" in numbers else middle
        ordered = numbers[[c for c in (lower, *middle, f"{stem}upper") if c in numbers]]
        if (ordered.diff(axis=1) < -ROUNDING).any(axis=None):
            yield f"{list(ordered)} are out of order"
    if (numbers.filter(regex=r"(^|_)(sd|se)$") < 0).any(axis=None):
        yield "has a negative SD"
    chances = numbers.filter(regex=r"^(.*_)?(p|p_value|probability)$")
    if ((chances < 0) | (chances > 1 + ROUNDING)).any(axis=None):
        yield f"{list(chances)} are not probabilities"


def figures_of(value):
    """The figures behind what a plot returned: axes, an array of them or a figure."""
    parts = value.ravel() if isinstance(value, np.ndarray) and value.dtype == object else [value]
    return {part.get_figure(root=True) for part in parts if isinstance(part, Axes | FigureBase)}


def figure_faults(figure):
    shown = [ax for ax in figure.axes if ax.axison and ax.get_visible()]
    drawn = [ax for ax in shown if ax.texts or (ax.has_data() and np.isfinite(ax.dataLim.bounds).any())]
    if not any(ax.has_data() for ax in drawn) or len(drawn) < len(shown):
        yield f"draws in {len(drawn)} of its {len(shown)} panels"
    yield from text_faults(text_of(figure))
    yield from legibility.colour_faults(figure)


def _file_faults(path):
    if not path.stat().st_size:
        yield "wrote an empty file"
    elif path.suffix == ".html":
        page = re.sub(r"<(style|pre)\b.*?</\1>", "", path.read_text(), flags=re.DOTALL)
        yield from text_faults(html.unescape(re.sub(r"<[^>]*>", " ", page)))
        yield from legibility.page_faults(page)
        if "<table" not in page:
            yield "has no table"
        if f"{ID}-" in page:
            yield "names a person, unasked"


def text_of(value):
    """All that could be read from a result."""
    if isinstance(value, Path):
        return value.read_bytes().decode("latin-1")
    if figures := figures_of(value):
        axes = [ax for figure in figures for ax in figure.axes]
        # Asking an axis for its ticks would make them all, which is most of the cost of a plot.
        labels = [axis.major.formatter for ax in axes for axis in (ax.xaxis, ax.yaxis)]
        parts = [
            *(part for figure in figures for part in (*figure.texts, *figure.legends)),
            *(part for ax in axes for part in ax.get_children() if part not in (ax.xaxis, ax.yaxis)),
            *(axis.label for ax in axes for axis in (ax.xaxis, ax.yaxis)),
        ]
        texts = [text.get_text() for part in parts for text in part.findobj(Text)]
        return "\n".join(
            [*texts, *(str(getattr(getattr(f, "func", f), "args", "")) for f in labels)]
        ).replace("np.", "")
    if isinstance(value, pd.DataFrame | pd.Series):
        return f"{value.to_csv()}{value.attrs}"
    if isinstance(value, xr.DataTree):
        return "".join(text_of(node.to_dataset()) for node in value.subtree)
    if isinstance(value, xr.DataArray | xr.Dataset):
        return f"{[list(labels.values.ravel()) for labels in value.coords.values()]}{value.attrs}"
    return "" if isinstance(value, bp.Fit) else str(value)


def difference(one, other):
    """Why two results differ, if they do. The package's own objects are compared through their methods."""
    try:
        if isinstance(one, pd.DataFrame | pd.Series):
            pd.testing.assert_frame_equal(pd.DataFrame(one), pd.DataFrame(other), rtol=1e-9)
        elif isinstance(one, xr.DataArray | xr.Dataset):
            one, other = (
                x.drop_dims("person", errors="ignore") if isinstance(x, xr.Dataset) else x
                for x in (one, other)
            )
            xr.testing.assert_allclose(one, other, rtol=1e-9)
        elif isinstance(one, np.ndarray | Real | str):
            np.testing.assert_equal(one, other)
        elif isinstance(one, list | tuple):
            assert len(one) == len(other), "the lengths differ"
            return next(filter(None, map(difference, one, other)), "")
    except AssertionError as error:
        return " ".join(str(error).split())[:300]
    return ""
