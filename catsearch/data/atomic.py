"""Write a file so that it is either whole or left as it was."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import copymode


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary sibling of `path` to write to, and move it into place on success.

    After a failure, such as a full disk or Ctrl-C, the temporary file is gone and an earlier file at
    `path` is untouched. The sibling keeps the suffix, for writers that choose a format by it. Missing
    parent folders are made.
    """
    if Path(path).is_char_device() or Path(path).is_fifo():
        # A rename would put a plain file in the place of a pipe or a terminal.
        yield Path(path)
        return
    final = Path(os.path.realpath(path))
    final.parent.mkdir(parents=True, exist_ok=True)
    draft = final.with_name(f".draft-{os.urandom(6).hex()}{final.suffix}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        with suppress(FileNotFoundError):
            copymode(final, draft)
        draft.replace(final)
    except OSError as error:
        # The user knows the file by its final name.
        if error.errno and error.filename in (None, draft, str(draft)):
            error.filename, error.filename2 = os.fspath(path), None
        raise
    finally:
        draft.unlink(missing_ok=True)
