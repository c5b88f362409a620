"""The second process gives the pictures that this one would, and what it cannot do is done here."""

import shutil
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import matplotlib
import pandas as pd
import pytest
from matplotlib import font_manager
from matplotlib.figure import Figure

from bayespsych.plots import painter, pictures

KINDS = ["webp", "png", ".pdf", ".png"]


def figure(title="A line"):
    made = Figure((2, 1.5), layout="constrained")
    made.subplots().plot(pd.Series([1, 3, 2]))
    made.suptitle(title)
    return made


@contextmanager
def second_process():
    with patch.object(painter, "has_use", lambda: True), painter.painting():
        helper = painter._painter.get()
        helper.ready.result()
        yield helper
    assert helper.process.poll() is not None


def test_its_pictures_are_the_same_under_the_users_own_settings_and_fonts(tmp_path, monkeypatch):
    file = shutil.copy(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSerif.ttf"), tmp_path)
    fonts = [
        *font_manager.fontManager.ttflist,
        font_manager.FontEntry(fname=str(file), name="House", weight=400, size="scalable"),
    ]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", fonts)
    with second_process() as helper, matplotlib.rc_context({"font.family": "House", "text.hinting": "none"}):
        here = pictures.pictures(figure(), KINDS, "seed 1")
        awaited = painter.paint(figure(), KINDS, "seed 1")
        assert helper.waiting[-1][0].result() == awaited() == here
    assert b"DejaVuSerif" in here[".pdf"]


def test_a_warning_a_lambda_and_its_death_leave_the_work_to_this_process():
    here = pictures.pictures(figure(), ["png"])
    with second_process() as helper:
        with pytest.warns(UserWarning, match="missing from font"):
            awaited = painter.paint(figure("数学"), ["png"])
            assert helper.waiting[-1][0].result() is None and awaited()["png"]
        unpicklable = figure()
        unpicklable.extra = lambda: None
        assert painter.paint(unpicklable, ["png"])() == here
        awaited = painter.paint(figure(), ["png"])
        helper.process.kill()
        assert awaited() == painter.paint(figure(), ["png"])() == here


def test_each_of_a_queue_gets_its_own_picture_whoever_makes_it():
    titles = [f"Line {k}" for k in range(6)]
    with second_process():
        awaited = [painter.paint(figure(title), ["png"]) for title in titles]
        assert [wait() for wait in awaited] == [pictures.pictures(figure(title), ["png"]) for title in titles]
