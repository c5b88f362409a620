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

# The draws ``(chain, draw, parameter)`` on the model's unconstrained scale, and their statistics.
type Chains = tuple[np.ndarray, dict[str, np.ndarray]]


def run_nuts(
    density: LogDensity,
    start: Callable[[int], np.ndarray],
    *,
    tune: int,
    draws: int,
    **settings: Any,
) -> Chains:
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
    with working("Sampling", settings["chains"] * (tune + draws)) as stage:

        def count(chains: list[Any]) -> None:
            stage.done = sum(chain.finished_draws for chain in chains)

        settings |= {"progress_bar": False, "progress_callback": count, "return_raw_trace": True}
        # A blocking call would answer Ctrl-C with a partial trace.
        sampler = nutpie.sample(target, tune=tune, draws=draws, blocking=False, **settings)
        try:
            # The diagnostics will need it, and this thread is idle.
            with loading():
                import_module("arviz_stats")
            chains, statistics = sampler.wait().get_arrow_trace()
        except BaseException:
            sampler.cancel()
            raise

    flat = np.array([pyarrow.array(chain["point"])[tune:].flatten().to_numpy() for chain in chains])
    kept = {
        ours: np.array([chain[theirs].to_numpy()[tune:] for chain in statistics])
        for theirs, ours in STATISTICS.items()
    }
    return density.unconstrained(flat.reshape(len(chains), -1, size)), kept
