"""What the package imports, pyproject.toml declares."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
REQUIRED = [Requirement(line) for line in PROJECT["dependencies"] + EXTRAS["dask"] + EXTRAS["notebooks"]]
DECLARED = {canonicalize_name(requirement.name): requirement.specifier for requirement in REQUIRED}
PINNED = {
    canonicalize_name(line.partition("==")[0]): line.partition("==")[2]
    for line in (ROOT / "constraints.txt").read_text().splitlines()
    if "==" in line
}


def imported():
    for file in (ROOT / "bayespsych").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_third_party_import_is_declared():
    providers = packages_distributions()
    outside = set(imported()) - sys.stdlib_module_names - {"bayespsych"}
    undeclared = [m for m in outside if not DECLARED.keys() & map(canonicalize_name, providers.get(m, [m]))]
    assert not undeclared


def test_the_pinned_versions_meet_the_declared_ranges():
    assert not [name for name, allowed in DECLARED.items() if PINNED[name] not in allowed]


def test_packages_whose_internals_are_used_stop_at_the_tested_minor_version():
    for name in ("numba", "llvmlite", "nutpie", "pytensor", "pymc"):
        major, minor = map(int, PINNED[name].split(".")[:2])
        assert f"{major}.{minor + 1}.0" not in DECLARED[name]
