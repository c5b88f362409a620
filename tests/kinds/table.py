"""The kinds of fit, on small simulated data. Each row takes the sampler's settings and gives a fit."""

import numpy as np
import pandas as pd

import bayespsych as bp
from tests.families import SLIPPING as OWN

# Every ID starts with this, so that a leak can be searched for.
ID = "respondent"
PEOPLE = 120
ITEMS = ["q1", "q2", "q3", "q4", "q5"]
MIXED = dict(zip(ITEMS, ["2pl", "3pl", "graded", "gpcm", "2pl"], strict=True))
FEATURES = pd.DataFrame({"item": [*ITEMS, "new"], "words": [20, 45, 30, 60, 15, 40], "topic": list("xyxyyx")})
SCALE = {"mean": 250, "sd": 50, "cuts": {"Basic": 220, "Advanced": 290}, "round_to": 1}
ZONES = bp.Survey("weight", jk_zone="zone", jk_rep="half")


def read(answers, groups=1, covariates=False, clusters=False, booklets=False, first=0, **options):
    """Responses as a user reads them, from a table of answers with the background that is asked for."""
    rng, row = np.random.default_rng(2), np.arange(len(answers))
    table = answers.reset_index(drop=True)
    if booklets:
        # Nobody takes every item, and the first and the last are never taken together.
        table = table.mask(np.arange(table.shape[1]) == np.where(row % 2, 0, table.shape[1] - 1)[:, None])
    table["person"] = [f"{ID}-{first + k:03}" for k in row]
    if groups > 1:
        table["region"] = np.array(["north", "south", "west"])[row * groups // len(row)]
        options["group"] = "region"
    if covariates:
        table["age"], table["home"] = rng.normal(10, 1, len(row)), rng.choice(["town", "farm"], len(row))
        options["covariates"] = ["age", "home"]
    if covariates == "many, with gaps":
        table[["u", "v", "w", "x"]] = rng.normal(size=(len(row), 4))
        options["covariates"] += ["u", "v", "w", "x"]
        for column in ("age", "home", "u"):
            table[column] = table[column].mask(rng.random(len(row)) < 0.2)
    if options.pop("background", False):
        table["language"], options["background"] = rng.choice(["home", "other", None], len(row)), "language"
    if design := options.pop("survey", None):
        table["weight"], table["zone"], table["half"] = rng.uniform(10, 40, len(row)), row // 2 % 30, row % 2
        for k in range(24 if design.replicates else 0):
            table[f"rep{k}"] = table["weight"] * rng.choice([0.5, 1.5], len(row))
        options |= {"survey": design, "items": list(answers)}
    if clusters:
        table["school"] = [f"school {(first + k) // 5}" for k in row]
        options["cluster"] = "school"
    return bp.read_responses(table, id="person", **options)


def answers(model="2pl", items=ITEMS, missing=0.0):
    data = bp.simulate.irt(PEOPLE, items, model, categories=3, missing=missing, seed=1)
    return data.scores.to_pandas()


def choices(**design):
    """Multiple-choice answers, whose key is C."""
    return read(answers("gpcm").map(lambda score: "ABC"[int(score)]), key=["C"] * len(ITEMS), **design)


def questionnaire(missing=0.0, **design):
    loadings = [0.8, 0.7, 0.6, 0.7, 0.6, 0.7]
    data = bp.simulate.questionnaire(PEOPLE, loadings, thresholds=[-1, 0, 1], missing=missing, seed=1)
    return read(data.scores.to_pandas(), **design)


def ctt(model="congeneric", **design):
    return lambda **sampler: bp.fit_ctt(questionnaire(**design), model, **sampler)


def two_scales(**design):
    scales = {"x": ["q1", "q2", "q3"], "y": ["q4", "q5", "q6"]}
    return lambda **sampler: bp.fit_two_scales(questionnaire(**design), scales, **sampler)


def subscales(structure, model="congeneric", missing=0.0, **design):
    """In the bifactor model, the last two items measure the general trait alone."""
    loadings, traits = {"a": [0.5] * 3, "b": [0.4] * 3, "c": [0.4] * 2}, {"a b/é": "a*", "$x^$ <i>": "b*"}
    traits |= {"mean": "c*"} if structure == "correlated" else {}

    def fit(**sampler):
        data = bp.simulate.subscales(
            PEOPLE, loadings, general=0.6, thresholds=[-1, 0, 1], missing=missing, seed=1
        )
        data = read(data.scores.to_pandas(), **design)
        return bp.fit_ctt(data, model, traits=traits, structure=structure, **sampler)

    return fit


def gstudy(design, n, **gaps):
    def fit(**sampler):
        variances = dict.fromkeys(bp.Design(design).effects, 0.3) | {"person": 1.0}
        table = bp.simulate.gstudy(design, {"person": 20, **n}, variances, seed=1, **gaps)
        table["person"] = f"{ID}-" + table["person"].astype(str)
        return bp.fit_gstudy(table, design, variable="variable" if "variables" in gaps else None, **sampler)

    return fit


def facets(criteria=3, each=2, tasks=False, groups=False, **options):
    def fit(**sampler):
        table = bp.simulate.ratings(40, 4, criteria, each=each, seed=1)
        if tasks:
            table = pd.concat(
                [table.assign(task="x"), bp.simulate.ratings(40, 4, criteria, seed=2).assign(task="y")]
            )
            options["facets"] = ["task", "rater"]
        if groups:
            table["region"], options["group"] = np.where(table["person"] % 2, "north", "south"), "region"
        if options.get("model") == "partial-credit":
            table.loc[table["criterion"] == "c1", "score"] //= 2
        table = table.replace({"r1": "$x^$ <i>", "c2": "a b/é"}).drop(columns=["criterion"] * (criteria == 1))
        return bp.fit_facets(
            table.assign(person=f"{ID}-" + table["person"].astype(str)), **options, **sampler
        )

    return fit


def irt(model, options=None, missing=0.0, **design):
    return lambda **sampler: bp.fit_irt(
        read(answers(model, missing=missing), **design), model, **(options or {}), **sampler
    )


def forms(years=2, model="2pl", chain=False, apart=PEOPLE, **design):
    means = {str(2012 + k): 0.2 * k for k in range(years)}
    drawn = bp.simulate.linked_forms(
        PEOPLE, means=means, anchors=3, unique=1, chain=chain, model=model, seed=1
    )
    return {
        year: read(form.scores.to_pandas(), first=k * apart, **design)
        for k, (year, form) in enumerate(drawn.forms.items())
    }


def link(model="2pl", drift=True, population="auto", **design):
    return lambda **sampler: bp.fit_link(
        forms(model=model, **design), model, drift=drift, population=population, **sampler
    )


def growth(years=2, **design):
    return lambda **sampler: bp.fit_link(forms(years, apart=10, **design), same_people=True, **sampler)


def onto_bank(survey=None, **sampler):
    old, new = forms(survey=survey).values()
    return bp.fit_link(new, bank=bp.fit_irt(old, **sampler).bank, **sampler)


def second_year(**sampler):
    """With a field-test item, a background column and a nearly blank paper, onto a bank that has its scale."""
    old, new = (form.scores.to_pandas() for form in forms().values())
    new = new.assign(trial=answers()["q2"].to_numpy())
    new.iloc[5, 1:] = np.nan
    bank = bp.fit_irt(read(old), **sampler).scale(**SCALE).bank
    return bp.fit_link(read(new, first=PEOPLE, background=True, unscored="trial"), bank=bank, **sampler)


def traits(structure, model="2pl", options=None, **design):
    """The last item is in no cluster, and so measures the general trait alone, if there is one."""
    named = {"$x^$ <i>": ["q1", "q2", "q3"], "second": ["q4", "q5"] + ["q6"] * (structure == "correlated")}
    kinds = model if isinstance(model, str) else dict(zip([*ITEMS, "q6"], model, strict=True))
    return lambda **sampler: bp.fit_irt(
        read(answers(kinds, [*ITEMS, "q6"], missing=0.1), **design),
        kinds,
        traits=named,
        structure=structure,
        **(options or {}),
        **sampler,
    )


def scaled(kind, **scale):
    return lambda **sampler: kind(**sampler).scale(**scale).fit


def awkward(answers):
    """With what real files hold: odd names, someone who answered nothing, and an item that nobody missed."""
    table = answers.assign(easy=answers.max(axis=None)).rename(columns={"q1": "a b/é", "q2": "$x^$ <i>"})
    table.iloc[3] = np.nan
    return table


# The first row of each construct, which is the first word, is examined most closely: make it the richest.
KINDS = {
    "ctt congeneric, two groups, clusters": ctt(groups=2, clusters=True),
    "ctt tau-equivalent, booklets": ctt("tau-equivalent", booklets=True),
    "ctt parallel, three groups, gaps": ctt("parallel", groups=3, missing=0.1),
    "ctt multiple choice": lambda **sampler: bp.fit_ctt(choices(), **sampler),
    "ctt awkward": lambda **sampler: bp.fit_ctt(read(awkward(answers())), **sampler),
    "subscales bifactor, two groups, clusters": subscales("bifactor", groups=2, clusters=True),
    "subscales tau-equivalent, three groups, gaps": subscales("correlated", "tau-equivalent", 0.1, groups=3),
    "subscales correlated, a survey's zones, booklets, two groups": subscales(
        "correlated", groups=2, booklets=True, survey=ZONES
    ),
    "two scales, clusters, gaps": two_scales(clusters=True, missing=0.1),
    "two scales": two_scales(),
    "gstudy unbalanced": gstudy(
        "person x rater x task", {"rater": 5, "task": 2}, each={"rater": 2}, missing=0.1
    ),
    "gstudy multivariate": gstudy("person x rater", {"rater": 4}, variables=["x", "y", "z"], missing=0.1),
    "gstudy multivariate, one rater each": gstudy(
        "person x rater x task", {"rater": 4, "task": 3}, variables=["x", "y"], each={"rater": 1}
    ),
    "gstudy one facet": gstudy("person x rater", {"rater": 4}),
    "gstudy crossed": gstudy("person x rater x task", {"rater": 3, "task": 3}),
    "gstudy nested": gstudy("person x (rater : task)", {"rater": 2, "task": 3}),
    "gstudy multivariate, nested": gstudy(
        "person x (rater : task)", {"rater": 2, "task": 3}, variables=["x", "y"]
    ),
    "gstudy raters within people": gstudy("rater : person", {"rater": 3}),
    "irt mixed, two groups, covariates, clusters, reporting scale": scaled(
        irt(MIXED, groups=2, covariates=True, clusters=True), **SCALE
    ),
    "link two years, covariates, clusters": link(covariates=True, clusters=True),
    "irt rasch, covariates, a theta for each person": irt("rasch", {"marginal": False}, covariates=True),
    "irt 1pl, clusters": irt("1pl", clusters=True),
    "irt 2pl, awkward, two groups": lambda **sampler: bp.fit_irt(
        read(awkward(answers()), groups=2), **sampler
    ),
    "irt 3pl, common guessing, own prior": irt(
        "3pl", {"guessing": "common", "priors": {"a": "LogNormal(0, 0.5)"}}
    ),
    "irt 2pl, item covariates, two groups, a survey": irt(
        "2pl", {"item_covariates": FEATURES}, groups=2, survey=ZONES
    ),
    "irt pcm, item covariates with no residual": irt(
        "pcm", {"item_covariates": FEATURES, "item_residual": False}
    ),
    "irt own family, two groups, learned shape, reporting scale": scaled(
        lambda **sampler: bp.fit_irt(read(answers(), groups=2), OWN, population="learned", **sampler), **SCALE
    ),
    "irt pcm, gaps": irt("pcm", missing=0.25),
    "irt gpcm, three groups": irt("gpcm", groups=3),
    "irt graded, booklets": irt("graded", booklets=True),
    "irt nominal, two groups, learned shape, reporting scale": scaled(
        lambda **sampler: bp.fit_irt(choices(groups=2), "nominal", population="learned", **sampler), **SCALE
    ),
    "link own family": lambda **sampler: bp.fit_link(forms(), OWN, **sampler),
    "link graded, exact anchors": link("graded", drift=False),
    "link onto a stored bank, reporting scale": scaled(
        onto_bank, points={0: 250, 1: 300}, cuts=SCALE["cuts"]
    ),
    "link onto a frozen scale, unscored items, background": second_year,
    "irt 2pl, learned shape, two groups, covariates, clusters, reporting scale": scaled(
        irt("2pl", {"population": "learned"}, groups=2, covariates=True, clusters=True), **SCALE
    ),
    "irt graded, learned shape, a theta for each person": irt(
        "graded", {"population": "learned", "marginal": False}
    ),
    "link 3pl, learned shapes": link("3pl", population="learned"),
    "link onto a stored bank, learned shapes, a survey": lambda **sampler: onto_bank(
        ZONES, population="learned", **sampler
    ),
    "link rasch, a chain of three years": link("rasch", years=3, chain=True),
    "irt 2pl, learned shape, three groups, clusters, many covariates with gaps": irt(
        "2pl", {"population": "learned"}, groups=3, covariates="many, with gaps", clusters=True
    ),
    "irt 2pl, a survey's zones, two groups, covariates, background, reporting scale": scaled(
        irt("2pl", groups=2, covariates=True, background=True, survey=ZONES), **SCALE
    ),
    "irt graded, a survey's strata, learned shape, booklets": irt(
        "graded",
        {"population": "learned"},
        booklets=True,
        background=True,
        survey=bp.Survey("weight", strata="half", psu="zone"),
    ),
    "link two years, a survey's replicates": link(survey=bp.Survey("weight", replicates="rep*", fay=0.5)),
    "traits correlated, mixed, two groups, a survey's schools": traits(
        "correlated", [*MIXED.values(), "graded"], groups=2, survey=bp.Survey(psu="zone")
    ),
    "traits bifactor, nominal, booklets, a survey's zones": lambda **sampler: bp.fit_irt(
        choices(booklets=True, survey=ZONES),
        "nominal",
        traits={"x": ITEMS[:2], "y": ITEMS[2:4]},
        structure="bifactor",
        **sampler,
    ),
    "traits testlet, rasch, two groups, covariates, clusters": traits(
        "testlet", "rasch", groups=2, covariates=True, clusters=True
    ),
    "link of the same people in three waves, which some miss": growth(3),
    "traits bifactor, a theta for each person": traits("bifactor", "graded", {"marginal": False}),
    "link 3pl, many covariates with gaps": link("3pl", covariates="many, with gaps"),
    "facets rating-scale, tasks, two groups, learned shape": facets(
        tasks=True, groups=True, population="learned"
    ),
    "facets partial-credit, one rater each": facets(each=1, model="partial-credit"),
    "facets one holistic score": facets(criteria=1),
}
