"""One table of responses from several forms, in which only the anchors share a column."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data import Coding, Responses, SurveyWeights, cells
from bayespsych.data.grouping import Columns, apart, counts_rows, ordered_labels, response_counts
from bayespsych.errors import DataError, ModelError, listing, require_known, warn
from bayespsych.linking.codings import pooled_item, require_alike

type Forms = Responses | Mapping[Any, Responses]
type Anchors = str | Sequence[str] | None


def group_names(forms: Forms) -> list[str]:
    """The groups in a mapping's order, or those of one table in sorted order."""
    if isinstance(forms, Responses):
        if forms.group is None:
            raise DataError("A link needs groups: a mapping of name to responses, or data read with group=.")
        return ordered_labels(forms.group)
    if not isinstance(forms, Mapping) or not all(isinstance(form, Responses) for form in forms.values()):
        raise DataError(
            "Give a mapping of name to responses from read_responses, such as {'2012': old, '2013': new}. "
            "A stored bank goes in bank=."
        )
    names = [str(name) for name in forms]
    if not names or len(set(names)) < len(names):
        raise DataError(f"Each form needs a name of its own; these are [{listing(names)}].")
    return names


def require_said(forms: Forms, same_people: bool | None) -> None:
    """Refuse to guess whether IDs that recur are the same people. Row numbers are no IDs."""
    if not isinstance(same_people, bool | np.bool_ | None):
        raise ModelError(f"same_people is True or False, not {same_people!r}.")
    if isinstance(forms, Responses) or same_people is False:
        return
    named = dict(zip(group_names(forms), forms.values(), strict=True))
    for (one, first), (other, second) in combinations(named.items(), 2):
        sizes, by_row = (len(first.people), len(second.people)), first.numbered or second.numbered
        if same_people and by_row and sizes[0] != sizes[1]:
            raise DataError(
                f"Waves {one!r} and {other!r} have {sizes[0]:,} and {sizes[1]:,} people, known only by their row "
                "numbers, so they cannot be matched. Read both with id=."
            )
        shared = first.people.isin(second.people).sum()
        if same_people or by_row or 2 * shared <= min(sizes):
            continue
        if sizes[0] != sizes[1] and counts_rows(first.people) and counts_rows(second.people):
            warn(
                f"The IDs of {one!r} and {other!r} only count their rows, so they are taken for different people. "
                "Give same_people=False to say so, or same_people=True if they are the same."
            )
        else:
            raise DataError(
                f"{shared:,} IDs are in both {one!r} and {other!r}. Give same_people=True if they are the same "
                "people tested again, or same_people=False if other people have the same IDs."
            )


def join(
    forms: Forms,
    anchors: Anchors = None,
    reference: str | None = None,
    *,
    stored: Sequence[str] = (),
    same_people: bool = False,
) -> Responses:
    """Stack groups' responses, matching the anchors by name.

    Parameters
    ----------
    forms : mapping of name to Responses, or Responses with a group
    anchors : "all" or list of str, optional
        The common items, by default every shared name. Another shared name becomes one item for each
        group, such as ``q1 (2012)``. Files whose names all coincide need this said.
    reference : str, optional
        The form whose coding an anchor takes; the first by default. Every score stays as it was.
    stored : list of str, optional
        The items of a bank that takes part in the link.
    same_people : bool
        Whether the data's notes say that an ID which recurs is one person.

    Returns
    -------
    Responses
        With a ``group``. If an ID is in two files, every ID is prefixed by its group.

    Examples
    --------
    >>> import bayespsych as bp
    >>> bp.linking.join(bp.simulate.linked_forms(people=10, seed=1).forms).scores.shape
    (20, 25)
    """
    names = group_names(forms)
    reference = names[0] if reference is None else str(reference)
    require_known(reference, names, "reference group")
    if isinstance(forms, Responses):
        return _split(forms, names, anchors, stored)
    named = dict(zip(names, forms.values(), strict=True))
    held = {name: [i for i in form.items if len(form.score_counts[i])] for name, form in named.items()}
    if anchors is None:
        for (one, first), (other, second) in combinations(held.items(), 2):
            require_distinct_names(first, second, f"Forms {one!r} and {other!r}")
    return _stack(named, _columns(held, anchors, stored), reference, same_people)


def _stack(named: Mapping[str, Responses], columns: Columns, reference: str, same_people: bool) -> Responses:
    # A column that is blank in every file is kept, for the model to set aside and report.
    answered = {item for item, _ in columns.values()}
    blank = {i: (i, [name]) for name, form in named.items() for i in form.items if i not in answered}
    answers, coding, answer_labels, notes = {}, Coding(), {}, []
    labels: dict[str, str] = {}
    for column, (item, owners) in {**columns, **blank}.items():
        owners = sorted(owners, key=lambda name: name != reference)
        require_alike(item, {name: named[name] for name in owners})
        _require_one_status(item, {name: named[name] for name in owners})
        answers[column], rules, said = pooled_item(item, named, owners)
        coding |= rules.select({column: item})
        notes += said
        for form in (named[name] for name in reversed(owners)):
            labels |= {column: form.labels[item]} if item in form.labels else {}
        if item in named[owners[0]].answer_labels:
            answer_labels[column] = named[owners[0]].answer_labels[item]

    group = pd.Series(np.repeat(list(named), [len(form.people) for form in named.values()]), name="group")
    people = pd.Index(np.concatenate([form.people for form in named.values()]), dtype="str")
    if not people.is_unique:
        notes.append(
            f"{people.duplicated().sum():,} IDs recur in another file. They count as "
            f"{'the same' if same_people else 'different'} people, and every ID is prefixed by its group."
        )
        people = pd.Index(group.str.replace(":", "::") + ": " + people)
    return Responses(
        answers,
        people,
        coding,
        labels,
        answer_labels,
        group,
        *_background(named),
        source=", ".join(f"{form.source} ({name})" for name, form in named.items()),
        notes=(*(f"{name}: {note}" for name, form in named.items() for note in form.notes), *notes),
        background=_carried([form.background for form in named.values()]),
        survey=_surveys(named),
    )


def _surveys(forms: Mapping[str, Responses]) -> SurveyWeights | None:
    """The forms' designs as one, in which each form is a sample of its own."""
    surveys = {name: form.survey for name, form in forms.items() if form.survey}
    if 0 < len(surveys) < len(forms):
        raise DataError(
            f"Only form {listing(surveys)} has a survey's design. Read every form with survey=, or none. "
            "bp.Survey() is a simple random sample."
        )
    return SurveyWeights.stacked(list(surveys.values())) if surveys else None


def _require_one_status(item: str, forms: Mapping[str, Responses]) -> None:
    trial = [name for name, form in forms.items() if item in form.coding.unscored]
    if 0 < len(trial) < len(forms):
        raise DataError(
            f"The anchor {item!r} is unscored in form {listing(trial)} and scored in another. Give every form "
            "the same unscored=, leave it out of anchors=, or link the later form onto the earlier one's bank=."
        )


def _carried(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The forms' background, with gaps where one lacks a column. Numbers beside text become text."""
    stacked = pd.concat(tables, ignore_index=True)
    mixed = [name for name in stacked if stacked[name].dtype == object]
    for name in mixed:
        stacked[name] = stacked[name].map(cells.written, na_action="ignore").astype("str")
    return stacked


def common_items(joined: Responses, groups: Sequence[str], stored: Sequence[str]) -> tuple[str, ...]:
    """The anchors of joined data."""
    takers = (response_counts(joined, groups, joined.items) > 0).sum(axis=0) + np.isin(joined.items, stored)
    return tuple(np.array(joined.items)[takers > 1].tolist())


def models_by_column(choice: Any, joined: Responses, groups: Sequence[str]) -> Any:
    """A choice made by item, such as of models, with each item that `join` copied named by its copies."""
    if not isinstance(choice, Mapping):
        return choice
    copies = {item: [c for name in groups if (c := f"{item} ({name})") in joined.items] for item in choice}
    return {column: choice[item] for item in choice for column in copies[item] or [item]}


def numbered(names: Sequence[str]) -> bool:
    """Whether names only count positions, as q1, q2 and q3 do."""
    parts = [re.fullmatch(r"(\D*)(\d+)", name) for name in names]
    found = {(part[1], int(part[2])) for part in parts if part}
    return len(found) == len(names) and len({stem for stem, _ in found}) == 1 and min(found)[1] <= 1


def require_distinct_names(first: Sequence[str], second: Sequence[str], what: str) -> None:
    """Refuse to take names for anchors when they may be no more than column headings."""
    short, long = sorted([set(first), set(second)], key=len)
    if short and (short == long or (short < long and numbered(first) and numbered(second))):
        raise DataError(
            f"{what} both have {listing([name for name in first if name in short], 4)}, so the names do not "
            "show which items are really the same. List the common items in anchors=, or give "
            "anchors='all' if every one is."
        )


def chosen_anchors(shared: Sequence[str], anchors: Anchors) -> list[str]:
    """Those of the shared names that `anchors` asks for."""
    if anchors is None or (isinstance(anchors, str) and anchors == "all"):
        return list(shared)
    wanted = [anchors] if isinstance(anchors, str) else [str(name) for name in anchors]
    if not wanted:
        raise DataError("anchors= is empty, and a link needs at least one common item.")
    if strays := [name for name in wanted if name not in shared]:
        raise DataError(
            f"anchors= names {listing(strays)}, which fewer than two groups answered. "
            f"The shared items are {listing(shared, 40) or 'none'}."
        )
    return [name for name in shared if name in wanted]


def _columns(held: Mapping[str, Sequence[str]], anchors: Anchors, stored: Sequence[str]) -> Columns:
    owners: dict[str, list[str]] = {}
    for name, items in held.items():
        for item in items:
            owners.setdefault(item, []).append(name)
        if anchors is None:
            require_distinct_names(items, stored, f"The bank and group {name!r}")
    shared = [item for item, groups in owners.items() if len(groups) > 1 or item in stored]
    common = set(chosen_anchors(shared, anchors))
    columns = {}
    for name, items in held.items():
        for item in items:
            if item in common or item not in shared:
                columns[item] = (item, owners[item])
            elif (column := f"{item} ({name})") in owners:
                raise DataError(
                    f"Item {item!r} is no anchor and becomes {column!r}, a name in use. Rename one."
                )
            else:
                columns[column] = (item, [name])
    return columns


def _split(data: Responses, names: list[str], anchors: Anchors, stored: Sequence[str]) -> Responses:
    """Grouped data in which each group has its own copy of every shared item that is no anchor."""
    seen = response_counts(data, names, data.items) > 0
    held = {name: np.array(data.items)[seen[k]].tolist() for k, name in enumerate(names)}
    columns = _columns(held, anchors, stored)
    return data if set(columns) <= set(data.items) else apart(data, columns)


def _background(forms: Mapping[str, Responses]) -> tuple[pd.Series | None, pd.DataFrame]:
    """The clusters and covariates of all the forms, which must have been read alike."""
    if grouped := [n for n, form in forms.items() if form.group is not None and form.group.nunique() > 1]:
        raise DataError(
            f"Form {listing(grouped)} has groups of its own, but in a link each form is one group. Read that "
            "column as covariates=, or stack the files and give one group= column."
        )
    clustered = [name for name, form in forms.items() if form.cluster is not None]
    if 0 < len(clustered) < len(forms):
        raise DataError(
            f"Only form {listing(clustered)} has clusters. Read every form with cluster=, or none."
        )
    # A column that one form leaves blank is of the kind that the others give it.
    known = [(c, v) for form in forms.values() for c, v in form.covariates.items() if v.notna().any()]
    types = {c: float if pd.api.types.is_numeric_dtype(v) else "str" for c, v in known}
    tables = [
        form.covariates.astype(
            {c: types[c] for c, v in form.covariates.items() if c in types and v.isna().all()}
        )
        for form in forms.values()
    ]
    kinds = [{(str(c), pd.api.types.is_numeric_dtype(v)) for c, v in table.items()} for table in tables]
    if odd := set.union(*kinds) - set.intersection(*kinds):
        raise DataError(
            f"The covariate {listing(sorted({column for column, _ in odd}))} is absent from some forms, "
            "or is text in one and a number in another. Read every form with the same covariates=."
        )
    cluster = pd.concat([form.cluster for form in forms.values()], ignore_index=True) if clustered else None
    return cluster, pd.concat(tables, ignore_index=True)
