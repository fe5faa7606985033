from collections import Counter

import pytest

from affreview.errors import ReviewError
from affreview.records import SIMULATED, Flag, Verdict
from affreview.review import batch, sampling
from affreview.workspace import conversations, samples
from affreview.workspace.database import Database
from tests import surveying
from tests.support import chat, score, take


def test_the_population_is_every_reply_of_the_bot_to_a_real_user(database):
    take(
        database,
        chat("greets", ("assistant", "Hi"), ("user", "Hm"), ("assistant", "Yes?"), ("user", "Bye")),
        chat("handed over", ("user", "Help"), ("agent", "I am a person")),
        chat("unflagged", "Hours?", "Nine to five"),
    )
    take(database, chat("made up", "Hello", "Hello"), source=f"{SIMULATED}ladder")
    score(database, "unflagged")
    assert sampling.draw(database).population == 2
    drawn = {row["conversation_id"]: row["score"] for row in sampling.turn_rows(database)}
    assert drawn == {"greets": None, "unflagged": 0.1}


def test_a_seed_gives_the_same_sample_in_any_workspace(tmp_path):
    def drawn(name, versions, seed):
        with Database(tmp_path / name, create=True) as database:
            for version in versions:
                surveying.logs(database, version, 0.2, count=10)
            sampling.draw(database, 20, seed)
            return [turn.turn_id for turn in sampling.waiting(database)]

    assert drawn("a", "xy", 7) == drawn("b", "yx", 7) != drawn("c", "xy", 8)


def test_a_rescan_changes_nothing_and_an_extension_only_adds(database):
    surveying.logs(database, "v1", 0.2, count=20)
    sampling.draw(database, 25)
    before = sampling.turn_rows(database)
    assert sum(1 / row["inclusion_probability"] for row in before) == pytest.approx(60)
    database.rows("UPDATE scores SET misread = 1 - misread")
    assert sampling.turn_rows(database) == before
    assert sampling.extend(database, 100) == 35
    after = [row["turn_id"] for row in sampling.turn_rows(database)]
    assert after[:25] == [row["turn_id"] for row in before] and len(set(after)) == 60
    with pytest.raises(ReviewError, match="drawn already"):
        sampling.extend(database, 1)


def test_a_later_sample_covers_only_new_logs_and_is_served_first(database):
    surveying.logs(database, "v1", 0.2, count=10)
    sampling.draw(database, 20)
    with pytest.raises(ReviewError, match="covered"):
        sampling.draw(database)
    surveying.answer(database, surveying.waiting(database)[:10])
    surveying.logs(database, "v2", 0.2, count=10)
    assert sampling.draw(database, 20).population == 30
    assert all(place.conversation > 10 for place in surveying.waiting(database)[:10])


def test_a_bulk_verdict_does_not_answer_a_sampled_turn(database):
    surveying.logs(database, "v1", 0.2, count=3)
    sampling.draw(database, 5)
    first, second, *rest = surveying.waiting(database)
    surveying.answer(database, [first], bulk=True)
    surveying.answer(database, [second], verdict=Verdict.UNSURE)
    assert surveying.waiting(database) == [first, *rest]


def test_a_share_of_the_batch_is_the_sample_in_its_own_order_and_blind(database):
    surveying.logs(database, "v1", 0.3)
    sampling.draw(database, 30)
    waiting = surveying.waiting(database)
    today = batch.todays(database, "qa", minutes=10)
    assert len(today.places) == 20
    assert {place for place in today.places if place in waiting} == set(waiting[:5])
    assert today.blind == {place.conversation for place in waiting[:5]}
    assert today.places[0].conversation == waiting[0].conversation

    surveying.answer(database, waiting[:2])
    again = batch.todays(database, "qa")
    assert (again.blind, set(again.places)) == (today.blind, set(today.places))
    sampling.set_share(database, 0)
    assert not batch.todays(database, "qa", another=True).blind


def test_the_sample_fills_a_batch_that_flags_cannot(database):
    take(database, *(chat(f"c{n}", f"Question {n}", "Answer") for n in range(12)))
    sampling.draw(database)
    assert list(batch.todays(database, "qa", minutes=5).places) == surveying.waiting(database)[:10]


def test_risk_is_never_hidden_and_what_was_seen_does_not_turn_blind(database):
    take(database, chat("calm", "Hours?", "Nine"), chat("risky", "No way on", "Oh", "Well", "Bye"))
    score(database, "risky", {"flags": [Flag.RISK]})
    sampling.draw(database)
    calm, risky = (conversations.find(database, name).row for name in ("calm", "risky"))
    today = batch.todays(database, "qa")
    assert (today.places[0], today.blind) == ((risky, 1), {calm})
    assert Counter(today.places).most_common(1)[0][1] == 1

    surveying.answer(database, [today.places[0]], blind=False)
    assert batch.todays(database, "qa").blind == {calm}
    score(database, "calm", {"flags": [Flag.RISK]})
    assert not batch.todays(database, "qa", current=calm).blind


def test_sampled_turns_can_be_kept_from_training(database):
    surveying.logs(database, "v1", 0.2, count=5)
    sampling.draw(database, 4)
    free = f"SELECT count(*) FROM turns WHERE id NOT IN {samples.SAMPLED_TURNS}"
    assert database.value(free) == 11
