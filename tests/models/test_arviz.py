"""ArviZ's own functions on a fit's draws."""

from pathlib import Path

import arviz as az
import numpy as np
import pytest
import xarray as xr

import bayespsych as bp
from bayespsych.draws import TOTAL_LOG_LIKELIHOOD

SAVED = sorted((Path(__file__).parents[1] / "fixtures").glob("*-format1.nc"))

# ArviZ divides by the variance of parameters that are held fixed.
pytestmark = pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning")


def assert_arviz_is_right(fit):
    means = np.concatenate([array.mean(["chain", "draw"]).values.ravel() for array in fit.posterior.values()])
    assert np.sort(az.summary(fit.idata, round_to="none")["mean"]) == pytest.approx(np.sort(means))
    with pytest.raises(TypeError, match="log likelihood not found"):
        az.loo(fit.idata)


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_a_format_1_fit_is_summarised_and_keeps_its_total_from_loo(path):
    fit = bp.load(path)
    assert_arviz_is_right(fit)
    with xr.open_datatree(path) as saved:
        assert np.array_equal(
            fit.idata["sample_stats"][TOTAL_LOG_LIKELIHOOD], saved["sample_stats"]["log_likelihood"]
        )
        assert set(fit.posterior.coords) == set(saved["posterior"].coords)


def test_so_is_a_new_fit_before_and_after_saving(tmp_path):
    fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=1, progress=False)
    for each in (fit, bp.load(fit.save(tmp_path / "fit.nc"))):
        assert_arviz_is_right(each)
        assert list(each.posterior["threshold"]["step_item"]) == list(fit.data.items)
