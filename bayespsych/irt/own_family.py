"""A user's own family, tried at a few points: whether it is one, and which one it is."""

import hashlib
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from bayespsych.errors import ModelError, require_known

if TYPE_CHECKING:
    from bayespsych.irt.family import Family

TAKEN = (
    "a",
    "b",
    "d",
    "intercept",
    "threshold",
    "theta",
    "xp",
    "mean",
    "sd",
    "coefficients",
    "shape",
    "beta",
)
THETA = np.linspace(-6, 6, 25)


def fingerprint(family: "Family") -> str:
    """A digest of a family's declaration and of its probabilities. Refuses one that the package would misread."""
    if not re.fullmatch(r"\w[\w -]*", str(family.name)):
        raise ModelError(f"A family's name is letters, digits, spaces and hyphens; it is {family.name!r}.")
    for name, extra in family.extras.items():
        if not str(name).isidentifier() or name in TAKEN or not hasattr(extra, "neutral"):
            raise ModelError(
                f"The extra {name!r} must be a bp.irt.Parameter, and named none of {', '.join(TAKEN)}."
            )
        require_known(extra.per, ("item", "step"), f"per= of {name!r}:")
        require_known(extra.support, ("real", "positive", "unit"), f"support= of {name!r}:")
        if name == "c" and (extra.per, extra.support, extra.neutral) != ("item", "unit", 0):
            raise ModelError(
                "'c' is an item's lower asymptote, with support='unit'. Give this extra another name."
            )
    with np.errstate(all="ignore"):
        tables = [_checked(family, steps) for steps in range(1, 2 if family.gap_prior is None else 6)]
    declared = repr({**vars(family), "log_probs": None, "extras": sorted(family.extras.items())})
    # Rounded, so that the last bits of another machine do not count.
    chances = np.exp(np.concatenate(tables, axis=None)).round(6)
    return hashlib.sha256(declared.encode() + chances.tobytes()).hexdigest()[:8]


def _checked(family: "Family", steps: int) -> np.ndarray:
    """The log-probabilities of two items with so many steps."""

    def refuse(fault: str) -> ModelError:
        return ModelError(f"The family {family.name!r}, tried on items with {steps + 1} categories, {fault}")

    def table(theta: np.ndarray, **changes: Any) -> np.ndarray:
        try:
            return np.asarray(family.log_probs(np, theta, **values | changes), float)
        except (TypeError, ValueError, IndexError, AttributeError) as error:
            raise refuse(f"fails in log_probs(xp, theta, {', '.join(values)}): {error}") from error

    ramp = np.arange(2 * steps).reshape(2, steps, 1) / (2 * steps)
    values = {"a": np.array([0.7, 1.3]).reshape(2, 1, 1), "intercept": 0.9 - 2.1 * ramp}
    for k, (name, extra) in enumerate(sorted(family.extras.items())):
        size = (0.11 + 0.13 * (ramp if extra.per == "step" else ramp[:, :1])) / (1 + k / 7)
        values[name] = extra.neutral + (-size if extra.support == "unit" and extra.neutral > 0.5 else size)
    found = table(THETA)
    if found.shape != (2, steps + 1, len(THETA)):
        raise refuse(f"gives the shape {found.shape}, which must be (item, category, node).")
    if not np.allclose(np.exp(found).sum(axis=1), 1):
        raise refuse("gives log-probabilities whose probabilities do not sum to 1.")
    if table(THETA, **{name: x[None] for name, x in values.items()}).shape != (1, *found.shape):
        raise refuse("loses the leading axes of draws. Count axes from the end, as in axis=-2.")
    # The same items on the scale 2 theta + 1, as linking, drift and a reporting scale would move them.
    slopes = {
        name: values[name] / 2
        for name in values
        if name == "a" or getattr(family.extras.get(name), "slope", False)
    }
    moved = values["intercept"] - sum(
        x - x.mean(axis=1, keepdims=True) * (name != "a" and family.extras[name].centred)
        for name, x in slopes.items()
    )
    if not np.allclose(np.exp(table(2 * THETA + 1, intercept=moved, **slopes)), np.exp(found)):
        raise refuse(
            "depends on theta's unit or origin. Let theta enter only as a * theta + intercept, and give "
            "slope=True to any extra that is added to a."
        )
    if family.sufficient and (
        family.extras or not np.allclose(np.diff(found, axis=1), values["a"] * THETA + values["intercept"])
    ):
        raise refuse("is not the partial credit model, so it cannot have sufficient=True.")
    return found
