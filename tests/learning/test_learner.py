import pytest

from affreview.importing import removal
from affreview.importing.service import import_logs
from affreview.inference import catalogue
from affreview.insights.rates import Survey
from affreview.jobs import JobContext
from affreview.learning import labels, service
from affreview.learning.service import Learner, learn
from affreview.records import Flag, TurnRef, Verdict
from affreview.review import batch, sampling
from affreview.safety import escalations
from affreview.scanning import models
from affreview.workspace import conversations, learnt, listing
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter
from affreview.workspace.session import ReviewSession
from tests import surveying, teaching
from tests.exploring import is_bad, judge_bots, two_bots
from tests.inference import miniature_exchange
from tests.support import chat, listed, score, table, take, write_log
from tests.teaching import COUNT, cheers, stalls

JUDGED = range(1, 41)
UNREAD = range(41, COUNT + 1)


def queue(database):
    best = listing.best_unread(database, Flag.MISREAD, COUNT)
    return [candidate.place.conversation for candidate in best]


def learnt_scores(database):
    return [row["learnt_score"] for row in table(database, "turns")]


def test_five_misreads_bring_their_like_in_and_push_false_flags_out(database):
    teaching.logs(database)
    teaching.judge(database, JUDGED)
    fixed, before = queue(database), table(database, "turns")
    assert set(fixed) == set(filter(cheers, UNREAD))

    learn(database)
    misreads = set(filter(stalls, UNREAD))
    assert set(queue(database)[: len(misreads)]) == misreads
    assert len(set(fixed) - set(queue(database))) > len(fixed) / 3
    assert {p.conversation for p in batch.todays(database, "qa", minutes=5).places} <= misreads
    assert all(0 < each < 1 for each in learnt_scores(database))
    assert [row | {"learnt_score": None} for row in table(database, "turns")] == before
    assert len(listed(database, Filter(flag=Flag.MISREAD, unread=True))) == len(fixed)

    [found] = learnt.in_or_out_of_queue(database, min(misreads)).values()
    alike = listed(database, learnt.as_filter(database, found.alike))
    assert alike == [TurnRef(row, 1) for row in JUDGED if stalls(row)]

    service.switch(database, on=False)
    learn(database)
    assert (queue(database), table(database, "turns")) == (fixed, before)


def test_a_conversations_metadata_is_learnt_from_too(tmp_path):
    with Database(two_bots(tmp_path)) as database:
        judge_bots(database, JUDGED)
        learn(database)
        assert all(is_bad(TurnRef(row, 1)) for row in queue(database)[:20])


def test_the_order_stays_fixed_where_the_scan_knows_all_there_is(database):
    def misread(row):
        return row % 7 == 0

    teaching.logs(
        database,
        lambda row: {
            "misread": 0.2 + 0.3 * misread(row) + row * 37 % 100 / 400,
            "flags": [Flag.MISREAD] * misread(row),
        },
    )
    teaching.judge(database, range(1, 141), misread)
    fixed = queue(database)
    learn(database)
    assert queue(database) == fixed
    assert learnt_scores(database) == [row["misread_score"] for row in table(database, "turns")]
    assert "The order stays fixed" in service.describe(database)


def test_scores_are_null_with_too_few_verdicts_also_after_some_are_taken_back(database):
    teaching.logs(database)
    teaching.judge(database, range(1, 25))
    learn(database)
    assert None not in learnt_scores(database)
    teaching.judge(database, [8], lambda _: False)
    learn(database)
    assert set(learnt_scores(database)) == {None}
    assert "It has 2 misreads and 22 fine turns" in service.describe(database)


def test_a_large_workspace_is_scored_top_first_and_then_swept_to_the_same_end(
    database, monkeypatch
):
    teaching.logs(database)
    teaching.judge(database, JUDGED)
    learn(database)
    at_once = learnt_scores(database)
    learnt.forget_scores(database)

    monkeypatch.setattr(service, "_AT_ONCE", 45)
    at_work = Learner(database)
    at_work.learn()
    assert learnt_scores(database).count(None) == len(UNREAD) - 45
    while at_work.steps_left:
        at_work.sweep_step()
    assert learnt_scores(database) == pytest.approx(at_once)
    at_work.learn()
    assert not at_work.steps_left
    assert learnt_scores(database) == pytest.approx(at_once)

    learnt.forget_scores(database)
    monkeypatch.setattr(service, "_AT_ONCE_IN_A_COMMAND", 30)
    learn(database)
    assert learnt_scores(database) == pytest.approx(at_once)


def test_learning_changes_no_rate_and_no_sample(tmp_path):
    def rate():
        return Survey(database).whole.misread, sampling.turn_rows(database)

    with Database(surveying.surveyed_workspace(tmp_path)) as database:
        sampled = {turn.place for turn in Survey(database).drawn}
        surveying.answer(database, [p for p in listed(database) if p not in sampled][::2])
        before = rate()
        learn(database)
        assert service.outcome(database).adopted
        assert before[0] and rate() == before


def test_bulk_tags_and_the_random_sample_teach_nothing(database):
    teaching.logs(database)
    sampling.draw(database, 50)
    sampled = {candidate.place.conversation for candidate in sampling.waiting(database)}
    judge_bots(database, JUDGED)
    judge_bots(database, UNREAD, bulk=True)
    taught = {turn.conversation for turn in labels.verdicts(database, 100)}
    assert taught == set(JUDGED) - sampled != set(JUDGED)


def test_the_model_reads_reviewed_replies_then_the_likeliest_and_resumes(database, monkeypatch):
    def read():
        return {row for (row,) in database.rows("SELECT conversation FROM exchange_vectors")}

    teaching.logs(database)
    teaching.judge(database, JUDGED)
    assert not service.read_replies(database, JobContext()).total
    with miniature_exchange.offered(monkeypatch):
        models.download(catalogue.exchange(), JobContext())
    learn(database, most_read=len(JUDGED) + 10)
    assert read() > set(JUDGED) and all(map(stalls, read() - set(JUDGED)))
    learn(database)
    assert learnt.counts(database) == (COUNT, COUNT)
    assert all(map(stalls, queue(database)[:20]))


def test_removing_an_import_takes_the_vectors_of_its_turns(database, tmp_path):
    said = "One", "Two", "Three", "Four"
    for name, logged in {
        "a": [chat("c", *said[:2])],
        "b": [chat("c", *said), chat("d", *said)],
    }.items():
        import_logs(database, [write_log(tmp_path / f"{name}.jsonl", *logged)], source="logs")
    turns = database.rows("SELECT conversation, digest FROM turns ORDER BY conversation, turn")
    for _ in range(2):
        learnt.store_vectors(database, dict.fromkeys(turns, b"vector"))
    removal.delete_import(database, 2)
    assert database.rows("SELECT conversation, digest FROM exchange_vectors") == turns[:1]


def test_each_flag_is_held_to_the_teams_own_work(database):
    teaching.logs(database)
    teaching.judge(database, JUDGED, lambda row: stalls(row) or row == 1)
    surveying.answer(database, [TurnRef(41, 1)], verdict=Verdict.UNSURE)
    surveying.answer(database, [TurnRef(45, 1)], verdict=Verdict.MISREAD, bulk=True)
    session = ReviewSession(database, "qa", flags_visible=True)
    for name, outcome in (("real", "referred"), ("idiom", "false-alarm")):
        take(database, chat(name, f"It is {name}", "Oh"))
        score(database, name, {"flags": [Flag.RISK, Flag.MIXED]})
        conversation = conversations.find(database, name)
        session.give_verdict(conversation, conversation.turns[0], Verdict.OTHER_PROBLEM)
        escalations.escalate(session, conversation, conversation.turns[0])
        [escalation] = escalations.load_inbox(database, conversation.key)
        escalations.close(session, escalation, outcome, "Read it")
    session.correct(conversation, conversation.turns[0], ["joy"], 0)
    learn(database)

    *counted, brought_in, mixed = labels.flag_accuracy(database)
    assert counted == [
        ("risk", None, 1, 2),
        ("misread", None, 1, 10),
        ("misread", "too_cheerful", 1, 10),
    ]
    assert (brought_in.flag, brought_in.right, mixed) == ("learnt", 5, ("mixed", None, 1, 2))
