"""A family that a user defines."""

import subprocess
import sys
from dataclasses import replace

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayespsych as bp
from bayespsych.irt.families import FAMILIES
from tests.families import SLIP, slipping
from tests.families import SLIPPING as FAMILY


def cloglog(xp, theta, a, intercept):
    rate = xp.exp(a * theta + intercept)
    return xp.concatenate([-rate, xp.log(-xp.expm1(-rate))], axis=-2)


NAMESAKE = bp.irt.Family("slip", "slipping", FAMILY.equation, cloglog)


def test_two_families_of_one_name_keep_their_own_curves(tmp_path):
    first = bp.ItemBank(a=2, b=[0.0, 1.0], D=1, model=FAMILY, slip=0.1)
    second = bp.ItemBank(a=2, b=[0.0, 1.0], D=1, model=NAMESAKE)
    first.to_frame().to_csv(tmp_path / "bank.csv")
    logit = 2 * (0.5 - np.array([0.0, 1.0]))
    for bank, right in (
        (first, 0.9 * expit(logit)),
        (second, 1 - np.exp(-np.exp(logit))),
        (bp.ItemBank.read(tmp_path / "bank.csv"), 0.9 * expit(logit)),
    ):
        assert bank.probabilities([0.5]).isel(category=1).to_numpy().ravel() == pytest.approx(right)
    data = bp.simulate.irt(50, 3, seed=1)
    with pytest.raises(bp.ModelError, match="Two different families are named 'slip'"):
        bp.models.irt(data, dict(zip(data.items, [FAMILY, NAMESAKE, "2pl"], strict=True)))


def test_a_family_keeps_the_values_that_its_function_saw():
    seen = {"D": 1.0}
    family = replace(
        NAMESAKE,
        log_probs=lambda xp, theta, a, intercept: cloglog(
            xp, theta, *(seen["D"] * x for x in (a, intercept))
        ),
    )
    earlier, seen["D"] = bp.ItemBank(b=[0.0], D=1, model=family), 2.0
    later = bp.ItemBank(b=[0.0], D=1, model=family)
    wrong = [bank.probabilities([1.0]).isel(category=0).item() for bank in (earlier, later)]
    assert wrong == pytest.approx(np.exp(-np.exp([1.0, 2.0])))


def test_a_pickled_layout_takes_its_family_to_another_process():
    family = replace(
        NAMESAKE,
        log_probs=lambda xp, theta, a, intercept: xp.log(
            1 / (1 + xp.exp(np.array([[1], [-1]]) * (a * theta + intercept)))
        ),
    )
    layout = bp.ItemBank(b=[0.0], D=1, model=family).layout
    code = "import pickle, sys; print(next(pickle.load(sys.stdin.buffer).blocks()).family.title)"
    done = subprocess.run([sys.executable, "-c", code], input=cloudpickle.dumps(layout), capture_output=True)
    assert done.stdout.decode().strip() == "slipping"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"log_probs": lambda xp, theta, a, intercept: a * theta + intercept},
            "must be \\(item, category, node\\)",
        ),
        (
            {"log_probs": lambda xp, theta, a, intercept: cloglog(xp, theta, a, intercept) + 1},
            "do not sum to 1",
        ),
        (
            {"log_probs": lambda xp, theta, a, intercept: cloglog(xp, theta**3, a, intercept / 9)},
            "unit or origin",
        ),
        ({"log_probs": slipping}, "fails in log_probs"),
        (
            {"log_probs": lambda xp, theta, a, intercept: cloglog(np, theta, a, intercept)},
            "fails in PyTensor",
        ),
        (
            {"log_probs": lambda xp, theta, a, intercept: cloglog(xp, theta, a, intercept + float(xp is np))},
            "other prob",
        ),
        ({"sufficient": True}, "cannot have sufficient=True"),
        ({"gap_prior": "Normal(0, 1)"}, "with 3 categories"),
        ({"extras": {"b": SLIP}}, "named none of"),
        ({"name": "a/b"}, "letters, digits"),
    ],
)
def test_a_family_that_would_be_misread_is_refused(changes, message):
    with pytest.raises(bp.ModelError, match=message), np.errstate(all="ignore"):
        bp.models.irt(bp.datasets.load("lsat7"), replace(NAMESAKE, **changes))


@pytest.mark.parametrize("name", FAMILIES)
def test_the_packages_families_pass_as_a_users_own(name):
    assert str(replace(FAMILIES[name])).startswith(f"{name}#")


def test_it_recovers_its_curves_and_its_saved_fit_needs_it_again(tmp_path):
    rng, a, b = np.random.default_rng(1), np.linspace(1.5, 2.5, 8), np.linspace(-1.5, 0.5, 8)
    right = 0.85 * expit(a * (rng.normal(size=(3000, 1)) - b))
    data = bp.read_responses(pd.DataFrame((rng.random(right.shape) < right).astype(int)).add_prefix("q"))
    fit = bp.fit_irt(data, FAMILY, population="normal", seed=1, progress=False)
    for name, truth in (("a", a), ("b", b), ("slip", 0.15)):
        found = bp.summarize(fit.posterior[name])
        assert (abs(found["mean"] - truth) < 3.5 * found["sd"]).all()
    assert set(fit.item_table()["model"]) == {"slip"}

    path = fit.save(tmp_path / "fit.nc")
    assert b"log1p" not in path.read_bytes()
    with pytest.raises(bp.ModelError, match="your own family 'slip', and holds no code"):
        bp.load(path)
    with pytest.raises(bp.ModelError, match="The one given has other probabilities"):
        bp.load(path, families=[NAMESAKE])
    assert bp.load(path, families=[FAMILY]).scores().equals(fit.scores())
