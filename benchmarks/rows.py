"""A row of the table of results."""

from typing import Any

import numpy as np


def at_most(
    target: str, work: str, measured: float, goal: float | None, detail: str, ok: bool = True
) -> dict[str, Any]:
    """`target` is the row's topic. A goal is met only if the work was `ok`, and is not judged without a figure."""
    met = None if goal is None or np.isnan(measured) else ok and measured <= goal
    goal_text = "" if goal is None else f"at most {goal:g}"
    return {
        "target": target,
        "work": work,
        "measured": measured,
        "goal": goal_text,
        "met": met,
        "detail": detail,
    }
