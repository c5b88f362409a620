"""Fixed-parameter calibration: new data on the scale of a stored bank."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayespsych.data import Responses
from bayespsych.errors import DataError, ModelError
from bayespsych.irt import ItemBank, Layout
from bayespsych.irt.choice import ItemDesign
from bayespsych.irt.versions import BANK
from bayespsych.linking.codings import under_bank_coding
from bayespsych.linking.joining import Anchors, Forms, group_names, join

# The name of new data that come without one.
NEW = "new"


def join_to_bank(
    forms: Forms, bank: ItemBank, anchors: Anchors, reference: str | None
) -> tuple[Responses, list[str]]:
    """The joined data, in which just the anchors keep the names of the bank's items; and the groups."""
    if not isinstance(bank, ItemBank):
        raise ModelError("bank= takes an ItemBank, such as fit.bank or bp.ItemBank.read(path).")
    if reference is not None:
        raise ModelError("The bank sets the scale, so leave out reference=.")
    mean, sd = (float(np.median(x)) for x in bank.population)
    if abs(mean) > 3 or not 0.2 < sd < 5:
        raise ModelError(
            f"The bank's population has mean {mean:g} and SD {sd:g}, and the priors suit a scale near 0 and "
            f"1. Link onto bank.rescaled({1 / sd:g}, {-mean / sd:g})."
        )
    if isinstance(forms, Responses) and forms.group is None:
        forms = {NEW: forms}
    groups = group_names(forms)
    if BANK in groups:
        raise DataError(f"The name {BANK!r} stands for the stored bank. Give that group another.")
    named = None if anchors is None or (isinstance(anchors, str) and anchors == "all") else np.ravel(anchors)

    def recoded(data: Responses) -> Responses:
        held = [item for item in data.items if item in bank.items and (named is None or item in named)]
        return under_bank_coding(data, bank.coding, held)

    forms = {n: recoded(form) for n, form in forms.items()} if isinstance(forms, Mapping) else recoded(forms)
    return join(forms, anchors, stored=bank.items), groups


def holding(design: ItemDesign, bank: ItemBank) -> tuple[ItemDesign, dict[str, np.ndarray], np.ndarray]:
    """The design with the bank's families for its items, their values, and a multiplier of each slope.

    New items that share a slope take the bank's, if its anchors have just one.
    """
    old = design.layout
    stored = np.isin(old.items, bank.items)
    anchors = bank.point().select([item for item in old.items if item in bank.items] or bank.items)
    own = dict(
        zip(anchors.items, zip(anchors.layout.families, anchors.layout.points, strict=True), strict=True)
    )
    kinds = [own.get(item, (old.families[k], old.points[k])) for k, item in enumerate(old.items)]
    layout = Layout(old.items, tuple(family for family, _ in kinds), tuple(points for _, points in kinds))
    held = {}
    for name, dim in {
        "a": "item",
        "intercept": "step",
        **{n: e.per for n, e in layout.extras.items()},
    }.items():
        where = stored if dim == "item" else stored[layout.step_item]
        held[name] = np.full(len(where), np.nan)
        if where.any():
            held[name][where] = (
                anchors.arrays[name] if name in anchors.arrays else layout.extras[name].neutral
            )
    slope = anchors.arrays["a"]
    takes_slope = np.array(design.shares_slope) & ~stored & (np.ptp(slope) < 1e-9)
    design = replace(design, layout=layout, unit_slope=design.unit_slope or bool(takes_slope.any()))
    return design, held, np.where(takes_slope, slope[0], 1.0)


def record(bank: ItemBank, layout: Layout) -> dict[str, Any]:
    """The bank's population, and the ``error`` of its mean against the anchors: None without draws."""
    anchors = bank.select([item for item in layout.items if item in bank.items])
    location = (anchors.a * anchors.b).sum("item") / anchors.a.sum("item") - anchors.mean
    mean, sd = (float(np.median(x)) for x in bank.population)
    return {"mean": mean, "sd": sd, "error": float(location.std()) if location.ndim else None}
