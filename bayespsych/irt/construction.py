"""Item parameters as people write them down, checked and turned into a layout and arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.errors import KeywordError, ModelError, listing, require_known
from bayespsych.irt.families import FAMILIES
from bayespsych.irt.family import Family
from bayespsych.irt.layout import Layout

# Models that constrain a family's slopes, which is nothing to a bank whose slopes are given.
ALIASES = {"rasch": "2pl", "1pl": "2pl", "pcm": "gpcm"}


def family_named(model: str | Family) -> str:
    """The key in `FAMILIES` of a model's name."""
    name = str(model).strip().lower()
    require_known(name, [*FAMILIES.with_own([name]), *ALIASES], "item model")
    return ALIASES.get(name, name)


def parameter_set(layout: Layout, arrays: Mapping[str, np.ndarray], dims: Sequence[str] = ()) -> xr.Dataset:
    """Label arrays ``(*dims, item or step)``."""
    return xr.Dataset(
        {name: ((*dims, dim), arrays[name]) for name, dim in layout.parameter_dims.items()},
        coords={"item": list(layout.items), **layout.step_coords},
    )


def from_values(
    *,
    a: Any,
    b: Any,
    intercept: Any,
    D: float | None,
    items: Sequence[str] | None,
    model: Any,
    points: Any,
    extras: Mapping[str, Any],
) -> tuple[Layout, xr.Dataset]:
    """The layout and parameters that the arguments of `ItemBank` describe."""
    if (b is None) == (intercept is None):
        raise ModelError("Give the items' b with a stated D, or their intercepts as d, but not both.")
    if b is not None and D is None:
        raise ModelError(
            "State the scaling constant: D=1 if these slopes are on the logistic scale, D=1.7 if they are on "
            "the normal-ogive scale. It changes every score, so it is never guessed."
        )
    if intercept is not None and D not in (None, 1):
        raise ModelError("The slope-intercept form has no scaling constant. Leave out D=, or give b.")
    if D is not None and not 0 < D < np.inf:
        raise ModelError(f"D must be a positive number, such as 1 or 1.7; it is {D!r}.")

    given = intercept if b is None else b
    names = _names(items, a if np.isscalar(given) else given)
    steps = [_steps(row) for row in _each(given, names, "d" if b is None else "b")]
    slopes = np.array(_each(a, names, "a"), dtype=float) * (D or 1)
    lengths = np.array([len(row) for row in steps])
    _require(np.isfinite(slopes) & (slopes != 0), names, "a slope that is zero or not a number")
    _require([len(row) and np.isfinite(row).all() for row in steps], names, "a b or d that is not a number")

    models = _each(str(model) if isinstance(model, Family) else model, names, "model")
    known = FAMILIES.with_own(models)
    declared = {name: p for family in known.values() for name, p in family.extras.items()}
    for name in set(extras).difference(declared):
        raise KeywordError.of("ItemBank", name, declared)
    values = {}
    for name, value in extras.items():
        if value is not None:
            values[name] = [_steps(row) for row in _each(value, names, name)]
    families = []
    for k, chosen in enumerate(models):
        used = {name for name, rows in values.items() if (rows[k] != declared[name].neutral).any()}
        families.append(_family(names[k], chosen, lengths[k], used, known))

    layout = Layout(tuple(names), tuple(families), _points(points, names, families, lengths))
    if b is None:
        summed = [FAMILIES[family].sufficient for family in families]
        steps = [np.diff(row, prepend=0) if sums else row for row, sums in zip(steps, summed, strict=True)]
    flat = np.concatenate(steps)
    arrays = {"a": slopes, "intercept": flat if b is None else -slopes[layout.step_item] * flat}
    for name, extra in layout.extras.items():
        sizes = lengths if extra.per == "step" else np.ones_like(lengths)
        rows = values.get(name, [np.empty(0)] * len(names))
        rows = [row if len(row) else np.full(n, extra.neutral) for row, n in zip(rows, sizes, strict=True)]
        _require([len(row) for row in rows] == sizes, names, f"the wrong number of values of {name}")
        low, high = {"real": (-np.inf, np.inf), "positive": (0, np.inf), "unit": (0, 1)}[extra.support]
        inside = [((row >= low) & (row < high)).all() for row in rows]
        _require(inside, names, f"{name} outside [{low:g}, {high:g})")
        arrays[name] = np.concatenate(rows)
    _require(in_order(layout, arrays["intercept"]), names, "thresholds out of order, which its model forbids")
    return layout, parameter_set(layout, arrays)


def in_order(layout: Layout, intercept: np.ndarray) -> np.ndarray:
    """Whether each item's intercepts fall from step to step in every draw, where its family needs that."""
    ordered = np.ones(len(layout.items), dtype=bool)
    for block in layout.blocks():
        if block.family.ordered:
            falls = (np.diff(intercept[..., block.steps]) < 0).all(axis=-1)
            ordered[block.items] = falls.reshape(-1, len(block.items)).all(axis=0)
    return ordered


def _names(items: Sequence[str] | None, given: Any) -> list[str]:
    given = given.to_pandas() if isinstance(given, xr.DataArray) else given
    if items is None and isinstance(given, Mapping | pd.Series | pd.DataFrame):
        labels = pd.Index(list(given)) if isinstance(given, Mapping) else given.index
        items = None if isinstance(labels, pd.RangeIndex) else list(labels)
    if items is None:
        items = [f"item{k + 1}" for k in range(1 if np.isscalar(given) else len(given))]
    names = pd.Index([str(item) for item in ([items] if isinstance(items, str) else list(items))])
    if names.empty:
        raise ModelError("A bank needs at least one item.")
    if names.has_duplicates:
        raise ModelError(f"The bank has item {listing(names[names.duplicated()].unique())} more than once.")
    return list(names)


def _each(value: Any, names: list[str], what: str) -> list[Any]:
    """One entry for each item, from one value for all, a list in order, or a mapping by name."""
    if isinstance(value, xr.DataArray):
        value = value.to_pandas()
    if isinstance(value, pd.Series | pd.DataFrame):
        rows = list(value.to_numpy())
        by_name = not isinstance(value.index, pd.RangeIndex) and value.index.astype(str).isin(names).any()
        value = dict(zip(value.index, rows, strict=True)) if by_name else rows
    if isinstance(value, Mapping):
        named = {str(key): entry for key, entry in value.items()}
        _require([name in named for name in names], names, f"no {what}")
        return [named[name] for name in names]
    if value is None or np.isscalar(value) or getattr(value, "ndim", None) == 0:
        return [value] * len(names)
    if len(value) != len(names):
        raise ModelError(f"There are {len(names)} items, but {what} has {len(value)} values.")
    return list(value)


def _steps(row: Any) -> np.ndarray:
    """An item's values without the NaN that pads a table's short rows."""
    values = np.atleast_1d(np.asarray(row, dtype=float))
    return values[: np.flatnonzero(~np.isnan(values)).max(initial=-1) + 1]


def _family(item: str, model: str | None, steps: int, used: set[str], known: Mapping[str, Family]) -> str:
    able = {
        key: family
        for key, family in known.items()
        if used <= set(family.extras) and (steps == 1 or family.gap_prior is not None or family.options)
    }
    if not able:
        raise ModelError(f"No model gives item {item!r} both {steps + 1} categories and {listing(used)}.")
    names = list(able)
    if model is None and steps > 1:
        raise ModelError(
            f"Item {item!r} has {steps + 1} categories, and its thresholds mean different things under "
            f"different models. State which with model=, one of {listing(names)}."
        )
    if model is None:
        return min(able, key=lambda key: (len(able[key].extras), able[key].gap_prior is not None))
    if family_named(model) not in names:
        has = f"{steps + 1} categories" + (f" and a value of {listing(used)}" if used else "")
        raise ModelError(f"Item {item!r} has {has}, so its model is not {model!r} but {listing(names)}.")
    return family_named(model)


def _points(points: Any, names: list[str], families: list[str], lengths: np.ndarray) -> tuple[Any, ...]:
    shared = isinstance(points, Sequence | np.ndarray) and all(np.isscalar(value) for value in points)
    rows = [points] * len(names) if shared else _each(points, names, "points")
    found = []
    for name, row, family, steps in zip(names, rows, families, lengths, strict=True):
        if FAMILIES[family].options:
            row = np.arange(steps + 1) == steps
        elif row is None:
            row = np.arange(steps + 1)
        elif len(row) != steps + 1 or not (np.diff(row) > 0).all():
            raise ModelError(f"Item {name!r} needs {steps + 1} rising values as its points, not {list(row)}.")
        found.append(tuple(map(float, row)))
    return tuple(found)


def _require(holds: Any, names: list[str], fault: str) -> None:
    if faulty := [name for name, good in zip(names, holds, strict=True) if not good]:
        raise ModelError(f"Item {listing(faulty)} has {fault}.")
