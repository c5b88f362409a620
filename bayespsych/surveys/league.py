"""Groups in order of their means, and which of their differences are clear."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayespsych.data.estimates import covariance, tailed
from bayespsych.draws import tails
from bayespsych.errors import DataError
from bayespsych.methods import Plot
from bayespsych.surveys.domains import ByGroup, named

MOST_GROUPS = 300


@dataclass(frozen=True, eq=False, repr=False)
class League:
    """A league table. A difference is clear if its own interval leaves out zero, however many there are.

    Attributes
    ----------
    table : DataFrame
        From the highest ``mean`` down, with its ``se`` and interval; the ``best_rank`` and ``worst_rank`` that
        the clear differences allow; and the groups that each is ``not_clearly_different_from``.
    differences, errors, clear : DataFrame
        Each row's mean less each column's, the standard error of that, and whether it is clear.
    prob : float
    """

    table: pd.DataFrame
    differences: pd.DataFrame
    errors: pd.DataFrame
    clear: pd.DataFrame
    prob: float

    @classmethod
    def of(cls, means: ByGroup, prob: float) -> Self:
        if not 1 < len(means.figures) <= MOST_GROUPS:
            raise DataError(
                f"A league table has 2 to {MOST_GROUPS} groups, and by= makes {len(means.figures):,}."
            )
        table = means.table("mean", {}, prob).set_axis(
            pd.Index(map(named, means.figures), name=" / ".join(means.by))
        )
        order = np.argsort(-table["estimate"].to_numpy(), kind="stable")
        table, figures = table.iloc[order], [list(means.figures.values())[k] for k in order]
        between, estimate = covariance(figures), table["estimate"].to_numpy()
        freedom = np.minimum.outer(*[[figure.freedom for figure in figures]] * 2)
        variance = (between.diagonal()[:, None] + between.diagonal() - 2 * between).clip(0)
        errors, differences = np.where(freedom, np.sqrt(variance), np.nan), estimate[:, None] - estimate
        clear = abs(differences) > tailed(ndtri(tails(prob)[1]), freedom) * errors
        alike = ~clear & ~np.eye(len(table), dtype=bool)
        table = table[["n", "estimate", "se", "lower", "upper"]].set_axis(
            ["n", "mean", "se", "mean_lower", "mean_upper"], axis=1
        )
        table = table.assign(
            best_rank=1 + (clear & (differences < 0)).sum(axis=1),
            worst_rank=len(table) - (clear & (differences > 0)).sum(axis=1),
            not_clearly_different_from=[", ".join(table.index[row]) for row in alike],
        )
        first, second, third = (
            pd.DataFrame(x, table.index, table.index.rename(None)) for x in (differences, errors, clear)
        )
        return cls(table, first, second, third, prob)

    def pairs(self) -> pd.DataFrame:
        """Each pair once, the ``higher`` group first: the ``difference``, its ``se``, and whether it is ``clear``."""
        row, column = np.triu_indices(len(self.table), 1)
        index = pd.MultiIndex.from_arrays(
            [self.table.index[row], self.table.index[column]], names=["higher", "lower"]
        )
        matrices = {"difference": self.differences, "se": self.errors, "clear": self.clear}
        return pd.DataFrame(
            {name: matrix.to_numpy()[row, column] for name, matrix in matrices.items()}, index
        )

    def __repr__(self) -> str:
        return self.table.to_string(float_format="{:.2f}".format, max_colwidth=60)

    plot_means = Plot("surveys.plots:league")
    plot_differences = Plot("surveys.plots:differences")
