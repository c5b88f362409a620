"""What each call is given, and the public functions that take a fit."""

from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import arviz as az
import numpy as np

import bayespsych as bp
from tests.kinds.table import ID

_files = count()


@dataclass
class Case:
    """Where arguments come from: the fit as it was made, with its people, and a folder to write in."""

    fit: bp.Fit
    folder: Path

    def path(self, suffix):
        return self.folder / f"{next(_files)}{suffix}"

    @property
    def groups(self):
        """The first two. A fit with fewer must refuse the made-up ones."""
        return [*self.fit.posterior.indexes.get("group", ()), "no such", "none such"][:2]

    @property
    def newcomers(self):
        if hasattr(self.fit.data, "facets"):
            some = self.fit.data.to_frame().iloc[:20]
            return some.assign(person=some["person"].str.replace(ID, "newcomer"))
        some = self.fit.data.select(people=slice(None, None, 15))
        people = some.people.str.replace(ID, "newcomer")
        roles = {role: getattr(some, role) for role in ("group", "cluster", "covariates", "background")}
        roles = {role: column.set_axis(people) for role, column in roles.items() if column is not None}
        return replace(some, people=people, **roles)

    @property
    def later(self):
        """The newcomers again, each with another's answers."""
        return replace(self.newcomers, people=self.newcomers.people[::-1])

    @property
    def pattern(self):
        return self.fit.data.scores.isel(person=0).to_series().dropna().to_dict()

    @property
    def traits(self):
        return getattr(self.fit, "traits", ["no such"])

    @property
    def sizes(self):
        return {facet: [2, 4] for facet in self.fit.sizes if facet != self.fit.target}


# A required argument, by the parameter's name.
REQUIRED = {
    "a": lambda case: case.groups[0],
    "b": lambda case: case.groups[1],
    "before": lambda case: case.newcomers,
    "after": lambda case: case.later,
    "codes": lambda case: case.fit.bank.encode(case.newcomers),
    "data": lambda case: case.newcomers,
    "effect": lambda case: case.fit.target,
    "function": lambda case: lambda draws: draws.isel(draw=slice(2), missing_dims="ignore"),
    "goal": lambda case: 0.7,
    "group": lambda case: case.groups[0],
    "groups": lambda case: case.groups,
    "intercept": lambda case: 0.5,
    "item": lambda case: case.fit.bank.items[0],
    "items": lambda case: list(case.fit.bank.items[1:3]),
    "length": lambda case: 3,
    "most": lambda case: 10,
    "n": lambda case: 2 if isinstance(case.fit, bp.IRTFit) else case.sizes,
    "pattern": lambda case: case.pattern,
    "pivot": lambda case: case.fit.bank.b,
    "ratio": lambda case: abs(case.fit.bank.a),
    "shift": lambda case: case.fit.bank.b,
    "slope": lambda case: 2.0,
    "theta": lambda case: np.array([-1.0, 0.0, 1.5]),
}

METHODS = ["eap", "map", "ml", "wle", "tcc", "sum-eap"]

# The calls of a method, by its name, where one call with no options is too little.
OPTIONS = {
    "cheapest": lambda case: [{"g": 0.3}, {"phi": 0.999}],
    "dstudy": lambda case: [
        {},
        {"n": case.sizes, "cut": 0.5},
        {"fixed": list(case.sizes)[-1]},
        {"fixed": "task", "weights": {"x": 2, "y": -1}},
    ],
    "equate": lambda case: [{}, {"new": case.groups[1], "method": "observed-score"}, {"base": "bank"}],
    "error_budget": lambda case: [{}, {"group": case.groups[1]}],
    "norms": lambda case: [
        {},
        {"by": "region"},
        {"by": "language"},
        {"items": list(case.fit.data.items[:2])},
    ],
    "gap": lambda case: [{}, {"trait": case.traits[0]}],
    "percent_above": lambda case: [{}, {"trait": case.traits[0]}],
    "plausible_values": lambda case: [
        {"n": 2},
        {"n": 2, "data": case.newcomers},
        {"n": 2, "trait": case.traits},
    ],
    "plot_pattern": lambda case: [{"responses": case.fit.data.people[0]}],
    "prior_predictive": lambda case: [{"draws": 20}],
    "reliability": lambda case: [{}, {"trait": "a b/é"}],
    "report": lambda case: [{"path": case.path(".html"), "export": case.path("")}],
    "save": lambda case: [{"path": case.path(".nc")}],
    "scores": lambda case: [
        *({"data": case.newcomers, "method": method} for method in METHODS),
        {},
        {"trait": "a b/é"},
        {"conditional": True},
        {"trait": case.traits},
        {"trait": case.traits[-1], "data": case.newcomers, "conditional": True},
        *[{"data": case.newcomers}] * (case.fit.construct == "facets"),
        {"conditional": True, "data": case.newcomers, "method": "map"},
    ],
    "short_form": lambda case: [{}, {"theta": "cuts", "content": {case.fit.bank.items[:2]: (0, 1)}}],
    "true_scores": lambda case: [{}, {"trait": "a b/é"}],
    "universe_scores": lambda case: [{}, {"fixed": list(case.sizes)[-1]}, {"weights": "x"}],
    "write": lambda case: [{"path": case.path(".csv")}],
}


def _arviz_summary(fit, case):
    # ArviZ divides by zero for the R-hat of a constant, such as a Rasch slope.
    with np.errstate(invalid="ignore"):
        return az.summary(fit.idata, round_to="none")


def _of_plausible_values(function):
    def call(fit, case):
        values = fit.plausible_values(n=2)
        return function(values.iloc[::2], values.iloc[1::2], draws=50, seed=1)

    return call


# Functions of a fit, each with the attribute that a fit must have for it to apply.
FUNCTIONS = {
    "az.summary": ("idata", _arviz_summary),
    "bp.summarize": ("idata", lambda fit, case: bp.summarize(fit.idata)),
    "bp.compare": ("idata", lambda fit, case: bp.compare({"one": fit, "other": case.fit})),
    "bp.gap": ("plausible_values", _of_plausible_values(bp.gap)),
    "bp.pliability": (
        "plausible_values",
        _of_plausible_values(lambda *scores, **options: bp.pliability("gap", *scores, **options)),
    ),
    "bp.ItemBank.read": ("bank", lambda fit, case: bp.ItemBank.read(fit.bank.write(case.path(".csv")))),
    "bp.report.export_table": (
        "summary",
        lambda fit, case: bp.report.export_table(fit.summary(), case.path(".tex")),
    ),
}
