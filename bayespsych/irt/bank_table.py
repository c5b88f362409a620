"""A bank as a table with a row for each item, in the a-b form or mirt's slope-intercept form."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import pandas as pd

from bayespsych.data import Coding, Sheet, Source, open_table
from bayespsych.data.cells import written
from bayespsych.errors import DataError, ModelError, listing, require_known, warn
from bayespsych.irt.construction import family_named
from bayespsych.irt.families import FAMILIES
from bayespsych.irt.reporting.rule import Scale

if TYPE_CHECKING:
    from bayespsych.irt.bank import ItemBank

FORMS = ("a-b", "slope-intercept")
SETTINGS = [
    "D",
    "points",
    "population_mean",
    "population_sd",
    "population_shape",
    "coding",
    "scored",
    "on_form",
    "reporting_scale",
]
# Columns that describe an estimate, and that nobody expects to take part in scoring.
DESCRIPTIVE = r"n|se_.*|.*_(?:se|sd|lower|upper)"


def frame(bank: "ItemBank", form: str, D: float, resting: Sequence[str]) -> pd.DataFrame:
    """The table of a point bank."""
    require_known(form, FORMS, "form")
    if not 0 < D < np.inf or (form == "slope-intercept" and D != 1):
        raise ModelError(f"D is a positive number, and belongs to the a-b form only; it is {D!r}.")
    layout, arrays, thresholds = bank.layout, bank.arrays, bank.threshold.to_numpy()
    rules = bank.coding.to_json() if bank.coding else {}
    rows = []
    for position, (item, name) in enumerate(zip(layout.items, layout.families, strict=True)):
        steps, family = slice(*layout.first_step[position : position + 2]), FAMILIES[name]
        row: dict[str, Any] = {"label": bank.labels.get(item), "model": name}
        if form == "a-b":
            row |= {"D": D, "a": _tidy(arrays["a"][position] / D)}
            row |= _numbered("b", [*map(_tidy, thresholds[steps])])
        else:
            d = arrays["intercept"][steps]
            row |= {"a1": arrays["a"][position], **_numbered("d", d.cumsum() if family.sufficient else d)}
        for extra, parameter in layout.extras.items():
            heading = "g" if (extra, form) == ("c", "slope-intercept") else extra
            if parameter.per == "item":
                row[heading] = arrays[extra][position]
            elif extra in family.extras:
                row |= _numbered(heading, arrays[extra][steps])
        row["points"] = "|".join(map(written, layout.points[position]))
        row |= {"population_mean": bank.mean, "population_sd": bank.sd if bank.sd_stated else None}
        if not bank.population.normal:
            row["population_shape"] = "|".join(map(repr, bank.population.parameters["shape"].values.tolist()))
        row["scored"] = int(item not in bank.unscored) if bank.unscored else None
        row["on_form"] = int(item not in resting) if resting else None
        row["reporting_scale"] = bank.scale and msgspec.json.encode(bank.scale).decode()
        own = {rule: by_item[item] for rule, by_item in rules.items() if item in by_item}
        rows.append(row | {"coding": json.dumps(own, ensure_ascii=False) if bank.coding else None})
    table = pd.DataFrame(rows, pd.Index(layout.items, name="item")).dropna(axis=1, how="all")
    return table[sorted(table, key=lambda column: column in SETTINGS[1:])]


def _numbered(name: str, values: Any) -> dict[str, float]:
    return {name: values[0]} if len(values) == 1 else {f"{name}{k}": x for k, x in enumerate(values, 1)}


def _tidy(value: float) -> float:
    """Undo the last-bit error of multiplying and dividing again, so that 0.55 is written as it was read."""
    short = float(f"{value:.12g}")
    return (short if abs(short - value) <= 4 * np.spacing(abs(value)) else value) + 0.0


def arguments(source: Source, stated: Mapping[str, Any], layout: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of `ItemBank` that a table and the `stated` ones give together, and the ``resting`` items."""
    if (
        isinstance(source, pd.DataFrame)
        and "item" not in source
        and not isinstance(source.index, pd.RangeIndex)
    ):
        source = source.rename_axis("item").reset_index()
    columns = _Columns(open_table(source, **layout))
    items = columns.items()
    found: dict[str, Any] = {"items": items, "a": columns.numbers("a", "a1"), **_locations(columns)}
    if found["a"] is None:
        raise DataError(f"{columns.name} has no column 'a' of slopes. For Rasch items, add one that holds 1.")
    chosen, models = stated["model"], columns.text("model")
    stated_models = chosen.values() if isinstance(chosen, Mapping) else [chosen]
    for family in FAMILIES.with_own([*stated_models, *models]).values():
        for name, extra in family.extras.items():
            also = ["g"] if name == "c" else []
            found[name] = columns.numbers(name, *also) if extra.per == "item" else columns.steps(name)
    _require_supported(columns)

    if "d" in found and (baseline := columns.numbers("d0")) is not None:
        # mirt gives a partial-credit item an intercept of zero for its lowest category.
        models = [
            given or ("gpcm" if zero == 0 else None) for given, zero in zip(models, baseline, strict=True)
        ]
    several = (~np.isnan(found["b" if "b" in found else "d"])).sum(axis=1) > 1
    for k, item in enumerate(items):
        wanted = chosen.get(item) if isinstance(chosen, Mapping) else chosen if several[k] else None
        if wanted and models[k] and family_named(wanted) != family_named(models[k]):
            raise DataError(
                f"{columns.name} says that {item!r} is {models[k]!r}, but model= says {wanted!r}."
            )
        models[k] = models[k] or wanted
    found["model"] = models

    found["D"] = columns.constant("D")
    if None not in (found["D"], stated["D"]) and found["D"] != stated["D"]:
        raise DataError(f"{columns.name} says that D is {found['D']:g}, but D={stated['D']!r} was given.")
    found |= {name: columns.constant(f"population_{name}") for name in ("mean", "sd")}
    try:
        found["points"] = [text and [float(x) for x in text.split("|")] for text in columns.text("points")]
        if len(shapes := set(columns.text("population_shape"))) > 1:
            raise ValueError("the items must have one shape")
        found["shape"] = (shape := shapes.pop()) and [float(x) for x in shape.split("|")]
        codings = [
            Coding.from_json({rule: {item: value} for rule, value in json.loads(text).items()})
            for item, text in zip(items, columns.text("coding"), strict=True)
            if text
        ]
    except (ValueError, TypeError, AttributeError) as error:
        raise DataError(
            f"The column 'points', 'population_shape' or 'coding' of {columns.name} is damaged: {error}"
        ) from error
    found["coding"] = reduce(or_, codings) if codings else None
    found |= {"unscored": _not_marked(columns, "scored", items), "scale": _scale(columns)}
    found["resting"] = _not_marked(columns, "on_form", items)
    found["labels"] = {item: text for item, text in zip(items, columns.text("label"), strict=True) if text}
    if unused := [name for name in columns.unread if not re.fullmatch(DESCRIPTIVE, name)]:
        warn(f"The bank does not use the column(s) {listing(unused)} of {columns.name}.")
    found |= {name: stated[name] for name in ("D", "mean", "sd", "points") if stated[name] is not None}
    unknown = {"sd": None} if found["sd"] is None and (found["a"] == 1).all() else {}
    return {name: value for name, value in found.items() if value is not None} | unknown


def _not_marked(columns: "_Columns", name: str, items: list[str]) -> list[str]:
    marks = columns.numbers(name)
    if marks is not None and not np.isin(marks, [0, 1]).all():
        raise DataError(f"Column {name!r} of {columns.name} must be 1 or 0 for every item.")
    return [] if marks is None else np.array(items)[marks == 0].tolist()


def _scale(columns: "_Columns") -> Scale | None:
    texts = set(columns.text("reporting_scale")) - {None}
    if len(texts) > 1:
        raise DataError(f"Column 'reporting_scale' of {columns.name} must hold one scale for all the items.")
    try:
        return msgspec.json.decode(texts.pop(), type=Scale) if texts else None
    except msgspec.DecodeError as error:
        raise DataError(f"Column 'reporting_scale' of {columns.name} is damaged: {error}") from error


def _locations(columns: "_Columns") -> dict[str, np.ndarray]:
    b, d = columns.steps("b"), columns.steps("d")
    if b is None:
        if d is None:
            has = listing(columns.table.columns)
            raise DataError(f"{columns.name} needs the columns 'a' and 'b', or 'a1' and 'd'; it has {has}.")
        return {"d": d}
    # Beside b, d may be an intercept, which adds nothing, or the upper asymptote of a 4PL.
    if d is not None and ((d > 0.5) & (d <= 1)).all() and ((d < 1) & (b >= 0)).any():
        raise DataError(f"Column 'd' of {columns.name} looks like an upper asymptote, which no model has.")
    return {"b": b}


def _require_supported(columns: "_Columns") -> None:
    """Refuse what mirt's tables can hold and a bank cannot."""
    plain = {"u": 1, "a2": 0, "a3": 0, "d0": 0}
    plain |= {name: int(name[2:]) for name in columns.unread if re.fullmatch(r"ak\d+", name)}
    for name, value in plain.items():
        values = columns.numbers(name)
        if values is not None and (np.abs(values - value) > 0).any():
            raise DataError(
                f"Column {name!r} of {columns.name} is not always {value}. A bank has one dimension, no "
                "upper asymptote, and equally spaced partial-credit scores."
            )


class _Columns:
    """A table's columns by name, whatever their case, and which of them have not been read."""

    def __init__(self, table: Sheet) -> None:
        self.table, self.name, self.unread = table, table.name, list(table.columns)

    def _find(self, *names: str) -> str | None:
        # D is the scaling constant and d an intercept, so their case matters.
        found = [c for c in self.table.columns if (c if c in ("D", "d") else c.lower()) in names]
        if len(found) > 1:
            raise DataError(f"{self.name} has both of the columns {listing(found)}. Keep one.")
        self.unread = [column for column in self.unread if column not in found]
        return found[0] if found else None

    def items(self) -> list[str]:
        first = next(iter(self.table.columns))
        column = self._find("item")
        if column is None and self.table.values(first).dtype == "str" and first.lower() != "model":
            column = self._find(first.lower())  # R writes row names under an empty heading.
        if column is None or (names := self.table.text(column)).isna().any():
            raise DataError(f"{self.name} needs a column 'item' with the name of every item.")
        return list(names)

    def numbers(self, *names: str) -> np.ndarray | None:
        column = self._find(*names)
        return None if column is None else self.table.numbers(column)

    def text(self, name: str) -> list[Any]:
        column = self._find(name)
        cells = [None] * len(self.table.rows) if column is None else self.table.text(column)
        return [cell if isinstance(cell, str) else None for cell in cells]

    def constant(self, name: str) -> float | None:
        values = self.numbers(name)
        if values is None or np.isnan(values).all():
            return None
        if np.nanmin(values) != np.nanmax(values):
            raise DataError(f"Column {name!r} of {self.name} must hold one value for all the items.")
        return float(np.nanmax(values))

    def steps(self, name: str) -> np.ndarray | None:
        """``(item, step)`` from the numbered columns, or for items that have none from the plain one."""
        plain = self.numbers(name)
        numbered: list[np.ndarray] = []
        while (values := self.numbers(f"{name}{len(numbered) + 1}")) is not None:
            numbered.append(values)
        if not numbered:
            return None if plain is None else plain[:, None]
        found = np.column_stack(numbered)
        if plain is not None:
            found[:, 0] = np.where(np.isnan(found).all(axis=1), plain, found[:, 0])
        return found
