"""Coordinates for heavy-tailed differences between groups, most of which are near zero."""

from typing import Any

import bayespsych.engine.backend.preload  # noqa: F401

import pytensor.tensor as pt
from pymc.distributions.transforms import Transform
from pytensor.tensor import TensorVariable


class ShiftUnits(Transform):
    """Samples a shift, given in standard errors, in units of its posterior SD near zero and as it is far off.

    The first removes the funnel at a small scale of shifts. The second keeps an outlier from being tied to
    that scale, so no item has to be picked out beforehand.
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
