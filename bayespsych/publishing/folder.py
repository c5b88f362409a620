"""An output folder, in which a run replaces only what a run of ours wrote."""

import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bayespsych.errors import DataError
from bayespsych.files import checksum
from bayespsych.publishing import unrecorded
from bayespsych.publishing.output import Output

RECORD = "run.json"
RECIPE = "run"


@dataclass(frozen=True)
class Folder:
    """Where a run's files go. ``run.json`` there holds each file's checksum and the command that made it.

    Attributes
    ----------
    path : Path
    maker : str
        The command.
    inputs : collection of Path
        Files that are never replaced or removed, even if they are ours.
    people : bool
        Whether the output may hold people's IDs, responses and scores.
    """

    path: Path
    maker: str
    inputs: Collection[Path] = ()
    people: bool = True

    def record(self) -> dict[str, Any]:
        """What the last run recorded; nothing if the file is absent, or is not ours."""
        try:
            record = json.loads((self.path / RECORD).read_bytes())
        except (OSError, ValueError):
            return {}
        ours = isinstance(record, dict) and isinstance(record.get("files"), dict) and "headlines" in record
        return record if ours else {}

    def ours(self) -> dict[str, tuple[str, str]]:
        """The checksum and maker of each file that is still as a run wrote it."""
        record, root = self.record(), self.path.resolve()
        earlier = {} if "makers" in record else unrecorded.written(self.path)
        found = {name: (checksum(self.path / name), maker) for name, maker in earlier.items()}
        for name, expected in record.get("files", {}).items():
            found.pop(name, None)
            path = self.path / name
            if path.resolve().is_relative_to(root) and path.is_file():
                actual = checksum(path)
                if actual in (expected, record.get("replaced", {}).get(name)):
                    found[name] = actual, record.get("makers", {}).get(name, RECIPE)
        return found

    def require_free(self, names: Iterable[str]) -> None:
        """Refuse if writing any of these would replace what is not ours to replace."""
        self._require_free(names, self.ours())

    def _require_free(self, names: Iterable[str], ours: Collection[str]) -> None:
        for name in (*names, RECORD):
            path = self.path / name
            if not next(place for place in path.absolute().parents if place.exists()).is_dir():
                problem = "needs a folder where a file is in the way"
            elif not os.path.lexists(path):
                continue
            elif path.is_dir():
                problem = "would replace a folder"
            elif self._is_input(path):
                problem = "would replace an input"
            elif name in ours or (name == RECORD and self.record()):
                continue
            else:
                problem = "would replace a file that bayespsych did not write, or that was edited since"
            raise DataError(f"Writing {str(path)!r} {problem}. Move it, or choose another out=.")

    def _is_input(self, path: Path) -> bool:
        return path.exists() and any(given.exists() and path.samefile(given) for given in self.inputs)

    @contextmanager
    def writing(self) -> Iterator[Output]:
        """Yield an `Output` whose files move in together once the block has finished."""
        created = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        self.path.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=self.path))
        try:
            output = Output(scratch / "new", self.people)
            try:
                output.path.mkdir()
                yield output
                output.finish_plots()
                self._move_in(output, scratch)
            except BaseException as error:
                if output.fits:
                    error.add_note(f"The finished fit is kept in {str(self._rescue(output, scratch))!r}.")
                raise
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            for folder in created:
                with suppress(OSError):  # only a folder that stayed empty goes
                    folder.rmdir()

    def _rescue(self, output: Output, scratch: Path) -> Path:
        """Keep a broken-off run's files, apart from any earlier ones."""
        if list(self.path.iterdir()) == [scratch]:
            with suppress(OSError):
                self._move_in(output, scratch)
                return self.path
        return output.path.rename(self.path / scratch.name.replace(".partial", "unfinished"))

    def _move_in(self, output: Output, scratch: Path) -> None:
        names, earlier = output.names(), self.ours()
        self._require_free(names, earlier)
        # Output without people must not lie beside an earlier run's scores, nor a new fit beside an old report.
        sweep = not self.people or (self.maker == RECIPE and not output.failures)
        stale = {
            name
            for name, (_, maker) in earlier.items()
            if (name in output.missing or (sweep and maker == self.maker))
            and name not in names
            and not self._is_input(self.path / name)
        }
        files = {name: entry for name, entry in earlier.items() if name not in stale}
        files |= {name: (checksum(output.path / name), self.maker) for name in names}
        record = {
            "headlines": [],
            **output.record,
            "files": {name: entry[0] for name, entry in files.items()},
            "makers": {name: entry[1] for name, entry in files.items()},
            # The record goes in first, and a killed process may leave some of these behind it.
            "replaced": {n: earlier[n][0] for n in names if n in earlier and earlier[n][0] != files[n][0]},
        }
        (output.path / RECORD).write_text(json.dumps(record, indent=1, ensure_ascii=False), "utf-8")
        _replace([RECORD, *names], output.path, self.path, scratch / "old")
        for name in stale:
            (self.path / name).unlink()
        output.written = names
        output.leftovers = sorted(files.keys() - names) if earlier.keys() & names else []


def _replace(names: list[str], new: Path, out: Path, old: Path) -> None:
    """Move every file from `new` to `out`, or none."""
    started = []
    try:
        for name in names:
            for folder in (old, out):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if (out / name).exists():
                # A second link, not a move, so that a killed process leaves a whole file under the name.
                try:
                    os.link(out / name, old / name)
                except OSError:
                    shutil.copy2(out / name, old / name)
            started.append(name)
            (new / name).replace(out / name)
    except BaseException:
        for name in started:
            if not (new / name).exists():
                os.replace(out / name, new / name)
            if (old / name).exists():
                os.replace(old / name, out / name)
        (new / RECORD).unlink(missing_ok=True)
        raise
