"""A saved fit names a user's own item families, and holds none of their code."""

from typing import Any

from bayespsych.errors import ModelError, listing


def require_given(provenance: dict[str, Any], families: Any, name: str) -> None:
    """Refuse the file `name` unless each of its own families is among those given."""
    given = [str(family) for family in (families if isinstance(families, list | tuple) else [families])]
    if lacking := [key.partition("#")[0] for key in sorted(_keys(provenance) - set(given))]:
        alike = any(key.partition("#")[0] in lacking for key in given)
        raise ModelError(
            f"{name} was fitted with your own family {listing(lacking)}, and holds no code. Define it as it "
            "was, and give it: bp.load(path, families=[family])."
            + " The one given has other probabilities, priors or wording."
            * alike
        )


def _keys(values: Any) -> set[str]:
    """Those of own families, in any layout."""
    if not isinstance(values, dict):
        return set()
    keys = values["families"] if {"families", "points"} <= values.keys() else ()
    return {key for key in keys if "#" in key}.union(*map(_keys, values.values()))
