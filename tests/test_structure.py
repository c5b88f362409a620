"""The import rule can fail, no module reads another's private names, and a name has one meaning."""

import ast
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = {
    str(file.relative_to(ROOT)): ast.parse(file.read_text(encoding="utf-8"))
    for file in (ROOT / "bayespsych").rglob("*.py")
}

# By contract: a file of a new subject, and the import that it may not have.
FAULTS = {
    "parts": ("model.py", "bayespsych.unlisted.fit"),
    "mathematics": ("formulas.py", "bayespsych.unlisted.simulate"),
    "pymc": ("plots.py", "pymc"),
    "backend": ("loops.py", "numba"),
    "classical": ("classical.py", "bayespsych.irt.model.factory"),
    "circles": ("first.py", "bayespsych.unlisted.second"),
}


def test_each_contract_fails_on_a_subject_that_it_does_not_name(tmp_path):
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    shutil.copytree(
        ROOT / "bayespsych", tmp_path / "bayespsych", ignore=shutil.ignore_patterns("__pycache__")
    )
    (subject := tmp_path / "bayespsych" / "unlisted").mkdir()
    for file in ("__init__.py", "fit.py", "simulate.py"):
        (subject / file).touch()
    for file, imported in [*FAULTS.values(), ("second.py", "bayespsych.unlisted.first")]:
        (subject / file).write_text(f"import {imported}\n")
    (tmp_path / "bayespsych" / "data" / "upwards.py").write_text("import bayespsych.irt.bank\n")
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "COLUMNS": "200"}
    said = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert f"0 kept, {len(FAULTS) + 1} broken" in said
    assert "not listed as layers:\n\n- bayespsych.unlisted" in said
    assert "bayespsych.data.upwards -> bayespsych.irt.bank" in said
    assert "No cycles are allowed in bayespsych.unlisted" in said
    for file, imported in (fault for contract, fault in FAULTS.items() if contract != "circles"):
        assert f"unlisted.{file.removesuffix('.py')} -> {imported}" in said


def private(name):
    return name.startswith("_") and not name.endswith("__")


def foreign_private_names(tree):
    """Those that a module imports, or reads as an attribute although it never defines them."""
    imported, read, defined = set(), set(), set()
    for node in ast.walk(tree):
        match node:
            case ast.alias(name=path) | ast.ImportFrom(module=str(path)):
                imported.update(path.split("."))
            case ast.Attribute(attr=name, ctx=ast.Load()):
                read.add(name)
            case ast.Attribute(attr=name) | ast.FunctionDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                defined.add(name)
    # A named tuple's public methods begin with an underscore.
    return set(filter(private, imported | (read - defined))) - {"_asdict", "_fields", "_make", "_replace"}


@pytest.mark.parametrize(
    "code", ["from a import _x", "import a._x", "class B(A):\n def f(self): return self._x", "a._x()"]
)
def test_a_private_name_is_seen(code):
    assert foreign_private_names(ast.parse(code)) == {"_x"}


def test_no_module_reads_anothers_private_names():
    found = {file: foreign_private_names(tree) for file, tree in SOURCES.items() if "backend" not in file}
    assert {file: names for file, names in found.items() if names} == {}


def test_the_backend_reads_private_names_of_other_libraries_only():
    for file, tree in SOURCES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("bayespsych"):
                assert not foreign_private_names(node), file


def test_no_two_classes_or_type_aliases_share_a_name():
    homes = defaultdict(list)
    for file, tree in SOURCES.items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef | ast.TypeAlias):
                homes[node.name if isinstance(node, ast.ClassDef) else node.name.id].append(file)
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}


@pytest.mark.parametrize(
    "program",
    [
        "import bayespsych.plots.ctt; found = bayespsych.plots.ctt.histograms",
        "from bayespsych.plots.ctt import histograms as found",
        "import bayespsych.classical; found = bayespsych.classical.alpha",
        "import bayespsych as bp; from bayespsych.plots import gaps; found = bp.plots.ctt.histograms and gaps.gap",
    ],
)
def test_the_documented_import_paths_work_in_a_new_process(program):
    subprocess.run([sys.executable, "-c", f"{program}; assert found.checks_keywords"], check=True)
