import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import cycle
from threading import Event

import psutil
import pytest

from affreview.importing import chunks, removal, saved_mappings
from affreview.importing.logs.inspection import inspect_log
from affreview.importing.logs.mapping import Mapping
from affreview.importing.service import import_logs
from affreview.importing.writer import ImportWriter
from affreview.jobs import JobContext
from affreview.records import Role
from affreview.review import batch
from tests.support import ODD_LOG, chat, conversation_count, table, write_log

ODD = Mapping(conversation="ref", speaker="by", text="words", roles=(("Ava", Role.ASSISTANT),))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


@pytest.fixture
def parsed(monkeypatch):
    """The names of the files that the real reader is given."""
    names, real = [], chunks.read_log

    def read_log(path, **options):
        names.append(path.name)
        return real(path, **options)

    monkeypatch.setattr(chunks, "read_log", read_log)
    return names


@pytest.fixture
def large(tmp_path, monkeypatch):
    """Several chunks, to be read by a process of their own."""
    monkeypatch.setattr(chunks, "_WORTH_A_PROCESS", 0)
    chats = (chat(str(n), *(f"Message {m} about order {n}" for m in range(8))) for n in range(1000))
    return write_log(tmp_path / "large.jsonl", *chats)


def test_tomorrow_only_new_and_changed_files_are_parsed(database, folder, parsed):
    write_log(folder / "1.jsonl", chat("a", "Hi", "Hello"), chat("b", "Help", "Yes?"))
    write_log(folder / "2.jsonl", chat("c", "Where is it?"))
    import_logs(database, [folder])
    write_log(folder / "2.jsonl", chat("c", "Where is it?", "On its way"))
    write_log(folder / "3.jsonl", chat("d", "Bye"))
    parsed.clear()

    summary = import_logs(database, [folder])

    assert parsed == ["2.jsonl", "3.jsonl"]
    assert summary.sentence() == (
        "Imported 1 new conversation and 2 messages; 1 conversation updated; "
        "2 conversations already there; 1 file unchanged."
    )
    assert import_logs(database, [folder]).unchanged == 3
    latest, _ = removal.list_imports(database)
    assert (latest.summary, latest.what) == (summary, "2.jsonl and 1 more")


def test_a_file_is_parsed_again_for_another_source_or_mapping_or_after_removal(database, folder):
    (log := folder / "odd.csv").write_text(ODD_LOG)

    def is_parsed(**options):
        return not import_logs(database, [log], **options).unchanged

    assert [is_parsed(mapping=ODD), is_parsed(mapping=ODD)] == [True, False]
    assert is_parsed(mapping=ODD, source="other")
    saved_mappings.save("odd", inspect_log(log).layout, ODD)
    assert not is_parsed()
    removal.remove_import(database, 1)
    assert [is_parsed(), is_parsed()] == [True, False]
    saved_mappings.save("odd", inspect_log(log).layout, replace(ODD, time="at"))
    assert is_parsed()


def test_a_saved_mapping_still_serves_when_the_export_gains_a_column(database, folder):
    (log := folder / "odd.csv").write_text(ODD_LOG)
    saved_mappings.save("odd", inspect_log(log).layout, ODD)
    log.write_text("".join(f"{line},plan\n" for line in ODD_LOG.splitlines()))
    summary = import_logs(database, [log])
    assert (summary.messages, summary.mappings) == (4, ["odd"])


def test_strangers_who_open_alike_are_stored_together(database, folder, monkeypatch):
    sizes, real = [], ImportWriter.take

    def take(writer, arrivals, number):
        sizes.append(len(arrivals))
        return real(writer, arrivals, number)

    monkeypatch.setattr(ImportWriter, "take", take)
    chats = [("hi", "Hello", f"Order {number}", f"Found {number}") for number in range(5)]
    for number, said in enumerate([*chats, (*chats[1], "Thanks", "Bye"), chats[1][:3]]):
        write_log(folder / f"{number}.jsonl", chat(None, *said))
    summary = import_logs(database, [folder])
    assert (summary.new, summary.messages, sizes) == (5, 22, [5, 1, 1])


def test_files_without_ids_are_matched_with_each_other(database, folder):
    said = "My order never came", "Sorry", "It is 4471", "Found it"
    for number, length in enumerate((2, 4, 4)):
        write_log(folder / f"{number}.jsonl", chat(None, *said[:length]))
    summary = import_logs(database, [folder])
    assert (summary.new, summary.changed, summary.messages) == (1, 0, 4)


def call(style, said, number):
    """The log record of a conversation's call with this number. `said` has all its texts."""
    *history, question, answer = said[: 2 * number + 2]
    history = history[-2:] if style == "trimmed" else [] if style == "chained" else history
    roles = cycle(("user", "assistant"))
    messages = [{"role": next(roles), "content": text} for text in (*history, question)]
    record = {
        "timestamp": f"2026-03-0{number + 1}T09:00:00Z",
        "request": {"model": "m", "messages": messages},
        "response": {"choices": [{"message": {"role": "assistant", "content": answer}}]},
    }
    if style == "session":
        record["session_id"] = said[0]
    elif style != "bare":
        record["response"]["id"] = f"resp_{said[0]}_{number}"
    if style == "chained" and number:
        record["request"]["previous_response_id"] = f"resp_{said[0]}_{number - 1}"
    return record


@pytest.mark.parametrize("style", ["session", "bare", "trimmed", "chained"])
def test_a_request_log_over_several_days_is_one_conversation(database, folder, style):
    chats = [[name, f"Hello {name}", "yes", f"Why, {name}?", "yes", "Bye"] for name in ("Al", "Bo")]
    for day in range(3):
        records = (call(style, said, day) for said in chats)
        (folder / f"{day}.jsonl").write_text("\n".join(map(json.dumps, records)))
        assert import_logs(database, [folder]).messages == 4
    assert [row["text"] for row in table(database, "messages")] == [*chats[0], *chats[1]]
    assert conversation_count(database) == 2


def test_a_file_whose_name_is_not_unicode_is_recorded(database, folder):
    try:
        write_log(folder / "caf\udce9.jsonl", chat("a", "Hi"))
    except (OSError, UnicodeError):
        pytest.skip("this file system takes only Unicode names")
    assert [import_logs(database, [folder]).unchanged for _ in range(2)] == [0, 1]


def test_a_large_import_can_be_stopped_and_then_finished(database, large):
    stop, before = Event(), psutil.Process().children()
    stopped = import_logs(
        database,
        [large],
        job=JobContext(lambda _: conversation_count(database) and stop.set(), stop),
    )
    assert stopped.stopped and 0 < stopped.new == conversation_count(database) < 1000
    assert psutil.Process().children() == before

    shares = []
    rest = import_logs(
        database, [large], job=JobContext(lambda so_far: shares.append(so_far.share))
    )
    assert (rest.known, rest.new) == (stopped.new, 1000 - stopped.new)
    assert shares == sorted(shares) and shares[-1] > 0.4
    assert database.value("SELECT count(DISTINCT id) FROM messages") == 8_000


def test_a_reader_that_dies_loses_only_the_file_that_it_was_reading(database, large, folder):
    before, killed = set(psutil.Process().children()), []

    def kill_the_first(_):
        for child in () if killed else set(psutil.Process().children()) - before:
            child.kill()
            killed.append(child)

    later = [write_log(folder / f"{name}.jsonl", chat(name, "Hi", "Hello")) for name in "ab"]
    summary = import_logs(database, [large, *later], job=JobContext(kill_the_first))
    assert summary.unreadable == [large] and "stopped without warning" in summary.problems[0]
    assert [row["conversation_id"] for row in table(database, "messages")][-4:] == [*"aabb"]


def test_a_reviewer_can_write_in_the_middle_of_an_import(database, tmp_path):
    def write_on_another_thread(_):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(batch.remember_bookmark, database, "qa", "place", 1).result(timeout=30)

    import_logs(
        database,
        [write_log(tmp_path / "a.jsonl", chat("a", "Hi"))],
        job=JobContext(write_on_another_thread),
    )
    assert batch.recall_bookmark(database, "qa", "place") == 1


def test_an_unchanged_file_is_read_again_by_newer_readers(database, tmp_path, monkeypatch):
    log = write_log(tmp_path / "a.jsonl", chat("a", "Hello", "Hi"))
    with monkeypatch.context() as earlier:
        earlier.setattr("affreview.importing.service._READERS", 1)
        import_logs(database, [log])
    assert [import_logs(database, [log]).unchanged for _ in range(2)] == [0, 1]
