"""Run the studies: ``python -m validation [NAME ...] [--write]``. A rerun does only what is missing."""

import argparse
import warnings
from importlib import import_module
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

import bayespsych as bp
from benchmarks.pages import ROOT, fill
from validation import summaries

NAMES = (
    "sbc",
    "reliability",
    "subscales",
    "gstudy",
    "composites",
    "irt_coverage",
    "population_shape",
    "bounded_scores",
    "covariates",
    "slope_dif",
    "trend_shape",
    "gap",
    "group_gap",
    "trend_drift",
    "trend_clusters",
    "equating",
    "agreement",
    "facets",
    "surveys",
    "traits",
)
RESULTS = ROOT / "output" / "validation"


def run(name: str, replications: int | None, client: str | None) -> None:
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


def summarise(name: str, write: bool) -> None:
    rows = pd.read_csv(RESULTS / f"{name}.csv")
    study = import_module(f"validation.{name}")
    if name != "sbc":
        rows = summaries.described(rows, study.CONDITIONS)
    table = (
        summaries.uniformity(rows) if name == "sbc" else getattr(study, "summary", summaries.coverage)(rows)
    )
    print(name, table.to_markdown(index=False, disable_numparse=True), "", sep="\n", flush=True)
    if write:
        fill(getattr(study, "PAGE", "validation.md"), name, table)
        plots = {"sbc": summaries.plot_ranks, "irt_coverage": summaries.plot_along_the_scale}
        if name in plots:
            summaries.FIGURES.mkdir(exist_ok=True)
            plots[name](rows)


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
    for name in args.names or NAMES:
        if not args.no_run:
            run(name, args.replications, args.scheduler)
        summarise(name, args.write)


if __name__ == "__main__":
    main()
