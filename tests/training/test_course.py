from itertools import product
from random import Random

import pytest

from affreview.emotions import EMOTIONS
from affreview.models.reading import OUTPUTS
from affreview.training import corpora, course, dialogue, labelled, turns, written
from affreview.training.lessons import PairLesson, TextLesson


@pytest.fixture(scope="module")
def data(shared):
    return shared / "data"


@pytest.fixture(scope="module")
def lessons(data):
    return [lesson for stage, _ in course.STAGES for lesson in stage(data, Random(1))]


def test_the_same_seed_gives_the_same_lessons(data, lessons):
    again = course.finishing(data, Random(1))
    assert again == lessons[-len(again) :]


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
        *(text for text, _ in written.feelings("dev")),
        *(turn.user for kind in turns.KINDS for turn in turns.turns(kind, "dev")),
        *(text for text, _ in labelled.forum(data, "dev")),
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


def test_written_examples_use_known_labels():
    for split in ("train", "dev"):
        assert {kind for _, kind in written.statements(split)} == set(written.DANGER_OF_KIND)
        assert {one for _, felt in written.feelings(split) for one in felt} <= set(EMOTIONS)


def test_every_model_made_label_finds_its_passage(data):
    for name, find in (("forum", labelled.forum), ("questions", labelled.questions)):
        found = {row[0] for split in ("train", "dev") for row in find(data, split)}
        assert len(found) == len(written.table(f"labels_{name}.txt"))
