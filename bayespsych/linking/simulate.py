"""Simulated forms with common items."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data import Responses
from bayespsych.errors import ModelError
from bayespsych.irt import ItemBank
from bayespsych.irt.simulate import irt, item_bank


@dataclass(frozen=True, repr=False)
class LinkedForms:
    """Simulated forms, and the truth behind them.

    Attributes
    ----------
    forms : dict of str to Responses
        What `bayespsych.fit_link` takes. Each has its own true ``.bank`` and ``.theta``.
    bank : ItemBank
        Every item before any drift.
    drift, slope_ratio : DataFrame
        Each item's difficulty in each group less that in the first, and its slope over that, ``(group, item)``.
    """

    forms: dict[str, Responses]
    bank: ItemBank
    drift: pd.DataFrame
    slope_ratio: pd.DataFrame


def linked_forms(
    people: int = 5000,
    *,
    gain: float = 0.3,
    means: Mapping[str, float] | None = None,
    sds: Mapping[str, float] | None = None,
    anchors: int = 15,
    unique: int = 5,
    chain: bool = False,
    drift: float = 0.0,
    outlier: float = 0.0,
    slope_drift: float = 0.0,
    slope_outlier: float = 1.0,
    icc: float = 0.0,
    correlation: float | None = None,
    school_size: int = 25,
    model: str = "2pl",
    seed: int | None = None,
) -> LinkedForms:
    """Simulate groups who take different forms: by default, the years 2012 and 2013.

    An abler group's own items are harder, so total scores show less than the whole gain.

    Parameters
    ----------
    people : int
        In each group.
    gain : float
        The mean of 2013, that of 2012 being 0.
    means, sds : mapping, optional
        Any groups' means, in place of `gain`, and their SDs, which are 1 by default.
    anchors, unique : int
        The numbers of common items, and of each form's own.
    chain : bool
        Whether each form shares its own set of anchors with the next, instead of one set with all.
    drift : float
        The SD of the normal difference in an anchor's difficulty between two groups.
    outlier : float
        How much harder the first anchor is in the second group, on top of any drift.
    slope_drift, slope_outlier : float
        Likewise the SD of the difference in log slope, and a factor on the first anchor's slope. A change of
        slope leaves the item's difficulty as it is.
    icc : float
        The share of theta's variance between schools of `school_size` pupils. If it is not 0, the data
        have clusters.
    correlation : float, optional
        With it the groups are waves of the same people, and this is the correlation of theta in any two.
    model : str
    seed : int, optional

    Examples
    --------
    >>> import bayespsych as bp
    >>> bp.simulate.linked_forms(people=100, seed=1).forms["2013"].scores.shape
    (100, 20)
    """
    means = {"2012": 0.0, "2013": gain} if means is None else means
    if len(means) < 2 or min(people, anchors, school_size) < 1 or min(drift, unique) < 0 or not 0 <= icc < 1:
        raise ModelError("Linked forms need two groups, people and anchors, drift >= 0 and 0 <= icc < 1.")
    if slope_drift < 0 or slope_outlier <= 0:
        raise ModelError("Linked forms need slope_drift >= 0 and slope_outlier > 0.")
    if correlation is not None and (icc or not 0 <= correlation <= 1):
        raise ModelError("Waves of the same people need 0 <= correlation <= 1, and no icc.")
    generator = np.random.default_rng(seed)
    lasting = generator.normal(0, np.sqrt(correlation), people) if correlation else 0.0
    common = [f"anchor{k + 1:02d}" for k in range(anchors * (len(means) - 1 if chain else 1))]
    own = {name: [f"{name}_{k + 1:02d}" for k in range(unique)] for name in means}
    bank = item_bank([*common, *(item for items in own.values() for item in items)], model, seed=generator)
    lift = np.r_[np.zeros(len(common)), np.repeat([4.0 * mean for mean in means.values()], unique)]
    bank = bank.harder(xr.DataArray(np.clip(lift, -1.5, 1.5), dims="item"))

    shifts = pd.DataFrame(0.0, pd.Index(list(means), name="group"), pd.Index(bank.items, name="item"))
    shifts[common] = generator.normal(0, drift / np.sqrt(2), (len(means), len(common)))
    shifts -= shifts.iloc[0]
    shifts.iloc[1, 0] += outlier
    ratios = shifts * 0 + 1
    if slope_drift:
        ratios[common] = generator.lognormal(0, slope_drift / np.sqrt(2), (len(means), len(common)))
    ratios /= ratios.iloc[0]
    ratios.iloc[1, 0] *= slope_outlier
    forms: dict[str, Responses] = {}
    for k, (name, mean) in enumerate(means.items()):
        items = [*(common[max(k - 1, 0) * anchors : (k + 1) * anchors] if chain else common), *own[name]]
        sd, school = (sds or {}).get(name, 1.0), np.arange(people) // school_size
        between = generator.normal(0, np.sqrt(icc), school[-1] + 1)[school]
        theta = mean + sd * (
            between + lasting + generator.normal(0, np.sqrt(1 - icc - (correlation or 0)), people)
        )
        seen = bank.steeper(xr.DataArray(ratios.loc[name]), bank.b).harder(xr.DataArray(shifts.loc[name]))
        seen = seen.select(items).replace(mean=mean, sd=sd)
        cluster = pd.Series([f"{name}-{j + 1}" for j in school], name="school") if icc else None
        form = irt(bank=seen, theta=theta, seed=generator, cluster=cluster)
        ids = pd.Index((f"{name}-" if correlation is None else "pupil-") + form.people, name="person")
        forms[name] = replace(
            form, people=ids, theta=form.theta.set_axis(ids), source="simulated data", numbered=False
        )
    return LinkedForms(forms, bank, shifts, ratios)
