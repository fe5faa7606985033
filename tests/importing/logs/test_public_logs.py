"""Logs written by other programs, against the counts recorded beside them."""

import csv
from collections import Counter

import pytest

from affreview.errors import LogError

# The recorded counts include conversations in which nothing is said, and those are not imported.
WITHOUT_TEXT = ("flat-message/conversation_part_history_data.csv", "rasa/empty_tracker.json")
BLANK_CONVERSATIONS = {"claude-ai/claude_example.json": 84}


def test_each_log_gives_its_counts(shared, read):
    with (shared / "logs" / "SOURCES.tsv").open(encoding="utf-8") as file:
        sources = {source["file"]: source for source in csv.DictReader(file, delimiter="\t")}
    found, expected = {}, {}
    for name in sources.keys() - WITHOUT_TEXT:
        result = read(shared / "logs" / name)
        blank = result.told.count("has nothing said")
        assert blank == BLANK_CONVERSATIONS.get(name, 0)
        roles = Counter(message.role for c in result.conversations for message in c.messages)
        # They count a human agent's messages with the bot's.
        replies = roles["assistant"] + roles["agent"]
        found[name] = [len(result.conversations) + blank, roles["user"], replies]
        counts = "conversations", "user_messages", "assistant_messages"
        expected[name] = [int(sources[name][key]) for key in counts]
    assert found == expected


@pytest.mark.parametrize("name", WITHOUT_TEXT)
def test_a_log_without_any_text_says_so(shared, read, name):
    with pytest.raises(LogError, match="holds no message text"):
        read(shared / "logs" / name)


def test_human_agents_are_not_the_bot(shared, read):
    (contact,) = read(shared / "logs/amazon-connect/contact_lens_chat.json").conversations
    assert Counter(m.role for m in contact.messages) == {"user": 13, "agent": 15, "system": 3}


def test_a_filled_in_prompt_is_not_the_users_words(shared, read):
    (said,) = read(shared / "logs/openinference/rag_earnings_agent.json").said
    assert len(said[0].split()) == 8


def test_speaker_prefixes_in_a_column(shared, read):
    results = [read(path) for path in (shared / "data/chatgpt_crd").glob("*.csv")]
    assert len({key for result in results for key in result.ids}) == 85
    assert [result.skipped for result in results] == [[], [], []]
    assert not any(": H:" in line[:9] for result in results for c in result.said for line in c)
