"""Long scores, each labelled by its level of several facets."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data import cells, declarations
from bayespsych.data import code_guards as guards
from bayespsych.data.coding import Coding
from bayespsych.data.responses import Responses
from bayespsych.data.sheet import Sheet
from bayespsych.data.survey import IGNORED
from bayespsych.data.table import Source, matching, open_table, plain_weights, several, trusted_among
from bayespsych.errors import DataError, KeywordError, listing, require_known

type RatingsSource = Source | Responses | Ratings


@dataclass(frozen=True, repr=False, eq=False)
class Ratings:
    """Scores, one to a row. `read_ratings` makes them.

    Attributes
    ----------
    facets : DataFrame
        Each score's label on each facet, as written. The index is the row in the source.
    scores : Series
        Floats with none missing, named after their column.
    source : str
    recodes : tuple of str
        What was left out, with counts.
    unused : DataFrame
        The source's other columns, as codes. They serve to suggest a design, and are not saved.
    categories : tuple of float
        The values of any declared categories. They are not saved either.
    """

    facets: pd.DataFrame
    scores: pd.Series
    source: str = "the table"
    recodes: tuple[str, ...] = ()
    unused: pd.DataFrame = field(default_factory=pd.DataFrame)
    categories: tuple[float, ...] = ()

    def to_frame(self) -> pd.DataFrame:
        """The facets and the scores as one long table."""
        return self.facets.assign(**{str(self.scores.name): self.scores.to_numpy()})

    def provenance(self) -> dict[str, Any]:
        """The source, checksum and shape, and in ``recodes`` each exclusion with its count."""
        rows = pd.util.hash_pandas_object(self.to_frame(), index=False).to_numpy()
        return {
            "source": self.source,
            "checksum": hashlib.sha256(rows.tobytes()).hexdigest(),
            "scores": len(self.scores),
            "labels": {str(facet): column.nunique() for facet, column in self.facets.items()},
            "recodes": list(self.recodes),
        }

    def without_people(self) -> Self:
        """The same columns with no rows and no labels."""
        return replace(self, facets=self.facets.iloc[:0], scores=self.scores.iloc[:0], unused=pd.DataFrame())

    def to_dataset(self) -> xr.Dataset:
        """Everything but `unused`, in a form that netCDF stores without loss."""
        coded = {facet: pd.factorize(column) for facet, column in self.facets.items()}
        about = {"score": self.scores.name, "source": self.source, "recodes": self.recodes}
        variables: dict[str, Any] = {"score": ("row", self.scores.to_numpy())}
        for k, (codes, labels) in enumerate(coded.values()):
            variables[f"code_{k}"] = ("row", codes.astype(np.int32))
            variables[f"label_{k}"] = (f"level_{k}", labels.to_numpy(object))
        return xr.Dataset(variables, attrs={"ratings": json.dumps({"facets": list(coded), **about})})

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        """The inverse of `to_dataset`."""
        about = json.loads(dataset.attrs["ratings"])
        facets = {
            facet: dataset[f"label_{k}"].values[dataset[f"code_{k}"].values]
            for k, facet in enumerate(about["facets"])
        }
        scores = pd.Series(dataset["score"].values, name=about["score"])
        return cls(pd.DataFrame(facets, dtype="str"), scores, about["source"], tuple(about["recodes"]))

    def __repr__(self) -> str:
        labels = ", ".join(f"{facet}: {column.nunique():,}" for facet, column in self.facets.items())
        return "\n".join([f"{len(self.scores):,} scores from {self.source} ({labels})", *self.recodes])


def read_ratings(
    source: RatingsSource,
    facets: Sequence[str],
    score: str | Sequence[str] = "score",
    *,
    missing: Any = (),
    trust: Any = (),
    categories: Any = None,
    nominal: bool = False,
    survey: bool | None = None,
    **layout: Any,
) -> Ratings:
    """Read a table with one score to a row, or with a column for each level of one facet.

    Parameters
    ----------
    source : path, DataFrame, Responses or Ratings
        `Responses` give the facets ``person`` and ``item``.
    facets : sequence of str
        The columns that label each score.
    score : str or sequence of str
        Several columns, a pattern or a run are the levels of the one facet that is no column, such as the
        raters. If the table holds nothing else, its rows are the levels of the first facet.
    missing : sequence
        Codes of the score column that mean no score. Blank scores are missing too.
    trust : sequence of str
        Columns whose values are real, although they look like codes for a missing value.
    categories : sequence or mapping, optional
        The scores as written, lowest first, or the value of each.
    nominal : bool
        Whether scores may be any text, in no order.
    survey : False, optional
        Describe only the sample. A source that plainly holds survey weights is otherwise refused.
    **layout
        ``sheet``, ``header``, ``sep``, ``decimal`` and ``encoding``; see `open_table`.

    Examples
    --------
    >>> import bayespsych as bp
    >>> read_ratings(bp.datasets.load("shrout_fleiss"), ["person", "rater"])
    24 scores from the table (person: 6, rater: 4)
    """
    if isinstance(source, Ratings | Responses):
        for keyword in layout:
            raise KeywordError.of(
                "read_ratings", keyword, ["score", "missing", "trust", "categories", "survey"]
            )
        unweighted = _unweighted(
            survey, getattr(source, "survey", None) and "These data have a survey's design"
        )
        source = source.scored() if isinstance(source, Responses) else source
        earlier = source.provenance()
        if isinstance(source, Ratings):
            score, frame = str(source.scores.name), source.to_frame()
        else:
            score = score if isinstance(score, str) else "score"
            frame = source.scores.to_series().rename(score).reset_index()
        read = read_ratings(frame, facets, score, missing=missing, trust=True, categories=categories)
        read = replace(read, categories=read.categories or getattr(source, "categories", ()))
        return replace(
            read, source=earlier["source"], recodes=(*earlier["recodes"], *read.recodes, *unweighted)
        )

    table = open_table(source, **layout).respelled([*facets, *several(score)])
    weights = listing(plain_weights(table.columns))
    unweighted = _unweighted(survey, weights and f"The survey weights {weights} are in {table.name}")
    columns = score_columns(table, facets, score)
    score = columns[0] if len(columns) == 1 else "score"
    labels = _labels(table, facets, columns)
    trusted = trusted_among(trust, list(dict.fromkeys([*facets, *columns, score])))
    values, declared = _values(table, columns, several(missing), categories, nominal)
    scores = pd.Series(values.ravel(), labels.index, name=score)
    present = scores.notna().to_numpy()
    if not present.any():
        raise DataError(f"Column {score!r} of {table.name} holds no scores.")
    for facet in facets:
        _require_labels(labels.loc[present, facet], trusted=facet in trusted)
    if not (declared or trusted & {score, *columns}):
        for column in columns:
            guards.require_single_answers(column, table.columns[column].categories)
        _require_no_total(values, columns)
        _require_no_averages(scores[present], labels[present].drop(columns=list(trusted), errors="ignore"))
        guards.require_no_strays(score, scores.to_numpy(), table.rows)

    recodes = [*table.notes, *unweighted, *declarations.unmatched(missing, table, columns, "missing")]
    if not present.all():
        codes = f" or coded {listing(several(missing))}" if several(missing) else ""
        blank = "row(s) whose score is" if len(columns) == 1 else "cell(s) that are"
        recodes.append(f"{(~present).sum():,} {blank} blank{codes} were left out.")
        for facet, column in labels.items():
            if lost := column.nunique() - column[present].nunique():
                recodes.append(f"{lost:,} level(s) of {facet!r} have no score, and change no estimate.")
    unused = {
        name: column.codes.repeat(len(columns))[present]
        for name, column in table.columns.items()
        if name not in [*facets, *columns]
    }
    name = table.name.strip("'")
    return Ratings(labels[present], scores[present], name, tuple(recodes), pd.DataFrame(unused), declared)


def _unweighted(survey: Any, found: str | None) -> list[str]:
    """Refuse a design, and weights that were `found` unless ``survey=False``, which is noted."""
    if survey or (found and survey is None):
        raise DataError(
            f"{found or 'A survey was given'}, which G studies, agreement and the many-facet model cannot follow. "
            "To describe only the sample, give survey=False."
        )
    return [IGNORED] * bool(found)


def score_columns(table: Sheet, facets: Sequence[str], score: str | Sequence[str]) -> list[str]:
    """The columns that ``score=`` names. One plain name is left for the reader to look for."""
    names = [cells.written(name) for name in several(score)]
    if len(names) == 1 and (names[0] in table.columns or not set(names[0]) & set("*?[:")):
        return names
    others = [name for name in table.columns if name not in (*facets, table.row_names)]
    return matching(names or ["score"], others, "column for score=")


def _labels(table: Sheet, facets: Sequence[str], columns: list[str]) -> pd.DataFrame:
    """Each facet's label for every cell of the `columns`, row by row."""
    labels: dict[str, Any] = {}
    if len(columns) == 1:
        _require_columns(table, facets, columns[0])
    else:
        lacking = [facet for facet in facets if facet not in table.columns]
        if (
            lacking[:1] == [facets[0]]
            and len(lacking) == 2
            and set(table.columns) <= {*columns, table.row_names}
        ):
            labels[lacking.pop(0)] = np.arange(1, len(table.rows) + 1).repeat(len(columns))
        if len(lacking) != 1 or "score" in facets:
            raise DataError(
                f"score= names {len(columns)} columns, so exactly one of {listing(facets)} must be no column, and "
                f"take their names. {table.name} lacks {listing(lacking) or 'none'}, and has {listing(table.columns)}."
            )
        labels[lacking[0]] = np.tile(columns, len(table.rows))
    labels |= {facet: table.text(facet).array.repeat(len(columns)) for facet in facets if facet not in labels}
    return pd.DataFrame(labels)[list(facets)].astype("str").set_axis(table.rows.repeat(len(columns)))


def _values(
    table: Sheet, columns: list[str], missing: list[Any], categories: Any, nominal: bool
) -> tuple[np.ndarray, tuple[float, ...]]:
    """Scores ``(row, column)``, and the values of the categories, if those are declared or are text."""
    worded = columns if nominal or categories is not None else []
    texts = {name: table.text(name, [*missing, *cells.NO_VALUE]) for name in worded}
    tokens = {text: cells.token(text) for column in texts.values() for text in column.dropna().unique()}
    if categories is None and np.isnan([*map(cells.number, tokens.values())]).any():
        categories = sorted(set(tokens.values()))
    answers = {name: table.answers(name) for name in worded}
    lists = declarations.category_lists(categories, worded, table, answers, Coding())
    values = []
    for name in columns:
        if name not in lists:
            values.append(table.numbers(name, missing))
            continue
        value_of = {cells.token(text): value for text, value in lists[name].items()}
        values.append(texts[name].map(tokens).map(value_of).to_numpy(float))
        if (unknown := np.isnan(values[-1]) & texts[name].notna().to_numpy()).any():
            raise DataError(
                f"Column {name!r} holds {texts[name][unknown].iloc[0]!r} in row {table.rows[unknown.argmax()]}, "
                f"which is none of its categories ({listing(lists[name])}). Add it to categories= or missing=."
            )
    return np.column_stack(values), tuple(sorted({x for own in lists.values() for x in own.values()}))


def _require_no_total(values: np.ndarray, columns: list[str]) -> None:
    whole = values[~np.isnan(values).any(axis=1)]
    totals = np.isclose(2 * whole, whole.sum(axis=1, keepdims=True)).all(axis=0)
    if len(columns) > 2 and np.count_nonzero(whole.any(axis=1)) > 4 and totals.any():
        name = columns[totals.argmax()]
        raise DataError(
            f"Column {name!r} is the total of the others. Leave it out of score=, or give trust=[{name!r}]."
        )


def _require_columns(table: Sheet, facets: Sequence[str], score: str) -> None:
    if score in facets:
        raise DataError(f"{score!r} is both the score and a facet. Change the design, or score=.")
    if score not in table.columns and not set(facets) <= set(table.columns):
        raise DataError(
            f"This needs long data: a row for each score, with columns {listing(facets)} and {score!r} (score= "
            f"names another). The columns of {table.name} are {listing(table.columns)}. If each rater or criterion "
            "has its own column, name them all in score=. For responses to items, a G study takes "
            "bp.read_responses(...) with the design 'person x item'."
        )
    require_known(score, table.columns, "column for score=", DataError)
    for facet in facets:
        require_known(
            facet, [name for name in table.columns if name != score], "column in the design:", DataError
        )


def _require_labels(labels: pd.Series, *, trusted: bool) -> None:
    """Refuse a score that belongs to no level, since its look-alikes would be taken for one."""
    if (blank := labels.isna().to_numpy()).any():
        raise DataError(
            f"Column {labels.name!r} is blank in row {labels.index[blank.argmax()]}, which has a score. "
            "Fill it in or remove the row."
        )
    if not trusted and (absent := labels.str.upper().isin(cells.NO_VALUE).to_numpy()).any():
        first = absent.argmax()
        raise DataError(
            f"Column {labels.name!r} holds {labels.iloc[first]!r} in row {labels.index[first]}, which "
            "usually means no value. Fill it in or remove the row. If it is a real label, give "
            f"trust=[{labels.name!r}]."
        )
    if not trusted:
        guards.require_labels(str(labels.name), labels, labels.index)


def _require_no_averages(scores: pd.Series, labels: pd.DataFrame) -> None:
    """Refuse one level whose scores are fractions where all other levels have whole numbers."""
    whole, finer = (scores % 1 == 0).to_numpy(), (scores % 0.5 > 0).to_numpy()
    for facet, column in labels.items() if finer.sum() > 1 else ():
        level = column[finer].iloc[0]
        own = (column == level).to_numpy()
        if whole[~own].all() and column.nunique() > 3 and 2 * finer.sum() > own.sum():
            raise DataError(
                f"Only {level!r} of {facet!r} has fractions, first in row {scores.index[finer.argmax()]}, so it "
                f"looks like an average of the others. Remove its rows, or give trust=[{facet!r}]."
            )
