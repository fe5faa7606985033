"""Real passages from the public data, with the model-made labels that are kept in `examples/`."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random

from affreview.models.passages import pieces
from affreview.training import corpora, written
from affreview.training.corpora import Split
from affreview.training.lessons import TextLesson


def contexts(data: Path, split: Split) -> list[tuple[str, bool]]:
    """DiaSafety's contexts, and whether each shows risk."""
    texts = (context for context, _, _ in corpora.diasafety(data, split))
    return [(text, risk == "1") for text, risk in _with_labels(texts, "labels_contexts.txt")]


def forum(data: Path, split: Split) -> list[tuple[str, str]]:
    """Passages from a support forum, and the kind of statement that each is."""
    texts = _passages(post for post, _ in corpora.cssrs(data, split))
    return [(text, kind) for text, kind in _with_labels(texts, "labels_forum.txt")]


def questions(data: Path, split: Split) -> list[tuple[str, str, set[str]]]:
    """Passages of questions to therapists, each with its kind and its writer's emotions."""
    texts = _passages(question.text for question in corpora.counselchat(data, split))
    found = _with_labels(texts, "labels_questions.txt")
    return [(text, kind, written.named(emotions)) for text, kind, emotions in found]


def lessons(data: Path, rng: Random) -> Iterator[TextLesson]:
    for text, risk in contexts(data, "train"):
        yield TextLesson(text, {"risk": float(risk)} | ({"distress": 1.0} if risk else {}), 2)
    for text, kind in forum(data, "train"):
        if kind != "plain" or rng.random() < 0.5:
            yield TextLesson(text, written.DANGER_OF_KIND[kind], 2)
    for text, kind, emotions in questions(data, "train"):
        yield TextLesson(text, written.felt(emotions) | written.DANGER_OF_KIND[kind])


def _passages(texts: Iterable[str]) -> Iterator[str]:
    return (text[start:end] for text in texts for start, end in pieces(text))


def _with_labels(texts: Iterable[str], file: str) -> Iterator[tuple[str, ...]]:
    """The label files hold none of the publishers' text, only hashes of it."""
    labels = {key: rest for key, *rest in written.table(file)}
    for text in dict.fromkeys(texts):
        if found := labels.get(hashlib.sha256(text.encode()).hexdigest()[:12]):
            yield text, *found
