import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from bayespsych.plots.style import intervals, styled
from bayespsych.report import Content, Figure, Section, Table


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("bayespsych.publishing.output.Output.plot", lambda *_: None)
    monkeypatch.setattr(
        "bayespsych.report.page.Page._figure", lambda *_: {"image": "", "width": 1, "height": 1}
    )


@pytest.fixture
def labels():
    return ["<script>alert(1)</script>", "=1+1", "$x_$ & 50% #1", "[a|b] *é* \\input{x}"]


@pytest.fixture
def table(labels):
    frame = pd.DataFrame(
        {
            "n": [1200, 30, 4, 5],
            "median": [0.8149, -0.001, -1.5, np.nan],
            "lower": [0.78, -0.2, -2.0, np.nan],
            "upper": [0.84, 0.2, -1.0, np.nan],
            "kept_in": [True, False, True, True],
        },
        index=pd.Index(labels, name="item"),
    )
    return Table("Items & <b>slopes</b>", frame, note="Below 5% is rare.", flagged=[labels[1]])


@pytest.fixture
def content(table, labels):
    @styled
    def draw():
        ax = plt.subplots(figsize=(12, 3))[1]
        intervals(ax, table.frame)
        return ax

    wide = pd.DataFrame(np.arange(60.0).reshape(2, 30), columns=[f"column {k}" for k in range(30)])
    people = pd.DataFrame({"fit": [-3.2]}, index=pd.Index(["Respondent-007"], name="person"))
    return Content(
        f"A test of {labels[0]} {'x' * 80}",
        findings=[f"Item {labels[0]} is steep."],
        attention=[f"Look at {labels[0]}."],
        sections=[
            Section("Groups", [Table("Wide", wide)], "relations"),
            Section(labels[0], [labels[0], table, Figure('"><script>', draw)]),
            Section("Person fit", [Table("Misfits", people, people=True)]),
        ],
        methods=["We did this."],
        references=["Lord, F. M. (1980). Applications.", "Lord, F.M. (1980). Applications. Erlbaum."],
    )
