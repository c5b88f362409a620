"""`make install` and its choice of Python, in a scratch folder with stand-ins for interpreters and pip."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Runs `-c` on the real interpreter under another version, and makes a `venv` whose pip fails on request.
INTERPRETER = """#!/bin/sh
if [ "$1" = -c ]; then
    exec {real} -Sc "import sys, sysconfig; sysconfig.get_config_vars()['Py_GIL_DISABLED'] = {free}
sys.version_info, sys.executable = (3, {minor}, 0), '$0'
$2"
fi
mkdir -p "$3/bin" && cp "$0" "$3/bin/python"
printf '#!/bin/sh\\ntest ! -e pip-fails\\n' > "$3/bin/pip" && chmod +x "$3/bin/pip"
"""

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


def python(path, minor, free=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(INTERPRETER.format(real=sys.executable, minor=minor, free=free))
    path.chmod(0o755)
    return path


@pytest.fixture
def home(tmp_path):
    """A copy of the project's set-up, and a PATH that holds Python 3.15 and no other."""
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    for name in ("python3", "python3.15"):
        python(tmp_path / "bin" / name, 15)
    for tool in ("make", "sh", "rm", "mkdir", "cp", "chmod", "touch", "printf", "test"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    return tmp_path


def run(home, *command):
    environment = {"PATH": str(home / "bin"), "HOME": str(home)}
    return subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)


def test_only_a_python_with_wheels_is_taken(home):
    python(home / "bin/python3.13", 13, free=1)
    none = run(home, "sh", "scripts/find-python")
    assert none.returncode and "3.12 to 3.14" in none.stderr
    wanted = python(home / ".pyenv/versions/3.12.1/bin/python", 12)
    assert run(home, "sh", "scripts/find-python").stdout == f"{wanted}\n"


def test_a_failed_set_up_is_made_afresh_and_a_finished_one_is_kept(home):
    python(home / "bin/python3.12", 12)
    (home / "pip-fails").touch()
    assert run(home, "make", "install").returncode
    (home / "pip-fails").unlink()
    (left := home / ".venv/left").touch()
    assert run(home, "make", "install").returncode == 0
    assert not left.exists()
    left.touch()
    assert run(home, "make", "--always-make", "install").returncode == 0
    assert left.exists()


def test_an_environment_of_the_wrong_python_is_replaced_but_never_through_a_link(home):
    wanted, wrong = python(home / "bin/python3.12", 12), python(home / "elsewhere/bin/python", 15)
    (home / ".venv").symlink_to(home / "elsewhere")
    assert run(home, "make", "install").returncode == 0
    assert (home / ".venv/bin/python").read_text() == wanted.read_text()
    assert "(3, 15, 0)" in wrong.read_text()
