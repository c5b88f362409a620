"""People's answers to items, and the scores that a coding gives them."""

import hashlib
import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data import cells, describe, polarity, ranges, stored
from bayespsych.data import code_guards as guards
from bayespsych.data.coding import Coding
from bayespsych.data.grouping import with_items
from bayespsych.data.table import matching, several
from bayespsych.data.weights import SurveyWeights
from bayespsych.errors import DataError, listing


@dataclass(frozen=True, eq=False, repr=False)
class Responses:
    """People's responses to items. Make one with `read_responses`, `read_long` or `from_array`.

    Attributes
    ----------
    answers : mapping of str to Categorical
        Each item's answers as they were given, before any coding.
    people : Index of str
    coding : Coding
    labels : mapping of str to str
        The stems of the items that have one.
    answer_labels : mapping of str to {float: str}
        The text of each value, before any reversal; see `category_labels`.
    group, cluster : Series of str, or None
    covariates : DataFrame
    source : str
        The name of the file.
    notes : tuple of str
        What reading skipped, set aside or assumed.
    background : DataFrame
        Variables that are carried along, and are in no model.
    empty : tuple of str
        The columns that were set aside because nobody answered them. They are blanks on a form that has them.
    survey : SurveyWeights or None
        People's weights and replicates, if the data were read with ``survey=``.
    numbered : bool
        Whether no IDs were given, so that people are known by their row numbers. A saved fit does not keep this.
    """

    answers: Mapping[str, pd.Categorical]
    people: pd.Index
    coding: Coding = field(default_factory=Coding)
    labels: Mapping[str, str] = field(default_factory=dict)
    answer_labels: Mapping[str, Mapping[float, str]] = field(default_factory=dict)
    group: pd.Series | None = None
    cluster: pd.Series | None = None
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    source: str = "an array"
    notes: tuple[str, ...] = ()
    background: pd.DataFrame = field(default_factory=pd.DataFrame)
    empty: tuple[str, ...] = ()
    survey: SurveyWeights | None = None
    numbered: bool = False

    def __post_init__(self) -> None:
        people = pd.Index(self.people, dtype="str", name="person")
        object.__setattr__(self, "people", people)
        for role in ("group", "cluster"):
            if (values := getattr(self, role)) is not None:
                named = pd.Series(values, name=getattr(values, "name", None) or role)
                object.__setattr__(self, role, named.astype("str").set_axis(people))
        for role in ("covariates", "background"):
            table = getattr(self, role)
            vars(self)[role] = table.set_axis(people) if table.shape[1] else pd.DataFrame(index=people)
        if self.survey is not None and not self.survey.weight.index.equals(people):
            vars(self)["survey"] = replace(self.survey, weight=self.survey.weight.set_axis(people))

    @classmethod
    def from_array(
        cls,
        scores: Any,
        items: Sequence[str] | None = None,
        people: Any = None,
        group: Any = None,
        cluster: Any = None,
        covariates: Any = None,
        labels: Mapping[str, str] | None = None,
        *,
        background: Any = None,
        unscored: Any = (),
    ) -> Self:
        """Wrap a person-by-item array of scores, NaN where missing. No guard looks at the values.

        Examples
        --------
        >>> Responses.from_array([[1, 0], [1, 1]]).items
        ('item1', 'item2')
        """
        array = np.asarray(scores, dtype=float)
        if array.ndim != 2 or np.isinf(array).any():
            raise DataError("Scores must be a person-by-item array of finite numbers, with NaN for missing.")
        names = [f"item{j + 1}" for j in range(array.shape[1])] if items is None else [str(i) for i in items]
        ids = pd.Index(np.arange(1, len(array) + 1) if people is None else people).astype("str")
        if (len(ids), len(set(names))) != array.shape or len(names) != len(set(names)) or not ids.is_unique:
            raise DataError(
                f"An array of shape {array.shape} needs one distinct name for each row and column."
            )
        answers = {name: pd.Categorical(array[:, j]) for j, name in enumerate(names)}
        roles = {"group": group, "cluster": cluster}
        roles |= {"covariates": pd.DataFrame(covariates), "background": pd.DataFrame(background)}
        roles |= {"numbered": people is None}
        return cls(
            answers, ids, Coding(unscored=unscored_among(unscored, names)), dict(labels or {}), **roles
        )

    @property
    def items(self) -> tuple[str, ...]:
        return tuple(self.answers)

    @property
    def unscored(self) -> tuple[str, ...]:
        """The field-test items, which count in nobody's score."""
        return tuple(item for item in self.answers if item in self.coding.unscored)

    def scored(self) -> Self:
        """The data without their `unscored` items, and with a note that says so."""
        if not self.unscored:
            return self
        if self.unscored == self.items:
            raise DataError(f"These data have only the unscored items {listing(self.items)}. Check items=.")
        kept = with_items(self, [item for item in self.items if item not in self.unscored])
        return replace(
            kept, notes=(*self.notes, f"The unscored items are left out: {listing(self.unscored)}.")
        )

    @cached_property
    def scores(self) -> xr.DataArray:
        """Floats with dims ``person`` and ``item``: keyed, reversed, and NaN where missing. Read-only."""
        values = self.score_array()
        values.flags.writeable = False
        return xr.DataArray(values, coords={"person": self.people, "item": list(self.items)}, name="score")

    def score_array(self, rows: Any = slice(None)) -> np.ndarray:
        """The scores of some rows as a new array, without making those of everyone."""
        values = np.empty((len(self.people[rows]), len(self.answers)))
        for position, (item, column) in enumerate(self.answers.items()):
            values[:, position] = self.answer_scores[item][column.codes[rows]]
        return values

    @cached_property
    def answer_scores(self) -> dict[str, np.ndarray]:
        """By item, the score of each distinct answer and last of a blank: index it by the answers' codes."""
        return {item: self.coding.scores(item, column.categories) for item, column in self.answers.items()}

    @cached_property
    def score_counts(self) -> dict[str, pd.Series]:
        """By item, how many people have each score, from the lowest."""
        tallies = {}
        for item, column in self.answers.items():
            counts, scores = cells.counts(column), self.answer_scores[item]
            seen = (counts > 0) & ~np.isnan(scores)
            tallies[item] = pd.Series(*cells.tally(scores[seen], counts[seen])[::-1])
        return tallies

    @cached_property
    def choices(self) -> xr.DataArray | None:
        """The option chosen on each keyed item, as in ``coding.options``, or "" where none was."""
        chosen = {}
        for item, column in self.answers.items():
            if item in self.coding.key:
                options = np.array([*map(cells.token, column.categories), ""], dtype=object)
                options[np.logical_or(*self.coding.kinds(item, column.categories))] = ""
                chosen[item] = options[column.codes]
        if not chosen:
            return None
        coords = {"person": self.people, "item": list(chosen)}
        return xr.DataArray(np.column_stack(list(chosen.values())), coords=coords, name="choice")

    @cached_property
    def category_labels(self) -> dict[str, dict[float, str]]:
        """By item, the text of each score. It follows its answer through reversal and cuts."""
        labelled = {}
        for item, texts in self.answer_labels.items():
            if item not in self.coding.key:
                scores = self.coding.transformed(item, np.array(list(texts), float)).tolist()
                pairs = list(zip(scores, texts.values(), strict=True))
                labelled[item] = {s: " / ".join(t for v, t in pairs if v == s) for s in sorted(set(scores))}
        return labelled

    def recoded(self, coding: Coding) -> Self:
        """The same answers under another coding, such as a bank's.

        These data's own missing and wrong codes still hold where `coding` gives the code no meaning.
        """
        coding = coding.with_codes_of(self.coding)
        guards.require_scorable(self.answers, coding, self.people)
        return replace(self, coding=coding.select(self.items))

    def cut(self, at: Any, items: Any = None) -> Self:
        """Cut polytomous items: the new score is the number of thresholds that the old one reaches.

        Parameters
        ----------
        at : number, sequence of numbers, or mapping of item to either
            ``at=3`` scores 0-2 as 0 and 3-4 as 1.
        items : names or pattern, optional
            All items by default.

        Examples
        --------
        >>> Responses.from_array([[0], [2], [3], [4]]).cut(3).scores.values.ravel()
        array([0., 0., 1., 1.])
        """
        rules = at.items() if isinstance(at, Mapping) else [(self.items if items is None else items, at)]
        cuts = dict(self.coding.cuts)
        for wanted, thresholds in rules:
            points = sorted({cells.number(cells.token(point)) for point in several(thresholds)})
            for item in matching(wanted, self.items, "item"):
                scores = self.score_counts[item].index
                if item in self.coding.cuts or item in self.coding.key:
                    raise DataError(f"Item {item!r} is already keyed or cut. Leave it out with items=.")
                if not points or not all(scores.min() < point <= scores.max() for point in points):
                    raise DataError(
                        f"Item {item!r} has scores from {scores.min():g} to {scores.max():g}, so a cut at "
                        f"{thresholds} does not divide them. Change at=, or leave the item out with items=."
                    )
                cuts[item] = tuple(points)
        return replace(self, coding=replace(self.coding, cuts=cuts))

    def select(self, items: Any = None, people: Any = None) -> Self:
        """Some items and people.

        Parameters
        ----------
        items : names or pattern, optional
        people : optional
            IDs as text, a boolean for each person, or a slice or array of integer positions.

        Examples
        --------
        >>> Responses.from_array([[1, 0], [1, 1]]).select(items="item2", people=["2"]).scores.values
        array([[1.]])
        """
        data = self
        if items is not None:
            data = with_items(replace(self, empty=()), matching(items, self.items, "item"))
        if people is None:
            return data
        rows = self._positions(people)
        return replace(
            data,
            answers={item: cells.pruned(column[rows]) for item, column in data.answers.items()},
            people=self.people[rows],
            group=None if self.group is None else self.group.iloc[rows],
            cluster=None if self.cluster is None else self.cluster.iloc[rows],
            covariates=self.covariates.iloc[rows],
            background=self.background.iloc[rows],
            survey=self.survey and self.survey.select(rows),
        )

    def _positions(self, people: Any) -> Any:
        if isinstance(people, slice):
            return people
        if isinstance(people, pd.Series) and people.dtype == bool and people.index.dtype == "str":
            people = people.reindex(self.people, fill_value=False)
        chosen = np.atleast_1d(people)
        if chosen.dtype == bool and len(chosen) != len(self.people):
            raise DataError(f"people= has {len(chosen):,} booleans for {len(self.people):,} people.")
        if chosen.dtype.kind in "biu":
            return chosen
        rows = self.people.get_indexer(pd.Index(chosen, dtype="str"))
        if (rows < 0).any():
            raise DataError(f"people= names {listing(chosen[rows < 0], 5)}, who are not in these data.")
        return rows

    category_values = ranges.category_values
    probably_reversed = polarity.probably_reversed
    concerns = describe.concerns
    overview = describe.overview
    to_dataset = stored.to_dataset
    from_dataset: ClassVar = classmethod(stored.from_dataset)

    @cached_property
    def checksum(self) -> str:
        """SHA-256 of the items, people, scores and background, whatever file they came from."""
        digest = hashlib.sha256()
        for item, column in self.answers.items():
            values = self.score_counts[item].index.to_numpy()
            ranks = np.searchsorted(values, self.answer_scores[item]).astype(np.min_scalar_type(len(values)))
            digest.update(f"{item}\0".encode() + values.tobytes() + ranks[column.codes].tobytes())
        columns = [column for table in (self.covariates, self.background) for _, column in table.items()]
        for values in (self.people, self.group, self.cluster, *columns):
            if values is not None and pd.api.types.is_numeric_dtype(values):
                digest.update(values.to_numpy(float).tobytes())
            elif values is not None:
                digest.update("\0".join(values.astype("str").fillna("").tolist()).encode())
        for array in self.survey.arrays() if self.survey else ():
            digest.update(array)
        return digest.hexdigest()

    def provenance(self) -> dict[str, Any]:
        """The source, checksum and shape, and in ``recodes`` each recode and exclusion with its count."""
        named = {
            "Calibrated, but in no score": self.unscored,
            "Background, in no model": list(self.background),
        }
        roles = [f"{role}: {listing(names)}." for role, names in named.items() if names]
        return {
            "source": self.source,
            "checksum": self.checksum,
            "people": len(self.people),
            "items": len(self.items),
            "responses": int(sum(counts.sum() for counts in self.score_counts.values())),
            "recodes": [*self.notes, *describe.recodes(self), *roles],
        } | ({"survey": self.survey.about} if self.survey else {})

    def without_people(self) -> Self:
        """The same items, coding and labels with no rows."""
        return replace(self.select(people=slice(0)), background=pd.DataFrame())

    def __repr__(self) -> str:
        return describe.in_words(self, most=30)

    def _repr_html_(self) -> str:
        return f'<pre class="tex2jax_ignore">{html.escape(repr(self))}</pre>'


def unscored_among(wanted: Any, items: Sequence[str]) -> dict[str, bool]:
    """The items that ``unscored=`` names, as a `Coding` holds them."""
    unscored = matching(wanted, items, "item in unscored=")
    if len(unscored) == len(items) > 0:
        raise DataError("unscored= names every item, which leaves nothing to score.")
    return dict.fromkeys(unscored, True)


def require_no_survey(data: Responses, what: str, advice: str = "") -> None:
    """Refuse by name what cannot follow a survey's design."""
    if data.survey is not None:
        raise DataError(
            f"{what} cannot follow a survey's design, and these data have one. {advice}".strip()
            + " To describe only the sample, read the data with survey=False."
        )


def require_responses(data: object) -> None:
    """Refuse a path or a table, which has not been through the reader's checks."""
    if not isinstance(data, Responses):
        raise DataError(
            f"The data must be Responses, not a {type(data).__name__}. Read them with bp.read_responses."
        )
