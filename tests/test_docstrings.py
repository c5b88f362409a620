"""The examples in every docstring run, and print what they say."""

import doctest
import inspect
import pkgutil
from collections import Counter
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
    """Each once. A plain function that is also a method runs among the names of its own module."""
    modules = [
        name for _, name, _ in pkgutil.walk_packages(bp.__path__, "bayespsych.") if "__main__" not in name
    ]
    tests = [test for name in modules for test in doctest.DocTestFinder().find(import_module(name))]
    methods_first = sorted(tests, key=lambda test: test.name.rpartition(".")[0] in modules)
    return list({test.docstring: test for test in methods_first if test.examples}.values())


def test_the_example_of_every_method_runs_once():
    run = Counter(inspect.cleandoc(test.docstring) for test in docstrings())
    for kind in (bp.IRTFit, bp.LinkFit, bp.CTTFit, bp.TwoScalesFit, bp.GStudyFit, bp.Responses, bp.ItemBank):
        for name, member in inspect.getmembers(kind, inspect.isfunction):
            if ">>>" in (member.__doc__ or ""):
                assert run[inspect.cleandoc(member.__doc__)] == 1, name


@pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")
@pytest.mark.parametrize("test", docstrings(), ids=lambda test: test.name.removeprefix("bayespsych."))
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
