"""From a recipe and its tables to the files of one report."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from bayespsych.errors import DataError
from bayespsych.files import without_folders
from bayespsych.fits.provenance import plain
from bayespsych.fits.record import software
from bayespsych.procedures.base import FitProcedure, Work
from bayespsych.publishing.folder import Folder
from bayespsych.publishing.output import Output, score_files
from bayespsych.recipes.inputs import SharedJob, Tables
from bayespsych.recipes.recipe import Recipe, naming
from bayespsych.report import Report
from bayespsych.report.content import rank_of


def prepare(recipe: Recipe, tables: Tables, progress: bool) -> list[Work]:
    """Read the data and build the model of every analysis."""
    work = []
    for step in recipe.steps:
        with naming(step.kind, step.name):
            if recipe.reading.design and "psu" not in recipe.reading.heeded(step.procedure.reads):
                raise DataError(
                    "This analysis cannot follow the survey's design in [data]. Give it its own recipe."
                )
            checked = step.procedure.check(SharedJob.of(recipe, step, tables, progress))
        work.append(checked if recipe.export else replace(checked, tables={}, plots={}))
    return work


def require_free(recipe: Recipe, folder: Folder, work: list[Work] | None = None) -> None:
    """Refuse, before any sampling, a folder in which the report would replace what is not ours.

    A ``by`` group's `work` is checked elsewhere, so only its fits and scores are foreseen.
    """
    names = ["report.html", "summary.csv", *(name for each in work or () for name in each.files())]
    for step in recipe.steps:
        if work is None and isinstance(step.procedure, FitProcedure):
            names += [f"{step.stem}.nc", *score_files(f"{step.stem}-scores") * recipe.save_people]
    if recipe.export:
        # Exports take their names from the report, so those of the last one are the best guess.
        last = folder.record().get("files", ())
        names += ["provenance.json", *(name for name in last if "/" in name or work is None)]
    folder.require_free(names)


def produce(recipe: Recipe, work: list[Work], output: Output) -> list[dict[str, Any]]:
    """Run every analysis into `output`, and return the headlines of each as JSON values."""
    analyses, headlines = [], []
    for step, checked in zip(recipe.steps, work, strict=True):
        output.part = step.name
        with naming(step.kind, step.name):
            done = output.attempt("", partial(step.procedure.run, checked, output))
        if done is None:
            continue
        analyses.append(replace(done.analysis, name=step.name if len(recipe.steps) > 1 else ""))
        headlines.append(
            {
                "name": step.name,
                "findings": list(done.analysis.content.findings),
                "ranks": list(map(rank_of, done.analysis.content.findings)),
                "attention": list(done.analysis.content.attention),
                "failed": list(done.analysis.failed),
                "summary": plain(done.summary.reset_index(names="quantity").to_dict("records")),
            }
        )
    output.part, output.record = "", {"headlines": headlines}
    output.table("summary", partial(summary_table, headlines))
    report = Report(recipe.title, analyses, recipe.use, recipe.evidence, provenance(recipe))
    output.report(report, people=recipe.name_people, export=output.path if recipe.export else None)
    return headlines


def provenance(recipe: Recipe) -> dict[str, Any]:
    """What a report records of its recipe."""
    return {"recipe": without_folders(recipe.text), "run": {"seed": recipe.seed}, "software": software()}


def summary_table(headlines: list[dict[str, Any]]) -> pd.DataFrame:
    """Every analysis's summary in one table, after the ``by`` columns if there are any."""
    rows = [(part, row) for part in headlines for row in part["summary"]]
    # Columns are matched by name, since only some summaries have `misfit`.
    own = pd.DataFrame(
        [{"analysis": part["name"], **row} for part, row in rows] or {"analysis": [], "quantity": []}
    )
    own["diagnostics_ok"] = [not part["failed"] for part, _ in rows]
    # Apart, since a `by` column may share its name with one of ours.
    return pd.concat([pd.DataFrame([part.get("group", {}) for part, _ in rows]), own], axis=1)
