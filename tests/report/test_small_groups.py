"""Output without people says nothing of a group, a cluster or a level of a covariate with only a few."""

from dataclasses import replace
from pathlib import Path

import docx
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayespsych as bp
from bayespsych.cli import main
from bayespsych.fits import small_groups

pytestmark = pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")
SECRETS = ("solo", "hermit", "rarish")


def saved(construct):
    return bp.load(Path(__file__).parents[1] / "fixtures" / f"{construct}-format1.nc")


def says(folder):
    """Every word and label in a folder's files."""
    texts = [
        path.read_text("utf-8")
        for path in folder.rglob("*.*")
        if path.suffix not in (".nc", ".png", ".pdf", ".docx")
    ]
    texts += [docx.Document(path).element.xml for path in folder.rglob("*.docx")]
    for path in folder.rglob("*.nc"):
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            texts += [
                f"{node.attrs} {[c.values.tolist() for c in node.coords.values()]}" for node in tree.subtree
            ]
    return "\n".join(texts)


@pytest.fixture(scope="module")
def data():
    language = pd.DataFrame({"language": ["en", "fr"] * 100 + ["rarish", "en", "en", "fr"]})
    cluster = [f"school{k // 10}" for k in range(200)] + ["school1", "hermit", "school1", "school2"]
    group = ["a"] * 100 + ["b"] * 100 + ["a", "a", "solo", "solo"]
    return bp.simulate.irt(204, 6, seed=1, group=group, cluster=cluster, covariates=language)


@pytest.fixture(scope="module")
def fit(data):
    """Draws from the prior serve as well as any to see what is kept."""
    import pymc as pm

    model = bp.models.irt(data, "rasch")
    free = {
        rv.name: np.abs(np.random.default_rng(1).normal(0.3, 0.05, (40, *rv.shape.eval(mode="FAST_COMPILE"))))
        for rv in model.free_RVs
    }
    dims = {name: ("draw", *model.named_vars_to_dims.get(name, ())) for name in free}
    draws = xr.Dataset({name: (dims[name], values) for name, values in free.items()}).expand_dims(chain=[0])
    draws = draws.assign_coords({dim: list(model.coords[dim]) for dim in draws.dims if dim in model.coords})
    posterior = pm.compute_deterministics(
        draws.assign_coords(draw=range(40)),
        model=model,
        extend_dataset=True,
        progressbar=False,
        compile_kwargs={"mode": "FAST_COMPILE"},
    )
    return bp.IRTFit.from_draws(xr.DataTree.from_dict({"posterior": posterior}), model)


def test_a_fit_saved_without_people_withholds_the_small_and_keeps_the_rest(fit, tmp_path, no_figures):
    shared = bp.load(fit.save(tmp_path / "fit.nc", people=False))
    assert not [secret for secret in SECRETS if secret in says(tmp_path)]
    assert "withheld" in repr(shared)
    summary = shared.summary()
    assert {"group_mean[b]", "beta[language=fr]"} <= set(summary.index)
    pd.testing.assert_frame_equal(summary, fit.summary().loc[summary.index])
    # Were the withheld group in the bank's mean, subtraction would give it back.
    means = fit.posterior["group_mean"]
    np.testing.assert_allclose(
        shared.bank.mean, (101 * means.sel(group="a") + 100 * means.sel(group="b")) / 201
    )
    kept = shared.posterior["cluster_effect"]
    assert not kept.sel(cluster="(withheld 1)").any()
    np.testing.assert_array_equal(
        kept.sel(cluster="a: school1"), fit.posterior["cluster_effect"].sel(cluster="a: school1")
    )
    assert shared.scores(fit.data.select(people=slice(3)), conditional=True)["theta"].notna().all()
    assert "withheld" in shared.report(tmp_path / "again.html", checks=False).read_text("utf-8")


def test_a_report_names_small_groups_only_if_it_names_people(fit, tmp_path, no_figures):
    fit.scale(mean=0, sd=1, cuts={"Pass": 0}).report(tmp_path / "report.html", checks=False, export=tmp_path)
    said = says(tmp_path)
    assert "Scale scores by subgroup" in said
    assert "withheld" in said and not [secret for secret in SECRETS if secret in said]
    assert "solo" in fit.report(tmp_path / "all.html", checks=False, people=True).read_text("utf-8")


def test_a_fit_that_rests_on_a_small_group_is_refused(fit, tmp_path):
    resting = replace(fit, setup=replace(fit.setup, reference="solo"))
    with pytest.raises(bp.DataError, match="reference group"):
        resting.save(tmp_path / "fit.nc", people=False)


def test_leaving_out_goes_on_until_no_group_is_small():
    covariates = pd.DataFrame({"flag": [1] + [0] * 16})
    data = bp.simulate.irt(17, 3, seed=1, group=["a"] * 5 + ["b"] * 6 + ["c"] * 6, covariates=covariates)
    assert set(small_groups.leave_out(data).group) == {"b", "c"}
    forms = {
        "few": bp.simulate.irt(4, 3, seed=1),
        "x": bp.simulate.irt(5, 3, seed=1),
        "y": bp.simulate.irt(9, 3, seed=1),
    }
    assert list(small_groups.leave_out(forms)) == ["x", "y"]
    with pytest.raises(bp.DataError, match="leaves nobody"):
        small_groups.leave_out(data.select(people=[1, 2, 6, 7]))


def test_reliability_by_group_leaves_out_a_small_group(tmp_path, no_figures):
    fit = saved("ctt")
    fit = replace(fit, data=replace(fit.data, group=["a"] * 123 + ["b"] * 123 + ["solo"] * 4))
    fit.report(tmp_path / "report.html", export=tmp_path)
    said = says(tmp_path)
    assert "Reliability by group" in said and "withheld" in said and "solo" not in said


@pytest.mark.parametrize("way", ["irt", "run"])
def test_a_run_without_people_leaves_out_a_group_of_one(way, tmp_path, no_figures, capsys):
    table = bp.datasets.load("lsat7").scores.to_pandas().rename(index="pupil{}".format)
    # It sorts first, and so would have been the reference.
    table.assign(sex=["a-solo"] + ["f", "m"] * 499 + ["f"]).to_csv(tmp_path / "data.csv")
    text = f"save_people = false\ndraws = 100\ndata = {{file = '{tmp_path / 'data.csv'}', group = 'sex'}}\n"
    (tmp_path / "r.toml").write_text(text + "irt.checks = false")
    words = [tmp_path / "data.csv", "--group", "sex", "--no-people", "--draws", 100, "--seed", 1]
    out = tmp_path / "out"
    assert main([way, *map(str, words if way == "irt" else [tmp_path / "r.toml"]), "--out", str(out)]) in (
        0,
        3,
    )
    said = says(out) + capsys.readouterr().out
    assert "leaves out 1 of 1,000" in (out / "report.html").read_text("utf-8")
    assert not [secret for secret in ("a-solo", "pupil1", str(tmp_path / "data")) if secret in said]
