"""From the words after a flag to the value that a recipe would give. An error goes on from the flag's name."""

import os
from collections.abc import Sequence
from typing import Any


def listed(words: Sequence[str]) -> list[str]:
    """Values given apart, or as one word with commas."""
    return [word.strip() for word in words[0].split(",")] if len(words) == 1 else list(words)


def pairs(words: Sequence[str]) -> dict[str, str]:
    """NAME=VALUE words."""
    for word in words:
        if "=" not in word[1:]:
            raise ValueError(f"takes NAME=VALUE here, not {word!r}.")
    return dict(map(_split, words))


def _split(word: str) -> tuple[str, str]:
    name, _, value = word[1:].partition("=")  # a name may begin with "="
    return (word[:1] + name).strip(), value.strip()


def numbers(words: Sequence[str]) -> list[float]:
    try:
        return [int(word) if word.isdecimal() else float(word) for word in listed(words)]
    except ValueError:
        raise ValueError(f"takes numbers, not {' '.join(words)!r}.") from None


def named_numbers(words: Sequence[str]) -> dict[str, Any]:
    """NAME=1,2,4 as a list of numbers, and NAME=3 as one."""
    found: dict[str, Any] = {}
    for word in words:
        name, _, text = map(str.strip, word.rpartition("="))
        if not name or name in found:
            raise ValueError(f"names {name!r} twice." if name else f"takes NAME=NUMBER here, not {word!r}.")
        values = numbers([text])
        found[name] = values if len(values) > 1 else values[0]
    return found


def named_lists(words: Sequence[str]) -> dict[str, list[str]]:
    return {name: listed([text]) for name, text in pairs(words).items()}


def file_or_words(words: list[str]) -> Any:
    if len(words) == 1 and (os.path.isfile(words[0]) or not set(words[0]) & set(",=")):
        return words[0]
    words = listed(words) if words[0].count("=") != 1 else words
    return pairs(words) if "=" in words[0][1:] else words


def answer_key(words: list[str]) -> Any:
    key = file_or_words(words)
    return {item: right.split("|") for item, right in key.items()} if isinstance(key, dict) else key


def reversals(words: list[str]) -> Any:
    if os.path.isfile(words[0]):
        return words[0]
    return {item: ends.split(":") if ends else None for item, ends in map(_split, listed(words))}


def codes(words: list[str]) -> Any:
    """Codes for every column, and COLUMN=CODE for one."""
    everywhere = [word for word in words if "=" not in word[1:]]
    if everywhere == words:
        return listed(words)
    found = {"*": everywhere} if everywhere else {}
    for name, values in (_split(word) for word in words if word not in everywhere):
        found[name] = [*found.get(name, everywhere), *listed([values])]
    return found


def by_item(words: list[str], kind: type = str) -> Any:
    """One value, or a mapping from a default and ITEM=VALUE words."""
    rules = [word.rpartition("=") for word in listed(words)]
    try:
        general = [kind(value) for names, _, value in rules if not names]
        special = {names: kind(value) for names, _, value in rules if names}
    except ValueError:
        raise ValueError(f"takes whole numbers, not {' '.join(words)!r}.") from None
    if len(general) > 1:
        raise ValueError("takes one value for all items, and ITEM=VALUE for exceptions.")
    if not special:
        return general[0]
    return {"*": general[0]} | special if general else special
