"""A few people who stand in for many, against everyone."""

import numpy as np
import pytest

import bayespsych as bp
from bayespsych.engine.stand_in import TOLERANCE, StandIns
from bayespsych.engine.target import Target
from bayespsych.engine.warm_start import normal_frame

PEOPLE = 6000
SHORT = {"seed": 1, "chains": 2, "draws": 200, "progress": False}


def pupils(family):
    rng = np.random.default_rng(0)
    # The second group is too small for its share of a stand-in to describe it.
    group, x = (np.arange(PEOPLE) < 150).astype(int), rng.normal(size=PEOPLE)
    theta = 0.5 * group + 0.4 * x + rng.gamma(8, 8**-0.5, PEOPLE) - 8**0.5
    x[::9] = np.nan
    answers = bp.simulate.irt(PEOPLE, 16, family, theta=theta, categories=3, seed=rng).score_array()
    return bp.Responses.from_array(answers, group=group, covariates={"x": x})


MODELS = {
    "groups and covariates": lambda: bp.models.irt(pupils("2pl"), population="normal"),
    "shape": lambda: bp.models.irt(bp.simulate.irt(PEOPLE, 20, seed=1), population="learned"),
    "graded": lambda: bp.models.irt(pupils("graded"), "graded", population="normal"),
    "scattered": lambda: bp.models.irt(bp.simulate.irt(PEOPLE, 20, missing=0.3, seed=1), "1pl"),
    "link": lambda: bp.models.linking(bp.simulate.linked_forms(PEOPLE // 2, seed=1).forms),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_stand_in_follows_everyones_density(name, kept_normal):
    model = MODELS[name]()
    target = Target(model, model.specification.start)
    exact = target.exact()
    frame = normal_frame(exact, target.near, target.start, target.size, None)
    size, density = StandIns(target, exact, frame).next()
    assert size <= PEOPLE / 2.5
    for each in (exact, density):
        each.rebase(*frame)
    points = np.random.default_rng(1).normal(size=(60, target.size))
    points[0] = 0
    (wanted, slopes), (found, own_slopes) = exact.at(points), density.at(points)
    assert found[0] == pytest.approx(wanted[0], abs=1e-3)
    assert own_slopes[0] == pytest.approx(slopes[0], abs=1e-3)
    assert np.std(found - wanted) < TOLERANCE


def test_in_a_sparse_bank_the_gradient_is_restored_over_the_draws(monkeypatch):
    model = bp.models.irt(bp.simulate.irt(20_000, 200, seen=20, seed=1), population="normal")
    target = Target(model, model.specification.start)
    exact = target.exact()
    frame = normal_frame(exact, target.near, target.start, target.size, None)
    stand_ins, errors = StandIns(target, exact, frame), []
    points = np.random.default_rng(1).normal(size=(200, target.size))
    # The first size is taken as it is, and then only once it is tilted.
    for verdicts in (iter([0.0, 0.0]), iter([1.0, 0.0])):
        monkeypatch.setattr("bayespsych.engine.stand_in._excess", lambda _, verdicts=verdicts: next(verdicts))
        stand_ins._sizes = iter([2000])
        density = stand_ins.next().density
        for each in (exact, density):
            each.rebase(*frame)
        errors.append(density.at(points)[1] - exact.at(points)[1])
    plain, tilted = (np.linalg.norm(error.mean(axis=0)) for error in errors)
    assert tilted < plain / 2


@pytest.fixture(scope="module")
def data():
    return bp.simulate.irt(PEOPLE, 20, seed=1)


def test_a_fit_records_its_stand_in_and_can_do_without(data, tmp_path):
    fit = bp.fit_irt(data, seed=1, progress=False)
    sampler = bp.load(fit.save(tmp_path / "fit.nc")).provenance["sampler"]
    assert sampler["stand_in"] == 500 and 0 < sampler["stand_in_error"] < TOLERANCE
    everyone = fit.refit(stand_in=False, seed=2, progress=False)
    assert "stand_in" not in everyone.provenance["sampler"]
    assert not everyone.record.sampler.settings["stand_in"]
    few, every = (bp.summarize(each.posterior[["a", "b"]]) for each in (fit, everyone))
    # Four Monte Carlo errors of a difference.
    assert ((few["mean"] - every["mean"]).abs() < 0.1 * every["sd"]).all()
    assert few["sd"].to_numpy() == pytest.approx(every["sd"], rel=0.1)


def test_a_stand_in_that_is_too_small_is_rejected_after_sampling(data, monkeypatch):
    monkeypatch.setattr("bayespsych.irt.model.marginal.Marginal.sketch_sizes", lambda _: [2])
    monkeypatch.setattr("bayespsych.irt.model.sketch.FEWEST_IN_A_GROUP", 2)
    model = bp.models.irt(data, population="normal")
    foreseen = bp.sample(model, **SHORT)["posterior"]
    assert foreseen.attrs["attempts"] == 1 and "stand_in" not in foreseen.attrs
    monkeypatch.setattr("bayespsych.engine.stand_in.CAUTION", np.inf)
    tried = bp.sample(model, **SHORT)["posterior"]
    assert tried.attrs["attempts"] == 2 and "stand_in" not in tried.attrs
    assert np.array_equal(tried["a"], foreseen["a"])
