"""Each feature through the library, its command and a recipe, on a small and a larger simulated input.

The library reads the file and gives the result, in a process that has done so before. A command and a recipe are new
processes, which also write their tables, plots and report. A recipe exports everything, and takes the small input only.
"""

import tempfile
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import bayespsych as bp
from benchmarks.interfaces import SAMPLER, command, timed
from benchmarks.processes import unit
from benchmarks.rows import at_most

FILE = "data.csv"
TRAITS = {name: f"{name}*" for name in "ABC"}
TRAIT_FLAGS, TRAIT_KEYS = "--traits A=A* B=B* C=C*", "traits = {A = 'A*', B = 'B*', C = 'C*'}"
ZONES = bp.Survey("weight", jk_zone="jk_zone", jk_rep="jk_rep")
ZONE_FLAGS = "--weight weight --jk-zone jk_zone --jk-rep jk_rep"
ZONE_KEYS = "weight = 'weight'\njk_zone = 'jk_zone'\njk_rep = 'jk_rep'"
read = partial(bp.read_responses, FILE)


class Feature(NamedTuple):
    """`simulate` takes a number of people. `recipe` goes on from the file's name in ``[data]``."""

    people: tuple[int, int]
    simulate: Callable[[int], Any]
    library: Callable[[], Any]
    command: str
    recipe: str


def questionnaire(people: int) -> bp.Responses:
    loadings = dict.fromkeys(TRAITS, np.linspace(0.5, 0.8, 7))
    return bp.simulate.subscales(people, loadings, 0.4, thresholds=[-1.2, -0.4, 0.4, 1.2], seed=1)


def waves(people: int) -> pd.DataFrame:
    forms = bp.simulate.linked_forms(people, anchors=13, unique=4, correlation=0.7, seed=1).forms
    forms["2013"].scores.to_pandas().to_csv("later.csv")
    return forms["2012"].scores.to_pandas()


def ratings(people: int) -> pd.DataFrame:
    return bp.simulate.ratings(people, people // 40 + 4, 3, seed=1).iloc[:, :4]


def profiles(people: int) -> pd.DataFrame:
    variances = {"person": 0.5 + 0.5 * np.eye(3), "rater": 0.2, "residual": 0.6}
    sizes = {"person": people, "rater": 6}
    return bp.simulate.gstudy("person x rater", sizes, variances, variables=list("xyz"), missing=0.05, seed=1)


def described_items(people: int) -> bp.Responses:
    data = bp.simulate.irt(people, 33, "rasch", seed=1)
    words = np.random.default_rng(1).normal(40 + 8 * data.bank.b, 5)
    pd.DataFrame({"item": data.items, "words": words, "topic": list("xyz") * 11}).to_csv(
        "items.csv", index=False
    )
    return data


FEATURES = {
    "A survey's means in 4 countries, 5 plausible values": Feature(
        (4160, 62_400),
        lambda people: bp.simulate.survey(52, people // 208, countries=4, items=0, seed=1),
        lambda: bp.read_scores(FILE, "pv*", plausible=True, survey=ZONES).mean(by="country"),
        f"survey {FILE} --score pv* --plausible --by country {ZONE_FLAGS}",
        f"{ZONE_KEYS}\n[survey]\nscore = 'pv*'\nplausible = true\nby = 'country'",
    ),
    "2PL with a survey's zones, 17 items": Feature(
        (1320, 13_200),
        lambda people: bp.simulate.survey(110, people // 110, items=17, seed=1),
        lambda: bp.fit_irt(read(items="q*", survey=ZONES), **SAMPLER),
        f"irt {FILE} --items q* {ZONE_FLAGS}",
        f"items = 'q*'\n{ZONE_KEYS}\n[irt]",
    ),
    "Dimensionality, 21 items": Feature(
        (430, 17_000),
        questionnaire,
        lambda: bp.dimensionality(read(), seed=1),
        f"dimensionality {FILE}",
        "[dimensionality]",
    ),
    "Three subscales, 21 items": Feature(
        (430, 17_000),
        questionnaire,
        lambda: bp.fit_ctt(read(), traits=TRAITS, **SAMPLER),
        f"ctt {FILE} {TRAIT_FLAGS}",
        f"[ctt]\n{TRAIT_KEYS}",
    ),
    "Three correlated traits, 18 items": Feature(
        (470, 2300),
        lambda people: bp.simulate.traits(people, dict.fromkeys(TRAITS, 6), seed=1),
        lambda: bp.fit_irt(read(), traits=TRAITS, **SAMPLER),
        f"irt {FILE} {TRAIT_FLAGS}",
        f"[irt]\n{TRAIT_KEYS}",
    ),
    "Three testlets, 18 items": Feature(
        (470, 2300),
        lambda people: bp.simulate.traits(people, dict.fromkeys(TRAITS, 6), testlet_sd=0.7, seed=1),
        lambda: bp.fit_irt(read(), traits=TRAITS, structure="testlet", **SAMPLER),
        f"irt {FILE} {TRAIT_FLAGS} --structure testlet",
        f"[irt]\n{TRAIT_KEYS}\nstructure = 'testlet'",
    ),
    "Growth over two waves, 17 items": Feature(
        (370, 1900),
        waves,
        lambda: bp.fit_link({"a": read(), "b": bp.read_responses("later.csv")}, same_people=True, **SAMPLER),
        f"link {FILE} later.csv --same-people",
        f"[link]\nforms = {{a = '{FILE}', b = 'later.csv'}}\nsame_people = true",
    ),
    "Many facets, 2 raters each, 3 criteria": Feature(
        (230, 1700), ratings, lambda: bp.fit_facets(FILE, **SAMPLER), f"facets {FILE}", "[facets]"
    ),
    "Agreement, 2 raters each, 3 criteria": Feature(
        (230, 11_000),
        ratings,
        lambda: bp.agreement(FILE, item="criterion", seed=1),
        f"agreement {FILE} --item criterion",
        "[agreement]\nitem = 'criterion'",
    ),
    "G study of 3 variables, 6 raters, 5% missing": Feature(
        (70, 650),
        profiles,
        lambda: bp.fit_gstudy(FILE, "person x rater", variable="variable", **SAMPLER),
        f"gstudy {FILE} --design 'person x rater' --variable variable",
        "[gstudy]\ndesign = 'person x rater'\nvariable = 'variable'",
    ),
    "Rasch with 2 item covariates, 33 items": Feature(
        (630, 23_000),
        described_items,
        lambda: bp.fit_irt(read(), "rasch", item_covariates="items.csv", **SAMPLER),
        f"irt {FILE} --model rasch --item-covariates items.csv",
        "[irt]\nmodel = 'rasch'\nitem_covariates = 'items.csv'",
    ),
}


def write(feature: Feature, people: int) -> None:
    made = feature.simulate(people)
    table = made.scores.to_pandas() if isinstance(made, bp.Responses) else made
    table.to_csv(FILE, index=table.index.name is not None)
    Path("recipe.toml").write_text(f"seed = 1\n[data]\nfile = '{FILE}'\n{feature.recipe}")


def row(name: str, people: int, u: float) -> dict[str, Any]:
    feature = FEATURES[name]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write(feature, people)
        runs = {"command": f"{feature.command} --seed 1 --out results"}
        if people == feature.people[0]:
            runs["recipe"] = "run recipe.toml"
            # This imports, and compiles whatever is not in the cache.
            feature.library()
        seconds = {"library": timed(feature.library)} | {way: command(words) for way, words in runs.items()}
    detail = ", ".join(f"{way} {value / u:.1f} U ({value:.1f} s)" for way, value in seconds.items())
    return at_most("Features", f"{name}; {people:,} people: time in U", seconds["library"] / u, None, detail)


def run() -> list[dict[str, Any]]:
    u = unit()
    return [row(name, people, u) for name, feature in FEATURES.items() for people in feature.people]
