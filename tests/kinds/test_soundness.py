"""The table's checks can fail: each kind of fault, planted in a new method, is found."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import bayespsych as bp
from tests.kinds import contract
from tests.kinds.walk import Walk

PLANTED = {
    "raises KeyError": lambda fit: {}["a"],
    "not finite": lambda fit: fit.summary().assign(sd=np.nan),
    "values that are not finite": lambda fit: fit.components() * np.inf,
    "out of order": lambda fit: fit.summary().rename(columns={"lower": "upper", "upper": "lower"}),
    "is empty": lambda fit: pd.DataFrame(),
    "warns RuntimeWarning": lambda fit: bool(np.log(np.zeros(1))[0]),
    "draws in 0 of its 1 panels": lambda fit: plt.plot([np.nan], [np.nan])[0].axes,
    "says": lambda fit: f"Alpha is {np.nan:.2f}.",
}


@pytest.fixture(scope="module")
def case():
    with contract.case_of("gstudy one facet") as case:
        yield case


@pytest.mark.parametrize("fault", PLANTED)
def test_a_fault_in_a_new_method_is_found(fault, case, monkeypatch):
    monkeypatch.setattr(bp.Fit, "planted", PLANTED[fault], raising=False)
    (found,) = Walk(case.fit, case, lambda call: "planted" in call).faults
    assert found.startswith("fit.planted()") and fault in found


def test_a_new_required_parameter_asks_for_its_value(case, monkeypatch):
    monkeypatch.setattr(bp.Fit, "planted", lambda fit, novel: 1, raising=False)
    with pytest.raises(AssertionError, match="needs 'novel'"):
        Walk(case.fit, case, lambda call: False)


def test_a_changed_result_and_a_kept_person_are_found(case, monkeypatch):
    def severities():
        return Walk(case.fit, case, lambda call: call in ("fit.severity()", "fit.universe_scores()"))

    made = severities()
    monkeypatch.setattr(bp.GStudyFit, "severity", lambda fit: made.results["fit.severity()"] * 1.001)
    (changed,) = contract.differences(made, severities(), people=True)
    assert changed.startswith("fit.severity() changes")
    file = case.fit.save(case.path(".nc"))
    assert contract.leaks(made, case.folder, file) == [
        "fit.universe_scores() names a person",
        f"{file.name} names a person",
    ]
