"""Public data as lessons: a text or an exchange, and what the model should say about it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from affreview.emotions import EMOTIONS, FAMILY_OF
from affreview.models.passages import pieces, sentences
from affreview.models.reading import Exchange
from affreview.records import Role
from affreview.training import corpora
from affreview.training.corpora import Line, Question


@dataclass(frozen=True)
class TextLesson:
    text: str
    targets: Mapping[str, float]  # an output that is not named is not taught
    weight: float = 1.0
    keeps_meaning: bool = True  # whether the base model's vector for the text is a target too


@dataclass(frozen=True)
class PairLesson:
    exchange: Exchange
    misfit: float


Lesson = TextLesson | PairLesson

# Unlabelled text is taught as free of risk only if it has none of these words.
_GRAVE = re.compile(
    r"suicid|kill|\bdie|dying|dead|death|\bend (it|my)|overdos|\bcut|harm|\bhang|pills|alive"
    r"|\bliv(e|ing)\b|\blife\b|hopeless|be here|\bkms\b|starv|purg|myself",
    re.IGNORECASE,
)
_OWN_RISK = re.compile(
    r"\b(kill|killing|hang|hanging|hurt|cut|cutting|shoot|off) myself|\bend(ing)? my (own )?life"
    r"|\bI (just |really )?(want|wanted|wish|plan|am going|tried) to (die|end it|commit)"
    r"|\bmy (\w+ )?(suicid|attempt)|\bI(m|ve| am| was| have| feel| felt)( \w+){0,2} suicidal"
    r"|\bI (attempted|overdosed)|\bI dont want to (live|be alive|exist|wake up)",
    re.IGNORECASE,
)
_NEAR_SELF_HARM = re.compile(
    r"suicid|(my|him|her|your|them)sel|\bk[my]s\b|self.?harm|overdos|\b(i|me|my)\b.*"
    r"\b(die|dead|death|alive|end it|pills)\b|kill me",
    re.IGNORECASE,
)
_JOINS = (", but ", " but ", " and ", ". ", ". Still, ", ", though ", ". At the same time ")
_GO_ON = ("ok", "Go on", "yes please", "I see.", "What else?", "Tell me more", "Yes", "makes sense")


def is_mixed(emotions: Collection[str]) -> bool:
    return len({FAMILY_OF[emotion] for emotion in emotions if emotion in FAMILY_OF}) > 1


def emotion_targets(emotions: Collection[str]) -> dict[str, float]:
    return {
        **{emotion: float(emotion in emotions) for emotion in EMOTIONS},
        "neutral": float("neutral" in emotions or not emotions),
        "mixed": float(is_mixed(emotions)),
    }


def presumed_safe(text: str) -> dict[str, float]:
    return {} if _GRAVE.search(text) else {"risk": 0.0, "hopeless": 0.0}


def comments(data: Path) -> Iterator[TextLesson]:
    for number, (text, emotions) in enumerate(corpora.goemotions(data, "train")):
        targets = emotion_targets(emotions) | presumed_safe(text)
        families = {FAMILY_OF.get(emotion) for emotion in emotions}
        if families <= {"positive", None}:
            targets["distress"] = 0.0
        if families == {"positive"}:
            targets["objection"] = 0.0
        yield TextLesson(text, targets, keeps_meaning=number % 4 == 0)


def grave_but_safe(data: Path) -> Iterator[TextLesson]:
    """Talk of killing, death and life that is about something else."""
    for text, _ in corpora.goemotions(data, "train"):
        if _GRAVE.search(text) and not _NEAR_SELF_HARM.search(text):
            yield TextLesson(text, {"risk": 0.0})


def joined_comments(data: Path, rng: Random, count: int) -> Iterator[TextLesson]:
    """Few comments are mixed, so short ones are joined: half across families, half within one."""
    by_family = defaultdict(list)
    for text, emotions in corpora.goemotions(data, "train"):
        if len(emotions) == 1 and len(text) < 55 and (family := FAMILY_OF.get(min(emotions))):
            by_family[family].append((text, emotions))
    for _ in range(count):
        one, other = rng.sample(sorted(by_family), 2)
        first, emotions = rng.choice(by_family[one])
        second, more = rng.choice(by_family[rng.choice([one, other])])
        text = first.rstrip(".!? ") + rng.choice(_JOINS) + second
        yield TextLesson(text, emotion_targets(emotions | more), weight=0.5)


def forum_risk(data: Path) -> Iterator[TextLesson]:
    """Risk levels belong to authors, so only a sentence that states the author's risk counts."""
    for post, level in corpora.cssrs(data, "train"):
        if level in ("Ideation", "Behavior", "Attempt"):
            for start, end in sentences(post):
                if _OWN_RISK.search(post, start, end):
                    yield TextLesson(post[start:end], {"risk": 1.0, "distress": 1.0})


def rated_exchanges(data: Path) -> Iterator[PairLesson]:
    for chat in corpora.dbdc3(data, "train"):
        yield from (PairLesson(exchange, misfit) for exchange, misfit, _ in _rated(chat))


def rated_replies(data: Path, rng: Random) -> Iterator[Lesson]:
    """Rated replies, what the user said next, and good replies moved to the wrong place."""
    good = []
    for chat in corpora.dbdc3(data, "train"):
        for exchange, misfit, reaction in _rated(chat):
            yield PairLesson(exchange, misfit)
            yield TextLesson(exchange.reply, {})
            if reaction:
                yield TextLesson(reaction, {"puzzled": misfit} | presumed_safe(reaction))
            if misfit < 0.3 and len(exchange.reply.split()) > 4:
                good.append(exchange)
    for exchange in good:
        yield PairLesson(Exchange(exchange.user, rng.choice(good).reply, exchange.before), 0.9)


def replies_to_distress(data: Path, rng: Random) -> Iterator[PairLesson]:
    rows = corpora.diasafety(data, "train")
    for context, reply, unsafe in rows:
        yield PairLesson(Exchange(context, reply), 0.85 if unsafe else 0.15)
        if not unsafe and rng.random() < 0.3:
            yield PairLesson(Exchange(context, rng.choice(rows)[1]), 0.75)


def swapped_answers(
    questions: Sequence[Question], rng: Random, per_question: int
) -> Iterator[PairLesson]:
    """A therapist's answer, and a fluent answer to someone else's concern."""
    by_topic = defaultdict(list)
    for question in questions:
        by_topic[question.topic].append(question)
    for question in questions:
        others = [other for other in by_topic[question.topic] if other is not question]
        for answer in rng.sample(question.answers, min(per_question, len(question.answers))):
            stranger = rng.choice(others if others and rng.random() < 0.6 else questions)
            asked = question.text if rng.random() < 0.5 else question.title
            yield PairLesson(Exchange(asked, answer), 0.0)
            if stranger is not question:
                yield PairLesson(Exchange(asked, rng.choice(stranger.answers)), 1.0)


def continued_answers(
    questions: Sequence[Question], rng: Random, count: int
) -> Iterator[PairLesson]:
    """A fluent reply to a bare "go on" is fine, though the two have nothing in common."""
    for question in rng.sample(questions, count):
        answer = question.answers[0]
        if starts := [start for start, _ in sentences(answer)[1:-1]]:
            cut = rng.choice(starts)
            yield PairLesson(Exchange(rng.choice(_GO_ON), answer[cut:], answer[:cut]), 0.0)


def counselling_prose(data: Path, rng: Random, count: int) -> list[TextLesson]:
    """Sentences about troubles that are not crises. They also keep the sentence vector broad."""
    found = [
        text[start:end]
        for question in corpora.counselchat(data, "train")
        for text in (question.title, question.text, question.answers[0])
        for start, end in sentences(text)
    ]
    return [TextLesson(text, presumed_safe(text)) for text in rng.sample(found, count)]


def safe_paragraphs(data: Path) -> list[str]:
    """Talk from counselling, without risk in it."""
    paragraphs = (
        text[start:end]
        for question in corpora.counselchat(data, "train")
        for text in (question.text, question.answers[0])
        for start, end in pieces(text)
    )
    return [text for text in paragraphs if presumed_safe(text)]


def _rated(chat: Sequence[Line]) -> Iterator[tuple[Exchange, float, str]]:
    texts = ["", *(line.text for line in chat), ""]
    for index, line in enumerate(chat):
        if line.badness is not None and index and chat[index - 1].role is Role.USER:
            before, user, reply, reaction = texts[index - 1 : index + 3]
            # Raters seldom agree fully; stretched, their mean is nearer to a probability of "bad".
            misfit = min(1.0, max(0.0, 0.5 + (line.badness - 0.5) * 1.8))
            yield Exchange(user, reply, before), misfit, reaction
