"""Each picture draws the numbers that it says, on the axes that it is given."""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import skew

import bayespsych as bp
from bayespsych.irt.plots import curves as irt
from bayespsych.irt.report.content import content
from bayespsych.report.content import Table
from tests import irt_fits

STEM = "Is $x^ <b> less than $5?"
ONE = [
    "item_map",
    "proportions",
    "sum_scores",
    "item_rest",
    "dependence",
    "person_fit",
    "sensitivity",
    "forest",
]
SEVERAL = {"items": 5, "information": 5, "item_total": 5, "item_fit": 5, "test": 3, "scores": 2, "trace": 12}


@pytest.fixture(scope="module")
def fit():
    fit = irt_fits.fit("lsat7")
    return replace(fit, data=replace(fit.data, labels={"item1": STEM}))


@pytest.mark.parametrize("name", [*ONE, *SEVERAL])
def test_pictures_use_the_given_axes(fit, name):
    figure, axes = plt.subplots(1, SEVERAL.get(name, 1))
    drawn = getattr(fit, f"plot_{name}")(**{"ax" if name in ONE else "axes": axes})
    assert list(np.ravel(drawn)) == list(np.ravel(axes))
    assert all(ax.has_data() for ax in np.ravel(axes)) and plt.get_fignums() == [figure.number]


def test_stems_stay_text(fit):
    (ax,) = fit.plot_items(["item1"])
    rows = fit.plot_item_map()
    for drawn in (ax, rows):
        drawn.figure.canvas.draw()
    assert ax.get_title("left") == f"item1: {STEM}"
    assert f"item1: {STEM}" in [text.get_text() for text in rows.get_yticklabels()]


def test_curves_are_the_models():
    bank = bp.ItemBank(a=[2, 1], b=[[0.5], [-1, 1]], c=[0.2, 0], model=["3pl", "graded"], D=1)
    theta, chance = irt.item_curves(bank)[0].lines[0].get_data()
    np.testing.assert_allclose(chance, 0.2 + 0.8 * expit(2 * (theta - 0.5)))
    for line, b in zip(irt.item_curves(bank, logit=True)[1].lines, (-1, 1), strict=True):
        np.testing.assert_allclose(line.get_ydata(), theta - b, atol=1e-9)
    assert irt.item_map(bank).lines[0].get_xdata()[1] == pytest.approx(0.5 + np.log(0.5 / 0.3) / 2)
    assert "guessing" in irt.item_map(bank, rp=0.1).texts[0].get_text()


def test_pictures_of_scores_show_the_data(fit):
    scores = fit.data.scores
    np.testing.assert_allclose(fit.plot_proportions(sort=False).lines[0].get_xdata(), scores.mean("person"))
    assert f"{skew(scores.sum('item'), bias=False):.2f}" in fit.plot_scores()[0].get_title("left")
    assert len(fit.plot_score_comparison({"1pl": irt_fits.fit("lsat7", "1pl")})) == 3
    eap = fit.bank.point().score(fit.data).loc["1", "theta"]
    assert f"EAP {eap:.2f}" in fit.plot_pattern("1").get_title("left")


def test_trace_takes_many_panels_and_forest_shows_the_medians(fit):
    names = [f"{name}[item{k}]" for name in "ab" for k in range(1, 22)]
    assert [ax.get_title("left") for ax in irt_fits.fit("sat12").plot_trace(names)] == names
    ax = fit.plot_forest(["b"])
    dots = ax.collections[-1].get_offsets()
    np.testing.assert_allclose(
        dots, np.column_stack([fit.posterior["b"].median(("chain", "draw")), range(5)])
    )
    with pytest.raises(bp.ModelError, match="Unknown parameter 'slope'"):
        fit.plot_trace(["slope"])


def test_the_report_leads_with_the_short_list_and_names_nobody():
    fit = irt_fits.fit("sat12")
    found = content(fit)
    assert any("'item32' has a slope near zero" in line for line in found.attention)
    tables = [block for section in found.sections for block in section.blocks if isinstance(block, Table)]
    assert {"Item parameters", "Scoring table", "Item fit", "Item pairs"} <= {table.title for table in tables}
    assert not any("person" in table.frame.index.names for table in tables)
    assert "32 items by the logistic model" in found.methods[0]


def test_a_report_with_a_comparison_is_written(fit, tmp_path):
    page = fit.report(tmp_path / "report.html", compare={"1pl": irt_fits.fit("lsat7", "1pl")}).read_text()
    assert "Recommended: 1pl" in page and "&lt;b&gt;" in page and STEM not in page


def test_a_fit_without_people_still_reports_its_items(fit, tmp_path):
    found = content(bp.load(fit.save(tmp_path / "fit.nc", people=False)))
    assert [section.title for section in found.sections] == [
        "Precision",
        "Items",
        "Scores",
        "Sensitivity to the priors",
    ]


def test_copies_of_each_person_in_a_cluster_leave_the_intervals_of_proportions_as_they_were(fit):
    copies = np.repeat(fit.data.scores.to_numpy(), 4, axis=0)
    data = bp.Responses.from_array(copies, cluster=np.arange(len(copies)) // 4)
    ends = [each.plot_proportions().collections[0].get_segments() for each in (fit, replace(fit, data=data))]
    np.testing.assert_allclose(*ends, atol=1e-4)


def test_a_surveys_scores_are_drawn_with_its_weights_and_marked_by_the_bank(fit):
    table = fit.data.scores.to_pandas()
    weight = 1 + 2 * table["item1"].astype(int)
    data = bp.read_responses(table.assign(w=weight), items="item*", survey=bp.Survey("w"))
    totals, ax = np.repeat(table.sum(axis=1), weight).astype(int), replace(fit, data=data).plot_scores()[0]
    heights = np.array([bar.get_height() for bar in ax.patches[:6]])
    np.testing.assert_allclose(heights / heights.sum(), np.bincount(totals) / len(totals))
    assert f"{skew(totals):.2f}" in ax.get_title("left")
    assert fit.bank.score(data).attrs["survey"]
