import os
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from affreview.errors import WorkspaceError, WorkspaceInUseError
from affreview.privacy import service, verification
from affreview.privacy.backups import back_up, restore
from affreview.privacy.erasure import Selection
from affreview.review.tagging import tag_turn
from affreview.safety import escalations
from affreview.workspace import storage, trail
from affreview.workspace.database import Database
from tests.support import chat, table, take, timed
from tests.team import Person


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


def test_risk_assessments_and_their_escalations_go_back_to_how_they_were(database):
    def risks(database):
        fields = (
            "conversation_id",
            "assessed_risk",
            "assessed_kind",
            "assessed_by",
            "risk_confirmed",
        )
        escalations.apply_rules(database)
        assert verification.verify(database).problems == []
        turns = [tuple(row[field] for field in fields) for row in table(database, "turns")]
        return turns, sorted(each.label for each in escalations.load_inbox(database))

    take(database, chat("a", "No way out", "Oh"), chat("b", "He hits me", "Ok"), chat("c", "Hi"))
    lead = Person(database, "Lead")
    lead.assess(lead.conversation("No way out"), 1, "high", "self-harm")
    lead.assess(lead.conversation("He hits me"), 1, "none")
    before, backup = risks(database), back_up(database)
    assert before[0][:2] == [
        ("a", "high", "self-harm", "Lead", True),
        ("b", "none", None, "Lead", False),
    ]
    assert before[1] == ["a"]
    lead.assess(lead.conversation("No way out"), 1, "none")
    lead.assess(lead.conversation("He hits me"), 1, "imminent", "abuse")
    later = risks(database)
    assert later[0][1] == ("b", "imminent", "abuse", "Lead", True) and "b" in later[1]
    database.close()

    restore(database.path, backup)
    with Database(database.path) as restored:
        assert risks(restored) == before
    restore(database.path, *backup.parent.glob("*before restore*"))
    with Database(database.path) as restored:
        assert risks(restored) == later


def test_a_restore_leaves_out_what_only_the_backup_held_and_an_erasure_covers(database, tmp_path):
    old, new = (datetime(year, 1, 1, tzinfo=UTC) for year in (2020, 2024))
    said = "My brother took my passport", "Oh dear"
    held = timed("named", new, *said), timed("hers", new, "Hello", "Hi", user_id=7)
    take(database, *held, timed("kept", new, "Where is my parcel?", "On its way"))
    empty_handed = back_up(database, tmp_path / "first.affbackup")
    take(database, timed("old", old, "Hi", "Yes?"), timed("hers too", new, "Bye", "Ok", user_id=7))
    take(database, timed("copy", new, *said), source="other")
    unplugged = back_up(database).rename(tmp_path / "drive.affbackup")
    database.close()
    restore(database.path, empty_handed)
    with Database(database.path) as restored:
        restored.rows("DELETE FROM removed")  # as after the restore of an unreadable workspace
    for selection in Selection("named"), Selection(user="7"), Selection(before=date(2021, 1, 1)):
        service.erase(database.path, selection)

    assert "Left out 5 erased conversations" in restore(database.path, unplugged)
    with Database(database.path) as restored:
        assert {row["conversation_id"] for row in table(restored, "messages")} == {"kept"}


def test_damage_that_opening_a_large_file_misses_is_refused_in_a_backup_only(database, monkeypatch):
    def damage(file):
        file.write_bytes(file.read_bytes().replace(vector, vector[::-1], 1))

    monkeypatch.setattr(storage, "_CHECK_WHOLE_BELOW", 0)
    vector = bytes(range(256))
    take(database, chat("7", "I am lost", "Cheer up"))
    database.append("readings", [(n, "model", b"", vector) for n in range(2_000)])
    sound, damaged = back_up(database), back_up(database)
    database.close()
    damage(damaged)
    with pytest.raises(WorkspaceError, match="is damaged"):
        restore(database.path, damaged)

    damage(database.path)
    assert "is kept as" in restore(database.path, sound)
    with Database(database.path) as restored:
        assert restored.rows("SELECT DISTINCT vector FROM readings") == [(vector,)]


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
