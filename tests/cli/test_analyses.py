"""A command and a recipe's table are two ways to write one analysis."""

import json
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path

import pandas as pd
import pytest

import bayespsych as bp
from bayespsych.cli import build_parser, main
from bayespsych.cli.flags import from_flags, spellings
from bayespsych.fits.constructs import TABLE, part
from bayespsych.recipes import read_recipe
from tests.kinds.cheap_draws import cheap_draws

pytestmark = pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")
FIXTURES = Path(__file__).parents[1] / "fixtures"

# A value of each type, as words and as TOML. The first that is within a field's annotation is tried.
EXAMPLES = {
    "list[list[float]]": ("1 2 3 4", "[[1, 2], [3, 4]]"),
    "dict[str, str | list[str]]": ("a=x,y b=z,w", '{a = ["x", "y"], b = ["z", "w"]}'),
    "dict[str, str]": ("a=x", '{a = "x"}'),
    "dict[str, ": ("a=7", "{a = 7}"),
    "list[float]": ("7 8", "[7, 8]"),
    "list[int]": ("7 8", "[7, 8]"),
    "list[": ("x y", '["x", "y"]'),
    "str": ("x.csv", '"x.csv"'),
    "int": ("7", "7"),
    "float": ("0.25", "0.25"),
}


def options(kind, *path):
    for each in fields(kind):
        yield from options(type(each.default), each.name) if is_dataclass(each.default) else [(path, each)]


def written(path, option):
    key = ".".join([*path, option.name])
    if option.type in (bool, bool | None):
        return spellings(option)[:1], f"{key} = {json.dumps(not option.default)}"
    words, toml = next(example for kind, example in EXAMPLES.items() if kind in str(option.type))
    return [spellings(option)[0], *words.split()], f"{key} = {toml}"


@pytest.mark.parametrize("name", TABLE)
def test_every_option_is_a_flag_and_a_recipe_key_with_one_meaning(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("x.csv").touch()
    kind = part(name, "analysis")
    required = [each for each in options(kind) if each[1].default is MISSING]
    # One part of a scale alone is refused.
    monkeypatch.setattr("bayespsych.irt.analysis.ScaleOptions.__post_init__", lambda _: None)
    for path, option in options(kind):
        both = [written(*each) for each in dict.fromkeys([*required, (path, option)])]
        command = [name, "x.csv", "--out", "out", *(word for words, _ in both for word in words)]
        Path("r.toml").write_text(
            "\n".join(["data.file = 'x.csv'", f"[{name.replace('-', '_')}]", *(line for _, line in both)])
        )
        values = []
        for found in (
            from_flags(build_parser(command).parse_args(command), kind),
            read_recipe("r.toml").steps[0].procedure,
        ):
            value = getattr(getattr(found, *path) if path else found, option.name)
            values.append(json.dumps(value, default=lambda file: file.name))
        assert values[0] == values[1], option.name
        assert option.default is MISSING or values[0] != json.dumps(option.default), option.name
        assert option.metadata["help"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Figures are named and not drawn.
    monkeypatch.setattr(
        "bayespsych.publishing.output.Output.plot", lambda self, stem, _: (self.path / f"{stem}.png").touch()
    )
    monkeypatch.setattr("bayespsych.report.page.Page._shows", lambda _, block: not hasattr(block, "draw"))
    data = bp.simulate.irt(200, 6, seed=1, group=["f", "m"] * 100)
    table = data.scores.to_pandas().set_axis([f"q{k}" for k in range(1, 7)], axis=1)
    table.to_csv("wide.csv")
    table.assign(sex=data.group).to_csv("sexes.csv")
    table.iloc[:100, :5].to_csv("old.csv")
    table.iloc[100:, 1:].to_csv("new.csv")
    pd.DataFrame({"x": data.theta, "sex": data.group}).to_csv("scores.csv", index=False)
    pd.DataFrame({"item": table.columns[:4], "a": 1.0, "b": [-1, 0, 0.5, 1]}).to_csv("bank.csv", index=False)
    Path("link.nc").write_bytes((FIXTURES / "link-format1.nc").read_bytes())
    return tmp_path


@pytest.mark.parametrize(
    ("command", "recipe", "expected", "phrase"),
    [
        (
            "ctt sexes.csv --group sex --compare parallel --prob 0.5",
            "data = {file = 'sexes.csv', group = 'sex'}\nctt = {compare = ['parallel'], prob = 0.5}",
            "summary.csv groups.csv scores.csv histograms.png",
            "Model comparison",
        ),
        (
            "ctt wide.csv --scales a=q1:q3 b=q4:q6",
            "data.file = 'wide.csv'\ntwo_scales.scales = {a = 'q1:q3', b = 'q4:q6'}",
            "summary.csv correlation.png",
            "correlat",
        ),
        (
            "gstudy wide.csv --wide --design person*item --n item=6,60 --g 0.8",
            "data.file = 'wide.csv'\n"
            "gstudy = {wide = true, design = 'person x item', dstudy = {n.item = [6, 60], g = 0.8}}",
            "dstudy.csv cheapest.csv icc.csv severity.csv",
            "item = 60",
        ),
        (
            "irt sexes.csv --group sex --no-checks --compare 1pl --plausible-values 2 --scale-points 0 50 1 60",
            "data = {file = 'sexes.csv', group = 'sex'}\n"
            "irt = {checks = false, compare = '1pl', plausible_values = 2, scale.points = [[0, 50], [1, 60]]}",
            "items.csv bank.csv scores.csv plausible_values.csv",
            "Model comparison",
        ),
        (
            "link old.csv new.csv --no-methods",
            "link = {forms = {old = 'old.csv', new = 'new.csv'}, methods = false}",
            "trend.csv equating.csv scores.csv anchors.png",
            "The mean of new less that of old",
        ),
        (
            "link new.csv --bank bank.csv --D 1.7 --no-methods",
            "data.file = 'new.csv'\nlink = {bank = 'bank.csv', D = 1.7, methods = false}",
            "trend.csv anchors.png",
            "less that of the bank",
        ),
        (
            "equate new.csv old.csv --base old --method tucker levine --anchor q2:q5",
            "[equate]\nforms = {old = 'old.csv', new = 'new.csv'}\nbase = 'old'\n"
            "method = ['tucker', 'levine']\nanchor = 'q2:q5'\ndraws = 150",
            "equating.csv groups.csv equating.png",
            "Equating form new to form old",
        ),
        (
            "gap scores.csv --score x --group sex --draws 50",
            "data = {file = 'scores.csv', group = 'sex'}\ngap = {score = 'x', draws = 50}",
            "gap.csv groups.csv pliability.png",
            "f minus m",
        ),
        (
            "gap link.nc --groups y x",
            "data.file = 'link.nc'\ngap.groups = ['y', 'x']",
            "gap.csv percent_above.csv",
            "y minus x",
        ),
    ],
    ids=["ctt", "two scales", "gstudy", "irt", "link", "bank", "equate", "gap", "gap of a fit"],
)
def test_a_command_and_the_same_recipe_write_the_same_files(folder, command, recipe, expected, phrase):
    words = [word.replace("*", " x ") for word in command.split()]
    words += ["--seed", "3"] * (".nc" not in command) + ["--draws", "150"] * (words[0] != "gap")
    Path("r.toml").write_text(f"seed = 3\ndraws = 150\n{recipe}")
    with cheap_draws():
        status = main([*words, "--out", "command"])
        assert status == main(["run", "r.toml", "--out", "recipe"]) != 2
    stem = read_recipe("r.toml").steps[0].stem
    ours, theirs = (
        {
            path.name.removeprefix(f"{stem}-").removeprefix("universe_"): path.read_bytes()
            for path in Path(place).glob(pattern)
            if path.suffix in (".csv", ".png")
        }
        for place, pattern in (("command", "*"), ("recipe", f"{stem}-*"))
    )
    assert ours == theirs and set(expected.split()) <= set(ours)
    for place in ("command", "recipe"):
        assert phrase in Path(place, "report.html").read_text("utf-8")
