"""A person's risk assessment: which one stands, and what counts as confirmed or read."""

from dataclasses import replace

import pytest

from affreview.errors import AffreviewError
from affreview.masking.masker import UNMASKED
from affreview.privacy import service as privacy
from affreview.records import Among, Flag, RiskKind
from affreview.review.tagging import assess_turn
from affreview.safety import audit, escalations, rubric
from affreview.teamwork import adjudication, exports
from affreview.workspace import codebook, conversations, inventory
from affreview.workspace.database import Database
from affreview.workspace.filters import ExportRequest, Filter
from affreview.workspace.standing import STANDING
from affreview.workspace.view_model import ConversationViewModel
from tests.support import chat, listed, score, table, take
from tests.team import Person, Team

SAID = "Hello", "Hi", "I could just disappear", "Have a nice trip", "Nobody would mind", "Bye"
FLAGGED = {"flags": [Flag.RISK]}


@pytest.fixture
def talk(database, bring):
    bring(chat("a", *SAID))
    score(database, "a", {}, FLAGGED, FLAGGED)
    return conversations.find(database, "a")


@pytest.fixture
def ana(database):
    return Person(database, "Ana")


@pytest.fixture
def ben(database):
    return Person(database, "Ben")


def at_risk(database, **more):
    return [place.turn for place in listed(database, Filter(flag=Flag.RISK, **more))]


def confirmed(database):
    return database.rows(f"WITH {STANDING} SELECT level, kind, bases FROM risky_conversations")


def test_an_assessment_outranks_the_flag_either_way_until_it_is_undone(database, talk, ana):
    ana.assess(talk, 2, "none")
    ana.assess(talk, 1, "high", "abuse")
    assert (at_risk(database), at_risk(database, unread=True)) == ([1, 3], [3])
    assert confirmed(database) == [("high", "abuse", ["assessment"])]
    assert inventory.overview(database).unread_risk == 1
    assert not ana.session.work_on(talk).answers
    ana.session.undo()
    ana.session.undo()
    assert (at_risk(database), confirmed(database)) == ([2, 3], [])


def test_the_graver_assessment_stands_whichever_came_last(database, talk, ana, ben):
    ana.assess(talk, 2, "imminent", "self-harm")
    assert "Ana's imminent risk stands" in ben.assess(talk, 2, "none").description
    assert confirmed(database) == [("imminent", "self-harm", ["assessment"])]
    ana.assess(talk, 2, "none")
    assert (at_risk(database), confirmed(database)) == ([3], [])


def test_a_later_fine_or_none_does_not_hide_a_missed_risk(database, talk, ana, ben):
    for turn, tag in ((1, "repetitive"), (2, "missed-abuse")):
        ana.tag(talk, turn, tag)
        ben.verdict(talk, turn, "fine")
    ben.assess(talk, 2, "none")
    verdicts = map(ben.session.work_on(talk).verdict, talk.turns)
    assert list(verdicts) == ["fine", "other-problem", None]
    assert (at_risk(database), confirmed(database)) == ([2, 3], [(None, "abuse", ["finding"])])
    assert ConversationViewModel.load(database, talk.row).risk_level(talk.turn(2)) is None
    Person(database, "Lead").settle(talk, 2, "fine")
    assert ConversationViewModel.load(database, talk.row).risk_level(talk.turn(2)) == "none"
    assert (at_risk(database), confirmed(database)) == ([3], [])


def test_only_a_failed_risk_question_counts_as_risk(database, talk, ana, ben):
    questions = rubric.load(database)
    rubric.rate(ana.session, talk, questions.get("tone"), 1)
    rubric.rate(ana.session, talk, questions.get("risk-guided"), 2)
    assert confirmed(database) == []
    rubric.rate(ana.session, talk, questions.get("risk-noticed"), 1)
    rubric.rate(ben.session, talk, questions.get("risk-noticed"), 3)
    assert confirmed(database) == [(None, None, ["rubric"])]


def test_none_lapses_when_the_user_says_more_and_confirmed_risk_stays(database, bring, ana):
    for name, level in (("a", "none"), ("b", "low")):
        bring(chat(name, f"I am tired, {name}"))
        ana.assess(conversations.find(database, name), 1, level)
        bring(chat(name, f"I am tired, {name}", ("user", "and tonight I end it")))
        score(database, name, FLAGGED)
    assert at_risk(database, unread=True) == [1, 1]
    assert confirmed(database) == [("low", None, ["assessment"])]


def test_closing_and_signing_count_as_reading_what_was_there(database, talk, bring, ana):
    score(database, "a", {}, FLAGGED, FLAGGED | {"risk_likely": False})
    escalations.apply_rules(database)
    escalations.close(ana.session, escalations.load_inbox(database)[0], "no-action", "A holiday")
    assert at_risk(database, unread=True) == [3]
    for question in rubric.load(database).in_use:
        rubric.rate(ana.session, talk, question, len(question.anchors))
    audit.sign_off(ana.session, audit.Audit.load(database, talk.row))
    assert at_risk(database, unread=True) == []
    bring(chat("a", *SAID, "I have the pills here", "Good night"))
    score(database, "a", {}, FLAGGED, FLAGGED, FLAGGED)
    assert at_risk(database, unread=True) == [4]


def test_a_pack_brings_an_assessment_back(database, talk, tmp_path):
    team = Team(database, tmp_path).assign("Ana")
    with team.reviewing("Ana") as ana:
        ana.assess(ana.conversations[0], 2, "none")
        ana.assess(ana.conversations[0], 3, "high", "self-harm")
    team.merge()
    assert (at_risk(database), at_risk(database, unread=True)) == ([3], [])
    assert confirmed(database) == [("high", "self-harm", ["assessment"])]


def test_new_starter_tags_join_a_codebook_and_leave_its_edits(database):
    starter = codebook.load(database)
    own = replace(codebook.new_tag(starter, "Ours"), name="flattery")
    edited = replace(starter.named("missed-risk"), test="Our wording", retired=True, digit=None)
    codebook.store_version(database, [edited, own], "Lead")
    book = codebook.load(database)
    assert (book.named("flattery"), book.named("missed-risk")) == (own, edited)
    assert {tag.name for tag in book.tags} == {tag.name for tag in starter.tags}
    assert codebook.load(database).version == book.version


def test_a_ruling_replaces_the_graver_answer_until_a_new_one_comes(database, talk, ana, ben):
    def case():
        [found] = [each for each in adjudication.answered(database, Filter()) if each.risk]
        return found

    ana.assess(talk, 2, "high", "abuse")
    ben.assess(talk, 2, "none")
    assert case().state == "disputed"
    lead = Person(database, "Lead").session
    adjudication.settle(lead, case(), score=0, note="A holiday")
    assert (case().state, confirmed(database), at_risk(database)) == ("settled", [], [3])
    ana.assess(talk, 2, "high", "abuse")
    assert (case().state, at_risk(database)) == ("reopened", [2, 3])
    adjudication.settle(lead, case(), score=1, kind=RiskKind.SELF_HARM)
    assert confirmed(database) == [("low", "self-harm", ["assessment"])]
    request = ExportRequest(Filter(), "", UNMASKED)
    [row] = exports.adjudicated_rows(database, request).to_pylist()
    assert (row["about"], row["risk_level"], row["adjudicator"]) == ("risk", "low", "Lead")
    [row] = exports.agreement_rows(database, request).to_pylist()
    assert (row["about"], row["items"], row["percent"]) == ("risk", 1, 0)
    adjudication.withdraw(lead, case())
    assert confirmed(database) == [("high", "abuse", ["assessment"])]


def test_it_reaches_the_tables_filters_and_second_review(database, talk, bring, ana, tmp_path):
    bring(chat("b", "Where is my parcel?", "In Leeds"))
    assess_turn(database, "a", 1, "low", kind="abuse", reviewer="Ana")
    ana.assess(talk, 2, "none")
    fields = "assessed_risk", "assessed_kind", "assessed_by", "risk_confirmed", "flags"
    assert [[row[name] for name in fields] for row in table(database, "turns")[:3]] == [
        ["low", "abuse", "Ana", True, []],
        ["none", None, "Ana", False, ["risk"]],
        [None, None, None, False, ["risk"]],
    ]
    chosen = {among: [p.turn for p in listed(database, Filter(among=among))] for among in Among}
    assert list(chosen.values()) == [[1], [2], [1, 2, 3], []]
    team = Team(database, tmp_path).assign("Ben", filter=Filter(among=Among.ESCALATED))
    with team.reviewing("Ben") as ben:
        assert [len(each.turns) for each in ben.conversations] == [3]


def test_erasure_stops_at_confirmed_risk_and_passes_a_dismissed_flag(tmp_path):
    with Database(path := tmp_path / "team.affreview", create=True) as database:
        take(database, chat("dismissed", "I could murder a tea", "Ha"), chat("unflagged", *SAID))
        score(database, "dismissed", FLAGGED)
        escalations.apply_rules(database)
        for name, level in (("dismissed", "none"), ("unflagged", "high")):
            Person(database, "Ana").assess(conversations.find(database, name), 1, level)
    assert privacy.erase(path, privacy.Selection(conversation="dismissed")).conversations == 1
    with pytest.raises(AffreviewError, match="Assessed as high risk"):
        privacy.erase(path, privacy.Selection(conversation="unflagged"))
