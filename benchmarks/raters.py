"""20,000 essays, each scored by 2 of 100 raters on 4 criteria, against TAM's ``tam.mml.mfr``."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import bayespsych as bp
from benchmarks import peers
from benchmarks.processes import measure
from benchmarks.rows import at_most

OURS = """
import sys
import bayespsych as bp
fit = bp.fit_facets(sys.argv[1], score="c*", seed=1, progress=False)
fit.save(sys.argv[2])
print(fit.diagnostics().ok)
"""
AFTER = "import sys, bayespsych as bp; fit = bp.load(sys.argv[1]); fit.scores(), fit.rater_fit(), fit.crosscheck()"
PATIENCE = 300
WORK = "Many facets, 20,000 essays, 2 of 100 raters, 4 criteria"


def run() -> list[dict[str, Any]]:
    table = bp.simulate.ratings(20_000, 100, seed=1)
    with tempfile.TemporaryDirectory() as folder:
        csv, saved, theirs = (Path(folder, name) for name in ("essays.csv", "fit.nc", "tam.csv"))
        table.pivot(index=["person", "rater"], columns="criterion", values="score").to_csv(csv)
        # The kernels are compiled beforehand.
        bp.fit_facets(bp.simulate.ratings(100, 5, seed=1), seed=1, progress=False).scores()
        ours = measure([sys.executable, "-c", OURS, str(csv), str(saved)])
        after, ok = measure([sys.executable, "-c", AFTER, str(saved)]), ours.output.strip() == "True"
        truth = table.groupby("rater")["severity"].first()
        found = bp.load(saved).severity()
        detail = f"{ours.seconds:.0f} s ({ours.cpu:.0f} CPU s) with halo"
        rest = (
            f"{truth.between(found['lower'], found['upper']).sum()} of 100 severities covered; scores, raters' fit and "
            f"the cross-check take {after.cpu:.0f} CPU s more"
        )
        rows = [at_most("Raters", f"{WORK}: peak GB", max(ours.gigabytes, after.gigabytes), 2, rest, ok)]
        if "TAM" not in peers.versions():
            return [at_most("Raters", f"{WORK}: whole run, seconds", ours.seconds, None, detail, ok), *rows]
        script = f'timeout {PATIENCE} Rscript "$@" > /dev/null || test $? = 124'
        tam = measure(["sh", "-c", script, "sh", str(peers.HERE / "facets.R"), str(csv), str(theirs)])
        ending = "" if theirs.exists() else ", stopped unfinished, so the ratio is a bound"
    detail += f" against {tam.seconds:.0f} s ({tam.cpu:.0f} CPU s, {tam.gigabytes:.1f} GB) without{ending}"
    return [
        at_most("Raters", f"{WORK}: whole run over TAM's", ours.seconds / tam.seconds, 0.5, detail, ok),
        *rows,
    ]
