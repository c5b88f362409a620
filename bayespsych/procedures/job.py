"""What a command or a recipe gives an analysis, apart from the analysis's own options."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bayespsych.data import Responses, Source
from bayespsych.data.table import matching, several
from bayespsych.errors import DataError, ModelError, require_whole
from bayespsych.fits import small_groups
from bayespsych.procedures.options import option
from bayespsych.procedures.reading import Reading


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The run, and its output."""

    seed: int | None = option(None, "the same seed gives the same numbers (default: a new one, recorded)")
    title: str = option("", "the report's title", "TEXT")
    use: str = option("", "the intended use of the scores, for the report", "TEXT")
    save_people: bool = option(True, "write no IDs, responses or scores of people", flags=["--no-people"])
    name_people: bool = option(False, "name respondents and small groups in the report")
    export: bool = option(False, "also write the report's tables and figures as files")

    def __post_init__(self) -> None:
        require_whole(self.seed or 0, "seed", 0)


@dataclass(frozen=True)
class Job:
    """The data of one analysis, and where its results go.

    Attributes
    ----------
    settings, reading, progress
    sources : mapping
        Each form's file by name, or the only file under "".
    stem : str
        What the names of its files start with, where analyses share a folder.
    say : callable
        Shows text as soon as it is known.
    """

    settings: Settings
    reading: Reading
    sources: Mapping[str, Source]
    progress: bool = False
    stem: str = ""
    say: Callable[[str], object] = str

    def responses(self, form: str = "", needed: list[str] | None = None) -> Responses:
        """The responses in one source. Unless the user named the items, only those `needed` have to be read."""
        return self.reading_of(form).read(self.sources[form], items=self.reading.items or needed)

    def require_nameless(self, score: Any, raters: Any) -> None:
        """A report quotes its recipe, and with it any of these labels that head the columns of `score`."""
        named = {word for entry in several(score) for word in entry.split(":")}
        if self.stem and not self.settings.save_people and raters.isin(named).any(axis=None):
            raise ModelError(
                "With save_people = false no rater may be named, but the report quotes the recipe, whose score "
                "names some. Choose their columns by a pattern, such as '*'."
            )

    def reading_of(self, form: str) -> Reading:
        """The reader's keywords for one source, without the field-test items that only other forms have."""
        if not self.reading.unscored or len(self.sources) == 1:
            return self.reading
        reading, items = self.reading, self._items
        # A name that no form has is kept, for the reader to refuse.
        kept = [
            name
            for name in several(reading.unscored)
            if present(name, items[form]) or not any(present(name, own) for own in items.values())
        ]
        return replace(reading, unscored=kept or None)

    @cached_property
    def _items(self) -> dict[str, Any]:
        """The items that each source may hold."""
        reading, tables = (
            self.reading,
            ((name, self.reading.open(file)) for name, file in self.sources.items()),
        )
        return {
            name: table.text(reading.item or "item").dropna().unique()
            if reading.long
            else list(table.columns)
            for name, table in tables
        }

    def shareable(self, data: Any) -> Any:
        """Responses or forms, without the small groups that output without people must not rest on."""
        return data if self.settings.save_people else small_groups.leave_out(data)

    def named(self, name: str) -> str:
        """The stem of one table's or plot's file."""
        return f"{self.stem}-{name}" if self.stem else name


def present(names: Any, among: Collection[str]) -> set[str]:
    """What `names` match. The analysis that needs a missing one will refuse it."""
    found = set()
    for name in several(names):
        try:
            found |= set(matching(name, among, "column"))
        except DataError:
            continue
    return found
