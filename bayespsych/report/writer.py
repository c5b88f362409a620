"""Writing a report, and its tables and figures as files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from bayespsych.engine.backend.collector import seldom_collecting
from bayespsych.errors import ModelError, listing
from bayespsych.files import PathLike, atomic
from bayespsych.fits.base import Fit
from bayespsych.plots.painter import painting
from bayespsych.report.assembly import Analysis, Report
from bayespsych.report.content import Content
from bayespsych.report.page import Page, record


@seldom_collecting()
@painting()
def write_report(
    source: Fit | Content | Analysis | Report,
    path: PathLike,
    *,
    title: str | None = None,
    use: str | None = None,
    people: bool = False,
    export: PathLike | None = None,
    **options: Any,
) -> Path:
    """Write one self-contained HTML file, with no scripts and nothing to fetch.

    Parameters
    ----------
    source : Fit, Content, Analysis or Report
    path : path
        Ends in ``.html``. An earlier file is replaced only once the new one is whole.
    title : str, optional
    use : str, optional
        The intended use of the scores, which the evidence is evidence for.
    people : bool
        Include the tables and figures that name respondents, and groups of fewer than five.
    export : path, optional
        A folder that also gets every table as CSV, Markdown, LaTeX and Word, every figure as PDF and PNG,
        and ``provenance.json``.
    **options
        For a fit: the options of its construct's report, and ``extra=``, further `Content` to include.

    Returns
    -------
    Path

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=1, progress=False)
    >>> fit.report("lsat7.html", use="Ranking applicants.", export="paper").name
    'lsat7.html'
    """
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise ModelError(f"A report is an HTML file, so its path must end in .html; it is {str(path)!r}.")
    if isinstance(source, Fit):
        source = Analysis.of(source, people=people, **options)
    elif options:
        raise ModelError(f"Only the report of a fit takes {listing(options)}.")
    if isinstance(source, Content):
        source = Analysis(source)
    if isinstance(source, Analysis):
        source = Report(source.content.title, [source])
    if not isinstance(source, Report):
        raise ModelError(f"A report is made from a fit or from Content, not from a {type(source).__name__}.")
    report = replace(source, title=title or source.title, use=use or source.use)

    folder = None if export is None else Path(export)
    page = Page(people, folder).render(report)
    if folder:
        with atomic(folder / "provenance.json") as scratch:
            scratch.write_text(record(report) + "\n", "utf-8")
    with atomic(path) as scratch:
        scratch.write_text(page, "utf-8")
    return path
