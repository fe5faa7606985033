import json
import os
import signal

import pytest

from affreview.importing import chunks
from affreview.workspace.database import Database
from tests.commands import do
from tests.support import ODD_LOG, chat, run, table, write_log


@pytest.fixture(autouse=True)
def in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_removal_is_refused_where_review_work_depends_on_it(tmp_path):
    log = write_log(tmp_path / "a.jsonl", chat("7", "Hi", "Hello"))
    log.write_text(log.read_text() + "{broken\n")
    do("import w.affreview a.jsonl --source web")
    do("tag w.affreview 7 1 dismissive --reviewer qa")
    assert "source web   a.jsonl" in do("imports w.affreview").stdout
    assert "a.jsonl, line 2: skipped" in do("imports w.affreview 1").stdout

    refusal = do("remove-import w.affreview 1", exits=1).stderr
    assert "1 verdict, 1 finding" in refusal and "--force" in refusal
    tags = do("export w.affreview tags").stdout
    do("remove-import w.affreview 1 --force")
    assert do("export w.affreview messages").stdout == do("export w.affreview tags").stdout == ""
    assert "no import 1" in do("remove-import w.affreview 1", exits=1).stderr
    do("import w.affreview a.jsonl --source web")
    assert do("export w.affreview tags").stdout == tags != ""


def test_an_unknown_log_is_mapped_without_the_window(tmp_path):
    (tmp_path / "odd.csv").write_text(ODD_LOG)
    assert "affreview mappings make odd.csv" in do("import w.affreview odd.csv", exits=1).stderr
    assert "--date-order" in do("mappings make odd.csv", exits=1).stderr
    assert "It has: ref, by" in do("mappings make odd.csv --text word", exits=1).stderr
    made = do("mappings make odd.csv --bot Ava --date-order mdy --save desk")
    assert "02 Jan 2026 10:01  assistant  I am sorry" in made.stderr
    assert do("mappings").stdout.startswith("desk")
    assert "2 new conversations and 4 messages" in do("import w.affreview odd.csv").stderr
    assert "4 messages" in do("import named.affreview odd.csv --mapping desk").stderr

    (tmp_path / "desk.json").write_text(do("mappings show desk").stdout)
    do("mappings forget desk")
    do("import forgotten.affreview odd.csv", exits=1)
    assert "No mapping" in do("import forgotten.affreview odd.csv --mapping desk", exits=1).stderr
    do("import filed.affreview odd.csv --mapping desk.json")
    assert do("export filed.affreview messages").stdout == do("export w.affreview messages").stdout


def test_what_a_trace_says_of_its_turn_can_be_filtered_on_and_is_exported(tmp_path):
    traces = [
        {
            "id": f"trace-{n}",
            "timestamp": f"2026-03-02T09:0{n}:00Z",
            "sessionId": f"s{n}",
            "userId": f"user-{n}",
            "version": f"v{n}",
            "input": f"Question {n}",
            "output": f"Answer {n}",
            "name": "chat",
            "tags": [],
            "environment": "live",
            "bookmarked": False,
            "user-feedback": n,
        }
        for n in range(2)
    ]
    (tmp_path / "traces.json").write_text(json.dumps(traces))
    do("import w.affreview traces.json")
    do("tag w.affreview s0 1 dismissive --reviewer qa")
    tag = json.loads(do("export w.affreview tags").stdout)
    for condition in ("user_id=user-0", "bot_version=v0", "trace_id=trace-0", "feedback=down"):
        found = do(f"export w.affreview turns --metadata {condition}").stdout.splitlines()
        [turn] = map(json.loads, found)
        field, value = condition.split("=")
        for row in (turn, tag):
            assert (row["conversation_metadata"] | row["metadata"])[field] == value


def test_a_human_agent_is_neither_scored_nor_exported_as_the_bot(tmp_path):
    upset = "I am terrified and nobody helps me"
    said = ("user", upset), ("assistant", "Great!"), ("user", upset), ("human_agent", "Splendid!")
    rows = "".join(f"1,{role},{text}\n" for role, text in said)
    (tmp_path / "desk.csv").write_text(f"session,role,text\n{rows}")
    do("import w.affreview desk.csv")
    do("scan w.affreview")
    by_bot, by_agent = map(json.loads, do("export w.affreview turns").stdout.splitlines())
    assert by_bot["reply_text"] == "Great!" and by_bot["misread_score"] > 0
    assert (by_agent["reply_text"], by_agent["misread_score"]) == (None, None)
    do("tag w.affreview 1 2 dismissive --reviewer qa")
    assert "Splendid" not in do("export w.affreview checklist").stdout


def test_a_speaker_without_a_role_is_brought_in_by_a_mapping(tmp_path):
    said = "1,user,My order is late", "1,bot,I will get help", "1,Priya,I have found it for you"
    (tmp_path / "desk.csv").write_text("\n".join(["session,role,text", *said]))
    assert "affreview mappings make desk.csv" in do("import w.affreview desk.csv").stderr
    do("mappings make desk.csv --speaker role --agent Priya --save desk")
    assert "1 message; 1 conversation updated" in do("import w.affreview desk.csv").stderr


def test_damaged_saved_mappings_are_named_and_left_alone(tmp_path, private_home):
    (tmp_path / "odd.csv").write_text(ODD_LOG)
    (private_home / "config").mkdir()
    (saved := private_home / "config" / "mappings.json").write_text('[{"name": "desk"}]')
    assert str(saved) in do("mappings make odd.csv --date-order dmy --save x", exits=1).stderr
    assert json.loads(saved.read_text()) == [{"name": "desk"}]


def test_ctrl_c_ends_with_a_summary_and_the_way_to_undo_it(tmp_path, monkeypatch):
    real = chunks.read

    def read(request, *rest):
        if request.path.stem == "2":
            signal.raise_signal(signal.SIGINT)
        return real(request, *rest)

    monkeypatch.setattr(chunks, "read", read)
    for name in "12":
        write_log(tmp_path / f"{name}.jsonl", chat(name, "Hi"))
    said = do("import w.affreview .", exits=130).stderr
    assert "Stopped after importing 1 new conversation" in said
    assert "affreview remove-import w.affreview 1" in said


def test_a_full_disk_loses_nothing_and_the_import_can_be_finished(tmp_path):
    resource = pytest.importorskip("resource")
    write_log(tmp_path / "first.jsonl", chat("7", "Hi", "Hello"))
    said = (chat(f"n{n}", *(os.urandom(60).hex() for _ in range(20))) for n in range(400))
    write_log(tmp_path / "large.jsonl", *said)
    do("import w.affreview first.jsonl")
    do("tag w.affreview 7 1 dismissive --reviewer qa")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (900_000, 900_000))

    full = run("import", "w.affreview", "large.jsonl", preexec_fn=limit_file_size)
    assert full.returncode == 1 and "the disk is full" in full.stderr
    assert "Stopped after importing 100 new" in full.stderr and "Traceback" not in full.stderr
    with Database(tmp_path / "w.affreview") as database:
        assert (len(table(database, "tags")), len(table(database, "messages"))) == (1, 2_002)
    assert "300 new conversations" in do("import w.affreview large.jsonl").stderr


def test_a_failed_import_keeps_a_workspace_named_with_a_tilde(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    write_log(tmp_path / "a.jsonl", chat("7", "Hi", "Hello"))
    (tmp_path / "odd.csv").write_text(ODD_LOG)
    do("import ~/w.affreview a.jsonl")
    messages = do("export w.affreview messages").stdout
    do("import ~/w.affreview odd.csv", exits=1)
    assert do("export w.affreview messages").stdout == messages != ""
    do("import ~/new.affreview odd.csv", exits=1)
    assert not (tmp_path / "new.affreview").exists()


def test_a_doubtful_reading_is_refused_until_it_is_corrected_or_accepted(tmp_path):
    (tmp_path / "a.csv").write_text("customer,bot,got\nAre you open?,Pip,We are open until six.\n")
    refusal = do("import w.affreview a.csv", exits=1).stderr
    assert "only names" in refusal and "--reply-text" in refusal and "--accept" in refusal
    assert not (tmp_path / "w.affreview").exists()
    assert "--accept" in do("mappings make a.csv --reply-text bot --save shop", exits=1).stderr
    assert "1 new conversation" in do("import as-read.affreview a.csv --accept").stderr
    do("mappings make a.csv --save shop")
    do("import w.affreview a.csv")
    assert (
        "until six" in json.loads(do("export w.affreview messages").stdout.splitlines()[1])["text"]
    )
