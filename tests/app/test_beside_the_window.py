"""Commands on a workspace that another process owns: a real window, or a stand-in for its file."""

import json
import os
import pickle
import signal
import socket
import stat
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from multiprocessing.connection import Client
from pathlib import Path

import pytest

import affreview
from affreview.importing.service import import_logs
from affreview.jobs import JobContext
from affreview.scanning import service as scanning
from affreview.workspace import channel, conversations, events, host, ownership, trail
from affreview.workspace.access import SharedDatabase, open_database
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database
from affreview.workspace.guest import GuestDatabase, OwnerGoneError
from tests.commands import do, rows
from tests.support import COMMAND, chat, table, take, write_log

posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs signals or Unix sockets")


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@contextmanager
def started(*command, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, command)), **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def chats(many, text="I am worried about my order"):
    return [chat(f"c{n}", f"{text} {n}", f"That is great news, {n}!") for n in range(many)]


@pytest.fixture(autouse=True)
def sharing_at_once(monkeypatch):
    monkeypatch.setattr("affreview.workspace.access._SECONDS_BEFORE_SHARING", 0)


@pytest.fixture
def owner(tmp_path):
    """Opened as the window opens it, at a path too long for a socket."""
    path = tmp_path / ("long " * 30).strip() / "team.affreview"
    with closing(SharedDatabase(path, create=True, is_window=True)) as database:
        take(database, *chats(2))
        until(lambda: channel.read_invitation(path))
        yield database


def actions(database):
    return [entry.action for entry in trail.entries(database)]


@posix_only
def test_a_nightly_job_works_beside_a_real_window(tmp_path, monkeypatch):
    home = {name: str(tmp_path) for name in ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")}
    monkeypatch.chdir(tmp_path)
    Database(path := tmp_path / "team.affreview", create=True).close()
    write_log(tmp_path / "log.jsonl", *chats(3))
    with started(*COMMAND, path, cwd="/", env=os.environ | home) as window:
        until(lambda: channel.read_invitation(path))
        assert "3 new" in do("import", path.name, "log.jsonl").stderr
        do("scan", path.name)
        do("escalations", path.name, "--overdue")
        do("export", path.name, "turns", "-o", "turns.jsonl")
        do("backup", path.name, "-o", "night.affbackup")
        do("restore", path.name, "night.affbackup", exits=3)
        assert rows(do("verify", path.name))[0]["intact"]
        with open_database(path) as guest:
            window.kill()
            window.wait()
            with pytest.raises(OwnerGoneError, match="The window that had"):
                guest.last_row()
    turns = [json.loads(line) for line in Path("turns.jsonl").read_text().splitlines()]
    assert [turn["scan_status"] for turn in turns] == ["scanned"] * 3
    with Database(tmp_path / "night.affbackup") as backup:
        # The scan that the window starts as it opens may have taken a share.
        assert sum(scan.facts["done"] for scan in trail.of_actions(backup, ["scan"])) == 3
    assert (
        rows(do("export", path.name, "turns")) == turns
    )  # with the dead window's files still there


def test_a_commands_work_is_announced_and_recorded_under_its_own_name(owner, tmp_path):
    heard = []
    owner.changes.subscribe(heard.append)
    owner.actor = "the window's reviewer"
    do("import", owner.path, write_log(tmp_path / "log.jsonl", *chats(3)))
    until(lambda: any(Topic.TURNS in each.topics and not each.partial for each in heard))
    assert owner.last_row() == 3
    assert owner.actor not in {entry.actor for entry in trail.entries(owner)}


def test_the_windows_cached_review_state_gives_way_to_a_commands(owner):
    conversation = conversations.find(owner, "c0")
    before = events.load_review(owner, conversation)
    do("tag", owner.path, "c0", 1, "wrong-concern", "--reviewer", "qa")
    assert events.load_review(owner, conversation) != before


def test_every_reading_command_gives_what_it_gives_alone(owner):
    do("scan", owner.path)
    do("tag", owner.path, "c0", 1, "wrong-concern", "--reviewer", "qa")
    do("sample", owner.path, "--draw", 2)
    commands = [
        *(("export", what) for what in ("messages", "turns", "tags")),
        *((name,) for name in ("imports", "rules", "masking", "sample", "rates", "agreement")),
        ("themes",),
        ("search", "order"),
    ]
    beside = [do(name, owner.path, *rest).stdout_bytes for name, *rest in commands]
    owner.close()
    assert beside == [do(name, owner.path, *rest).stdout_bytes for name, *rest in commands]


def test_the_python_api_works_beside_the_window(owner):
    with affreview.open_workspace(owner.path) as workspace:
        assert list(workspace.table("turns").conversation_id) == ["c0", "c1"]


def test_the_windows_scan_pauses_for_a_commands_import_and_then_scans_that_too(owner, tmp_path):
    log = write_log(tmp_path / "log.jsonl", *chats(3))

    def import_as_a_command():
        with open_database(owner.path) as guest:
            import_logs(guest, [log])

    importing = threading.Thread(target=import_as_a_command)

    def report(_progress):
        if not importing.ident:
            importing.start()
            until(lambda: owner.is_job_wanted)

    assert scanning.scan(owner, JobContext(report)).done == 3
    importing.join()
    assert actions(owner)[-2:] == ["imported", "scan"]


def test_a_wait_for_another_job_can_be_stopped(owner):
    (stop := threading.Event()).set()
    with open_database(owner.path) as guest:
        with guest.sole_job():
            assert not scanning.scan(owner, JobContext(stop=stop)).finished
        with owner.sole_job(), guest.sole_job(stop) as may_run:
            assert not may_run


def test_a_command_that_owns_the_workspace_stays_for_brief_guests_and_takes_no_others(owner):
    owner.close()
    long_command = open_database(owner.path)
    do("scan", owner.path, exits=3)
    ending = threading.Thread(target=long_command.__exit__, args=(None, None, None))
    with open_database(owner.path) as guest:
        assert isinstance(guest, GuestDatabase)
        ending.start()
        ending.join(0.2)
        assert len(table(guest, "turns")) == 2
    ending.join()
    Database(owner.path).close()


HALF_DONE = """
import pathlib, sys
from affreview.workspace import access, trail
with access.open_database(pathlib.Path(sys.argv[1])) as database, database.writing():
    trail.add(database, "half done")
    print("writing", flush=True)
    database.rows(sys.argv[2])
    input()
"""


@posix_only
@pytest.mark.parametrize(
    ("name", "query"),
    [("SIGSTOP", "SELECT 1"), ("SIGINT", "SELECT sum(hash(range)) FROM range(10000000000000)")],
)
def test_a_suspended_or_interrupted_command_holds_up_no_reviewer(owner, monkeypatch, name, query):
    command = sys.executable, "-c", HALF_DONE, owner.path, query
    with started(*command, stdin=subprocess.PIPE) as guest:
        assert guest.stdout.readline()
        time.sleep(0.2)
        monkeypatch.setattr(host, "SILENCE_SECONDS", 1)
        guest.send_signal(signal.Signals[name])
        trail.record(owner, "reviewed")
    assert "half done" not in actions(owner)


def test_an_export_that_the_window_cuts_off_says_so_and_fails(owner):
    take(owner, *chats(10_100))
    with started(*COMMAND, "export", owner.path, "messages") as export:
        assert export.stdout.readline()
        owner.close()
        _, said = export.communicate()
    assert export.returncode == 1
    assert b"has closed it" in said


def test_another_version_is_refused(owner, monkeypatch):
    monkeypatch.setattr(channel, "version", lambda: "9.9")
    assert "another version" in do("export", owner.path, "turns", exits=3).stderr


class _MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


@posix_only
def test_the_channel_is_private_and_reads_nothing_without_the_key(owner, tmp_path):
    invitation = channel.read_invitation(owner.path)
    folder = Path(invitation.address).parent
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert stat.S_IMODE(ownership.invitation_of(owner.path).stat().st_mode) == 0o600
    with Client(invitation.address) as keyless, socket.socket(socket.AF_UNIX) as silent:
        silent.connect(invitation.address)
        keyless.recv_bytes()
        keyless.send_bytes(pickle.dumps(_MakesFolder(str(tmp_path / "x"))))
        assert b"FAILURE" in keyless.recv_bytes()
        assert len(rows(do("export", owner.path, "turns"))) == 2
    assert not (tmp_path / "x").exists()
    folder.chmod(0o755)
    with pytest.raises(PermissionError):
        channel.connect(invitation)
    owner.close()
    assert not folder.exists()
