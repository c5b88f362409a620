"""Sizes past which input is refused at once, before memory is set aside for it."""

from bayespsych.errors import DataError

LIMITS = {
    "people": 10_000_000,
    "items": 5_000,
    "columns": 20_000,
    "cells": 300_000_000,
    "categories": 101,
    "bytes in a file": 2_000_000_000,
    "bytes in an unpacked workbook": 500_000_000,
    "cells in a workbook": 20_000_000,
    "bytes in a saved fit": 32_000_000_000,
}


def require_within(what: str, count: int, where: str, advice: str = "") -> None:
    """Refuse a count that is past its entry in `LIMITS`."""
    if count > LIMITS[what]:
        unit = what.split(" in ")[0]
        message = f"{where} has {count:,} {unit}, and the limit is {LIMITS[what]:,}. {advice}"
        raise DataError(f"{message.strip()} To go past it, raise bayespsych.data.limits.LIMITS[{what!r}].")


def require_shape(people: int, items: int, where: str) -> None:
    """Refuse a person-by-item table that is too large."""
    require_within("people", people, where)
    require_within("items", items, where, "Choose some with items=.")
    require_within("cells", people * items, where, "Choose fewer with items=, or take a sample of people.")
