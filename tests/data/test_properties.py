"""Invariants of the reader, on generated input."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import bayespsych as bp
from bayespsych.data import read_table
from bayespsych.files import write_csv
from tests.data.tables import X, ratings

NAMES = st.text("aé/<$=+'\" ,;漢", min_size=1, max_size=5).map(lambda name: f"{name}q".strip())
CELLS = st.sampled_from(
    ["", "1", "2", "0", "9", "-99", "2,5", "1e99", "NA", "a", "b", "person", '"', " ", "é"]
)
GRIDS = st.builds(
    lambda rows, sep: "\n".join(sep.join(row) for row in rows),
    st.integers(1, 4).flatmap(lambda n: st.lists(st.lists(CELLS, min_size=n, max_size=n), max_size=7)),
    st.sampled_from(",;\t"),
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("generated") / "data.csv"


@settings(max_examples=8)
@given(
    st.integers(0, 10**6),
    st.lists(NAMES, min_size=4, max_size=4, unique_by=lambda name: name.replace(" ", "")),
)
def test_order_names_and_shape_change_no_classical_result(path, seed, names):
    rng = np.random.default_rng(seed)
    frame = ratings(1, 5, people=40, items=4, seed=seed).mask(rng.random((40, 4)) < 0.05)
    frame.index = pd.Index([f"{k:03}" for k in range(40)], name="person")
    frame["q2"] = 6 - frame["q2"]
    plain = bp.read_responses(frame, reverse="q2")
    moved = frame.set_axis(names, axis=1).iloc[rng.permutation(40), rng.permutation(4)]
    write_csv(moved, path)
    wide = bp.read_responses(path, reverse=[names[1]])
    rows = moved.rename_axis(columns="item").stack().dropna().rename("score")
    write_csv(rows.sample(frac=1, random_state=seed).to_frame(), path)
    for data in (wide, bp.read_long(path, reverse=[names[1]])):
        np.testing.assert_array_equal(data.scores.sel(person=frame.index.values, item=names), plain.scores)
        for missing in ("listwise", "pairwise"):
            assert bp.classical.alpha(data, missing=missing) == pytest.approx(
                bp.classical.alpha(plain, missing=missing)
            )
        expected = bp.classical.item_analysis(plain).select_dtypes("number")
        np.testing.assert_allclose(bp.classical.item_analysis(data).loc[names, expected.columns], expected)


@settings(max_examples=80)
@given(
    st.one_of(
        st.text().map(str.encode),
        st.binary(),
        GRIDS.map(lambda grid: f"a,b\n{grid}".encode()),
        GRIDS.map(str.encode),
    )
)
@example(b"a,b\n1,2\n")
def test_any_file_gives_a_result_or_our_own_error(path, content):
    path.write_bytes(content)
    with suppress(bp.DataError):
        assert len(read_table(path))
        data = bp.read_responses(path)
        assert not np.isinf(data.scores).any()
        assert repr(data).startswith(f"Responses of {len(data.people)} people")
        assert bp.Responses.from_dataset(data.to_dataset()).checksum == data.checksum
        assert tuple(data.category_values()) == data.items


WORDS = st.one_of(CELLS, st.text(max_size=4), st.integers(-1, 9), st.none())
KEYWORDS = [
    "id",
    "items",
    "group",
    "cluster",
    "covariates",
    "missing",
    "wrong",
    "reverse",
    "key",
    "categories",
    "labels",
    "trust",
]


@settings(max_examples=80)
@given(
    st.sampled_from(KEYWORDS),
    st.one_of(
        WORDS, st.lists(WORDS, max_size=3), st.dictionaries(st.sampled_from("ab*z"), WORDS | st.lists(WORDS))
    ),
)
def test_any_declaration_gives_a_result_or_our_own_error(keyword, value):
    with suppress(bp.DataError):
        assert repr(bp.read_responses(X, **{keyword: value})).startswith("Responses of 5 people")
