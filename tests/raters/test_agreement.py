"""Agreement against R's irr and published examples, from every layout of a file."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayespsych as bp
from bayespsych.cli import main
from tests import reference

# Krippendorff's example of four observers and twelve units.
OBSERVERS = pd.DataFrame(
    {
        "ann": [1, 2, 3, 3, 2, 1, 4, 1, 2, None, None, None],
        "bob": [1, 2, 3, 3, 2, 2, 4, 1, 2, 5, None, 3],
        "cai": [None, 3, 3, 3, 2, 3, 4, 2, 2, 5, 1, None],
        "dee": [1, 2, 3, 3, 2, 4, 4, 1, 2, 5, 1, None],
    }
)
LONG = OBSERVERS.reset_index(names="person").melt("person", var_name="rater", value_name="score").dropna()


def crossed(counts):
    """Two raters' scores from their table of counts."""
    cells = np.argwhere(np.ones_like(counts)).repeat(np.ravel(counts), axis=0)
    return pd.DataFrame(cells, columns=["ann", "bob"])


def test_alpha_and_kappa_match_irr():
    table = pd.read_csv(reference.path("g_writing_ratings"))
    expected = json.loads(reference.path("g_writing_ratings", "expected_raters.json").read_text())
    for level in ("nominal", "ordinal", "interval"):
        found = bp.classical.agreement(table, level=level, item="criterion")
        assert found["krippendorff"].tolist() == pytest.approx(
            expected["krippendorff_alpha"][level], abs=1e-6
        )
    pair, kappa = table[table["rater"].isin(expected["kappa"]["raters"])], expected["kappa"]["table"]
    for weights in ("unweighted", "linear", "quadratic"):
        found = bp.classical.agreement(pair, item="criterion", weights=weights)
        assert found["kappa"].tolist() == pytest.approx(kappa[weights], abs=1e-6)
    assert found["exact"].tolist() == pytest.approx(kappa["exact_agreement"])


@pytest.mark.parametrize(("level", "alpha"), [("nominal", 0.743), ("ordinal", 0.815), ("interval", 0.849)])
def test_krippendorffs_example_long_and_wide(level, alpha):
    found = bp.classical.agreement(LONG, level=level)
    assert found["krippendorff"] == pytest.approx(alpha, abs=5e-4)
    pd.testing.assert_series_equal(bp.classical.agreement(OBSERVERS, score="*", level=level), found)


def test_closed_forms():
    # Both say yes 118 times of 125 and never both no, so kappa is negative and AC1 is high.
    found = bp.classical.agreement(crossed([[118, 5], [2, 0]]), score="*", level="nominal")
    cohen, gwet = (123 * 120 + 2 * 5) / 125**2, 2 * 243 * 7 / 250**2
    assert found[["kappa", "gwet"]].tolist() == pytest.approx([(0.944 - e) / (1 - e) for e in (cohen, gwet)])
    # Of the 12 pairs among three raters 8 agree and 10 are within a step. The scores' shares are 5, 3 and 4 in 12.
    three = pd.DataFrame([[1, 1, 1], [2, 2, 2], [3, 3, 3], [1, 1, 3]], columns=list("abc"))
    found = bp.classical.agreement(three, score="a:c", weights="unweighted")
    assert found[:3].tolist() == pytest.approx([10 / 12, 10 / 12, (10 / 12 - 50 / 144) / (1 - 50 / 144)])


@pytest.mark.parametrize("raters", ["ann:bob", "*"])
@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
def test_many_targets_draws_centre_on_the_classical_values(raters, level):
    table = pd.concat([OBSERVERS] * 150).assign(bob=lambda t: t["bob"].replace(3, 5)).reset_index(drop=True)
    options = {"source": table.reset_index(names="person"), "score": raters, "level": level}
    found = bp.summarize(bp.agreement(**options, seed=1))
    assert ((found["median"] - bp.classical.agreement(**options)).abs() < 0.25 * found["sd"]).all()
    exact, n = found.loc["exact"], 150 * 9
    if raters != "*":
        assert exact["sd"] == pytest.approx(np.sqrt(exact["mean"] * (1 - exact["mean"]) / n), rel=0.1)


def test_perfect_agreement_on_few_targets_is_not_certain():
    found = bp.summarize(bp.agreement(crossed([[10, 0], [0, 10]]), score="*", seed=1, draws=8000))
    assert found.loc["exact", "lower"] == pytest.approx(stats.beta.ppf(0.025, 20.5, 0.5), abs=0.02)


def test_gwets_draws_do_not_take_few_targets_uneven_shares_for_the_truth():
    # Each of 7 scores is as likely, so chance disagreement is the mean distance. Misses are of one step.
    rng, found = np.random.default_rng(1), []
    for seed in range(40):
        first = rng.integers(7, size=20)
        second = np.where(rng.random(20) < 0.5, (first + rng.choice([-1, 1], 20)).clip(0, 6), first)
        marks = pd.DataFrame({"ann": first, "bob": second})
        draws = bp.agreement(marks, score="*", categories=range(7), weights="linear", draws=200, seed=seed)
        found.append(float(((1 - draws["exact"]) / 6 / (1 - draws["gwet"])).mean()))
    assert np.mean(found) == pytest.approx(np.abs(np.arange(7) - np.c_[:7]).mean() / 6, rel=0.06)


def test_text_is_read_in_the_order_given_or_as_nominal():
    words = ["none", "Poor", "fair", "Good", "best"]
    text = OBSERVERS.map(lambda x: words[int(x) - 1], na_action="ignore")
    text["ann"] = text["ann"].str.upper()
    for options in ({"categories": words}, {"level": "nominal"}):
        expected = bp.classical.agreement(LONG, level=options.get("level", "ordinal"))
        pd.testing.assert_series_equal(bp.classical.agreement(text, score="*", **options), expected)
    with pytest.raises(bp.DataError, match="'NONE' in row 0, which is none of its categories"):
        bp.agreement(text, score="*", categories=words[1:])


def test_an_item_on_which_all_are_alike_has_no_kappa():
    table = pd.concat([LONG.assign(part="a"), LONG.assign(part="b", score=2)])
    with pytest.warns(bp.MeasurementWarning, match="on 'b' are alike"):
        found = bp.agreement(table, item="part", seed=1)
    assert found["kappa"].isnull().all(["chain", "draw"]).values.tolist() == [False, True]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pd.concat([LONG.assign(task=1), LONG.assign(task=2)]), {}, "give item= .* such as 'task'"),
        (LONG.drop_duplicates("person"), {}, "that two raters scored, and there are 0"),
        (LONG.assign(score=1), {}, "take 1 value"),
        (LONG, {"rater": "person"}, "different columns"),
        (LONG, {"level": "nominal", "weights": "linear"}, "no distances"),
        (LONG, {"weights": np.ones((5, 5))}, "symmetric 5 by 5"),
        (OBSERVERS.assign(essay=range(12)), {"score": "ann:dee"}, "lacks 'person', 'rater'"),
        (OBSERVERS.assign(total=OBSERVERS.sum(axis=1)), {"score": "*"}, "'total' is the total"),
        (OBSERVERS.assign(mean=OBSERVERS.mean(axis=1) + 0.1), {"score": "*"}, "looks like an average"),
        (OBSERVERS.fillna(99), {"score": "*"}, r"missing=\[99\]"),
    ],
)
def test_what_would_mislead_is_refused(table, options, message):
    with pytest.raises((bp.DataError, bp.ModelError), match=message):
        bp.agreement(table, **options)


def test_the_command_and_a_recipe_give_the_same_and_name_no_rater(tmp_path):
    table = pd.concat([OBSERVERS.assign(part="<b>"), OBSERVERS.clip(2).assign(part="$x^$")])
    table.to_csv(tmp_path / "marks.csv", index_label="essay")
    flags = [
        "--id",
        "essay",
        "--item",
        "part",
        "--score",
        "ann:dee",
        "--seed",
        "0",
        "--out",
        str(tmp_path / "out"),
    ]
    assert main(["agreement", str(tmp_path / "marks.csv"), *flags]) == 0
    written = pd.read_csv(tmp_path / "out" / "agreement.csv", index_col=["item", "coefficient"])
    assert written.loc[("<b>", "krippendorff"), "classical"] == pytest.approx(0.815, abs=5e-4)
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page and "ann:dee" not in page
    recipe = "export = false\n[data]\nfile = 'marks.csv'\nid = 'essay'\n[agreement]\nitem = 'part'\nscore = 'ann:dee'"
    (tmp_path / "recipe.toml").write_text(recipe)
    summary = bp.run_recipe(tmp_path / "recipe.toml", tmp_path / "run").summary
    assert sorted(summary["median"]) == pytest.approx(sorted(written["median"]))
