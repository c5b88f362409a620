"""A fit's draws with the groups that ArviZ's cross-validation and predictive checks take."""

from typing import Any

import numpy as np
import xarray as xr

from bayespsych.draws import SAMPLE_DIMS, thin
from bayespsych.errors import ModelError, require_whole, warn

MOST_BYTES = 10**9
FEWEST_DRAWS = 100


def thinned(idata: xr.DataTree, draws: int | None) -> xr.DataTree:
    """A copy with at most so many draws in all."""
    if draws is None:
        return idata.copy()
    kept = thin(idata["posterior"].to_dataset(), require_whole(draws, "draws", 1))["draw"]
    groups = {name: node.to_dataset() for name, node in idata.children.items()}
    sampled = [
        name for name, group in groups.items() if group.sizes.get("draw") == idata["posterior"].sizes["draw"]
    ]
    return xr.DataTree.from_dict(groups | {name: groups[name].sel(draw=kept) for name in sampled})


def with_groups(
    idata: xr.DataTree,
    posterior: xr.Dataset,
    model: Any,
    log_likelihood: bool,
    rng: np.random.Generator | None,
    may_thin: bool,
) -> xr.DataTree:
    """The draws with the model's ``observed_data``, its ``log_likelihood``, and with an `rng` new data."""
    from bayespsych.engine.pointwise import Observations

    source = Observations(model, posterior)
    each = 8 * len(source.observed) * log_likelihood + source.observed.nbytes * (rng is not None)
    count, room = np.prod([posterior.sizes[dim] for dim in SAMPLE_DIMS]), MOST_BYTES // each
    if count > room:
        size = f"With {count:,} draws these groups would take {count * each / 1e9:.1f} GB, and the limit is 1 GB."
        if not may_thin or room < FEWEST_DRAWS:
            raise ModelError(f"{size} Give draws={room} or fewer, or use bp.compare, which works in chunks.")
        idata, posterior = thinned(idata, room), thin(posterior, room)
        warn(f"{size} Every group has been thinned to {posterior.sizes['draw']:,} draws a chain.")
    idata["observed_data"] = source.observed.to_dataset()
    if log_likelihood:
        idata["log_likelihood"] = source.log_likelihood(posterior).to_dataset()
    if rng is not None:
        idata["posterior_predictive"] = source.replicates(posterior, rng).to_dataset()
    return idata
