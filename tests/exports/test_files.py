import errno
import os
import sys

import pytest

from affreview.errors import ExportError
from affreview.exports.files import atomic


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    return path


def test_the_file_changes_only_when_the_block_ends(old):
    with atomic(old) as draft:
        draft.write_text("new")
        assert old.read_text() == "old"
    assert old.read_text() == "new"
    assert list(old.parent.iterdir()) == [old]


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (ValueError(), ValueError),
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), ExportError),
    ],
)
def test_a_failure_keeps_the_old_file_and_leaves_nothing_else(old, failure, raised):
    with pytest.raises(raised), atomic(old) as draft:
        draft.write_text("half")
        raise failure
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_a_missing_folder_is_reported(tmp_path):
    with pytest.raises(ExportError, match="folder does not exist"), atomic(tmp_path / "no/a.csv"):
        pass


def test_a_folder_is_not_replaced(tmp_path):
    with pytest.raises(ExportError, match="a folder or device"), atomic(tmp_path):
        pass


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and links")
def test_a_link_and_a_private_mode_survive(old):
    old.chmod(0o600)
    link = old.with_name("latest.csv")
    link.symlink_to(old)
    with atomic(link) as draft:
        draft.write_text("new")
    assert link.is_symlink()
    assert old.read_text() == "new"
    assert old.stat().st_mode & 0o777 == 0o600
