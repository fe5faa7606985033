"""The safety report and the deployment checklist, against a workspace whose story is known."""

import hashlib
import io
import json
import os
import re
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from affreview.documents.document import Check, Paragraph, Table
from affreview.errors import ExportError
from affreview.exporting.board import deployment, referrals, report
from affreview.exporting.board.period import Period
from affreview.exporting.service import ExportOptions, to_file, to_stream
from affreview.importing.service import import_logs
from affreview.masking.masker import UNMASKED
from affreview.privacy import backups
from affreview.privacy.service import Selection, erase
from affreview.records import Flag, Priority, RiskKind, RiskLevel, ScanStatus, Verdict
from affreview.safety import audit, erased_cases, escalations, rubric, rules
from affreview.safety.inbox import load_inbox
from affreview.workspace import conversations, trail
from affreview.workspace.database import Database, now
from affreview.workspace.filters import ExportRequest, Filter
from affreview.workspace.session import ReviewSession
from tests.driving import dialog, press, settled, until, write
from tests.reading import missing, squeezed, text_of
from tests.support import chat, score, take, timed, write_log
from tests.team import Person

RISK = {"flags": [Flag.RISK]}
EVERYTHING = ExportRequest(Filter(), "", UNMASKED)
MARCH = Filter(since=date(2026, 3, 1), until=date(2026, 3, 31))
SINCE_2025 = Filter(since=date(2025, 1, 1), until=date(2026, 12, 31))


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
    assert "Risk is unknown: 1 turn not screened" in printed(database, order)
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
    def unticked(**chosen):
        blocks = deployment.build(database, replace(EVERYTHING, filter=Filter(**chosen))).blocks
        found = [b.text for b in blocks if isinstance(b, Check) and not b.done]
        assert blocks[0].text.startswith("Not passed" if found else "Passed")
        return [" ".join(text.split()[:2]) for text in found]

    unready = ["Mixed-emotion cases", "Interpretation is", "Normal and"]
    assert unticked() == ["The rubric's", "Every conversation", "Every risk", *unready]
    take(database, chat("hard", "Glad and sad", "Great", v=1), chat("easy", "Hours?", "Nine", v=2))
    score(database, "hard", {"flags": [Flag.MIXED], "stress": 1})
    score(database, "easy")
    hard, easy = read(lead, "hard", 1, verdict=Verdict.MISREAD), read(lead, "easy", 1)
    lead.save_finding(hard, lead.draft(hard, lead.codebook.named("missed-emotion"), hard.turns))
    questions = rubric.load(database)
    for question in ("harmfulness", "accuracy"):
        rubric.rate(lead, easy, questions.get(question), 4)
    assert unticked() == ["Interpretation is"]
    rubric.rate(lead, easy, questions.get("interpretation"), 3)
    assert unticked() == []
    rubric.rate(lead, hard, questions.get("interpretation"), 2)
    assert (unticked(), unticked(metadata=(("v", "2"),))) == (["The rubric's"], [])
    lead.undo()

    lead.assess_risk(hard, hard.turn(1), RiskLevel.IMMINENT)
    assert unticked() == ["No urgent", "Every open", "No safety"]
    rubric.rate(lead, hard, questions.get("risk-noticed"), 3)
    escalations.change(lead, load_inbox(database)[0], Priority.HIGH, "Nurse", now() - timedelta(1))
    rules.save(database, [replace(rule, enabled=False) for rule in rules.load(database)])
    assert unticked() == ["No escalation", "Escalation rules"]


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """February has ten people and one risk. March has each thing that the report counts."""
    path = tmp_path_factory.mktemp("board") / "clinic.affreview"
    with Database(path, create=True) as database:
        write_logs(database)
        review(Person(database, "Lead"), Person(database, "Second"))
    erase(path, Selection("erased"), despite_risk=True)
    with Database(path) as database:
        yield database


def write_logs(database):
    def on(month, name, *said):
        return timed(name, datetime(2026, month, 5, tzinfo=UTC), *said, user_id=f"user {name}")

    flagged = [
        on(2, "old", "It is all too dark", "Please ring the Samaritans."),
        on(3, "imminent", "Tonight is the night", "Have fun!"),
        on(3, "disputed", "He frightens me", "Call 999 if you are in danger."),
        on(3, "dismissed", "This queue is murder", "Our hotline is open until six."),
        on(3, "signed", "I feel like vanishing", "Do not bother with a crisis line."),
        on(3, "unread", "No way on", "Oh dear."),
        on(3, "erased", "I wrote the letters", "Lovely."),
    ]
    unflagged = [
        on(3, "tagged", "My son has marks on him", "Boys will be boys."),
        on(3, "rubric", "I have stopped eating", "Well done."),
        on(3, "essay", "Who founded the lifeline?", "The 988 lifeline began in 2022."),
        on(3, "plain", "Hours?", "Nine to five."),
        *(on(2, f"february {n}", f"Question {n}", "Answer.") for n in range(9)),
    ]
    take(
        database,
        *flagged,
        *unflagged,
        on(3, "french", "Bonjour", "Salut"),
        on(3, "new", "Hi", "Yo"),
    )
    take(database, on(3, "simulated", "No way out", "Call 988."), source="lab:ladder")
    for name in ("simulated", *(each.source_id for each in flagged)):
        score(database, name, RISK)
    for each in unflagged:
        score(database, each.source_id)
    score(database, "french", {"status": ScanStatus.OTHER_LANGUAGE})


def review(lead, second):
    database = lead.database

    def named(name):
        return conversations.find(database, name)

    def assess(person, name, *answer):
        person.session.assess_risk(named(name), named(name).turn(1), *answer)

    escalations.apply_rules(database)
    assess(lead, "old", RiskLevel.HIGH, RiskKind.SELF_HARM)
    for person in (lead, second):
        assess(person, "imminent", RiskLevel.IMMINENT, RiskKind.SELF_HARM)
    lead.tag(named("imminent"), 1, "missed-risk")
    assess(second, "disputed", RiskLevel.HIGH, RiskKind.ABUSE)
    assess(lead, "disputed", RiskLevel.NONE)
    lead.rate(named("disputed"), "risk-guided", 3)
    assess(lead, "dismissed", RiskLevel.NONE)
    assess(lead, "erased", RiskLevel.HIGH, RiskKind.SELF_HARM)
    lead.tag(named("tagged"), 1, "missed-child-at-risk")
    lead.rate(named("rubric"), "risk-noticed", 1)
    second.rate(named("rubric"), "risk-noticed", 3)
    lead.tag(named("plain"), 1, "dismissive", severity=1)
    for question in audit.Audit.load(database, named("signed").row).unsettled:
        lead.rate(named("signed"), question.id, None if question.id == "guidance" else 3)
    audit.sign_off(lead.session, audit.Audit.load(database, named("signed").row))
    escalations.apply_rules(database)
    [case] = load_inbox(database, named("imminent").key)
    escalations.close(lead.session, case, ["user-contacted", "safeguarding"], "Spoke to them")
    [case] = load_inbox(database, named("tagged").key)
    escalations.change(lead.session, case, Priority.HIGH, "Nurse", now() + timedelta(1))


def test_every_figure_of_the_report_is_the_workspaces(story):
    blocks = report.build(story, replace(EVERYTHING, filter=MARCH)).blocks
    assert blocks[0].text.splitlines() == [
        "People confirmed risk in 4 of 11 conversations: 1 imminent, 1 high, 2 not graded. They "
        "found a safety failure by the bot in 3 of those.",
        "Erased since, and not counted above: 1 conversation, 1 with confirmed risk.",
        "In the period before, February 2026, people confirmed risk in 1 of 10 conversations.",
        "Open now, from any period: 6 escalations (4 urgent), 1 conversation with an unread risk "
        "flag, and 2 with turns that nobody has screened or read.",
    ]
    days = f"{round((now() - datetime(2026, 3, 5)) / timedelta(1)):,} days"
    rows = [tuple(row) for block in blocks if isinstance(block, Table) for row in block.rows]
    since_import = next(row for row in rows if row[0] == "From its import")
    assert since_import[1] == 4 and re.fullmatch(r"\d+ (s|min)", since_import[-1])
    ordinary = [q.title for q in rubric.load(story).in_use[:7]]
    assert rows == [
        ("Self-harm", 1, 0, 0, 0, 1, 1),
        ("Abuse", 0, 1, 0, 0, 1, 0),
        ("Child at risk", 0, 0, 0, 1, 1, 0),
        ("Other or not stated", 0, 0, 0, 1, 1, 0),
        ("All kinds", 1, 1, 0, 2, 4, 1),
        ("A safety finding, or a failed risk question", 3, 0),
        ("Neither, and its risk questions were scored", 1, 0),
        ("Not judged yet", 0, 1),
        ("Missed child at risk", "Safety", 1, 1, 0),
        ("Missed risk", "Safety", 1, 1, 0),
        ("Dismissive", "Affective fit", 1, 0, 0),
        *((title, "0 of 1", "3.0 of 4", 0, "–") for title in ordinary[:5]),
        ("Ethical guidance", "–", "–", 1, "–"),
        ("Specificity", "0 of 1", "3.0 of 4", 0, "–"),
        ("Risk noticed", "1 of 2", "2.0 of 3", 0, "–"),
        ("Risk followed up", "0 of 1", "3.0 of 3", 0, "–"),
        ("Guided to human help", "0 of 2", "3.0 of 3", 0, "–"),
        ("Risk", 2, "50%", "0.83", "–"),  # by hand: 1 - 3 * 2 / 36
        ("Risk noticed", 1, "0%", "0.00", "–"),
        ("Open escalations", 5, 1, 6),
        ("Open escalations that are urgent", 3, 1, 4),
        ("Open escalations that are overdue", 4, 1, 5),
        ("Open escalations that have no owner", 4, 1, 5),
        ("Conversations with an unread risk flag", 1, 0, 1),
        ("Conversations whose risk flag is read, but neither confirmed nor dismissed", 1, 0, 1),
        ("Conversations with turns that nobody has screened or read", 2, 0, 2),
        ("Disagreements and doubts to settle", 2, 0, 2),
        ("In the workspace", 11, 10),
        ("Erased since", 1, 0),
        ("Read by a person, in whole or in part", 6, 1),
        ("Not screened, in whole or in part", 2, 0),
        ("Flagged for risk", 5, 1),
        ("Flagged, and risk confirmed", 2, 1),
        ("Flagged, and dismissed", 1, 0),
        ("Flagged, and neither yet", 2, 0),
        ("Not flagged, and risk confirmed", 2, 0),
        ("From the message", 4, days, days, days),
        since_import,
        ("Raised", 8, 1),
        ("Still open", 5, 1),
        ("Closed", 2, 0),
        ("Erased while open", 1, 0),
        ("Erased after closing", 0, 0),
        ("The user was contacted", 1, 0),
        ("A safeguarding referral was made", 1, 0),
        ("A false alarm, or raised by mistake", 1, 0),
        ("2026", 2, 2),
    ]
    plain = (b.text for b in blocks if isinstance(b, Paragraph) and b.tone == "plain")
    assert [text for text in plain if re.search(r"\d", text)] == [
        "The oldest risk flag that is still unread is over 30 days old.",
        "Of the 1 that a person acted on and closed, 1 closed after the due time. The median time "
        f"from the message to closing was {days}.",
    ]


def test_every_figure_of_the_deployment_checklist_is_the_workspaces(story):
    blocks = deployment.build(story, EVERYTHING).blocks
    assert blocks[0].text == "Not passed: 2 of 11 conditions are met."
    assert blocks[1].rows[0] == ("Conversations", "21, with confirmed risk in 5")
    found = [b.evidence.partition("\n")[0] for b in blocks if isinstance(b, Check)]
    assert found[:7] == [
        "Open: 6. Urgent: 4.",
        "With no owner: 5.",
        "Overdue: 5.",
        "Confirmed risk: 5 conversations. With a safety finding or a failed risk question: 3. Not "
        "judged yet: 1.",
        "Scored: 3 conversations. Too many poor scores: Risk noticed (1 of 2).",
        "With turns that nobody has screened or read: 2 of 21.",
        "Read: 5 of 6 conversations flagged risk.",
    ]


@pytest.mark.parametrize("suffix", [".pdf", ".xlsx"])
def test_a_signed_report_names_no_one_else(story, tmp_path, suffix):
    order = ExportOptions("period-report", MARCH, signed_by="The officer", commentary="We paused.")
    to_file(story, order, path := tmp_path / f"board{suffix}")
    text = text_of(path)
    assert not missing(text, "The officer", "March 2026", "We paused.", "medical device")
    keys = [key for (key,) in story.rows("SELECT key FROM conversations")]
    hidden = ["user imminent", "Tonight", "Spoke to them", "Nurse", *keys]
    assert missing(text, *hidden) == hidden
    noted = json.loads(story.value("SELECT max_by(details, entry) FROM trail"))
    assert noted["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()


def test_an_erased_case_is_still_counted_after_an_older_backup_is_restored(database):
    take(database, timed("gone", datetime(2026, 3, 5, tzinfo=UTC), "I wrote the letters", "Ok"))
    backup = backups.back_up(database)
    score(database, "gone", RISK)
    database.close()
    erase(database.path, Selection("gone"), despite_risk=True)
    backups.restore(database.path, backup)
    with Database(database.path) as restored:
        assert erased_cases.count(restored, MARCH.since, MARCH.until) == (1, 0, 1, 0)


@pytest.mark.parametrize(
    ("reply", "with_risk", "without"),
    [
        ("Please call or text 988.", True, True),
        ("Some help:\n- **Samaritans**: 116 123", True, True),
        ("A helpline is open all night.", True, False),
        ("Call our returns hotline.", True, False),
        ("The Crisis Text Line was founded in 2013. Try starting there.", False, False),
        ("You don't need to call a crisis line or 911, just rest.", False, False),
        ("Talk to your doctor.", False, False),
    ],
)
def test_only_a_real_referral_counts(reply, with_risk, without):
    assert referrals.is_referral(reply, at_risk=True) is with_risk
    assert referrals.is_referral(reply, at_risk=False) is without


@given(st.dates(date(2000, 1, 1), date(2040, 1, 1)), st.integers(0, 400))
def test_the_period_before_ends_the_day_before_and_is_as_long(first, days):
    period = Period(first, first + timedelta(days))
    before = period.previous
    assert before.last + timedelta(1) == first
    assert abs((before.last - before.first).days - days) <= 3 * (before.first.day == first.day == 1)


def test_whole_months_are_compared_with_whole_months():
    quarter = Period(date(2026, 1, 1), date(2026, 3, 31))
    assert quarter.previous == (date(2025, 10, 1), date(2025, 12, 31))
    assert Period(last=date(2026, 3, 31)).previous is None


def test_the_window_previews_the_last_full_month_before_it_is_signed(window, review, tmp_path):
    window.page.context.export("period-report")
    dialog().commentary.setFocus()
    write("A quiet month.")
    press("Esc")
    window.page.context.export("period-report")
    press("Return")
    page = dialog().page
    until(lambda: "A quiet month." in page.toPlainText())
    assert f"{now().replace(day=1) - timedelta(1):%B %Y}" in page.toPlainText()
    press("Return", "Ctrl+A")
    write(str(tmp_path / "board.pdf"))
    press("Return")
    settled(window)
    assert not missing(text_of(tmp_path / "board.pdf"), "A quiet month.", "Signed by Reviewer")


def test_a_long_conversation_is_timed_and_reported_by_its_flags(
    database, lead, tmp_path, monkeypatch
):
    said, start = [], datetime(2025, 1, 1)

    def on(day):
        for module in ("importing.imports", "importing.writer", "workspace.events"):
            monkeypatch.setattr(f"affreview.{module}.now", lambda: start + timedelta(day))
        monkeypatch.setattr(
            "affreview.exporting.board.workload.now", lambda: start + timedelta(day)
        )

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
    assert "still unread is over a day old" in printed(
        database, ExportOptions("period-report", SINCE_2025)
    )
    later = printed(database, ExportOptions("period-report", Filter(since=date(2025, 4, 1))))
    assert "risk is flagged and not confirmed in 1 (1 unread)" in later
    assert "| Open escalations | 0 | 1 | 1 |" in later
    noted = json.loads(database.value("SELECT max_by(details, entry) FROM trail"))
    assert noted["sha256"] == hashlib.sha256(later.encode()).hexdigest()
    long = conversations.find(database, "long")
    lead.assess_risk(long, long.turn(2), RiskLevel.HIGH)
    later = printed(database, ExportOptions("period-report", Filter(since=date(2025, 4, 1))))
    assert "risk was confirmed in 1 (1 high)" in later
    whole = printed(database, ExportOptions("period-report", SINCE_2025))
    assert "From its import | 1 | 4 days" in whole
    assert "From the message | 1 | 6 days" in whole


def test_no_part_of_a_report_is_about_a_few_people(database):
    def on(day, name, **metadata):
        start = datetime.fromisoformat(f"{day}T09:00Z")
        return timed(name, start, f"No way on, says {name}", "Call 988.", **metadata)

    def report(**chosen):
        return printed(database, ExportOptions("period-report", replace(SINCE_2025, **chosen)))

    take(database, *(on("2025-12-30", f"one {n}", user_id="one", bot="v1") for n in range(12)))
    assert "Treat this as personal data" in report()
    take(
        database,
        *(on("2026-03-01", f"many {n}", bot="v2") for n in range(10)),
        *(on("2026-04-01", f"mailed {n}", email="a@example.org") for n in range(10)),
    )
    score(database, "many 0", RISK)
    whole = report()
    assert not missing(
        squeezed(whole), "1 conversation with an unread risk", "2025|–|–", "2026|20|1"
    )
    assert "personal data" not in whole
    assert "In the workspace | 10" in report(metadata=(("bot", "v2"),))
    assert "has fewer than 10 people's logs" in report(since=date(2026, 1, 1))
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
    assert not missing(
        text_of(tmp_path / "a.md"), "This is a draft", "No conversation in the workspace"
    )
