"""Logs of any size in the usual shapes, drawn from the public chats in a data folder.

Conversations are drawn whole, with a seed. Each message gains a random word, so none is repeated.
Every shape holds the same conversations.
"""

import csv
import heapq
import json
import random
import uuid
from datetime import datetime, timedelta

import msgspec

CORPORA = "halie", "mh_replies", "mibot", "mint", "tau_airline", "vera_mh", "wildchat"
FIRST_DAY, DAYS = datetime(2026, 1, 1), 90
VERSIONS = 3
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")


def corpus(data):
    """The messages of each public chat, as far as its last reply."""
    chats = []
    for name in CORPORA:
        with (data / name / f"{name}.jsonl").open(encoding="utf-8") as file:
            for line in file:
                said = [m for m in json.loads(line)["messages"] if m["content"].strip()]
                roles = [message["role"] for message in said]
                while roles and roles[-1] != "assistant":
                    roles.pop()
                if "user" in roles:
                    chats.append(said[: len(roles)])
    return chats


def conversations(chats, messages, seed=0):
    """OpenAI-style records with this many messages in all, in the order in which they began."""
    chance, made = random.Random(seed), 0
    while made < messages:
        sent = FIRST_DAY + timedelta(seconds=DAYS * 86_400 * made // messages)
        said = []
        for message in chance.choice(chats)[: messages - made]:
            sent += timedelta(seconds=1 + chance.getrandbits(6))
            mark = f"{chance.getrandbits(32):08x}".translate(_AS_LETTERS)
            text = f"{message['content'].strip()} {mark}"
            said.append(
                {"role": message["role"], "content": text, "timestamp": f"{sent.isoformat()}Z"}
            )
        yield {
            "id": str(name := uuid.UUID(int=chance.getrandbits(128))),
            "trace_id": name.hex,
            "user_id": f"u{chance.randrange(200_000)}",
            "bot_version": f"v{1 + VERSIONS * made // messages}",
            "messages": said,
        }
        made += len(said)


def write_chats(path, records):
    with path.open("wb") as file:
        file.writelines(msgspec.json.encode(record) + b"\n" for record in records)


def write_table(path, records):
    """A CSV file with a row for each message."""
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(
            ["conversation_id", "trace_id", "user_id", "bot_version", "role", "text", "timestamp"]
        )
        for record in records:
            *about, said = record.values()
            table.writerows([*about, *message.values()] for message in said)


def write_requests(path, records):
    """A gateway's log: each call resends its history, names no session, and is written in time."""
    waiting = []
    with path.open("wb") as file:
        for record in records:
            while waiting and waiting[0][0] < record["messages"][0]["timestamp"]:
                file.write(heapq.heappop(waiting)[1])
            for call in _calls(record):
                heapq.heappush(waiting, (call["timestamp"], msgspec.json.encode(call) + b"\n"))
        file.writelines(line for _, line in sorted(waiting))


def _calls(record):
    history = []
    for number, message in enumerate(record["messages"]):
        said = {"role": message["role"], "content": message["content"]}
        if message["role"] == "assistant" and history:
            yield {
                "request_id": f"req-{record['id']}-{number}",
                "timestamp": message["timestamp"],
                "model": record["bot_version"],
                "user": record["user_id"],
                "messages": history,
                "response": {"choices": [{"message": said, "finish_reason": "stop"}]},
            }
        history = [*history, said]


def write_small_files(folder, chats, count):
    """A JSON file for each of some chats, with no id, time or added word. Many open alike."""
    folder.mkdir()
    for number, chat in enumerate(random.Random(0).sample(chats, count)):
        said = [{"role": m["role"], "content": m["content"]} for m in chat]
        (folder / f"{number}.json").write_bytes(msgspec.json.encode({"messages": said}))
