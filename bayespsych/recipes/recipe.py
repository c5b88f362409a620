"""Reading a recipe, and refusing one that is mistyped."""

import os
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import MISSING, dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

from bayespsych.data import datasets
from bayespsych.data.table import several
from bayespsych.errors import DataError, ModelError, listing, require_known
from bayespsych.files import PathLike
from bayespsych.procedures.base import FitProcedure, Procedure
from bayespsych.procedures.job import Settings
from bayespsych.procedures.options import given, marked
from bayespsych.procedures.reading import Reading
from bayespsych.recipes import schema
from bayespsych.report.content import EvidenceSource
from bayespsych.report.page import slug

MOST_BYTES = 1_000_000
MOST_ANALYSES = 100


@dataclass(frozen=True)
class Step:
    """One analysis. `stem` names its files, and `reading` has the keys of ``[data]`` that it sets for itself."""

    kind: str
    name: str
    stem: str
    procedure: Procedure
    reading: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Recipe(Settings):
    """A recipe whose keys and types have been checked.

    Attributes
    ----------
    text : str
        The file as it was written.
    files : mapping
        The data: the main file under "", and each form's file under ``(stem, form)``.
    reading : Reading
        The rest of ``[data]``, with side tables as paths.
    """

    text: str
    files: Mapping[Any, Path]
    reading: Reading
    steps: tuple[Step, ...]
    evidence: Mapping[EvidenceSource, str]
    by: tuple[str, ...]
    seed: int = 0
    export: bool = True

    @property
    def inputs(self) -> list[Path]:
        """Every file that is read."""
        options = [self.reading, *(step.procedure for step in self.steps)]
        values = [value for each in options for value in given(each).values()]
        return [*self.files.values(), *(value for value in values if isinstance(value, Path))]


@contextmanager
def naming(kind: str, name: str) -> Iterator[None]:
    """Say in which analysis an error arose."""
    try:
        yield
    except (DataError, ModelError) as error:
        raise type(error)(f"In [{kind}] {name!r}: {error}") from error


def read_recipe(path: PathLike) -> Recipe:
    """Read a recipe and check its keys and their types, without opening its data.

    Parameters
    ----------
    path : path
        A TOML file. The paths in it are relative to its folder.

    Examples
    --------
    >>> _ = Path("lsat.toml").write_text('data.example = "lsat7"\\nirt.model = "2pl"')
    >>> [step.name for step in read_recipe("lsat.toml").steps]
    ['Calibration']
    """
    path = Path(path).absolute()
    if not os.path.isfile(path):
        raise DataError(f"There is no recipe {str(path)!r}.")
    if path.stat().st_size > MOST_BYTES:
        raise ModelError(f"{path.name!r} is over {MOST_BYTES:,} bytes. Give the recipe, not its data.")
    try:
        text = path.read_text("utf-8-sig")
        written = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path.name!r} is not a TOML file in UTF-8: {error}") from None

    for key in written:
        require_known(key, [*schema.RECIPE, *schema.PROCEDURES], "key in the recipe:")
    analyses = {kind: written.pop(kind) for kind in list(written) if kind in schema.PROCEDURES}
    schema.check(written, schema.RECIPE, "the recipe")
    sampler = {key: written.pop(key) for key in schema.SAMPLER if key in written}
    steps, files = _steps(analyses, sampler, path.parent)
    reading = written.pop("data", {})
    places = [key for key in ("file", "example") if key in reading]
    if len(places) > 1 or not (places or {step.stem for step in steps} == {stem for stem, _ in files}):
        raise ModelError("[data] needs either 'file', a path, or 'example', the name of a bundled data set.")
    if places == ["file"]:
        files[""] = _beside(path.parent, reading.pop("file"))
    elif places:
        files[""] = datasets.path(reading.pop("example"))
    return Recipe(
        title=written.pop("title", path.stem),
        text=text,
        files=files,
        reading=_options(Reading, reading, path.parent),
        steps=steps,
        evidence=written.pop("evidence", {}),
        by=tuple(dict.fromkeys(several(written.pop("by", None)))),
        **written,
    )


def _steps(
    analyses: Mapping[str, Any], sampler: dict[str, int], folder: Path
) -> tuple[tuple[Step, ...], dict[Any, Path]]:
    """The analyses, and apart from them their forms, so that a `by` group's task depends on no whole file."""
    steps, files = [], dict[Any, Path]()
    for kind, written in analyses.items():
        tables, procedure = written if isinstance(written, list) else [written], schema.PROCEDURES[kind]
        required = [each.name for each in fields(procedure) if each.default is MISSING]
        for place, table in enumerate(tables, 1):
            number = f" {place}" if len(tables) > 1 else ""
            schema.check(table, schema.table_of(procedure), f"[{kind}]{number}")
            if lacking := [key for key in required if key not in table]:
                raise ModelError(f"[{kind}]{number} needs {listing(lacking)}.")
            name = table.pop("name", "")
            name, stem = name or procedure.title + number, slug(name) or slug(kind + number)
            files |= {(stem, form): _beside(folder, file) for form, file in table.pop("forms", {}).items()}
            reading = {key: table.pop(key) for key in schema.own_reading(procedure) if key in table}
            with naming(kind, name):
                options = _options(
                    procedure, sampler | table if issubclass(procedure, FitProcedure) else table, folder
                )
            steps.append(Step(kind, name, stem, options, reading))
    if not 0 < len(steps) <= MOST_ANALYSES:
        raise ModelError(
            f"A recipe has 1 to {MOST_ANALYSES} analyses, each a table such as [irt], and this has "
            f"{len(steps)}. Choose from {listing(schema.PROCEDURES)}."
        )
    if twice := [stem for stem, times in Counter(step.stem for step in steps).items() if times > 1]:
        raise ModelError(f"Two analyses would share the file name {twice[0]!r}. Give each its own name.")
    return tuple(steps), files


def _options(kind: Any, table: dict[str, Any], folder: Path) -> Any:
    """A checked table as its dataclass."""
    for each in fields(kind):
        if is_dataclass(each.default) and each.name in table:
            table[each.name] = _options(type(each.default), table[each.name], folder)
    named = [key for key in marked(kind, "file") if isinstance(table.get(key), str)]
    return kind(**table | {key: _located(key, table[key], folder) for key in named})


def _located(key: str, value: str, folder: Path) -> Any:
    """A side table's path in place of its name. Text may instead name an item to `reverse`, or be a `key`."""
    if not os.path.isfile(folder / os.path.expanduser(value)):
        if key == "reverse":
            return [value]
        if key == "key" and not {".", "/"} & set(value):
            return value
    return _beside(folder, value)


def _beside(folder: Path, name: str) -> Path:
    path = folder / os.path.expanduser(name) if "\0" not in name else folder
    if not os.path.isfile(path):
        raise DataError(
            f"There is no file {name!r}. Paths in a recipe start from its folder, {str(folder)!r}."
        )
    return path
