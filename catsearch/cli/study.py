"""A study's folder: what goes where, what may be replaced, and what can be resumed."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catsearch.cli.console import say, warn
from catsearch.cli.options import MODEL_FILE
from catsearch.data.atomic import replacing, replacing_together
from catsearch.errors import InputError

if TYPE_CHECKING:
    from catsearch.store.translation import AnyModel

REPORT_FILE = "report.html"
LEADERBOARD_FILE = "leaderboard.csv"
SUMMARY_FILE = "summary.json"
FILES = (MODEL_FILE, LEADERBOARD_FILE, SUMMARY_FILE, REPORT_FILE)

# Windows refuses these as names of folders.
_RESERVED = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


class Study:
    """The folder of one run of `catsearch fit`.

    Until the study is complete, a hidden folder in it holds the study's fingerprint and the work done.

    Parameters
    ----------
    folder
        Where the results go: the whole model's directly, and with several targets each one's own in a folder.
    targets
        The targets' names.
    fingerprint
        A digest of the data and of every setting that changes the result.
    """

    def __init__(self, folder: Path, targets: list[str], fingerprint: str) -> None:
        self.folder = folder
        names = dict(zip(targets, _folder_names(targets), strict=True))
        self.folders = {
            target: folder / name if len(targets) > 1 else folder for target, name in names.items()
        }
        self._unfinished = folder / ".unfinished"
        self._work = {target: self._unfinished / f"target-{i}" for i, target in enumerate(targets)}
        self._fingerprint = fingerprint
        self._replaces = self._unfinished / "replaces-a-finished-study"

    @contextmanager
    def claimed(self, overwrite: bool) -> Iterator[bool]:
        """Keep other commands out of the folder. The block gets whether this resumes an earlier run."""
        from filelock import FileLock, Timeout

        is_new, path = not self.folder.exists(), self.folder / ".lock"
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            # The system holds the lock, so a killed command leaves none behind.
            lock = FileLock(path).acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another catsearch command is writing a study in {self.folder}. "
                "Wait until it ends, or choose another --out."
            ) from None
        try:
            with lock:
                try:
                    yield self._begin(overwrite)
                finally:
                    self._drop_if_unused()
                    with suppress(OSError):  # Windows lets the file go only on release
                        path.unlink()
        finally:
            if is_new:
                with suppress(OSError):  # it holds results
                    self.folder.rmdir()

    @property
    def replaces_finished(self) -> bool:
        """Whether the folder held a finished study, which only another finished one may replace."""
        return self._replaces.exists()

    def _begin(self, overwrite: bool) -> bool:
        stamp = self._unfinished / "fingerprint"
        resumes = stamp.is_file() and stamp.read_bytes() == self._fingerprint.encode()
        if not resumes or self.replaces_finished:
            self._refuse_if_taken(overwrite)
        if not resumes:
            shutil.rmtree(self._unfinished, ignore_errors=True)
            with replacing(stamp) as draft:
                draft.write_bytes(self._fingerprint.encode())
            if any(map(self._is_finished, self.folders)):
                self._replaces.touch()
        return resumes

    def _is_finished(self, target: str) -> bool:
        with suppress(OSError, ValueError, LookupError, TypeError):  # a model without a summary is kept too
            if self.summary(target)["study"]["interrupted"]:
                return False
        return (self.folders[target] / MODEL_FILE).exists()

    def _refuse_if_taken(self, overwrite: bool) -> None:
        """Stop if the folder holds a study, finished or not, that may not be replaced."""
        stamp = self._unfinished / "fingerprint"
        taken = [
            path
            for folder in {self.folder, *self.folders.values()}
            for name in FILES
            if (path := folder / name).exists()
        ]
        taken += self.folder.glob(f"*/{MODEL_FILE}")
        if not overwrite and (taken or any(self._unfinished.glob("*/*"))):
            what = (
                "an unfinished study of other data or settings"
                if stamp.exists() and not self.replaces_finished
                else f"a study ({min(taken, default=stamp)})"
            )
            raise InputError(
                f"{self.folder} already holds {what}. "
                "Choose another --out, or pass --overwrite to replace it."
            )

    def checkpoint(self, target: str) -> Path:
        """The folder in which the search for `target` keeps its finished work."""
        return self._work[target] / "search"

    def is_done(self, target: str) -> bool:
        """Whether an earlier run finished `target`."""
        return (self._work[target] / "done").exists() and (self.folders[target] / SUMMARY_FILE).exists()

    def mark_done(self, target: str) -> None:
        """Spare `target` if the study has to be resumed."""
        self._work[target].mkdir(exist_ok=True)
        (self._work[target] / "done").touch()

    def summary(self, target: str) -> dict[str, Any]:
        """What was saved for `target`."""
        return json.loads((self.folders[target] / SUMMARY_FILE).read_text("utf-8"))

    def save(self, target: str | None, model: AnyModel, summary: dict[str, Any]) -> None:
        """Write a target's files, or with None those of the whole model: all of them or none."""
        from catsearch.data.export import write_table
        from catsearch.report import write_report
        from catsearch.store import write_model
        from catsearch.store.translation import parts_of

        folder, source = (
            self.folder if target is None else self.folders[target],
            parts_of(model)[0].dataset.source,
        )
        board = model.leaderboard
        board = board.reset_index() if board.index.nlevels > 1 else board

        def write(names: tuple[str, ...]) -> None:
            with replacing_together(folder / name for name in names) as drafts:
                draft = dict(zip(names, drafts, strict=True))
                write_model(model, draft[MODEL_FILE])
                write_table(board, draft[LEADERBOARD_FILE], source.dialect if source else None)
                draft[SUMMARY_FILE].write_text(json.dumps(summary, indent=2, default=str) + "\n", "utf-8")
                if REPORT_FILE in draft:
                    write_report(model, draft[REPORT_FILE])

        try:
            write(FILES)
        except OSError:
            raise
        except BaseException:
            # A report can be drawn again, so Ctrl-C while drawing must not cost the only model.
            if not self.replaces_finished:
                write(tuple(name for name in FILES if name != REPORT_FILE))
                (folder / REPORT_FILE).unlink(missing_ok=True)
                warn(f"The model is saved in {folder}, without its report. `catsearch report` draws it.")
            raise

    def join_outputs(self) -> None:
        """With several targets, write the one model and the one report of them all."""
        from catsearch.model.several import Outputs
        from catsearch.store import read_model
        from catsearch.store.translation import parts_of

        if len(self.folders) > 1:
            models = {
                name: parts_of(read_model(folder / MODEL_FILE))[0] for name, folder in self.folders.items()
            }
            whole = Outputs.of(models)
            self.save(
                None, whole, whole.summary() | {"outputs": {name: self.summary(name) for name in models}}
            )
            say(f"Report of all outputs: {self.folder / REPORT_FILE}")

    def _drop_if_unused(self) -> None:
        """Leave no trace of a run that ended before it did any work."""
        if not any(path.is_file() for path in self._unfinished.glob("*/**/*")):
            self.finish()

    def finish(self) -> None:
        """Drop the kept work. From now on the study is replaced only when that is asked for."""
        shutil.rmtree(self._unfinished, ignore_errors=True)


def _folder_names(targets: list[str]) -> list[str]:
    """Names that every system accepts, and that differ in more than case."""
    names: list[str] = []
    for target in targets:
        name = re.sub(r"[^\w\-]+", "_", target).strip("_-")[:60] or "target"
        while name.casefold() in map(str.casefold, names) or _RESERVED.fullmatch(name.casefold()):
            name += "_"
        names.append(name)
    return names
