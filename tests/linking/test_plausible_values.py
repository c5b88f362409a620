from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayespsych as bp
from bayespsych.irt.plausible import draw_values
from bayespsych.irt.population import PersonPriors, Population
from tests import irt_fits


@pytest.mark.parametrize(
    ("right", "items", "eap", "sd"), [(5, 5, 1.2383, 0.7392), (800, 1400, 0.2871, 0.0539)]
)
def test_values_follow_the_posterior(right, items, eap, sd):
    people = 40_000 if items < 10 else 1000
    codes = np.tile(np.arange(items) < right, (people, 1)).astype(np.int8)
    codes[0] = -1
    priors = PersonPriors.shared(Population.of(), people)
    values = draw_values(bp.ItemBank(a=1, b=[0] * items, D=1), codes, priors, np.random.default_rng(1))[:, 0]
    assert np.isnan(values[0])
    assert values[1:].mean() == pytest.approx(eap, abs=3 * sd / people**0.5)
    assert values[1:].std() == pytest.approx(sd, rel=3 / (2 * people) ** 0.5)


def test_rubins_rules():
    values = pd.DataFrame({"pv1": [1.0], "pv2": [2.0], "pv3": [3.0]})
    pooled = bp.pool(values, lambda theta: (theta.iloc[0], 2.0)).iloc[0]
    # Within 4 and between 1, so the total is 4 + 4/3, a quarter of it between, on 2 / (1/4)^2 degrees.
    assert pooled[["estimate", "se", "df", "measurement"]].tolist() == pytest.approx(
        [2, (16 / 3) ** 0.5, 32, 0.25]
    )
    assert pooled["upper"] == pytest.approx(2 + stats.t(32).ppf(0.975) * (16 / 3) ** 0.5)

    def model(theta):
        return SimpleNamespace(
            params=pd.Series({"x": theta.iloc[0], "y": 1.0}), bse=pd.Series({"y": 3, "x": 2})
        )

    small = bp.pool(values, model, df=10)
    assert small.loc["x", "df"] == pytest.approx(1 / (1 / 32 + 1 / (11 / 13 * 10 * 0.75)))
    assert small.loc["y", "se"] == 3
    with pytest.raises(bp.ModelError, match="standard_error"):
        bp.pool(values, pd.Series.mean)
    with pytest.raises(bp.DataError, match="at least two"):
        bp.pool(values[["pv1"]], model)


def test_the_gap_in_plausible_values_is_not_shrunk_as_that_in_eaps_is():
    focal = np.repeat([False, True], 1500)
    theta = np.random.default_rng(1).normal(1.0 * focal)
    data = bp.simulate.irt(items=8, theta=theta, group=np.where(focal, "b", "a"), seed=1)
    fit = bp.fit_irt(data, "2pl", seed=1, progress=False)
    values, eaps = fit.plausible_values(n=20), fit.scores()["theta"]
    gap = bp.pool(
        values, lambda x: (x[focal].mean() - x[~focal].mean(), np.hypot(x[focal].sem(), x[~focal].sem()))
    ).iloc[0]
    assert gap["estimate"] == pytest.approx(1.0, abs=3 * gap["se"])
    assert eaps[focal].mean() - eaps[~focal].mean() < 1.0 - 3 * gap["se"]
    assert values[~focal].std().mean() == pytest.approx(1.0, abs=0.03)
    assert values.attrs["conditioned_on"] == ["group"]
    pd.testing.assert_frame_equal(values, fit.plausible_values(n=20))
    with pytest.raises(bp.ModelError, match="4,000 draws"):
        fit.plausible_values(n=5000)


def test_one_seed_gives_other_responses_independent_errors():
    fit = irt_fits.fit("lsat7")
    scores = fit.data.scores.to_numpy()
    errors = []
    for order in (slice(None), slice(None, None, -1)):
        data = bp.data.Responses.from_array(scores[order], items=fit.data.items)
        errors.append(fit.plausible_values(1, data, seed=np.int64(1))["pv1"] - fit.scores(data)["theta"])
    assert abs(np.corrcoef(*errors)[0, 1]) < 3 / len(scores) ** 0.5
    with pytest.raises(bp.ModelError, match="seed"):
        fit.plausible_values(seed="one")
