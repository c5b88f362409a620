"""nutpie's NUTS on a compiled log density."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import nutpie
import pyarrow
from nutpie.compile_pymc import CompiledPyMCModel

from bayespsych.engine.backend.collector import loading
from bayespsych.engine.backend.density import LogDensity
from bayespsych.engine.backend.replay import keep_point
from bayespsych.progress import working

# nutpie's name for each statistic that is kept, and ArviZ's.
STATISTICS = {
    "diverging": "diverging",
    "logp": "lp",
    "energy": "energy",
    "depth": "tree_depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
}


def run_nuts(
    density: LogDensity,
    start: Callable[[int], np.ndarray],
    *,
    tune: int,
    draws: int,
    thinning: int = 1,
    **settings: Any,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The draws, ``(chain, draw, parameter)`` on the model's unconstrained scale, and their statistics."""
    size = density.size
    target = CompiledPyMCModel(
        dims={},
        compiled_logp_func=density.function,
        compiled_expand_func=keep_point(),
        initial_point_func=start,
        shared_data={},
        shared_var_keys={},
        user_data=density.table,
        n_expanded=size,
        shape_info=(["point"], [slice(0, size)], [(size,)]),
        # The chains read the density's arrays by address, so these must live as long as they do.
        logp_func=density,
        expand_func=None,
        _n_dim=size,
        _shapes={"point": (size,)},
        _coords={},
    )
    with working("Sampling", settings["chains"] * (tune + draws * thinning)) as stage:

        def count(chains: list[Any]) -> None:
            stage.done = sum(chain.finished_draws for chain in chains)

        settings |= {"progress_bar": False, "progress_callback": count, "return_raw_trace": True}
        # A blocking call would answer Ctrl-C with a partial trace.
        sampler = nutpie.sample(target, tune=tune, draws=draws * thinning, blocking=False, **settings)
        try:
            # The diagnostics will need it, and this thread is idle.
            with loading():
                import_module("arviz_stats")
            chains, statistics = sampler.wait().get_arrow_trace()
        except BaseException:
            sampler.cancel()
            raise

    flat = np.array([pyarrow.array(chain["point"])[tune:].flatten().to_numpy() for chain in chains])
    every = {
        ours: np.array([chain[theirs].to_numpy()[tune:] for chain in statistics]).reshape(-1, draws, thinning)
        for theirs, ours in STATISTICS.items()
    }
    # A divergence counts even when its draw is not kept.
    kept = {name: values[..., 0] for name, values in every.items()} | {
        "diverging": every["diverging"].any(-1)
    }
    return density.unconstrained(flat.reshape(len(chains), -1, size)[:, ::thinning]), kept
