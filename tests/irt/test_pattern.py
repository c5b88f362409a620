"""One person's pattern, where its scores do not say which options were chosen."""

from pathlib import Path

import pytest

import bayespsych as bp


@pytest.fixture(scope="module")
def fit():
    return bp.load(Path(__file__).parents[1] / "fixtures" / "nominal-format1.nc")


def test_a_nominal_pattern_gives_its_persons_eap(fit):
    person = fit.data.scores.sum("item").idxmin().item()
    responses = fit.data.select(people=[person])
    eap = fit.bank.point().score(responses)["theta"].item()
    assert fit.bank.eap_table(responses).attrs["eap"] == pytest.approx(eap, abs=1e-3)
    assert f"EAP {eap:.2f}" in fit.plot_pattern(person).get_title("left")


def test_scores_and_crowds_are_refused_with_the_remedy(fit):
    with pytest.raises(bp.DataError, match="Give one person's Responses"):
        fit.bank.eap_table([0, 1, 1, 1, 1])
    with pytest.raises(bp.DataError, match="one person's, not 120"):
        fit.bank.eap_table(fit.data)
