"""Other software. ``Rscript`` is looked for on the PATH, PyPI's mirt in the Python that the variable MIRT_PYTHON
names or else in this one, and CmdStan at the variable CMDSTAN.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.processes import Usage, measure

HERE = Path(__file__).parent
PYTHON = os.environ.get("MIRT_PYTHON", sys.executable)
CALIBRATORS = {
    "PyPI's mirt": [PYTHON, str(HERE / "python_mirt.py")],
    "TAM": ["Rscript", str(HERE / "tam.R")],
    "R's mirt": ["Rscript", str(HERE / "mirt.R")],
}


@cache
def versions() -> dict[str, str]:
    """The peers that are installed."""
    asked = {"PyPI's mirt": [PYTHON, "-c", "import mirt; print(mirt.__version__)"]}
    if shutil.which("Rscript"):
        asked["R"] = ["Rscript", "-e", "cat(format(getRversion()))"]
        for name in ("R's mirt", "TAM", "lme4", "survey"):
            asked[name] = ["Rscript", "-e", f"cat(format(packageVersion('{name.split()[-1]}')))"]
    said = {
        name: subprocess.run(command, capture_output=True, text=True).stdout
        for name, command in asked.items()
    }
    found = {name: version.strip() for name, version in said.items() if version}
    if "CMDSTAN" in os.environ:
        makefile = (Path(os.environ["CMDSTAN"]) / "makefile").read_text()
        found["CmdStan"] = re.findall(r"CMDSTAN_VERSION := (\S+)", makefile)[0]
    return found


def calibrate(peer: str, csv: Path, model: str, slopes: np.ndarray) -> tuple[Usage, float] | None:
    """A peer's whole run from a CSV file, and the share of the true `slopes` within 1.96 of its standard errors."""
    if peer not in versions():
        return None
    usage = measure([*CALIBRATORS[peer], str(csv), model, str(saved := csv.with_suffix(".out"))])
    found = pd.read_csv(saved)
    return usage, float(np.mean(np.abs(found["a"] - slopes) < 1.96 * found["se"]))


def stan(scores: np.ndarray, folder: Path, tune: int, draws: int) -> tuple[np.ndarray, float] | None:
    """One chain of the joint 2PL: draws of a and b as ``(parameter, chain, draw)``, and CPU seconds."""
    if "CmdStan" not in versions():
        return None
    program, data, output = folder / "joint_2pl", folder / "data.json", folder / "draws.csv"
    shutil.copy(HERE / "joint_2pl.stan", folder)
    subprocess.run(
        ["make", "-s", "STANCFLAGS=--O1", str(program)],
        cwd=os.environ["CMDSTAN"],
        check=True,
        capture_output=True,
    )
    data.write_text(json.dumps({"N": len(scores), "J": scores.shape[1], "y": scores.T.astype(int).tolist()}))
    sampling = ["sample", f"num_warmup={tune}", f"num_samples={draws}", "random", "seed=1", "init=0.3"]
    usage = measure([str(program), *sampling, "data", f"file={data}", "output", f"file={output}"])
    kept = pd.read_csv(output, comment="#", usecols=lambda name: name.startswith(("a.", "b.")))
    return kept.to_numpy().T[:, None, :], usage.cpu
