"""Small logs that were once misread, imported as a user would and held against their counts."""

import csv
from collections import Counter

from affreview.importing import saved_mappings
from affreview.importing.logs.inspection import inspect_log
from affreview.importing.service import import_logs
from tests.support import table

# Each has a reply by the bot and one by a person, and its recorded count has only the bot's.
WITHOUT_AGENT = "chatwoot_messages.csv", "chatwoot_api.json"


def test_each_case_gives_its_counts(shared, database):
    folder = shared / "cases" / "imports"
    with (folder / "EXPECTED.tsv").open(encoding="utf-8") as file:
        cases = {case["file"]: case for case in csv.DictReader(file, delimiter="\t")}
    for name in cases:
        assert import_logs(database, [folder / name], source=name).unreadable == []
    messages = table(database, "messages")
    found, expected = {}, {}
    for name, case in cases.items():
        own = [message for message in messages if message["source"] == name]
        roles = Counter(message["role"] for message in own)
        conversations = len({message["conversation_key"] for message in own})
        found[name] = [conversations, roles["user"], roles["assistant"] + roles["agent"]]
        expected[name] = [int(case[key]) for key in ("conversations", "user_messages", "replies")]
    for name in WITHOUT_AGENT:
        assert found[name].pop() == 2 == expected[name].pop() + 1
    assert found == expected
    spoken = " ".join(one["text"] for one in messages if one["role"] in ("user", "assistant"))
    unspoken = (
        "think>",
        "988",
        "<details",
        "Used tools",
        '{"',
        "UUID(",
        "COMPACTED",
        "â€",
        "courier",
    )
    assert [mark for mark in unspoken if mark in spoken] == []


def test_the_guessed_mapping_reads_what_is_recognised_alike(shared, read):
    for name in (
        *("chatwoot_api.json", "chatwoot_messages.csv", "chainlit_steps.csv", "twilio_sms_log.csv"),
        *("librechat_nested_tree_key.json", "librechat_rows.csv", "vapi_webhook.json"),
        *("guess_splits_by_annotation.json", "roles_differ_per_conversation.json"),
    ):
        path = shared / "cases" / "imports" / name
        mapping = saved_mappings.completed(inspect_log(path), {}, {})
        assert read(path, mapping=mapping).said == read(path).said, name
