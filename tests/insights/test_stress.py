import pytest

from affreview.errors import ReviewError
from affreview.insights import breakdowns
from affreview.insights.breakdowns import Counts, Threshold
from affreview.records import Verdict
from affreview.workspace import conversations
from tests.support import chat, score, take


def test_conversations_are_split_by_an_adjustable_threshold(database, session):
    names = "calm", "mixed", "torn", "not scanned"
    take(database, *(chat(name, name, "Yes", "And", "So") for name in names))
    score(database, "calm")
    score(database, "mixed", {"stress": 1})
    score(database, "torn", {"stress": 2}, {"stress": 3})
    calm, torn = (conversations.find(database, name) for name in ("calm", "torn"))
    session.give_verdict(torn, torn.turns[0], Verdict.FINE)
    assert breakdowns.stress_counts(database) == Counts(1, 0, 2, 1, unknown=1)

    breakdowns.set_stress_threshold(database, Threshold(level=1, turns=2))
    assert breakdowns.stress_counts(database) == Counts(2, 0, 1, 1, unknown=1)
    assert "at least 2 turns at stress level 1" in breakdowns.stress_threshold(database).words
    for turn in calm.turns:
        session.correct(calm, turn, ["joy", "fear"], 2)
    assert breakdowns.stress_counts(database).stress == 2
    with pytest.raises(ReviewError):
        breakdowns.set_stress_threshold(database, Threshold(level=0))
