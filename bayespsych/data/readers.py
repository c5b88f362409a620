"""Reading responses from wide and long tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from bayespsych.data import background as others
from bayespsych.data import cells, declarations, keys
from bayespsych.data import code_guards as guards
from bayespsych.data.coding import Coding
from bayespsych.data.column_guards import require_items, require_people
from bayespsych.data.grouping import counts_rows
from bayespsych.data.limits import require_shape
from bayespsych.data.long import widened
from bayespsych.data.responses import Responses, unscored_among
from bayespsych.data.sheet import Sheet
from bayespsych.data.survey import IGNORED, Survey, declared
from bayespsych.data.survey_columns import read_weights
from bayespsych.data.table import Source, matching, open_table, several, trusted_among
from bayespsych.errors import DataError, listing

LAYOUT = ("sheet", "header", "sep", "decimal", "encoding", "columns")


def read_responses(
    source: Source,
    id: str | None = None,
    items: Any = None,
    group: str | Sequence[str] | None = None,
    cluster: str | None = None,
    covariates: Any = (),
    missing: Any = (),
    wrong: Any = (),
    reverse: Any = (),
    key: Any = None,
    categories: Any = None,
    labels: Any = None,
    *,
    background: Any = (),
    unscored: Any = (),
    survey: Survey | str | bool | None = None,
    coding: Coding | None = None,
    trust: Any = (),
    drop_ungrouped: bool = False,
    **layout: Any,
) -> Responses:
    """Read a table with a row for each person and a column for each item.

    Parameters
    ----------
    source : path or table
        Anything that `open_table` reads.
    id : str, optional
        The column of IDs. By default it is "person" if there is one, else a DataFrame's index or a file's
        row names, else the rows are numbered.
    items : names, patterns such as "q*", or runs such as "q1:q20", optional
        By default, every column that has no other role.
    group : str or list of str, optional
        The populations to compare. Several columns give groups such as "AUT / girl", and are also `background`.
    cluster : str, optional
        Units, such as schools, that have an effect of their own.
    covariates : names or patterns
    missing, wrong : codes, or a mapping of column to codes
        Codes that are missing, and codes that score zero. "" is a blank cell. A value label stands for its code.
    reverse : names, a mapping of item to (lowest, highest), or a table with ``item`` and ``reversed``
    key : mapping, sequence in item order, the ID of the row that holds it, or a table
        The right option of multiple-choice items, or a list of right options.
    categories : sequence, mapping of answer to value, mapping of item to either, or a table
        The answers from lowest to highest. Text counts from 1. A table has ``item``, ``category`` and
        optionally ``value``.
    labels : mapping, sequence in item order, or a table with ``item`` and ``label``
    background : names or patterns
        Columns to carry along for DIF, norms and tables by subgroup. They are in no model, and may have gaps.
    unscored : names or patterns
        Field-test items. They are calibrated, and count in no score, table or equating.
    survey : Survey, the name of a ready one, or False
        How the sample was drawn. A file that plainly holds survey weights needs it; False ignores them.
    coding : Coding, optional
        A bank's coding, to read new people's answers as the calibration's were read.
    trust : names, patterns or True
        Columns whose values are real, however much they look like codes, IDs or totals.
    drop_ungrouped : bool
        Leave out, and count, people who have no group or cluster, instead of refusing them.
    **layout
        ``sheet``, ``header``, ``sep``, ``decimal``, ``encoding`` and ``columns``; see `open_table`.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"person": ["007", "7"], "q1": ["a", "B"], "q2": ["C", "omit"]})
    >>> read_responses(frame, key={"q1": "A", "q2": "C"}, wrong=["omit"]).scores.values
    array([[1., 1.],
           [0., 0.]])
    """
    table = open_table(source, **layout)
    id, cluster = (None if name is None else table.spelling(name) for name in (id, cluster))
    groups, design = list(dict.fromkeys(map(table.spelling, several(group)))), declared(survey, table)
    if design and cluster:
        raise DataError(
            "A survey's design already allows for its schools, and cannot be joined with the cluster effects of "
            "cluster=. Leave that out; if the survey has no replicates or zones, name the column in psu=."
        )
    usual = [name for name in table.columns if name.lower() == "person"]
    if id is None and usual and usual[0] not in [*several(items), *groups, cluster]:
        id = usual[0]
    elif id is None and isinstance(source, pd.DataFrame) and source.index.name in table.columns:
        id = source.index.name
    elif id is None and table.row_names not in [None, *several(items), *groups, cluster]:
        id = table.row_names
        table = table.noting("The unnamed first column gave the IDs.")
    if table.row_names not in (None, id, *groups, cluster, *several(items)):
        table = table.noting("The unnamed first column was set aside as row names.")
    covariates = matching(covariates, table.columns, "column in covariates=")
    background = matching(
        [*several(background), *groups * (len(groups) > 1)], table.columns, "column in background="
    )
    roles = [name for name in (id, *groups, cluster, *covariates, *background) if name is not None]
    # A DataFrame's empty rows are people with no responses, unless the ID is blank too.
    table = table.without_blank_rows() if id and len(table.column(id).categories) else table
    chosen, unused = _choose_items(table, items, [*roles, *(design.columns_in(table) if design else ())])
    why = "empty" if items is None else "unused"
    notes = [f"{len(unused):,} {why} column(s) were set aside: {listing(unused)}."] * bool(unused)
    empty = tuple(unused) if items is None else ()
    key, table = keys.key_row(key, table, id, chosen)
    require_shape(len(table.rows), len(chosen), table.name)
    trusted = trusted_among(trust, table.columns)
    people = others.people(table, id, trusted, labelled=isinstance(source, pd.DataFrame))
    answers = {item: table.answers(item) for item in chosen}
    weights, said = read_weights(design, table, trusted) if design else (None, [])
    notes += [*said, *[IGNORED] * (survey is False)]
    for what, listed in (("missing", missing), ("wrong", wrong)):
        notes += declarations.unmatched(listed, table, [*chosen, *roles[id is not None :]], what)

    absent = declarations.codes(missing, chosen, table, "missing")
    own = _codes(table, chosen, absent, declarations.codes(wrong, chosen, table, "wrong"))
    own = replace(own, unscored=unscored_among(unscored, [*chosen, *empty]))
    texts = {item: table.value_labels[item] for item in chosen if item in table.value_labels}
    # A long file's rows are lost in widening, so its errors name the person.
    place = people.rename("person") if isinstance(source, Sheet) and id else table.rows.rename("row")
    if coding is not None:
        if any(len(several(rule)) for rule in (reverse, key, categories)):
            raise DataError("These data take a bank's coding, so leave out reverse=, key= and categories=.")
        rules = coding.with_codes_of(own)
        guards.require_scorable(answers, rules, place)
        _require_people(Responses(answers, people, rules), id, trusted, place)
    else:
        lists = declarations.category_lists(categories, chosen, table, answers, own)
        rules = replace(
            own,
            key=keys.answer_key(key, chosen, table.columns),
            categories={item: {cells.token(c): v for c, v in each.items()} for item, each in lists.items()},
        )
        for item, each in lists.items():
            if any(cells.token(text) != cells.written(value) for text, value in each.items()):
                texts[item] = {v: " / ".join(t for t in each if each[t] == v) for v in each.values()}
        rules = keys.with_options(rules, answers, trusted)
        guards.require_scorable(answers, rules, place)
        unreversed, settled = Responses(answers, people, rules), trusted | set(lists)
        _require_people(unreversed, id, trusted, place)
        for item in (item for item in chosen if item not in settled and item not in rules.key):
            guards.require_single_answers(item, table.columns[item].categories)
        guards.require_no_codes(answers, rules, settled, place)
        require_items(unreversed, trusted | set(rules.unscored))  # A field test may well fail.
        rules, reversals = declarations.with_reversals(reverse, rules, answers, table)
        notes += reversals
    for item, labelled in texts.items():
        coded = {*rules.missing.get(item, ()), *rules.wrong.get(item, ())}
        texts[item] = {value: text for value, text in labelled.items() if cells.written(value) not in coded}

    shared = [*map(cells.token, several(missing.get("*") if isinstance(missing, Mapping) else missing))]
    coded_in = {}
    for name in dict.fromkeys(roles[id is not None :]):
        measured = name in covariates or (name in background and name not in (*groups, cluster))
        coded_in[name], said = others.missing_codes(
            table, name, absent.get(name, ()), shared, trusted=name in trusted, covariate=measured
        )
        notes += said
    data = Responses(
        answers,
        people,
        rules.select(chosen),
        declarations.item_labels(labels, chosen, table),
        texts,
        others.crossed([others.levels(table, name, coded_in[name]) for name in groups]) if groups else None,
        None if cluster is None else others.levels(table, cluster, coded_in[cluster]),
        pd.DataFrame({name: table.values(name, coded_in[name]) for name in covariates}),
        table.name.strip("'\""),
        (*table.notes, *notes),
        pd.DataFrame({name: others.carried(table, name, coded_in[name]) for name in background}),
        empty,
        weights,
        id is None and not (isinstance(source, pd.DataFrame) and source.index.name) and counts_rows(people),
    )
    return others.grouped(data, drop_ungrouped, place)


def read_long(
    source: Source, person: str = "person", item: str = "item", score: str = "score", **options: Any
) -> Responses:
    """Read a table with a row for each response.

    Parameters
    ----------
    source : path or DataFrame
    person, item, score : str
        The columns that say who answered, which item, and what. A pair with no row is missing.
    **options
        As for `read_responses`. What describes a person must be the same in all of their rows.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"person": [1, 1, 2], "item": ["a", "b", "a"], "score": [1, 0, 1]})
    >>> read_long(frame).scores.values
    array([[ 1.,  0.],
           [ 1., nan]])
    """
    if "id" in options:
        raise DataError("A long file's column of IDs is named by person=, not id=.")
    table = open_table(source, **{name: options.pop(name) for name in LAYOUT if name in options})
    person, item, score = map(table.spelling, (person, item, score))
    roles = [
        table.spelling(name) for role in ("group", "cluster") for name in several(options.get(role) or None)
    ]
    if design := declared(options.get("survey"), table):
        roles += [name for name in design.columns_in(table) if name != person]
    for role in ("covariates", "background"):
        options[role] = matching(options.get(role), table.columns, f"column in {role}=")
        roles += options[role]
    wrong = options.get("wrong")
    rules = wrong.values() if isinstance(wrong, Mapping) else [wrong]
    banked = options["coding"].wrong.values() if options.get("coding") else ()
    blanks = any(pd.isna(code) or code == "" for rule in (*rules, *banked) for code in several(rule))
    table = table.without_blank_rows() if len(table.column(person).categories) else table
    trust = options.get("trust") or ()
    if trust is not True and "*" not in several(trust):
        for name in (name for name in (item, person) if name not in several(trust)):
            guards.require_labels(name, table.text(name), table.rows)
        options["trust"] = [name for name in several(trust) if name not in (item, score)]
        if score in several(trust):
            options["trust"] += list(table.text(item).dropna().unique())
    wide = widened(table, person, item, score, roles, options.get("items"), blanks_count=blanks)
    return read_responses(wide, id=person, **options)


def _require_people(data: Responses, id: str | None, trusted: set[str], place: pd.Index) -> None:
    if id not in trusted and not trusted.issuperset(data.items):
        require_people(data, place)


def _choose_items(table: Sheet, items: Any, roles: list[str]) -> tuple[list[str], list[str]]:
    if both := [name for name in several(items) if name in roles]:
        raise DataError(
            f"{listing(both)} cannot be an item and also the ID, group, cluster, a covariate or a weight."
        )
    free = [name for name in table.columns if name not in roles and name != table.row_names]
    if items is not None:
        chosen = [name for name in matching(items, table.columns, "column in items=") if name not in roles]
    else:
        chosen = [name for name in free if len(table.columns[name].categories)] or free
    if not chosen:
        raise DataError(
            f"No column of {table.name} is left to be an item; it has {listing(table.columns)}. "
            "Check items=, or give sep= if the columns were not told apart."
        )
    kept = set(chosen)
    return chosen, [name for name in free if name not in kept]


def _codes(table: Sheet, items: list[str], missing: Mapping[str, Any], wrong: Mapping[str, Any]) -> Coding:
    """The user's codes, and the file's own missing values unless the user scores them wrong."""
    absent = {}
    for item in items:
        if both := set(missing.get(item, ())) & set(wrong.get(item, ())):
            raise DataError(f"{listing(sorted(both))} is in both missing= and wrong=. Choose one.")
        codes = dict.fromkeys([*missing.get(item, ()), *table.missing.get(item, ())])
        if kept := tuple(code for code in codes if code not in wrong.get(item, ())):
            absent[item] = kept
    return Coding(absent, {item: wrong[item] for item in items if wrong.get(item)})
