"""Making a run's files. Once a fit has finished, no later step can lose it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from bayespsych.errors import DataError, ModelError
from bayespsych.files import atomic, without_folders, write_csv
from bayespsych.fits import small_groups
from bayespsych.fits.base import Fit
from bayespsych.fits.provenance import plain


@dataclass
class Output:
    """A scratch folder, and how the run that fills it has gone.

    Attributes
    ----------
    path : Path
    people : bool
        False writes no table of people, and withholds small groups from every fit.
    part : str
        The analysis in hand, which a failure names.
    fits : dict
        The finished fits, by the stem of their file.
    failures : dict
        Why each step that failed after a fit had finished did so.
    missing : set
        The files that those steps would have made.
    record : dict
        More for ``run.json``.
    drawings : dict
        The plots that were drawn for files, which the report need not draw again.
    coming : list
        The part, name and pictures of each plot that is not written yet.
    written, leftovers : list
        After publishing: this run's files, and an earlier run's that lie among them.
    """

    path: Path
    people: bool = True
    part: str = ""
    fits: dict[str, Fit] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    missing: set[str] = field(default_factory=set)
    record: dict[str, Any] = field(default_factory=dict)
    drawings: dict[Any, Any] = field(default_factory=dict)
    coming: list[tuple[str, str, Callable[[], Any]]] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    leftovers: list[str] = field(default_factory=list)

    def names(self) -> list[str]:
        """Every file so far, by relative path."""
        return sorted(
            path.relative_to(self.path).as_posix() for path in self.path.rglob("*") if path.is_file()
        )

    def attempt[T](self, step: str, do: Callable[[], T], *files: str) -> T | None:
        """Do a step. If it fails and there is a fit to lose, note why and go on."""
        try:
            return do()
        except OSError:
            # A full disk would fail every other step too, and should cost no earlier output.
            raise
        except Exception as error:
            if not self.fits:
                raise
            kind = "" if isinstance(error, DataError | ModelError) else f"{type(error).__name__}: "
            self.failures[self._label(step)] = without_folders(f"{kind}{error}")
            self.missing.update(files)
            return None

    def _label(self, step: str) -> str:
        return ", ".join(filter(None, [self.part, step]))

    def once(self, step: str, do: Callable[[], Any]) -> bool:
        """Do a costly step, and say whether that worked. A failure is not tried again."""
        return self._label(step) not in self.failures and self.attempt(step, do) is not None

    def fit(self, fit: Any, stem: str = "") -> Any:
        """Save a fit, and return it as this output may show it: without people, without small groups."""
        fit = fit if self.people else fit.without_small_groups()
        fit.save(self.path / f"{stem or 'fit'}.nc", people=self.people)
        self.fits[stem] = fit
        return fit

    def table(self, stem: str, make: Callable[[], pd.DataFrame | None]) -> None:
        """Write STEM.csv, with its index unless that only numbers the rows. None writes nothing."""

        def write() -> None:
            if (table := make()) is not None:
                numbered = isinstance(table.index, pd.RangeIndex) and table.index.name is None
                write_csv(table, self.path / name, index=not numbered)

        self.attempt(name := f"{stem}.csv", write, name)

    def scores(
        self, stem: str, make: Callable[[], pd.DataFrame | None], provenance: Mapping[str, Any]
    ) -> None:
        """Write a table of people, if people may be written, and beside it the record of what made it."""

        def write() -> None:
            if (table := make()) is not None:
                write_csv(table, self.path / names[0])
                record = json.dumps(plain(provenance), indent=1, ensure_ascii=False)
                (self.path / names[1]).write_text(record + "\n", "utf-8")

        if self.people:
            names = score_files(stem)
            self.attempt(names[0], write, *names)

    def plot(self, stem: str, draw: Callable[[], Any]) -> None:
        """Start on the figure that `draw` opens, if it opens one. `finish_plots` writes it as STEM.png."""
        from bayespsych.plots.style import sharing
        from bayespsych.report.figures import for_folder

        with sharing(self.drawings, keep=True):
            if awaited := self.attempt(name := f"{stem}.png", partial(for_folder, draw), name):
                self.coming.append((self.part, name, awaited))

    def finish_plots(self) -> None:
        """Wait for each plot, and write it."""

        def write(name: str, awaited: Callable[[], Any]) -> None:
            with atomic(self.path / name) as scratch:
                scratch.write_bytes(awaited()["png"])

        while self.coming:
            part, name, awaited = self.coming.pop(0)
            replace(self, part=part).attempt(name, partial(write, name, awaited), name)

    def analysis(self, fit: Fit, shown: Fit, others: Mapping[str, Fit] | None = None, **options: Any) -> Any:
        """A fit's part of the report, or failing that its diagnostics alone.

        `shown` is the fit as the report may show it, `others` are further fits that it rests on, and `options`
        are those of `Analysis.of`.
        """
        from bayespsych.report import Analysis, Content
        from bayespsych.report.assembly import failed_diagnostics

        analysis = self.attempt("its tables and figures", lambda: Analysis.of(shown, people=True, **options))
        analysis = analysis or Analysis(Content(shown.title), provenance=shown.provenance)
        failed = failed_diagnostics(shown, others)
        if shown is not fit and not failed and failed_diagnostics(fit):
            failed = [
                "A refit that includes the withheld groups, behind the CSV tables, fails its diagnostics."
            ]
        return replace(analysis, failed=failed)

    def report(self, report: Any, **options: Any) -> None:
        """Write report.html, with the steps that failed at its top."""
        from bayespsych.plots.style import sharing
        from bayespsych.report import write_report

        self.finish_plots()
        whole = replace(report, errors={**report.errors, **self.failures})
        with sharing(self.drawings, keep=False):
            self.attempt(
                name := "report.html", partial(write_report, whole, self.path / name, **options), name
            )


def score_files(stem: str) -> list[str]:
    """The files of one table of people."""
    return [f"{stem}.csv", f"{stem}.provenance.json"]


def nameless(fit: Fit) -> Fit:
    """The fit for a report that names nobody."""
    try:
        return fit.without_small_groups()
    except DataError:
        # Only output with people gets here, and its folder holds every person's score in any case.
        return small_groups.unwithheld(fit)
