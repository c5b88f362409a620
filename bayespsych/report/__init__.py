"""Self-contained HTML reports, and their tables and figures as files."""

from bayespsych.keywords import check_exports
from bayespsych.report.assembly import Analysis, Report
from bayespsych.report.content import Content, Figure, Section, Table
from bayespsych.report.figures import export_figure
from bayespsych.report.tables import export_table
from bayespsych.report.writer import write_report

__all__ = [
    "Analysis",
    "Content",
    "Figure",
    "Report",
    "Section",
    "Table",
    "export_figure",
    "export_table",
    "write_report",
]

check_exports(__name__)
