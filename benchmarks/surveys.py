"""A table of means for 80 countries against R's survey package, and what 80 replicates add to a fit."""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayespsych as bp
from benchmarks.processes import measure
from benchmarks.reading import peak_megabytes

COUNTRIES, PUPILS = 80, 30
FAY = bp.Survey("weight", replicates="rep*", fay=0.5, within="country")


def write(folder: Path, schools: int) -> None:
    """Simulated pupils, with four decimals as in PISA's files: as Parquet, as CSV, and as bare doubles for R."""
    import pyarrow
    import pyarrow.csv

    sizes = {"countries": COUNTRIES, "items": 0, "plausible_values": 10}
    table = bp.simulate.survey(schools, PUPILS, **sizes, replicates=True, seed=1)
    table = table.filter(regex=r"country|weight|^pv|^rep").round(4)
    table.to_parquet(folder / "pupils.parquet")
    pyarrow.csv.write_csv(pyarrow.table(table), folder / "pupils.csv")
    with (folder / "pupils.bin").open("wb") as file:
        for name, column in table.items():
            (pd.factorize(column)[0] if name == "country" else column.to_numpy()).astype(float).tofile(file)


def means(path: str) -> dict[str, Any]:
    """The table of means, summarised from draws. A Parquet file is put in memory first, as R's table is."""
    source = pd.read_parquet(path) if path.endswith(".parquet") else path
    start = time.process_time()
    table = bp.summarize(bp.read_scores(source, "pv*", survey=FAY, seed=1).mean(by="country"))
    seconds = time.process_time() - start
    return {
        "cpu": seconds,
        "gigabytes": peak_megabytes() * 2**20 / 1e9,
        "table": [*table["median"], *table["sd"]],
    }


def table_of_means(schools: int = 250) -> list[dict[str, Any]]:
    people, here = COUNTRIES * schools * PUPILS, [sys.executable, "-m", "benchmarks.surveys"]
    with tempfile.TemporaryDirectory() as folder:
        measure([*here, folder, str(schools)])
        text = json.loads(measure([*here, f"{folder}/pupils.csv"]).output)
        # The middle one of three for each, since the system's time for fresh memory varies much.
        ours = [json.loads(measure([*here, f"{folder}/pupils.parquet"]).output) for _ in range(3)]
        held = sorted(ours, key=lambda run: run["cpu"])[1]
        script = ["Rscript", str(Path(__file__).with_name("survey.R")), f"{folder}/pupils.bin", str(people)]
        peers = [measure(script) for _ in range(3) if shutil.which("Rscript")]
    work = f"Means of {COUNTRIES} countries: {people:,} people, 10 plausible values, 80 replicates"
    rows = [
        {
            "target": "Surveys",
            "work": f"{work}; GB from {source}",
            "measured": found["gigabytes"],
            "goal": "under 3",
            "met": found["gigabytes"] < 3,
            "detail": f"{found['cpu']:.3g} CPU seconds",
        }
        for source, found in [("a table in memory", held), ("a CSV file", text)]
    ]
    if peers:
        peer = sorted(peers, key=lambda run: float(run.output.split()[1]))[1]
        version, seconds, *theirs = peer.output.split()
        apart = np.abs(np.array(theirs, float) / held["table"] - 1).max()
        detail = f"{held['cpu']:.3g} against {float(seconds):.3g} CPU seconds and {peer.gigabytes:.2g} GB"
        rows.append(
            {
                "target": "Surveys",
                "work": f"{work}; time over that of R's survey {version}",
                "measured": held["cpu"] / float(seconds),
                "goal": "at most 0.2",
                "met": held["cpu"] <= 0.2 * float(seconds) and apart < 1e-3,
                "detail": f"{detail}, medians of three; means and errors agree to {apart:.0e} of their size",
            }
        )
    return rows


def weighted_fit(people: int, items: int) -> dict[str, Any]:
    """A default 2PL of two groups, from the table on. Each is the quicker of two runs, after one that warms up."""
    table = bp.simulate.survey(people // 25, 25, items=items, replicates=True, seed=1)

    def seconds(survey: Any, seed: int) -> float:
        start = time.process_time()
        data = bp.read_responses(table, items="q*", group="female", survey=survey)
        bp.fit_irt(data, "2pl", seed=seed, progress=False, cores=1)
        return time.process_time() - start

    seconds(False, 0)
    weighted, plain = (min(seconds(survey, seed) for seed in (1, 2)) for survey in (FAY, False))
    return {
        "target": "Surveys",
        "work": f"2PL, {people:,} x {items}: time with 80 replicates over that unweighted",
        "measured": weighted / plain,
        "goal": "at most 2",
        "met": weighted <= 2 * plain,
        "detail": f"{weighted:.3g} against {plain:.3g} CPU seconds",
    }


def run() -> list[dict[str, Any]]:
    return [*table_of_means(), weighted_fit(5_000, 30), weighted_fit(50_000, 40)]


if __name__ == "__main__":
    if sys.argv[2:]:
        write(Path(sys.argv[1]), int(sys.argv[2]))
    else:
        print(json.dumps(means(sys.argv[1])))
