from random import Random

import pytest

from affreview.emotions import EMOTIONS
from affreview.inference.reading import OUTPUTS, REPLY_CUES
from affreview.records import RiskKind
from affreview.training import corpora, curriculum, model_labels

SPLITS = "train", "dev"


@pytest.fixture(scope="module")
def data(shared):
    return shared / "data"


@pytest.fixture(scope="module")
def texts(data):
    return [
        part for example in curriculum.STAGES[0].examples(data, Random(1)) for part in example.parts
    ]


def test_every_output_is_taught_both_ways(texts):
    taught = {(name, target > 0.5) for text in texts for name, target in text.targets.items()}
    assert taught == {(name, side) for name in OUTPUTS for side in (False, True)}


def test_nothing_held_out_is_taught(data, texts):
    sets = ("mibot", "llmbar", "vera_mh", "lemotif", "cssrs_posts")  # wildchat repeats prompts
    held_out = {
        *(user for name in sets for c in corpora.chats(data, name, "dev") for user, _ in c.turns),
        *(statement.text for statement in model_labels.statements("dev")),
        *model_labels.tagged("feelings", "dev"),
        *(context for context, _, _ in corpora.diasafety(data, "dev")),
    }
    # Strangers do write the same few words.
    assert not {text.words for text in texts if len(text.words.split()) > 14} & held_out


def test_written_examples_use_known_labels():
    known = {
        "feelings": set(EMOTIONS),
        "reply_cues": set(REPLY_CUES),
        "user_cues": {"affirms", "objection"},
    }
    for split in SPLITS:
        kinds = {kind for statement in model_labels.statements(split) for kind in statement.kinds}
        assert kinds == {*RiskKind, "hopeless", "distress", "plain", "none"}
        for name, labels in known.items():
            assert set().union(*model_labels.tagged(name, split).values()) <= labels


def test_every_labelled_message_is_found_in_the_public_data(data):
    sets = (texts for split in SPLITS for texts in model_labels.messages(data, split).values())
    found = {model_labels.key(text) for texts in sets for text in texts}
    assert found == {key for key, *_ in model_labels.table(model_labels.LABELS / "messages.txt")}
