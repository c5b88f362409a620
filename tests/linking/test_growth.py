"""The same people in several waves."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import bayespsych as bp
from bayespsych.cli import main
from tests.kinds.cheap_draws import cheap_draws

pytestmark = pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")
GAIN, CORRELATION = 0.4, 0.8


@pytest.fixture(scope="module")
def waves():
    """The second file is in another order, and lacks a tenth of the people."""
    first, second = bp.simulate.linked_forms(
        800, gain=GAIN, anchors=10, unique=6, correlation=CORRELATION, seed=1
    ).forms.values()
    later = second.select(people=list(second.people[:79:-1]))
    return {"autumn": first, "spring": later}, second.theta - first.theta


@pytest.fixture(scope="module")
def fit(waves):
    return bp.fit_link(waves[0], same_people=True, seed=1, chains=2, draws=400, progress=False)


def test_the_spread_of_true_gains_is_recovered(fit):
    sd, found = np.sqrt(2 - 2 * CORRELATION), bp.summarize(fit.true_gains())
    truth = pd.Series(
        {"mean": GAIN, "sd": sd, "share_fell": norm.cdf(-GAIN / sd), "correlation": CORRELATION}
    )
    assert (abs(found["median"] - truth) < 3 * found["sd"]).all()
    assert not fit.record.problems


def test_each_persons_gain_is_covered(fit, waves):
    table = fit.gains()
    assert list(table["reason"].unique()) == ["no responses after", ""] and table["change"].isna().sum() == 80
    table = table.dropna()
    truth = waves[1][table.index]
    assert 0.92 < truth.between(table["lower"], table["upper"]).mean() < 0.98
    assert (truth > 0).mean() == pytest.approx(table["p_rose"].mean(), abs=0.05)
    # The EAPs come from expectation propagation, and their difference from importance sampling.
    np.testing.assert_allclose(table["change"], table["after"] - table["before"], atol=0.01)
    np.testing.assert_allclose(fit.gains("spring", "autumn")["change"].dropna(), -table["change"], atol=1e-9)


def test_plausible_values_correlate_as_the_waves_do(fit):
    values = fit.plausible_values(5)
    autumn, spring = (
        values[fit.data.group == name].rename(lambda row: row.split(": ")[1]) for name in fit.groups
    )
    assert autumn.corrwith(spring).mean() == pytest.approx(
        float(fit.true_gains()["correlation"].mean()), abs=0.03
    )


def test_the_checks_pass_a_sound_model(fit):
    checks = fit.check(replicates=100)
    assert checks.ok and abs(checks.items["tilt"].mean()) < 0.5
    assert checks.items["infit"].mean() == pytest.approx(1, abs=0.02)


def test_recurring_ids_are_asked_about(waves):
    with pytest.raises(
        bp.DataError, match=r"720 IDs are in both 'autumn' and 'spring'\. Give same_people=True"
    ):
        bp.models.linking(waves[0])
    assert "correlation" not in bp.models.linking(waves[0], same_people=False, population="normal").named_vars


def test_waves_with_the_same_names_are_asked_about_since_they_may_be_parallel_forms():
    forms = bp.simulate.linked_forms(100, anchors=6, unique=0, correlation=0.8, seed=1).forms
    with pytest.raises(bp.DataError, match="anchors='all'"):
        bp.models.linking(forms, same_people=True)


def test_row_numbers_are_no_ids(waves):
    tables = {name: form.scores.to_pandas().reset_index(drop=True) for name, form in waves[0].items()}
    numbered = {name: bp.read_responses(table) for name, table in tables.items()}
    assert "correlation" not in bp.models.linking(numbered, population="normal").named_vars
    with pytest.raises(bp.DataError, match="known only by their row numbers"):
        bp.models.linking(numbered, same_people=True)
    counted = {
        name: bp.read_responses(table.assign(person=table.index + 1)) for name, table in tables.items()
    }
    with pytest.warns(bp.MeasurementWarning, match="only count their rows"):
        bp.models.linking(counted, population="normal")


def test_what_growth_lacks_is_refused(fit, waves):
    forms = waves[0]
    schools = {name: replace(form, cluster=np.arange(len(form.people)) // 20) for name, form in forms.items()}
    calls = {
        "cannot go with cluster=": lambda: bp.models.linking(schools, same_people=True),
        "population='learned'": lambda: bp.models.linking(forms, same_people=True, population="learned"),
        "cannot go with bank=": lambda: bp.models.linking(
            forms, same_people=True, bank=fit.bank, anchors="all"
        ),
        r"fit.error_budget\(\) would take each wave": fit.error_budget,
        "are both 'spring'": lambda: fit.gains("spring"),
    }
    for message, call in calls.items():
        with pytest.raises(bp.ModelError, match=message):
            call()
    with pytest.raises(bp.DataError, match="nobody who answered in '2012' has an ID"):
        bp.models.linking(bp.simulate.linked_forms(50, seed=1).forms, same_people=True)


def test_the_command_asks_and_then_writes_gains(tmp_path, capsys):
    words = [
        "link",
        "--id",
        "person",
        "--out",
        str(out := tmp_path / "out"),
        "--draws",
        "20",
        "--no-equating",
    ]
    for name, form in bp.simulate.linked_forms(
        100, anchors=4, unique=1, correlation=0.8, seed=1
    ).forms.items():
        form.scores.to_pandas().to_csv(tmp_path / f"{name}.csv")
        words.insert(-7, f"{tmp_path / name}.csv")
    assert main(words) != 0 and "--same-people" in capsys.readouterr().err
    with cheap_draws():
        main([*words, "--same-people"])
    assert len(pd.read_csv(out / "gains.csv").dropna(subset="change")) == 100
    assert "lost ground" in (out / "report.html").read_text()
