import errno

import pytest

from catsearch.data.atomic import replacing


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
