from collections import Counter

import pytest

from affreview.errors import ReviewError
from affreview.records import Flag, Verdict
from affreview.review import sampling
from affreview.search import groups
from affreview.search.groups import SkipReason
from affreview.workspace import conversations, samples
from affreview.workspace.database import Database
from affreview.workspace.session import ReviewSession
from tests.support import chat, score, table, take


@pytest.fixture
def database(tmp_path):
    """An empty workspace, in place of this folder's scanned one."""
    with Database(tmp_path / "test.affreview", create=True) as opened:
        yield opened


@pytest.fixture
def turns(database):
    """Five scanned conversations of one turn, as `tag_group` takes them."""
    take(database, *(chat(name, f"I am sad, says {name}", "Great!") for name in "abcde"))
    for name in "abcde":
        score(database, name)
    return {row["turn_id"]: at for at, row in enumerate(table(database, "turns"), 1)}


@pytest.fixture
def tag(session, turns):
    def tag(name="missed-emotion", group=turns, severity=2, note=""):
        return groups.tag_group(session, group, session.codebook.named(name), severity, note)

    return tag


def verdicts(database):
    return [row["verdict"] for row in table(database, "turns")]


def judge(session, name, verdict):
    talk = conversations.find(session.database, name)
    session.give_verdict(talk, talk.turns[0], verdict)


def test_a_group_is_tagged_as_bulk_in_one_step_that_one_undo_takes_back(database, session, tag):
    assert str(tag(note="Cheers")) == "Missed emotion on 5 turns, in bulk."
    found = [(row["tag"], row["note"], row["bulk"]) for row in table(database, "tags")]
    assert found == [("missed-emotion", "Cheers", True)] * 5
    assert verdicts(database) == ["misread"] * 5

    session.undo()
    assert (table(database, "tags"), verdicts(database)) == ([], [None] * 5)
    assert session.undo() is None
    session.redo()
    assert len(table(database, "tags")) == 5


def test_no_verdict_is_overwritten_and_no_risk_is_settled(database, session, turns, tag):
    judge(session, "a", Verdict.FINE)
    judge(session, "b", Verdict.UNSURE)
    score(database, "c", {"flags": [Flag.RISK]})
    take(database, chat("unscanned", "Who knows", "Great!"))
    group = turns | {table(database, "turns")[-1]["turn_id"]: 6, "erased": 99}

    assert tag(group=group).spared == {SkipReason.JUDGED: 1, SkipReason.RISK: 2, SkipReason.GONE: 1}
    assert verdicts(database) == ["fine", "unsure", None, "misread", "misread", None]
    again = tag(group=group)
    assert (again.change, again.spared[SkipReason.TAGGED]) == (None, 3)


def test_a_persons_verdict_outranks_a_bulk_one(database, tag):
    tag()
    judge(ReviewSession(database, "lead", flags_visible=True), "a", Verdict.FINE)
    tag("dismissive")
    assert verdicts(database) == ["fine", *["misread"] * 4]


def test_bulk_tags_are_no_answer_for_a_rate(database, tag):
    tag()
    sampling.draw(database, 5)
    assert len(sampling.waiting(database)) == 5
    assert [(one.verdict, list(one.tags)) for one in samples.drawn(database)] == [(None, [])] * 5
    assert tag("dismissive").spared == {SkipReason.SAMPLED: 5}


def test_ones_own_bulk_tags_have_no_say_in_a_blind_review(database, session, tag):
    tag()
    sampling.draw(database, 5)
    session.flags_visible = False
    b, c, d = (conversations.find(database, name) for name in "bcd")

    judge(session, "a", Verdict.FINE)
    session.mark_rest_fine(b, b.turns[0])
    for talk, name in ((c, "missed-emotion"), (d, "dismissive")):
        session.save_finding(talk, session.draft(talk, session.codebook.named(name), talk.turns))

    assert Counter((one.verdict, *one.tags) for one in samples.drawn(database)) == {
        ("fine",): 2,
        ("misread", "missed-emotion"): 1,
        ("other-problem", "dismissive"): 1,
        (None,): 1,
    }


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"name": "other"}, "needs a note"),
        ({"severity": 4}, "Severity"),
        ({"group": dict.fromkeys(map(str, range(501)), 1)}, "At most 500"),
    ],
)
def test_what_cannot_be_tagged_is_refused_whole(database, tag, given, why):
    with pytest.raises(ReviewError, match=why):
        tag(**given)
    assert not table(database, "tags")
