import os
import signal
import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pytest

from affreview.errors import WorkspaceError, WorkspaceInUseError
from affreview.workspace import storage
from affreview.workspace.database import Database
from tests.support import chat, conversation_count, run, take


@pytest.fixture
def closed(tmp_path):
    path = tmp_path / "closed.affreview"
    with Database(path, create=True) as database:
        take(database, *(chat(str(n), f"question {n}", f"answer {n}") for n in range(500)))
    return path


def refused_untouched(path, cause):
    before = path.read_bytes(), path.stat().st_mtime_ns
    with pytest.raises(WorkspaceError, match=cause):
        Database(path, create=True)
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before
    assert not list(path.parent.glob(f"{path.name}.*"))


def test_a_workspace_in_use_is_refused_with_its_own_exit_code(database):
    # Reading the file drops DuckDB's own lock, which must not let a second writer in.
    database.path.read_bytes()
    with pytest.raises(WorkspaceInUseError):
        Database(database.path)
    result = run("export", database.path, "turns")
    assert (result.returncode, result.stdout) == (3, "")
    assert "in use" in result.stderr


def test_a_link_to_a_workspace_in_use_is_refused_too(database, tmp_path):
    (tmp_path / "link.affreview").symlink_to(database.path)
    with pytest.raises(WorkspaceInUseError):
        Database(tmp_path / "link.affreview")


def test_a_newer_workspace_is_refused(closed):
    with duckdb.connect(closed) as connection:
        connection.execute("UPDATE workspace SET format = format + 1")
    refused_untouched(closed, "newer version")


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"user,bot\nhi,hello\n",
        lambda data: data[: len(data) // 2],
        lambda data: data[:12_288] + bytes(byte ^ 1 for byte in data[12_288:]),
    ],
    ids=["empty", "text", "cut short", "blocks spoilt"],
)
def test_a_damaged_workspace_is_refused(closed, damage):
    closed.write_bytes(damage(closed.read_bytes()))
    refused_untouched(closed, "damaged")


def test_one_flipped_bit_among_the_messages_is_found(closed):
    with duckdb.connect(closed, read_only=True) as connection:
        [(block,)] = connection.execute(
            "SELECT max(block_id) FROM pragma_storage_info('messages') WHERE column_name = 'text'"
        ).fetchall()
    data = bytearray(closed.read_bytes())
    data[12_288 + block * 262_144 + 100] ^= 1
    closed.write_bytes(data)
    refused_untouched(closed, "damaged")


def test_other_databases_and_logs_are_not_taken_for_workspaces(tmp_path):
    with duckdb.connect(tmp_path / "duck.db") as connection:
        connection.execute("CREATE TABLE other (a INTEGER)")
    with closing(sqlite3.connect(tmp_path / "lite.db")) as connection:
        connection.execute("CREATE TABLE other (a INTEGER)")
    (tmp_path / "log.csv").write_text("user,bot\nhi,hello\n")
    for name in ("duck.db", "lite.db", "log.csv"):
        refused_untouched(tmp_path / name, "not a workspace")


def test_a_missing_workspace_is_not_created_by_opening(tmp_path):
    with pytest.raises(WorkspaceError, match="no workspace"):
        Database(tmp_path / "typo.affreview")
    assert not list(tmp_path.glob("typo*"))


def test_a_stray_log_of_changes_is_never_built_over(tmp_path):
    (tmp_path / "gone.affreview.wal").write_bytes(b"work")
    with pytest.raises(WorkspaceError, match="holds work"):
        Database(tmp_path / "gone.affreview", create=True)


@pytest.mark.parametrize("name", ["it's a “test”.affreview", "a?b=c.affreview", "main", "ü:1.x"])
def test_any_file_name_serves(tmp_path, name):
    with Database(tmp_path / name, create=True) as database:
        take(database, chat("a", "hi"))
    with Database(tmp_path / name) as database:
        assert conversation_count(database) == 1


@pytest.mark.skipif(os.name != "posix", reason="permission bits")
def test_only_its_owner_can_read_a_workspace(closed):
    assert closed.stat().st_mode & 0o077 == 0


def test_an_older_format_is_upgraded_step_by_step(closed, monkeypatch):
    steps = (*storage.STEPS, "ALTER TABLE turns ADD COLUMN extra INTEGER")
    monkeypatch.setattr(storage, "STEPS", steps)
    monkeypatch.setattr(storage, "FORMAT", len(steps))
    for _ in range(2):
        with Database(closed) as database:
            assert database.rows("SELECT count(*), max(extra) FROM turns") == [(500, None)]


def test_a_failed_write_leaves_nothing(database):
    take(database, chat("a", "hi"))
    with pytest.raises(KeyError), database.writing():
        database.rows("DELETE FROM conversations")
        raise KeyError
    assert conversation_count(database) == 1


def test_a_reviewer_writes_ahead_of_waiting_jobs(database):
    order = []

    def write(name):
        with database.writing(urgent=name == "reviewer"):
            order.append(name)

    threads = [threading.Thread(target=write, args=[name]) for name in ("job", "job", "reviewer")]
    with database.writing():
        for thread in threads:
            thread.start()
        while not database._gate._urgent_waiting:
            threads[-1].join(0.01)
    for thread in threads:
        thread.join()
    assert order == ["reviewer", "job", "job"]


def test_long_work_gives_way_only_just_after_a_reviewers_action(database, monkeypatch):
    slept, clock = [], SimpleNamespace(monotonic=lambda: 100.0)
    clock.sleep = slept.append
    monkeypatch.setattr("affreview.workspace.database.time", clock)
    for urgent in (False, True):
        with database.writing(urgent=urgent):
            pass
        database.give_way()
    clock.monotonic = lambda: 101.0
    database.give_way()
    assert slept == [pytest.approx(0.05)]


def test_an_account_without_a_name_can_use_a_path_that_looks_like_a_home(tmp_path, monkeypatch):
    def nameless():
        raise KeyError("getpwuid(): uid not found")

    monkeypatch.setattr("getpass.getuser", nameless)
    monkeypatch.chdir(tmp_path)
    with Database(Path("~draft.affreview"), create=True) as database:
        assert (database.actor, database.path.parent) == ("unnamed", tmp_path)


def test_ctrl_c_in_a_query_is_an_interrupt_and_no_fault(database, request):
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, usual))
    with pytest.raises(KeyboardInterrupt), database.writing():
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        database.rows("SELECT sum(hash(range)) FROM range(10_000_000_000)")
    assert database.value("SELECT 1") == 1


@pytest.mark.parametrize("step", ["inspect", "upgrade"])
def test_ctrl_c_while_a_workspace_opens_is_an_interrupt_too(database, monkeypatch, step):
    def interrupted(*_):
        raise RuntimeError("Query interrupted")

    database.close()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(f"affreview.workspace.storage.{step}", interrupted)
        Database(database.path)
    with Database(database.path) as reopened:
        assert reopened.notices == []
