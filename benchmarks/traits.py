"""Five correlated traits against R's mirt, and testlets against its bfactor, as whole runs on real data."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.processes import measure
from benchmarks.rows import at_most
from tests.reference import ROOT

FIT = """
import sys, bayespsych as bp
data = bp.read_responses(sys.argv[1], id="person")
traits = {item.partition(".")[0]: item.partition(".")[0] + ".*" for item in data.items}
fit = bp.fit_irt(data, "graded", traits=traits, structure=sys.argv[2], seed=1, progress=False)
fit.save(sys.argv[3])
print(fit.diagnostics().ok)
"""
WORK = {
    "correlated": "Graded model of bfi's five scales, 1,400 x 25: time over R mirt's MH-RM",
    "testlet": "Five testlets of PISA 2000, 1,095 x 24: time over R mirt's bfactor",
}


def tables() -> dict[str, pd.DataFrame]:
    """Each item is named by its trait, a dot and its own name."""
    key = pd.read_csv(ROOT / "bfi" / "key.csv", index_col=0)
    bfi = pd.read_csv(ROOT / "bfi" / "data.csv", index_col=0)[key.index]
    bfi = bfi.where(np.broadcast_to(key["reversed"] == 0, bfi.shape), 7 - bfi).astype("Int8")
    pisa = pd.read_csv(ROOT / "pisa2000_germany" / "data.csv", index_col=0).filter(regex="^R(?!236)")
    return {
        # Every second person, since mirt takes minutes for them all.
        "correlated": bfi.iloc[::2].rename(columns=lambda item: f"{item[0]}.{item}"),
        "testlet": pisa.rename(columns=lambda item: f"{item[:4]}.{item}"),
    }


def run() -> list[dict[str, Any]]:
    rows, script = [], str(Path(__file__).with_suffix(".R"))
    for structure, table in tables().items() if ROOT.is_dir() else ():
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(csv := f"{folder}/data.csv")
            # The first run warms the cache.
            *_, ours = (
                measure([sys.executable, "-c", FIT, csv, structure, f"{folder}/fit.nc"]) for _ in range(2)
            )
            theirs = (
                measure(["Rscript", script, csv, structure, f"{folder}/fit.rds"])
                if "R's mirt" in peers.versions()
                else None
            )
        ok = ours.output.startswith("True")
        detail = f"{ours.seconds:.1f} s, {ours.cpu:.1f} of CPU; diagnostics {'pass' if ok else 'fail'}; "
        detail += (
            f"mirt {theirs.seconds:.0f} s, {theirs.cpu:.0f} of CPU" if theirs else "mirt is not installed"
        )
        rows.append(
            at_most(
                "Several traits",
                WORK[structure],
                ours.seconds / theirs.seconds if theirs else np.nan,
                0.5,
                detail,
                ok,
            )
        )
    return rows
