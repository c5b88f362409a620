"""Standardised populations of theta for the studies."""

import numpy as np

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewness +1": lambda rng, n: (rng.gamma(4, size=n) - 4) / 2,
    "skewness -1": lambda rng, n: (4 - rng.gamma(4, size=n)) / 2,
    "two modes": lambda rng, n: rng.normal(rng.choice([-0.85, 0.85], n), np.sqrt(1 - 0.85**2)),
    "Student t, 5 df": lambda rng, n: rng.standard_t(5, n) * np.sqrt(3 / 5),
}
