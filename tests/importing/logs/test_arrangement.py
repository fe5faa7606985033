"""Which message follows which: order, repeats, trees, and the files of one export."""

import json
import random
import zipfile

import pytest

from affreview.importing.logs.files.archives import logs_in
from affreview.importing.logs.mapping import Mapping
from tests.importing.logs.logs import ANSWERED, ASKED, SAID, START, TURNS, as_csv, as_lines


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("clue", ["timestamp", "id", "seq"])
def test_shuffled_and_repeated_messages_come_back_in_order(read, clue, seed):
    chance, first = random.Random(seed), START if clue == "timestamp" else 40
    messages = [
        {"role": role, "content": text, clue: first + 7 * at}
        for at, (role, text) in enumerate(TURNS)
    ]
    messages += chance.sample(messages, chance.randrange(3))
    chance.shuffle(messages)
    rows = [{"session": "s", **message} for message in messages]
    result = read(as_lines(*rows))
    assert result.said == [SAID] or (clue == "id" and "out of order" in result.told)
    if clue == "timestamp":
        assert read(as_lines({"id": "s", "messages": messages})).said == [SAID]


@pytest.mark.parametrize("listed", [(3, 2, 1, 0), (2, 3, 0, 1)])
def test_tied_times_in_a_file_that_runs_backwards(read, listed):
    rows = [["s", *TURNS[at], START + 60 * (at // 2)] for at in listed]
    assert read(as_csv("session role text time", *rows)).said == [SAID]


def test_random_ids_and_a_second_yes_change_nothing(read):
    turns = [("user", "Yes"), ("bot", "Sure?"), ("user", "Yes"), ("bot", "Done")]
    rows = [["s", own, *turn, START] for own, turn in zip((90, 17, 5000, 300), turns, strict=True)]
    result = read(as_csv("session id role text time", *rows))
    assert [line.split()[1] for line in result.said[0]] == ["Yes", "Sure?", "Yes", "Done"]


def node(at, *children, key="children"):
    return {"role": TURNS[at][0], "text": TURNS[at][1], key: list(children)}


@pytest.mark.parametrize("key", ["children", "replies"])
def test_nested_messages_are_followed_with_or_without_a_mapping(read, key):
    dropped = {"role": "assistant", "text": "Too bad.", key: []}
    kept = node(1, node(2, node(3, key=key), key=key), key=key)
    log = {"id": "t", "messages": [node(0, dropped, kept, key=key)]}
    for mapping in None, Mapping(speaker="messages[].role", text="messages[].text"):
        result = read(log, mapping=mapping)
        assert result.said == [SAID]
        assert result.conversations[0].messages[1].metadata["alternatives"] == ["Too bad."]


@pytest.mark.parametrize("parents", [("", "m0", "", "m2"), ("", "m0", "m0", "m0")])
def test_parents_that_only_say_what_is_answered_drop_nothing(read, parents):
    rows = [["s", f"m{at}", parents[at], *TURNS[at]] for at in range(4)]
    assert read(as_csv("session id parent_id role text", *rows)).said == [SAID]


def test_an_exports_tables_are_read_together_in_a_folder_or_a_zip(read, tmp_path):
    time = "2026-05-20T10:00:00Z"
    said = {"input": ASKED, "output": ANSWERED}
    tables = {
        "traces": {"id": "t", "timestamp": time, "name": "chat", "sessionId": "s", **said},
        "observations": {"id": "o", "traceId": "t", "type": "GENERATION", **said},
        "scores": {"traceId": "t", "name": "thumbs", "value": 0, "source": "API"},
        "manifests": {"version": 1},
    }
    export = tmp_path / "export"
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for name, record in tables.items():
            (export / name).mkdir(parents=True)
            (export / name / "1.jsonl").write_text(json.dumps(record))
            archive.writestr(f"{name}/1.jsonl", json.dumps(record))
    assert list(logs_in(tmp_path)) == [export, tmp_path / "export.zip"]
    for path in logs_in(tmp_path):
        result = read(path)
        assert (result.said, result.notices) == ([SAID[:2]], [])
        assert result.conversations[0].messages[1].metadata["feedback"] == "down"
