"""Exploratory loadings: by least squares, and rotated so that each item has few."""

import numpy as np

MOST_COMMUNALITY, STARTS = 0.995, 10


def principal_axes(correlations: np.ndarray, factors: int) -> np.ndarray:
    """The loadings (item, factor) that best reproduce the correlations between different items."""
    reduced = correlations.copy()
    for _ in range(1000):
        sizes, axes = np.linalg.eigh(reduced)
        loadings = axes[:, -factors:] * np.sqrt(sizes[-factors:].clip(1e-9))
        shared = np.sum(loadings**2, axis=1).clip(max=MOST_COMMUNALITY)
        if abs(shared - reduced.diagonal()).max() < 1e-5:
            break
        np.fill_diagonal(reduced, shared)
    return loadings


def oblimin(loadings: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Direct quartimin loadings and the factors' correlations, largest factor first and facing its items."""
    from scipy.optimize import minimize

    size = loadings.shape[1]

    def turned(free: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        lengths = np.linalg.norm(free.reshape(size, size), axis=0)
        axes = free.reshape(size, size) / lengths
        return np.linalg.solve(axes, loadings.T).T, axes, lengths

    def complexity(free: np.ndarray) -> tuple[float, np.ndarray]:
        pattern, axes, lengths = turned(free)
        others = np.sum(pattern**2, axis=1, keepdims=True) - pattern**2
        slope = -np.linalg.solve(axes.T, (pattern * others).T @ pattern)
        return np.sum(pattern**2 * others) / 4, np.ravel(
            (slope - axes * np.sum(axes * slope, axis=0)) / lengths
        )

    starts = np.linalg.qr(rng.standard_normal((STARTS, size, size)))[0]
    found = (minimize(complexity, start.ravel(), jac=True, method="L-BFGS-B", tol=1e-12) for start in starts)
    pattern, axes, _ = turned(min(found, key=lambda each: each.fun).x)
    order = np.argsort(-np.sum(pattern**2, axis=0))
    sign = np.where(
        np.sum(pattern * (abs(pattern) == abs(pattern).max(axis=1, keepdims=True)), axis=0) < 0, -1, 1
    )
    pattern, axes = (pattern * sign)[:, order], (axes * sign)[:, order]
    return pattern, axes.T @ axes
