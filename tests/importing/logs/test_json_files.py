"""JSON and JSON Lines as files: damage, limits and streaming."""

import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from affreview.errors import LogError
from affreview.importing.logs.files import text
from affreview.importing.logs.pieces import MAX_DEPTH, MAX_RECORD
from affreview.importing.logs.reader import read_log


def record(key, text="Hi", **fields):
    return {"id": key, "messages": [{"role": "user", "content": text}], **fields}


A, B, C = (json.dumps(record(key)) for key in "abc")
FRAMES = {
    "lines": ("", "\n", "\n"),
    "array": ("[\n  ", ",\n  ", "\n]\n"),
    "wrapper": ('{"data": [\n  ', ",\n  ", '\n], "total": 3}\n'),
}


def framed(frame, *records):
    opening, between, closing = FRAMES[frame]
    return opening + between.join(records) + closing


def line_of(frame, position):
    return position + (frame != "lines")


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("position", [1, 2, 3, 4])
@pytest.mark.parametrize(
    "bad",
    [
        '{"colour": "red"}',
        "null",
        '{"id": "x", "messages": [{"role": "user", "content": "cut',
        '{"id": "x" "messages": []}',
        '{"id": "x", "messages": []',
        '{"n": ' + "9" * 5000 + "}",
        '{"deep": ' + "[" * MAX_DEPTH + "]" * MAX_DEPTH + "}",
        '{"deep": ' + "[" * 100_000,
    ],
    ids=lambda bad: bad[:24],
)
def test_a_bad_record_is_reported_with_its_line(read, frame, position, bad):
    records = [A, B, C]
    records.insert(position - 1, bad)
    result = read(framed(frame, *records))
    assert result.ids == ["a", "b", "c"]
    assert result.skipped == [line_of(frame, position)]


def test_reading_resumes_in_an_indented_array(read):
    text = json.dumps([record("a"), record("b", "BAD"), record("c")], indent=2)
    result = read(text.replace("BAD", 'say "no"'))
    assert (result.ids, result.skipped) == (["a", "c"], [11])
    assert "line 16" in result.told


def test_an_array_on_one_line_names_the_item(read):
    result = read(f"[{A}, 7, {C}]")
    assert result.ids == ["a", "c"]
    assert result.told.startswith("Item 2:")


def test_a_fault_that_ends_the_reading_says_so(read):
    result = read(f"[{A}, oops, {C}]")
    assert result.ids == ["a"]
    assert "Nothing after it could be read" in result.told


@pytest.mark.parametrize("indent", [None, 2])
def test_a_file_cut_anywhere_keeps_what_came_before(read, indent):
    text = json.dumps({"data": [record("a"), record("b", "MARK")]}, indent=indent)
    for end in range(text.index('"b"'), len(text)):
        result = read(text[:end])
        is_second_whole = text[text.index("MARK") : end].count("}") >= 2
        assert result.ids == (["a", "b"] if is_second_whole else ["a"])
        assert "cut short" in result.told


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n[\n{A},\n{B}\n]\n```\n",
        f"// exported today\n{A}\n\n  \n{B}",
        f"{A},\n{B},\n",
        f"\ufeff[{A},{B}]",
        f"[\n {A},\n {B},\n]",
        f"[\n {A}\n {B}\n]",
        f"\ufeff{A}\r\n\ufeff{B}\r\n",
        json.dumps(record("a"), indent=2) + "\n" + json.dumps(record("b"), indent=2),
    ],
)
def test_json_as_people_paste_and_join_it(read, text):
    assert read(text).ids == ["a", "b"]


@pytest.mark.parametrize("frame", FRAMES)
def test_what_python_writes_but_json_forbids(read, frame):
    odd = record("a", "NaN \ud83d… \ude00 😀 \\ud83d \0", n=float("nan"), k={"\ud83d": 1})
    conversation = read(framed(frame, json.dumps(odd), B)).conversations[0]
    assert conversation.messages[0].text == "NaN \ufffd… \ufffd 😀 \\ud83d \0"
    assert conversation.metadata == {"k": {"\ufffd": 1}}


@pytest.mark.parametrize("frame", ["lines", "array"])
def test_a_record_over_the_size_limit_is_skipped(read, frame):
    result = read(framed(frame, A, json.dumps(record("b", "x" * (MAX_RECORD + 9))), C))
    assert (result.ids, result.skipped) == (["a", "c"], [line_of(frame, 2)])
    assert "longer than the limit" in result.told


@pytest.mark.parametrize("frame", FRAMES)
def test_a_large_file_is_never_held_whole(tmp_path, frame):
    path = tmp_path / "large"
    path.write_text(framed(frame, *[json.dumps(record("a", "word " * 20_000))] * 400))
    next(read_log(path))  # loads the libraries
    tracemalloc.start()
    count = sum(1 for _ in read_log(path))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 400
    assert peak < path.stat().st_size / 2


def test_records_written_during_the_import_wait_for_the_next(tmp_path):
    path = tmp_path / "live"
    path.write_text(f"{A}\n{B}\n")
    found = read_log(path)
    first = next(found)
    with path.open("a") as file:
        file.write(f"{C}\n")
    assert [conversation.source_id for conversation in (first, *found)] == ["a", "b"]


@given(
    st.lists(st.text().filter(str.strip), min_size=1), st.sampled_from(list(FRAMES)), st.booleans()
)
def test_any_text_comes_back_as_written(read, texts, frame, escaped):
    records = [json.dumps(record("a", text), ensure_ascii=escaped) for text in texts]
    assert read(framed(frame, *records)).said == [[f"user: {text}"] for text in texts]


KEYS = """messages conversations data role from content text type id session_id timestamp date
    tool_calls function refusal question answer metadata system history turn input output object"""
WORDS = ["user", "assistant", "agent", "tool", "text", "tool_result", "14/03/2025", "['a']", ""]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(WORDS),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
    max_leaves=12,
)
FIELDS = st.dictionaries(st.sampled_from(KEYS.split()), VALUES, max_size=3)
MESSAGES = st.builds(lambda fields: {"role": "user", "content": "Hi"} | fields, FIELDS)
CHATS = st.builds(lambda fields, said: {"messages": said} | fields, FIELDS, st.lists(MESSAGES))


@given(st.lists(VALUES | MESSAGES | CHATS, max_size=4), st.sampled_from(list(FRAMES)))
def test_any_json_gives_storable_conversations_or_a_log_error(read, values, frame):
    try:
        result = read(framed(frame, *map(json.dumps, values)))
    except LogError as error:
        assert str(error).endswith((".", "…"))
        return
    for conversation in result.conversations:
        assert all(message.text.strip() for message in conversation.messages)
        metadata = [conversation.metadata, *(m.metadata for m in conversation.messages)]
        assert json.loads(json.dumps(metadata, allow_nan=False)) == metadata


@given(st.integers(1, 60), st.sampled_from([None, 1]))
def test_where_blocks_end_changes_nothing(read, block, indent):
    records = [record(key, "NaN \\ 😀" * size, n=10**size) for size, key in enumerate("abc", 1)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "_BLOCK", block)
        for written in (
            "// note\n" + json.dumps({"n": 12345, "data": records}, indent=indent),
            "\n".join(map(json.dumps, records)),
        ):
            found = read(written).conversations
            assert [(c.messages[0].text, c.metadata["n"]) for c in found] == [
                (one["messages"][0]["content"], one["n"]) for one in records
            ]
