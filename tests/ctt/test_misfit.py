"""A model that its check rejects says so wherever its figures show, and nothing is planned from it."""

import numpy as np
import pandas as pd
import pytest

import bayespsych as bp
from bayespsych.cli import main
from tests import cases

pytestmark = pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")
TWO_TRAITS = bp.simulate.scale_pair(300, [0.8] * 4, [0.7] * 4, 0.3, seed=1)
REJECTED = "does not reproduce"


@pytest.fixture(scope="module")
def fit():
    with pytest.warns(bp.MeasurementWarning, match=REJECTED):
        return bp.fit_ctt(TWO_TRAITS.select(items=TWO_TRAITS.items[:6]), seed=1, progress=False)


@pytest.fixture(scope="module", params=["fresh", "saved without people"])
def shown(fit, request, tmp_path_factory):
    if request.param == "fresh":
        return fit
    return bp.load(fit.save(tmp_path_factory.mktemp("misfit") / "fit.nc", people=False))


def test_the_check_finds_the_second_dimension(fit):
    assert not fit.check().ok and fit.check().pairs.index[0] == ("y1", "y2")
    assert fit.true_scores()["misfit"].all() and fit.item_table()["loading_misfit"].all()


def test_misfit_shows_beside_omega(shown, tmp_path):
    assert "rejected" in shown.title and REJECTED in repr(shown) and REJECTED in shown._repr_html_()
    assert shown.summary()["misfit"][["alpha", "omega", "sem"]].tolist() == [False, True, False]
    assert "rejected" in shown.plot_reliability().get_legend().get_texts()[1].get_text()
    page = shown.report(tmp_path / "report.html", goal=0.9).read_text(encoding="utf-8")
    assert REJECTED in page and "Omega rests on a model that its check rejects" in page
    assert "items needed" not in page and "by test length" not in page and "by omega" not in page


def test_nothing_is_planned_from_omega_but_alpha_still_serves(shown):
    alpha, omega = (shown.reliability()[name] for name in ("alpha", "omega"))
    for plan in (
        lambda: bp.ctt.spearman_brown(omega, 2),
        lambda: bp.ctt.length_needed(omega, 0.9),
        lambda: bp.ctt.reliability_in_population(omega, sd=4, new_sd=5),
        shown.plot_length,
    ):
        with pytest.raises(bp.ModelError, match=REJECTED):
            plan()
    with pytest.warns(bp.MeasurementWarning, match=REJECTED):
        bp.ctt.kelley(3, omega, mean=0)
    for draws in (alpha, omega.drop_attrs()):
        np.testing.assert_allclose(bp.ctt.spearman_brown(draws, 2), 2 * draws / (1 + draws))


def test_the_command_shows_the_misfit_of_two_scales(tmp_path, capsys):
    TWO_TRAITS.scores.to_pandas().to_csv(tmp_path / "in.csv", index=False)
    words = ["ctt", str(tmp_path / "in.csv"), "--scales", "a=x1,x2,y1,y2", "b=x3,x4,y3,y4", "--seed", "1"]
    main([*words, "--out", str(tmp_path / "out")])
    assert REJECTED in capsys.readouterr().out
    misfit = pd.read_csv(tmp_path / "out" / "summary.csv", index_col=0)["misfit"]
    assert misfit["correlation"] and not misfit["observed_correlation"]
    assert "The first rests on a model" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("differing", [0, 6])
def test_a_trusted_or_near_copy_fits_and_is_named(differing):
    frame = pd.read_csv(cases.path("copied_item.csv"))
    frame["copy"] = frame["copy"].where(frame.index >= differing, 1 - frame["copy"])
    fit = bp.fit_ctt(bp.read_responses(frame, trust=["copy"]), seed=1, progress=False)
    assert fit.diagnostics().ok and fit.misfit and "'copy' repeats 'q3'" in repr(fit)
    # The pair is the factor, so neither loading is in any doubt of being large.
    assert (fit.item_table().loc[["q3", "copy"], "standardized_loading_lower"] > 0.8).all()
