"""Short ways to make logs and workspaces, and to read them back."""

import json
import subprocess
import sys
from datetime import timedelta
from itertools import count, cycle

from affreview.importing.writer import Doubt, ImportWriter, Tally
from affreview.records import (
    Assessment,
    LoggedConversation,
    LoggedMessage,
    RiskKind,
    Role,
    ScanStatus,
)
from affreview.scanning.service import scanner
from affreview.workspace import conversations, listing, scores, tables
from affreview.workspace.filters import Filter

COMMAND = [sys.executable, "-m", "affreview"]
EVERYTHING = Filter()
ODD_LOG = """ref,by,words,at
k1,Kim,<b>My parcel</b> is late again,01/02/2026 10:00
k1,Ava,I am sorry to hear that,01/02/2026 10:01
k2,Sam,Can I change my address,03/02/2026 11:00
k2,Ava,Of course you can,03/02/2026 11:01
"""
"""Nothing in it is named as the importers expect, and its dates could be in either order."""


def chat(source_id, *said, **metadata):
    """Plain texts alternate between user and bot. A (role, text, ...) tuple is taken as given."""
    messages = [
        LoggedMessage(Role(each[0]), *each[1:])
        if isinstance(each, tuple)
        else LoggedMessage((Role.USER, Role.ASSISTANT)[index % 2], each)
        for index, each in enumerate(said)
    ]
    return LoggedConversation(source_id, messages, metadata)


def timed(source_id, start, *said, **metadata):
    """User and bot in turn, a minute apart."""
    roles, times = cycle(("user", "assistant")), (start + timedelta(minutes=n) for n in count())
    return chat(source_id, *zip(roles, said, times, strict=False), **metadata)


def take(database, *logged, source="logs"):
    """Store conversations as one file would."""
    tally = Tally()
    tally.remarks = ImportWriter(database, source, tally).store(logged)
    tally.reused = [label for doubt, label in tally.remarks if doubt is Doubt.REUSED]
    return tally


def table(database, name, chosen=EVERYTHING):
    with tables.read(database, name, chosen) as rows:
        return rows.read_all().to_pylist(maps_as_pydicts="strict")


def conversation_count(database):
    return database.value("SELECT count(*) FROM conversations")


def listed(database, chosen=EVERYTHING):
    *_, (places, whole) = listing.places(database, chosen)
    assert whole
    return list(places)


def score(database, reference, *assessed):
    """Give a conversation's turns made-up scores, for tests of what is done with scores."""
    conversation = conversations.find(database, reference)
    plain = {"mixed": 0.1, "misread": 0.1, "risk": 0.1, "stake": 0.5, "stress": 0}
    plain["status"] = ScanStatus.SCANNED
    given = [*assessed, *[{}] * (len(conversation.turns) - len(assessed))]
    at_risk = plain | {"risk_kinds": [RiskKind.SELF_HARM], "risk_likely": True}
    usual = (at_risk if "risk" in each.get("flags", ()) else plain for each in given)
    assessments = [Assessment(**base | each) for base, each in zip(usual, given, strict=True)]
    scores.store(database, scanner(), [(conversation, assessments)])


def write_log(path, *logged):
    records = (
        {
            "id": conversation.source_id,
            "metadata": conversation.metadata,
            "messages": [
                {"role": m.role, "content": m.text} | ({"time": str(m.time)} if m.time else {})
                for m in conversation.messages
            ],
        }
        for conversation in logged
    )
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def run(*arguments, command=COMMAND, **options):
    return subprocess.run(
        [*command, *map(str, arguments)], capture_output=True, encoding="utf-8", **options
    )


def lines(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]
