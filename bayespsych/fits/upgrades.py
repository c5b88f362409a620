"""The one step that brings a file of an earlier format up to today's."""

from typing import Any

import numpy as np
import xarray as xr

from bayespsych.draws import TOTAL_LOG_LIKELIHOOD

FORMAT = 2


def upgrade(saved_as: int, provenance: dict[str, Any], groups: dict[str, xr.Dataset]) -> None:
    """Change a file's provenance and groups in place."""
    for step in [_from_format_1][saved_as - 1 :]:
        step(provenance, groups)


def _from_format_1(provenance: dict[str, Any], groups: dict[str, xr.Dataset]) -> None:
    """Format 1 held the options together with what followed from them."""
    if "log_likelihood" in groups.get("/sample_stats", ()):
        groups["/sample_stats"] = groups["/sample_stats"].rename(log_likelihood=TOTAL_LOG_LIKELIHOOD)
    groups["/posterior"] = groups["/posterior"].reset_coords(drop=True)
    old = provenance["model"]
    if provenance["construct"] in ("irt", "link"):
        provenance["setup"] = _calibration(old, provenance.pop("sample"), groups["/posterior"])
        old["concerns"] = provenance["setup"]["counts"]["concerns"]
    else:
        provenance["setup"] = {"single": {}, **old}
    provenance["concerns"] = old.get("concerns", [])


def _calibration(old: dict[str, Any], counts: dict[str, Any], posterior: xr.Dataset) -> dict[str, Any]:
    layout, model = old["layout"], old["model"]
    size, models = len(layout["items"]), model.values() if isinstance(model, dict) else [model]
    choice = {
        "shares_slope": [item in old["shares_slope"] for item in layout["items"]],
        "unit_slope": old["unit_slope"] or bool(old["shares_slope"] and "1pl" not in models),
        "copied": [False] * size,
        "n_options": [None] * size,
    }
    old["population"] = "normal"
    setup = {"versions": None, **old, "choice": old | choice, "counts": counts}
    if versions := old.get("versions"):
        setup["drift_intervals"] = "shrunk"
        seen = np.array(versions["counts"]) > 0
        old["groups"] = versions["groups"][versions["banked"] :]
        old["anchors"] = np.array(layout["items"])[seen.sum(axis=0) > 1].tolist()
        if bank := old.get("bank"):
            by_step = np.repeat(seen[0], [len(points) - 1 for points in layout["points"]])
            first = posterior.isel(chain=0, draw=0).isel(item=seen[0], step=by_step)
            bank["parameters"] = {
                name: x.values.tolist() for name, x in first.items() if x.dims in (("item",), ("step",))
            }
            bank["layout"] = {
                key: [x for x, kept in zip(row, seen[0], strict=True) if kept] for key, row in layout.items()
            }
            bank["population"], old["reference"] = {"mean": bank["mean"], "sd": bank["sd"]}, None
    return setup
