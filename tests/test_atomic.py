import errno
import os

import pytest

from catsearch.data.atomic import replacing, replacing_together


def test_file_appears_only_when_whole(tmp_path):
    path = tmp_path / "new" / "result.csv"
    with replacing(path) as draft:
        draft.write_text("whole")
        assert draft.suffix == ".csv"
        assert not path.exists()
    assert path.read_text() == "whole"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_failure_leaves_the_earlier_file(tmp_path, failure):
    path = tmp_path / "result.csv"
    path.write_text("earlier")
    with pytest.raises(type(failure)), replacing(path) as draft:
        draft.write_text("half")
        raise failure
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]


def test_error_names_the_file_that_the_user_knows(tmp_path):
    with pytest.raises(OSError, match=r"result\.csv"), replacing(tmp_path / "result.csv"):
        raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("failure", [PermissionError(errno.EACCES, "Locked"), KeyboardInterrupt()])
def test_files_change_together_or_not_at_all(tmp_path, monkeypatch, failure):
    paths = [tmp_path / name for name in ("old", "new", "locked", "last")]
    earlier = {path: path.name for path in paths if path.name != "new"}
    for path, text in earlier.items():
        path.write_text(text)

    def refusing(source, destination, replace=os.replace):
        if os.fspath(destination).endswith("locked"):
            raise failure
        replace(source, destination)

    monkeypatch.setattr(os, "replace", refusing)
    with pytest.raises(type(failure)), replacing_together(paths) as drafts:
        for draft in drafts:
            draft.write_text("changed")
    assert {path: path.read_text() for path in tmp_path.iterdir()} == earlier
