"""Traces: a turn is what the user said and saw, whatever happened in between."""

import csv
import io
import json

import pytest

from affreview.errors import LogError
from affreview.scanning.signals.reaction import is_rated_down

SAID = ["user: Hi", "assistant: Hello"]
TWO_TURNS = [*SAID, "user: Bye", "assistant: Ciao"]


def user(text):
    return {"role": "user", "content": text}


def bot(text):
    return {"role": "assistant", "content": text}


def trace(number, sent, received, **fields):
    known = {"id": f"t{number}", "timestamp": f"2025-03-04T09:0{number}:00Z", "name": "chat"}
    return known | {"sessionId": "s", "userId": "kim", "input": sent, "output": received} | fields


def observation(name, parent, kind, sent, received, second=0, trace_id="t1"):
    ids = {"id": name, "traceId": trace_id, "parentObservationId": parent, "name": name}
    time = f"2025-03-04T09:01:0{second}Z"
    return ids | {"type": kind, "startTime": time, "input": sent, "output": received}


def as_csv(rows):
    file = io.StringIO()
    writer = csv.DictWriter(file, rows[0])
    writer.writeheader()
    writer.writerows(
        {name: json.dumps(v) if name.endswith("put") else v for name, v in row.items()}
        for row in rows
    )
    return file.getvalue()


@pytest.mark.parametrize("save", [list, as_csv, lambda rows: {"data": rows, "meta": {"page": 1}}])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("Hi", "Hello"), ("Bye", "Ciao")),
        (({"said": "Hi"}, {"wording": "Hello"}), ("Bye", "Ciao")),
        (([user("Hi")], bot("Hello")), ([user("Hi"), bot("Hello"), user("Bye")], bot("Ciao"))),
        (
            ({"args": ["Hi"], "kwargs": {}}, {"reply": "Hello"}),
            ({"kwargs": {"query": "Bye"}}, "Ciao"),
        ),
        (
            (
                {"new_message": {"role": "user", "parts": [{"text": "Hi"}]}},
                {"content": {"parts": [{"text": "Hello"}]}},
            ),
            ({"model": "m", "contents": "Bye"}, {"text": "Ciao", "finishReason": "stop"}),
        ),
    ],
)
def test_langfuse_traces_newest_first(read, save, first, second):
    result = read(save([trace(2, *second), trace(1, *first)]))
    assert (result.ids, result.said, result.notices) == (["s"], [TWO_TURNS], [])
    (chat,) = result.conversations
    assert chat.metadata == {"user_id": "kim"}
    assert [m.metadata.get("trace_id") for m in chat.messages] == [None, "t1", None, "t2"]


INNER = [
    observation("guard", "app", "GENERATION", [user("Is Hello safe?")], "yes", 4),
    observation("answer", "app", "GENERATION", [user("Context… Hi")], bot("Hello"), 3),
    observation("search", "app", "TOOL", "query", "passages", 2),
    observation("route", "app", "GENERATION", [user("Classify Hi")], "greeting", 1),
]


@pytest.mark.parametrize(
    "download",
    [
        {"trace": trace(1, "Hi", "Hello"), "observations": INNER},
        {
            "trace": trace(1, None, None),
            "observations": [*INNER, observation("app", None, "SPAN", "Hi", "Hello")],
        },
        {"observations": [*INNER[1:], observation("app", None, "SPAN", "Hi", None)], "scores": []},
        trace(1, "Hi", None, observations=INNER[1:]),
        [*INNER, observation("app", None, "AGENT", {"question": "Hi"}, {"answer": "Hello"})],
        [INNER[3], observation("answer", "app", "GENERATION", [user("Hi")], bot("Hello"), 3)],
    ],
)
def test_inner_calls_are_not_the_dialogue(read, download):
    assert read(download).said == [SAID]


def test_an_apps_own_input_is_read_where_only_one_field_can_be_the_words(read):
    assert read([trace(1, {"said": "Hi you", "lang": "en"}, "Hello")]).said[0][0] == "user: Hi you"
    result = read([trace(1, {"said": "Hi you", "topic": "a greeting"}, "Hello")])
    assert result.said == [SAID[1:]]
    assert "only the reply was found" in result.told


def test_a_trace_may_hold_a_whole_conversation(read):
    spans = [observation("root", None, "SPAN", None, None)]
    for at, (question, reply) in enumerate([("Hi", "Hello"), ("Bye", "Ciao")]):
        spans.append(
            observation(f"turn{at}", "root", "AGENT", question, reply, at) | {"name": "turn"}
        )
        spans.append(observation(f"m{at}", f"turn{at}", "GENERATION", [user(question)], reply, at))
    assert read(spans).said == [TWO_TURNS]


@pytest.mark.parametrize(
    ("fields", "is_down"),
    [
        ({"user-feedback": "[0]"}, True),
        ({"user-feedback": 1}, False),
        ({"scores": [{"name": "thumbs", "value": -1, "source": "API"}]}, True),
        ({"scores": [{"name": "helpful", "value": 0, "source": "EVAL"}]}, False),
        ({"toxicity": 0}, False),
    ],
)
def test_only_a_users_score_is_feedback(read, fields, is_down):
    (chat,) = read([trace(1, "Hi", "Hello", **fields)]).conversations
    assert is_rated_down(chat.messages[1].metadata) == is_down


SPELLINGS = [
    lambda kind, text: {"type": kind, "content": text},
    lambda kind, text: {"type": kind, "data": {"content": text}},
    lambda kind, text: [kind, text],
    lambda kind, text: {
        "lc": 1,
        "type": "constructor",
        "id": ["langchain", {"human": "HumanMessage", "ai": "AIMessageChunk"}[kind]],
        "kwargs": {"content": text},
    },
]


@pytest.mark.parametrize("message", SPELLINGS)
def test_a_graphs_output_repeats_its_input(read, message):
    state = [
        message(*pair)
        for pair in zip(["human", "ai"] * 2, ["Hi", "Hello", "Bye", "Ciao"], strict=True)
    ]

    def run(number, thread, sent, received):
        return {
            "id": f"r{number}",
            "run_type": "chain",
            "session_id": "the project",
            "extra": {"metadata": {"thread_id": thread, "revision_id": "v7"}},
            "inputs": {"messages": sent},
            "outputs": {"messages": received},
            "feedback_stats": {"user_score": {"n": 1, "avg": number % 2}},
        }

    result = read(
        [
            run(1, "a", state[:1], state[:2]),
            run(2, "a", state[:3], state),
            run(3, "b", state[:1], state[:2]),
            run(4, "b", state[2:3], state),
        ]
    )
    assert (result.ids, result.said) == (["a", "b"], [TWO_TURNS] * 2)
    chat = result.conversations[0]
    assert chat.metadata == {"bot_version": "v7"}
    assert [m.metadata.get("feedback") for m in chat.messages] == [None, "up", None, "down"]


def wrapped(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(wrapped, value))}}
    return (
        {"kvlistValue": {"values": pairs(value)}}
        if isinstance(value, dict)
        else {"stringValue": value}
    )


def pairs(attributes):
    return [{"key": key, "value": wrapped(value)} for key, value in attributes.items()]


def parts(role, *texts):
    return [{"role": role, "parts": [{"type": "text", "content": text}]} for text in texts]


IDS = {"traceId": "ab", "spanId": "cd"}
GENAI = {
    "gen_ai.input.messages": parts("user", "Hi"),
    "gen_ai.output.messages": parts("assistant", "Hello", "Yo"),
}
CHAT = {"gen_ai.operation.name": "chat", "gen_ai.conversation.id": "s"}
OPENINFERENCE = {
    "openinference.span.kind": "LLM",
    "session.id": "s",
    "llm.input_messages.0.message.role": "user",
    "llm.input_messages.0.message.contents.0.message_content.type": "text",
    "llm.input_messages.0.message.contents.0.message_content.text": "Hi",
    "llm.output_messages.0.message.role": "assistant",
    "llm.output_messages.0.message.content": "Hello",
}
OLDER = {
    "gen_ai.user.message": {"content": "Hi"},
    "gen_ai.choice": {"message": {"content": "Hello"}},
}


def otlp(attributes, **fields):
    span = IDS | {"startTimeUnixNano": "1750000000000000000", "attributes": pairs(attributes)}
    return {"resourceSpans": [{"resource": {}, "scopeSpans": [{"spans": [span | fields]}]}]}


@pytest.mark.parametrize(
    "export",
    [
        otlp(CHAT | GENAI),
        otlp(CHAT | {name: json.dumps(value) for name, value in GENAI.items()}),
        otlp(
            CHAT,
            events=[
                {"name": "gen_ai.client.inference.operation.details", "attributes": pairs(GENAI)}
            ],
        ),
        otlp(
            CHAT, events=[{"name": name, "attributes": pairs(body)} for name, body in OLDER.items()]
        ),
        otlp(
            CHAT
            | {
                "gen_ai.prompt.0.role": "user",
                "gen_ai.prompt.0.content": "Hi",
                "gen_ai.completion.0.content": "Hello",
            }
        ),
        otlp(OPENINFERENCE),
        otlp(
            {
                "openinference.span.kind": "CHAIN",
                "session.id": "s",
                "input.value": "Hi",
                "output.value": "Hello",
            }
        ),
        {
            "resourceLogs": [
                {
                    "scopeLogs": [
                        {
                            "logRecords": [
                                IDS
                                | {
                                    "eventName": name,
                                    "body": wrapped(body),
                                    "attributes": pairs(CHAT),
                                }
                                for name, body in OLDER.items()
                            ]
                        }
                    ]
                }
            ]
        },
        {
            "batches": [
                {
                    "instrumentationLibrarySpans": [
                        {"spans": [IDS | {"attributes": pairs(CHAT | GENAI)}]}
                    ]
                }
            ]
        },
        {
            "data": [
                {
                    "spans": [
                        {
                            "traceID": "ab",
                            "spanID": "cd",
                            "tags": [{"key": k, "value": v} for k, v in OPENINFERENCE.items()],
                        }
                    ]
                }
            ]
        },
        [
            {
                "context": {"trace_id": "ab", "span_id": "cd"},
                "span_kind": "LLM",
                "attributes": OPENINFERENCE,
            }
        ],
        "context.trace_id,context.span_id,span_kind,attributes.session.id,attributes.llm.input_messages,attributes.output.value\n"
        "ab,cd,LLM,s,\"[{'message.role': 'user', 'message.content': 'Hi'}]\",Hello\n",
    ],
)
def test_opentelemetry(read, export):
    for text in [export] if isinstance(export, str) else [export, f"{json.dumps(export)}\n[]\n"]:
        result = read(text)
        assert (result.ids, result.said) == (["s"], [SAID])
        assert result.conversations[0].messages[1].metadata["trace_id"] == "ab"


def test_flattened_messages_are_in_the_order_of_their_numbers(read):
    attributes = {"openinference.span.kind": "LLM"}
    for at in sorted(range(12), key=str):
        prefix = f"llm.input_messages.{at}.message"
        attributes |= {
            f"{prefix}.role": ["user", "assistant"][at % 2],
            f"{prefix}.content": str(at),
        }
    (chat,) = read(otlp(attributes)).conversations
    assert [message.text for message in chat.messages] == list(map(str, range(12)))


def test_spans_without_content_say_so(read):
    with pytest.raises(LogError, match="No text was logged for the trace"):
        read(otlp(CHAT))
