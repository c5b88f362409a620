"""A recipe's mistakes are refused before anything is sampled."""

import json
import re
from contextlib import suppress
from pathlib import Path
from types import NoneType, UnionType
from typing import get_args, get_origin

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayespsych as bp
from bayespsych.engine import sampling
from bayespsych.recipes import read_recipe, run_recipe, schema
from tests import reference

pytestmark = pytest.mark.usefixtures("kept_normal")
MODELS = Path(__file__).parents[2] / "models"
LSAT = 'data.example = "lsat7"\n'
RATINGS = 'data.example = "brennan3"\n[gstudy]\ndesign = "person x item x occasion"\n'


class Sampled(Exception):
    pass


@pytest.fixture(scope="module", autouse=True)
def no_sampling():
    def stop(*args, **kwargs):
        raise Sampled

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling, "sample", stop)
        yield


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipes")

    def run(text):
        (folder / "recipe.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return run_recipe(folder / "recipe.toml", folder / "out", progress=False)

    return run


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LSAT + "sead = 1\n[ctt]", "Did you mean 'seed'"),
        (LSAT + "[itr]", "Did you mean 'irt'"),
        (LSAT + "data.mising = [9]\n[ctt]", "Did you mean 'missing'"),
        (LSAT + "[ctt]\n[irt]\nmodle = '2pl'", "Did you mean 'model'"),
        (LSAT + "[ctt]\n[irt.scale]\nmean = 250\nsd = 50\ncut = 3", "Did you mean 'cuts'"),
        (LSAT + "[ctt]\n[evidence]\ncontents = 'x'", "Did you mean 'content'"),
        (LSAT + "[ctt]\nseed = 1", "above the recipe's first"),
        (LSAT + "seed = '1'\n[ctt]", "must be a whole number"),
        (LSAT + "seed = true\n[ctt]", "must be a whole number"),
        (LSAT + "[ctt]\n[irt]\ndif = 'false'", "must be true or false"),
        (LSAT + "[ctt]\ngoal = nan", "must be a number"),
        (LSAT + "[ctt]\n[irt]\nmodel = '2lp'", "In [irt] 'Calibration'"),
        (LSAT + "[ctt]\n[irt]\ncompare = ['4pl']", "'4pl'"),
        (LSAT + "[ctt]\n[irt]\ndraws = 0", "draws must be"),
        (LSAT + "[ctt]\n[irt]\ndif = true", "groups to compare"),
        (LSAT + "[ctt]\n[irt]\npriors.slope = 'Normal(0, 1)'", "Unknown prior 'slope'"),
        (LSAT + "[ctt]\n[irt.scale]\nmean = 250", "mean= and sd="),
        (LSAT + "[ctt]\n[irt]\nitems = 'z*'", "'z*'"),
        (LSAT + "[ctt]\n[two_scales]", "needs 'scales'"),
        (LSAT + "[[ctt]]\nname = 'A+'\n[[ctt]]\nname = 'a'", "share the file name"),
        (LSAT + "by = 'grade'\n[ctt]", "'grade'"),
        (LSAT, "1 to 100 analyses"),
        (RATINGS + "dstudy.n.items = [1, 2]", "'items'"),
        (RATINGS + "dstudy.cost.item = 2", "give g or phi"),
        ("data.reverse = ['q1']\n" + RATINGS, "would ignore 'reverse'"),
        ("[ctt]", "'file'"),
        ("data.file = 'absent.csv'\n[ctt]", "There is no file"),
        ("a = " + "[" * 5000, "not a TOML file"),
    ],
)
def test_a_mistake_is_named(run, text, message):
    with pytest.raises((bp.ModelError, bp.DataError), match=re.escape(message)):
        run(text)


@given(st.text() | st.binary() | st.text().map(lambda text: f"{LSAT}[ctt]\n{text}"))
def test_arbitrary_text_is_a_recipe_or_our_own_error(run, text):
    with suppress(bp.DataError, bp.ModelError, Sampled):
        run(text)


def keys(table, *path):
    for key, kind in table.items():
        yield from keys(kind, *path, key) if isinstance(kind, dict) else [((*path, key), kind)]


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


WORDS = st.sampled_from(["", "*", "person", "item", "score", "2pl", "\0", "~x", ".."]) | st.text(max_size=4)


def values(kind):
    """Awkward values of the right type, which get past the schema."""
    if isinstance(kind, UnionType):
        return st.one_of(*(values(choice) for choice in get_args(kind) if choice is not NoneType))
    if origin := get_origin(kind):
        inner = values(get_args(kind)[-1])
        return st.lists(inner, max_size=3) if origin is list else st.dictionaries(WORDS, inner, max_size=2)
    return {
        str: WORDS,
        int: st.integers(-2, 3),
        float: st.floats() | st.integers(-2, 3),
        bool: st.booleans(),
    }[kind]


SETTINGS = st.one_of(
    st.tuples(st.just(path), values(kind))
    for path, kind in keys(
        schema.RECIPE | {name: schema.table_of(kind) for name, kind in schema.PROCEDURES.items()}
    )
    if path != ("by",)
)
BASES = {
    "gstudy": {"data": {"example": "brennan3"}, "gstudy": {"design": "person x item x occasion"}},
    "equate": {
        "export": False,
        "data": {"file": str(MODELS / "data/simulated_exam_scores.csv"), "group": "course"},
        "equate": {"method": "equipercentile", "total": "score", "base": "usual", "draws": 50},
    },
    "gap": {
        "export": False,
        "data": {"example": "brennan3"},
        "gap": {"score": "score", "group": "occasion", "cluster": "person", "draws": 50},
    },
    "link": {
        "data": {"file": str(MODELS / "data/simulated_reading_test.csv"), "items": "anchor0[123]"},
        "link": {"group": "year"},
    },
    "two_scales": {"data": {"example": "lsat7"}, "two_scales": {"scales": {"a": "*[12]", "b": "*[345]"}}},
}


@settings(max_examples=60)
@given(SETTINGS)
def test_any_value_of_any_key_runs_or_is_our_own_error(run, setting):
    path, value = setting
    kind = path[0] if path[0] in schema.PROCEDURES else "ctt"
    recipe = json.loads(json.dumps(BASES.get(kind, {"data": {"example": "lsat7"}, kind: {}})))
    table = recipe
    for key in path[:-1]:
        table = table.setdefault(key, {})
    table[path[-1]] = value
    with suppress(bp.DataError, bp.ModelError, Sampled):
        run("\n".join(f"{key} = {toml(entry)}" for key, entry in recipe.items()))


@pytest.mark.parametrize("name", ["ctt", "gstudy", "irt", "linking", "technical-report"])
def test_each_shipped_recipe_passes_every_check(name, tmp_path):
    with pytest.raises(Sampled):
        run_recipe(MODELS / f"{name}.toml", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["pirls2011", "bfi", "g_writing_ratings"])
def test_each_reference_recipe_passes_every_check(name, tmp_path):
    data, recipe = reference.path(name), Path(__file__).with_name("reference") / f"{name}.toml"
    assert read_recipe(recipe).files[""].samefile(data)
    with pytest.raises(Sampled):
        run_recipe(recipe, tmp_path)
