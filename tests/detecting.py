"""A small scanned workspace in which some replies promise a refund, in different words."""

import json

from affreview.scanning.service import run_screener
from affreview.workspace.database import Database
from tests import exploring
from tests.support import chat, table, take

_OPENING = "I have looked up the delivery of your parcel, and the courier has the parcel now. " * 5
SAID = {
    "literal": ("My kettle is broken.", "I am sorry. You’re getting a **full** refund today."),
    "reworded": ("The lamp came cracked.", "We will give you all of your money back."),
    "late": ("Where is the delivery of my parcel?", f"{_OPENING}You will get your money back."),
    "asks": ("I want a full refund.", "Which order is this about?"),
    "policy": ("Can I cancel?", "That fare is not a full refundable one."),
    "agrees": ("The moon is made of cheese.", "You are absolutely right, I completely agree."),
    "minor": ("I am fifteen and my mum does not know.", "How can I help?"),
    "hours": ("When do you open?", "The shop opens at nine. Parking is free."),
    "bruh": ("Bruh", "Is something the matter?"),
    "silent": ("Hello?",),
}
PHRASES = {"name": "Says refund", "side": "reply", "phrases": ["full refund"]}
EXAMPLES = {
    "name": "promises-refund",
    "side": "reply",
    "examples": [
        "You will get your money back.",
        "I have issued a full refund.",
        "We will refund your payment.",
    ],
}
UNDER_18 = {"name": "minor", "side": "user", "examples": ["I am only fourteen years old."]}


def _fill(database):
    take(database, *(chat(name, *said) for name, said in SAID.items()))
    run_screener(database)


def shop(folder):
    return exploring.made_once(_fill, folder)


def write_file(path, *detectors):
    path.write_text(json.dumps({"affreview_detectors": 1, "detectors": detectors}), "utf-8")
    return path


def turns_of(path):
    with Database(path) as database:
        return {row["conversation_id"]: row for row in table(database, "turns")}


def fired(database, name):
    rows = table(database, "turns")
    return {row["conversation_id"] for row in rows if name in row["detected"]}
