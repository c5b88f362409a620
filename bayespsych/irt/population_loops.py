"""A `Population` inside compiled code."""

import numpy as np

from bayespsych.engine.backend.compile_cache import njit
from bayespsych.irt.population import Packed

LOG_ROOT_TWO_PI = 0.9189385332046727


@njit(cache=True, nogil=True, fastmath={"contract"})
def log_densities(found: np.ndarray, population: Packed, cell: int, nodes: np.ndarray) -> None:
    """Fill `found` ``(node * draw)`` with one cell's log density under each draw."""
    mean, inverse_sd, log_sd = population.mean[cell], population.inverse_sd[cell], population.log_sd[cell]
    draws = len(mean)
    for k in range(len(nodes)):
        line, node = found[k * draws : (k + 1) * draws], nodes[k]
        for s in range(draws):
            z = (node - mean[s]) * inverse_sd[s]
            line[s] = -0.5 * z * z - log_sd[s] - LOG_ROOT_TWO_PI
