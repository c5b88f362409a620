"""The quick exit must lose nothing that Python's own would have written."""

import subprocess
import sys

import pytest

PROGRAMS = {
    "a file": "out = open('kept', 'w'); out.write('yes')",
    "a file in a cycle": "ring = [open('kept', 'w')]; ring.append(ring); ring[0].write('yes')",
    "a finaliser": (
        "class Log:\n"
        "    def __del__(self, open=open):\n"
        "        with open('kept', 'w') as file: file.write('yes')\n"
        "log = Log(); log.itself = log"
    ),
}
REPORT = (
    "import atexit, gc; atexit.register(lambda: print(gc.get_freeze_count() > 5000))\nimport bayespsych\n"
)


def run(program, folder):
    command = [
        sys.executable,
        "-c",
        f"{REPORT}import os; os.chdir({str(folder)!r})\ndef f(): pass\n{program}",
    ]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_what_a_program_leaves_open_is_written(program, tmp_path):
    assert run(program, tmp_path) == "False"
    assert (tmp_path / "kept").read_text() == "yes"


def test_a_program_with_nothing_open_leaves_quickly(tmp_path):
    assert run("bayespsych.datasets.load('lsat7')", tmp_path) == "True"
