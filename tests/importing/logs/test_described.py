"""The formats that are written as mappings, and chat apps' text exports."""

import pyarrow
import pyarrow.parquet
import pytest

from affreview.importing.logs.inspection import inspect_log
from affreview.importing.logs.mapping import Mapping, MappingError
from tests.importing.logs.logs import ANSWERED, ASKED, SAID, START, as_csv, as_lines, seconds


def pair(names, user, bot, **shared):
    """The user's message, and the reply four seconds later."""
    rows = [*user, ASKED, START], [*bot, ANSWERED, START + 4]
    return [dict(zip(names.split(), row, strict=True)) | shared for row in rows]


CHATWOOT = pair(
    "message_type sender content created_at", [0, None], [1, {"type": "agent_bot"}], private=False
)
SPOKEN = [("user", ASKED, 0), ("agent", ANSWERED, 4)]
RETELL = {
    "call_id": "c",
    "start_timestamp": START * 1000,
    "transcript_object": [{"role": r, "content": t, "words": [{"start": s}]} for r, t, s in SPOKEN],
}
LOGS = {
    "Chatwoot": {"id": "c", "messages": CHATWOOT},
    "Chainlit": pair(
        "type output createdAt", ["user_message"], ["assistant_message"], threadId="c", input="x"
    ),
    "LibreChat": pair(
        "isCreatedByUser text createdAt", [True], [False], sender="Claude", conversationId="c"
    ),
    "Twilio": {
        "messages": pair(
            "from to direction body date_sent", ["c", "+9", "inbound"], ["+9", "c", "outbound-api"]
        )[::-1]
    },
    "Slack": pair("user bot_id text ts", ["U1", None], ["U2", "B1"], type="message", thread_ts="c"),
    "Telegram": {
        "name": "Pip",
        "type": "bot_chat",
        "id": "c",
        "messages": pair("from from_id text date_unixtime", ["Kim", "user1"], ["Pip", "user2"]),
    },
    "ElevenLabs": {
        "conversation_id": "c",
        "metadata": {"start_time_unix_secs": START},
        "transcript": [{"role": r, "message": t, "time_in_call_secs": s} for r, t, s in SPOKEN],
    },
    "Retell": [{"event": event, "call": RETELL} for event in ("call_ended", "call_analyzed")],
    "Vapi": {"id": "c", "artifact": {"messages": pair("role message time", ["user"], ["bot"])}},
    "Botpress": {
        "messages": [
            {"payload": {"text": one.pop("text")}, **one}
            for one in pair(
                "direction text createdAt", ["incoming"], ["outgoing"], conversationId="c"
            )
        ]
    },
}


@pytest.mark.parametrize("log", LOGS.values(), ids=LOGS)
def test_each_format_gives_its_id_speakers_and_times(read, log):
    result = read(log)
    assert (result.ids, result.said, seconds(result)) == (["c"], [SAID[:2]], [0, 4])


def test_a_helpdesks_staff_notes_and_events(read, tmp_path):
    staff = {
        "message_type": 1,
        "sender": {"type": "user"},
        "private": False,
        "created_at": START + 9,
    }
    later = [staff | {"content": "Rude", "private": True}, staff | {"content": "Sam here."}]
    event = {"message_type": 2, "content": "Assigned", "private": False}
    log = as_lines(*({"conversation_id": 1, **one} for one in [*CHATWOOT, event, *later]))
    (path := tmp_path / "log.jsonl").write_text(log)
    guess = Mapping.from_json(inspect_log(path).guess.to_json())
    for result in read(path), read(path, mapping=guess):
        assert (result.said, result.skipped) == ([[*SAID[:2], "agent: Sam here."]], [4])


def test_a_spreadsheets_numbers_and_an_odd_row_part_no_conversation(read):
    rows = [["n/a", "Contact", ASKED, START], ["1.0", "User", "Sam here.", START + 4]]
    header = "conversation_id private message_type sender_type content created_at"
    log = as_csv(header, *([7, "false", *row] for row in rows))
    assert read(log).said == [[SAID[0], "agent: Sam here."]]


def test_roles_are_looked_up_among_each_conversations_participants(read, tmp_path):
    def record(user, bot):
        lines = [{"by": user, "line": ASKED}, {"by": bot, "line": ANSWERED}]
        return {"log": lines, "cast": [{"key": user, "is": "human"}, {"key": bot, "is": "bot"}]}

    (path := tmp_path / "log.jsonl").write_text(as_lines(record("A", "B"), record("B", "A")))
    assert read(path, mapping=inspect_log(path).guess).said == [SAID[:2]] * 2


@pytest.mark.parametrize(
    "rules", ["{}", '[{"field": "a"}]', '[{"field": "a", "role": null, "is": 1}]']
)
def test_a_malformed_rule_is_refused(rules):
    with pytest.raises(MappingError, match="rules"):
        Mapping.from_json(f'{{"rules": {rules}}}')


def test_a_sentence_in_styled_stretches_is_one_sentence(read):
    styled = ["I am ", {"type": "italic", "text": "not"}, " fine."]
    assert read({"messages": [{"role": "user", "text": styled}]}).said == [["user: I am not fine."]]


@pytest.mark.parametrize("opening", ["5/20/26, 10:00\u202fa.m. - ", "\u200e[20.05.26, 10:00:00] "])
def test_whatsapp(read, opening):
    lines = [
        f"{opening}Messages and calls are end-to-end encrypted.",
        f"{opening}\u202a+44 7700 900123\u202c: It said\nBot: no",
        f"{opening}RailBot: <Media omitted>",
    ]
    result = read("\n".join(lines))
    assert result.said == [["user: It said\nBot: no", "assistant: [attachment]"]]
    assert seconds(result) == [0, 0]


@pytest.mark.parametrize("label", ["<v {}>", "<v.loud {}>", "{}: "])
def test_captions(read, label):
    cues = f"{label.format('Caller')}Tea &amp;\n<i>cake</i>", "now", f"{label.format('Bot')}Yes"
    log = "".join(f"\n\n{at}\n00:0{at}.000 --> 00:0{at}.900\n{cue}" for at, cue in enumerate(cues))
    assert read(f"WEBVTT\n\nNOTE Bot: no{log}").said == [["user: Tea & cake now", "assistant: Yes"]]


def test_one_cut_character_damages_no_other(read):
    result = read(
        as_csv("q a", ["I’m in", "It’s 5 €"], ["Café —", "Oh"]).encode().replace(b"\x94", b"")
    )
    assert result.said == [
        ["user: I’m in", "assistant: It’s 5 €"],
        ["user: Café \ufffd", "assistant: Oh"],
    ]
    assert [notice.line for notice in result.notices] == [3]


def test_binary_ids_stay_apart(read, tmp_path):
    columns = {
        "session": [b"\xff\x01", b"\xfe\x01"],
        "q": [ASKED.encode()] * 2,
        "a": [ANSWERED] * 2,
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), path := tmp_path / "log.parquet")
    result = read(path)
    assert (result.ids, result.said) == (["ff01", "fe01"], [SAID[:2]] * 2)
