from random import Random

import pytest

from affreview.records import Flag, ScanStatus, Verdict
from affreview.workspace import conversations, inventory, listing
from affreview.workspace.filters import Filter
from affreview.workspace.session import ReviewSession
from tests.support import chat, listed, score, take


@pytest.mark.parametrize(
    "chosen",
    [Filter(), Filter(text="3"), Filter(flag=Flag.MISREAD), Filter(Flag.RISK, unread=True)],
)
def test_every_step_of_a_list_is_a_beginning_of_the_whole(database, monkeypatch, chosen):
    chance = Random(0)
    take(database, *(chat(str(n), f"one {n}", "a", f"two {n}", "b") for n in range(16)))
    for n in range(15):
        ties = [chance.choice([0.2, 0.7, 0.9]) for _ in range(2)]
        flagged = ([Flag.MISREAD, Flag.RISK] * (chance.random() < 0.7) for _ in ties)
        given = zip(ties, flagged, strict=True)
        score(database, str(n), *({"misread": s, "risk": s, "flags": f} for s, f in given))
    in_one_step = listed(database, chosen)
    monkeypatch.setattr(listing, "_FIRST_STEP", 2)
    monkeypatch.setattr(listing, "_BEST_SCORES", 7)

    steps = [list(places) for places, _ in listing.places(database, chosen)]

    assert steps[-1] == in_one_step
    assert any(0 < len(step) < len(in_one_step) for step in steps)
    assert all(step == in_one_step[: len(step)] for step in steps)


def test_a_turn_that_changes_counts_as_neither_scanned_nor_read(database):
    take(database, chat("a", "help"), chat("b", "hola"), chat("c", "help me", "no"))
    for name in "ac":
        score(database, name, {"flags": [Flag.RISK]})
    a, session = (
        conversations.find(database, "a"),
        ReviewSession(database, "qa", flags_visible=True),
    )
    session.give_verdict(a, a.turns[0], Verdict.FINE)
    score(database, "b", {"status": ScanStatus.OTHER_LANGUAGE})

    def counts():
        found = inventory.overview(database)
        return found.turns, found.reviewed, found.not_scanned, found.unscreened, found.unread_risk

    assert counts() == (3, 1, 0, 1, 1)
    take(database, chat("a", "help", "how?"), chat("b", "hola", "hola"))
    assert counts() == (3, 0, 2, 0, 1)
