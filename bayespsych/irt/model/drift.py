"""Each group's change to a common item's difficulty and slope: drift in a link, and DIF in a calibration."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from bayespsych.engine.parameters import Law, parameter
from bayespsych.engine.priors import Priors, constant
from bayespsych.engine.shifts import ShiftUnits
from bayespsych.irt import curves
from bayespsych.irt.model.terms import ItemTensors, Term, among
from bayespsych.irt.population import Population
from bayespsych.irt.versions import TYPICAL_DRIFT, Versions

PRIOR = "LogNormal(-2.81, 0.7)"
# About the share of the information on a slope that is left when theta is unknown. It only guides the sampler.
SLOPE_INFORMATION = 0.6


def with_drift(
    items: ItemTensors,
    versions: Versions,
    shares_slope: Sequence[bool],
    priors: Priors,
    start: dict[str, Any],
) -> ItemTensors:
    """The items followed by their drifting versions. An item that shares its slope keeps it in every group."""
    model, source = pm.modelcontext(None), versions.drifting[1]
    model.add_coord("version", versions.labels)
    theta, weights = Population.of().quadrature()
    information = curves.information(items.layout, items.rough, theta) * weights
    total = np.maximum(information.sum(axis=1), 1e-6)

    def drift(name: str, what: str, information: np.ndarray, chosen: np.ndarray) -> TensorVariable:
        """Heavy-tailed changes of the `chosen` versions, on a scale of their own."""
        meaning = f"typical difference between two groups in {what}"
        scale = priors.variable(f"{name}_scale", PRIOR, meaning, support="positive")
        priors.fixed(name, f"StudentT(4, 0, {name}_scale)", f"a group's change in {what}")
        precision, dim = versions.precision(information), "version" if chosen.all() else "sloped_version"
        own, everyone = precision[versions.drifting], precision.sum(axis=0)[source]
        error = np.sqrt(1 / own + 1 / (everyone - own))[chosen]
        if not chosen.all():
            model.add_coord(dim, np.array(versions.labels)[chosen].tolist())
        sigma = scale * (versions.spread[versions.drifting][chosen] / error)
        raw = pm.StudentT(f"{name}_raw", nu=4, sigma=sigma, dims=dim, default_transform=ShiftUnits())
        start.update({f"{name}_scale": TYPICAL_DRIFT, f"{name}_raw": np.zeros(len(error))})
        value = raw * error
        if not chosen.all():
            value = among(chosen, constant(np.zeros(len(chosen)))).set(value)
        return parameter(name, value, "version", [Law(chosen, pm.StudentT.dist(4, sigma=sigma * error))])

    copies = items.repeated(source, versions.labels)
    position, sloped = np.r_[: len(total), source], ~np.array(shares_slope)[source]
    reaches = np.arange(len(position)) >= len(total)
    what = "an anchor's difficulty, in units of theta"
    copies += Term("difficulty", reaches, drift("drift", what, total, np.ones(len(source), bool)))
    if not sloped.any():
        return copies
    spread = SLOPE_INFORMATION * (information @ theta**2 - (information @ theta) ** 2 / total)
    change = drift("slope_drift", "the log of an anchor's slope", spread, sloped)
    return copies + Term("steepness", reaches, change, _pivots(items, versions)[position])


def _pivots(items: ItemTensors, versions: Versions) -> TensorVariable:
    """Where the groups that saw each item measure it best, so that its shift and its slope hardly correlate."""
    model, seen = pm.modelcontext(None), versions.seen[versions.banked :]
    share = seen.T / np.maximum(seen.sum(axis=0), 1)[:, None]
    mean, variance = ((x * share).sum(axis=1) for x in (model["group_mean"], model["group_sd"] ** 2))
    return pm.Deterministic("pivot", items.centres(mean, variance), dims="item")
