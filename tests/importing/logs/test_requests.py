"""Logs of requests to a model: their shapes, and history that is sent again and again."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affreview.errors import LogError
from affreview.importing.logs import calls, spilling

SAID = ["user: Hi", "assistant: Hello"]
HI = [{"role": "user", "content": "Hi"}]


def completion(text, **fields):
    message = {"role": "assistant", "content": text}
    return {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}], **fields}


def call(history, reply=None, **fields):
    """`history` is words that take turns, and ends with the user's."""
    words = history.split()
    roles = ["user", "assistant"] * len(words)
    messages = [{"role": roles[len(words) - 1 - at], "content": w} for at, w in enumerate(words)]
    request = {"model": "m", "messages": [{"role": "system", "content": "Be kind"}, *messages]}
    return {"request": request, "response": reply and completion(reply), **fields}


def lines(records):
    return "\n".join(map(json.dumps, records))


def words(result):
    return [
        " ".join(m.text for m in c.messages if m.role != "system") for c in result.conversations
    ]


def gemini(role, *parts):
    return {"role": role, "parts": list(parts)}


RESPONSES_OUTPUT = [
    {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hmm"}]},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hello"}]},
]
ANTHROPIC = {"type": "message", "role": "assistant", "model": "m", "usage": {}, "stop_reason": "x"}
ANTHROPIC |= {
    "content": [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": "Hello"}]
}
THOUGHT = gemini("model", {"text": "Hmm", "thought": True}, {"text": "Hello"})


@pytest.mark.parametrize(
    "records",
    [
        [{"messages": HI, "response": completion("Hello")}],
        [
            {
                "request_body": json.dumps({"messages": HI}),
                "response_body": json.dumps(completion("Hello")),
            }
        ],
        [{"messages": HI, **completion("Hello")}],
        [{"prompt": "Hi", "response": {"choices": [{"text": "Hello"}]}}],
        [
            {
                "request": {"input": "Hi"},
                "response": {"object": "response", "output": RESPONSES_OUTPUT},
            }
        ],
        [{"request": {"messages": HI}, "response": ANTHROPIC}],
        [{"request": {"contents": "Hi"}, "response": {"candidates": [{"content": THOUGHT}]}}],
        [
            {"contents": [{"parts": [{"text": "Hi"}]}]},
            {"candidates": [{"content": {"parts": [{"text": "Hello"}]}}]},
        ],
        [{"model": "m", "messages": HI}, ANTHROPIC],
        [
            {"custom_id": "1", "response": {"status_code": 200, "body": completion("Hello")}},
            {"custom_id": "1", "method": "POST", "body": {"model": "m", "messages": HI}},
        ],
        [{"messages": HI, "response": [{"choices": [{"delta": {"content": c}}]} for c in "Hello"]}],
        [
            {
                "messages": HI,
                "response": 'data: {"choices":[{"delta":{"content":"Hello"}}]}\n\ndata: [DONE]',
            }
        ],
        [{"input": json.dumps(HI), "output": "Hello"}],
        [{"input": {"question": "Hi"}, "output": {"answer": "Hello"}}],
        [
            {
                "request_id": "r",
                "messages": "{}",
                "proxy_server_request": json.dumps({"messages": HI}),
                "response": json.dumps(completion("Hello")),
            }
        ],
    ],
)
def test_envelopes(read, records):
    result = read(lines(records))
    assert (result.said, result.notices) == ([SAID], [])


CALL = {"name": "find", "arguments": "{}"}


@pytest.mark.parametrize(
    "request_",
    [
        {
            "messages": [
                *HI,
                {"role": "assistant", "tool_calls": [{"function": CALL}]},
                {"role": "tool", "content": "71"},
            ]
        },
        {
            "input": [
                *HI,
                {"type": "function_call", **CALL},
                {"type": "function_call_output", "output": "71"},
            ]
        },
        {
            "messages": [
                *HI,
                {
                    "role": "assistant",
                    "content": [{"type": "tool_use", "name": "find", "input": {}}],
                },
                {"role": "user", "content": [{"type": "tool_result", "content": "71"}]},
            ]
        },
        {
            "contents": [
                gemini("user", {"text": "Hi"}),
                gemini("model", {"function_call": {"name": "find", "args": {}}}),
                gemini("user", {"functionResponse": {"name": "find", "response": 71}}),
            ]
        },
    ],
)
def test_a_tool_result_is_not_the_user(read, request_):
    assert read({"model": "m", **request_}).said == [["user: Hi", "tool: find({})", "tool: 71"]]


def test_json_that_a_person_typed_stays_as_typed(read):
    typed = '{"q": "why?"}'
    assert read({"model": "m", "input": typed}).said == [[f"user: {typed}"]]
    assert read({"input": typed, "output": "So"}).said == [[f"user: {typed}", "assistant: So"]]


HISTORIES = {
    "whole": (["a", "A"], ["a A b", "B"], ["a A b B c", "C"], "a A b B c C"),
    "window": (["a", "A"], ["a A b", "B"], ["b B c", "C"], ["c C d", "D"], "a A b B c C d D"),
    "window from a reply": (["a", "A"], ["a A b", "B"], ["B c", "C"], "a A b B c C"),
    "yes twice": (
        ["yes", "OK"],
        ["yes OK yes", "OK"],
        ["yes OK yes OK yes", "OK"],
        "yes OK " * 2 + "yes OK",
    ),
    "retry": (["a", "A"], ["a A b", "X"], ["a A b", "B"], ["a A b B c", "C"], "a A b B c C"),
    "first reply kept": (
        ["a", "A"],
        ["a A b", "B"],
        ["a A b", "X"],
        ["a A b B c", "C"],
        "a A b B c C",
    ),
    "failure": (["a"], ["a", "A"], ["a A b"], ["a A b", "B"], "a A b B"),
    "requests only": (["a"], ["a A b"], ["a A b B c"], "a A b B c"),
    "requests only, trimmed": (["a"], ["a A b"], ["b B c"], "a A b B c"),
    "greeting": (["G a", "A"], ["G a A b", "B"], "G a A b B"),
    "template": (["<<a>>", "A"], ["a A <<b>>", "B"], ["a A b B <<c>>", "C"], "a A b B <<c>> C"),
    "a call is missing": (["a", "A"], ["a A b", "B"], ["a A b B c C d", "D"], "a A b B c C d D"),
}


@pytest.mark.parametrize("session", [{}, {"session_id": "s"}])
@pytest.mark.parametrize("case", HISTORIES.values(), ids=HISTORIES)
def test_each_message_comes_once(read, case, session):
    *calls, expected = case
    records = [call(*one, **session, timestamp=1750000000 + at) for at, one in enumerate(calls)]
    for in_file in records, records[::-1]:
        result = read(lines(in_file))
        assert words(result) == [expected]
        assert result.said[0].count("system: Be kind") == 1


@pytest.mark.parametrize("owner", [{}, {"session_id": "s"}, {"user": "kim"}])
def test_a_question_is_replaced_only_where_the_same_person_sent_both(read, owner):
    calls = [("a", "A"), ("a A b", "B"), ("a A b B x", "X"), ("a A b B c", "C")]
    found = words(read(lines(call(*one, **owner) for one in calls)))
    assert found == (["a A b B c C"] if owner else ["a A b B x X", "a A b B c C"])


def test_a_trimmed_history_that_fits_two_people_joins_neither(read):
    calls = [("al", "A"), ("bo", "B"), ("al A yes", "OK"), ("bo B yes", "OK"), ("yes OK c", "C")]
    result = read(lines(call(*one) for one in calls))
    assert words(result) == ["al A yes OK", "bo B yes OK", "yes OK c C"]
    assert "resent too little history" in result.told


def test_a_call_that_is_logged_twice_counts_once(read):
    hello = call("hi", timestamp=1750000000) | {"response": completion("Hello", id="r1")}
    other = hello | {"response": completion("Hello", id="r2")}
    assert read(lines([hello, other, hello])).ids == ["r1", "r2"]


def test_calls_without_history_are_never_merged_on_text(read):
    assert words(read(lines([call("yes", "OK", session_id="s")] * 2))) == ["yes OK yes OK"]


def test_a_greeting_or_example_in_every_call_is_not_an_edit(read):
    records = [call("x X a", "A", session_id="s"), call("x X b", "B", session_id="s")]
    assert words(read(lines(records))) == ["x X a A b B"]


def test_an_abandoned_reply_is_kept_as_an_alternative(read):
    calls = [("a", "X"), ("a", "A"), ("a A b", "B")]
    (chat,) = read(lines(call(*one, session_id="s") for one in calls)).conversations
    assert [(m.text, m.metadata.get("alternatives")) for m in chat.messages[1:3]] == [
        ("a", None),
        ("A", ["X"]),
    ]


def test_strangers_who_open_alike_stay_apart(read):
    calls = [("hi", "Hello")] * 3 + [("hi Hello a", "A"), ("hi Hello b", "B"), ("G hi", "Yo")] * 1
    result = read(lines(call(*one) for one in [*calls, ("G hi", "Yo")]))
    assert sorted(words(result)) == ["G hi Yo"] * 2 + ["hi Hello", "hi Hello a A", "hi Hello b B"]


def test_a_users_id_keeps_conversations_apart(read):
    records = [call("hi", "Hello", user=name) for name in ("kim", "sam")]
    result = read(lines([*records, call("hi Hello a", "A", user="kim")]))
    assert words(result) == ["hi Hello a A", "hi Hello"]
    assert [c.metadata for c in result.conversations] == [
        {"user_id": name, "model": "m"} for name in ("kim", "sam")
    ]


TURNS = st.tuples(st.sampled_from(["hi", "yes", "no"]), st.sampled_from(["OK", "Sorry"]))


@given(
    st.lists(st.lists(TURNS, min_size=1, max_size=4), min_size=1, max_size=5),
    st.randoms(),
    st.booleans(),
)
def test_interleaved_users_with_few_words_come_back_whole(read, chats, chance, has_sessions):
    speakers = [at for at, turns in enumerate(chats) for _ in turns]
    chance.shuffle(speakers)
    said, records = [[] for _ in chats], []
    for at in speakers:
        question, reply = chats[at][len(said[at]) // 2]
        session = {"session_id": f"s{at}"} if has_sessions else {}
        records.append(call(" ".join([*said[at], question]), reply, **session))
        said[at] += question, reply
    assert sorted(words(read(lines(records)))) == sorted(map(" ".join, said))


@pytest.mark.parametrize("session", [{}, {"session_id": "s"}])
def test_a_tool_loop_is_one_turn(read, session):
    asks = {"role": "assistant", "content": "Wait", "tool_calls": [{"function": CALL}]}
    loop = [*HI, asks, {"role": "tool", "content": "71"}]
    later = [*loop, {"role": "assistant", "content": "Hello"}, {"role": "user", "content": "Bye"}]
    records = [
        {"messages": HI, "response": {"choices": [{"message": asks}]}},
        {"messages": loop, "response": completion("Hello")},
        {"messages": later, "response": completion("Ciao")},
    ]
    result = read(lines(record | session for record in records))
    assert words(result) == ["Hi Wait find({}) 71 Hello Bye Ciao"]


def test_responses_are_chained_by_their_ids(read):
    def response(own, previous, question, reply):
        output = [{"type": "message", "role": "assistant", "content": reply}]
        request = {"input": question, "previous_response_id": previous}
        return {"request": request, "response": {"id": own, "output": output}}

    steps = [
        ("1", None, "yes", "A"),
        ("9", None, "z", "Z"),
        ("2", "1", "yes", "X"),
        ("3", "1", "yes", "B"),
    ]
    result = read(lines(response(*step) for step in steps))
    assert (result.ids, words(result)) == (["1", "9"], ["yes A yes B", "z Z"])


def test_a_gateways_own_session_ids_do_not_split_a_conversation(read):
    records = [
        {
            "request_id": f"r{at}",
            "session_id": f"made-up-{at}",
            "call_type": "acompletion",
            "startTime": f"2025-03-04 09:0{at}:00",
            "end_user": "kim",
            "messages": json.dumps(call(history)["request"]["messages"]),
            "response": json.dumps(completion(reply, model="m2")),
        }
        for at, (history, reply) in enumerate([("a", "A"), ("a A b", "B")])
    ]
    result = read(records)
    assert (words(result), result.conversations[0].metadata) == (
        ["a A b B"],
        {"user_id": "kim", "model": "m2"},
    )
    assert [time and time[11:16] for time in result.times] == [
        None,
        "09:00",
        "09:00",
        "09:01",
        "09:01",
    ]


def test_exchanges_that_carry_their_history(read):
    records = [
        {"session_id": "s", "question": "a", "answer": "A", "chat_history": []},
        {
            "session_id": "s",
            "question": "b",
            "answer": "B",
            "chat_history": [["a", "A"]],
            "thumbs": 0,
        },
    ]
    result = read(records)
    assert words(result) == ["a A b B"]
    assert result.conversations[0].messages[-1].metadata["feedback"] == "down"


def test_stored_chats_that_begin_alike_are_not_taken_for_requests(read):
    chats = [{"id": key, **call(history)["request"]} for key, history in enumerate(["a", "a A b"])]
    assert read(chats).ids == ["0", "1"]


@pytest.mark.parametrize("fields", [{"model": "m"}, {"result": "resolved"}])
@pytest.mark.parametrize("speaker", ["assistant", "agent"])
def test_a_stored_chat_may_end_with_the_user(read, fields, speaker):
    messages = [
        *HI,
        {"role": "assistant", "content": "Hello"},
        {"role": speaker, "content": "Yo"},
        *HI,
    ]
    result = read({"session_id": "s", "notes": "long " * 99, "messages": messages, **fields})
    assert result.said == [[*SAID, f"{speaker}: Yo", "user: Hi"]]
    assert result.conversations[0].metadata.keys() == {"notes", *fields}


def test_keys_are_not_kept(read):
    (chat,) = read(
        [call("a", "A", api_key="sk-1", headers={"Authorization": "sk-2"}, plan="pro")]
    ).conversations
    assert chat.metadata["plan"] == "pro"
    assert "sk-" not in repr(chat)


def test_a_call_without_text_says_so(read):
    with pytest.raises(LogError, match=r"holds no message text.*No text was logged"):
        read({"request_id": "r", "messages": "{}", "response": "{}"})


def bare(history, **fields):
    return {"messages": call(history)["request"]["messages"], **fields}


def finished(history, **fields):
    return {"messages": bare(f"{history} _")["messages"][:-1], **fields}


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([bare("a"), bare("a A b")], ["a A b"]),
        ([finished("a A", chat_id=1), finished("a A b B", chat_id=1)], ["a A b B"]),
        ([finished("a A"), finished("a A b B"), finished("a A b B c C")], ["a A b B c C"]),
        ([finished("a A"), finished("a A b B")], ["a A", "a A b B"]),
        ([bare("a", assistant_response="A"), bare("a A b", assistant_response="B")], ["a A b B"]),
        (
            [
                {"session_id": "s", "input": bare("a")["messages"], "output": "A"},
                {"session_id": "s", "input": "b", "output": None},
            ],
            ["a A b"],
        ),
        (
            [
                {"type": "request", "request_id": "1", "body": bare("a")},
                {"type": "response", "request_id": "1", "body": completion("A")},
            ],
            ["a A"],
        ),
    ],
)
def test_the_file_tells_calls_from_chats_where_a_record_does_not(read, records, expected):
    assert words(read(lines(records))) == expected


def test_a_call_for_a_title_is_not_part_of_the_conversation(read):
    calls = [("a", "A"), ("title?", "T"), ("a A b", "B")]
    assert words(read(lines(call(*one, session_id="s") for one in calls))) == ["a A b B"]


STEPS = st.tuples(
    st.integers(0, 3),  # the conversation
    st.sampled_from(["hi", "yes", "no"]),
    st.sampled_from(["Hello", "Hello\n", "Why", None]),
    st.sampled_from(["whole", "twice", "halves", "retried", "trimmed"]),
)


@settings(max_examples=30)
@given(st.lists(STEPS, min_size=3, max_size=14), st.randoms())
def test_calls_that_wait_on_disk_are_joined_as_in_memory(read, tmp_path_factory, steps, chance):
    histories, records = [[] for _ in range(4)], []
    for number, (who, asked, reply, how) in enumerate(steps):
        sent = [*histories[who], asked][-3 if how == "trimmed" else 0 :]
        fields = {"request_id": f"r{number}", "timestamp": 1_779_271_200 + number}
        fields |= [{}, {"cost": 10**30}, {"user_id": "kim"}, {"session_id": "s"}][who]
        record = call(" ".join(sent), reply, **fields)
        halves = [record | {"response": None}, record | {"request": None}]
        records += halves if how == "halves" else [record] * (1 + (how == "twice"))
        if reply and how != "retried":
            histories[who] += [asked, reply]
    chance.shuffle(records)
    scratch = tmp_path_factory.mktemp("scratch")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spilling, "_BYTES_IN_MEMORY", 1)
        for limit in "_THREADS_IN_MEMORY", "_KEYS_IN_MEMORY":
            patch.setattr(calls, limit, 1)
        assert read(lines(records), scratch=scratch) == read(lines(records))
    assert not list(scratch.iterdir())


def test_a_long_log_of_requests_waits_in_a_private_file(read, tmp_path, monkeypatch):
    monkeypatch.setattr(calls, "_KEYS_IN_MEMORY", 50)
    modes = set()

    def look(_):
        modes.update(file.stat().st_mode & 0o777 for file in tmp_path.iterdir())

    log = lines(call(f"question{number}", "Hello") for number in range(600))
    assert len(read(log, scratch=tmp_path, progress=look).conversations) == 600
    assert modes == {0o600}


def test_the_id_in_a_requests_user_field_is_never_a_message(read):
    messages = [*HI, {"role": "assistant", "content": "One moment"}]
    record = {"model": "m", "user": "u17", "messages": messages, "response": completion("Found")}
    result = read(lines([record]))
    assert words(result) == ["Hi One moment Found"]
    assert result.conversations[0].metadata["user_id"] == "u17"
