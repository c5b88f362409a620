"""Reliability under a survey's design, against repeated rows and against refits to every replicate."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayespsych as bp

DESIGN = bp.Survey("weight", jk_zone="jk_zone", jk_rep="jk_rep")


def read(table, survey=DESIGN, **options):
    return bp.read_responses(table, items="q*", survey=survey, **options)


@pytest.fixture(scope="module", params=[0, 0.15], ids=["complete", "gaps"])
def table(request):
    table, rng = bp.simulate.survey(80, 20, items=5, seed=1), np.random.default_rng(1)
    items = table.filter(like="q").columns
    table[items] = table[items].mask((rng.random((len(table), 5)) < request.param) & (items != "q1"))
    return table.assign(weight=table["weight"].mask(table.index == 3, 0))


@pytest.fixture(scope="module")
def fit(table):
    return bp.fit_ctt(read(table, group="female"), seed=1, progress=False)


def classical(data):
    alpha, rest = (
        bp.classical.alpha(data, missing="pairwise"),
        bp.classical.item_analysis(data, missing="pairwise"),
    )
    return np.array([alpha, bp.classical.omega(data, missing="fiml"), rest["item_rest"].iloc[0]])


def test_whole_weights_are_repeated_rows(table):
    times = (table["weight"] / 20).round().clip(upper=6).astype(int)
    weighted, repeated = (
        read(table.assign(weight=times)),
        read(table.loc[table.index.repeat(times)].reset_index(drop=True), False),
    )
    assert classical(weighted) == pytest.approx(classical(repeated), abs=2e-4)
    for function in (bp.ctt.describe, bp.classical.item_analysis):
        ours, theirs = (
            function(data).drop(columns=["n", "missing"], errors="ignore") for data in (weighted, repeated)
        )
        pd.testing.assert_frame_equal(ours, theirs, atol=5e-4, rtol=0)


def test_estimates_and_errors_are_those_of_refits_to_each_replicate(table, fit):
    plain = read(table, bp.Survey("weight"))

    def under(weight):
        return classical(replace(plain, survey=replace(plain.survey, weight=weight)))

    whole, zone = under(table["weight"]), table["jk_zone"]
    refits = [under(table["weight"] * np.where(zone == k, 2 * table["jk_rep"], 1)) for k in zone.unique()]
    error = np.sqrt(np.sum((refits - whole) ** 2, axis=0))
    draws = fit.reliability().assign(rest=fit.item_statistics()["item_rest"].isel(item=0, drop=True))
    found = bp.summarize(draws[["alpha", "omega", "rest"]])
    assert (abs(found["median"] - whole) < error / 3).all()
    # Student's tails add to the SD where a few zones hold most of the variance.
    assert (found["sd"] / error).between(0.85, 1.3).all()
    assert (abs(classical(read(table, False)) - whole) > 2 * error)[:2].all()
    assert fit.diagnostics().ok and fit.check().ok and fit.crosscheck()["agrees"].all()


def test_a_group_is_a_domain_of_the_design(table, fit):
    girls = bp.classical.alpha(read(table[table["female"] == 1]), missing="pairwise")
    alpha = fit.by_group()["alpha"].sel(group="1")
    assert abs(alpha.median() - girls) < alpha.std() / 3


def test_a_retest_follows_the_design():
    table = bp.simulate.survey(40, 20, seed=1)
    first, second = read(table).select(items="q[1-4]"), read(table, False).select(items="q[5-8]")
    (xx, xy), (_, yy) = np.cov(first.scores.sum("item"), second.scores.sum("item"), aweights=table["weight"])
    draws = bp.ctt.retest_reliability(first, second, seed=1)
    assert float(draws.median()) == pytest.approx(xy / np.sqrt(xx * yy), abs=0.005)


def test_the_design_is_named_and_what_cannot_follow_it_is_refused(fit, tmp_path):
    assert "follow the survey" in repr(bp.load(fit.save(tmp_path / "fit.nc", people=False)))
    with pytest.raises(bp.DataError, match="Feldt's interval cannot follow"):
        bp.classical.alpha_interval(fit.data)
