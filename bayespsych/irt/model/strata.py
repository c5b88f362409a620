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
        for number, gap in enumerate(gaps, 1):
            kind[gap.people] = number
        for own in range(group.max() + 1):
            # Each group's own coefficients, since those of opposite signs would cancel.
            members = group == own
            standard = (x[members] - x[members].mean(axis=0)) / spread
            products = standard.T @ standard + 0.05 * len(standard) * np.eye(len(spread))
            rough = np.linalg.solve(products, standard.T @ scores[members])
            rough /= max(scores[members].std(), 1e-12) * spread
            kinds, place, sizes = np.unique(kind[members], return_inverse=True, return_counts=True)
            pulls = np.zeros((len(kinds), len(spread)))
            for row in np.flatnonzero(kinds):
                *_, terms, unknown = gaps[kinds[row] - 1]
                pulls[row, terms] = unknown @ rough[terms] / spread[terms]
            kind[members] = _merged(pulls, sizes)[place]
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
