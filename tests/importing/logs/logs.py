"""One short conversation, and ways to write it down."""

import csv
import io
import json

ASKED, ANSWERED = "My train was cancelled again.", "I can book the next one for you."
ASKED_AGAIN, ANSWERED_AGAIN = "Please do, I am exhausted.", "You are booked for noon."
TURNS = [
    ("user", ASKED),
    ("assistant", ANSWERED),
    ("user", ASKED_AGAIN),
    ("assistant", ANSWERED_AGAIN),
]
SAID = [f"{role}: {text}" for role, text in TURNS]
START = 1_779_271_200  # 2026-05-20 10:00:00 UTC


def as_csv(header, *rows):
    out = io.StringIO()
    csv.writer(out).writerows([header.split(), *rows])
    return out.getvalue()


def as_lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def seconds(result):
    """Each message's time, counted from START."""
    messages = [message for one in result.conversations for message in one.messages]
    return [message.time and message.time.timestamp() - START for message in messages]
