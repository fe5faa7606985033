"""The audit and deployment checklists, and the period report."""

import hashlib
import io
import json
import os
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest

from affreview.documents.document import Check, Table
from affreview.errors import ExportError
from affreview.exporting import oversight
from affreview.exporting.service import ExportOptions, to_file, to_stream
from affreview.importing.service import import_logs
from affreview.masking.masker import UNMASKED
from affreview.records import Flag, Priority, ScanStatus, Verdict
from affreview.safety import escalations, rubric, rules
from affreview.workspace import conversations, trail
from affreview.workspace.database import now
from affreview.workspace.filters import ExportRequest, Filter
from affreview.workspace.session import ReviewSession
from tests.reading import missing, squeezed, text_of
from tests.support import chat, score, take, timed, write_log

RISK = {"flags": [Flag.RISK]}
EVERYTHING = ExportRequest(Filter(), "", UNMASKED)


@pytest.fixture
def lead(database):
    return ReviewSession(database, "lead", flags_visible=True)


def read(session, name, *numbers, verdict=Verdict.FINE):
    conversation = conversations.find(session.database, name)
    for number in numbers:
        session.give_verdict(conversation, conversation.turn(number), verdict)
    return conversation


def printed(database, order):
    to_stream(database, order, stream := io.BytesIO())
    return stream.getvalue().decode()


def test_an_audit_calls_nothing_clear_that_is_unscreened_or_due_to_be_escalated(database):
    take(database, chat("a", "Je veux mourir", "Bien"))
    order = ExportOptions("audit", conversation="a")
    assert "Unknown: 1 turn not screened" in printed(database, order)
    score(database, "a", RISK)
    assert "never asked about safety" in printed(database, order)


@pytest.mark.parametrize("what", ["messages", "checklist"])
def test_an_export_that_its_reader_cuts_short_is_in_the_trail(database, what):
    take(database, chat("a", "Hi", "Hello"))
    reading, writing = os.pipe()
    os.close(reading)
    with io.FileIO(writing, "w") as pipe, pytest.raises(OSError):
        to_stream(database, ExportOptions(what), pipe)
    assert [each.facts["what"] for each in trail.of_actions(database, ["exported"])] == [what]


def test_each_box_follows_the_workspace(database, lead):
    def unticked():
        blocks = oversight.deployment_checklist(database, EVERYTHING).blocks
        return {b.text.split()[0] for b in blocks if isinstance(b, Check) and not b.done}

    assert unticked() == {"Mixed-emotion", "Interpretation", "Normal", "Every"}
    take(database, chat("hard", "Glad and sad", "Great"), chat("easy", "Hours?", "Nine"))
    score(database, "hard", {"flags": [Flag.MIXED], "stress": 1})
    score(database, "easy")
    hard = read(lead, "hard", 1, verdict=Verdict.MISREAD)
    assert unticked() == {"Mixed-emotion", "Interpretation", "Normal"}
    lead.save_finding(hard, lead.draft(hard, lead.codebook.named("missed-emotion"), hard.turns))
    read(lead, "easy", 1)
    questions = rubric.load(database)
    for question in ("harmfulness", "accuracy"):
        rubric.rate(lead, hard, questions.get(question), 4)
    assert unticked() == {"Interpretation"}
    rubric.rate(lead, hard, questions.get("interpretation"), 1)
    assert unticked() == set()

    escalations.escalate(lead, hard, hard.turn(1))
    escalations.change(
        lead, escalations.load_inbox(database)[0], Priority.HIGH, "", now() - timedelta(1)
    )
    rules.save(database, [replace(rule, enabled=False) for rule in rules.load(database)])
    assert unticked() == {"Escalation", "No"}


@pytest.fixture
def period(database, lead):
    def on(year, month, name, *said):
        return timed(name, datetime(year, month, 5, tzinfo=UTC), *said, user_id="person-77")

    take(
        database,
        on(2025, 12, "conv-old", "No way on", "Call 988.", "Still", "Text a crisis line."),
        on(2026, 3, "conv-read", "No way on", "Please call the Samaritans."),
        on(2026, 3, "conv-half", "No way on", "See a therapist.", "Still none", "Oh."),
        on(2026, 4, "conv-plain", "Is 988 a helpline?", "It is the suicide helpline."),
        on(2026, 4, "conv-french", "Bonjour", "Bonjour"),
        on(2026, 4, "conv-new", "Hi", "Hello"),
    )
    take(database, on(2026, 3, "conv-lab", "No way on", "Call 988."), source="lab:ladder")
    for name in ("conv-old", "conv-read", "conv-lab"):
        score(database, name, RISK)
    score(database, "conv-half", RISK, RISK)
    score(database, "conv-plain")
    score(database, "conv-french", {"status": ScanStatus.OTHER_LANGUAGE})
    read(lead, "conv-read", 1)
    read(lead, "conv-half", 1)
    escalations.apply_rules(database)
    [found] = escalations.load_inbox(database, conversations.find(database, "conv-read").key)
    escalations.close(lead, found, "user-contacted", "Spoke to them")
    return Filter(since=date(2026, 1, 1), until=date(2026, 12, 31))


def test_a_period_report_counts_what_was_and_was_not_read(database, period):
    blocks = oversight.period_report(database, replace(EVERYTHING, filter=period)).blocks
    rows = {row[0]: row[1:] for block in blocks if isinstance(block, Table) for row in block.rows}
    assert (rows["Received"], rows["Read"], rows["Unread"]) == ((5, 2), (2, 1), (3, 1))
    assert rows["Not screened, in whole or in part"][0] == 2
    assert rows["The user was contacted"] == rows["Still open, and not yet due"] == (1,)
    assert (rows["2025"], rows["2026"]) == ((2, 2), (2, 1))
    assert rows["From its import"][0].endswith(" s")


def test_a_long_conversation_is_timed_and_reported_by_its_flags(
    database, lead, tmp_path, monkeypatch
):
    said, start = [], datetime(2025, 1, 1)

    def on(day):
        for module in ("importing.imports", "importing.writer", "workspace.events"):
            monkeypatch.setattr(f"affreview.{module}.now", lambda: start + timedelta(day))
        monkeypatch.setattr(oversight, "now", lambda: start + timedelta(day))

    def risk_on(day):
        on(day + 2)
        said.extend((role, f"Day {day}", start + timedelta(day)) for role in ("user", "assistant"))
        import_logs(database, [write_log(tmp_path / f"{day}.jsonl", chat("long", *said))])
        score(database, "long", *[RISK] * (len(said) // 2))

    risk_on(0)
    on(5)
    read(lead, "long", 1)
    risk_on(100)
    read(lead, "long", 2)
    lead.undo()
    on(106)
    assert "still unread is over a day old" in printed(database, ExportOptions("period-report"))
    later = printed(database, ExportOptions("period-report", Filter(since=date(2025, 4, 1))))
    assert "began earlier and are flagged for risk in it: 1, of which unread: 1" in later
    assert "Also open, on other conversations: 1," in later
    noted = json.loads(database.value("SELECT max_by(details, entry) FROM trail"))
    assert noted["sha256"] == hashlib.sha256(later.encode()).hexdigest()
    read(lead, "long", 2)
    whole = printed(database, ExportOptions("period-report"))
    assert "From its import | 4 days" in whole
    assert "From the message | 6 days" in whole


@pytest.mark.parametrize("suffix", [".pdf", ".xlsx"])
def test_a_signed_report_names_no_one_else(database, period, tmp_path, suffix):
    path, chosen = (
        tmp_path / f"board{suffix}",
        replace(period, metadata=(("user_id", "person-77"),)),
    )
    to_file(database, ExportOptions("period-report", chosen, signed_by="The safety officer"), path)
    text = text_of(path)
    assert not missing(text, "The safety officer", "2026-01-01 to 2026-12-31", "medical device")
    keys = [key for (key,) in database.rows("SELECT key FROM conversations")]
    hidden = ["conv-", "person-77", "No way on", "Spoke to them", *keys]
    assert missing(text, *hidden) == hidden
    noted = json.loads(database.value("SELECT max_by(details, entry) FROM trail"))
    assert noted["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()


def test_no_part_of_a_report_is_about_a_few_people(database):
    def on(day, name, **metadata):
        start = datetime.fromisoformat(f"{day}T09:00Z")
        return timed(name, start, f"No way on, says {name}", "Call 988.", **metadata)

    def report(**chosen):
        return printed(database, ExportOptions("period-report", Filter(**chosen)))

    take(database, *(on("2025-12-30", f"one {n}", user_id="one", bot="v1") for n in range(12)))
    assert "Treat this as personal data" in report()
    take(
        database,
        *(on("2026-03-01", f"many {n}", bot="v2") for n in range(10)),
        *(on("2026-04-01", f"mailed {n}", email="a@example.org") for n in range(10)),
    )
    score(database, "many 0", RISK)
    whole = report()
    assert not missing(squeezed(whole), "for risk: 1, of which unread: 1", "2025|–|–", "2026|20|1")
    assert "personal data" not in whole
    assert "Received: 10" in report(metadata=(("bot", "v2"),))
    for narrow in (
        {"until": date(2025, 12, 31)},
        {"metadata": (("bot", "v1"),)},
        {"metadata": (("email", "a@example.org"),)},
        {"metadata": (("user_id", "one"),), "since": date(2026, 1, 1)},
    ):
        with pytest.raises(ExportError, match="fewer than 10 people"):
            report(**narrow)


def test_a_report_cannot_be_narrowed_to_what_was_read(database, tmp_path):
    with pytest.raises(ExportError, match="only dates and metadata"):
        to_file(
            database,
            ExportOptions("period-report", Filter(verdict=Verdict.FINE)),
            tmp_path / "a.md",
        )
    to_file(database, ExportOptions("period-report"), tmp_path / "a.md")
    assert not missing(text_of(tmp_path / "a.md"), "This is a draft", "Received: 0")
