import numpy as np
import pytest
import xarray as xr
from arviz_stats.base import array_stats

from bayespsych.draws import convergence


@pytest.mark.parametrize("shape", [(4, 200), (3, 101), (2, 5), (1, 200)])
def test_diagnostics_are_those_of_arviz(shape):
    noise = np.random.default_rng(1).normal(size=(*shape, 4))
    wider = noise[..., 3] * np.arange(1, shape[0] + 1)[:, None]
    values = np.stack([noise[..., 0], noise[..., 1].cumsum(axis=1), noise[..., 2].round(), wider])
    found = convergence(xr.Dataset({"x": (("k", "chain", "draw"), values)}), ("rhat", "ess_bulk", "ess_tail"))
    np.testing.assert_allclose(found["rhat"], array_stats.rhat(values.reshape(4, max(shape[0], 2), -1)))
    np.testing.assert_allclose(found["ess_bulk"], array_stats.ess(values, method="bulk"))
    np.testing.assert_allclose(found["ess_tail"], array_stats.ess(values, method="tail", prob=(0.05, 0.95)))
