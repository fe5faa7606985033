"""Logs written by other programs, against the counts recorded beside them."""

import csv
from collections import Counter

from affreview.errors import LogError

MUST_READ = ("sharegpt/", "flat-exchange/", "openai-chat/")


def test_each_log_gives_its_counts_or_a_clear_refusal(shared, read):
    with (shared / "logs" / "SOURCES.tsv").open(encoding="utf-8") as file:
        sources = list(csv.DictReader(file, delimiter="\t"))
    found, expected = {}, {}
    for source in sources:
        name = source["file"]
        try:
            conversations = read(shared / "logs" / name).conversations
        except LogError:
            if name.startswith(MUST_READ) and not name.endswith("-response.json"):
                raise
            continue
        roles = Counter(message.role for c in conversations for message in c.messages)
        found[name] = [len(conversations), roles["user"], roles["assistant"]]
        expected[name] = [
            int(source[key]) for key in ("conversations", "user_messages", "assistant_messages")
        ]
    assert found == expected
    assert sum(name.startswith(MUST_READ) for name in found) == 7
