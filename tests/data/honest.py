"""Simulated tables that no guard should refuse, and the same tables spoiled.

`python -m tests.data.honest` prints the share of each kind that is refused.
"""

import numpy as np
import pandas as pd

import bayespsych as bp

SIZES = (8, 15, 30, 100, 400, 1500)


def _latent(rng, n, k, traits=1):
    loadings = rng.uniform(0.35, 0.85, k)
    theta = rng.normal(size=(n, traits))[:, np.arange(k) % traits]
    return theta * loadings + rng.normal(size=(n, k)) * np.sqrt(1 - loadings**2)


def _graded(rng, latent, top, centre=0.0, width=1.4):
    cuts = np.linspace(-width, width, top + 2)[1:-1] * 1.3 + centre
    return np.searchsorted(cuts, latent + rng.normal(0, 0.4, latent.shape[1]))


def _mixed(rng, n, k):
    latent = _latent(rng, n, k + 3)
    tops = [1] * k + [rng.integers(2, 4), rng.integers(2, 5), rng.choice([4, 6, 10])]
    return np.hstack([_graded(rng, latent[:, [j]], top) for j, top in enumerate(tops)])


def _weak(rng, n, k):
    latent = _latent(rng, n, k)
    latent[:, 0], latent[:, 1] = rng.normal(size=n), -latent[:, 1]
    return _graded(rng, latent, rng.choice([1, 4]))


def _booklets(rng, n, k):
    scores = _graded(rng, _latent(rng, n, 2 * k), rng.choice([1, 2]))
    return np.where((np.arange(n)[:, None] + np.arange(2 * k)) % 3, scores, np.nan)


HONEST = {
    "right or wrong": lambda rng, n, k: _graded(rng, _latent(rng, n, k), 1),
    "ratings": lambda rng, n, k: 1 + _graded(rng, _latent(rng, n, k), rng.choice([3, 4, 6, 8, 9])),
    "bipolar": lambda rng, n, k: _graded(rng, _latent(rng, n, k), 6, rng.normal(0, 0.3)) - 3,
    "rare top categories": lambda rng, n, k: _graded(rng, _latent(rng, n, k), rng.choice([3, 4]), 1.7, 1.2),
    "rare symptoms": lambda rng, n, k: _graded(rng, _latent(rng, n, k), 1, 2.0),
    "mixed format": _mixed,
    "a weak and a miskeyed item": _weak,
    "subscales": lambda rng, n, k: 1 + _graded(rng, _latent(rng, n, k + 4, 3), 4),
    "booklets": _booklets,
    "counts": lambda rng, n, k: rng.poisson(np.exp(rng.uniform(-0.5, 2) + 0.7 * _latent(rng, n, k))),
    "percentages": lambda rng, n, k: np.clip(np.round(65 + 18 * _latent(rng, n, k)), 0, 100),
    "continuous": lambda rng, n, k: np.round(_latent(rng, n, k) * rng.uniform(1, 3, k), 2),
    "times": lambda rng, n, k: np.round(np.exp(6 + 0.6 * _latent(rng, n, k))),
}


def table(kind, n, seed):
    rng = np.random.default_rng([seed, n])
    scores = HONEST[kind](rng, n, rng.integers(4, 16))
    frame = pd.DataFrame(scores.astype(float)).add_prefix("q")
    if kind == "mixed format" and seed % 2:
        frame = frame.rename(columns={frame.columns[-1]: "essay"})
    words = {name: chr(97 + j % 26) + "aeiou"[j // 26] + "word" for j, name in enumerate(frame)}
    return frame.rename(columns=words) if seed % 4 == 3 else frame


def _coded(kind, code):
    def spoil(n, seed):
        frame = table(kind, n, seed)
        cells = np.random.default_rng(seed).random(frame.shape) < 0.03
        cells[0, 0] = True
        return frame.mask(cells, code(frame.max(axis=None)))

    return spoil


def _with_background(kind):
    def spoil(n, seed):
        frame = table(kind, n, seed)
        return frame.assign(site=frame.min(axis=None) + np.random.default_rng(seed).integers(0, 2, n))

    return spoil


SPOILED = {
    "6 on right or wrong": _coded("right or wrong", lambda top: 6),
    "a code two above the ratings": _coded("ratings", lambda top: top + 2),
    "99 among ratings": _coded("ratings", lambda top: 99),
    "255 among percentages": _coded("percentages", lambda top: 255),
    "-9 among counts": _coded("counts", lambda top: -9),
    "a background column": _with_background("ratings"),
    "a background column in the items' range": _with_background("right or wrong"),
}


def refusal(frame):
    try:
        bp.read_responses(frame)
    except bp.DataError as error:
        return str(error)
    return None


if __name__ == "__main__":
    makers = {kind: lambda n, seed, kind=kind: table(kind, n, seed) for kind in HONEST} | SPOILED
    shares = {
        kind: {n: np.mean([bool(refusal(make(n, seed))) for seed in range(1000, 1025)]) for n in SIZES}
        for kind, make in makers.items()
    }
    shares = pd.DataFrame(shares).T
    print(shares.to_string(), f"\nHonest tables refused: {shares.loc[list(HONEST)].mean(axis=None):.2%}")
