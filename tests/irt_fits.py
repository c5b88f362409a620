"""Default fits of real data, each made once in a run and shared by every test that needs it."""

import warnings
from functools import cache

import bayespsych as bp
from tests import reference

DEPENDENT = ("R31G08CZ", "R31G13CZ")
READING = {
    "sat12": ("sat12", "scored.csv", {}),
    "pirls2011": ("pirls2011", "data.csv", {"items": "R31*", "wrong": [9]}),
    "pirls2011 omitted": ("pirls2011", "data.csv", {"items": "R31*", "missing": [9]}),
    "bfi": ("bfi", "data.csv", {"items": "N*"}),
    "timss2011_mixed": ("timss2011_mixed", "data.csv", {"items": "M0*"}),
    "timss2011_mixed by country": ("timss2011_mixed", "data.csv", {"items": "M0*", "group": "country"}),
}


@cache
def responses(name):
    """The LSAT sets, a key of READING, or "pirls2011 independent"."""
    if name in ("lsat6", "lsat7"):
        return bp.datasets.load(name)
    if name == "pirls2011 independent":
        data = responses("pirls2011")
        return data.select(items=[item for item in data.items if item not in DEPENDENT])
    folder, file, options = READING[name]
    return bp.read_responses(reference.path(folder, file), id="person", **options)


def fit(name, model="2pl", population="auto"):
    """The default fit of `responses(name)`, or with "normal" the model that R's mirt has."""
    return _fit(name, model, population)


@cache
def _fit(name, model, population):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bp.MeasurementWarning)
        return bp.fit_irt(responses(name), model, population=population, seed=1, progress=False)


def mirt_bank(estimates, polytomous=None, lowest=0):
    """A bank of the parameters in one of the reference's fits."""
    table = estimates["items"]
    columns = [table[name] for name in ("b", "b1", "b2", "b3", "b4", "b5") if name in table]
    b = [[value for value in row if value is not None] for row in zip(*columns, strict=True)]
    return bp.ItemBank(
        a=table["a"],
        b=b,
        c=table.get("c"),
        items=table["item"],
        D=1,
        model=[polytomous if len(row) > 1 else None for row in b],
        points=[range(lowest, lowest + len(row) + 1) for row in b],
        sd=estimates.get("latent_variance", 1) ** 0.5,
    )
