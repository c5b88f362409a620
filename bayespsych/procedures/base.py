"""An analysis as one dataclass of options: `check` refuses bad ones, and `run` does the work.

A class's first line heads its options in ``--help``, and an analysis's whole docstring describes its command.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import pandas as pd

from bayespsych.data.responses import require_no_survey
from bayespsych.data.table import several
from bayespsych.data.weighting import for_file
from bayespsych.draws import tails
from bayespsych.errors import require_whole, silenced
from bayespsych.fits import small_groups
from bayespsych.fits.base import fitted
from bayespsych.fits.comparison import compare
from bayespsych.fits.constructs import part
from bayespsych.procedures import words
from bayespsych.procedures.job import Job
from bayespsych.procedures.options import Names, keywords_of, option
from bayespsych.progress import counted
from bayespsych.publishing.output import Output, nameless, score_files

if TYPE_CHECKING:
    from bayespsych.report import Analysis, Content, Figure

type Makers = dict[str, Callable[[Any], Any]]


@dataclass(frozen=True)
class Work:
    """What a checked analysis is about to do.

    Attributes
    ----------
    job : Job
    model : pm.Model or None
        Unsampled.
    tables, plots, scores : dict of name to function of the result
        Each becomes NAME.csv or NAME.png, unless it gives nothing. `scores` are tables of people.
    rivals : dict of name to pm.Model
        Further models to compare with.
    result
        Of an analysis so quick that doing it was its check.
    """

    job: Job
    model: Any = None
    tables: Makers = field(default_factory=dict)
    plots: Makers = field(default_factory=dict)
    scores: Makers = field(default_factory=dict)
    rivals: dict[str, Any] = field(default_factory=dict)
    result: Any = None

    def files(self) -> list[str]:
        """The names that it will need."""
        job, people = self.job, self.scores if self.job.settings.save_people else ()
        names = [*(f"{name}.csv" for name in self.tables), *(f"{name}.png" for name in self.plots)]
        names += [file for name in people for file in score_files(name)]
        return [*map(job.named, names), *[f"{job.stem or 'fit'}.nc"] * (self.model is not None)]

    def write(self, result: Any, output: Output) -> None:
        """Hand every table and plot to the publisher."""
        # Plots go first, to be rendered while the tables are computed.
        for name, draw in counted(self.plots.items(), "Plots"):
            output.plot(self.job.named(name), partial(draw, result))
        for name, make in counted(self.tables.items(), "Tables"):
            output.table(self.job.named(name), partial(make, result))
        for name, make in self.scores.items():
            output.scores(self.job.named(name), partial(_people, make, result), result.provenance)


def _people(make: Callable[[Any], Any], fit: Any) -> pd.DataFrame | None:
    return for_file(make(fit), fit.data)


class Done(NamedTuple):
    """A finished analysis: its part of the report, and its headline quantities."""

    analysis: "Analysis"
    summary: pd.DataFrame


@dataclass(frozen=True, kw_only=True)
class Procedure(ABC):
    """The options of one kind of analysis.

    Attributes
    ----------
    title : str
        Its default name in a recipe's report.
    reads : tuple of str, optional
        The reader's keywords that it heeds besides a file's layout, if not all.
    takes_forms : bool
        Whether it may be given several files.
    """

    title: ClassVar[str]
    reads: ClassVar[tuple[str, ...] | None] = None
    takes_forms: ClassVar[bool] = False

    @abstractmethod
    def check(self, job: Job) -> Work:
        """Read the data and build the model, so that whatever is wrong is refused before any sampling."""

    @abstractmethod
    def run(self, work: Work, output: Output) -> Done:
        """Do the work, and hand its files to the publisher."""


@dataclass(frozen=True, kw_only=True)
class Intervals:
    """Intervals."""

    prob: float = option(0.95, "the probability inside tables' intervals (default: 0.95)")

    def __post_init__(self) -> None:
        tails(self.prob)


@dataclass(frozen=True, kw_only=True)
class FitProcedure(Intervals, Procedure):
    """Sampler.

    An analysis that samples a construct. Options reach the construct's factory and its report by their names.
    """

    construct: ClassVar[str]

    draws: int = option(1000, "draws kept from each chain (default: 1000)")
    chains: int = option(4, "default: 4")
    priors: dict[str, str] | None = option(
        None, "such as 'a=LogNormal(0, 0.5)'", "NAME=PRIOR", parse=words.pairs
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole(self.draws, "draws", 4)
        require_whole(self.chains, "chains", 1)

    def build(self, data: Any, **changes: Any) -> Any:
        """The unsampled model."""
        factory = part(self.construct, "factory")
        return factory(data, **keywords_of(factory, self) | changes)

    def sample(self, model: Any, job: Job) -> Any:
        sampler = {"seed": job.settings.seed, "draws": self.draws, "chains": self.chains}
        return fitted(part(model.specification.construct, "fit"), model, **sampler, progress=job.progress)

    def run(self, work: Work, output: Output) -> Done:
        job = work.job
        fit, work = self.finish(output.fit(self.sample(work.model, job), job.stem), work, output)
        if said := output.attempt("the summary", partial(repr, fit)):
            job.say("\n".join([said, *(note for note in small_groups.notes(fit) if note not in said)]))
        work.write(fit, output)
        shown = fit if job.settings.name_people else nameless(fit)
        analysis = output.analysis(fit, shown, **self.reported(fit, shown, work, output))
        for line in analysis.failed:
            if line not in fit.diagnostics().advice:
                job.say(f"DIAGNOSTICS FAIL. {line}")
        return Done(analysis, fit.summary(self.prob))

    def finish(self, fit: Any, work: Work, output: Output) -> tuple[Any, Work]:
        """Whatever follows the sampling and comes before the tables."""
        return fit, work

    def reported(self, fit: Any, shown: Any, work: Work, output: Output) -> dict[str, Any]:
        """The keywords of `Output.analysis`. `shown` is the fit as the report may show it."""
        return keywords_of(part(fit.construct, "report"), self)


@dataclass(frozen=True, kw_only=True)
class Comparing(FitProcedure):
    """Comparison."""

    model: Any
    compare: Names | None = option(None, "other models to fit, with default priors, and compare", "MODEL")

    @property
    def model_name(self) -> str:
        return self.model if isinstance(self.model, str) else "mixed"

    def rivals(self, data: Any) -> dict[str, Any]:
        """The other models, unsampled. Their warnings would only repeat those of the first."""
        if several(self.compare):
            require_no_survey(data, "compare=", "Compare the models on the sample.")
        with silenced():
            return {name: self.rival(data, name) for name in several(self.compare) if name != self.model_name}

    def rival(self, data: Any, name: str) -> Any:
        return self.build(data, model=name, priors=None)

    def side_by_side(self, fits: Mapping[str, Any]) -> Sequence["Figure"]:
        """Figures for the comparison."""
        return ()

    def reported(self, fit: Any, shown: Any, work: Work, output: Output) -> dict[str, Any]:
        options = FitProcedure.reported(replace(self, compare=None), fit, shown, work, output)
        others = {
            name: other
            for name, model in work.rivals.items()
            if (other := output.attempt(f"the {name} model", partial(self.sample, model, work.job)))
        }
        comparison = partial(self._comparison, {self.model_name: fit, **others})
        extra = output.attempt("the comparison", comparison) if others else None
        return options | {"others": others, "extra": extra}

    def _comparison(self, fits: Mapping[str, Any]) -> "Content":
        from bayespsych.report import Content
        from bayespsych.report.comparison import comparison_content

        table = compare(fits)
        note = f"This report uses {self.model_name}, but the comparison recommends {table.recommendation}."
        attention = [note] * (table.recommendation != self.model_name)
        return comparison_content(table, *self.side_by_side(fits)) + Content(attention=attention)
