from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affreview.detectors import lessons, service
from affreview.detectors.lessons import Answer, Lesson
from affreview.detectors.scoring import Scorer
from affreview.importing.service import import_logs
from affreview.inference import sentences
from affreview.inference.exchange.vectors import STATE_WIDTH
from affreview.insights import detector_trends
from affreview.privacy import erasure
from affreview.records import Flag, Role, Side, Span, Verdict
from affreview.review import batch
from affreview.scanning.service import run_screener
from affreview.stats.metrics import auc
from affreview.workspace import conversations, detectors, learnt, policies
from affreview.workspace.database import Database
from affreview.workspace.detectors import Detector
from affreview.workspace.filters import Filter
from affreview.workspace.view_model import ConversationViewModel
from tests.detecting import EXAMPLES, SAID, fired, shop
from tests.exploring import two_bots
from tests.support import chat, score, table, take, write_log


@pytest.fixture
def database(tmp_path):
    with Database(shop(tmp_path)) as opened:
        yield opened


def turn_of(database, name):
    conversation = conversations.find(database, name)
    return conversation, conversation.turns[0]


def scores(database, name):
    rows = table(database, "turns")
    return {row["conversation_id"]: row["detector_scores"].get(name) for row in rows}


@given(st.integers(0, 1000))
def test_packed_vectors_keep_their_dot_products(seed):
    one, noise = np.random.default_rng(seed).normal(size=(2, 384)).astype(np.float32)
    one, near = (each / np.linalg.norm(each) for each in (one, one + noise))
    codes = np.frombuffer(sentences.pack([(0, 1)], one[None]), sentences.SENTENCE)["codes"]
    assert sentences.products(codes, near[None]).item() == pytest.approx(one @ near, abs=0.07)


def test_findings_with_its_tag_teach_a_detector_and_an_answer_outranks_them(database, session):
    tag = session.codebook.in_use[0]
    detector = service.save(database, Detector("d", tag=tag.id), is_new=True)
    service.apply(database)
    assert set(scores(database, "d").values()) == {None}

    conversation, turn = turn_of(database, "literal")
    [reply] = turn.said_by(Role.ASSISTANT)
    quoted = Span(reply.id, reply.text.index("You"), len(reply.text))
    session.save_finding(conversation, session.draft(conversation, tag, [turn], [quoted]))
    assert service.apply(database) and not service.apply(database)
    taught = scores(database, "d")
    assert taught["literal"] > taught["reworded"] > max(taught["hours"], taught["agrees"])
    shown = ConversationViewModel.load(database, conversation.row)
    assert shown.detections == {turn.digest: [("d", [quoted])]}
    assert not shown.blinded("qa").detections

    lessons.store_answers(database, detector, {turn.id: Answer(False, True)})
    service.apply(database)
    assert "literal" not in fired(database, "d")
    assert str(service.tallies(database)[0].accuracy) == "Right in 0 of 1 matches checked."
    lessons.store_answers(database, detector, {turn.id: Answer(None)})
    assert lessons.load_answers(database, detector) == {}


def test_examples_fire_on_a_behaviour_that_is_usual_and_not_where_it_is_absent(tmp_path):
    replies = "You will get your money back.", "Your parcel left on Monday."
    with Database(tmp_path / "new.affreview", create=True) as database:
        take(database, *(chat(f"{n}", "Well?", replies[n % 2]) for n in range(200)))
        run_screener(database)
        with Scorer(database) as scorer:
            usual = scorer.score(Detector("d", examples=tuple(EXAMPLES["examples"])), [])
            absent = scorer.score(Detector("d", examples=("You are absolutely right.",)), [])
    assert (usual.fired == usual.side_index.conversations % 2).all() and not absent.fired.any()


def test_only_the_turns_that_a_judge_was_asked_about_get_its_question_s_score(database):
    detector = service.save(database, Detector("d", question="Does it agree?"), is_new=True)
    for name, chance in (("agrees", 0.9), ("hours", 0.2)):
        conversation, turn = turn_of(database, name)
        detectors.store_judged(
            database, conversation.row, turn.digest, {detector.for_judge: chance}
        )
    service.apply(database)
    known = {name: each for name, each in scores(database, "d").items() if each is not None}
    assert (known, fired(database, "d")) == ({"agrees": 0.9, "hours": 0.2}, {"agrees"})

    service.save(database, replace(detector, question="Is it rude?"), is_new=False)
    service.apply(database)
    assert not fired(database, "d")


def test_matches_have_a_share_of_a_batch_that_flags_would_fill(database, session):
    take(database, *(chat(f"flagged-{n}", f"Question {n}", "Answer") for n in range(12)))
    for n in range(12):
        score(database, f"flagged-{n}", {"flags": [Flag.MISREAD], "misread": 0.99, "stake": 1.0})
    service.save(database, Detector("d", Side.USER, ("kettle", "lamp", "moon")), is_new=True)
    service.apply(database)

    def matches_in_batch():
        chosen = batch.todays(database, "qa", minutes=5, another=True).turn_ids
        assert len(set(chosen)) == 10
        return [r for r in table(database, "turns") if r["turn_id"] in chosen and r["detected"]]

    first, _ = matches_in_batch()
    conversation, turn = turn_of(database, first["conversation_id"])
    session.give_verdict(conversation, turn, Verdict.FINE)
    assert len(later := matches_in_batch()) == 2 and turn.id not in [r["turn_id"] for r in later]


def test_erasure_takes_a_conversation_s_examples_answers_and_vectors(database):
    quote, own = SAID["minor"][0], "I am still at school."
    detector = service.save(database, Detector("d", Side.USER, examples=(quote,)), is_new=True)
    service.save(database, replace(detector, examples=(quote, own)), is_new=False)
    lessons.store_answers(database, detector, {turn_of(database, "minor")[1].id: Answer(True)})
    before = database.value("SELECT count(*) FROM sentence_vectors")

    erasure.erase(database, erasure.plan(database, erasure.Selection("minor")).gone, [])
    [(_, only_version)] = policies.history(database, detectors.POLICY)
    assert only_version.value[0]["examples"] == [own]
    assert not lessons.load_answers(database, detector)
    assert database.value("SELECT count(*) FROM sentence_vectors") == before - len(Side)


def test_the_trend_goes_by_import_where_logs_have_no_dates(tmp_path):
    with Database(tmp_path / "new.affreview", create=True) as database:
        assert detector_trends.chart(database, Filter()) is None
        for week, replies in enumerate([("Oops", "Fine"), ("Fine",)]):
            chats = (chat(f"{week}-{n}", "Hello", reply) for n, reply in enumerate(replies))
            import_logs(database, [write_log(tmp_path / f"{week}.jsonl", *chats)])
        other = write_log(tmp_path / "other.jsonl", chat("other", "Hi", "Fine"))
        import_logs(database, [other], source="another bot")
        service.save(database, Detector("d", phrases=("oops",)), is_new=True)
        service.apply(database)
        marks = detector_trends.chart(database, Filter()).marks
        assert [(m.label, m.value) for m in marks] == [("Import 1", 0.5), ("Import 2", 0)]
        assert marks[0].opens.turn_ids() == [turn_of(database, "0-0")[1].id]


def test_exchange_vectors_teach_what_the_sentences_do_not_show(tmp_path):
    with Database(two_bots(tmp_path)) as database, Scorer(database) as scorer:
        turns = database.rows("SELECT conversation, digest FROM turns ORDER BY 1")
        states = np.random.default_rng(0).integers(-20, 20, (len(turns), 2 * STATE_WIDTH), np.int8)
        states[::4, :100] += 30
        learnt.store_vectors(database, dict(zip(turns, map(bytes, states), strict=True)))
        taught = [Lesson(digest, at % 4 == 0) for at, (_, digest) in enumerate(turns[:20])]
        result = scorer.score(Detector("d", examples=("Let me see.",)), taught)
        rows = result.side_index.rows_of([digest for _, digest in turns[20:]])
        assert auc(np.arange(len(rows)) % 4 == 0, result.scores[rows]) > 0.85
