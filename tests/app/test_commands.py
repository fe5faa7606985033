import csv
import os
import subprocess
from collections import Counter
from pathlib import Path
from threading import Event

import pytest
from click.testing import CliRunner

import affreview
from affreview.app.cli import main
from affreview.bundled import SAMPLE_LOGS
from affreview.scanning.service import run_screener
from affreview.workspace.database import Database
from tests import commands
from tests.commands import rows
from tests.support import COMMAND, chat, write_log

ORIGIN = {"source", "conversation_key", "conversation_id"}
FIELDS = {
    "messages": "position role text time",
    "turns": "turn turn_id user_text reply_text scan_status emotions mixed_score misread_score "
    "risk_score stress distress flags reasons verdict",
    "tags": "finding_id turn last_turn tag severity note quote reviewer time",
}


@pytest.fixture
def workspace(tmp_path):
    return tmp_path / "review.affreview"


@pytest.fixture
def do(workspace):
    """Run a command on the workspace."""
    return lambda name, *arguments, **ending: commands.do(name, workspace, *arguments, **ending)


@pytest.fixture
def log(tmp_path):
    said = "=1+1 I passed, and I'm scared", "<b>Well done!</b>"
    return write_log(
        tmp_path / "log.jsonl", chat("007", *said, plan="pro"), chat("7", "Hi", "Hello")
    )


def test_the_main_job(do, log, tmp_path):
    assert do("import", log).stdout == ""
    assert "Scanned 2 turns" in do("scan").stderr
    do("tag", "007", 1, "Missed emotion", "--reviewer", "qa", "--severity", 3, "--note", "fear")
    for name, fields in FIELDS.items():
        assert ORIGIN | set(fields.split()) <= rows(do("export", name))[0].keys()
        for suffix in ("csv", "jsonl", "parquet", "xlsx"):
            do("export", name, "-o", tmp_path / f"{name}.{suffix}")
    [tag] = rows(do("export", "tags"))
    assert (tag["conversation_id"], tag["tag"], tag["severity"]) == ("007", "missed-emotion", 3)
    with (tmp_path / "turns.csv").open(encoding="utf-8-sig") as file:
        first, second = csv.DictReader(file)
    assert (first["user_text"][:5], first["verdict"], second["verdict"]) == ("'=1+1", "misread", "")
    assert "- [ ] **missed-emotion**" in do("export", "checklist").stdout
    do("export", "checklist", "-o", tmp_path / "fixes.html")
    assert "&lt;b&gt;Well done!" in (tmp_path / "fixes.html").read_text(encoding="utf-8")


def test_tagging_twice_updates_one_finding(do, log):
    do("import", log)
    do("tag", "7", 1, "dismissive", "--reviewer", "qa", "--note", "first")
    do("tag", "7", 1, "dismissive", "--reviewer", "qa", "--severity", 1)
    assert [(r["severity"], r["note"]) for r in rows(do("export", "tags"))] == [(1, "first")]


def test_an_ambiguous_id_asks_for_the_key(do, log):
    do("import", log, "--source", "web")
    do("import", log, "--source", "app")
    key = rows(do("export", "turns", "--metadata", "source=app", "--text", "hello"))[0][
        "conversation_key"
    ]
    assert key in do("tag", "7", 1, "dismissive", "--reviewer", "qa", exits=1).stderr
    do("tag", key, 1, "dismissive", "--reviewer", "qa")
    assert [row["source"] for row in rows(do("export", "tags"))] == ["app"]


def test_a_renamed_file_adds_nothing(do, log):
    do("import", log)
    assert "2 conversations already there" in do("import", log.rename(log.with_stem("x"))).stderr


def test_a_bad_record_or_file_is_reported_and_the_rest_goes_in(do, log, tmp_path):
    first, second = log.read_text().splitlines()
    log.write_text(f'{first}\n{{"messages": [oops\n{second}\n')
    (tmp_path / "empty.csv").touch()
    said = do("import", tmp_path / "empty.csv", log).stderr
    assert "log.jsonl, line 2: skipped" in said and "empty.csv: " in said
    assert len(rows(do("export", "messages"))) == 4


def test_an_import_that_reads_nothing_leaves_no_workspace(do, workspace, log, tmp_path):
    (tmp_path / "notes.csv").write_text("a,b\n1,2\n")
    for path in (tmp_path / "notes.csv", tmp_path / "absent.csv"):
        assert do("import", path, exits=1).stderr.startswith("Error: ")
    assert "stress lab" in do("import", log, "--source", "lab:x", exits=1).stderr
    assert not workspace.exists()


def test_a_log_in_the_workspaces_place_is_not_called_damaged(log):
    assert "Name the workspace first" in commands.do("import", log, log, exits=1).stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_standard_output_on_a_full_disk_is_one_plain_message(do, workspace, log):
    do("import", log)
    with Path("/dev/full").open("wb") as full:
        command = [*COMMAND, "export", workspace, "messages"]
        buffered = os.environ | {"PYTHONUNBUFFERED": ""}
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, env=buffered)
    assert result.returncode and result.stderr.decode().splitlines() == [
        "Error: The disk is full. Make room, and run the command again."
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("tag", "8", 1, "dismissive", "--reviewer", "qa"), "No conversation"),
        (("tag", "7", 2, "dismissive", "--reviewer", "qa"), "no turn 2"),
        (("tag", "7", 1, "dismisive", "--reviewer", "qa"), "Did you mean dismissive"),
        (("tag", "7", 1, "other", "--reviewer", "qa"), "needs a note"),
        (("export", "turns", "-o", "turns.pdf"), ".parquet"),
        (("export", "checklist", "-o", "absent/folder/fixes.md"), "fixes.md"),
    ],
)
def test_a_refusal_is_one_plain_message(do, log, arguments, cause):
    do("import", log)
    result = do(*arguments, exits=1)
    assert cause in result.stderr and len(result.stderr.splitlines()) == 1
    assert rows(do("export", "tags")) == []


def test_a_note_in_another_encoding_is_refused(do, log):
    do("import", log)
    refused = do("tag", "7", 1, "dismissive", "--reviewer", "qa", "--note", "caf\udce9", exits=2)
    assert "encoding" in refused.stderr


def test_a_bare_workspace_opens_and_a_mistyped_command_does_not(workspace):
    assert "no workspace at" in CliRunner().invoke(main, [str(workspace)]).stderr
    assert "No such command" in CliRunner().invoke(main, ["scna"]).stderr


def test_the_samples_are_marked_and_cover_four_domains(do):
    assert "skipped" not in do("import", SAMPLE_LOGS).stderr
    found = {r["conversation_key"]: r["conversation_metadata"] for r in rows(do("export", "turns"))}
    assert len(found) >= 60
    assert {metadata["origin"] for metadata in found.values()} == {"model-written"}
    assert len({metadata["domain"] for metadata in found.values()}) == 4


@pytest.mark.parametrize(
    "name",
    [
        "sharegpt/dummy_conversation.json",
        "flat-exchange/annotation.xlsx",
        "flat-exchange/qr_data.jsonl",
    ],
)
def test_public_logs_go_from_import_to_checklist(do, workspace, shared, name):
    with (shared / "logs" / "SOURCES.tsv").open(encoding="utf-8") as file:
        expected = next(row for row in csv.DictReader(file, delimiter="\t") if row["file"] == name)
    for _ in range(2):
        do("import", shared / "logs" / name)
    messages = rows(do("export", "messages"))
    roles = Counter(message["role"] for message in messages)
    assert len({m["conversation_key"] for m in messages}) == int(expected["conversations"])
    assert roles["user"] == int(expected["user_messages"])
    assert roles["assistant"] == int(expected["assistant_messages"])

    with Database(workspace) as database:  # the whole of the largest takes half a minute
        stop = Event()
        enough = "SELECT count(*) >= 72 FROM scores"
        run_screener(database, lambda _: database.value(enough) and stop.set(), stop)
    statuses = Counter(turn["scan_status"] for turn in rows(do("export", "turns")))
    del statuses["not-scanned"]
    assert statuses["scanned"] >= 0.98 * statuses.total() >= 0.98 * min(roles["user"], 72)
    assert statuses.keys() <= {"scanned", "other-language"}
    label = messages[0]["conversation_id"] or messages[0]["conversation_key"]
    do("tag", label, 1, "wrong-concern", "--reviewer", "qa")
    assert "wrong-concern" in do("export", "checklist").stdout


def test_the_python_api_does_the_same_job(workspace, log):
    with affreview.open_workspace(workspace, create=True) as opened:
        assert opened.import_logs(log).new == 2
        assert opened.scan() == 2
        turns = opened.table("turns")
        with pytest.raises(affreview.WorkspaceInUseError):
            affreview.open_workspace(workspace)
        with pytest.raises(affreview.AffreviewError, match="no table"):
            opened.table("scores")
        assert opened.table("tags").empty
    assert list(turns.conversation_id) == ["007", "7"]
    assert turns.emotions[0]["fear"] > turns.emotions[1]["fear"]
