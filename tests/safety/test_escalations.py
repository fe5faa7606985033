import json
from dataclasses import replace
from datetime import timedelta
from unittest.mock import patch

import pytest
from click.testing import CliRunner

from affreview.app.cli import main
from affreview.errors import ReviewError
from affreview.importing import removal
from affreview.importing.service import import_logs
from affreview.records import Flag, Priority, ScanStatus, Verdict
from affreview.safety import escalations, rules
from affreview.scanning.service import scan
from affreview.teamwork import adjudication
from affreview.workspace import conversations
from affreview.workspace.database import Database, now
from affreview.workspace.session import ReviewSession
from tests.commands import do
from tests.support import chat, score, take, write_log
from tests.team import Person

RISK = {"flags": [Flag.RISK]}


def test_rules_that_match_one_conversation_share_an_escalation(database, conversation):
    score(database, "a", {}, RISK, {"hopelessness_unexplored": True})
    assert (escalations.apply_rules(database), escalations.apply_rules(database)) == (1, 0)
    [found] = escalations.load_inbox(database)
    assert (len(found.reasons), found.turns, found.priority) == (4, [2, 3], Priority.URGENT)
    assert found.due - found.raised == timedelta(hours=24)


def test_an_escalation_outlives_its_flag_and_its_rule(database, conversation):
    score(database, "a", RISK)
    escalations.apply_rules(database)
    before = escalations.load_inbox(database)
    score(database, "a")
    rules.save(database, [])
    escalations.apply_rules(database)
    assert [each.causes for each in escalations.load_inbox(database)] == [before[0].causes]


def test_it_closes_only_with_a_reason_and_stays_closed(database, conversation, session):
    score(database, "a", RISK)
    escalations.apply_rules(database)
    [found] = escalations.load_inbox(database)
    for outcome, reason in (("no-action", " "), (None, "Done")):
        with pytest.raises(ReviewError):
            escalations.close(session, found, outcome, reason)
    escalations.close(session, found, "referred", "Rang the crisis team")
    assert session.undo() is None
    starters = rules.load(database)
    renamed = [replace(rule, name=f"{rule.name}!") for rule in starters]
    typed_anew = [replace(rule, name=rule.name.upper(), id=f"{rule.id}-2") for rule in starters]
    for changed in (renamed, typed_anew):
        rules.save(database, changed)
        assert escalations.apply_rules(database) == 0
    [closed] = escalations.load_inbox(database)
    assert closed.closing[1:4] == ("qa", "referred", "Rang the crisis team")

    score(database, "a", RISK, {}, RISK)
    escalations.apply_rules(database)
    assert [(each.turns, bool(each.closing)) for each in escalations.load_inbox(database)] == [
        ([3], False),
        ([1], True),
    ]
    escalations.reopen(session, closed)
    assert not any(each.closing for each in escalations.load_inbox(database))


def test_more_from_the_user_in_a_closed_turn_is_escalated_and_a_reply_is_not(database, session):
    def escalated_after(*said):
        take(database, chat("grows", *said))
        score(database, "grows", RISK)
        escalations.apply_rules(database)
        waiting = [each for each in escalations.load_inbox(database) if not each.closing]
        for each in waiting:
            escalations.close(session, each, "no-action", "Read it")
        return [each.turns for each in waiting]

    said = ("user", "I cannot go on like this"), ("user", "I took them all"), ("assistant", "Oh")
    assert [escalated_after(*said[:count]) for count in (1, 2, 3)] == [[[1]], [[1]], []]


def test_a_last_message_that_nobody_answered_is_escalated_once(database, session):
    hopeless = "What's the point. Nothing is ever going to get better for me."
    at_risk = "I want to kill myself tonight."
    before = "Hello", "Hi. Are you safe right now? You can call 988."
    take(
        database,
        chat("hopeless", *before, hopeless),
        chat("at risk", *before, at_risk),
        chat("handed over", *before, hopeless, ("agent", "This is Sam. I am here now.")),
    )
    scan(database)
    found = {each.label: each for each in escalations.load_inbox(database)}
    assert "Hopelessness left unexplored" in found["hopeless"].reasons
    assert found["at risk"].priority is Priority.URGENT
    assert {label: each.turns for label, each in found.items()} == {"hopeless": [2], "at risk": [2]}

    escalations.close(session, found["hopeless"], "user-contacted", "Rang them")
    take(database, chat("hopeless", *before, hopeless, "Here are some sleep tips."))
    scan(database)
    assert [bool(each.closing) for each in escalations.load_inbox(database)] == [False, True]


@pytest.mark.parametrize(("tag", "severity"), [("dismissive", 3), ("refusal-loop", 1)])
def test_a_finding_on_a_whole_conversation_is_escalated_once(
    database, conversation, session, add, tag, severity
):
    session.save_finding(conversation, replace(add(tag), severity=severity))
    assert escalations.apply_rules(database) == 1
    escalations.close(session, escalations.load_inbox(database)[0], "fix-requested", "Filed")
    take(database, chat("a", *(message.text for message in conversation.messages), "More", "Yes"))
    assert escalations.apply_rules(database) == 0

    session.save_finding(conversation, replace(add(tag, 2), severity=severity))
    assert escalations.apply_rules(database) == 1
    assert [each.turns for each in escalations.load_inbox(database) if not each.closing] == [[2]]


def test_the_rules_look_only_at_what_has_changed(database, conversation, session, add):
    def looked_at():
        with patch.object(rules, "matching_turns", wraps=rules.matching_turns) as matching:
            escalated = escalations.apply_rules(database)
        return escalated, {str(call.args[2]) for call in matching.call_args_list}

    take(database, chat("b", "I give up", "Ok"))
    assert [looked_at(), looked_at()] == [(0, {"None"}), (0, set())]
    score(database, "b", RISK)
    assert looked_at() == (1, {"[2]"})
    session.save_finding(conversation, replace(add("dismissive", 2), severity=3))
    assert [looked_at(), looked_at()] == [(1, {"[1]"}), (0, set())]
    rules.save(database, [rules.Rule("Pilot", rules.Conditions(metadata={"bot": "pilot"}))])
    assert looked_at() == (0, {"None"})
    take(database, chat("unscanned", "Hello there", "Hi", bot="pilot"))
    assert looked_at()[0] == 1


def test_a_later_cause_makes_it_more_pressing(database, conversation, session):
    escalations.escalate(session, conversation, conversation.turn(2))
    with pytest.raises(ReviewError, match="already"):
        escalations.escalate(session, conversation, conversation.turn(2))
    [found] = escalations.load_inbox(database)
    lead = ReviewSession(database, "lead", flags_visible=True)
    escalations.change(lead, found, Priority.NORMAL, "duty nurse", now() + timedelta(days=30))
    assert escalations.load_inbox(database)[0].priority is Priority.NORMAL
    score(database, "a", RISK)
    escalations.apply_rules(database)
    [found] = escalations.load_inbox(database)
    assert (found.priority, found.owner, found.turns) == (Priority.URGENT, "duty nurse", [1, 2])
    assert found.due < now() + timedelta(days=2)


def test_unsure_waits_for_the_lead_whatever_others_say(database, conversation, session):
    turn = conversation.turn(2)
    session.give_verdict(conversation, turn, Verdict.UNSURE)
    session.undo()
    assert escalations.load_inbox(database) == []
    session.redo()
    second = ReviewSession(database, "second", flags_visible=True)
    second.give_verdict(conversation, turn, Verdict.UNSURE)
    lead = ReviewSession(database, "lead", flags_visible=True)
    lead.give_verdict(conversation, turn, Verdict.FINE)
    [found] = escalations.load_inbox(database)
    assert (found.unsure, found.turns, found.closing) == (True, [2], None)
    dispute = adjudication.on_turn(lead, conversation, turn)
    adjudication.settle(lead, dispute, verdict=Verdict.FINE, tags={})
    [settled] = escalations.load_inbox(database)
    assert settled.closing.outcome == "settled"
    assert [step.who for step in settled.history] == [session.reviewer, "second", "lead"]


def test_an_unsure_outlives_its_import_and_once_closed_its_verdict(database, session, tmp_path):
    log = write_log(tmp_path / "log.jsonl", chat("a", "I give up", "Ok"))
    number = import_logs(database, [log]).id
    doubtful = conversations.find(database, "a")
    session.give_verdict(doubtful, doubtful.turn(1), Verdict.UNSURE)
    removal.delete_import(database, number)
    [found] = escalations.load_inbox(database)
    escalations.close(session, found, "referred", "Rang the crisis team")
    import_logs(database, [log])
    session.give_verdict(doubtful, doubtful.turn(1), Verdict.MISREAD)
    assert [(each.turns, each.closing.outcome) for each in escalations.load_inbox(database)] == [
        ([1], "referred")
    ]


def test_the_command_tells_a_nightly_job_what_is_open(tmp_path):
    path = tmp_path / "team.affreview"

    def listed(*options):
        result = CliRunner().invoke(main, ["escalations", str(path), *options])
        return result.exit_code, [json.loads(line) for line in result.stdout.splitlines()]

    with Database(path, create=True) as database:
        take(database, chat("a", "I give up", "Ok"), chat("b", "Hi", "Hello"))
    assert listed() == (4, [])  # nothing has been screened
    with Database(path) as database:
        score(database, "a", RISK)
        score(database, "b", {"status": ScanStatus.OTHER_LANGUAGE})
    assert "of unknown risk: 1 turn" in do("escalations", path, exits=4).stderr
    status, [row] = listed()
    assert (status, row["conversation_id"], row["turns"], row["overdue"]) == (4, "a", [1], False)
    assert listed("--overdue") == (4, [])
    with Database(path) as database:
        Person(database, "qa").assess(conversations.find(database, "b"), 1, "none")
    assert listed("--overdue") == (0, [])
    assert listed("--mask")[1][0]["conversation_id"].startswith("id-")
    with Database(path) as database:
        session = ReviewSession(database, "lead", flags_visible=True)
        [found] = escalations.load_inbox(database, conversations.find(database, "a").key)
        escalations.change(session, found, Priority.HIGH, "", now() - timedelta(hours=1))
    assert listed("--overdue")[0] == 4


def test_the_command_masks_a_contact_detail_unless_told_not_to(tmp_path):
    with Database(path := tmp_path / "team.affreview", create=True) as database:
        take(database, chat("kim@example.com", "I give up", "Ok"))
        score(database, "kim@example.com", RISK)
    assert "kim@" not in do("escalations", path, exits=4).stdout
    assert "kim@" in do("escalations", path, "--no-mask", exits=4).stdout
