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
from bayespsych.data.responses import Responses
from bayespsych.data.sheet import Sheet
from bayespsych.data.table import Source, open_table, several, trusted_among
from bayespsych.errors import DataError, KeywordError, listing, require_known

type RatingsSource = Source | Responses | Ratings


@dataclass(frozen=True, repr=False, eq=False)
class Ratings:
    """The scores of a G study, one to a row. `read_ratings` makes them.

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
    """

    facets: pd.DataFrame
    scores: pd.Series
    source: str = "the table"
    recodes: tuple[str, ...] = ()
    unused: pd.DataFrame = field(default_factory=pd.DataFrame)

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
    score: str = "score",
    *,
    missing: Any = (),
    trust: Any = (),
    **layout: Any,
) -> Ratings:
    """Read a table with one score to a row.

    Parameters
    ----------
    source : path, DataFrame, Responses or Ratings
        `Responses` give the facets ``person`` and ``item``.
    facets : sequence of str
        The columns that label each score.
    score : str
    missing : sequence
        Codes of the score column that mean no score. Blank scores are missing too.
    trust : sequence of str
        Columns whose values are real, although they look like codes for a missing value.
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
            raise KeywordError.of("read_ratings", keyword, ["score", "missing", "trust"])
        source = source.scored() if isinstance(source, Responses) else source
        earlier = source.provenance()
        if isinstance(source, Ratings):
            score, frame = str(source.scores.name), source.to_frame()
        else:
            frame = source.scores.to_series().rename(score).reset_index()
        read = read_ratings(frame, facets, score, missing=missing, trust=True)
        return replace(read, source=earlier["source"], recodes=(*earlier["recodes"], *read.recodes))

    table = open_table(source, **layout).respelled([*facets, score])
    _require_columns(table, facets, score)
    trusted = trusted_among(trust, [*facets, score])
    scores = pd.Series(table.numbers(score, several(missing)), table.rows, name=score)
    labels = pd.DataFrame({facet: table.text(facet) for facet in facets}).set_axis(table.rows)
    present = scores.notna().to_numpy()
    if not present.any():
        raise DataError(f"Column {score!r} of {table.name} holds no scores.")
    for facet in facets:
        _require_labels(labels.loc[present, facet], trusted=facet in trusted)
    if score not in trusted:
        guards.require_single_answers(score, table.columns[score].categories)
        _require_no_averages(scores[present], labels[present].drop(columns=list(trusted), errors="ignore"))
        guards.require_no_strays(score, scores.to_numpy(), table.rows)

    recodes = [*table.notes, *declarations.unmatched(missing, table, [score], "missing")]
    if not present.all():
        codes = f" or coded {listing(several(missing))}" if several(missing) else ""
        recodes.append(f"{(~present).sum():,} row(s) whose score is blank{codes} were left out.")
        for facet, column in labels.items():
            if lost := column.nunique() - column[present].nunique():
                recodes.append(f"{lost:,} level(s) of {facet!r} have no score, and change no estimate.")
    unused = {
        name: column.codes[present] for name, column in table.columns.items() if name not in [*facets, score]
    }
    return Ratings(
        labels[present], scores[present], table.name.strip("'"), tuple(recodes), pd.DataFrame(unused)
    )


def _require_columns(table: Sheet, facets: Sequence[str], score: str) -> None:
    if score in facets:
        raise DataError(f"{score!r} is both the score and a facet. Change the design, or score=.")
    if score not in table.columns and not set(facets) <= set(table.columns):
        raise DataError(
            f"A G study needs long data: a row for each score, with columns {listing(facets)} and {score!r} "
            f"(score= names another). The columns of {table.name} are {listing(table.columns)}. For a table "
            "with a column for each item, pass bp.read_responses(...) with the design 'person x item'."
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
