"""Which items run against the others. Every subject takes its verdict from here."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayespsych.errors import listing

if TYPE_CHECKING:
    from bayespsych.data.responses import Responses

SAMPLED_CELLS = 2_000_000
# Two items are related through at least this many people, or half of a smaller sample.
FEWEST_SHARED = 10


class Polarity(NamedTuple):
    """The items that run `against` a larger set, and the `ties`: two sets of one size that oppose each other."""

    against: list[str]
    ties: list[list[list[str]]]

    def sentences(self) -> list[str]:
        """The findings in words."""
        found = [
            f"Probably reversed or miskeyed: one of two sets that run against each other, ({listing(first)}) "
            f"and ({listing(second)}). The data cannot say which."
            for first, second in self.ties
        ]
        if against := listing(self.against):
            found.append(f"Probably reversed or miskeyed, since they run against the other items: {against}.")
        return [f"{words} Nothing was flipped; see reverse= and key=." for words in found]


def probably_reversed(data: "Responses") -> list[str]:
    """Every item that may need reversing, which in a tie is both sets."""
    found = polarity(data)
    named = {*found.against, *(item for tie in found.ties for side in tie for item in side)}
    return [item for item in data.items if item in named]


def polarity(data: "Responses") -> Polarity:
    """Split each set of items that people answered together into its two directions."""
    from scipy.sparse.csgraph import connected_components

    found = Polarity([], [])
    varying = np.array([len(counts) > 1 for counts in data.score_counts.values()])
    if varying.sum() < 2 or len(data.people) < 4:
        return found
    size = min(len(data.people), SAMPLED_CELLS // len(varying) + 2_000)
    scores = data.score_array(np.linspace(0, len(data.people) - 1, size).astype(int))[:, varying]
    names, seen = np.array(data.items, dtype=object)[varying], ~np.isnan(scores)
    centred = np.where(seen, scores - np.nansum(scores, 0) / np.maximum(seen.sum(0), 1), 0)
    z = centred / np.maximum(np.sqrt((centred**2).sum(0)), 1e-300)
    island = np.zeros(len(names), int)
    if not seen.all():
        shared = seen.T.astype(np.float32) @ seen.astype(np.float32)
        fewest = min(FEWEST_SHARED, seen.any(axis=1).sum() / 2)
        island = connected_components(shared >= fewest, directed=False)[1]
    for members in (np.flatnonzero(island == k) for k in np.flatnonzero(np.bincount(island) > 1)):
        # The first component's signs tell the sides apart. Plain item-rest correlations cannot, because a
        # reversed item spoils the rest score of every sound one.
        negative = _first_component(z[:, members]) < 0
        fewer, more = sorted((members[negative], members[~negative]), key=len)
        opposed = _opposed(z, seen, fewer, more)
        if len(fewer) < len(more):
            found.against.extend(names[fewer[opposed]])
        elif opposed.mean() + _opposed(z, seen, more, fewer).mean() > 1:
            found.ties.append(sorted(sorted(names[side]) for side in (fewer, more)))
    return found


def _first_component(z: np.ndarray) -> np.ndarray:
    """The items' loadings, from the smaller of the two matrices of cross-products."""
    if len(z) < z.shape[1]:
        return np.linalg.eigh(z @ z.T)[1][:, -1] @ z
    return np.linalg.eigh(z.T @ z)[1][:, -1]


def _opposed(z: np.ndarray, seen: np.ndarray, side: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Which items of `side` clearly fall as the `other` side rises, among the people who answered both."""
    both = seen[:, side] & seen[:, other].any(axis=1, keepdims=True)
    own, rest, n = z[:, side] * both, z[:, other].sum(axis=1, keepdims=True) * both, both.sum(axis=0)
    r = (own * rest).sum(0) / np.maximum(np.sqrt((own**2).sum(0) * (rest**2).sum(0)), 1e-300)
    return (r * np.sqrt(n) < -2) | ((r < -0.5) & (2 * n >= seen[:, side].sum(axis=0)))
