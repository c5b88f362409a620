"""The time and memory of a new process."""

import os
import subprocess
import sys
import time
from statistics import median
from typing import NamedTuple


class Usage(NamedTuple):
    seconds: float
    cpu: float
    gigabytes: float
    output: str


def measure(command: list[str], **environment: str) -> Usage:
    # A user's Python keeps its bytecode.
    environment["PYTHONDONTWRITEBYTECODE"] = ""
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command, output)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return Usage(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak, output)


def unit() -> float:
    """U, the seconds that ``python -c "import pymc"`` takes: the median of five."""
    return median(measure([sys.executable, "-c", "import pymc"]).seconds for _ in range(5))
