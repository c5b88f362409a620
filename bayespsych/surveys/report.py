"""What a report says about a survey's scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data.estimates import ENOUGH_FREEDOM
from bayespsych.data.survey_columns import SIMPLE
from bayespsych.data.table import several
from bayespsych.errors import DataError, ModelError, listing, silenced
from bayespsych.files import PathLike
from bayespsych.fits import small_groups
from bayespsych.fits.record import software
from bayespsych.report import Analysis, write_report
from bayespsych.report.content import (
    Content,
    Element,
    Figure,
    Section,
    Table,
    clear,
    count,
    direction,
    estimate,
    number,
    series,
)
from bayespsych.scale import GapStudy
from bayespsych.scale import report as gap_report
from bayespsych.scale.findings import PLAUSIBLE
from bayespsych.scale.reweighting import NO_VARIANCE
from bayespsych.surveys import plots
from bayespsych.surveys.domains import EVERYONE, divided, named
from bayespsych.surveys.league import MOST_GROUPS
from bayespsych.surveys.scores import PERCENTILES, Scores

RUBIN = "Rubin, D. B. (1987). Multiple imputation for nonresponse in surveys. Wiley."
MOST_IN_MATRIX = 100
BRACKETS = "Brackets hold standard errors."


@dataclass
class Findings:
    """What was asked of some scores: its `tables` and `figures` by name, and the report's `content`."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    content: Content = field(default_factory=Content)

    def add(self, title: str, *blocks: Element, found: Sequence[str] = (), folded: bool = False) -> None:
        self.content += Content(findings=found, sections=[Section(title, blocks, "relations", folded)])

    def figure(
        self, name: str, title: str, draw: Callable[[], Any], note: str = "Lines are 95% intervals."
    ) -> Figure:
        return self.figures.setdefault(name, Figure(title, draw, note))


def findings(
    scores: Scores,
    *,
    by: Any = None,
    percentiles: Any = PERCENTILES,
    benchmarks: Any = None,
    difference: Sequence[Any] | None = None,
    regress: Any = None,
    pliability: bool = False,
    limit: float = PLAUSIBLE,
    people: bool = False,
) -> Findings:
    """Everyone's figures and each group's. Unless `people` is true, groups of fewer than five have no row."""
    if difference is not None and len(several(difference)) != 3:
        raise ModelError("difference= takes a column and two of its values, such as ['female', 1, 0].")
    if pliability and difference is None:
        raise ModelError("pliability=True follows a gap, so it needs difference=.")
    made, groups = Findings(), divided(scores.levels(by), len(scores.rows))
    attention = [*scores.notes]
    if lacking := len(scores.rows) - sum(map(len, groups.values())):
        attention.append(f"{lacking:,} people lack {series(several(by))}, and count only among everyone.")
    compared = [] if difference is None else [difference[0]]
    shown = np.ones(len(scores.rows), bool) if people else ~small(scores, by, compared, regress)
    if not shown.all():
        attention.append(
            f"Groups {small_groups.WITHHELD}: {(~shown).sum():,} people count only in everyone's distribution."
        )
    whole, own = scores.classical, scores.select(shown).classical

    def table(
        name: str, method: Callable[..., pd.DataFrame], *arguments: Any, everyone: Scores = whole
    ) -> pd.DataFrame:
        """With a first row for everyone, and the groups' labels joined."""
        parts = [_labelled(method(everyone, *arguments), 0)]
        parts += [_labelled(method(own, *arguments, by), len(scores.levels(by)))] if several(by) else []
        found = pd.concat(parts)
        return made.tables.setdefault(name, found.rename_axis([heading, *found.index.names[1:]]))

    heading = " / ".join(scores.levels(by)) or "group"
    with silenced("Left out"):
        means, sds = table("means", Scores.mean), table("sds", Scores.sd)
        mean, sd = (estimate(_row(rows), _digits(means)) for rows in (means, sds))
        found = [f"The mean score is {mean}, and the standard deviation is {sd}."]
        both = pd.concat({"mean": means, "sd": sds}, names=["figure"]).swaplevel()
        blocks: list[Element] = [Table("Means and standard deviations", _wide(both, "{}"), BRACKETS)]
        made.content += Content(findings=found)
        if several(by) and 1 < len(means) - 1 <= MOST_GROUPS:
            _league(made, own, by)
        if len(several(percentiles)):
            rows = table("percentiles", Scores.percentile, percentiles)
            draw = partial(plots.estimates, rows, "Score", series="percentile")
            blocks += [
                made.figure("percentiles", "The spread of scores", draw),
                Table("Percentiles", _wide(rows, "P{:g}"), BRACKETS),
            ]
        made.add("The distribution of scores", *blocks)
        if benchmarks is not None:
            rows, title = (
                table("benchmarks", Scores.percent_above, benchmarks),
                "Percent at or above each benchmark",
            )
            draw = partial(plots.estimates, rows, "Percent at or above the cut", series="cut")
            reached = [
                f"{estimate(_row(row) / 100, 1, percent=True)} reach {cut:g}"
                for cut, row in rows.loc[EVERYONE].iterrows()
            ]
            blocks = [
                made.figure("benchmarks", "Who reaches the benchmarks", draw),
                Table(title, _wide(rows, "{:g}"), BRACKETS),
            ]
            made.add("Benchmarks", *blocks, found=[f"Of the population, {series(reached)}."])
        if difference is not None:
            rows = table("differences", Scores.difference, *difference, everyone=own)
            _difference(made, own, by, difference, rows, table("gaps", Scores.gap, *difference, everyone=own))
            _pliability(made, own, by if pliability else None, difference, limit, whole=not several(by))
        if regress is not None:
            rows, title = (
                table("regression", Scores.regress, regress, everyone=own),
                "Regression coefficients",
            )
            terms = partial(plots.coefficients, rows if several(by) else rows.loc[EVERYONE])
            note = f"Weighted least squares, in score points, for the n people who have every predictor. {BRACKETS}"
            made.add(
                "Regression",
                made.figure("regression", "What each predictor adds", terms),
                Table(title, _wide(rows, "{}"), note),
            )
    lone = {
        label
        for rows in made.tables.values()
        if "imputation_variance" in rows
        for label in rows.index[rows["se"].isna()].get_level_values(0)
    }
    if lone:
        attention.append(
            f"Some figures of {series(sorted(lone))} have no standard error: each rests on a group {NO_VARIANCE}."
        )
    if scores.survey.about == SIMPLE:
        attention.append(
            "No survey design was given, so the figures take the people for a simple random sample."
        )
    title = f"Population figures from {scores.variables.table.name.strip(chr(39))}"
    opening = Content(
        title, attention=attention, methods=[_methods(scores)], references=[RUBIN] * (len(scores.columns) > 1)
    )
    made.content = opening + made.content
    return made


def small(scores: Scores, by: Any, compared: Any, predictors: Any) -> np.ndarray:
    """Who is in a group of `by`, or in a level within one that is compared, of fewer than five."""
    cell = pd.DataFrame({0: 0} | scores.levels(by), range(len(scores.rows)))
    cell = cell.groupby(list(cell), observed=True).ngroup()
    found = (cell.map(cell.value_counts()) < small_groups.FEWEST).to_numpy()
    columns = [*scores.levels(compared).values()]
    columns += [x for _, x in scores.terms(predictors).items() if x.nunique() == 2] if predictors else []
    for column in columns:
        found = (
            found
            | (cell.groupby([cell, np.asarray(column)]).transform("size") < small_groups.FEWEST).to_numpy()
        )
    if found.all():
        raise DataError(
            f"Groups {small_groups.WITHHELD}, which leaves none of {listing(several(by))}. Merge them."
        )
    return found


def analysis(scores: Scores, made: Findings) -> Analysis:
    """The content with its provenance."""
    return Analysis(made.content, provenance={"software": software(), **scores.provenance})


def write(scores: Scores, path: PathLike, **options: Any) -> Path:
    """See `Scores.report`."""
    page = {name: options.pop(name) for name in ("title", "use", "export") if name in options}
    return write_report(analysis(scores, findings(scores, **options)), path, **page)


def _league(made: Findings, scores: Scores, by: Any) -> None:
    league = scores.league(by)
    table, pairs = (
        made.tables.setdefault("league", league.table),
        made.tables.setdefault("pairs", league.pairs()),
    )
    digits = _digits(table)
    first, alike = table.index[0], list(table.index[1:][~league.clear.iloc[0, 1:]])
    lead = f"is not clearly above {series(alike, 5)}" if alike else "is clearly above every other"
    found = [
        f"By {table.index.name}, the highest mean is that of {first}, {number(table['mean'].iloc[0], digits)}, "
        f"which {lead}. Of the {count(len(pairs), 'difference')} between groups, {pairs['clear'].sum():,} "
        f"{'is' if pairs['clear'].sum() == 1 else 'are'} clear."
    ]
    note = (
        "A difference is clear if its 95% interval leaves out zero. Among pairs that do not differ, one in twenty "
        "will look clear. The best and worst ranks are those that the clear differences allow."
    )
    blocks: list[Element] = [Table("League table", table, note, digits)]
    blocks.append(made.figure("league", "Means, from the highest down", league.plot_means))
    if len(table) <= MOST_IN_MATRIX:
        blocks.append(
            made.figure("pairs", "Which differences are clear", league.plot_differences, "Read along a row.")
        )
    made.add(f"Means by {table.index.name}", *blocks, found=found)


def _difference(
    made: Findings, scores: Scores, by: Any, which: Sequence[Any], rows: pd.DataFrame, gaps: pd.DataFrame
) -> None:
    a, b = scores.two_groups(*which)
    whole, groups, digits = _row(rows), rows.iloc[1:], _digits(rows)
    found = [f"On average, {a} is {direction(whole, 'score points', digits)} {b}."] * clear(whole)
    if several(by):
        found.append(
            f"Of {count(len(groups), 'group')} by {rows.index.name}, {a} is clearly above {b} in "
            f"{(groups['lower'] > 0).sum():,}, and clearly below in {(groups['upper'] < 0).sum():,}."
        )
    table = rows[["n"]].assign(
        difference=rows["estimate"],
        se=rows["se"],
        difference_lower=rows["lower"],
        difference_upper=rows["upper"],
    )
    table = table.assign(clear=rows["lower"] * rows["upper"] > 0)
    table = table.join(
        _wide(gaps, "{}").drop(columns="n").rename(columns={"p_superior": "P superior", "v": "V"})
    )
    note = (
        "The difference is in score points, and d in standard deviations. P superior is the chance that one of the "
        "first group outscores one of the second, and V is that on the scale of d. Round brackets hold standard errors."
    )
    title = f"{a} less {b}"
    draw = partial(plots.estimates, rows, f"{title}, in score points", null=0)
    figures = [made.figure("differences", "The difference in each group", draw)] if several(by) else []
    made.add(f"The difference between {a} and {b}", *figures, Table(title, table, note, digits), found=found)


def _pliability(
    made: Findings, scores: Scores, by: Any, which: Sequence[Any], limit: float, *, whole: bool
) -> None:
    if whole:
        record: dict[str, Any] = {"data": {"recodes": []}}
        options: dict[str, Any] = {"survey": scores.survey, "draws": scores.draws, "seed": scores.seed}
        study = GapStudy.of_scores(scores.two_groups(*which), record, None, limit, **options)
        made.content += gap_report.content(study)
        made.tables["pliability"] = study.pliability.table()
        made.figures["pliability"] = gap_report.figures(study)["pliability"]
    elif several(by):
        rows = {
            named(tuple(several(label))): [float(each.estimate.sel(c=0)), *each.range, each.robust]
            for label, each in scores.pliability(which[0], which[1], which[2], by, limit=limit).items()
        }
        table = pd.DataFrame.from_dict(rows, "index", columns=["d", "lowest", "highest", "keeps_its_sign"])
        made.tables["pliability"] = table = table.rename_axis(" / ".join(scores.levels(by)))
        note = f"The lowest and highest d under plausible exponential bends of the scale (|c| ≤ {limit:g})."
        made.add("The gap on other scales", Table("The gap (d) under bends of the scale", table, note))


def _labelled(table: pd.DataFrame, columns: int) -> pd.DataFrame:
    """The table with its first `columns` levels as one."""
    levels = table.index.to_frame(index=False)
    groups = [named(row) or EVERYONE for row in levels.iloc[:, :columns].to_numpy(object)]
    rest = [column for name, column in levels.iloc[:, columns:].items() if name]
    return table.set_axis(pd.MultiIndex.from_arrays([groups, *rest]) if rest else pd.Index(groups))


def _row(table: Any) -> pd.Series:
    row = table.iloc[0] if isinstance(table, pd.DataFrame) else table
    return row.rename({"estimate": "median"})


def _digits(table: pd.DataFrame) -> int:
    """Enough decimals to show the typical standard error, whatever the scores' unit."""
    errors = table["se"][table["se"] > 1e-9]
    return max(int(np.ceil(np.log10(3 / errors.median()))), 1) if len(errors) else 1


def _wide(table: pd.DataFrame, heading: str) -> pd.DataFrame:
    """A row for each group and a column for each figure, as "508.3 (2.6)"."""
    digits = {figure: _digits(rows) for figure, rows in table.groupby(level=1)}
    text = [
        f"{number(x, digits[figure])} ({number(se, digits[figure])})"
        for (_, figure), x, se in table[["estimate", "se"]].itertuples()
    ]
    wide = (
        pd.Series(text, table.index)
        .unstack()
        .reindex(index=table.index.unique(0), columns=table.index.unique(1))
    )
    sizes = table["n"].groupby(level=0).first().reindex(wide.index)
    return pd.concat([sizes, wide.rename(columns=heading.format)], axis=1)


def _methods(scores: Scores) -> str:
    how = (
        "linearisation, with Woodruff's method for percentiles" if scores.survey.linear else "the replicates"
    )
    values = (
        f"Each figure is the mean over {len(scores.columns)} plausible values. Its variance is their mean sampling "
        f"variance plus {1 + 1 / len(scores.columns):.3g} times the variance between them (Rubin, 1987)."
        if len(scores.columns) > 1
        else "Measurement error in the scores was not corrected for."
    )
    return (
        f"Figures for {count(len(scores.rows), 'person', 'people')} are design-based, from {scores.survey.about}. "
        f"Sampling variances come from {how}. {values} Standard deviations divide by the sum of the weights, and a "
        "percentile is the smallest score whose cumulative weight reaches it. Intervals are normal, or Student's for "
        f"a group with fewer than {ENOUGH_FREEDOM} degrees of freedom."
    )
