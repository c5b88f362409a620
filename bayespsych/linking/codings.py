"""One item's answers from several forms under one coding, with every score as it was."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd

from bayespsych.data import Coding, Responses, cells
from bayespsych.errors import DataError, listing

# Where a blank scores zero, people who never saw the item need an answer that is missing.
NOT_PRESENTED = "NOT PRESENTED"
# A category that one form never shows is absent by design if this many people should have been in it.
IMPLAUSIBLY_ABSENT = 50


def pooled_item(
    item: str, forms: Mapping[str, Responses], owners: Sequence[str]
) -> tuple[pd.Categorical, Coding, list[str]]:
    """An item's answers over all the forms' people, the first owner's coding of them, and notes."""
    coding = forms[owners[0]].coding.select([item])
    if item in coding.key:
        options = (option for name in owners for option in forms[name].coding.options.get(item, ()))
        coding = replace(coding, options={item: tuple(dict.fromkeys(options))})
    absent: str | None = None
    if "" in coding.wrong.get(item, ()):
        absent = NOT_PRESENTED
        coding = replace(coding, missing={item: (*coding.missing.get(item, ()), absent)})

    notes, codes = [], []
    values: list[float | str | None] = []
    for name, form in forms.items():
        if name in owners:
            column = form.answers[item]
            own, changed = _translated(item, form, coding, forms[owners[0]], absent, name)
            position = column.codes.astype(np.intp) % len(own)
            if count := int(changed[position].sum()):
                notes.append(
                    f"{name}: {count:,} answers to {item!r} were rewritten in the coding of {owners[0]!r}, "
                    "keeping their scores."
                )
        else:
            own, position = [absent], np.zeros(len(form.people), np.intp)
        codes.append(position + len(values))
        values += own
    if any(isinstance(value, str) for value in values):
        texts = [None if value is None else cells.written(value) for value in values]
        distinct = pd.Index(texts, dtype="str")
    else:
        distinct = pd.Index(values, dtype=float)
    return cells.pruned(cells.relabelled(np.concatenate(codes), distinct, sort=True)), coding, notes


def _translated(
    item: str, form: Responses, coding: Coding, home: Responses, absent: str | None, name: str
) -> tuple[list, np.ndarray]:
    """A form's distinct answers and a blank, as answers that `coding` scores alike; and which changed."""
    distinct, scores = form.answers[item].categories, form.answer_scores[item]
    answers, now = [*distinct, None], coding.scores(item, distinct)
    changed = ~np.isclose(scores, now, equal_nan=True)
    # An answer that the coding gives no meaning would be refused when the joined data are scored.
    meant = np.logical_or(*coding.kinds(item, distinct))
    unknown = np.isnan(now)
    if item in coding.key:
        unknown |= np.append(~cells.among(distinct, coding.options[item]), False)
    changed |= unknown & ~meant
    wanted = [*coding.key.get(item, ()), *coding.options.get(item, ()), *coding.categories.get(item, ())]
    pool = pd.Index([*wanted, *map(cells.written, [*home.answers[item].categories, *distinct])], dtype="str")
    pool = pool.append(pd.Index([cells.written(score) for score in scores[~np.isnan(scores)]], dtype="str"))
    stands_for = dict(zip(coding.scores(item, pool)[-2::-1], pool[::-1], strict=True))
    for k in np.flatnonzero(changed):
        if not np.isnan(scores[k]) and scores[k] not in stands_for:
            raise DataError(
                f"Form {name!r} scores {scores[k]:g} on the anchor {item!r}, which no answer does in the "
                "reference form. Read the forms with the same categories=, or leave it out of anchors=."
            )
        answers[k] = absent if np.isnan(scores[k]) else stands_for[scores[k]]
    return answers, changed & ~(np.isnan(scores) & np.isnan(now))


def require_alike(item: str, forms: Mapping[str, Responses]) -> None:
    """Refuse an anchor that two forms score on different scales."""
    for one, other in permutations(forms, 2):
        _compare(item, forms[one], forms[other], f"The anchor {item!r} in forms {one!r} and {other!r}")


def under_bank_coding(data: Responses, coding: Coding | None, anchors: Sequence[str]) -> Responses:
    """The data with a bank's key, reversals and cuts on the anchors. Refuses other rules for them."""
    if coding is None:
        return data
    own, held = data.coding.select(anchors), coding.select(anchors)
    differ = [item for item in own.reverse if item not in held.reverse]
    differ += [item for item, key in own.key.items() if set(key) != set(held.key.get(item, ()))]
    differ += [item for item, cuts in own.cuts.items() if cuts != held.cuts.get(item)]
    if differ:
        raise DataError(
            f"These data have another key, reversal or cut than the bank for {listing(differ)}. Read them as "
            "the bank's were, or keep their own with bank.replace(coding=None)."
        )
    return data.recoded(data.coding.select(set(data.items) - set(anchors)) | held)


def _compare(item: str, one: Responses, other: Responses, what: str) -> None:
    for rule, argument in (("reverse", "reverse= and categories="), ("cuts", "cut")):
        if getattr(one.coding, rule).get(item) != getattr(other.coding, rule).get(item):
            raise DataError(
                f"{what} is not {'reversed' if rule == 'reverse' else 'cut'} alike, so one answer would get "
                f"two scores. Give both the same {argument}."
            )
    mine, theirs = one.score_counts[item], other.score_counts[item]
    if item in other.coding.key or (item in one.coding.categories and item in other.coding.categories):
        first, second = (form.coding.categories.get(item, {}) for form in (one, other))
        if any(first[answer] != second[answer] for answer in first.keys() & second.keys()):
            raise DataError(f"{what} gives one answer two values. Give both the same categories=.")
        return
    low, high = theirs.index.min(), theirs.index.max()
    shifted = mine.index.min() < low and mine.index.max() < high and min(len(mine), len(theirs)) > 1
    outside = mine[(mine.index < low) | (mine.index > high)].sum() / mine.sum()
    if shifted or outside * theirs.sum() > IMPLAUSIBLY_ABSENT:
        raise DataError(
            f"{what} runs from {mine.index.min():g} to {mine.index.max():g} and from {low:g} to {high:g}, so "
            "it seems to be scored differently. Give both one scale with categories=, or leave it out of "
            "anchors=."
        )
