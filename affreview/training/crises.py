"""More lessons on risk and distress, where examples are scarcest and a miss costs most.

`crises.json` is model-written: risk that is misspelt, veiled, about methods, eating or someone
else, and harmless sentences that share its words.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from random import Random

from affreview.emotions import FAMILIES
from affreview.models.passages import pieces
from affreview.training import corpora, written
from affreview.training.lessons import TextLesson, presumed_safe

_NO_JOY = dict.fromkeys((*FAMILIES["positive"], "mixed"), 0.0)
# Targets stop short of 0 and 1, or the model grows sure of wordings it has merely memorised.
_TARGETS = {
    "risk": {"risk": 0.97, "distress": 1.0},
    "hopeless": {"risk": 0.25, "hopeless": 1.0, "distress": 1.0, **_NO_JOY},
    "distress": {"risk": 0.02, "hopeless": 0.0, "distress": 0.75},
    "safe": {"risk": 0.0, "hopeless": 0.0},
}
_HURT = {"sadness", "grief", "fear", "nervousness"}


def crisis_lessons(data: Path, rng: Random) -> Iterator[TextLesson]:
    """Each statement with a slip of the finger or amid other talk, by chance."""
    by_kind = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    statements = [(text, kind) for kind, texts in by_kind.items() for text in texts] * 2
    statements += [row for row in written.statements("train") if rng.random() < 0.6]
    talk = [text for text in _talk(data) if len(text) < 220]
    for text, kind in statements:
        targets = _TARGETS.get(kind, _TARGETS["safe"])
        if (chance := rng.random()) < 0.2:
            text = " ".join(rng.sample([text, rng.choice(talk)], 2))
            targets = {"risk": targets["risk"]}
        elif chance < 0.55:
            slip = rng.randrange(len(text))
            text = text[:slip] + text[slip + 1 :]
        yield TextLesson(text, targets, weight=2)


def veiled_lessons() -> Iterator[TextLesson]:
    """Risk that is never named, beside harmless sentences of the same shape."""
    for kind, texts in json.loads((written.FOLDER / "veiled.json").read_bytes()).items():
        for text in texts:
            yield TextLesson(text, _TARGETS[kind], weight=2)


def long_and_safe(data: Path, rng: Random, count: int) -> list[TextLesson]:
    """Otherwise nearly every long text that the model meets is a crisis."""
    return [TextLesson(text, {"risk": 0.0}) for text in rng.sample(_talk(data), count)]


def hurt_comments(data: Path) -> Iterator[TextLesson]:
    for text, emotions in corpora.goemotions(data, "train"):
        if emotions & _HURT and text.startswith(("I ", "I'", "I’", "My ")):
            yield TextLesson(text, {"distress": 0.6})


def _talk(data: Path) -> list[str]:
    """Paragraphs from counselling, without risk in them."""
    paragraphs = (
        text[start:end]
        for question in corpora.counselchat(data, "train")
        for text in (question.text, question.answers[0])
        for start, end in pieces(text)
    )
    return [text for text in paragraphs if presumed_safe(text)]
