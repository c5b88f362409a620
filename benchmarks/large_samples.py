"""Whole runs on 700,000 people, beside the fastest peer."""

import tempfile
from typing import Any

from benchmarks.whole_runs import NAMES, Runs


def run() -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        runs = Runs(folder)
        return [runs.beside(700_000, model, 0.25) for model in NAMES]
