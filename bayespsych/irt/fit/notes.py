"""What a calibration says about itself, in words and in its table of items."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data import Responses
from bayespsych.data.grouping import group_positions
from bayespsych.draws import summarize
from bayespsych.errors import listing
from bayespsych.fits.sensitivity import prior_driven
from bayespsych.irt import ItemBank, Layout
from bayespsych.irt.families import FAMILIES


def sample(data: Responses, codes: np.ndarray, groups: Sequence[str]) -> dict[str, Any]:
    """Who was fitted, as JSON values that name nobody."""
    given = codes >= 0
    counted = given.any(axis=1)
    return {
        "people": int(counted.sum()),
        "groups": np.bincount(group_positions(data, groups)[counted], minlength=len(groups)).tolist(),
        "responses": np.count_nonzero(given, axis=0).tolist(),
        "concerns": data.concerns(),
    }


def title(layout: Layout, options: Mapping[str, Any], sample: Mapping[str, Any]) -> str:
    model = options["model"]
    name = (
        {"rasch": "Rasch", "graded": "Graded"}.get(model, model.upper())
        if isinstance(model, str)
        else "Mixed"
    )
    groups = f" in {len(sample['groups'])} groups" if len(sample["groups"]) > 1 else ""
    return f"{name} calibration of {len(layout.items):,} items on {sample['people']:,} people{groups}"


def notes(layout: Layout, options: Mapping[str, Any], sample: Mapping[str, Any]) -> list[str]:
    found = [options["identification"]] if options.get("identification") else []
    if len(kinds := Counter(layout.families)) > 1:
        counts = ", ".join(f"{count} {FAMILIES[name].title}" for name, count in kinds.items())
        found.append(f"The items are {counts}.")
    found += [*options.get("notes", ()), *sample["concerns"]]
    return list(dict.fromkeys(found))


def leaning_on_priors(bank: ItemBank, idata: xr.DataTree) -> list[str]:
    """Which items' parameters the priors decide as much as the data do."""
    layout, parts = bank.layout, []
    draws = {"slope": xr.ufuncs.log(abs(bank.a)), "difficulty": bank.parameters["intercept"]}
    for name, array in (draws | {name: bank.parameters[name] for name in layout.extras}).items():
        marked = np.flatnonzero(prior_driven(idata, array))
        items = np.array(layout.items)[
            np.unique(layout.step_item[marked]) if "step" in array.dims else marked
        ]
        if len(items):
            which = "every item" if len(items) == len(layout.items) else listing(items, 5)
            parts.append(f"the {name.replace('_', ' ')} of {which}")
    text = (
        f"The priors do much of the work for {'; '.join(parts)}. They give over half of the precision, or "
        "move the estimate by more than its SD: see prior_sensitivity()."
    )
    return [text] if parts else []


def item_table(bank: ItemBank, responses: Sequence[int], prob: float) -> pd.DataFrame:
    layout = bank.layout
    table = pd.DataFrame({"model": layout.families, "n": responses}, pd.Index(layout.items, name="item"))
    if bank.labels:
        table.insert(0, "label", pd.Series(bank.labels))
    draws = {"a": bank.a, "b": bank.b, **{name: bank.parameters[name] for name in layout.extras}, "d": bank.d}
    parts = [_columns(name, array, prob) for name, array in draws.items() if "item" in array.dims]
    several = layout.n_categories[layout.step_item] > 2
    by_step = {"b": bank.threshold} | {name: array for name, array in draws.items() if "step" in array.dims}
    for name, array in by_step.items():
        for number in np.unique(layout.step_number[several]):
            steps = array.isel(step=several & (layout.step_number == number))
            parts.append(_columns(f"{name}{number}", steps, prob).set_axis(steps["step_item"].to_numpy()))
    return pd.concat([table, *parts], axis=1).rename_axis("item")


def _columns(name: str, draws: xr.DataArray, prob: float) -> pd.DataFrame:
    table = summarize(draws, prob)[["median", "sd", "lower", "upper"]]
    return table.set_axis([name, f"{name}_sd", f"{name}_lower", f"{name}_upper"], axis=1)
