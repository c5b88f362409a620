from pathlib import Path

import pandas as pd
import pytest

import bayespsych as bp
from bayespsych.cores import in_threads

FIT = Path(__file__).parent / "fixtures" / "irt-format2.nc"


def test_results_keep_their_order_and_an_error_stops_the_rest(monkeypatch):
    monkeypatch.setenv("BAYESPSYCH_CORES", "3")
    assert in_threads(lambda k: in_threads(abs, [k, -k]), range(50)) == [[k, k] for k in range(50)]
    pieces = iter(range(1000))
    with pytest.raises(ZeroDivisionError):
        in_threads(lambda k: 1 / k, pieces)
    assert next(pieces) < 10


def test_results_are_the_same_to_the_last_bit_on_any_number_of_cores(monkeypatch):
    for name, value in [
        ("posteriors.CHUNK", 2**10),
        ("change.PEOPLE_AT_ONCE", 7),
        ("bank_curves.TABLE_CELLS", 2**12),
    ]:
        monkeypatch.setattr(f"bayespsych.irt.{name}", value)
    found = []
    for cores in "13":
        monkeypatch.setenv("BAYESPSYCH_CORES", cores)
        fit = bp.load(FIT)
        tables = [
            fit.scores(),
            fit.plausible_values(),
            fit.reliable_change(fit.data, fit.data),
            fit.check().pairs,
        ]
        found.append([*tables, bp.summarize(fit.information())])
    for one, several in zip(*found, strict=True):
        pd.testing.assert_frame_equal(one, several, check_exact=True)
