"""The saved fit, tried on the kept file of each kind."""

import errno
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayespsych as bp
from tests.fixtures.make import ODD_NAMES, responses

FIXTURES = Path(__file__).parents[1] / "fixtures"
# Those of format 1. The table of kinds saves every construct.
CONSTRUCTS = ["ctt", "two-scales", "gstudy", "irt", "link"]
IRT = FIXTURES / "irt-format1.nc"


@cache
def kept(construct):
    return bp.load(FIXTURES / f"{construct}-format1.nc")


@pytest.mark.parametrize("construct", CONSTRUCTS)
def test_a_kept_fit_opens_whole(construct):
    fit = kept(construct)
    assert fit.construct == construct
    if construct == "gstudy":
        assert fit.data.scores.tolist() == bp.datasets.load("shrout_fleiss")["score"].tolist()
    else:
        found = fit.data.scores.sel(person=responses().people, item=ODD_NAMES)
        np.testing.assert_array_equal(found, responses().scores)
        assert fit.data.labels == {"a b": "Première"}
    assert fit.provenance["sampler"]["seed"] == 1
    assert fit.idata["sample_stats"]["diverging"].shape == (2, 40)
    assert np.isfinite(fit.summary()["median"]).all()
    assert len(fit.priors)
    assert fit.title in repr(fit)


@pytest.mark.parametrize("construct", CONSTRUCTS)
def test_without_people_no_id_or_response_is_left_and_the_summary_stands(construct, tmp_path):
    fit = kept(construct)
    path = fit.save(tmp_path / "fit.nc", people=False)
    assert b"respondent-" not in path.read_bytes()
    shared = bp.load(path)
    assert shared.data.scores.size == 0
    pd.testing.assert_frame_equal(shared.summary(), fit.summary())
    assert shared.title in repr(shared)


def test_a_fit_without_people_scores_new_ones_but_not_its_own(tmp_path):
    assert b"respondent-" in IRT.read_bytes()
    shared = bp.load(kept("irt").save(tmp_path / "fit.nc", people=False))
    new = responses().select(people=slice(-3, None))
    pd.testing.assert_frame_equal(shared.scores(new), kept("irt").scores(new))
    with pytest.raises(bp.DataError, match="people=False"):
        shared.scores()


def test_divergences_odd_attributes_and_draws_of_people_survive(tmp_path):
    fit = kept("irt")
    idata = fit.idata.copy(deep=True)
    idata["sample_stats"]["diverging"][0, :3] = True
    idata["sample_stats"].attrs |= {"none": None, "flag": True, "nested": {"a": [1]}}
    people = {"chain": fit.posterior["chain"], "draw": fit.posterior["draw"], "person": list(fit.data.people)}
    idata["posterior"] = fit.posterior.assign(
        theta=xr.DataArray(np.random.default_rng(0).normal(size=(2, 40, 250)), people)
    )
    fit = replace(fit, idata=idata)
    again = bp.load(fit.save(tmp_path / "fit.nc"))
    assert again.idata.identical(fit.idata)
    assert again.idata["sample_stats"]["diverging"].sum() >= 3
    assert "theta" not in bp.load(again.save(tmp_path / "fit.nc", people=False)).posterior


def test_coded_responses_survive(tmp_path):
    frame = pd.DataFrame(
        {"q/1": ["a", "omit", None], "r": ["Low", "High", "High"], "g": list("xyx"), "z": [1, None, 2.5]}
    )
    declared = {"key": {"q/1": "A"}, "wrong": "omit", "categories": {"r": ["Low", "High"]}, "reverse": "r"}
    data = bp.read_responses(frame, group="g", covariates="z", **declared)
    again = bp.load(replace(kept("irt"), data=data).save(tmp_path / "fit.nc")).data
    assert (again.coding, again.provenance(), repr(again)) == (data.coding, data.provenance(), repr(data))
    assert again.choices.identical(data.choices)


def test_loading_imports_no_sampler():
    code = f"import sys, bayespsych as bp; bp.load({str(IRT)!r}); print('pytensor' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize("share", [0.001, 0.5, 0.99])
def test_a_truncated_file_is_named_as_such(tmp_path, share):
    content = IRT.read_bytes()
    (tmp_path / "fit.nc").write_bytes(content[: int(share * len(content))])
    with pytest.raises(bp.DataError, match="cut short"):
        bp.load(tmp_path / "fit.nc")


def test_foreign_files_are_named_as_such(tmp_path):
    xr.Dataset({"x": ("k", [1.0])}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    pd.DataFrame({"x": [1]}).to_pickle(tmp_path / "pickle.nc")
    (tmp_path / "empty.nc").touch()
    for name in ("other", "pickle", "empty"):
        with pytest.raises(bp.DataError, match="not a saved fit"):
            bp.load(tmp_path / f"{name}.nc")
    with pytest.raises(bp.DataError, match="no file"):
        bp.load(tmp_path / "absent.nc")


@pytest.mark.parametrize(
    "change", [{"bayespsych_format": 99}, {"provenance": json.dumps({"construct": "os:getcwd"})}]
)
def test_a_newer_format_or_an_unknown_kind_asks_for_an_upgrade(tmp_path, change):
    with h5py.File(shutil.copy(IRT, tmp_path / "fit.nc"), "r+") as file:
        file.attrs.update(change)
    with pytest.raises(bp.DataError, match="newer bayespsych"):
        bp.load(tmp_path / "fit.nc")


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_an_interrupted_save_leaves_the_earlier_fit(tmp_path, monkeypatch, failure):
    path = shutil.copy(IRT, tmp_path / "fit.nc")
    write = Path.write_bytes

    def half(target, content):
        write(target, content[: len(content) // 2])
        raise failure

    monkeypatch.setattr(Path, "write_bytes", half)
    with pytest.raises(type(failure)):
        kept("ctt").save(path)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"fit.nc": IRT.read_bytes()}


def test_a_fit_is_not_saved_over_a_data_file(tmp_path):
    (tmp_path / "data.csv").write_text("a,b\n")
    with pytest.raises(bp.DataError, match="data file"):
        kept("irt").save(tmp_path / "data.csv")
    assert (tmp_path / "data.csv").read_text() == "a,b\n"


@pytest.mark.parametrize("name", ["x.xls", "x.ods", "x.por", "x.sas7bdat", "x.csv.gz"])
def test_a_fit_never_replaces_a_file_that_the_reader_takes(name, tmp_path):
    (data := tmp_path / name).write_text("answers")
    with pytest.raises(bp.DataError, match="name of a data file"):
        kept("irt").save(data)
    assert data.read_text() == "answers"
