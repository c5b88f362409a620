"""A fit's typed values as JSON values, for its saved file and for readers, and back again."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, get_type_hints

import msgspec
import numpy as np

if TYPE_CHECKING:
    from bayespsych.fits.base import Fit

# The record's entries lie at the top, and beside them the other fields of a fit under these names.
KEYS = {"options": "model", "setup": "setup", "scale_rule": "scale"}
UNSAID: tuple[tuple[str, Any], ...] = (("additions", []), ("people", True))


def plain(value: Any) -> Any:
    """JSON values, also from dataclasses and from NumPy's numbers and arrays."""

    def simpler(other: Any) -> Any:
        if isinstance(other, Mapping):
            return dict(other)
        return other.tolist() if isinstance(other, np.generic | np.ndarray) else str(other)

    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=simpler))


def written(fit: "Fit") -> dict[str, Any]:
    """What made the fit, as the JSON values of its saved file. What is absent, such as a seed, is left out."""
    record = plain(fit.record)
    record["sampler"] = {key: value for key, value in record["sampler"].items() if value is not None}
    record = {key: value for key, value in record.items() if (key, value) not in UNSAID}
    own = {key: plain(value) for name, key in KEYS.items() if (value := getattr(fit, name, None)) is not None}
    return {"construct": fit.construct, "data": record["data"]} | own | record


def read(kind: type["Fit"], provenance: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a fit of this `kind`, apart from its draws and its data."""
    types = get_type_hints(kind)
    own = {name: provenance[key] for name, key in KEYS.items() if key in provenance}
    return {
        name: msgspec.convert(value, types[name], dec_hook=lambda _, x: np.array(x))
        for name, value in {"record": provenance, **own}.items()
    }
