"""Responses as netCDF variables. Users' names go in values and JSON, since netCDF restricts its own."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data.coding import Coding
from bayespsych.data.weights import SurveyWeights

if TYPE_CHECKING:
    from bayespsych.data.responses import Responses


def to_dataset(data: "Responses") -> xr.Dataset:
    """Everything, in a form that netCDF stores without loss."""
    distinct = [column.categories for column in data.answers.values()]
    numeric = [values for values in distinct if pd.api.types.is_numeric_dtype(values)]
    variables: dict[str, Any] = {
        "answer": (("item", "person"), np.stack([column.codes for column in data.answers.values()])),
        "number": ("number_index", np.concatenate([[], *numeric])),
        "id": ("person", data.people.to_numpy(object)),
    }
    roles = [("group", data.group), ("cluster", data.cluster)]
    for stem, table in {"covariate": data.covariates, "background": data.background}.items():
        roles += [(f"{stem}_{k}", column) for k, (_, column) in enumerate(table.items())]
    background = {}
    for role, column in roles:
        if column is not None and pd.api.types.is_numeric_dtype(column):
            variables[role], background[role] = ("person", column.to_numpy(float)), {"name": str(column.name)}
        elif column is not None:
            codes, levels = pd.factorize(column.astype("str"))
            variables[role] = ("person", codes.astype(np.int32))
            background[role] = {"name": str(column.name), "levels": levels.tolist()}
    about = {
        "items": data.items,
        "answers": [len(v) if pd.api.types.is_numeric_dtype(v) else v.tolist() for v in distinct],
        "background": background,
        "coding": data.coding.to_json(),
        "labels": dict(data.labels),
        "answer_labels": {item: list(texts.items()) for item, texts in data.answer_labels.items()},
        "source": data.source,
        "notes": data.notes,
        "empty": data.empty,
    }
    survey = data.survey.to_dataset() if data.survey else xr.Dataset()
    return survey.assign(variables).assign_attrs(responses=json.dumps(about))


def from_dataset(cls: type["Responses"], dataset: xr.Dataset) -> "Responses":
    """The inverse of `to_dataset`."""
    about = json.loads(dataset.attrs["responses"])
    answers, numbers = {}, dataset["number"].values
    for item, values, codes in zip(about["items"], about["answers"], dataset["answer"].values, strict=True):
        if isinstance(values, int):
            values, numbers = numbers[:values], numbers[values:]
        answers[item] = pd.Categorical.from_codes(codes, pd.Index(values))
    background = {}
    for role, column in about["background"].items():
        values = dataset[role].values
        if "levels" in column:
            values = pd.Index(column["levels"]).array.take(values, allow_fill=True)
        background[role] = pd.Series(values, name=column["name"])
    covariates, carried = (
        pd.DataFrame({column.name: column for role, column in background.items() if role.startswith(stem)})
        for stem in ("covariate", "background")
    )
    return cls(
        answers=answers,
        people=dataset["id"].values,
        coding=Coding.from_json(about["coding"]),
        labels=about["labels"],
        answer_labels={item: dict(texts) for item, texts in about["answer_labels"].items()},
        group=background.get("group"),
        cluster=background.get("cluster"),
        covariates=covariates,
        source=about["source"],
        notes=tuple(about["notes"]),
        background=carried,
        empty=tuple(about.get("empty", ())),
        survey=SurveyWeights.from_dataset(dataset) if "survey" in dataset.attrs else None,
    )
