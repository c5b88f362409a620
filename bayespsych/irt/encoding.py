"""Responses as category numbers, which is how every likelihood takes them."""

import numpy as np

from bayespsych.data import Responses
from bayespsych.data.cells import token
from bayespsych.data.patterns import distinct
from bayespsych.errors import DataError, listing
from bayespsych.irt.families import FAMILIES
from bayespsych.irt.layout import Layout

MISSING, STRAY = -1, -2


def encode(data: Responses, layout: Layout) -> np.ndarray:
    """Category numbers from 0, ``(person, item)`` in the layout's order, with -1 where missing.

    Items are matched by name. One that the data lack is missing for everyone. An item that the layout
    lacks is refused, and so is a value that is none of its item's categories.
    """
    position = {item: k for k, item in enumerate(layout.items)}
    require_items(data, layout)
    codes = np.full((len(layout.items), len(data.people)), MISSING, dtype=np.int8)
    for item, answers in data.answers.items():
        points, scores = layout.points[position[item]], data.answer_scores[item]
        if FAMILIES[layout.families[position[item]]].options:
            numbers = _option_numbers(data, item, len(points))
        else:
            numbers = np.array([points.index(x) if x in points else STRAY for x in scores.tolist()])
        column = np.where(np.isnan(scores), MISSING, numbers).astype(np.int8)[answers.codes]
        if (column == STRAY).any():
            row = int(np.argmax(column == STRAY))
            raise DataError(
                f"Person {data.people[row]!r} scores {scores[answers.codes[row]]:g} on item {item!r}, which "
                f"is none of its categories ({', '.join(f'{x:g}' for x in points)}). If that answer is a "
                "code, declare it with missing= or wrong=. A bank's own values are set with points=."
            )
        codes[position[item]] = column
    return np.ascontiguousarray(codes.T)


def require_items(data: Responses, layout: Layout) -> None:
    """Refuse an item that the layout lacks."""
    if unknown := [item for item in data.items if item not in layout.items]:
        raise DataError(
            f"The bank has no item {listing(unknown)}. Its items are {listing(layout.items)}. "
            "Choose the columns to score with items=."
        )


def _option_numbers(data: Responses, item: str, categories: int) -> np.ndarray:
    """Distractors in the coding's order, then answers coded as wrong if there is room, and last the key."""
    if item not in data.coding.key:
        raise DataError(f"Item {item!r} is modelled by its options. Read the data with key=.")
    answers, key = data.answers[item].categories, data.coding.key[item]
    distractors = [option for option in data.coding.options[item] if option not in key]
    number = {option: k for k, option in enumerate(distractors)} | dict.fromkeys(key, categories - 1)
    numbers = np.array([*(number.get(token(answer), STRAY) for answer in answers), STRAY])
    omitted = len(distractors) if categories > len(distractors) + 1 else STRAY
    return np.where(data.coding.kinds(item, answers)[1], omitted, numbers)


def alike(codes: np.ndarray, cell: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One person of each cell and pattern of answers, and each person's number among those."""
    number = distinct(np.column_stack([codes, cell.astype(np.int64)[:, None].view(np.int8)]))[1]
    return np.unique(number, return_index=True)[1], number


def padded_points(layout: Layout, fill: float) -> np.ndarray:
    """Each category's points, ``(item, category)``, with `fill` beyond an item's last."""
    points = np.full((len(layout.items), layout.n_categories.max()), fill, dtype=float)
    points[np.arange(points.shape[1]) < layout.n_categories[:, None]] = np.concatenate(layout.points)
    return points
