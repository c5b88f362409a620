"""The options of norms and of reliable change, for any analysis whose fit has them."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from bayespsych.data import Responses
from bayespsych.data.table import several
from bayespsych.errors import ModelError
from bayespsych.fits.change import require_same_people
from bayespsych.fits.subgroups import levels_by
from bayespsych.methods import remembered
from bayespsych.procedures.base import FitProcedure, Work
from bayespsych.procedures.job import Job
from bayespsych.procedures.options import Names, given, option
from bayespsych.procedures.reading import FileLayout, Reading
from bayespsych.publishing.output import Output

if TYPE_CHECKING:
    from bayespsych.report import Content


@dataclass(frozen=True, kw_only=True)
class InUse(FitProcedure):
    """Norms and change."""

    norms: bool = option(False, "also write each score's percentile rank")
    norms_by: Names | None = option(None, "do so for each level of these columns too", "COLUMN")
    reliable_change: str | None = option(
        None, "the same people's later answers: write each one's change", "FILE", file=True
    )

    def with_uses(self, work: Work) -> Work:
        """The work with any norms and change."""
        data = work.model.specification.data
        tables, plots, scores = dict(work.tables), dict(work.plots), dict(work.scores)
        if self.norms or self.norms_by:
            for name in several(self.norms_by):
                levels_by(data, name)
            by = tuple(several(self.norms_by))
            tables["norms"] = lambda fit: _norms(fit, by, self.prob)
            plots["norms"] = lambda fit: _plots().norm_curves(_norms(fit, by, 0.95))
        if self.reliable_change:
            if not work.job.settings.save_people:
                raise ModelError("reliable_change= is a table of people, and needs output with people.")
            require_same_people(data, after := _later(work.job, self.reliable_change, data))
            scores["change"] = cache(lambda fit: fit.reliable_change(data, after, prob=self.prob))
            plots["change"] = lambda fit: _plots().change_points(scores["change"](fit))
        return replace(work, tables=tables, plots=plots, scores=scores)

    def uses(self, fit: Any, shown: Any, work: Work) -> "Content":
        """Their sections of the report."""
        from bayespsych.report import in_use

        change = work.scores["change"](fit) if self.reliable_change else None
        norms = _norms(shown, tuple(several(self.norms_by)), 0.95) if self.norms or self.norms_by else None
        return in_use.of_tables(norms, change)

    def reported(self, fit: Any, shown: Any, work: Work, output: Output) -> dict[str, Any]:
        from bayespsych.report import Content

        options = super().reported(fit, shown, work, output)
        options = {
            name: options[name] for name in options.keys() - {"norms", "reliable_change", "short_form"}
        }
        uses = output.attempt(
            "the report's norms, change or short form", partial(self.uses, fit, shown, work)
        )
        return options | {"extra": (options.get("extra") or Content()) + (uses or Content())}


def _later(job: Job, file: str, first: Responses) -> Responses:
    """A later sitting, read under the coding of the first. It may lack some items, and any other column."""
    own = job.reading
    reading = Reading(**given(own, FileLayout), id=own.id, long=own.long, item=own.item, score=own.score)
    table = reading.open(file)
    names = table.text(table.spelling(own.item or "item")).unique() if own.long else list(table.columns)
    return reading.read(
        table, items=[item for item in first.items if item in names] or first.items, coding=first.coding
    )


@remembered
def _norms(fit: Any, by: tuple[str, ...], prob: float) -> Any:
    """The table, its plot and the report all want them."""
    return fit.norms(list(by) or None, prob=prob)


def _plots() -> Any:
    from bayespsych.plots import in_use

    return in_use
