"""People whose gaps in the covariates add a like variance to their theta. The kernels take each as a group."""

from typing import NamedTuple, Self

import numpy as np

from bayespsych.data.gaps import Gap

# Each costs the kernels as much as a group does.
MOST_IN_A_GROUP = 8
# A pattern is merged with another if that could move a coefficient by no more than about this many SEs.
TOLERANCE = 0.1


class GapStrata(NamedTuple):
    """Each person's `stratum`, and each stratum's `group`, in order, and mean `covariance` of unknown terms."""

    stratum: np.ndarray
    group: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, gaps: list[Gap], group: np.ndarray, scores: np.ndarray) -> Self:
        """Patterns of gaps, merged where the added variance would pull alike on the coefficients of `scores`."""
        spread, kind = x.std(axis=0), np.zeros(len(x), int)
        standard = (x - x.mean(axis=0)) / spread
        rough = np.linalg.solve(
            standard.T @ standard / len(x) + 0.05 * np.eye(len(spread)), standard.T @ scores
        )
        rough /= len(x) * max(scores.std(), 1e-12) * spread
        pulls = np.zeros((len(gaps) + 1, len(spread)))
        for number, gap in enumerate(gaps, 1):
            kind[gap.people] = number
            pulls[number, gap.terms] = gap.covariance @ rough[gap.terms] / spread[gap.terms]
        for own in range(group.max() + 1):
            kinds, place, sizes = np.unique(kind[group == own], return_inverse=True, return_counts=True)
            kind[group == own] = _merged(pulls[kinds], sizes)[place]
        found, stratum, sizes = np.unique(
            group * MOST_IN_A_GROUP + kind, return_inverse=True, return_counts=True
        )
        covariance = np.zeros((len(found), len(spread), len(spread)))
        for people, _, terms, unknown in gaps:
            covariance[stratum[people[0]], terms[:, None], terms] += unknown * len(people)
        return cls(stratum, found // MOST_IN_A_GROUP, covariance / sizes[:, None, None])


def _merged(pulls: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each pattern's stratum. The commonest founds the first, and the worst served founds each next one."""
    distances = [np.linalg.norm(pulls - pulls[sizes.argmax()], axis=1)]
    while len(distances) < MOST_IN_A_GROUP:
        harm = sizes * np.min(distances, axis=0)
        if harm.max() < TOLERANCE * np.sqrt(sizes.sum()):
            break
        distances.append(np.linalg.norm(pulls - pulls[harm.argmax()], axis=1))
    return np.argmin(distances, axis=0)
