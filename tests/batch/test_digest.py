import subprocess
import sys

import numpy as np
import pytest

import bayespsych as bp
from bayespsych.batch import digest
from bayespsych.batch.digest import dependency_hash

pytest.importorskip("dask")

NOTEBOOK = """
import functools
import numpy as np

PEOPLE = 200
SLOPES = np.array([1.0, 1.5])
UNUSED = 1

class Test:
    def length(self):
        return 20

@functools.cache
def simulate(n, depth=3):
    return simulate(n, depth - 1) if depth else [n * slope for slope in SLOPES]

def make(scale):
    def analyse(seed, model="2pl"):
        return np.mean(simulate(PEOPLE)) * scale + Test().length()
    return analyse

analyse = make(7)
"""


def of(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return dependency_hash(namespace["analyse"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("np.mean", "np.median"),
        ("200", "201"),
        ("1.5", "1.6"),
        ("return 20", "return 21"),
        ("n * slope", "n + slope"),
        ("depth=3", "depth=4"),
        ('"2pl"', '"3pl"'),
        ("make(7)", "make(8)"),
    ],
)
def test_anything_that_the_analysis_reaches_counts(old, new):
    assert of(NOTEBOOK.replace(old, new)) != of(NOTEBOOK)


def test_comments_and_unrelated_code_do_not_count():
    assert of("# A remark.\n\n" + NOTEBOOK.replace("UNUSED = 1", "UNUSED = 2")) == of(NOTEBOOK)


@pytest.mark.parametrize(
    "source",
    [
        "import helpers_of_mine\ndef analyse(): return helpers_of_mine.size()",
        "def analyse():\n from helpers_of_mine import size\n return size()",
    ],
)
def test_the_users_own_modules_count(source, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    found = set()
    for size in [5, 50]:
        (tmp_path / "helpers_of_mine.py").write_text(f"def size(): return {size}")
        found.add(of(source))
        sys.modules.pop("helpers_of_mine", None)
    assert len(found) == 2


def test_responses_count_by_their_contents():
    scores = np.random.default_rng(1).integers(0, 2, (3000, 5))
    other = scores.copy()
    other[1500, 2] ^= 1
    first, same, changed = (
        dependency_hash(bp.Responses.from_array(x)) for x in [scores, scores.copy(), other]
    )
    assert first == same != changed


@pytest.mark.parametrize(
    ("file", "numbers_may_change"),
    [
        ("irt/scoring.py", True),
        ("irt/reporting/rule.py", True),
        ("irt/plots/curves.py", False),
        ("linking/report.py", False),
        ("ctt/analysis.py", False),
        ("cli/flags.py", False),
    ],
)
def test_only_a_report_goes_stale_when_presentation_changes(file, numbers_may_change, tmp_path, monkeypatch):
    monkeypatch.setattr(digest, "PACKAGE", tmp_path)
    (tmp_path / file).parent.mkdir(parents=True)
    hashes = []
    for text in ("before", "and after"):
        (tmp_path / file).write_text(text)
        hashes.append([digest.source_hash.__wrapped__(presentation=shown) for shown in (False, True)])
    assert [old != new for old, new in zip(*hashes, strict=True)] == [numbers_may_change, True]


def test_another_process_knows_an_analysis_that_names_a_distribution_and_a_factory():
    program = """
from scipy.stats import norm
from bayespsych.batch.digest import dependency_hash
from bayespsych.models import irt
print(dependency_hash(lambda seed: irt(norm.rvs(random_state=seed))))
"""
    first, second = (subprocess.check_output([sys.executable, "-c", program]) for _ in range(2))
    assert first == second
