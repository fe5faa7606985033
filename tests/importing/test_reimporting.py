"""Workspaces as 0.1.0 left them: misread logs imported again, and people whom it merged."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import duckdb
import pytest

from affreview.importing import removal, writer
from affreview.importing.alignment import Alignment
from affreview.importing.matching.likeness import Fit, Proof
from affreview.importing.service import import_logs
from affreview.privacy import verification
from affreview.workspace import storage
from affreview.workspace.opening import RepairedDatabase
from tests.support import chat, conversation_count, table, timed, write_log
from tests.team import Person

ASKED, ANSWER = "My boiler has been cold since Sunday", "An engineer can come tomorrow."
AGAIN, REPLY = "Tomorrow is too late for my mother", "Then I will send one tonight."
OTHER, SORRY = "You have billed me twice this month", "I have refunded one payment."
MONDAY = datetime(2026, 3, 2, 9, 0, 5, tzinfo=UTC)


@contextmanager
def upgraded(database):
    """What a workspace holds, put into a file of 0.1.0's format and opened again."""
    database.close()
    path = database.path.with_name("upgraded.affreview")
    with duckdb.connect(path) as old:
        old.execute("".join(storage.STEPS[:2]))
        old.execute(f"ATTACH '{database.path}' AS new (READ_ONLY)")
        for name, columns in old.execute(
            """SELECT table_name, string_agg('"' || column_name || '"', ', ' ORDER BY column_index)
               FROM duckdb_columns() WHERE database_name = 'upgraded' AND table_name IN (
                   SELECT table_name FROM duckdb_tables()
                   WHERE database_name = 'new' AND estimated_size > 0) GROUP BY ALL"""
        ).fetchall():
            old.execute(f"DELETE FROM {name}; INSERT INTO {name} SELECT {columns} FROM new.{name}")
        old.execute("UPDATE workspace SET format = 2")
    with RepairedDatabase(path) as opened:
        yield opened


def said(database):
    everyone = Person(database, "qa").conversations
    return sorted([f"{m.role[0]}: {m.text}" for m in each.messages] for each in everyone)


def as_said(*logged):
    return sorted([f"{m.role[0]}: {m.text}" for m in each.messages] for each in logged)


def turn_with(person, words):
    found = person.conversation(words)
    return found, next(t.number for t in found.turns if any(words in m.text for m in t.messages))


def tagged(database):
    """The user's words in the turn of each finding, its quote, and whether its text has changed."""
    turns = {(t["conversation_key"], t["turn"]): t["user_text"] for t in table(database, "turns")}
    return [
        (turns[row["conversation_key"], row["turn"]], row["quote"], row["changed_since_finding"])
        for row in table(database, "tags")
    ]


RIGHT = timed("a", MONDAY, ASKED, ANSWER, AGAIN, REPLY)
STRANGER = timed("b", MONDAY + timedelta(hours=1), OTHER, SORRY)
FIRST, SECOND, THIRD, FOURTH = ((m.role, m.text, m.time) for m in RIGHT.messages)
THEIRS = [(m.role, m.text, m.time) for m in STRANGER.messages]
# Each has what was stored, and whether the turn of AGAIN had other words then.
MISREADINGS = {
    "reasoning": ([chat("a", ASKED, ANSWER, AGAIN, f"They are cross. {REPLY}"), STRANGER], True),
    "tool text": (
        [chat("a", FIRST, ("assistant", "book({})"), SECOND, THIRD, FOURTH), STRANGER],
        False,
    ),
    "doubled": ([chat("a", FIRST, SECOND, FIRST, SECOND, THIRD, FOURTH), STRANGER], False),
    "backwards": ([chat("a", FOURTH[:2], THIRD[:2], SECOND[:2], FIRST[:2]), STRANGER], True),
    "wrong role": ([chat("a", FIRST, SECOND, THIRD, ("user", REPLY)), STRANGER], True),
    "no ids": ([chat(None, ASKED, ANSWER, AGAIN, REPLY), chat(None, OTHER, SORRY)], False),
    "in rows": ([chat(None, FIRST, SECOND), chat(None, THIRD, FOURTH), STRANGER], False),
    "strangers as one": ([chat(None, *THEIRS, *THEIRS[:1], FIRST, SECOND, THIRD, FOURTH)], False),
}


def test_each_kind_of_misreading_is_corrected_and_keeps_its_review(database, tmp_path):
    """The file has moved, so only its name and its words show it to be the same."""
    for kind, (stored, _) in MISREADINGS.items():
        import_logs(database, [write_log(tmp_path / "log.jsonl", *stored)], source=kind)
    qa = Person(database, "qa", blind=True)
    for found in qa.conversations:
        for turn in found.turns:
            if any(message.text == AGAIN for message in turn.messages):
                qa.tag(found, turn.number, "dismissive", quote="my mother")
    (tmp_path / "log.jsonl").unlink()
    (tmp_path / "moved").mkdir()
    log = write_log(tmp_path / "moved" / "log.jsonl", RIGHT, STRANGER)

    with upgraded(database) as database:
        for kind in MISREADINGS:
            import_logs(database, [log], source=kind)
        assert said(database) == as_said(*[RIGHT, STRANGER] * len(MISREADINGS))
        changed = {kind: is_changed for kind, (_, is_changed) in MISREADINGS.items()}
        tags = table(database, "tags")
        assert {row["source"]: row["changed_since_finding"] for row in tags} == changed
        assert {(row["conversation_id"], row["turn"], row["quote"]) for row in tags} == {
            ("a", 2, "my mother")
        }
        read = [row for row in table(database, "turns") if row["verdict"]]
        assert {row["user_text"] for row in read} == {AGAIN}
        assert {row["source"]: row["changed_since_verdict"] for row in read} == changed
        assert verification.verify(database).problems == []

        assert import_logs(database, [write_log(log, RIGHT)], source="in rows").known == 1
        removal.remove_import(database, list(MISREADINGS).index("in rows") + 1)
        assert conversation_count(database) == 2 * len(MISREADINGS)


@pytest.mark.parametrize("is_unchanged", [True, False])
def test_a_users_words_are_dropped_only_where_the_file_is_surely_the_same(
    database, tmp_path, is_unchanged
):
    log, note = tmp_path / "log.jsonl", ("user", "Internal: this one complains a lot")
    import_logs(database, [write_log(log, chat("a", FIRST, SECOND, THIRD, FOURTH, note))])
    write_log(log, RIGHT)
    if is_unchanged:
        database.rows("UPDATE imports SET time = time + INTERVAL 1 HOUR")
    with upgraded(database) as database:
        summary = import_logs(database, [log])
        assert [len(each) for each in said(database)] == [4 if is_unchanged else 5]
        assert any("no longer gives" in problem for problem in summary.problems) == is_unchanged


def test_tomorrows_export_under_the_same_name_corrects_no_stranger(database, tmp_path):
    button = "I would like to check in, please"
    ours, theirs = (chat("1", button, "Go on", words, "Thanks") for words in (ASKED, OTHER))
    import_logs(database, [write_log(tmp_path / "export.jsonl", ours)])
    with upgraded(database) as database:
        import_logs(database, [write_log(tmp_path / "export.jsonl", theirs)])
        assert said(database) == as_said(ours, theirs)


def test_people_whom_the_first_release_merged_are_parted_with_their_work(
    database, bring, monkeypatch
):
    ours, theirs = (chat("1", "hi", "Hello", words, "I see", "bye") for words in (ASKED, OTHER))
    masked = (
        chat("2", ASKED, ANSWER, "Ring me on 555 0100"),
        chat("2", ASKED, ANSWER, "Ring me on [phone]"),
    )
    qa = Person(database, "qa")
    with monkeypatch.context() as then:
        then.setattr(writer, "fit", lambda *_: Fit(slice(None), Proof.WORDS))
        then.setattr(Alignment, "_is_edit", lambda *_: True)
        bring(ours, masked[0])
        qa.tag(*turn_with(qa, "I see"), "dismissive", quote="boiler")
        qa.verdict(*turn_with(qa, "I see"), "unsure")
        qa.tag(*turn_with(qa, "Ring me"), "dismissive")
        number = bring(theirs, masked[1])
        qa.verdict(*turn_with(qa, "I see"), "other-problem")
        qa.tag(*turn_with(qa, "I see"), "repetitive", quote="billed")
    assert conversation_count(database) == 2

    with upgraded(database) as database:
        assert said(database) == as_said(ours, theirs, masked[1])
        assert tagged(database) == [
            (ASKED, "boiler", False),
            ("Ring me on [phone]", None, True),
            (OTHER, "billed", False),
        ]
        turns = [row for row in table(database, "turns") if row["reply_text"] == "I see"]
        assert [(t["user_text"], t["verdict"], t["changed_since_verdict"]) for t in turns] == [
            (ASKED, "unsure", False),
            (OTHER, "other-problem", False),
        ]
        assert "different people in 1 conversation" in database.notices[0]
        assert "'1'" in removal.find_import(database, number).summary.problems[0]
        assert verification.verify(database).problems == []
        removal.remove_import(database, number)
        assert said(database) == as_said(ours, masked[0])
