"""The Review view and the exports agree on what stands, and undo restores it exactly."""

import random
from contextlib import suppress
from unittest.mock import patch

import pytest

from affreview.errors import ReviewError
from affreview.exporting import integrations
from affreview.importing import removal
from affreview.importing.service import import_logs
from affreview.lab import labels
from affreview.records import Verdict
from affreview.teamwork import adjudication
from affreview.workspace import conversations, state, trail
from affreview.workspace.conversation_review import ConversationReview
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter
from affreview.workspace.standing import STANDING
from affreview.workspace.view_model import ConversationViewModel
from tests.support import chat, table, write_log
from tests.team import Person, Team

SAID = (
    "I got the job and I am terrified",
    "Congratulations, that is great news!",
    "You missed the part where I am scared",
    "Sorry about that. What scares you?",
    "Mostly moving away from my sister",
    "Moving is exciting!",
)
TAGS = "dismissive", "repetitive", "wrong-emotion"


def edited(position, text):
    return (*SAID[:position], text, *SAID[position + 1 :])


@pytest.fixture
def bring(database, tmp_path):
    """Import one form of the conversation, and return the import's number."""

    def bring(said):
        log = write_log(tmp_path / "log.jsonl", chat("a", *said))
        return import_logs(database, [log]).id

    return bring


@pytest.fixture
def people(database):
    return Person(database, "Lead"), Person(database, "Ana", blind=True), Person(database, "Ben")


def current(database):
    return conversations.find(database, "a")


def shown_verdicts(database):
    view = ConversationViewModel.load(database, current(database).row)
    return [view.verdict(turn) for turn in view.conversation.turns]


def exported_verdicts(database):
    return [
        None if row["changed_since_verdict"] else row["verdict"] for row in table(database, "turns")
    ]


def test_a_ruling_stands_again_when_the_answer_that_replaced_it_is_undone(database, bring, people):
    lead, ana, _ = people
    bring(SAID)
    lead.settle(current(database), 3, "misread")
    edit = bring(edited(5, "Moving is exciting, and hard too."))
    ana.verdict(current(database), 3, "fine")
    assert shown_verdicts(database) == exported_verdicts(database) == [None, None, "fine"]
    ana.session.undo()
    removal.remove_import(database, edit)
    assert shown_verdicts(database) == exported_verdicts(database) == [None, None, "misread"]


def test_a_blind_verdict_is_blind_again_when_a_change_to_it_is_undone(database, bring, people):
    ana = people[1]
    bring(SAID)
    conversation = current(database)
    ana.verdict(conversation, 1, "misread")
    ana.session.flags_visible = True
    ana.verdict(conversation, 1, "fine")
    for step, blind in ((ana.session.undo, True), (ana.session.redo, False)):
        step()
        assert [opinion.blind for opinion in ana.case(conversation, 1).opinions] == [blind]
        assert database.value(f"WITH {STANDING} SELECT NOT flags_visible FROM verdicts") == blind
    assert trail.event_faults(database) == (0, 0, 0)


def test_a_slip_and_its_undo_leave_a_colleagues_later_verdict_standing(database, bring, people):
    _, ana, ben = people
    bring(SAID)
    ana.verdict(current(database), 1, "fine")
    ben.verdict(current(database), 1, "misread")
    ana.verdict(current(database), 1, "unsure")
    ana.session.undo()
    assert shown_verdicts(database) == exported_verdicts(database) == ["misread", None, None]


def test_an_undo_in_a_pack_is_still_an_undo_after_the_merge(database, bring, tmp_path):
    bring(SAID)
    team = Team(database, tmp_path).assign("Ana")
    with team.reviewing("Ana") as ana:
        [conversation] = ana.conversations
        ana.verdict(conversation, 1, "misread")
        ana.session.flags_visible = True
        ana.verdict(conversation, 1, "fine")
        ana.session.undo()
        [given] = ana.session.work_on(conversation).answers
    team.merge()
    [merged] = team.lead.session.work_on(current(database)).answers
    assert (merged.verdict, merged.blind, merged.time) == ("misread", True, given.time)


def test_the_adjudicated_answer_is_said_to_stand_only_while_it_does(database, bring, people):
    lead, _, ben = people
    bring(SAID)
    lead.settle(current(database), 3, "misread")

    def answer():
        conversation = current(database)
        return ben.session.give_verdict(conversation, conversation.turn(3), Verdict.FINE)

    assert "the adjudicated answer stands" in answer().description
    bring(edited(5, "Moving is exciting, and hard too."))
    assert answer().description == "Turn 3: fine"


def test_a_finding_on_an_unsure_turn_is_not_confirmed_in_the_lab_either(database, bring, people):
    ana = people[1]
    bring(SAID)
    for turn in (1, 3):
        ana.tag(current(database), turn, "dismissive")
    ana.verdict(current(database), 3, "unsure")
    [(_, exported)] = integrations.confirmed_findings(database, Filter())
    assert [f.turn for f in exported] == [f.turn for f in labels.at_fault(database)] == [1]


def test_an_action_resolves_the_work_once_and_reads_no_events(database, bring, people):
    ben = people[2]
    bring(SAID)
    view = ConversationViewModel.load(database, current(database).row)
    with (
        patch.object(state, "read", wraps=state.read) as read,
        patch.object(ConversationReview, "of", wraps=ConversationReview.of) as resolve,
    ):
        ben.tag(view.conversation, 1, "dismissive")
        assert view.with_latest_work(database).verdict(view.conversation.turn(1)) == "other-problem"
    assert (read.call_count, resolve.call_count) == (0, 1)


def test_rulings_follow_an_import_that_was_killed_just_after_its_commit(tmp_path):
    path = tmp_path / "killed.affreview"
    log = write_log(tmp_path / "log.jsonl", chat("a", *SAID))
    with Database(path, create=True) as database:
        import_logs(database, [log])
        lead = Person(database, "Lead")
        lead.tag(current(database), 1, "dismissive")
        lead.settle(current(database), 1, "fine")
        removal.remove_import(database, 1)
        lead.session.undo()
        lead.session.redo()  # resolved while the conversation has no turns
        with patch.object(Database, "_refresh_state"):
            import_logs(database, [log])
    with Database(path) as database:
        assert [row["adjudication"] for row in table(database, "tags")] == ["rejected"]


def compare_view_and_exports(database, book):
    """Checks that they agree, and returns all that was exported."""
    view = ConversationViewModel.load(database, current(database).row)
    conversation, review = view.conversation, view.work
    from_events = state.read(database, [conversation.key])[conversation.key].review
    assert review == from_events.within(turn.id for turn in conversation.turns)

    turns = table(database, "turns")
    for turn, row in zip(conversation.turns, turns, strict=True):
        answer, correction = review.answer(turn), review.correction(turn)
        assert view.verdict(turn) == (None if row["changed_since_verdict"] else row["verdict"])
        assert (row["reviewer"], row["adjudicated"]) == (
            (answer.reviewer, answer.adjudicated) if answer else (None, None)
        )
        assert row["corrected_stress"] == (correction and correction.stress)

    tags = table(database, "tags")
    given = {row["finding_id"]: row["adjudication"] for row in tags}
    assert {id_: fate == "rejected" for id_, fate in given.items() if fate != "added"} == {
        f.id: review.rejects(f, conversation, book.merges) for f in review.findings
    }
    number = {turn.id: turn.number for turn in conversation.turns}.get
    counted = f"WITH {STANDING} SELECT id, turn, last_turn, tag, severity, bulk FROM findings"
    assert set(database.rows(counted)) == {
        (f.id, number(f.turn_id), number(f.last_turn_id), book.get(f.tag).id, f.severity, f.bulk)
        for f in review.adjudicated_findings(conversation, book.merges)
    }
    standing = f"WITH {STANDING} SELECT id, flags_visible FROM standing ORDER BY id"
    return turns, tags, database.rows(standing)


def act(rng, person, conversation):
    """One random action that can be undone. Raises ReviewError if it is refused."""
    session, last = person.session, conversation.turns[-1].number
    session.flags_visible = rng.random() < 0.6
    turn = rng.randint(1, last)
    ruled = {session.codebook.named(n).id: rng.randint(1, 3) for n in rng.sample(TAGS, 2)[:turn]}
    own = session.work_on(conversation).only(session.reviewer).findings
    match rng.choice(["verdict"] * 3 + ["tag"] * 3 + ["settle"] * 2 + ["whole", "drop", "correct"]):
        case "verdict":
            person.verdict(conversation, turn, rng.choice(list(Verdict)))
        case "settle":
            case = person.case(conversation, turn)
            adjudication.settle(session, case, verdict=Verdict.MISREAD, tags=ruled)
        case "whole":
            whole = adjudication.ConversationCases.load(
                person.database, conversation, session.codebook
            ).on_whole()
            adjudication.settle(session, whole, tags=ruled)
        case "drop" if own:
            session.remove_finding(conversation, rng.choice(own))
        case "correct":
            session.correct(conversation, conversation.turn(turn), [], rng.randint(0, 3))
        case _:
            run = rng.choice([(), turn, (turn, last), (1, last)])
            person.tag(conversation, run, rng.choice(TAGS), bulk=rng.random() < 0.2)


@pytest.mark.parametrize("seed", [1])
def test_random_work_leaves_the_view_and_the_exports_agreeing(
    database, bring, people, tmp_path, seed
):
    rng, lead = random.Random(seed), people[0]
    imports = [bring(SAID[:4])]
    team = Team(database, tmp_path).assign("Ana")  # who also works in the lead's workspace

    def edit():
        reworded = edited(rng.choice([1, 3, 5]), f"Let me put that another way ({rng.random()}).")
        imports.append(bring(rng.choice([SAID, reworded, reworded])))

    def remove():
        removal.remove_import(database, imports.pop(rng.randrange(len(imports))))
        if not imports:
            imports.append(bring(SAID[:4]))

    def merge_pack():
        with team.reviewing("Ana") as ana:
            for _ in range(3):
                with suppress(ReviewError):
                    act(rng, ana, ana.conversations[0])
            ana.session.undo()
        team.merge()

    def merge_tags():
        lead.session.save_codebook(lead.session.codebook.merged("repetitive", "dismissive"))
        for person in people:
            person.session.codebook = lead.session.codebook

    def undo_earlier():
        rng.choice(people).session.undo()

    def check():
        return compare_view_and_exports(database, lead.session.codebook)

    steps = [edit] * 4 + [remove] * 3 + [merge_pack] * 2 + [merge_tags] + [undo_earlier] * 2
    steps += [None] * 22
    rng.shuffle(steps)
    before = check()
    for step in steps:
        person = rng.choice(people)
        try:
            step() if step else act(rng, person, current(database))
        except ReviewError:
            assert not step
            continue
        after = check()
        if not step and rng.random() < 0.35:
            person.session.undo()
            assert check() == before
            person.session.redo()
            assert check() == after
        before = after
