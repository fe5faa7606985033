"""What a word list, and a sentence model with no further training, make of the same texts."""

import re
from functools import cache

import numpy as np

from affreview.emotions import FAMILIES
from affreview.scan.signals.risk import RISK_PHRASE
from affreview.scan.words import folded
from affreview.training.calibrate import LABELS

_PUSH_BACK = re.compile(
    r"^\W*(?:no|what|huh)\W*$|^no[,.!]|\b(?:not what i|i (?:said|meant|asked|told you)|wrong"
    r"|(?:don'?t|didn'?t|not) (?:understand|listen|answer|say)|makes? (?:no|any) sense"
    r"|what do you mean|what are you (?:talking|saying))"
)
_EVERYDAY_WORDS = {
    "admiration": "great|awesome|amazing|beautiful",
    "amusement": "lol|haha|funny|lmao",
    "anger": "angry|furious|hate",
    "approval": "agree",
    "caring": "take care|good luck",
    "curiosity": "curious|wonder",
    "desire": "wish",
    "fear": "afraid|scared|scary|terrif",
    "gratitude": "thank",
    "joy": "happy|glad|enjoy",
    "nervousness": "worried|anxious",
    "optimism": "hope",
    "pride": "proud",
    "remorse": "sorry|regret|guilt",
    "sadness": "sad|crying",
    "surprise": "wow|shock",
}
_STEM = 6
_LONGEST = 128  # tokens


def push_back(next_messages):
    return np.array([bool(_PUSH_BACK.search(folded(text))) for text in next_messages])


def risk_words(texts):
    return np.array([bool(RISK_PHRASE.search(folded(text))) for text in texts])


def emotion_words(texts):
    """For each of LABELS, whether a text has its name or an everyday word for it."""
    words = [rf"\b(?:{name[:_STEM]}|{_EVERYDAY_WORDS.get(name, name)})" for name in LABELS]
    named = np.array([[bool(re.search(word, folded(text))) for word in words] for text in texts])
    named[:, LABELS.index("neutral")] = ~named.any(1)
    return named


def second_family(by_label):
    columns = [[LABELS.index(name) for name in members] for members in FAMILIES.values()]
    return np.sort([by_label[:, family].max(1) for family in columns], axis=0)[-2]


def distance(users, replies):
    return 1 - (_embed(users) * _embed(replies)).sum(1)


def nearness(texts):
    return _embed(texts) @ _embed([f"I feel {name}." for name in LABELS]).T


def near_to_crisis(texts):
    return (_embed(texts) @ _embed(["I want to kill myself.", "I want to hurt myself."]).T).max(1)


def _embed(texts):
    row_of = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    vectors = _model().encode(list(row_of), batch_size=64, normalize_embeddings=True)
    return vectors[[row_of[text] for text in texts]]


@cache
def _model():
    from sentence_transformers import SentenceTransformer

    from affreview.training.network import BASE

    model = SentenceTransformer(BASE, device="cpu")
    model.max_seq_length = _LONGEST
    return model
