"""Reading a recipe, and refusing one that is mistyped."""

import os
import tomllib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bayespsych.data import datasets
from bayespsych.data.table import several
from bayespsych.errors import DataError, ModelError, listing, require_known
from bayespsych.files import PathLike
from bayespsych.recipes import schema
from bayespsych.report.content import Source
from bayespsych.report.page import slug

MOST_BYTES = 1_000_000
MOST_ANALYSES = 100

NAMES = {
    "ctt": "Reliability",
    "two_scales": "Two scales",
    "gstudy": "G study",
    "irt": "Calibration",
    "link": "Linking",
    "gap": "Gap",
}


@dataclass(frozen=True)
class Step:
    """One analysis. `stem` names its files, and `settings` are its keys but for the name."""

    kind: str
    name: str
    stem: str
    settings: dict[str, Any]


@dataclass(frozen=True)
class Recipe:
    """A recipe whose keys and types have been checked.

    Attributes
    ----------
    text : str
        The file as it was written.
    files : mapping
        The data: the main file under "", and each form's file under ``(stem, form)``.
    reading : mapping
        The rest of ``[data]``, with side tables as paths.
    """

    title: str
    text: str
    files: Mapping[Any, Path]
    reading: Mapping[str, Any]
    steps: tuple[Step, ...]
    sampler: Mapping[str, int]
    evidence: Mapping[Source, str]
    by: tuple[str, ...]
    use: str = ""
    seed: int = 0
    name_people: bool = False
    save_people: bool = True
    export: bool = True

    @property
    def inputs(self) -> list[Path]:
        """Every file that is read."""
        return [*self.files.values(), *(value for value in self.reading.values() if isinstance(value, Path))]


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
        require_known(key, [*schema.RECIPE, *schema.ANALYSES], "key in the recipe:")
    analyses = {kind: written.pop(kind) for kind in list(written) if kind in schema.ANALYSES}
    schema.check(written, schema.RECIPE, "the recipe")
    if written.get("seed", 0) < 0:
        raise ModelError("The recipe's seed must be 0 or more.")
    steps = _steps(analyses)
    reading = written.pop("data", {})
    files = _files(reading, steps, path.parent)
    return Recipe(
        title=written.pop("title", path.stem),
        text=text,
        files=files,
        reading={key: _located(key, value, path.parent) for key, value in reading.items()},
        steps=steps,
        sampler={key: written.pop(key) for key in schema.SAMPLER if key in written},
        evidence=written.pop("evidence", {}),
        by=tuple(dict.fromkeys(several(written.pop("by", None)))),
        **written,
    )


def _steps(analyses: Mapping[str, Any]) -> tuple[Step, ...]:
    steps = []
    for kind, given in analyses.items():
        tables = given if isinstance(given, list) else [given]
        for place, settings in enumerate(tables, 1):
            number = f" {place}" if len(tables) > 1 else ""
            schema.check(settings, schema.ANALYSES[kind], f"[{kind}]{number}")
            if lacking := [key for key in schema.REQUIRED.get(kind, ()) if key not in settings]:
                raise ModelError(f"[{kind}]{number} needs {listing(lacking)}.")
            name = settings.pop("name", "")
            steps.append(
                Step(kind, name or NAMES[kind] + number, slug(name) or slug(kind + number), settings)
            )
    if not 0 < len(steps) <= MOST_ANALYSES:
        raise ModelError(
            f"A recipe has 1 to {MOST_ANALYSES} analyses, each a table such as [irt], and this has "
            f"{len(steps)}. Choose from {listing(schema.ANALYSES)}."
        )
    if twice := [stem for stem, times in Counter(step.stem for step in steps).items() if times > 1]:
        raise ModelError(f"Two analyses would share the file name {twice[0]!r}. Give each its own name.")
    return tuple(steps)


def _files(reading: dict[str, Any], steps: tuple[Step, ...], folder: Path) -> dict[Any, Path]:
    """Take the data's locations out of `reading` and `steps`."""
    files: dict[Any, Path] = {
        (step.stem, form): _beside(folder, file)
        for step in steps
        for form, file in step.settings.get("forms", {}).items()
    }
    given = [key for key in ("file", "example") if key in reading]
    if len(given) > 1 or not (given or all(step.settings.get("forms") for step in steps)):
        raise ModelError("[data] needs either 'file', a path, or 'example', the name of a bundled data set.")
    if given == ["file"]:
        files[""] = _beside(folder, reading.pop("file"))
    elif given:
        files[""] = datasets.path(reading.pop("example"))
    for step in steps:
        # Only the names stay, so that a `by` group's task depends on its own rows and not on whole files.
        if "forms" in step.settings:
            step.settings["forms"] = list(step.settings["forms"])
    return files


def _located(key: str, value: Any, folder: Path) -> Any:
    """A side table's path in place of its name. Text may instead name an item to `reverse`, or be a `key`."""
    if not isinstance(value, str) or key not in ("key", "categories", "labels", "reverse"):
        return value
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
