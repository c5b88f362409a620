"""From a recipe and its tables to the files of one report."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from bayespsych.errors import DataError, ModelError, silenced
from bayespsych.files import without_folders
from bayespsych.fits.provenance import plain
from bayespsych.fits.record import software
from bayespsych.publishing.folder import Folder
from bayespsych.publishing.output import Output, score_files
from bayespsych.recipes.inputs import Inputs, Tables
from bayespsych.recipes.recipe import Recipe, Step
from bayespsych.recipes.steps import PREPARE, Work
from bayespsych.report import Report


@contextmanager
def _naming(step: Step) -> Iterator[None]:
    try:
        yield
    except (DataError, ModelError) as error:
        raise type(error)(f"In [{step.kind}] {step.name!r}: {error}") from error


def prepare(recipe: Recipe, tables: Tables, progress: bool) -> list[Work]:
    """Read the data and build the model of every analysis."""
    work = []
    # The fit itself will give the warnings.
    with silenced():
        for step in recipe.steps:
            with _naming(step):
                work.append(PREPARE[step.kind](step, Inputs(recipe, tables), progress))
    return work


def require_free(recipe: Recipe, folder: Folder) -> None:
    """Refuse, before any sampling, a folder in which the report would replace what is not ours."""
    names = ["report.html", "summary.csv"]
    names += [f"{step.stem}.nc" for step in recipe.steps if step.kind != "gap"]
    for step in recipe.steps:
        if recipe.save_people and step.kind not in ("gap", "two_scales"):
            names += score_files(f"{step.stem}-scores")
            names += score_files(f"{step.stem}-severity") if step.kind == "gstudy" else []
    if recipe.export:
        # Exports take their names from the report, so those of the last one are the best guess.
        names += ["provenance.json", *(name for name in folder.record().get("files", ()) if "/" in name)]
    folder.require_free(names)


def produce(recipe: Recipe, work: list[Work], output: Output) -> list[dict[str, Any]]:
    """Run every analysis into `output`, and return the headlines of each as JSON values."""
    analyses, headlines = [], []
    for step, do in zip(recipe.steps, work, strict=True):
        output.part = step.name
        with _naming(step):
            done = output.attempt("", partial(do, output))
        if done is None:
            continue
        analyses.append(replace(done.analysis, name=step.name if len(recipe.steps) > 1 else ""))
        headlines.append(
            {
                "name": step.name,
                "findings": list(done.analysis.content.findings),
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
    rows = [
        [
            *part.get("group", {}).items(),
            ("analysis", part["name"]),
            *row.items(),
            ("diagnostics_ok", not part["failed"]),
        ]
        for part in headlines
        for row in part["summary"]
    ]
    # Not from dicts, since a `by` column may share its name with one of ours.
    columns = [name for name, _ in rows[0]] if rows else ["analysis", "quantity", "diagnostics_ok"]
    return pd.DataFrame([[value for _, value in row] for row in rows], columns=columns)
