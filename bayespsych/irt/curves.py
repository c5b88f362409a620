"""What follows from items' category probabilities, on plain arrays.

Parameters are a mapping of arrays ``(..., item or step)``. A *table* is ``(..., row, node)``, with one row
for each category of each item in turn, so that items of different lengths need no padding.
"""

import numpy as np

from bayespsych.draws import Arrays
from bayespsych.irt.layout import Block, Layout


def first_row(layout: Layout) -> np.ndarray:
    """Where each item's rows start in a table, and then the number of rows."""
    return layout.first_step + np.arange(len(layout.items) + 1)


def by_item(layout: Layout, table: np.ndarray) -> np.ndarray:
    """Sum a table over each item's categories."""
    # `np.add.reduceat` takes five times as long.
    first = first_row(layout)[:-1]
    sums = table[..., first, :] + table[..., first + 1, :]
    for category in range(2, layout.n_categories.max()):
        has = layout.n_categories > category
        sums[..., has, :] += table[..., first[has] + category, :]
    return sums


def log_probs(layout: Layout, parameters: Arrays, theta: np.ndarray) -> np.ndarray:
    """The table of log-probabilities. `theta` is ``(node,)``, or ``(..., node)`` with nodes for each draw."""
    theta = np.asarray(theta, dtype=float)
    lead = np.broadcast_shapes(theta.shape[:-1], *(values.shape[:-1] for values in parameters.values()))
    starts = first_row(layout)
    table = np.empty((*lead, starts[-1], theta.shape[-1]))
    for block in layout.blocks():
        rows = starts[block.items, None] + np.arange(block.steps.shape[1] + 1)
        table[..., rows, :] = block.log_probs(np, theta[..., None, None, :], parameters)
    return table


def derivatives(
    layout: Layout, parameters: Arrays, theta: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The table of log-probabilities, and its first and second derivatives in theta."""
    # Central differences serve every family, and at this step they are good to about eight digits.
    step = 3e-4 / steepest(layout, parameters)
    below, at, above = (log_probs(layout, parameters, theta + shift) for shift in (-step, 0.0, step))
    return at, (above - below) / (2 * step), (above - 2 * at + below) / step**2


def steepest(layout: Layout, parameters: Arrays) -> float:
    """The largest multiplier of theta, which sets the shortest distance over which a curve bends."""
    return max(sum(float(np.abs(parameters[name]).max()) for name in layout.slopes), 1e-12)


def probabilities(layout: Layout, parameters: Arrays, theta: np.ndarray) -> np.ndarray:
    """Category probabilities ``(..., item, category, node)``, zero beyond an item's last category."""
    table = np.exp(log_probs(layout, parameters, theta))
    exists = np.arange(layout.n_categories.max()) < layout.n_categories[:, None]
    padded = np.zeros((*table.shape[:-2], *exists.shape, table.shape[-1]))
    padded[..., exists, :] = table
    return padded


def expected_score(layout: Layout, parameters: Arrays, theta: np.ndarray) -> np.ndarray:
    """Each item's expected points, ``(..., item, node)``."""
    points = np.concatenate(layout.points)[:, None]
    return by_item(layout, points * np.exp(log_probs(layout, parameters, theta)))


def information(layout: Layout, parameters: Arrays, theta: np.ndarray) -> np.ndarray:
    """Each item's Fisher information, ``(..., item, node)``."""
    # The root of a probability has a slope whose square is a quarter of that category's information.
    step = 1e-4 / steepest(layout, parameters)
    below, above = (np.exp(log_probs(layout, parameters, theta + shift) / 2) for shift in (-step, step))
    return by_item(layout, (above - below) ** 2) / step**2


def locations(layout: Layout, parameters: Arrays, rp: float) -> np.ndarray:
    """The theta at which the chance of passing each step is `rp`, ``(..., step)``; NaN if it never is."""
    threshold = -parameters["intercept"] / parameters["a"][..., layout.step_item]
    found = np.empty(threshold.shape)
    for block in layout.blocks():
        centre, reach = threshold[..., block.steps], 60 / parameters["a"][..., block.items, None]
        low, high = centre - reach, centre + reach
        crosses = _passing(block, parameters, low) < rp - 1e-12
        crosses &= _passing(block, parameters, high) > rp + 1e-12
        for _ in range(36):
            middle = (low + high) / 2
            short = _passing(block, parameters, middle) < rp
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        found[..., block.steps] = np.where(crosses, (low + high) / 2, np.nan)
    return found


def _passing(block: Block, parameters: Arrays, theta: np.ndarray) -> np.ndarray:
    """The chance of a category beyond each step, at that step's own theta, ``(..., item, step)``."""
    steps = block.steps.shape[1]
    beyond = np.arange(steps + 1)[:, None] > np.arange(steps)
    return (np.exp(block.log_probs(np, theta[..., None, :], parameters)) * beyond).sum(axis=-2)


def draw_categories(chances: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Random category numbers ``(node, item)`` from `probabilities`, each node being one person."""
    reached = chances.cumsum(axis=1)
    chance = generator.random((chances.shape[2], 1, chances.shape[0])).T * reached[:, -1:]
    return (chance > reached).sum(axis=1, dtype=np.int8).T
