"""How covariates become the columns of a latent regression, gaps and all."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from bayespsych.data.gaps import Gap, expected, moments, steadied
from bayespsych.data.grouping import answered, ordered_labels
from bayespsych.data.weighting import population_weights
from bayespsych.errors import DataError, listing, require_known

if TYPE_CHECKING:
    from bayespsych.data.responses import Responses

MOST_LEVELS = 50


@dataclass(frozen=True)
class Missing:
    """How many of the fitted `people` lack a covariate, how many lack each, and what was done."""

    people: int
    by_covariate: Mapping[str, int]
    treatment: str = "kept, with each gap taken as missing at random and integrated out"

    @classmethod
    def of(cls, data: "Responses") -> Self | None:
        absent = data.covariates[answered(data)].isna()
        counts = {str(column): int(n) for column, n in absent.sum().items() if n}
        return cls(int(absent.any(axis=1).sum()), counts) if counts else None


@dataclass(frozen=True)
class Regressors:
    """The terms of a latent regression, and their distribution in each group.

    Attributes
    ----------
    terms : list of (column, level)
        A number enters as it is, with level None. Text enters as one indicator for each level but the first.
    levels : mapping
        Every level of each text covariate.
    centres : list of list of float
        Each group's mean of each term. Terms are centred there, so ``group_mean`` is the whole group's.
    covariances, sizes : lists
        Each group's covariances of the terms, and its people. A fit saved in format 1 has none.
    of_clusters : list of str
        The covariates that describe whole clusters, and so are known or missing for a cluster at a time.
    missing : Missing or None
    """

    terms: list[tuple[str, str | None]]
    levels: Mapping[str, list[str]]
    centres: list[list[float]]
    covariances: list[list[list[float]]] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    of_clusters: list[str] = field(default_factory=list)
    missing: Missing | None = None

    @classmethod
    def of(cls, data: "Responses", group: np.ndarray) -> Self:
        """The coding of the data's covariates. Refuses one whose effect the data cannot separate."""
        counted = answered(data)
        terms, levels = _terms(data.covariates, counted)
        coding = cls(terms, levels, [], of_clusters=_of_clusters(data, counted))
        x, group = coding.uncentred(data)[counted], group[counted]
        weight = population_weights(data)[counted]
        complete, shared = ~np.isnan(x).any(axis=1), coding._shared
        if np.isnan(x[:, shared]).any():
            centres, _, filled = moments(x[:, shared], group, weight)
            x[:, shared] = filled + centres[group]
        # Who has a gap may depend on the responses, and then the known values alone would mislead.
        beside = np.column_stack([x, _normal(rough_scores(data)[counted])]) if np.isnan(x).any() else x
        centres, covariances, filled = moments(beside, group, weight)
        own, spread = slice(len(terms)), np.maximum(np.nanstd(x, axis=0), np.finfo(float).tiny)
        left = _left(filled[:, own] / spread)
        spent = left < 1e-6
        if not complete.all() and complete.sum() > len(terms) + len(centres):
            # Filling blurs an exact relation, and complete rows can show one that the others break.
            rows = pd.DataFrame(x[complete] / spread)
            spent |= (left < 0.1) & (_left(rows - rows.groupby(group[complete]).transform("mean")) < 1e-6)
        if spent.any():
            raise DataError(
                f"The covariate {coding.names[spent.argmax()]!r} follows from the groups and the covariates "
                "before it, so it has no effect of its own. Take it out of covariates=."
            )
        found = centres[:, own].tolist(), covariances[:, own, own].tolist(), np.bincount(group).tolist()
        return cls(terms, levels, *found, coding.of_clusters, Missing.of(data))

    @property
    def names(self) -> list[str]:
        return [column if level is None else f"{column}={level}" for column, level in self.terms]

    def matrix(self, data: "Responses", group: np.ndarray) -> tuple[np.ndarray, list[Gap]]:
        """The centred terms ``(person, covariate)``, each gap at its mean given the person's other terms."""
        x, shared = self.uncentred(data) - np.array(self.centres)[group], self._shared
        if not np.isnan(x).any():
            return x, []
        if not self.covariances:
            raise DataError(
                f"This fit was saved before gaps in covariates were modelled, and "
                f"{listing(data.people[np.isnan(x).any(axis=1)], 5)} have some. Use fit.refit(), or leave them out."
            )
        covariances = steadied(np.array(self.covariances), np.array(self.sizes))
        # What is unknown of a cluster is the same for all its people, so it is left to the cluster's effect.
        x[:, shared] = expected(x[:, shared], group, covariances[:, shared][:, :, shared])[0]
        return expected(x, group, covariances)

    def uncentred(self, data: "Responses") -> np.ndarray:
        """The terms ``(person, covariate)``, NaN where missing."""
        table = data.covariates
        for column in dict(self.terms):
            if column not in table:
                raise DataError(f"The population model uses {column!r}. Read the data with covariates=.")
            known = table[column].dropna()
            if column in self.levels:
                for level in known.astype(str).unique():
                    require_known(level, self.levels[column], f"level of {column!r}:", DataError)
            elif len(known) and not pd.api.types.is_numeric_dtype(known):
                raise DataError(f"The covariate {column!r} was a number in the fit, but holds text here.")
            elif len(endless := known.index[np.isinf(known.to_numpy(dtype=float))]):
                raise DataError(
                    f"The covariate {column!r} is infinite for {listing(endless, 5)}. Mend it, or leave it blank."
                )
        columns = [table[c] if level is None else table[c].astype(str) == level for c, level in self.terms]
        x = np.column_stack([column.to_numpy(dtype=float, na_value=np.nan) for column in columns])
        return np.where(table[[column for column, _ in self.terms]].isna(), np.nan, x)

    @property
    def _shared(self) -> np.ndarray:
        return np.array([column in self.of_clusters for column, _ in self.terms])


def rough_scores(data: "Responses") -> np.ndarray:
    """Each person's mean distance from the means of the items that they answered."""
    total, count = np.zeros((2, len(data.people)))
    for item in data.items:
        scores = data.answer_scores[item][data.answers[item].codes]
        if (seen := ~np.isnan(scores)).any():
            total[seen] += scores[seen] - scores[seen].mean()
            count += seen
    return total / np.maximum(count, 1)


def _normal(scores: np.ndarray) -> np.ndarray:
    """Normal scores, in which a covariate's mean is nearer a straight line than in skewed sums."""
    from scipy.special import ndtri

    return ndtri(pd.Series(scores).rank().to_numpy() / (len(scores) + 1))


def _terms(
    table: pd.DataFrame, counted: np.ndarray
) -> tuple[list[tuple[str, str | None]], dict[str, list[str]]]:
    terms, levels = list[tuple[str, str | None]](), {}
    for column in map(str, table):
        if (values := table[column][counted].nunique()) < 2:
            fault = "does not vary" if values else "is missing for everyone who gave a response"
            raise DataError(f"The covariate {column!r} {fault}. Take it out of covariates=.")
        if pd.api.types.is_numeric_dtype(table[column]):
            terms.append((column, None))
            continue
        levels[column] = ordered_labels(table[column])
        if len(levels[column]) > MOST_LEVELS:
            raise DataError(
                f"The covariate {column!r} has {len(levels[column])} text levels, and the limit is "
                f"{MOST_LEVELS}. Give schools or districts as cluster=."
            )
        terms += [(column, level) for level in levels[column][1:]]
    return terms, levels


def _of_clusters(data: "Responses", counted: np.ndarray) -> list[str]:
    """The covariates with one value in each cluster, unless most of their gaps are single people's."""
    if data.cluster is None:
        return []
    table = data.covariates[counted]
    roles = [role[counted].to_numpy() for role in (data.group, data.cluster) if role is not None]
    values = table.groupby(roles).transform("nunique")
    return [
        str(c) for c in table if values[c].max() == 1 and 2 * (values[c] == 0).sum() >= table[c].isna().sum()
    ]


def _left(standard: np.ndarray | pd.DataFrame) -> np.ndarray:
    """The SD of each centred column that the columns before it leave."""
    diagonal = np.abs(np.diag(np.linalg.qr(standard, mode="r"))) / np.sqrt(len(standard))
    return np.pad(diagonal, (0, standard.shape[1] - len(diagonal)))
