"""The many-facet likelihood against sums over every node, and what the factory refuses or says."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy.special import log_softmax, logsumexp

import bayespsych as bp
from bayespsych.engine.target import Target
from bayespsych.raters.design import ranked_levels

pytestmark = pytest.mark.usefixtures("kept_normal")
TABLE = bp.simulate.ratings(30, 4, 3, seed=1)


def intricate():
    """Tasks within a rater's scores, days between them, gaps, two groups, and a criterion with a shorter scale."""
    table = pd.concat([TABLE.assign(task="x"), TABLE.assign(task="y", score=TABLE["score"].to_numpy()[::-1])])
    day = (table["person"] + table["rater"].str[-1].astype(int)) % 3
    table = table.assign(day=day, sex=np.where(table["person"] % 2, "f", "m"))
    table["score"] = table["score"].where(table["criterion"] != "c2", table["score"] // 2)
    return table.sample(frac=0.9, random_state=1).reset_index(drop=True)


def by_every_node(model, values):
    """Each person's log-likelihood, from the model's equation."""
    made, z = model.specification, np.linspace(-7, 7, 141)
    table, levels = made.data.to_frame(), ranked_levels(made.data, made.options)
    severity, steps = pd.Series(values["severity"], levels.index), np.array(model.coords["step"])
    found, weights = [], log_softmax(-(z**2) / 2)
    for _, own in table.groupby("person", sort=False):
        group, logs = int(own["sex"].iloc[0] == "m"), weights
        at = values["mean"][group] + values["sd"][group] * z[:, None] + values.get("halo_sd", 0) * z[::2]
        for _, sheet in own.groupby("rater"):
            both = log_softmax(weights[::2])
            for row in sheet.itertuples():
                harder = severity["rater", row.rater] + severity["task", row.task] + severity["day", row.day]
                thresholds = values["threshold"][np.char.startswith(steps, row.criterion)] + harder
                logits = np.array([0 * at, *(at - x for x in thresholds)]).cumsum(axis=0)
                both = both + log_softmax(logits, axis=0)[int(row.score)]
            logs = logs + logsumexp(both, axis=1)
        found.append(logsumexp(logs))
    return np.array(found)


@pytest.mark.parametrize("halo_sd", [None, 0.05, 0.6])
def test_the_likelihood_and_its_gradient(halo_sd):
    options = {"facets": ["task", "rater", "day"], "model": "partial-credit", "group": "sex"}
    model = bp.models.facets(intricate(), halo=bool(halo_sd), **options)
    target = Target(model, {**model.specification.start, **({"halo_sd": halo_sd} if halo_sd else {})})
    point = target.start + np.random.default_rng(1).normal(0, 0.2, target.size)
    values = target.parameters_at(point[None])[0]
    expected, density = by_every_node(model, values), target.exact()
    assert target.likelihood.pointwise(values) == pytest.approx(expected, abs=2e-3)
    assert target.at(point[None], [target.likelihood.total(target.parameters)])[0] == pytest.approx(
        expected.sum(), abs=0.05
    )
    moves = 0.01 * np.eye(target.size)
    slopes = (density.at(point + moves)[0] - density.at(point - moves)[0]) / 0.02
    assert density(point)[1] == pytest.approx(slopes, abs=0.02)


def test_a_lattice_that_is_too_narrow_is_found_and_mended():
    model = bp.models.facets(TABLE)
    target = Target(model, model.specification.start)
    draws = target.parameters_at(target.start + np.random.default_rng(1).normal(0, 0.1, (12, target.size)))
    assert not target.likelihood.problems(draws)
    wide = [draw | {"sd": 5 * draw["sd"], "severity": draw["severity"] + [9, -3, -3, -3]} for draw in draws]
    assert target.likelihood.problems(wide) and target.likelihood.refine(wide)
    assert not target.likelihood.problems(wide)


def test_setting_a_severity_or_the_halo_reaches_new_ratings():
    model = bp.models.facets(bp.simulate.ratings(500, 2, seed=1))
    held = {"b": np.zeros(4), "tau": np.array([-2.0, 0, 2]), "group_sd": np.full(1, 1e-3), "halo_sd": 1e-3}

    def drawn(**values):
        options = {"random_seed": 1, "compile_kwargs": {"mode": "FAST_COMPILE"}}
        found = pm.sample_prior_predictive(1, model=pm.do(model, held | values), **options)
        return found["prior_predictive"]["responses"].to_numpy().reshape(1000, 4)

    # At theta 0, the chances of the scores go as 1, e^2, e^2 and 1.
    even = drawn(severity=np.zeros(2))
    assert np.isin(even, [0, 3]).mean() == pytest.approx(1 / (1 + np.e**2), abs=0.02)
    assert (
        abs(np.corrcoef(even.T)[0, 1])
        < 0.1
        < 0.4
        < np.corrcoef(drawn(severity=np.zeros(2), halo_sd=2.0).T)[0, 1]
    )
    assert drawn(severity=np.full(2, 9.0)).mean() < 0.01


def test_a_column_for_each_rater_or_criterion_gives_the_same_model():
    def density(table, **options):
        model = bp.models.facets(table, **options)
        target = Target(model, model.specification.start)
        return target.exact()(target.start + 0.1)[0]

    by_rater = TABLE.pivot(index=["person", "criterion"], columns="rater", values="score").reset_index()
    by_criterion = TABLE.pivot(index=["person", "rater"], columns="criterion", values="score").reset_index()
    found = [
        density(by_rater, score="r?"),
        density(by_criterion, score="c*"),
        density(TABLE.assign(score=10 * TABLE["score"] + 5)),
    ]
    assert found == pytest.approx([density(TABLE)] * 3, abs=1e-3)


@pytest.mark.parametrize(
    ("table", "halo", "note"),
    [
        (TABLE[TABLE["criterion"] == "c1"].drop(columns="criterion"), False, "one score, so halo"),
        (bp.simulate.ratings(30, 3, each=1, seed=1), False, "Nobody has two raters"),
        (
            pd.concat([TABLE, TABLE.assign(person=-TABLE["person"], rater=TABLE["rater"] + "b")]),
            True,
            "2 sets that no",
        ),
        (TABLE.assign(score=TABLE["score"] + 4 * (TABLE["criterion"] == "c3")), True, "stop short"),
    ],
)
def test_what_the_design_cannot_tell_is_said(table, halo, note):
    model = bp.models.facets(pd.concat([table.assign(person=table["person"] + 100 * k) for k in range(5)]))
    assert ("halo_sd" in model.named_vars) == halo and note in " ".join(model.specification.setup.notes)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.rename(columns={"criterion": "trait"}), {}, "item= or facets= .* 'trait'"),
        (TABLE.assign(score=TABLE["score"] / 2), {}, "no whole number"),
        (TABLE.assign(task="x"), {"facets": ["rater", "task"]}, "'task' has one level"),
        (TABLE.assign(team=TABLE["rater"] + "x"), {"facets": ["rater", "team"]}, "always vary together"),
        (TABLE.drop_duplicates("person"), {"item": None}, "Nobody has two scores"),
        (TABLE.assign(sex=TABLE["rater"] > "r2"), {"group": "sex"}, "more than one 'sex'"),
        (TABLE.assign(sex=TABLE["person"] > 3), {"group": "sex"}, "fewer than 5"),
        (TABLE.assign(score=TABLE["score"] * (TABLE["criterion"] != "c1")), {}, "Every score on 'c1'"),
        (TABLE, {"facets": []}, "needs the column of raters"),
        (TABLE, {"rater": "task"}, "facet for rater="),
        (TABLE, {"model": "pcm"}, "rating-scale"),
        (bp.datasets.load("lsat7"), {}, "no raters"),
    ],
)
def test_what_cannot_be_fitted_is_refused(table, options, message):
    with pytest.raises((bp.DataError, bp.ModelError), match=message):
        bp.fit_facets(table, **options)
