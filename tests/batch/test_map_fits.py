import os
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import pytest

import bayespsych as bp
from bayespsych.batch import cluster, map_fits
from tests.batch.clients import in_process_client

pytest.importorskip("distributed")


def analyses():
    """Local functions travel to workers by value, as a notebook's do."""

    def draw(seed, n, sd=1.0):
        if n < 0:
            raise bp.DataError("Nobody answered.")
        return {"mean": np.random.default_rng(seed).normal(0, sd, n).mean()}

    def total(data, seed, power=1):
        frame = data if isinstance(data, pd.DataFrame) else pd.read_csv(data)
        return pd.DataFrame({"total": (frame**power).sum()})

    return draw, total


draw, total = analyses()


@pytest.fixture(scope="module")
def client():
    with in_process_client() as connected:
        yield connected


@pytest.fixture
def run(client):
    return lambda *args, **options: map_fits(*args, client=client, progress=False, **options)


def test_a_killed_worker_loses_nothing_and_the_number_of_workers_does_not_matter(run, tmp_path, monkeypatch):
    def dies_once(seed, n):
        if n == 5:
            try:
                (tmp_path / "killed").touch(exist_ok=False)
            except FileExistsError:
                pass
            else:
                os.kill(os.getpid(), 9)
        return draw(seed, n)

    conditions = [{"n": n} for n in range(1, 9)]
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    environment = dict(os.environ)
    results = map_fits(dies_once, conditions, replications=3, workers=2, progress=False)
    assert dict(os.environ) == environment
    assert (tmp_path / "killed").exists()
    assert len(results) == 24
    pd.testing.assert_frame_equal(results.table(), run(draw, conditions, replications=3).table())


def test_a_script_needs_no_guard_and_listens_only_on_loopback(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        textwrap.dedent("""
        import os
        import dask, psutil
        from bayespsych.batch import map_fits

        def look(seed, fatal):
            if fatal:
                os._exit(1)
            family = [psutil.Process(), psutil.Process().parent()]
            return {c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"}

        print("started")
        dask.config.set({"distributed.scheduler.allowed-failures": 1})
        results = map_fits(look, [{"fatal": True}, {"fatal": False}], workers=1, progress=False)
        print(dict(results), results.failures)
        """)
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300, check=True)
    assert done.stdout.splitlines() == ["started", f"{ {1: {'127.0.0.1'}} } { {0: cluster.DIED} }"]


def test_seeds_follow_the_task_and_not_its_neighbours(run):
    few = run(draw, [{"n": 4, "sd": 2.0}], replications=2)
    many = run(draw, pd.DataFrame({"sd": [1.0, 2.0], "n": [9, 4]}), replications=3)
    assert [few[0, k] for k in range(2)] == [many[1, k] for k in range(2)]
    assert many.log["seed"].is_unique
    assert run(draw, [{"n": 4, "sd": 2.0}], replications=2, seed=1)[0, 0] != few[0, 0]
    row = many.table().iloc[0]
    assert row["mean"] == draw(int(row["seed"]), 9)["mean"]


def test_draws_are_summarised_in_the_table(run):
    ratings = {"essays": bp.simulate.ratings(60, 4, 1, seed=1)[["person", "rater", "score"]]}
    results = run(bp.agreement, ratings)
    table = results.table().set_index("quantity")
    assert table.loc["kappa", "median"] == pytest.approx(float(results["essays"]["kappa"].median()))


def test_a_failure_is_reported_kept_apart_and_tried_again(run, tmp_path):
    for status in ["done", "reused"]:
        with pytest.warns(bp.MeasurementWarning, match="1 of 3 tasks failed.*Nobody answered"):
            results = run(draw, [{"n": 2}, {"n": -1}, {"n": 3}], store=tmp_path)
        assert list(results.log["status"]) == [status, "failed", status]
    assert list(results) == [0, 2]
    assert results.failures == {1: "DataError: Nobody answered."}
    assert "in draw" in results.traceback(1)
    assert list(results.table()["n"]) == [2, 3]


def test_warnings_reach_the_caller_even_from_the_store(run, tmp_path):
    def doubtful(seed):
        from bayespsych.errors import warn

        warn("DIAGNOSTICS FAIL")

    for _ in range(2):
        with pytest.warns(bp.MeasurementWarning, match="2 of 2 tasks gave warnings.*DIAGNOSTICS FAIL"):
            run(doubtful, [{}], replications=2, store=tmp_path)


def test_a_rerun_does_only_what_is_missing_or_has_changed(run, tmp_path):
    file = tmp_path / "c.csv"
    file.write_text("x\n5\n")
    data = {"a": pd.DataFrame({"x": [1, 2]}), "b": pd.DataFrame({"x": [3, 4]}), "c": file}

    def rerun(**options):
        results = run(total, data, store=tmp_path / "store", **options)
        return list(results.log.query("status == 'done'")["name"]), list(results.table()["total"])

    assert rerun() == (["a", "b", "c"], [3, 7, 5])
    assert rerun() == ([], [3, 7, 5])
    data["b"].loc[0, "x"] = 30
    assert rerun() == (["b"], [3, 34, 5])
    file.write_text("x\n6\n")
    assert rerun() == (["c"], [3, 34, 6])
    assert rerun(power=2) == (["a", "b", "c"], [5, 916, 36])
    for kept in (tmp_path / "store").iterdir():
        kept.write_bytes(kept.read_bytes()[:40])
    assert rerun() == (["a", "b", "c"], [3, 34, 6])


def test_a_schedulers_address_is_used_and_left_running(client):
    results = map_fits(draw, [{"n": 2}], client=client.scheduler.address, progress=False)
    assert len(results) == 1
    assert client.submit(abs, -1).result() == 1


@pytest.mark.parametrize(
    ("over", "options", "message"),
    [
        ([{"m": 2}], {}, "cannot be called"),
        ([{"n": 2}, {"n": 2}], {}, "are the same"),
        ([{"n": 2, "seed": 1}], {}, "passes itself"),
        ([], {}, "1 to 1,000,000"),
        ([{"n": 2}], {"replications": 10**9}, "1 to 1,000,000"),
        ([{"n": 2}], {"replications": 0}, "replications must"),
        ([{"n": 2}], {"workers": 2}, "cannot go with"),
        ("file.csv", {}, "mapping from name"),
    ],
)
def test_a_mistake_is_refused_before_any_work(run, over, options, message):
    with pytest.raises(bp.ModelError, match=message):
        run(draw, over, **options)


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(bp.ModelError, match="pip install"):
        map_fits(draw, [{"n": 2}])


def test_a_task_can_write_netcdf_as_saving_a_fit_does(run):
    def save(seed):
        import io

        import xarray as xr

        file = io.BytesIO()
        xr.DataTree(xr.Dataset({"x": ("draw", [1.0])})).to_netcdf(file, engine="h5netcdf")
        return file.getvalue()[:4]

    assert run(save, [{}])[0] == b"\x89HDF"
