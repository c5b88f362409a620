"""Simulated two-stage samples whose weights matter."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from bayespsych.errors import ModelError, require_whole

# The population's SDs: of schools' means, of schools' own gaps, and of pupils within a school and sex.
SCHOOL_SD, GAP_SD, PUPIL_SD = 0.45, 0.2, 0.85
MEASUREMENT_SD = 0.4
REPLICATES = 80


def survey(
    schools: int = 100,
    pupils: int = 20,
    *,
    countries: int = 1,
    gap: float = 0.3,
    items: int = 8,
    plausible_values: int = 5,
    replicates: bool = False,
    seed: Any = None,
) -> pd.DataFrame:
    """Simulate a sample of schools and of their pupils that takes too many extreme schools and weak boys.

    In the first country's population ``theta`` has mean 0, and girls lead by `gap`. Each sex has the variance
    ``attrs["variance"]``, which is 0.935. Each further country's mean is 0.1 higher, starting again after ten.

    Parameters
    ----------
    schools, pupils, countries : int
        An even number of schools in each country, and the pupils in each school.
    items : int
        2PL items ``q1``, ``q2``, ..., whose slopes and difficulties are ``attrs["a"]`` and ``attrs["b"]``.
    plausible_values : int
        Columns ``pv1``, ``pv2``, ..., on the scale ``500 + 100 * theta``.
    replicates : bool
        Also give 80 replicate weights ``rep1`` to ``rep80``, with Fay's coefficient 0.5.
    seed : int or Generator, optional

    Returns
    -------
    DataFrame
        With those columns, ``country``, ``school``, ``weight``, ``jk_zone``, ``jk_rep``, ``female`` and ``theta``.

    Examples
    --------
    >>> bp.simulate.survey(10, 5, seed=1)["jk_zone"].max().item()
    5
    """
    if require_whole(schools, "schools", 4) % 2:
        raise ModelError(f"Schools are paired in zones, so schools= must be even; it is {schools}.")
    rng, count = np.random.default_rng(seed), schools * require_whole(countries, "countries", 1)
    unit = np.repeat(np.arange(count), require_whole(pupils, "pupils", 1))
    (country, school), female = np.divmod(unit, schools), rng.integers(2, size=len(unit))

    def tilted(size: int, shift: Any, stretch: float) -> tuple[np.ndarray, np.ndarray]:
        """Standard normal values as a selective sample holds them, and their inverse chances of selection."""
        z = rng.normal(size=size)
        return (x := shift + stretch * z), stretch * np.exp((z**2 - x**2) / 2)

    level, school_weight = tilted(count, -0.2, 1.5)
    own, pupil_weight = tilted(len(unit), -0.3 * (1 - female), 1.1)
    expected = 0.1 * (country % 10) + SCHOOL_SD * level[unit]
    expected += (female - 0.5) * rng.normal(gap, GAP_SD, count)[unit]
    theta, weight = expected + PUPIL_SD * own, 20 * school_weight[unit] * pupil_weight
    zone, half = np.divmod(school, 2)
    columns = {"country": np.array([f"C{k + 1:02}" for k in range(countries)])[country], "school": school + 1}
    columns |= {"weight": weight, "jk_zone": zone + 1, "jk_rep": half, "female": female, "theta": theta}

    reliability = PUPIL_SD**2 / (PUPIL_SD**2 + MEASUREMENT_SD**2)
    estimate = expected + reliability * (rng.normal(theta, MEASUREMENT_SD) - expected)
    for k in range(plausible_values):
        columns[f"pv{k + 1}"] = 500 + 100 * rng.normal(estimate, PUPIL_SD * np.sqrt(1 - reliability))
    a, b = np.resize([1.0, 1.6, 1.3], items), np.linspace(-1.2, 1.2, items)
    for k in range(items):
        columns[f"q{k + 1}"] = (rng.random(len(unit)) < expit(a[k] * (theta - b[k]))).astype(int)
    for k, signs in enumerate(_hadamard() if replicates else ()):
        columns[f"rep{k + 1}"] = weight * (1 + signs[zone % REPLICATES] * (half - 0.5))
    table = pd.DataFrame(columns, copy=False)
    table.attrs = {"variance": SCHOOL_SD**2 + GAP_SD**2 / 4 + PUPIL_SD**2, "a": a.tolist(), "b": b.tolist()}
    return table


def _hadamard() -> np.ndarray:
    """Paley's, from the squares modulo the prime 79."""
    each = np.arange(prime := REPLICATES - 1)
    core = np.where(np.isin((each[:, None] - each) % prime, each[1:] ** 2 % prime), 1, -1)
    return np.pad(core, (1, 0), constant_values=1)
