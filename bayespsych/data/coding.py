"""The rules that turn answers into scores."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import msgspec
import numpy as np
import pandas as pd

from bayespsych.data.cells import NO_VALUE, among, numbers_in, token


@dataclass(frozen=True)
class Coding:
    """How each item's answers become scores. Every attribute is a mapping by item.

    Answers are held as tokens: upper-case text with single spaces, or a number such as "9". "" is a blank.

    Attributes
    ----------
    missing, wrong : mapping of str to tuple of str
        Codes that are missing, and codes that score zero.
    key, options : mapping of str to tuple of str
        A multiple-choice item's right answers, and all its options.
    categories : mapping of str to {str: float}
        The value of each answer that an item allows.
    reverse : mapping of str to (float, float)
        The lowest and highest values, which change places.
    cuts : mapping of str to tuple of float
        The score is the number of these thresholds that the value reaches, after any reversal.
    unscored : mapping of str to bool
        The field-test items, which are calibrated but count in nobody's score.
    """

    missing: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    wrong: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    key: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    categories: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    reverse: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    cuts: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    unscored: Mapping[str, bool] = field(default_factory=dict)

    def kinds(self, item: str, answers: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        """Which of an item's distinct answers, and last a blank, are missing and which are scored wrong."""
        codes = self.wrong.get(item, ())
        wrong = np.append(among(answers, codes), "" in codes)
        allowed = {*self.categories.get(item, ()), *self.options.get(item, ()), *self.key.get(item, ())}
        missing = np.append(among(answers, [*self.missing.get(item, ()), *(NO_VALUE - allowed)]), True)
        return missing & ~wrong, wrong

    def values(self, item: str, answers: pd.Index) -> np.ndarray:
        """The value of each answer before reversal and cuts, NaN where it has none."""
        if item in self.key:
            return among(answers, self.key[item]).astype(float)
        if item in self.categories:
            return np.array([self.categories[item].get(token(answer), np.nan) for answer in answers], float)
        return numbers_in(answers)

    def transformed(self, item: str, values: np.ndarray) -> np.ndarray:
        """Values after the item's reversal and cuts."""
        if item in self.reverse:
            values = sum(self.reverse[item]) - values
        if item in self.cuts:
            values = np.where(np.isnan(values), np.nan, np.searchsorted(self.cuts[item], values, "right"))
        return values

    def scores(self, item: str, answers: pd.Index) -> np.ndarray:
        """The score of each of an item's distinct answers, and last of a blank."""
        missing, wrong = self.kinds(item, answers)
        scores = np.append(self.transformed(item, self.values(item, answers)), np.nan)
        return np.where(wrong, 0.0, np.where(missing, np.nan, scores))

    def select(self, items: Collection[str]) -> Self:
        """The rules of some items, or of those that a mapping gives new names: ``{name: item}``."""
        return type(self)(**{kind: entries_of(rules, items) for kind, rules in self._rules()})

    def __or__(self, other: "Coding") -> Self:
        """The rules of both, with those of `other` where an item has the same kind of rule in each."""
        return type(self)(**{name: {**rules, **getattr(other, name)} for name, rules in self._rules()})

    def with_codes_of(self, other: "Coding") -> Self:
        """These rules, with the unscored items of `other`, and its codes to which they give no meaning."""
        added: dict[str, Any] = {"unscored": {**self.unscored, **other.unscored}}
        for kind in ("missing", "wrong"):
            rules = dict(getattr(self, kind))
            for item, codes in getattr(other, kind).items():
                meant = {
                    code for rule in (self.missing, self.wrong, self.options) for code in rule.get(item, ())
                }
                rules[item] = (*rules.get(item, ()), *(code for code in codes if code not in meant))
            added[kind] = rules
        return replace(self, **added)

    def _rules(self) -> list[tuple[str, Mapping[str, Any]]]:
        return [(each.name, getattr(self, each.name)) for each in fields(self)]

    def to_json(self) -> dict[str, Any]:
        return {name: msgspec.to_builtins(rules, enc_hook=float) for name, rules in self._rules() if rules}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        if unknown := saved.keys() - {each.name for each in fields(cls)}:
            raise ValueError(f"no rule is called {min(unknown)!r}")
        return msgspec.convert(saved, cls)


def entries_of[T](by_item: Mapping[str, T], items: Collection[str]) -> dict[str, T]:
    """The entries of some items, under their new names if `items` is a mapping from those."""
    names = items.items() if isinstance(items, Mapping) else zip(items, items, strict=True)
    return {name: by_item[item] for name, item in names if item in by_item}
