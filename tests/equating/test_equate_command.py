"""The command ``equate``, its plot and its report."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayespsych as bp
from bayespsych.cli import main
from bayespsych.equating.report import analysis
from tests.kinds import legibility


@pytest.fixture
def forms(tmp_path, monkeypatch):
    """Two forms of eight items and an anchor of six, as two files, one file, and one file of totals."""
    monkeypatch.chdir(tmp_path)
    rng, found = np.random.default_rng(1), {}
    for name, difficulty in (("new", 1.0), ("old", -1.0)):
        items = [f"{name}{k}" for k in range(8)] + [f"v{k}" for k in range(6)]
        right = rng.logistic(size=(400, 14)) < 1.3 * rng.normal(size=(400, 1)) - np.repeat(
            [difficulty, 0], [8, 6]
        )
        found[name] = pd.DataFrame(right.astype(int), [f"{name}-{k}" for k in range(400)], items).rename_axis(
            "person"
        )
        found[name].to_csv(f"{name}.csv")
    both = pd.concat(found, names=["form"])
    both.to_csv("both.csv")
    totals = {
        "total": both.sum(axis=1),
        "common": both.filter(like="v").sum(axis=1),
        "school": np.arange(800) // 10,
    }
    pd.DataFrame(totals).to_csv("totals.csv")
    return found


def run(words):
    return main(["equate", *words.split(), "--seed", "1", "--out", "out"])


@pytest.mark.parametrize(
    "words",
    [
        "old.csv new.csv --anchor v*",
        "old.csv new.csv --anchor v* --external",
        "both.csv --group form --anchor v*",
        "both.csv --group form --anchor v* --wrong=",
        "totals.csv --group form --total total --anchor common --score-range 0 14 --cluster school",
    ],
)
def test_every_layout_gives_the_librarys_table(forms, words, monkeypatch):
    monkeypatch.setattr("bayespsych.publishing.output.Output.plot", lambda *_: None)
    monkeypatch.setattr("bayespsych.report.write_report", lambda *_, **__: None)
    assert run(f"{words} --base old --method levine chained-equipercentile --smooth 3 --weight 0.5") == 0
    external = "--external" in words
    totals = [form.iloc[:, : 8 if external else 14].sum(axis=1) for form in forms.values()]
    options = {"anchor": [form.iloc[:, 8:].sum(axis=1) for form in forms.values()], "external": external}
    options |= {"weight": 0.5, "score_range": (0, 8 if external else 14), "seed": 1}
    options["cluster"] = np.split(np.arange(800) // 10, 2) if "--cluster" in words else None
    written = pd.read_csv("out/equating.csv", index_col=["method", "score"])
    for method, smooth in (("levine", None), ("chained-equipercentile", 3)):
        expected = bp.equating.conversion_table(bp.equate(*totals, method, smooth=smooth, **options))
        pd.testing.assert_frame_equal(written.loc[method], expected)


def test_a_field_test_item_counts_in_no_total(forms):
    forms["new"].assign(ft=forms["new"]["v0"].to_numpy()[::-1]).to_csv("new.csv")
    assert run("new.csv old.csv --base old --method mean --unscored ft typo") == 2
    assert run("new.csv old.csv --base old --method mean --unscored ft") == 0
    means = [form.sum(axis=1).mean() for form in forms.values()]
    assert pd.read_csv("out/equating.csv")["classical"].tolist() == pytest.approx(
        np.arange(15) + np.diff(means)
    )


def test_the_table_reaches_a_perfect_score_that_nobody_got(forms):
    forms["new"][forms["new"].sum(axis=1) < 12].to_csv("new.csv")
    assert run("new.csv old.csv --base old --method equipercentile linear mean") == 0
    assert pd.read_csv("out/equating.csv")["score"].max() == 14
    page = Path("out/report.html").read_text("utf-8")
    assert not list(legibility.page_faults(page))
    assert "outside the scores 0 to 11" in page and "new.csv" in page


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("new.csv old.csv --method mean", "Say with --base which form's scale is kept: one of 'new', 'old'"),
        ("new.csv --base new --method mean", "two forms, and there are 1"),
        ("new.csv old.csv --base old --method tucker", "needs an anchor. Give --anchor"),
        ("new.csv old.csv --base old --method mean --anchor v*", "takes no --anchor"),
        ("new.csv old.csv --base old --method mean linear --smooth 3", "--smooth is for"),
        ("new.csv old.csv --base old --method tucker --anchor *1", "'new1', 'old1', which only one form has"),
        ("blank.csv old.csv --base old --method mean", "1 of 400 people ('new-3') lack a score"),
    ],
)
def test_a_refusal_names_the_flag(forms, words, message, capsys):
    forms["new"].assign(v1=forms["new"]["v1"].drop("new-3")).to_csv("blank.csv")
    assert run(words) == 2
    assert message in capsys.readouterr().err and not Path("out").exists()


@pytest.mark.parametrize(("shift", "said"), [(2, ["harder"]), (0, []), (-2, ["easier"])])
def test_a_form_is_called_harder_only_when_that_is_clear(shift, said):
    new = np.random.default_rng(2).binomial(20, 0.5, 500) + 2
    findings = " ".join(
        analysis(bp.equate(new, new + shift, "mean", score_range=(0, 24), seed=1)).content.findings
    )
    assert [word for word in ("harder", "easier") if word in findings] == said


def test_the_plot_shows_each_method_without_colour():
    new = np.random.default_rng(3).binomial(20, 0.5, 500)
    draws = [bp.equate(new, new + 2, method, seed=1) for method in ("mean", "linear", "equipercentile")]
    axes = bp.plots.equating.equivalents(*draws)
    assert axes[0].lines[0].get_ydata() == pytest.approx(2, abs=0.05) and len(axes[1].lines) == 3
    assert not list(legibility.colour_faults(axes[0].figure))
    with pytest.raises(bp.ModelError, match="the same scores"):
        bp.plots.equating.equivalents(draws[0], bp.equate(new + 1, new, "mean"))
