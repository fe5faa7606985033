"""The real programs, killed without warning at seeded random moments."""

import random
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest

from affreview.importing import removal
from affreview.importing.service import import_logs
from affreview.workspace.database import Database
from tests.commands import do
from tests.support import COMMAND, chat, table, take, write_log

REMOVAL = """
import pathlib, sys, pandas, pyarrow
from affreview.importing import removal
from affreview.workspace import database
opened = database.Database(pathlib.Path(sys.argv[1]))
print("removing", flush=True)
removal.delete_import(opened, 2)
opened.close()
"""


@pytest.fixture
def workspace(tmp_path):
    return tmp_path / "killed.affreview"


@contextmanager
def killed(*command):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def until_it_writes(process, workspace):
    log = workspace.with_name(workspace.name + ".wal")
    while process.poll() is None:
        with suppress(FileNotFoundError):
            if log.stat().st_size > 2_000:  # more than the mark that the workspace is open
                return
        time.sleep(0.005)


def read(workspace, *names):
    with Database(workspace) as database:
        return [table(database, name) for name in names]


def count(workspace, *tables):
    with Database(workspace) as database:
        return tuple(database.value(f"SELECT count(*) FROM {each}") for each in tables)


def numbered(many, turns):
    return [
        chat(str(n), *(f"Message {m} about order {n}" for m in range(2 * turns)))
        for n in range(many)
    ]


def test_an_import_leaves_whole_conversations_and_resumes(workspace, tmp_path):
    log = write_log(tmp_path / "log.jsonl", *numbered(4_000, 3))
    chance, sizes = random.Random(1), []
    for attempt in range(3):
        with killed(*COMMAND, "import", workspace, log) as process:
            if attempt:  # the first is killed while it starts and makes the workspace
                until_it_writes(process, workspace)
            time.sleep(chance.uniform(0, 0.1 if attempt else 1))
        if workspace.exists():
            messages, turns, whole = count(workspace, "messages", "turns", "conversations")
            assert messages == 2 * turns == 6 * whole
            sizes.append(messages)
    with Database(workspace) as database:
        assert sum(past.summary.messages for past in removal.list_imports(database)) == sizes[-1]
    assert sizes == sorted(sizes) and any(0 < size < 24_000 for size in sizes)
    do("import", workspace, log)
    assert count(workspace, "messages") == (24_000,)


def test_a_removal_leaves_the_import_whole_or_gone(workspace, tmp_path):
    first = write_log(tmp_path / "first.jsonl", *numbered(1_000, 1))
    second = write_log(tmp_path / "second.jsonl", *numbered(2_000, 2))
    with Database(workspace, create=True) as database:
        for log in (first, second):
            import_logs(database, [log])
    chance, states = random.Random(4), []
    whole, gone = (8_000, 4_000, 2_000, 2), (2_000, 1_000, 1_000, 1)
    while gone not in states:
        with killed(sys.executable, "-c", REMOVAL, workspace) as process:
            assert process.stdout.readline()
            time.sleep(chance.uniform(0.5, 1) * 0.05 * 3 ** len(states))
            assert not process.poll()  # a removal that fails would be tried for ever
        states.append(count(workspace, "messages", "turns", "conversations", "imports"))
    assert states[0] == whole and set(states) == {whole, gone}


def test_a_scan_resumes_and_reads_nothing_twice(workspace):
    with Database(workspace, create=True) as database:
        take(database, *numbered(100, 2))
    chance, progress = random.Random(2), []
    for _ in range(2):
        with killed(*COMMAND, "scan", workspace) as process:
            until_it_writes(process, workspace)
            time.sleep(chance.uniform(0, 0.3))
        progress += count(workspace, "readings")
    assert progress == sorted(progress) and any(0 < done < 200 for done in progress)
    do("scan", workspace)
    with Database(workspace) as database:
        assert [turn["scan_status"] for turn in table(database, "turns")] == ["scanned"] * 200
        assert database.value("SELECT count(*) FROM readings") == 200


def test_nothing_that_the_window_showed_as_saved_is_lost(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    with Database(workspace, create=True) as database:
        take(database, *numbered(90, 2))
    chance, shown = random.Random(3), set()
    for _ in range(3):
        with killed(sys.executable, "-m", "tests.app.tireless", workspace) as process:
            said = [process.stdout.readline()]
            time.sleep(chance.uniform(0, 0.5))
            process.kill()
            said += process.stdout.readlines()
        assert said[0]
        shown |= {tuple(line.split()) for line in said if line.endswith("\n")}
        turns, tags = read(workspace, "turns", "tags")
        assert shown <= {(turn["turn_id"], turn["verdict"]) for turn in turns}
        # A tag and the verdict that it implies are saved together or not at all.
        assert len(tags) == sum(turn["verdict"] == "misread" for turn in turns)
    assert len(shown) >= 3
