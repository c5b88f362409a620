"""The compile cache when it is shared, damaged or absent. Each test has a folder of its own."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pymc as pm
import pytensor
import pytest
from numba.core import caching

import bayespsych as bp
from bayespsych.engine.backend import compile_cache
from bayespsych.engine.backend.compile_cache import checksum

# The density at a vector of ones is 0 + 1 + 2 + 3, times the argument.
TINY = """
import sys, numpy as np
from bayespsych.engine.priors import constant
from bayespsych.engine.backend.density import LogDensity
import pytensor.tensor as pt
x = pt.dvector()
print(LogDensity((x * constant(np.arange(4))).sum() * float(sys.argv[1]), [x], [np.ones(4)])(np.ones(4))[0])
"""


def start(folder, factor=2):
    cache = {"PYTENSOR_FLAGS": f"base_compiledir={folder}", "NUMBA_CACHE_DIR": str(folder)}
    command = [sys.executable, "-c", TINY, str(factor)]
    return subprocess.Popen(
        command, env=os.environ | cache, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def finish(run):
    value, said = run.communicate()
    assert run.returncode == 0, said
    return float(value), said


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filled")
    return folder, [finish(run) for run in [start(folder), start(folder)]]


@pytest.fixture
def folder(filled, tmp_path):
    return shutil.copytree(filled[0], tmp_path / "cache")


def test_two_runs_share_an_empty_cache_and_another_model_compiles_nothing(filled, folder):
    assert [value for value, _ in filled[1]] == [12, 12]
    before = set(folder.rglob("*.nbc"))
    assert before and finish(start(folder, factor=3)) == (18, "")
    assert set(folder.rglob("*.nbc")) == before


ONE_INSIDE_ANOTHER = """
import bayespsych as bp
from bayespsych.engine.target import Target
data = bp.simulate.irt(100, 8, "graded", seed=1)
one = bp.models.irt(data, "graded", population="normal")
two = bp.models.irt(data, "graded", traits={"A": data.items[:4], "B": data.items[4:]}, structure="testlet")
for target in (Target(model, model.specification.start) for model in (one, two, one)):
    print(target.exact()(target.start)[0])
"""


def test_a_kernel_is_found_again_after_another_that_calls_it():
    before, _, after = subprocess.check_output([sys.executable, "-c", ONE_INSIDE_ANOTHER]).split()
    assert before == after


def test_a_truncated_cache_is_written_again(folder):
    # One index stays whole, so that a cut entry is met as well as cut indexes.
    for file in folder.rglob("*.nb[ic]"):
        if not file.match("*_replay*.nbi"):
            os.truncate(file, file.stat().st_size // 2)
    value, said = finish(start(folder))
    assert value == 12 and "Compiling" in said
    assert finish(start(folder)) == (12, "")


def test_a_home_that_cannot_be_written_gets_the_remedy(tmp_path):
    # A file stops even root from making folders there.
    (home := tmp_path / "home").touch()
    environment = {k: v for k, v in os.environ.items() if k != "PYTENSOR_FLAGS"} | {"HOME": str(home)}
    run = subprocess.run([sys.executable, "-c", TINY, "2"], env=environment, capture_output=True, text=True)
    assert "ModelError" in run.stderr.splitlines()[-1]
    assert "PYTENSOR_FLAGS=base_compiledir=" in run.stderr.splitlines()[-1]


def test_a_kernel_follows_its_helpers_helper_and_runs_where_nothing_can_be_kept(tmp_path):
    package = tmp_path / "bayespsych"
    (backend := package / "engine" / "backend").mkdir(parents=True)
    (package / "__init__.py").touch()
    shutil.copy(compile_cache.__file__, backend)
    kernel = (
        f"from {compile_cache.__name__} import njit\n" + "{}\n@njit(cache=True)\ndef {}():\n    return {}\n"
    )
    (package / "kernel.py").write_text(kernel.format("from bayespsych.helper import part", "whole", "part()"))
    (package / "helper.py").write_text(kernel.format("from bayespsych.inner import bit", "part", "bit()"))
    (home := tmp_path / "home").touch()

    def run(bit):
        (package / "inner.py").write_text(kernel.format("", "bit", bit))
        command = [sys.executable, "-Bc", "from bayespsych.kernel import whole; print(whole())"]
        return subprocess.run(command, cwd=tmp_path, env={"HOME": str(home)}, capture_output=True, text=True)

    first, changed = run(1), run(2)
    assert (first.stdout, changed.stdout) == ("1\n", "2\n")
    assert first.stderr.count("Compiling") == 1
    shutil.rmtree(package / "__pycache__")
    (package / "__pycache__").touch()
    unkept = run(3)
    assert unkept.stdout == "3\n"
    assert unkept.stderr.count("NUMBA_CACHE_DIR") == 1


def test_the_key_covers_all_of_the_compilers_pipeline(monkeypatch, tmp_path):
    from bayespsych.engine.backend import replay, self_contained

    source = Path(self_contained.__file__).read_text()
    before = checksum.__wrapped__(replay.__name__)
    (edited := tmp_path / "edited.py").write_text(source.replace("Linkage.private", "Linkage.internal"))
    monkeypatch.setattr(self_contained, "__file__", str(edited))
    assert checksum.__wrapped__(replay.__name__) != before


def test_single_precision_is_refused_with_the_remedy():
    with pytensor.config.change_flags(floatX="float32"):
        with pytest.raises(bp.ModelError, match="floatX = 'float64'"):
            bp.fit_irt(bp.datasets.load("lsat7"))
        with pm.Model() as model:
            pm.Normal("x")
    with pytest.raises(bp.ModelError, match="'x' the dtype float64"):
        bp.sample(model)


@pytest.mark.parametrize("stale", [b"cbayespsych.gone\nPacked\n.", b"cbayespsych.errors\nGone\n."])
def test_an_index_that_names_a_moved_class_is_a_miss(stale, tmp_path):
    entries = caching.IndexDataCacheFile(str(tmp_path), "kernel", 0)
    entries.save("key", "code")
    assert entries.load("key") == "code"
    (tmp_path / "kernel.nbi").write_bytes(pickle.dumps(numba.__version__) + stale)
    assert entries.load("key") is None
