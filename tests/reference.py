"""Real data sets and the values that R computes for them.

Those of the bundled data are in tests/expected. The others are kept outside the repository.
"""

import json
from pathlib import Path

import pytest

import bayespsych as bp

ROOT = Path(__file__).resolve().parents[2] / "shared" / "reference"
# The reference's name for each bundled data set, and the package's.
BUNDLED = {"lsat6": "lsat6", "lsat7": "lsat7", "g_shrout_fleiss": "shrout_fleiss", "g_brennan3": "brennan3"}


def path(name, file="data.csv"):
    if name in BUNDLED and file == "data.csv":
        return bp.datasets.path(BUNDLED[name])
    if name in BUNDLED and file == "expected.json":
        return Path(__file__).with_name("expected") / f"{name}.json"
    if not ROOT.is_dir():
        pytest.skip("the reference data are not in ../shared/reference")
    return ROOT / name / file


def expected(name):
    return json.loads(path(name, "expected.json").read_text())
