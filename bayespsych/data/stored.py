"""Responses as netCDF variables. Users' names go in values and JSON, since netCDF restricts its own."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data.coding import Coding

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
    roles += [(f"covariate_{k}", column) for k, (_, column) in enumerate(data.covariates.items())]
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
    }
    return xr.Dataset(variables, attrs={"responses": json.dumps(about)})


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
    return cls(
        answers=answers,
        people=dataset["id"].values,
        coding=Coding.from_json(about["coding"]),
        labels=about["labels"],
        answer_labels={item: dict(texts) for item, texts in about["answer_labels"].items()},
        group=background.pop("group", None),
        cluster=background.pop("cluster", None),
        covariates=pd.DataFrame({column.name: column for column in background.values()}),
        source=about["source"],
        notes=tuple(about["notes"]),
    )
