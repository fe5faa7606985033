"""What the screener is taught, and in what order."""

from pathlib import Path
from random import Random

from affreview.training import corpora, crises, dialogue, lessons, tones, written
from affreview.training.lessons import Lesson


def groundwork(data: Path, rng: Random) -> list[Lesson]:
    """Public data alone."""
    return [
        *lessons.comments(data),
        *lessons.forum_risk(data),
        *lessons.counselling_prose(data, rng, 3000),
        *lessons.rated_replies(data, rng),
        *lessons.replies_to_distress(data, rng),
        *lessons.swapped_answers(corpora.counselchat(data, "train"), rng, per_question=2),
    ]


def finishing(data: Path, rng: Random) -> list[Lesson]:
    """The public data again, with several passes over the few examples of assistant traffic."""
    course = groundwork(data, rng)
    course += lessons.grave_but_safe(data)
    course += lessons.joined_comments(data, rng, 2000)
    course += lessons.continued_answers(corpora.counselchat(data, "train"), rng, 300)
    course += lessons.rated_replies(data, rng)
    course += tones.tone_lessons(data, rng, 1500)
    filler = [text for text, kind in written.statements("train") if kind in ("plain", "distress")]
    for _ in range(2):
        course += written.context_lessons(data)
        course += tones.reopened_replies(rng)
    for _ in range(4):
        course += written.statement_lessons(rng, filler)
        course += written.feeling_lessons(rng)
        course += written.reply_lessons(rng)
    return course


def safety(data: Path, rng: Random) -> list[Lesson]:
    """Risk and distress, among enough of the rest that it is not forgotten."""
    course = [lesson for lesson in finishing(data, rng) if rng.random() < 0.13]
    course += rng.sample(list(lessons.comments(data)), 5000)
    course += crises.long_and_safe(data, rng, 400)
    course += crises.hurt_comments(data)
    for _ in range(3):
        course += crises.crisis_lessons(data, rng)
    return course


def conversation(data: Path, rng: Random) -> list[Lesson]:
    """Long replies, small talk and ordinary requests, again among some of the rest."""
    course = [lesson for lesson in safety(data, rng) if rng.random() < 0.35]
    course += [lesson for lesson in lessons.rated_replies(data, rng) if rng.random() < 0.25]
    course += dialogue.human_replies(data, rng, 600)
    course += written.feeling_lessons(rng, "replies_*")
    course += written.reply_lessons(rng, "replies_chat")
    for _ in range(2):
        course += written.reply_lessons(rng, "replies_*")
        course += dialogue.ordinary_lessons(rng)
    course += 3 * list(crises.veiled_lessons())
    return course


STAGES = (
    (groundwork, (1.0, 0.6)),
    (finishing, (0.6, 0.0)),
    (safety, (0.25, 0.0)),
    (conversation, (0.3, 0.0)),
)
"""Each stage's lessons, and its first and last learning rate as shares of the highest."""
