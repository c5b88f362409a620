"""A refit loses no option and no prior of the user's."""

import pytest

import bayespsych as bp
from tests.kinds.cheap_draws import cheap_draws

pytestmark = pytest.mark.filterwarnings("ignore")  # Scattered draws fail their diagnostics.


def one_scale(**sampler):
    data = bp.simulate.questionnaire(60, [0.7] * 4, seed=1)
    return bp.fit_ctt(data, "parallel", priors={"loading": "HalfNormal(0.7)"}, **sampler)


def two_scales(**sampler):
    data = bp.simulate.scale_pair(60, [0.7] * 3, [0.6] * 3, 0.5, seed=1)
    priors = {"correlation_z": "Normal(0, 0.3)", "y_loading": "HalfNormal(0.7)"}
    return bp.fit_two_scales(data, {"b": "y*", "a": "x*"}, "tau-equivalent", priors=priors, **sampler)


def gstudy(**sampler):
    table = bp.datasets.load("shrout_fleiss").rename(columns={"person": "essay", "score": "mark"})
    priors = {"rater": "HalfNormal(2)", "sd": "HalfNormal(3)"}
    return bp.fit_gstudy(table, "rater x essay", "mark", "essay", priors=priors, **sampler)


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [(one_scale, "model", "tau-equivalent"), (two_scales, "model", "parallel"), (gstudy, "target", "rater")],
)
def test_a_refit_of_a_saved_fit_changes_only_what_it_is_given(make, name, value, tmp_path):
    with cheap_draws():
        fit = make(seed=3, draws=50, chains=2, progress=False)
        saved = bp.load(fit.save(tmp_path / "fit.nc"))
        same, changed = saved.refit(progress=False), saved.refit(**{name: value}, progress=False)
    assert (same.options, same.setup, same.record) == (fit.options, fit.setup, fit.record)
    assert same.summary().equals(fit.summary())
    assert vars(changed.options) == vars(fit.options) | {name: value}
    own = fit.priors.query("source == 'user'")["prior"]
    assert len(own) and changed.priors["prior"][own.index].equals(own)
