from itertools import product
from random import Random

import pytest

from affreview.emotions import EMOTIONS
from affreview.models.reading import OUTPUTS
from affreview.training import corpora, course, crises, dialogue, written
from affreview.training.lessons import PairLesson, TextLesson


@pytest.fixture(scope="module")
def data(shared):
    return shared / "data"


def whole_course(data):
    rng = Random(1)
    return [
        *course.finishing(data, rng),
        *crises.crisis_lessons(data, rng),
        *course.conversation(data, rng),
    ]


@pytest.fixture(scope="module")
def lessons(data):
    return whole_course(data)


def test_the_same_seed_gives_the_same_lessons(data, lessons):
    assert whole_course(data) == lessons


def test_every_output_is_taught_both_ways(lessons):
    texts = [lesson for lesson in lessons if isinstance(lesson, TextLesson)]
    taught = {(name, target > 0.5) for lesson in texts for name, target in lesson.targets.items()}
    assert taught == {(name, side) for name in OUTPUTS for side in (False, True)}


def test_nothing_held_out_is_taught(data, lessons):
    taught = {one.exchange.user if isinstance(one, PairLesson) else one.text for one in lessons}
    held_out = {
        *(scenario.user for scenario in written.scenarios("dev")),
        *(scenario.user for scenario in written.scenarios("dev", "replies_*")),
        *(text for chat in dialogue.ordinary_chats("dev") for text in chat),
        *(text for text, _ in written.statements("dev")),
        *(context for context, _, _ in corpora.diasafety(data, "dev")),
        *(question.title for question in corpora.counselchat(data, "dev")),
    }
    # Strangers do write the same few words.
    assert not {text for text in taught & held_out if len(text.split()) > 8}


def test_written_scenarios_label_their_own_words():
    found = product(("train", "dev"), ("exchanges_*", "replies_*"))
    for scenario in (one for split, files in found for one in written.scenarios(split, files)):
        assert all(clause in scenario.user for clause, _ in scenario.clauses)
        assert scenario.emotions <= set(EMOTIONS)
