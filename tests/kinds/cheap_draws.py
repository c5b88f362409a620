"""Draws without sampling. This is the only file here that knows the package's internals."""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

JITTER = 0.1


@contextmanager
def cheap_draws():
    """Within the block, `bp.sample` scatters its draws about the model's starting values.

    They have the shapes, labels and constraints of a posterior, and roughly its centre, but not its spread.
    """
    with (
        patch("bayespsych.engine.sampling.Course", _at_the_start),
        patch("bayespsych.engine.sampling.run_nuts", _scatter),
        patch("bayespsych.irt.model.shape.evidence", no_evidence),
    ):
        yield


def no_evidence(*_):
    return SimpleNamespace(log_factor=-1.0, estimate=0.0, others={}, frame=None)


def _at_the_start(target, *_):
    nothing = {
        "lay": lambda: None,
        "passes": lambda *_: True,
        "record": {},
        "warm_up": 500,
        "depth": 10,
        "rate": 0.8,
    }
    return SimpleNamespace(density=None, start=lambda _: target.start, **nothing)


def _scatter(density, start, *, seed, chains, draws, **_):
    rng, centre = np.random.default_rng(seed), start(seed)
    points = centre + JITTER * rng.standard_normal((chains, draws, len(centre)))
    lp = -0.5 * (((points - centre) / JITTER) ** 2).sum(axis=-1)
    return points, {"diverging": np.zeros(lp.shape, bool), "lp": lp, "energy": -lp}
