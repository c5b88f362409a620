"""Reading ten times the rows takes at most twelve times the time and memory."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import bayespsych as bp

ITEMS = 42


def write(path: Path, people: int) -> Path:
    """Simulated right and wrong answers, written a block at a time so that this process stays small."""
    rng = np.random.default_rng(people)
    with path.open("w") as file:
        file.write(",".join(["person", *(f"q{j + 1}" for j in range(ITEMS))]) + "\n")
        for first in range(0, people, 10_000):
            size = min(10_000, people - first)
            right = rng.logistic(size=(size, ITEMS)) < rng.normal(size=(size, 1))
            file.writelines(
                f"p{first + k},{','.join(row)}\n" for k, row in enumerate(np.where(right, "1", "0").tolist())
            )
    return path


def measure(path: str) -> dict[str, float]:
    """The CPU seconds and the peak memory of reading and scoring one file, imports aside."""
    bp.datasets.load("lsat7")
    before, start = peak_megabytes(), time.process_time()
    bp.read_responses(path).scores.sum(skipna=False)
    return {"time": time.process_time() - start, "memory": peak_megabytes() - before}


def peak_megabytes() -> float:
    # Linux's ru_maxrss starts from the parent's peak, which would hide a small file's share.
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def typical(path: Path) -> dict[str, float]:
    """The medians of three processes, since the system's time for fresh memory varies much."""
    runs = [json.loads(subprocess.check_output([sys.executable, __file__, path])) for _ in range(3)]
    return {what: median(run[what] for run in runs) for what in runs[0]}


def run(people: int = 70_000) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        small, large = (typical(write(Path(folder, "x.csv"), size)) for size in (people, 10 * people))
    return [
        {
            "target": "Reading",
            "work": f"CSV, {10 * people:,} x {ITEMS}: {what} over that for {people:,}",
            "measured": large[what] / small[what],
            "goal": "at most 12",
            "met": large[what] <= 12 * small[what],
            "detail": f"{large[what]:.3g} against {small[what]:.3g} {unit}; medians of three",
        }
        for what, unit in [("time", "CPU seconds"), ("memory", "MB above the imports")]
    ]


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1]) if sys.argv[1:] else run(), indent=1))
