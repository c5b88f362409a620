"""Recognising the output of a command of the first release, which kept no record of its files.

It wrote its fit first and its report last, and both say who made them. So a file is its own if it has one of
that command's names and was last changed between the two. Copying a folder may lose that evidence.
"""

import re
from pathlib import Path

# For each command: the file that it wrote first, one that only it writes, and the stems of all the others.
COMMANDS = {
    "irt": ("fit.nc", "bank.csv", "summary|items|bank|score_table|crosscheck|dif|test|scores|trace|forest"),
    "link": ("fit.nc", "error_budget.csv", "trend|error_budget|anchors|items|equating|dif|methods|delta"),
    "gstudy": ("fit.nc", "anova.csv", "summary|components|dstudy|anova|crosscheck|icc|cheapest"),
    "ctt": (
        "fit.nc",
        "crosscheck.csv",
        "summary|items|descriptives|missingness|residuals|crosscheck|distractors|groups|reliability|"
        "histograms|correlation",
    ),
    "gap": ("gap.csv", "pliability.png", "groups|gap|percent_above|pliability|dominance"),
}
PEOPLE = ("scores", "plausible_values", "universe_scores", "severity")
# In seconds. Drawing a report takes longer than this, and copying a folder hardly does.
SHORTEST_RUN = 0.2
LONGEST_TABLE = 60


def written(folder: Path) -> dict[str, str]:
    """The files there that such a command wrote, each with the command's name."""
    if not folder.is_dir():
        return {}
    times = {path.name: path.stat().st_mtime for path in folder.iterdir() if path.is_file()}
    found, maker = {}, "score"
    if _holds(folder / "report.html", b'<meta name="generator" content="bayespsych '):
        for command, (first, own, stems) in COMMANDS.items():
            start, end = times.get(first, float("inf")), times["report.html"]
            if start <= times.get(own, 0) <= end and end - start > SHORTEST_RUN:
                # A gap's table of groups came just before its first file.
                early = {"groups.csv": start - 1} if command == "gap" else {}
                names = [
                    n for n in times if re.fullmatch(rf"({stems})(_\d+)?\.(csv|png)", n) and n != "scores.csv"
                ]
                during = [name for name in names if early.get(name, start) <= times[name] <= end]
                found, maker = dict.fromkeys([first, *during, "report.html"], command), command
                break
    for stem in PEOPLE:
        table, record = f"{stem}.csv", f"{stem}.provenance.json"
        if _holds(folder / record, b'"bayespsych": '):
            found[record] = maker
            if 0 <= times[record] - times.get(table, 0) < LONGEST_TABLE:
                found[table] = maker
    return found


def _holds(path: Path, mark: bytes) -> bool:
    return path.is_file() and mark in path.read_bytes()
