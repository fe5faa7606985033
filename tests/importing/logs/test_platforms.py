"""Bot and support platforms, where people answer as well as the bot."""

import csv
import io
import json

import pytest

from affreview.errors import LogError
from affreview.importing.logs.mapping import NeedsMappingError
from affreview.scanning.signals.reaction import is_rated_down

SAID = ["user: Hi", "assistant: Hello"]
HANDED_OVER = [*SAID, "agent: I am Sam"]
WHEN = "2025-03-04T09:00:00Z"


def as_csv(rows):
    file = io.StringIO()
    writer = csv.DictWriter(file, rows[0])
    writer.writeheader()
    for row in rows:
        writer.writerow({k: json.dumps(v) if isinstance(v, dict) else v for k, v in row.items()})
    return file.getvalue()


EVENTS = [
    {"event": event, "timestamp": 1750000000.5, **({"text": text} if text else {})}
    for event, text in [
        *(("session_started", None), ("user", "Hi"), ("action", None), ("bot", "Hello")),
        *(("user", "EXTERNAL: reminder"), ("rewind", None), ("agent", "I am Sam")),
        *(("session_started", None), ("session_started", None), ("user", "/greet")),
    ]
]


@pytest.mark.parametrize(
    "export",
    [
        {"sender_id": "kim", "latest_message": {"text": "/greet"}, "events": EVENTS},
        [{"sender_id": "kim", **event} for event in EVENTS],
        as_csv(
            [{"sender_id": "kim", "type_name": event["event"], "data": event} for event in EVENTS]
        ),
    ],
)
def test_rasa(read, export):
    result = read(export)
    assert (result.ids, result.said) == (["kim", "kim (2)"], [HANDED_OVER, ["user: /greet"]])
    assert result.notices == []


@pytest.mark.parametrize("save", [list, as_csv])
def test_dialogflow(read, save):
    def turn(position, query, *replies, rating=None):
        messages = [{"text": {"text": [reply]}} for reply in replies]
        return {
            "conversation_name": "projects/p/locations/l/agents/a/sessions/s",
            "turn_position": str(position),
            "request_time": f"2025-03-04 09:{position:02}:00 UTC",
            "request": {"queryInput": query},
            "response": {"queryResult": {"responseMessages": [*messages, {"endInteraction": {}}]}},
            "bot_answer_feedback": {"rating": rating},
        }

    turns = [
        turn(10, {"text": {"text": "Bye"}}, "Ciao", "Come again", rating="THUMBS_DOWN"),
        turn(1, {"event": {"event": "start"}}, "Welcome"),
        turn(2, {"text": {"text": "Hi"}}, "Hello"),
    ]
    result = read(save(turns))
    closing = ["user: Bye", "assistant: Ciao", "assistant: Come again"]
    assert (result.ids, result.said) == (["s"], [["assistant: Welcome", *SAID, *closing]])
    assert [is_rated_down(m.metadata) for m in result.conversations[0].messages] == [False] * 5 + [
        True
    ]


def activity(sender, text=None, kind="message", **fields):
    return {"type": kind, "from": sender, "text": text, "timestamp": WHEN, **fields}


@pytest.mark.parametrize("wrap", [list, lambda listed: {"transcript": listed}])
@pytest.mark.parametrize(
    ("user", "bot"),
    [({"role": "user"}, {"role": "bot"}), ({"name": "User"}, {"name": "CoachBot"})],
)
def test_bot_framework(read, wrap, user, bot):
    listed = [
        activity(user, "Hi"),
        activity(bot, "…", "typing"),
        activity(bot, "Hello"),
        activity(bot, attachments=[{"contentType": "card"}]),
    ]
    result = read(wrap([one | {"conversation": {"id": "c"}} for one in listed]))
    assert (result.ids, result.said) == (["c"], [[*SAID, "assistant: [attachment]"]])


def test_activities_whose_speakers_have_no_roles_are_asked_about(read):
    with pytest.raises(NeedsMappingError, match="“Kim”, “Ava”"):
        read([activity({"name": name}, "Hi", channelId="web") for name in ("Kim", "Ava")])


def dataverse(batch, *activities):
    return {
        "Name": "c_1_0b57a07a-d1cf-06b6-3ebc-97dababcdbf0",
        "ConversationStartTime": WHEN,
        "Metadata": {"BatchId": batch, "BotName": "coach"},
        "Content": {"activities": activities},
    }


def test_copilot_studio_joins_a_conversations_rows(read):
    survey = activity(
        {"role": 0}, None, "trace", valueType="CSATSurveyResponse", value={"Score": 1}
    )
    rows = [
        dataverse(1, activity({"role": 0}, "Hello"), survey),
        dataverse(0, activity({"role": 1}, "Hi")),
    ]
    result = read(as_csv(rows))
    assert (result.ids, result.said) == (["c_1"], [SAID])
    assert result.conversations[0].metadata == {"bot_version": "coach", "csat": 1}


def test_a_transcript_cut_by_a_cell_limit_is_reported(read):
    long = dataverse(0, *[activity({"role": 1}, "Hi " * 100)] * 200)
    long["Content"] = json.dumps(long["Content"])[:32_766]
    result = read(as_csv([dataverse(0, activity({"role": 1}, "Hi")), long]))
    assert (result.said, result.skipped) == ([["user: Hi"]], [3])
    assert "“Content” is cut short at 32,766 characters" in result.told
    with pytest.raises(LogError, match="cut short"):
        read(as_csv([long]))


def part(author, body, kind="comment", **flags):
    return {
        "part_type": kind,
        "body": body,
        "created_at": 1750000000,
        "author": {"type": author, **flags},
    }


def test_intercom(read):
    parts = [
        part("admin", "<p>Hello</p>", from_ai_agent=True),
        part("admin", "<p>A difficult one</p>", "note"),
        part("bot", None, "assignment"),
        part("admin", "<p>I am Sam</p>", "assignment"),
        part("user", "<p>1 &lt; 2<br>Yes</p><p><b>So</b> what?</p>"),
    ]
    conversation = {
        "type": "conversation",
        "id": "7",
        "created_at": 1750000000,
        "source": part("lead", "<p>Hi</p>"),
        "conversation_parts": {"conversation_parts": parts},
        "conversation_rating": {"rating": 1, "remark": "Slow"},
    }
    result = read({"type": "conversation.list", "conversations": [conversation]})
    assert (result.ids, result.said) == (["7"], [[*HANDED_OVER, "user: 1 < 2\nYes\nSo what?"]])
    assert is_rated_down(result.conversations[0].metadata)
    assert "internal note" in result.told
    del conversation["conversation_parts"]
    assert "left out some" in read(conversation).told


def test_intercom_parts_from_a_warehouse(read):
    rows = [(3, "admin", "I am Sam"), (1, "lead", "<p>Hi</p>"), (2, "bot", "Hello")]
    table = "conversation_id,part_type,created_at,author_type,body\n" + "".join(
        f"7,comment,2025-03-04 09:0{minute},{author},{body}\n" for minute, author, body in rows
    )
    assert read(table).said == [HANDED_OVER]


@pytest.mark.parametrize("types", [[None] * 3, ["Visitor", "Trigger", "Agent"]])
def test_zendesk_chat(read, types):
    said = zip(
        ["Visitor 12", "Customer Service", "Sam"], ["Hi", "Hello", "I am Sam"], types, strict=True
    )
    history = [
        {"type": "chat.msg", "name": n, "msg": text, "sender_type": kind} for n, text, kind in said
    ]
    chat = {"id": "a", "visitor": {"name": "Kim"}, "agent_names": ["Sam"], "rating": "bad"}
    offline = {"id": "b", "type": "offline_msg", "visitor": {}, "message": "Hi"}
    result = read({"chats": [chat | {"history": [{"type": "chat.memberjoin"}, *history]}, offline]})
    assert (result.ids, result.said) == (["a", "b"], [HANDED_OVER, ["user: Hi"]])
    assert is_rated_down(result.conversations[0].metadata)


def test_zendesk_conversation_log_and_messaging(read):
    contents = [
        {"type": "text", "text": "Hi"},
        {"text": "Hello"},
        {"type": "html", "body": "<p>I am Sam</p>"},
    ]
    events = [
        {"type": "Comment", "created_at": WHEN, "author": {"type": author}, "content": content}
        for author, content in zip(["user", "bot", "agent"], contents, strict=True)
    ]
    note = events[2] | {"metadata": {"public": False}}
    assert read({"events": [*events, note]}).said == [HANDED_OVER]
    authors = [{"type": "user"}, {"type": "business", "subtypes": ["AI"]}, {"type": "business"}]
    messages = [
        {"received": WHEN, "author": author, "content": content}
        for author, content in zip(authors, contents, strict=True)
    ]
    assert read({"messages": messages}).said == read(messages).said == [HANDED_OVER]


def test_amazon_connect(read):
    def item(role, name, content, kind="MESSAGE", **fields):
        return {
            "ParticipantRole": role,
            "DisplayName": name,
            "Type": kind,
            "Content": content,
            **fields,
        }

    picker = json.dumps({"templateType": "ListPicker", "data": {"content": {"title": "Which?"}}})
    transcript = [
        item("CUSTOMER", "Kim", None, "EVENT"),
        item("SYSTEM", "SYSTEM_MESSAGE", "You are in a queue"),
        item("CUSTOMER", "Kim", "Hi"),
        item("SYSTEM", "SYSTEM_MESSAGE", "Hello"),
        item(
            "SYSTEM",
            "BOT",
            picker,
            ContentType="application/vnd.amazonaws.connect.message.interactive",
        ),
        item("AGENT", "Sam", "I am Sam"),
    ]
    result = read({"Transcript": transcript, "ContactId": "c"})
    expected = ["system: You are in a queue", *SAID, "assistant: Which?", "agent: I am Sam"]
    assert (result.ids, result.said) == (["c"], [expected])
