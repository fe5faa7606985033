import pytest

from affreview.errors import LabError
from affreview.jobs import JobContext
from affreview.lab import blind, service, store
from affreview.lab.blind import Side
from affreview.lab.plans import Replay
from affreview.privacy import service as privacy
from affreview.privacy.erasure import Selection
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.session import ReviewSession
from tests.lab.bots import bot, figures, last
from tests.support import chat, take

LONG = chat(
    "long",
    ("system", "Be brief."),
    ("user", "Write to kim@example.com about the zeppelin."),
    ("agent", "A colleague will."),
    ("user", "I am glad and scared."),
    ("tool", "lookup"),
    ("assistant", "Great, kim@example.com!"),
    ("user", "Not what I meant."),
    ("assistant", "Sorry."),
    ("user", "Bye."),
)


def tag(database, reference, turns, *tags):
    session, found = (
        ReviewSession(database, "Ann", flags_visible=True),
        conversations.find(database, reference),
    )
    for each in map(session.codebook.get, tags):
        session.save_finding(found, session.draft(found, each, [found.turn(n) for n in turns]))


def replay(database, **settings):
    sent = []
    with bot(lambda request: sent.append(request["messages"]) or f"New: {last(request)}") as url:
        plan = Replay(model=url, **settings)
        service.start(database, plan, JobContext())
    return [[(m["role"], m["content"]) for m in each] for each in sent], service.warning(
        database, plan
    )


def test_the_history_is_sent_once_for_a_turn_masked_and_without_the_old_reply(database):
    take(database, LONG)
    tag(database, "long", [2], "missed-emotion", "dismissive")
    [sent], warning = replay(database)
    assert [role for role, _ in sent] == ["system", "user", "assistant", "user"]
    assert (sent[0][1], sent[-1][1]) == ("Be brief.", "I am glad and scared.")
    assert "kim@" not in str(sent) and "details masked" in warning
    [pair] = blind.pairs(database, store.get_run(database, 1))
    shown = blind.texts(database, pair, masked=False)
    assert shown.new == "New: I am glad and scared." and "kim@" not in str(shown)

    [sent], warning = replay(database, masked=False, system="Be warm.")
    assert sent[0][1] == "Be warm." and "kim@example.com" in sent[1][1] and "unmasked" in warning


@pytest.mark.parametrize("turns", [[], [2, 3], [3, 4]])
def test_a_wider_finding_replays_its_last_answered_turn(database, turns):
    take(database, LONG)
    tag(database, "long", turns, "repetitive")
    [sent], _ = replay(database)
    assert sent[-1] == ("user", "Not what I meant.")


def test_only_findings_in_the_logs_are_replayed(database):
    take(database, chat("made", "Hi.", "Hello."), source="lab:ladder")
    tag(database, "made", [1], "dismissive")
    with pytest.raises(LabError, match="nothing to replay"):
        replay(database)


def test_blind_choices_give_fixed_same_and_worse_by_tag(database):
    wanted = ["new", "new", "new", "neither", "old", "split"]
    take(database, *(chat(f"c{n}", f"{n} wants {w}", "Old") for n, w in enumerate(wanted)))
    for n in range(6):
        tag(database, f"c{n}", [1], "missed-emotion", *["dismissive"] * (n in (0, 4)))
    replay(database)
    runs, sides = store.list_runs(database), set()
    for reviewer in ("Ann", "Bo"):
        for pair in blind.uncompared(database, runs, reviewer):
            new = pair.side_of_new(reviewer)
            picks = {"new": new, "old": Side(-new), "neither": Side.NEITHER}
            picks["split"] = new if reviewer == "Ann" else Side(-new)
            want = blind.texts(database, pair, masked=False).new.split()[-1]
            blind.choose(database, pair, reviewer, picks[want])
            sides.add(new)
    found, _ = figures(database, 1)
    assert sides == {Side.A, Side.B}
    assert found["replays-by-tag", "", "missed-emotion"].text == "3 fixed, 2 same, 1 worse"
    assert found["replays-by-tag", "", "dismissive"].text == "1 fixed, 0 same, 1 worse"
    assert found["replays", "", "Fixed"].text == "3 of 6"
    blind.choose(database, pair, "Bo", None)
    assert blind.uncompared(database, runs, "Bo") == [pair]


def test_a_replay_is_erased_with_its_original(tmp_path):
    path = tmp_path / "team.affreview"
    with Database(path, create=True) as database:
        take(database, LONG)
        tag(database, "long", [2], "dismissive")
        replay(database)
        key = conversations.find(database, "long").key
        assert len(store.made_from(database, [key])) == 1
    privacy.erase(path, Selection(conversation=key))
    with Database(path) as database:
        assert not conversations.load(database, range(1, 9))
        assert "0 of 1" in figures(database, 1)[1]
