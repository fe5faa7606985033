"""Saved work survives a crash, and a rename or copy after it, or the user is told."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import duckdb
import pytest

from affreview.errors import WorkspaceError
from affreview.workspace import recovery, storage, trail
from affreview.workspace.database import Database
from affreview.workspace.ownership import log_of
from tests.support import COMMAND, chat, take

pytestmark = pytest.mark.skipif(os.name != "posix", reason="copies open files, or sends signals")


def label(database, name):
    with database.writing(urgent=True):
        trail.add(database, name)


def opened(path):
    with Database(path) as database:
        return [entry.action for entry in trail.entries(database)], " ".join(database.notices)


@contextmanager
def crashing(database):
    """Leaves the file and its log as they are at the end of the block, as a kill would."""
    yield
    held = {file: file.read_bytes() for file in (database.path, log_of(database.path))}
    database.close()
    for file, content in held.items():
        file.write_bytes(content)


@pytest.fixture
def crashed(database, monkeypatch):
    """Its only entry is in the log."""
    monkeypatch.setattr(recovery, "PAUSE_SECONDS", 600)
    with crashing(database):
        label(database, "recent")
    return database.path


def until_saved(database, name, meanwhile=lambda: None):
    """Until a copy of the file alone has the entry."""
    copy, deadline = database.path.with_name("alone.db"), time.monotonic() + 60
    while time.monotonic() < deadline:
        meanwhile()
        with database.snapshot():  # keeps a checkpoint from starting during the copy
            shutil.copyfile(database.path, copy)
        try:
            with duckdb.connect(copy, read_only=True) as alone:
                if (name,) in alone.execute("SELECT action FROM trail").fetchall():
                    return
        except duckdb.Error:  # one was under way
            pass
        time.sleep(0.05)
    pytest.fail(f"{name} never reached the file")


def test_work_reaches_the_file_after_a_pause_even_beside_a_busy_job(database, monkeypatch):
    monkeypatch.setattr(recovery, "PAUSE_SECONDS", 0.3)
    trail.record(database, "by a job")
    until_saved(database, "by a job")
    label(database, "by a reviewer")
    until_saved(database, "by a reviewer", lambda: trail.record(database, "by a job"))


def test_no_checkpoint_starts_beside_a_query_for_which_writers_would_wait(database, monkeypatch):
    monkeypatch.setattr(recovery, "PAUSE_SECONDS", 0)
    label(database, "first")
    with database.stream("FROM trail"):
        label(database, "second")
        time.sleep(0.3)
        assert log_of(database.path).stat().st_size
    until_saved(database, "second")


def test_a_crash_alone_needs_no_notice(crashed):
    assert opened(crashed) == (["recent"], "")


def test_a_renamed_workspace_takes_its_log_along_and_can_be_renamed_back(crashed, tmp_path):
    (tmp_path / "moved").mkdir()
    moved = crashed.rename(tmp_path / "moved" / "new.affreview")
    entries, said = opened(moved)
    assert entries == ["recent"] and "recovered" in said
    assert opened(moved.rename(crashed)) == (["recent"], "")


def test_a_copy_gets_the_logged_work_and_the_original_keeps_it(crashed, tmp_path):
    copy = shutil.copy(crashed, tmp_path / "copy.affreview")
    assert opened(copy)[0] == opened(crashed)[0] == ["recent"]


def test_a_missing_log_is_reported_once(crashed, tmp_path, caplog):
    copy = shutil.copy(crashed, tmp_path / "copy.affreview")
    opened(crashed)
    entries, said = opened(copy)
    assert entries == [] and "test.affreview.wal, is missing" in said and said in caplog.text
    assert opened(copy) == ([], "")


def test_a_crash_after_the_work_reached_the_file_loses_no_log(database, tmp_path, monkeypatch):
    monkeypatch.setattr(recovery, "PAUSE_SECONDS", 0)
    with crashing(database):
        label(database, "recent")
        until_saved(database, "recent")
        while not log_of(database.path).exists() or log_of(database.path).stat().st_size:
            time.sleep(0.01)
    assert opened(shutil.copy(database.path, tmp_path / "copy.affreview")) == (["recent"], "")
    assert opened(database.path.rename(tmp_path / "new.affreview")) == (["recent"], "")


@pytest.mark.parametrize("kind", ["stale", "another's", "zeros", "flipped"])
def test_a_log_that_does_not_fit_is_kept_and_the_workspace_opens(crashed, tmp_path, kind):
    path, log = crashed, bytearray(log_of(crashed).read_bytes())
    if kind == "stale":
        opened(path)
    elif kind == "another's":
        Database(path := tmp_path / "other.affreview", create=True).close()
    elif kind == "zeros":
        log[:16] = bytes(16)
    else:
        log[log.index(b"recent")] ^= 1
    log_of(path).write_bytes(log)
    entries, said = opened(path)
    [kept] = tmp_path.glob("* unused *.wal")
    assert entries == ["recent"] * (kind == "stale")
    assert "is sound" in said and kept.name in said and kept.read_bytes() == log


def test_a_damaged_workspace_keeps_its_log_in_place(crashed):
    crashed.write_bytes(b"damaged")
    log_of(crashed).write_bytes(b"damaged too")
    with pytest.raises(WorkspaceError, match="is damaged or"):
        Database(crashed)
    assert log_of(crashed).read_bytes() == b"damaged too"


def test_the_log_of_a_renamed_workspace_of_0_1_0_is_found(tmp_path):
    old = tmp_path / "old.affreview"
    with duckdb.connect(old, config={"storage_compatibility_version": "v1.5.0"}) as connection:
        connection.execute(f"{';'.join(storage.STEPS[:2])}; UPDATE workspace SET format = 2")
        connection.execute("CHECKPOINT; PRAGMA disable_checkpoint_on_shutdown")
        connection.execute("INSERT INTO trail VALUES (1, now(), 'qa', 'recent', '{}', '')")
    entries, said = opened(old.rename(tmp_path / "new.affreview"))
    assert entries == ["recent"] and "old.affreview.wal" in said


PROGRAM = """
import signal, sys, affreview
workspace = affreview.open_workspace(sys.argv[1])
with workspace._database.writing():
    workspace._database.rows("INSERT INTO trail VALUES (1, now(), 'qa', 'recent', '{}', '')")
signal.raise_signal(signal.SIGTERM)
"""
WINDOW = """
import signal, sys
from PySide6.QtCore import QTimer
from affreview.app.cli import main
from affreview.app.window import MainWindow
from affreview.workspace import trail

def show(window, show=MainWindow.show):
    show(window)
    trail.record(window.page.database, "recent")
    window.page.commands.trigger("masking")  # a dialog must not keep it open
    QTimer.singleShot(0, lambda: signal.raise_signal(signal.SIGTERM))

MainWindow.show = show
main(sys.argv[1:])
"""


@pytest.mark.parametrize("program", [PROGRAM, WINDOW], ids=["API", "window"])
def test_sigterm_closes_the_workspace(database, program):
    database.close()
    ended = subprocess.run([sys.executable, "-c", program, database.path], timeout=120, check=False)
    assert ended.returncode == 143 and not log_of(database.path).exists()
    entries, said = opened(database.path)
    assert "recent" in entries and not said


def test_a_workspace_on_a_read_only_disk_is_exported_and_verified(crashed, tmp_path):
    with Database(crashed) as database, crashing(database):
        take(database, chat("7", "I am lost", "Cheer up"))
    (disk := tmp_path / "disk").mkdir()
    (temporary := tmp_path / "temporary").mkdir()
    for file in (crashed, log_of(crashed)):
        file.rename(disk / file.name)
    mounted = ["unshare", "-rm", "sh", "-c", 'mount --bind -o ro "$0" "$0" && "$@"', disk]
    if os.getuid():
        mounted = []
        disk.chmod(0o500)
    elif not shutil.which("unshare") or subprocess.run([*mounted, "true"], check=False).returncode:
        pytest.skip("root ignores permissions, and no read-only mount can be made")

    def run(command, *rest):
        line = [*mounted, *COMMAND, command, disk / crashed.name, *rest]
        environment = os.environ | {"TMPDIR": str(temporary)}
        done = subprocess.run(line, capture_output=True, text=True, env=environment, check=False)
        assert done.returncode == 0 and "is read-only" in done.stderr, done.stderr
        return done.stdout

    assert "I am lost" in run("export", "messages")
    assert '"intact": true' in run("verify")
    assert list(temporary.iterdir()) == []
    disk.chmod(0o700)
