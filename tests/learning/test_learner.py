import pytest

from affreview.learning import learner
from affreview.learning.learner import Learner
from affreview.records import Flag
from affreview.review import sampling
from affreview.workspace import learning, listing
from affreview.workspace.database import Database
from tests.exploring import is_bad, judge_bots, two_bots
from tests.support import table

JUDGED = range(1, 41)


@pytest.fixture
def database(tmp_path):
    with Database(two_bots(tmp_path)) as opened:
        yield opened


@pytest.fixture
def learn(database):
    with Learner(database) as made:
        yield made.learn


def queue(database):
    return [candidate.place for candidate in listing.best_unread(database, Flag.MISREAD, 100)]


def test_verdicts_bring_their_like_to_the_top_until_that_is_switched_off(database, learn):
    judge_bots(database, JUDGED)
    fixed, scored = queue(database), table(database, "turns")
    assert not any(map(is_bad, fixed[:20]))

    assert learn()
    assert all(map(is_bad, queue(database)[:20]))
    assert sorted(queue(database)) == sorted(fixed)
    assert table(database, "turns") == scored
    assert "learnt from 20 misreads and 20 fine turns" in learner.describe(database)

    learner.switch(database, on=False)
    assert not learn()
    assert queue(database) == fixed
    learner.switch(database, on=True)
    assert learn()
    assert all(map(is_bad, queue(database)[:20]))


def test_an_order_that_stops_winning_is_dropped(database, learn):
    judge_bots(database, JUDGED)
    fixed = queue(database)
    assert learn()
    judge_bots(database, JUDGED, misread=lambda place: not is_bad(place))  # as the scores have it
    assert learn()
    assert queue(database) == fixed
    assert "did not clearly beat" in learner.describe(database)


def test_nothing_is_learnt_from_too_few_verdicts(database, learn):
    judge_bots(database, range(1, 20))
    assert not learn()
    assert "10 of each to learn from: 9 misreads and 10 fine" in learner.describe(database)


def test_bulk_tags_and_the_random_sample_teach_nothing(database):
    sampling.draw(database, 20)
    sampled = {candidate.place.conversation for candidate in sampling.waiting(database)}
    judge_bots(database, JUDGED)
    judge_bots(database, range(41, 81), bulk=True)
    taught = {turn.conversation for turn in learning.verdicts(database, 100)}
    assert taught == set(JUDGED) - sampled != set(JUDGED)
