"""The examples in every docstring run, and print what they say."""

import doctest
import pkgutil
from contextlib import nullcontext
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

import bayespsych as bp
from tests.kinds.cheap_draws import cheap_draws

# The functions whose example prints something that depends on the posterior. The others get cheap draws.
SAMPLED = {"anchors", "cheapest", "check", "compare", "dif", "fit_ctt", "severity", "universe_scores"}


def docstrings():
    for module in pkgutil.walk_packages(bp.__path__, "bayespsych."):
        if not module.name.endswith("__main__"):
            yield from (
                test for test in doctest.DocTestFinder().find(import_module(module.name)) if test.examples
            )


@pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")
@pytest.mark.parametrize("test", list(docstrings()), ids=lambda test: test.name.removeprefix("bayespsych."))
def test_the_example_prints_what_it_says(test, tmp_path, monkeypatch):
    assert not any(example.options.get(doctest.SKIP) for example in test.examples), (
        "Examples may not be skipped."
    )
    monkeypatch.chdir(tmp_path)
    test.globs |= {"bp": bp, "np": np, "pd": pd}
    runner, report = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE), []
    with nullcontext() if test.name.rpartition(".")[2] in SAMPLED else cheap_draws():
        failed = runner.run(test, out=report.append).failed
    if failed:
        pytest.fail("".join(report), pytrace=False)
