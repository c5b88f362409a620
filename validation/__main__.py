"""Run the studies: ``python -m validation [NAME ...] [--write]``. A rerun does only what is missing."""

import argparse
import re
import warnings
from contextlib import nullcontext
from importlib import import_module
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

import bayespsych as bp
from bayespsych.batch.cluster import connect
from bayespsych.batch.tasks import MOST_TASKS
from benchmarks.pages import ROOT, fill
from validation import summaries

NAMES = (
    "sbc",
    "reliability",
    "subscales",
    "bounded_scores",
    "gstudy",
    "composites",
    "facets",
    "agreement",
    "irt_coverage",
    "population_shape",
    "covariates",
    "group_gap",
    "traits",
    "slope_dif",
    "anchors",
    "trend_drift",
    "trend_shape",
    "trend_clusters",
    "surveys",
    "gap",
    "equating",
    "scores_in_use",
    "checks",
)
RESULTS = ROOT / "output" / "validation"


def run(name: str, replications: int | None, client: Any) -> None:
    study: Any = import_module(f"validation.{name}")
    counts, tables = np.broadcast_to(study.REPLICATIONS, len(study.CONDITIONS)), []
    for count, alike in groupby(zip(counts, study.CONDITIONS, strict=True), key=itemgetter(0)):
        results = bp.map_fits(
            study.analyse,
            [condition for _, condition in alike],
            replications=replications or int(count),
            store=RESULTS / name,
            client=client,
        )
        # A study that lost its hardest data sets would look better than it is.
        if results.failures:
            raise SystemExit(f"{name}: {results!r}")
        tables.append(results.table())
    pd.concat(tables).to_csv(RESULTS / f"{name}.csv", index=False)


def rows_of(name: str) -> pd.DataFrame:
    conditions = import_module(f"validation.{name}").CONDITIONS
    return summaries.described(pd.read_csv(RESULTS / f"{name}.csv", low_memory=False), conditions)


def summarise(name: str, write: bool) -> None:
    study, rows = import_module(f"validation.{name}"), rows_of(name)
    table = getattr(study, "summary", summaries.coverage)(rows)
    print(name, table.to_markdown(index=False, disable_numparse=True), "", sep="\n", flush=True)
    if write:
        fill("validation.md", name, table)
        if hasattr(study, "plot"):
            study.plot(rows)


def overview() -> pd.DataFrame:
    """A row for each study, which links to its section."""
    table = []
    for name in NAMES:
        study = import_module(f"validation.{name}")
        anchor = re.sub(r"[^\w -]", "", study.TITLE).lower().replace(" ", "-")
        figures = getattr(study, "overview", summaries.overview)(rows_of(name))
        table.append({"Study": f"[{study.TITLE}](#{anchor})"} | figures)
    return pd.DataFrame(table).fillna("")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; all by default")
    parser.add_argument("--replications", type=int, help="in place of each study's own number")
    parser.add_argument("--scheduler", help="a Dask scheduler's address, in place of a local cluster")
    parser.add_argument("--write", action="store_true", help="put the results in docs/validation.md")
    parser.add_argument("--no-run", action="store_true", help="only summarise the latest results")
    args = parser.parse_args()
    if unknown := set(args.names) - set(NAMES):
        parser.error(f"unknown study {', '.join(unknown)}")
    warnings.simplefilter("ignore", bp.MeasurementWarning)
    # One cluster serves every study, so that its workers import only once.
    with nullcontext() if args.no_run else connect(args.scheduler, None, MOST_TASKS) as client:
        for name in args.names or NAMES:
            if client:
                run(name, args.replications, client)
            summarise(name, args.write)
    if args.write and all((RESULTS / f"{name}.csv").exists() for name in NAMES):
        fill("validation.md", "overview", overview())


if __name__ == "__main__":
    main()
