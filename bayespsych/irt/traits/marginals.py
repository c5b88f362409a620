"""Summaries of people's posteriors, from their heights at equally spaced nodes."""

from collections.abc import Sequence

import numpy as np

from bayespsych.irt.population import normalised

# Quantiles are read from this many steps between neighbouring nodes.
STEPS = 12


def moments(chances: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance of each row of `chances` ``(person, node)``."""
    mean = chances @ nodes
    return mean, chances @ nodes**2 - mean**2


def quantiles(chances: np.ndarray, nodes: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    """``(person, level)``. A log density is near a parabola, so a spline through it needs few nodes."""
    from scipy.interpolate import CubicSpline

    edges, width = np.linspace(nodes[0], nodes[-1], STEPS * (len(nodes) - 1) + 1, retstep=True)
    spline = CubicSpline(nodes, np.eye(len(nodes)), axis=1)(edges[:-1] + width / 2)
    shares = normalised(np.log(np.maximum(chances, 1e-18)) @ spline)
    reached, people, found = shares.cumsum(axis=1), np.arange(len(shares)), []
    for level in levels:
        step = (reached[:, :-1] < level).sum(axis=1)
        found.append(edges[step + 1] - width * (reached[people, step] - level) / shares[people, step])
    return np.column_stack(found)
