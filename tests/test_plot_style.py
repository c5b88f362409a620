import base64
import io
import re
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image

from bayespsych.plots import style
from bayespsych.plots.style import styled
from bayespsych.publishing.output import Output
from bayespsych.report import Analysis, Content, Figure, Report, Section
from tests.kinds.legibility import colour_faults

# How to draw the k-th series, and the part of the style that tells it from the others.
SERIES = {
    "curves": (lambda ax, **look: ax.plot([0, 1], **look), style.curve),
    "points": (lambda ax, **look: ax.scatter([0], [1], **look), style.mark),
    "bars": (
        lambda ax, **look: ax.bar([0], [1], **look),
        lambda k: {"color": style.COLOURS[k % 4], "hatch": style.HATCHES[k % 4]},
    ),
}


@pytest.mark.parametrize("kind", SERIES)
def test_the_styles_series_differ_without_colour_and_those_that_do_not_are_found(kind):
    draw, look = SERIES[kind]
    figure, (shaped, coloured) = plt.subplots(2)
    for k in range(len(style.COLOURS)):
        draw(shaped, **look(k))
    assert not list(colour_faults(figure))
    for colour in style.COLOURS[:2]:
        draw(coloured, color=colour)
    (fault,) = colour_faults(figure)
    assert kind in fault
    plt.close(figure)


def test_a_plot_restores_the_users_style_but_not_what_a_notebooks_backend_set():
    @styled
    def first_figure():
        plt.rcParams["interactive"] = True
        return plt.rcParams["font.size"]

    with plt.rc_context({"font.size": 20, "interactive": False}):
        assert first_figure() == 9
        assert (plt.rcParams["font.size"], plt.rcParams["interactive"]) == (20, True)


def test_a_run_draws_a_plot_once_for_its_folder_and_its_page_and_another_plot_anew(tmp_path):
    drawn = []

    @styled
    def line(heights, slope=1.0):
        drawn.append(slope)
        ax = style.one_axes(None)
        ax.plot(slope * heights)
        return ax

    output, heights = Output(tmp_path), np.arange(3)
    output.plot("line", partial(line, heights))
    figures = [Figure("Steep", partial(line, heights, slope=-2.0)), Figure("Plain", partial(line, heights))]
    output.report(Report("Lines", [Analysis(Content(sections=[Section("Lines", figures)]))]))
    assert drawn == [1.0, -2.0] and not plt.get_fignums()
    found = re.findall('base64,([^"]*)', (tmp_path / "report.html").read_text("utf-8"))
    steep, plain = (np.asarray(Image.open(io.BytesIO(base64.b64decode(text)))) for text in found)
    assert np.array_equal(plain, Image.open(tmp_path / "line.png")) and not np.array_equal(plain, steep)
