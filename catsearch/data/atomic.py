"""Write files so that they all change, each of them whole, or all stay as they were."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import copy2, copymode

AnyPath = str | os.PathLike[str]


@contextmanager
def replacing(path: AnyPath) -> Iterator[Path]:
    """Yield a temporary sibling of `path` to write to, and move it into place on success.

    After a failure, such as a full disk or Ctrl-C, the temporary file is gone and an earlier file at
    `path` is untouched. The sibling keeps the suffix, for writers that choose a format by it. Missing
    parent folders are made.
    """
    with replacing_together([path]) as (draft,):
        yield draft


@contextmanager
def replacing_together(paths: Iterable[AnyPath]) -> Iterator[list[Path]]:
    """As `replacing`, for several files. If one cannot be replaced, those before it are put back."""
    files = [_Replacement(path) for path in paths]
    renamed = [file for file in files if file.draft != file.final]
    try:
        for file in renamed:
            file.final.parent.mkdir(parents=True, exist_ok=True)
        yield [file.draft for file in files]
        for file in renamed:
            file.prepare(keep_earlier=len(renamed) > 1)
        try:
            for file in renamed:
                file.draft.replace(file.final)
        except BaseException:
            for file in renamed if len(renamed) > 1 else ():
                file.undo()
            raise
    except OSError as error:
        # The user knows a file by its final name.
        for file in files:
            if error.errno and str(error.filename) in map(str, (None, file.draft, file.earlier)):
                error.filename, error.filename2 = file.name, None
        raise
    finally:
        for file in renamed:
            file.draft.unlink(missing_ok=True)
            file.earlier.unlink(missing_ok=True)


class _Replacement:
    """One file, its draft, and a copy of what it held."""

    def __init__(self, path: AnyPath) -> None:
        self.name = os.fspath(path)
        # A rename would put a plain file in the place of a pipe or a terminal.
        is_stream = Path(path).is_char_device() or Path(path).is_fifo()
        self.final = Path(path if is_stream else os.path.realpath(path))
        self.draft = self.final if is_stream else self._sibling("draft")
        self.earlier = self._sibling("earlier")

    def _sibling(self, kind: str) -> Path:
        return self.final.with_name(f".{kind}-{os.urandom(6).hex()}{self.final.suffix}")

    def prepare(self, keep_earlier: bool) -> None:
        with self.draft.open("rb+") as written:
            os.fsync(written.fileno())
        with suppress(FileNotFoundError):
            copymode(self.final, self.draft)
            if keep_earlier:
                copy2(self.final, self.earlier)

    def undo(self) -> None:
        if self.draft.exists():
            return
        if self.earlier.exists():
            self.earlier.replace(self.final)
        else:
            self.final.unlink()
