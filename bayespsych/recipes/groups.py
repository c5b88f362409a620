"""The reports of a recipe's ``by`` groups, as tasks of `map_fits`."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bayespsych.batch.tasks import Task
from bayespsych.batch.worker import Outcome
from bayespsych.publishing.folder import Folder
from bayespsych.publishing.output import Output
from bayespsych.recipes.inputs import Tables
from bayespsych.recipes.production import prepare, produce
from bayespsych.recipes.recipe import Recipe


@dataclass(frozen=True)
class Product:
    """One report's files by relative path, each analysis's `headlines`, and the steps that failed."""

    files: Mapping[str, bytes]
    headlines: list[dict[str, Any]]
    failures: Mapping[str, str]


def group_product(case: tuple[str, Tables], seed: int, recipe: Recipe, layout: str) -> Product:
    """One group's report. `layout` is unused, and makes a stored report stale when its code changes."""
    name, tables = case
    recipe = replace(recipe, title=f"{recipe.title}: {name}", seed=seed)
    # A worker need not see the caller's disk.
    with tempfile.TemporaryDirectory() as scratch:
        output = Output(Path(scratch), recipe.save_people)
        headlines = produce(recipe, prepare(recipe, tables, False), output)
        files = {file: (output.path / file).read_bytes() for file in output.names()}
    return Product(files, headlines, output.failures)


def people_in(recipe: Recipe, tables: Tables) -> int:
    """How many people a group's rows describe."""
    ids = [recipe.reading.id, *(getattr(step.procedure, "target", None) for step in recipe.steps), "person"]
    people = 0
    for table in tables.values():
        spellings = {name.casefold(): name for name in table.columns}
        column = next(
            (spellings[name.casefold()] for name in ids if name and name.casefold() in spellings), None
        )
        people += len(table.rows) if column is None else table.text(column).nunique()
    return people


@dataclass(frozen=True)
class GroupFolders:
    """A store for `map_fits` in which each group's folder is its stored result."""

    folders: Mapping[Any, Folder]

    def load(self, task: Task) -> Outcome | None:
        record = (folder := self.folders[task.name]).record()
        if record.get("version") != task.version:
            return None
        if {name: entry[0] for name, entry in folder.ours().items()} != record["files"]:
            return None
        return Outcome(Product({}, record["headlines"], {}))

    def save(self, task: Task, outcome: Outcome) -> Outcome:
        product = outcome.value
        with self.folders[task.name].writing() as output:
            for name, content in product.files.items():
                (output.path / name).parent.mkdir(exist_ok=True)
                (output.path / name).write_bytes(content)
            output.failures, output.missing = dict(product.failures), {"report.html", "summary.csv"}
            # Without a version, a report that lacks a step is made again.
            output.record = {
                "headlines": product.headlines,
                "version": None if product.failures else task.version,
            }
        return replace(outcome, value=replace(product, files={}))
