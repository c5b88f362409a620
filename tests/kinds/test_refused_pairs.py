"""Pairs of features that do not go together. Each is refused before sampling, in words that name the cause."""

import pytest

import bayespsych as bp
from tests.kinds import table

# The fit, and what its refusal must say.
REFUSED = {
    "item covariates, several traits": (
        table.traits("testlet", options={"item_covariates": table.FEATURES}),
        "item_covariates= is for one trait",
    ),
    "item covariates, a link": (
        lambda **sampler: bp.fit_link(table.forms(), item_covariates=table.FEATURES, **sampler),
        "item_covariates",
    ),
    "survey, growth": (
        lambda **sampler: bp.fit_link(table.forms(apart=0, survey=table.ZONES), same_people=True, **sampler),
        "same_people=True cannot follow a survey",
    ),
    "survey, clusters": (table.irt("2pl", clusters=True, survey=table.ZONES), "cluster="),
    "raters, covariates": (table.facets(covariates=["age"]), "not 'covariates'"),
    "raters, clusters": (table.facets(cluster="school"), "not 'cluster'"),
    "raters, survey": (table.facets(survey=bp.Survey(weight="theta")), "survey=False"),
    "linear bifactor model, two subscales": (
        lambda **sampler: bp.fit_ctt(
            table.questionnaire(), traits={"x": "q[123]", "y": "q[456]"}, structure="bifactor", **sampler
        ),
        "three subscales",
    ),
    "several traits, item covariates": (
        table.traits("testlet", options={"item_covariates": table.FEATURES}),
        "item_covariates=",
    ),
    "several traits, link": (
        lambda **_: bp.models.linking(table.forms(), traits={"x": "anchor*"}),
        "traits=",
    ),
    "growth, covariates, clusters": (table.growth(covariates=True, clusters=True), "cluster= or covariates="),
    "several traits, learned shape": (
        table.traits("correlated", options={"population": "learned"}),
        "population",
    ),
}


@pytest.mark.parametrize("pair", REFUSED)
def test_a_pair_that_does_not_work_is_refused_by_name(pair):
    fit, words = REFUSED[pair]
    with pytest.raises((bp.DataError, bp.ModelError), match=words):
        fit(seed=1, progress=False)
