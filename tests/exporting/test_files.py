import errno
import os
import subprocess
import sys

import pytest

from affreview.documents.files import atomic
from affreview.errors import ExportError
from affreview.workspace.database import Database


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


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
def test_an_export_is_private_from_its_first_byte_even_over_a_public_file(old):
    old.chmod(0o644)
    with atomic(old) as draft:
        assert [each.stat().st_mode & 0o077 for each in (draft, draft.parent)] == [0, 0]
    assert old.stat().st_mode & 0o777 == 0o600


def test_an_export_clears_dead_drafts_and_nothing_else(old):
    folder = old.parent
    (folder / ".affreview-0123456789ab.part").write_text("left by 0.1.0")
    for name, inner in (("k2_9xq0z", "tmpsheet"), ("k2_9xq0z.part", "draft"), ("settings", "mine")):
        (folder / f".affreview-{name}").mkdir()
        (folder / f".affreview-{name}" / inner).write_text("words")
    with atomic(folder / "slow.csv") as under_way:
        under_way.write_text("slow")
        with atomic(old):
            pass
    assert {path.name for path in folder.iterdir()} == {
        ".affreview-settings",
        "out.csv",
        "slow.csv",
    }
    assert (folder / "slow.csv").read_text() == "slow"


STOPPED = """
import os, signal, sys
from affreview.app.cli import main
os.fsync = lambda _: signal.raise_signal(signal.Signals[sys.argv[1]])  # the draft is whole by then
main(sys.argv[2:])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("stop", "command", "name"),
    [
        ("SIGTERM", ["export", "trail"], "a.xlsx"),
        ("SIGKILL", ["export", "trail"], "a.csv"),
        ("SIGKILL", ["backup"], "a.affbackup"),
    ],
)
def test_a_stopped_command_leaves_no_draft_for_long(database, tmp_path, stop, command, name):
    database.close()
    (out := tmp_path / "out").mkdir()
    arguments = [stop, command[0], database.path, *command[1:], "-o", out / name]
    status = subprocess.run([sys.executable, "-c", STOPPED, *arguments], check=False).returncode
    if stop == "SIGTERM":
        assert (status, list(out.iterdir())) == (143, [])
    else:
        assert list(out.glob(".affreview-*/*"))
        assert [path for path in out.iterdir() if path.stat().st_mode & 0o077] == []
        Database(database.path).close()
        assert [path for path in out.rglob("*") if path.is_file() and path.stat().st_size] == []
