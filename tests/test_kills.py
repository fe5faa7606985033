"""The real programs, killed without warning at seeded random moments."""

import random
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from affreview.operations import past_imports
from affreview.operations.importing import import_logs
from affreview.workspace.database import Database
from tests.support import COMMAND, chat, run, table, take, write_log

REMOVAL = """
import pathlib, sys, pandas, pyarrow
from affreview.workspace import database, removal
opened = database.Database(pathlib.Path(sys.argv[1]))
print("removing", flush=True)
removal.remove(opened, 2)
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
    while process.poll() is None and not (log.exists() and log.stat().st_size):
        time.sleep(0.005)


def read(workspace, name):
    with Database(workspace) as database:
        return table(database, name)


def numbered(count, turns):
    return [
        chat(str(n), *(f"Message {m} about order {n}" for m in range(2 * turns)))
        for n in range(count)
    ]


def test_an_import_leaves_whole_conversations_and_resumes(workspace, tmp_path):
    log = write_log(tmp_path / "log.jsonl", *numbered(4_000, 3))
    chance, sizes = random.Random(1), []
    for attempt in range(4):
        with killed(*COMMAND, "import", workspace, log) as process:
            if attempt:  # the first is killed while it starts and makes the workspace
                until_it_writes(process, workspace)
            time.sleep(chance.uniform(0, 0.1 if attempt else 1))
        if workspace.exists():
            sizes.append(len(read(workspace, "messages")))
            assert len(read(workspace, "turns")) * 2 == sizes[-1] and sizes[-1] % 6 == 0
    with Database(workspace) as database:
        assert sum(past.summary.messages for past in past_imports.listed(database)) == sizes[-1]
    assert sizes == sorted(sizes) and any(0 < size < 24_000 for size in sizes)
    assert run("import", workspace, log).returncode == 0
    assert len(read(workspace, "messages")) == 24_000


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
        with Database(workspace) as database:
            tables = "messages", "turns", "conversations", "imports"
            states.append(tuple(database.value(f"SELECT count(*) FROM {each}") for each in tables))
    assert states[0] == whole and set(states) == {whole, gone}


def test_a_scan_resumes_and_reads_nothing_twice(workspace):
    with Database(workspace, create=True) as database:
        take(database, *numbered(150, 2))
    chance, progress = random.Random(2), []
    for _ in range(4):
        with killed(*COMMAND, "scan", workspace) as process:
            until_it_writes(process, workspace)
            time.sleep(chance.uniform(0, 0.3))
        with Database(workspace) as database:
            progress.append(database.value("SELECT count(*) FROM readings"))
    assert progress == sorted(progress) and any(0 < done < 300 for done in progress)
    assert run("scan", workspace).returncode == 0
    with Database(workspace) as database:
        assert [turn["scan_status"] for turn in table(database, "turns")] == ["scanned"] * 300
        assert database.value("SELECT count(*) FROM readings") == 300


def test_nothing_that_the_window_showed_as_saved_is_lost(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    with Database(workspace, create=True) as database:
        take(database, *numbered(400, 2))
    chance, shown = random.Random(3), set()
    for _ in range(5):
        with killed(sys.executable, "-m", "tests.ui.tireless", workspace) as process:
            said = [process.stdout.readline()]
            time.sleep(chance.uniform(0, 1))
            process.kill()
            said += process.stdout.readlines()
        assert said[0]
        shown |= {tuple(line.split()) for line in said if line.endswith("\n")}
        turns, tags = read(workspace, "turns"), read(workspace, "tags")
        assert shown <= {(turn["turn_id"], turn["verdict"]) for turn in turns}
        # A tag and the verdict that it implies are saved together or not at all.
        assert len(tags) == sum(turn["verdict"] == "misread" for turn in turns)
    assert len(shown) >= 5
