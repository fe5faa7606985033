import pytest

from affreview.teamwork import service
from affreview.teamwork.packs import PackError, contents, store
from affreview.teamwork.packs.assigning import ListPlan
from affreview.workspace import conversations, remarks
from affreview.workspace.filters import Filter
from tests.support import chat, listed, table, take
from tests.team import PASSPHRASE, Team, cheap_keys


@pytest.fixture
def team(database, tmp_path):
    said = "My name is Zephrine", "Hello", "My dog died", "Great news!", "What?", "Sorry"
    take(database, chat("a", *said), chat("b", "Another", "Fine"))
    team = Team(database, tmp_path)
    conversation = team.lead.conversation("dog")
    team.lead.tag(conversation, 2, "missed-emotion", quote="Great news", note="Zephrine left")
    return team


def send(team, chosen, **plan):
    with cheap_keys():
        planned = ListPlan(["Ana"], chosen, **plan)
        [written] = service.assign(team.database, planned, team.folder, PASSPHRASE)
    team.packs["Ana"] = written.file
    return written


def test_only_the_listed_turns_are_assigned_and_they_come_with_masked_notes(team):
    written = send(team, Filter(text="dog"), message="Was Zephrine heard?")
    assert (written.conversations, written.turns) == (1, 1)
    with team.reviewing("Ana") as ana:
        assert listed(ana.database, remarks.assigned_turns(ana.database)) == [(1, 2)]
        [[remark]] = remarks.load(ana.database, 1).values()
        message, verdict, finding = remark.lines
        assert "heard?" in message and verdict == "Lead's verdict: misread."
        assert "missed-emotion" in finding and "“Great news”" in finding and "left" in finding
        assert "Zephrine" not in message + finding
        ana.rest_fine()
    team.merge()
    [progress] = store.progress(team.database)
    assert (progress.turns, progress.answered) == (1, 1)
    assert team.database.value("SELECT bool_and(flags_visible) FROM events WHERE reviewer = 'Ana'")


def test_only_the_turns_around_those_listed_leave_and_answers_come_back_to_their_turns(team):
    said = [text for n in range(1, 13) for text in (f"Question {n}", f"Answer {n}.")]
    take(team.database, chat("long", *said, ("system", "A private prompt")))
    turns = conversations.find(team.database, "long").turns
    chosen = Filter(turn_ids=tuple(turns[number - 1].id for number in (1, 6, 7, 12)))
    assert send(team, chosen, whole=True).context_turns == 8

    written = send(team, chosen)
    assert (written.conversations, written.turns, written.context_turns) == (1, 4, 4)
    pack = contents.read(written.file, contents.Pack, PASSPHRASE)
    sent = [message.text for each in pack.conversations for message in each.messages]
    assert sent == [*said[:4], *said[8:16], *said[20:]] and not pack.rubric
    assert pack.conversations[1].label.endswith("(excerpt)")
    with team.reviewing("Ana") as ana:
        to_review = listed(ana.database, remarks.assigned_turns(ana.database))
        assert sorted(to_review) == [(1, 1), (2, 6), (2, 7), (3, 12)]
        ana.tag(ana.conversation("Question 7"), 7, "missed-emotion", quote="Answer 7")
    team.merge()
    [found] = [row for row in table(team.database, "tags") if row["reviewer"] == "Ana"]
    assert (found["conversation_id"], found["turn"]) == ("long", 7)
    assert store.progress(team.database)[0].conversations == 1


def test_notes_can_stay_behind_and_an_empty_list_is_refused(team):
    send(team, Filter(text="dog"), with_notes=False)
    with team.reviewing("Ana") as ana:
        assert [its[0].lines for its in remarks.load(ana.database, 1).values()] == [[]]
    with pytest.raises(PackError, match="No turn is in that list"):
        send(team, Filter(turn_ids=()))
