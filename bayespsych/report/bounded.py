"""What a report says about the error of scores on a scale that has ends."""

from collections.abc import Callable
from typing import Any

from bayespsych.report.content import Content, Figure, Section


def content(draw: Callable[[], Any]) -> Content:
    """The conditional SEM of a true-score fit or a G study, which `draw` plots."""
    note = "The band is the 95% interval. Error is smaller near the ends of the scale."
    figure = Figure("Conditional SEM along the scale", draw, note)
    methods = (
        "Since the scale has ends, error variance was taken to fall towards them, and each person's interval "
        "came from a beta distribution on the scale, whose variance followed the score."
    )
    return Content(sections=[Section("Precision by score", [figure])], methods=[methods])
