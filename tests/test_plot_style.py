import matplotlib.pyplot as plt
import pytest

from bayespsych.plots import style
from bayespsych.plots.style import styled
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
