"""Latent correlations, rotation and parallel analysis, against closed forms and simulated truth."""

import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal, norm

import bayespsych as bp
from bayespsych.cli import main
from bayespsych.dimensions.correlations import latent_correlations, polychoric
from bayespsych.dimensions.rotation import oblimin, principal_axes
from tests import reference


def test_the_polychoric_correlation_maximises_the_tables_likelihood():
    table = np.array([[40.0, 12, 3], [20, 30, 9], [0, 0, 0], [2, 14, 25]])
    h, k = (norm.ppf(np.r_[0, table.sum(axis).cumsum() / table.sum()]).clip(-9, 9) for axis in (1, 0))

    def loss(r):
        corners = multivariate_normal.cdf(
            np.stack(np.meshgrid(h, k, indexing="ij"), -1), cov=[[1, r], [r, 1]]
        )
        return -np.sum(table * np.log(np.diff(np.diff(corners, axis=0)).clip(1e-12)))

    best = minimize_scalar(loss, bounds=(0, 0.95)).x
    assert polychoric(table[None], np.zeros(1)) == pytest.approx([best], abs=1e-4)
    # Split at their medians, two variables agree with probability 1/2 + arcsin(r) / pi.
    assert polychoric(np.array([[[45.0, 5], [5, 45]]]), np.zeros(1)) == pytest.approx(
        np.sin(0.4 * np.pi), abs=1e-4
    )


def test_weighted_correlations_of_every_kind_of_item_are_the_latent_ones():
    loadings = np.array([0.9, -0.8, 0.7, 0.6])
    x = bp.simulate.questionnaire(60_000, loadings, missing=0.1, seed=1).score_array()
    x[:, 0], x[:, 1] = (
        np.where(np.isnan(x[:, j]), np.nan, np.digitize(x[:, j], at)) for j, at in enumerate([[1], [0, 1]])
    )
    # Two in three of those with a middling answer are not sampled.
    weights = np.where(abs(x[:, 2]) < 1, 3.0, 1.0)
    kept = np.random.default_rng(1).random(len(x)) < 1 / weights
    truth = np.where(np.eye(4), 1, np.outer(loadings, loadings))
    assert latent_correlations(x[kept], weights[kept]) == pytest.approx(truth, abs=0.025)
    assert abs(latent_correlations(x[kept], np.ones(kept.sum())) - truth).max() > 0.06


def test_a_simple_structure_is_recovered_exactly():
    pattern = np.kron(np.diag([1, 0.9, 0.8]), [[0.8], [0.7], [-0.5]])
    traits = np.array([[1, 0.5, -0.2], [0.5, 1, 0.3], [-0.2, 0.3, 1]])
    items = np.where(np.eye(9), 1, pattern @ traits @ pattern.T)
    loadings, correlations = oblimin(principal_axes(items, 3), np.random.default_rng(0))
    assert loadings == pytest.approx(pattern, abs=1e-3) and correlations == pytest.approx(traits, abs=1e-3)


def test_binary_items_of_unlike_difficulty_have_one_factor():
    cuts = np.linspace(-1.5, 1.5, 12)[:, None]
    found = bp.dimensionality(bp.simulate.questionnaire(1000, [0.8] * 12, thresholds=cuts, seed=1))
    assert (found.factors, found.traits) == (1, None)


def test_unrelated_items_have_none():
    x = np.random.default_rng(1).normal(size=(12_000, 6))
    found = bp.dimensionality(bp.Responses.from_array(np.linalg.qr(x - x.mean(axis=0))[0]))
    assert found.factors == 0 and "nothing in common" in repr(found)
    # Marchenko and Pastur's edge, which holds although only some people are shuffled.
    assert found.chance[1] - 1 == pytest.approx(2 * np.sqrt(6 / 12_000), rel=0.2)


def test_the_five_scales_of_the_bfi_are_found():
    found = bp.dimensionality(bp.read_responses(reference.path("bfi"), items="A1:O5"), 5)
    assert found.factors in (5, 6)
    assert sorted(found.traits.values()) == [[f"{scale}{k}" for k in range(1, 6)] for scale in "ACENO"]
    assert "reverse=: 'A1'" in repr(found)


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (np.eye(12)[:, :2], {}, "from 3 to"),
        (np.eye(4), {}, "Only 4 people"),
        (np.eye(12), {"factors": 7}, "6 factors at most"),
    ],
)
def test_too_little_is_refused(scores, options, message):
    with pytest.raises((bp.DataError, bp.ModelError), match=message):
        bp.dimensionality(bp.Responses.from_array(scores), **options)


def test_the_command_prints_the_flag_and_a_recipe_gives_the_number(tmp_path, capsys):
    data = bp.simulate.scale_pair(300, [0.8] * 3, [0.7] * 3, 0.3, thresholds=[-1, 0, 1], seed=1)
    data.scores.to_pandas().rename(columns={"x1": "<b> $x^$"}).to_csv(tmp_path / "data.csv")
    assert main(["dimensionality", str(tmp_path / "data.csv"), "--out", str(tmp_path / "out")]) == 0
    line = next(line for line in capsys.readouterr().out.splitlines() if line.startswith("--traits"))
    assert shlex.split(line) == ["--traits", "F1=<b> $x^$,x2,x3", "F2=y1,y2,y3"]
    assert "&lt;b&gt; $x^$" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    (tmp_path / "recipe.toml").write_text("data.file = 'data.csv'\n[dimensionality]")
    bp.run_recipe(tmp_path / "recipe.toml", tmp_path / "run")
    assert pd.read_csv(tmp_path / "run" / "summary.csv")["median"].tolist() == [2]
