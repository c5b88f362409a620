"""Ratings from the many-facet model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayespsych.errors import ModelError, require_whole
from bayespsych.raters.sheets import drawn_categories


def ratings(
    people: int,
    raters: int,
    criteria: int = 4,
    *,
    each: int = 2,
    steps: Sequence[float] = (-2, 0, 2),
    sd: float = 1.5,
    severity_sd: float = 0.5,
    halo_sd: float = 0.7,
    erratic: int = 0,
    central: int = 0,
    seed: int | None = None,
) -> pd.DataFrame:
    """Ratings from the rating-scale model, with `each` person's raters drawn at random.

    Parameters
    ----------
    people, raters, criteria, each : int
        The criteria's difficulties run from -0.5 to 0.5.
    steps : sequence of float
        Scores run from 0 to their number.
    sd, severity_sd, halo_sd : float
        In logits. Severities are centred.
    erratic, central : int
        The first `erratic` raters give a third of their scores at random. For the last `central` the steps lie
        twice as far apart.
    seed : int, optional

    Returns
    -------
    DataFrame
        ``person``, ``rater``, ``criterion`` and ``score``, and the true ``theta`` and ``severity``.

    Examples
    --------
    >>> bp.simulate.ratings(100, 5, seed=1).shape
    (800, 6)
    """
    for name, value in {"people": people, "raters": raters, "criteria": criteria, "each": each}.items():
        require_whole(value, name, 1)
    if each > raters:
        raise ModelError(f"each={each} needs at least as many raters, not {raters}.")
    rng = np.random.default_rng(seed)
    theta, severity = rng.normal(0, sd, people), rng.normal(0, severity_sd, raters)
    severity -= severity.mean()
    person, criterion = np.arange(people).repeat(each * criteria), np.tile(np.arange(criteria), people * each)
    rater = rng.random((people, raters)).argsort(axis=1)[:, :each].ravel().repeat(criteria)
    at = theta[person] + rng.normal(0, halo_sd, people * each).repeat(criteria) - severity[rater]
    at -= (criterion - (criteria - 1) / 2) / max(criteria - 1, 1)
    score = drawn_categories(at[:, None] - np.outer(1 + (rater >= raters - central), steps), rng)
    slips = (rater < erratic) & (rng.random(len(score)) < 1 / 3)
    score[slips] = rng.integers(len(steps) + 1, size=slips.sum())
    names = np.array([f"r{k + 1:0{len(str(raters))}}" for k in range(raters)])
    table = pd.DataFrame(
        {"person": person + 1, "rater": names[rater], "criterion": np.char.mod("c%d", criterion + 1)}
    )
    return table.assign(score=score, theta=theta[person], severity=severity[rater])
