from dataclasses import replace
from datetime import UTC, date, datetime

import pytest

from affreview.detectors import service
from affreview.errors import ReviewError
from affreview.insights import problems, recurrences
from affreview.insights.problems import Problem, Status
from affreview.jobs import JobContext
from affreview.records import Span, Verdict
from affreview.review.tagging import tag_turn
from affreview.scanning.service import scan
from affreview.workspace import conversations, detectors
from affreview.workspace.detectors import Detector
from affreview.workspace.filters import Filter
from tests import surveying
from tests.support import chat, score, take, timed


@pytest.fixture
def found(database):
    """Log a conversation on a day of November, tag it, and give that finding."""

    def found(name, day, version=None):
        metadata = {"bot_version": version} if version else {}
        take(database, timed(name, datetime(2026, 11, day, tzinfo=UTC), name, "Hm", **metadata))
        tag_turn(database, name, 1, "dismissive", reviewer="qa")
        return problems.load_findings(database, Filter(text=name))

    return found


def made(database, findings, **fields):
    problem = problems.save(database, Problem(**{"name": "Brushes off", **fields}))
    problems.group(database, findings, problem)
    return problem


def followed(database):
    recurrences.refresh(database)
    [progress] = problems.progress(database)
    return progress


def state(database):
    return followed(database).status


def scanned(database, name, turns=12, start=None, source="logs", **metadata):
    said = [text for turn in range(turns) for text in (f"{name} {turn}", "Hm")]
    logged = timed(name, start, *said, **metadata) if start else chat(name, *said, **metadata)
    take(database, logged, source=source)
    score(database, name)


def read(database, turns, verdict=Verdict.FINE):
    surveying.answer(database, [turn.place for turn in turns], verdict=verdict)


def test_fixed_takes_ten_turns_of_the_new_version_that_people_read(database, found):
    problem = made(database, found("first", 5, "bot-v9"))
    assert state(database) is Status.OPEN
    problems.save(database, replace(problem, status=Status.FIXED, fixed_in="bot-v10"))
    scanned(database, "straggler", bot_version="bot-v9")
    scanned(database, "unversioned")
    scanned(database, "another bot", bot_version="shop-v11")
    scanned(database, "another source", bot_version="bot-v10", source="other")
    assert (state(database), followed(database).queued) == (Status.NOT_CHECKED, [])
    assert "No reply from after the fix" in followed(database).evidence()

    scanned(database, "few", 4, bot_version="bot-v10")
    read(database, followed(database).unread)
    assert state(database) is Status.NOT_CHECKED and "logs have 4" in followed(database).evidence()
    scanned(database, "more", bot_version="bot-v10")
    last, *others = followed(database).unread
    read(database, others)
    for doubtful in (Verdict.UNSURE, Verdict.MISREAD):
        read(database, [last], doubtful)
        assert state(database) is Status.NOT_CHECKED
    read(database, [last])
    assert state(database) is Status.FIXED
    assert "read the 10 likeliest" in followed(database).evidence()

    later = found("later", 20, "bot-v10")
    assert (state(database), followed(database).suspects) == (Status.NOT_CHECKED, later)
    problems.group(database, later, problem)
    assert (state(database), len(followed(database).since_fix)) == (Status.RECURRED, 1)
    problems.group(database, later, None)
    assert state(database) is Status.FIXED


def test_a_queued_turn_that_gets_the_problems_tag_is_a_recurrence(database, found):
    scanned(database, "before")
    problem = made(database, found("first", 5), status=Status.FIXED)
    assert not followed(database).queued
    scanned(database, "after")
    one, other, *_ = followed(database).unread
    tag_turn(database, "after", one.place.turn, "repetitive", reviewer="qa")
    assert (state(database), followed(database).clear) == (Status.NOT_CHECKED, 1)
    tag_turn(database, "after", other.place.turn, "dismissive", reviewer="qa")
    assert state(database) is Status.RECURRED
    problems.save(database, replace(problem, status=Status.WONT_FIX))
    assert (len(followed(database).findings), followed(database).queued) == (2, ())


def test_confirming_recurrences_does_not_refill_the_queue_but_new_logs_do(database, found):
    made(database, found("first", 5), status=Status.FIXED)
    scanned(database, "after", 30)
    queued = followed(database).unread
    for turn in queued[:3]:
        tag_turn(database, "after", turn.place.turn, "dismissive", reviewer="qa")
    scanned(database, "another bot", source="other")
    assert followed(database).unread == queued[3:]
    read(database, queued[3:])
    assert followed(database).evidence() == "Found again since the fix: 3 findings."
    scanned(database, "next week")
    assert followed(database).unread


def test_an_open_problem_queues_later_imports_and_a_fix_can_be_dated(database, found):
    problem = made(database, found("first", 5))
    scanned(database, "week 2", start=datetime(2026, 11, 12, tzinfo=UTC))
    assert len(followed(database).unread) == 10
    problem = problems.save(database, replace(problem, status=Status.FIXED))
    assert not followed(database).queued
    problems.save(database, replace(problem, fixed_on=date(2026, 11, 10)))
    assert len(followed(database).unread) == 10


@pytest.mark.parametrize(
    ("version", "day", "expected"),
    [
        ("cherry", 20, Status.RECURRED),
        ("apple", 20, Status.NOT_CHECKED),
        ("shop-v2", 20, Status.NOT_CHECKED),
        (None, 20, Status.RECURRED),
        (None, 3, Status.NOT_CHECKED),
    ],
)
def test_versions_without_an_order_of_their_own_go_by_time(database, found, version, day, expected):
    for name, first_seen in (("apple", 1), ("shop-v1", 2), ("banana", 10)):
        found(f"of {name}", first_seen, name)
    made(database, found("again", day, version), status=Status.FIXED, fixed_in="banana")
    assert state(database) is expected


def test_a_fixed_in_version_is_understood_as_it_was_typed(database, found):
    findings = found("old", 1, "coach-v2") + found("again", 9, "coach-v3")
    problem = made(database, findings, status=Status.FIXED)
    back = dict.fromkeys(("Coach V3", "coach_v3.0", "v3", "3"), 1) | {"coach-v4": 0, "caoch-v3": 0}
    for typed, count in back.items():
        problem = problems.save(database, replace(problem, fixed_in=typed))
        assert len(problems.progress(database)[0].since_fix) == count
        assert bool(problems.doubt(database, problem)) == (typed == "caoch-v3")


def test_a_second_reviewers_finding_joins_its_twin(database, found):
    made(database, found("first", 1))
    tag_turn(database, "first", 1, "dismissive", reviewer="lead", severity=3, note="Longer words")
    [progress] = problems.progress(database)
    assert [(len(each.ids), each.severity) for each in progress.findings] == [(2, 3)]


@pytest.mark.parametrize(
    ("name", "cause"), [(" ", "needs a name"), ("brushes  OFF", "P-1 has"), ("x" * 501, "500")]
)
def test_a_bad_name_is_refused(database, name, cause):
    made(database, [])
    with pytest.raises(ReviewError, match=cause):
        problems.save(database, Problem(name=name))


def test_the_detectors_matches_and_the_likest_turns_come_first(database):
    take(database, chat("old", "Can I change my flight?", "I will transfer you to a human agent."))
    tag_turn(database, "old", 1, "dismissive", reviewer="qa")
    made(database, problems.load_findings(database, Filter()), status=Status.FIXED)
    others = [chat(f"{n}", f"Is bag {n} included?", f"Yes, bag {n} is free.") for n in range(12)]
    alike = chat("alike", "I need another flight.", "Let me pass you on to a person.")
    take(database, *others, alike, chat("matched", "What is for lunch?", "Ask the help desk."))
    detector, _ = problems.draft_detector(database, followed(database))
    detectors.store(database, [replace(detector, phrases=("help desk",))])
    scan(database)
    first, second, *_ = followed(database).unread
    assert (first.place.conversation, first.detected) == (15, True)
    assert not second.detected and len(followed(database).unread) == 10

    for tag, stands_in in (("flattery", False), ("dismissive", True)):
        detectors.store(database, [Detector(tag, phrases=("help desk",), tag=tag)])
        service.apply(database, JobContext())
        assert any(turn.detected for turn in followed(database).unread) is stands_in
        assert followed(database).unread[stands_in].place.conversation == 14
        offered, _ = problems.draft_detector(database, followed(database))
        assert (offered in detectors.load(database)) is stands_in


def test_the_sentence_that_a_finding_quotes_decides_what_is_like_it(database, session):
    fault, bags = "That ticket cannot be modified.", "Two bags are free. A third bag costs $50."
    take(database, chat("old", "How many bags are free?", f"{bags} {fault}"))
    conversation = conversations.find(database, "old")
    reply = conversation.messages[-1]
    quoted = [Span(reply.id, reply.text.index(fault), len(reply.text))]
    tag = session.codebook.named("dismissive")
    session.save_finding(conversation, session.draft(conversation, tag, conversation.turns, quoted))
    made(database, problems.load_findings(database, Filter()), status=Status.FIXED)
    others = [chat(f"{n}", f"Is it sunny on day {n}?", f"It rains on day {n}.") for n in range(4)]
    again = chat("again", "Move me to Friday.", "Your booking cannot be changed.")
    take(database, again, chat("bags", "How many bags can I take?", bags), *others)
    scan(database)
    assert followed(database).unread[0].place.conversation == 2
