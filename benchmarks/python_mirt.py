"""``python python_mirt.py DATA.csv 2pl|3pl|graded OUT.csv``: slopes with standard errors, by PyPI's mirt."""

import sys

import mirt
import pandas as pd

source, model, target = sys.argv[1:]
scores = pd.read_csv(source, index_col=0).to_numpy()
# At its default of 21 nodes, its intervals hold too few of the true slopes in large samples.
fit = mirt.fit_mirt(scores, {"graded": "GRM"}.get(model, model.upper()), n_quadpts=41)
slopes = {"a": fit.model.parameters["discrimination"], "se": fit.standard_errors["discrimination"]}
pd.DataFrame(slopes).to_csv(target)
