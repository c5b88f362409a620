"""People's survey weights and replicates: the one place from which a population figure gets its variance."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data.estimates import Replicated
from bayespsych.data.replication import GivenReplicates, Replication, StratifiedUnits
from bayespsych.errors import DataError, listing


@dataclass(frozen=True, eq=False, repr=False)
class SurveyWeights:
    """A `Survey` as it was read from a table. It is ``data.survey``.

    Attributes
    ----------
    weight : Series
        By person.
    sample : int array (person,)
        The position in `parts` of each person's separately sampled country or year.
    parts : mapping
        Each sample's replicates, under a number that names its stream of random numbers.
    about : str
        The design, as a phrase.
    """

    weight: pd.Series
    sample: np.ndarray
    parts: Mapping[int, Replication]
    about: str

    def __repr__(self) -> str:
        return f"Survey: {self.about}."

    @cached_property
    def members(self) -> list[np.ndarray]:
        """The positions of each sample's people."""
        return positions_by(self.sample)

    @cached_property
    def _place(self) -> np.ndarray:
        place = np.empty(len(self.sample), int)
        for rows in self.members:
            place[rows] = np.arange(len(rows))
        return place

    def select(self, rows: Any) -> Self:
        """Some people, by position. The design stays whole, as the analysis of a subgroup needs."""
        if isinstance(rows, slice) or np.asarray(rows).dtype == bool:
            rows = np.arange(len(self.sample))[rows]
        if len(rows) == len(self.sample) and (rows == np.arange(len(rows))).all():
            return self
        present, sample = np.unique(self.sample[rows], return_inverse=True)
        keys, place = np.array(list(self.parts))[present].tolist(), self._place[rows]
        own = zip(keys, positions_by(sample), strict=True)
        parts = {key: self.parts[key].select(place[among]) for key, among in own}
        return type(self)(self.weight.iloc[rows], sample, parts, self.about)

    def positions(self, people: pd.Index) -> np.ndarray:
        """Those of some people, by their labels."""
        if (rows := self.weight.index.get_indexer(people)).min(initial=0) < 0:
            raise DataError(
                f"survey= has no weight for {listing(people[rows < 0], 4)}. The scores must be indexed by the "
                "IDs of the data that the survey was read with."
            )
        return rows

    def scaled(self, counted: np.ndarray, group: np.ndarray | int = 0) -> Self:
        """With weights whose mean is 1 among the `counted` people of each sample, and of each group within it."""
        cell = self.sample + len(self.parts) * np.asarray(group, int)
        total = np.bincount(cell, self.weight * counted)
        scale = np.bincount(cell, counted & (self.weight > 0)) / np.where(total > 0, total, np.inf)
        return replace(self, weight=self.weight * scale[cell])

    @classmethod
    def stacked(cls, surveys: Sequence[Self]) -> Self:
        """Surveys that were sampled apart, one after another."""
        starts = np.cumsum([0, *(len(survey.parts) for survey in surveys[:-1])])
        return cls(
            pd.concat([survey.weight for survey in surveys], ignore_index=True),
            np.concatenate([survey.sample + start for survey, start in zip(surveys, starts, strict=True)]),
            dict(enumerate(part for survey in surveys for part in survey.parts.values())),
            "; ".join(dict.fromkeys(survey.about for survey in surveys)),
        )

    @cached_property
    def factors(self) -> np.ndarray:
        """Each replicate's factor on its squared change."""
        return np.concatenate([np.full(part.count, part.factor) for part in self.parts.values()])

    @cached_property
    def freedom(self) -> int:
        """The degrees of freedom of a variance among these people. With 0, they have no standard error."""
        return sum(part.freedom for part in self.parts.values())

    @property
    def linear(self) -> bool:
        """Whether some replicates are only derivatives, which a statistic that moves in jumps does not have."""
        return bool(self.factors.max() > 1e6)

    def changes(self, values: Any) -> np.ndarray:
        """How each replicate changes the weighted totals of dense or sparse ``(person, feature)`` values."""
        weighted = values * self.weight.to_numpy()[:, None]
        if len(self.parts) == 1:
            return next(iter(self.parts.values())).changes(weighted)
        weighted = weighted if isinstance(weighted, np.ndarray) else weighted.tocsr()
        own = zip(self.parts.values(), self.members, strict=True)
        return np.vstack([part.changes(weighted[rows]) for part, rows in own])

    def totals(self, values: Any) -> np.ndarray:
        """The weighted totals, and below them a row for each replicate."""
        total = values.T @ self.weight.to_numpy()
        return np.vstack([total, total + self.changes(values)])

    def means(self, values: Any) -> np.ndarray:
        """The same for weighted means. They are NaN where a replicate leaves nobody."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.totals(values) / self._sizes

    @cached_property
    def _sizes(self) -> np.ndarray:
        return self.totals(np.ones((len(self.sample), 1)))

    def shifts(self, most: int) -> Iterator[np.ndarray]:
        """Each replicate's relative change of people's weights, times the root of its factor.

        Past `most`, replicates are added up under random signs, which keeps a total's variance but for noise.
        """
        count, ends = len(self.factors), np.cumsum([part.count for part in self.parts.values()])
        sizes = np.sqrt(self.factors) * np.random.default_rng(0).choice([-1, 1], count)
        for first in range(min(count, most)):
            mixtures = np.split(sizes * (np.arange(count) % most == first), ends[:-1])
            shift = np.zeros(len(self.sample))
            for part, rows, mixture in zip(self.parts.values(), self.members, mixtures, strict=True):
                shift[rows] = part.shift(mixture) if mixture.any() else 0
            yield shift

    def effect(self, values: np.ndarray) -> float:
        """The design effect of a mean: its variance over that in a simple random sample of as many people."""
        means = self.means(np.column_stack([values, values**2]))
        simple = (means[0, 1] - means[0, 0] ** 2) / np.count_nonzero(self.weight)
        return float(self.factors @ (means[1:, 0] - means[0, 0]) ** 2 / simple) if simple > 0 else 1.0

    def replicated(self, results: Any, freedom: int | None = None) -> Replicated:
        """A statistic with its variance, from its values ``(plausible value, row of totals, ...)``."""
        values = np.asarray(results, float)
        with np.errstate(invalid="ignore"):
            moves = (values[:, 1:] - values[:, :1]).reshape(len(values), len(self.factors), -1)
        ends = np.cumsum([part.count for part in self.parts.values()])[:-1]
        parts = dict(zip(self.parts, np.split(moves * np.sqrt(self.factors)[:, None], ends, 1), strict=True))
        return Replicated(values[:, 0], parts, self.freedom if freedom is None else freedom)

    def columns(self) -> pd.DataFrame:
        """The design by person, to be saved beside their scores. A reader then asks for ``survey="written"``.

        Samples of unlike designs have only their weights written.

        Examples
        --------
        >>> table = bp.simulate.survey(seed=1)
        >>> list(bp.read_responses(table, items="q*", survey=bp.Survey("weight", psu="school")).survey.columns())
        ['survey_weight', 'survey_sample', 'survey_stratum', 'survey_psu']
        """
        weight = self.weight.to_numpy()
        table = pd.DataFrame({"weight": weight, "sample": self.sample + 1})
        own = zip(self.parts.values(), self.members, strict=True)
        parts = [pd.DataFrame(part.columns(weight[rows]), rows) for part, rows in own]
        if len({(*part, each.factor) for part, each in zip(parts, self.parts.values(), strict=True)}) == 1:
            table = table.join(pd.concat(parts))
        return table.add_prefix("survey_").set_axis(self.weight.index)

    def arrays(self) -> Iterator[np.ndarray]:
        """Everything that a figure depends on."""
        yield from (self.weight.to_numpy(), self.sample)
        for part in self.parts.values():
            yield from (np.ascontiguousarray(x) for name, x in vars(part).items() if name[0] != "_")

    def to_dataset(self) -> xr.Dataset:
        """Everything but the people's labels, in a form that netCDF stores."""
        variables: dict[str, Any] = {"survey_weight": self.weight.to_numpy(), "survey_sample": self.sample}
        for k, part in enumerate(self.parts.values()):
            variables |= {f"survey_{k}_{name}": x for name, x in vars(part).items() if name[0] != "_"}
        return xr.Dataset(
            {name: ([f"{name}_{k}" for k in range(np.ndim(x))], x) for name, x in variables.items()},
            attrs={"survey": json.dumps({"about": self.about, "parts": list(self.parts)})},
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        """The inverse of `to_dataset`."""
        stored, parts = json.loads(dataset.attrs["survey"]), {}
        for k, key in enumerate(stored["parts"]):
            stem = f"survey_{k}_"
            own: dict[str, Any] = {
                str(n).removeprefix(stem): x.values[()] for n, x in dataset.items() if str(n).startswith(stem)
            }
            parts[key] = GivenReplicates(**own) if "shifts" in own else StratifiedUnits(**own)
        weight, sample = dataset["survey_weight"].values, dataset["survey_sample"].values
        return cls(pd.Series(weight, name="weight"), sample, parts, stored["about"])


def positions_by(codes: np.ndarray) -> list[np.ndarray]:
    """The positions of each code from 0 up."""
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max(initial=0))), kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes))[:-1]) if len(codes) else []
