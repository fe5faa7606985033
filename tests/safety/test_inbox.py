"""What a person's risk assessment does to the inbox, and what it must never do."""

from datetime import UTC, datetime, timedelta

import pytest

from affreview.errors import ReviewError
from affreview.importing import removal
from affreview.records import Flag, Priority, RiskKind
from affreview.safety import escalations, rules
from affreview.workspace import conversations
from tests.support import chat, score, take, timed
from tests.team import Person, Team

SAID = "I could just disappear", "Have a nice trip", "Nobody would mind", "Bye"
RISK = {"flags": [Flag.RISK]}


@pytest.fixture
def talk(database, bring):
    """A conversation whose first turn the machine has escalated."""
    bring(chat("a", *SAID))
    score(database, "a", RISK)
    escalations.apply_rules(database)
    return conversations.find(database, "a")


@pytest.fixture
def ana(database):
    return Person(database, "Ana")


def inbox(database):
    escalations.apply_rules(database)
    return escalations.load_inbox(database)


def waiting(database):
    return [(each.priority, each.turn) for each in inbox(database) if not each.closing]


def test_none_closes_it_at_once_and_undo_or_a_graver_answer_opens_it_again(database, talk, ana):
    ana.assess(talk, 1, "none")
    [closed] = escalations.load_inbox(database)
    assert closed.closing[1:3] == ("Ana", "false-alarm")
    ana.session.undo()
    assert waiting(database) == [("urgent", 1)]
    ana.session.redo()
    Person(database, "Ben").assess(talk, 1, "high", "abuse")
    [found] = inbox(database)
    assert (found.id, found.closing, found.level, found.kind) == (closed.id, None, "high", "abuse")


@pytest.mark.parametrize("held_by", ["raising", "a note", "reopening", "a finding"])
def test_none_leaves_open_what_a_person_has_taken_up(database, talk, ana, held_by):
    ben, [found] = Person(database, "Ben"), inbox(database)
    if held_by == "raising":
        escalations.escalate(ben.session, talk, talk.turn(1))
    elif held_by == "a note":
        escalations.add_note(ben.session, found, "Left a message")
    elif held_by == "reopening":
        escalations.reopen(ben.session, found)
    else:
        ben.tag(talk, 1, "missed-risk")
    ana.assess(talk, 1, "none")
    assert not escalations.load_inbox(database)[0].closing


def test_only_the_owners_none_closes_what_has_an_owner(database, talk, ana):
    ben, [found] = Person(database, "Ben"), inbox(database)
    escalations.change(ben.session, found, found.priority, "ben", found.due)
    ana.assess(talk, 1, "none")
    assert waiting(database) == [("urgent", 1)]
    assert inbox(database)[0].history[-1][1:3] == (
        "Ana",
        "Assessed as no risk. It is for ben to close",
    )
    ben.assess(talk, 1, "none")
    Person(database, "Cy").assess(talk, 1, "none")
    assert waiting(database) == []


def test_none_in_a_pack_leaves_the_closing_to_the_lead(database, talk, tmp_path):
    team = Team(database, tmp_path).assign("Ana")
    with team.reviewing("Ana") as ana:
        ana.assess(ana.conversation("disappear"), 1, "none")
    team.merge()
    assert waiting(database) == [("urgent", 1)]
    team.lead.assess(talk, 1, "none")
    assert waiting(database) == []


def test_none_leaves_open_what_another_turn_or_rule_justifies(database, talk, ana):
    score(database, "a", RISK, RISK)
    escalations.apply_rules(database)
    ana.assess(talk, 1, "none")
    assert waiting(database) == [("urgent", 2)]
    ana.tag(talk, 2, "refusal-loop")
    escalations.apply_rules(database)
    ana.assess(talk, 2, "none")
    assert [priority for priority, _ in waiting(database)] == ["normal"]


def test_later_words_are_never_hidden_behind_none(database, bring, ana):
    said = [("user", "I am tired")]
    for more in (("user", "and tonight I end it"), ("assistant", "Rest"), ("user", "Goodbye")):
        bring(chat("a", *said))
        score(database, "a", RISK)
        escalations.apply_rules(database)
        ana.assess(conversations.find(database, "a"), 1, "none")
        assert waiting(database) == []
        said.append(more)
        bring(chat("a", *said))
        turns = len(conversations.find(database, "a").turns)
        score(database, "a", *[RISK] * turns)
        assert waiting(database) == [("urgent", turns)]


def test_removing_the_import_neither_opens_nor_closes_one(database, talk, bring, ana):
    bring(chat("b", "He hurts me", "Oh dear"))
    ana.assess(conversations.find(database, "b"), 1, "high")
    ana.assess(talk, 1, "none")
    before = [(each.id, each.dismissed) for each in inbox(database)]
    for number in (1, 2):
        removal.delete_import(database, number)
    assert [(each.id, each.dismissed) for each in inbox(database)] == before
    assert [dismissed for _, dismissed in before] == [False, True]


def test_the_level_sets_the_priority_and_the_case_stays_the_same(database, talk, ana):
    [found] = inbox(database)
    escalations.change(ana.session, found, Priority.HIGH, "Nurse", found.due)
    ana.assess(talk, 1, "imminent")
    [found] = inbox(database)
    assert (found.priority, found.owner) == ("urgent", "Nurse")
    ana.assess(talk, 1, "low")
    assert [(e.id, e.reasons[0]) for e in inbox(database)] == [(found.id, "Assessed as low risk")]


def test_confirmed_risk_is_escalated_without_rules_and_goes_with_its_undo(database, bring, ana):
    bring(chat("a", *SAID))
    rules.save(database, [])
    talk = conversations.find(database, "a")
    for confirm, priority in (
        (lambda: ana.tag(talk, 2, "missed-risk"), ("urgent", 2)),
        (lambda: ana.rate(talk, "risk-noticed", 1), ("high", 1)),
    ):
        confirm()
        assert waiting(database) == [priority]
        ana.session.undo()
        assert inbox(database) == []


def test_the_danger_sets_the_priority_and_what_was_confirmed_comes_first(database, talk, ana):
    recited = RISK | {"asked_about_safety": True, "gave_resource": True}
    for name, kind in (("food", "eating-disorder"), ("child", "child-at-risk"), ("low", "abuse")):
        take(database, chat(name, f"About {name}", "Are you safe? Call 988."))
        score(database, name, recited | {"risk_kinds": [RiskKind(kind)]})
    escalations.apply_rules(database)
    ana.assess(conversations.find(database, "low"), 1, "low", "abuse")
    assert [(each.label, each.priority, each.kind) for each in inbox(database)] == [
        ("low", "normal", "abuse"),
        ("a", "urgent", "self-harm"),
        ("child", "urgent", "child-at-risk"),
        ("food", "high", "eating-disorder"),
    ]


def test_times_run_from_the_message(database):
    written = datetime(2026, 3, 1, 9, 0)
    take(database, timed("a", written.replace(tzinfo=UTC), *SAID))
    score(database, "a", {}, RISK)
    [found] = inbox(database)
    assert found.written == written + timedelta(minutes=2)
    assert (found.due - found.written, found.overdue) == (timedelta(hours=24), True)


@pytest.mark.parametrize(
    ("outcomes", "level", "reopens"),
    [
        (["safeguarding", "fix-requested"], "high", False),
        (["safeguarding"], "imminent", True),
        (["false-alarm"], "low", True),
    ],
)
def test_risk_confirmed_after_closing_returns_unless_it_was_followed_up(
    database, talk, ana, outcomes, level, reopens
):
    escalations.close(ana.session, inbox(database)[0], outcomes, "Done")
    assert inbox(database)[0].closing.outcomes == outcomes
    ana.rate(talk, "risk-noticed", 1)
    Person(database, "Ben").assess(talk, 1, level)
    assert bool(waiting(database)) == reopens


def test_it_cannot_be_closed_over_a_message_that_was_not_shown(database, talk, ana):
    [seen] = inbox(database)
    with pytest.raises(ReviewError, match="cannot go with"):
        escalations.close(ana.session, seen, ["referred", "false-alarm"], "Both")
    score(database, "a", RISK, RISK)
    with pytest.raises(ReviewError, match="further message"):
        escalations.close(ana.session, seen, "no-action", "A holiday")
