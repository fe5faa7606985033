import json
from contextlib import closing

import pytest

from affreview.workspace import storage, trail
from affreview.workspace.database import Database
from tests.commands import do
from tests.support import chat, write_log


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """Commands run beside `w.affreview`, which has an import and two findings."""
    monkeypatch.chdir(tmp_path)
    logged = chat("7", "I am Priya and I am lost", "Cheer up"), chat("8", "Hours?", "Nine to five")
    write_log(tmp_path / "a.jsonl", *logged)
    do("import w.affreview a.jsonl")
    do("tag w.affreview 7 1 dismissive --reviewer =qa --note 'Priya needed more'")
    do("tag w.affreview 8 1 repetitive --reviewer Zoë")


def test_erasing_asks_first_and_then_says_what_is_left(workspace):
    do("export w.affreview turns -o turns.csv")
    for wrong in ("", "--conversation ''", "--conversation 7 --user u", "--before 1/2/2026"):
        do(f"erase w.affreview --yes {wrong}", exits=2)
    assert "No conversation" in do("erase w.affreview --conversation 9 --yes", exits=1).stderr
    asked = do("erase w.affreview --conversation 7", exits=1).stderr
    assert "1 conversation, with 2 messages and 2 pieces" in asked and "--yes" in asked
    assert "Priya" in do("export w.affreview messages").stdout

    backup = json.loads(do("backup w.affreview").stdout)["backup"]
    assert backup in do("erase w.affreview --conversation 7", exits=1).stderr
    erased = do("erase w.affreview --conversation 7 --yes")
    assert "Erased 1 conversation from the workspace and 1 backup." in erased.stderr
    kinds = [json.loads(line)["kind"] for line in erased.stdout.splitlines()]
    assert kinds == ["export", "export", "original log"]
    do("restore", "w.affreview", backup)
    assert "1 erased conversation kept out" in do("import w.affreview a.jsonl --source b").stderr
    assert "Priya" not in do("export w.affreview messages").stdout
    do("verify w.affreview")


def test_the_labs_sources_are_refused_to_logs(workspace):
    assert "stress lab" in do("import w.affreview a.jsonl --source lab:mine", exits=1).stderr


def test_the_teams_terms_are_kept_and_previewed(workspace):
    do("masking w.affreview --hide 'Oak Ward' --hide Priya")
    said = do("masking w.affreview --keep priya --preview 'Priya left oak  ward with Tom'").stdout
    expected = {"hide": ["Oak Ward"], "keep": ["priya"], "preview": "Priya left [term] with [name]"}
    assert json.loads(said) == expected


def test_verify_finds_each_kind_of_change(workspace, tmp_path):
    found = json.loads(do("verify w.affreview").stdout)
    head, last = found["head"], found["entries"]
    original = (tmp_path / "w.affreview").read_bytes()
    assert b"Priya" not in do("export w.affreview trail").stdout_bytes
    assert (
        f"Entries 1 to {last} are as they were"
        in do(f"verify w.affreview --head {head[:16]}").stderr
    )
    for change, said in {
        "UPDATE trail SET actor = 'lead' WHERE entry = 2": "Entry 2 does not match its hash",
        "UPDATE trail SET details = 'x' WHERE entry = 1": "Entry 1 does not match its hash",
        "DELETE FROM trail WHERE entry = 1": "Entry 1 is missing",
        "INSERT INTO trail FROM trail WHERE entry = 2": "Entry 2 is repeated",
        f"DELETE FROM trail WHERE entry = {last}": "No entry has the earlier hash",
        "INSERT INTO events SELECT * REPLACE (uuid() AS id) FROM events LIMIT 1": "for 1 label.",
        "DELETE FROM events WHERE reviewer = 'Zoë'": "lacks 2 labels",
        "UPDATE events SET body = replace(body, 'other-problem', 'fine')": "recorded: 2 labels",
    }.items():
        (tmp_path / "changed.affreview").write_bytes(original)
        with Database(tmp_path / "changed.affreview") as database:
            database.rows(change)
        assert said in do(f"verify changed.affreview --head {head}", exits=4).stderr


def test_an_exported_trail_is_verified_however_it_was_saved(workspace, tmp_path):
    for name in ("t.parquet", "t.csv", "t.jsonl"):
        do(f"export w.affreview trail -o {name}")
        assert json.loads(do(f"verify {name}").stdout)["entries"] >= 3
    for name in ("t.csv", "t.jsonl"):
        text = (tmp_path / name).read_text(encoding="utf-8-sig")
        (tmp_path / name.upper()).write_text(text, encoding="utf-16", newline="\r\n")
        do(f"verify {name.upper()}")
        (tmp_path / name).write_text(text.replace("Zoë", "Max"), encoding="utf-8")
        assert "does not match its hash" in do(f"verify {name}", exits=4).stderr
    assert "Row 1 of a.jsonl is not an entry" in do("verify a.jsonl", exits=1).stderr
    assert "12 to 64" in do("verify t.csv --head xyz", exits=1).stderr


def test_work_from_before_the_trail_is_accounted_for(tmp_path):
    path = tmp_path / "old.affreview"
    with closing(storage.connect(path)) as old:
        old.execute(f"{storage.STEPS[0]}; UPDATE workspace SET format = 1")
        old.execute(
            "INSERT INTO events VALUES (uuid(), NULL, uuid(), 'qa', now(), 1, true, 'verdict', "
            "'turn', 'key', NULL)"
        )
    do("verify", path)
    with Database(path) as database:
        assert [entry.action for entry in trail.entries(database)] == ["trail began"]
