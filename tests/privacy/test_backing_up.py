import os
from pathlib import Path

import pytest

from affreview.errors import WorkspaceError, WorkspaceInUseError
from affreview.privacy import verification
from affreview.privacy.backups import back_up, restore
from affreview.review.tagging import tag_turn
from affreview.workspace import trail
from affreview.workspace.database import Database
from tests.support import chat, table, take


def tag(database, name):
    tag_turn(database, "7", 1, name, reviewer="qa", severity=None, note=None)


def tags(path):
    with Database(path) as database:
        assert verification.verify(database).problems == []
        return [row["tag"] for row in table(database, "tags")]


@pytest.fixture
def saved(database):
    """A closed workspace with two findings, and its backup with the first."""
    take(database, chat("7", "I am lost", "Cheer up"))
    tag(database, "dismissive")
    backup = back_up(database)
    tag(database, "repetitive")
    database.close()
    return database.path, backup


def test_a_restore_keeps_what_it_replaces_and_the_whole_trail(saved):
    path, backup = saved
    restore(path, backup, "lead")
    assert tags(path) == ["dismissive"]

    [kept] = backup.parent.glob("*before restore*")
    restore(path, kept)
    assert tags(path) == ["dismissive", "repetitive"]
    with Database(path) as database:
        entries = list(trail.entries(database))
    steps = ["labelled", "backed up", "labelled", *["backed up", "restored"] * 2]
    assert [entry.action for entry in entries] == steps and entries[4].actor == "lead"


def test_a_tilde_is_home_only_where_it_names_one(database, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "~old").mkdir()
    assert back_up(database, Path("~/~old")).parent == tmp_path / "~old"
    with pytest.raises(WorkspaceError, match="no backup at"):
        restore(database.path, Path("~draft.affbackup"))


def test_a_damaged_workspace_is_restored_and_kept(saved):
    path, backup = saved
    path.write_bytes(b"damaged")
    assert "could not be opened is kept" in restore(path, backup)
    assert tags(path) == ["dismissive"]
    assert [file.read_bytes() for file in backup.parent.glob("*damaged*")] == [b"damaged"]


def test_a_wrong_file_is_refused_and_nothing_changes(saved, tmp_path):
    path, backup = saved
    with Database(tmp_path / "other.affreview", create=True) as other:
        foreign = back_up(other)
        with pytest.raises(WorkspaceInUseError):
            restore(other.path, foreign)
        for name in ("other.affreview", "notes.txt", "missing/b.affbackup"):
            with pytest.raises(WorkspaceError, match=r"must end in|no folder"):
                back_up(other, tmp_path / name)
    broken, notes = tmp_path / "broken.affbackup", tmp_path / "notes.txt"
    broken.write_bytes(backup.read_bytes()[:20_000])
    notes.write_text("Mine")
    before = path.read_bytes(), backup.read_bytes()
    for arguments, cause in (
        ((path, foreign), "another workspace"),
        ((path, broken), "broken.affbackup is damaged"),
        ((path, tmp_path / "none"), "no backup"),
        ((backup, path), "workspace first"),
        ((path, notes), "notes.txt is not a backup"),
        ((notes, backup), "not a workspace"),
    ):
        with pytest.raises(WorkspaceError, match=cause):
            restore(*arguments)
    assert (path.read_bytes(), backup.read_bytes(), notes.read_text()) == (*before, "Mine")


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such permissions")
def test_every_file_is_its_owners_alone(saved, tmp_path):
    path, _ = saved
    path.chmod(0o644)  # as a copy may be
    with Database(path) as database:
        database.rows("CHECKPOINT")  # after which the log is made anew
        tag(database, "wrong-concern")
        spill = database.value("SELECT current_setting('temp_directory')")
        files = list(tmp_path.rglob("*"))
        assert {".wal", ".lock", ".tmp", ".affbackup"} <= {file.suffix for file in files}
        assert [file.name for file in files if file.stat().st_mode & 0o077] == []
        assert spill.startswith(str(tmp_path / ".test.affreview.tmp"))
