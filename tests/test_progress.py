import io
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import bayespsych as bp
from bayespsych import progress


class Terminal(io.StringIO):
    """Says when some text has been drawn, so that no test depends on the clock."""

    def __init__(self, awaited, tty=True):
        super().__init__()
        self.awaited, self.tty, self.drawn = awaited, tty, threading.Event()

    def isatty(self):
        return self.tty

    def write(self, text):
        if self.awaited in text:
            self.drawn.set()
        return super().write(text)


@pytest.fixture
def screen(monkeypatch):
    def attach(awaited="", delay=0.0, tty=True):
        monkeypatch.setenv("TERM", "xterm")
        for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setattr(progress, "DELAY", delay)
        monkeypatch.setattr("sys.stderr", terminal := Terminal(awaited, tty))
        return terminal

    return attach


def test_long_work_shows_its_stages_as_text_and_leaves_results_on_standard_output(screen, capsys):
    terminal = screen("Report: [bold]q1")
    with progress.working("Report"):
        for _ in progress.counted([1], "[bold]q1"):
            assert terminal.drawn.wait(60)
            print("a result")
    assert capsys.readouterr().out == "a result\n" and "a result" not in terminal.getvalue()


def test_an_error_ends_the_display_and_the_next_call_starts_afresh(screen):
    screen()
    before = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        for divisor in progress.counted([1, 0], "Dividing"):
            1 / divisor
    assert not any(thread.name.endswith("(_display)") for thread in set(threading.enumerate()) - before)
    terminal = screen("Next")
    with progress.working("Next"):
        assert terminal.drawn.wait(60)
    assert "Dividing" not in terminal.getvalue()


def test_short_work_logs_threads_and_a_switch_get_nothing(screen):
    def work():
        with progress.working("Scoring"):
            return terminal.drawn.wait(0.3)

    terminal = screen(delay=3600)
    assert not work()
    terminal = screen("Scoring", tty=False)
    assert not work() and terminal.getvalue() == ""
    terminal = screen("Scoring")
    with bp.show_progress(False), bp.show_progress(True):
        assert not work()
    with ThreadPoolExecutor() as pool:
        assert not pool.submit(work).result()


def test_any_public_call_is_named_unless_it_is_told_to_be_quiet(screen):
    def analysis(theta):
        return float(terminal.drawn.wait(patience)), 1.0

    values, terminal, patience = pd.DataFrame({"pv1": [0.0], "pv2": [1.0]}), screen("pool"), 60
    assert bp.pool(values, analysis)["estimate"].item() == 1
    terminal, patience = screen("pool"), 0.2
    with progress.calling("fit_irt", progress=False):
        assert bp.pool(values, analysis)["estimate"].item() == 0
