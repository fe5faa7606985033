"""Records that list a conversation's messages."""

import json

import pytest

from affreview.errors import LogError

HELLO = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
SAID = ["user: Hi", "assistant: Hello"]
TWO = [{"id": "a", "messages": HELLO}, {"id": "b", "messages": HELLO}]
ROWS = [{"session_id": key, **message} for message in HELLO for key in "ab"]


def spellings(value):
    """Indented, on one line, and as one of two lines of JSON Lines."""
    line = json.dumps(value)
    return [json.dumps(value, indent=2), line, f"{line}\nnull\n"]


@pytest.mark.parametrize(
    "value",
    [
        TWO,
        {"count": 2, "data": TWO, "next": None},
        {"type": "export", "message": "ok", "anything": TWO},
        {"result": {"conversations": TWO}},
        {"conversations": [{"user": "kim", "bot": "v3", **record} for record in TWO]},
        {"a": HELLO, "b": HELLO},
        {"a": {"messages": HELLO}, "b": {"messages": HELLO}},
        [{"id": key, "conversation": {"messages": HELLO}} for key in "ab"],
        [{"metadata": {"session_id": key}, "Messages": HELLO} for key in "ab"],
        [{"id": key, "turns": [{"user": "Hi", "bot": "Hello"}]} for key in "ab"],
        ROWS,
        {"rows": ROWS},
        {"messages": ROWS},
    ],
)
def test_every_container_gives_the_same_conversations(read, value):
    for text in spellings(value):
        result = read(text)
        assert (result.ids, result.said) == (["a", "b"], [SAID, SAID])


@pytest.mark.parametrize(
    "value",
    [
        {"messages": HELLO},
        HELLO,
        {"messages": HELLO, "results": [{"source": "wiki", "text": "A passage"}]},
        {"messages": HELLO, "examples": [{"input": "2+2", "output": "4"}]},
        {"messages": HELLO[:1], "response": "Hello"},
        {"query": "Hi", "answer": "Hello", "results": [{"source": "wiki", "text": "A passage"}]},
    ],
)
def test_a_single_conversation(read, value):
    for text in spellings(value):
        assert read(text).said == [SAID]


def test_an_exchange_follows_its_history(read):
    record = {"question": "Why?", "answer": "Because.", "chat_history": HELLO}
    assert read(record).said == [[*SAID, "user: Why?", "assistant: Because."]]


def test_sharegpt(read):
    turns = [
        ("human", "Rain?"),
        ("function_call", "weather"),
        ("observation", "wet"),
        ("gpt", "Yes"),
    ]
    record = {"system": "Be brief", "conversations": [{"from": f, "value": v} for f, v in turns]}
    assert read([record]).said == [
        ["system: Be brief", "user: Rain?", "tool: weather", "tool: wet", "assistant: Yes"]
    ]


CALL = {"name": "find", "arguments": '{"id": 1}'}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize(
    ("role", "fields", "said"),
    [
        ("user", {"content": [text("One"), IMAGE, text("Two")]}, ["user: One\n\nTwo"]),
        ("user", {"content": [IMAGE]}, ["user: [image]"]),
        ("user", {"content": {"said": "Yo"}}, ['user: {"said": "Yo"}']),
        ("user", {"content": 0}, ["user: 0"]),
        ("user", {"content": '  {"a": 1}\n'}, ['user:   {"a": 1}\n']),
        ("developer", {"content": "Be kind"}, ["system: Be kind"]),
        ("assistant", {"content": None, "refusal": "No."}, ["assistant: No."]),
        ("assistant", {"content": [{"type": "refusal", "refusal": "No."}]}, ["assistant: No."]),
        ("assistant", {"function_call": CALL}, ['tool: find({"id": 1})']),
        ("assistant", {"content": None, "tool_calls": [{"id": "c"}]}, ["tool: tool()"]),
        (
            "assistant",
            {"content": "Looking", "tool_calls": [{"function": CALL}]},
            ["assistant: Looking", 'tool: find({"id": 1})'],
        ),
        (
            "assistant",
            {"content": [{"type": "thinking", "thinking": "Hmm"}, text("Yes")]},
            ["assistant: Yes"],
        ),
        (
            "assistant",
            {"content": [{"type": "tool_use", "name": "find", "input": {"q": "é"}}]},
            ['tool: find({"q": "é"})'],
        ),
        (
            "user",
            {"content": [{"type": "tool_result", "content": [text("71")]}, text("Well?")]},
            ["tool: 71", "user: Well?"],
        ),
        ("tool", {"content": {"text": "a", "n": 2}}, ['tool: {"text": "a", "n": 2}']),
    ],
)
def test_kinds_of_content(read, role, fields, said):
    result = read({"messages": [*HELLO, {"role": role, **fields}]})
    assert (result.said, result.notices) == ([SAID + said], [])


def test_ids_times_and_metadata_are_kept(read):
    message = {"id": 5, "role": "user", "content": "Hi", "ts": 1750000000, "mood": 2, "x": None}
    record = {"session_id": 2**70, "id": "r", "metadata": {"bot": "v3"}, "messages": [message]}
    for spelling in spellings(record):
        result = read(spelling)
        (conversation,) = result.conversations
        assert conversation.source_id == str(2**70)
        assert conversation.metadata == {"id": "r", "bot": "v3"}
        assert conversation.messages[0].source_id == "5"
        assert conversation.messages[0].metadata == {"mood": 2}
        assert result.times == ["2025-06-15T15:06:40+00:00"]


def test_a_conversations_own_time_dates_its_first_message(read):
    result = read({"created_at": "2025-03-14T09:00:00Z", "messages": HELLO})
    assert result.times == ["2025-03-14T09:00:00+00:00", None]


def test_a_bad_message_costs_only_itself(read):
    bad = [7, {"content": "Who?"}, {"role": "narrator", "content": "Later"}, {"role": "assistant"}]
    result = read({"messages": [{"role": "system", "content": ""}, *HELLO, *bad]})
    assert result.said == [SAID]
    assert [notice.reason.split(" of ")[0] for notice in result.notices] == [
        f"Message {number}" for number in (4, 5, 6, 7)
    ]
    assert "“narrator”" in result.told


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"messages": []}, "has no messages"),
        ({"messages": ["Hi"]}, "not a list of messages"),
        ({"messages": [{"role": "system", "content": "Be kind"}]}, "nothing said"),
        ({"colour": "red"}, "no known format.*“colour”"),
        ([], "holds no messages"),
    ],
)
def test_a_file_without_a_conversation_names_the_cause(read, record, cause):
    with pytest.raises(LogError, match=cause):
        read(record)


def test_a_field_may_change_its_type_late_in_the_file(read):
    plain = json.dumps({"messages": [{"role": "user", "content": "a"}]})
    parts = json.dumps({"messages": [{"role": "user", "content": [text("b")]}]})
    result = read("\n".join([*[plain] * 30_000, parts]))
    assert (len(result.said), result.said[-1], result.notices) == (30_001, ["user: b"], [])


def test_messages_in_a_cell_as_json_or_as_python(read):
    listed = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": None}]
    cells = json.dumps(listed).replace('"', '""'), repr(listed)
    result = read('id,messages\n1,"{}"\n2,"{}"\n'.format(*cells))
    assert (result.ids, result.said) == (["1", "2"], [["user: Hi"]] * 2)


def test_a_payload_that_was_encoded_twice(read):
    assert read({"input": json.dumps(json.dumps({"q": "café"}))}).said == [["user: café"]]


@pytest.mark.parametrize(
    "message",
    [
        lambda role, words: {"author": {"role": role}, "content": {"parts": [words]}},
        lambda role, words: {"sender": {"type": role, "name": "Kim"}, "body": words},
        lambda role, words: {"type": role, "message": {"role": role, "content": words}},
        lambda role, words: {"type": role, "data": {"content": words}},
        lambda role, words: {"role": role, "parts": [{"text": words}]},
    ],
)
def test_nested_speakers_and_texts(read, message):
    listed = [message("user", "Hi"), message("assistant", "Hello")]
    assert read({"messages": listed}).said == read(listed).said == [SAID]


def test_metadata_gets_its_usual_names(read):
    record = {"userId": "kim", "Bot Version": 3, "messages": [HELLO[0] | {"traceId": "t"}] * 2}
    (conversation,) = read(record).conversations
    assert conversation.metadata == {"user_id": "kim", "bot_version": 3}
    assert [message.metadata for message in conversation.messages] == [{"trace_id": "t"}] * 2


@pytest.mark.parametrize(
    "fields",
    [
        {"entries": HELLO},
        {"id": 1, "anything": HELLO},
        {"history": [["Hi", "Hello"]]},
        {"messages": [["user", "Hi"], ["bot", "Hello"]]},
        {"dialogue": ["User: Hi", "Bot: Hello"]},
        {"messages": HELLO, "result": "resolved"},
    ],
)
def test_each_line_is_a_conversation(read, fields):
    assert read(f"{json.dumps(fields)}\n" * 2).said == [SAID, SAID]
