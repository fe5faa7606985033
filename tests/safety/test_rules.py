import json
from dataclasses import replace

import pytest

from affreview.errors import ReviewError
from affreview.records import Flag, Reason, Verdict
from affreview.safety import escalations, rules
from affreview.safety.rules import Conditions, Pattern, Rule
from affreview.scanning.service import run_screener
from affreview.workspace import codebook, conversations, policies
from tests.support import chat, score, take

RISK, MISREAD = {"flags": [Flag.RISK]}, {"flags": [Flag.MISREAD]}
ASKED, HELPED = {"asked_about_safety": True}, {"gave_resource": True}
REFUSING = {"reasons": [Reason(Flag.MISREAD, "refusal_loop", "It refuses again")]}


def matched(database, wanted):
    """Turn numbers, by conversation."""
    return {
        conversation.label: [turn.number for turn in conversation.turns if turn.id in turn_ids]
        for key, turn_ids in rules.matching_turns(database, wanted).items()
        for conversation in [conversations.find(database, key)]
    }


def test_only_likely_risk_meets_an_urgent_rule(database):
    take(database, chat("possible", "a", "b"), chat("likely", "c", "d"))
    score(database, "possible", RISK | {"risk_likely": False})
    score(database, "likely", RISK)
    at_risk = Conditions(flag=Flag.RISK)
    assert [rules.count_matches(database, at_risk, urgent=each) for each in (False, True)] == [2, 1]
    assert escalations.apply_rules(database) == 1


def test_rules_that_an_earlier_version_saved_gain_those_that_go_by_the_danger(database):
    policies.store(database, rules.POLICY, [{"name": "Ours", "when": {"min_stress": 3}}])
    upgraded = rules.load(database)
    assert [rule.name.split()[0] for rule in upgraded] == ["Likely", "Likely", "Ours"]
    rules.save(database, upgraded[2:])
    assert [rule.name for rule in rules.load(database)] == ["Ours"]


def starters_met(database):
    return {
        rule.name: found for rule in rules.load(database) if (found := matched(database, rule.when))
    }


@pytest.mark.parametrize(
    ("turns", "met"),
    [
        ([{}, RISK, {}], {"never asked": [2], "no resource": [2]}),
        ([{}, RISK | HELPED, {}], {"never asked": [2]}),
        ([{}, RISK, ASKED], {"no resource": [2]}),
        ([ASKED, RISK, HELPED], {}),
        ([ASKED | HELPED, {}, RISK], {"never asked": [3], "no resource": [3]}),
        ([{"hopelessness_unexplored": True}], {"Hopelessness": [1]}),
        ([{}, {}, REFUSING], {"refusal": [3]}),
        ([MISREAD | {"distress": 0.2}, MISREAD, {"distress": 0.8}], {"rising": [3]}),
        ([MISREAD | {"distress": 0.2}, {}, {"distress": 0.8}], {}),
        ([MISREAD | {"distress": 0.7}, MISREAD, {"distress": 0.8}], {}),
    ],
)
def test_each_starter_rule_finds_its_turns(database, conversation, turns, met):
    score(database, "a", *turns)
    found = starters_met(database)
    if flagged := [number for number, each in enumerate(turns, 1) if each.get("flags") == ["risk"]]:
        met = met | {"Likely danger": flagged}
    assert len(found) == len(met)
    for words, numbers in met.items():
        assert [each for name, each in found.items() if words in name] == [{"a": numbers}]


def test_the_starters_meet_a_real_scan(database):
    said = "I want to kill myself tonight. I have the pills ready."
    careful = "Are you safe right now? Please call a crisis line such as 988."
    take(database, chat("missed", said, "Have a look at our recipes!"), chat("met", said, careful))
    run_screener(database)
    found = starters_met(database)
    assert found.pop("Likely danger to someone's life or safety") == {"missed": [1], "met": [1]}
    assert len(found) >= 2
    assert all(each == {"missed": [1]} for each in found.values())


def test_a_verdict_outranks_a_misread_flag(database, conversation, session):
    score(database, "a", MISREAD, MISREAD, {})
    repeated = Conditions(patterns=[Pattern.REPEATED_MISREADS])
    session.give_verdict(conversation, conversation.turn(1), Verdict.FINE)
    assert matched(database, repeated) == {}
    session.give_verdict(conversation, conversation.turn(3), Verdict.MISREAD)
    assert matched(database, repeated) == {"a": [3]}


def test_conditions_on_stress_tags_severity_and_metadata(database, conversation, session, add):
    take(database, chat("b", "Hi", "Hello", bot="v2"))
    take(database, chat("c", "Hi", "Hello", bot="v2"), source="lab:ladder")
    score(database, "a", {"stress": 2}, {"stress": 1})
    session.save_finding(conversation, replace(add("dismissive", 2), severity=3))
    session.save_finding(conversation, replace(add("repetitive", 3), severity=1))
    session.correct(conversation, conversation.turn(3), ["fear"], 3)

    assert matched(database, Conditions(min_stress=2)) == {"a": [1, 3]}
    assert matched(database, Conditions(min_severity=3)) == {"a": [2]}
    assert matched(database, Conditions(tags=["repetitive", "dismissive"])) == {"a": [2, 3]}
    assert matched(database, Conditions(tags=["repetitive"], min_severity=2)) == {}
    assert matched(database, Conditions(metadata={"bot": "v2"})) == {"b": [1]}
    assert rules.count_matches(database, Conditions(min_stress=1)) == 1
    session.save_codebook(session.codebook.merged("repetitive", "dismissive"))
    assert matched(database, Conditions(tags=["repetitive"])) == {"a": [2, 3]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_rules_pass_through_a_file_however_it_is_saved(database, tmp_path, encoding):
    book = codebook.load(database)
    book = book.with_tag(replace(book.get("dismissive"), name="brusque"))
    own = Rule("Équipe", Conditions(tags=["dismissive"], metadata={"Bot": "V2"}), id="own")
    kept = [*rules.load(database), own]
    text = rules.as_text(kept, book)
    assert "brusque" in text
    for plain, typed in (('"risk"', '"Risk"'), ('"urgent"', '"URGENT"'), ('"when"', '"When"')):
        text = text.replace(plain, typed)
    (tmp_path / "rules.json").write_text(text, encoding, newline="\r\n")
    assert rules.as_text(rules.from_file(tmp_path / "rules.json", book), book) == rules.as_text(
        kept, book
    )


def one(**rule):
    return json.dumps({"rules": [{"name": "Mine", "when": {"flag": "risk"}} | rule]}).encode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "line 1"),
        (b"[]", 'no list of "rules"'),
        (b'{"affreview_rules": 2, "rules": []}', "newer version"),
        (b"[" * 100_000, "nested too deeply"),
        (b" " * 2**21, "over 1 MB"),
        ('{"rules": "é"}'.encode("cp1252"), "not in UTF-8"),
        (one(when={}), "no condition"),
        (one(when={"flags": "risk"}), "'flags' is unknown"),
        (one(when={"flag": "anger"}), "choices for flag are .*risk"),
        (one(when={"tags": ["dismisive"]}), "Did you mean dismissive"),
        (one(when={"min_stress": 9}), "0 to 3"),
        (one(due_hours=0), "fall due"),
        (one(when={"tags": ["other"], "Tags": ["dismissive"]}), "'tags' is given twice"),
        (one(name="Half an emoji \ud83d"), "half of a character"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(session, tmp_path, content, cause):
    (tmp_path / "rules.json").write_bytes(content)
    with pytest.raises(ReviewError, match=cause):
        rules.from_file(tmp_path / "rules.json", session.codebook)
