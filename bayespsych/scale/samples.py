"""Users' columns of scores, checked and lined up with their clusters."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data import SurveyWeights
from bayespsych.data.strays import ENOUGH, stray_codes
from bayespsych.data.traits import require_one_trait
from bayespsych.errors import DataError, listing, warn

SCORE_COLUMNS = ("theta", "scale_score")
SHRUNK_METHODS = ("eap", "sum-eap", "map")
# That of a plausible value, in names such as PISA's PV1MATH and the IEA's ASMMAT01.
SET_NUMBER = re.compile(r"(?i)(?<=pv)\d\d?(?!\d)|(?<=^[ab]s[msr][a-z]{3}0)[1-5]$")
INSTEAD = "Use fit.gap(a, b) of a fit with group=, or that fit's plausible values."


@dataclass(frozen=True, eq=False)
class Sample:
    """One set of people with one or more columns of scores."""

    name: str
    # Each is (imputation, person). Plain scores are one imputation.
    columns: list[np.ndarray]
    # Each person's, if any.
    cluster: np.ndarray | None
    # Which of the rows that were given are complete, and so are here.
    kept: np.ndarray
    # A design that all the samples share, and these people's positions in it.
    survey: SurveyWeights | None = None
    rows: Any = None

    @property
    def weight(self) -> np.ndarray | None:
        return None if self.survey is None else self.survey.weight.to_numpy()[self.rows]

    @cached_property
    def freedom(self) -> int:
        """The degrees of freedom that the survey's design gives these people."""
        assert self.survey is not None
        return self.survey.select(self.rows[self.survey.weight.to_numpy()[self.rows] > 0]).freedom

    @property
    def size(self) -> int:
        return self.columns[0].shape[1]

    @property
    def effective_units(self) -> float:
        """The number of people, or of equal clusters that would say as much as these (Kish's number)."""
        if self.cluster is None:
            return self.size if self.survey is None else self.freedom + 1
        return self.size**2 / float((pd.Series(self.cluster).value_counts() ** 2).sum())


def imputations(samples: Sequence[Sample]) -> list[list[np.ndarray]]:
    """Every column of scores, once for each plausible value."""
    columns = [column for sample in samples for column in sample.columns]
    counts = {len(column) for column in columns} - {1}
    if len(counts) > 1:
        raise DataError(f"The tables hold different numbers of plausible values: {sorted(counts)}.")
    return [[column[k % len(column)] for column in columns] for k in range(max(counts, default=1))]


def group_samples(scores: Mapping[str, Any], cluster: Any = None, **reading: Any) -> list[Sample]:
    """One sample for each group's scores.

    `cluster` is one array for each group, or one Series whose index holds every group's.
    """
    for name, group in scores.items():
        _refuse_shrunk(group, name)
    groups = list(scores.values())
    if cluster is None:
        cluster = [None] * len(groups)
    elif isinstance(cluster, pd.Series) and all(isinstance(g, pd.Series | pd.DataFrame) for g in groups):
        if groups[0].index.isin(groups[1].index).any():
            raise DataError("The groups share index labels, so give cluster= as one array for each group.")
        cluster = [cluster] * len(groups)
    elif not isinstance(cluster, list | tuple) or [np.ndim(c) for c in cluster] != [1] * len(groups):
        raise DataError(
            f"cluster= takes {len(groups)} arrays, one for each set of scores, "
            "or one Series with the index of the scores."
        )
    return [
        paired_sample({name: group}, labels, **reading)
        for (name, group), labels in zip(scores.items(), cluster, strict=True)
    ]


def paired_sample(
    scores: Mapping[str, Any],
    cluster: Any = None,
    *,
    beside: pd.DataFrame | None = None,
    missing: Sequence[float] | None = None,
    plausible: bool = False,
    survey: Any = None,
) -> Sample:
    """One sample from columns about the same people, without the rows that lack a score or a `beside`."""
    name, first = next(iter(scores.items()))
    columns = [_numbers(first, name, missing, plausible)]
    for other, column in list(scores.items())[1:]:
        columns.append(_numbers(lined_up(column, first, other), other, missing, plausible))
    kept = ~np.isnan(np.vstack(columns)).any(axis=0)
    if beside is not None:
        kept &= beside.notna().all(axis=1).to_numpy()
    if kept.sum() < 2:
        raise DataError(f"At least two people need a score in {name}; there are {kept.sum()}.")
    if not kept.all():
        warn(f"Left out {(~kept).sum():,} of the {len(kept):,} people in {name}, who have a missing value.")
    if cluster is not None:
        cluster = np.asarray(lined_up(cluster, first, "cluster="), dtype=object)[kept]
        if lost := int(pd.isna(cluster).sum()):
            raise DataError(f"cluster= is missing for {lost:,} in {name}. Fill it in, or leave them out.")
    rows = _rows_in(survey, first, name)
    if rows is not None and cluster is not None:
        raise DataError("A survey's design already allows for its clusters. Leave out cluster=.")
    columns = [column[:, kept] for column in columns]
    return Sample(name, columns, cluster, kept, *(() if rows is None else (survey, rows[kept])))


def _rows_in(survey: Any, scores: Any, name: str) -> np.ndarray | None:
    """The positions of the scores' people in a survey, if there is one."""
    if survey is None and getattr(scores, "attrs", {}).get("survey"):
        raise DataError(
            f"The scores in {name} come from a survey. Give survey=fit.data.survey, or survey=False to describe "
            "only the sample."
        )
    if survey is None or survey is False:
        return None
    if not isinstance(survey, SurveyWeights) or not isinstance(scores, pd.Series | pd.DataFrame):
        raise DataError(
            "Here survey= takes data.survey, with scores that are indexed by those data's IDs. For a table that "
            "holds both the scores and the design, use bp.read_scores."
        )
    return survey.positions(scores.index)


def lined_up(values: Any, scores: Any, name: str) -> Any:
    """`values` in the order of `scores`: by index if both have one, and otherwise as they stand."""
    if np.ndim(values) == 0:
        raise DataError(f"{name} takes a value for each person, such as a table's column; it is {values!r}.")
    indexed = all(isinstance(x, pd.Series | pd.DataFrame) for x in (values, scores))
    if indexed and not values.index.equals(scores.index):
        if not values.index.is_unique or not scores.index.isin(values.index).all():
            raise DataError(
                f"The index of {name} does not hold each person of the scores once. "
                "Give both one index, or pass arrays to match them by position."
            )
        return values.loc[scores.index]
    if len(values) != len(scores):
        raise DataError(f"{name} has {len(values):,} rows, but the scores have {len(scores):,}.")
    return values


def _numbers(scores: Any, name: str, missing: Sequence[float] | None, plausible: bool) -> np.ndarray:
    """Scores as ``(imputation, person)``, NaN where missing."""
    if np.ndim(scores) not in (1, 2):
        raise DataError(f"{name} must be a column of scores or a table of plausible values.")
    if isinstance(scores, xr.DataArray):
        scores = scores.to_pandas()
    table = pd.DataFrame(scores if np.size(scores) else [np.nan])
    require_one_trait(table.columns)
    named = all(re.search("(?i)pv|plausible", x) or SET_NUMBER.search(x) for x in map(str, table.columns))
    if table.shape[1] > 1 and not (plausible or named):
        raise DataError(
            f"{name} has {table.shape[1]} columns ({listing(table.columns, 4)}). Give one column of scores, "
            "or plausible=True if each column is a plausible value."
        )
    if named and getattr(scores, "attrs", {}).get("conditioned_on") == []:
        raise DataError(
            f"The plausible values in {name} come from a fit with no groups or covariates, so their relation "
            "to any other variable is shrunk. Fit again with that variable in group= or covariates=."
        )
    numbers = table.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if (bad := table.notna().to_numpy() & ~np.isfinite(numbers)).any():
        raise DataError(
            f"{name} holds {listing(pd.unique(table.to_numpy()[bad]), 4)}, not a finite number. "
            "Set missing scores to NaN."
        )
    numbers = np.where(np.isin(numbers, [] if missing is None else missing), np.nan, numbers)
    if missing is None or np.size(missing):
        # One plausible value shows the range as well as all do, given the others' extremes.
        seen = np.r_[numbers[:, 0], np.fmin.reduce(numbers[:, 1:]), np.fmax.reduce(numbers[:, 1:])]
        _refuse_codes(seen[~np.isnan(seen)], name)
    return numbers.T


def _refuse_shrunk(scores: Any, name: str) -> None:
    """Refuse scores that are known to be pulled towards a common mean, which would shrink a gap."""
    attrs = getattr(scores, "attrs", {})
    if isinstance(scores, pd.DataFrame) and "sd" in scores and "theta" in scores:
        raise DataError(
            f"{name} is a table of people's estimates. EAPs are shrunk towards the mean and other estimates "
            f"are spread by error, so neither gives the groups' gap. {INSTEAD}"
        )
    labels = [getattr(scores, "name", None), *getattr(scores, "columns", [])]
    method = attrs.get("method")
    for label in labels:
        called_eap = "eap" in re.findall("[a-z]+", str(label).lower())
        estimate = label in SCORE_COLUMNS or str(label).endswith("_theta")
        if called_eap or (estimate and method in SHRUNK_METHODS):
            raise DataError(
                f"The column {label!r} of {name} holds {(method or 'eap').upper()} scores, which are shrunk "
                f"towards the mean, and so is any gap in them. {INSTEAD}"
            )
    if "theta" in labels and method is None:
        warn(f"If the column 'theta' of {name} holds EAPs, its gaps are shrunk. {INSTEAD}")


def _refuse_codes(scores: np.ndarray, name: str) -> None:
    """Refuse values such as -99 and 999 that lie far from every other score."""
    # Among a few scores, a 9 or a gap at one end says little.
    few = len(scores) < ENOUGH
    strays = stray_codes(*np.unique(scores, return_counts=True), clearly=few)
    if codes := [int(code) for code in strays if abs(code) > (10 if few else 8)]:
        rest = scores[~np.isin(scores, codes)]
        raise DataError(
            f"{name} holds {listing(codes)}, far from its other scores ({rest.min():g} to {rest.max():g}). "
            f"Give missing={codes} if that marks a missing score, or missing=[] if it is a real one."
        )
