"""Fits in several threads at once."""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor, wait

from bayespsych.engine.backend.preload import deferred

import pytensor
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import bayespsych as bp
from bayespsych.engine.backend.threads import collection_paused, one_blas_thread


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def settings():
    config = pytensor.config
    return config.mode, config.cxx, config.traceback__limit, gc.isenabled(), blas_threads()


@pytest.fixture
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


@pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")
def test_each_thread_gets_what_it_would_alone(frequent_switches):
    lsat = bp.datasets.load("lsat7")
    thirds = [lsat.select(people=slice(k, 999, 3)) for k in range(3)]
    work = [(bp.fit_irt, data) for data in thirds] + [(bp.fit_ctt, data) for data in thirds[:2]]

    def run(task):
        return task[0](task[1], seed=1, draws=200, chains=2, progress=False).idata

    alone, before = [run(task) for task in work], settings()
    with ThreadPoolExecutor(len(work)) as pool:
        together = list(pool.map(run, work))
    assert [a.equals(b) for a, b in zip(alone, together, strict=True)] == [True] * len(work)
    assert settings() == before


@pytest.mark.parametrize(
    ("setting", "held"),
    [(one_blas_thread, lambda: blas_threads() == {1}), (collection_paused, lambda: not gc.isenabled())],
)
def test_a_setting_lasts_until_its_last_user_leaves(setting, held):
    with threadpool_limits(2), ThreadPoolExecutor(1) as other_thread:
        first, second = setting(), setting()
        other_thread.submit(first.__enter__).result()
        second.__enter__()
        other_thread.submit(first.__exit__, None, None, None).result()
        assert held()
        second.__exit__(None, None, None)
        assert not held()


def test_another_thread_gets_the_real_module_from_a_stand_in(monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    with ThreadPoolExecutor(1) as pool, deferred("colorsys"):
        third = pool.submit(getattr, sys.modules["colorsys"], "ONE_THIRD")
        wait([third], timeout=0.1)
    assert third.result() == 1 / 3
