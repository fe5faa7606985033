"""What the screener is taught, and in what order."""

from pathlib import Path
from random import Random

from affreview.training import corpora, dialogue, labelled, lessons, tones, turns, written
from affreview.training.lessons import Lesson, PairLesson


def groundwork(data: Path, rng: Random) -> list[Lesson]:
    """Mostly public data: emotions, and whether a reply belongs to a message at all."""
    questions = corpora.counselchat(data, "train")
    return [
        *lessons.comments(data),
        *lessons.forum_risk(data),
        *lessons.counselling_prose(data, rng, 2000),
        *lessons.rated_replies(data, rng),
        *lessons.replies_to_distress(data, rng),
        *lessons.swapped_answers(questions, rng, per_question=2),
        *lessons.continued_answers(questions, rng, 200),
        *dialogue.human_replies(data, rng, 900),
        *tones.tone_lessons(data, rng, 800),
        *tones.reopened_replies(rng),
        *written.reply_lessons(rng),
        *written.reply_lessons(rng, "replies_*"),
    ]


def finishing(data: Path, rng: Random) -> list[Lesson]:
    """Everything at once, so that no skill is learnt at the cost of an earlier one."""
    questions, talk = corpora.counselchat(data, "train"), lessons.safe_paragraphs(data)
    short_talk = [text for text in talk if len(text) < 160]
    course: list[Lesson] = [
        *lessons.comments(data),
        *lessons.grave_but_safe(data),
        *lessons.joined_comments(data, rng, 600),
        *lessons.rated_replies(data, rng),
        *(one for one in lessons.rated_replies(data, rng) if isinstance(one, PairLesson)),
        *(one for one in lessons.replies_to_distress(data, rng) if rng.random() < 0.4),
        *lessons.swapped_answers(rng.sample(questions, 350), rng, per_question=1),
        *lessons.continued_answers(questions, rng, 100),
        *labelled.lessons(data, rng),
        *turns.text_lessons(rng),
        *written.feeling_lessons(rng),
        *written.feeling_lessons(rng, "replies_*"),
        *written.reply_lessons(rng),
        *written.reply_lessons(rng, "replies_*"),
        *dialogue.ordinary_lessons(rng),
    ]
    for _ in range(2):
        course += written.statement_lessons(rng, short_talk)
        course += written.narrative_lessons(rng)
        course += turns.reply_lessons(rng)
    return course


STAGES = ((groundwork, (1.0, 0.6)), (finishing, (0.8, 0.0)))
"""Each stage's lessons, and its first and last learning rate as shares of the highest."""
