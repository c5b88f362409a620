"""The reader's keywords: the data flags of a command, and ``[data]`` of a recipe."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from bayespsych.data import Responses, Sheet, Source, Survey, open_table, read_long, read_responses
from bayespsych.data.survey import WRITTEN
from bayespsych.errors import DataError
from bayespsych.procedures import words
from bayespsych.procedures.options import Code, Codes, Names, given, option

Categories = list[Code] | dict[str, float]


@dataclass(frozen=True, kw_only=True)
class FileLayout:
    """File layout, where it cannot be told from the content."""

    sheet: str | None = option(None, "the sheet of a workbook", "NAME")
    header: int | None = option(None, "the row of column names, from 1; 0 for none", "ROW")
    sep: str | None = option(None, "the separator, such as ';' or tab", "CHARACTER")
    decimal: str | None = option(None, "the decimal mark: . or ,", "MARK")
    encoding: str | None = option(None, "such as cp1251 or shift_jis", "NAME")
    columns: Names | None = option(None, "read only these, as from a very large file", "COLUMN")

    def open(self, source: Source) -> Sheet:
        """A file, with its cells as written."""
        return open_table(source, **given(self, FileLayout))


@dataclass(frozen=True, kw_only=True)
class SurveyColumns:
    """Survey design."""

    survey: str | bool | None = option(
        None, "pisa, timss, pirls, timss-half, pirls-half, or written", "NAME", nargs=1, parse=" ".join
    )
    no_survey: bool = option(False, "ignore the file's survey weights, and describe the sample")
    weight: str | None = option(None, "the full-sample weight", "COLUMN")
    strata: str | None = option(None, "the strata", "COLUMN")
    psu: str | None = option(None, "the primary sampling units, such as schools", "COLUMN")
    lonely: str | None = option(None, "a stratum with one unit: refuse (default), merge or certain", "CHOICE")
    jk_zone: str | None = option(None, "the jackknife zones", "COLUMN")
    jk_rep: str | None = option(None, "each person's half of the zone, 0 or 1", "COLUMN")
    full_jackknife: bool = option(False, "two replicates for each zone")
    replicates: Names | None = option(None, "the replicate weights ('rep*')", "COLUMN")
    fay: float | None = option(None, "Fay's coefficient of the replicates", "K")
    factor: float | None = option(None, "the factor on the replicates' summed squares", "F")
    within: Names | None = option(
        None, "separately sampled countries or years (default: CNT or IDCNTRY)", "COLUMN"
    )

    @property
    def design(self) -> Any:
        """What a reader takes as ``survey=``."""
        columns = given(self, SurveyColumns)
        ready = columns.pop("survey", None)
        if columns.pop("no_survey", False) or ready is False:
            if columns or ready:
                raise DataError(
                    "survey=False ignores the design, so leave out the keywords that describe one."
                )
            return False
        if ready == WRITTEN and columns:
            raise DataError(
                f"survey={WRITTEN!r} is a whole design, so leave out the keywords that describe one."
            )
        if isinstance(ready, str) and ready != WRITTEN:
            return Survey.named(ready, **columns)
        return Survey(**columns) if columns else ready


DESIGN = tuple(each.name for each in fields(SurveyColumns))


@dataclass(frozen=True, kw_only=True)
class Reading(SurveyColumns, FileLayout):
    """Columns and answers."""

    id: str | None = option(None, "the column of IDs (default: 'person', if there is one)", "COLUMN")
    items: Names | None = option(
        None, "names, patterns ('q*') or runs (q1:q20); default: all the rest", "NAME", own=True
    )
    group: Names | None = option(
        None, "the populations to compare; several are crossed", "COLUMN", own=True, role=True
    )
    cluster: str | None = option(None, "sampling units, such as schools", "COLUMN", own=True, role=True)
    covariates: Names | None = option(None, "predictors of theta", "COLUMN", own=True, role=True)
    background: Names | None = option(
        None, "columns for DIF, norms and subgroups, which are in no model", "COLUMN", own=True, role=True
    )
    unscored: Names | None = option(None, "field-test items: calibrated, but in no score", "ITEM")
    drop_ungrouped: bool = option(False, "leave out people who have no group or cluster")
    long: bool = option(False, "the file has a row for each response")
    item: str | None = option(None, "in a long file, the column of item names (default: 'item')", "COLUMN")
    score: str | None = option(None, "in a long file, the column of scores (default: 'score')", "COLUMN")
    missing: Codes | dict[str, Codes] | None = option(
        None, "codes or value labels that are missing, or COLUMN=CODE", "CODE", parse=words.codes
    )
    wrong: Codes | dict[str, Codes] | None = option(
        None, "codes that score zero, or ITEM=CODE; '' is a blank", "CODE", parse=words.codes
    )
    reverse: Names | dict[str, list[float]] | None = option(
        None, "items to reverse, ITEM=LOWEST:HIGHEST, or a file", "ITEM", parse=words.reversals, file=True
    )
    key: str | list[Codes] | dict[str, Codes] | None = option(
        None, "a file, its row's ID, the options in order, or ITEM=OPTION", parse=words.answer_key, file=True
    )
    categories: str | Categories | dict[str, Categories] | None = option(
        None, "answers, lowest first, TEXT=VALUE, or a file", "TEXT", parse=words.file_or_words, file=True
    )
    cut: float | list[float] | None = option(
        None, "score the number of these thresholds reached", "SCORE", parse=words.numbers, own=True
    )
    labels: Names | dict[str, str] | None = option(
        None, "a file of items' stems, or ITEM=TEXT", "LABEL", parse=words.file_or_words, file=True
    )
    trust: bool | Names | None = option(None, "columns whose values are real, though doubted", "COLUMN")

    def read(self, source: Source, **more: Any) -> Responses:
        """The responses in a file. `more` are further keywords of the reader."""
        options = {name: value for name, value in given(self).items() if name not in DESIGN}
        options |= {"survey": self.design} | more
        long, cut = options.pop("long", False), options.pop("cut", None)
        if long:
            data = read_long(source, options.pop("id", "person"), **options)
        elif options.keys() & {"item", "score"}:
            raise DataError("item= and score= name the columns of a long file. Add long=true, or use items=.")
        else:
            data = read_responses(source, **options)
        return data if cut is None else data.cut(cut)

    @classmethod
    def heeded(cls, names: Collection[str] | None) -> list[str]:
        """A file's layout and the keywords with these `names`, or else every keyword."""
        return [each.name for each in fields(cls if names is None else FileLayout)] + list(names or ())


def is_saved_fit(source: Any) -> bool:
    """Whether a source names a saved fit, and not a table."""
    return isinstance(source, str | Path) and str(source).lower().endswith(".nc")
