"""Run the benchmarks: ``python -m benchmarks [NAME ...] [--write]``."""

import argparse
import json
import os
import platform
import re
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import pandas as pd

from bayespsych.fits.record import software
from benchmarks import peers
from benchmarks.pages import ROOT, fill

NAMES = (
    "whole_runs",
    "large_samples",
    "first_fits",
    "stand_in",
    "gstudy",
    "banks",
    "efficiency",
    "reliability",
    "reading",
    "interfaces",
    "populations",
    "surveys",
    "raters",
    "traits",
    "features",
)
RESULTS = ROOT / "output" / "benchmarks"


def table(rows: list[dict]) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=["target", "work", "measured", "goal", "met", "detail"])
    frame["measured"] = [
        "" if pd.isna(value) else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        for value in frame["measured"]
    ]
    frame["met"] = frame["met"].map({True: "yes", False: "**no**"}).fillna("")
    return frame.rename(columns={"target": "topic"}).rename(columns=str.capitalize)


def setting() -> str:
    about = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", about.read_text()) if about.exists() else None
    versions = ", ".join(f"{name} {number}" for name, number in (software() | peers.versions()).items())
    return (
        f"Measured on {os.cpu_count()} cores of {named[1] if named else platform.machine()}, with {versions}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; all by default")
    parser.add_argument("--write", action="store_true", help="put the latest results in docs/performance.md")
    args = parser.parse_args()
    if unknown := set(args.names) - set(NAMES):
        parser.error(f"unknown benchmark {', '.join(unknown)}")
    RESULTS.mkdir(parents=True, exist_ok=True)
    for name in args.names or ([] if args.write else NAMES):
        # A child's peak memory starts from its parent's, which must not be that of an earlier benchmark.
        with ProcessPoolExecutor(1, get_context("spawn")) as apart:
            rows = apart.submit(import_module(f"benchmarks.{name}").run).result()
        (RESULTS / f"{name}.json").write_text(json.dumps(rows, default=lambda value: value.item()))
        print(table(rows).to_markdown(index=False), "\n", flush=True)
    if args.write:
        files = {name: RESULTS / f"{name}.json" for name in NAMES}
        found = {name: json.loads(file.read_text()) for name, file in files.items() if file.exists()}
        rows = [row for own in found.values() for row in own]
        lacking = [f"`{name}`" for name in NAMES if name not in found]
        fill("performance.md", "results", table(rows))
        fill("performance.md", "setting", setting() + (f" Not run: {', '.join(lacking)}." if lacking else ""))
        import_module("benchmarks.whole_runs").plot(rows)


if __name__ == "__main__":
    main()
