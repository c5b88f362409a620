"""Everything about one gap, from a file of scores."""

import hashlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data import Sheet, Source, SurveyWeights, cells, open_table
from bayespsych.data.background import crossed
from bayespsych.data.code_guards import require_labels
from bayespsych.data.survey_columns import weights_of
from bayespsych.data.table import matching, several
from bayespsych.draws import summarize
from bayespsych.errors import DataError, listing, require_known
from bayespsych.scale.findings import PLAUSIBLE, Pliability
from bayespsych.scale.gaps import gap, percent_above
from bayespsych.scale.ordering import Dominance, dominance
from bayespsych.scale.reweighting import DRAWS, seeded
from bayespsych.scale.robustness import pliability
from bayespsych.scale.samples import SHRUNK_METHODS, group_samples


@dataclass(frozen=True, repr=False, eq=False)
class GapStudy:
    """A gap, how it depends on the cut, and whether it survives another scale.

    Attributes
    ----------
    names : pair of str
        The gap is the first group less the second.
    gap, percent_above : Dataset
    pliability : Pliability
    provenance : mapping
    dominance : Dominance or None
    scores : pair of DataFrame, or None
        The scores used. A gap from a population model has neither these nor `dominance`.
    survey : SurveyWeights or None
        The design of those scores. Under one there is no `dominance`.
    """

    names: tuple[str, str]
    gap: xr.Dataset
    percent_above: xr.Dataset
    pliability: Pliability
    provenance: Mapping[str, Any]
    dominance: Dominance | None = None
    scores: tuple[pd.DataFrame, pd.DataFrame] | None = None
    survey: SurveyWeights | None = None

    @classmethod
    def of_scores(
        cls,
        named: Mapping[str, pd.DataFrame],
        made: Mapping[str, Any],
        cuts: Any,
        limit: float,
        **options: Any,
    ) -> "GapStudy":
        """The gap between two groups' checked scores. `made` is their provenance, and `options` are `gap`'s."""
        (first, a), (second, b) = named.items()
        options |= {"missing": [], "plausible": True}
        bent, drawn = pliability("gap", a, b, limit=limit, **options), gap(a, b, **options)
        assert isinstance(bent, Pliability)
        percent, survey = percent_above(a, b, cuts, **options), options.pop("survey")
        ordering = None if survey else dominance(a, b, names=(first, second), **options)
        sampler = {"method": drawn.attrs["method"], "draws": drawn.sizes["draw"], "seed": options["seed"]}
        return cls(
            (first, second), drawn, percent, bent, {**made, "sampler": sampler}, ordering, (a, b), survey
        )

    @classmethod
    def of(cls, fit: Any, a: str, b: str, *, cuts: Any = None, limit: float = PLAUSIBLE) -> "GapStudy":
        """The gap between two groups of an IRT or linking fit, in its population model."""
        parts = fit.gap(a, b), fit.percent_above(a, b, cuts), fit.pliability(a, b, limit=limit)
        return cls((str(a), str(b)), *parts, fit.provenance)

    def __repr__(self) -> str:
        table = summarize(self.gap).to_string(float_format="{:.3f}".format)
        ordering = [] if self.dominance is None else [self.dominance.sentence]
        left_out = self.provenance["data"]["recodes"] if self.scores else []
        return "\n".join([" minus ".join(self.names), table, self.pliability.sentence, *ordering, *left_out])


def study_gap(
    source: Source,
    score: str | Sequence[str],
    group: str | Sequence[str],
    *,
    groups: Sequence[str] | None = None,
    cluster: str | None = None,
    survey: Any = None,
    missing: Sequence[Any] | None = None,
    plausible: bool = False,
    cuts: Any = None,
    limit: float = PLAUSIBLE,
    draws: int = DRAWS,
    seed: int | None = None,
    **layout: Any,
) -> GapStudy:
    """Run `gap`, `percent_above`, `pliability` and `dominance` on a table with a row for each person.

    Parameters
    ----------
    source : path or DataFrame
    score : str or list of str
        The column of scores, or those of plausible values.
    group, cluster : str
        Columns. Several for `group` are crossed.
    survey : Survey, the name of a ready one, or False
        As in `bayespsych.read_scores`.
    groups : pair of str
        The gap is the first less the second. By default the only two groups, in sorted order.
    missing, plausible, cuts, limit, draws, seed
        As in those functions.
    **layout
        As in `bayespsych.data.open_table`.

    Examples
    --------
    >>> table = pd.DataFrame({"x": range(100, 140), "sex": ["f", "m"] * 20})
    >>> study_gap(table, "x", "sex", seed=1).names
    ('f', 'm')
    """
    table, seed = open_table(source, **layout), seeded(seed)
    scores, (weights, notes) = score_columns(source, table, score, missing), weights_of(survey, table)
    for name in several(group):
        require_conditioned(scores.attrs, name)
    for name in [*several(group), *several(cluster)]:
        require_labels(name, table.text(name), table.rows, trustable=False)
    labels = crossed([table.text(name) for name in several(group)])
    names = _two_names(labels, groups)
    if cluster is None and "person" in table.columns:
        _refuse_repeats(table.text("person")[labels.isin(names)])
    named = {f"group {name!r}": scores[labels == name] for name in names}
    units = None if cluster is None else table.text(cluster, missing or ())
    # Codes are gone already, but `missing` also says whether to look for undeclared ones.
    checked: list[float] | None = None if missing is None or len(missing) else []
    samples = group_samples(named, units, missing=checked, plausible=plausible, survey=weights or survey)
    left_out = {
        f"have no {labels.name!r}": labels.isna().sum(),
        "are in other groups": (labels.notna() & ~labels.isin(names)).sum(),
        "have no score": sum((~sample.kept).sum() for sample in samples),
    }
    used = pd.concat([scores, labels, units, weights.weight if weights else None], axis=1, ignore_index=True)
    data = {
        "source": table.name,
        "checksum": hashlib.sha256(pd.util.hash_pandas_object(used).to_numpy().tobytes()).hexdigest(),
        "rows": len(scores),
        "recodes": [
            *table.notes,
            *notes,
            *(f"Left out {n:,} who {why}." for why, n in left_out.items() if n),
        ],
    }
    model = {"score": list(scores), "group": labels.name, "groups": names, "cluster": cluster, "limit": limit}
    made = {"data": data, "model": model | {"missing_codes": list(missing or ())}}
    kept = {
        name: pd.DataFrame(each.columns[0].T, each.rows) for name, each in zip(names, samples, strict=True)
    }
    clusters = None if cluster is None else [sample.cluster for sample in samples]
    return GapStudy.of_scores(
        kept, made, cuts, limit, cluster=clusters, survey=weights, draws=draws, seed=seed
    )


def score_columns(source: Source, table: Sheet, score: Any, missing: Any) -> pd.DataFrame:
    """A table's scores or plausible values, with what is known of how they were made in ``attrs``."""
    columns = matching(score, table.columns, "column of scores")
    stems = Counter(re.sub(r"\d", "", name) for name in columns)
    if sum(count > 1 for count in stems.values()) > 1:
        raise DataError(
            f"{listing(columns, 4)} look like the plausible values of several scales ({listing(stems, 4)}). "
            "Name those of one."
        )
    scores = pd.DataFrame({name: table.numbers(name, missing or ()) for name in columns})
    scores.attrs = dict(source.attrs) if isinstance(source, pd.DataFrame) else _method(table)
    return scores


def require_conditioned(made: Mapping[Any, Any], name: str) -> None:
    """Refuse to relate a fit's plausible values to a variable that its population model lacked."""
    held = made.get("conditioned_on", [name])
    if name not in [*held, *(part for each in held for part in each.split(" / "))]:
        raise DataError(
            f"The fit behind these plausible values did not hold {name!r}, so this gap is shrunk."
        )


def _method(table: Sheet) -> dict[str, str]:
    """How the scores of a file that the `score` command wrote were made."""
    methods = table.text("method").dropna().str.lower().unique() if "method" in table.columns else []
    return {"method": max(methods, key=SHRUNK_METHODS.__contains__)} if len(methods) else {}


def _two_names(labels: pd.Series, groups: Sequence[str] | None) -> tuple[str, str]:
    known = sorted(labels.dropna().unique())
    names = known if groups is None else [cells.written(name) for name in np.ravel(groups).tolist()]
    if len(names) != 2 or names[0] == names[1]:
        raise DataError(
            f"A gap is between two groups, and {labels.name!r} holds {listing(known)}. Name two with groups=."
        )
    for name in names:
        require_known(name, known, "group", DataError)
    return names[0], names[1]


def _refuse_repeats(people: pd.Series) -> None:
    if len(twice := people[people.notna() & people.duplicated()].unique()):
        raise DataError(
            f"Person {listing(twice, 3)} has more than one row, and would count as several people. "
            "Keep one row each, or give cluster='person'."
        )
