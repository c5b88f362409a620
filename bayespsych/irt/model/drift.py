"""Each group's shift of a common item: drift in a link, and DIF in a calibration."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Transform
from pytensor.tensor import TensorVariable

from bayespsych.engine.priors import Priors, constant
from bayespsych.irt import curves
from bayespsych.irt.model.terms import ItemTensors, Term
from bayespsych.irt.population import Population
from bayespsych.irt.versions import TYPICAL_DRIFT, Versions


def with_drift(items: ItemTensors, versions: Versions, priors: Priors, start: dict[str, Any]) -> ItemTensors:
    """The items followed by their drifting versions, which share all but their place on the scale."""
    pm.modelcontext(None).add_coord("version", versions.labels)
    meaning = "typical difference in an anchor's difficulty between two groups, in units of theta"
    scale = priors.variable("drift_scale", "LogNormal(-2.81, 0.7)", meaning, support="positive")
    priors.fixed("drift", "StudentT(4, 0, drift_scale)", "how much harder an anchor is in a group")
    theta, weights = Population.of().quadrature()
    information = versions.precision(curves.information(items.layout, items.rough, theta) @ weights)
    own, everyone = information[versions.drifting], information.sum(axis=0)[versions.drifting[1]]
    error = np.sqrt(1 / own + 1 / (everyone - own))
    sigma = scale * constant(versions.spread[versions.drifting] / error)
    raw = pm.StudentT("drift_raw", nu=4, sigma=sigma, dims="version", default_transform=_DriftUnits())
    drift = pm.Deterministic("drift", raw * constant(error), dims="version")
    start |= {"drift_scale": TYPICAL_DRIFT, "drift_raw": np.zeros(len(error))}
    items = items.repeated(versions.drifting[1], versions.labels)
    return items + Term("difficulty", np.arange(len(items.layout.items)) >= len(versions.items), drift)


class _DriftUnits(Transform):
    """Samples drift, given in standard errors, in units of its posterior SD near zero and as it is far off.

    The first removes the funnel at a small scale of drift. The second keeps an outlier from being tied to
    that scale, so no anchor has to be picked out beforehand.
    """

    name = "units"
    ndim_supp = 0
    BEND = 2.0  # About how many units from zero the change happens

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return self.BEND * pt.arcsinh(pt.sinh(value / self.BEND) / _posterior_sd(inputs[-1]))

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return self.BEND * pt.arcsinh(pt.sinh(value / self.BEND) * _posterior_sd(inputs[-1]))

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        sd = _posterior_sd(inputs[-1])
        return pt.log(sd) - pt.log1p((sd**2 - 1) * pt.tanh(value / self.BEND) ** 2) / 2


def _posterior_sd(prior_sd: TensorVariable) -> TensorVariable:
    return prior_sd / pt.sqrt(1 + prior_sd**2)
