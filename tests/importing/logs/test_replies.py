"""Reasoning, tool text, JSON, streams and an app's own calls, in any format or mapping."""

import json

import pytest

from affreview.importing.logs.mapping import Mapping
from tests.importing.logs.logs import ANSWERED, ASKED, SAID, as_csv, as_lines


def events(*chunks, name=""):
    return "".join(f"{name}data: {json.dumps(chunk)}\n\n" for chunk in chunks)


HALVES = ANSWERED[:6], ANSWERED[6:]
LOGGED = {
    "reasoning": f"<think>Ring 988?</think>{ANSWERED}",
    "parts": json.dumps([{"type": "think", "think": "Hm"}, {"type": "text", "text": ANSWERED}]),
    "an object": json.dumps({"answer": f"Hm</think>{ANSWERED}", "sources": [1]}),
    "a response": json.dumps(
        {"choices": [{"message": {"role": "assistant", "content": ANSWERED}}]}
    ),
    "a state": str(
        [{"role": "user", "content": ASKED}, {"role": "assistant", "content": ANSWERED}]
    ),
    "chat events": events(*({"choices": [{"delta": {"content": half}}]} for half in HALVES)),
    "named events": events(
        {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "Hm"}},
        *({"type": "response.output_text.delta", "delta": half} for half in HALVES),
        name="event: delta\n",
    ),
    "an app's events": events(*({"event": "message", "answer": half} for half in HALVES)),
    "numbered lines": "\n".join(f'0:"{half}"' for half in HALVES),
}


@pytest.mark.parametrize("reply", LOGGED.values(), ids=LOGGED)
def test_a_reply_is_its_words_in_every_kind_of_log(read, reply):
    messages = [{"role": "user", "content": ASKED}, {"role": "assistant", "content": reply}]
    mapping = Mapping(user_text="frage", reply_text="antwort")
    assert read(as_lines({"id": 1, "messages": messages})).said == [SAID[:2]]
    assert read(as_csv("question answer", [ASKED, reply])).said == [SAID[:2]]
    assert read(as_csv("frage antwort", [ASKED, reply]), mapping=mapping).said == [SAID[:2]]


def test_what_a_user_wrote_or_asked_for_stays(read):
    asked, answered = "Put <think>this</think> in JSON", '{"text": "this"}'
    assert read(as_csv("q a", [asked, answered])).said == [
        [f"user: {asked}", f"assistant: {answered}"]
    ]


def test_a_field_can_mark_a_message_as_unspoken(read):
    rows = [("user", "text", ASKED), ("bot", "thinking", "Hm"), ("bot", "tool_result", "12:00")]
    result = read(as_csv("role type text", *rows, ("bot", "text", ANSWERED)))
    assert result.said == [[SAID[0], "tool: 12:00", SAID[1]]]
    assert result.conversations[0].messages[-1].metadata["reasoning"] == ["Hm"]


def test_a_reply_of_only_reasoning_is_reported(read):
    result = read(as_csv("q a", [ASKED, "<think>Ring 988, or"]))
    assert result.said == [SAID[:1]] and "only reasoning" in result.told


def test_a_tool_part_comes_where_it_stands(read):
    call = {"type": "tool-seats", "state": "output-available", "input": {}, "output": "3"}
    parts = [{"type": "step-start"}, call, {"type": "text", "text": ANSWERED}]
    messages = [{"role": "user", "content": ASKED}, {"role": "ai", "content": "", "parts": parts}]
    assert read({"messages": messages}).said == [[SAID[0], "tool: seats({})", "tool: 3", SAID[1]]]


def trace(number, asked, answered, name="chat", second=None):
    time = f"2026-05-20T10:00:0{number if second is None else second}Z"
    fields = {"id": number, "timestamp": time, "name": name, "sessionId": "s"}
    return fields | {"input": asked, "output": answered}


@pytest.mark.parametrize(
    "later",
    [
        trace(2, "Anything", "Trains", name="generate-title"),
        trace(2, f"Make a short title for this exchange: {ASKED}", "Trains"),
        trace(2, "Suggest three tags for the chat.", [{"type": "text", "text": '{"tags": []}'}]),
        trace(2, ASKED, ANSWERED, second=1),
    ],
)
def test_a_call_for_a_title_or_a_second_copy_is_no_turn(read, later):
    assert read(as_lines(trace(1, ASKED, ANSWERED), later)).said == [SAID[:2]]


def test_a_user_may_ask_for_a_title(read):
    asked = "Write a title for this chat, please."
    result = read(as_lines(trace(1, ASKED, ANSWERED), trace(2, asked, "Trains")))
    assert result.said == [[*SAID[:2], f"user: {asked}", "assistant: Trains"]]
