"""Running a recipe: once, or once for each group of its ``by`` columns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from bayespsych.batch import map_fits
from bayespsych.batch.digest import short_hash, source_hash
from bayespsych.data.survey_columns import require_whole_strata
from bayespsych.errors import DataError, ModelError, listing, silenced, warn
from bayespsych.files import PathLike, without_folders
from bayespsych.fits import small_groups
from bayespsych.fits.base import Fit
from bayespsych.plots.painter import painting
from bayespsych.publishing.folder import RECIPE, Folder
from bayespsych.recipes.groups import GroupFolders, group_product, people_in
from bayespsych.recipes.inputs import Tables, open_tables, split
from bayespsych.recipes.production import prepare, produce, provenance, require_free, summary_table
from bayespsych.recipes.recipe import Recipe, read_recipe
from bayespsych.report import Analysis, Content, Report
from bayespsych.report.content import Finding
from bayespsych.report.page import slug


@dataclass(frozen=True, repr=False, eq=False)
class RecipeRun:
    """What a recipe gave.

    Attributes
    ----------
    report : Path
    summary : DataFrame
        The headline quantities of every analysis, after any ``by`` columns.
    findings, failed_diagnostics : dict
        Sentences, by the name of the analysis.
    fits : dict
        By the name of the analysis. With ``by`` it is empty, and each group's folder holds its fits.
    errors : dict
        Why each step that failed after a fit had finished did so; with ``by``, also why a group has no report.
    """

    report: Path
    summary: pd.DataFrame
    findings: Mapping[str, list[str]]
    failed_diagnostics: Mapping[str, list[str]]
    fits: Mapping[str, Fit] = field(default_factory=dict)
    errors: Mapping[str, str] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        """Whether every analysis ran and passed its diagnostics."""
        return not self.errors and not self.failed_diagnostics

    def __repr__(self) -> str:
        said = {
            **self.findings,
            **{f"DIAGNOSTICS FAIL in {name}": lines for name, lines in self.failed_diagnostics.items()},
            **{f"NOT MADE: {name}": [error] for name, error in self.errors.items()},
        }
        parts = ["\n- ".join([name, *lines]) for name, lines in said.items()]
        return "\n".join([*parts, f"The report is {self.report}"])


def run_recipe(
    path: PathLike,
    out: PathLike | None = None,
    *,
    seed: int | None = None,
    progress: bool = True,
    client: Any = None,
    workers: int | None = None,
) -> RecipeRun:
    """Run the analyses of a TOML recipe into one technical report.

    Every key is checked, the data are read and every model is built before anything is sampled.

    Parameters
    ----------
    path : path
    out : path, optional
        The folder for the report, fits, scores, tables and figures; ``output/NAME`` for ``NAME.toml``.
    seed : int, optional
        In place of the recipe's.
    progress : bool
    client, workers
        For a recipe with ``by``; see `bayespsych.map_fits`.

    Examples
    --------
    >>> import bayespsych as bp
    >>> _ = Path("lsat.toml").write_text('export = false\\ndata.example = "lsat7"\\nirt.model = "2pl"')
    >>> bp.run_recipe("lsat.toml", progress=False).report.as_posix()
    'output/lsat/report.html'
    """
    recipe = read_recipe(path)
    recipe = recipe if seed is None else replace(recipe, seed=seed)
    place = Path("output", Path(path).stem) if out is None else Path(out)
    folder, tables = (
        Folder(place, RECIPE, [Path(path), *recipe.inputs], recipe.save_people),
        open_tables(recipe),
    )
    if recipe.by:
        return _run_groups(recipe, tables, folder, progress=progress, client=client, workers=workers)
    if client is not None or workers is not None:
        raise ModelError("client= and workers= spread the groups of a recipe's `by`, and this has none.")
    work = prepare(recipe, tables, progress)
    require_free(recipe, folder, work)
    with painting(), folder.writing() as output:
        headlines = produce(recipe, work, output)
    if output.failures:
        warn(f"These could not be made, and `.errors` says why: {listing(output.failures)}.")
    fits = {step.name: output.fits[step.stem] for step in recipe.steps if step.stem in output.fits}
    return _outcome(place, headlines, fits=fits, errors=output.failures)


def _label(part: Mapping[str, Any]) -> str:
    return f"{_group_name(part['group'])}: {part['name']}" if "group" in part else part["name"]


def _group_name(group: Mapping[str, str]) -> str:
    return ", ".join(f"{column} {value}" for column, value in group.items())


def _outcome(folder: Path, headlines: list[dict[str, Any]], **rest: Any) -> RecipeRun:
    findings = {_label(part): list(map(str, part["findings"])) for part in headlines}
    failed = {_label(part): part["failed"] for part in headlines if part["failed"]}
    return RecipeRun(folder / "report.html", summary_table(headlines), findings, failed, **rest)


def _run_groups(recipe: Recipe, tables: Tables, folder: Folder, **cluster: Any) -> RecipeRun:
    parts = split(tables, recipe.by)
    for table in tables.values():
        require_whole_strata(recipe.reading.design, table, recipe.by)
    groups = {values: dict(zip(recipe.by, values, strict=True)) for values in parts}
    names = {values: _group_name(group) for values, group in groups.items()}
    # Values such as "A+" and "A-" would otherwise share a folder.
    taken = Counter(map(slug, names.values()))
    folders = {
        values: slug(name)
        if slug(name) and taken[slug(name)] == 1
        else f"{slug(name)}-{short_hash(values)[:6]}"
        for values, name in names.items()
    }
    places = {values: replace(folder, path=folder.path / name) for values, name in folders.items()}
    small = [v for v in parts if not recipe.save_people and people_in(recipe, parts[v]) < small_groups.FEWEST]
    if len(small) == len(parts):
        raise DataError(
            f"With save_people = false, groups {small_groups.WITHHELD}, which leaves none of `by`."
        )
    parts = {values: part for values, part in parts.items() if values not in small}
    folder.require_free(["report.html", "summary.csv"])
    for values in parts:
        require_free(recipe, places[values])
    with silenced():
        results = map_fits(
            group_product,
            {values: (names[values], part) for values, part in parts.items()},
            seed=recipe.seed,
            store=GroupFolders(places),
            recipe=replace(recipe, files={}),
            layout=source_hash(presentation=True),
            **cluster,
        )
    errors = {names[values]: without_folders(why) for values, why in results.failures.items()}  # type: ignore[index]
    if not results:
        raise ModelError("No group could be analysed. For {}: {}".format(*next(iter(errors.items()))))
    for values in (values for values in parts if values in results):
        errors |= {f"{names[values]}: {step}": why for step, why in results[values].failures.items()}
    if errors:
        warn(f"There is no report for {listing(errors)}. The overview says why.")

    headlines = [
        {**part, "group": groups[values]}
        for values in parts
        if values in results
        for part in results[values].headlines
    ]
    analyses = [
        Analysis(
            Content(
                findings=list(map(Finding, part["findings"], part["ranks"])), attention=part["attention"]
            ),
            _label(part),
            part["failed"],
        )
        for part in headlines
    ]
    if failed := [_label(part) for part in headlines if part["failed"]]:
        warn(f"The diagnostics fail in {listing(failed)}.")
    if small:
        note = f"Groups {small_groups.WITHHELD}: {len(small):,} of {len(groups):,} have no report."
        analyses.append(Analysis(Content(attention=[note])))
        warn(note)
    for values in small:
        if places[values].record():
            # Writing nothing clears what an earlier run wrote about these people.
            with places[values].writing():
                pass
    links = {names[values]: f"{folders[values]}/report.html" for values in parts if values in results}
    with folder.writing() as output:
        output.table("summary", lambda: summary_table(headlines))
        output.report(
            Report(
                recipe.title, analyses, recipe.use, provenance=provenance(recipe), parts=links, errors=errors
            )
        )
    return _outcome(folder.path, headlines, errors=errors)
