"""Reading a survey's file of scores or plausible values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data import Source, Survey, SurveyWeights, cells, declarations, open_table
from bayespsych.data.survey_columns import read_weights, weights_of
from bayespsych.data.table import several, trusted_among
from bayespsych.errors import DataError, listing, require_whole, warn
from bayespsych.scale.reweighting import seeded
from bayespsych.scale.samples import SET_NUMBER, group_samples
from bayespsych.scale.study import score_columns
from bayespsych.surveys.scores import Scores
from bayespsych.surveys.variables import Variables


def read_scores(
    source: Source,
    score: Any,
    *,
    plausible: bool = False,
    survey: Survey | SurveyWeights | str | bool | None = None,
    missing: Any = (),
    trust: Any = (),
    draws: int = 4000,
    seed: int | None = None,
    **layout: Any,
) -> Scores:
    """Read a table with a row for each person and their score, or their plausible values.

    Parameters
    ----------
    source : path or table
        Any of its columns can later divide, compare or predict the scores.
    score : name, names or pattern
        The column of scores, or those of one scale's plausible values, such as ``"PV*MATH"``.
    plausible : bool
        That the columns are plausible values, if their names neither hold "pv" nor are the IEA's.
    survey : Survey, the name of a ready one, or False
        Without one, people are a simple random sample. A file that plainly holds weights needs it. For a table
        that is indexed by a fit's people, it may be ``fit.data.survey``, and for a command's scores "written".
    missing, trust
        As in `bayespsych.read_responses`.
    draws, seed : int
        Of every figure. They change neither its median nor its SD.
    **layout
        As in `bayespsych.data.open_table`.

    Examples
    --------
    >>> table = pd.DataFrame({"x": [400, 450, 500, 550], "w": [1, 1, 1, 5]})
    >>> float(bp.read_scores(table, "x", survey=bp.Survey("w")).mean().median())
    512.5
    """
    table = open_table(source, **layout)
    trusted, own = trusted_among(trust, table.columns), {}
    shared = several(missing.get("*") if isinstance(missing, Mapping) else missing)
    if isinstance(missing, Mapping):
        own = declarations.codes({k: v for k, v in missing.items() if k != "*"}, (), table, "missing")
    frame = score_columns(source, table, score, shared)
    for name in own.keys() & set(frame):
        frame[name] = table.numbers(name, [*shared, *own[name]])
    made, frame.attrs = frame.attrs, {"method": frame.attrs.get("method")}
    if made.get("survey") and survey is None:
        raise DataError("These scores come from a survey. Give survey=fit.data.survey, or else survey=False.")
    if frame.shape[1] == 1 and (plausible or SET_NUMBER.search(frame.columns[0])):
        warn("One plausible value shows none of the error of measurement. Name them all, as in 'PV*MATH'.")

    weights, notes = weights_of(survey, table, trusted)
    weights = weights or read_weights(Survey(), table)[0]
    checked: list[float] | None = [] if trusted.issuperset(frame) else None
    (sample,) = group_samples({listing(frame, 2): frame}, missing=checked, plausible=plausible)
    if lacking := int((~sample.kept).sum()):
        notes.append(f"{lacking:,} people have no score, and were left out.")
    weighted = weights.weight.to_numpy() > 0
    if (rows := np.flatnonzero(sample.kept & weighted)).size < 2:
        raise DataError("At least two people need both a score and a weight above zero.")
    if (
        "person" in table.columns
        and pd.MultiIndex.from_arrays([weights.sample, table.column("person").codes]).has_duplicates
    ):
        warn("The column 'person' repeats some IDs, and each row counts as another person.")
    return Scores(
        np.ascontiguousarray(sample.columns[0][:, weighted[sample.kept]]),
        weights.select(rows),
        rows,
        Variables(table, own, [*map(cells.token, shared)], trusted, made),
        tuple(frame),
        (*table.notes, *notes),
        require_whole(draws, "draws", 4),
        require_whole(seeded(seed), "seed", 0),
    )
