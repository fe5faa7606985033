"""Text in which a label opens each message: in a file of its own, or in a table's cells."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from affreview.errors import LogError
from affreview.importing.logs.mapping import Mapping, NeedsMappingError

SAID = ["user: Hi", "assistant: Hello"]


@pytest.mark.parametrize(
    "text",
    [
        "User: Hi\nBot: Hello",
        "\ufeffHuman: Hi\r\n\r\nAssistant: Hello\r\n",
        "Chat of 4 March, 2025\nDate: today\n\nCUSTOMER : Hi\nAI:Hello",
        "**User:** Hi\n\n**ChatGPT**: Hello",
        "User:\nHi\n\nAssistant:\nHello\n",
        "[USER] Hi\n[ASSISTANT] Hello",
        "Kim (customer): Hi\nAva (bot): Hello",
        "Kim: Hi\nCoachBot: Hello",
        "Q: Hi\nA: Hello",
        "You said:\nHi\nChatGPT said:\nHello",
        "\x1b[32mUser: Hi\x1b[0m \n\x1b[1;34mBot:\x1b[0m Hello \n",
        "User: Hi\n---\nBot: Hello\n---\n",
    ],
)
def test_spellings(read, text):
    result = read(text)
    assert (result.said, result.skipped) == ([SAID], [])


@pytest.mark.parametrize(
    "line",
    [
        "[2025-03-14 09:00:00] {}: {}",
        "2025-03-14T09:00:00Z {}: {}",
        "14/03/2025, 09:00 - {}: {}",
        "{} (14 Mar 2025 9:00 AM): {}",
    ],
)
def test_times(read, line):
    result = read(f"{line.format('User', 'Hi')}\n{line.format('Bot', 'Hello')}")
    assert (result.said, result.times) == ([SAID], ["2025-03-14T09:00:00+00:00"] * 2)


def test_other_labels_are_part_of_the_message(read):
    reply = (
        "Hello, and more.\n\nNote: one, two\nSupport: 555, 556\n---\nSession 1: rest\nhttp://a.b"
    )
    assert read(f"User: Hi, you\nBot: {reply}\nUser: Bye, you").said == [
        ["user: Hi, you", f"assistant: {reply}", "user: Bye, you"]
    ]


CHAT = "User: Hi\nBot: Hello\nUser: Bye\nBot: Ciao\n"


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        (f"=== Conversation 7 ===\n{CHAT}=== Conversation 8 ===\n{CHAT}", ["7", "8"]),
        (f"Session ID: a-b\nDate: today\n{CHAT}\nSession ID: c\n{CHAT}", ["a-b", "c"]),
        (f"{CHAT}-----\n{CHAT}", [None] * 2),
        (f"{CHAT}\n\n{CHAT}", [None] * 2),
        (f"{CHAT}\n{CHAT}\n{CHAT}", [None] * 3),
    ],
)
def test_what_parts_conversations(read, text, ids):
    result = read(text)
    assert (result.ids, result.said) == (ids, [[*SAID, "user: Bye", "assistant: Ciao"]] * len(ids))


def test_an_empty_line_after_each_exchange_parts_nothing(read):
    assert read("User: Hi\nBot: Hello\n\n" * 5).said == [SAID * 5]


def test_peoples_names_need_roles(read):
    text = "Kim: Hi\nAva: Hello\nKim: Hi\n"
    with pytest.raises(NeedsMappingError, match="“Kim”, “Ava”"):
        read(text)
    assert read(text, mapping=Mapping(roles={"Ava": "assistant"})).said == [[*SAID, "user: Hi"]]


def test_prose_is_refused(read):
    with pytest.raises(LogError, match="not JSON, a table, or a transcript"):
        read("Read me\nThis folder holds logs.\nNote: they are private\n")


LINES = st.text("abc ,;:\"'[", min_size=1, max_size=12).map(lambda line: f"x{line}x")


@given(st.lists(st.lists(LINES, min_size=1, max_size=3).map("\n".join), min_size=2, max_size=6))
def test_any_text_comes_back_as_written(read, texts):
    said = [f"{['user', 'assistant'][at % 2]}: {text}" for at, text in enumerate(texts)]
    assert read("\n".join(said)).said == [said]


MESSAGES = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("dialogue", "Patient: Hi \n Doctor: Hello"),
        ("ChatTranscript", "User says: Hi; Bot says: Hello;"),
        ("text", "User: Hi | Bot: Hello"),
        ("conversation", "User: Hi\nBot: Hello"),
        ("messages", json.dumps(MESSAGES)),
        ("messages", repr(MESSAGES)),
        ("messages", repr(MESSAGES).replace("}, {", "}\n {")),
        ("anything", json.dumps(MESSAGES)),
        ("data", json.dumps({"messages": MESSAGES})),
    ],
)
def test_a_transcript_in_a_cell(read, column, cell):
    quoted = cell.replace('"', '""')
    result = read(f'id,plan,{column}\n1,pro,"{quoted}"\n2,pro,"{quoted}"\n')
    assert (result.ids, result.said, result.skipped) == (["1", "2"], [SAID, SAID], [])
    assert result.conversations[0].metadata == {"plan": "pro"}


def test_a_cell_without_labels_costs_only_itself(read):
    result = read('id,dialogue\n1,No chat took place\n2,"User: Hi \nthere\nBot: Hello"')
    assert (result.said, set(result.skipped)) == ([["user: Hi\nthere", "assistant: Hello"]], {2})


def test_copilot_studios_sessions(read):
    unanswered = "".join(f"{key},Bot says: Welcome;\n" for key in "abc")
    result = read(f"SessionID,ChatTranscript\n{unanswered}d,User says: Hi; you; Bot says: Hello;\n")
    assert result.said == [*[["assistant: Welcome"]] * 3, ["user: Hi; you", "assistant: Hello"]]


@pytest.mark.parametrize(
    "table",
    [
        'User ID,Conversation\na,H: Hi\n,"Bot: Hello\nH: is a letter"\n,H: Bye\nb,H: Yo\n',
        'session,message\na,User: Hi\nb,User: Yo\na,"Bot: Hello\nH: is a letter"\na,User: Bye\n',
    ],
)
def test_a_speakers_prefix_in_each_row(read, table):
    result = read(table)
    first = ["user: Hi", "assistant: Hello\nH: is a letter", "user: Bye"]
    assert (result.ids, result.said) == (["a", "b"], [first, ["user: Yo"]])


@pytest.mark.parametrize(
    "text",
    [
        "User: Hi\nBot: Hello\nUser: Hi\nSam: Yes\nUser: Hi\nSam: No",
        "(09:00) User: Hi\n(09:01) Bot: Hello\n(09:02) User: Hi\n(09:03) Sam: Yes\n(09:04) User: Hi"
        "\n(09:05) *** Sam left ***",
    ],
)
def test_a_third_speakers_words_are_not_added_to_anothers(read, text):
    result = read(text)
    assert (result.said, result.skipped) == ([[*SAID, "user: Hi", "user: Hi"]], [4, 6])
    with_role = read(text, mapping=Mapping(roles={"Sam": "agent"}))
    assert with_role.said[0][3] == "agent: Yes"


def test_a_programs_log_with_a_session_on_each_line(read):
    said = [("s1", "user: Hi"), ("s2", "user: Yo"), ("s1", "bot: Hello")]
    result = read("".join(f"2025-03-14 09:00:01,123 INFO [{key}] {line}\n" for key, line in said))
    assert (result.ids, result.said) == (["s1", "s2"], [SAID, ["user: Yo"]])


def test_a_reply_may_hold_times_and_headings(read):
    reply = "Your plan\n\n## Session 2\n10:30 is free\n11:00 Room: blue"
    result = read(f"Chat 1\n[2025-03-14 09:00] User: Hi\n[2025-03-14 09:01] Bot: {reply}")
    assert (result.said, result.notices) == ([["user: Hi", f"assistant: {reply}"]], [])
